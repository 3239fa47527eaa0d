"""Has a tool that is retried go on with its sub-agent, where LangGraph would begin a new one.

A new sub-agent would make its guarded calls a second time, and would not get the answer to a question of the first.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from membrane.middleware.arguments import plain
from membrane.middleware.interception import Invocation
from membrane.middleware.places import TRIES, Place
from membrane.middleware.runs import Tries
from membrane.nodes.internals import keys
from membrane.state.base import digest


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
    earlier = tries.sub_agents[::-1]

    def next_number() -> int:
        if earlier:
            return earlier.pop()
        tries.sub_agents.append(number := int(pad.subgraph_counter()))
        return number

    @contextmanager
    def watched() -> Iterator[None]:
        tries.error, tries.was_cut_short = None, False
        try:
            with tries.watching():
                yield
        except Exception as error:
            tries.error = error if tries.was_cut_short else None
            raise

    values = {keys.CONFIG_KEY_SCRATCHPAD: replace(pad, subgraph_counter=next_number), TRIES: tries}
    if earlier:
        values[keys.CONFIG_KEY_RESUMING] = True
    return replace(invocation.with_settings(values), watched=watched)
