"""WhatsApp's "Export chat": a text file whose dates and clock follow the phone's locale."""

import re
from collections.abc import Iterator

from nightfold.ingest.formats.files import File
from nightfold.ingest.formats.items import WORDLESS, Answers, Fault, Item, guarded
from nightfold.ingest.formats.times import order_of
from nightfold.ingest.formats.turns import pasted
from nightfold.ingest.formats.whatsapp_stamps import Stamp, stamp_of
from nightfold.log import LONGEST_TEXT, Carried
from nightfold.settings import DateOrder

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
    if file.plain_path.suffix == ".txt" and file.path.name.startswith(("WhatsApp", "_chat.")):
        return True
    lines = [line for line in file.head.splitlines() if line.strip()]
    return any((stamp := stamp_of(line)) and stamp.date for line in lines[:5])


def read(file: File, answers: Answers) -> Iterator[Item]:
    order = order_of((stamp.date for _, stamp, _ in _entries(file) if stamp), answers.date_order)
    path = file.plain_path
    title = _TITLE.sub("", path.parent.stem if path.stem == "_chat" else path.stem)
    is_first = True
    for number, stamp, text in _entries(file):
        if stamp:
            if is_first:
                stamp.check_calendar()
            is_first = False
            yield from guarded(number, _message, stamp, text, title, order, answers)
        elif text.strip():
            yield Fault(number, "text before the first message whose date and time are understood")


def _entries(file: File) -> Iterator[tuple[int, Stamp | None, str]]:
    """A message runs on until a line starts with a time in the file's own style; one in another style was pasted."""
    number, stamp, own, quoted, length = 1, None, list[str](), list[str](), 0
    for n, line in enumerate(file.lines(), 1):
        if (found := stamp_of(line)) and (not stamp or found.style == stamp.style):
            yield number, stamp, "".join(own) + pasted("".join(quoted))
            number, stamp, own, quoted, length = n, found, [line[found.match.end() :]], [], 0
            speaker, colon, rest = own[0].partition(": ")
            if (inner := stamp_of(rest)) and inner.style != found.style:  # a paste on the message's first line
                own, quoted = [speaker + colon], [rest]
        elif length <= LONGEST_TEXT:
            (quoted if found or quoted else own).append(line)
            length += len(line)
    yield number, stamp, "".join(own) + pasted("".join(quoted))


def _message(stamp: Stamp, body: str, title: str, order: DateOrder, answers: Answers) -> Iterator[Item]:
    fields = {"conversation": title, "time": stamp.time(order), "channel": "whatsapp"}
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
