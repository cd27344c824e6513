"""The journal's files in the repo: a JSON line for each observation, verdict and digest of a day."""

from collections.abc import Sequence
from datetime import date

import msgspec

from nightfold.model import Digest, Observation, Verdict

FOLDER = ".nightfold/"
SETTINGS = f"{FOLDER}settings.json"
DAYS = f"{FOLDER}journal/"


class _Line(msgspec.Struct, omit_defaults=True):
    observation: Observation | None = None
    verdict: Verdict | None = None
    digest: Digest | None = None


def path_of(day: date) -> str:
    return f"{DAYS}{day.year}/{day}.jsonl"


def day_of(path: str) -> date:
    return date.fromisoformat(path.rpartition("/")[2].removesuffix(".jsonl"))


def write(observations: Sequence[Observation], verdicts: Sequence[Verdict], digests: Sequence[Digest]) -> str:
    lines = [*map(_Line, observations), *(_Line(verdict=v) for v in verdicts), *(_Line(digest=d) for d in digests)]
    return msgspec.json.Encoder().encode_lines(lines).decode()


def read(content: bytes) -> tuple[list[Observation], list[Verdict], list[Digest]]:
    lines = msgspec.json.Decoder(_Line).decode_lines(content)
    return (
        [line.observation for line in lines if line.observation],
        [line.verdict for line in lines if line.verdict],
        [line.digest for line in lines if line.digest],
    )


def pretty(value: object) -> str:
    return msgspec.json.format(msgspec.json.encode(value, order="sorted")).decode() + "\n"
