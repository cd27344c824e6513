"""Renders the notes that hold facts: knowledge, entities and workstreams."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from datetime import date

from nightfold.language.vocabulary import ATTRIBUTES, TOPICS
from nightfold.model import USER, Fact
from nightfold.notes.layout import ACTIVE, COMPLETED, FOLDERS, RepoSettings, filed_under
from nightfold.notes.markdown import digest_path, escape, link, page
from nightfold.reconcile.people import Entity

PAST = "No longer true"
_ORDER = ["", "In progress", "Pending", "Coming up", "What happened", "Done", "Passed", "Dropped", PAST, "See also"]
_TYPES = {folder: kind for kind, folder in reversed(FOLDERS.items())} | {
    "knowledge/logs": "log",
    "entities/people": "person",
    "entities/orgs": "organisation",
    ACTIVE: "workstream",
    COMPLETED: "workstream",
}
MOST_ALIASES = 40


def amount(value: float, unit: str | None) -> str:
    return f"{f'{value:,.2f}'.removesuffix('.00')} {unit or ''}".strip()


class Notes:
    """`entities` are those that have a note, and can be linked to."""

    def __init__(self, repo_settings: RepoSettings, entities: Iterable[Entity]) -> None:
        self.repo_settings = repo_settings
        self.entities = {entity.note: entity for entity in entities}
        holders = defaultdict(list)
        for entity in self.entities.values():
            for name in entity.names:
                holders[escape(name)].append(entity)
        # A name that two people share links to neither; a lower-case one is a relation, not a name.
        self.linked = {name: found[0].note for name, found in holders.items() if len(found) == 1 and not name.islower()}
        names = "|".join(map(re.escape, sorted(self.linked, key=len, reverse=True))) or "(?!)"
        self._names = re.compile(rf"(?<![\w/@.\\-])(?:{names})(?![\w/@-]|\.\w)")

    def title(self, note: str) -> str:
        if entity := self.entities.get(note):
            return entity.name[:1].upper() + entity.name[1:]
        return self._topic_title(note.rpartition("/")[2])

    def _topic_title(self, key: str) -> str:
        return TOPICS[key].title if key in TOPICS else key.replace("-", " ").capitalize()

    def aliases(self, note: str, facts: Sequence[Fact]) -> list[str]:
        found = list(entity.aliases) if (entity := self.entities.get(note)) else []
        for key in dict.fromkeys(filed_under(fact) for fact in facts if not entity):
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

    def render(self, note: str, path: str, facts: Sequence[Fact], pages: Collection[str]) -> str:
        """One of the note's `pages`."""
        sections: dict[str, list[str]] = {heading: [] for heading in _ORDER}
        for fact in facts:
            sections[_section(fact)].append(self.bullet(fact, note, path))
        title, first = self.title(note), f"{note}.md"
        if logged := [fact for fact in facts if fact.kind == "measurement" and note not in self.entities]:
            month = logged[0].happens or logged[0].since
            title = f"{self._topic_title(filed_under(logged[0]))}: {logged[0].unit or 'counts'}, {month:%B %Y}"
        others = sorted(set(pages) - {first}, key=lambda other: (len(other), other)) if path == first else [first]
        sections["See also"] = [" · ".join(link(_part(other) or title, other, path) for other in others)] * bool(others)
        updated = max((last_word(fact) for fact in facts), default=date.min)
        name = path.rpartition("/")[2].removesuffix(".md")
        title += f" ({_part(path).lower()})" if path != first else ""
        return page(name, _TYPES[note.rpartition("/")[0]], updated, title, sections, self.aliases(note, facts))

    def bullet(self, fact: Fact, note: str, path: str) -> str:
        def name_link(found: re.Match[str]) -> str:
            target = self.linked[found[0]]
            return found[0] if target == note else f"[{found[0]}]{link('', f'{target}.md', path)[2:]}"

        text = self._names.sub(name_link, escape(fact.text))
        days = list(dict.fromkeys((source.day, source.channel) for source in fact.sources))
        cited = ", ".join(link(str(day), digest_path(channel, day), path) for day, channel in days[:1] + days[1:][-2:])
        latest = f" Latest: {escape(fact.progress)}" if fact.progress and fact.kind == "task" else ""
        if fact.kind == "task":
            box = "[x]" if fact.status == "done" else "[ ]" if fact.status == "current" else f"Until {fact.until}:"
            details = [f"owner: {escape(fact.owner or USER)}"] + [f"due {fact.happens}"] * bool(fact.happens)
            details += [f"done {fact.until}"] * (fact.status == "done")
            return f"- {box} {text} ({', '.join(details)}; {cited}){latest}"
        return f"- {f'Until {fact.until}: ' * bool(fact.until)}{text} ({cited})"


def last_word(fact: Fact) -> date:
    return max(fact.until or fact.since, *(source.day for source in fact.sources))


def _part(path: str) -> str:
    number = path.removesuffix(".md").rpartition("/")[2].partition(".")[2]
    return number and f"{'Archive' if '/archive/' in path else 'Part'} {number}"


def _section(fact: Fact) -> str:
    if fact.status == "current":
        if fact.state:
            return fact.state.capitalize()
        return "" if fact.kind != "event" else "Coming up" if fact.expires else "What happened"
    if (fact.kind == "task" or fact.expires) and fact.status != "superseded":
        return {"done": "Done", "expired": "Passed"}.get(fact.status, "Dropped")
    return PAST
