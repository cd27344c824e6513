"""Memory for Pydantic AI: a capability."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from itertools import takewhile
from typing import Any

from pydantic_ai import (
    AgentRunResult,
    FunctionToolset,
    ModelResponse,
    RunContext,
    TextContent,
    Tool,
    ToolReturnPart,
    UserPromptPart,
)
from pydantic_ai.capabilities import AbstractCapability

from nightfold import Memory
from nightfold.interfaces.agents.turns import MemoryOf, Turns


class MemoryCapability(AbstractCapability[Any]):
    """`memory` may be a function of the RunContext. The conversation is the run's `conversation_id`."""

    def __init__(
        self,
        memory: MemoryOf[RunContext[Any]],
        *,
        project: str | None = None,
        budget: int = Memory.BUDGET,
        tools: Sequence[str] = (),
    ) -> None:
        self._turns = Turns(memory, project, budget)
        self._tools = [
            Tool.from_schema(self._function(tool.name), tool.name, tool.description, schema, takes_ctx=True)
            for tool, schema in self._turns.tools(tools)
        ]

    @classmethod
    def get_serialization_name(cls) -> None:
        """A Memory cannot be written in an agent's spec."""

    def get_instructions(self) -> Callable[[RunContext[Any]], Awaitable[str]]:
        async def context(ctx: RunContext[Any]) -> str:
            return await asyncio.to_thread(self._turns.context, ctx, _request_of(ctx))

        return context

    def get_toolset(self) -> FunctionToolset[Any] | None:
        return FunctionToolset(self._tools) if self._tools else None

    async def after_run(self, ctx: RunContext[Any], *, result: AgentRunResult[Any]) -> AgentRunResult[Any]:
        replies = [message.text for message in result.new_messages() if isinstance(message, ModelResponse)]
        turn = [{"role": "user", "content": _request_of(ctx)}]
        turn += [{"role": "assistant", "content": text} for text in replies if text]
        await asyncio.to_thread(self._turns.log, ctx, turn, ctx.conversation_id)
        return result

    def _function(self, name: str) -> Callable[..., str]:
        def call(ctx: RunContext[Any], /, **arguments: Any) -> str:
            return self._turns.call(ctx, name, arguments)

        return call


def _request_of(ctx: RunContext[Any]) -> str:
    prompts = [ctx.prompt] if ctx.prompt else [part.content for part in _prompts_in_history(ctx)]
    parts = (part for prompt in prompts for part in ([prompt] if isinstance(prompt, str) else prompt))
    texts = (part.content if isinstance(part, TextContent) else part for part in parts)
    return "\n\n".join(text for text in texts if isinstance(text, str))


def _prompts_in_history(ctx: RunContext[Any]) -> list[UserPromptPart]:
    """A chat interface gives no prompt, but a history that ends with one. What a tool returns can pass for one too."""
    before = list(takewhile(lambda m: not (isinstance(m, ModelResponse) and m.run_id == ctx.run_id), ctx.messages))
    parts = before[-1].parts if before else []
    if any(isinstance(part, ToolReturnPart) for part in parts):
        return []
    return [part for part in parts if isinstance(part, UserPromptPart)]
