"""Renders each day's digests, by channel, and its page of the timeline."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date

from nightfold.language.sentences import shorten
from nightfold.model import Digest, Fact, Observation
from nightfold.notes.markdown import daily_path, digest_path, escape, link, page
from nightfold.reconcile.hidden import HiddenFacts

LONGEST_TITLE = 90
_LABELS = ["About", "Heartbeat found", "Settled", "Learned", "Found", "Work done", "Open", "Identifiers"]
_LABEL_OF = {
    "summary": "About",
    "decision": "Settled",
    "procedure": "Settled",
    "work": "Work done",
    "finding": "Found",
    "task": "Open",
}
_IMPORTANCE = {"decision": 3, "event": 2.5, "fact": 2, "procedure": 2, "task": 1.5, "work": 1.5, "measurement": 0}


def importance(said: Fact | Observation) -> float:
    """How much of an event in the user's life a statement is."""
    weight = {"central": 2, "ordinary": 0, "minor": -1.5}[said.weight]
    return _IMPORTANCE.get(said.kind, 1) + weight + (0.25 if said.workstream else 0)


@dataclass(frozen=True)
class Recap:
    """A digest as it may be shown."""

    digest: Digest
    title: str  # what happened
    importance: float
    keywords: tuple[str, ...]
    conversation: str
    speakers: tuple[str, ...]
    lines: dict[str, list[str]]  # by label

    @classmethod
    def of(cls, digest: Digest, observations: Mapping[str, Observation], hidden: HiddenFacts) -> "Recap":
        lines: dict[str, list[str]] = {label: [] for label in _LABELS}
        listed = [observations[name] for name in digest.observations]
        shown = [o for o in listed if o.text and o.id not in hidden.observations]
        for o in shown:
            booked = o.author == "assistant" and o.kind == "event"
            lines["Work done" if booked else "Settled" if o.retracts else _LABEL_OF.get(o.kind, "Learned")].append(
                f"{o.text} (only in {o.project})" if o.project and o.kind == "procedure" else o.text
            )
        main = max((o for o in shown if o.kind != "summary"), key=importance, default=None)
        titles = [*lines["About"], *([main.text] if main else [])]
        told = {o.sources[0].key for o in listed}
        # Keywords and remarks are taken from any of its messages, the assistant's replies to a hidden one too.
        quoted = " ".join([*digest.keywords, *(remark.text for remark in digest.remarks)])
        names = [digest.source.conversation, *digest.speakers]
        masked = [hidden.masked(name, digest.start) for name in names]
        secret = told & hidden.messages or masked != names or hidden.hides_text(quoted, digest.start)
        for remark in () if secret else digest.remarks:
            if remark.kind == "gist" and not lines["About"] and remark.key not in told:
                lines["About"].append(f"“{remark.text}”")
            elif remark.kind == "unanswered":
                lines["Open"].append(f"Unanswered: “{remark.text}”")
            elif remark.kind != "gist":
                lines["Identifiers" if remark.kind == "identifier" else "Heartbeat found"].append(remark.text)
        if digest.messages == len(lines["Heartbeat found"]):
            lines["Work done"], lines["Found"] = [], []  # the report is shown whole
        if lines["Identifiers"]:
            lines["Identifiers"] = [", ".join(lines["Identifiers"])]
        title = next(iter([*titles, *lines["About"], *lines["Heartbeat found"]]), "Conversation")
        return cls(
            digest,
            _as_title(title),
            importance(main) if main else -2,
            () if secret else digest.keywords,
            masked[0],
            tuple(dict.fromkeys(masked[1:])),
            {label: list(dict.fromkeys(found)) for label, found in lines.items() if found},
        )

    @property
    def text(self) -> str:
        return " ".join(f"{label}: {' '.join(found)}" for label, found in self.lines.items())

    @property
    def path(self) -> str:
        return digest_path(self.digest.source.channel, self.digest.source.day)

    def details(self) -> list[tuple[str, str]]:
        """The labelled lines, but for a summary that the title gives whole."""
        lines = ((label, line) for label, found in self.lines.items() for line in found)
        return [(label, line) for label, line in lines if (label, line.removesuffix(".")) != ("About", self.title)]


def _as_title(text: str) -> str:
    title = shorten(text, LONGEST_TITLE).removesuffix(".")
    return f"{title}”" if title.count("“") > title.count("”") else title


def render_digests(day: date, recaps: Sequence[Recap]) -> Iterator[tuple[str, str]]:
    channels = defaultdict(list)
    for recap in recaps:
        channels[recap.path].append(recap)
    for path, found in channels.items():
        sections: dict[str, list[str]] = defaultdict(list, {"": [f"Timeline: {link(str(day), daily_path(day), path)}"]})
        for recap in found:
            digest = recap.digest
            times = "–".join(dict.fromkeys(f"{time:%H:%M}" for time in (digest.start, digest.end)))
            company = f", with {escape(', '.join(recap.speakers))}" if recap.speakers else ""
            count = "1 message" if digest.messages == 1 else f"{digest.messages} messages"
            sections[f"{times} {escape(recap.title)}"] += [
                f"- Conversation: {escape(recap.conversation)} ({count}{company})",
                *(f"- {label}: {escape(line)}" for label, line in recap.details()),
            ]
        channel = found[0].digest.source.channel
        yield path, page(f"{path.split('/')[1]}-{day}", "digest", day, f"{channel.capitalize()}, {day}", sections)


def render_daily(day: date, recaps: Sequence[Recap]) -> str:
    path, lines = daily_path(day), []
    for recap in recaps:
        channel = link(recap.digest.source.channel, recap.path, path)
        lines.append(f"- {recap.digest.start:%H:%M} {channel}: {escape(recap.title)}")
        lines += [
            f"  - {label}: {escape(line)}"
            for label, line in recap.details()
            if label not in ("Identifiers", "About") and line.removesuffix(".") != recap.title
        ]
    return page(f"day-{day}", "timeline", day, f"{day:%A} {day}", {"": lines})
