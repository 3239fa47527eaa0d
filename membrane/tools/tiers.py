"""What a tool is. Its tier says what the executor demands before it runs."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, Literal, Protocol

from pydantic import BaseModel, ValidationError

from membrane.checkpoints.database import Transaction
from membrane.errors import InputError, MembraneError
from membrane.state.base import Json, Reason, explain
from membrane.state.case import CaseRow
from membrane.state.proposal import Action, Effect, Proposal, Receipt, Use
from membrane.state.settings import Limits

MOST_KEPT = 200_000  # Bytes of one tool's result.
ANY = "*"  # The name of an action that stands in for all those that another process has.


class OutOfScope(MembraneError):
    """The stage doesn't offer the tool, or the arguments reach beyond what the requester may touch."""


class Declined(MembraneError):
    """The provider answered that it won't do this."""


class Uncertain(MembraneError):
    """The provider may or may not have done it."""


class Provider(Protocol):
    """Where an effect happens."""

    timeout: timedelta  # After this long, a `send` is no longer under way.
    key_lifetime: timedelta  # For this long, a second `send` of one effect does nothing. Zero if it would.
    polled: bool  # Whether it may finish, or reverse, an effect later without telling us.

    def send(self, effect: Effect) -> Receipt:
        """One try, keyed and marked with the effect's id.

        Raises `Outage` or `Declined` only if this try did nothing. Any other exception means that it may have.
        """

    def find(self, effect: Effect) -> Receipt | None:
        """What the provider has under the effect's marker. Changes nothing."""


@dataclass(frozen=True, kw_only=True)
class Tool:
    """Tier 0 observes and tier 1 can be undone, so neither needs a grant. Both get the case, then the arguments."""

    name: str
    tier: Literal[0, 1]
    run: Callable[..., object]  # Returns plain JSON.
    scope: Callable[..., bool]
    description: str = ""
    parameters: type[BaseModel] | None = None  # Needed if a model is to call it.
    reads_policy: bool = False  # It reads only the configuration, so a replay asks it anew.
    may_be_unrecorded: bool = False  # Older records lack its result, and are replayed as if it had given None.
    same: Callable[[Any, Any], bool] = operator.eq  # Whether an earlier result still holds, given a fresh one.
    rewrites: bool = False  # For tier 1: a second call only writes the same file of the case anew.
    undo: Callable[..., object] | None = None  # For tier 1. It gets the call's result, then the arguments.


@dataclass(frozen=True, kw_only=True)
class EffectTool:
    """Tier 2 is consequential and tier 3 irreversible. Both run only from a granted proposal, through the ledger."""

    name: str
    tier: Literal[2, 3]
    provider: Provider
    precondition: Callable[[Proposal, Action, str], bool]  # The last argument is the requester.
    caps: Callable[[CaseRow, Action, datetime], Sequence[Use]] = lambda *_: ()  # These bind the standing rule,
    reserves: Callable[[Action], Sequence[Use]] = lambda _: ()  # and these bind people too, as `uses` do.
    limits: Limits | None = None  # Without these, only a person can grant tier 3.
    description: str = ""
    parameters: type[BaseModel] | None = None  # Needed if a model is to draft it.
    changes_facts: bool = False  # Tools may show its effect, so facts can't be compared once it has begun.
    # Takes the place of that comparison once another action that has one has begun: why this one is no longer right.
    recheck: Callable[[CaseRow, Proposal, Action], str | None] | None = None
    # Takes its place for an action that has awaited an event: the action with what it reserves by now, or why not.
    renew: Callable[[CaseRow, Proposal, Action], Action | Reason] | None = None
    hold: Callable[[Transaction, CaseRow, Action], str | None] = lambda *_: None  # Why it must wait, as `on_hold`.


def checked(tool: Tool | EffectTool, args: Json) -> Json:
    if tool.parameters is None:
        return args
    if unknown := args.keys() - tool.parameters.model_fields.keys():
        raise InputError(f"{tool.name} has no argument {min(unknown)[:60]!r}.")
    try:
        return tool.parameters.model_validate(args).model_dump(mode="json", exclude_unset=True)
    except ValidationError as error:
        raise InputError(explain(error, tool.parameters)) from None
