"""The refund graph's tools."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from membrane.checkpoints.database import Transaction
from membrane.checkpoints.refund.payouts import Payouts
from membrane.checkpoints.refund.stories import held_by, records_of, why_on_hold
from membrane.policy.gaps import may_have_happened
from membrane.policy.permission import money_caps, paid_to
from membrane.policy.progress import questions_asked
from membrane.policy.refund.actions import READ_CLAUSE, READ_ORDER, cancellation_of, money_resource
from membrane.policy.refund.history import is_promised_elsewhere, reckon, renewed, why_not_now, with_its_story
from membrane.policy.refund.intangibles import is_intangible
from membrane.policy.refund.invitations import caps_for_another
from membrane.policy.refund.letters import SEND_MAIL
from membrane.policy.refund.preconditions import may_pay, may_write, order_behind, same_facts
from membrane.policy.refund.pricing import added_tax
from membrane.policy.refund.repricing import has_lost_its_shipping, why_wrong
from membrane.policy.refund.story import claims_between, story_of
from membrane.policy.refund.taxes import for_the_record
from membrane.policy.refund.terms import Terms
from membrane.state.base import Json, Reason
from membrane.state.case import CaseRow
from membrane.state.journal import JournalLine
from membrane.state.proposal import UNDONE, Action, Effect, EffectState, Proposal, Use
from membrane.state.refund.arguments import OrderArgs, RemedyArgs, out_of_the_order
from membrane.state.refund.asks import Owner
from membrane.state.refund.claims import History, OrderFacts, OurRefund
from membrane.state.refund.order import Order, UnreadableOrder, order_key, serial
from membrane.state.settings import Limits
from membrane.tools.connectors import Connectors
from membrane.tools.mail import mail_tool
from membrane.tools.refund import connect
from membrane.tools.refund.mailer import LinkingMailer
from membrane.tools.refund.sources import OrderSource
from membrane.tools.tiers import EffectTool, OutOfScope, Provider, Tool

WHOSE_ORDERS = "whose_orders"
RECENT_ORDERS = "recent_orders"
QUESTIONS_ASKED = "questions_asked"
CASE_HELD_UP = "case_held_up"

RECENT = timedelta(days=90)


class RefundTools:
    def __init__(self, home: Connectors) -> None:
        self.db = home.db
        self.settings = home.settings
        self.payers = connect.payers(home)
        self.mailer = LinkingMailer(home)
        self.home = home

    def source(self, case: CaseRow) -> OrderSource:
        return connect.source(self.home, case.source)

    def all(self) -> list[Tool | EffectTool]:
        return [
            Tool(name=WHOSE_ORDERS, tier=0, run=self._whose_orders, scope=any_arguments),
            Tool(name=RECENT_ORDERS, tier=0, run=self._recent_orders, scope=any_arguments),
            Tool(name=READ_CLAUSE, tier=0, run=self._read_clause, scope=any_arguments, reads_policy=True),
            Tool(name=QUESTIONS_ASKED, tier=0, run=self._questions_asked, scope=any_arguments),
            Tool(name=CASE_HELD_UP, tier=0, run=self._case_held_up, scope=any_arguments, may_be_unrecorded=True),
            Tool(name=READ_ORDER, tier=0, run=self.read_order, scope=any_arguments, same=same_facts),
            mail_tool(SEND_MAIL, self.mailer, self.settings, precondition=may_write, more_caps=_caps_on_links),
            *(self.remedy(payer.name, payer, self.settings.refund) for payer in self.payers),
        ]

    def remedy(self, name: str, provider: Provider, limits: Limits) -> EffectTool:
        """Whatever its own limit, every remedy counts toward the same caps."""
        return EffectTool(
            name=name,
            tier=3,
            provider=provider,
            precondition=may_pay,
            caps=self._money_caps,
            limits=limits,
            recheck=self.recheck,
            renew=self._renew,
            hold=why_on_hold,
        )

    def recheck(self, case: CaseRow, proposal: Proposal, action: Action) -> str | None:
        """Why an action on an order is no longer right, when it is too late to propose anew."""
        now = self._as_it_is_now(case, proposal, action) if order_behind(proposal, action) else None
        return now if isinstance(now, str) else None

    def _renew(self, case: CaseRow, proposal: Proposal, action: Action) -> Action | Reason:
        """A return is paid at its granted prices, whatever other cases have given for other units since."""
        now = self._as_it_is_now(case, proposal, action)
        if not isinstance(now, str):
            with self.db.read() as tx:
                given = [e.action for e in tx.ledger.of(case.id) if e.action.money and e.state not in UNDONE]
            own, then = (
                [a for a in given if a.args.get("order") == action.args["order"]],
                order_behind(proposal, action),
            )
            assert then
            if isinstance(found := renewed(action, own, then[0], (now.order, now.history)), Action):
                return found
            now = found
        return Reason(code="facts_changed", text=now)

    def _as_it_is_now(self, case: CaseRow, proposal: Proposal, action: Action) -> OrderFacts | str:
        """The action's order, or why the action is no longer right."""
        then = order_behind(proposal, action)
        assert then
        try:
            found = self.read_order(case, order_key(then[0].number), gift=RemedyArgs.of(action).gift)
        except OutOfScope:
            return "The order now has another address, or is gone from its source."
        if "problem" in found:
            return f"The order can't be read any more. {found['problem']}"
        now = OrderFacts(**found)
        why = why_not_now(action, then, (now.order, now.history), self._dropped_beside(case, action))
        return why or why_wrong(proposal, action, now.order, self.settings.refund.order_wide_codes) or now

    def _dropped_beside(self, case: CaseRow, action: Action) -> int:
        """How many of the order's units its case has called off. None count once a person has said to try again."""
        args = RemedyArgs.of(action)
        if not args.shipping:
            return 0
        with self.db.read() as tx:
            effects = tx.ledger.of(case.id)
        if any(effect.action.name == action.name and effect.state is EffectState.VOID for effect in effects):
            return 0
        waived = [RemedyArgs.of(e.action) for e in effects if e.state is EffectState.WAIVED and e.action.money]
        return sum(sum(each.units) for each in waived if each.order == args.order)

    def _whose_orders(self, case: CaseRow, numbers: list[str]) -> dict[str, Owner]:
        return {number: owner_of(self.source(case).order(number), case.sender) for number in numbers}

    def _recent_orders(self, case: CaseRow, before: str) -> list[str]:
        """An order with no date, or one that can't be read, may be recent."""
        since = datetime.fromisoformat(before) - RECENT
        return sorted(
            order_key(order.number)
            for order in self.source(case).of_customer(case.sender)
            if not isinstance(order, Order)
            or (order.delivered_at or order.fulfilled_at or order.placed_at or since) >= since
        )

    def _read_clause(self, case: CaseRow, clause: str) -> Json:
        policy = self.settings.refund
        found = policy.clauses.get(clause)
        bearing = {
            "order_wide_codes",
            "transit_days",
            "final_sale",
            "rules",
            *["prices"] * bool(found and found.price_difference),
        }
        rest = policy.model_dump(mode="json", include=bearing, exclude_defaults=True)
        return {"policy_version": policy.policy_version, "clause": found and found.plain(), **rest}

    def _questions_asked(self, case: CaseRow) -> int:
        with self.db.read() as tx:
            return questions_asked(tx.ledger.latest(case.id))

    def _case_held_up(self, case: CaseRow) -> str | None:
        with self.db.read() as tx:
            held = held_by(tx, case)
        return held[0].id if held else None

    def order(self, case: CaseRow, number: str, *, gift: bool = False) -> Order | UnreadableOrder | None:
        """The sender's own order, the one that a person named for this case, or a `gift` if the policy takes those.

        This checks its own scope, so that the order which is checked is the very one that is returned.
        """
        order = self.source(case).order(number)
        owner = owner_of(order, case.sender)
        is_allowed = (gift and self.settings.refund.takes_gifts_back) or serial(number) in _named_by_a_person(case)
        if not (owner in ("sender", "unknown") or (owner == "other" and is_allowed)):
            raise OutOfScope(f"{READ_ORDER} may not be used with the number {number!r} for this requester.")
        return order

    def read_order(self, case: CaseRow, number: str, without: Sequence[str] = (), gift: bool = False) -> Json:
        """With what has gone back on it, as if the entries of its story in `without` had been taken back.

        A `gift` is read as its recipient's, so that all that is given or said goes to them, and nothing to its buyer.
        """
        order = self.order(case, number, gift=gift)
        if not isinstance(order, Order):
            return {"problem": order and order.problem}
        if not (order.cancelled or order.has_shipped) and self._was_cancelled_here(case, order):
            order = order.model_copy(update={"cancelled": True})
        payer = next(payer for payer in self.payers if payer.pays(order))
        # The provider first: a refund that it shows is by then in our ledger, if it is ours.
        payment = payer.payment(order)
        ours, shown = self._our_refunds(case, order, without), self.settings.orders.shows_our_refunds
        history = reckon(order, ours, payment, case=case.id, payer=payer.name, shown=shown)
        with self.db.read() as tx:
            records, policy = records_of(tx, order.email, case), self.settings.refund
            if gift:
                records += records_of(tx, case.sender, case)
                order = order.model_copy(update={"email": case.sender, "address": "", "tracking": {}})
        story = story_of(order, records, now=tx.now, zone=self.settings.shop.timezone)
        history = with_its_story(history, order, story, case=case.id, without=without)
        if any(rule.when.earlier_claims for rule in policy.rules):
            since = case.created_at - timedelta(days=policy.claim_days)
            history = history.model_copy(update={"earlier": claims_between(records, since, case.created_at, without)})
        voids_grant = self._voids_grant(case, order, history)
        return OrderFacts(order=for_the_record(order), history=history, voids_grant=voids_grant).plain()

    def _was_cancelled_here(self, case: CaseRow, order: Order) -> bool:
        """Whether another case has cancelled it. An export shows that only once it is saved again."""
        with self.db.read() as tx:
            found = tx.ledger.using(cancellation_of(order.number, order.email).resource)
        return any(effect.state is EffectState.SUCCEEDED and effect.case != case.id for effect in found)

    def _voids_grant(self, case: CaseRow, order: Order, history: History) -> bool:
        """Two readings alone can't tell: whether news of tax or of a return matters depends on the granted units."""
        may_matter = case.answer or history.promised or added_tax(order) or any(map(is_intangible, order.lines))
        if not (case.proposal and may_matter):
            return False
        with self.db.read() as tx:
            granted = tx.proposals.granted(case)
        return granted is not None and any(
            why_wrong(granted.proposal, action, order, self.settings.refund.order_wide_codes)
            or is_promised_elsewhere(action, order, history)
            or has_lost_its_shipping(granted.proposal, action, order, history)
            for action in granted.proposal.actions
        )

    def _our_refunds(self, case: CaseRow, order: Order, without: Sequence[str]) -> list[OurRefund]:
        """Those under its number, and those to its customer's same payment, in case it has been renumbered."""
        with self.db.read() as tx:
            found = tx.ledger.using(money_resource(order.number), paid_to(order.email, order.currency))
            entered = [e for e in found if _is_of(order, e) and (e.state not in UNDONE or e.reference)]
            entered = [effect for effect in entered if f"{effect.case}:{effect.action.name}" not in without]
            lost = [line for line in tx.lost.using([money_resource(order.number)]) if may_have_happened(line)]
            return [
                *(_our_refund(tx, effect, case) for effect in entered),
                *(_lost_refund(line, order) for line in lost if line.money and line.kept and not line.is_only_promised),
            ]

    def _money_caps(self, case: CaseRow, action: Action, now: datetime) -> list[Use]:
        assert action.money
        customer = RemedyArgs.of(action).customer or case.sender
        zone = self.settings.shop.timezone
        return money_caps(self.settings.refund, action.money, customer=customer, now=now, zone=zone)


