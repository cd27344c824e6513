"""Adds measurements up, exactly, by label and period. Different units are never added together."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from decimal import Decimal

from nightfold.errors import InputError
from nightfold.language.amounts import MONEY, unit_named
from nightfold.language.dates import ENDS, STARTS, find_days
from nightfold.language.vocabulary import TOPICS, topic_of
from nightfold.model import Fact
from nightfold.notes.knowledge import amount
from nightfold.query.view import View

LONGEST_LABEL = 500
_ASKING = "total sum average mean many much altogether overall far daily per"
_SPENDING = "spend pay cost expenses money"  # these ask for amounts of money, whatever the wording was
# Most aliases of a topic name only a part of it, as "lunch" does. These name the whole.
_WHOLE = {"dining": "food meals", "fitness": "exercise", "travel": "trips", "devices": "electronics"}


@dataclass(frozen=True)
class DayTotal:
    day: date
    total: float
    facts: list[str]


@dataclass(frozen=True)
class Tally:
    subject: str
    unit: str | None
    label: str  # as asked for; for amounts without a unit, what they count
    first: date | None  # the period, where it has an end
    last: date | None
    total: float
    count: int
    average: float  # of a measurement
    daily_average: float  # over the days that have any
    lowest: float
    highest: float
    days: list[DayTotal]

    def format(self, value: float, *, unit: bool = True) -> str:
        """One of its figures, as notes write it."""
        return amount(value, self.unit if unit else None)


def tally(view: View, label: str, first: date | None, last: date | None) -> list[Tally]:
    if len(label) > LONGEST_LABEL:
        raise InputError(f"a label may have up to {LONGEST_LABEL} characters")
    label, start, end = _period(label, view.today)
    first, last = first or start, last or end
    if first and last and first > last:
        raise InputError(f"the period starts on {first}, after it ends on {last}")
    measured = [fact for fact in view.current if fact.kind == "measurement" and fact.value is not None]
    groups = defaultdict(list)
    for fact in _labelled(measured, label) if label else measured:
        if (first or date.min) <= _day(fact) <= (last or date.max):
            groups[fact.subject, fact.unit, label if fact.unit else fact.about].append(fact)
    found = [_added(facts, name, first, last) for (_, _, name), facts in groups.items()]
    return sorted(found, key=lambda tally: -tally.count)


def _day(fact: Fact) -> date:
    return fact.happens or fact.since


def _period(label: str, today: date) -> tuple[str, date | None, date | None]:
    """The label without the days that it names, and the period that those span."""
    found = find_days(label, today, future=False)
    for when in reversed(found):
        label = label[: when.span[0]] + label[when.span[1] :]
    label = " ".join(label.split())
    if len(found) == 1:
        when = found[0]
        if when.preposition == "before":
            return label, None, date.fromordinal(max(1, when.first.toordinal() - 1))
        if when.preposition == "after":
            return label, date.fromordinal(min(date.max.toordinal(), when.last.toordinal() + 1)), None
        if when.preposition in (*ENDS, "by", "as of"):
            return label, None, when.last
        if when.preposition in STARTS:
            return label, when.first, None
    return label, min((when.first for when in found), default=None), max((when.last for when in found), default=None)


def _labelled(measured: Sequence[Fact], label: str) -> list[Fact]:
    from nightfold.language.stems import stem
    from nightfold.query.search.terms import terms  # brings numpy

    def stems(text: str) -> set[str]:
        return set(map(stem, terms(text)))

    wanted = stems(" ".join(map(unit_named, label.split()))) - stems(_ASKING)
    retold = Counter((fact.sources[0].key, fact.text) for fact in measured)

    def names(fact: Fact) -> str:
        topic = topic_of(fact.topic)
        filed = [fact.bucket or "", topic, TOPICS[topic].title if topic in TOPICS else "", _WHOLE.get(topic, "")]
        # One sentence may give several amounts, and then only `about` says which is which.
        text = fact.text if retold[fact.sources[0].key, fact.text] == 1 else ""
        spending = _SPENDING if fact.unit in MONEY else ""
        return " ".join([text, fact.about, fact.subject, fact.unit or "", *fact.aliases, *filed, spending])

    return [fact for fact in measured if wanted <= stems(names(fact))]


def _added(facts: Sequence[Fact], label: str, first: date | None, last: date | None) -> Tally:
    values = {fact.id: Decimal(str(fact.value)) for fact in facts}
    days = defaultdict(list)
    for fact in sorted(facts, key=_day):
        days[_day(fact)].append(fact.id)
    total = sum(values.values(), Decimal())
    return Tally(
        subject=facts[0].subject,
        unit=facts[0].unit,
        label=label,
        first=first,
        last=last,
        total=float(total),
        count=len(facts),
        average=round(float(total / len(facts)), 6),
        daily_average=round(float(total / len(days)), 6),
        lowest=float(min(values.values())),
        highest=float(max(values.values())),
        days=[DayTotal(day, float(sum(values[name] for name in names)), names) for day, names in days.items()],
    )
