"""A page shows an outline in place of a result's text, if the result has `claims` or `passages`."""

from pydantic import ValidationError

from membrane.state.research.notes import Outline


def outline_of(result: object) -> Outline | None:
    if not (isinstance(result, dict) and result.keys() & {"claims", "passages"}):
        return None
    try:
        return Outline.model_validate(result)
    except ValidationError:  # Some tool's own result has such a key.
        return None
