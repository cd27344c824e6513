"""Print the recall, false alarms and speed of redaction on model-written lines.

    python benchmarks/redaction.py [FILE] [--faults]

A line holds `text`, its `secrets` and perhaps the `earlier` message. It is caught when no part of any secret is left.
A line without secrets is a false alarm when it changes at all. The figures hold only for lines not tuned to: fix
faults only after moving the set into tests/data/secrets-tuning.jsonl and writing a new one.
"""

import argparse
import json
import re
import time
import timeit
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from nightfold.redact import MARK, redact

SPLIT = "¦"  # breaks up the made-up keys, which git hosts would otherwise refuse
ORDINARY = (
    "I'm moving to Leeds in March, so could you help me plan the week and find a decent place to eat near the flat?"
)


@dataclass(frozen=True)
class Line:
    text: str
    secrets: list[str]
    earlier: str = ""

    def is_handled(self) -> bool:
        redacted = redact(self.text, self.earlier)
        if not self.secrets:
            return redacted == self.text
        rest = self.text
        for secret in self.secrets:
            rest = rest.replace(secret, " ")
        return _words(MARK.sub(" ", redacted)) <= _words(rest)


def _words(text: str) -> Counter[str]:
    return Counter(re.findall(r"[^\W_]+", text))


def load(path: Path) -> list[Line]:
    return [Line(**json.loads(row)) for row in path.read_text(encoding="utf-8").replace(SPLIT, "").splitlines()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", nargs="?", type=Path, default=Path(__file__).parent / "data" / "secrets.jsonl")
    parser.add_argument("--faults", action="store_true", help="show each miss and false alarm")
    arguments = parser.parse_args()
    lines = load(arguments.file)
    faults = [line for line in lines if not line.is_handled()]
    secret, missed = (sum(bool(line.secrets) for line in group) for group in (lines, faults))
    harmless, alarms = len(lines) - secret, len(faults) - missed
    print(f"recall        {1 - missed / secret:.1%} ({secret - missed} of {secret})")
    print(f"false alarms  {alarms / harmless:.1%} ({alarms} of {harmless})")
    seconds = min(timeit.repeat(lambda: redact(ORDINARY), timer=time.process_time, number=1000, repeat=9)) / 1000
    print(f"speed         {seconds * 1e6:.1f} µs for an ordinary message of {len(ORDINARY)} characters")
    if arguments.faults:
        for line in faults:
            print("miss " if line.secrets else "alarm", repr(line.earlier), repr(line.text))
            print("     ", repr(redact(line.text, line.earlier)))


if __name__ == "__main__":
    main()
