"""Where a fact came from: its messages, the verdicts on them, and the commits and runs that recorded them."""

import re
from dataclasses import dataclass
from datetime import datetime

from nightfold.model import FORGOTTEN, Fact, Observation, Relation
from nightfold.reading import View
from nightfold.storage import journal
from nightfold.storage.disk import AMONG, as_json
from nightfold.storage.home import User


@dataclass(frozen=True)
class Evidence:
    observation: str
    # What it did: "states" the fact, a verdict on it, or "was replaced" for the statement that the fact took over from.
    effect: Relation | str
    text: str
    quote: str
    engine: str
    time: datetime
    role: str
    speaker: str
    conversation: str
    message: str
    message_text: str
    file: str | None
    commit: str | None  # None until a run has committed it
    run: str | None


@dataclass(frozen=True)
class Provenance:
    fact: Fact
    evidence: list[Evidence]  # in the order it was said


def explain(user: User, view: View, fact_id: str) -> Provenance:
    fact, index, store = view.fact(fact_id), view.index, view.store
    own = as_json(fact.observations)
    effects = dict.fromkeys(
        index.column(f"SELECT earlier FROM links WHERE later {AMONG} AND relation = 'replaces'", own), "was replaced"
    )
    effects |= dict(
        index.rows(f"SELECT later, relation FROM links WHERE earlier {AMONG} AND relation != 'repeats'", own)
    )
    effects |= dict.fromkeys(fact.observations, "repeats") | {fact.id: "states"}
    found = [
        *index.observations(f"id {AMONG} AND withheld IS NULL", as_json(list(effects))),
        *(o for o in view.stated if o.id in effects),
    ]
    commits, evidence = _commits(user, index.head, found), []
    for o in found:
        sql = "SELECT role, speaker, text, name FROM messages LEFT JOIN files ON files.id = file WHERE key = ?"
        role, speaker, text, file = next(iter(store.rows(sql, o.sources[0].key)), ("", "", o.quote, None))
        text = o.quote if view.veil.covers(text, o.sources[0].key) else text
        said = o.time, role, speaker, o.sources[0].conversation, o.sources[0].message, text, file
        evidence.append(
            Evidence(
                o.id, effects[o.id], o.text or FORGOTTEN, o.quote, o.engine, *said, *commits.get(o.id, (None, None))
            )
        )
    return Provenance(fact, evidence)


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
