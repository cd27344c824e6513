"""Reads what a person changed in a page, against the version that they had open."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace
from rapidfuzz import fuzz, process

from nightfold.notes.handwriting import END, GENERATED_KEYS, REVISION, Passage, line_mark
from nightfold.notes.knowledge import HEADINGS
from nightfold.notes.parsing import Bullet, Page, PageLine, key_of, plain_text
from nightfold.notes.profile import SECTIONS

MIN_REWORDING, MIN_SAME_LINE = 55, 80  # likeness, of 100
_FORMS = {"updated": r"[\d:TZ +.-]*", REVISION: r"\w*"}  # of values that are written anew, and hold no words
_KNOWN_HEADINGS = {line_mark(f"## {heading}") for heading in HEADINGS if heading}
_KNOWN_HEADINGS |= {line_mark(f"## {heading}") for heading in SECTIONS}


@dataclass
class Edits:
    added: list[Bullet] = field(default_factory=list)
    changed: list[tuple[Bullet, Bullet]] = field(default_factory=list)  # from, to
    deleted: list[Bullet] = field(default_factory=list)
    aliases: dict[str, bool] = field(default_factory=dict)  # added, or removed
    passages: list[Passage] = field(default_factory=list)  # all that the page has now


def closest(saved: str, versions: Sequence[str]) -> str:
    """The version that `saved` was most likely made from. They come newest first, and of equals the oldest wins."""
    lines = set(saved.splitlines())

    def distance(version: str) -> tuple[int, int]:
        gone, new = list(set(version.splitlines()) - lines), list(lines - set(version.splitlines()))
        reworded = sum(bool(process.extractOne(x, gone, scorer=fuzz.ratio, score_cutoff=MIN_SAME_LINE)) for x in new)
        return len(gone) + len(new) - 2 * min(reworded, len(gone)), reworded

    return min(reversed(versions), key=distance)


def read_edits(opened: Page, saved: Page, kept: Sequence[Passage], is_statement: Callable[[Bullet], bool]) -> Edits:
    """`kept` are the page's passages today, which may be more or fewer than when it was `opened`."""
    typed = Counter(line for p in kept if p.kind == "text" for line in p.text.split("\n"))

    def statement(line: PageLine) -> Bullet | None:
        by_hand = line.raw.partition("\n")[0] in typed
        return line.bullet if line.bullet and line.bullet.text and not by_hand and is_statement(line.bullet) else None

    edits = _bullet_edits(*(list(filter(None, map(statement, page.lines))) for page in (opened, saved)))
    if saved.entries and not any(entry.startswith("aliases") for entry in saved.invalid_entries):
        edits.aliases = {alias: alias in saved.aliases for alias in sorted(opened.aliases ^ saved.aliases)}
    remarks = [new.remark for old, new in edits.changed if new.remark not in ("", old.remark)]
    texts = _texts(opened, saved, typed, statement)
    texts += (Passage("text", text) for text in [*_misplaced(opened, saved), *remarks] if text not in typed)
    edits.passages = [*_title(opened, saved, kept), *_properties(opened, saved, kept), *_with_kept(texts, opened, kept)]
    return edits


def _bullet_edits(before: Sequence[Bullet], after: Sequence[Bullet]) -> Edits:
    edits, waiting, fresh = Edits(), defaultdict(list), []
    for old in before:
        waiting[old].append(old)
    for new in after:
        if not waiting[new]:
            fresh.append(new)
        elif (old := waiting[new].pop()).heading != new.heading:
            edits.changed.append((old, new))
    gone = [old for found in waiting.values() for old in found]
    # The likeliest pairs first, so that a new bullet does not take the place of one that was only reworded.
    pairs = [(_likeness(old, new), o, n) for o, old in enumerate(gone) for n, new in enumerate(fresh)]
    was, now = dict(enumerate(gone)), dict(enumerate(fresh))
    for likeness, o, n in sorted(pairs, key=lambda pair: -pair[0]):
        if likeness >= MIN_REWORDING and o in was and n in now:
            edits.changed.append((was.pop(o), now.pop(n)))
    edits.deleted, edits.added = list(was.values()), list(now.values())
    return edits


def _likeness(old: Bullet, new: Bullet) -> float:
    return fuzz.ratio(old.text, new.text) + (MIN_REWORDING if old.days and old.days == new.days else 0)


