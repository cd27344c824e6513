"""Tokens for the HTTP API and the browser. Only a token's hash is kept, and a user's lies in that user's folder."""

import hashlib
import re
import secrets
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import msgspec

from nightfold.errors import InputError
from nightfold.storage.disk import names_in, write_atomically
from nightfold.storage.home import Home, User

OPERATOR = "operator"  # stands where a user's key does
LONGEST_LABEL = 200
_OWNER = rf"({OPERATOR}|[0-9a-f]{{20}})"
_SECRET, _ID = re.compile(rf"nf_{_OWNER}_[0-9a-f]{{48}}"), re.compile(rf"{_OWNER}-([0-9a-f]{{8}})")


@dataclass(frozen=True)
class Token:
    id: str  # names it in lists and for revoking, and opens nothing
    label: str
    created: datetime


def _folder(home: Home, owner: str) -> Path:
    return (home if owner == OPERATOR else User(home, owner)).path / "tokens"


def _hash(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


def issue(home: Home, user: User | None, label: str = "") -> tuple[str, Token]:
    """A new token for one user, or without one for the operator. Its secret can never be shown again."""
    if len(label) > LONGEST_LABEL or not label.isprintable():
        raise InputError(f"a label is one line of up to {LONGEST_LABEL} characters")
    home.create()
    owner = user.key if user else OPERATOR
    secret, folder = f"nf_{owner}_{secrets.token_hex(24)}", _folder(home, owner)
    token = Token(f"{owner}-{_hash(secret)[:8]}", label, datetime.now(UTC).replace(microsecond=0))
    folder.mkdir(exist_ok=True)
    write_atomically(folder / _hash(secret), msgspec.json.encode(token))
    return secret, token


def owner_of(home: Home, secret: str) -> str | None:
    """OPERATOR or a user's key; None for a token that is unknown or was revoked."""
    found = _SECRET.fullmatch(secret)
    return found[1] if found and (_folder(home, found[1]) / _hash(secret)).exists() else None


def tokens(home: Home, user: User | None) -> list[Token]:
    folder, found = _folder(home, user.key if user else OPERATOR), []
    for name in names_in(folder):
        with suppress(FileNotFoundError):  # revoked meanwhile
            found.append(msgspec.json.decode((folder / name).read_bytes(), type=Token))
    return sorted(found, key=lambda token: token.created)


def revoke(home: Home, token_id: str) -> None:
    found = _ID.fullmatch(token_id)
    if not (files := list(_folder(home, found[1]).glob(f"{found[2]}*")) if found else []):
        raise InputError("no token has that id; `nightfold token list` shows the ids")
    for file in files:
        file.unlink(missing_ok=True)
