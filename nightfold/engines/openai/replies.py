"""Reads a chat completion: its answer, the tokens that it is billed for, and whether the whole prompt was read."""

import re
from typing import Any, TypeVar

import msgspec
from msgspec import Struct

from nightfold.engines.openai.faults import ShapeError, TooLongError
from nightfold.engines.openai.prompts import LONGEST_ANSWER
from nightfold.errors import AnswerError
from nightfold.language.tokens import count_tokens

Parsed = TypeVar("Parsed")

TIER_RATES = {"flex": 0.5, "priority": 2.0, "fast": 2.0}  # of the standard price
CONTEXT_STEP = 1024  # tokens; a context's size is a multiple of it
_THOUGHTS = re.compile(r"\A(?!\s*(?:```\w*\s*)?\{).*?</(?:think|thinking|thought)>", re.DOTALL)
_IDEOGRAPH = re.compile("[\u3040-\u30ff\u3400-\u9fff]")


# Only what is used, and all of it optional where a compatible server may leave it out.
class _CacheUsage(Struct):
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None


class _Usage(Struct):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    total_tokens: int | None = None
    prompt_tokens_details: _CacheUsage | None = None


class _Message(Struct, frozen=True):
    content: str | None = None
    refusal: str | None = None


class _Choice(Struct):
    message: _Message = _Message()
    finish_reason: str | None = None
    error: Any = None


class Billed(Struct, frozen=True):
    """Tokens. Those read from the cache and written to it are among those sent."""

    sent: int = 0
    received: int = 0
    cached: int = 0
    written: int = 0


class Completion(Struct):
    choices: list[_Choice] = []
    usage: _Usage | None = None
    service_tier: str | None = None
    error: Any = None

    @classmethod
    def decode(cls, body: bytes) -> "Completion":
        try:
            return msgspec.json.decode(body, type=cls)
        except (msgspec.DecodeError, UnicodeError):
            raise AnswerError("the server's reply is not a chat completion") from None

    @property
    def _choice(self) -> _Choice:
        return self.choices[0] if self.choices else _Choice()

    @property
    def rate(self) -> float:
        return TIER_RATES.get(self.service_tier or "", 1.0)

    @property
    def failure(self) -> tuple[int, str] | None:
        """The status and body of an error that came after a gateway had answered 200."""
        error = self.error or self._choice.error
        if not error and self._choice.finish_reason != "error":
            return None
        code = str(error.get("code")) if isinstance(error, dict) else ""
        return int(code) if re.fullmatch(r"[45]\d\d", code) else 502, str(error)

    def billed(self, prompt: str) -> Billed:
        """What the server leaves out is counted here. Gemini's thoughts are only in the total."""
        usage = self.usage or _Usage()
        cache, sent = usage.prompt_tokens_details or _CacheUsage(), usage.prompt_tokens or count_tokens(prompt)
        received = usage.completion_tokens or count_tokens(self._choice.message.content or "")
        received = max(received, (usage.total_tokens or 0) - sent)
        return Billed(sent, received, cache.cached_tokens or 0, cache.cache_write_tokens or 0)

    def dropped_part_of(self, prompt: str) -> bool:
        """Ollama cuts a prompt down to its context, or to half of it, and only the count of tokens shows that."""
        read = (self.usage or _Usage()).prompt_tokens or 0
        fewest = len(prompt.split()) + 0.4 * len(_IDEOGRAPH.findall(prompt))  # with any tokenizer
        likely = len(prompt.encode()) / 4
        at_a_limit = read >= 2 * CONTEXT_STEP and read % CONTEXT_STEP <= 4
        return CONTEXT_STEP <= read < (max(fewest, likely) if at_a_limit else fewest)

    def answer(self, shape: type[Parsed]) -> Parsed:
        choice = self._choice
        if choice.message.refusal or choice.finish_reason == "content_filter":
            raise AnswerError("the model refused to answer")
        if choice.finish_reason == "length":
            raise TooLongError("the model's answer was cut off")
        if not (text := _THOUGHTS.sub("", choice.message.content or "").strip()):
            raise AnswerError("the model's answer is empty")
        if len(text) > 8 * LONGEST_ANSWER:
            raise AnswerError("the model's answer is far longer than was allowed")
        try:  # a model that is not held to the schema puts a fence or a remark around the object
            return msgspec.json.decode(text[text.find("{") : text.rfind("}") + 1], type=shape)
        except (msgspec.DecodeError, UnicodeError):
            raise ShapeError("the model's answer is not the JSON that was asked for") from None
