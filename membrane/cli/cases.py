"""The commands that only read."""

import json
from textwrap import indent
from typing import Annotated

import typer

from membrane.cli.options import AsJson, CaseName, HomeOption
from membrane.cli.output import amount, print_cases, print_result, say, subject
from membrane.desk import Desk
from membrane.reports.cards import Card, condition
from membrane.state.case import Status
from membrane.state.request import Request

_NEXT = {
    Status.NEEDS_APPROVAL: "inbox approve|edit|reject",
    Status.NEEDS_REVIEW: "inbox answer|reject|dismiss|retry|record",
    Status.SURRENDERED: "inbox retry|answer|dismiss",
    Status.AWAITING_RETURN: "inbox received|label|stop",
    Status.WAITING: "inbox confirm",
}


def cases(
    status: Annotated[list[Status] | None, typer.Option(case_sensitive=False, help="Only these.")] = None,
    as_json: AsJson = False,
    home: HomeOption = None,
) -> None:
    """List every case."""
    with Desk.open(home) as desk:
        print_cases(desk.cases(*status or ()), as_json=as_json, or_else="No cases.")


def show(case: CaseName, as_json: AsJson = False, home: HomeOption = None) -> None:
    """Tell one case's story: the request, the proposal, and every step."""
    with Desk.open(home) as desk:
        card, events, cautions = desk.card(case), desk.events(case), desk.cautions(case)
    if as_json:
        record = card.model_dump(mode="json", exclude={"case"})
        print(json.dumps({**card.case.line(), **record, "events": [event.plain() for event in events]}))
        return
    say("  ".join(filter(None, [card.case.id, card.case.status, subject(card.case), amount(card.case)])), "bold")
    say(card.case.detail)
    if card.linked_to:
        say(f"It is linked to case {card.linked_to}.")
    for warning in (*card.related.values(), *(each for each in cautions if each != card.case.detail)):
        say(warning, "bold")
    if card.trace:
        say(f"Trace: {card.trace}")
    for request in card.requests:
        _request(request)
    _proposal(card)
    if not card.proposal:
        print_result(card.case)
    say("\nHistory", "bold")
    for event in events:
        say(f"  {event.at:%Y-%m-%d %H:%M:%S}Z  {event.kind:<8}  {' '.join(event.text.split())}")
    if card.case.status in _NEXT and card.case.reason not in ("for_agent", "to_undo"):
        say(f"\nNext: membrane {_NEXT[card.case.status]} {card.case.id}")


def _request(request: Request) -> None:
    verified = "verified" if request.verified else "NOT verified"
    say(
        f"\nA {request.channel} from {request.sender} ({verified}), {request.received_at:%Y-%m-%d %H:%M %z}",
        "bold",
    )
    fields = [f"{name}: {json.dumps(value, ensure_ascii=False)}" for name, value in request.fields.items()]
    _quote("\n".join(filter(None, [request.subject, *fields, request.text])))
    for attachment in request.attachments:
        say(f"  Attached: {' '.join(attachment.name.split())} ({attachment.content_type}, {attachment.size:,} bytes)")
    if request.full_text:
        say("  In full, with what is not evidence:")
        _quote(request.full_text, "dim")


def _proposal(card: Card) -> None:
    if not (proposal := card.proposal):
        return
    granted = f", granted by {card.grant.by}" if card.grant else ""
    say(f"\nProposal {proposal.digest}{granted}", "bold")
    say(f'  If all goes well, it ends as {proposal.outcome}: "{proposal.reason.text}"')
    for sentence in proposal.evidence:
        say(f'  Evidence: "{sentence}"')
    for change in (*proposal.context, *proposal.changes):
        say(f"  {change.what}: {change.before and f'{change.before} -> '}{change.after}")
    done = {effect.action.name: f" [{effect.state}]" for effect in card.effects}
    for number, action in enumerate(proposal.actions, 1):
        say(f"\n  {number}. {action.text}{condition(action)}{done.get(action.name, '')}")
        if "body" in action.args:
            _quote(str(action.args["body"]), "dim")


def _quote(text: str, style: str = "") -> None:
    """Marked on every line, so that nobody's words can pass for ours."""
    say(indent(text.strip(), "  > ", lambda line: True), style)
