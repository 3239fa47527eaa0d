"""From a model's draft to a proposal, or to what is wrong with the draft. The lanes price it, as they do any ask."""

from collections.abc import Sequence

from membrane.policy.briefing import text_of
from membrane.policy.refund import prose, wishes
from membrane.policy.refund.copying import is_in_their_words, skips_a_number
from membrane.policy.refund.lanes import Lanes
from membrane.policy.sentences import words_of
from membrane.state.base import Reason
from membrane.state.loop import Result
from membrane.state.proposal import Proposal
from membrane.state.refund.asks import Asks, NewAddress, Wish
from membrane.state.refund.order import order_key
from membrane.state.support.draft import Draft

LABEL = "other"  # The class under which drafts earn autonomy.
# The order's own state stops such an ask. A revision could only drop it unseen, so it stays on the card for a person.
_OVERTAKEN = ("already_shipped", "order_cancelled", "units_taken", "unreadable_order")
_UNCHECKED = Reason(code="reply_unchecked", text="The model's reply says something that code can't check.")
_FOR_A_PERSON = Reason(
    code="irreversible", text="Only a person may grant a draft that does more than change an address."
)


def proposed(draft: Draft, results: Sequence[Result], lanes: Lanes) -> Proposal | list[str]:
    """`results` are the model's look-ups. `lanes` must have read each order that is the requester's and bears on it.

    Those orders become the proposal's facts, so that even a reply is withdrawn if one of them changes.
    """
    objections = [f"{wish.type}: {why}" for wish in draft.wishes if (why := _unfounded(wish, results, lanes))]
    reply = draft.reply.strip()
    if not (draft.wishes or reply):
        objections.append("There is neither an action nor a reply.")
    if objections:
        return objections
    asks = wishes.asks_of(draft.wishes, lanes, "chat")
    proposal, left, _ = lanes.price(Asks(asks=tuple(asks)), reply=reply)
    if isinstance(proposal, Reason) or any(why.code not in _OVERTAKEN for _, why in left):
        return [f"{ask.kind}: {why.text}" for ask, why in left]
    if objections := _of_the_reply(reply, proposal, results):
        return objections
    holds = [*proposal.holds]
    if prose.needs_a_reader(reply):
        holds.append(_UNCHECKED)
    if not all(ask.address for ask in asks):
        holds.append(_FOR_A_PERSON)
    facts = (*lanes.orders.values(), *(fact for fact in proposal.facts if fact not in lanes.orders.values()))
    return proposal.model_copy(update={"label": LABEL, "holds": tuple(holds), "facts": facts, "follows_up": False})


def _unfounded(wish: Wish, results: Sequence[Result], lanes: Lanes) -> str | None:
    """Why neither the account nor the customer's words bear the wish out."""
    cited = [result for result in results if result.ref in wish.evidence and not result.error]
    key = order_key(wish.order)
    if (key and not cited) or len(cited) < len(set(wish.evidence)):
        return "It must cite results, and only ones that exist."
    if key and not any(key in text_of(result).casefold() for result in cited):
        return f"The results that it cites don't show order {wish.order}."
    if key and key not in lanes.orders:
        return f"{wish.order!r} is not an order of this customer's."
    address, words = wish.address, words_of(lanes.letters.requests)
    if wish.type != "change_address":
        return None
    if not (isinstance(address, NewAddress) and address.street and address.postcode and address.city):
        return "It needs the new address, with a street, a postcode and a city."
    if not is_in_their_words(address, words) or skips_a_number(address, words):
        return "The address is not in the customer's words."
    return None


def _of_the_reply(reply: str, proposal: Proposal, results: Sequence[Result]) -> list[str]:
    seen = [result for result in results if not result.error]
    orders = [result.value for result in seen if isinstance(result.value, dict)]
    shown = {"refund": "refunds", "cancel_order": "cancelled"}
    return prose.objections(
        reply,
        facts=map(text_of, seen),
        deeds=sorted(prose.deeds_among(proposal.actions)),
        past=[deed for deed, field in shown.items() if any(order.get(field) for order in orders)],
        refunds=[str(order.get("refunds")) for order in orders],
    )
