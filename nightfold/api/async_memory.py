"""`Memory` for asyncio."""

import asyncio
import os
from collections.abc import Callable, Coroutine
from functools import wraps
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from nightfold.api.memory import Memory

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")


def _in_thread(
    method: Callable[Concatenate[Memory, _Parameters], _Result],
) -> Callable[Concatenate["AsyncMemory", _Parameters], Coroutine[Any, Any, _Result]]:
    @wraps(method)
    async def call(self: "AsyncMemory", /, *args: _Parameters.args, **kwargs: _Parameters.kwargs) -> _Result:
        return await asyncio.to_thread(method, self.sync, *args, **kwargs)

    return call


class AsyncMemory:
    """Has each of `Memory`'s methods, and runs it in a thread. A call that is cancelled still finishes there."""

    def __init__(self, user: str, home: str | os.PathLike[str] | None = None, *, create: bool = False) -> None:
        self.sync = Memory(user, home, create=create)

    @property
    def path(self) -> Path:
        return self.sync.path

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    add = _in_thread(Memory.add)
    consolidate = _in_thread(Memory.consolidate)
    remember = _in_thread(Memory.remember)
    correct = _in_thread(Memory.correct)
    request_forgetting = _in_thread(Memory.request_forgetting)
    preview_correction = _in_thread(Memory.preview_correction)
    confirm = _in_thread(Memory.confirm)
    end = _in_thread(Memory.end)
    forget = _in_thread(Memory.forget)
    forget_all = _in_thread(Memory.forget_all)
    add_todo = _in_thread(Memory.add_todo)
    start_todo = _in_thread(Memory.start_todo)
    finish_todo = _in_thread(Memory.finish_todo)
    reopen_todo = _in_thread(Memory.reopen_todo)
    settings = _in_thread(Memory.settings)
    configure = _in_thread(Memory.configure)
    context = _in_thread(Memory.context)
    search = _in_thread(Memory.search)
    facts = _in_thread(Memory.facts)
    fact = _in_thread(Memory.fact)
    why = _in_thread(Memory.why)
    todos = _in_thread(Memory.todos)
    tally = _in_thread(Memory.tally)
    review = _in_thread(Memory.review)
    people = _in_thread(Memory.people)
    workstreams = _in_thread(Memory.workstreams)
    conversations = _in_thread(Memory.conversations)
    conversation = _in_thread(Memory.conversation)
    buckets = _in_thread(Memory.buckets)
    just_told = _in_thread(Memory.just_told)
    notes = _in_thread(Memory.notes)
    read = _in_thread(Memory.read)
    facts_in = _in_thread(Memory.facts_in)
    digests_in = _in_thread(Memory.digests_in)
    grep = _in_thread(Memory.grep)
    history = _in_thread(Memory.history)
    diff = _in_thread(Memory.diff)
    export = _in_thread(Memory.export)
    close = _in_thread(Memory.close)
