import mailbox

import pytest

from membrane import InputError
from membrane.intake.files import MAX_LINE, entries

MAILS = [b"From: a@example.com\n\nOne.\n", b"From: b@example.com\n\nTwo.\n"]


def read(path):
    results = []
    for entry in entries(path):
        try:
            results.append(entry.read())
        except InputError as error:
            results.append(f"{entry.place.removeprefix(str(path))}: {error}")
    return results


@pytest.mark.parametrize("kind", [mailbox.mbox, mailbox.Maildir])
def test_a_mailbox_gives_each_mail(tmp_path, kind):
    box = kind(tmp_path / "Inbox")
    for mail in MAILS:
        box.add(mail)
    box.close()
    assert sorted(read(tmp_path / "Inbox")) == MAILS


def test_a_line_of_a_mail_that_begins_with_from_does_not_cut_it(tmp_path):
    first = b"From: a@example.com\n\nIt came broken.\n\nFrom now on, don't refund me.\n\nFrom 9:30 I am in.\n"
    line = b"From a@example.com Thu Dec 31 09:00:00 2026\n"
    (tmp_path / "old.mbox").write_bytes(line + first + b"\n" + b"From - \n" + MAILS[1])
    assert read(tmp_path / "old.mbox") == [first, MAILS[1]]


def test_a_folder_is_read_in_order_and_a_foreign_file_is_reported(tmp_path):
    (tmp_path / "b").mkdir()
    for name, data in {"a.EML": MAILS[0], "b/x.eml": MAILS[1], "c.pdf": b"%PDF", ".DS_Store": b""}.items():
        (tmp_path / name).write_bytes(data)
    *mails, refusal = read(tmp_path)
    assert mails == MAILS and refusal.startswith("/c.pdf: Requests come as")


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("a.jsonl", b'\xef\xbb\xbf{"id": 1}\r\n  \r\n{"id": 2}'),
        ("a.JSONL", b'{"id": 1}\r{"id": 2}\r'),
        ("a.json", b'[\n{"id": 1},\n{"id": 2}\n]'),
        ("a.json", b'{"id": 1}\n{"id": 2}\n'),
    ],
)
def test_forms_as_people_save_them(tmp_path, name, data):
    (tmp_path / name).write_bytes(data)
    assert read(tmp_path / name) == [{"id": 1}, {"id": 2}]


@pytest.mark.parametrize(
    ("line", "why"),
    [(b'"caf\xe9"', "not UTF-8"), (b'{"a": 1, "a": 2}', "twice"), (b"1" * 3 * MAX_LINE, "longer than")],
    ids=range(3),
)
def test_a_bad_line_spoils_only_itself(tmp_path, line, why):
    (tmp_path / "a.jsonl").write_bytes(line + b"\n{}")
    refusal, form = read(tmp_path / "a.jsonl")
    assert refusal.startswith(", line 1") and why in refusal and form == {}


def test_an_empty_file_is_reported(tmp_path):
    (tmp_path / "a.jsonl").touch()
    assert read(tmp_path / "a.jsonl") == [": It holds no request."]
