"""The HTTP API: messages in, a route for each tool, and the operator's own."""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Body, Depends, Query
from fastapi.security import HTTPBearer
from pydantic import BaseModel, ConfigDict, Field

from nightfold.admin import tokens, users
from nightfold.api import corrections
from nightfold.api.memory import Memory
from nightfold.errors import InputError
from nightfold.forget import erase as forget
from nightfold.ingest.intake import Intake
from nightfold.interfaces.web.visitors import Anyone, Operator
from nightfold.log import Line
from nightfold.model import Fact
from nightfold.settings import UserSettings
from nightfold.tools import TOOLS, Tool

MOST_MESSAGES = 10_000


class Problem(BaseModel):
    detail: str


router = APIRouter(
    prefix="/v1",
    dependencies=[Depends(HTTPBearer(auto_error=False))],  # for the schema: the token has been checked by now
    responses={"4XX": {"model": Problem}},
)
UserId = Annotated[str | None, Query(description="The user's id. A user's own token need not give it.")]


def _memory(visitor: Anyone, user: UserId = None) -> Memory:
    return visitor.memory(visitor.home.opaque(visitor.user_id(user)))


Named = Annotated[Memory, Depends(_memory)]


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Messages(Strict):
    messages: list[Line] = Field(max_length=MOST_MESSAGES, fail_fast=True)


class Stored(BaseModel):
    new: int = 0
    edited: int = 0
    duplicates: int = 0
    forgotten: int = 0
    empty: int = 0


@router.post("/messages", tags=["messages"])
def post_messages(visitor: Anyone, body: Messages, user: UserId = None) -> Stored:
    """Stores lines of the native log. They are on disk when it answers, and posting them again adds nothing."""
    lines = defaultdict(list)
    for line in body.messages:
        if "text" not in line.model_fields_set and not line.attachments:
            raise InputError("a message needs a text or attachments")
        if not (owner := visitor.user_id(line.user or user)).strip() or user not in (None, owner):
            raise InputError("a message's user is blank, or differs from the one that the request names")
        lines[owner].append(line)
    counts: Counter[str] = Counter()
    for owner, own in lines.items():
        admitted = Intake(visitor.home.user(owner, create=visitor.operator)).add(own)
        counts.update({name: getattr(admitted, name) for name in Stored.model_fields})
    return Stored(**counts)


def _endpoint(tool: Tool) -> Callable[..., Any]:
    def endpoint(memory: Named, arguments: Any = None) -> Any:
        return tool.run(memory, arguments or tool.arguments())

    if any(field.is_required() for field in tool.arguments.model_fields.values()):
        endpoint.__defaults__ = None
    endpoint.__annotations__ |= {"arguments": tool.arguments, "return": tool.result}
    return endpoint


for _tool in TOOLS.values():
    router.post(f"/tools/{_tool.name}", name=_tool.name, description=_tool.description, tags=["tools"])(
        _endpoint(_tool)
    )


@router.get("/users", tags=["operator"])
def list_users(visitor: Operator) -> list[str]:
    return sorted(user.id for user in visitor.home.users())


class SettingsChange(Strict):
    """What is left out stays as it is. A bucket that is null is removed."""

    name: str | None = None
    email: str | None = None
    timezone: str | None = None
    buckets: dict[str, str | None] | None = None
    me: list[str] | None = None
    date_order: Literal["dmy", "mdy"] | None = None


def _shown(own: UserSettings) -> SettingsChange:
    return SettingsChange(timezone=own.timezone, **own.model_dump(exclude={"zones"}))


@router.get("/settings", tags=["operator"])
def get_settings(_: Operator, memory: Named) -> SettingsChange:
    with memory.user.store() as store:
        return _shown(store.settings)


@router.patch("/settings", tags=["operator"])
def change_settings(visitor: Operator, change: SettingsChange, user: UserId = None) -> SettingsChange:
    """Creates the user if need be."""
    return _shown(users.configure(visitor.home, visitor.user_id(user), **change.model_dump()))


class Correction(Strict):
    id: str
    text: str | None = Field(description="What holds instead, or null for a fact that was never true.")


@router.post("/correct", tags=["operator"])
def correct(_: Operator, memory: Named, correction: Correction) -> Fact | None:
    """Commits the correction at once, and returns the new fact."""
    return corrections.correct(memory.user, correction.id, correction.text)


class Forgetting(Strict):
    facts: list[str] = []
    phrases: list[str] = []
    conversations: list[str] = []
    requested: bool = Field(False, description="What the user asked, in conversations, to have forgotten.")
    all: bool = Field(False, description="The user: memory, messages, settings and tokens.")
    confirm: bool = Field(False, description="Without it nothing is erased, and the answer says what would be.")


@dataclass(frozen=True)
class Forgotten:
    erased: bool
    what: forget.Erasure | forget.Receipt


@router.post("/forget", name="forget", tags=["operator"])
def forget_for_good(visitor: Operator, memory: Named, asked: Forgetting) -> Forgotten:
    """Erases from all notes, messages, indexes and git history."""
    selection = forget.Selection(asked.facts, asked.phrases, asked.conversations, asked.requested)
    if asked.all == any(vars(selection).values()):
        raise InputError("choose all, or any of facts, phrases, conversations and requested")
    shown = []

    def confirm(what: forget.Erasure | forget.Receipt) -> bool:
        shown.append(what)
        return asked.confirm

    done = forget.forget_all(memory.user, confirm) if asked.all else forget.forget(memory.user, selection, confirm)
    visitor.memories.drop(memory.user.key)
    return Forgotten(asked.confirm, done or shown[0])


@dataclass(frozen=True)
class Issued:
    id: str
    token: str


@router.post("/tokens", tags=["operator"])
def create_token(visitor: Operator, memory: Named, label: Annotated[str, Body(embed=True)] = "") -> Issued:
    """A token that opens this user's memory and nothing else."""
    secret, token = tokens.issue(visitor.home, memory.user, label)
    return Issued(token.id, secret)


@router.get("/tokens", tags=["operator"])
def list_tokens(visitor: Operator, memory: Named) -> list[tokens.Token]:
    return tokens.tokens(visitor.home, memory.user)


@router.delete("/tokens/{token_id}", status_code=204, tags=["operator"])
def revoke_token(visitor: Operator, token_id: str) -> None:
    tokens.revoke(visitor.home, token_id)
