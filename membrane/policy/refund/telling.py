"""What the customer is told of a remedy at each of its stages. Every such sentence comes from here."""

from collections.abc import Mapping, Sequence

from membrane.policy.letters import is_letter
from membrane.policy.refund.actions import CANCEL, CHANGE_ADDRESS, CLOSE_ACCOUNT, JOB, RECORD, store_tool
from membrane.policy.refund.history import PAYOUT_LIST, name_of
from membrane.policy.refund.letters import Letters
from membrane.policy.refund.preconditions import order_behind
from membrane.policy.refund.story import CaseRecord
from membrane.state.base import Json
from membrane.state.money import Money
from membrane.state.proposal import IN_A_PARCEL, Action, EffectState, Proposal, Report
from membrane.state.refund.arguments import ChangeArgs, RemedyArgs
from membrane.state.refund.order import Order
from membrane.state.refund.rules import Adjustment
from membrane.state.refund.story import ADDRESS, CANCELLATION, Entry, Story


def goods_listed(units: Sequence[int], order: Order) -> str:
    """For a letter."""
    return "\n".join(f"  {n} × {line.name}" for line, n in zip(order.lines, units, strict=True) if n)


def goods_named(units: Sequence[int], order: Order) -> str:
    """For staff."""
    return ", ".join(f"{n} × {line.name} ({line.sku})" for line, n in zip(order.lines, units, strict=True) if n)


def placeholders(deed: Action, order: Order, letters: Letters) -> Json:
    args = RemedyArgs.of(deed)
    no_goods = letters.fill("the_shipping" if args.shipping and args.priced else "no_items")
    items = goods_listed(args.units, order) or f"  {no_goods}"
    return {
        "order": order.number,
        "amount": deed.money,
        "items": items,
        "wanted": args.wanted or letters.fill("as_asked"),
    }


def amount_explained(deed: Action, letters: Letters) -> str | None:
    """Each fee and bonus by its name. None if it has neither."""
    return explained(deed.money, RemedyArgs.of(deed).adjustments, letters) if deed.money else None


def explained(amount: Money, adjustments: Sequence[Adjustment], letters: Letters) -> str | None:
    if not adjustments:
        return None
    rows = "\n".join(f"  {row}" for row in adjustments_listed(adjustments, amount.currency, letters))
    price = Money(minor=amount.minor - sum(each.amount for each in adjustments), currency=amount.currency)
    return letters.fill("adjusted", amount=amount, price=price, items=rows)


def label_offered(deed: Action, letters: Letters) -> str | None:
    fee = RemedyArgs.of(deed).label_fee
    if not (fee and deed.money):
        return None
    return letters.fill("label_fee", amount=Money(minor=-fee.amount, currency=deed.money.currency))


def adjustments_listed(adjustments: Sequence[Adjustment], currency: str, letters: Letters) -> list[str]:
    sums = [(each, Money(minor=each.amount, currency=currency)) for each in adjustments]
    return [f"{each.named(for_the_customer=True)}: {signed(money, letters)}" for each, money in sums]


def signed(money: Money, letters: Letters | None = None) -> str:
    whole = money.model_copy(update={"minor": abs(money.minor)})
    return f"{'-' if money.minor < 0 else '+'}{letters.written(whole) if letters else whole}"


def news_of(
    deed: Action,
    order: Order,
    letters: Letters,
    *,
    suffix: str | None = None,
    first: Sequence[str | None] = (),
    opening: Sequence[str] = (),
    closing: Sequence[str] = (),
    has_news: bool = False,
) -> list[Action]:
    """A mail for when the remedy is under way and one for when it is done, with any record of it in its store.

    `first` is said in the first that is sure to be sent, and `opening` and `closing` in both. A store's own mail takes
    the place of the second, unless only that would say something: a fee, the `closing`, or `first` if that `has_news`.
    """
    args, facts, mails = RemedyArgs.of(deed), placeholders(deed, order, letters), []
    sure = "notice" if deed.tool == PAYOUT_LIST or deed.by_staff else "reply"
    arithmetic = amount_explained(deed, letters)
    says_more = sure == "reply" and bool(has_news or closing or (arithmetic and not deed.awaits))
    closing = [*filter(None, [arithmetic]), *closing]
    stages = [("notice", EffectState.PENDING, "approved"), ("reply", EffectState.SUCCEEDED, "settled")]
    if args.store_mails and not says_more:
        stages = stages[:1] if sure == "notice" else []
    for name, state, stage in stages:
        words = [
            *(first if name == sure else ()),
            *opening,
            letters.fill(_template(args.remedy, stage), **facts),
            *closing,
        ]
        whole_name = f"{name} of {deed.name}" if suffix is None else f"{name}{suffix}"
        mails.append(letters.mail(whole_name, *words, to=order.email, reports=Report(action=deed.name, state=state)))
    if args.remedy == "refund" and mails:
        again = letters.mail("", letters.fill("paying_again", **facts), to=order.email).args["body"]
        mails[0] = mails[0].model_copy(update={"sequel": again})
    return [*(mails if order.email else ()), *([_record_of(deed)] if args.recorded_in else ())]


