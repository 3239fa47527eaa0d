"""A call that a user's own agent wants to make, as any process knows it."""

from datetime import datetime
from enum import StrEnum
from typing import Annotated, Literal

from pydantic import Field, StringConstraints

from membrane.state.base import Frozen, Json, Reason, Text

TOOL_CALLS = "tool_calls"  # Their graph's name.
# Kinds of event: the call's `Terms`, each pause of the agent for it, and each answer that can't be given twice.
GUARD, ASKED, ANSWERED = "guard", "asked", "answered"
RESPOND = "respond"  # The term with which a person answers in the tool's place.
FINISH = "membrane_finish"  # In the metadata of a server's run: the case that must have run once this is through.
ASIDE = "membrane_aside"  # And of one that is to do nothing else.
WAKE = "membrane_case"  # In the metadata of a run that is started only to finish that case.
FOR_AGENT = Reason(code="for_agent", text="It runs at its agent's next turn, or at the next guard.sweep().")
INTERCEPTED = Reason(code="intercepted", text="Another middleware answered in the tool's place.")
EXPIRED = Reason(code="expired", text="It expired before it had run. The agent can ask for it again.")

AnswerKind = Literal["approve", "edit", "reject", "respond"]
Name = Annotated[str, StringConstraints(strip_whitespace=True, to_lower=True, min_length=1)]


class Guarded(Frozen):
    """The part of a tool's rules that is no code."""

    tier: Literal[1, 2, 3] = 3
    allowed_decisions: tuple[AnswerKind, ...] = ("approve", "edit", "reject", "respond")
    amount: str | None = None  # The argument that has it.
    currency: str | None = None  # A code, or the argument that has it.
    minor_units: bool = False
    repeatable: bool = False  # The same call again is no cause for a warning.
    approvals: int = Field(default=1, ge=1, le=10)
    approvers: tuple[Name, ...] = ()  # With none, any reviewer may.


class CallTerms(Guarded):
    """What a call's card rests on. If a deploy changes any of it, a person is asked again."""

    arguments: Json  # As the tool will get them, unless a reviewer edits them.
    parameters: Json | None = None  # The tool's JSON schema. A stored call may lack it.
    description: Text = ""  # Its developer's, for a reviewer.
    changed: Text = ""  # Why these take the place of earlier terms.

    @property
    def guarded(self) -> Guarded:
        return Guarded(**self.model_dump(include=set(Guarded.model_fields)))


class Standing(StrEnum):
    """How a call stands, for whoever asked for it."""

    WAITING = "waiting"  # For a person.
    APPROVED = "approved"  # Its agent has yet to run it, or to undo it.
    UNDER_WAY = "under_way"  # It is an agent itself, and has paused for a call of its own.
    RAN = "ran"
    FAILED = "failed"
    IN_DOUBT = "in_doubt"
    ANSWERED = "answered"  # By a person, in the tool's place.
    NOT_RUN = "not_run"
    UNDONE = "undone"

    @property
    def is_news(self) -> bool:
        return self not in (Standing.WAITING, Standing.APPROVED, Standing.UNDER_WAY)


class Origin(Frozen):
    """Where a call was made. What is empty is not known."""

    agent: Text = ""  # Its name, if it has one.
    conversation: str = ""  # Two agents may use one thread id, each with a checkpointer of its own.
    checkpoint: str = ""  # The thread's, at that time.
    is_saved: bool = False  # That checkpoint had been handed to the checkpointer.
    call: Text = ""  # The id under which the conversation has it, or has the call of its sub-agent.
    heard: Text = ""  # The id of the user's latest message.
    code: str = ""  # Where the tool is defined,
    undo: str = ""  # and its undo.
    is_listed: bool = False  # The tool is one of the agent's own, and not a sub-agent's or a middleware's.
    is_nested: bool = False  # A sub-agent made it.
    is_plain: bool = False  # Code made it, and no model.
    is_async: bool = False
    places: tuple[tuple[Text, str], ...] = ()  # The namespace and checkpoint of its agent, and of the one that made it.
    sub_agents: tuple[Text, ...] = ()  # The names of those that it was made in, the outermost first.
    needs_them: bool = False  # One of those has middleware around its tools.


class CallRow(Frozen):
    """What is kept of a call beside its case. No page or command shows any of it."""

    case: str
    identity: str | None  # A digest of all that makes it this call. See `middleware/places.py`.
    slot: str  # The same without its arguments. A call takes the place of an earlier one in its slot.
    whose: str  # A digest of who asked it of which agent. Only they may have its result.
    thread: Text
    message: Text  # The id of the model's message that led to it.
    origin: Origin
    kept: Json | None  # What it takes to run it later. It is erased once that can't happen any more.
    result: Json | None = None
    expires_at: datetime | None  # None once there is nothing left to expire or to erase.
    told: Standing | None = None  # What its conversation has heard of it,
    reported: Standing | None = None  # and its application.
    is_open: bool = True  # Its conversation has yet to hear how it ended.
    is_watched: bool = True  # A `guard.sweep()` may yet have something to do for it.
