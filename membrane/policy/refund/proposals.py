"""The two proposals that no lane makes: a question to the customer, and a reviewer's refusal."""

from membrane.policy.letters import next_question
from membrane.policy.refund.invitations import with_links
from membrane.policy.refund.letters import Letters
from membrane.state.base import Reason
from membrane.state.case import Status
from membrane.state.proposal import Proposal
from membrane.state.refund.asks import Invitee
from membrane.state.refund.claims import Missing


def ask(missing: Missing, letters: Letters, *, asked: int, invitee: Invitee | None = None) -> Proposal | Reason:
    """It goes to the sender, and so has links only to the sender's own orders."""
    wanted = " and ".join("order number" if field == "order" else field for field in missing.fields)
    if not (name := next_question(asked)):
        return Reason(code="asked_enough", text=f"After {asked} questions we still lack the {wanted}.")
    questions = [letters.fill(f"ask_{field}") for field in missing.fields]
    to = letters.requests[0].sender
    own = invitee if invitee and invitee.to == to else None
    return Proposal(
        outcome=Status.NEEDS_INFO,
        reason=Reason(code=f"missing_{missing.fields[0]}", text=f"The customer is asked for the {wanted}."),
        actions=(with_links(name, letters, own, *questions) if own else letters.mail(name, *questions, to=to),),
    )


def reject(letters: Letters, *, by: str, reason: str, reply: str | None, usual: str = "") -> Proposal:
    """The reason is for the record. The customer gets `reply`, or the `usual` words, which name no order."""
    return Proposal(
        outcome=Status.DENIED,
        reason=Reason(code="rejected", text=f"Rejected by {by}: {reason}" if reason else f"Rejected by {by}."),
        actions=(
            letters.mail(
                f"denial{letters.again}", reply or usual or letters.fill("rejected"), to=letters.requests[0].sender
            ),
        ),
    )
