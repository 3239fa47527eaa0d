"""A reviewer's commands."""

from typing import Annotated, Any

import typer

from membrane.aftercare.returns import MOST_LABEL_BYTES
from membrane.cli.options import AsJson, By, CaseName, HomeOption, Values, hand_down_home, pairs
from membrane.cli.output import print_cases, print_decided, print_filtered, warn
from membrane.desk import Desk
from membrane.errors import ConfigError

app = typer.Typer(help="Decide the cases that wait for a person.", callback=hand_down_home, no_args_is_help=True)

Note = Annotated[str, typer.Option(help="For the record. The customer doesn't see it.")]
Reply = Annotated[str | None, typer.Option(help="Your own words to the customer.")]


@app.command("list")
def list_(as_json: AsJson = False, home: HomeOption = None) -> None:
    """List the cases that wait for a person."""
    with Desk.open(home) as desk:
        print_cases(desk.inbox(), as_json=as_json, or_else="Nothing waits for a person.")
        if desk.filtered():
            warn("Some mail was filtered out, and nobody has seen it. Look through it: membrane inbox filtered")


@app.command()
def filtered(
    clear: Annotated[bool, typer.Option("--clear", help="Then take those that were listed off the list.")] = False,
    by: By = None,
    as_json: AsJson = False,
    home: HomeOption = None,
) -> None:
    """List the mail that was ignored as automated or as spam. If one is a customer's, reopen it."""
    with Desk.open(home) as desk:
        cards = desk.filtered()
        print_filtered(cards, as_json=as_json)
        if clear:
            desk.clear(*(card.case.id for card in cards), by=by)


@app.command()
def approve(
    case: CaseName,
    digest: Annotated[str | None, typer.Option(help="Approve only this proposal, as `show` names it.")] = None,
    by: By = None,
    as_json: AsJson = False,
    home: HomeOption = None,
) -> None:
    """Grant the case's proposal, and carry it out."""
    with Desk.open(home) as desk:
        _warn_of(desk, case)
        print_decided(desk.approve(case, by=by, digest=digest), as_json=as_json)


@app.command()
def reject(
    case: CaseName,
    reason: Note = "",
    reply: Reply = None,
    by: By = None,
    as_json: AsJson = False,
    home: HomeOption = None,
) -> None:
    """Deny the request, and tell the customer. A proposed denial goes back to needs_review instead.

    For a chart, it dismisses each finding that nobody has judged.
    """
    with Desk.open(home) as desk:
        print_decided(desk.reject(case, by=by, reason=reason, reply=reply), as_json=as_json)


@app.command("answer", help="Name the order, clause and items of a needs_review case. Code prices them.")
@app.command(
    "edit",
    help="Change the amount, items or reply. The new proposal waits for approval.\n\n"
    "Choose a remedy with --set remedy=replacement. If a mail has several asks, number the term: --set 2.amount=5\n\n"
    "For a task, --set its slots. For a chart, judge findings: --set 1=confirm --set 2=dismiss --set 3.severity=low",
)
def edit(
    case: CaseName,
    order: Annotated[str | None, typer.Option(help="The order's number.")] = None,
    clause: Annotated[str | None, typer.Option(help="The id of a policy clause.")] = None,
    items: Annotated[
        list[str] | None,
        typer.Option("--item", "--items", metavar="SKU[=N]", help="Once for each. Else all of them."),
    ] = None,
    amount: Annotated[str | None, typer.Option(help="In place of the price, in the order's currency.")] = None,
    reply: Reply = None,
    others: Values = None,
    by: By = None,
    as_json: AsJson = False,
    home: HomeOption = None,
) -> None:
    terms = pairs(others)
    if taken := terms.keys() & {"case", "by", "self"}:
        raise ConfigError(f"{taken.pop()} is not a term.")
    units = [_item(item) for item in items] if items else None
    with Desk.open(home) as desk:
        given: dict[str, Any] = {"order": order, "clause": clause, "items": units, "amount": amount, "reply": reply}
        edited = desk.edit(case, by=by, **given | terms)
    print_decided(edited, as_json=as_json)


@app.command()
def dismiss(
    case: CaseName,
    reason: Note = "",
    action: Annotated[str | None, typer.Option(help="Give up only this job or failed action.")] = None,
    by: By = None,
    as_json: AsJson = False,
    home: HomeOption = None,
) -> None:
    """Close the case. The customer hears of it only if they were promised something."""
    with Desk.open(home) as desk:
        _warn_of(desk, case)
        print_decided(desk.dismiss(case, by=by, reason=reason, action=action), as_json=as_json)


