"""All of the desk's tools: those of `RefundTools`, the orders that a model is shown, and every other lane's."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from membrane.checkpoints.database import Transaction
from membrane.checkpoints.refund.stories import read_story, records_of, why_on_hold
from membrane.errors import ConfigError
from membrane.policy.progress import PARTLY_DONE
from membrane.policy.refund.actions import (
    ANSWER,
    CANCEL,
    CHANGE_ADDRESS,
    CLOSE_ACCOUNT,
    JOB,
    NOTE_TRACKING,
    READ_STORY,
    READ_VARIANTS,
    RECORD,
    TAKE_BACK,
    cancellation_of,
    store_tool,
)
from membrane.policy.refund.clauses import NOT_THAT_REMEDY
from membrane.policy.refund.continuations import stoppable
from membrane.policy.refund.preconditions import may_do
from membrane.policy.refund.pricing import discrepancy
from membrane.policy.refund.reading import MOST_ORDERS, as_seen, requests_seen
from membrane.policy.refund.story import stands_as_it_did, story_of
from membrane.state.base import Json
from membrane.state.case import CaseRow, Status
from membrane.state.proposal import Action, Effect, EffectState, Receipt, Use
from membrane.state.refund.arguments import OrderArgs
from membrane.state.refund.asks import MOST_ASKS, Invitee, SeenRequest, View
from membrane.state.refund.claims import OrderFacts
from membrane.state.refund.order import Order, order_key
from membrane.state.refund.remedies import OTHER_REMEDIES, REMEDIES
from membrane.state.refund.settings import RemedyLimits
from membrane.state.refund.story import CHANGED, TAKEN_BACK, Story
from membrane.tools.connectors import Connectors
from membrane.tools.refund.payers import Store
from membrane.tools.refund.sequels import TakingBack, Tracking
from membrane.tools.refund.tools import RECENT, RefundTools, any_arguments, owner_of
from membrane.tools.tiers import EffectTool, Provider, Tool

if TYPE_CHECKING:
    from membrane.tools.library import Library

ORDERS_IN_VIEW, SEARCH_PAGES, INVITEE = "orders_in_view", "search_pages", "invitee"
_MOST_LINKS = 5
_SHOWN_WHOLE = 15_000  # Characters of pages.


class WorkList:
    """What no system can do, staff do by hand. The ledger row is the entry, and the inbox the list."""

    timeout = timedelta(0)
    key_lifetime = timedelta.max
    polled = False

    def send(self, effect: Effect) -> Receipt:
        return Receipt(state=EffectState.PENDING, detail="On the work list, for staff to do.")

    def find(self, effect: Effect) -> None:
        """Only staff know."""


@dataclass(frozen=True)
class LaneTools:
    refunds: RefundTools

    def all(self) -> list[Tool | EffectTool]:
        db = self.refunds.db
        jobs = [self._deed(deed, deed, WorkList()) for deed in (*OTHER_REMEDIES, CANCEL, CHANGE_ADDRESS)]
        of_stores = [
            self._deed(deed, store_tool(store.name, deed), provider)
            for store in self._stores.values()
            for deed, provider in store.deeds().items()
        ]
        return [
            *self.refunds.all(),
            Tool(name=ORDERS_IN_VIEW, tier=0, run=self._in_view, scope=any_arguments),
            Tool(name=INVITEE, tier=0, run=self._invitee, scope=any_arguments),
            Tool(name=READ_STORY, tier=0, run=self._story, scope=any_arguments, same=stands_as_it_did),
            Tool(name=READ_VARIANTS, tier=0, run=self._variants, scope=any_arguments),
            Tool(name=SEARCH_PAGES, tier=0, run=self._search, scope=any_arguments),
            EffectTool(name=ANSWER, tier=2, provider=WorkList(), precondition=may_do),
            EffectTool(name=JOB, tier=2, provider=WorkList(), precondition=may_do),
            EffectTool(name=CLOSE_ACCOUNT, tier=3, provider=WorkList(), precondition=may_do),
            EffectTool(name=TAKE_BACK, tier=2, provider=TakingBack(db), precondition=may_do, recheck=lambda *_: None),
            EffectTool(name=NOTE_TRACKING, tier=2, provider=Tracking(db), precondition=may_do),
            *jobs,
            *of_stores,
        ]

    @property
    def _stores(self) -> dict[str, Store]:
        return {payer.name: payer for payer in self.refunds.payers if isinstance(payer, Store)}

    def _deed(self, deed: str, name: str, provider: Provider) -> EffectTool:
        """The tool with which `provider` gives a remedy, records a refund, cancels an order or changes an address."""
        if deed in REMEDIES:
            return self.refunds.remedy(name, provider, self._limits(deed))
        if deed == RECORD:
            return EffectTool(name=name, tier=2, provider=provider, precondition=may_do)
        tool = EffectTool(
            name=name, tier=2, provider=provider, precondition=may_do, recheck=self.refunds.recheck, hold=why_on_hold
        )
        if deed != CANCEL:
            return tool
        return replace(tool, tier=3, limits=self._limits("cancel"), reserves=_the_one_cancellation)

    def _limits(self, remedy: str) -> RemedyLimits:
        policy = self.refunds.settings.refund
        limit = next((amounts for name, amounts in policy.remedy_limits.items() if name == remedy), {})
        if remedy == "cancel":  # It gives nothing itself. Its refund is an action of its own.
            return RemedyLimits(remedy=remedy, auto_limit=limit, daily_limit=dict.fromkeys(limit, 0))
        caps = policy.model_dump(include={"daily_limit", "customer_limit", "customer_limit_days"})
        return RemedyLimits.model_validate({"remedy": remedy, "auto_limit": limit, **caps})

    def _in_view(self, case: CaseRow, numbers: list[str], at: str, gifts: Sequence[str] = ()) -> Json:
        """Those that the mail names, and the latest. Of `gifts`, the first that is somebody else's is shown too."""
        source, now = self.refunds.source(case), datetime.fromisoformat(at)
        named = {number: source.order(number) for number in numbers}
        owners = {number: owner_of(order, case.sender) for number, order in named.items()}
        owners |= {n: "unknown" for n, order in named.items() if owners[n] == "sender" and not isinstance(order, Order)}
        every = source.of_customer(case.sender)
        latest = [order for order in every if isinstance(order, Order)]
        latest.sort(key=lambda order: _day_of(order, now))
        theirs = [order for number, order in named.items() if isinstance(order, Order) and owners[number] == "sender"]
        orders = {order_key(order.number): order for order in (*theirs, *reversed(latest))}
        meant = theirs or [order for order in latest if now - _day_of(order, now) <= RECENT]
        plain = len(meant) == 1 and meant[0].paid and meant[0].has_shipped and not discrepancy(meant[0])
        shown, zone = [*orders.values()][:MOST_ORDERS], self.refunds.settings.shop.timezone
        with self.refunds.db.read() as tx:
            records = records_of(tx, case.sender, case, only_open=True)
            turn = tx.requests.turn_of(case.id) if records else 0  # No mail is about a later request.
            records = [record for record in records if not turn or record.turn < turn]
            answered = tx.cases.get(case.linked_to) if case.linked_to else None
            seen_before = _requests_seen_before(tx, case)
        stories = [(order, story_of(order, records, now=now, zone=zone)) for order in shown]
        given = [order for n in gifts if owners[n] == "other" and isinstance(order := named[n], Order) and not theirs]
        return View(
            orders=[as_seen(order, now) for order in (*given[:1], *shown)],
            gifts=[order_key(order.number) for order in given[:1]],
            owners=owners,
            requests=seen_before
            or [each for order, story in stories for each in requests_seen(order, story)][:MOST_ASKS],
            is_an_appeal=answered is not None and _has_refused(answered),
            follows_an_answer=answered is not None and _has_only_told(answered),
            needs_a_model=plain and "unknown" not in owners.values(),
            has_a_job=any(deed.tool == JOB for record in records for deed in stoppable(record)),
            has_unreadable=len(latest) < len(every),
        ).plain()

    def _invitee(self, case: CaseRow, marked: list[str], bare: list[str], at: str) -> Json | None:
        """Who may be sent a link, and to which orders. It can name another customer, so no model is offered it."""
        source, now = self.refunds.source(case), datetime.fromisoformat(at)
        found = {number: source.order(number) for number in (*marked, *bare)}
        named = {number: order for number, order in found.items() if isinstance(order, Order) and order.email}
        own = [order for order in source.of_customer(case.sender) if isinstance(order, Order)]
        own.sort(key=lambda order: _day_of(order, now), reverse=True)
        orders = (
            [order for order in named.values() if order.email == case.sender]
            or [order for order in own if now - _day_of(order, now) <= RECENT]
            or [named[number] for number in marked if number in named][:1]
            or own[:1]
        )
        numbers = [*dict.fromkeys(order.number for order in orders)][:_MOST_LINKS]
        return Invitee(to=orders[0].email, orders=numbers).plain() if orders else None

    def _story(self, case: CaseRow, number: str, of: str = "") -> Json:
        """All of it but the case that asks, or only what the case `of` has in it."""
        if not isinstance(order := self.refunds.order(case, number), Order):
            return Story().plain()
        with self.refunds.db.read() as tx:
            story = read_story(tx, order, self.refunds.settings.shop.timezone, case)
        return story.without(entry.ref for entry in story.entries if of not in ("", entry.case)).plain()

    def _variants(self, case: CaseRow, number: str, skus: list[str]) -> Json:
        read = self.refunds.read_order(case, number)
        if "order" not in read:
            return {}
        found = OrderFacts(**read)
        store = self._stores.get(found.history.store)
        return store.variants(found.order.payment_reference, skus) if store else {}

    def _search(self, case: CaseRow, queries: list[str]) -> list[Json]:
        try:
            library = pages(self.refunds.home)
        except ConfigError:  # `doctor` says so, and a person answers meanwhile.
            return []
        found = [passage for query in queries for passage in (library.search(query) if library else ())]
        if library and found:  # A search may miss the row of a table, so a few short pages are shown whole.
            found = library.whole(at_most=_SHOWN_WHOLE) or found
        return [passage.plain() for passage in dict.fromkeys(found)]


