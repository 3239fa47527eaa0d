"""An order of a known export. Its rows are restated as plain ones, and what they leave open is kept for a person."""

import re
from dataclasses import dataclass, field
from decimal import Decimal

from membrane.errors import InputError
from membrane.state.refund.export_format import Columns
from membrane.state.refund.order import Order, UnreadableOrder
from membrane.tools.refund.exports.header import word
from membrane.tools.refund.exports.layouts import Known
from membrane.tools.refund.exports.order_rows import SURPLUS, OrderRows, Row, text_of

_GOODS = {"listing", "sku", "product"}
_SUMS = {"shipping", "tax", "marketplace_tax", "tax_in_total", "total"}  # Of the whole order, on its summary row.
_REFUND = re.compile(r"(?:^|;)amount:-?(\d{1,15}(?:\.\d{1,20})?)\|")  # As in "amount:5.00|reason:…;amount:…".
_SIGNS = {"£": "GBP", "€": "EUR", "US$": "USD", "AU$": "AUD", "C$": "CAD"}
_AROUND_A_SIGN = re.compile(r"[\d\s.,'-]")


@dataclass
class KnownRows(OrderRows):
    known: Known = field(kw_only=True)

    def read(self) -> Order | UnreadableOrder:
        # A marketplace writes a remark in place of an address that it withholds.
        self.rows = [
            (at, {name: cell for name, cell in cells.items() if name != "email" or "@" in str(cell)})
            for at, cells in self.rows
        ]
        return super().read()

    def _at(self, row: Row, name: str) -> str:
        return super()._at(row, name if name in Columns.model_fields else self.known.columns.get(name, (name,))[0])

    def _shows_refund(self) -> bool:
        return super()._shows_refund() or any("refund_list" in cells for _, cells in self.rows)

    def _without_overlap(self, number: str) -> Order:
        if not any("email" in cells for _, cells in self.rows):
            raise InputError(f"{self._at(self.rows[0], 'email')} has no address, so nothing shows whose order it is.")
        if self.known.has_summary_rows:
            self.rows = self._without_summary()
        if "status" not in self.columns:
            status = "paid" if self._has_paid_date() else "unpaid"
            self.rows = [(at, cells | {"status": status}) for at, cells in self.rows]
            self.columns = self.columns | {"status"}
        self.rows = [(row[0], row[1] | self._restated(row)) for row in self.rows]
        order = super()._without_overlap(number)
        doubts = " ".join(filter(None, self._doubts(order)))
        # A discount that the lines don't show may have been shared by unit, whatever the price's heading.
        return order.model_copy(update={"refunds_unknown": doubts, "may_share_by_unit": bool(order.discount)})

    def _without_summary(self) -> list[Row]:
        """The lines, each with what the summary says of the order. Its price and quantity only sum theirs."""
        lines = [row for row in self.rows if row[1].keys() & _GOODS]
        summaries = [row for row in self.rows if not row[1].keys() & _GOODS]
        if not summaries:
            return lines
        at, summary = summaries[0]
        if not lines:
            raise InputError(f"{self.place}, row {at} sums an order up, but none of its lines is there.")
        if other := next((row for row in summaries if row[1] != summary), None):
            raise InputError(f"{self.place}, row {other[0]} sums the same order up as row {at}, but differently.")
        shared = {name: cell for name, cell in summary.items() if name not in ("price", "quantity")}
        are_dated = any("fulfilled_at" in cells for _, cells in lines)
        restated = []
        for at, cells in lines:
            own = {name: cell for name, cell in cells.items() if name not in _SUMS}
            if are_dated and "fulfilled_at" not in own:
                own["line_status"] = "unshipped"
            restated.append((at, shared | own))
        return restated

    def _restated(self, row: Row) -> dict[str, object]:
        """The cells that a plain table would have in place of this row's."""
        cells = row[1]
        plain: dict[str, object] = {}
        if SURPLUS in cells:  # Its cells are shifted, which the plain reading reports.
            return plain
        if "variant" in cells and "product" in cells:
            plain["product"] = f"{text_of(cells['product'])} - {text_of(cells['variant']).strip('[]')}"
        if "refund_list" in cells:
            plain["refunded"] = self._need("refund_list", _sum_of_refunds, row)
        if self.known.price_is_for_line:
            units = self._need("quantity", self._count, row)
            plain["price"] = self._need("price", self.spelling.number, row) / (units or 1)
        if self.known.signs_name_currency and "total" in cells:
            plain["currency"] = self._need("total", self._currency_of, row)
        # The marketplace kept that tax, so it is not the shop's to pay back. If the total lacks it, it won't add up.
        kept = self._get("marketplace_tax", self.spelling.number, row)
        if kept and "total" in cells and word(str(cells.get("tax_in_total", ""))) != "no":
            plain["total"] = self._need("total", self.spelling.number, row) - kept
        return plain

    def _currency_of(self, amount: object) -> str:
        sign = _AROUND_A_SIGN.sub("", str(amount))
        if re.fullmatch("[A-Z]{3}", sign):
            return sign
        if currency := _SIGNS.get(sign) or self.layout.currency:
            return currency
        if sign == "$":  # Every other dollar has its country's letters.
            return "USD"
        raise InputError(f'{amount!r:.80} names no currency. Set one under [orders], like currency = "USD"')

    def _has_paid_date(self) -> bool:
        return any("paid_at" in cells for _, cells in self.rows)

    def _is_paid(self, status: str) -> bool:
        """`processing` is paid if it has a date of payment. With no such column it is taken to be, under a doubt."""
        if status != "processing" or "paid_at" not in self.known.columns or self._is_paid_on_delivery():
            return super()._is_paid(status)
        return self._has_paid_date() or "paid_at" not in self.columns

    def _doubts(self, order: Order) -> list[str]:
        known, doubts = self.known, [self.known.blind_spot]
        if not self.columns & {"refunded", "refund_list"} and not known.blind_spot:
            heading = (known.columns.get("refunded") or known.columns["refund_list"])[0]
            doubts.append(
                f"The export has no column {heading!r}, so this order may have been refunded already. "
                "Export it again with that column."
            )
        if kept := self._get("marketplace_tax", self._money):
            doubts.append(f"No amount here includes the {order.money(kept)} of tax that the marketplace collected.")
        status = word(text_of(self._need("status", str)))
        if status == "processing" and order.paid and not (self._has_paid_date() or super()._is_paid(status)):
            doubts.append(
                "The export doesn't show whether an order that is being processed has been paid. Add the column "
                f"{known.columns['paid_at'][0]!r} to it. Or, if the shop takes no cash on "
                'delivery, set paid_statuses = ["processing"] under [orders].'
            )
        if order.discount and order.discount == order.shipping:
            doubts.append(
                "The export doesn't show whether the discount came off the goods, as this amount takes it to, or was "
                "free shipping. Look the order up in the shop before you approve."
            )
        return doubts


def _sum_of_refunds(cell: object) -> Decimal:
    if not (amounts := _REFUND.findall(str(cell))):
        raise InputError(f"{cell!r:.80} is not a list of refunds")
    return sum(map(Decimal, amounts), Decimal())
