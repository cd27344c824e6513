"""Which pairs need a model, and how they are put to it."""

from collections import defaultdict
from collections.abc import Sequence

from nightfold.engines import Pair
from nightfold.engines.openai.prompts import Prompt
from nightfold.language.phrases import words
from nightfold.language.vocabulary import STOP_WORDS, topic_of
from nightfold.model import USER, Observation, Relation

PAIRS = 200  # in one request


def _telling(o: Observation, text: str) -> set[str]:
    return {word[:5] for word in set(words(text)) - STOP_WORDS - set(words(o.subject)) if not word.isdigit()}


def settled(earlier: Observation, later: Observation) -> Relation | None:
    """The verdict, where it takes no model."""
    if later.kind == "forget":
        return None
    same = [(words(o.text), o.kind, o.subject, o.stance, o.retracts, o.happens) for o in (earlier, later)]
    if same[0] == same[1]:
        return "repeats"
    named = any(
        _telling(a, a.about) & _telling(b, f"{b.about} {b.text}") for a, b in [(earlier, later), (later, earlier)]
    )
    if earlier.kind == "event" and not earlier.expires:  # what happened can only be told again, or put right
        return (
            None
            if named and (earlier.happens == later.happens or not (earlier.happens and later.happens))
            else "unrelated"
        )
    topics = {topic_of(earlier.topic), topic_of(later.topic)}
    return None if named or len(topics) == 1 or "general" in topics or earlier.kind == "task" else "unrelated"


def _statement(o: Observation) -> str:
    label = "over" if o.retracts else "plan" if o.kind == "event" and o.expires else o.kind
    whose = o.subject or o.relation
    prefix = "" if label in ("fact", "preference") else f"{label}: "
    prefix += f"({whose}) " if whose != USER and whose.lower() not in o.text.lower() else ""
    return (
        prefix
        + " ".join(o.text.split()).removesuffix(".")
        + f" (due {o.happens})" * bool(o.kind == "task" and o.happens)
    )


def prompt_for(pairs: Sequence[Pair]) -> tuple[Prompt, dict[str, int]]:
    """Each statement is sent once, however many pairs it is in. With the number of each, by its id."""
    statements = sorted({o.id: o for pair in pairs for o in pair}.values(), key=lambda o: (o.time, o.id))
    numbers, against = {o.id: n for n, o in enumerate(statements, 1)}, defaultdict(list)
    for earlier, later in pairs:
        against[later.id].append(numbers[earlier.id])
    rows = [
        f"{numbers[o.id]} {_statement(o)}" + f" < {' '.join(map(str, sorted(against[o.id])))}" * bool(against[o.id])
        for o in statements
    ]
    return Prompt("judge", "\n".join(rows)), numbers
