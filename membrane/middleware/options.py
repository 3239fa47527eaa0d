"""What may be said of one guarded tool."""

from collections.abc import Callable, Mapping
from datetime import timedelta
from functools import cached_property
from typing import Any, Self

from pydantic import Field, ValidationError, model_validator

from membrane.errors import ConfigError
from membrane.state.base import Json, explain
from membrane.state.settings import Amounts, Limits
from membrane.state.tool_calls import Guarded

Code = Callable[..., Any]


class Options(Guarded):
    # As in LangChain's `InterruptOnConfig`, which has `allowed_decisions` too.
    description: str | Code | None = None
    when: Code | None = None
    args_schema: Json | None = None  # It has no effect there either.

    precondition: Code | None = None
    read_back: Code | None = None
    key: str | tuple[str, ...] | Code | None = None
    key_lifetime: timedelta = timedelta(0)
    undo: Code | None = None
    expires_after: timedelta = Field(default=timedelta(days=3), gt=timedelta(0), le=timedelta(days=3650))
    shows_result: bool = False
    shows_conversation: bool = False
    auto_limit: Amounts = Field(default_factory=dict)
    daily_limit: Amounts = Field(default_factory=dict)
    customer_limit: Amounts = Field(default_factory=dict)
    customer_limit_days: int = Field(default=30, ge=1, le=3650)

    @cached_property
    def guarded(self) -> Guarded:
        return Guarded(**self.model_dump(include=set(Guarded.model_fields)))

    @cached_property
    def limits(self) -> Limits | None:
        return Limits(**self.model_dump(include=set(Limits.model_fields))) if self.amount else None

    @property
    def arguments(self) -> list[str]:
        """Those that the options name."""
        keys = [self.key] if isinstance(self.key, str) else self.key if isinstance(self.key, tuple) else []
        is_a_code = self.currency and len(self.currency) == 3 and self.currency.isupper()
        return [name for name in (*keys, self.amount, None if is_a_code else self.currency) if name]

    @model_validator(mode="after")
    def _hangs_together(self) -> Self:
        for is_wrong, why in [
            (not self.allowed_decisions, "allowed_decisions must name at least one"),
            (bool(self.amount) != bool(self.currency), "amount and currency go together"),
            (
                (self.auto_limit or self.daily_limit or self.customer_limit) and not self.amount,
                "a limit needs an amount",
            ),
            (bool(self.undo) != (self.tier == 1), "tier 1 and undo go together"),
            (self.tier == 1 and (self.amount or self.key or self.read_back), "tier 1 has no amount, key or read_back"),
            (self.tier == 1 and (self.approvals > 1 or self.approvers), "tier 1 runs first, so it has no approvers"),
            (0 < len(set(self.approvers)) < self.approvals, "approvers must name at least as many as approvals"),
        ]:
            if is_wrong:
                raise ValueError(why)
        return self


def read(interrupt_on: Mapping[str, bool | Mapping[str, Any]]) -> dict[str, Options]:
    found = {}
    for name, given in interrupt_on.items():
        if given is False or (isinstance(given, Mapping) and given == {"tier": 0}):
            continue
        try:
            found[name] = Options.model_validate({} if given is True else given)
        except ValidationError as error:
            raise ConfigError(f"The guard of {name} can't be used. {explain(error, Options)}") from None
    return found
