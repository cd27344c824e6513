"""Cuts long lists into pages that link to each other."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import Query, Request

ROWS = 100
RowsToSkip = Annotated[int, Query(ge=0, le=10**7)]


@dataclass(frozen=True)
class Paged:
    rows: Sequence[Any]
    skip: int
    total: int | None  # None where only so many were looked for
    previous: str | None
    next: str | None


def paged(request: Request, rows: Sequence[Any], skip: int, size: int = ROWS, *, whole: bool = True) -> Paged:
    """`rows` start at the list's first. Unless they are the `whole` of it, they need only reach past this page."""
    return part_of(request, rows[skip : skip + size], skip, len(rows), size, whole=whole)


def part_of(
    request: Request, rows: Sequence[Any], skip: int, total: int, size: int = ROWS, *, whole: bool = True
) -> Paged:
    """For `rows` that are one page already."""

    def link(to: int) -> str:
        return f"?{request.url.remove_query_params('done').include_query_params(skip=max(0, to)).query}"

    previous = link(min(skip, total) - size) if skip else None
    return Paged(rows, skip, total if whole else None, previous, link(skip + size) if total > skip + size else None)
