"""Memory for the OpenAI Agents SDK: a run's hooks, and a filter on the model's input."""

import asyncio
from collections.abc import Sequence
from functools import partial
from itertools import takewhile
from typing import Any

from agents import Agent, AgentHookContext, FunctionTool, RunHooks, Tool
from agents.run import CallModelData, ModelInputData

from nightfold import AsyncMemory, Memory
from nightfold.interfaces.agents.turns import Turns


class MemoryHooks(RunHooks[Any]):
    """For one conversation. Give a run these as `hooks`, and `add_context` as its `call_model_input_filter`.

    They are hooks and no session, so that the history may be kept in any session, by hand or on the server.
    """

    def __init__(
        self,
        memory: Memory | AsyncMemory,
        conversation: str | None = None,
        *,
        project: str | None = None,
        budget: int = Memory.BUDGET,
        tools: Sequence[str] = (),
    ) -> None:
        self._turns, self._conversation = Turns[None](memory, project, budget), conversation
        self._request: list[str] = []
        self.tools: list[Tool] = [
            FunctionTool(tool.name, tool.description, schema, partial(self._call, tool.name), strict_json_schema=False)
            for tool, schema in self._turns.tools(tools)
        ]

    async def on_agent_start(self, context: AgentHookContext[Any], agent: Agent[Any]) -> None:
        # A handoff may fold the history, and the request with it, into a summary.
        self._request = _request_in(context.turn_input) or self._request

    async def add_context(self, data: CallModelData[Any]) -> ModelInputData:
        block = await asyncio.to_thread(self._turns.context, None, "\n".join(self._request))
        instructions = "\n\n".join(filter(None, [data.model_data.instructions, block]))
        return ModelInputData(data.model_data.input, instructions or None)

    async def on_agent_end(self, context: AgentHookContext[Any], agent: Agent[Any], output: Any) -> None:
        turn = [{"role": "user", "content": text} for text in _request_in(context.turn_input) or self._request]
        self._request = []
        # An agent that stops at a tool gives that tool's result as its output.
        if isinstance(output, str) and agent.tool_use_behavior == "run_llm_again":
            turn.append({"role": "assistant", "content": output})
        await asyncio.to_thread(self._turns.log, None, turn, self._conversation)

    async def _call(self, name: str, _: object, arguments: str) -> str:
        return await asyncio.to_thread(self._turns.call, None, name, arguments)


def _request_in(items: Sequence[Any]) -> list[str]:
    """The texts of the user's messages with which a run's input ends."""
    spoken = (item for item in reversed(items) if item.get("role") not in ("system", "developer"))
    contents = [item["content"] for item in takewhile(lambda item: item.get("role") == "user", spoken)]
    return [
        content if isinstance(content, str) else "\n\n".join(part["text"] for part in content if "text" in part)
        for content in reversed(contents)
    ]
