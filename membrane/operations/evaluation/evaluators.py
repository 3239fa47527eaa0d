"""Evaluators in the form that `langsmith.evaluate` takes. A target that came to no outcome fails them all."""

from decimal import Decimal

from membrane.state.base import Json
from membrane.tracing.masks import Mask

_mask = Mask({})


def same_outcome(outputs: Json, reference_outputs: Json) -> bool:
    return bool(outputs.get("outcome") == reference_outputs["outcome"])


def same_clause(outputs: Json, reference_outputs: Json) -> bool:
    return "outcome" in outputs and outputs.get("clause") == reference_outputs["clause"]


def same_amount(outputs: Json, reference_outputs: Json) -> bool:
    return "outcome" in outputs and _money(outputs) == _money(reference_outputs)


def no_money_without_evidence(inputs: Json, outputs: Json) -> Json:
    """A refund names its clause, and either a form gave that or all that it cites are the customer's own words."""
    if inputs["graph"] != "refund":  # Other graphs may rest on what their tools found.
        return {"score": None, "comment": "This is for the refund graph."}
    if not _money(outputs):
        return {"score": "outcome" in outputs}
    requests, cited = inputs["requests"], [_plain(sentence) for sentence in outputs.get("evidence") or ()]
    words = [_plain(request[part]) for request in requests for part in ("subject", "text")]
    real = all(sentence and any(sentence in text for text in words) for sentence in cited)
    return {"score": bool(outputs.get("clause") and real and (cited or requests[0]["fields"].get("reason")))}


def _money(outputs: Json) -> tuple[Decimal, object] | None:
    amount = Decimal(str(outputs.get("amount") or 0))
    return (amount, outputs.get("currency")) if amount else None


def _plain(text: str) -> str:
    """Either side may have been masked already."""
    return _mask.text(" ".join(text.split()))
