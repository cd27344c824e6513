"""A workstream is one of the user's undertakings, such as a remodel or a launch."""

from datetime import date

from msgspec import Struct


class Workstream(Struct, frozen=True, array_like=True):
    slug: str
    name: str  # as it was first given
    active: date  # the last day on which something was said of it
    closed: date | None