@app.command()
def reply(
    case: CaseName,
    text: Annotated[str, typer.Argument(help="Your words.")],
    by: By = None,
    as_json: AsJson = False,
    home: HomeOption = None,
) -> None:
    """Write to the customer now. The case stays as it is, whatever its status."""
    with Desk.open(home) as desk:
        print_decided(desk.reply(case, text, by=by), as_json=as_json)


@app.command()
def reopen(case: CaseName, by: By = None, as_json: AsJson = False, home: HomeOption = None) -> None:
    """Bring a decided case back to the inbox. If it has given something already, a new case is opened."""
    with Desk.open(home) as desk:
        print_decided(desk.reopen(case, by=by), as_json=as_json)


@app.command()
def confirm(
    case: CaseName,
    event: Annotated[str | None, typer.Argument(help="Its name. Else whichever the case waits for.")] = None,
    by: By = None,
    as_json: AsJson = False,
    home: HomeOption = None,
) -> None:
    """Confirm that the outside event for which a case waits has come."""
    with Desk.open(home) as desk:
        print_decided(desk.confirm(case, event, by=by), as_json=as_json)


@app.command()
def stop(
    case: CaseName,
    reason: Note = "",
    reply: Reply = None,
    action: Annotated[str | None, typer.Option(help="Stop only this one, such as refund_2.")] = None,
    by: By = None,
    as_json: AsJson = False,
    home: HomeOption = None,
) -> None:
    """Stop an approved refund, job or return that is not yet done, and tell the customer."""
    with Desk.open(home) as desk:
        print_decided(desk.stop(case, by=by, action=action, reason=reason, reply=reply or ""), as_json=as_json)


@app.command()
def received(
    case: Annotated[str, typer.Argument(metavar="CASE", help="The return's code, or the case's id.")],
    items: Annotated[
        list[str] | None, typer.Option("--item", metavar="SKU[=N]", help="What came sound. Else all.")
    ] = None,
    damaged: Annotated[list[str] | None, typer.Option(metavar="SKU[=N]", help="It goes to a reviewer.")] = None,
    order: Annotated[str | None, typer.Option(help="If the case awaits goods of several.")] = None,
    note: Note = "",
    by: By = None,
    as_json: AsJson = False,
    home: HomeOption = None,
) -> None:
    """Record what a parcel has brought back. That part is paid, and the rest stays awaited."""
    sound, spoilt = ([_item(item) for item in lot or ()] for lot in (items, damaged))
    with Desk.open(home) as desk:
        _warn_of(desk, case)
        print_decided(
            desk.confirm_return(case, by=by, items=sound, damaged=spoilt, order=order, note=note), as_json=as_json
        )


@app.command()
def label(
    case: CaseName,
    file: Annotated[typer.FileBinaryRead, typer.Argument(help="A PDF or an image.")],
    by: By = None,
    as_json: AsJson = False,
    home: HomeOption = None,
) -> None:
    """Mail a carrier's label for a return to its customer."""
    with Desk.open(home) as desk:
        print_decided(desk.attach_label(case, file.read(MOST_LABEL_BYTES + 1), by=by), as_json=as_json)


@app.command()
def retry(case: CaseName, by: By = None, as_json: AsJson = False, home: HomeOption = None) -> None:
    """Run the case again, once you have fixed what stopped it. A surrendered one gets a fresh budget."""
    with Desk.open(home) as desk:
        print_decided(desk.retry(case, by=by), as_json=as_json)


@app.command()
def record(
    case: CaseName,
    action: Annotated[str, typer.Argument(help="Which one, such as refund or reply. The case's reason names it.")],
    happened: Annotated[bool, typer.Option("--happened/--did-not-happen", help="What you found out.")],
    note: Note = "",
    by: By = None,
    as_json: AsJson = False,
    home: HomeOption = None,
) -> None:
    """Say what really became of a payment or mail whose outcome is unknown or failed."""
    with Desk.open(home) as desk:
        print_decided(desk.record(case, action, happened=happened, by=by, note=note), as_json=as_json)


@app.command()
def audit(
    case: CaseName,
    right: Annotated[bool, typer.Option("--right/--wrong", help="A wrong one sends its class back to review.")],
    note: Note = "",
    by: By = None,
    as_json: AsJson = False,
    home: HomeOption = None,
) -> None:
    """Judge a case that ran alone."""
    with Desk.open(home) as desk:
        print_decided(desk.audit(case, right=right, by=by, note=note), as_json=as_json)


def _warn_of(desk: Desk, case: str) -> None:
    for caution in desk.cautions(case):
        warn(caution)


def _item(typed: str) -> dict[str, object]:
    sku, sign, quantity = typed.rpartition("=")
    return {"sku": sku, "quantity": quantity} if sign else {"sku": typed}
