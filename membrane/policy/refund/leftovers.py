"""The asks of a mail that no lane takes. None is lost: each is answered in a reply, or becomes a job."""

from collections.abc import Sequence

from membrane.policy.refund.actions import ANSWER
from membrane.policy.refund.letters import Letters
from membrane.policy.refund.parts import Part
from membrane.state.base import Reason
from membrane.state.proposal import Action, Change
from membrane.state.refund.arguments import OrderArgs
from membrane.state.refund.asks import Ask

_SHOWN = 300  # Characters of a customer's words, in a reason.
CAME_LATER = Reason(
    code="came_later", text="The customer wrote this after the terms were set, so no model has read it."
)


def is_for_a_reply(ask: Ask) -> bool:
    """Whether the reply was written with it in view, as an ask that no lane takes."""
    return ask.answered or bool((ask.left or ask.missing) and ask.left != CAME_LATER)


def job_for(at: int) -> str:
    """The name of the job that stands for the ask at that place, if no lane takes it."""
    return f"answer_{at + 1}"


def as_a_job(ask: Ask, why: Reason, at: int, letters: Letters, to: str) -> Part:
    """Approving the rest must not close the case on this ask, so it goes on the work list."""
    words = _words(ask) or why.text
    args = OrderArgs(customer=letters.requests[0].sender).plain()
    job = Action(name=job_for(at), tool=ANSWER, args=args, text=f"Answer the customer: {words}", by_staff=True)
    return Part(
        reason=Reason(code=why.code, text=f"Ask {at + 1} is left to a person."),
        label=why.code,
        to=to,
        says=[letters.fill("rest")],
        deeds=[job],
        holds=[Reason(code=why.code, text=f"Ask {at + 1}, {words}: {why.text}")],
        changes=[Change(what=f"Ask {at + 1}", after="left to a person")],
    )


def with_its_words(asks: Sequence[Ask], at: int, why: Reason) -> Reason:
    words = _words(asks[at])
    return Reason(code=why.code, text=f"Ask {at + 1}, {words}: {why.text}") if len(asks) > 1 else why


def _words(ask: Ask) -> str:
    return f"“{' '.join(ask.evidence)[:_SHOWN]}”" if ask.evidence else ""
