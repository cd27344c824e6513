"""How much more CPU each operation takes with ten times the people, workstreams, facts or days.

    python benchmarks/growth.py [people|workstreams|facts|days ...] [--size 200]

A stand-in engine keeps each message as it is, so the figures are those of everything around the engine, in a warm
process. The first three grow within 20 days. Days have four facts each, and bring new people and workstreams with them.
"""

import argparse
import os
import random
import tempfile
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path

from nightfold import Memory
from nightfold.consolidate.run import consolidate
from nightfold.encoder import load_encoder
from nightfold.engines import Meter, Reading
from nightfold.ingest.intake import Intake
from nightfold.language.vocabulary import TOPICS, bundled
from nightfold.log import Line
from nightfold.model import USER, Episode, Message, Observation, Resolution, observation_id
from nightfold.reconcile.working_set import WorkingSet
from nightfold.storage.home import Home

DIMENSIONS = ("people", "workstreams", "facts", "days")
DAYS, FACTS_A_DAY, DAYS_A_PERSON, DAYS_A_WORKSTREAM = 20, 4, 5, 20
START = datetime(2015, 1, 1, 9, tzinfo=UTC)
WORDS = [word for word in bundled("word-forms.txt").split() if word.isalpha()]


class Verbatim:
    """Reads `subject|workstream|topic|text`."""

    name, concurrency, free = "verbatim", 1, True

    def observe(self, episodes: Sequence[Episode], meter: Meter) -> Iterator[Reading]:
        messages = [message for episode in episodes for message in episode.messages]
        yield Reading(messages, [self._observation(message) for message in messages])

    def _observation(self, message: Message) -> Observation:
        subject, workstream, topic, text = message.text.split("|")
        return Observation(
            id=observation_id(message, text),
            time=message.time,
            sources=(message.source,),
            kind="fact",
            quote=text,
            text=text,
            engine=self.name,
            topic=topic,
            subject=subject or USER,
            workstream=workstream,
        )

    def reconcile(self, working_set: WorkingSet, meter: Meter) -> list[Resolution]:
        return [Resolution(o.id, workstream=o.workstream) for o in working_set.new]


def name(chance: random.Random) -> str:
    return "".join(chance.choice("bdfgklmnprstvz") + chance.choice("aeiou") for _ in range(4)).capitalize()


def life(dimension: str, size: int) -> list[Line]:
    """The last line is alone on its day."""
    chance, lines = random.Random(0), []
    count, days = (size * FACTS_A_DAY, size) if dimension == "days" else (size, DAYS)
    for n in range(count + 1):
        by_day = dimension == "days"
        person = name(chance) if dimension == "people" or (by_day and n % (FACTS_A_DAY * DAYS_A_PERSON) == 0) else ""
        undertaken = dimension == "workstreams" or (by_day and n % (FACTS_A_DAY * DAYS_A_WORKSTREAM) == 1)
        text = f"{person or 'The user'} likes {' '.join(chance.sample(WORDS, 4))}."
        fields = person, f"{name(chance)} plan" if undertaken else "", chance.choice(list(TOPICS)), text
        time = START + timedelta(days=n * days // count, seconds=n % 30_000)
        lines.append(Line(time=time, role="user", text="|".join(fields), conversation=f"talk {n // 10}", id=str(n)))
    return lines


def cpu(work: Callable[[], object]) -> float:
    load_encoder(None).encode.cache_clear()  # it would hold all of a small memory's vectors, and few of a large one's
    before = sum(os.times()[:4])
    work()
    return sum(os.times()[:4]) - before


def measure(dimension: str, size: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder, Memory("user", home := Home(Path(folder)), create=True) as memory:

        def run(lines: Sequence[Line]) -> None:
            Intake(memory.user).add(lines)
            if consolidate(home, Verbatim(), home.pending.due(), "benchmark").failed:
                raise SystemExit("the run failed")

        lines = life(dimension, size)
        query = lines[0].text.rpartition("|")[2]
        return {
            "first run": cpu(lambda: run(lines[:-1])),
            "one more day": cpu(lambda: run(lines[-1:])),
            "first search": cpu(lambda: memory.search(query, rerank=False)),
            "20 contexts": cpu(lambda: [memory.context(query) for _ in range(20)]),
            "forget": cpu(lambda: memory.forget(fact=memory.facts()[0].id)),
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("dimensions", nargs="*", default=DIMENSIONS)
    parser.add_argument("--size", type=int, default=200)
    args = parser.parse_args()
    if unknown := set(args.dimensions) - set(DIMENSIONS):
        parser.error(f"no dimension {', '.join(unknown)}")
    measure("people", DAYS)  # loads the encoder
    for dimension in args.dimensions:
        small, large = measure(dimension, args.size), measure(dimension, 10 * args.size)
        for operation, seconds in small.items():
            more = large[operation]
            print(f"{dimension:12}{operation:14}{seconds:7.2f} s{more:8.2f} s{more / seconds:6.1f} times", flush=True)


if __name__ == "__main__":
    main()
