"""Imports what is dropped in `inbox/` or `inbox/<user>/`, and remembers how that went.

A drop is a file, or a folder inside a user's folder. Its name and the cause of its failure are users' words, so the
record of them stays in the inbox. Nothing that was said before a user was erased is taken from it again.
"""

import hashlib
import os
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import msgspec
from filelock import BaseFileLock

from nightfold.errors import InputError, NightfoldError, UnknownUserError
from nightfold.ingest.formats.files import SIDECARS, can_list, is_passed_over, on_disk
from nightfold.ingest.formats.items import Answers
from nightfold.ingest.importer import Outcome, Report, import_path, settings_of
from nightfold.storage.disk import names_in, write_atomically
from nightfold.storage.home import Home

_STATE = ".imported"


@dataclass(frozen=True)
class InboxSummary:
    """Counts, opaque keys and generic causes: nobody's words."""

    files: int = 0
    messages: int = 0  # new or edited
    failed: int = 0
    problems: list[tuple[str, str]] = field(default_factory=list)


class _Seen(msgspec.Struct):
    """A drop, as it was last imported. Its files go by opaque keys."""

    stamps: dict[str, str] = {}
    whole: list[str] = []
    ends: dict[str, tuple[int, str]] = {}  # of logs that can grow: the bytes read, and their hash
    cause: str = ""
    settings: str = ""
    born: int = 0  # when the user's folder was made
    generic: str = "it cannot be read in full"  # the cause without anybody's words


class _Drop:
    def __init__(self, home: Home, path: Path, user: str | None) -> None:
        self.home, self.path, self.user = home, path, user
        self.key = self._key(path)
        self._record = home.inbox / _STATE / self.key
        self.files = {self._key(file): file for file in on_disk(path)}
        self.stamps = {key: _stamp(file) for key, file in self.files.items()}
        self.seen = _Seen()
        with suppress(FileNotFoundError):
            self.seen = msgspec.json.decode(self._record.read_bytes(), type=_Seen)

    def _key(self, path: Path) -> str:
        return hashlib.blake2b(os.fsencode(path.relative_to(self.home.inbox)), digest_size=10).hexdigest()

    def _settings(self) -> str:
        settings = settings_of(self.home, self.user).model_dump_json(exclude_defaults=True)
        return hashlib.blake2b(settings.encode(), digest_size=10).hexdigest()

    def _born(self) -> int:
        with suppress(UnknownUserError, InputError):
            return (self.home.user(self.user or "").path / "id").stat().st_mtime_ns
        return 0

    @property
    def changed(self) -> bool:
        return self.stamps != self.seen.stamps

    @property
    def answered(self) -> bool:
        """It failed, and the settings of the same user, not one made after an erasure, have changed since."""
        seen = self.seen
        return bool(seen.cause) and seen.settings != self._settings() and seen.born in (0, self._born())

    @property
    def signature(self) -> str:
        return self.home.opaque(f"{self.key} {self.stamps} {self._settings() if self.seen.cause else ''}")

    def take(self, answers: Answers, advance: Callable[[int], None], *, again: bool) -> Outcome:
        """Only what is new is read, unless a drop that failed is to be tried `again`."""
        seen, settings = self.seen, self._settings()
        done = [key for key in seen.whole if self.stamps.get(key) == seen.stamps[key]]
        ends = {key: end for key, end in seen.ends.items() if key in done}
        for key, end in seen.ends.items():
            if key in self.files and key not in done and not again and _start(self.files[key], end[0]) == end:
                ends[key] = end
        answers = replace(answers, user=self.user or answers.user)
        starts = {self.files[key]: size for key, (size, _) in ends.items()}
        finished = {self.files[key] for key in done}
        try:
            outcome = import_path(self.home, self.path, answers, advance, done=finished, starts=starts, unattended=True)
        except (NightfoldError, UnicodeError, OSError, sqlite3.Error) as error:
            # One user's trouble stops nobody else. It is not the file's fault, so the drop goes on waiting.
            self.seen.cause = f"it could not be stored: {error}"
            self.seen.generic = "its messages could not be stored"
            self._save()
            return Outcome(Report(self.path, failed=1, faults=[f"{self.path}: {self.seen.cause}"]), unstored=True)
        report, keys = outcome.report, {file: key for key, file in self.files.items()}
        ends |= {keys[file]: _start(file, size) for file, size in outcome.ends.items() if file in keys}
        done += (keys[file] for file in outcome.whole if file in keys)
        faults = [fault.removeprefix(str(self.path)).lstrip(":/ ") for fault in report.faults[:5]]
        faults = [f"line {fault}" if fault[0].isdigit() and self.path.is_file() else fault for fault in faults]
        more = f"; and {report.failed - len(faults)} more" if report.failed > len(faults) else ""
        self.seen = _Seen(self.stamps, done, ends, "; ".join(faults) + more, settings, self._born(), _generic(outcome))
        self._save()
        return outcome

    def _save(self) -> None:
        self._record.parent.mkdir(exist_ok=True)
        self.seen.cause = self.seen.cause.encode(errors="replace").decode()
        write_atomically(self._record, msgspec.json.encode(self.seen))

    def prune(self) -> Iterator[Path]:
        inbox = self.home.inbox.resolve()
        for key in list(self.seen.whole):
            file = self.files.get(key)
            # A linked folder's files are somebody's originals.
            if file and _stamp(file) == self.seen.stamps[key] and file.parent.resolve().is_relative_to(inbox):
                for ending in ("", *SIDECARS):
                    Path(f"{file}{ending}").unlink(missing_ok=True)
                self.seen.whole.remove(key)
                self.seen.ends.pop(key, None)
                del self.seen.stamps[key]
                self._save()
                yield file


