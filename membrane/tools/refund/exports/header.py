"""Which column holds what."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import islice

from membrane.errors import ConfigError
from membrane.state.refund.export_format import ExportFormat
from membrane.tools.refund.exports.layouts import KNOWN, UNUSABLE, Known, Unusable

# Shopify's pairs of columns for each rate of tax: its name, which holds the percentage, and its amount.
RATES = tuple((f"Tax {n} Name", f"Tax {n} Value") for n in range(1, 11))

_ROWS_SEARCHED = 50
UNMAPPED = "unmapped:"  # Before the heading of a column that nothing reads, but that seems to hold refunds.
_REFUND = re.compile("refund|erstatt|rembours|reembols|rimbors|terugbeta|credited|returned")
_NO_SUM = re.compile("date|reason|note|status|policy|id$|at$|by$|qty|quantity|tax|shipping")

# One of each group must be there, unless the configuration says that it isn't. Without them an order would
# pass for paid, shipped or untouched. Any other missing figure shows as an order that doesn't add up.
_NEEDED = (
    ("order",),
    ("email",),
    ("total",),
    ("price",),
    ("quantity",),
    ("sku", "product"),
    ("currency",),
    ("status",),
    ("refunded", "status"),
    ("fulfilled_at", "delivered_at"),
)


@lru_cache(maxsize=4096)
def word(text: str) -> str:
    """The same for every letter case, spacing and punctuation of a heading or a keyword."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", text).casefold()))


def find_header(rows: Iterable[Sequence[object]], layout: ExportFormat) -> tuple[int, int]:
    """How many headings the best of the first rows has, and how many rows stand above it."""
    headings = {word(heading) for _, heading in layout.columns if heading}
    scores = []
    for row in islice(rows, _ROWS_SEARCHED):
        words = {word(str(cell)) for cell in row}
        report = _report(words, layout)
        scores.append(max(len(words & headings), len(report.marks) if report else 0))
    return (max(scores), scores.index(max(scores))) if scores else (0, 0)


def recognised(header: Sequence[object], layout: ExportFormat, place: str) -> str | None:
    """The key in `KNOWN` of the export that has this header. Raises `ConfigError` if it is one that can't be used."""
    report = _report({word(str(cell)) for cell in header}, layout)
    if isinstance(report, Unusable):
        raise ConfigError(f"{place} looks like {report.name}. {report.why}")
    return next((key for key, known in KNOWN.items() if known is report), None)


def _report(words: set[str], layout: ExportFormat) -> Known | Unusable | None:
    """None for Shopify's export, and if the home names any column itself, unless no mapping can read the report."""
    columns = layout.columns
    reports: list[Known | Unusable] = [*KNOWN.values(), *UNUSABLE]
    if columns.model_fields_set or {word(columns.order), word(columns.price)} <= words:
        reports = [each for each in KNOWN.values() if each.defies_a_mapping]
    return next((report for report in reports if words.issuperset(map(word, report.marks))), None)


def positions(header: Sequence[object], layout: ExportFormat, place: str) -> dict[str, int]:
    """Where each column that matters stands: by its field's name, or by its heading if it is one of `RATES`."""
    words = [word(str(cell)) for cell in header]
    headings = dict(layout.columns)
    found = {name: words.index(word(h)) for name, h in headings.items() if h and word(h) in words}
    if twice := [headings[name] for name, at in found.items() if words.count(words[at]) > 1]:
        raise ConfigError(f"{place} has two columns called {twice[0]!r}. Rename or delete one.")

    excused = {name for name, heading in headings.items() if not heading}
    excused |= {"currency"} if layout.currency else set()
    missing = [name for name in layout.columns.model_fields_set - excused if name not in found]
    missing += [names[0] for names in _NEEDED if names[0] not in excused and not found.keys() & names]
    if missing:
        wanted = ", ".join(f"{headings[name]!r} ({name})" for name in sorted(set(missing)))
        raise ConfigError(
            f"{place} has no column {wanted}. If this is not Shopify's export, name your own columns under "
            f'[orders.columns] in membrane.toml, like {min(missing)} = "Its heading".'
        )
    if "refunded" not in found:
        likely = [at for at, each in enumerate(words) if _REFUND.search(each) and at not in found.values()]
        likely = [at for at in likely if "refunded" not in excused or not _NO_SUM.search(words[at])]
        for at in sorted(likely, key=lambda at: bool(_NO_SUM.search(words[at])))[:1]:
            found[f"{UNMAPPED}{str(header[at]).strip():.80}"] = at
    return found | {h: words.index(word(h)) for pair in RATES for h in pair if word(h) in words}


def why_refunds_are_unknown(columns: Collection[str], layout: ExportFormat) -> str:
    """What to tell a person if no column gives refunds, and nobody has said so. `columns` are from `positions`."""
    if "refunded" in columns or not layout.columns.refunded:
        return ""
    likely = [name.removeprefix(UNMAPPED) for name in columns if name.startswith(UNMAPPED)]
    name_it = f'If {likely[0]!r} is that column, set refunded = "{likely[0]}"' if likely else "Name it as refunded"
    return (
        "The orders have no column for refunds, so any of them may have been refunded already. "
        f'{name_it} under [orders.columns] in membrane.toml. If there is none, set refunded = "" there.'
    )


def unread_refund(cells: Mapping[str, object]) -> str:
    """What to tell a person if the export is said to have no column for refunds, and yet this row seems to show one."""
    for name, cell in cells.items():
        if name.startswith(UNMAPPED) and re.search("[1-9]", str(cell)):
            heading = name.removeprefix(UNMAPPED)
            return (
                f"This order has {str(cell)[:40]!r} under {heading!r}, which is not read. If it holds refunds, "
                f'set refunded = "{heading}" under [orders.columns] in membrane.toml.'
            )
    return ""
