"""Fit the ranking weights to LoCoMo (snap-research/locomo, CC BY-NC 4.0), and print recall on unseen conversations.

    python benchmarks/ranking.py LOCOMO.json [--run] [--home DIR] [--write]

Each conversation is searched with weights that were fitted to the others. `--run` consolidates first, so that facts and
digests take part in the search. `--write` saves the weights fitted to all conversations in nightfold/data/ranking.toml.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nightfold import Memory
from nightfold.intake import Intake
from nightfold.log import Line
from nightfold.search.searcher import Searcher
from nightfold.search.signals import WEIGHTS
from nightfold.storage.home import Home

CAUTION = 0.5  # the penalty on large weights
Array = NDArray[np.float64]


@dataclass(frozen=True)
class Chat:
    memory: Memory
    questions: list[tuple[str, set[str]]]  # each with the ids of its evidence


def lines(chat: dict[str, Any]) -> Iterator[Line]:
    for session in (key for key in chat if re.fullmatch(r"session_\d+", key)):
        start = datetime.strptime(chat[f"{session}_date_time"], "%I:%M %p on %d %B, %Y")
        for n, turn in enumerate(chat[session]):
            yield Line(
                conversation=session,
                id=turn["dia_id"],
                time=start + timedelta(seconds=n),
                role="user" if turn["speaker"] == chat["speaker_a"] else "contact",
                speaker=turn["speaker"],
                text=turn["text"] + (f" [photo: {turn['blip_caption']}]" if turn.get("blip_caption") else ""),
            )


def load(sample: dict[str, Any], home: Home) -> Chat:
    said = list(lines(sample["conversation"]))
    Intake(home.user(sample["sample_id"], create=True)).add(said)
    known = {line.id for line in said}
    asked = [(qa["question"], set(re.findall(r"D\d+:\d+", " ".join(qa["evidence"]))) & known) for qa in sample["qa"]]
    return Chat(Memory(sample["sample_id"], home), [(text, evidence) for text, evidence in asked if evidence])


def examples(chat: Chat) -> Iterator[tuple[Array, Array]]:
    """For each question, the signals of its candidate messages and each one's share of the evidence."""
    searcher = Searcher(chat.memory.user)
    with chat.memory.reading.view() as view:
        for text, evidence in chat.questions:
            found = searcher.rank(view, text, 10).candidates
            messages = searcher.holdings(view).messages(found.places.tolist())
            said = found.entries < 0
            shares = [(messages[place].id in evidence) / len(evidence) for place in found.places[said]]
            if any(shares):
                yield np.array([found.signals[name] for name in WEIGHTS], float).T[said], np.array(shares)


def fit(questions: list[tuple[Array, Array]]) -> Array:
    """Softmax regression over each question's candidates, by Newton's method."""
    weights = np.zeros(questions[0][0].shape[1])
    for pace in (0.3, 0.5, 0.7, 1, 1, 1):
        slope, curve = CAUTION * weights, CAUTION * np.eye(len(weights))
        for signals, shares in questions:
            odds = np.exp((scores := signals @ weights) - scores.max())
            expected = odds / odds.sum() * shares.sum()
            centred = signals - odds @ signals / odds.sum()
            slope += (expected - shares) @ signals
            curve += (centred.T * expected) @ centred
        weights -= pace * np.linalg.solve(curve, slope)
    return weights.round(2)


def recall(chat: Chat) -> Iterator[list[float]]:
    for text, evidence in chat.questions:
        cited = list(dict.fromkeys(s.message for hit in chat.memory.search(text, limit=100) for s in hit.sources))
        sessions, wanted = list(dict.fromkeys(m.split(":")[0] for m in cited)), {m.split(":")[0] for m in evidence}
        found = [(evidence, cited[:10]), (wanted, sessions[:5]), (wanted, sessions[:10])]
        yield [*(len(gold.intersection(first)) / len(gold) for gold, first in found), not cited]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--home", type=Path, help="keep the memories here, to use them again")
    parser.add_argument("--run", action="store_true")
    parser.add_argument("--write", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        home = Home(options.home or scratch)
        chats = [load(sample, home) for sample in json.loads(options.data.read_bytes())]
        if options.run:
            subprocess.run([Path(sys.executable).with_name("nightfold"), "--home", home.path, "run"], check=True)
        seen, outcomes = [list(examples(chat)) for chat in chats], []
        for n, chat in enumerate(chats):
            others = [example for found in seen[:n] + seen[n + 1 :] for example in found]
            WEIGHTS.update(zip(list(WEIGHTS), fit(others), strict=True))
            outcomes += recall(chat)
    names = "message recall@10", "session recall@5", "session recall@10", "no hits"
    for name, share in zip(names, np.mean(outcomes, axis=0), strict=True):
        print(f"{name:18} {share:6.1%}")
    weights = fit([example for found in seen for example in found])
    table = "".join(f"{name} = {weight}\n" for name, weight in zip(WEIGHTS, weights, strict=True))
    print(f"\n{len(outcomes)} questions. Weights fitted to all of them:\n{table}", end="")
    if options.write:
        heading = "# The weight of each signal in search/signals.py, written by benchmarks/ranking.py.\n"
        Path(str(files("nightfold") / "data" / "ranking.toml")).write_text(heading + table)


if __name__ == "__main__":
    main()
