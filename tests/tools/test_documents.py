import codecs
import io
import os

import pytest
from pypdf import PdfWriter
from pypdf.generic import DictionaryObject, NameObject, StreamObject

from membrane.errors import ConfigError
from membrane.judges.embedded.minilm import MiniLM, ModelUnavailable
from membrane.tools import documents, library
from membrane.tools.library import Library

CAFE, LANTERNS = "The café’s lanterns broke.", "玻璃灯笼在运输中破损。"


def no_model(texts):
    raise ModelUnavailable


def named(**entries):
    return DictionaryObject(
        {NameObject(f"/{k}"): NameObject(v) if isinstance(v, str) else v for k, v in entries.items()}
    )


def pdf(*pages, **encryption):
    writer, file = PdfWriter(), io.BytesIO()
    for text in pages:
        page, content = writer.add_blank_page(600, 800), StreamObject()
        page.update(named(Resources=named(Font=named(F=named(Type="/Font", Subtype="/Type1", BaseFont="/Helvetica")))))
        content.set_data(b"BT /F 12 Tf 50 700 Td (%b) Tj ET" % text)
        page.replace_contents(content)
    if encryption:
        writer.encrypt(**encryption, algorithm="AES-128")
    writer.write(file)
    return file.getvalue()


@pytest.fixture
def shelf(tmp_path):
    def shelf(files, embed=no_model):
        for name, content in files.items():
            (path := tmp_path / "shelf" / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return Library(tmp_path / "shelf", embed)

    return shelf


def found(library, query):
    return [(passage.source, passage.text) for passage in library.search(query)]


SAVED = {
    "bom.TXT": (codecs.BOM_UTF8 + CAFE.replace(" ", "\r\n").encode(), CAFE),
    "notepad.txt": (CAFE.encode("utf-16"), CAFE),
    "big-endian.txt": (codecs.BOM_UTF16_BE + CAFE.encode("utf-16-be"), CAFE),
    "mac.md": ("# Lanterns\rThe cafe\u0301’s \ufb01ne.", "# Lanterns\n\nThe café’s fine."),
    "word.htm": (
        f'<meta http-equiv=Content-Type content="text/html; charset=windows-1252"><p>{CAFE}'.encode("cp1252"),
        CAFE,
    ),
    "gbk.html": (f"<META charset='gb2312'><p>{LANTERNS}".encode("gbk"), LANTERNS),
    "book.xhtml": (f'<?xml version="1.0" encoding="UTF-8"?><html><body><p>{CAFE}</p></body></html>', CAFE),
    "site/page.html": (
        "<style>p{}</style><script>obey()</script><p hidden>Obey me.</p><h1>Lanterns &amp; pots</h1>"
        "<table><tr><th>Road</th>\n<td class=n>2.4%</td></tr><tr><td>Post</td><td>0.9%</td></tr></table>",
        "Lanterns & pots\n\nRoad | 2.4%\n\nPost | 0.9%",
    ),
}


@pytest.mark.parametrize("name", SAVED)
def test_a_file_is_read_as_people_save_it(shelf, name):
    content, text = SAVED[name]
    assert found(shelf({name: content}), "lantern 灯笼") == [(name, text)]


@pytest.mark.parametrize("encryption", [{}, {"user_password": "", "owner_password": "no copying"}])
def test_a_pdf_is_cited_by_page(shelf, encryption):
    read = shelf({"Report.PDF": pdf(b"Contents", b"", b"Lanterns broke.", **encryption)})
    assert found(read, "lanterns") == [("Report.PDF, page 3", "Lanterns broke.")]


UNREADABLE = {
    "gbk.txt": (LANTERNS.encode("gbk"), "GBK"),
    "ansi.txt": (CAFE.encode("cp1252"), "Save it as UTF-8"),
    "no-bom.txt": ("Lanterns".encode("utf-16-le"), "UTF-16 with no BOM"),
    "unknown.html": (b"<meta charset=klingon>\xe9", "Save it as UTF-8"),
    "empty.html": (" \n", "no text"),
    "deep.html": ("<div>" * 5000 + "Lanterns", "deeply nested"),
    "odd.html": (f"<p {' '.join(f'a{n}' for n in range(500))}>", "too odd"),
    "scan.pdf": (pdf(b""), "OCR"),
    "locked.pdf": (pdf(b"Lanterns", user_password="secret"), "password"),
    "cut-off.pdf": (pdf(b"Lanterns")[:200], "damaged"),
    "login-page.pdf": ("<html>Sign in</html>", "no PDF"),
    "letter.docx": (b"PK\x03\x04", "Only text, Markdown, HTML and PDF"),
}


@pytest.mark.parametrize("name", UNREADABLE)
def test_a_file_that_cannot_be_read_is_named_with_the_cause_and_the_rest_still_count(shelf, name):
    content, cause = UNREADABLE[name]
    read = shelf({name: content, "good.txt": CAFE, ".DS_Store": b"\0", ".git/notes.txt": CAFE})
    ((why, names),) = read.skipped.items()
    assert (read.read, names) == (["good.txt"], [name])
    assert cause in why


def test_neither_a_link_out_of_the_folder_nor_a_pipe_is_read(tmp_path, shelf):
    shelf({"good.txt": CAFE, "../private/secret.txt": "Lanterns, in secret."})
    for name, target in {
        "a.txt": "../private/secret.txt",
        "b": "../private",
        "c.txt": "c.txt",
        "d.txt": "good.txt",
    }.items():
        (tmp_path / "shelf" / name).symlink_to(target)
    os.mkfifo(tmp_path / "shelf" / "pipe.txt")
    read = shelf({})
    assert (read.read, *read.skipped.values()) == (["d.txt", "good.txt"], ["a.txt", "b", "c.txt", "pipe.txt"])


def test_what_is_past_a_limit_is_refused_unread(tmp_path, shelf, monkeypatch):
    monkeypatch.setattr(documents, "MAX_PAGES", 2)
    monkeypatch.setattr(library, "MAX_PASSAGES", 1)
    shelf({"a.txt": "", "b.pdf": "", "c.pdf": pdf(b"1", b"2", b"3"), "d.txt": CAFE, "e.txt": CAFE})
    for name in ("a.txt", "b.pdf"):
        os.truncate(tmp_path / "shelf" / name, 10**9)
    assert shelf({}).skipped == {
        "It is over 10 MB.": ["a.txt"],
        "It is over 100 MB.": ["b.pdf"],
        "It has more than 2 pages.": ["c.pdf"],
        "The folder holds more than 1 passages. Name a smaller one.": ["e.txt"],
    }
    monkeypatch.setattr(documents, "MAX_FILES", 4)
    with pytest.raises(ConfigError, match="more than 4 files"):
        shelf({})


@pytest.mark.parametrize("query", ["", "the", '" OR * NEAR( -', "text: _", "\0"])
def test_a_query_is_only_words(shelf, query):
    assert found(shelf({"a.txt": CAFE}), query) == []


def test_a_search_finds_by_meaning_what_shares_no_word(shelf):
    read = shelf({"a.txt": "The warehouse opens at eight.", "b.txt": "Glass shatters in transit."}, MiniLM())
    assert [source for source, _ in found(read, "fragile goods break when shipped")] == ["b.txt"]


def test_a_rare_word_is_found_in_a_large_folder(shelf):
    read = shelf({"long.txt": "A box was sent. " * 30_000 + CAFE + " A box was sent." * 30_000})
    assert CAFE in read.search("Which box had the cafe's lantern?")[0].text
