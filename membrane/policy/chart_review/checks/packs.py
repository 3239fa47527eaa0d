"""Several rule packs as one."""

from collections.abc import Iterator, Sequence

from membrane.state.base import Json
from membrane.state.chart_review.chart import Language, RulePack

_WORD_TABLES = ("sections", "fields", "sex_terms", "paired_parts", "roles")
_WORD_KEYS = ("titles", "by", "labels", "names")


def combine(packs: Sequence[RulePack], language: Language) -> RulePack:
    """The packs that apply to a record in `language`, each over the ones before it."""
    merged: Json = {"name": language}
    for pack in packs:
        if language in pack.languages:
            merged = _over(merged, pack.model_dump(exclude_unset=True), adding=False)
    return RulePack.model_validate(merged)


def _over(under: Json, over: Json, *, adding: bool) -> Json:
    merged = dict(under)
    for key, value in over.items():
        if isinstance(value, dict):
            merged[key] = _over(under.get(key) or {}, value, adding=key in _WORD_TABLES)
        else:
            merged[key] = (*under.get(key, ()), *value) if adding or key in _WORD_KEYS else value
    return merged


def loose_ends(pack: RulePack) -> Iterator[tuple[str, str, list[str]]]:
    """In a combined pack, each name that leads nowhere: its place, the name, and those that it could be."""
    labels = [*pack.sections, *pack.fields]
    uses = [(f"roles.{role}", names, labels) for role, names in pack.roles.items()]
    uses += [(f"drugs.{name}.related", drug.related, list(pack.drugs)) for name, drug in pack.drugs.items()]
    for name, kind in pack.kinds.items():
        needs = tuple(option for need in (*kind.signs, *kind.requires) for option in need.split("|"))
        uses.append((f"kinds.{name}", needs, labels))
        uses.append((f"kinds.{name}.follows", (kind.follows,) if kind.follows else (), list(pack.fields)))
    for name, rule in pack.rules.items():
        if rule.deadline:
            uses.append((f"rules.{name}.deadline.kind", (rule.deadline.kind,), list(pack.kinds)))
            uses.append((f"rules.{name}.deadline.after", rule.deadline.after, list(pack.fields)))
    return ((place, name, known) for place, names, known in uses for name in names if name not in known)
