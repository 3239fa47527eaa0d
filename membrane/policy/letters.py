"""A mail as an action."""

from collections.abc import Sequence

from membrane.state.proposal import Action
from membrane.state.request import Request

ACKNOWLEDGEMENT = "acknowledgement"
MOST_QUESTIONS = 2  # To a requester, in one case.


def mail(name: str, tool: str, requests: Sequence[Request], *, to: str, subject: str, body: str) -> Action:
    """In the requester's own thread. To any other address it repeats nothing that they wrote, and has `subject`."""
    theirs = [request for request in requests if request.channel == "mail" and request.sender == to]
    their_subject = " ".join(theirs[-1].subject.split())[:200] if theirs else ""
    if their_subject and not their_subject.lower().startswith("re:"):
        their_subject = f"Re: {their_subject}"
    args = {
        "to": to,
        "subject": their_subject or " ".join(subject.split()),
        "body": f"{body.strip()}\n",
        "references": [*theirs[-1].references, theirs[-1].id] if theirs else [],
    }
    return Action(name=name, tool=tool, args=args, text=f"Send the {name} to {to}")


def next_question(asked: int) -> str | None:
    """Its action's name, unless enough have been asked."""
    return None if asked >= MOST_QUESTIONS else "second question" if asked else "question"
