"""A card's controls as a form: what they hold, and which terms a posted form changes."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from membrane.errors import DecisionError
from membrane.nodes.case_file import CaseFile
from membrane.nodes.editing import Editor
from membrane.state.base import Json, digest
from membrane.state.editing import Control, tidy

Fields = Mapping[str, str]

PREFIX = "term-"
_SUBJECT = "of"  # Among the marks in `was`.


class TermsForm(NamedTuple):
    controls: list[Control]  # Those that go with what has been typed, such as another order's items.
    changes: Json  # Empty if the form shows the case as it is stored.
    was: str  # What each field held before anything was typed, for `typed_in`.


def read(editor: Editor, file: CaseFile, form: Fields) -> TermsForm:
    """A field that the form lacks is as its control has it."""
    stored = editor.offered(file)
    before = {control.name: _value(control, {}) for control in _flat(stored)}
    draft: Json = {name.removeprefix(PREFIX): text for name, text in form.items() if name.startswith(PREFIX)}
    draft |= {control.name: _value(control, form) for control in _flat(stored)}
    draft = {name: value for name, value in draft.items() if ":" not in name and value != before.get(name, "")}
    controls = editor.offered(file.drafting(draft)) if draft else stored
    now = {control.name: _value(control, form) for control in _flat(controls)}
    # An item's edits are hidden again once another choice is made.
    hidden = {e.name for c in controls if now[c.name] not in ("", "edit") for e in c.edits}
    changes = {name: value for name, value in now.items() if value != before.get(name, "") and name not in hidden}
    # What is typed beside a change counts too, so that no editor can drop it as outdated while it is on the screen.
    groups = {name.rpartition(".")[0] for name in changes}
    beside = [c.name for c in _flat(controls) if c.kind in ("line", "text") and c.name.rpartition(".")[0] in groups]
    reordered = {name.rpartition(".")[0] for name in changes if name.rpartition(".")[2] == "order"}
    beside += [c.name for c in controls if c.kind == "counts" and c.name.rpartition(".")[0] in reordered]
    beside = [name for name in beside if name not in hidden]
    was = json.dumps(
        {name: _mark(text) for name, text in _fields(stored)} | {_SUBJECT: _subject(stored)}, separators=(",", ":")
    )
    return TermsForm(controls, {name: now[name] for name in beside if now[name]} | changes, was)


def still_fitting(editor: Editor, file: CaseFile, form: Fields) -> Fields:
    """If a colleague has changed what the controls are about, the reply is the only typed term that is kept.

    An amount that was typed for one ask must not land on another.
    """
    was = _marks(form).get(_SUBJECT)
    if was is None or was == _subject(editor.offered(file)):
        return form
    return {name: text for name, text in form.items() if not name.startswith(PREFIX) or name == f"{PREFIX}reply"}


def check(terms: TermsForm) -> None:
    """To an editor, no item at all means the whole order."""
    for control in terms.controls:
        if control.kind == "counts" and terms.changes.get(control.name, {} if control.required else None) == {}:
            raise DecisionError("Choose at least one item. To give nothing, deny the request.")


def restated(terms: TermsForm) -> Json:
    """For a case with no proposal: the terms that it shows, as if a reviewer had typed them."""
    return {control.name: control.value for control in terms.controls[:1] if control.value}


def typed_in(form: Fields) -> dict[str, str]:
    """Only what the reviewer typed themselves, so that it can be laid over a case that a colleague has changed."""
    marks = _marks(form)
    return {name: text for name, text in form.items() if not name.startswith(PREFIX) or marks.get(name) != _mark(text)}


def own_words(form: Fields) -> str:
    """What the reviewer has typed as a reply among the terms."""
    return typed_in(form).get(f"{PREFIX}reply", "")


def _marks(form: Fields) -> Json:
    with suppress(ValueError, RecursionError):
        if isinstance(was := json.loads(form.get("was", "")), dict):
            return was
    return {}


def _subject(controls: Sequence[Control]) -> str:
    """A mark of which asks and orders the controls are for."""
    asks = [control.options for control in controls if control.name == "keep"]
    orders = [[control.name, control.value] for control in controls if control.name.rpartition(".")[2] == "order"]
    return digest([asks, orders])[:6]


def _flat(controls: Sequence[Control]) -> Iterator[Control]:
    return (inner for outer in controls for inner in (outer, *outer.edits))


def _fields(controls: Sequence[Control]) -> Iterator[tuple[str, str]]:
    for control in _flat(controls):
        if control.kind in ("counts", "ticks"):
            yield from ((f"{PREFIX}{control.name}:{key}", str(control.counts[key])) for key in control.options)
        else:
            yield PREFIX + control.name, tidy(control.value)


def _value(control: Control, form: Fields) -> object:
    if control.kind not in ("counts", "ticks"):
        return form.get(PREFIX + control.name, tidy(control.value))
    counts = {key: form.get(f"{PREFIX}{control.name}:{key}", str(control.counts[key])) for key in control.options}
    return {key: count for key, count in counts.items() if count.strip("0")}


def _mark(text: str) -> str:
    return digest(text)[:6]
