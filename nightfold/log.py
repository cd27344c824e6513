"""A line of the native log. Every importer yields these."""

from datetime import datetime

from pydantic import BaseModel, ConfigDict, Field, field_validator

from nightfold.model import Role
from nightfold.settings import Zone

LONGEST_TEXT = 2_000_000
LONGEST_NAME = 4096
YEARS = range(1990, 2100)


class Attachment(BaseModel):
    type: str = Field("file", max_length=100)
    text: str | None = Field(None, max_length=LONGEST_TEXT)


class Line(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, frozen=True)

    user: str | None = Field(None, max_length=LONGEST_NAME)
    time: datetime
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
    def _plausible(cls, time: datetime) -> datetime:
        if time.year not in YEARS:
            raise ValueError(f"the year must be from {YEARS[0]} to {YEARS[-1]}")
        return time


class Carried(Line):
    """A line that may come again under another conversation's name: in a resumed session, or a renamed export."""