def pages(home: Connectors) -> "Library | None":
    if not (sources := home.settings.support.sources):
        return None
    from membrane.tools.documents import fingerprint
    from membrane.tools.library import Library
    from membrane.tools.refund.readable import readable

    folder = home.folder / Path(sources).expanduser()
    indexed = home.once("pages", lambda: lru_cache(maxsize=1)(lambda _: Library(folder, home.embedder(), readable)))
    return indexed(fingerprint(folder))


def _day_of(order: Order, now: datetime) -> datetime:
    return order.delivered_at or order.fulfilled_at or order.placed_at or now


def _requests_seen_before(tx: Transaction, case: CaseRow) -> list[SeenRequest]:
    """A mail that is read again still means the requests that it meant, even if they have ended since."""
    events = tx.cases.events(case.id) if case.revision else []
    views = (each.data["value"] for each in events if each.kind == "fact" and each.data["tool"] == ORDERS_IN_VIEW)
    return [*next((View(**view).requests for view in views if view.get("requests")), ())]


def _has_only_told(case: CaseRow) -> bool:
    return case.status is Status.COMPLETED and case.reason.code in ("where_order", "question") and not case.answer


def _has_refused(case: CaseRow) -> bool:
    was_dropped = case.status in (Status.CALLED_OFF, Status.IGNORED) and case.reason.code not in (CHANGED, TAKEN_BACK)
    was_denied = case.status is Status.DENIED and case.reason.code != NOT_THAT_REMEDY  # That asked them to choose.
    return was_dropped or was_denied or case.reason.code == PARTLY_DONE or bool(case.answer)


def _the_one_cancellation(action: Action) -> list[Use]:
    args = OrderArgs.of(action)
    return [cancellation_of(args.order, args.customer)]
