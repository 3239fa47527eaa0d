"""A mail as an action."""

from collections.abc import Mapping, Sequence
from itertools import count

from membrane.state.proposal import UNDONE, Action, Effect, Proposal
from membrane.state.request import Request

ACKNOWLEDGEMENT = "acknowledgement"
QUESTIONS = ("question", "second question")  # The names of all that one case may ask its requester.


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
    """The name of the next question's action, unless enough have been asked."""
    return QUESTIONS[asked] if asked < len(QUESTIONS) else None


def is_letter(action: Action) -> bool:
    return {"subject", "body"} <= action.args.keys()


def is_a_deed(action: Action) -> bool:
    """Whether it does something for its requester, and doesn't only tell them, or anybody, what was done."""
    return not (is_letter(action) or action.reports)


def with_new_letters(proposal: Proposal, effects: Mapping[str, Effect], current: int | None) -> Proposal:
    """A case does an action of one name once. So a mail whose words differ from those that an earlier proposal sent
    under its name gets another name. One that only reports on an action follows that action's attempts instead.
    """
    sent = {n: e.action.args.get("body") for n, e in effects.items() if e.state not in UNDONE and e.proposal != current}
    names = {}
    for action in (action for action in proposal.actions if "references" in action.args and not action.reports):
        tried = (f"{action.name} {n}" if n > 1 else action.name for n in count(1))
        names[action.name] = next(name for name in tried if sent.get(name, action.args["body"]) == action.args["body"])
    names = {old: new for old, new in names.items() if old != new}
    actions = tuple(
        action.model_copy(
            update={"name": names.get(action.name, action.name), "after": names.get(action.after or "", action.after)}
        )
        for action in proposal.actions
    )
    return proposal.model_copy(update={"actions": actions}) if names else proposal
