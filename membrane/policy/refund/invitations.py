"""When a customer is sent a link to the returns page, where they can say for certain what a request left open."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from membrane.policy.refund.letters import Letters
from membrane.state.base import Reason, digest
from membrane.state.proposal import Action, Proposal, Use
from membrane.state.refund.asks import Asks, Invitee
from membrane.state.request import Request

INVITATION = "invitation"
NO_PHOTO = Reason(code="no_photo", text="The clause asks for a photo, and none is stored with the request.")

_OF_THE_PAGE = {"order", "items", "reason"}  # What it asks for.
_KNOWN_NOT_TO_BE = {"not_a_refund_request", "unreadable_order", "order_does_not_add_up", "not_paid", "order_cancelled"}
_SHOWN = {"image/jpeg", "image/png", "image/gif", "image/webp"}


def has_a_photo(requests: Sequence[Request]) -> bool:
    """Whether a reviewer can see one.

    Intake calls a file an image only if it has kept it. But an older release's thread may still name any declared type.
    """
    return any(file.content_type in _SHOWN for request in requests for file in request.attachments)


def placeholder(order: str) -> str:
    return f"[the link to order {order}]"


def day_placeholder(days: int) -> str:
    """A return's last day counts from its mail, which may wait for an approval."""
    return f"[the date {days} days after this mail]"


def would_help(
    requests: Sequence[Request], read: Asks | None, proposal: Proposal | None, *, why: Reason, clause: str | None
) -> bool:
    """Whether what keeps the case waiting is something that the customer can settle. `clause` is its claim's."""
    if read and not all(_is_for_the_page(ask.kind, ask.left) for ask in read.asks):
        return False
    if not all(request.verified for request in requests) or (proposal and NO_PHOTO in proposal.holds):
        return why.code not in _KNOWN_NOT_TO_BE
    if read:
        return any(ask.left or ask.missing for ask in read.asks)
    return not (proposal or clause or why.code in _KNOWN_NOT_TO_BE)


def answers(missing: Sequence[str], read: Asks | None) -> bool:
    """Whether the page asks all that a question by mail would."""
    return set(missing) <= _OF_THE_PAGE and all(_is_for_the_page(a.kind, a.left) for a in (read.asks if read else ()))


def _is_for_the_page(kind: str, left: Reason | None) -> bool:
    """A reading that can't be true says nothing against it."""
    return kind in ("remedy", "cancel") or bool(left and left.code == "inconsistent_verdict")


def with_links(name: str, letters: Letters, invitee: Invitee, *paragraphs: str, lead: str = "invite") -> Action:
    lines = [f"{letters.fill('page_order', order=order)}:\n{placeholder(order)}" for order in invitee.orders]
    mail = letters.mail(name, *paragraphs, letters.fill(lead), *lines, to=invitee.to)
    return mail.model_copy(update={"args": {**mail.args, "links": [*invitee.orders], "language": letters.language}})


def receipt(letters: Letters, zone: ZoneInfo) -> str:
    """A withdrawal's content, with the date and time at which it was submitted."""
    statement = letters.requests[0]
    at = statement.received_at.astimezone(zone)
    time = f"{at:%H:%M:%S} ({zone.key})"
    return letters.fill("withdrawal_received", date=at.date(), time=time, statement=statement.text)


def caps_for_another(sender: str, to: str, now: datetime) -> list[Use]:
    """Anybody can name an order's number, under any sender's name. So few such mails reach the order's customer."""
    excess = Reason(code="too_many_links", text="Too many links have gone to other addresses than the senders'.")
    most = {f"links from:{digest(sender)}": 3, f"links to:{digest(to)}": 2, "links to others": 100}
    since = now - timedelta(days=1)
    return [Use(resource=name, quantity=1, limit=limit, since=since, excess=excess) for name, limit in most.items()]
