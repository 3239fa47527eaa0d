import pytest

from membrane import ConfigError
from membrane.operations.evaluation.labelled import Row, read_labelled

ROWS = [Row("Où est-il, svp?", "lost"), Row("It broke;\nin two", "broken")]
PLAIN = 'text,label\n"Où est-il, svp?",lost\n"It broke;\nin two",broken\n'


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        (tmp_path / "rows.csv").write_bytes(content.encode() if isinstance(content, str) else content)
        return read_labelled(tmp_path / "rows.csv", **options)

    return read


@pytest.mark.parametrize(
    "content",
    [
        PLAIN,
        "\ufeff" + PLAIN,
        PLAIN.encode("utf-16"),
        'Our "best" mails, December\n\n' + PLAIN + ",\n\n",
        PLAIN.replace("lost\n", "lost\n,\ntext,label\n"),
        'sep=;\r\n Label ;TEXT;\r\nlost ;Où est-il, svp?;\r\nbroken;"It broke;\nin two";\r\n',
        'id\ttext\tlabel\r1\tOù est-il, svp?\tlost\r2\t"It broke;\nin two"\tbroken',
    ],
)
def test_every_way_of_saving_gives_the_same_rows(read, content):
    assert read(content) == ROWS


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("\n", "is empty"),
        ("text,label\n,\n", "no rows"),
        ("sentence,label\nhi,a\n", "needs a header.*'sentence,label'"),
        ("text,label,Label\nhi,a,b\n", "two columns called 'label'"),
        (PLAIN + "Hello, it broke,broken\n", "line 5 has more cells"),
        (PLAIN + '"It broke,broken\nhi,a\n', "line 5.*quotation mark"),
        ("Title\n" + PLAIN + "hi\n", "line 6 has no label"),
        (PLAIN + ",lost\n", "line 5 has no text"),
        (PLAIN.encode("cp1252"), "not UTF-8"),
    ],
)
def test_a_file_that_can_not_be_trusted_is_refused_with_the_cause(read, content, cause):
    with pytest.raises(ConfigError, match=cause):
        read(content)


def test_a_test_file_keeps_its_half_filled_rows_in_their_places(read):
    assert read("text,label\nhi,\n,lost\n", gaps=True) == [Row("hi", ""), Row("", "lost")]
