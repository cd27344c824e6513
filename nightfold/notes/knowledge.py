"""Renders the notes that hold facts: a bullet for each, with links to its sources and to the people it names."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from datetime import date

from nightfold.language.vocabulary import ATTRIBUTES, TOPICS
from nightfold.model import USER, Fact, Source
from nightfold.notes.layout import ACTIVE, COMPLETED, FOLDERS, RepoSettings, filed_under, workstream_note
from nightfold.notes.markdown import digest_path, escape, link, page
from nightfold.notes.parsing import PAST
from nightfold.reconcile.people import Entity
from nightfold.reconcile.workstreams import Workstream

HEADINGS = ["", "In progress", "Pending", "Coming up", "What happened", "Done", "Passed", "Dropped", PAST]
_TYPES = {folder: kind for kind, folder in reversed(FOLDERS.items())} | {
    "knowledge/logs": "log",
    "entities/people": "person",
    "entities/orgs": "organisation",
    ACTIVE: "workstream",
    COMPLETED: "workstream",
}
MOST_ALIASES = 40
_NAME_START, _NAME_END = re.compile(r"(?<![\w/@.\\-])\S"), re.compile(r"(?![\w/@-]|\.\w)")


def amount(value: float, unit: str | None) -> str:
    return f"{f'{value:,.2f}'.removesuffix('.00')} {unit or ''}".strip()


class Notes:
    """`entities` are those that have a note, and can be linked to."""

    def __init__(
        self, repo_settings: RepoSettings, entities: Iterable[Entity], workstreams: Iterable[Workstream]
    ) -> None:
        self.repo_settings = repo_settings
        self.entities = {entity.note: entity for entity in entities}
        self.workstreams = {workstream_note(workstream): workstream for workstream in workstreams}
        holders: dict[str, str] = {}
        for note, entity in self.entities.items():
            for name in map(escape, entity.names):
                holders[name] = "" if name in holders else note
        # A name that two people share links to neither; a lower-case one is a relation, not a name.
        self.linked = {name: note for name, note in holders.items() if note and not name.islower()}
        self._initials = {name[0] for name in self.linked}
        self._lengths = sorted(set(map(len, self.linked)), reverse=True)

    def _names_in(self, text: str) -> Iterator[tuple[int, int]]:
        """Their places. A pattern of all names would take longer to compile than a day takes to render."""
        end = 0
        for start in (found.start() for found in _NAME_START.finditer(text) if found[0] in self._initials):
            for stop in (start + length for length in self._lengths):
                if (
                    start >= end
                    and stop <= len(text)
                    and text[start:stop] in self.linked
                    and _NAME_END.match(text, stop)
                ):
                    yield start, (end := stop)

    def title(self, note: str) -> str:
        if named := self.entities.get(note) or self.workstreams.get(note):
            return named.name[:1].upper() + named.name[1:]
        return self._topic_title(note.rpartition("/")[2])

    def _topic_title(self, key: str) -> str:
        return TOPICS[key].title if key in TOPICS else key.replace("-", " ").capitalize()

    def aliases(self, note: str, facts: Sequence[Fact]) -> list[str]:
        found = list(entity.aliases) if (entity := self.entities.get(note)) else []
        for key in dict.fromkeys(filed_under(fact) for fact in facts if not entity and note not in self.workstreams):
            found += TOPICS[key].aliases if key in TOPICS else ()
            found += filter(None, (part.strip() for part in re.split(r"[,;]", self.repo_settings.buckets.get(key, ""))))
        for fact in reversed(facts):
            if fact.status == "current":
                found += [
                    *fact.aliases,
                    *(ATTRIBUTES[fact.topic].aliases if fact.topic in ATTRIBUTES and not entity else ()),
                ]
        by_hand = self.repo_settings.aliases.get(note, {})
        kept = [alias for alias in dict.fromkeys(found) if by_hand.get(alias, True)][:MOST_ALIASES]
        return [*kept, *(alias for alias, added in sorted(by_hand.items()) if added)]

    def render(
        self,
        note: str,
        path: str,
        facts: Sequence[Fact],
        pages: Collection[str],
        sections: Mapping[str, Sequence[str]] | None = None,
    ) -> str:
        """One of the note's `pages`. Without `sections`, its facts are grouped by how they stand."""
        sections = dict(self.sections(note, path, facts) if sections is None else sections)
        title, first = self.title(note), f"{note}.md"
        if note.startswith(FOLDERS["measurement"]) and facts:
            month = facts[0].happens or facts[0].since
            title = f"{self._topic_title(filed_under(facts[0]))}: {facts[0].unit or 'counts'}, {month:%B %Y}"
        if others := sorted(set(pages) - {first}, key=lambda other: (len(other), other)) if path == first else [first]:
            sections["See also"] = [" · ".join(link(_part(other) or title, other, path) for other in others)]
        updated = max((last_word(fact) for fact in facts), default=date.min)
        name = path.rpartition("/")[2].removesuffix(".md")
        title += f" ({_part(path).lower()})" if path != first else ""
        return page(name, _TYPES[note.rpartition("/")[0]], updated, title, sections, self.aliases(note, facts))

    def sections(self, note: str, path: str, facts: Iterable[Fact]) -> dict[str, list[str]]:
        return under_headings((fact, self.bullet(fact, note, path)) for fact in facts)

    def named(self, text: str) -> list[str]:
        """The notes of those whom a text names."""
        text = escape(text)
        return list(dict.fromkeys(self.linked[text[start:end]] for start, end in self._names_in(text)))

    def linking(self, text: str, note: str, path: str) -> str:
        """The text, escaped, with each name a link to its page."""
        text, parts, position = escape(text), [], 0
        for start, end in self._names_in(text):
            if (target := self.linked[name := text[start:end]]) != note:
                parts += [text[position:start], f"[{name}]{link('', f'{target}.md', path)[2:]}"]
                position = end
        return "".join([*parts, text[position:]])

    def bullet(self, fact: Fact, note: str, path: str) -> str:
        text, cited = self.linking(fact.text, note, path), citation(fact.sources, path)
        remarks = [f"Only in: {escape(fact.project)}."] if fact.project else []
        if fact.progress and fact.kind == "task":
            remarks.append(f"Latest: {escape(fact.progress)}")
        if fact.doubt:
            remarks.append(f"Doubtful, since: {escape(fact.doubt)}")
        if fact.kind != "task":
            return " ".join(["-", *([f"Until {fact.until}:"] if fact.until else []), text, f"({cited})", *remarks])
        box = "[x]" if fact.status == "done" else "[ ]" if fact.status == "current" else f"Until {fact.until}:"
        days = {"due": fact.happens, "done": fact.until if fact.status == "done" else None}
        details = [f"owner: {escape(fact.owner or USER)}", *(f"{label} {day}" for label, day in days.items() if day)]
        return " ".join(["-", box, text, f"({', '.join(details)}; {cited})", *remarks])


