"""The browser's pages. They only read, and they name a user by key, as Dagster's links do."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from itertools import groupby
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.responses import RedirectResponse
from pydantic import BeforeValidator

from nightfold import Memory
from nightfold.interfaces.web.rendering import note_html, page
from nightfold.interfaces.web.visitors import Anyone, Operator

ROWS, DAYS = 100, 14
_NOTES_FIRST = ("knowledge", "entities", "workstreams", "PROFILE.md", "MEMORY.md", "comms")

router = APIRouter(include_in_schema=False)
Skip = Annotated[int, Query(ge=0, le=10**7)]
OptionalDay = Annotated[date | None, BeforeValidator(lambda day: day or None), Query()]  # an empty field is sent too


@dataclass(frozen=True)
class _Pages:
    """One user's pages."""

    request: Request
    memory: Memory

    @property
    def base(self) -> str:
        return f"/u/{self.memory.user.key}"

    def show(self, template: str, **values: Any) -> Response:
        return page(self.request, template, memory=self.memory, base=self.base, **values)

    def note(self, path: str, commit: str | None = None) -> str:
        return note_html(self.memory.read(path, commit), path, self.base, self.memory.facts_in(path))


def _pages(request: Request, visitor: Anyone, key: str) -> _Pages:
    return _Pages(request, visitor.memory(key))


Pages = Annotated[_Pages, Depends(_pages)]


def _paged(request: Request, rows: Sequence[Any], skip: int) -> dict[str, Any]:
    more = f"?{request.url.include_query_params(skip=skip + ROWS).query}" if len(rows) > skip + ROWS else None
    return {"rows": rows[skip : skip + ROWS], "more": more}


@router.get("/")
def front(request: Request, visitor: Anyone, q: str = "", skip: Skip = 0) -> Response:
    if not visitor.operator:
        return RedirectResponse(f"/u/{visitor.owner}", 303)
    admin, wanted = visitor.admin, q.strip().casefold()
    found = [user for user in admin.users() if wanted in user.casefold() or wanted == admin.key_of(user)]
    paged = _paged(request, found, skip)
    paged["rows"] = admin.user_statuses(paged["rows"])
    days = admin.metrics.latest_days(DAYS)
    return page(request, "front", q=q, days=days, count=len(found), **paged)


@router.get("/days/{day}")
def everybodys_day(request: Request, visitor: Operator, day: date, skip: Skip = 0) -> Response:
    total, *rows = visitor.admin.metrics.by_user(day, skip + ROWS + 1)
    return page(request, "figures", day=day, total=total, **_paged(request, rows, skip))


@router.get("/u/{key}")
def profile(pages: Pages) -> Response:
    memory = pages.memory
    html = pages.note("PROFILE.md") if memory.notes("PROFILE.md") else None
    notes = [path for folder in _NOTES_FIRST[:3] for path in memory.notes(folder) if path.count(".") == 1]
    folders = _by_folder([path for path in notes if "/logs/" not in path][:ROWS])
    return pages.show("profile", html=html, told=memory.just_told(), todos=memory.todos()[:DAYS], folders=folders)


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
def note(pages: Pages, path: str, commit: str | None = None) -> Response:
    html = pages.note(path, commit)
    return pages.show("note", html=html, path=path, commit=commit, changes=pages.memory.history(path))


@router.get("/u/{key}/search")
def search(pages: Pages, q: str = "", as_of: OptionalDay = None, history: bool = False, project: str = "") -> Response:
    hits = pages.memory.search(q, 25, as_of, history, project) if q.strip() else []
    return pages.show("search", q=q, as_of=as_of, history=history, project=project, hits=hits)


@router.get("/u/{key}/facts")
def facts(
    pages: Pages, as_of: OptionalDay = None, history: bool = False, project: str = "", skip: Skip = 0
) -> Response:
    found = pages.memory.facts(as_of, history, project)[::-1]
    return pages.show(
        "facts", as_of=as_of, history=history, project=project, count=len(found), **_paged(pages.request, found, skip)
    )


@router.get("/u/{key}/facts/{fact_id}")
def fact(pages: Pages, fact_id: str) -> Response:
    found = pages.memory.why(fact_id)
    return pages.show("fact", fact=found.fact, evidence=found.evidence)


@router.get("/u/{key}/context")
def context(pages: Pages, q: str = "", project: str = "") -> Response:
    block = pages.memory.context(q, project=project)
    return pages.show("context", q=q, project=project, block=block, tokens=Memory.count_tokens(block))


@router.get("/u/{key}/days")
def days(pages: Pages, skip: Skip = 0) -> Response:
    return pages.show("days", **_paged(pages.request, pages.memory.history(limit=skip + ROWS + 1), skip))


@router.get("/u/{key}/days/{day}")
def one_day(pages: Pages, day: date) -> Response:
    return _changes(pages, day, [change.commit for change in pages.memory.history(limit=ROWS, day=day)])


@router.get("/u/{key}/commits/{commit}")
def one_commit(pages: Pages, commit: str) -> Response:
    return _changes(pages, None, [commit])


def _changes(pages: _Pages, day: date | None, commits: Sequence[str]) -> Response:
    memory, changes = pages.memory, []
    for commit in commits:
        patches = sorted(memory.diff(commit=commit), key=lambda patch: _place(patch.path))
        changes.append((memory.history(limit=1, commit=commit)[0], patches))
    return pages.show("changes", day=day or changes[0][0].day, changes=changes)
