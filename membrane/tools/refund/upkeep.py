"""The refund desk's part in `membrane doctor` and `membrane forget`."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from membrane import extras
from membrane.checkpoints.refund.books import keep_the_books
from membrane.checkpoints.refund.orders import OrderIndex
from membrane.checkpoints.refund.payouts import Payouts
from membrane.errors import ConfigError
from membrane.policy.refund import reading
from membrane.policy.refund.pricing import added_tax, discrepancy
from membrane.policy.refund.taxes import is_described
from membrane.state.health import Health, Remarks
from membrane.state.refund.asks import View
from membrane.state.refund.order import Line, Order, UnreadableOrder
from membrane.state.request import Request
from membrane.tools.connectors import Connectors
from membrane.tools.mail import LOOPBACK
from membrane.tools.refund import connect
from membrane.tools.refund.lanes import pages
from membrane.tools.refund.links import owner_of_link
from membrane.tools.refund.payers import was_paid_at_stripe

if TYPE_CHECKING:  # Reading exports is slow to import.
    from membrane.tools.refund.exports.layouts import Known

_NOT_ALONE = "Nothing runs alone."
_BARE_TAX = "but neither its rates nor each line's tax, so a refund of a part of one may wait for a person."
_RELAYED = "A request from the buyer's own address won't match its order, so have buyers write through the marketplace."


def forget(home: Connectors, email: str, cases: Sequence[str]) -> None:
    home.outbox().discard(owner_of_link(email))
    with home.db.write() as tx:
        OrderIndex(tx.session).erase(email)
        for case in cases:
            Payouts(tx.session).erase_notes(case)
            keep_the_books(tx, tx.cases.get(case))


def _is_unused(home: Connectors) -> bool:
    has_other_work = home.settings.graphs or home.settings.shop.email.endswith(".invalid")  # As an agent's home has.
    return bool(has_other_work) and not {"refund", "orders", "shopify", "woocommerce"} & home.settings.model_fields_set


def check_policy(home: Connectors) -> Remarks:
    settings = home.settings
    if _is_unused(home):
        yield "ok", "The refund desk is not set up, and nothing else in this home needs it."
        return
    if not settings.refund.clauses:
        raise ConfigError("The policy has no clause. Add one as [refund.clauses.ID]; `membrane init` shows some.")
    yield "ok", f"{len(settings.refund.clauses)} clauses, at the {settings.autonomy} level."
    if settings.autonomy == "auto" and not settings.refund.auto_limit:
        yield "warning", "No refund runs alone until you set auto_limit under [refund]."
    if library := pages(home):
        yield "ok", f"Questions are answered from {len(library.read):,} files in {settings.support.sources}."
        for why, names in library.skipped.items():
            yield "warning", f"{names[0]} is not read. {why}"


def check_portal(home: Connectors) -> Remarks:
    settings, policy = home.settings, home.settings.refund
    if not (portal := settings.portal):
        return
    yield "ok", f"`membrane serve` serves it, and links lead to {portal.page}."
    address, alone = urlsplit(portal.url), settings.autonomy in ("earned", "auto")
    uncapped = " or ".join(sorted(policy.auto_limit.keys() - policy.customer_limit.keys()))
    warnings = {
        "It is closed at the shadow level, since nothing would be done.": settings.autonomy == "shadow",
        "Its links would travel unencrypted. Give it an https:// address.": (
            address.scheme == "http" and address.hostname not in LOOPBACK
        ),
        "No customer gets a link until you add [smtp].": not settings.smtp,
        f"Nothing caps one customer's refunds in {uncapped}. Set customer_limit under [refund].": alone and uncapped,
        "It can't say where goods go back to. Set return_address under [refund].": not policy.return_address,
        f"The policy has no clause {portal.withdrawal_clause}, so a person sets every withdrawal's terms.": (
            portal.withdrawal and portal.withdrawal_clause not in policy.clauses
        ),
    }
    yield from (("warning", text) for text, applies in warnings.items() if applies)


def check_orders(home: Connectors) -> Remarks:
    from membrane.tools.refund.sources.sql import SqlSource

    if _is_unused(home):
        return
    name = connect.source_name(home)
    source = connect.source(home, name)
    if isinstance(source, SqlSource):
        warnings = source.ping()
        yield "ok", "The query runs, and gives the columns that are needed."
        yield from (("warning", f"{_NOT_ALONE} {why}") for why in warnings)
    elif name == "shopify":
        from membrane.tools.refund.shopify import checks

        yield from checks.of_orders(connect.shopify(home), home.settings.refund)
    elif name == "woocommerce":
        from membrane.tools.refund.woocommerce.checks import of_orders

        yield from of_orders(connect.woocommerce(home))
    else:
        export = _export(home)
        yield "ok", f"{export.orders:,} orders in {export.path}."
        yield from export.reading
        if problems := export.problems:
            yield "warning", f"Requests about {len(problems):,} of them will go to a person. The first is {problems[0]}"
        if export.refunds_unknown:
            some = f"Nothing runs alone for {export.held:,} of them. For the first:"
            is_some = export.known and export.held < export.readable
            yield "warning", f"{some if is_some else _NOT_ALONE} {export.refunds_unknown}"
        if export.relayed:
            yield "warning", f"{export.relayed:,} of them have a marketplace's relay address. {_RELAYED}"
        if export.bare_tax:
            yield "warning", f"{export.bare_tax:,} of them have tax added, {_BARE_TAX} {_tax_remedy(export.known)}"


def _tax_remedy(known: "Known | None") -> str:
    """Naming one column of a known export would switch its layout off."""
    if not known:
        return "Name a column as line_tax under [orders.columns], or at least set shipping_tax under [orders]."
    if headings := known.columns.get("line_tax"):
        return f"Add the column {headings[0]!r} to the export, or at least set shipping_tax under [orders]."
    return "Setting shipping_tax under [orders] settles some of them."


@dataclass
class _Export:
    path: Path
    orders: int = 0
    readable: int = 0
    by_stripe: int = 0
    bare_tax: int = 0  # Orders that give only the sum of their tax.
    refunds_unknown: str = ""
    held: int = 0  # Orders that have such a doubt.
    relayed: int = 0
    known: "Known | None" = None
    reading: list[tuple[Health, str]] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)

    def count(self, order: Order | UnreadableOrder) -> None:
        self.orders += 1
        if isinstance(order, UnreadableOrder):
            self.problems.append(f"{order.number}: {order.problem}")
            return
        self.readable += 1
        self.by_stripe += was_paid_at_stripe(order)
        if problem := discrepancy(order):
            self.problems.append(f"{order.number}: {problem}")
        elif added_tax(order) and not is_described(order):
            self.bare_tax += 1
        if order.refunds_unknown:
            self.held += 1
            self.refunds_unknown = self.refunds_unknown or order.refunds_unknown
        if self.known and self.known.relay and order.email.endswith(self.known.relay):
            self.relayed += 1


def _export(home: Connectors) -> _Export:
    from membrane.tools.refund.exports import open_export
    from membrane.tools.refund.exports.layouts import KNOWN

    def read() -> _Export:
        export = _Export(home.folder / connect.source_name(home).removeprefix("file:"))
        with open_export(export.path, home.settings.orders, home.settings.shop.timezone) as spool:
            export.known = KNOWN.get(spool.table.known or "")
            export.reading = [("ok", text) for text in spool.table.described()]
            for order in spool.orders():
                export.count(order)
        return export

    return home.once("checked export", read)


def check_photos(home: Connectors) -> Remarks:
    if not (extras.has("photos") or _is_unused(home)):
        yield "warning", f"A customer's photo is listed by its name alone. {extras.needs('photos', 'Keeping it')}"


def check_model(home: Connectors) -> Remarks:
    if home.model_name is None:
        yield "ok", "None is set, so a person decides free text. To change that, set small under [models]."
    if not (extras.has("embedded") or _is_unused(home)):
        feature = (
            "Choosing examples and passages by meaning" if home.model_name else "Suggesting a clause for free text"
        )
        yield "ok", extras.needs("embedded", feature)
    if home.model_name is None:
        return
    from membrane.judges.trial import try_model

    text = "The mug arrived broken, and I would like a refund."
    request = Request(id="1", sender="", channel="form", verified=False, received_at=home.db.now(), text=text)
    mug = Line(sku="MUG", name="Mug", quantity=1, price=1)
    order = Order(number="1", email="", currency="USD", lines=(mug,), subtotal=1, total=1)
    view, policy = View(orders=(reading.as_seen(order, home.db.now()),)), home.settings.refund
    question = reading.question([request], view, policy)
    models = home.settings.models
    for name in sorted(models.only.keys() - {models.small, models.strong, *home.model_names}):
        yield "warning", f"[models.only] names {name}, which is not in use. Write it as in small or strong."
    for name in home.model_names:
        yield from try_model(name, models, home.environ, question)


def check_payer(home: Connectors) -> Remarks:
    payers = connect.payers(home)
    if home.settings.stripe:
        from membrane.tools.refund.stripe import StripePayer

        next(payer for payer in payers if isinstance(payer, StripePayer)).ping()
        yield "ok", "Stripe accepts the key."
    if home.settings.shopify:
        from membrane.tools.refund.shopify import checks

        yield from checks.of_changes(connect.shopify(home), home.settings.refund)
    if home.settings.woocommerce:
        from membrane.tools.refund.woocommerce.checks import of_changes

        yield from of_changes(connect.woocommerce(home))
    if not (home.settings.stripe or home.settings.shopify or home.settings.woocommerce):
        yield "ok", "Refunds go on the payout list, for finance to pay."
        return
    with suppress(ConfigError):  # The check of the orders has said so.
        if connect.source_name(home).startswith("file:"):
            yield _shares(_export(home), stripe=bool(home.settings.stripe))


def _shares(export: _Export, *, stripe: bool) -> tuple[Health, str]:
    by_stripe = export.by_stripe * stripe
    rest = export.readable - by_stripe
    text = f"Of the export's orders, Stripe would take {by_stripe:,}, and the payout list {rest:,}."
    why = (
        "Stripe needs a Payment Reference like pi_…, ch_… or py_…, and a store pays only orders that are read from it."
    )
    return ("warning", f"{text} {why}") if rest else ("ok", text)
