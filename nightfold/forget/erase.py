"""Really forgets: blanks the words in the store, then makes the repo's whole history anew from what is left."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from functools import partial

from msgspec.structs import replace

from nightfold.consolidate.writer import Writer, open_writer
from nightfold.errors import CheckError, InputError
from nightfold.forget.plan import Plan, Selection, choose, make_plan
from nightfold.forget.preview import Erasure, preview
from nightfold.ingest.intake import mark_of
from nightfold.language.phrases import Phrase, words
from nightfold.model import FORGOTTEN, PERSON, USER, Observation, Resolution, short_hash
from nightfold.notes.handwriting import line_mark
from nightfold.notes.parsing import key_of
from nightfold.query.view import View
from nightfold.reconcile.fold import CLOSING
from nightfold.storage import erasure
from nightfold.storage.answers import STATED
from nightfold.storage.home import User
from nightfold.storage.index import Index
from nightfold.storage.store import Store


def forget(user: User, selection: Selection, confirm: Callable[[Erasure], bool] = lambda _: True) -> Erasure | None:
    """Nothing is changed unless `confirm` agrees; then None is returned."""
    if any(not words(phrase) for phrase in selection.phrases):
        raise InputError("a phrase to forget needs at least one letter or digit")
    with open_writer(user, "forget") as writer:
        chosen = choose(view := _view(writer), selection)
        shown = preview(make_plan(view, chosen), user, writer.index)
    if not confirm(shown):  # without the lock, or a run would wait for the answer
        return None
    with open_writer(user, "forget") as writer:
        view = _view(writer)
        with writer.store.transaction():
            plan = make_plan(view, chosen)
            _erase(writer, plan)
            if plan.messages or plan.observations or selection.phrases:  # a phrase may be in old commits alone
                writer.schedule_replay()
        writer.replay()
        _commit_statements(writer)  # notes that were saved meanwhile
    return shown


def _commit_statements(writer: Writer) -> None:
    with suppress(CheckError):  # what stops that commit may be the very thing to forget
        writer.commit_statements()


def _view(writer: Writer) -> View:
    _commit_statements(writer)
    return View(writer.store, writer.index, writer.store.now().date(), None)


def _erase(writer: Writer, plan: Plan) -> None:
    store, stubs = writer.store, list(_stubs(writer.index, plan))
    gone = plan.observations.keys() | _erase_draft(store, plan)
    store.drop_observations(plan.observations)
    store.add_observations(stubs, STATED)
    erasure.seal_messages(store, plan.messages.values())
    store.rewrite_observations(partial(_cleared_observation, plan))
    erasure.rewrite_resolutions(store, partial(_cleared_resolution, plan, gone))
    erasure.rewrite_file_names(store, partial(_blanked_name, plan))
    _erase_settings(store, plan)
    _erase_handwriting(store, plan)
    writer.user.home.pending.clear_failure(writer.user.key)  # the cause of a failure may name things too
    _keep_out(store, plan)


def _keep_out(store: Store, plan: Plan) -> None:
    """Leaves the marks by which an import knows what was erased. They hold none of its words."""
    latest, requests = erasure.latest_moment(store), plan.hidden.requests
    store.forgotten += [
        *(Phrase.of(phrase, latest) for phrase in plan.selection.phrases),
        *(Phrase.of(phrase, request.time) for request in requests for phrase in (*request.names, *request.things)),
    ]
    store.forgotten_conversations |= {short_hash(name): latest.timestamp() for name in plan.selection.conversations}
    wiped = (request.time.timestamp() for request in requests if request.covers == "everything")
    store.forgotten_until = max([store.forgotten_until, *wiped])
    marks = store.forgotten_messages
    for message in (message for message in plan.originals if message.time.timestamp() > store.forgotten_until):
        marks.setdefault(int(message.time.timestamp()), []).append(mark_of(message))
    store.forgotten_messages = marks


def _stubs(index: Index, plan: Plan) -> Iterator[Observation]:
    """What an erased statement put an end to stays ended: forgetting a new address must not revive the old one.

    What a request hid stays hidden when only the request is erased, and its topic stays out of late logs.
    """
    withheld, requests = index.withheld(plan.observations), {r.id: r for r in index.forget_requests}
    for o in (o for o in plan.observations.values() if withheld.get(o.id) != "struck"):
        links = o.targets or tuple((v.earlier, v.relation) for v in index.verdicts([o.id]))
        topic = ""
        if request := requests.get(o.id):
            links = tuple((name, "ends") for name in sorted(request.observations))
            topic = request.topic if o.subject == USER else ""
        kept = tuple(link for link in links if link[0] not in plan.observations and link[1] in (*CLOSING, "strikes"))
        if not (kept or topic):
            continue
        retracts = o.retracts or any(relation == "replaces" for _, relation in kept)
        name, kind = short_hash(o.sources[0].key, kept or topic, length=8), o.kind if request else "fact"
        stub = Observation(name, o.time, o.sources[:1], "", PERSON, kind, "", retracts=retracts, targets=kept)
        yield replace(stub, covers="topic", topic=topic) if topic else stub


def _erase_draft(store: Store, plan: Plan) -> set[str]:
    """An unfinished or previewed rebuild reads these days again. Returns the observations that it loses."""
    if not store.draft:
        return set()
    drafted = store.observations(edition := store.draft[0])
    days = {message.day for message in plan.messages.values()}
    days |= {o.day for o in drafted if any(s.key in plan.messages for s in o.sources) or plan.takes_wording(o)}
    store.drop_observations(lost := {o.id for o in drafted if o.day in days}, edition)
    erasure.unread_in_draft(store, days)
    return lost


def _unless_named(plan: Plan, text: str) -> str:
    return "" if plan.phrases.occur_in(text) else text


def _blanked_name(plan: Plan, name: str) -> str:
    for request in plan.hidden.requests:
        name = request.blanked(name)
    return plan.blanked(name)


def _cleared_observation(plan: Plan, o: Observation) -> Observation:
    kept, left = partial(_unless_named, plan), plan.messages
    # A message of which nothing is left has no digest that a note could cite.
    cited = [o.sources[0], *(s for s in o.sources[1:] if s.key not in left or left[s.key].text != FORGOTTEN)]
    return replace(
        o,
        sources=tuple(left[source.key].source if source.key in left else source for source in cited),
        aliases=tuple(filter(kept, o.aliases)),
        nicknames=tuple(filter(kept, o.nicknames)),
        project=plan.blanked(o.project),
        workstream=kept(o.workstream),
    )


def _cleared_resolution(plan: Plan, gone: Collection[str], r: Resolution) -> Resolution:
    """A wording that drew on an erased statement goes with it."""
    retells = any(name in gone for name, how in r.links if how == "amends")
    names = {name: _unless_named(plan, getattr(r, name)) for name in ("subject", "relation", "workstream")}
    return replace(r, amended="" if retells else _unless_named(plan, r.amended), **names)


def _erase_settings(store: Store, plan: Plan) -> None:
    def clear(text: str) -> bool:
        return not (plan.phrases.occur_in(text) or plan.hidden.identifies(text))

    own, wiped = store.settings, any(request.covers == "everything" for request in plan.hidden.requests)
    left = {name: value if clear(value) else "" for name, value in (("name", own.name), ("email", own.email))}
    buckets = {key: _blanked_name(plan, description) for key, description in own.buckets.items() if clear(key)}
    store.settings = own.model_copy(update=left | {"buckets": buckets, "me": tuple(filter(clear, own.me))})
    store.aliases = {
        note: {alias: added for alias, added in found.items() if clear(alias)}
        for note, found in store.aliases.items()
        if clear(note) and not wiped
    }
    del store.foreign_files, store.edit_reports


def _erase_handwriting(store: Store, plan: Plan) -> None:
    erased, handwriting = {line_mark(o.text) for o in plan.observations.values()}, defaultdict(list)
    for path, passages in store.handwriting.items():
        for passage in passages:
            text = plan.messages.get((message := passage.message(path)).key, message).text
            kind = "text" if passage.kind == "property" and not key_of(text) else passage.kind
            if text == passage.text or words(text.replace(FORGOTTEN, " ")):
                bullets = tuple(mark for mark in passage.bullets if mark not in erased)
                handwriting[path].append(replace(passage, kind=kind, text=text, bullets=bullets))
    store.handwriting = handwriting
