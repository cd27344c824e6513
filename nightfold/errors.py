"""Every error that is the user's to act on. Its message names the cause and, where there is one, the fix."""


class NightfoldError(Exception):
    """The command line prints these without a traceback."""


class InputError(NightfoldError, ValueError):
    """A log, a setting or an argument cannot be used as it is."""


class UnknownUserError(NightfoldError, LookupError):
    """The home holds no memory under this user id."""


class UnknownFactError(NightfoldError, LookupError):
    """No fact has this id."""


class UnknownNoteError(NightfoldError, LookupError):
    """The user's repo has no such note."""


class UnknownMessageError(NightfoldError, LookupError):
    """No stored message has this key."""


class FormatError(NightfoldError):
    """A home or repo was written by a newer nightfold, or its format cannot be told."""


class EditError(NightfoldError):
    """The repo is gone, is on another branch, or has another history than the store knows."""


class AnswerError(NightfoldError):
    """The engine gave no usable answer for one user-day, which stays pending."""


class CheckError(NightfoldError):
    """A commit's files failed these checks, so it was not made. Its day stays pending."""

    def __init__(self, message: str, checks: list[str] | None = None) -> None:
        super().__init__(message)
        self.checks = checks or []


class CapError(NightfoldError):
    """A spending cap is reached. The work waits; nobody has failed."""


class HaltError(NightfoldError):
    """The engine cannot work for anyone: a bad key, an unknown model, spent quota. Holds no user's words."""
