"""Workflow templates: checked when they are loaded, and bound to values when they are asked for."""

import string
from collections.abc import Collection, Iterator, Mapping
from difflib import get_close_matches
from typing import Any, NamedTuple

from pydantic import ValidationError

from membrane.policy.references import follow, holds, joined
from membrane.policy.tasks.skills import CALL_API, Catalogue, Skill, is_text, kind_of, slots_of
from membrane.state.base import Json
from membrane.state.proposal import Condition, Ref
from membrane.state.tasks.skills import Step, Template


class _Text(string.Template):
    """`$name`, `${step.field}`, and `$$` for a dollar."""

    braceidpattern = r"\w+(?:\.[\w-]+)*"


class Bound(NamedTuple):
    """A step with all that is known filled in."""

    args: Json
    late: dict[str, tuple[str | Ref, ...]]
    when: Condition | None


def workflow(name: str, template: Template) -> Skill:
    steps = tuple(map(_with_endpoint, template.steps))
    return Skill(name=name, description=template.description, slots=slots_of(template.variables), steps=steps)


def steps_of(skill: Skill, values: Json) -> tuple[Step, ...]:
    """A lone skill is a workflow of one step."""
    args = {name: f"${{{name}}}" for name, value in values.items() if value is not None}
    return skill.steps or (Step.model_construct(id=skill.name.replace(":", "_"), skill=skill.name, args=args),)


def needs(flow: Skill, catalogue: Catalogue) -> str | None:
    """What must be set up before it can run."""
    for number, step in enumerate(flow.steps, 1):
        if step.skill not in catalogue.skills:
            return f"step {number} ({step.id}) needs {step.skill}. {_wanting(step.skill, catalogue)}"
    return None


def problems(flow: Skill, catalogue: Catalogue) -> Iterator[str]:
    """Each mistake, with its place."""
    yield from (f"variables.{name}.default: {why}." for name, why in _misfits(flow, {}))
    earlier: dict[str, Step] = {}
    for number, step in enumerate(flow.steps, 1):
        found = [*_about_skill(step, earlier.values(), catalogue), *_about_references(step, flow, earlier)]
        found += ["id: a variable or an earlier step has that name."] * (
            step.id in (*earlier, *flow.slots.model_fields)
        )
        yield from (f"step {number} ({step.id}), {problem}" for problem in found)
        earlier[step.id] = step


def bind(step: Step, skill: Skill, known: Mapping[str, Any], pending: Collection[str]) -> Bound | None:
    """None if the step is skipped. `pending` names the actions before it. Raises `LookupError` for a missing value."""
    when = _condition(step)
    if when and when.ref.action not in pending:
        if when.ref.action not in known or not holds(when, known[when.ref.action]):
            return None
        when = None
    args, late = {}, {}
    for name, raw in step.args.items():
        parts = [
            (follow(known[part.action], part) if part.path else known[part.action])
            if isinstance(part, Ref) and part.action not in pending
            else part
            for part in _parts(raw)
        ]
        parts += [""] * is_text(skill.slots.model_fields[name])  # Then a number that stands alone becomes text too.
        args[name] = joined([f"‹{part}›" if isinstance(part, Ref) else part for part in parts])
        if any(isinstance(part, Ref) for part in parts):
            late[name] = tuple(part if isinstance(part, Ref) else joined(["", part]) for part in parts)
    return Bound(args, late, when)


def _about_skill(step: Step, earlier: Collection[Step], catalogue: Catalogue) -> Iterator[str]:
    if (skill := catalogue.skills.get(step.skill)) is None:
        if not _wanting(step.skill, catalogue):
            yield f"skill: there is no {step.skill!r}.{_nearest(step.skill, catalogue.skills)}"
        return
    slots = skill.slots.model_fields
    acting = [catalogue.skills[before.skill].acts for before in earlier if before.skill in catalogue.skills]
    if not skill.acts and any(acting):
        yield "skill: a look-up runs before the card is made, so it must come before every action."
    if step.instead_of and acting[-1:] == [not skill.acts]:
        yield "skill: a look-up's fallback must be a look-up, and an action's an action."
    for name, raw in step.args.items():
        if name not in slots:
            yield f"args.{name}: {skill.name} has no such slot.{_nearest(name, slots)}"
        elif kind_of(slots[name]) == "sql" and _refs(raw):
            yield f"args.{name}: no value may be put into SQL."
    yield from (f"args.{name} is missing." for name in slots if slots[name].is_required() and name not in step.args)
    fixed = {name: raw for name, raw in step.args.items() if name in slots and _is_plain(raw) and not _refs(raw)}
    values = {name: joined(_parts(raw) + [""] * is_text(slots[name])) for name, raw in fixed.items()}
    yield from (f"args.{name}: {why}." for name, why in _misfits(skill, values))


