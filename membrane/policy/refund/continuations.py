"""How a granted proposal goes on after something has happened: a parcel has come, or a part is called off.

Each function gives the actions that the case carries on with, under its grant. They never give more than it did.
"""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from fractions import Fraction
from typing import NamedTuple

from membrane.policy.letters import is_a_deed, is_letter
from membrane.policy.progress import in_doubt
from membrane.policy.refund.actions import ANSWER, CANCEL, RETURN
from membrane.policy.refund.letters import Letters
from membrane.policy.refund.parts import news
from membrane.policy.refund.preconditions import order_behind
from membrane.policy.refund.pricing import discrepancy, share
from membrane.policy.refund.splits import cost_of
from membrane.policy.refund.story import CaseRecord, has_come, may_stop
from membrane.policy.refund.telling import goods_listed, goods_named, news_of, placeholders
from membrane.state.case import CLOSED
from membrane.state.proposal import IN_A_PARCEL, Action, Confirmation, EffectState, Proposal, Report
from membrane.state.refund.arguments import OrderArgs, RemedyArgs
from membrane.state.refund.order import Order
from membrane.state.refund.rules import Adjustment
from membrane.state.refund.story import DAMAGED, INCOMPLETE, LABEL

LATE = "late"  # In the event of a parcel that nothing awaited: for each action, the line of each unit in it.


class Receiving(NamedTuple):
    actions: list[Action]
    event: str  # That the parcel confirms.
    damaged: list[Action]  # The parts that are not given, since their goods came in no fit state,
    incomplete: list[Action]  # or without others that they belong with.


def with_dependents(record: CaseRecord, names: Collection[str]) -> list[Action]:
    """Those actions, and each that would only follow one of them."""
    chosen: list[Action] = []
    for deed in record.deeds:
        if deed.name in names or (any(each.name == deed.after for each in chosen) and may_stop(deed, record)):
            chosen.append(deed)
    return chosen


def stoppable(record: CaseRecord) -> list[Action]:
    """What a stop calls off. An answer that the customer was promised is still owed."""
    return [deed for deed in record.deeds if record.is_granted and deed.tool != ANSWER and may_stop(deed, record)]


def broken_promises(record: CaseRecord) -> list[Action]:
    """What a dismissal would drop, though the customer was told that it would be done."""
    troubled = in_doubt(record.effects)
    was_told = any(is_letter(e.action) and e.state is EffectState.SUCCEEDED for e in record.effects.values())
    if not (record.is_granted and was_told) or any(effect.state is not EffectState.FAILED for effect in troubled):
        return []
    unbegun = [deed.name for deed in record.deeds if deed.name not in record.effects]
    return with_dependents(record, [effect.action.name for effect in troubled] or unbegun)


def left_with_the_goods(record: CaseRecord, deeds: Sequence[Action]) -> list[Action]:
    """Those remedies whose goods the shop has. Without them it would have the money too."""
    return [deed for deed in deeds if deed.money and (has_come(deed, record) or RemedyArgs.of(deed).goods)]


def cancellations_alone(record: CaseRecord, deeds: Sequence[Action], letters: Letters) -> list[Action]:
    """A cancellation is told of in the mails about its refund. So one that goes on without that needs its own."""
    followed = {deed.after for deed in deeds} - {deed.name for deed in deeds}
    mails = []
    for deed in record.deeds:
        if deed.name in followed and deed.tool.endswith(CANCEL) and may_stop(deed, record):
            args = OrderArgs.of(deed)
            words = letters.fill("cancel_done", order=args.order)
            mails.append(news(f"{deed.name} reply", deed, EffectState.SUCCEEDED, letters, words, to=args.customer))
    return mails


def calling_off(record: CaseRecord, deeds: Sequence[Action], letters: Sequence[Action | None]) -> list[Action]:
    """No mail that has yet to be sent speaks of those any more, but for the `letters`."""
    assert record.proposal
    names = {deed.name for deed in deeds}
    is_all = all(deed.name in names or deed.tool == ANSWER or _is_waived(deed, record) for deed in record.deeds)

    def stays(action: Action) -> bool:
        effect = record.effects.get(action.name)
        if is_a_deed(action) or (effect and effect.state is not EffectState.VOID and not action.reports):
            return True
        return action.reports.action not in names if action.reports else not is_all

    def ended(deed: Action) -> Action:
        goods = {"goods": "came"} if has_come(deed, record) else {}
        return deed.model_copy(update={"awaits": None, "args": deed.args | goods})

    kept = [ended(action) if action.name in names else action for action in record.proposal.actions if stays(action)]
    return [*kept, *filter(None, letters)]