def _caps_on_links(case: CaseRow, mail: Action, now: datetime) -> list[Use]:
    to = mail.args["to"]
    return caps_for_another(case.sender, to, now) if "links" in mail.args and to != case.sender else []


def _named_by_a_person(case: CaseRow) -> set[str]:
    if not case.answer or case.answer.rejects:
        return set()
    return {serial(order) for order in Terms.model_validate(case.answer.fields).orders}


def _is_of(order: Order, refund: Effect) -> bool:
    args = OrderArgs.of(refund.action)
    same_payment = bool(order.payment_reference) and args.payment == order.payment_reference
    return same_payment or serial(args.order) == serial(order.number)


def _our_refund(tx: Transaction, effect: Effect, asking: CaseRow) -> OurRefund:
    money, args, row = effect.action.money, RemedyArgs.of(effect.action), Payouts(tx.session).get(effect.id)
    assert money
    then = as_proposed(tx, effect)
    erased = {"email": "", "currency": money.currency, "lines": (), "subtotal": 0, "total": 0}
    return OurRefund(
        effect=effect.id,
        case=effect.case,
        order=then[0] if then else {"number": args.order, "payment_reference": args.payment, **erased},
        same_source=tx.cases.get(effect.case).source == asking.source,
        amount=out_of_the_order(effect.action),
        gift=args.gift,
        settled=effect.state is EffectState.SUCCEEDED,
        failed=effect.state in UNDONE,
        unsent=effect.action.by_staff or bool(row and row.batch is None and row.state is EffectState.PENDING),
        remedy=args.remedy,
        lines=args.lines,
        shipping=args.shipping,
        outside=args.outside,
    )


def _lost_refund(line: JournalLine, order: Order) -> OurRefund:
    """One that only a journal tells of. It counts against whichever order has its number now."""
    assert line.money
    args = RemedyArgs.kept_in(line.kept)
    return OurRefund(
        effect=line.effect,
        case=line.case,
        order=order,
        amount=line.money.minor - args.bonus,
        settled=line.state is EffectState.SUCCEEDED,
        unsent=line.is_a_job,
        remedy=args.remedy,
        lines=args.lines,
        shipping=args.shipping,
        outside=args.outside,
    )


def as_proposed(tx: Transaction, refund: Effect) -> tuple[Order, History] | None:
    """None once its case has been forgotten."""
    found = (
        order_behind(proposal, refund.action) for proposal, _ in tx.proposals.of(refund.case)[: refund.proposal][::-1]
    )
    return next(found, None)


def owner_of(order: Order | UnreadableOrder | None, sender: str) -> Owner:
    if order is None:
        return "nobody"
    if isinstance(order, UnreadableOrder) and not order.email:
        return "unknown"
    return "sender" if order.email == sender else "other"


def any_arguments(case: CaseRow, **arguments: object) -> bool:
    """For a tool that tells nothing of another customer, whatever it is asked."""
    return True
