"""Between the model and the gate: validate, authorise, and put the card together."""

import json
import re
from contextlib import suppress

from membrane.errors import InputError, Outage
from membrane.nodes.run import ANSWERED, Run
from membrane.nodes.tasks.office import Office
from membrane.policy import labels
from membrane.policy.tasks import validate as rules
from membrane.policy.tasks import workflows
from membrane.policy.tasks.skills import QUERY_USER, Skill, question
from membrane.state.base import Json, Reason
from membrane.state.case import Status
from membrane.state.graph import Update
from membrane.state.proposal import Action, Change, Fact, Proposal
from membrane.state.tasks.graph import Task, TasksState
from membrane.state.verdict import Question
from membrane.tools.tiers import Declined, EffectTool, OutOfScope

_SECOND_TRY = Reason(code="second_try", text="The model's first answer failed a check.")


def to_parse(run: Run[TasksState], office: Office) -> Question:
    return question(run.requests, office.catalogue, run.state.failed)


def validate(run: Run[TasksState], office: Office) -> Update:
    return {"retrying": None} | _validated(run, office)


def _validated(run: Run[TasksState], office: Office) -> Update:
    request, answer, verdict, twice = run.requests[0], run.state.answer, run.state.verdict, None
    direct = request.fields.get("skill") or request.fields.get("template")
    if answer or direct:
        values = dict(answer.fields if answer else request.fields.get("values", {}))
        name = values.pop("skill") if answer else str(direct)
    elif verdict and (why := labels.unusable(verdict)):
        run.note("check", why.text, outcome=labels.lane(why))
        return run.refer(Reason(code=why.code, text=f"{why.text} Name the skill yourself."))
    else:
        name, values, twice = rules.said((verdict and verdict.output) or {})
    if isinstance(found := rules.named(name, values, office.catalogue), Reason):
        return _refuse(run, found)
    skill, values = found
    slots = skill.slots.model_fields
    harmless = {name: v for name, v in values.items() if name in slots and not office.outgoing.forbidden(str(v))}
    run.note("task", f"It is for {skill.name}.", skill=skill.name, values=harmless)
    if why := twice or (rules.not_the_requesters(skill, values, request.text, office.outgoing) if verdict else None):
        return _refuse(run, _objection(run, office, skill) or why, skill)
    facts = _look_up_addresses(run, skill, values) if QUERY_USER in office.catalogue.skills else []
    if isinstance(typed := rules.typed(skill, values, office.outgoing), Reason):
        return _refuse(run, _objection(run, office, skill) or typed, skill)
    values, missing = typed
    run.note("task", f"It has values for {', '.join(values) or 'nothing'}.", skill=skill.name, values=values)
    run.about(clause=skill.name)
    return {"task": Task(skill=skill.name, values=values, missing=tuple(missing), facts=tuple(facts))}


def authorise(run: Run[TasksState], office: Office) -> Update:
    task = _task(run)
    skill = office.catalogue.skills[task.skill]
    missing = Reason(code="missing_slot", text=f"{skill.name} needs {' and '.join(task.missing)}.")
    why = _objection(run, office, skill) or (missing if task.missing else None)
    return _refuse(run, why, skill) if why else {}


def _objection(run: Run[TasksState], office: Office, skill: Skill) -> Reason | None:
    """A workflow needs its own permission, and that of every step."""
    names = (skill.name, *(step.skill for step in skill.steps))
    return next(filter(None, (office.objection(run.requester, name) for name in names)), None)


def prepare(run: Run[TasksState], office: Office) -> Update:
    """Look-ups run now, so that the card shows real values. With no action after them, they are the result."""
    task = _task(run)
    skill, known = office.catalogue.skills[task.skill], dict(task.values)
    facts = list(task.facts)
    actions: list[Action] = []
    skipped = []
    fallbacks = {step.instead_of: step.id for step in skill.steps}
    for step in workflows.steps_of(skill, known):
        used = office.catalogue.skills[step.skill]
        if step.instead_of in known:  # That look-up has worked.
            continue
        try:
            if (bound := workflows.bind(step, used, known, [action.name for action in actions])) is None:
                skipped.append(Change(what="Skipped", after=f"{step.id} ({step.skill}): its condition does not hold."))
                continue
            if isinstance(typed := rules.typed(used, bound.args, office.outgoing, late=list(bound.late)), Reason):
                return _refuse(run, typed, skill)
            if not used.acts:
                fact = run.observe(step.skill, **typed[0])
                if skill.steps and step.skill == QUERY_USER and len(fact.value["rows"]) > 1:
                    raise Declined("More than one user matches. Name them by something that is theirs alone.")
                facts.append(fact)
                known[step.instead_of or step.id] = fact.value
                continue
        except (LookupError, Declined, InputError, OutOfScope, Outage) as error:
            if step.id in fallbacks and not used.acts and isinstance(error, Declined | Outage):
                skipped.append(Change(what="Failed", after=f"{step.id} ({step.skill}): {error}"[:500]))
                continue
            if isinstance(error, Outage):
                raise
            return _refuse(run, rules.refusal("execute", "refused_look_up", f"{step.id}: {error}"), skill)
        text = f"{step.id}: {used.description}" if skill.steps else used.description
        order: Json = {"after": actions[-1].name if actions else None, "when": bound.when, "late": bound.late}
        order |= {"fallback": fallbacks.get(step.id), "instead_of": step.instead_of}
        actions.append(Action(name=step.id, tool=step.skill, args=typed[0], text=text.rstrip("."), **order))
    if not actions:
        result = {step.id: known.get(step.id) for step in skill.steps if not step.instead_of} or facts[-1].value
        _count(run, "passed")
        return run.finish(result)
    return _propose(run, office, skill, actions, facts, skipped)


