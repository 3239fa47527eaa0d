"""From intent to fact: a proposal of actions, the grant that permits it, and each action's effect."""

import json
from datetime import datetime, timedelta
from enum import StrEnum
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import BeforeValidator, Field, PrivateAttr, model_validator

from membrane.state.base import Frozen, Json, Reason, Text, digest, omitted_if_default
from membrane.state.case import Status
from membrane.state.case_class import CaseClass
from membrane.state.money import Money

NO_PROPOSAL = 0  # For a mail to the requester that is part of no proposal, and has no bearing on the case's status.


class EffectState(StrEnum):
    SENDING = "sending"  # In the ledger, and perhaps at the provider.
    PENDING = "pending"  # The provider has it, and hasn't finished.
    BLOCKED = "blocked"  # The provider has it, and won't finish until somebody does something there.
    SUCCEEDED = "succeeded"
    FAILED = "failed"  # Proven not to have happened. A person decides whether to try again.
    VOID = "void"  # Proven not to have happened, and free to be tried again.
    UNKNOWN = "unknown"  # Can't be established. A person records what happened.
    WAIVED = "waived"  # A person has given up on it.
    SKIPPED = "skipped"  # Its condition did not hold.


UNDONE = frozenset({EffectState.FAILED, EffectState.VOID, EffectState.WAIVED, EffectState.SKIPPED})


class Use(Frozen):
    """A share of something scarce. All cases' shares of `resource` together may not pass `limit`."""

    resource: str
    quantity: int
    limit: int | None  # With None, the share is only counted.
    since: datetime | None = None  # Earlier shares no longer count.
    excess: Reason  # What it means when the limit would be passed.
    # The case's own other shares don't count, so its actions may run in any order.
    others_only: bool = omitted_if_default(False)


# The part of an action that one parcel has brought is named as in "refund in parcel 2". The journal has only names.
IN_A_PARCEL = " in parcel "


class Fact(Frozen):
    """What a tier 0 tool returned. The executor asks it again before it acts."""

    tool: str
    args: Json
    value: Any


class Report(Frozen):
    """Marks an action that only tells how another one went, and so runs once that one is in `state`."""

    action: str
    state: EffectState


def _has_a_unit(span: object) -> object:
    if isinstance(span, int | float):
        raise ValueError(f"give a timedelta, such as timedelta(days={span})")
    return span


class Confirmation(Frozen):
    """An outside event that an action waits for. If it doesn't come `within` that time, a person gets the case."""

    name: str
    within: Annotated[timedelta, BeforeValidator(_has_a_unit)] | None = Field(
        default=None, gt=timedelta(0), le=timedelta(days=3650), exclude_if=lambda t: not t
    )
    status: Literal[Status.WAITING, Status.AWAITING_RETURN] = Status.WAITING  # The case's, meanwhile.
    reason: Reason | None = None


class Ref(Frozen):
    """A value in what an earlier action returned."""

    action: str
    path: tuple[str, ...] = ()

    def __str__(self) -> str:
        return ".".join((self.action, *self.path))


class Condition(Frozen):
    ref: Ref
    value: Any = True
    negated: bool = False
    otherwise: bool = omitted_if_default(False)  # It holds exactly where the rest does not.

    def __str__(self) -> str:
        return f"{self.ref} is {'not ' * (self.negated != self.otherwise)}{json.dumps(self.value, ensure_ascii=False)}"


class Action(Frozen):
    name: str  # A case does an action of one name at most once, whichever proposal holds it.
    tool: str
    args: Json
    text: Text  # What it does, for the card.
    money: Money | None = None
    worth: Money | None = omitted_if_default(None)  # For a limit, if it moves none.
    uses: tuple[Use, ...] = ()
    after: str | None = None  # The name of an action that must have succeeded, or been skipped, first.
    when: Condition | None = None
    fallback: str | None = omitted_if_default(None)  # The action that takes its place if it fails,
    instead_of: str | None = omitted_if_default(None)  # and that names it here.
    late: dict[str, tuple[Text | Ref, ...]] = Field(default_factory=dict)  # Arguments that are put together then.
    awaits: Confirmation | None = None
    reports: Report | None = None
    by_staff: bool = False  # No system can do it, so its case waits until a person records it as done.
    only_prepares: bool = omitted_if_default(False)  # For another action. By itself it gives the requester nothing.
    # Only support drafts of storage format 2 have this. Their one mail tells how the other actions stand, by outcome.
    tells: dict[str, dict[str, Text]] = Field(default_factory=dict)
    sequel: Text = ""  # A mail's body, if it has to be sent again because what it tells of has changed.


