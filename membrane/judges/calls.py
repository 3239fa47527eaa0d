"""One call to a chat model: its deadline and retries, and whether an error is the answer's or the call's."""

import re
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Any

from langchain_core.exceptions import ContextOverflowError, ModelInvalidRequestError, ModelRefusalError
from langchain_core.messages import AIMessage
from tenacity import RetryCallState, Retrying, retry_if_exception, stop_after_attempt, stop_before_delay
from tenacity.wait import wait_exponential_jitter

from membrane.deadline import within
from membrane.errors import Outage, Throttled
from membrane.state.base import Json, Reason

CUT_OFF = Reason(code="cut_off", text="The model's answer was cut off.")
REFUSAL = Reason(code="model_refused", text="The model refused to answer.")
MALFORMED = Reason(code="malformed_output", text="The model's answer does not fit the schema.")
_TOO_LONG = Reason(code="model_rejected", text="The model's provider says that the request is too long for it.")

_LONGEST_REST = 3600  # Seconds. A provider that asks for more is tried once an hour.
_GOOGLES_DELAY = re.compile(r"retryDelay['\"]: ['\"]([\d.]+)s")  # It has this in the body, and no header.
_BAD_KEY = re.compile(r"API[ _]key", re.IGNORECASE)  # Google says so with a 400.
_NO_CREDIT = re.compile(r"credit balance|insufficient_quota")  # Anthropic's words, and OpenAI's.
_BACK_OFF = wait_exponential_jitter(0.5, max=8, jitter=0.25)


class Rejected(Outage):
    """The provider won't take the request as it is. Another setting may cure that."""


class Useless(Exception):
    """The model was reached, and its client raised over what it said."""

    def __init__(self, failure: Reason, raw: str, usage: Json) -> None:
        self.failure, self.raw = failure, raw
        self.input_tokens: int = usage.get("prompt_tokens") or usage.get("input_tokens") or 0
        self.output_tokens: int = usage.get("completion_tokens") or usage.get("output_tokens") or 0


@dataclass(frozen=True)
class Caller:
    seconds: float = 600  # For all tries together.
    retries: int = 0
    key: str = ""  # A provider's error can quote it.

    def __call__(self, call: Callable[[], Any]) -> Any:
        """Raises `Useless` or `Outage`."""
        ends = time.monotonic() + self.seconds
        retrying = Retrying(
            retry=retry_if_exception(_may_pass),
            stop=stop_after_attempt(self.retries + 1) | stop_before_delay(self.seconds),
            wait=_pause,
            reraise=True,
        )
        try:
            return retrying(lambda: within(ends - time.monotonic(), call))
        except Exception as error:
            raise self._meaning(error) from None

    def _meaning(self, error: Exception) -> Exception:
        from openai import ContentFilterFinishReasonError, LengthFinishReasonError

        status, text = _status(error), str(error).replace(self.key, "[secret]") if len(self.key) > 7 else str(error)
        body = _body(error)
        usage = body.get("usage") or {}
        if isinstance(error, LengthFinishReasonError) or body.get("status") == "incomplete":
            return Useless(CUT_OFF, text, usage)
        is_filtered = getattr(error, "code", None) == "content_filter"  # Azure's filter of prompts answers with a 400.
        if is_filtered or isinstance(error, ModelRefusalError | ContentFilterFinishReasonError):
            return Useless(REFUSAL, text, usage)
        if isinstance(error, ContextOverflowError):
            return Useless(_TOO_LONG, text, usage)
        if status == 401 or type(error).__name__.endswith("AuthenticationError") or (status and _BAD_KEY.search(text)):
            return Outage("The model's provider does not accept the API key.")
        if _may_pass(error) and (seconds := _asked_to_wait(error)):
            seconds = min(seconds, _LONGEST_REST)
            return Throttled(f"The model's provider asks us to wait {seconds:,.0f} seconds.", seconds)
        if status == 402 or (status and _NO_CREDIT.search(text)):
            return Outage(f"The account at the model's provider needs paying: {text}"[:400])
        if status in (400, 404, 422) or isinstance(error, ModelInvalidRequestError):
            return Rejected(f"The model's provider rejected the request: {text}"[:400])
        if isinstance(error, AttributeError):  # OpenAI's client trips so over a web page.
            return Outage(f"What answers at the model's address is no model ({text})."[:300])
        if status is None and isinstance(error, ValueError) and not _may_pass(error):
            return Useless(MALFORMED, text, usage)
        return Outage(f"The model can't be reached: {text}"[:300])


def ended_badly(reply: AIMessage) -> Reason | None:
    """Each provider has its own name for why an answer ended."""
    said = reply.response_metadata
    whys = {str(said.get(key)).lower() for key in ("finish_reason", "stop_reason", "stopReason", "done_reason")}
    whys.add((said.get("incomplete_details") or {}).get("reason", ""))
    if whys & {"length", "max_tokens", "max_output_tokens", "model_context_window_exceeded"}:
        return CUT_OFF
    return REFUSAL if whys & {"refusal", "content_filter", "safety", "prohibited_content"} else None


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__


def _status(error: BaseException) -> int | None:
    codes = (getattr(cause, name, None) for cause in _causes(error) for name in ("status_code", "code"))
    return next((code for code in codes if isinstance(code, int) and code >= 400), None)


def _body(error: Any) -> Json:
    """OpenAI's client raises over an answer that it can't parse, and that answer was paid for."""
    with suppress(AttributeError, ValueError, TypeError, RuntimeError):
        return dict(error.completion.model_dump() if hasattr(error, "completion") else error.response.json())
    return {}


def _may_pass(error: BaseException) -> bool:
    if status := _status(error):
        return status in (408, 409, 429) or status >= 500
    return getattr(error, "is_retryable", False) or isinstance(error, ConnectionError)


def _asked_to_wait(error: BaseException | None) -> float:
    for cause in _causes(error):
        headers = getattr(getattr(cause, "response", None), "headers", {})
        if said := headers.get("retry-after") or next(iter(_GOOGLES_DELAY.findall(str(cause))), None):
            with suppress(ValueError):
                is_number = said.replace(".", "", 1).isdigit()
                return max(0, float(said) if is_number else parsedate_to_datetime(said).timestamp() - time.time())
    return 0


def _pause(state: RetryCallState) -> float:
    return _asked_to_wait(state.outcome.exception() if state.outcome else None) or _BACK_OFF(state)
