"""One question to the model: within the concurrency limit and the caps, metered, retried, and fitted to the server."""

import random
from functools import cached_property
from math import inf
from threading import BoundedSemaphore, Lock
from time import perf_counter, sleep

import openai

from nightfold.engines import Meter
from nightfold.engines.openai.faults import ShapeError, TooLongError, TransientError, UnsupportedError, fault_of
from nightfold.engines.openai.prompts import Prompt
from nightfold.engines.openai.replies import Billed, Completion, Parsed
from nightfold.engines.openai.requests import Workaround, instructions, request_for
from nightfold.errors import AnswerError, HaltError
from nightfold.model import Call
from nightfold.settings import Settings

__all__ = ["Client", "TooLongError"]

FIRST_PAUSE, LONGEST_PAUSE = 0.5, 120.0  # seconds; a server that asks for more gets the user-day later
OPENAI_HOST = "api.openai.com"


class Client:
    def __init__(self, settings: Settings, unattended: bool = False) -> None:
        """Nobody waits for an `unattended` run, so it can take the slower tier at half the price."""
        self._settings, self._slots, self._lock = settings, BoundedSemaphore(settings.concurrency), Lock()
        # As many again are metered meanwhile, so that no slot stands idle while the disk syncs.
        self._turns = BoundedSemaphore(2 * settings.concurrency)
        self._halted: str | None = None
        self._learned = Workaround.NONE if unattended else Workaround.NO_FLEX
        self._too_many_tokens: float = inf  # the fewest, of a prompt and its allowance, that the server had no room for

    @cached_property
    def _api(self) -> openai.OpenAI:
        # The client's own retries would hide failed calls from the meter, and would retry spent quota.
        try:
            return openai.OpenAI(max_retries=0, timeout=self._settings.call_seconds)
        except openai.OpenAIError:
            raise HaltError("OPENAI_API_KEY is not set; a local server takes any value.") from None

    @property
    def _is_openai(self) -> bool:
        """Its regional hosts count too."""
        with self._lock:
            return f".{self._api.base_url.host}".endswith(f".{OPENAI_HOST}")

    def ask(self, prompt: Prompt, shape: type[Parsed], meter: Meter) -> Parsed:
        """Raises TooLongError when a smaller request should be tried."""
        # The turn is kept while waiting, so that a server that is overrun sees fewer requests.
        with self._turns:
            workarounds, needed, tries = self._workarounds(prompt), Workaround.NONE, 0
            while True:
                try:
                    answer = self._call(prompt, shape, meter, workarounds | needed)
                except UnsupportedError as error:
                    needed |= error.workaround
                except ShapeError:
                    if self._is_openai or Workaround.SCHEMA_IN_PROMPT in workarounds | needed:
                        raise
                    needed |= Workaround.SCHEMA_IN_PROMPT
                except TransientError as error:
                    if Workaround.NO_FLEX in workarounds | needed:
                        self._pause(error, tries := tries + 1)
                    workarounds |= Workaround.NO_FLEX  # for this question only: the tier may have room for the next
                else:
                    self._learn(prompt, needed)
                    return answer

    def _workarounds(self, prompt: Prompt) -> Workaround:
        workarounds = self._learned
        if not self._is_openai:
            workarounds |= Workaround.NO_FLEX | Workaround.NO_CACHE_OPTIONS
        if sum(prompt.most_tokens) >= self._too_many_tokens:
            workarounds |= Workaround.NO_ANSWER_LIMIT
        return workarounds

    def _learn(self, prompt: Prompt, needed: Workaround) -> None:
        """Only from what led to an answer, so that one odd error does not change every later request."""
        with self._lock:
            self._learned |= needed & ~Workaround.NO_ANSWER_LIMIT
            if Workaround.NO_ANSWER_LIMIT in needed:
                self._too_many_tokens = min(self._too_many_tokens, sum(prompt.most_tokens))

    def _pause(self, error: TransientError, tries: int) -> None:
        if tries > self._settings.call_retries or error.pause > LONGEST_PAUSE:
            raise AnswerError(f"{error}, on the last of {tries} tries") from None
        sleep(error.pause or min(LONGEST_PAUSE, FIRST_PAUSE * 2 ** (tries - 1) * random.uniform(1, 1.5)))

    def _call(self, prompt: Prompt, shape: type[Parsed], meter: Meter, workarounds: Workaround) -> Parsed:
        model, price, (sent, allowed) = self._settings.model, self._settings.price, prompt.most_tokens
        request = request_for(prompt, self._settings, workarounds)
        meter.allow(prompt.stage, most := price.of(sent, allowed, written=sent))
        self._slots.acquire()
        if self._halted:
            self._slots.release()
            meter.cancel()
            raise HaltError(self._halted)
        start, ok, billed, cost = perf_counter(), False, Billed(), 0.0
        try:
            response = self._api.chat.completions.with_raw_response.create(**request)
            cost = most  # unless it says otherwise
            completion = Completion.decode(response.content)
            billed = completion.billed(prompt.whole)
            cost = completion.rate * price.of(billed.sent, billed.received, billed.cached, billed.written)
            if failure := completion.failure:
                raise self._noted(fault_of(*failure, response.headers, model, workarounds))
            if not self._is_openai and completion.dropped_part_of(f"{instructions(prompt, workarounds)} {prompt.text}"):
                raise TooLongError("the model's server read only a part of a prompt")
            answer, ok = completion.answer(shape), True
            return answer
        except openai.APITimeoutError:
            cost = most  # the server may have finished, and billed it
            raise TransientError("did not answer in time") from None
        except openai.APIConnectionError:
            raise TransientError("could not be reached") from None
        except openai.APIStatusError as error:
            reply = error.response
            raise self._noted(fault_of(reply.status_code, reply.text, reply.headers, model, workarounds)) from None
        finally:
            self._slots.release()
            seconds = perf_counter() - start
            meter.record(Call(prompt.stage, model, ok, seconds, billed.sent, billed.cached, billed.received, cost))

    def _noted(self, fault: Exception) -> Exception:
        """A halt also stops the questions that wait for a slot."""
        if isinstance(fault, HaltError):
            self._halted = str(fault)
        return fault
