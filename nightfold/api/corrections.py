"""Corrects a fact at once."""

from nightfold.consolidate.run import settle
from nightfold.consolidate.writer import writing
from nightfold.edit import statements
from nightfold.edit.hand_edits import reading_of
from nightfold.model import Fact
from nightfold.query.view import View
from nightfold.storage.home import User


def correct(user: User, fact_id: str, text: str | None = None) -> Fact | None:
    """Replaces the fact and returns the new one. Without `text` it was never true, and what it replaced comes back.

    A request to forget that was misread is withdrawn the same way, by its id.
    """
    with writing(user, "correct") as writer:
        store, index = writer.store, writer.index
        writer.commit_statements()
        today, name = store.now().date(), fact_id.strip().lower()
        if text is None and index.one("SELECT 1 FROM observations WHERE id = ? AND kind = 'forget'", name):
            statements.strike(user, store, [name])
        elif text is None:
            statements.strike(user, store, View(store, index, today, None).fact(name).observations)
        else:
            fact = View(store, index, today, None).fact(name)
            first = index.observations("id = ?", fact.id)[0]
            stated = statements.correct(user, store, fact, first, text, **reading_of(user, store, text, fact))
            name = stated.id if fact.status == "current" else fact.id
        writer.commit_statements()
        corrected = View(store, index, today, None).fact(name) if text is not None else None
    settle(user.home, {user.key: user.home.pending.days_of(user.key)})
    return corrected
