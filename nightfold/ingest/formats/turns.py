"""What assistants' logs have in common: content in blocks, text injected into the user's turn, and branches."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from nightfold.ingest.formats.items import NO_SPEECH, WORDLESS, Item, Skip
from nightfold.log import Line
from nightfold.model import Role

LONGEST_ASIDE = 4000  # characters kept of what a tool or the system wrote
_SPOKEN = {"text", "input_text", "output_text", "audio_transcription", "voice_note"}
_PASTED_TAG = re.compile(r"<(/?pasted\b)", re.IGNORECASE)


def text_of(content: Any) -> str:
    """The words in a string, a block or a list of blocks. Kinds of block that are not known to be words stay out."""
    if isinstance(content, list):
        return "\n\n".join(filter(None, map(text_of, content)))
    if isinstance(content, dict):
        kind = content.get("type") or content.get("content_type") or "text"
        return text_of(content.get("text")) if str(kind).lower() in _SPOKEN else ""
    return "" if content is None else str(content)


def pasted(text: str) -> str:
    """Marks text in a message as not its sender's own. No tag inside it can end the mark early."""
    inside = _PASTED_TAG.sub(r"&lt;\1", text.strip())
    return f"<pasted>\n{inside}\n</pasted>" if inside else ""


def injections(tags: str, *others: str) -> re.Pattern[str]:
    """Matches the elements with these tags, and the other patterns. An element that is cut short runs to the end."""
    element = rf"<(?P<tag>{'|'.join(tags.split())})(?: [^<>\n]{{0,500}})?>.*?(?:</(?P=tag)>|\Z)"
    return re.compile("|".join([element, *others]), re.DOTALL | re.MULTILINE)


def turn(
    role: Role, text: str, injected: re.Pattern[str] | None = None, kind: type[Line] = Line, **fields: Any
) -> Iterator[Item]:
    """One turn's lines. What `injected` finds in the user's turn becomes a system line before it."""
    text, parts = _apart(text, injected) if injected and role in ("user", "contact") else (text, [])
    if parts:
        if not text.strip():
            yield from turn("system", "\n".join(parts), None, kind, **fields)
            return
        name = fields.get("id") and f"{fields['id']}:context"
        yield from turn("system", "\n".join(parts), None, kind, **fields | {"id": name, "speaker": None})
    text = text.strip()
    if role in ("tool", "system") and len(text) > LONGEST_ASIDE:
        # Cut between words, as half a secret would no longer be recognised.
        text = text[:LONGEST_ASIDE].rsplit(maxsplit=1)[0] + " …"
    if text:
        yield kind(role=role, text=text, **fields)
    else:
        yield NO_SPEECH if role == "assistant" else WORDLESS


def _apart(text: str, injected: re.Pattern[str]) -> tuple[str, list[str]]:
    """The message, and what was injected into it. What the pattern's group `pasted` finds stays, marked as that."""
    parts = []

    def take(found: re.Match[str]) -> str:
        if (paste := found.groupdict().get("pasted")) is not None:
            return pasted(paste)
        parts.append(found[0].strip())
        return ""

    return injected.sub(take, text), parts


def branch(parents: Mapping[str, str | None], leaf: str | None) -> tuple[list[str], set[str]]:
    """The ids from the root to `leaf`, and those of the branches that were abandoned."""
    path: dict[str, None] = {}
    while leaf is not None and leaf in parents and leaf not in path:
        path[leaf] = None
        leaf = parents[leaf]
    return list(reversed(path)), parents.keys() - path.keys()


def abandoned(count: int) -> Iterator[Skip]:
    if count:
        yield Skip("messages on abandoned branches", count)
