"""Puts examples into a LangSmith data set that the operator has named."""

from collections.abc import Iterable, Mapping
from contextlib import closing
from itertools import islice
from uuid import uuid5

from langsmith import Client
from langsmith.utils import LangSmithError, LangSmithNotFoundError

from membrane.errors import ConfigError, Outage
from membrane.state.base import Json
from membrane.tracing.masks import Mask

_AT_ONCE = 500


def upload(name: str, examples: Iterable[Json], environ: Mapping[str, str]) -> int:
    """Makes the data set if need be, and adds the cases that it lacks. Returns how many."""
    url, key, workspace = (
        (environ.get(f"LANGSMITH_{part}") or environ.get(f"LANGCHAIN_{part}", "")).strip() or None
        for part in ("ENDPOINT", "API_KEY", "WORKSPACE_ID")
    )
    if not key:
        raise ConfigError("--upload needs LANGSMITH_API_KEY in the environment.")
    try:
        with closing(Client(url, api_key=key, workspace_id=workspace, auto_batch_tracing=False)) as client:
            return _add(client, name, examples)
    except (LangSmithError, OSError, ValueError) as error:
        cause = Mask(environ, identifiers=False).text(" ".join(str(error).split()))[:300]
        raise Outage(f"LangSmith did not take the data set, and the same command carries on. {cause}") from None


def _add(client: Client, name: str, examples: Iterable[Json]) -> int:
    try:
        dataset = client.read_dataset(dataset_name=name).id
    except LangSmithNotFoundError:
        dataset = client.create_dataset(name, description="Cases from Membrane.").id
    there = {example.id for example in client.list_examples(dataset_id=dataset)}
    new = (
        {"id": id_, "inputs": each["inputs"], "reference_outputs": each["outputs"], "metadata": each["metadata"]}
        for each in examples
        if (id_ := uuid5(dataset, each["metadata"]["case"])) not in there
    )
    added = 0
    while batch := list(islice(new, _AT_ONCE)):
        client.create_examples(dataset_id=dataset, examples=batch)
        added += len(batch)
    return added
