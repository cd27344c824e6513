"""Imports one path: finds its logs, reads them, and hands the lines to each user's intake in batches."""

import re
import sqlite3
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from functools import cache
from pathlib import Path
from zoneinfo import ZoneInfo

from nightfold.errors import InputError, UnknownUserError
from nightfold.ingest.formats.catalogue import FORMATS, WITHOUT_OWNER, format_of, mapped_format_of, reader
from nightfold.ingest.formats.documents import first_fault, is_lines, sample
from nightfold.ingest.formats.files import EXPORT_MARK, UNREADABLE, File, decompressed, on_disk, unpacked
from nightfold.ingest.formats.items import (
    BOOKKEEPING,
    OWN,
    UNFINISHED,
    WORDLESS,
    Answers,
    Fault,
    Item,
    Skip,
    UnansweredError,
)
from nightfold.ingest.intake import Intake
from nightfold.log import Line
from nightfold.settings import UserSettings
from nightfold.storage.erasure import erased_until
from nightfold.storage.home import Home

BATCH_BYTES = 4_000_000  # of one user's lines in a transaction
MAX_HELD_BYTES = 150_000_000  # of all users' lines in memory
MOST_FAULTS_LISTED = 100  # any more are only counted
NOBODY = "nobody"  # as --me: the owner does not speak in this chat

_EMPTY, _OTHER = Skip("empty files"), Skip("files that are not logs")
_LOG_SUFFIXES = ".json", ".jsonl", ".ndjson", ".csv", ".tsv", ".txt"
_FORGOTTEN = "messages that were forgotten"
_NOT_UTF8 = "it is not UTF-8; save it as UTF-8"
_SPEECH = re.compile(r'"(?:role|text|content)"\s*:')


@dataclass
class Report:
    path: Path | str  # or a source's name
    formats: list[str] = field(default_factory=list)
    messages: int = 0  # read, whether new or not
    roles: Counter[str] = field(default_factory=Counter)
    new: int = 0
    edited: int = 0
    duplicates: int = 0
    zoneless: int = 0  # this and the next two count new messages, as the intake's do
    ahead: int = 0
    future: int = 0
    conversations: int = 0
    users: int = 0
    first: date | None = None
    last: date | None = None
    skipped: Counter[str] = field(default_factory=Counter)
    failed: int = 0
    faults: list[str] = field(default_factory=list)


@dataclass
class Outcome:
    """What the inbox needs to know besides the report."""

    report: Report
    whole: set[Path] = field(default_factory=set)  # files on disk with messages, all of which are stored
    ends: dict[Path, int] = field(default_factory=dict)  # of logs that can grow: the bytes that are read
    unanswered: bool = False
    unstored: bool = False


def settings_of(home: Home, user_id: str | None) -> UserSettings:
    """The defaults for a user who is unknown. One whose store is damaged fails later, when it is written to."""
    with suppress(UnknownUserError, InputError, sqlite3.DatabaseError), home.user(user_id or "").store() as store:
        return store.settings
    return UserSettings()


def import_path(
    home: Home,
    path: Path,
    answers: Answers,
    advance: Callable[[int], None] = lambda _: None,
    *,
    done: Collection[Path] = (),
    starts: Mapping[Path, int] | None = None,
    unattended: bool = False,
) -> Outcome:
    """Bad input is reported and never raised. `advance` is told the bytes read so far.

    The files in `done` are left out, and so are the first bytes of a log in `starts`.
    """
    job = Import(home, path.absolute(), answers, advance, unattended=unattended)
    for file in job.files():
        if file.path not in done:
            job.read(file, (starts or {}).get(file.path, 0))
        job.passed += file.size
    return job.finish(resumed=bool(done or starts))


