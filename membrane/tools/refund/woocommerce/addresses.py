"""How far an order's address can change. WooCommerce then works its tax out anew, by today's rates.

That changes the total of an order that is paid, so the change is made only where it provably gives the same.
"""

from decimal import Decimal

from membrane.state.base import Json
from membrane.state.refund.claims import Readdressing
from membrane.tools.refund.woocommerce.api import Api
from membrane.tools.refund.woocommerce.figures import charges_of, exact, minor
from membrane.tools.refund.woocommerce.orders import products_of

_NONE, _ALIKE = Decimal(), Decimal("0.01")  # Minor units.
_MOST_RATES = 100  # A shop with more has them by postcode, or from a service.


def readdressing_of(api: Api, order: Json) -> Readdressing:
    """An order with a state keeps it, and so its town too: no customer's word shows which state another town is in."""
    to, charges = order["shipping"], charges_of(order)
    if not to["address_1"] or order["refunds"]:
        return "never"
    if sum(charge.gross for charge in charges) != minor(order["total"], order["currency"]):
        return "never"
    if api.setting("general/woocommerce_calc_taxes") != "yes":
        is_as_it_was = not any(charge.tax for charge in charges)
    else:
        every = api.read_lately("taxes", per_page=_MOST_RATES)
        rates = [
            each for each in every if each["country"] in ("", to["country"]) and each["state"] in ("", to["state"])
        ]
        by_place = any(each["postcodes"] or each["cities"] for each in rates)
        is_by_its_address = api.setting("tax/woocommerce_tax_based_on") == "shipping" or all(
            order["billing"][name] == to[name] for name in ("country", "state")
        )
        is_known = len(every) < _MOST_RATES and is_by_its_address and not by_place
        is_as_it_was = is_known and _is_taxed_as_today(api, order, rates)
    return "never" if not is_as_it_was else "in_its_town" if to["state"] else "in_its_country"


def _is_taxed_as_today(api: Api, order: Json, rates: list[Json]) -> bool:
    """Whether each charge bears just the rates that it would be given now, and at what they come to now."""
    products, currency = products_of(api, order), order["currency"]
    classes = {item["tax_class"] or "standard" for item in order["line_items"]}
    if any(each["compound"] for each in rates) or (len(classes) > 1 and order["shipping_lines"]):
        return False
    for charge in charges_of(order):
        item, is_shipping = charge.shown, charge.kind == "shipping_lines"
        status = item.get("tax_status") or products.get(item.get("product_id", 0), {}).get("tax_status")
        kind = item.get("tax_class") or "standard"
        if is_shipping:
            named = api.setting("tax/woocommerce_shipping_tax_class")
            kind = next(iter(classes), "standard") if named == "inherit" else named or "standard"
        own = [each for each in rates if each["class"] == kind and (each["shipping"] or not is_shipping)]
        if status is None or charge.gross < 0 or len({each["priority"] for each in own}) < len(own):
            return False
        net = exact(item["total"], currency)
        due = {each["id"]: net * Decimal(each["rate"]) / 100 for each in own if status == "taxable"}
        borne = {each["id"]: exact(each["total"], currency) for each in item["taxes"]}
        if any(abs(due.get(rate, _NONE) - borne.get(rate, _NONE)) > _ALIKE for rate in due.keys() | borne.keys()):
            return False
    return True
