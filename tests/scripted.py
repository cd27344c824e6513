"""An engine that does as the text says, for tests of everything around the engine.

A message reads `text {field=value; field=value}`, with the fields of an Observation; ` && ` separates claims. Claims
with the same `about` are related: the same text repeats, a retraction, an event or a request to forget ends, and other
text replaces.
"""

import re
from datetime import date

import msgspec

from nightfold.admin.rebuild import Rebuild
from nightfold.engines import Reading
from nightfold.model import Observation, observation_id


class Scripted:
    name, concurrency = "scripted", 1

    def __init__(self):
        self.observed, self.judged = [], []

    def observe(self, episodes, meter):
        messages = [message for episode in episodes for message in episode.messages]
        self.observed += messages
        yield Reading(messages, [o for message in messages for o in claims(message)])

    def judge(self, pairs, meter):
        self.judged += pairs
        yield {(earlier.id, later.id): relation(earlier, later) for earlier, later in pairs}

    def brief(self, section, facts, meter):
        return ()


def claims(message):
    for part in message.text.split(" && "):
        if found := re.fullmatch(r"(.+) \{(.*)\}", part, re.DOTALL):
            fields = {"kind": "fact"} | dict(item.split("=", 1) for item in found[2].split("; ") if item)
            known = {"id": observation_id(message, found[1]), "time": message.time, "sources": [message.source]}
            known |= {"quote": found[1], "text": found[1], "engine": "scripted"}
            yield msgspec.convert(msgspec.to_builtins(known) | fields, Observation, strict=False)


def relation(earlier, later):
    if earlier.about != later.about:
        return "unrelated"
    if earlier.text == later.text or later.started:
        return "repeats"
    return (
        "ends"
        if later.retracts or later.kind == "forget" or (later.kind == "event" and not later.expires)
        else "replaces"
    )


def rebuild(user, engine, preview=False):
    for _, outcome in Rebuild(user.home, user.home.settings, [user], user.key).outcomes(engine, preview=preview):
        assert not outcome.problem


def day(text):
    return date.fromisoformat(text)
