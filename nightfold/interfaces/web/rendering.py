"""Turns notes, diffs and messages into HTML. Whatever a user wrote stays text."""

import posixpath
import re
import shlex
import unicodedata
from collections import Counter
from collections.abc import Sequence
from importlib.resources import files
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, unquote

from fastapi import Request, Response
from fastapi.responses import HTMLResponse
from jinja2 import Environment, PackageLoader, StrictUndefined
from markdown_it import MarkdownIt
from markdown_it.common.utils import unescapeAll
from markdown_it.token import Token
from markupsafe import Markup

from nightfold.model import Fact

if TYPE_CHECKING:
    from nightfold.notes.days import Recap

Span = tuple[int, int]

_FRONTMATTER = re.compile(r"\A---\n.*?\n---\n", re.DOTALL)
_DAGSTER_RUN = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")  # a correction's run is only a word
_BOXES = {"[ ] ": "☐ ", "[x] ": "☑ "}
_markdown = MarkdownIt("js-default").disable(["image", "autolink"])


def note_html(text: str, path: str, base: str, facts: Sequence[Fact], digests: Sequence["Recap"]) -> Markup:
    """Links lead only to pages under `base`: other notes, the fact that a bullet states, a digest's conversation."""
    tokens, heading = _markdown.parse(_FRONTMATTER.sub("", text)), ""
    wordings = [(" ".join(fact.text.split()), fact) for fact in facts]
    for n, inline in enumerate(tokens):
        if not (children := inline.children):
            continue
        for link in (child for child in children if child.type == "link_open"):
            target = posixpath.normpath(posixpath.join("/", posixpath.dirname(path), unquote(str(link.attrs["href"]))))
            link.attrs["href"] = f"{base}/notes{quote(target)}"
        if box := _BOXES.get(children[0].content[:4]):
            children[0].content = box + children[0].content[4:]
        said, block = "".join(child.content for child in children), tokens[n - 1]
        (tokens[n - 2] if block.hidden else block).attrs["dir"] = direction(said)  # a tight list hides its paragraphs
        heading = said if block.type == "heading_open" else heading
        if inline.level == 1:
            continue
        if digest := _digest_named(said, heading, digests):
            children.append(_link(f"{base}/messages/{digest.digest.source.key}#here", "read it"))
        elif fact := _fact_stated(said, wordings):
            children.append(_link(f"{base}/facts/{fact.id}", "why?"))
    return Markup(_markdown.renderer.render(tokens, _markdown.options, {}))


def _link(target: str, label: str) -> Token:
    return Token("html_inline", "", 0, content=str(Markup(' <a class="why" href="{}">{}</a>').format(target, label)))


def _fact_stated(bullet: str, wordings: Sequence[tuple[str, Fact]]) -> Fact | None:
    """Of facts with the same words, the one whose days the bullet gives, and else the latest."""
    return max(
        (fact for wording, fact in reversed(wordings) if wording in bullet),
        key=lambda fact: (len(fact.text), f"Until {fact.until}" in bullet, str(fact.since) in bullet),
        default=None,
    )


def _digest_named(bullet: str, heading: str, digests: Sequence["Recap"]) -> "Recap | None":
    begun = (recap for recap in digests if heading.startswith(f"{recap.digest.start:%H:%M}"))
    return next((r for r in begun if bullet.startswith(f"Conversation: {' '.join(r.conversation.split())} (")), None)


def direction(text: str) -> str:
    """That of most of its letters. Browsers go by the first, which is often of a label such as "Assistant:"."""
    classes = Counter(map(unicodedata.bidirectional, text[:2000]))
    return "rtl" if classes["R"] + classes["AL"] > classes["L"] else "ltr"


def _diff_lines(diff: str) -> list[tuple[str, str]]:
    """Each line's class and text, with links cut down to their labels."""
    kinds = {"+": "added", "-": "removed", "@": "gap"}
    lines = (unescapeAll(re.sub(r"(?<!\\)\[([^\]]*)\]\([^)]*\.md\)", r"\1", line)) for line in diff.split("\n")[3:-1])
    return [(kinds.get(line[:1], "same"), "⋯" if line.startswith("@") else line[1:]) for line in lines]


def quoted(text: str, words: str) -> list[Span]:
    start = text.find(words) if words else -1
    return [(start, start + len(words))] if start >= 0 else []


def _marked(text: str, spans: Sequence[Span]) -> Markup:
    html, position = Markup(), 0
    for start, end in sorted(spans):
        if end > position:  # they may overlap
            html += Markup("{}<mark>{}</mark>").format(text[position:start], text[max(start, position) : end])
            position = end
    return html + text[position:]


def _money(amount: float) -> str:
    return f"{amount:,.4f}" if 0 < amount < 1 else f"{amount:,.2f}"


_templates = Environment(
    loader=PackageLoader(__package__, "data"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters |= {
    "diff_lines": _diff_lines,
    "direction": direction,
    "marked": _marked,
    "money": _money,
    "quoted": quoted,
    "shell": shlex.quote,
    "number": lambda n: f"{n or 0:,}",
}
_templates.tests["dagster_run"] = lambda run: bool(_DAGSTER_RUN.fullmatch(run or ""))


def page(request: Request, template: str, **values: Any) -> Response:
    shared = {"visitor": getattr(request.state, "visitor", None), "memory": None, "template": template}
    shared["done"] = request.query_params.get("done")  # names a notice of the layout's
    return HTMLResponse(_templates.get_template(f"{template}.html").render(shared | values))


def stylesheet() -> Response:
    return Response((files(__package__) / "data" / "style.css").read_bytes(), media_type="text/css")
