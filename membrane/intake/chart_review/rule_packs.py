"""Rule packs for chart review, from their TOML files."""

import tomllib
from collections.abc import Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import get_args

from pydantic import ValidationError

from membrane.errors import ConfigError
from membrane.policy.chart_review.checks.packs import combine, loose_ends
from membrane.policy.chart_review.checks.rules import BUILT_IN
from membrane.state.base import explain
from membrane.state.chart_review.chart import Language, RulePack

SHIPPED = tuple(Path(__file__).parents[2] / "starter/rules" / name for name in ("general.toml", "china.toml"))

_MAX_BYTES = 10**6


def load_packs(paths: Sequence[Path]) -> tuple[RulePack, ...]:
    """In order. A pack may use the names that those before it define."""
    packs: list[RulePack] = []
    for path in paths:
        packs.append(_read(path))
        for language in get_args(Language):
            _verify(path, combine(packs, language))
    return tuple(packs)


def _read(path: Path) -> RulePack:
    try:
        if path.stat().st_size > _MAX_BYTES:
            raise ConfigError(f"{path} is over {_MAX_BYTES // 10**6} MB.")
        return RulePack.model_validate({"name": path.stem} | tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except ValidationError as error:
        raise ConfigError(f"{path}: {explain(error, RulePack)}") from None
    except UnicodeError:
        raise ConfigError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except (ValueError, RecursionError) as error:
        raise ConfigError(f"{path} is not valid TOML: {error}.") from None
    except OSError as error:
        raise ConfigError(f"{path} can't be read: {error.strerror}.") from None


def _verify(path: Path, pack: RulePack) -> None:
    for place, name, known in loose_ends(pack):
        raise ConfigError(f"{path}: {place} names {name!r}, which no pack so far defines.{_nearest(name, known)}")
    for name in pack.sections.keys() & pack.fields.keys():
        raise ConfigError(f"{path}: {name} is both a section and a field. Rename one.")
    for name, vital in pack.vitals.items():
        if not vital.scales:
            raise ConfigError(f"{path}: vitals.{name}.scales is missing.")
    for name, rule in pack.rules.items():
        if name not in BUILT_IN and not rule.deadline:
            others = [other for other in (*BUILT_IN, *pack.rules) if other != name]
            raise ConfigError(
                f"{path}: rules.{name} is no built-in rule, and has no deadline for every language "
                f"in this pack's `languages`.{_nearest(name, others)}"
            )
        if rule.enabled and not (rule.message and rule.suggestion):
            raise ConfigError(f"{path}: rules.{name} needs a message and a suggestion.")


def _nearest(name: str, known: Sequence[str]) -> str:
    return "".join(f" Did you mean {nearest}?" for nearest in get_close_matches(name, known, n=1))
