"""The operator's calls on tokens. Where a user is None, the token is the operator's own."""

from nightfold.admin import tokens
from nightfold.admin.tokens import OPERATOR, Token
from nightfold.storage.home import Home, User


class AccessTokens:
    OPERATOR = OPERATOR

    def __init__(self, home: Home) -> None:
        self._home = home

    def issue(self, user: str | None, label: str = "") -> tuple[str, Token]:
        """Returns its secret too, which can never be shown again."""
        return tokens.issue(self._home, self._user(user), label)

    def of(self, user: str | None) -> list[Token]:
        return tokens.tokens(self._home, self._user(user))

    def revoke(self, token_id: str) -> None:
        tokens.revoke(self._home, token_id)

    def owner(self, secret: str) -> str | None:
        """OPERATOR or a user's key; None for a token that is unknown or was revoked."""
        return tokens.owner_of(self._home, secret)

    def _user(self, user: str | None) -> User | None:
        return None if user is None else self._home.user(user)
