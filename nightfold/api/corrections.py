"""Corrects or hides a fact at once."""

from collections.abc import Sequence

from nightfold.consolidate.writer import open_writer
from nightfold.edit import statements
from nightfold.edit.reading import reading_of
from nightfold.model import Fact
from nightfold.query.view import View
from nightfold.storage.home import User


def correct(user: User, fact_id: str, text: str | None = None) -> Fact | None:
    """Replaces the fact and returns the new one. Without `text` it was never true, and what it replaced comes back.

    A request to forget that was misread is withdrawn the same way, by its id.
    """
    with open_writer(user, "correct") as writer:
        store, index = writer.store, writer.index
        writer.commit_statements()
        today, name = store.now().date(), fact_id.strip().lower()
        if text is None and any(o.kind == "forget" for o in index.observations([name])):
            statements.strike(store, [name])
        elif text is None:
            statements.strike(store, View(store, index, today, None).fact(name).observations)
        else:
            fact = View(store, index, today, None).fact(name)
            first = index.observations([fact.id])[0]
            stated = statements.correct(store, fact, first, text, **reading_of(user, store, text, fact))
            name = stated.id if fact.status == "current" else fact.id
        writer.commit_statements()
        return View(store, index, today, None).fact(name) if text is not None else None


def request_forgetting(user: User, fact_ids: Sequence[str]) -> str:
    """Returns the request's id."""
    with open_writer(user, "forget") as writer:
        writer.commit_statements()
        view = View(writer.store, writer.index, writer.store.now().date(), None)
        request = statements.request_forgetting(writer.store, [view.fact(name) for name in fact_ids])
        writer.commit_statements()
        return request.id
