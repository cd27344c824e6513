"""The bundled word lists: topics, attributes, relations and stop words."""

import calendar
import tomllib
from importlib.resources import files

import msgspec
from msgspec import Struct


class Topic(Struct, frozen=True):
    title: str
    synonym: str
    related: tuple[str, ...]

    @property
    def aliases(self) -> tuple[str, ...]:
        return self.synonym, *self.related


class Attribute(Struct, frozen=True):
    topic: str
    aliases: tuple[str, ...]
    about: str = ""  # set for those that have one value at a time


class Kinship(Struct, frozen=True):
    words: tuple[str, ...]
    one: bool = False
    many: bool = False
    kin: bool = False
    broad: bool = False
    closeness: int = 3


def bundled(name: str) -> str:
    return (files("nightfold") / "data" / name).read_text(encoding="utf-8")


_filing = tomllib.loads(bundled("topics.toml"))
TOPICS = msgspec.convert(_filing["topics"], dict[str, Topic])
ATTRIBUTES = msgspec.convert(_filing["attributes"], dict[str, Attribute])
RELATIONS = msgspec.convert(tomllib.loads(bundled("relations.toml")), dict[str, Kinship])
STOP_WORDS = frozenset(bundled("stop-words.txt").split())
CHATTER = STOP_WORDS | frozenset(bundled("chatter.txt").split())
CALENDAR = frozenset(name.lower() for name in [*calendar.day_name, *calendar.month_name])


def topic_of(key: str) -> str:
    """The topic under which an attribute, or a topic itself, is filed."""
    return ATTRIBUTES[key].topic if key in ATTRIBUTES else key
