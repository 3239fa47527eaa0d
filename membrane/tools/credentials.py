"""A secret that is made for one granted action, and is kept nowhere."""

import logging
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Any

from membrane.errors import Outage
from membrane.state.proposal import Effect
from membrane.tools.awaiting import finished
from membrane.tools.tiers import Declined, Uncertain

log = logging.getLogger(__name__)


@contextmanager
def minted(mint: Callable[..., object] | None, effect: Effect) -> Iterator[str | None]:
    """`mint` gives the secret, or a context manager that revokes it afterwards."""
    if mint is None:
        yield None
        return
    revoking = ExitStack()
    try:
        made = finished(mint(effect.id, **effect.action.args))
        secret = revoking.enter_context(made) if isinstance(made, AbstractContextManager) else made
        if not (secret and isinstance(secret, str)):
            raise TypeError("it gave no text")
    except Declined:
        raise
    except Exception as error:
        raise Outage(f"No credential could be made for {effect.action.tool}, so it was not tried: {error}") from None
    try:
        yield secret
    except Exception as error:
        kind = next((kind for kind in (Outage, Declined) if isinstance(error, kind)), Uncertain)
        raise kind(without(secret, str(error) or type(error).__name__)) from None
    finally:
        try:
            revoking.close()
        except Exception as error:  # What the action did still counts.
            log.warning("Case %s: a credential was not revoked: %s", effect.case, without(secret, str(error)))


def without(secret: str | None, value: Any) -> Any:
    """Plain JSON, with the secret masked at any depth."""
    if isinstance(value, dict):
        return {without(secret, key): without(secret, item) for key, item in value.items()}
    if isinstance(value, list):
        return [without(secret, item) for item in value]
    return value.replace(secret, "[secret]") if secret and isinstance(value, str) else value
