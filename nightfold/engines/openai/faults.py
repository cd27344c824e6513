"""What a server's error means. Its message may echo the prompt or the key, so none of it is passed on."""

import re
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from time import time

from nightfold.engines.openai.requests import Workaround
from nightfold.errors import AnswerError, HaltError

_OVERLONG = re.compile(
    r"context[ _](?:length|size|window)|maximum context|max_model_len|too (?:long|large)|too many tokens", re.I
)
_SPENT = re.compile(
    r"insufficient_quota|billing_(?:hard_limit|not_active)|budget.{0,10}exceeded|exceeded.?budget", re.I
)
_FLAGGED = re.compile(r"flagged|moderation|guardrail|content[ _](?:filter|policy)|request blocked", re.I)
_NEEDED = re.compile(r"reasoning_effort|max_completion_tokens")
_OPTIONAL = {
    r"service_tier|\bflex\b": Workaround.NO_FLEX,
    r"prompt_cache_": Workaround.NO_CACHE_OPTIONS,
    r"response_format|json_schema": Workaround.NO_RESPONSE_FORMAT | Workaround.SCHEMA_IN_PROMPT,
    r"\bstore\b": Workaround.NO_STORE,
}


class TooLongError(AnswerError):
    """The prompt or its answer did not fit. A part of it may."""


class ShapeError(AnswerError):
    """The answer is not the JSON that was asked for."""


class TransientError(AnswerError):
    """The same request may work later."""

    def __init__(self, fault: str, pause: float = 0) -> None:
        super().__init__(f"the model's server {fault}")
        self.pause = pause  # the seconds that the server asked for


class UnsupportedError(AnswerError):
    """The server may take the request with this change."""

    def __init__(self, workaround: Workaround) -> None:
        super().__init__("the model's server does not take the request as it is")
        self.workaround = workaround


def fault_of(status: int, body: str, headers: Mapping[str, str], model: str, tried: Workaround) -> Exception:
    """Servers agree on neither the status nor the shape of an error, so its whole body is read as text."""
    pause = _retry_after(headers.get("retry-after", ""))
    if status in (400, 403) and _FLAGGED.search(body):
        return AnswerError(f"the model's server turned the request down ({status}, by its content filter)")
    if _SPENT.search(body) or (status == 402 and "retry-after" not in headers):
        return HaltError("The API account's quota is spent; add credit or raise its limit.")
    if status == 401:
        return HaltError("The API refused OPENAI_API_KEY.")
    if status in (403, 404) or "model_not_found" in body:
        return HaltError(f"The API has no model {model!r} for this key ({status}); check `model` and OPENAI_BASE_URL.")
    if status == 413 or _OVERLONG.search(body):
        if status in (400, 422) and Workaround.NO_ANSWER_LIMIT not in tried:
            # vLLM wants room for the whole allowance. What room there is, being less, then bounds the answer.
            return UnsupportedError(Workaround.NO_ANSWER_LIMIT)
        return TooLongError("a prompt is too long for the model's context")
    if status in (402, 408, 409, 429) or status >= 500:
        return TransientError(f"answered {status}", pause)
    for parameter, workaround in _OPTIONAL.items():
        if workaround not in tried and re.search(parameter, body):
            return UnsupportedError(workaround)
    if needed := _NEEDED.search(body):
        return HaltError(f"The model {model!r} does not take `{needed[0]}` as nightfold sends it.")
    return AnswerError(f"the model's server turned the request down ({status})")


def _retry_after(header: str) -> float:
    """Seconds, or 0. The header holds a number or a date."""
    with suppress(ValueError):
        return max(0.0, float(header))
    with suppress(ValueError):
        return max(0.0, parsedate_to_datetime(header).timestamp() - time())
    return 0.0