def _propose(
    run: Run[TasksState], office: Office, skill: Skill, actions: list[Action], facts: list[Fact], skipped: list[Change]
) -> Update:
    proposal = Proposal(
        outcome=Status.COMPLETED,
        reason=Reason(code="done", text=f"{skill.name}: {skill.description}"),
        actions=tuple(actions),
        facts=tuple(facts),
        holds=(*[ANSWERED] * bool(run.state.answer), *[_SECOND_TRY] * bool(run.state.failed)),
        label=skill.name,
        context=(*(Change(what=fact.tool, after=_in_words(fact.value)[:500]) for fact in facts), *skipped),
        changes=tuple(
            Change(what=f"{action.name}: {name}" if skill.steps else name, after=str(value))
            for action in actions
            for name, value in action.args.items()
            if name != "body"  # A card shows that in full, as a letter.
        ),
        basis={"skill": skill.name, **_task(run).values},
    )
    for action in actions:
        tool = office.tools[action.tool]
        assert isinstance(tool, EffectTool)
        if not (action.late or tool.precondition(proposal, action, run.requester)):
            text = f"The precondition of {action.tool} does not hold."
            return _refuse(run, rules.refusal("authorise", "precondition", text), skill)
    _count(run, "passed")
    return {"proposal": proposal}


def _task(run: Run[TasksState]) -> Task:
    assert run.state.task
    return run.state.task


def _in_words(value: object) -> str:
    if isinstance(value, dict):
        shown = {name: part for name, part in value.items() if (name, part) != ("more", False)}
        if shown.keys() == {"rows"}:
            return _in_words(shown["rows"])
        return ", ".join(f"{name}: {_in_words(part)}" for name, part in shown.items())
    return "; ".join(map(_in_words, value)) or "nothing" if isinstance(value, list) else str(value)


def _look_up_addresses(run: Run[TasksState], skill: Skill, values: Json) -> list[Fact]:
    """Puts a user's address in place of their name, if the requester may look them up."""
    facts = []
    for slot in rules.names_for_addresses(skill, values):
        with suppress(OutOfScope, InputError, Declined):
            facts.append(run.observe(QUERY_USER, user=values[slot]))
            values[slot] = rules.address_in(facts[-1].value) or values[slot]
    return facts


def _refuse(run: Run[TasksState], why: Reason, skill: Skill | None = None) -> Update:
    """The model gets one more try at its own mistake. Then a slip waits for a person, and the rest is denied."""
    state = run.state
    run.note("refusal", why.text)
    _count(
        run,
        "unknown"
        if why.code in ("unknown_intent", "missing_slot")
        else "passed"
        if why.code == "not_permitted"
        else "rejected",
    )
    if state.verdict and not state.failed and rules.worth_a_retry(why):
        said = json.dumps(state.verdict.output, ensure_ascii=False)[:4000]
        return {"task": None, "retrying": True, "failed": f"Your first answer: {said}\nIt failed: {why.text}"}
    run.about(clause=skill and skill.name)
    if why.code == "missing_slot":
        return {"task": None, **run.end(Status.NEEDS_INFO, why)}
    if rules.for_a_person(why) or (state.answer and why.code != "not_permitted"):
        return {"task": None, **run.refer(Reason(code=why.code, text=re.sub(r"^Refused by [\w ]+\. ", "", why.text)))}
    return {"task": None, **run.end(Status.DENIED, why)}


def _count(run: Run[TasksState], outcome: str) -> None:
    """For the metrics, once it is known what became of the model's answer."""
    if run.state.verdict:
        run.note("check", f"The model's answer: {outcome}.", outcome=outcome)
