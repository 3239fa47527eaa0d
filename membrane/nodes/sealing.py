"""What every step of a graph runs in. It decides whether a run is real or a what-if.

Anyone with a notebook or Studio can edit state. So each step seals the state that it leaves with a secret
from the case's row, and the next one checks the seal and the row's revision. State that fails is a what-if:
it is computed on to the end, and nothing of it is stored or done.
"""

import hmac
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any, cast

from langgraph.runtime import Runtime
from pydantic_core import to_jsonable_python

from membrane.checkpoints.arrivals import IMAGINED
from membrane.errors import InputError
from membrane.nodes import branches
from membrane.nodes.context import asked_for
from membrane.nodes.definition import Definition
from membrane.nodes.services import Node
from membrane.nodes.step_context import ONLY_READS, StepContext, step_name
from membrane.nodes.stops import with_stops_recorded
from membrane.nodes.supposing import supposed
from membrane.policy.permission import stricter
from membrane.state.base import Json, canonical
from membrane.state.case import Autonomy, CaseRow
from membrane.state.graph import BRANCHES, VERSION, CaseState, Context, Update
from membrane.state.request import Request
from membrane.state.surface import Powers

_UNSEALED = ("seal", "what_if", BRANCHES)
_VIEW = ("what_if", "stage", "status", "summary", "about")  # Written only when they change, since a write is a row.


Work = Callable[[StepContext], Update]


@dataclass
class NodeMaker:
    """Makes a graph's nodes. They are made before its definition is, and so look that up when they run."""

    powers: dict[Node, Powers] = field(default_factory=dict)  # Of each node that it has made.
    definition: Definition = field(init=False)

    def step(self, work: Work, powers: Powers) -> Node:
        return self.unsealed(partial(run_step, work, powers), powers)

    def unsealed(self, work: Callable[[Definition, CaseState, Runtime[Context]], Json], powers: Powers) -> Node:
        def node(state: object, *, runtime: Runtime[Context]) -> Json:
            definition = self.definition
            # A server or a notebook keeps the graph that it compiled, so each step looks for newer rules itself.
            if definition.executor.authority.rules.outdated():
                return definition.successor(step_name())(state, runtime=runtime)
            with definition.db.telling(runtime.stream_writer):
                return work(definition, cast(CaseState, state), runtime)

        self.powers[node] = powers
        return node


def run_step(work: Work, powers: Powers, definition: Definition, given: CaseState, runtime: Runtime[Context]) -> Json:
    """Checks the seal on the state that it is `given`, calls `work` with these powers alone, and seals its update."""
    sent: Any = given.get(branches.SENT)
    stored = branches.stored_state(definition.keys) if sent else cast(Json, given)
    found = branches.opened(definition.reducers, stored)
    state, caller = cast(CaseState, stored | found if found else stored), definition.caller(runtime)
    is_beside = "sent" in sent["content"] if sent else bool(definition.beside and step_name() in definition.beside)
    with definition.db.working_on(str(state.get("case"))) as cache:
        imagined = state.get("case") == IMAGINED and not supposed(IMAGINED)
        case = definition.imagine(Request(**state["requests"][0])) if imagined else definition.case(state.get("case"))
        step = StepContext(
            definition=definition,
            state=state,
            case=case,
            cache=cache,
            what_if=not _is_genuine(case, stored, sent),
            caller=caller,
            powers=powers,
            is_beside=is_beside,
            sent=sent and sent["content"].get("sent"),
        )
        update = branches.plain(definition.reducers, _work(step, work, runtime) | step.update)
        if update.get("about") not in (None, state.get("about")):
            step.put_off(about=update["about"])
        if definition.db.observer and definition.db.observer.trace():  # So that each event shows under its own step.
            definition.db.save(cache)
    if is_beside:
        if update.keys() & CaseState.__annotations__.keys():
            raise InputError(ONLY_READS)
        wrapped = branches.envelope(case, state.get("seal"), update, step=step_name())
        return {BRANCHES: [wrapped | {"mark": None} if step.what_if else wrapped]}
    update = found | branches.reduced(definition.reducers, state, [update]) | {"what_if": step.what_if}
    update = {key: value for key, value in update.items() if key not in _VIEW or value != state.get(key)}
    if refilled := update.keys() & (cleared := set(state.get("cleared") or ())):
        update["cleared"] = sorted(cleared - refilled)
    update["seal"] = None if step.what_if else seal(case, {**state, **update})
    return branches.as_writes(definition.reducers, stored, update)


def _work(step: StepContext, work: Work, runtime: Runtime[Context]) -> Update:
    """At a gate, state that is genuine but old is no what-if: somebody has answered elsewhere, or Membrane has been
    upgraded. The gate takes its answer all the same, and the case then runs again from its rows.
    """
    outdated = step.state.get("version") != VERSION
    if step.powers.role == "gate":
        update = work(step)
        return update | {"stage": "decide"} if outdated and not step.what_if and update["stage"] != "wait" else update
    step.what_if |= outdated or step.state.get("revision") != step.case.revision
    _hold_to(step, asked_for(runtime).autonomy)
    return with_stops_recorded(step, work)


def seal(case: CaseRow, state: Mapping[str, object]) -> str:
    sealed = {key: value for key, value in state.items() if value is not None and key not in _UNSEALED}
    whole = json.dumps(sealed, sort_keys=True, separators=(",", ":"), default=to_jsonable_python)  # For messages.
    return hmac.new(case.secret.encode(), whole.encode(), "sha256").hexdigest()[:32]


def _is_genuine(case: CaseRow, state: Json, sent: Json | None) -> bool:
    envelopes = [*(state.get(BRANCHES) or ()), *filter(None, [sent])]
    return (
        hmac.compare_digest(canonical(state.get("seal")), canonical(seal(case, state)))
        and all(branches.is_intact(case, state["seal"], each) for each in envelopes)
        and len({each["mark"] for each in envelopes}) == len(envelopes)
        and (not sent or sent["step"] == step_name())
    )


def _hold_to(step: StepContext, level: Autonomy) -> None:
    """Applies the level that a run's context asks for. In shadow it can only look at a case that began live."""
    if stricter(level, step.case.autonomy) == step.case.autonomy:
        return
    step.what_if |= level == "shadow"
    step.case = step.case.model_copy(update={"autonomy": level})
    step.store(lambda tx, case: tx.cases.change(case, autonomy=stricter(level, case.autonomy)))