def settled_otherwise(letters: Letters, proposal: Proposal, deed: Action) -> list[Action]:
    """The mail that tells of a refund no longer names the original payment."""
    read = order_behind(proposal, deed)
    if not (read and deed.money and RemedyArgs.of(deed).remedy == "refund"):
        return [*proposal.actions]
    words, done = (
        letters.fill("paid_otherwise", **placeholders(deed, read[0], letters)),
        Report(action=deed.name, state=EffectState.SUCCEEDED),
    )
    return [
        letters.mail(f"{action.name} otherwise", words, to=action.args["to"], reports=done)
        if action.reports == done and is_letter(action)
        else action
        for action in proposal.actions
    ]


def awaited_deeds(record: CaseRecord) -> list[Action]:
    """Those for which goods are still to come."""
    if not record.is_granted or RETURN.name in record.case.confirmed or record.case.status in CLOSED:
        return []
    return [deed for deed in record.deeds if deed.awaits and deed.awaits.name == RETURN.name and deed.money]


def called_off_returns(record: CaseRecord, others: Sequence[CaseRecord] = ()) -> list[Action]:
    """What may still come of each, all the same. Any of the `others` may have taken some of its goods over."""
    later = (other for other in others if record.case.id in other.replaces)
    successors = [deed for other in later for deed in other.deeds if _is_of_a_return(deed, other)]
    rests = []
    for deed in record.deeds:
        was = effect if (effect := record.effects.get(deed.name)) and effect.state is EffectState.WAIVED else None
        if was and was.action.awaits == RETURN and not (args := RemedyArgs.of(deed)).goods:
            gone = [Counter(event.data.get(LATE, {}).get(deed.name, ())) for event in record.events]
            moved = (each for each in map(RemedyArgs.of, successors) if each.order == args.order)
            gone += [Counter(dict(enumerate(each.units))) for each in moved]
            rests.append(split_off(record, deed, sum(gone, Counter[int]()) & Counter(dict(enumerate(args.units))))[1])
    return [rest for rest in rests if any(RemedyArgs.of(rest).units)]


def split_off(record: CaseRecord, deed: Action, counts: Counter[int]) -> tuple[Action, Action]:
    """The part of a remedy that is for those units, at their granted prices, and the rest."""
    assert record.proposal
    is_all = counts.total() == sum(RemedyArgs.of(deed).units)
    whole, order = _with_prices(deed, record.proposal), order_of(record, deed)
    return _split(whole, counts, order, name=deed.name, takes_shipping=is_all)


def order_of(record: CaseRecord, deed: Action) -> Order:
    """As it was when the deed was granted."""
    read = record.proposal and order_behind(record.proposal, deed)
    assert read
    return read[0]


