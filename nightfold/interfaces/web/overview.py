"""The operator's pages: what needs attention, cost and activity, and the users."""

from collections.abc import Sequence
from datetime import date, timedelta
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse

from nightfold.interfaces.web.paging import ROWS, RowsToSkip, paged
from nightfold.interfaces.web.rendering import page
from nightfold.interfaces.web.visitors import Anyone, Operator

DAYS_PLOTTED, MOST_DAYS, USERS_SHOWN = 30, 100_000, 10
router = APIRouter(include_in_schema=False)


@router.get("/")
def front(request: Request, visitor: Anyone, until: date | None = None) -> Response:
    if not visitor.operator:
        return RedirectResponse(f"/u/{visitor.owner}", 303)
    status = visitor.admin.status()
    users = sorted(status.users, key=lambda user: user.last_day or date.min, reverse=True)
    return page(
        request,
        "front",
        status=status,
        troubled=[user for user in users if user.needs_attention],
        users=users,
        shown=USERS_SHOWN,
        **_period(visitor.admin.metrics.latest_days(MOST_DAYS), until),
    )


def _period(totals: Sequence[dict[str, Any]], until: date | None) -> dict[str, Any]:
    """The days to plot, oldest first, and the last days of the periods on either side. Idle stretches are skipped."""
    by_day, span = {row["day"]: row for row in totals}, timedelta(DAYS_PLOTTED)
    if not by_day:
        return {"days": [], "worked": []}
    last = max(min(by_day), min(until or date.max, max(by_day)))
    days = [last - timedelta(n) for n in reversed(range(DAYS_PLOTTED))]
    following = min((day for day in by_day if day > last), default=None)
    return {
        "days": [(day, by_day.get(day)) for day in days],
        "worked": [by_day[day] for day in reversed(days) if day in by_day],
        "earlier": max((day for day in by_day if day < days[0]), default=None),
        "later": following and following + span - timedelta(1),
    }


@router.get("/users")
def users(request: Request, visitor: Operator, q: str = "", attention: bool = False, skip: RowsToSkip = 0) -> Response:
    admin, found = visitor.admin, visitor.admin.users(q)
    if attention:
        found = [status.user for status in admin.user_statuses(found) if status.needs_attention]
    listed = paged(request, found, skip)
    return page(request, "users", q=q, attention=attention, paged=listed, users=admin.user_statuses(listed.rows))


@router.get("/days/{day}")
def everybodys_day(request: Request, visitor: Operator, day: date, skip: RowsToSkip = 0) -> Response:
    total, *rows = visitor.admin.metrics.by_user(day, skip + ROWS + 1)
    return page(request, "figures", day=day, total=total, paged=paged(request, rows, skip, whole=False))
