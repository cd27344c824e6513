"""A line of the native log, which every importer yields, and a chat message, which an application adds."""

from datetime import datetime
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from nightfold.model import LONGEST_NAME, Role
from nightfold.settings import Zone

LONGEST_TEXT = 2_000_000
MOST_MESSAGES = 10_000  # added in one call
YEARS = range(1990, 2100)


class Attachment(BaseModel):
    type: str = Field("file", max_length=100)
    text: str | None = Field(None, max_length=LONGEST_TEXT)


class _Said(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, frozen=True)

    user: str | None = Field(None, max_length=LONGEST_NAME)
    time: datetime | None = None
    role: Role
    text: str = Field("", max_length=LONGEST_TEXT)
    conversation: str | None = Field(None, max_length=LONGEST_NAME)
    id: str | None = Field(None, max_length=LONGEST_NAME)
    speaker: str | None = Field(None, max_length=LONGEST_NAME)
    channel: str | None = Field(None, max_length=LONGEST_NAME)
    project: str | None = Field(None, max_length=LONGEST_NAME)
    timezone: Zone | None = None
    attachments: tuple[Attachment, ...] = ()
    edited: datetime | None = None  # keeps an older export from undoing the edit

    @field_validator("time")
    @classmethod
    def _plausible(cls, time: datetime | None) -> datetime | None:
        if time and time.year not in YEARS:
            raise ValueError(f"the year must be from {YEARS[0]} to {YEARS[-1]}")
        return time


class Line(_Said):
    time: datetime


class ChatMessage(_Said):
    """A message of OpenAI's Chat Completions or Responses API, or a line of the native log. No time means now."""

    content: str | list[str | dict[str, Any]] | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_openai(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        if "role" not in given and isinstance(kind := given.get("type"), str):  # a tool's call or output, or a thought
            return given | {"role": "tool", "content": given.get("output") if kind.endswith("_output") else None}
        if not given.keys() & {"text", "content", "attachments", "tool_calls", "function_call", "refusal"}:
            raise ValueError("a message needs content, a text or attachments")
        role = {"developer": "system", "function": "tool"}.get(str(given.get("role")), given.get("role"))
        return given | {"role": role, "speaker": given.get("speaker") or given.get("name")}


class Carried(Line):
    """A line that may come again under another conversation's name: in a resumed session, or a renamed export."""