def receiving(
    record: CaseRecord, sound: Mapping[str, Counter[int]], damaged: Mapping[str, Counter[int]], letters: Letters
) -> Receiving:
    """Splits off what a parcel has brought. For each awaited action, the two mappings count units by their line."""
    assert record.proposal
    number, waiting = len(record.case.confirmed) + 1, awaited_deeds(record)
    event = f"parcel {number}"
    touched = [deed for deed in waiting if sound.get(deed.name) or damaged.get(deed.name)]
    given, spoilt, lacking = list[Action](), list[Action](), list[Action]()
    rests = {deed.name: deed for deed in waiting}
    for deed in touched:
        order, rest = order_of(record, deed), _with_prices(deed, record.proposal)
        name = f"{deed.name}{IN_A_PARCEL}{number}"
        came = sound.get(deed.name, Counter())
        lone = _without_their_fellows(rest, came)
        # What is paid at once comes first, and so bears any fee. The shipping goes with the last units of all.
        for counts, parts, state in (
            (came - lone, given, ""),
            (lone, lacking, ", incomplete"),
            (damaged.get(deed.name), spoilt, ", damaged"),
        ):
            if counts:
                is_the_last = counts.total() == sum(RemedyArgs.of(rest).units)
                part, rest = _split(rest, counts, order, name=f"{name}{state}", takes_shipping=is_the_last)
                parts.append(part.model_copy(update={"awaits": None if state else Confirmation(name=event)}))
        rests[deed.name] = rest
    left = {name: rest for name, rest in rests.items() if _is_worth_something(rest)}
    given, names = [part for part in given if _is_worth_something(part)], {deed.name for deed in touched}
    kept = [a for a in record.proposal.actions if a.name not in names and not (a.reports and a.reports.action in names)]
    to_come = "\n".join(goods_listed(RemedyArgs.of(rest).units, order_of(record, rest)) for rest in left.values())
    lead = [letters.fill("parcel_came"), letters.fill("still_awaited", items=to_come) if left else None]
    mails = [
        mail
        for part in given
        for mail in news_of(part, order_of(record, part), letters, first=lead, has_news=bool(left))
    ]
    for held in (deed for deed in record.deeds if has_come(deed, record) and deed.name not in record.effects):
        # Its mails have yet to go, and must not say that this parcel is still awaited.
        kept = [action for action in kept if not (action.reports and action.reports.action == held.name)]
        mails = [*news_of(held, order_of(record, held), letters, first=lead[:1]), *mails]
    rests_anew = [rest for name, rest in left.items() if name in names]
    mails += [mail for rest in rests_anew for mail in news_of(rest, order_of(record, rest), letters)]
    for why, parts in ((DAMAGED, spoilt), (INCOMPLETE, lacking)):
        if parts:
            goods = "\n".join(goods_listed(RemedyArgs.of(part).units, order_of(record, part)) for part in parts)
            words, to = [letters.fill(f"called_off_{why}"), goods, None if given else lead[1]], RemedyArgs.of(parts[0])
            mails.append(
                news(f"{parts[-1].name} called off", parts[-1], EffectState.WAIVED, letters, *words, to=to.customer)
            )
    return Receiving([*kept, *given, *spoilt, *lacking, *rests_anew, *mails], event, spoilt, lacking)


def charging_for_a_label(record: CaseRecord, letters: Letters) -> tuple[list[Action], Action] | None:
    """All of its actions, and the one that now bears the fee. None if it has no fee, or has had a label before."""
    assert record.proposal
    deed = next((deed for deed in awaited_deeds(record) if RemedyArgs.of(deed).label_fee), None)
    had_one = any(event.kind == LABEL for event in record.events)
    if had_one or not (deed and deed.money and (fee := (args := RemedyArgs.of(deed)).label_fee)):
        return None
    order = order_of(record, deed)
    if (money := order.money(deed.money.minor + fee.amount)).minor <= args.bonus:  # A parcel has had most of it.
        return None
    args = args.model_copy(update={"adjustments": (*args.adjustments, fee), "label_fee": None})
    text = deed.text.replace(str(deed.money), str(money), 1)
    charged = deed.model_copy(update={"args": args.plain(), "money": money, "text": text})
    others = [a for a in record.proposal.actions if not (a.reports and a.reports.action == deed.name)]
    return [*(charged if action == deed else action for action in others), *news_of(charged, order, letters)], charged


def _without_their_fellows(deed: Action, came: Counter[int]) -> Counter[int]:
    """The paid units that have come without others with which they belong."""
    args = RemedyArgs.of(deed)
    broken = {at for lines in args.together if any(came[at] < args.units[at] for at in lines) for at in lines}
    return Counter({at: count for at, count in came.items() if at in broken and args.prices[at]})


def _is_of_a_return(deed: Action, record: CaseRecord) -> bool:
    """Whether it awaits goods, or did before they came or it was called off."""
    first = record.effects[deed.name].action if deed.name in record.effects else deed
    return bool(deed.money and (first.awaits or IN_A_PARCEL in deed.name or RemedyArgs.of(deed).goods))


def _is_waived(deed: Action, record: CaseRecord) -> bool:
    return deed.name in record.effects and record.effects[deed.name].state is EffectState.WAIVED


