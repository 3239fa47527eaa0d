"""`membrane policy`: the shop's policy in plain words, and what it gives for an order."""

import os
from datetime import date, datetime, time
from pathlib import Path
from typing import Annotated

import typer
from pydantic import ValidationError

from membrane.bootstrap import Services
from membrane.cli.options import HomeOption, hand_down_home
from membrane.cli.output import say
from membrane.cli.policy.drafts import draft
from membrane.cli.policy.printing import print_policy
from membrane.errors import ConfigError, InputError
from membrane.home import Home
from membrane.policy.refund.choices import reasons_for
from membrane.policy.refund.clauses import cancelling, clause_id
from membrane.policy.refund.examples import outcome_of
from membrane.policy.refund.rules import Rulebook
from membrane.policy.refund.units import split_by_terms
from membrane.state.base import Reason, explain
from membrane.state.refund.claims import Claim, History, RefundForm
from membrane.state.refund.order import Order, order_key
from membrane.tools.refund import connect

app = typer.Typer(help="Show the policy in plain words, try it on an order, or draft it from your policy page.")
app.command()(draft)


@app.callback(invoke_without_command=True)
def policy(
    context: typer.Context,
    order: Annotated[str | None, typer.Option(help="Try the policy on the order with this number.")] = None,
    reason: Annotated[str | None, typer.Option(help="Only under this clause.")] = None,
    item: Annotated[list[str] | None, typer.Option(metavar="SKU=COUNT", help="Only these goods. Else all.")] = None,
    remedy: Annotated[str | None, typer.Option(help="What the customer wants. Else the clause's first.")] = None,
    on: Annotated[datetime | None, typer.Option(formats=["%Y-%m-%d"], help="The day of asking. Else today.")] = None,
    gift: Annotated[bool, typer.Option("--gift", help="The claim is by a gift's recipient.")] = False,
    orders: Annotated[Path | None, typer.Option(help="An export, in place of the home's own orders.")] = None,
    home: HomeOption = None,
) -> None:
    if context.invoked_subcommand:
        return hand_down_home(context, home)
    opened = Home.open(home, os.environ)
    if order is None:
        if reason or item or remedy or on or gift:
            raise ConfigError("Say which order to try that on, with --order.")
        return print_policy(opened.settings)
    items = [{"sku": sku, "quantity": count or 1} for sku, _, count in (each.partition("=") for each in item or ())]
    try:
        form = RefundForm.model_validate({"order": order, "reason": reason, "items": items, "remedy": remedy})
    except ValidationError as error:
        raise ConfigError(explain(error, RefundForm)) from None
    with Services.dry(opened, os.environ, orders=orders) as services:
        source = connect.source(services.connectors, connect.source_for_new_cases(services.connectors))
        found = source.order(order_key(order))
    if not isinstance(found, Order):
        raise InputError(f"Order {order} can't be read. {found.problem}" if found else f"There is no order {order}.")
    return _try(opened, found, form, on.date() if on else None, gift=gift)


def _try(home: Home, order: Order, form: RefundForm, day: date | None, *, gift: bool) -> None:
    terms, zone = home.settings.refund, home.settings.shop.timezone
    arrived = datetime.combine(day, time(12), zone) if day else datetime.now(zone)
    book = Rulebook(policy=terms, order=order, arrived=arrived, zone=zone)
    names = [*reasons_for(order, terms)] if order.has_shipped else cancelling(terms)
    if form.reason:
        if isinstance(name := clause_id(form.reason, terms), Reason):
            raise ConfigError(name.text)
        names = [name]
    goods = ", ".join(f"{line.quantity} × {line.sku}" for line in order.lines if line.quantity)
    say(f"Order {order.number}: {goods}, {order.money(order.total)}.", "bold")
    say(f"If its customer asks on {arrived.date()}, and has made no claim before:")
    for name in names:
        wishes = [form.remedy] if form.remedy else []
        whole = Claim(source="form", clause=book.clause_for(name), items=form.items, wishes=wishes, gift=gift)
        for claim in split_by_terms(whole, book, History(payer="", units=(0,) * len(order.lines))):
            some = ", ".join(f"{each.quantity} × {each.sku}" for each in claim.items)
            say(f"\n{claim.clause}{f', for {some}' if some else ''}\n  {outcome_of(claim, book)}")
