"""One order as its customer may see it: its goods, its story, and the mail that the page may answer."""

from dataclasses import dataclass
from typing import Self

from membrane import handling
from membrane.bootstrap import Services
from membrane.checkpoints.refund.stories import records_of
from membrane.nodes.refund.lanes import last_read
from membrane.policy.refund import answering, choices
from membrane.policy.refund.actions import READ_ORDER
from membrane.policy.refund.choices import Goods
from membrane.policy.refund.rules import Rulebook
from membrane.policy.refund.story import CaseRecord, story_of
from membrane.policy.refund.units import units_asked
from membrane.policy.refund.whereabouts import refunded_elsewhere
from membrane.portal.pages import GRAPH, Refusal
from membrane.state.base import Json, digest
from membrane.state.refund.asks import Asks
from membrane.state.refund.claims import History, OrderFacts
from membrane.state.refund.order import Order, serial
from membrane.state.refund.settings import Clause
from membrane.state.refund.story import DECIDED_ELSEWHERE, Entry, Story, units_of
from membrane.state.request import Request
from membrane.tools.refund import connect
from membrane.tools.refund.links import Link
from membrane.tools.refund.payers import Store
from membrane.tools.refund.sources.export import as_last_read


@dataclass(frozen=True)
class OrderStanding:
    link: Link
    order: Order
    history: History
    rulebook: Rulebook
    goods: list[Goods]
    story: Story
    request_ids: set[str]  # Of all that the customer has sent.
    answers: CaseRecord | None  # The undecided request that one from the page would answer.
    read: Asks | None  # A model's reading of that.
    replaces: Entry | None  # The open request that the customer is changing, or taking back.
    refunded: int  # By other hands than the desk's.
    is_behind: bool  # A newer export is being read, so the order may have changed.

    @classmethod
    def of(cls, services: Services, link: Link, replacing: str = "") -> Self:
        source = connect.source(services.connectors, handling.prepare(services, GRAPH))
        with as_last_read():
            order = source.order(link.order)
        if order is None or not link.is_for(order.email):
            raise Refusal(404, "link_gone")
        if not isinstance(order, Order):
            raise Refusal(409, "unreadable")
        with services.db.read() as tx:
            records = records_of(tx, order.email)
        story = story_of(order, records, now=tx.now, zone=services.settings.shop.timezone)
        replaces = entry if (entry := story.entry(replacing)) and entry.may_stop else None
        answers = None if replaces else answering.to_answer(records, order, invited_by=link.case)
        definition, without = services.definition(GRAPH), [replaces.ref] if replaces else []
        nobody = Request(id="view", sender=order.email, channel="form", verified=True, received_at=tx.now, text="")
        with as_last_read() as behind:
            read = definition.file(definition.imagine(nobody)).observe(READ_ORDER, number=link.order, without=without)
        if "problem" in read.value:
            raise Refusal(409, "unreadable")
        found, others = OrderFacts(**read.value), story.without([*without, f"{answers.case.id}:" if answers else ""])
        return cls(
            link=link,
            order=found.order,
            history=found.history,
            rulebook=Rulebook(
                policy=services.settings.refund,
                order=found.order,
                arrived=replaces.asked_at if replaces else tx.now,
                zone=services.settings.shop.timezone,
                earlier=found.history.earlier,
            ),
            goods=choices.goods_of(found, others),
            story=story,
            request_ids={request.id for record in records for request in record.requests},
            answers=answers,
            read=last_read(services.definition(answers.case.graph).file(answers.case)) if answers else None,
            replaces=replaces,
            refunded=refunded_elsewhere(story.without(without), found.history)[0],
            is_behind=behind.is_set(),
        )

    @property
    def reasons(self) -> dict[str, Clause]:
        """Those that the customer can choose."""
        offered = choices.reasons_for(self.order, self.rulebook.policy)
        return {name: choices.at_its_widest(name, clause, self.rulebook) for name, clause in offered.items()}

    def variants(self, services: Services) -> dict[str, list[str]]:
        """For each of its goods by key, what sets apart each variant in stock. Goods are missing if no store says."""
        skus = sorted({each.sku for each in self.goods if each.free})
        store = next((each for each in connect.payers(services.connectors) if each.name == self.history.store), None)
        if not (skus and isinstance(store, Store)):
            return {}
        found = store.variants(self.order.payment_reference, skus)
        return {each.key: [*found[each.sku]["others"].values()] for each in self.goods if each.sku in found}

    def may_change(self, entry: Entry) -> bool:
        """Not while another change to it waits. A mail that nobody has read yet is no reason to wait."""
        words = {each.case for each in self.story.entries if each.is_only_words and each.words}
        return entry.may_stop and words.issuperset(entry.held_by)

    @property
    def asked(self) -> list[Entry]:
        """A mail that the page answers is no request of its own, but a withdrawal stands whatever follows."""
        answered = self.answers.case.id if self.answers and not self.earlier.fields.get("withdrawal") else None
        return [entry for entry in self.story.entries if entry.case != answered and entry.why not in DECIDED_ELSEWHERE]

    @property
    def earlier(self) -> Request:
        assert self.answers
        return self.answers.requests[0]

    @property
    def answers_what_is_unread(self) -> bool:
        return self.answers is not None and answering.is_unread(self.answers, self.read)

    @property
    def mark(self) -> str:
        """It changes with each request, even a lost one, so that the same choices on a fresh page are a new one."""
        return digest([sorted(self.request_ids), [each.taken for each in self.goods]])[:12]

    def guess(self, services: Services) -> Json:
        """What is to be changed, or else what a judge made of the mail that the page answers, as a form."""
        if entry := self.replaces:
            items = [{"sku": key, "quantity": count} for key, count in entry.units.items()]
            return {
                "reason": _general(entry.clause, services),
                "items": items,
                "remedy": entry.what,
                "wanted": entry.wanted,
            }
        if not self.answers:
            return {}
        file = services.definition(self.answers.case.graph).file(self.answers.case)
        read, form = self.read, file.requests[0].fields
        asks = [ask for ask in (read.asks if read else ()) if serial(ask.order) in ("", serial(self.order.number))]
        if claim := next((ask.claim for ask in asks if ask.claim), None):
            remedy = choices.KEEP if claim.part else next(iter(claim.wishes), None)
            form = {"reason": claim.clause, "items": claim.plain()["items"], "remedy": remedy, "wanted": claim.wanted}
        said = [note["label"] for note in file.notes("verdict")]
        reasons = [form.get("reason"), file.about.get("clause"), *file.about.get("suggestions", ()), *said[-1:]]
        reason = next(filter(None, (_general(name, services) for name in reasons)), None)
        every_unit = [{"sku": each.key, "quantity": each.free} for each in self.goods if each.free]
        return (
            form
            | {"reason": reason}
            | ({"items": every_unit} if self.earlier.fields.get("withdrawal") == "whole" else {})
        )

    def is_settled_by(self, form: Json, services: Services, *, is_said_to_be_all: bool) -> bool:
        """Whether that form, with the page's earlier ones, leaves nothing of the request that it answers."""
        if not (self.answers and form.get("reason") and (portal := services.settings.portal)):
            return False
        case = self.answers.case
        is_whole = self.earlier.fields.get("withdrawal") == "whole"  # That was never for what other requests have.
        others = (e for e in self.story.entries if e.answers == case.id or (is_whole and e.action and e.stands))
        named = units_asked(form, self.order) + units_of(others)
        withdraws = any(claim["reason"] == portal.withdrawal_clause for claim in (form, *form.get("also", ())))
        how = {"by_a_withdrawal": withdraws or not self.order.has_shipped, "is_said_to_be_all": is_said_to_be_all}
        return answering.is_settled(self.answers, self.read, self.order, named, **how)


def _general(clause: str | None, services: Services) -> str | None:
    """The page offers no country's own clause, but the one that it stands in for."""
    found = services.settings.refund.clauses.get(clause or "")
    return (found.instead_of or clause) if found else None
