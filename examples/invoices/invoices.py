"""A supplier asks for an invoice to be paid. Each invoice is paid once, and only when its goods have arrived."""

import sqlite3
from contextlib import closing
from datetime import timedelta
from decimal import Decimal
from pathlib import Path

from pydantic import BaseModel, Field

from membrane.kit import Action, Confirmation, Kit, Money, Run, State

SUPPLIERS = {"billing@clay.example", "accounts@glaze.example"}


class Invoice(BaseModel):
    number: str = Field(description="The invoice's number")
    amount: Decimal = Field(gt=0, decimal_places=2, description="The total to pay, in USD")


class InvoiceState(State):
    invoice: Invoice | None = None
    missing: tuple[str, ...] = ()


def bank(statement, *values):
    with closing(sqlite3.connect(Path(__file__).with_name("bank.db"), timeout=60)) as db, db:
        db.execute("CREATE TABLE IF NOT EXISTS transfers (key PRIMARY KEY, supplier, number, amount)")
        return db.execute(statement, values).fetchall()


def build(kit: Kit):
    @kit.action(
        tier=3,
        precondition=lambda requester, supplier, **_: supplier == requester and supplier in SUPPLIERS,
        read_back=lambda key, **_: bank("SELECT 1 FROM transfers WHERE key = ?", key),
        key_lifetime=24 * 3600,
        unique=lambda supplier, number, **_: (supplier, number.upper()),
        auto_limit={"USD": "100"},
        daily_limit={"USD": "250"},
    )
    def transfer(key, supplier, number, amount):
        bank("INSERT OR IGNORE INTO transfers VALUES (?, ?, ?, ?)", key, supplier, number, amount)

    def check(run: Run[InvoiceState]):
        if run.requester not in SUPPLIERS:
            return run.refer("The sender is not one of our suppliers.")
        read = run.fields(Invoice)
        if read.problem:
            return run.refer(read.problem)
        return {"invoice": read.value, "missing": read.missing_fields}

    def draft(run: Run[InvoiceState]):
        invoice = run.state.invoice
        if invoice is None:
            return run.ask(f"Please tell us the invoice's {' and '.join(run.state.missing)}.")
        payment = Action(
            name="payment",
            tool="transfer",
            args={"supplier": run.requester, "number": invoice.number, "amount": str(invoice.amount)},
            text=f"Pay invoice {invoice.number}",
            money=Money.of(invoice.amount, "USD"),
            awaits=Confirmation(name="delivery", within=timedelta(days=14)),
        )
        run.about(invoice=invoice.number)
        return run.propose(payment, run.reply(f"We have paid invoice {invoice.number}."))

    graph = kit.graph(InvoiceState, replies=True)
    graph.add_node("judge", kit.judge(Invoice))
    graph.add_node("check", kit.step(check))
    graph.add_node("draft", kit.step(draft))
    graph.add_edge("judge", "check")
    graph.add_conditional_edges("check", after_check, ["refer", "draft"])
    return kit.add_gate_and_act(graph, start="judge", drafts=["draft"])


def after_check(state: InvoiceState):
    return "refer" if state.referral else "draft"
