"""The pages that show one user's memory. They only read, and they name the user by key, as Dagster's links do."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from itertools import groupby
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query, Request, Response
from pydantic import BeforeValidator

from nightfold import Memory
from nightfold.interfaces.web.paging import ROWS, RowsToSkip, paged, part_of
from nightfold.interfaces.web.rendering import note_html, page, quoted
from nightfold.interfaces.web.visitors import Anyone, Visitor

HITS, VERSIONS, ON_FRONT_PAGE = 25, 20, 8
_NOTES_FIRST = ("knowledge", "entities", "workstreams", "PROFILE.md", "MEMORY.md", "comms")

router = APIRouter(include_in_schema=False)
OptionalDay = Annotated[date | None, BeforeValidator(lambda day: day or None), Query()]  # an empty field is sent too


@dataclass(frozen=True)
class UserPages:
    request: Request
    visitor: Visitor
    memory: Memory

    @property
    def base(self) -> str:
        return f"/u/{self.memory.user.key}"

    def show(self, template: str, **values: Any) -> Response:
        return page(self.request, template, memory=self.memory, base=self.base, **values)

    def note(self, path: str, commit: str | None = None) -> str:
        memory = self.memory
        text = memory.read(path, commit)
        return note_html(text, path, self.base, memory.facts_in(path, commit), memory.digests_in(path))


def _pages(request: Request, visitor: Anyone, key: str) -> UserPages:
    return UserPages(request, visitor, visitor.memory(key))


Pages = Annotated[UserPages, Depends(_pages)]


@router.get("/u/{key}")
def profile(pages: Pages) -> Response:
    memory = pages.memory
    return pages.show(
        "profile",
        html=pages.note("PROFILE.md") if memory.notes("PROFILE.md") else None,
        told=memory.just_told(),
        todos=memory.todos(),
        doubts=len(memory.review()),
        workstreams=memory.workstreams(),
        projects=sorted({fact.project for fact in memory.facts() if fact.project}),
        people=memory.people(),
        shown=ON_FRONT_PAGE,
    )


@router.get("/u/{key}/todos")
def todos(pages: Pages, skip: RowsToSkip = 0) -> Response:
    found = pages.memory.todos(history=True)
    return pages.show("todos", open=sum(not todo.until for todo in found), paged=paged(pages.request, found, skip))


@router.get("/u/{key}/review")
def review(pages: Pages, skip: RowsToSkip = 0) -> Response:
    return pages.show("review", paged=paged(pages.request, pages.memory.review(), skip))


@router.get("/u/{key}/conversations")
def conversations(pages: Pages, skip: RowsToSkip = 0) -> Response:
    found = pages.memory.conversations(ROWS + 1, skip)
    listed = part_of(pages.request, found[:ROWS], skip, skip + len(found), whole=False)
    return pages.show("conversations", paged=listed)


@router.get("/u/{key}/messages/{message}")
def conversation(
    pages: Pages,
    message: str,
    q: str = "",
    fact: str = "",
    skip: Annotated[int | None, Query(ge=0, le=10**7)] = None,
) -> Response:
    """Marks the words of the search `q`, or what the `fact` quotes."""
    memory = pages.memory
    found, evidence = memory.conversation(message, ROWS, skip), memory.why(fact).evidence if fact else []
    marks = {said.key: memory.matching_words(said.text, q) if q else [] for said in found.messages}
    for said in found.messages:
        marks[said.key] += [span for e in evidence if e.key == said.key for span in quoted(said.text, e.quote)]
    listed = part_of(pages.request, found.messages, found.skip, found.total)
    return pages.show("conversation", name=found.name, paged=listed, marks=marks, opened=message)


def _by_folder(paths: Sequence[str]) -> list[tuple[str, list[str]]]:
    def folder(path: str) -> str:
        return path.rpartition("/")[0]

    return [(name, list(found)) for name, found in groupby(sorted(paths, key=folder), folder)]


@router.get("/u/{key}/notes")
def notes(pages: Pages) -> Response:
    return pages.show("notes", folders=sorted(_by_folder(pages.memory.notes()), key=lambda pair: _place(pair[0])))


def _place(path: str) -> int:
    top = path.partition("/")[0] or "PROFILE.md"
    return _NOTES_FIRST.index(top) if top in _NOTES_FIRST else len(_NOTES_FIRST)


@router.get("/u/{key}/notes/{path:path}")
def note(pages: Pages, path: str, commit: str | None = None, skip: RowsToSkip = 0) -> Response:
    html, changes = pages.note(path, commit), pages.memory.history(path, skip + VERSIONS + 1)
    versions = paged(pages.request, changes, skip, VERSIONS, whole=False)
    return pages.show("note", html=html, path=path, commit=commit, paged=versions)


@router.get("/u/{key}/search")
def search(
    pages: Pages,
    q: str = "",
    as_of: OptionalDay = None,
    history: bool = False,
    project: str = "",
    skip: Annotated[int, Query(ge=0, le=10**4)] = 0,
) -> Response:
    hits = pages.memory.search(q, skip + HITS + 1, as_of, history, project) if q.strip() else []
    listed = paged(pages.request, hits, skip, HITS, whole=False)
    return pages.show("search", q=q, as_of=as_of, history=history, project=project, paged=listed)


@router.get("/u/{key}/facts")
def facts(
    pages: Pages, as_of: OptionalDay = None, history: bool = False, project: str = "", skip: RowsToSkip = 0
) -> Response:
    found = paged(pages.request, pages.memory.facts(as_of, history, project)[::-1], skip)
    return pages.show("facts", as_of=as_of, history=history, project=project, paged=found)


@router.get("/u/{key}/facts/{fact_id}")
def fact(pages: Pages, fact_id: str) -> Response:
    found = pages.memory.why(fact_id)
    return pages.show("fact", fact=found.fact, evidence=found.evidence)


@router.get("/u/{key}/context")
def context(pages: Pages, q: str = "", project: str = "") -> Response:
    block = pages.memory.context(q, project=project)
    return pages.show("context", q=q, project=project, block=block, tokens=Memory.count_tokens(block))


@router.get("/u/{key}/days")
def days(pages: Pages, skip: RowsToSkip = 0) -> Response:
    changes = pages.memory.history(limit=skip + ROWS + 1)
    return pages.show("days", paged=paged(pages.request, changes, skip, whole=False))


@router.get("/u/{key}/days/{day}")
def one_day(pages: Pages, day: date) -> Response:
    return _changes(pages, day, [change.commit for change in pages.memory.history(limit=ROWS, day=day)])


@router.get("/u/{key}/commits/{commit}")
def one_commit(pages: Pages, commit: str) -> Response:
    return _changes(pages, None, [commit])


def _changes(pages: UserPages, day: date | None, commits: Sequence[str]) -> Response:
    memory, changes = pages.memory, []
    for commit in commits:
        patches = sorted(memory.diff(commit=commit), key=lambda patch: _place(patch.path))
        changes.append((memory.history(limit=1, commit=commit)[0], patches))
    return pages.show("changes", day=day or changes[0][0].day, changes=changes)
