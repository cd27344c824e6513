"""What the layout of a message says of who wrote its parts."""

import re

from nightfold.language.phrases import Span

_MARKED = re.compile(
    r"""```.*?(?:```|\Z)                                            # code
    | ^[ \t]*>[^\n]*                                                # a quoted line
    | ^\[(?!audio|voice)[a-z]+:\ [^\n]*\]$                          # an attachment that is not the writer's voice
    | <(?P<tag>[A-Za-z][\w:-]{0,40})(?:\s[^<>]{0,200})?>.*?</(?P=tag)>  # a tagged block
    | ^<[A-Za-z][\w:-]{0,40}>$.*                                    # one that is never closed
    | \"{3}.*?(?:\"{3}|\Z)""",
    re.DOTALL | re.MULTILINE | re.VERBOSE,
)
# The head of an email: lines of fields, one of which holds an address. The mail runs on to the writer's own last line.
_FIELDS = re.compile(r"(?:^[\w-]{2,20}: [^\n]*\n){2,}", re.MULTILINE)
_ADDRESSED = re.compile(r"<[^<>\s]+@[^<>\s]+>|^Subject: ", re.MULTILINE)
_BREAK = re.compile(r"\n[ \t]*\n|:[ \t]*\n")
# A colon or an opening quote, and then more than a short clause: it may bring in a paste on the same line.
_RUN_IN = re.compile(r""":\s(?=.{80}|.{0,80}[.!?]\s)|(?<!\S)["“](?=[^"”]{40})""", re.DOTALL)
MOST_TAGS = 200  # in a message that has more, finding their ends would take long, and all from the first is markup


def marked_as_foreign(text: str) -> list[Span]:
    """What is surely not the writer's own speech."""
    if text.count("<") > MOST_TAGS:
        start = text.index("<")
        return [*marked_as_foreign(text[:start]), (start, max(start, text.rfind(">")) + 1)]
    spans = [found.span() for found in _MARKED.finditer(text)]
    if head := next((found for found in _FIELDS.finditer(text) if _ADDRESSED.search(found[0])), None):
        spans.append((head.start(), _end_of_mail(text, head.end())))
    return spans


def _end_of_mail(text: str, body: int) -> int:
    """A last paragraph after a bare name, which signs the mail, is the writer's own again."""
    paragraphs = text[body:].strip().split("\n\n")
    signed = len(paragraphs) > 2 and len(paragraphs[-2].rpartition("\n")[2].split()) <= 3
    return text.rindex(paragraphs[-1]) if signed and "\n" not in paragraphs[-1] else len(text)


def set_apart(text: str) -> list[Span]:
    """What follows the first paragraph or a line that announces it. Only reading it tells whether it was pasted."""
    return [(found.end(), len(text))] if (found := _BREAK.search(text)) else []


def surely_own(text: str) -> list[str]:
    """The passages that are the writer's speech by their layout alone, for where no engine has read the text."""
    passages, start = [], 0
    for first, last in [*sorted(marked_as_foreign(text)), (len(text), len(text))]:
        part = text[start:first].strip()
        ends = [found.start() for pattern in (_BREAK, _RUN_IN) if (found := pattern.search(part))]
        passages.append(part[: min(ends, default=len(part))].strip())
        start = max(start, last)
    return list(filter(None, passages))


def lies_within(quote: str, text: str, spans: list[Span]) -> bool:
    """Whether most of the quote is inside the spans, wherever it stands in the text."""

    def inside(start: int, end: int) -> int:
        return sum(max(0, min(end, last) - max(start, first)) for first, last in spans)

    places = [found.span() for found in re.finditer(re.escape(quote), text)] if spans else []
    return bool(places) and all(2 * inside(*place) > len(quote) for place in places)
