"""The one folder that holds all state, and each user's folder inside it."""

import hashlib
import json
import os
import secrets
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

from nightfold.errors import FormatError, InputError, UnknownUserError
from nightfold.settings import Settings
from nightfold.storage.disk import names_in, write_atomically
from nightfold.storage.migrations import FORMAT, require_format, upgrade_home
from nightfold.storage.pending import Pending
from nightfold.storage.store import Store

if TYPE_CHECKING:
    from filelock import BaseFileLock

LONGEST_USER_ID = 4096


class Home:
    def __init__(self, path: str | os.PathLike[str] | None = None) -> None:
        self.path = Path(path or os.environ.get("NIGHTFOLD_HOME") or "~/.nightfold").expanduser().absolute()
        self.inbox, self.erased = self.path / "inbox", self.path / "erased"
        self.pending = Pending(self)
        self._stamp = self.path / "home.json"
        self._salt = self._read_stamp() if self._stamp.exists() else b""

    def _read_stamp(self) -> bytes:
        try:
            stamp = json.loads(self._stamp.read_bytes())
            require_format(stamp["format"], self.path)
            salt = bytes.fromhex(stamp["salt"])
        except (ValueError, LookupError, TypeError):
            raise FormatError(f"{self._stamp} is damaged; restore it from a backup") from None
        if stamp["format"] < FORMAT:  # from here on the earlier release refuses the home; stores follow as they open
            upgrade_home(self.path)
            write_atomically(self._stamp, json.dumps(stamp | {"format": FORMAT}).encode())
        return salt

    @cached_property
    def settings(self) -> Settings:
        return Settings.load(self.path / "nightfold.toml")

    def create(self) -> None:
        if self._salt:
            return
        if not self._stamp.exists():
            if (self.path / "users").exists():
                raise FormatError(f"{self._stamp} is missing; restore it from a backup, as users are found through it")
            self.inbox.mkdir(parents=True, exist_ok=True)
            self.path.chmod(0o700)
            stamp = json.dumps({"format": FORMAT, "salt": secrets.token_hex(16)})
            write_atomically(self._stamp, stamp.encode(), replace=False)
        self._salt = self._read_stamp()

    def opaque(self, words: str) -> str:
        """A key that may stand for somebody's words outside their folder. The salt keeps it from being guessed."""
        return hashlib.blake2b(words.encode(errors="surrogatepass"), key=self._salt, digest_size=10).hexdigest()

    def user(self, user_id: str, *, create: bool = False) -> "User":
        if not user_id.strip() or len(user_id) > LONGEST_USER_ID:
            raise InputError(f"a user id must have between 1 and {LONGEST_USER_ID} characters")
        if user_id.encode(errors="ignore").decode() != user_id:
            raise InputError("a user id must be valid UTF-8")
        if create or self._stamp.exists():
            self.create()
        user = User(self, self.opaque(user_id))
        if not user.exists():
            if not create:
                raise UnknownUserError(f"no user {user_id!r} in {self.path}; `nightfold status` lists the users")
            user.create(user_id)
        return user

    def by_key(self, key: str) -> "User":
        return User(self, key)

    def find(self, id_or_key: str) -> "User":
        """Dagster and the ledger know users by their keys, so an operator may have either."""
        return User(self, id_or_key) if id_or_key in names_in(self.path / "users") else self.user(id_or_key)

    def users(self) -> Iterator["User"]:
        return (user for key in self.keys() if (user := User(self, key)).exists())

    def lock(self, name: str, *, reentrant: bool = False) -> "BaseFileLock":
        from filelock import FileLock  # which readers never need

        return FileLock(self.path / "locks" / name, is_singleton=reentrant)

    def delete_erased(self) -> None:
        """An erased user's folder is first moved aside in one step, so a crash can leave it there."""
        for name in names_in(self.erased):
            with self.lock("erased"), suppress(FileNotFoundError):  # another process came first
                shutil.rmtree(self.erased / name)

    def keys(self) -> list[str]:
        return names_in(self.path / "users")


@dataclass(frozen=True)
class User:
    """One user's folder. Its name is opaque, so any user id is safe."""

    home: Home
    key: str

    @property
    def path(self) -> Path:
        return self.home.path / "users" / self.key

    @property
    def repo(self) -> Path:
        return self.path / "repo"

    @property
    def index(self) -> Path:
        return self.path / "index.sqlite"

    @property
    def failure(self) -> Path:
        return self.path / "failure.json"

    @property
    def seen(self) -> Path:
        """Touched whenever the work tree is known to hold no hand edit."""
        return self.path / "seen"

    def exists(self) -> bool:
        return (self.path / "store.sqlite").exists()

    def create(self, user_id: str) -> None:
        self.path.mkdir(parents=True, exist_ok=True)
        write_atomically(self.path / "id", user_id.encode())
        self._open(create=True).close()

    @property
    def id(self) -> str:
        return (self.path / "id").read_bytes().decode()

    def store(self) -> Store:
        if not self.exists():
            raise UnknownUserError("this user's memory has been erased")
        if not (self.path / "store.sqlite").stat().st_size and self.repo.exists():  # SQLite would take it for new
            raise sqlite3.DatabaseError("the file is empty")
        return self._open(create=False)

    def _open(self, *, create: bool) -> Store:
        return Store(self.path / "store.sqlite", partial(self.home.pending.flag, self.key), create=create)

    def lock(self) -> "BaseFileLock":
        """Held by whoever writes the repo or the index. Imports and readers do not need it."""
        return self.home.lock(self.key, reentrant=True)