class Import:
    def __init__(
        self,
        home: Home,
        path: Path,
        answers: Answers,
        advance: Callable[[int], None] = lambda _: None,
        *,
        unattended: bool = False,
    ) -> None:
        """An `unattended` import leaves out what a user said before they were erased: old logs get read again."""
        kept = settings_of(home, answers.user)
        self.answers = replace(answers, me=answers.me or kept.me, date_order=answers.date_order or kept.date_order)
        self.home, self.path, self.advance = home, path, advance
        self.files: Callable[[], Iterable[File]] = lambda: (  # all that belong to it, whether they are read or not
            File(file, file.stat().st_size if file.is_file() else 0) for file in on_disk(path)
        )
        self.report = Report(path)
        self.outcome = Outcome(self.report)
        self.intakes: dict[str, Intake] = {}
        self.conversations: set[int] = set()
        self.held = self.passed = 0
        self.owner_known: dict[str, bool] = {}
        self._erased_until = cache(lambda user: erased_until(home.by_key(home.opaque(user))) if unattended else None)

    def read(self, source: File, start: int = 0) -> None:
        report = self.report
        failed, unfinished, messages = report.failed, report.skipped[UNFINISHED.reason], report.messages
        for file, item in self._items(source):
            if not (isinstance(item, Line) and start and file.position <= start):
                self.take(item, file.name)
            if not report.messages % 500:
                self.advance(self.passed + int(source.size * file.share))
        flawless = (failed, unfinished) == (report.failed, report.skipped[UNFINISHED.reason])
        if flawless and (report.messages > messages or start):
            self.outcome.whole.add(source.path)

    def take(self, item: Item, name: str) -> bool:
        """One item of the file or table of this name. False for a fault."""
        if isinstance(item, Line):
            self._hold(item, name)
        elif isinstance(item, Skip):
            self.report.skipped[item.reason] += item.count
        else:
            self.outcome.unanswered |= item.unanswered
            self._fail(name, item)
        return not isinstance(item, Fault)

    def owned(self, item: Item, line: int | None) -> Item:
        """A fault in place of a line that is nobody's."""
        if isinstance(item, Line) and not (self.answers.user or (item.user and item.user.strip())):
            return Fault(line, f"this line {_WHOSE}")
        return item

    def _items(self, source: File) -> Iterator[tuple[File, Item]]:
        """Only reading happens in here, so that a failure to store is never taken for a bad file."""
        try:
            if source.path.exists() and not (source.path.is_file() or source.path.is_dir()):
                raise InputError("a pipe or device cannot be imported by name; pipe it to `nightfold import -`")
            for file in unpacked(source):
                try:
                    file = decompressed(file)
                    yield from ((file, item) for item in self._read(file))
                except (InputError, *UNREADABLE) as error:
                    yield file, Fault(None, _cause(error), isinstance(error, UnansweredError))
        except (InputError, *UNREADABLE) as error:
            yield source, Fault(None, _cause(error))

    def _format(self, file: File) -> str | None:
        """--format forces the reader of a single file, and picks among the files of a folder or zip."""
        if not (name := self.answers.format):
            return mapped_format_of(file, self.answers.columns) if self.answers.columns else format_of(file)
        return name if file.path == self.path else format_of(file, [name])

    def _read(self, file: File) -> Iterator[Item]:
        if file.head.strip() in ("", "[]") and file.size < 1000:
            yield _EMPTY
            return
        if EXPORT_MARK in file.head and EXPORT_MARK in map(str.strip, file.head.splitlines()):
            yield OWN
            return
        if not (name := self._format(file)):
            if file.path == self.path:
                raise InputError(_unrecognised(file))
            if self._is_unreadable_log(file):
                raise InputError(_NOT_UTF8)
            yield _OTHER
            return
        if name not in self.report.formats:
            self.report.formats.append(name)
        if not (self.answers.user or name in ("native", "csv", "parquet", "openai-chat")):
            raise UnansweredError(f"this {name} log {_WHOSE}")
        if name in WITHOUT_OWNER and not self._owner_is_known(name):
            return
        explained = False
        for item in reader(name).read(file, self.answers):
            explained = explained or item is not BOOKKEEPING
            yield self.owned(item, file.line)
        if not explained and file.path != self.path and _SPEECH.search(file.head):
            yield Fault(None, f"no messages were found in it, read as {name}")
        if file.path.is_file() and not (file.decompress or file.is_parquet) and sample(file) and is_lines(file):
            self.outcome.ends[file.path] = file.position

    def _is_unreadable_log(self, file: File) -> bool:
        """It is named like a log, but its content cannot tell of which format: UTF-16, most often."""
        is_note = self.answers.format in (None, "workspace") and reader("workspace").recognises(file)
        is_named = is_note or file.plain_path.suffix.lower() in _LOG_SUFFIXES
        return is_named and (file.is_binary or file.head.startswith("\ufffd\ufffd"))

    def _owner_is_known(self, name: str) -> bool:
        """Raises the first time it is not. The owner need not speak in every file of an export."""
        if name not in self.owner_known:
            speakers = Counter[str]()
            self.owner_known[name] = NOBODY in self.answers.me or self._finds_owner(name, speakers) or not speakers
            if not self.owner_known[name]:
                listed = ", ".join(repr(speaker) for speaker, _ in speakers.most_common(30))
                given = f"{' and '.join(map(repr, self.answers.me))} said nothing in it" if self.answers.me else ""
                raise UnansweredError(
                    f"{given or 'it does not say which speaker is the user'}. The speakers are {listed}. Pass --me "
                    f"NAME (--me {NOBODY} for none of them), or keep that with `nightfold user USER --me NAME`"
                )
        return self.owner_known[name]

    def _finds_owner(self, name: str, speakers: Counter[str]) -> bool:
        for source in self.files():
            with suppress(InputError, *UNREADABLE):
                for file in unpacked(source):
                    with suppress(InputError, *UNREADABLE):
                        if self._format(file := decompressed(file)) != name:
                            continue
                        # Who speaks does not depend on the dates.
                        for item in reader(name).read(file, replace(self.answers, date_order="dmy")):
                            if isinstance(item, Line) and item.role == "user":
                                return True
                            if isinstance(item, Line) and item.role == "contact":
                                speakers[item.speaker or "?"] += 1
        return False

    def _hold(self, line: Line, name: str) -> None:
        user = (line.user or "").strip() or self.answers.user or ""
        if (until := self._erased_until(user)) and _said_by(line, until):
            self.report.messages += 1
            self.report.skipped[_FORGOTTEN] += 1
            return
        if not (intake := self.intakes.get(user)):
            intake = self.intakes[user] = Intake(self.home.user(user, create=True), zone=self.answers.timezone)
        if not (size := intake.hold(line, name)):
            return
        self.held += size
        self.report.messages += 1
        self.report.roles[line.role] += 1
        self.conversations.add(hash((user, line.conversation or line.channel)))
        if len(intake.held) > BATCH_BYTES:
            self._flush(intake)
        elif self.held > MAX_HELD_BYTES:
            for fullest in sorted(self.intakes.values(), key=lambda intake: -len(intake.held)):
                if self.held > MAX_HELD_BYTES / 2:
                    self._flush(fullest)

    def _flush(self, intake: Intake) -> None:
        self.held -= len(intake.held)
        intake.flush()

    def _fail(self, path: Path | str, fault: Fault) -> None:
        self.report.failed += 1
        if self.report.failed <= MOST_FAULTS_LISTED:
            self.report.faults.append(f"{path}{f':{fault.line}' if fault.line else ''}: {fault.cause}")

    def finish(self, *, resumed: bool = False) -> Outcome:
        report, admitted = self.report, [intake.flush() for intake in self.intakes.values()]
        for counts in admitted:
            report.new += counts.new
            report.edited += counts.edited
            report.zoneless += counts.zoneless
            report.ahead += counts.ahead
            report.future += counts.future
            report.duplicates += counts.duplicates
            report.skipped.update({WORDLESS.reason: counts.empty, _FORGOTTEN: counts.forgotten})
        report.skipped = +report.skipped
        report.users, report.conversations = len(admitted), len(self.conversations)
        if dated := [counts for counts in admitted if counts.first <= counts.last]:
            report.first, report.last = min(counts.first for counts in dated), max(counts.last for counts in dated)
        if not (report.messages or report.failed or resumed or report.skipped.keys() == {_EMPTY.reason}):
            read_as = f", read as {' and '.join(report.formats)}" if report.formats else ""
            own = "nightfold never reads its own repos and exports back in" if OWN.reason in report.skipped else ""
            skipped = ", ".join(f"{reason}: {count:,}" for reason, count in report.skipped.items())
            cause = f"no messages were found in it{read_as}" + (f" (skipped {skipped})" if skipped else "")
            self._fail(self.path, Fault(None, own or cause))
        return self.outcome


_WHOSE = "does not say whose memory it is for; pass --user, or put the file in inbox/<user>/"


def _said_by(line: Line, until: datetime) -> bool:
    zone = ZoneInfo(line.timezone) if line.timezone else until.tzinfo
    return line.time.replace(tzinfo=line.time.tzinfo or zone) <= until


def _cause(error: Exception) -> str:
    if isinstance(error, UnicodeError):
        return _NOT_UTF8
    return str(error) if isinstance(error, InputError) else f"it cannot be read: {error}"


def _unrecognised(file: File) -> str:
    if file.is_binary:
        return "it is not UTF-8 text, a zip or a known database; save a log as UTF-8, and a spreadsheet as CSV"
    if sample(file) and "manifest" in file.path.name.lower():
        return "a manifest holds no messages; download the zips that it lists, and import those"
    if file.path.suffix in (".json", ".jsonl") and (fault := first_fault(file)):
        return f"line {fault.line}: {fault.cause}"
    return f"its format is not recognised; name it with --format ({', '.join(FORMATS)})"
