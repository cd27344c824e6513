"""Long-term memory for AI assistants. `Memory` reads what the pipeline wrote."""

from typing import TYPE_CHECKING, Any

from nightfold.errors import NightfoldError, UnknownFactError, UnknownUserError
from nightfold.model import Fact, Hit, Source

if TYPE_CHECKING:
    from nightfold.api.memory import Memory

__all__ = ["Fact", "Hit", "Memory", "NightfoldError", "Source", "UnknownFactError", "UnknownUserError"]


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that commands and workers that never read memory start faster.
    if name != "Memory":
        raise AttributeError(name)
    from nightfold.api.memory import Memory

    return Memory
