"""The HTTP API: messages in, a route for each tool, and the operator's own."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import APIRouter, Body, Depends, Query
from fastapi.security import HTTPBearer
from pydantic import BaseModel, ConfigDict, Field

from nightfold import Added, CorrectionPreview, Erasure, Fact, Memory, Receipt, RunResult, Todo, Token
from nightfold.errors import InputError
from nightfold.interfaces.web.visitors import Anyone, Operator
from nightfold.log import MOST_MESSAGES, ChatMessage
from nightfold.model import LONGEST_NAME
from nightfold.settings import DateOrder, UserSettings
from nightfold.tools import TOOLS, Tool


class Problem(BaseModel):
    detail: str


router = APIRouter(
    prefix="/v1",
    dependencies=[Depends(HTTPBearer(auto_error=False))],  # for the schema: the token has been checked by now
    responses={"4XX": {"model": Problem}},
)
UserId = Annotated[str | None, Query(description="The user's id. A user's own token need not give it.")]


def _memory(visitor: Anyone, user: UserId = None) -> Memory:
    return visitor.memory(visitor.admin.key_of(visitor.user_id(user)))


Named = Annotated[Memory, Depends(_memory)]


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Messages(Strict):
    messages: list[ChatMessage] = Field(max_length=MOST_MESSAGES, fail_fast=True)
    conversation: str | None = Field(None, max_length=LONGEST_NAME, description="For messages that name none.")
    project: str | None = Field(None, max_length=LONGEST_NAME, description="For messages that name none.")


@router.post("/messages", tags=["messages"])
def post_messages(visitor: Anyone, body: Messages, user: UserId = None) -> Added:
    """Stores chat messages or lines of the native log. They are on disk when it answers. A history may be resent."""
    owned = defaultdict(list)
    for message in body.messages:
        if not (owner := visitor.user_id(message.user or user)).strip() or user not in (None, owner):
            raise InputError("a message's user is blank, or differs from the one that the request names")
        owned[owner].append(message)
    added = Added()
    for owner, messages in owned.items():
        added += visitor.admin.memory(owner, create=visitor.operator).add(messages, body.conversation, body.project)
    return added


@router.post("/consolidate", tags=["operator"])
def consolidate(visitor: Operator, user: Annotated[str | None, Query(description="Else all.")] = None) -> RunResult:
    """Turns what is pending into facts and notes, and answers when that is done. `problems` names who failed."""
    return visitor.admin.consolidate(user=None if user is None else visitor.admin.memory(user).user.key)


def _endpoint(tool: Tool) -> Callable[..., Any]:
    def endpoint(memory: Named, arguments: Any = None) -> Any:
        return tool.run(memory, arguments or tool.arguments())

    if any(field.is_required() for field in tool.arguments.model_fields.values()):
        endpoint.__defaults__ = None
    endpoint.__annotations__ |= {"arguments": tool.arguments, "return": tool.result}
    return endpoint


for _tool in TOOLS.values():
    _name = f"ask_to_{_tool.name}" if _tool.retires else _tool.name  # the routes below have the plain names
    router.post(f"/tools/{_tool.name}", name=_name, description=_tool.description, tags=["tools"])(_endpoint(_tool))


@router.get("/users", tags=["operator"])
def list_users(visitor: Operator) -> list[str]:
    return visitor.admin.users()


class SettingsChange(Strict):
    """What is left out stays as it is. A bucket that is null is removed."""

    name: str | None = None
    email: str | None = None
    timezone: str | None = None
    buckets: dict[str, str | None] | None = None
    me: list[str] | None = None
    date_order: DateOrder | None = None


def _shown(own: UserSettings) -> SettingsChange:
    return SettingsChange(timezone=own.timezone, **own.model_dump(exclude={"zones"}))


@router.get("/settings", tags=["operator"])
def get_settings(_: Operator, memory: Named) -> SettingsChange:
    return _shown(memory.settings())


@router.patch("/settings", tags=["operator"])
def change_settings(visitor: Operator, change: SettingsChange, user: UserId = None) -> SettingsChange:
    """Creates the user if need be."""
    return _shown(visitor.admin.configure(visitor.user_id(user), **change.model_dump()))


class FactId(Strict):
    id: str


class Correction(FactId):
    text: str | None = Field(description="What holds instead, or null for a fact that was never true.")


@router.post("/correct", tags=["mending"])
def correct(memory: Named, correction: Correction) -> Fact | None:
    """Commits the correction at once, and returns the new fact."""
    return memory.correct(correction.id, correction.text)


@router.post("/correct/preview", tags=["mending"])
def preview_correction(memory: Named, correction: Correction) -> CorrectionPreview:
    """What the correction would make of the fact."""
    return memory.preview_correction(correction.id, correction.text)


@router.post("/confirm", tags=["mending"])
def confirm(memory: Named, fact: FactId) -> Fact:
    """The fact still holds, so it is no longer doubtful or stale."""
    return memory.confirm(fact.id)


@router.post("/end", tags=["mending"])
def end(memory: Named, fact: FactId) -> Fact:
    """The fact held until today, or the todo is dropped."""
    return memory.end(fact.id)


@router.post("/reopen", tags=["mending"])
def reopen_todo(memory: Named, todo: FactId) -> Todo:
    """Opens a todo that was done or dropped."""
    return memory.reopen_todo(todo.id)


class Forgetting(Strict):
    facts: list[str] = []
    phrases: list[str] = []
    conversations: list[str] = []
    requested: bool = Field(False, description="What the user asked, in conversations, to have forgotten.")
    all: bool = Field(False, description="The user: memory, messages, settings and tokens. Operator only.")
    confirm: bool = Field(False, description="Without it nothing is erased, and the answer says what would be.")


@dataclass(frozen=True)
class Forgotten:
    erased: bool
    what: Erasure | Receipt


@router.post("/forget", name="forget", tags=["mending"])
def forget_for_good(visitor: Anyone, memory: Named, asked: Forgetting) -> Forgotten:
    """Erases from all notes, messages, indexes and git history."""
    chosen = asked.facts, asked.phrases, asked.conversations
    if asked.all == (any(chosen) or asked.requested):
        raise InputError("choose all, or any of facts, phrases, conversations and requested")
    what: Erasure | Receipt
    if asked.all:
        visitor.admit(visitor.admin.tokens.OPERATOR)
        what = memory.forget_all(confirm=asked.confirm)
    else:
        what = memory.forget(*chosen, requested=asked.requested, confirm=asked.confirm)
    visitor.memories.drop(memory.user.key)
    return Forgotten(asked.confirm, what)


@dataclass(frozen=True)
class Issued:
    id: str
    token: str


@router.post("/tokens", tags=["operator"])
def create_token(visitor: Operator, memory: Named, label: Annotated[str, Body(embed=True)] = "") -> Issued:
    """A token that opens this user's memory and nothing else."""
    secret, token = visitor.admin.tokens.issue(memory.user.id, label)
    return Issued(token.id, secret)


@router.get("/tokens", tags=["operator"])
def list_tokens(visitor: Operator, memory: Named) -> list[Token]:
    return visitor.admin.tokens.of(memory.user.id)


@router.delete("/tokens/{token_id}", status_code=204, tags=["operator"])
def revoke_token(visitor: Operator, token_id: str) -> None:
    visitor.admin.tokens.revoke(token_id)
