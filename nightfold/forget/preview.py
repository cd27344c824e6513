"""Tells a person what an erasure will take, and what it cannot reach."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field

import git

from nightfold.forget.plan import Plan
from nightfold.language.phrases import particulars, plain, words
from nightfold.model import FORGOTTEN
from nightfold.reconcile.hidden import Things
from nightfold.storage.home import User
from nightfold.storage.index import Index
from nightfold.storage.repo import Repo

OUT_OF_REACH = "imported files (the inbox too), exports, clones of the repo, backups, and what a model provider keeps"
MOST_NAMED = 10  # things, and longer words


@dataclass
class Erasure:
    """What goes."""

    statements: list[str] = field(default_factory=list)
    passages: list[str] = field(default_factory=list)  # of messages
    messages: int = 0
    out_of_reach: list[str] = field(default_factory=list)


def preview(plan: Plan, user: User, index: Index) -> Erasure:
    beyond = [OUT_OF_REACH, *remotes(user), *_foreign(user, index), *_still_named(plan)]
    if plan.phrases.occur_in(user.id):
        beyond.append("the user's id, which only `forget --all` removes")
    if any(request.covers == "everything" for request in plan.hidden.requests):
        beyond.append("the user's id, settings and tokens, which only `forget --all` removes")
    texts = dict.fromkeys(o.text for o in plan.observations.values())
    return Erasure(list(texts), plan.passages, len(plan.passages), beyond)


def _still_named(plan: Plan) -> Iterator[str]:
    for thing in list(dict.fromkeys(name for o in plan.things for name in (o.about, *particulars(o))))[:MOST_NAMED]:
        if count := sum(map(Things([thing]).occur_in, plan.left)):
            yield f"“{thing}” in {count} more messages; --text erases words wherever they are"
    if parts := [plain(phrase).strip() for phrase in plan.selection.phrases]:
        found = Counter(word for text in plan.left for word in words(text.replace(FORGOTTEN, " ")))
        if longer := [word for word, _ in found.most_common() if any(part in word for part in parts)]:
            yield f"longer words, which --text must name: {', '.join(longer[:MOST_NAMED])}"


def remotes(user: User) -> list[str]:
    with suppress(git.GitCommandError):
        return [f"whatever was pushed to the remote {name}" for name in Repo(user.repo).remotes()]
    return []


def _foreign(user: User, index: Index) -> list[str]:
    """Editors' backups and the like, also where git ignores them."""
    own = {user.repo / path for path in index.paths()}
    found = (path.relative_to(user.repo) for path in user.repo.rglob("*") if path not in own and not path.is_dir())
    names = {path.parts[0] if path.parts[0].startswith(".") else str(path) for path in found} - {".git"}
    return [f"{name} in the repo, which nightfold did not write" for name in sorted(names)]
