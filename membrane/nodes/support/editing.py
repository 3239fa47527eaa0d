"""A support case has the refund desk's terms. Its card also shows what was looked up."""

from membrane.nodes.case_file import CaseFile
from membrane.nodes.refund.editing import ShopEditor
from membrane.state.base import Json
from membrane.state.proposal import Change
from membrane.tools.support.tools import EARLIER_CASES, GET_ORDER


class SupportEditor(ShopEditor):
    def context(self, case: CaseFile) -> list[Change]:
        """The last look at each order and at the earlier cases, if the loop or the dossier took one."""
        rows = {}
        for fact in case.notes("fact"):
            if fact["tool"] == GET_ORDER:
                rows[f"Order {fact['value']['order']}"] = _order(fact["value"])
            elif fact["tool"] == EARLIER_CASES:
                cases = [" ".join(filter(None, earlier.values())) for earlier in fact["value"]]
                rows["Earlier cases"] = "; ".join(cases) or "None"
        return [Change(what=what, after=text) for what, text in rows.items()] or super().context(case)

    def unattended(self) -> list[str]:
        return ["reply", "change_address", *super().unattended()]


def _order(read: Json) -> str:
    if read.get("unreadable"):
        return "It can't be read."
    parts = [
        f"{read['total']}, {'paid' if read['paid'] else 'not paid'}",
        ", ".join(f"{item['quantity']} × {item['name']}" for item in read["items"]),
        f"shipped {read['shipped']}" if read["shipped"] else "not shipped",
        *(f"{amount} refunded ({state})" for state, amount in read["refunds"].items()),
        *(flag for flag in ("cancelled", "disputed") if read[flag]),
    ]
    return "; ".join(parts)