def _record_of(refund: Action) -> Action:
    args = RemedyArgs.of(refund)
    stock = ", and put its goods back in stock" if args.restock else ""
    return Action(
        name=f"record of {refund.name}",
        tool=store_tool(args.recorded_in, RECORD),
        args=refund.args,
        text=f"Record the refund of {refund.money} in {name_of(args.recorded_in)}{stock}",
        worth=refund.money,
        reports=Report(action=refund.name, state=EffectState.SUCCEEDED),
    )


def called_off_letter(
    record: CaseRecord,
    deeds: Sequence[Action],
    why: str,
    letters: Letters,
    *,
    words: str = "",
    closing: str | None = None,
) -> Action | None:
    """None if the customer was promised none of those. A reviewer's own `words` take the place of the reason."""
    assert record.proposal
    to = next((action.args["to"] for action in record.proposal.actions if is_letter(action)), None)
    told = [
        letters.fill("outcome_dropped", action=what)
        for deed in deeds
        if (what := _named(deed, record.proposal, letters))
    ]
    if not (to and told):
        return None
    paragraphs = [words or letters.fill(f"called_off_{why}"), "\n".join(told), closing, letters.fill("anything_else")]
    report = Report(action=deeds[-1].name, state=EffectState.WAIVED)
    return letters.mail(f"{deeds[-1].name} called off", *paragraphs, to=to, reports=report)


def entry_named(entry: Entry, order: Order, letters: Letters) -> str:
    """Such as "the refund of 10.00 USD for 1 × Mug of order #1001"."""
    if entry.what == CANCELLATION:
        return letters.fill("action_cancel_order", order=order.number)
    if entry.what == ADDRESS and entry.wanted:
        return letters.fill("action_change_address_of_order", order=order.number, address=entry.wanted)
    if not entry.money:
        return letters.fill("action_request", order=order.number, date=entry.asked_at.date())
    return _remedy_named(entry.what, entry.money, entry.units, order, letters)


def how_it_stands(entry: Entry, story: Story, order: Order, letters: Letters) -> str:
    """For an entry that has been granted."""
    named, fill = entry_named(entry, order, letters), letters.fill
    if entry.stage == "called_off":
        return fill("outcome_dropped", action=named)
    if entry.stage == "awaited":
        by_when = [fill("return_by", date=entry.last_day)] if entry.last_day and not entry.tracking else []
        if any(other.case == entry.case and IN_A_PARCEL in other.action for other in story.entries):
            goods = "\n".join(f"  {count} × {order.goods_names.get(key, key)}" for key, count in entry.units.items())
            return "\n\n".join([fill("still_awaited", items=goods), *by_when])
        return " ".join([fill("status_return", order=order.number), *by_when])
    return fill("outcome_done" if entry.stage == "settled" else "outcome_pending", action=named)


def _named(deed: Action, proposal: Proposal, letters: Letters) -> str | None:
    args, read = ChangeArgs.of(deed), order_behind(proposal, deed)
    if deed.money and read:
        remedy = RemedyArgs.of(deed)
        return _remedy_named(remedy.remedy, deed.money, read[0].goods_in(remedy.lines), read[0], letters)
    if deed.tool.endswith(CANCEL):
        return letters.fill("action_cancel_order", order=args.order)
    if deed.tool.endswith(CHANGE_ADDRESS):
        template = "action_change_address_of_order" if args.order else "action_change_address"
        return letters.fill(template, order=args.order, address=str(args.address))
    if deed.tool == JOB:
        return letters.fill("action_job", date=letters.requests[0].received_at.date())
    return letters.fill("action_close_account") if deed.tool == CLOSE_ACCOUNT else None


def _remedy_named(remedy: str, money: Money, units: Mapping[str, int], order: Order, letters: Letters) -> str:
    goods = ", ".join(f"{count} × {order.goods_names.get(key, key)}" for key, count in units.items())
    return letters.fill(f"action_{remedy}", order=order.number, amount=money, items=goods or letters.fill("no_items"))


def _template(remedy: str, stage: str) -> str:
    if remedy == "refund":
        return "pending" if stage == "approved" else "refunded"
    return f"{remedy}_pending" if stage == "approved" else f"{remedy}_done"
