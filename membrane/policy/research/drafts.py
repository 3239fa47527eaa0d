"""From notes to a draft. A writer cites notes by number, so it can't write a quote."""

import re
from collections.abc import Sequence
from itertools import chain, zip_longest

from membrane.policy.outgoing import OutgoingFilter
from membrane.policy.research.passages import one_line
from membrane.state.base import Json
from membrane.state.research.notes import Claim, Draft, Note

NO_CLAIM = "No claim could be made from the sources."

_FOR_THE_WRITER = 16_000  # Characters of notes.
_MOST_CLAIMS, _MOST_CITATIONS, _MOST_OPEN, _MOST_REMEMBERED = 20, 3, 10, 3


def for_the_writer(by_task: Sequence[Sequence[Note]]) -> tuple[list[Note], int]:
    """Each task's first note, then each one's second, while they fit. And how many did not."""
    unique: dict[tuple[str, str], Note] = {}
    for note in filter(None, chain(*zip_longest(*by_task))):
        unique.setdefault((note.source, note.quote), note)
    chosen, size = [], 0
    for note in unique.values():
        size += len(note.source) + len(note.quote)
        chosen += [note] * (size <= _FOR_THE_WRITER)
    return chosen, len(unique) - len(chosen)


def written(output: Json, notes: Sequence[Note], asked: str, outgoing: OutgoingFilter) -> Draft:
    claims = []
    for raw in [raw for raw in output["claims"] if raw["text"].strip()][:_MOST_CLAIMS]:
        cited = [notes[number - 1] for number in dict.fromkeys(raw["notes"]) if 1 <= number <= len(notes)]
        flaw = "" if cited else "It cites no note that exists."
        claims.append(Claim(text=one_line(raw["text"]), citations=tuple(cited[:_MOST_CITATIONS]), flaw=flaw))
    remember = [text for text in _lines(output["remember"]) if not outgoing.objection(text, asked)]
    return Draft(
        claims=tuple(dict.fromkeys(claims)),
        open_questions=_lines(output["open_questions"])[:_MOST_OPEN],
        remember=tuple(remember[:_MOST_REMEMBERED]),
    )


def unwritten(notes: Sequence[Note]) -> Draft:
    """The reader's notes stand in for a draft."""
    return Draft(claims=tuple(Claim(text=note.claim or note.quote, citations=(note,)) for note in notes[:_MOST_CLAIMS]))


def remarked(draft: Draft, *remarks: str) -> Draft:
    return draft.model_copy(update={"remarks": tuple(dict.fromkeys([*draft.remarks, *remarks]))})


def criticised(draft: Draft, output: Json) -> Draft:
    """A critic can only object. What code has marked stays marked."""
    objections = {raw["claim"]: one_line(raw["why"]) or "No quote supports it." for raw in output["unsupported"]}
    claims = (
        claim.model_copy(update={"flaw": claim.flaw or objections.get(number, ""), "checked": True})
        for number, claim in enumerate(draft.claims, 1)
    )
    return draft.model_copy(update={"claims": tuple(claims)})


def revised(first: Draft, second: Draft) -> Draft:
    """A claim that is repeated keeps the critic's word on it, good or bad. One that has changed has none."""
    judged = {_gist(claim): claim for claim in first.claims}
    claims = tuple(judged.get(_gist(claim), claim) for claim in second.claims)
    kept = {"remarks": first.remarks, "open_questions": _lines([*first.open_questions, *second.open_questions])}
    return second.model_copy(update={"claims": claims, **kept}) if claims else first


def as_markdown(asked: str, draft: Draft) -> str:
    cited = list(dict.fromkeys((note.source, note.quote) for claim in draft.claims for note in claim.citations))
    claims = [
        f"- {_safe(claim.text)}"
        + "".join(f" [{cited.index((note.source, note.quote)) + 1}]" for note in claim.citations)
        + (f" **UNSUPPORTED: {_safe(claim.flaw)}**" if claim.flaw else "" if claim.checked else " *(not checked)*")
        for claim in draft.claims
    ]
    sections = {
        f"# {_safe(one_line(asked))}": claims or [NO_CLAIM],
        "## Open questions": [f"- {_safe(text)}" for text in draft.open_questions],
        "## Sources": [f'{n}. {_safe(source)}: "{_safe(quote)}"' for n, (source, quote) in enumerate(cited, 1)],
        "## Remarks": [f"- {_safe(text)}" for text in draft.remarks],
    }
    return "\n\n".join("\n".join([heading, "", *lines]) for heading, lines in sections.items() if lines) + "\n"


def _gist(claim: Claim) -> tuple[str, frozenset[Note]]:
    return claim.text.casefold().rstrip(".。"), frozenset(claim.citations)


def _lines(texts: Sequence[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, map(one_line, texts))))


def _safe(text: str) -> str:
    """No link, image, markup, new line or forged citation."""
    return re.sub(r"([\\`*\[\]<])", r"\\\1", " ".join(text.split()))
