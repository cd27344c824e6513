"""Reads a user's notes and their history from git, never from the work tree, and keeps out what is to be forgotten."""

import difflib
import posixpath
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING

from nightfold.errors import InputError, UnknownNoteError
from nightfold.language.phrases import words
from nightfold.language.vocabulary import STOP_WORDS
from nightfold.model import FORGOTTEN, Fact
from nightfold.notes.days import Recap
from nightfold.notes.markdown import unescape
from nightfold.query.view import View
from nightfold.storage import journal
from nightfold.storage.home import User

if TYPE_CHECKING:
    from nightfold.storage.repo import Repo, Revision

LONGEST_PATH, LONGEST_PATTERN, LONGEST_MATCH = 500, 1000, 1000
_NOTE = re.compile(r"[A-Z]+\.md|(?:entities|knowledge|comms|timeline|workstreams)(?:/[^./][^/]*)+\.md")
_BY_TIME = ("comms/", "timeline/")


@dataclass(frozen=True)
class Match:
    path: str
    line: int
    text: str


@dataclass(frozen=True)
class Change:
    """A commit."""

    commit: str
    day: date | None  # None for a person's own commit
    run: str | None
    subject: str
    details: list[str]


@dataclass(frozen=True)
class Patch:
    path: str
    diff: str  # unified


def _inside(path: str) -> str:
    """A note or a folder in its one spelling; "" is the whole repo."""
    plain = posixpath.normpath(path.strip()) if path.strip("./ ") or ".." in path else ""
    if len(plain) > LONGEST_PATH or not plain.isprintable() or plain.startswith("/") or "/." in f"/{plain}":
        raise InputError("a path is relative to the user's repo and stays among its notes: knowledge/facts/home.md")
    return plain


def _under(path: str, folder: str) -> bool:
    return not folder or path == folder or path.startswith(f"{folder}/")