def citation(sources: Iterable[Source], path: str) -> str:
    """Links to the digests of the first day and the last two."""
    days = list(dict.fromkeys((source.day, source.channel) for source in sources))
    return ", ".join(link(str(day), digest_path(channel, day), path) for day, channel in days[:1] + days[1:][-2:])


def last_word(fact: Fact) -> date:
    return max(fact.until or fact.since, *(source.day for source in fact.sources))


def _part(path: str) -> str:
    number = path.removesuffix(".md").rpartition("/")[2].partition(".")[2]
    return number and f"{'Archive' if '/archive/' in path else 'Part'} {number}"


def under_headings(bullets: Iterable[tuple[Fact, str]]) -> dict[str, list[str]]:
    sections: dict[str, list[str]] = {heading: [] for heading in HEADINGS}
    for fact, bullet in bullets:
        sections[heading_of(fact)].append(bullet)
    return sections


def heading_of(fact: Fact) -> str:
    if fact.status == "current":
        if fact.state:
            return fact.state.capitalize()
        return "" if fact.kind != "event" else "Coming up" if fact.expires else "What happened"
    if (fact.kind == "task" or fact.expires) and fact.status != "superseded":
        return {"done": "Done", "expired": "Passed"}.get(fact.status, "Dropped")
    return PAST
