"""What a customer is told while their case waits: that it has arrived, and how they can settle it themselves."""

from collections.abc import Callable

from membrane.nodes.case_file import CaseFile
from membrane.nodes.refund.lanes import Templates, last_read, letters_for
from membrane.policy.letters import ACKNOWLEDGEMENT
from membrane.policy.refund import invitations, numbers
from membrane.policy.refund.letters import Requests
from membrane.policy.refund.numbers import Mentions
from membrane.state.proposal import Action, Fact
from membrane.state.refund.asks import Invitee
from membrane.tools.refund.lanes import INVITEE


def acknowledge(templates: Templates, case: CaseFile) -> list[Action]:
    requests = case.requests
    letters, first = letters_for(case, requests, templates, last_read(case)), requests[0]
    if first.fields.get("withdrawal"):
        # Anybody can type any address there, so only a customer's is written to.
        found = invitee(case.observe, requests)
        if not (found and found.to == first.sender):
            return []
        name, words = "withdrawal receipt", invitations.receipt(letters, case.settings.shop.timezone)
        linked = invitations.with_links(name, letters, found, words, lead="invite_withdrawal")
        return [linked if _may_invite(case) else letters.mail(name, words, to=found.to)]
    words, clause = letters.fill("acknowledge"), case.about.get("clause")
    helps = _may_invite(case) and invitations.would_help(
        requests, last_read(case), case.proposal, why=case.reason, clause=clause
    )
    found = invitee(case.observe, requests) if helps else None
    if found and found.to == first.sender:
        return [invitations.with_links(invitations.INVITATION, letters, found, words)]
    plain = [letters.mail(ACKNOWLEDGEMENT, words, to=first.sender)] * case.settings.mail.acknowledge
    return (
        [invitations.with_links(invitations.INVITATION, letters, found, lead="invite_other"), *plain]
        if found
        else plain
    )


def invitee(observe: Callable[..., Fact], requests: Requests) -> Invitee | None:
    said = [numbers.mentions(request) for request in reversed(requests)]
    marked = [*dict.fromkeys(number for each in said for number in (each.typed, *each.marked) if number)]
    if any(each.of_a_gift for each in said):  # Its buyer must not hear that it is being returned.
        marked, said = [], [Mentions((), (*each.marked, *each.bare)) for each in said]
    bare = sorted({number for each in said for number in each.bare})
    found = observe(INVITEE, marked=marked, bare=bare, at=requests[0].received_at.isoformat()).value
    return found and Invitee(**found)


def _may_invite(case: CaseFile) -> bool:
    unanswered = case.referral is None or case.referral.code == "no_answer"
    return bool(case.settings.portal and unanswered and not (case.answer or case.about.get("flags")))
