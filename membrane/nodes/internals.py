"""All that Membrane imports from LangGraph's private modules. `pyproject.toml` caps its version for that reason.

Three private methods are used besides: `ToolNode._wrap_tool_call` in `middleware/places.py`, and LangChain's
`BaseTool._parse_input` and `_filter_injected_args` in `middleware/arguments.py` and `interception.py`.
`runtime/compiling.py` also patches how a compiled graph reads its input, and `middleware/factories.py` has the server
that it runs in build a graph.
"""

from langgraph._internal import _constants as keys
from langgraph._internal._config import ensure_config
from langgraph.pregel.main import _build_server_info as build_server_info
from langgraph.pregel.main import _coerce_context as coerce_context

__all__ = ["build_server_info", "coerce_context", "ensure_config", "keys"]