def _is_worth_something(deed: Action) -> bool:
    """Goods that cost nothing, such as a free gift, are owed nothing."""
    return bool(deed.money and deed.money.minor > 0 and any(RemedyArgs.of(deed).units))


def _with_prices(deed: Action, proposal: Proposal) -> Action:
    """With what each line's units were granted. What is left of its money is shipping, fees and bonus."""
    args, read = RemedyArgs.of(deed), order_behind(proposal, deed)
    assert read and deed.money
    if args.prices:
        return deed
    (order, history), weights, shipping = (
        read,
        [line.price * n for line, n in zip(read[0].lines, args.units, strict=True)],
        0,
    )
    unadjusted = deed.money.minor - args.adjusted_by
    if not discrepancy(order):
        cost = cost_of(order, args.units, history.taken, with_shipping=args.shipping and args.priced)
        weights, shipping = cost.prices, min(cost.shipping, unadjusted)
    prices = share(unadjusted - shipping, weights if any(weights) else args.units)
    return deed.model_copy(update={"args": {**deed.args, "prices": prices}})


def _split(
    whole: Action, counts: Counter[int], order: Order, *, name: str, takes_shipping: bool
) -> tuple[Action, Action]:
    """The part that has those units, and the rest."""
    args = RemedyArgs.of(whole)
    assert whole.money
    shipping = whole.money.minor - sum(args.prices) - args.adjusted_by
    units = [counts[at] for at in range(len(args.units))]

    def divided(amounts: Sequence[int]) -> tuple[list[int], list[int]]:
        own = [int(Fraction(amount * n, of or 1)) for amount, n, of in zip(amounts, units, args.units, strict=False)]
        return own, [amount - part for amount, part in zip(amounts, own, strict=True)]

    prices, other_prices = divided(args.prices)
    shippings = (shipping, 0) if takes_shipping else (0, shipping)
    shares = [(each, *divided(each.lines)) for each in args.adjustments if each.lines]
    own = [each.model_copy(update={"lines": tuple(lines)}) for each, lines, _ in shares]
    others = [each.model_copy(update={"lines": tuple(lines)}) for each, _, lines in shares]
    (own if takes_shipping else others).extend(each for each in args.adjustments if each.of_shipping)
    worth = sum(prices) + shippings[0] + sum(each.amount for each in own)
    for fee in (each for each in args.adjustments if each.once and not each.of_shipping):
        # It comes off the first parcel that is worth more. If neither part is, each is left something to pay.
        later = sum(other_prices) + shippings[1] + sum(each.amount for each in others)
        borne = 0 if worth <= -fee.once < later else min(-fee.once, max(worth - 1, 0))
        own.append(fee.model_copy(update={"once": -borne}))
        others.append(fee.model_copy(update={"once": fee.once + borne}))
        worth -= borne
    other_units = [of - n for of, n in zip(args.units, units, strict=True)]
    part = _only(whole, order, units, prices, shippings[0], own).model_copy(update={"name": name})
    return part, _only(whole, order, other_units, other_prices, shippings[1], others)


def _only(
    whole: Action,
    order: Order,
    units: Sequence[int],
    prices: Sequence[int],
    shipping: int,
    adjustments: Sequence[Adjustment],
) -> Action:
    adjustments = [each for each in adjustments if each.amount]
    was, money = RemedyArgs.of(whole), order.money(sum(prices) + shipping + sum(each.amount for each in adjustments))
    of_its_lines = [now for before, now in zip(was.units, units, strict=True) if before]
    variants = [(gid, n) for (gid, _), n in zip(was.variants, of_its_lines, strict=False) if n]
    lines = {key: n for key, n in zip(order.line_keys, units, strict=True) if n}
    changes = {"units": units, "lines": lines, "prices": prices, "shipping": shipping > 0, "variants": variants}
    args = RemedyArgs.model_validate(was.plain() | changes | {"adjustments": adjustments})
    text = whole.text.replace(goods_named(was.units, order), goods_named(units, order), 1)
    text = text.replace(str(whole.money), str(money), 1)
    return whole.model_copy(update={"args": args.plain(), "money": money, "text": text})
