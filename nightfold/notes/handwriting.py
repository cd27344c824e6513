"""What a person typed into a page that is no statement, and how it is put back each time the page is rendered."""

from collections.abc import Sequence
from datetime import datetime
from typing import Literal

from msgspec import Struct

from nightfold.language.phrases import words
from nightfold.model import DIRECT, Message, short_hash
from nightfold.notes.parsing import plain_text, read_bullet, split_frontmatter

EDITABLE = ("knowledge/", "entities/", "workstreams/", "PROFILE.md", "MEMORY.md")  # where a bullet is a statement
REVISION = "revision"  # the frontmatter's key by which a saved page tells which version it was opened from
END = "end"  # in place of a section: after them all
GENERATED_KEYS = ("id", "type", "aliases", "updated", REVISION)


class Passage(Struct, frozen=True, omit_defaults=True):
    """It knows generated lines by their marks, so that it holds no words but its own."""

    kind: Literal["title", "property", "text"]
    text: str
    section: str = ""  # the generated heading that it stands under
    leading: bool = False  # it comes before that section's generated lines
    bullets: tuple[str, ...] = ()  # that stand under it, when it is or follows a heading of the person's
    replaces: tuple[str, ...] = ()  # generated lines, for as long as they come out the same
    id: str = ""
    time: datetime | None = None

    def message(self, path: str) -> Message:
        """As which it is searched and forgotten."""
        assert self.time
        return Message(short_hash(DIRECT, self.id), path, self.id, self.time, "user", self.text, channel=DIRECT)


Handwriting = dict[str, list[Passage]]  # by path


def line_mark(text: str) -> str:
    return short_hash(plain_text(text), length=6)


def lost_lines(before: str, after: str) -> set[str]:
    """The marks of the lines with words that a page no longer has, but for those of nightfold's frontmatter."""
    lost = set(before.splitlines()) - set(after.splitlines())
    return {line_mark(line) for line in lost if words(line) and line.partition(":")[0] not in GENERATED_KEYS}


def finished_page(path: str, generated: str, passages: Sequence[Passage]) -> str:
    """The page as it is written to the repo. `generated` is empty for one that only a person has written in."""
    head, body = split_frontmatter(generated)
    if not (passages or (head and path.startswith(EDITABLE))):
        return generated
    head += "".join(f"{passage.text}\n" for passage in passages if passage.kind == "property")
    body = _merged(body, passages) if passages else body
    return f"---\n{head}{REVISION}: r{short_hash(head, body, length=5)}\n---\n{body}"


def _merged(body: str, passages: Sequence[Passage]) -> str:
    lines, texts = body.splitlines(), [passage for passage in passages if passage.kind == "text"]
    title = lines.pop(0) if lines and lines[0].startswith("# ") else ""
    title = next((passage.text for passage in passages if passage.kind == "title"), title)
    replaced = {mark for passage in texts for mark in passage.replaces}
    holder = {mark: n for n, passage in enumerate(texts) for mark in passage.bullets}
    written = [[passage.text] for passage in texts]
    sections: dict[str, list[str]] = {(section := ""): [title]}  # each with its heading first
    for line in lines:
        if line.startswith("## "):
            sections[section := line_mark(line)] = [line]
        elif holder and (bullet := read_bullet(line)) and not bullet.past and line_mark(bullet.text) in holder:
            written[holder[line_mark(bullet.text)]].append(line)
        elif line_mark(line) not in replaced:
            sections[section].append(line)
    blocks, own = [], [(passage, "\n".join(found)) for passage, found in zip(texts, written, strict=True)]
    for section, (heading, *content) in sections.items():
        before = [text for passage, text in own if passage.section == section and passage.leading]
        after = [text for passage, text in own if passage.section == section and not passage.leading]
        if inside := "\n\n".join(filter(None, [*before, "\n".join(content).strip("\n"), *after])):
            blocks += [f"{heading}\n{inside}"] if section else [heading, inside]
        elif not section:
            blocks.append(heading)
    blocks += (text for passage, text in own if passage.section not in sections)
    return "\n\n".join(filter(None, blocks)) + "\n"
