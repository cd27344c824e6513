"""Fit the ranking weights, and print how well search does on memories that they were not fitted to.

    python benchmarks/ranking.py DATA [--home DIR] [--write]

DATA is the folder that corpora.py describes. The fast weights are fitted to its LoCoMo conversations. The reranked ones
are fitted to those and to the model-written lives in data/, both before and after a run. Each conversation and life is
searched with weights fitted to the others. `--write` saves those fitted to all in nightfold/data/ranking.toml.
"""

import argparse
import functools
import re
import subprocess
import sys
import tempfile
import tomllib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

import numpy as np
from corpora import Person, locomo
from numpy.typing import NDArray

from nightfold import Hit, Memory
from nightfold.log import Line
from nightfold.query.search.ranking import WEIGHTS
from nightfold.query.search.reranker import Reranker
from nightfold.query.search.searcher import Searcher

DATA, FOLDS = Path(__file__).parent / "data", 5
REQUESTS, QUESTIONS = (tomllib.loads((DATA / f"{name}.toml").read_text("utf-8")) for name in ("requests", "questions"))
# These sets cannot tell what such hits are worth: no answer in them is the assistant's, a digest, or only in a fact.
NOT_FITTED = {"is_fact", "is_digest", "is_assistant", "is_small_talk", "stands_out", "person", "recent"}
NOT_FITTED |= {"lead_up", "static_cosine"}  # a fit all but drops them, and a query of one or two words then goes astray
NOT_FITTED |= {"similarity", "reranker_nearby", "reranker_session"}  # these sets have few requests and long messages
PENALTY = 0.0005  # on the square of each weight
HEADING = "# The weight of each signal, without the reranker and with it. benchmarks/ranking.py fits them.\n"

Array = NDArray[np.float64]


@dataclass
class Subject:
    """A memory, and questions on it: each with the ids of its evidence, or for a life, a pattern for its answer."""

    suite: str
    fold: int
    person: Person
    memory: Memory
    as_of: date | None = None

    def search(self, query: str, limit: int, table: str) -> list[Hit]:
        return self.memory.search(query, limit, self.as_of, rerank=table == "reranked")


class Example(NamedTuple):
    signals: dict[str, Array]  # of each candidate
    right: NDArray[np.bool_]  # the candidates of which any one will do
    weight: float


def lives() -> Iterator[Person]:
    for file in sorted((DATA / "lives").glob("*.toml")):
        life, person = tomllib.loads(file.read_text("utf-8")), Person(file.stem, [])
        for n, line in enumerate(life["log"].strip().splitlines()):
            time, who, text = line.split(" | ", 2)
            role, _, speaker = who.removesuffix(" ~").partition(" ")
            fields = {"time": f"{time}:00Z", "role": role, "speaker": speaker, "text": text.replace("\\n", "\n")}
            person.lines.append(Line(conversation=time[:10], id=str(n), **fields))
        asked = life["asks"] | QUESTIONS.get(file.stem, {})
        person.questions = [(query, {answer}) for query, answer in asked.items()]
        yield person


def requester() -> Person:
    person = Person("requester", [])
    for n, (text, queries) in enumerate(REQUESTS["statements"].items()):
        time = datetime(2026, 1, 1) + timedelta(n)
        person.lines.append(Line(conversation=str(n), id=str(n), time=time, role="user", text=text))
        person.questions += [(query, {str(n)}) for query in queries]
    return person


def load(data: Path, folder: Path) -> list[Subject]:
    suites = {"locomo": locomo(data), "lives": lives(), "lives, not run": lives(), "requests": iter([requester()])}
    subjects = []
    for suite, people in suites.items():
        home = folder / re.sub(r"\W+", "-", suite)
        for n, person in enumerate(people):
            memory = Memory(person.user, home, create=True)
            memory.add(person.lines)
            as_of = person.lines[-1].time.date() if suite.startswith("lives") else None
            subjects.append(Subject(suite, n % FOLDS, person, memory, as_of))
        if suite != "lives, not run":
            subprocess.run([Path(sys.executable).with_name("nightfold"), "--home", home, "run"], check=True)
    return subjects


