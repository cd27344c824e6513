"""Memory for LangGraph: middleware for `create_agent`, whose two steps also serve a graph that is built by hand."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from itertools import dropwhile, takewhile
from typing import Any

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage, convert_to_messages
from langchain_core.tools import StructuredTool
from langgraph.config import get_config
from langgraph.runtime import Runtime, get_runtime

from nightfold import Memory
from nightfold.interfaces.agents.turns import MemoryOf, Turns
from nightfold.model import short_hash


class MemoryMiddleware(AgentMiddleware[Any, Any]):
    """`memory` may be a function of the graph's Runtime. The conversation is the run's `thread_id`."""

    def __init__(
        self,
        memory: MemoryOf[Runtime[Any]],
        *,
        project: str | None = None,
        budget: int = Memory.BUDGET,
        tools: Sequence[str] = (),
    ) -> None:
        self._turns = Turns(memory, project, budget)
        self.tools = [
            StructuredTool(
                name=tool.name, description=tool.description, args_schema=schema, func=self._function(tool.name)
            )
            for tool, schema in self._turns.tools(tools)
        ]

    def context(self, state: Mapping[str, Any]) -> str:
        """The block for the system prompt. Call it inside a node."""
        request, _ = _latest_turn(state)
        return self._turns.context(get_runtime(), "\n".join(message.text for message in request))

    def log_turn(self, state: Mapping[str, Any]) -> None:
        """A node. It may run several times in a turn, as messages are known by their ids."""
        request, replies = _latest_turn(state)
        turn = [*(_logged("user", m) for m in request), *(_logged("assistant", m) for m in replies)]
        thread = get_config().get("configurable", {}).get("thread_id")
        self._turns.log(get_runtime(), turn, None if thread is None else str(thread))

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        return handler(self._with_context(request))

    async def awrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]]
    ) -> ModelResponse[Any]:
        return await handler(await asyncio.to_thread(self._with_context, request))

    # Not after the agent: by then a long turn's request may have been summarised away.
    def after_model(self, state: Any, runtime: Runtime[Any]) -> None:
        self.log_turn(state)

    async def aafter_model(self, state: Any, runtime: Runtime[Any]) -> None:
        await asyncio.to_thread(self.log_turn, state)

    def _with_context(self, request: ModelRequest[Any]) -> ModelRequest[Any]:
        if not (block := self.context(request.state)):
            return request
        system = request.system_message or SystemMessage("")
        own, part = system.content, {"type": "text", "text": block}
        content = f"{own}\n\n{block}".lstrip() if isinstance(own, str) else [*own, part]
        return request.override(system_message=system.model_copy(update={"content": content}))

    def _function(self, name: str) -> Callable[..., str]:
        return lambda **arguments: self._turns.call(get_runtime(), name, arguments)


def _latest_turn(state: Mapping[str, Any]) -> tuple[list[BaseMessage], list[AIMessage]]:
    """The user's latest messages, and the model's since."""
    newest_first = convert_to_messages(state["messages"])[::-1]
    since = takewhile(lambda message: not _is_users(message), newest_first)
    request = takewhile(_is_users, dropwhile(lambda message: not _is_users(message), newest_first))
    return list(request)[::-1], [message for message in since if isinstance(message, AIMessage)][::-1]


def _is_users(message: BaseMessage) -> bool:
    """LangChain writes its summaries of a history as human messages, and marks them."""
    return isinstance(message, HumanMessage) and "lc_source" not in message.additional_kwargs


def _logged(role: str, message: BaseMessage) -> dict[str, str | None]:
    """The text is part of the id, so that an application which reuses ids overwrites nothing."""
    return {"role": role, "content": str(message.text), "id": message.id and short_hash(message.id, message.text)}
