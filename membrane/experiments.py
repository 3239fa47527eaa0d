"""For `langsmith.evaluate`: a target, its evaluators, and a data set that stays on this machine."""

import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from threading import Lock
from uuid import NAMESPACE_URL, uuid5

from langsmith import Client, tracing_context
from langsmith.schemas import Example

from membrane.bootstrap import Services
from membrane.errors import ConfigError
from membrane.operations.evaluation import evaluators, records
from membrane.operations.replay.rehearsal import Rehearsal
from membrane.state.base import Json
from membrane.tracing.masks import Mask

__all__ = ["EVALUATORS", "offline", "replaying"]

EVALUATORS = (
    evaluators.same_outcome,
    evaluators.same_clause,
    evaluators.same_amount,
    evaluators.no_money_without_evidence,
)


def offline(path: str | os.PathLike[str]) -> Json:
    """The arguments with which `evaluate` reads a file of `membrane export --format langsmith`, and sends nothing."""
    try:
        with Path(path).open(encoding="utf-8-sig") as file:
            data = [_example(json.loads(line)) for line in file if line.strip()]
    except OSError as error:
        raise ConfigError(f"{path} can't be read: {error.strerror}.") from None
    except (ValueError, KeyError, TypeError, RecursionError):
        raise ConfigError(f"{path} is no data set. Write one with `membrane export --format langsmith`.") from None
    if not data:
        raise ConfigError(f"{path} has no examples.")
    # Even when it uploads nothing, the usual client asks its server about itself.
    return {"data": data, "upload_runs": False, "client": Client(api_key="offline", auto_batch_tracing=False)}


@contextmanager
def replaying(
    home: str | os.PathLike[str] | None = None,
    *,
    policy: str | os.PathLike[str] | None = None,
    model: str | None = None,
) -> Iterator[Callable[[Json], Json]]:
    """A target that decides an example's case again, as `membrane replay` does, but with no person's help.

    An example is masked, so the case is read from `home`. What the target returns is masked too.
    """
    with (
        Services.open(home) as real,
        Rehearsal.of(real, real.home.under(Path(policy)) if policy else real.home, model=model) as rehearsal,
    ):
        if model:
            rehearsal.check_model()
        mask, one_at_a_time = Mask(real.environ), Lock()

        def replay(inputs: Json) -> Json:
            with one_at_a_time, tracing_context(enabled=False):
                outputs: Json = mask(_unaided(real, rehearsal, inputs["case"]))
            return outputs

        yield replay


def _unaided(real: Services, rehearsal: Rehearsal, case_id: str) -> Json:
    """The last decision before a person had a say."""
    with real.db.read() as tx:
        case, rulings = tx.cases.get(case_id), records.rulings(tx.cases.events(case_id))
    if not real.may_export(case.graph) or not rulings:
        return {"lacking": "a decision that may be exported"}
    last = max((at for at, ruling in enumerate(rulings) if not (ruling.answer or ruling.referral)), default=0)
    replayed = next(islice(rehearsal.replay([case]), last, None))
    if replayed.now is None:
        return {"lacking": replayed.lacking}
    with rehearsal.db.read() as tx:
        proposal, _ = tx.proposals.current(tx.cases.get(case_id)) or (None, None)
    return records.outputs(replayed.now, proposal)


def _example(line: Json) -> Example:
    fields = {name: line[name] for name in ("inputs", "outputs", "metadata")}
    return Example(id=uuid5(NAMESPACE_URL, str(line["inputs"]["case"])), **fields)