def examples(subject: Subject, table: str) -> Iterator[Example]:
    """One for each message of a question's evidence. Every memory weighs the same, and a life's two forms half each."""
    searcher, is_life = Searcher(subject.memory.user), subject.suite.startswith("lives")
    weight = (0.5 if is_life else 1) / len(subject.person.questions) / FOLDS
    with subject.memory.reader.view(subject.as_of) as view:
        index = searcher.search_index(view)
        for query, evidence in subject.person.questions:
            ranking = searcher.rank(view, query, 10, table == "reranked")
            found, messages = ranking.candidates, index.messages(ranking.candidates.places.tolist())
            kept = np.isin(found.places, list(messages)) & (
                ~found.is_digest if table == "reranked" else found.is_message
            )
            if not WEIGHTS[table].keys() <= ranking.signals.keys():
                continue  # a query of dates alone is not reranked
            signals = {name: np.array(ranking.signals[name], float)[kept] for name in WEIGHTS[table]}
            pairs = [
                (index.fact_index.fact(e), messages[p])
                for e, p in zip(found.entries[kept], found.places[kept], strict=True)
            ]
            for wanted in evidence:
                right = [_answers(wanted, (f or m).text) if is_life else m.id == wanted for f, m in pairs]
                if any(right):
                    yield Example(signals, np.array(right), weight / len(evidence))


def _answers(pattern: str, text: str) -> bool:
    return bool(re.search(pattern, text[:400], re.IGNORECASE))


def fit(table: str, seen: Sequence[Example]) -> None:
    """Softmax regression over each question's candidates, by Newton's method."""
    names = list(WEIGHTS[table])
    free = np.array([name not in NOT_FITTED for name in names])
    weights = np.where(free, 0.0, list(WEIGHTS[table].values()))
    rows = [np.array([example.signals[name] for name in names]).T for example in seen]
    for pace in (0.3, 0.5, 0.7, *[1] * 7):
        slope, curve = PENALTY * weights, PENALTY * np.eye(len(names))
        for signals, (_, right, weight) in zip(rows, seen, strict=True):
            odds = np.exp((scores := signals @ weights) - scores.max())
            expected, wanted = odds / odds.sum(), odds * right / (odds @ right)
            centred = signals - expected @ signals
            slope += weight * (expected - wanted) @ signals
            curve += weight * (centred.T * expected) @ centred
        weights[free] -= pace * np.linalg.solve(curve[np.ix_(free, free)], slope[free])
    WEIGHTS[table].update(zip(names, weights.round(2).tolist(), strict=True))


def outcomes(subject: Subject, table: str) -> Iterator[tuple[str, float]]:
    session = {line.id: line.conversation for line in subject.person.lines}
    for query, evidence in subject.person.questions:
        hits = subject.search(query, 100, table)
        cited = list(dict.fromkeys(source.message for hit in hits for source in hit.sources))
        if subject.suite == "locomo":
            sessions, wanted = list(dict.fromkeys(map(session.get, cited))), set(map(session.get, evidence))
            yield "message recall@10", len(evidence.intersection(cited[:10])) / len(evidence)
            yield from ((f"session recall@{k}", len(wanted.intersection(sessions[:k])) / len(wanted)) for k in (5, 10))
        elif subject.suite == "requests":
            yield "statement first", bool(evidence.intersection(cited[:1]))
        else:
            yield "answer in the first 3", any(_answers(answer, hit.text) for answer in evidence for hit in hits[:3])
        yield "questions with no hit", not hits
    yield from (("unrelated queries with no hit", not subject.search(q, 1, table)) for q in REQUESTS["unrelated"])


def cross_validate(subjects: Sequence[Subject], table: str) -> dict[str, list[float]]:
    """Leaves the table's weights fitted to all."""
    fitted = [subject for subject in subjects if table == "reranked" or subject.suite == "locomo"]
    seen = [(subject.fold, one) for subject in fitted for one in examples(subject, table)]
    found: dict[str, list[float]] = {}
    for fold in range(FOLDS):
        fit(table, [example for own, example in seen if own != fold])
        for subject in (subject for subject in subjects if subject.fold == fold):
            for name, outcome in outcomes(subject, table):
                found.setdefault(f"{subject.suite}: {name}", []).append(outcome)
    fit(table, [example for _, example in seen])
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--home", type=Path, help="keep the memories in this folder, to use them again")
    parser.add_argument("--write", action="store_true")
    options = parser.parse_args()
    Reranker.score = functools.cache(Reranker.score)  # each pair is scored for the fit, and again for the figures
    with tempfile.TemporaryDirectory() as scratch:
        subjects = load(options.data, options.home or Path(scratch))
        fast, reranked = (cross_validate(subjects, table) for table in ("fast", "reranked"))
    print(f"{'%':48} {'fast':>6} {'reranked':>9} {'of':>6}")
    for name, found in fast.items():
        print(f"{name:48} {100 * np.mean(found):6.1f} {100 * np.mean(reranked[name]):9.1f} {len(found):6}")
    tables = "".join(
        f"\n[{t}]\n" + "".join(f"{n} = {w}\n" for n, w in weights.items()) for t, weights in WEIGHTS.items()
    )
    print(tables)
    if options.write:
        Path(str(files("nightfold") / "data" / "ranking.toml")).write_text(HEADING + tables)


if __name__ == "__main__":
    main()
