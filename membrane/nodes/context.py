"""What a run's context may say. It gives no right, and can only make the level of autonomy stricter."""

from typing import Annotated

from langgraph.config import get_config
from langgraph.runtime import Runtime
from pydantic import ValidationError

from membrane.errors import InputError
from membrane.state.base import Frozen, Text, explain
from membrane.state.case import Autonomy
from membrane.state.fields import any_case
from membrane.state.graph import Context

# A server copies a run's `configurable` into its context, with these keys of LangGraph's own.
_LANGGRAPHS = ("__", "x-", "langgraph_", "checkpoint_")
_IDS = {"thread_id", "run_id", "assistant_id", "graph_id", "cron_id", "user_id"}


class RunContext(Frozen):
    by: Text | None = None
    autonomy: Annotated[Autonomy, any_case] = "auto"


def asked_for(runtime: Runtime[Context]) -> RunContext:
    """An unknown key is refused, since it may be a misspelt wish for less autonomy."""
    try:
        given = dict(runtime.context or {})
        given["autonomy"] = given.get("autonomy") or get_config()["configurable"].get("autonomy")  # As on a server.
        return RunContext.model_validate(
            {k: v for k, v in given.items() if v not in (None, "") and k not in _IDS and not k.startswith(_LANGGRAPHS)}
        )
    except ValidationError as error:
        raise InputError(f"The run's context can't be used. {explain(error, RunContext)}") from None
    except (AttributeError, TypeError, ValueError):
        raise InputError('A run\'s context must be an object, such as {"autonomy": "shadow"}.') from None
