"""Who is asking, and which users' memory they may open. Every route gets its user from here."""

from dataclasses import dataclass
from threading import Lock
from typing import Annotated

from fastapi import Depends, HTTPException, Request

from nightfold.admin.tokens import OPERATOR
from nightfold.api.memory import Memory
from nightfold.errors import InputError, UnknownUserError
from nightfold.storage.home import Home, User

MOST_OPEN = 64


class OpenMemories:
    """Those of the users who were read last, so that the server's size does not follow the number of users."""

    def __init__(self) -> None:
        self._open: dict[str, Memory] = {}  # the least recently read first
        self._turn = Lock()

    def of(self, user: User) -> Memory:
        with self._turn:
            known = self._open.pop(user.key, None)
            memory = self._open[user.key] = known or Memory(user.id, user.home)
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
    home: Home
    owner: str  # of their token
    memories: OpenMemories

    @property
    def operator(self) -> bool:
        return self.owner == OPERATOR

    def admit(self, key: str) -> None:
        """Refuses alike whether or not the other user exists."""
        if self.owner not in (OPERATOR, key):
            raise HTTPException(403, "this token does not open that")

    def user_id(self, named: str | None) -> str:
        """The user whom a request is for: the one that it names, else the token's own."""
        if named is not None:
            self.admit(self.home.opaque(named))
            return named
        if self.operator:
            raise InputError("the operator's token must name a user: add ?user=ID")
        return User(self.home, self.owner).id

    def memory(self, key: str) -> Memory:
        self.admit(key)
        if not (key.isascii() and key.isalnum() and len(key) < 100 and (user := User(self.home, key)).exists()):
            self.memories.drop(key)
            raise UnknownUserError("there is no such user")
        return self.memories.of(user)


async def _visitor(request: Request) -> Visitor:
    visitor: Visitor = request.state.visitor
    return visitor


Anyone = Annotated[Visitor, Depends(_visitor)]


async def _operator(visitor: Anyone) -> Visitor:
    visitor.admit(OPERATOR)
    return visitor


Operator = Annotated[Visitor, Depends(_operator)]
