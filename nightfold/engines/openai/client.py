"""One question to the model: within the concurrency limit and the caps, retried, metered, and its faults named."""

import random
import re
from contextlib import suppress
from email.utils import parsedate_to_datetime
from functools import cached_property
from threading import BoundedSemaphore, Lock
from time import perf_counter, sleep, time
from typing import Any, TypeVar

import msgspec
import openai
from msgspec import Struct

from nightfold.engines import Meter
from nightfold.engines.openai.prompts import LONGEST_ANSWER, Prompt
from nightfold.errors import AnswerError, HaltError
from nightfold.language.tokens import count_tokens
from nightfold.model import Call
from nightfold.settings import Settings

Answer = TypeVar("Answer")

FIRST_PAUSE, LONGEST_PAUSE = 0.5, 120.0  # seconds; a server that asks for more gets the user-day later
_OVERLONG = re.compile(r"context[ _](?:length|size|window)|maximum context|too (?:long|large)|too many tokens", re.I)
_QUOTA = ("insufficient_quota", "billing_hard_limit_reached", "billing_not_active")
_PARAMETER = re.compile(r"response_format|json_schema|reasoning_effort|max_completion_tokens")


class TooLongError(AnswerError):
    """The prompt or its answer did not fit. A part of it may."""


# Only what is used, and all of it optional where a compatible server may leave it out.
class _Details(Struct):
    cached_tokens: int | None = None


class _Usage(Struct):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    prompt_tokens_details: _Details | None = None


class _Message(Struct):
    content: str | None = None
    refusal: str | None = None


class _Choice(Struct):
    message: _Message
    finish_reason: str | None = None


class _Completion(Struct):
    choices: list[_Choice] = []
    usage: _Usage | None = None


