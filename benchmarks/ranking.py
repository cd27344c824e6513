"""Fit the ranking weights to LoCoMo, and print how well search does on conversations that they were not fitted to.

    python benchmarks/ranking.py DATA [--run] [--home DIR] [--write]

DATA is the folder that corpora.py describes. Each conversation is searched with weights fitted to the others. `--run`
consolidates first, so that facts and digests take part. `--write` saves the weights fitted to all conversations in
nightfold/data/ranking.toml. The last lines are for the queries in data/requests.toml, which search was developed on.
"""

import argparse
import subprocess
import sys
import tempfile
import tomllib
from collections.abc import Iterator
from datetime import datetime, timedelta
from importlib.resources import files
from pathlib import Path

import numpy as np
from corpora import Person, locomo
from numpy.typing import NDArray

from nightfold import Memory
from nightfold.ingest.intake import Intake
from nightfold.log import Line
from nightfold.query.search.searcher import Searcher
from nightfold.query.search.signals import WEIGHTS
from nightfold.storage.home import Home

CAUTION = 0.5  # the penalty on large weights
REQUESTS = tomllib.loads((Path(__file__).parent / "data" / "requests.toml").read_text(encoding="utf-8"))
Array = NDArray[np.float64]


def requester() -> Person:
    person = Person("requester", [])
    for n, (text, queries) in enumerate(REQUESTS["statements"].items()):
        time = datetime(2026, 1, 1) + timedelta(n)
        person.lines.append(Line(conversation=str(n), id=str(n), time=time, role="user", text=text))
        person.questions += [(query, {str(n)}) for query in queries]
    return person


def examples(person: Person, memory: Memory) -> Iterator[tuple[Array, Array]]:
    """For each question, the signals of its candidate messages and each one's share of the evidence."""
    searcher = Searcher(memory.user)
    with memory.reader.view() as view:
        for text, evidence in person.questions:
            found = searcher.rank(view, text, 10).candidates
            messages = searcher.search_index(view).messages(found.places.tolist())
            said = found.entries < 0
            shares = [(messages[place].id in evidence) / len(evidence) for place in found.places[said]]
            if any(shares):
                yield np.array([found.signals[name] for name in WEIGHTS], float).T[said], np.array(shares)


def refit(chats: list[list[tuple[Array, Array]]]) -> None:
    """Softmax regression over each question's candidates, by Newton's method."""
    weights, questions = np.zeros(len(WEIGHTS)), [example for chat in chats for example in chat]
    for pace in (0.3, 0.5, 0.7, 1, 1, 1):
        slope, curve = CAUTION * weights, CAUTION * np.eye(len(weights))
        for signals, shares in questions:
            odds = np.exp((scores := signals @ weights) - scores.max())
            expected = odds / odds.sum() * shares.sum()
            centred = signals - odds @ signals / odds.sum()
            slope += (expected - shares) @ signals
            curve += (centred.T * expected) @ centred
        weights -= pace * np.linalg.solve(curve, slope)
    WEIGHTS.update(zip(list(WEIGHTS), weights.round(2).tolist(), strict=True))


def recall(person: Person, memory: Memory) -> Iterator[list[float]]:
    session = {line.id: line.conversation for line in person.lines}
    for text, evidence in person.questions:
        cited = list(dict.fromkeys(source.message for hit in memory.search(text, limit=100) for source in hit.sources))
        sessions, wanted = list(dict.fromkeys(map(session.get, cited))), set(map(session.get, evidence))
        yield [
            len(evidence.intersection(cited[:10])) / len(evidence),
            *(len(wanted.intersection(sessions[:count])) / len(wanted) for count in (5, 10)),
            not cited,
        ]


def report_requests(person: Person, memories: list[Memory]) -> None:
    """`person`'s memory is the last."""
    firsts = [(memories[-1].search(text, limit=1), evidence) for text, evidence in person.questions]
    right = [bool(hits) and hits[0].sources[0].message in evidence for hits, evidence in firsts]
    silent = [not memory.search(text) for memory in memories for text in REQUESTS["unrelated"]]
    print(f"{'statement first':18} {np.mean(right):6.1%} of {len(right)} paraphrases, typos and requests")
    print(f"{'nothing returned':18} {np.mean(silent):6.1%} of {len(silent)} unrelated queries")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--home", type=Path, help="keep the memories here, to use them again")
    parser.add_argument("--run", action="store_true")
    parser.add_argument("--write", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        home, people = Home(options.home or scratch), [*locomo(options.data), requester()]
        for person in people:
            Intake(home.user(person.user, create=True)).add(person.lines)
        if options.run:
            subprocess.run([Path(sys.executable).with_name("nightfold"), "--home", home.path, "run"], check=True)
        memories = [Memory(person.user, home) for person in people]
        chats = list(zip(people, memories, strict=True))[:-1]
        seen, outcomes = [list(examples(*chat)) for chat in chats], []
        for n, chat in enumerate(chats):
            refit(seen[:n] + seen[n + 1 :])
            outcomes += recall(*chat)
        refit(seen)
        table = "".join(f"{name} = {weight}\n" for name, weight in WEIGHTS.items())
        print(f"Weights fitted to all {len(outcomes)} questions:\n{table}")
        names = "message recall@10", "session recall@5", "session recall@10", "no hits"
        for name, share in zip(names, np.mean(outcomes, axis=0), strict=True):
            print(f"{name:18} {share:6.1%}")
        report_requests(people[-1], memories)
    if options.write:
        heading = "# The weight of each signal in search/signals.py, written by benchmarks/ranking.py.\n"
        Path(str(files("nightfold") / "data" / "ranking.toml")).write_text(heading + table)


if __name__ == "__main__":
    main()
