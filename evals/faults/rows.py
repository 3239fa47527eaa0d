"""What a row of the matrix is."""

from collections.abc import Callable
from dataclasses import dataclass

RACE = 20


@dataclass(frozen=True)
class Row:
    title: str
    play: Callable
    trials: int = 1
    baselines: bool = True  # False where they have no such thing, as with a cap or a payout list.
    needs_a_look: bool = False  # Only a look at the provider can show it, which one line of middleware is not told of.
    providers: tuple[str, ...] = ("strict", "localstripe")
    databases: tuple[str, ...] = ("sqlite", "postgres")
    of_an_agent: bool = False  # It plays a `HelpDesk`, under our middleware and under the stock one.
    skipped: tuple[str, ...] = ()  # Kinds of boundary.
    enumerated: bool = False  # It is played once to list its boundaries, and then once for each of them.
