"""Who is asking, and which users' memory they may open. Every route gets its user from here."""

import hmac
from dataclasses import dataclass, field
from threading import Lock
from typing import Annotated

from fastapi import Depends, Form, HTTPException, Request

from nightfold import Admin, Memory
from nightfold.errors import InputError, UnknownUserError

MOST_OPEN = 64


class OpenMemories:
    """Those of the users who were read last, so that the server's size does not follow the number of users."""

    def __init__(self) -> None:
        self._open: dict[str, Memory] = {}  # the least recently read first
        self._turn = Lock()

    def of(self, admin: Admin, key: str) -> Memory:
        try:
            user = admin.user_of(key)
        except UnknownUserError:
            self.drop(key)
            raise
        with self._turn:
            known = self._open.pop(key, None)
            memory = self._open[key] = known or admin.memory(user)
            oldest = self._open.pop(next(iter(self._open))) if len(self._open) > MOST_OPEN else None
        if oldest:
            oldest.close()  # waits for a request that still reads it, so not under the lock
        return memory

    def drop(self, key: str) -> None:
        with self._turn:
            memory = self._open.pop(key, None)
        if memory:
            memory.close()


@dataclass(frozen=True)
class Visitor:
    admin: Admin
    owner: str  # of their token
    memories: OpenMemories
    secret: str = field(repr=False)

    @property
    def form_token(self) -> str:
        """Another site can make a browser send its cookie, but cannot read this from a page or work it out."""
        return hmac.new(self.secret.encode(), b"form", "sha256").hexdigest()

    @property
    def operator(self) -> bool:
        return self.owner == self.admin.tokens.OPERATOR

    def admit(self, key: str) -> None:
        """Refuses alike whether or not the other user exists."""
        if not self.operator and self.owner != key:
            raise HTTPException(403, "this token does not open that")

    def user_id(self, named: str | None) -> str:
        """The user whom a request is for: the one that it names, else the token's own."""
        if named is not None:
            self.admit(self.admin.key_of(named))
            return named
        if self.operator:
            raise InputError("the operator's token must name a user: add ?user=ID")
        return self.admin.user_of(self.owner)

    def memory(self, key: str) -> Memory:
        self.admit(key)
        return self.memories.of(self.admin, key)


async def _visitor(request: Request) -> Visitor:
    visitor: Visitor = request.state.visitor
    return visitor


Anyone = Annotated[Visitor, Depends(_visitor)]


async def _operator(visitor: Anyone) -> Visitor:
    visitor.admit(visitor.admin.tokens.OPERATOR)
    return visitor


Operator = Annotated[Visitor, Depends(_operator)]


async def check_form(visitor: Anyone, csrf: Annotated[str, Form()] = "") -> None:
    if not hmac.compare_digest(csrf.encode(errors="replace"), visitor.form_token.encode()):
        raise HTTPException(403, "that form came from another site or an earlier sign-in, so nothing was changed")
