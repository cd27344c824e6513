"""Reads the markup of the training text, which README.md describes. Run it on files to check them."""

import re
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path

from nightfold.engines.embedded.inputs import ASSISTANT_LABELS, HEADS

Span = tuple[int, int]

LABELS, TOPICS, VERDICTS = HEADS["label"], HEADS["topic"], HEADS["verdict"]

LINKS = ("repeats", "replaces", "ends", "completes", "outdates", "doubts", "amends", "forgets")
RETIRING = ("replaces", "ends", "completes", "outdates", "forgets")
NEARBY = 4  # messages before a claim from which it may copy words

CLAIM = re.compile(r"\[(?:(\d+) )?([a-z]+)/([a-z]+)(/answer)? ([^\[\]]+)\]|([«»])")
MARK = re.compile(r"~(?P<vague>[^~={}<>^]+)=(?P<meant>[^~]+)~|(?:=([^{}<>^=~]+))?(\}|>>|>)|(<<|<|\{|\^)|[«»]")
NOTE = re.compile(r"\s*(?:(\w+):([^;]+)|(\w+))\s*;?")
SPEAKER = re.compile(r"(U|A|C [^:]+): (.+)")
QUESTION = re.compile(r"Q: (.+) => (\d+(?:, ?\d+)*) *")
PARTS = {"{": "about", "<": "person", "<<": "org", "^": "relation"}
OPENERS = {"}": "{", ">": "<", ">>": "<<"}


@dataclass
class Marked:
    """One claim. Spans count characters of the example's text."""

    label: str
    topic: str | None
    span: Span
    answer: bool = False
    parts: dict[str, Span] = field(default_factory=dict)
    referents: dict[str, str] = field(default_factory=dict)
    vague: list[tuple[Span, str]] = field(default_factory=list)  # other phrases, and what each stands for
    number: int = 0
    weight: str | None = None
    regarding: str = ""
    may_lean: bool = False  # on other words, though it is not marked so
    project: str = ""
    opens: bool = False
    closes: bool = False
    covers: str = "facts"
    links: list[tuple[str, int]] = field(default_factory=list)


@dataclass
class Example:
    text: str
    earlier: str = ""
    assistant: bool = False
    claims: list[Marked] = field(default_factory=list)
    weak: bool = False  # what is not marked is unknown, rather than known to be no claim
    pasted: list[Span] = field(default_factory=list)
    contact: str = ""
    line: int = 0
    before: Sequence["Example"] | None = None  # the messages before it, where a whole conversation was marked


@dataclass
class Conversation:
    day: date
    messages: list[Example] = field(default_factory=list)


@dataclass
class Life:
    name: str  # its file's, and its place there
    conversations: list[Conversation] = field(default_factory=list)
    questions: dict[str, list[int]] = field(default_factory=dict)  # with the numbers of the claims that answer each

    @property
    def messages(self) -> list[Example]:
        return [example for conversation in self.conversations for example in conversation.messages]


@dataclass(frozen=True)
class Pair:
    verdict: str
    earlier: tuple[str, str]
    later: tuple[str, str]


def _quotation_mark(mark: str, example: Example) -> None:
    """Opens or closes a pasted stretch at the end of the text so far. An open one ends at -1."""
    is_open = bool(example.pasted) and example.pasted[-1][1] < 0
    if is_open == (mark == "«"):
        raise ValueError("« and » must alternate")
    example.pasted.append((example.pasted.pop()[0], len(example.text)) if is_open else (len(example.text), -1))


def _add_notes(claim: Marked, notes: str) -> None:
    if stray := NOTE.sub("", notes).strip():
        raise ValueError(f"{stray!r} is not a note")
    for name, value, flag in NOTE.findall(notes):
        if flag in ("central", "minor"):
            claim.weight = flag
        elif flag in ("opens", "closes"):
            setattr(claim, flag, True)
        elif name in ("re", "in"):
            if re.search(rf"\b(?:re|in|{'|'.join(LINKS)}):", value):
                raise ValueError(f"a ; is missing in {name}:{value}")
            setattr(claim, "regarding" if name == "re" else "project", value.strip())
        elif (name, value.strip()) == ("forgets", "all"):
            claim.covers = "everything"
        elif name == "covers" and value.strip() in HEADS["covers"]:
            claim.covers = value.strip()
        elif name in LINKS and re.fullmatch(r"\s*[1-9]\d*(?:, ?[1-9]\d*)*\s*", value):
            claim.links += [(name, int(number)) for number in value.split(",")]
        else:
            raise ValueError(f"{flag or f'{name}:{value}'!r} is not a note (one with a colon runs to the next ;)")


