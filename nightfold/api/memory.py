"""One user's memory: what an application adds to it, reads from it and changes in it."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from datetime import date
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Self, TypeVar, Unpack

from nightfold.errors import InputError, NightfoldError
from nightfold.language.tokens import count_tokens
from nightfold.model import USER, Fact, Hit, Message, Source, State
from nightfold.query.context import BUDGET, RELEVANT, compose
from nightfold.query.notes import Change, Match, NoteReader, Patch
from nightfold.query.provenance import Provenance, provenance_of
from nightfold.query.todos import Todo, todos
from nightfold.query.view import Reader
from nightfold.storage.home import Home

if TYPE_CHECKING:
    from nightfold.admin.export import Exported
    from nightfold.admin.run import RunResult
    from nightfold.admin.users import Changes
    from nightfold.api.corrections import CorrectionPreview
    from nightfold.forget.preview import Erasure
    from nightfold.forget.whole_user import Receipt
    from nightfold.ingest.chat import Added, OneOrMoreMessages
    from nightfold.notes.days import Recap
    from nightfold.query.conversations import Conversation, ConversationPage
    from nightfold.query.overview import Person, WorkstreamSummary
    from nightfold.query.review import Doubt
    from nightfold.query.search.searcher import Searcher
    from nightfold.query.tally import Tally
    from nightfold.settings import UserSettings

_Shown = TypeVar("_Shown")


class Memory:
    """One user's memory. It is safe to keep and to share between threads, and it sees each change."""

    BUDGET = BUDGET  # of a context block, in tokens
    count_tokens = staticmethod(count_tokens)  # as budgets count them

    def __init__(self, user: str, home: Home | str | os.PathLike[str] | None = None, *, create: bool = False) -> None:
        self.user = (home if isinstance(home, Home) else Home(home)).user(user, create=create)
        self.reader = Reader(self.user)

    @property
    def path(self) -> Path:
        """The user's git work tree."""
        return self.user.repo

    # Writing

    def add(self, messages: OneOrMoreMessages, conversation: str | None = None, project: str | None = None) -> Added:
        """Logs what the user said, or OpenAI-style messages. They are on disk when it returns.

        A list may start with what was added before, so a growing history can be sent after each turn.
        """
        from nightfold.ingest import chat

        return chat.add(self.user, messages, conversation, project)

    def consolidate(self) -> RunResult:
        """Turns what is pending into facts and notes, in this process. Raises what held any of it back."""
        from nightfold.admin.run import import_inbox, run
        from nightfold.consolidate.scope import Scope

        import_inbox(self.user.home)  # a bad file may be anybody's, and is left to `status`
        result = run(self.user.home, Scope(user=self.user.key))
        if result.problems:
            raise NightfoldError("; ".join(result.problems))
        return result

    def remember(self, text: str, project: str | None = None) -> Source:
        """Keeps a statement, as the user's own. It shows in context and search at once, and is a fact after a run."""
        from nightfold.edit import statements

        return statements.remember(self.user, text, project).source

    def correct(self, id: str, text: str | None = None) -> Fact | None:
        """Replaces a fact and returns the new one. Without `text` it was never true. It is committed at once."""
        from nightfold.api import corrections

        return corrections.correct(self.user, id, text)

    def preview_correction(self, id: str, text: str | None = None) -> CorrectionPreview:
        """What `correct` would make of it."""
        from nightfold.api import corrections

        return corrections.preview(self.user, id, text)

    def confirm(self, id: str) -> Fact:
        """The fact still holds, so it is no longer doubtful or stale. It is committed at once."""
        from nightfold.api import corrections
        from nightfold.edit import statements

        return corrections.answer(self.user, id, statements.confirm)

    def end(self, id: str) -> Fact:
        """The fact held until today, or the todo is dropped. It is committed at once."""
        from nightfold.api import corrections
        from nightfold.edit import statements

        return corrections.answer(self.user, id, statements.end)

    def request_forgetting(self, fact: str | Sequence[str]) -> str:
        """Hides facts and their messages at once, and erases nothing. Returns the request's id.

        `correct(id)` withdraws the request, and `forget(requested=True)` carries it out.
        """
        from nightfold.api import corrections

        if not fact:
            raise InputError("name a fact to forget")
        return corrections.request_forgetting(self.user, _listed(fact))

    def forget(
        self,
        fact: str | Sequence[str] | None = None,
        text: str | Sequence[str] | None = None,
        conversation: str | Sequence[str] | None = None,
        *,
        requested: bool = False,
        confirm: bool | Callable[[Erasure], bool] = True,
    ) -> Erasure:
        """Erases facts, phrases, conversations or what the user `requested`, for good and from git's history too.

        Returns what goes. Nothing does when `confirm` is False, or is a function that is shown this and declines.
        """
        from nightfold.forget.erase import forget
        from nightfold.forget.plan import Selection

        if not (fact or text or conversation or requested):
            raise InputError("name a fact, a text or a conversation to forget")
        selection = Selection(_listed(fact), _listed(text), _listed(conversation), requested)
        return _confirmed(partial(forget, self.user, selection), confirm)

    def forget_all(self, *, confirm: bool | Callable[[Receipt], bool] = True) -> Receipt:
        """Erases the user: memory, messages, settings and tokens. `confirm` is as for `forget`."""
        from nightfold.forget.whole_user import forget_all

        receipt = _confirmed(partial(forget_all, self.user), confirm)
        self.close()
        return receipt

    def add_todo(self, title: str, owner: str = USER, due: date | None = None, project: str | None = None) -> Todo:
        """`owner` is "user", "assistant" or a name."""
        from nightfold.edit import statements

        return self._todo(statements.add_todo(self.user, title, owner, due, project).id)

    def start_todo(self, id: str, note: str = "") -> Todo:
        return self._move_todo(id, "in progress", note)

    def finish_todo(self, id: str, note: str = "") -> Todo:
        return self._move_todo(id, "done", note)

    def reopen_todo(self, id: str) -> Todo:
        return self._move_todo(id, "pending", "")

    def _move_todo(self, name: str, to: State, note: str) -> Todo:
        from nightfold.edit import statements

        task = self.fact(name)
        if task.kind != "task" or task.status == "superseded" or (task.status, to) == ("ended", "done"):
            raise InputError(f"{task.id} is no open todo: it is a {task.kind}, and {task.status}")
        if task.state != to or (note and to != "done"):
            with self.user.store() as store:
                statements.move_todo(store, task, to, note)
        return self._todo(task.id)

    def _todo(self, name: str) -> Todo:
        with self.reader.view() as view:
            return Todo.of(view.fact(name), view.today)

    def settings(self) -> UserSettings:
        with self.user.store() as store:
            return store.settings

    def configure(self, **changes: Unpack[Changes]) -> UserSettings:
        """Sets the user's name, email, time zone or buckets."""
        from nightfold.admin.users import configure

        return configure(self.user.home, self.user.id, **changes)

    # Reading. With a `project`: its memory and what holds everywhere, and nothing of other projects.

    def facts(self, as_of: date | None = None, history: bool = False, project: str | None = None) -> list[Fact]:
        """What holds now, or held at the end of `as_of`. `history` adds what no longer does."""
        with self.reader.view(as_of, project) as view:
            return list(view.facts if history else view.current)

    def fact(self, fact_id: str) -> Fact:
        with self.reader.view() as view:
            return view.fact(fact_id)

    def why(self, fact_id: str) -> Provenance:
        """A fact's messages, the verdicts on them, and the commits and runs that recorded them."""
        with self.reader.view() as view:
            return provenance_of(self.user, view, fact_id)

    def search(
        self,
        query: str,
        limit: int = 10,
        as_of: date | None = None,
        history: bool = False,
        project: str | None = None,
        rerank: bool = True,
    ) -> list[Hit]:
        """Facts, digests and messages, best first; nothing when the query is unrelated to all that is stored.

        `rerank=False` takes a few milliseconds rather than a tenth of a second, and finds less.
        """
        with self.reader.view(as_of, project) as view:
            return self._searcher.search(view, query, limit, history, rerank)

    def context(
        self,
        query: str | None = None,
        budget: int = BUDGET,
        conversation: str | None = None,
        project: str | None = None,
    ) -> str:
        """A block for a system prompt, of at most `budget` tokens. It recaps the named or latest conversation."""
        with self.reader.view(project=project) as view:
            if not (query and query.strip()):
                return compose(view, budget, conversation)
            relevant = self._searcher.relevant(view, query, RELEVANT)
            return compose(view, budget, conversation, relevant, self._searcher.relevant_recent(view, query))

    def todos(self, history: bool = False, project: str | None = None) -> list[Todo]:
        """Open tasks, the most pressing first. `history` adds those that were done or dropped."""
        with self.reader.view(project=project) as view:
            return todos(view, history)

    def tally(self, label: str = "", first: date | None = None, last: date | None = None) -> list[Tally]:
        """Adds measurements up, a tally for each unit. The label may name the period: "coffee in June"."""
        from nightfold.query.tally import tally

        with self.reader.view() as view:
            return tally(view, label, first, last)

    def review(self) -> list[Doubt]:
        """Facts worth asking the user about: those that conflict, or are doubtful, overdue or stale."""
        from nightfold.query.review import review

        with self.reader.view() as view:
            return review(view)

    def people(self) -> list[Person]:
        """Those who have a page, the closest first."""
        from nightfold.query.overview import people

        with self.reader.view() as view:
            return people(view)

    def workstreams(self) -> list[WorkstreamSummary]:
        """The user's open undertakings, the most recently active first."""
        from nightfold.query.overview import workstreams

        with self.reader.view() as view:
            return workstreams(view)

    def conversations(self, limit: int = 100, skip: int = 0) -> list[Conversation]:
        """The most recently active first."""
        from nightfold.query.conversations import conversations

        with self.reader.view() as view:
            return conversations(view, limit, skip)

    def conversation(self, key: str, limit: int = 100, skip: int | None = None) -> ConversationPage:
        """The messages around the one with a source's `key`, or those after the conversation's first `skip`."""
        from nightfold.query.conversations import conversation_page

        with self.reader.view() as view:
            return conversation_page(view, key, limit, skip)

    @staticmethod
    def matching_words(text: str, query: str) -> list[tuple[int, int]]:
        """Where the text has the query's words, in any of their forms."""
        from nightfold.query.conversations import matching_words

        return matching_words(text, query)

    def buckets(self) -> dict[str, str]:
        """The user's own topics, with their descriptions."""
        with self.reader.view() as view:
            own = view.store.settings.buckets
            return {key: view.hidden.masked(about) for key, about in own.items() if not view.hidden.identifies(key)}

    def just_told(self) -> list[Message]:
        """What `remember` was given, and no run has made a fact of yet."""
        with self.reader.view() as view:
            return list(view.told)

    def notes(self, folder: str = "") -> list[str]:
        """The paths of the notes in a folder and all below it."""
        with self.reader.view() as view:
            return NoteReader(self.user, view).paths(folder)

    def read(self, path: str, commit: str | None = None) -> str:
        """A note as it is, or as it was at a commit."""
        with self.reader.view() as view:
            return NoteReader(self.user, view).read(path, commit)

    def facts_in(self, path: str, commit: str | None = None) -> list[Fact]:
        """The facts that a note may state, as they stand now. With a `commit`, all that were known by then."""
        with self.reader.view() as view:
            return NoteReader(self.user, view).facts_in(path, commit)

    def digests_in(self, path: str) -> list[Recap]:
        """Those that a note under comms/ holds."""
        with self.reader.view() as view:
            return NoteReader(self.user, view).digests_in(path)

    def grep(self, pattern: str, folder: str = "", limit: int = 50) -> list[Match]:
        """The lines of notes that match a regular expression, whatever their case."""
        with self.reader.view() as view:
            return NoteReader(self.user, view).grep(pattern, folder, limit)

    def history(
        self, path: str = "", limit: int = 20, day: date | None = None, commit: str | None = None
    ) -> list[Change]:
        """The commits that changed a note, a folder or anything, newest first: of one `day`, or up to a `commit`."""
        with self.reader.view() as view:
            return NoteReader(self.user, view).history(path, limit, day, commit)

    def diff(self, path: str = "", commit: str | None = None, since: str | None = None) -> list[Patch]:
        """What a commit changed, by default the last to touch `path`. With `since`, all changes after that commit."""
        with self.reader.view() as view:
            return NoteReader(self.user, view).diff(path, commit, since)

    def export(self, folder: str | os.PathLike[str], budget: int = BUDGET) -> Exported:
        """Writes MEMORY.md and memory/YYYY-MM-DD.md. A file that somebody else wrote or edited is left alone."""
        from nightfold.admin.export import export

        return export(self.reader, Path(folder), budget)

    @cached_property
    def _searcher(self) -> Searcher:
        from nightfold.query.search.searcher import Searcher

        return Searcher(self.user)

    def close(self) -> None:
        """Closes the user's files. The next call opens them again."""
        self.reader.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _listed(given: str | Sequence[str] | None) -> Sequence[str]:
    return [given] if isinstance(given, str) else given or ()


def _confirmed(
    erase: Callable[[Callable[[_Shown], bool]], _Shown | None], confirm: bool | Callable[[_Shown], bool]
) -> _Shown:
    """What was erased, or would have been."""
    shown = []

    def ask(what: _Shown) -> bool:
        shown.append(what)
        return confirm(what) if callable(confirm) else confirm

    return erase(ask) or shown[0]
