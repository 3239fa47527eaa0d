"""Runs public collections of replies through `read_mail`, and counts how often the history is removed.

    python evals/mail_bodies.py FOLDER

FOLDER holds `email-reply-parser` and `email-talon`; docs/guides/mail.md names their sources. The data sets have no
usable answers, so those below are model-labelled. They are line numbers or short greetings, not copies.
"""

import argparse
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from membrane.errors import InputError
from membrane.intake.mail import read_mail

# The first and last line of each stretch of history, attribution included. Other files have none.
HISTORY_LINES = {
    "email_1_2": [(2, 7), (36, 43)],
    "email_1_3": [(7, 49)],
    "email_1_4": [(3, 8)],
    "email_1_6": [(5, 15)],
    "email_1_7": [(3, 12)],
    "email_1_8": [(1, 11), (15, 17), (21, 33)],
    "email_2_1": [(4, 25)],
    "email_2_2": [(2, 10)],
    "email_2_3": [(3, 20)],
    "email_bullets": [(12, 15)],
    "email_gmail": [(5, 14)],
    "email_headers_no_delimiter": [(3, 15)],
    "email_one_is_not_on": [(7, 10)],
    "email_partial_quote_header": [(8, 13)],
}
# Where a signature or a list's footer starts. It runs to the end, and is scored apart from the history.
SIGNATURE_LINE = {
    "correct_sig": 3,
    "email_1_1": 10,
    "email_1_2": 48,
    "email_1_3": 52,
    "email_1_6": 3,
    "email_1_8": 36,
    "email_BlackBerry": 3,
    "email_bullets": 20,
    "email_iPhone": 3,
    "email_multi_word_sent_from_my_mobile_device": 3,
}


class Sample(NamedTuple):
    name: str
    mail: bytes
    words: list[str]
    signature: list[str]


def as_mail(path: Path, content_type: str) -> bytes:
    return f"From: a@example.com\nContent-Type: {content_type}; charset=utf-8\n\n".encode() + path.read_bytes()


def reply_parser(folder: Path) -> Iterator[Sample]:
    for path in sorted(folder.glob("*.txt")):
        words: list[str] = []
        signature: list[str] = []
        for number, line in enumerate(path.read_text("utf-8").split("\n"), 1):
            if not any(first <= number <= last for first, last in HISTORY_LINES.get(path.stem, [])):
                in_signature = number >= SIGNATURE_LINE.get(path.stem, number + 1)
                (signature if in_signature else words).extend(line.split())
        yield Sample(path.name, as_mail(path, "text/plain"), words, signature)


def talon(folder: Path) -> Iterator[Sample]:
    for path in sorted(folder.glob("standard_replies/*.eml")):
        with_signature = path.with_name(f"{path.stem}_reply_text")
        signature = with_signature.read_text("utf-8").split()[1:] if with_signature.exists() else []
        yield Sample(path.name, path.read_bytes(), ["Hello"], signature)
    for path in sorted(folder.glob("html_replies/*.html")):
        yield Sample(path.name, as_mail(path, "text/html"), ["Hi.", "I", "am", "fine.", "Thanks,", "Alex"], [])


def report(title: str, samples: list[Sample]) -> None:
    read = without_history = exact = 0
    for sample in samples:
        try:
            request = read_mail(
                sample.mail, shop_address="shop@example.com", trusted_receiver=None, now=datetime.now(UTC)
            )
        except InputError as error:
            print(f"  {sample.name}: {error}")
            continue
        words = request.text.split()
        read += 1
        exact += words == sample.words
        without_history += words in (sample.words, sample.words + sample.signature)
        if words != sample.words:
            fault = "signature kept" if words == sample.words + sample.signature else "wrong text"
            print(f"  {sample.name}: {fault}")
    print(
        f"{title}: {read} of {len(samples)} read, {without_history} with all own words and no history, "
        f"{exact} also with no signature"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    for name, load in (("email-reply-parser", reply_parser), ("email-talon", talon)):
        samples = list(load(folder / name))
        if not samples:
            parser.error(f"{folder / name} has no mails. docs/guides/mail.md says where to get them.")
        report(name, samples)


if __name__ == "__main__":
    main()