class Change(Frozen):
    """One row of a card's diff."""

    what: Text
    before: Text = ""
    after: Text


class Quorum(Frozen):
    """Who must approve a proposal, where one reviewer of any name isn't enough. Names are in lower case."""

    count: int
    among: tuple[Text, ...]  # With none, anybody may.
    but: Text  # Whoever asked for it.

    def __str__(self) -> str:
        who = f" from among {', '.join(self.among)}" if self.among else ""
        return f"{self.count} approval{'s' * (self.count > 1)}{who}, and none from its requester, {self.but}"


class Proposal(Frozen):
    """All the actions for a case, with the facts that they rest on."""

    outcome: Status  # The case's status once all is done,
    pending: Status = Status.RUNNING  # and while a provider is still at work.
    reason: Reason
    actions: tuple[Action, ...]
    facts: tuple[Fact, ...] = ()
    holds: tuple[Reason, ...] = ()  # Why the graph's own rules want a person.
    quorum: Quorum | None = omitted_if_default(None)
    follows_up: bool = omitted_if_default(False)  # It may answer a follow-up alone.
    # It carries on the proposal of this number, under that one's grant, and gives no more than that did.
    continues: int | None = omitted_if_default(None)
    label: Text = ""  # What the request was found to be, such as a clause's id.
    track: CaseClass | None = None  # Set by the shell,
    policy: str = omitted_if_default("")  # as is the digest of the graph's rules.
    context: tuple[Change, ...] = ()  # What a reviewer should know, such as the clause and earlier refunds.
    changes: tuple[Change, ...] = ()
    evidence: tuple[Text, ...] = ()  # The requester's sentences behind it.
    basis: Json = Field(default_factory=dict)  # The fields that a person may edit, as they stand.
    _stored_as: str | None = PrivateAttr(default=None)

    @classmethod
    def stored(cls, body: Json, first_digest: str | None) -> Self:
        """It keeps the digest of `body`, whatever fields have been added to these classes since that was written."""
        proposal = cls(**body)
        proposal._stored_as = first_digest or digest(body)
        return proposal

    @property
    def digest(self) -> str:
        return self._stored_as or digest(self.plain())

    @property
    def gist(self) -> str:
        """A digest of what it does, and not of why. It is the same in a preview and once it is stored."""
        return digest([self.outcome, *(action.plain() for action in self.actions)])

    @property
    def money(self) -> Money | None:
        """All that it moves, which is what a card shows and a reviewer's limit binds."""
        sums = [action.money for action in self.actions if action.money]
        return Money(minor=sum(money.minor for money in sums), currency=sums[0].currency) if sums else None

    @model_validator(mode="after")
    def _is_one_card(self) -> Self:
        if len({action.money.currency for action in self.actions if action.money}) > 1:
            raise ValueError("a proposal can move only one currency")
        if len({action.name for action in self.actions}) < len(self.actions):
            raise ValueError("each action needs a name of its own")
        return self

    @property
    def is_in_parts(self) -> bool:
        """Whether a parcel has split one of its actions."""
        return any(IN_A_PARCEL in action.name for action in self.actions)

    @property
    def only_asks(self) -> bool:
        """A question that rests on no fact can't give one away."""
        return self.outcome is Status.NEEDS_INFO and not self.facts


class Grant(Frozen):
    """Permission for one digest: from the home's owner, an authenticated reviewer or the standing rule."""

    digest: str
    kind: Literal["owner", "reviewer", "standing"]
    by: Text


class Proposed(NamedTuple):
    proposal: Proposal
    grant: Grant | None


class Granted(NamedTuple):
    proposal: Proposal
    grant: Grant


class Receipt(Frozen):
    """What a provider says of an effect."""

    state: EffectState
    reference: Text | None = None
    detail: Text = ""
    result: Any = None  # What it returned, for later actions.


class Effect(Frozen):
    """A row of the ledger. Its id is the idempotency key, and the marker on whatever the provider creates."""

    id: str
    case: str
    graph: str
    action: Action
    seq: int  # Its place among its case's effects. Times can't order them, since a clock may step back.
    attempt: int
    proposal: int  # Its number, or `NO_PROPOSAL`.
    irreversible: bool
    state: EffectState
    reference: str | None
    detail: str
    result: Any = None
    sends: int
    vouched: bool = False  # Its state is a person's word, which the provider may yet contradict.
    created_at: datetime
    sent_at: datetime
    check_at: datetime | None  # When `sweep` next asks the provider.
