"""A customer, her order and a policy. Each builder takes the fields in which a test differs."""

from datetime import UTC, datetime

from membrane.policy.refund.letters import PLACEHOLDERS, Letters
from membrane.state.base import Reason
from membrane.state.case import Status
from membrane.state.money import Money
from membrane.state.proposal import Action, Effect, Proposal
from membrane.state.refund.claims import Claim, History, Item
from membrane.state.refund.order import Line, Order
from membrane.state.refund.settings import Clause, RefundPolicy
from membrane.state.refund.story import Entry, Story
from membrane.state.request import Request

ADA = "ada@example.com"
NOW = datetime(2026, 3, 2, 12, tzinfo=UTC)
DAMAGED = Clause(text="It arrived broken.", window_days=30, refund_shipping=True)
MISUSE = Clause(text="The customer broke it.", refundable=False)
POLICY = RefundPolicy(policy_version="7", clauses={"damaged_in_transit": DAMAGED, "misuse": MISUSE})
RETURNABLE = Clause(text="No longer wanted.", needs_return=True)
# Each template gives its name and uses every placeholder that an operator is promised.
TEMPLATES = {name: " ".join([f"<{name}>", *(f"${key}" for key in sorted(keys))]) for name, keys in PLACEHOLDERS.items()}
TEMPLATES["page_order"] = "Order $order"


def line(sku, quantity, price, **fields):
    return Line(sku=sku, name=sku.title(), quantity=quantity, price=price, **fields)


def order(*lines, **fields):
    """By default two mugs at 10.00 and a lamp at 30.00, with 5.00 for shipping."""
    lines = lines or (line("MUG", 2, 1000), line("LAMP", 1, 3000))
    usual = {"number": "#1042", "email": ADA, "currency": "USD", "fulfilled_at": NOW, "payment_reference": "pi_1"}
    fields = usual | {"subtotal": sum(x.price * x.quantity - x.discount for x in lines), "shipping": 500} | fields
    fields.setdefault("total", fields["subtotal"] + fields["shipping"] + fields.get("tax", 0))
    return Order(**{"lines": lines} | fields)


def history(**fields):
    return History(**{"payer": "stripe", "units": (0, 0)} | fields)


def claim(*items, **fields):
    items = [Item(sku=sku, quantity=quantity) for sku, quantity in items]
    return Claim(**{"source": "form", "clause": "damaged_in_transit", "items": items} | fields)


def request(text="", **fields):
    usual = {"id": "r-1", "sender": ADA, "channel": "mail", "verified": True, "received_at": NOW}
    return Request(text=text, **usual | fields)


def letters(*requests):
    return Letters(TEMPLATES, "Shop", requests or [request()])


def action(name="refund", **fields):
    return Action(name=name, **{"tool": "stripe", "args": {}, "text": f"Do the {name}"} | fields)


def effect(action, state, **fields):
    usual = {"case": "c", "graph": "refund", "seq": 1, "attempt": 1, "proposal": 1, "irreversible": True, "sends": 1}
    usual |= {"reference": None, "detail": "", "created_at": NOW, "sent_at": NOW, "check_at": None}
    return Effect(id=action.name, action=action, state=state, **usual | fields)


def proposal(*actions, **fields):
    return Proposal(actions=actions, **{"outcome": Status.REFUNDED, "reason": reason("eligible")} | fields)


def entry(stage, **fields):
    granted = {} if stage == "asked" else {"action": "refund", "money": usd(1000), "units": {"MUG": 1}}
    return Entry(**{"case": "c", "what": "refund", "stage": stage, "asked_at": NOW} | granted | fields)


def story_of(*entries):
    return Story(entries=entries)


def usd(minor):
    return Money(minor=minor, currency="USD")


def reason(code):
    return Reason(code=code, text=f"Because of {code}.")


def codes(reasons):
    return [reason.code for reason in reasons]
