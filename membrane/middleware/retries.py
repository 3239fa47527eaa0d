"""Has a tool that is retried go on with its sub-agent, where LangGraph would begin a new one.

A new sub-agent would make its guarded calls a second time, and would not get the answer to a question of the first.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from membrane.middleware.arguments import plain
from membrane.middleware.interception import Invocation
from membrane.middleware.places import TRIES, Place
from membrane.middleware.runs import AgentRun, Tries
from membrane.nodes.internals import keys
from membrane.state.base import Json, digest


def as_one_try(invocation: Invocation, place: Place) -> Invocation:
    """An unguarded call of a model's, set to take up whichever sub-agents an earlier try has begun.

    LangGraph numbers the sub-agents of a step, and keeps the checkpoints of each under its number.
    """
    pad = invocation.config["configurable"].get(keys.CONFIG_KEY_SCRATCHPAD)
    if not (pad and place.call_id):
        return invocation
    key = digest([place.info.checkpoint_ns, place.call_id, plain(invocation.arguments)])
    tries = place.run.tries.setdefault(key, Tries(place.top_message, place.top.tool_call["id"] or ""))
    if tries.error and tries.call in place.run.without_checkpoints:
        raise tries.error

    @contextmanager
    def watched() -> Iterator[None]:
        tries.error, tries.was_cut_short = None, False
        try:
            with tries.watching():
                yield
        except Exception as error:
            tries.error = error if tries.was_cut_short else None
            raise

    return replace(invocation.with_settings({**_going_on(tries, pad), TRIES: tries}), watched=watched)


def as_one_try_of_its_node(given: Json) -> Json:
    """What an agent that is a node must add to its `configurable`, in case a `RetryPolicy` runs that node again."""
    pad, runtime = given.get(keys.CONFIG_KEY_SCRATCHPAD), given.get(keys.CONFIG_KEY_RUNTIME)
    if not (pad and runtime and runtime.execution_info):
        return {}
    run, step = AgentRun.of(runtime.stream_writer), runtime.execution_info
    tries, attempt = run.node_tries.get(step.task_id) or (Tries("", ""), 0)
    run.node_tries[step.task_id] = tries, step.node_attempt
    return _going_on(tries, pad) if attempt != step.node_attempt else {}


def _going_on(tries: Tries, pad: Any) -> Json:
    """Settings under which the sub-agents that are begun next get the numbers of the last try's, and resume."""
    earlier = tries.sub_agents[::-1]

    def next_number() -> int:
        if earlier:
            return earlier.pop()
        tries.sub_agents.append(number := int(pad.subgraph_counter()))
        return number

    values = {keys.CONFIG_KEY_SCRATCHPAD: replace(pad, subgraph_counter=next_number)}
    return values | {keys.CONFIG_KEY_RESUMING: True} if earlier else values
