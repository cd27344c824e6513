"""Long-term memory for AI assistants: `Memory` for one user, `Admin` for a whole home, and what their calls return."""

from importlib import import_module
from typing import TYPE_CHECKING

from nightfold.errors import InputError, NightfoldError, UnknownFactError, UnknownUserError
from nightfold.model import Fact, Hit, Source

__all__ = [
    "Added",
    "Admin",
    "AsyncMemory",
    "Change",
    "Conversation",
    "ConversationPage",
    "CorrectionPreview",
    "Doubt",
    "Erasure",
    "Fact",
    "Hit",
    "InputError",
    "Match",
    "Memory",
    "NightfoldError",
    "Patch",
    "Person",
    "Provenance",
    "Receipt",
    "RunResult",
    "Source",
    "Tally",
    "Todo",
    "Token",
    "UnknownFactError",
    "UnknownUserError",
    "WorkstreamSummary",
]

# Each is loaded on first use, so that a command pays only for what it needs. Those for agent frameworks need an extra,
# and so are not in __all__.
_MODULES = {
    "admin.run": ["RunResult"],
    "admin.tokens": ["Token"],
    "api.admin": ["Admin"],
    "api.async_memory": ["AsyncMemory"],
    "api.corrections": ["CorrectionPreview"],
    "api.memory": ["Memory"],
    "forget.preview": ["Erasure"],
    "forget.whole_user": ["Receipt"],
    "ingest.chat": ["Added"],
    "interfaces.agents.langgraph": ["MemoryMiddleware"],
    "interfaces.agents.openai_agents": ["MemoryHooks"],
    "interfaces.agents.pydantic_ai": ["MemoryCapability"],
    "query.conversations": ["Conversation", "ConversationPage"],
    "query.notes": ["Change", "Match", "Patch"],
    "query.overview": ["Person", "WorkstreamSummary"],
    "query.provenance": ["Provenance"],
    "query.review": ["Doubt"],
    "query.tally": ["Tally"],
    "query.todos": ["Todo"],
}

if TYPE_CHECKING:
    from nightfold.admin.run import RunResult
    from nightfold.admin.tokens import Token
    from nightfold.api.admin import Admin
    from nightfold.api.async_memory import AsyncMemory
    from nightfold.api.corrections import CorrectionPreview
    from nightfold.api.memory import Memory
    from nightfold.forget.preview import Erasure
    from nightfold.forget.whole_user import Receipt
    from nightfold.ingest.chat import Added
    from nightfold.interfaces.agents.langgraph import MemoryMiddleware as MemoryMiddleware
    from nightfold.interfaces.agents.openai_agents import MemoryHooks as MemoryHooks
    from nightfold.interfaces.agents.pydantic_ai import MemoryCapability as MemoryCapability
    from nightfold.query.conversations import Conversation, ConversationPage
    from nightfold.query.notes import Change, Match, Patch
    from nightfold.query.overview import Person, WorkstreamSummary
    from nightfold.query.provenance import Provenance
    from nightfold.query.review import Doubt
    from nightfold.query.tally import Tally
    from nightfold.query.todos import Todo
else:

    def __getattr__(name: str) -> object:
        for module, names in _MODULES.items():
            if name in names:
                return getattr(import_module(f"{__name__}.{module}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
