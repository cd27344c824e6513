"""The words and patterns of ``data/secrets.toml`` and the libraries' lists, loaded and compiled on first use."""

import re
from functools import cache
from itertools import groupby
from typing import Any

MAX_GAP_WORDS = 10  # between a label and its value
NEARBY_CHARS = 80  # on either side of a label


@cache
def table() -> dict[str, Any]:
    import tomllib
    from importlib.resources import files

    return tomllib.loads(files("nightfold").joinpath("data/secrets.toml").read_text(encoding="utf-8"))


@cache
def pattern(name: str) -> re.Pattern[str]:
    return re.compile(table()["patterns"][name], re.VERBOSE)


@cache
def words(name: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![^\W_])(?:{'|'.join(table()['words'][name].split())})(?![^\W_])", re.IGNORECASE)


def is_word(name: str, word: str) -> bool:
    return words(name).fullmatch(word) is not None


@cache
def labels(kind: str = "") -> re.Pattern[str]:
    """Match the labels of one kind, or of all. Grouped by first letter, this is the filter that most messages fail."""
    letter, kinds = "[a-zà-ÿа-я]", table()["labels"]
    entries = sorted((kinds[kind] if kind else " ".join(kinds.values())).split(), key=len, reverse=True)
    anchored = [f"{e[1:3]}(?<!{letter}..){e[3:]}" if e[0] == "<" else e for e in entries]
    groups = groupby(sorted(anchored, key=lambda label: label[0]), key=lambda label: label[0])
    branches = "|".join(f"{first}(?:{'|'.join(label[1:] for label in group)})" for first, group in groups)
    return re.compile(f"(?:{branches})(?!(?<={letter}){letter})")


@cache
def shapes() -> list[tuple[str, str, str]]:
    return [(hint, shape["kind"], shape["pattern"]) for shape in table()["shapes"] for hint in shape["hints"]]


@cache
def vendor_formats() -> list[re.Pattern[str]]:
    from importlib import import_module

    from detect_secrets.plugins.base import RegexBasedDetector

    modules = [import_module(f"detect_secrets.plugins.{name}") for name in table()["detect-secrets"]]
    detectors = [cls for cls in RegexBasedDetector.__subclasses__() if cls.__module__ in {m.__name__ for m in modules}]
    return [rule for cls in detectors for rule in cls().denylist]


@cache
def seed_words() -> frozenset[str]:
    from mnemonic import Mnemonic

    return frozenset(Mnemonic("english").wordlist)


@cache
def ranks(*lists: str) -> dict[str, int]:
    """Words by how common they are. zxcvbn keeps each in the one list where it ranks best: "dragon" is a password."""
    from zxcvbn.frequency_lists import FREQUENCY_LISTS  # type: ignore[import-untyped]

    return {word: rank for name in lists for rank, word in enumerate(FREQUENCY_LISTS[name])}


def english() -> dict[str, int]:
    return ranks("english_wikipedia", "us_tv_and_film")


def known_words() -> dict[str, int]:
    return ranks("english_wikipedia", "us_tv_and_film", "passwords")
