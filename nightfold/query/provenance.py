"""Where a fact came from: its messages, the verdicts on them, and the commits and runs that recorded them."""

import re
from dataclasses import dataclass
from datetime import datetime

from nightfold.model import FORGOTTEN, Fact, Observation
from nightfold.query.view import View
from nightfold.storage import journal
from nightfold.storage.home import User

MARGIN = 1000  # characters of a long message on either side of the quote


@dataclass(frozen=True)
class Evidence:
    observation: str
    fact: str | None  # the one that it states or repeats: another fact, where one replaced the other
    # What it did: "states" the fact, a verdict on it, or "was replaced" or "was drawn on" for an earlier statement.
    effect: str
    text: str
    quote: str
    engine: str
    time: datetime
    role: str
    speaker: str
    conversation: str
    message: str
    key: str  # of the message, for `Memory.conversation`
    message_text: str
    file: str | None
    commit: str | None  # None until a run has committed it
    run: str | None


@dataclass(frozen=True)
class Provenance:
    fact: Fact
    evidence: list[Evidence]  # in the order it was said


def provenance_of(user: User, view: View, fact_id: str) -> Provenance:
    fact, index = view.fact(fact_id), view.index
    own = set(fact.observations)
    links: list[tuple[str, str, str]] = [(name, o.id, relation) for o in view.stated for name, relation in o.targets]
    links += [(v.earlier, v.later, v.relation) for v in [*index.verdicts_on(own), *index.verdicts(own)]]
    # A verdict that the fold set aside changed nothing, and is no evidence.
    effects = {e: "was replaced" for e, later, how in links if later in own and how == "replaces" and fact.replaced}
    effects |= {earlier: "was drawn on" for earlier, later, how in links if later in own and how == "amends"}
    changed = fact.status != "current" or fact.kind == "task"
    for earlier, later, how in links:
        if earlier in own and (fact.doubt if how == "doubts" else changed and how != "amends"):
            effects[later] = how
    effects |= dict.fromkeys(own, "repeats") | {fact.id: "states"}

    found = [
        *index.observations(effects.keys() - index.withheld(effects)),
        *(o for o in view.stated if o.id in effects),
    ]
    near = view.updated(index.facts_of(effects))
    facts, commits = {name: f.id for f in near for name in f.observations}, _commits(user, index.head, found)
    return Provenance(
        fact, [_evidence(view, o, facts.get(o.id), effects[o.id], *commits.get(o.id, (None, None))) for o in found]
    )


def _evidence(
    view: View, o: Observation, fact: str | None, effect: str, commit: str | None, run: str | None
) -> Evidence:
    source, hidden = o.sources[0], view.hidden
    message, file = next(iter(view.store.messages_by_key([source.key])), None), view.store.file_of(source.key)
    role, speaker, text = (message.role, message.speaker, message.text) if message else ("", "", o.quote)
    quote = o.quote
    if source.key in hidden.messages:  # two claims may share a sentence
        beside = [h for h in view.index.observations_on(o.day) if h.id in hidden.requested and h.kind != "summary"]
        shared = any(h.sources[0].key == source.key and (h.quote in quote or quote in h.quote) for h in beside)
        quote = FORGOTTEN if shared else quote
    return Evidence(
        observation=o.id,
        fact=fact,
        effect=effect,
        text=o.text or FORGOTTEN,
        quote=quote,
        engine=o.engine,
        time=o.time,
        role=role,
        speaker=speaker and hidden.masked(speaker, o.time),
        conversation=hidden.masked(source.conversation, o.time),
        message=source.message,
        key=source.key,
        message_text=quote if message and hidden.hides(message) else _around(quote, text),
        file=file and hidden.masked(file, o.time),
        commit=commit,
        run=run,
    )


def _around(quote: str, text: str) -> str:
    start = max(0, text.find(quote) - MARGIN)
    end = start + len(quote) + 2 * MARGIN
    return ("…" if start else "") + text[start:end] + ("…" if end < len(text) else "")


def _commits(user: User, head: str | None, observations: list[Observation]) -> dict[str, tuple[str, str | None]]:
    """The first commit whose journal holds each observation."""
    from nightfold.storage.repo import Repo

    found: dict[str, tuple[str, str | None]] = {}
    paths = sorted({journal.path_of(o.day) for o in observations})
    if not head or not paths:
        return found
    repo, wanted = Repo(user.repo), "|".join(o.id for o in observations)
    runs = {revision.commit: revision.run for revision in repo.log(head, "--", *paths)}
    commit = ""
    for line in repo.run("log", "--reverse", "--format=%H", "--patch", "--unified=0", head, "--", *paths).split("\n"):
        commit = line if line in runs else commit
        if added := re.match(rf'\+{{"observation":{{"id":"({wanted})"', line):
            found.setdefault(added[1], (commit, runs[commit]))
    return found