def _claim(found: re.Match[str], example: Example, in_life: bool) -> Marked:
    number, label, topic, answer, body, _ = found.groups()
    if label not in LABELS or topic not in TOPICS or (label in ASSISTANT_LABELS) != example.assistant:
        raise ValueError(f"{label}/{topic} is not a label and topic for this speaker")
    claim, start, position = Marked(label, topic, (0, 0), bool(answer), number=int(number or 0)), len(example.text), 0
    if in_life or label == "forget":
        body, notes = body.rsplit(" | ", 1) if " | " in body else (body, "")
        claim.weight = "ordinary" if in_life else None
        _add_notes(claim, notes)
    opened: dict[str, int] = {}
    for mark in MARK.finditer(body):
        example.text += body[position : mark.start()]
        position, (vague, meant, referent, closer, opener) = mark.end(), mark.groups()
        if vague:
            claim.vague.append(((len(example.text), len(example.text) + len(vague)), meant))
            example.text += vague
        elif mark[0] in "«»" and in_life:
            _quotation_mark(mark[0], example)
        elif mark[0] in "«»":
            example.text += mark[0]
        elif opener and opener not in opened:
            opened[opener] = len(example.text)
        elif (opener := opener or OPENERS[closer]) in opened:
            claim.parts.setdefault(PARTS[opener], (opened.pop(opener), len(example.text)))
            if referent:
                claim.referents[PARTS[opener]] = referent
        else:
            raise ValueError(f"{mark[0]} closes nothing")
    example.text += body[position:]
    if opened or "about" not in claim.parts:
        raise ValueError(f"a claim needs one {{...}} and every mark closed: {body[:40]!r}")
    claim.span = (start, len(example.text))
    return claim


def parse_marks(marked: str, example: Example, in_life: bool) -> Example:
    """Fills in the example's text, claims and pasted stretches."""
    position = 0
    for found in CLAIM.finditer(marked):
        example.text += marked[position : found.start()]
        position = found.end()
        if not found[6]:
            example.claims.append(_claim(found, example, in_life))
        elif in_life:
            _quotation_mark(found[6], example)
        else:
            example.text += found[6]
    example.text += marked[position:]
    if example.pasted and example.pasted[-1][1] < 0:
        raise ValueError("« is not closed")
    if re.search(rf"\[(?:\d+ )?({'|'.join(LABELS)})[/ ]", f"{example.earlier} {example.text}"):
        raise ValueError("a claim is malformed, nested or before >>")
    return example


def parse_message(line: str) -> Example:
    earlier, _, marked = (
        re.sub(r"(?<=\s)>>(?=\s)", "\0", line.removeprefix("A: "), count=1).replace("\\n", "\n").rpartition(" \0 ")
    )
    example = parse_marks(marked, Example("", earlier, line.startswith("A: ")), in_life=False)
    for claim in example.claims:
        for referent in claim.referents.values():
            if referent.lower() not in f"{earlier} {example.text[: claim.span[1]]}".lower():
                raise ValueError(f"{referent!r} is not earlier on the line")
    return example


def _claim_faults(claim: Marked, message: Example, nearby: str, earlier: dict[int, Marked]) -> Iterator[str]:
    if claim.number in earlier or not claim.number:
        yield "needs a number that this life has not used"
    for words in (*claim.referents.values(), *(meant for _, meant in claim.vague), claim.regarding):
        if words.lower() not in nearby:
            yield f"{words!r} is not in this message, the four before, the reply or an earlier claim"
    if claim.project and claim.project not in {other.project for other in earlier.values()}:
        if claim.project.lower() not in nearby:
            yield f"the project {claim.project!r} is not named in or near its first claim"
    elif claim.opens and claim.project:
        yield f"the project {claim.project!r} was opened before"
    if (claim.opens or claim.closes) and not claim.project:
        yield "opens and closes need in:"
    if claim.label in ("rule", "forget") and any(start <= claim.span[0] < end for start, end in message.pasted):
        yield f"a {claim.label} cannot stand inside «...»"
    retired = {number for other in earlier.values() for link, number in other.links if link in RETIRING}
    for link, number in claim.links:
        if number not in earlier:
            yield f"{link}:{number} names no earlier claim"
        elif number in retired and link != "forgets":
            yield f"{link}:{number} names a claim that had stopped holding"
        if link == "forgets" and claim.label != "forget":
            yield "only a forget claim forgets"


