"""Renders what is filed by time: digests by channel and day, and the daily, weekly and monthly timeline."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from itertools import filterfalse, zip_longest

from nightfold.language.phrases import mentions
from nightfold.language.tokens import fit
from nightfold.model import FORGOTTEN, Digest, Fact, Observation
from nightfold.notes.markdown import daily_path, digest_path, escape, link, page

WEEK_TOKENS, MONTH_TOKENS = 900, 1400
_LABELS = ["About", "Heartbeat found", "Settled", "Learned", "Work done", "Open", "Identifiers"]
_LABEL_OF = {
    "summary": "About",
    "decision": "Settled",
    "procedure": "Settled",
    "work": "Work done",
    "finding": "Work done",
    "task": "Open",
}


@dataclass(frozen=True)
class HiddenFacts:
    """What must not be shown: messages and phrases behind struck or hidden observations."""

    observations: frozenset[str] = frozenset()
    messages: frozenset[str] = frozenset()
    phrases: tuple[str, ...] = ()

    def covers(self, text: str, message: str = "") -> bool:
        return message in self.messages or mentions(text, self.phrases)

    def shown(self, facts: Iterable[Fact]) -> list[Fact]:
        """Without those that name a hidden thing, even in another statement."""
        if not self.phrases:
            return list(facts)
        return [
            replace(
                fact,
                progress=FORGOTTEN if self.covers(fact.progress or "") else fact.progress,
                replaced=tuple(filterfalse(self.covers, fact.replaced)),
                aliases=tuple(filterfalse(self.covers, fact.aliases)),
            )
            for fact in facts
            if not self.covers(" ".join([fact.text, fact.about, fact.subject, fact.owner or ""]))
        ]


@dataclass(frozen=True)
class Recap:
    """A digest as it may be shown."""

    digest: Digest
    title: str
    lines: dict[str, list[str]]  # by label

    @classmethod
    def of(cls, digest: Digest, observations: Mapping[str, Observation], hidden: HiddenFacts) -> "Recap":
        lines: dict[str, list[str]] = {label: [] for label in _LABELS}
        listed = [observations[name] for name in digest.observations]
        for o in listed:
            aside = o.kind in ("summary", "work", "finding")
            touched = hidden.covers(o.text) or (aside and any(source.key in hidden.messages for source in o.sources))
            if o.text and o.id not in hidden.observations and not touched:
                lines["Settled" if o.retracts else _LABEL_OF.get(o.kind, "Learned")].append(o.text)
        told = {o.sources[0].key for o in listed}
        for remark in digest.remarks:
            if hidden.covers(remark.text, remark.key):
                continue
            if remark.kind == "gist" and not lines["About"] and remark.key not in told:
                lines["About"].append(f"“{remark.text}”")
            elif remark.kind == "unanswered":
                lines["Open"].append(f"Unanswered: “{remark.text}”")
            elif remark.kind != "gist":
                lines["Identifiers" if remark.kind == "identifier" else "Heartbeat found"].append(remark.text)
        if any(remark.kind == "heartbeat" for remark in digest.remarks) and digest.messages == len(
            lines["Heartbeat found"]
        ):
            lines["Work done"] = []  # the report is shown whole
        lines["Identifiers"] = [", ".join(lines["Identifiers"])] * bool(lines["Identifiers"])
        secret = told & hidden.messages or any(hidden.covers(word) for word in digest.keywords)
        masked = {word for phrase in hidden.phrases for word in phrase.lower().split()}
        keywords = [] if secret else [word for word in digest.keywords if word not in masked]
        title = ", ".join(keywords).capitalize() or "Conversation"
        return cls(digest, title, {label: list(dict.fromkeys(found)) for label, found in lines.items() if found})

    @property
    def text(self) -> str:
        return " ".join([f"{self.title}.", *(f"{label}: {' '.join(found)}" for label, found in self.lines.items())])

    @property
    def path(self) -> str:
        return digest_path(self.digest.source.channel, self.digest.source.day)


def render_digests(day: date, recaps: Sequence[Recap]) -> Iterator[tuple[str, str]]:
    channels = defaultdict(list)
    for recap in recaps:
        channels[recap.path].append(recap)
    for path, found in channels.items():
        sections: dict[str, list[str]] = defaultdict(list, {"": [f"Timeline: {link(str(day), daily_path(day), path)}"]})
        for recap in found:
            digest = recap.digest
            times = "–".join(dict.fromkeys(f"{time:%H:%M}" for time in (digest.start, digest.end)))
            company = f", with {escape(', '.join(digest.speakers))}" if digest.speakers else ""
            count = f"{digest.messages} message{'s' * (digest.messages > 1)}"
            sections[f"{times} {escape(recap.title)}"] += [
                f"- Conversation: {escape(digest.source.conversation)} ({count}{company})",
                *(f"- {label}: {escape(line)}" for label, lines in recap.lines.items() for line in lines),
            ]
        channel = found[0].digest.source.channel
        yield path, page(f"{path.split('/')[1]}-{day}", "digest", day, f"{channel.capitalize()}, {day}", sections)


def render_daily(day: date, recaps: Sequence[Recap]) -> str:
    path, lines = daily_path(day), []
    for recap in recaps:
        channel = link(recap.digest.source.channel, recap.path, path)
        lines.append(f"- {recap.digest.start:%H:%M} {channel}: {escape(recap.title)}")
        for label, found in recap.lines.items():
            if label != "Identifiers" and (label != "About" or len(recap.lines) == 1):
                lines += [f"  - {label}: {escape(line)}" for line in found]
    return page(f"day-{day}", "timeline", day, f"{day:%A} {day}", {"": lines})


def render_period(path: str, first: date, last: date, facts: Sequence[Fact], days: Mapping[date, str]) -> str | None:
    """A week or a month. `facts` began or stopped in it; `days` gives each day's keywords."""
    found: dict[str, list[tuple[date, str]]] = defaultdict(list)
    for fact in facts:
        began, stopped = fact.since >= first, fact.until is not None and fact.until <= last
        if fact.until and stopped and fact.status != "superseded":
            label = {"done": "Done", "expired": "Passed", "ended": "Ended"}[fact.status]
            found["Changes" if fact.status == "ended" else "Finished"].append((fact.until, f"{label}: {fact.text}"))
        elif began and fact.kind == "decision":
            found["Decisions"].append((fact.since, fact.text))
        elif began and fact.replaced:
            found["Changes"].append((fact.since, f"{fact.text} Before: {fact.replaced[0]}"))
        elif began and not stopped and fact.kind != "measurement":
            found["Open work" if fact.kind == "task" or fact.expires else "Learned"].append((fact.since, fact.text))
    if not days and not found:
        return None
    entries = {
        heading: [(heading, day, f"- {day}: {escape(text)}") for day, text in sorted(found[heading], reverse=True)]
        for heading in ("Decisions", "Changes", "Open work", "Finished", "Learned")
    }
    essential = [entry for row in zip_longest(*list(entries.values())[:3]) for entry in row if entry]
    rest = [entry for row in zip_longest(*list(entries.values())[3:]) for entry in row if entry]
    weekly = "/weekly/" in path
    budget = WEEK_TOKENS if weekly else MONTH_TOKENS
    kept = fit(((heading, line) for heading, _, line in [*essential, *rest][:150]), budget)
    sections = {heading: sorted(kept.get(heading, [])) for heading in entries}
    if weekly:
        sections["Days"] = [
            f"- {link(str(day), daily_path(day), path)}: {escape(about)}" for day, about in days.items()
        ]
    elif days:
        sections["Days"] = [" · ".join(link(str(day.day), daily_path(day), path) for day in days)]
    name = path.rpartition("/")[2].removesuffix(".md")
    title = f"Week {name}: {first} to {last}" if weekly else f"{first:%B %Y}"
    updated = max([*days, *(day for _, day, _ in [*essential, *rest])])
    return page(f"{'week' if weekly else 'month'}-{name}", "timeline", updated, title, sections)
