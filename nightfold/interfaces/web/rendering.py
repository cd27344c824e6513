"""Turns notes, diffs and messages into HTML. Whatever a user wrote stays text."""

import posixpath
import re
import shlex
from collections.abc import Sequence
from importlib.resources import files
from typing import Any
from urllib.parse import quote, unquote

from fastapi import Request, Response
from fastapi.responses import HTMLResponse
from jinja2 import Environment, PackageLoader, StrictUndefined
from markdown_it import MarkdownIt
from markdown_it.common.utils import unescapeAll
from markdown_it.token import Token
from markupsafe import Markup

from nightfold.model import Fact

_FRONTMATTER = re.compile(r"\A---\n.*?\n---\n", re.DOTALL)
_DAGSTER_RUN = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")  # a correction's run is only a word
_BOXES = {"[ ] ": "☐ ", "[x] ": "☑ "}
_markdown = MarkdownIt("js-default").disable(["image", "autolink"])


def note_html(text: str, path: str, base: str, facts: Sequence[Fact]) -> Markup:
    """Links lead only to other notes under `base`. A bullet that states one of `facts` links to its page."""
    tokens = _markdown.parse(_FRONTMATTER.sub("", text))
    for inline in (token for token in tokens if token.children):
        children = inline.children or []
        for link in (child for child in children if child.type == "link_open"):
            target = posixpath.normpath(posixpath.join("/", posixpath.dirname(path), unquote(str(link.attrs["href"]))))
            link.attrs["href"] = f"{base}/notes{quote(target)}"
        if box := _BOXES.get(children[0].content[:4]):
            children[0].content = box + children[0].content[4:]
        said = "".join(child.content for child in children)
        stated = [fact for fact in facts if inline.level > 1 and " ".join(fact.text.split()) in said]
        if fact := max(stated, key=lambda fact: (len(fact.text), str(fact.since) in said), default=None):
            why = Markup(' <a class="why" href="{}/facts/{}">why?</a>').format(base, fact.id)
            children.append(Token("html_inline", "", 0, content=str(why)))
    return Markup(_markdown.renderer.render(tokens, _markdown.options, {}))


def _diff_lines(diff: str) -> list[tuple[str, str]]:
    """Each line's class and text, with links cut down to their labels."""
    kinds = {"+": "added", "-": "removed", "@": "gap"}
    lines = (unescapeAll(re.sub(r"(?<!\\)\[([^\]]*)\]\([^)]*\.md\)", r"\1", line)) for line in diff.split("\n")[3:-1])
    return [(kinds.get(line[:1], "same"), "⋯" if line.startswith("@") else line[1:]) for line in lines]


def _marked(text: str, quoted: str) -> Markup:
    before, found, after = text.partition(quoted) if quoted else (text, "", "")
    return Markup("{}<mark>{}</mark>{}").format(before, found, after) if found else Markup.escape(text)


_templates = Environment(
    loader=PackageLoader(__package__, "data"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters |= {
    "diff_lines": _diff_lines,
    "marked": _marked,
    "shell": shlex.quote,
    "number": lambda n: f"{n or 0:,}",
}
_templates.tests["dagster_run"] = lambda run: bool(_DAGSTER_RUN.fullmatch(run or ""))


def page(request: Request, template: str, **values: Any) -> Response:
    shared = {"visitor": getattr(request.state, "visitor", None), "memory": None, "template": template}
    return HTMLResponse(_templates.get_template(f"{template}.html").render(shared | values))


def stylesheet() -> Response:
    return Response((files(__package__) / "data" / "style.css").read_bytes(), media_type="text/css")
