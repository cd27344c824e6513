"""Token counts for budgets. No tokenizer fits every model, so this estimate errs on the high side."""

import re
from collections.abc import Iterable
from functools import lru_cache

_TOKEN = re.compile(r"[A-Z]?[a-z]{1,6}|[A-Z]{1,2}|\d{1,2}|\S")


@lru_cache(maxsize=8192)
def _line_tokens(line: str) -> int:
    wide = (len(line.encode()) - len(line)) // 2  # emoji and most CJK take more than one token
    return 1 + max(len(_TOKEN.findall(line)) + wide, len(line) // 4)


def count_tokens(text: str) -> int:
    return sum(map(_line_tokens, text.splitlines()))


def fit(sections: Iterable[tuple[str, str]], budget: int) -> dict[str, list[str]]:
    """The (heading, line) pairs that fit, taken in order of importance and grouped by heading."""
    kept: dict[str, list[str]] = {}
    for heading, line in sections:
        cost = count_tokens(line) + (0 if heading in kept else count_tokens(heading) + 1)
        if cost <= budget:
            kept.setdefault(heading, []).append(line)
            budget -= cost
    return kept