class NoteReader:
    """The repo at the commit that a view reflects."""

    def __init__(self, user: User, view: View) -> None:
        self._user, self._view, self._head = user, view, view.index.head

    @cached_property
    def _repo(self) -> "Repo":
        from nightfold.storage.repo import Repo

        repo = Repo(self._user.repo)
        if not repo.exists():
            raise UnknownNoteError("the user's repo is missing; `nightfold doctor` says how to get it back")
        return repo

    @cached_property
    def _traces(self) -> set[str]:
        """Old versions were written before the user asked to forget, and retell it in titles, aliases and prose."""
        view = self._view
        hidden = [o for o in view.index.observations(view.hidden.requested) if o.kind != "forget"]
        said = [message.text for message in view.store.messages_by_key(view.hidden.messages)]
        said += [text for o in hidden for text in (o.text, o.quote, o.about, *o.aliases, *o.nicknames)]
        return set(words(" ".join(said))) - STOP_WORDS

    def _covered(self, text: str) -> bool:
        """For what an old commit holds. The latest was rendered without all that is hidden."""
        requests = self._view.hidden.requests
        return any(r.is_named_in(text) for r in requests) or bool(requests and self._traces.intersection(words(text)))

    def _texts(self, commit: str, paths: Sequence[str]) -> dict[str, str]:
        texts = {path: content.decode(errors="replace") for path, content in self._repo.read(commit, paths).items()}
        if commit == self._head or not self._head or not self._view.hidden.requests:
            return texts
        shown = {line for text in self._texts(self._head, paths).values() for line in text.split("\n")}
        return {
            path: "\n".join(
                FORGOTTEN if line not in shown and self._covered(line) else line for line in text.split("\n")
            )
            for path, text in texts.items()
        }

    def _readable(self, path: str) -> bool:
        gone = not path.startswith(_BY_TIME) and not self._view.index.owner_of(path)
        return bool(_NOTE.fullmatch(path)) and not (gone and self._covered(path.removesuffix(".md")))

    def paths(self, folder: str) -> list[str]:
        folder, known = _inside(folder), self._view.index.paths()
        return [path for path in known if _under(path, folder) and _NOTE.fullmatch(path)]

    def read(self, path: str, commit: str | None) -> str:
        path, at = _inside(path), self._resolved(commit) if commit else self._head
        found = self._texts(at, [path]) if at and self._readable(path) else {}
        if path not in found:
            raise UnknownNoteError(
                f"no note {path!r}{' at that commit' if commit else ''}; list the notes to see their paths"
            )
        return found[path]

    def facts_in(self, path: str, commit: str | None) -> list[Fact]:
        from nightfold.index.render import facts_shown

        view, index = self._view, self._view.index
        if commit:
            days = self._repo.read(self._resolved(commit), [journal.path_of(day) for day in index.days()])
            known = {o.id for content in days.values() for o in journal.read(content)[0]}
            return [fact for fact in view.facts if known.intersection(fact.observations)]
        if path in ("PROFILE.md", "MEMORY.md"):
            return view.updated(index.facts(fact for entry in index.profile for fact in entry.facts))
        return view.updated(facts_shown(index, index.owner_of(path) or "", path))

    def digests_in(self, path: str) -> list[Recap]:
        index = self._view.index
        day = next((day for day in index.days() if path.endswith(f"/{day}.md")), None)
        return [recap for recap in index.recaps(day, self._view.hidden) if recap.path == path] if day else []

    def grep(self, pattern: str, folder: str, limit: int) -> list[Match]:
        """What holds now comes before digests and the timeline, and those come newest first."""
        import re2  # type: ignore[import-untyped]  # takes linear time, whatever pattern an agent makes up

        if not 0 < len(pattern) <= LONGEST_PATTERN or limit < 0:
            raise InputError(f"a pattern has between 1 and {LONGEST_PATTERN} characters, and a limit is not negative")
        options = re2.Options()
        options.case_sensitive, options.log_errors = False, False
        try:
            search = re2.compile(pattern.encode(errors="replace").decode(), options).search
        except re2.error as error:
            raise InputError(f"not a regular expression: {error.args[0].decode(errors='replace')}") from None
        paths = self.paths(folder)
        dated = sorted((path for path in paths if path.startswith(_BY_TIME)), key=posixpath.basename, reverse=True)
        paths = [*(path for path in paths if not path.startswith(_BY_TIME)), *dated]
        matches = (
            Match(path, number, line[:LONGEST_MATCH])
            for path, text in (self._texts(self._head, paths) if self._head else {}).items()
            for number, line in enumerate(unescape(text).splitlines(), 1)
            if search(line)
        )
        return list(islice(matches, limit))

    def history(self, path: str, limit: int, day: date | None, commit: str | None) -> list[Change]:
        if limit < 0:
            raise InputError("the limit must not be negative")
        of_day = [f"--grep=^Day: {day}$"] if day else []
        found = self._log(_inside(path), commit, f"--max-count={limit}", *of_day)
        feed = (f"{revision.commit}\n".encode() for revision in found)
        bodies = (
            self._repo.raw("log", "--no-walk=unsorted", "--stdin", "-z", "--format=%b", feed=feed) if found else b""
        )
        changes, facts = [], {fact.text for fact in self._view.facts} if self._view.hidden.requests else set()
        for revision, body in zip(found, bodies.decode(errors="replace").split("\0"), strict=False):
            lines = [line for line in body.splitlines() if line and not line.startswith(("Day: ", "Run: "))]
            # The pipeline's subjects hold only counts.
            subject = FORGOTTEN if not revision.day and self._covered(revision.subject) else revision.subject
            details = [
                FORGOTTEN if line.partition(": ")[2] not in facts and self._covered(line) else line for line in lines
            ]
            changes.append(Change(revision.commit, revision.day, revision.run, subject, details))
        return changes

    def diff(self, path: str, commit: str | None, since: str | None) -> list[Patch]:
        from nightfold.storage.repo import EMPTY_TREE

        path = _inside(path)
        after = (
            self._resolved(commit) if commit else next((r.commit for r in self._log(path, None, "--max-count=1")), None)
        )
        if not after:
            return []
        before = self._resolved(since) if since else [*self._repo.run("rev-parse", f"{after}^@").split(), EMPTY_TREE][0]
        paths = [
            found for found in self._repo.differing(before, after) if _under(found, path) and self._readable(found)
        ]
        old, new = (self._texts(at, paths) for at in (before, after))
        patches = []
        for found in paths:
            was, now = (texts.get(found, "").splitlines(keepends=True) for texts in (old, new))
            names = (f"{side}/{found}" if found in texts else "/dev/null" for side, texts in (("a", old), ("b", new)))
            patches.append(Patch(found, "".join(difflib.unified_diff(was, now, next(names), next(names), n=2))))
        return [patch for patch in patches if patch.diff]

    def _log(self, path: str, last: str | None, *options: str) -> list["Revision"]:
        shown = self._head and not (path.endswith(".md") and not self._readable(path))
        if path and not (shown and self._repo.log(self._head or "", "--max-count=1", "--", path)):
            raise UnknownNoteError(f"there has never been a note or folder {path!r}; list the notes to see their paths")
        start = self._resolved(last) if last else self._head
        return self._repo.log(start, *options, "--", *filter(None, [path])) if start else []

    def _resolved(self, commit: str) -> str:
        """Only a commit of the user's memory: git's own syntax for revisions could name any file or ref."""
        known = self._repo.run("rev-list", self._head).split() if self._head and len(commit) >= 7 else []
        if found := next((name for name in known if name.startswith(commit)), None):
            return found
        raise UnknownNoteError(f"no commit {commit[:40]!r}; give at least 7 characters of one that the history lists")
