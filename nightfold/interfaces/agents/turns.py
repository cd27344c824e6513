"""What every framework's integration does around a turn. Nothing here raises when memory fails: the turn goes on."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from nightfold import AsyncMemory, Memory
from nightfold.api.failures import cause_of
from nightfold.tools import Tool, call, named

Run = TypeVar("Run")  # what a framework tells of the run at hand
MemoryOf = Memory | AsyncMemory | Callable[[Run], Memory | AsyncMemory]

log = logging.getLogger("nightfold")


@dataclass(frozen=True)
class Turns(Generic[Run]):
    memory: MemoryOf[Run]
    project: str | None
    budget: int

    def context(self, run: Run, request: str) -> str:
        with _logged_failure("give context"):
            return self._open(run).context(request, self.budget, project=self.project)
        return ""

    def log(self, run: Run, messages: Sequence[Mapping[str, Any]], conversation: str | None) -> None:
        with _logged_failure("log a turn"):
            self._open(run).add(messages, conversation, self.project)

    def call(self, run: Run, name: str, arguments: str | Mapping[str, Any]) -> str:
        with _logged_failure("be opened"):
            return call(self._open(run), name, arguments, self.project)[0]
        return "Error: memory is not available"

    def tools(self, names: Sequence[str]) -> list[tuple[Tool, dict[str, Any]]]:
        """Each with its schema."""
        return [(tool, tool.schema_in(self.project)) for tool in named(names)]

    def _open(self, run: Run) -> Memory:
        memory = self.memory(run) if callable(self.memory) else self.memory
        return memory.sync if isinstance(memory, AsyncMemory) else memory


@contextmanager
def _logged_failure(task: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        cause = cause_of(error, None)
        log.warning("Memory could not %s: %s", task, cause or type(error).__name__, exc_info=not cause)
