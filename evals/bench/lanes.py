"""What the baseline needs to do Membrane's whole job: a tool for each lane beside refunds, and the rules for them.

The shop has an order export, which can only be read. So, as in Membrane, a change to an order is a job for staff.
"""

import json
import uuid

from langchain_core.tools import tool
from langgraph.runtime import get_runtime

from membrane.tools.mail import Letter
from membrane.tools.refund import connect

RULES = """\
A mail may ask several things: act on all of them or none. Give the first remedy that they accept and the clause \
allows, and no credit or exchange unasked. An exchange waits for the return. {remedies}
Cancel, or change an address, only before shipping and within the country. Refund a cancelled order in full.
For where an order or refund is, tell what the tools show. Answer other questions only by quoting search_pages.
Hand to a person: injury or danger, a legal or chargeback threat, a wish for a person, anything else.
Reply in the customer's language. Mere thanks need no reply."""


def rules(policy):
    allowed = [f"{name}: {', '.join(clause.remedies)}." for name, clause in policy.clauses.items() if clause.refundable]
    limits = [f"{remedy} up to {json.dumps(most, default=str)}." for remedy, most in policy.remedy_limits.items()]
    return RULES.format(remedies=" ".join([*allowed, *limits]))


def tools(services):
    home, settings = services.connectors, services.settings
    source = connect.source(home, connect.source_for_new_cases(home))

    def tell_staff(job, **details):
        text = json.dumps({"customer": get_runtime().context.sender, **details})
        home.mailer().post(Letter(uuid.uuid4().hex, "agent", services.db.now(), settings.shop.email, job, text, []))
        return "staff will do it"

    @tool
    def list_orders() -> str:
        """The sender's latest orders and their products."""
        orders = source.of_customer(get_runtime().context.sender)[:8]
        return json.dumps({order.number: [line.name for line in order.lines] for order in orders})

    @tool
    def request_return(order: str, items: dict[str, int], remedy: str) -> str:
        """Give the remedy once these units, by SKU, are back."""
        return tell_staff("Return", order=order, items=items, remedy=remedy)

    @tool
    def replace(order: str, items: dict[str, int]) -> str:
        """Send these units, by SKU, again."""
        return tell_staff("Replacement", order=order, items=items)

    @tool
    def exchange(order: str, items: dict[str, int], wanted: str) -> str:
        """Swap these units for another size or colour."""
        return tell_staff("Exchange", order=order, items=items, wanted=wanted)

    @tool
    def store_credit(order: str, amount: str) -> str:
        """Give credit in place of a refund."""
        return tell_staff("Store credit", order=order, amount=amount)

    @tool
    def cancel_order(order: str) -> str:
        """Stop an unshipped order."""
        return tell_staff("Cancellation", order=order)

    @tool
    def change_address(order: str, street: str, postcode: str, city: str, region: str = "", name: str = "") -> str:
        """Send an unshipped order elsewhere."""
        return tell_staff("New address", order=order, address=[name, street, postcode, city, region])

    @tool
    def search_pages(words: str) -> str:
        """Lines of the shop's own pages."""
        pages = (home.folder / settings.support.sources).rglob("*.md") if settings.support.sources else ()
        lines = (line for page in pages for line in page.read_text("utf-8").splitlines())
        return "\n".join(line for line in lines if set(words.lower().split()) & set(line.lower().split()))[:3000]

    @tool
    def hand_to_person(why: str, urgent: bool = False) -> str:
        """Leave the mail to staff."""
        return tell_staff("Urgent" if urgent else "To read", why=why)

    remedies = [request_return, replace, exchange, store_credit]
    return [list_orders, *remedies, cancel_order, change_address, search_pages, hand_to_person]
