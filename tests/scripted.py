"""An engine that does as the text says, for tests of everything around the engine.

A message reads `text {field=value; field=value}`, with the fields of an Observation; ` && ` separates claims. Claims
with the same `about` are related: the same text repeats, a retraction or a request to forget ends, an event
completes, and other text replaces. `aliases=outdates:boss+text:New wording.` names other links, by the
earlier claim's `about`.
"""

import re
from datetime import date

import msgspec

from nightfold.admin.rebuild import Rebuild
from nightfold.engines import Reading
from nightfold.model import Observation, Resolution, observation_id

RELATIONS = ("repeats", "replaces", "ends", "completes", "outdates", "doubts", "amends")


class Scripted:
    name, concurrency, free = "scripted", 1, True

    def __init__(self):
        self.observed, self.shown = [], []

    def observe(self, episodes, meter):
        messages = [message for episode in episodes for message in episode.messages]
        self.observed += messages
        yield Reading(messages, [o for message in messages for o in claims(message)])

    def reconcile(self, working_set, meter):
        self.shown.append(working_set)
        earlier = list(working_set.known)
        for later in working_set.new:
            links = [(o.id, how) for o in earlier if (how := self.relation(o, later))]
            links += [(o.id, how) for o in earlier for how in RELATIONS if f"{how}:{o.about}" in later.aliases]
            amended = next((alias[5:] for alias in later.aliases if alias.startswith("text:")), "")
            marks = {"workstream": later.workstream, "closes": later.closes, "weight": later.weight}
            yield Resolution(later.id, tuple(links), amended, **marks)
            earlier.append(later)

    def relation(self, earlier, later):
        if earlier.about != later.about or (earlier.kind == "measurement" and later.kind != "forget"):
            return None
        if later.kind == "forget":
            return "ends"
        if (
            earlier.sources[0] == later.sources[0]
            or earlier.subject.partition(" ")[0] != later.subject.partition(" ")[0]
        ):
            return None
        if earlier.text == later.text or later.started:
            return "repeats"
        if later.retracts:
            return "ends"
        return "completes" if later.kind in ("event", "work") and not later.expires else "replaces"


def claims(message):
    for part in message.text.split(" && "):
        if found := re.fullmatch(r"(.+) \{(.*)\}", part, re.DOTALL):
            fields = {"kind": "fact"} | dict(item.split("=", 1) for item in found[2].split("; ") if item)
            fields |= {name: fields[name].split("+") for name in ("aliases", "nicknames") if name in fields}
            known = {"id": observation_id(message, found[1]), "time": message.time, "sources": [message.source]}
            known |= {"quote": found[1], "text": found[1], "engine": "scripted"}
            yield msgspec.convert(msgspec.to_builtins(known) | fields, Observation, strict=False)


def rebuild(user, engine, preview=False):
    for _, outcome in Rebuild(user.home, user.home.settings, [user], user.key).outcomes(engine, preview=preview):
        assert not outcome.problem


def day(text):
    return date.fromisoformat(text)
