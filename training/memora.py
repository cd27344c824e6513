"""Weak labels from Memora's weekly and quarterly splits (geniesinc/Memora, Apache-2.0).

Memora says which turn shares what, but not where in the turn, so a claim's ends are guessed, and taught loosely.
"""

import json
import random
import re
import tarfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from markup import Example, Marked, Pair, Span

from nightfold.language.sentences import sentences
from nightfold.language.stems import content_stems, stem
from nightfold.language.vocabulary import STOP_WORDS

Session = dict[str, Any]
SPLITS = ("weekly", "quarterly")  # monthly is kept for scoring
_SELF = re.compile(r"\b(?:I|[Mm]y)\b")
_NEUTRAL = re.compile(
    r"neutral|indifferent|n't (?:really )?mind|neither|no strong|strong (?:feel|opin|pref)|remove|bother"
)
_DROPS = re.compile(r"no longer|remove|n't need|cancel|anymore|decided|postpone|n't able|n't make")
_ONLY_WHY = re.compile(
    r"^(?!.*(?:prefer|\binto\b|drawn|rather|lately|these days)).*\b(?:[Hh]is|[Hh]er|[Tt]heir|[Tt]he[my]"
    r"|[Ss]?[Hh]e|[Ii]t)\b"
)
_LEAD_IN = re.compile(r"[Ss]peaking of[^,]*,")
_STOP = re.compile(r"(?<![A-Z])[.!?](?= (?!But )|$)|$")
_TURN = re.compile(r",? but |; ")
_AMOUNT = re.compile(r"\$\d|\d,?\d{3}")
_OPPOSITE = {"like": "dislike", "dislike": "like"}


class Taste(NamedTuple):
    group: str  # such as authors
    item: str
    label: str
    statement: str
    outdoes: str  # the item whose place it takes, if the statement names it


def sessions(folder: Path) -> Iterator[Session]:
    for archive in sorted(archive for split in SPLITS for archive in (folder / split).glob("*.tar.xz")):
        with tarfile.open(archive) as tar:
            for member in tar:
                if "/conversations/" in member.name and (file := tar.extractfile(member)):
                    yield json.load(file)


def _find(words: object, text: str) -> Span | None:
    found = re.search(rf"(?<!\w){re.escape(str(words))}s?(?!\w)", text, re.IGNORECASE)
    return found.span() if found else None


def _overlap(title: str, text: str) -> Span | None:
    """The short stretch of the text that has most of the title's words."""
    stems = {stem(word) for word in re.findall(r"\w+", title.lower()) if word not in STOP_WORDS}
    words = list(re.finditer(r"\w+", text))
    lead_in = found.end() if (found := re.search(r"[Ss]peaking of[^,]*,", text)) else 0
    hits = [n for n, word in enumerate(words) if stem(word[0].lower()) in stems and word.start() >= lead_in]
    spans = [(a, b) for a in hits for b in hits if 0 <= b - a < 7]

    def covered(span: Span) -> int:
        return len({stem(words[n][0].lower()) for n in hits if span[0] <= n <= span[1]})

    best = max(spans, key=lambda span: (covered(span), span[0] - span[1]), default=None)
    return (words[best[0]].start(), words[best[1]].end()) if best and covered(best) >= min(2, len(stems)) else None


def _claims(session: Session, text: str) -> list[tuple[str, str | None, Span | None]]:
    """The labels that would be right (joined by |), the topic if known, and where the thing is named."""
    details, operation = session["operation_details"], session["operation"]
    item, category = details.get("item"), details.get("category")
    if session["session_type"] == "preference":
        stance = details["preference"]
        label = stance if operation != "delete" else "over" if _NEUTRAL.search(text) else _OPPOSITE[stance]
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
        return [
            (
                ("over" if _DROPS.search(text) else "event") if operation == "delete" else "task",
                None,
                _overlap(item["description"], text),
            )
        ]
    if category == "calendar_event":
        return [
            (
                ("over" if _DROPS.search(text) else "event") if operation == "delete" else "plan",
                None,
                _overlap(item["event_name"], text),
            )
        ]
    return []