def _stamp(file: Path) -> str:
    """A database's recent rows can be in its WAL alone."""
    found = []
    for part in (file, Path(f"{file}-wal")):
        with suppress(OSError):
            status = part.stat()
            found.append(f"{status.st_size} {status.st_mtime_ns}")
    return " ".join(found)


def _start(file: Path, size: int) -> tuple[int, str]:
    """Tells a log that has grown from one that was written anew."""
    digest = hashlib.blake2b(digest_size=10)
    with suppress(OSError), file.open("rb") as stream:
        while chunk := stream.read(min(1 << 20, size - stream.tell())):
            digest.update(chunk)
    return size, digest.hexdigest()


def _drops(home: Home) -> Iterator[_Drop]:
    for name in names_in(home.inbox):
        path = home.inbox / name
        user = name if can_list(path) else None
        for dropped in [path / inside for inside in names_in(path)] if user else [path]:
            if not is_passed_over(dropped.name) and (dropped.is_file() or dropped.is_dir()):
                yield _Drop(home, dropped, user)


def _lock(home: Home) -> BaseFileLock:
    home.create()
    return home.lock("inbox")


def waiting(home: Home) -> list[str]:
    """An opaque signature for each drop that is new or changed, or that failed and may now succeed."""
    if drops := [drop for drop in _drops(home) if drop.changed or drop.answered]:
        home.create()  # for the salt, in a home that was made by dropping a file in it
    return [drop.signature for drop in drops]


def failures(home: Home) -> list[tuple[Path, str]]:
    return [(drop.path, drop.seen.cause) for drop in _drops(home) if drop.seen.cause]


def generic_failures(home: Home) -> list[tuple[str, str]]:
    """The same by opaque key, and without anybody's words."""
    return [(home.opaque(str(drop.path)), drop.seen.generic) for drop in _drops(home) if drop.seen.cause]


def take_all(home: Home, answers: Answers, advance: Callable[[int], None] = lambda _: None) -> list[Outcome]:
    """Imports what waits. With any answer given, what has failed is tried again too."""
    outcomes, present = [], set()
    with _lock(home):
        for drop in _drops(home):
            present.add(drop.key)
            again = drop.answered or (bool(drop.seen.cause) and answers != Answers())
            if again or drop.changed:
                outcomes.append(drop.take(answers, advance, again=again))
        for key in set(names_in(home.inbox / _STATE)) - present:
            (home.inbox / _STATE / key).unlink()
    return outcomes


def import_inbox(home: Home) -> InboxSummary:
    outcomes = take_all(home, Answers())
    problems = [(home.opaque(str(o.report.path)), _generic(o)) for o in outcomes if o.report.failed]
    return InboxSummary(len(outcomes), sum(o.report.new + o.report.edited for o in outcomes), len(problems), problems)


def _generic(outcome: Outcome) -> str:
    if outcome.unstored:
        return "its messages could not be stored"
    if outcome.unanswered:
        return "it needs an answer: the user, which speaker they are, the order of dates or the day"
    if outcome.report.messages:
        return f"{outcome.report.failed} of its records cannot be read; the rest are stored"
    return "no messages could be read from it"


def prune(home: Home) -> list[Path]:
    """Deletes the files whose messages are all stored, and that have not changed since."""
    with _lock(home):
        return [file for drop in _drops(home) for file in drop.prune()]