class Client:
    def __init__(self, settings: Settings) -> None:
        self._settings, self._slots, self._opening = settings, BoundedSemaphore(settings.concurrency), Lock()
        # As many again are metered meanwhile, so that no slot stands idle while the disk syncs.
        self._turns = BoundedSemaphore(2 * settings.concurrency)
        self._halted: str | None = None

    @cached_property
    def _api(self) -> openai.OpenAI:
        # The client's own retries would hide failed calls from the meter, and would retry spent quota.
        try:
            return openai.OpenAI(max_retries=0, timeout=self._settings.call_seconds)
        except openai.OpenAIError:
            raise HaltError("OPENAI_API_KEY is not set; a local server takes any value.") from None

    def ask(self, prompt: Prompt, shape: type[Answer], meter: Meter) -> Answer:
        for attempt in range(self._settings.call_retries + 1):
            # The turn is kept while waiting, so that a server that is overrun sees fewer requests.
            with self._turns:
                try:
                    return self._call(prompt, shape, meter)
                except openai.APIConnectionError as error:
                    slow = isinstance(error, openai.APITimeoutError)
                    fault, asked = "did not answer in time" if slow else "could not be reached", 0.0
                except openai.APIStatusError as error:
                    fault, asked = f"answered {error.status_code}", _retry_after(error)
                if attempt == self._settings.call_retries or asked > LONGEST_PAUSE:
                    break
                sleep(asked or min(LONGEST_PAUSE, FIRST_PAUSE * 2**attempt * random.uniform(1, 1.5)))
        raise AnswerError(f"the model's server {fault}, on the last of {attempt + 1} tries")

    def _call(self, prompt: Prompt, shape: type[Answer], meter: Meter) -> Answer:
        settings, price = self._settings, self._settings.price
        with self._opening:
            api = self._api
        meter.allow(prompt.stage, most := price.of(*prompt.most_tokens))
        self._slots.acquire()
        if self._halted:
            self._slots.release()
            meter.cancel()
            raise HaltError(self._halted)
        start, ok, sent, cached, received, cost = perf_counter(), False, 0, 0, 0, 0.0
        try:
            body = api.chat.completions.with_raw_response.create(**self._request(prompt)).content
            cost = most  # unless it says otherwise
            completion = _decoded(body, _Completion, "the server's reply is not a chat completion")
            usage, text = completion.usage or _Usage(), "".join(c.message.content or "" for c in completion.choices)
            sent = usage.prompt_tokens or count_tokens(prompt.whole)
            received = usage.completion_tokens or count_tokens(text)
            cached = (usage.prompt_tokens_details or _Details()).cached_tokens or 0
            cost = price.of(sent, received, cached)
            answer, ok = _answer(completion, shape), True
            return answer
        except openai.APITimeoutError:
            cost = most  # the server may have finished, and billed it
            raise
        except openai.APIStatusError as error:
            self._raise_unless_passing(error)
            raise
        finally:
            self._slots.release()
            seconds = perf_counter() - start
            meter.record(Call(prompt.stage, settings.model, ok, seconds, sent, cached, received, cost))

    def _request(self, prompt: Prompt) -> dict[str, Any]:
        """No `temperature` or `max_tokens`: reasoning models refuse them."""
        schema = {"name": prompt.stage, "strict": True, "schema": prompt.schema}
        return {
            "model": self._settings.model,
            "messages": [{"role": "system", "content": prompt.instructions}, {"role": "user", "content": prompt.text}],
            "response_format": {"type": "json_schema", "json_schema": schema},
            "max_completion_tokens": prompt.answer_tokens,
            "reasoning_effort": self._settings.effort or openai.omit,
        }

    def _raise_unless_passing(self, error: openai.APIStatusError) -> None:
        """A server's message may echo the prompt or the key, so none of it is passed on."""
        status, model, said = error.status_code, self._settings.model, f"{error.code} {error.param} {error.message}"
        if status == 402 or error.code in _QUOTA or error.type in _QUOTA:
            self._halted = "The API account's quota is spent; add credit or raise its limit."
        elif status == 401:
            self._halted = "The API refused OPENAI_API_KEY."
        elif status in (403, 404) or error.code == "model_not_found":
            self._halted = f"The API has no model {model!r} for this key ({status}); check `model` and OPENAI_BASE_URL."
        elif status == 413 or _OVERLONG.search(said):
            raise TooLongError("a prompt is too long for the model's context") from None
        elif status in (408, 409, 429) or status >= 500:
            return
        elif parameter := _PARAMETER.search(said):
            self._halted = f"The model {model!r} does not take `{parameter[0]}` as nightfold sends it."
        else:
            filtered = ", by its content filter" * (error.code == "content_filter")
            raise AnswerError(f"the model's server turned the request down ({status}{filtered})") from None
        raise HaltError(self._halted) from None


def _retry_after(error: openai.APIStatusError) -> float:
    """Seconds, or 0. The header holds a number or a date."""
    header = error.response.headers.get("retry-after", "")
    with suppress(ValueError):
        return max(0.0, float(header))
    with suppress(ValueError):
        return max(0.0, parsedate_to_datetime(header).timestamp() - time())
    return 0.0


def _decoded(text: str | bytes, shape: type[Answer], fault: str) -> Answer:
    try:
        return msgspec.json.decode(text, type=shape)
    except (msgspec.DecodeError, UnicodeError):
        raise AnswerError(fault) from None


def _answer(completion: _Completion, shape: type[Answer]) -> Answer:
    choice = completion.choices[0] if completion.choices else _Choice(_Message())
    if choice.message.refusal or choice.finish_reason == "content_filter":
        raise AnswerError("the model refused to answer")
    if choice.finish_reason == "length":
        raise TooLongError("the model's answer was cut off")
    if not (text := choice.message.content or "").strip():
        raise AnswerError("the model's answer is empty")
    if len(text) > 8 * LONGEST_ANSWER:
        raise AnswerError("the model's answer is far longer than was allowed")
    return _decoded(text, shape, "the model's answer is not the JSON that was asked for")
