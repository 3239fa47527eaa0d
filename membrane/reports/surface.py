"""The model's control surface: how far its word reaches, and whether that has grown."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import NamedTuple

from membrane.state.settings import Limits
from membrane.state.surface import Exposure, Powers, Reach, Role, Surface


class Edge(NamedTuple):
    source: str
    target: str
    conditional: bool

    def __str__(self) -> str:
        return f"{self.source} -> {self.target}"


@dataclass(frozen=True, kw_only=True)
class FlowChart:
    """A compiled graph, as far as it matters here."""

    name: str
    chat_model: bool
    unattended: Sequence[str]
    nodes: Mapping[str, Powers | None]  # None for a node that the shell didn't make.
    edges: Sequence[Edge]
    tiers: Mapping[str, int]  # Of every tool.
    standing_limits: Sequence[Limits]  # Of each tool that a verdict can set off with no person,
    open_limits: Sequence[Limits] = ()  # and of each that the returns page can.

    def surface(self) -> Surface:
        return Surface(
            graph=self.name,
            chat_model=self.chat_model,
            unattended=tuple(self.unattended) if self.standing_limits else (),
            models={node: self._reach(node) for node in sorted(self._with_role("model"))},
            outside_shell=tuple(sorted(node for node, powers in self.nodes.items() if powers is None)),
            most_money=self._most_money() if self._with_role("model") else {},
            lying_customer=self._exposure(),
        )

    def mermaid(self) -> str:
        """Model nodes are orange, acting ones red, and the edges that a model can sway thick."""
        swayed = {edge for reach in self.surface().models.values() for edge in reach.sways}
        lines = ["graph TD"]
        for edge in self.edges:
            arrow = "==>" if str(edge) in swayed else "-.->" if edge.conditional else "-->"
            lines.append(f"    {edge.source} {arrow} {edge.target}")
        colours: dict[Role, str] = {"model": "#fdba74", "act": "#fca5a5", "gate": "#93c5fd"}
        for role, colour in colours.items():
            lines += [f"    style {node} fill:{colour},color:#000" for node in sorted(self._with_role(role))]
        return "\n".join(lines)

    def _reach(self, model: str) -> Reach:
        # A gate hands the case to a person, and `take` starts over from the rows.
        swayed = self._from(model, until=self._with_role("gate", "take"))
        ungranted = self._from(model, until=self._with_role("gate", "take", "permit"))
        # After a permit, edges follow the rows.
        deciding = ungranted | (swayed & self._with_role("permit"))
        powers = [powers for node in swayed if (powers := self.nodes.get(node))]
        return Reach(
            sways=tuple(sorted(str(edge) for edge in self.edges if edge.conditional and edge.source in deciding)),
            tools={
                tool: tier
                for tool, tier in sorted(self.tiers.items())
                if any(tool in step.tools or 2 <= tier <= (step.tier or 0) for step in powers)
            },
            unknown_lane=bool(ungranted & self._with_role("refer")),
            skips_grant=tuple(sorted(ungranted & self._with_role("act"))),
        )

    def _from(self, start: str, *, until: Collection[str]) -> set[str]:
        reached = {start}
        while more := {e.target for e in self.edges if e.source in reached} - reached - set(until):
            reached |= more
        return reached

    def _with_role(self, *roles: Role) -> set[str]:
        return {node for node, powers in self.nodes.items() if powers and powers.role in roles}

    def _most_money(self) -> dict[str, Decimal]:
        """One proposal may hold an action under each of the limits."""
        most: dict[str, Decimal] = {}
        for limits in {id(limits): limits for limits in self.standing_limits}.values():
            for currency, limit in sorted(limits.auto_limit.items()):
                caps = [cap.get(currency, limit) for cap in (limits.daily_limit, limits.customer_limit)]
                most[currency] = most.get(currency, Decimal(0)) + min(limit, *caps)
        return most

    def _exposure(self) -> dict[str, Exposure]:
        """A request from the page has one remedy, and all remedies count toward the same caps."""
        found: dict[str, Exposure] = {}
        for limits in self.open_limits:
            for currency, limit in sorted(limits.auto_limit.items()):
                daily, own = limits.daily_limit.get(currency), limits.customer_limit.get(currency)
                at_once = min(cap for cap in (limit, daily, own) if cap is not None)
                if at_once > (found[currency].at_once if currency in found else 0):
                    days = limits.customer_limit_days
                    found[currency] = Exposure(at_once=at_once, in_a_period=own, days=days, all_in_a_day=daily)
        return found


def growth(saved: Surface, now: Surface) -> Iterator[str]:
    """Each way in which a model's word counts for more than it did."""
    yield from (
        f"{node} is a new node outside the shell." for node in now.outside_shell if node not in saved.outside_shell
    )
    for currency, amount in now.most_money.items():
        if amount > (before := saved.most_money.get(currency, 0)):
            yield f"One wrong verdict can move {amount} {currency}, up from {before}."
    for currency, exposure in now.lying_customer.items():
        if _exceeds(exposure, saved.lying_customer.get(currency)):
            yield f"A customer who lies on the returns page can get more {currency}."
    yield from (f"A verdict of {label} can now run alone." for label in now.unattended if label not in saved.unattended)
    for node, reach in now.models.items():
        if (was := saved.models.get(node)) is None:
            yield f"{node} is a new node that calls a model."
            continue
        yield from (f"{node} now sways {edge}." for edge in reach.sways if edge not in was.sways)
        for tool, tier in reach.tools.items():
            if tier > was.tools.get(tool, -1):
                yield f"{node} now reaches {tool}, at tier {tier}."
        yield from (
            f"{node} now reaches {act} past every grant." for act in reach.skips_grant if act not in was.skips_grant
        )
        if was.unknown_lane and not reach.unknown_lane:
            yield f"{node} has lost its unknown lane."


def _exceeds(now: Exposure, saved: Exposure | None) -> bool:
    if saved is None or now.at_once > saved.at_once or now.days < saved.days:
        return True
    caps = [(now.in_a_period, saved.in_a_period), (now.all_in_a_day, saved.all_in_a_day)]
    return any(was is not None and (cap is None or cap > was) for cap, was in caps)
