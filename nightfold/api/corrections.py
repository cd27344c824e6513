"""Corrects or hides facts at once, or says what a correction would change."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from nightfold.consolidate.writer import Writer, open_writer
from nightfold.edit import statements
from nightfold.edit.fields import fields_from_text
from nightfold.errors import InputError
from nightfold.model import Fact, Observation
from nightfold.query.view import View
from nightfold.storage.home import User
from nightfold.storage.store import Store


@dataclass(frozen=True)
class CorrectionPreview:
    fact: Fact  # as it stands
    instead: list[Fact]  # its new wording, or what would hold again without it


def _view(writer: Writer) -> View:
    return View(writer.store, writer.index, writer.store.now().date(), None)


def correct(user: User, fact_id: str, text: str | None = None) -> Fact | None:
    """Replaces the fact and returns the new one. Without `text` it was never true, and what it replaced comes back.

    A request to forget that was misread is withdrawn the same way, by its id.
    """
    with open_writer(user, "correct") as writer:
        writer.commit_statements()
        corrected = _state_correction(writer, fact_id, text)
        writer.commit_statements()
        return _view(writer).fact(corrected) if corrected else None


def preview(user: User, fact_id: str, text: str | None = None) -> CorrectionPreview:
    with open_writer(user, "correct") as writer:
        writer.commit_statements()
        view = _view(writer)
        fact, current = view.fact(fact_id), {fact.id for fact in view.current}
        with writer.store.trial():
            corrected = _state_correction(writer, fact_id, text)
            after = _view(writer).facts
        instead = [f for f in after if f.id == corrected or (f.status == "current" and f.id not in current)]
        return CorrectionPreview(fact, instead)


def _state_correction(writer: Writer, fact_id: str, text: str | None) -> str | None:
    """Returns the id of the fact that has the `text`."""
    store, index, name = writer.store, writer.index, fact_id.strip().lower()
    if text is None:
        is_request = any(o.kind == "forget" for o in index.observations([name]))
        statements.strike(store, [name] if is_request else _view(writer).fact(name).observations)
        return None
    fact = _view(writer).fact(name)
    first = index.observations([fact.id])[0]
    stated = statements.correct(store, fact, first, text, **fields_from_text(writer.user, store, text, fact))
    return stated.id if fact.status == "current" else fact.id


def answer(user: User, fact_id: str, state: Callable[[Store, Fact], Observation]) -> Fact:
    """Commits the user's word on whether a current fact still holds."""
    with open_writer(user, "correct") as writer:
        writer.commit_statements()
        if (fact := _view(writer).fact(fact_id)).status != "current":
            raise InputError(f"{fact.id} is {fact.status} already")
        state(writer.store, fact)
        writer.commit_statements()
        return _view(writer).fact(fact.id)


def request_forgetting(user: User, fact_ids: Sequence[str]) -> str:
    """Returns the request's id."""
    with open_writer(user, "forget") as writer:
        writer.commit_statements()
        view = _view(writer)
        request = statements.request_forgetting(writer.store, [view.fact(name) for name in fact_ids])
        writer.commit_statements()
        return request.id
