"""The engine that asks a chat model, through the `openai` client."""
