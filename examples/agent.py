"""A chat agent with memory: it injects context, offers the tools, and logs its turns for the next run to learn from.

python examples/agent.py ada        # with OPENAI_API_KEY, and OPENAI_BASE_URL for another provider
"""

import sys
import uuid
from typing import Any

from openai import OpenAI, omit

from nightfold import Admin, Memory, tools

MOST_ROUNDS = 8  # of tool calls in one turn


class Agent:
    def __init__(self, user: str) -> None:
        self.memory, self.client, self.conversation = Memory(user, create=True), OpenAI(), uuid.uuid4().hex
        self.settings = Admin().settings
        self.messages: list[Any] = []

    def answer(self, request: str) -> str:
        system = {"role": "system", "content": f"You are a personal assistant.\n\n{self.memory.context(request)}"}
        self.messages.append({"role": "user", "content": request})
        for round_ in range(MOST_ROUNDS + 1):
            completion = self.client.chat.completions.create(
                model=self.settings.model,
                messages=[system, *self.messages],
                tools=tools.openai_tools(),
                tool_choice="auto" if round_ < MOST_ROUNDS else "none",
                # On chat completions, OpenAI's current models call tools only with their reasoning off.
                reasoning_effort="none" if self.settings.effort else omit,
                store=False if self.client.base_url.host.endswith("api.openai.com") else omit,  # Gemini refuses it
            )
            self.messages.append(reply := completion.choices[0].message)
            if not reply.tool_calls:
                break
            for call in reply.tool_calls:
                result, _ = tools.call(self.memory, call.function.name, call.function.arguments)
                self.messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
        self.memory.add(self.messages, self.conversation)  # what it has already is not stored again
        return reply.content or ""


if __name__ == "__main__":
    agent = Agent(sys.argv[1])
    for request in sys.stdin:
        print(agent.answer(request.strip()), flush=True)
