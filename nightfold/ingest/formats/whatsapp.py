"""WhatsApp's "Export chat": a text file whose dates and clock follow the phone's locale."""

import re
from collections.abc import Iterator
from datetime import datetime

from nightfold.errors import InputError
from nightfold.ingest.formats.files import File
from nightfold.ingest.formats.items import WORDLESS, Answers, DateOrder, Fault, Item, guarded
from nightfold.ingest.formats.times import order_of
from nightfold.log import LONGEST_TEXT, Carried

_MORNING, _AFTERNOON = r"a\.?\s?m\.?|vorm\.|上午|午前|오전|ص", r"p\.?\s?m\.?|nachm\.|下午|午後|오후|م"
_HALF = rf"(?:{_MORNING}|{_AFTERNOON})"
_START = re.compile(
    rf"""[\u200e\u200f]*(?P<bracket>\[)?
    (?P<date>(?P<a>\d{{1,4}})\u200f?[./-]\s?(?P<b>\d\d?)\u200f?[./-]\s?(?P<c>\d{{1,4}}))\.?[,،]?\s(?:(?:à|às|um|kl\.?|klo)\s)?
    (?P<before>{_HALF})?\s?(?P<hour>\d\d?)[:.](?P<minute>\d\d)(?:[:.](?P<second>\d\d))?\s?(?P<after>{_HALF})?
    (?(bracket)\]\s?|(?:\s[-–]|:)\s)""",
    re.VERBOSE | re.IGNORECASE,
)
# A notice can hold a colon too, but only inside the quoted name of a group.
_SPEAKER = re.compile(r"""(?P<name>(?:[^:\n"“„«]|["“„«][^:\n"”“»]*["”“»]){1,100}):(?!//) ?""")
_MEDIA = re.compile(
    r"<[^<>\n]{0,40}(?:omit|omis|omess|ausgeschlossen|weggelaten|ocult)[^<>\n]{0,20}>|\u200e<[^<>\n]+>"
    r"|\A\u200e?\S{1,200}\.(?:jpe?g|png|webp|gif|mp[34]|opus|m4a|pdf|vcf|docx?|xlsx?) \([^()\n]{4,30}\)$"
    r"|<This message was edited>|\u200e[^\n\u200e]{0,40}omitted$"
    r"|\A\u200e?(?:null|This message was deleted\.?|You deleted this message\.?)\Z",
    re.MULTILINE,
)
_TITLE = re.compile(r"^WhatsApp Chat (?:with|-) | ?\(\d+\)$")


def recognises(file: File) -> bool:
    lines = [line for line in file.head.splitlines() if line.strip()]
    return any(_START.match(line) for line in lines[:5])


def read(file: File, answers: Answers) -> Iterator[Item]:
    order = order_of((start["date"] for start in map(_START.match, file.lines()) if start), answers.date_order)
    title = _TITLE.sub("", file.path.parent.stem if file.path.stem == "_chat" else file.path.stem)
    for number, start, text in _entries(file):
        if start:
            yield from guarded(number, _message, start, text, title, order, answers)
        elif text.strip():
            yield Fault(number, "text before the first message")


def _entries(file: File) -> Iterator[tuple[int, re.Match[str] | None, str]]:
    """A message runs on until a line starts with a time in the file's own style; one in another style was pasted."""
    number, start, parts, length = 1, None, list[str](), 0
    for n, line in enumerate(file.lines(), 1):
        if (found := _START.match(line)) and (not start or found["bracket"] == start["bracket"]):
            yield number, start, "".join(parts)
            number, start, parts, length = n, found, [line[found.end() :]], 0
        elif length <= LONGEST_TEXT:
            parts.append(line)
            length += len(line)
    yield number, start, "".join(parts)


def _time(start: re.Match[str], order: DateOrder) -> datetime:
    a, b, c, hour, minute = (int(start[name]) for name in ("a", "b", "c", "hour", "minute"))
    year, month, day = (a, b, c) if a > 31 else (c, b, a) if order == "dmy" else (c, a, b)
    if half := start["before"] or start["after"]:
        hour = hour % 12 + (12 if re.fullmatch(_AFTERNOON, half, re.IGNORECASE) else 0)
    try:
        return datetime(year + 2000 if year < 100 else year, month, day, hour, minute, int(start["second"] or 0))
    except ValueError:
        raise InputError(f"there is no such time as {start[0].strip(' -[]')!r}") from None


def _message(start: re.Match[str], body: str, title: str, order: DateOrder, answers: Answers) -> Iterator[Item]:
    fields = {"conversation": title, "time": _time(start, order), "channel": "whatsapp"}
    body = "\n".join(map(str.rstrip, body.split("\n")))
    speaker = _SPEAKER.match(body)
    text = _MEDIA.sub("", body[speaker.end() if speaker else 0 :].strip()).strip()
    notice = not speaker or text.startswith("\u200e")  # an iPhone gives notices a speaker, and this mark
    if not (text := text.replace("\u200e", "").strip()):
        yield WORDLESS
    elif notice or not speaker:
        yield Carried(role="system", text=text, **fields)
    else:
        name = " ".join(re.sub("[\u200e\u200f\u202a-\u202e]", "", speaker["name"]).lstrip("~").split())
        yield Carried(role=answers.role_of(name), text=text, speaker=name, **fields)
