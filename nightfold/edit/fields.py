"""Reads the fields of a statement from a person's text."""

from datetime import timedelta
from typing import Any

from nightfold.edit import statements
from nightfold.engines.embedded.engine import describe
from nightfold.language.cleaning import clean
from nightfold.language.dates import anchored, find_days
from nightfold.language.voice import Voice, restate
from nightfold.model import Fact
from nightfold.notes.layout import is_temporary
from nightfold.redact import redact
from nightfold.storage.home import User
from nightfold.storage.store import Store


def fields_from_text(
    user: User, store: Store, text: str, fact: Fact | None = None, *, task: bool = False
) -> dict[str, Any]:
    """What a person's text names, its stance and its day. The local model reads it, whichever the engine: it's free."""
    text, now = redact(clean(text))[: statements.LONGEST], store.now()
    fields: dict[str, Any] = {"about": " ".join(text.rstrip(".").split()[:8])}
    if read := describe(text, now, user.home.settings):
        fields["about"] = read.about
        fields |= {"stance": read.stance} if read.stance and (not fact or fact.kind == "preference") else {}
        fields |= {"happens": read.happens} if read.happens else {}
        fields |= {} if fact else {"topic": read.topic}
    # The model may make nothing of a terse line, but a day in a task or a plan is its day.
    if (task or (fact and is_temporary(fact))) and (days := find_days(text, now.date(), future=True)):
        when = max(days, key=lambda found: found.first)
        fields["text"] = restate(anchored(text, days), Voice())
        plan = fact and fact.kind != "task"
        fields |= {"happens": when.first, "expires": when.last + timedelta(1)} if plan else {"happens": when.last}
    return fields
