"""Where each field stands in a known export."""

from collections.abc import Sequence

from membrane.errors import ConfigError
from membrane.state.refund.export_format import Columns, ExportFormat
from membrane.tools.refund.exports.header import word
from membrane.tools.refund.exports.layouts import Known

# One of each group must be there, if the report has any. Without another column, orders wait for a person.
_NEEDED = (
    ("order",),
    ("email",),
    ("total",),
    ("price",),
    ("quantity",),
    ("product",),
    ("status",),
    ("status", "paid_at"),
    ("fulfilled_at", "fulfillment_status"),
)


def known_positions(header: Sequence[str], known: Known, settings: ExportFormat, place: str) -> dict[str, int]:
    words = list(map(word, header))
    found = {}
    for name, headings in known.columns.items():
        if heading := next((heading for heading in headings if word(heading) in words), None):
            if words.count(word(heading)) > 1:
                raise ConfigError(f"{place} has two columns called {heading!r}. Rename or delete one.")
            found[name] = words.index(word(heading))

    lacking = [[name for name in names if name in known.columns] for names in _NEEDED if not found.keys() & names]
    if missing := dict.fromkeys(repr(known.columns[names[0]][0]) for names in lacking if names):
        raise ConfigError(
            f"{place} looks like {known.name}, but has no column {', '.join(missing)}. Export it again with "
            "every usual column, or name all of your own under [orders.columns] in membrane.toml."
        )
    if not ("currency" in found or settings.currency or known.signs_name_currency):
        raise ConfigError(
            f"{place} looks like {known.name}, but names no currency. Add the column {known.columns['currency'][0]!r} "
            'to the export. Or, if the shop sells in only one, set it under [orders], like currency = "USD".'
        )
    return found


def as_mapped(header: Sequence[str], found: dict[str, int], known: Known, settings: ExportFormat) -> ExportFormat:
    """The settings, as if the home had named these columns itself."""
    columns = Columns(**{name: header[found[name]].strip() if name in found else "" for name in Columns.model_fields})
    includes_tax = False if known.prices_are_net else settings.prices_include_tax
    return settings.model_copy(update={"columns": columns, "prices_include_tax": includes_tax})