def _texts(
    opened: Page, saved: Page, typed: Counter[str], statement: Callable[[PageLine], Bullet | None]
) -> list[Passage]:
    """Runs of the person's own lines, each with its place."""
    others = [line for line in opened.lines if line.raw and not statement(line)]
    generated = Counter(line_mark(line.raw) for line in others) - Counter(map(line_mark, typed.elements()))
    generated -= Counter(line_mark(line.raw) for line in others if "\n" in line.raw or line.fenced)
    runs: list[tuple[Passage, list[str], list[str]]] = []  # with their lines and bullets
    section, leading, running = "", True, False
    own_heading: int | None = None  # the first run in this section that is one
    for line in saved.lines:
        mark = line_mark(line.raw)
        if bullet := statement(line):
            leading = running = False
            if own_heading is not None:
                runs[-1][2].append(line_mark(bullet.text))
        elif not (line.fenced or line.raw.strip(" \t-*+") or line.raw.startswith(("---", "***"))):
            if running:
                runs[-1][1].append("")
        elif not line.fenced and (generated[mark] > 0 or (mark in _KNOWN_HEADINGS and line.raw not in typed)):
            generated[mark] -= 1
            leading, running = line.is_heading, False
            if line.is_heading:
                section, own_heading = mark, None
        else:
            own_heading = len(runs) if own_heading is None and line.is_heading else own_heading
            if line.is_heading or not running:
                runs.append((Passage("text", "", section, leading and own_heading is None), [], []))
            runs[-1][1].append(line.raw)
            running = True
    texts = [replace(p, text="\n".join(lines).rstrip(), bullets=tuple(bullets)) for p, lines, bullets in runs]
    if own_heading is not None:  # sections of the person's that end the page stay at its end
        texts[own_heading:] = (replace(passage, section=END) for passage in texts[own_heading:])
    # A generated line that went as another came was reworded, and the person's wording stands in its place.
    gone = tuple(mark for line in others if generated[mark := line_mark(line.raw)] > 0 and not line.is_heading)
    new = next((n for n, p in enumerate(texts) if not typed.keys() >= set(p.text.split("\n"))), None)
    if gone and new is not None:
        texts[new] = replace(texts[new], replaces=gone)
    return texts


def _with_kept(texts: Sequence[Passage], opened: Page, kept: Sequence[Passage]) -> Iterator[Passage]:
    """With what was typed since the page was opened, and so cannot have been deleted from it."""
    known = [passage for passage in kept if passage.kind == "text"]
    for passage in texts:
        lines = set(passage.text.split("\n")) - {""}
        earlier = [
            p for p in known if lines & set(p.text.split("\n")) or fuzz.ratio(p.text, passage.text) >= MIN_REWORDING
        ]
        yield replace(
            passage, replaces=tuple(dict.fromkeys([*passage.replaces, *(m for p in earlier for m in p.replaces)]))
        )
    seen = {
        part for text in [*(line.raw for line in opened.lines), *(p.text for p in texts)] for part in text.split("\n")
    }
    for passage in known:
        if unseen := "\n".join(line for line in passage.text.split("\n") if not line or line not in seen).strip("\n"):
            yield replace(passage, text=unseen)


def _misplaced(opened: Page, saved: Page) -> list[str]:
    """What was typed into the frontmatter, and cannot stay there."""
    lost = REVISION in saved.entries and not opened.entries  # nightfold wrote it, and no longer has the page
    keys: list[str] = [key for key in ("id", "type") if key in saved.entries and saved.value(key) != opened.value(key)]
    keys += (key for key, form in _FORMS.items() if not re.fullmatch(form, str(saved.value(key))))
    invalid_entries = [entry for entry in saved.invalid_entries if entry not in opened.invalid_entries]
    return invalid_entries if lost else [*(saved.entries[key] for key in keys), *invalid_entries]


def _title(opened: Page, saved: Page, kept: Sequence[Passage]) -> list[Passage]:
    if plain_text(saved.title) == plain_text(opened.title):
        return [passage for passage in kept if passage.kind == "title"]
    return [Passage("title", saved.title)] if saved.title else []


def _properties(opened: Page, saved: Page, kept: Sequence[Passage]) -> list[Passage]:
    entries = {key_of(passage.text): passage.text for passage in kept if passage.kind == "property"}
    for key in [*opened.entries, *saved.entries]:
        if key not in GENERATED_KEYS and saved.entries.get(key) != opened.entries.get(key):
            entries[key] = saved.entries.get(key, "")
    return [Passage("property", entry) for entry in entries.values() if entry]