def _life_faults(life: Life) -> Iterator[tuple[int, str]]:
    earlier: dict[int, Marked] = {}
    claimed = ""
    for conversation in life.conversations:
        for index, message in enumerate(conversation.messages):
            around = conversation.messages[max(0, index - NEARBY) : index + 2]
            nearby = "\n".join([claimed, *(f"{other.contact} {other.text}" for other in around)]).lower()
            for claim in message.claims:
                for fault in _claim_faults(claim, message, nearby, earlier):
                    yield message.line, f"claim {claim.number}: {fault}"
                earlier[claim.number] = claim
                copied = [*claim.referents.values(), *(meant for _, meant in claim.vague), claim.regarding]
                claimed += "\n".join(["", message.text[slice(*claim.span)], *copied, claim.project])


def _add_line(lives: list[Life], line: str, number: int, file: str) -> None:
    if line.split()[:2] == ["=", "life"]:
        lives.append(Life(f"{file} {len(lives)}"))
    elif lives and (asked := QUESTION.fullmatch(line)):
        lives[-1].questions[asked[1]] = numbers = [int(number) for number in asked[2].split(",")]
        if not {claim.number for message in lives[-1].messages for claim in message.claims}.issuperset(numbers):
            raise ValueError("a question must follow the claims that answer it")
    elif lives and line.startswith("= "):
        lives[-1].conversations.append(Conversation(date.fromisoformat(line[2:12])))
    elif lives and lives[-1].conversations and (said := SPEAKER.fullmatch(line)):
        messages = lives[-1].conversations[-1].messages
        example = Example("", assistant=said[1] == "A", contact=said[1][2:], line=number, before=messages[-NEARBY:])
        messages.append(parse_marks(said[2].replace("\\n", "\n"), example, in_life=True))
    else:
        raise ValueError("expected '= life', then '= DATE', then lines that start with 'U: ', 'A: ' or 'C Name: '")


def _lines(path: Path) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), 1):
        if line.strip() and not line.startswith("# "):
            yield number, line


def read_lives(path: Path, faults: list[str]) -> list[Life]:
    lives: list[Life] = []
    found: list[tuple[int, str]] = []
    for number, line in _lines(path):
        try:
            _add_line(lives, line, number, path.stem)
        except ValueError as error:
            found.append((number, str(error)))
    found += [fault for life in lives for fault in _life_faults(life)]
    faults += [f"{path}:{number}: {fault}" for number, fault in sorted(found)]
    return lives


def _labelled(text: str) -> tuple[str, str]:
    label, _, claim = text.partition(": ")
    if label not in LABELS or not claim:
        raise ValueError(f"expected 'label: claim', not {text!r}")
    return label, claim.strip()


def read(path: Path, faults: list[str]) -> Iterator[Example | Pair | Life]:
    """The examples, pairs or lives of one file; lines that do not parse are added to `faults`."""
    if path.parent.name == "lives":
        yield from read_lives(path, faults)
        return
    earlier = ("", "")
    for number, line in _lines(path):
        try:
            if path.parent.name == "messages":
                yield parse_message(line)
            elif line.startswith(" "):
                verdict, _, later = line.strip().partition(" ")
                if verdict not in VERDICTS:
                    raise ValueError(f"{verdict!r} is not a verdict")
                yield Pair(verdict, earlier, _labelled(later))
            else:
                earlier = _labelled(line)
        except ValueError as error:
            faults.append(f"{path}:{number}: {error}")


if __name__ == "__main__":
    problems: list[str] = []
    total = sum(1 for name in sys.argv[1:] for _ in read(Path(name).resolve(), problems))
    print(*problems, f"{total} good, {len(problems)} bad", sep="\n")
    sys.exit(bool(problems))
