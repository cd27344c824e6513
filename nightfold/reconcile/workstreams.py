"""A workstream is one of the user's undertakings, such as a remodel or a launch."""

from datetime import date

from msgspec import Struct

# What the embedded engine takes for an undertaking is only a guess, until it has been told of so often.
MIN_MESSAGES, MIN_DAYS, MIN_MESSAGES_IN_A_DAY = 3, 2, 4


class Workstream(Struct, frozen=True, array_like=True):
    slug: str
    name: str  # as it was first given
    active: date  # the last day on which something was said of it
    closed: date | None
