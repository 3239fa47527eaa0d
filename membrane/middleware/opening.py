"""Finds the case of a tool's invocation, or opens one."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from pydantic import SecretStr

from membrane.checkpoints.database import Transaction
from membrane.checkpoints.tool_calls import call_off
from membrane.errors import ConfigError, Outage
from membrane.middleware import results
from membrane.middleware.arguments import Misfit, plain
from membrane.middleware.calls import GuardedCall, as_if_in, call_of
from membrane.middleware.interception import Invocation, unswallowable
from membrane.middleware.options import Options
from membrane.middleware.places import AGENT, Place, last_heard, messages_in
from membrane.middleware.questions import description_of
from membrane.middleware.requesters import OUTERMOST, STRANGER, Requester, likeness
from membrane.middleware.runs import Turn
from membrane.middleware.tools import ToolRunner
from membrane.middleware.transcripts import may_hold_a_result, transcript
from membrane.policy.tool_calls import terms_in
from membrane.state.base import Json, Reason, digest, values_in
from membrane.state.case import CLOSED
from membrane.state.request import Request
from membrane.state.tool_calls import ASKED, CallRow, CallTerms, Standing

if TYPE_CHECKING:
    from membrane.middleware.keeper import Keeper

_MASK = str(SecretStr("secret"))


def stored_call(guard: "Keeper", invocation: Invocation, place: Place) -> GuardedCall | None:
    db = guard.db
    with db.read() as tx:
        late = place.late and tx.tool_calls.get(place.late.row.case)
        row = late or tx.tool_calls.known_as(place.identity, place.former_case_id)
        if not (row := row or _under_another_name(tx, invocation, place)):
            return None
        case, events = tx.cases.get(row.case), tx.cases.events(row.case)
    if row.identity is None and not late:
        paused_here = any(each.kind == ASKED and each.data["place"] == place.info.checkpoint_ns for each in events)
        if case.status in CLOSED and not paused_here:  # Its id has only come again.
            return None
        with db.write() as tx:
            known = {"identity": place.identity, "slot": place.slot, "thread": place.thread}
            row = tx.tool_calls.change(row, **known, message=place.top_message, origin=place.origin(None))
    elif row.identity != place.identity and not late:
        with db.write() as tx:
            row = tx.tool_calls.change(row, identity=place.identity, slot=place.slot)
    return GuardedCall(guard, invocation, place, row, case, terms_in(events) or CallTerms(arguments={}))


def _under_another_name(tx: Transaction, invocation: Invocation, place: Place) -> CallRow | None:
    """The same call, if its agent has been renamed while it was paused."""
    if place.is_new or place.is_nested or not place.message:
        return None
    here, given = place.origin(None), plain(invocation.arguments)
    for row in tx.tool_calls.of_message(place.thread, place.top_message):
        is_the_same = (row.origin.conversation, row.origin.call) == (here.conversation, here.call)
        if (
            is_the_same
            and here.conversation
            and row.origin.agent != here.agent
            and (row.kept or {}).get("given") == given
        ):
            return row
    return None


def new_call(guard: "Keeper", invocation: Invocation, place: Place, options: Options) -> Any:
    """A `GuardedCall`, or else the invocation if `when` lets it pass, or what its caller is told."""
    tool, signature = invocation.tool, guard.signature(invocation.tool)
    turn, inherited = _resumed_turn(place), inherited_requester(place)
    own = invocation.on_behalf_of(inherited)
    if (names := signature.parameters.get("properties")) and (unknown := set(options.arguments) - names.keys()):
        raise ConfigError(f"The guard of {tool.name} names {min(unknown)!r}, which is none of its arguments.")
    try:  # Before `when`, which an invented argument could otherwise turn false.
        arguments = signature.read(tool, own.arguments, own.injected)
    except Misfit as error:
        refusal = results.told(place.request.tool_call, f"`{tool.name}` was not run. {error}")
        return refusal if place.call_id else results.bare(refusal)
    with as_if_in(own):
        if options.when and not options.when(guard.request_for(invocation, place, arguments, turn and turn.requester)):
            return own
        if not inherited and place.top.runtime.config["configurable"].get(STRANGER):
            why = "somebody else has resumed this turn. Its author can go on with it, by agent.invoke(None, thread)"
            raise unswallowable(Outage(f"{tool.name} has not been asked for yet: {why}."))
        requester = inherited or Requester.of(invocation.config, guard.name_in(invocation, place))
        guard.undo_what_is_rejected()
        return _open(guard, invocation, place, options, requester, arguments)


def inherited_requester(place: Place) -> Requester | None:
    """Whom the call is for, if somebody has resumed its run."""
    turn = _resumed_turn(place)
    return turn and turn.requester.in_place_of(turn.resumer, Requester.of(place.request.runtime.config, ""))


def _resumed_turn(place: Place) -> Turn | None:
    return place.run.turn(last_heard(messages_in(place.top.state)))


def _outermost(place: Place, name: str) -> Requester:
    """The requester as the guarded agent itself has them. A sub-agent may have been given other values."""
    turn = _resumed_turn(place)
    return turn.requester if turn else Requester.of(place.top.runtime.config, name)


def _open(
    guard: "Keeper", invocation: Invocation, place: Place, options: Options, requester: Requester, arguments: Json
) -> GuardedCall:
    db, origin = guard.db, place.origin(options.undo)
    kept, given = requester.kept(), plain(invocation.arguments)
    outermost = _outermost(place, requester.name) if place.is_nested else requester
    of_the_outermost = kept if outermost is requester else outermost.kept()
    above = {OUTERMOST: of_the_outermost} if of_the_outermost != kept else {}
    # What isn't data, or isn't shown, can't be compared. Then no other call is known to be the same person's.
    is_comparable = "whole" in kept and not kept["lacks"] and _MASK not in values_in(arguments)
    whose = (origin.agent or origin.code, requester.name)
    row = CallRow(
        case=place.case_id,
        identity=place.identity,
        slot=place.slot,
        whose=digest([*whose, kept["whole"], kept["settings"], _state_seen(invocation, place)])
        if is_comparable
        else "",
        thread=place.thread,
        message=place.top_message,
        origin=origin,
        kept={"given": given, "requester": kept, **above},
        expires_at=db.now() + options.expires_after,
    )
    terms = CallTerms(
        **dict(options.guarded),
        arguments=arguments,
        parameters=guard.signature(invocation.tool).parameters,
        description=description_of(options, place, arguments),
    )
    tool_runner = ToolRunner(db=db, row=row, name=place.name, options=options)
    with db.working_on(row.case), db.write() as tx:
        tx.lock(f"call:{row.slot}")
        earlier = tx.tool_calls.open_on(row.thread, besides=row.case)
        if is_new := all(other.case != row.case for other in earlier):
            _replace_earlier(tx, earlier, row, place)
            request = _request(tx, options, place, requester, arguments)
            case = call_of(guard.definition(), tool_runner, row, terms, invocation, place).open(tx, request)
    if is_new:
        return GuardedCall(guard, invocation, place, row, case, terms, (requester, outermost))
    found = stored_call(guard, invocation, place)  # Another run of the same step was first.
    assert found
    return found


def _state_seen(invocation: Invocation, place: Place) -> object:
    """What the application has put in the state beside the messages, such as a tenant, if the tool can read that."""
    if not (invocation.injected and isinstance(place.state, Mapping)):
        return None
    agent = place.sub_agents[-1] if place.sub_agents else invocation.config["configurable"].get(AGENT)
    builder = getattr(agent, "builder", None)
    names = builder.schemas[builder.input_schema] if builder else place.state  # A middleware's own keys are no input.
    return likeness({name: place.state.get(name) for name in names if name != "messages"})


def _replace_earlier(tx: Transaction, earlier: Sequence[CallRow], row: CallRow, place: Place) -> None:
    """The state has been edited, so that the same call now has other arguments. Only one of the two may run."""
    why = Reason(code="replaced", text=f"Its arguments were changed in the agent's state. See case {row.case}.")
    for other in earlier:
        if (
            other.slot == row.slot
            and other.case not in place.task.cases
            and call_off(tx, other.case, why).reason == why
        ):
            told = dict.fromkeys(("told", "reported"), Standing.NOT_RUN)
            tx.tool_calls.change(other, **told, kept=None, expires_at=None, is_open=False, is_watched=False)


def _request(tx: Transaction, options: Options, place: Place, requester: Requester, arguments: Json) -> Request:
    above = messages_in(place.top.state)
    inside = messages_in(place.state) if place.top.runtime.execution_info is not place.info else []
    has_a_result = any(map(may_hold_a_result, (*above, *inside))) or tx.tool_calls.has_a_result(place.thread)
    text = transcript(above, inside, hides=has_a_result and not options.shows_conversation)
    return Request(
        id=place.request.tool_call["id"],
        sender=requester.name,
        channel="tool call",
        verified=True,
        received_at=tx.now,
        subject=place.name,
        text=text,
        fields={"tool": place.name, "arguments": arguments},
        about={"clause": place.name},
    )
