"""Weak labels from Memora's weekly and quarterly splits (geniesinc/Memora, Apache-2.0).

Memora says which turn shares what, but not where in the turn, so these examples leave the rest of the turn unlabelled.
"""

import json
import random
import re
import tarfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from markup import Example, Marked, Pair, Span

from nightfold.digest import sentences
from nightfold.vocabulary import STOP_WORDS

Session = dict[str, Any]
SPLITS = ("weekly", "quarterly")  # monthly is kept for scoring
_SELF = re.compile(r"\b(?:I|[Mm]y)\b")
_OPPOSITE = {"like": "dislike", "dislike": "like"}


def sessions(folder: Path) -> Iterator[Session]:
    for archive in sorted(archive for split in SPLITS for archive in (folder / split).glob("*.tar.xz")):
        with tarfile.open(archive) as tar:
            for member in tar:
                if "/conversations/" in member.name and (file := tar.extractfile(member)):
                    yield json.load(file)


def _find(words: object, text: str) -> Span | None:
    found = re.search(rf"(?<!\w){re.escape(str(words))}(?!\w)", text, re.IGNORECASE)
    return found.span() if found else None


def _overlap(title: str, text: str) -> Span | None:
    """The short stretch of the text that has most of the title's words."""
    stems = {word[:4] for word in re.findall(r"\w+", title.lower()) if word not in STOP_WORDS}
    words = list(re.finditer(r"\w+", text))
    lead_in = found.end() if (found := re.search(r"[Ss]peaking of[^,]*,", text)) else 0
    hits = [n for n, word in enumerate(words) if word[0].lower()[:4] in stems and word.start() >= lead_in]
    spans = [(a, b) for a in hits for b in hits if 0 <= b - a < 7]

    def covered(span: Span) -> int:
        return len({words[n][0].lower()[:4] for n in hits if span[0] <= n <= span[1]})

    best = max(spans, key=lambda span: (covered(span), span[0] - span[1]), default=None)
    return (words[best[0]].start(), words[best[1]].end()) if best and covered(best) >= min(2, len(stems)) else None


def _claims(session: Session, text: str) -> list[tuple[str, str | None, Span | None]]:
    """The labels that would be right (joined by |), the topic if known, and where the thing is named."""
    details, operation = session["operation_details"], session["operation"]
    item, category = details.get("item"), details.get("category")
    if session["session_type"] == "preference":
        stance = details["preference"]
        label = f"over|{_OPPOSITE[stance]}" if operation == "delete" else stance
        label = f"{label}|event|fact" if details["subcategory"].startswith("already") else label
        old = [("over", None, _find(details["old_item"], text))] if details.get("old_item") else []
        return [*old, (label, None, _find(item, text))]
    if session["session_type"] == "goal":
        return [("fact", None, _find(f"{item:,}", text) or _find(item, text))] if isinstance(item, int) else []
    if category == "food_expenses" and (amount := _find(f"{item['amount']:.2f}", text)):
        return [("measure", "dining", _find(item["expense_type"], text) or _find("groceries", text) or amount)]
    if category == "step_tracker" and (_find(f"{item['step_count']:,}", text) or _find(item["step_count"], text)):
        return [("measure", "fitness", _find("steps", text))]
    if category == "todo_list":
        return [("event|over" if operation == "delete" else "task", None, _overlap(item["description"], text))]
    if category == "calendar_event":
        return [("event|over" if operation == "delete" else "plan", None, _overlap(item["event_name"], text))]
    return []


def clause(text: str, about: Span) -> Span:
    """From the speaker's "I" or "my" up to the thing: surely inside the claim."""
    start = max(text.rfind(mark, 0, about[0]) for mark in (". ", "! ", "? ", ", ")) + 1
    selves = [found.start() for found in _SELF.finditer(text, start, about[0])]
    return (next((at for at in reversed(selves) if text[at] == "I"), selves[0] if selves else about[0]), about[1])


def read(folder: Path, chance: random.Random) -> tuple[list[Example], list[Example], list[Pair]]:
    """Turns with claims, turns without, and pairs of statements about tasks."""
    claims, blanks = [], {}
    tasks: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for session in sessions(folder):
        details, earlier, told = session["operation_details"] or {}, "", False
        drafting = session["session_type"] == "activity" and "content_data" in details
        for turn in session["conversation"]:
            text, assistant, shares = turn["message"], turn["speaker"] != "user_agent", turn.get("share_memory")
            example = Example(text, earlier, assistant)
            found = _claims(session, text) if shares and not assistant and not drafting else []
            if found and all(about for *_, about in found) and not told:
                example.claims = [
                    Marked(label, topic, clause(text, at), parts={"about": at}) for label, topic, at in found if at
                ]
                example.weak = True
                claims.append(example)
                if details.get("category") == "todo_list":
                    start = example.claims[0].span[0]
                    statement = sentences(text[start:])[0]
                    tasks[details["item"]["description"]][session["operation"]].append(statement)
            elif not drafting if assistant else session["session_type"] == "no_memory" or (drafting and shares):
                blanks[text] = example
            told |= bool(shares) and not assistant
            earlier = (sentences(text) or [""])[-1]
    return claims, list(blanks.values()), list(_pairs(tasks, chance))


def _pairs(tasks: dict[str, dict[str, list[str]]], chance: random.Random) -> Iterator[Pair]:
    def closeness(title: str, other: str) -> float:
        return (
            len({word[:5] for word in title.lower().split()} & {word[:5] for word in other.lower().split()})
            + chance.random()
        )

    for title, said in tasks.items():
        for first in said["add"]:
            others = sorted((other for other in tasks if other != title), key=lambda other: -closeness(title, other))
            for other, operation in [
                (title, "delete"),
                (title, "add"),
                *((chance.choice(others[:5]), o) for o in ("add", "delete")),
            ]:
                if tasks[other][operation]:
                    verdict = "unrelated" if other != title else "ends" if operation == "delete" else "repeats"
                    later = "event" if operation == "delete" else "task", chance.choice(tasks[other][operation])
                    yield Pair(verdict, ("task", first), later)
