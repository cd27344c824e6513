"""A request as OpenAI's API takes it, and what is changed in it for a server that takes less."""

import json
from enum import Flag, auto
from typing import Any

from nightfold.engines.openai.prompts import Prompt
from nightfold.settings import Settings


class Workaround(Flag):
    NONE = 0
    NO_STORE = auto()
    NO_FLEX = auto()
    NO_CACHE_OPTIONS = auto()
    NO_RESPONSE_FORMAT = auto()
    NO_ANSWER_LIMIT = auto()
    SCHEMA_IN_PROMPT = auto()


def instructions(prompt: Prompt, workarounds: Workaround) -> str:
    if Workaround.SCHEMA_IN_PROMPT not in workarounds:
        return prompt.instructions
    schema = json.dumps(prompt.schema, separators=(",", ":"))
    return f"{prompt.instructions}\nAnswer with nothing but a JSON object of this schema:\n{schema}"


def request_for(prompt: Prompt, settings: Settings, workarounds: Workaround) -> dict[str, Any]:
    """No `temperature` or `max_tokens`: reasoning models refuse them."""
    system: dict[str, Any] = {"role": "system", "content": instructions(prompt, workarounds)}
    request: dict[str, Any] = {"model": settings.model, "messages": [system, {"role": "user", "content": prompt.text}]}
    if settings.effort:
        request["reasoning_effort"] = settings.effort
    if Workaround.NO_RESPONSE_FORMAT not in workarounds:
        schema = {"name": prompt.stage, "strict": True, "schema": prompt.schema}
        request["response_format"] = {"type": "json_schema", "json_schema": schema}
    if Workaround.NO_ANSWER_LIMIT not in workarounds:
        request["max_completion_tokens"] = prompt.answer_tokens
    if Workaround.NO_STORE not in workarounds:
        request["store"] = False
    if Workaround.NO_FLEX not in workarounds:
        request["service_tier"] = "flex"
    if Workaround.NO_CACHE_OPTIONS not in workarounds:
        # Left alone, the API charges extra to cache the whole prompt, of which only the instructions come again.
        marked = {"type": "text", "text": system["content"], "prompt_cache_breakpoint": {"mode": "explicit"}}
        system["content"], request["extra_body"] = [marked], {"prompt_cache_options": {"mode": "explicit"}}
    return request