def _about_references(step: Step, flow: Skill, earlier: Mapping[str, Step]) -> Iterator[str]:
    variables = flow.slots.model_fields
    places = [(f"args.{name}", ref) for name, raw in step.args.items() for ref in _refs(raw)]
    for name, raw in step.args.items():
        if isinstance(raw, str) and not _Text(raw).is_valid():
            yield f"args.{name}: write a value as ${{name}} or ${{step.field}}, and a dollar as $$."
        elif not _is_plain(raw):
            yield f"args.{name}: it must be text, a number, true or false."
    if step.instead_of and step.instead_of not in [*earlier][-1:]:
        yield "instead_of: write this step as the `fallback` of the other."
    for place, ref in places:
        if ref.action == step.instead_of:
            yield f"{place}: {ref.action} has failed by then, and has no result."
        elif ref.action in earlier and earlier[ref.action].instead_of:
            yield f"{place}: {ref.action} is a fallback. Name {earlier[ref.action].instead_of}, which gets its result."
        elif ref.action in earlier and earlier[ref.action].when not in (None, step.when):
            yield f"{place}: {ref.action} may be skipped. Put this step in its branch, or give it the same `when`."
    if when := _condition(step):
        places.append(("when", when.ref))
        variable = variables.get(when.ref.action)
        if variable and when.value is True and variable.annotation is not bool:
            yield f"when: {when.ref.action} is no boolean. Say what it equals."
        elif variable and is_text(variable) != isinstance(when.value, str):
            yield f"when: {when.ref.action} can never equal {when.value!r}, which is of another type."
    for place, ref in places:
        if ref.action not in earlier and (ref.action not in variables or ref.path):
            yield f"{place}: {ref} is no variable and no earlier step.{_nearest(ref.action, [*variables, *earlier])}"


def _misfits(skill: Skill, values: Json) -> list[tuple[object, str]]:
    try:
        skill.slots.model_validate(values)
    except ValidationError as error:
        wrong = [problem for problem in error.errors() if problem["type"] != "missing"]
        return [(problem["loc"][0], problem["msg"].removeprefix("Value error, ")) for problem in wrong]
    return []


def _wanting(skill: str, catalogue: Catalogue) -> str | None:
    kind, _, endpoint = skill.partition(":")
    return f"Add [tasks.endpoints.{endpoint}]." if kind == CALL_API and endpoint else catalogue.wanting.get(skill)


def _with_endpoint(step: Step) -> Step:
    if step.skill != CALL_API or "endpoint" not in step.args:
        return step
    args = dict(step.args)
    return step.model_copy(update={"skill": f"{CALL_API}:{args.pop('endpoint')}", "args": args})


def _condition(step: Step) -> Condition | None:
    if step.when is None:
        return None
    negated = step.when.not_equals is not None
    value = step.when.not_equals if negated else step.when.equals
    ref, value = _ref(step.when.ref.strip("${}")), True if value is None else value
    return Condition(ref=ref, value=value, negated=negated, otherwise=step.when.otherwise)


def _parts(raw: object) -> list[Any]:
    if not isinstance(raw, str):
        return [raw]
    parts: list[Any] = []
    end = 0
    for match in _Text.pattern.finditer(raw):
        name = match["named"] or match["braced"]
        parts += [raw[end : match.start()], _ref(name) if name else "$"]
        end = match.end()
    return [part for part in (*parts, raw[end:]) if part]


def _is_plain(raw: object) -> bool:
    return isinstance(raw, str | bool | int | float)


def _refs(raw: object) -> list[Ref]:
    return [part for part in _parts(raw) if isinstance(part, Ref)]


def _ref(dotted: str) -> Ref:
    name, *path = dotted.split(".")
    return Ref(action=name, path=tuple(path))


def _nearest(name: str, known: Collection[str]) -> str:
    return "".join(f" Did you mean {nearest}?" for nearest in get_close_matches(name, list(known), n=1))
