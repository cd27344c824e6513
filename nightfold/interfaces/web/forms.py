"""The browser's forms, by which people mend their memory. What takes a fact away is shown first, and then confirmed."""

from collections.abc import Callable
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Form, HTTPException, Response
from fastapi.responses import RedirectResponse

from nightfold import Erasure, Fact
from nightfold.interfaces.web.pages import Pages, UserPages
from nightfold.interfaces.web.visitors import check_form
from nightfold.model import short_hash

router = APIRouter(prefix="/u/{key}", include_in_schema=False, dependencies=[Depends(check_form)])
Text = Annotated[str, Form()]
Confirmed = Annotated[bool, Form()]
Back = Annotated[Literal["fact", "profile", "todos", "review"], Form()]


def _done(pages: UserPages, path: str, notice: str) -> Response:
    return RedirectResponse(f"{pages.base}{path}?done={notice}", 303)


def _path(back: Back, fact_id: str) -> str:
    return {"fact": f"/facts/{fact_id}", "profile": ""}.get(back, f"/{back}")


def _current(pages: UserPages, fact_id: str) -> Fact:
    """The form may have been open since before it changed, and the past is not to be reworded by mistake."""
    if (fact := pages.memory.fact(fact_id)).status != "current":
        raise HTTPException(409, f"that is {fact.status} already, so nothing was changed")
    return fact


@router.post("/facts/{fact_id}/correct")
def correct(pages: Pages, fact_id: str, text: Text = "", confirmed: Confirmed = False) -> Response:
    fact = _current(pages, fact_id)
    if not confirmed:
        instead = pages.memory.preview_correction(fact.id, text).instead
        return pages.show("confirm", action="correct", fact=fact, instead=instead, text=text)
    return _done(pages, f"/facts/{(pages.memory.correct(fact.id, text) or fact).id}", "corrected")


@router.post("/facts/{fact_id}/never-true")
def never_true(pages: Pages, fact_id: str, confirmed: Confirmed = False) -> Response:
    if not confirmed:
        preview = pages.memory.preview_correction(fact_id)
        return pages.show("confirm", action="never-true", fact=preview.fact, instead=preview.instead)
    pages.memory.correct(pages.memory.fact(fact_id).id)
    return _done(pages, "/facts", "struck")


@router.post("/facts/{fact_id}/end")
def end(pages: Pages, fact_id: str, back: Back = "fact", confirmed: Confirmed = False) -> Response:
    fact = _current(pages, fact_id)
    if not confirmed:
        return pages.show("confirm", action="end", fact=fact, instead=[], back=back)
    return _done(pages, _path(back, pages.memory.end(fact.id).id), "ended")


@router.post("/facts/{fact_id}/confirm")
def confirm(pages: Pages, fact_id: str, back: Back = "fact") -> Response:
    return _done(pages, _path(back, pages.memory.confirm(fact_id).id), "confirmed")


@router.post("/facts/{fact_id}/tick")
def tick(pages: Pages, fact_id: str, back: Back = "fact") -> Response:
    return _done(pages, _path(back, pages.memory.finish_todo(fact_id).id), "ticked")


@router.post("/facts/{fact_id}/untick")
def untick(pages: Pages, fact_id: str, back: Back = "fact") -> Response:
    return _done(pages, _path(back, pages.memory.reopen_todo(fact_id).id), "unticked")


@router.post("/facts/{fact_id}/forget")
def forget_fact(pages: Pages, fact_id: str, seen: Text = "") -> Response:
    fact = pages.memory.fact(fact_id)
    return _forget(pages, lambda ask: pages.memory.forget(fact.id, confirm=ask), seen, "/facts")


@router.post("/messages/{message}/forget")
def forget_conversation(pages: Pages, message: str, seen: Text = "") -> Response:
    name = pages.memory.conversation(message, limit=0).name
    return _forget(pages, lambda ask: pages.memory.forget(conversation=name, confirm=ask), seen, "/conversations")


def _forget(pages: UserPages, forget: Callable[[Callable[[Erasure], bool]], Erasure], seen: str, then: str) -> Response:
    """Erases only if what would go is what the person has `seen`. Otherwise it shows that."""
    erasure = forget(lambda erasure: _fingerprint(erasure) == seen)
    if _fingerprint(erasure) != seen:
        cancel = pages.request.url.path.removesuffix("/forget")
        return pages.show("forget", erasure=erasure, seen=_fingerprint(erasure), changed=bool(seen), cancel=cancel)
    pages.visitor.memories.drop(pages.memory.user.key)  # its caches hold the words
    return _done(pages, then, "forgotten")


def _fingerprint(erasure: Erasure) -> str:
    return short_hash(erasure.statements, erasure.passages)