def _marked(text: str, found: list[tuple[str, str | None, Span]]) -> list[Marked]:
    """Each claim runs from the speaker's "I" or "my" to the sentence's end, or to the "but" before the next."""
    claims: list[Marked] = []
    for label, topic, about in sorted(found, key=lambda claim: claim[2]):
        opening = max(text.rfind(mark, 0, about[0]) + 1 for mark in (". ", "! ", "? ", "; ", " – "))
        opening = next((lead.end() for lead in _LEAD_IN.finditer(text, opening, about[0])), opening)
        end = next(stop.start() for stop in _STOP.finditer(text, about[1]))
        if claims and claims[-1].span[1] > about[0]:
            if not (turn := _TURN.search(text, claims[-1].parts["about"][1], about[0])):
                claims.append(Marked(label, topic, claims[-1].span, parts={"about": about}))  # "X rather than Y"
                continue
            claims[-1].span, opening = (claims[-1].span[0], turn.start()), turn.end()
        amount = _AMOUNT.search(text, opening, about[0]) if label == "measure" else None
        selves = [found.start() for found in _SELF.finditer(text, opening, amount.start() if amount else about[0])]
        own = [at for at in selves if text[at] == "I"]
        opening = own[-1] if own else selves[0] if selves else opening + text[opening:].startswith(" ")
        claims.append(Marked(label, topic, (opening, end), parts={"about": about}))
    return claims


def _says_nothing(session: Session, turn: Example, *, shares: bool, told: bool, drafting: bool) -> bool:
    """Small talk, work on a draft, and what is said around a claim without making it again."""
    if turn.assistant or drafting or session["session_type"] == "no_memory":
        return not (turn.assistant and drafting)
    if (
        (shares and not told)
        or any(about for *_, about in _claims(session, turn.text))
        or re.search(
            r"\d|used to|prefer|appreciate|I (?:\w+ )?(?:love|like|enjoy|dislike) (?!how|that|the )", turn.text
        )
    ):
        return False
    return not shares or (session["session_type"] == "preference" and bool(_ONLY_WHY.match(turn.text)))


def read(folder: Path, chance: random.Random) -> tuple[list[Example], list[Example], list[Pair]]:
    """Turns with claims, turns without, and pairs of statements about tasks and tastes."""
    claims, blanks = [], {}
    tasks: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    tastes: list[Taste] = []
    for session in sessions(folder):
        details, earlier, told = session["operation_details"] or {}, "", False
        drafting = session["session_type"] == "activity" and "content_data" in details
        for turn in session["conversation"]:
            text, assistant, shares = turn["message"], turn["speaker"] != "user_agent", turn.get("share_memory")
            example = Example(text, earlier, assistant)
            found = _claims(session, text) if shares and not assistant and not drafting else []
            if found and all(about for *_, about in found) and not told:
                example.claims = _marked(text, [(label, topic, at) for label, topic, at in found if at])
                example.weak = True
                claims.append(example)
                if details.get("category") == "todo_list":
                    start = example.claims[0].span[0]
                    statement = sentences(text[start:])[0]
                    tasks[details["item"]["description"]][session["operation"]].append(statement)
                elif session["session_type"] == "preference" and not details["subcategory"].startswith("already"):
                    tastes += _tastes(example, details)
            elif _says_nothing(session, example, shares=bool(shares), told=told, drafting=drafting):
                blanks[text] = example
            told |= bool(shares) and not assistant
            earlier = (sentences(text) or [""])[-1]
    return claims, list(blanks.values()), [*_task_pairs(tasks, chance), *_taste_pairs(tastes, chance)]


def _task_pairs(tasks: dict[str, dict[str, list[str]]], chance: random.Random) -> Iterator[Pair]:
    def closeness(title: str, other: str) -> float:
        return len(content_stems(title) & content_stems(other)) + chance.random()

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
                    statement = chance.choice(tasks[other][operation])
                    later = "task" if operation == "add" else "over" if _DROPS.search(statement) else "event", statement
                    yield Pair(verdict, ("task", first), later)


def _tastes(example: Example, details: dict[str, Any]) -> Iterator[Taste]:
    old = details.get("old_item") or ""
    for claim in example.claims:
        statement, item = example.text[slice(*claim.span)], example.text[slice(*claim.parts["about"])].lower()
        if claim.label != "over" or sum(other.span == claim.span for other in example.claims) == 1:
            outdoes = old.lower() if old and claim.label != "over" and _find(old, statement) else ""
            yield Taste(details["subcategory"], item, claim.label, statement, outdoes)


def _taste_pairs(tastes: list[Taste], chance: random.Random) -> Iterator[Pair]:
    held = [taste for taste in tastes if taste.label != "over"]
    for later in tastes:
        kindred = [taste for taste in held if taste.group == later.group]
        changed = [
            t
            for t in kindred
            if (t.item, t.label) == (later.outdoes, later.label) or (t.item == later.item and t.label != later.label)
        ]
        apart = [t for t in kindred if not (_find(t.item, later.statement) or _find(later.item, t.statement))]
        for verdict, found in (("ends" if later.label == "over" else "replaces", changed), ("unrelated", apart)):
            if found:
                earlier = chance.choice(found)
                yield Pair(verdict, (earlier.label, earlier.statement), (later.label, later.statement))
