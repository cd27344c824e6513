"""Really forgets: blanks the words in the store, then makes the repo's whole history anew from what is left."""

import dataclasses
import re
import sqlite3
import time
import uuid
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

import git
from msgspec.structs import replace

from nightfold.consolidate.outbox import Outbox
from nightfold.consolidate.writer import Writer, open_writer
from nightfold.errors import InputError
from nightfold.language.phrases import Phrase, blank, mentions, particulars, plain, words
from nightfold.language.vocabulary import ATTRIBUTES, STOP_WORDS
from nightfold.model import DIRECT, FORGOTTEN, PERSON, Message, Observation, Relation, Resolution, short_hash
from nightfold.query.view import View
from nightfold.reconcile.fold import CLOSING
from nightfold.storage import erasure
from nightfold.storage.answers import STATED
from nightfold.storage.database import as_json
from nightfold.storage.home import User
from nightfold.storage.index import Index
from nightfold.storage.ledger import Ledger
from nightfold.storage.repo import Repo
from nightfold.storage.store import Store

OUT_OF_REACH = "imported files (the inbox too), exports, clones of the repo, backups, and what a model provider keeps"
_SENTENCE = re.compile(r"(?:[^.!?\n]|[.!?](?=\S))+[.!?]*")
_NAMES = ("conversation", "id", "speaker", "channel", "project")


@dataclass(frozen=True)
class Selection:
    facts: Sequence[str] = ()
    phrases: Sequence[str] = ()
    conversations: Sequence[str] = ()
    requested: bool = False  # what the user asked, in conversations, to have forgotten


@dataclass
class Erasure:
    """What goes."""

    statements: list[str] = field(default_factory=list)
    passages: list[str] = field(default_factory=list)  # of messages
    messages: int = 0
    out_of_reach: list[str] = field(default_factory=list)


@dataclass
class _Plan:
    selection: Selection
    things: list[Observation] = field(default_factory=list)  # that were chosen, and name something
    observations: dict[str, Observation] = field(default_factory=dict)
    messages: dict[str, Message] = field(default_factory=dict)  # as they will be
    passages: list[str] = field(default_factory=list)
    left: list[str] = field(default_factory=list)  # the text of every message afterwards
    gone: set[str] = field(default_factory=set)  # observations of an unfinished rebuild

    def _kept(self, text: str) -> str:
        return "" if mentions(text, self.selection.phrases) else text

    def cleared_observation(self, o: Observation) -> Observation:
        return replace(
            o,
            sources=tuple(self.messages[s.key].source if s.key in self.messages else s for s in o.sources),
            aliases=tuple(filter(self._kept, o.aliases)),
            nicknames=tuple(filter(self._kept, o.nicknames)),
            project=self.blanked(o.project),
            workstream=self._kept(o.workstream),
        )

    def cleared_resolution(self, r: Resolution) -> Resolution:
        """A wording that drew on an erased statement goes with it."""
        retells = any(name in self.observations or name in self.gone for name, how in r.links if how == "amends")
        names = {name: self._kept(getattr(r, name)) for name in ("subject", "relation", "workstream")}
        return replace(r, amended="" if retells else self._kept(r.amended), **names)

    def blanked(self, text: str) -> str:
        if not mentions(text, self.selection.phrases):
            return text
        return blank(text, (span for phrase in self.selection.phrases for span in Phrase.of(phrase).spans(text)))


def forget(user: User, selection: Selection, confirm: Callable[[Erasure], bool] = lambda _: True) -> Erasure | None:
    """Nothing is changed unless `confirm` agrees; then None is returned."""
    if any(not words(phrase) for phrase in selection.phrases):
        raise InputError("a phrase to forget needs at least one letter or digit")
    with open_writer(user, "forget") as writer:
        writer.commit_statements()
        chosen = _chosen(writer, selection)  # once: a request that arrives while a person decides was not shown
        shown = _described(_plan(writer.store, selection, chosen), writer)
    if agreed := confirm(shown):  # without the lock, or a run would wait for the answer
        with open_writer(user, "forget") as writer:
            writer.commit_statements()
            with writer.store.transaction():
                plan = _plan(writer.store, selection, chosen)
                _erase(writer, plan)
                # A phrase may be in old commits alone.
                if plan.messages or plan.observations or selection.phrases:
                    writer.schedule_replay()
            writer.replay()
    return shown if agreed else None


def _described(plan: _Plan, writer: Writer) -> Erasure:
    user, phrases = writer.user, plan.selection.phrases
    beyond = [OUT_OF_REACH, *_remotes(user), *_foreign(user, writer.index)]
    beyond += ["the user's id, which only `forget --all` removes"] * mentions(user.id, phrases)
    for thing in dict.fromkeys(name for o in plan.things for name in (o.about, *particulars(o))):
        if count := sum(_names(text, [thing]) for text in plan.left):
            beyond.append(f"“{thing}” in {count} more messages; --text erases words wherever they are")
    if parts := [plain(phrase).strip() for phrase in phrases]:
        found = Counter(word for text in plan.left for word in words(text.replace(FORGOTTEN, " ")))
        longer = [word for word, _ in found.most_common() if any(part in word for part in parts)]
        beyond += [f"longer words, which --text must name: {', '.join(longer[:10])}"] * bool(longer)
    texts = dict.fromkeys(o.text for o in plan.observations.values() if o.text)
    return Erasure(list(texts), plan.passages, len(plan.messages), beyond)


def _remotes(user: User) -> list[str]:
    with suppress(git.GitCommandError):
        return [f"whatever was pushed to the remote {name}" for name in Repo(user.repo).remotes()]
    return []


def _foreign(user: User, index: Index) -> list[str]:
    """Editors' backups and the like, also where git ignores them."""
    own = {user.repo / path for path in index.paths()}
    found = (path.relative_to(user.repo) for path in user.repo.rglob("*") if path not in own and not path.is_dir())
    names = {path.parts[0] if path.parts[0].startswith(".") else str(path) for path in found} - {".git"}
    return [f"{name} in the repo, which nightfold did not write" for name in sorted(names)]


def _chosen(writer: Writer, selection: Selection) -> set[str]:
    """The observations behind the facts and requests, with whatever ended or reworded them."""
    store, index, chosen = writer.store, writer.index, set[str]()
    view = View(store, index, store.now().date(), None)
    for name in (fact.strip().lower() for fact in selection.facts):
        if withheld := index.withheld([name]).get(name):  # no fact now, but on disk
            chosen.update(other for other, why in index.withheld(index.linked([name])).items() if why == withheld)
        else:
            chosen.update(view.fact(name).observations)
    if selection.requested:
        chosen.update(o.id for o in index.observations_withheld("hidden"))
    return chosen.union(v.later for v in index.verdicts_on(chosen) if v.relation in ("ends", "completes", "rewords"))


def _plan(store: Store, selection: Selection, chosen: set[str]) -> _Plan:
    everything = store.observations(STATED, store.edition)
    plan = _Plan(selection, things := [o for o in everything if o.id in chosen and o.about])
    messages = {message.key: message for message in store.messages()}
    for name in set(selection.conversations) - {message.conversation for message in messages.values()}:
        if short_hash(name) not in store.forgotten_conversations:
            raise InputError(f"no conversation {name!r}; digests and `nightfold why` show their ids")
    whole = {key for key, message in messages.items() if message.conversation in selection.conversations}

    spans: dict[str, list[tuple[int, int]]] = defaultdict(list, {key: [(0, len(messages[key].text))] for key in whole})
    phrases = [Phrase.of(phrase) for phrase in selection.phrases]
    for key, message in messages.items():
        if mentions(message.text, selection.phrases):
            spans[key] += (span for phrase in phrases for span in phrase.spans(message.text))
    for key, span in _echoes(things, messages.values(), [o for o in everything if o.id not in chosen]):
        spans[key].append(span)

    def goes(o: Observation) -> bool:
        key, retold = o.sources[0].key, o.kind == "summary"
        return (
            o.id in chosen
            or key in whole
            or mentions(_wording(o), selection.phrases)
            or (key in spans and o.quote not in blank(messages[key].text, spans[key]))
            or (retold and any(s.key in spans or s.key in whole for s in o.sources))
            or (retold and any(o.day == thing.day and _names(o.text, [thing.about]) for thing in things))
        )

    # A quote that goes can take another with it, where the two overlap.
    while going := [o for o in everything if o.id not in plan.observations and o.text and goes(o)]:
        for o in going:
            plan.observations[o.id] = o
            if o.kind != "summary":
                text = messages[o.sources[0].key].text
                spans[o.sources[0].key] += (found.span() for found in re.finditer(re.escape(o.quote), text))
    for key, message in messages.items():
        names = {name: plan.blanked(getattr(message, name)) for name in _NAMES if message.channel != DIRECT}
        if key in whole:
            names |= dict.fromkeys(("conversation", "id", "speaker"), FORGOTTEN)
        left = replace(message, text=blank(message.text, spans.get(key, ())), **names)
        plan.left.append(left.text)
        if left != message:
            plan.messages[key] = left
            plan.passages.append(message.text if key in spans else f"the names on a message of {message.day}")
    return plan


def _names(text: str, things: Sequence[str]) -> bool:
    """Looser than a phrase: "did you renew your passport?" names "renew my passport"."""
    said = set(words(text)) if things else set()
    return any((own := set(words(thing)) - STOP_WORDS) and own <= said for thing in things)


def _echoes(
    things: Sequence[Observation], messages: Iterable[Message], others: Sequence[Observation]
) -> Iterable[tuple[str, tuple[int, int]]]:
    """Where else a fact's thing is named: in its conversation, and later if it identifies the user."""
    exact = {o.id: particulars(o) for o in things}
    for message in messages if things else ():
        person = message.role in ("user", "contact")
        abouts = [
            o.about
            for o in things
            if (o.sources[0].conversation, o.day) == (message.conversation, message.day)
            or (not person and o.topic in ATTRIBUTES and o.time <= message.time)
        ]
        abouts += [name for o in things if o.time <= message.time for name in exact[o.id]]
        if not _names(message.text, abouts):
            continue
        if not person:
            yield from ((message.key, s.span()) for s in _SENTENCE.finditer(message.text) if _names(s[0], abouts))
            continue
        # What a person said of it in another statement stays, with that statement.
        quotes = [o.quote for o in others if o.sources[0].key == message.key and o.kind != "summary"]
        kept = [(at, at + len(quote)) for quote in quotes if (at := message.text.find(quote)) >= 0]
        for start, end in (span for about in abouts for span in Phrase.of(about).spans(message.text)):
            if not any(start < last and first < end for first, last in kept):
                yield message.key, (start, end)


def _erase(writer: Writer, plan: _Plan) -> None:
    store, phrases, now = writer.store, plan.selection.phrases, datetime.now(UTC)
    stubs = [stub for o in plan.observations.values() if (stub := _stub(writer, o, plan))]
    _erase_draft(store, plan)
    store.drop_observations(plan.observations)
    store.add_observations(stubs, STATED)
    erasure.seal_messages(store, plan.messages.values())
    erasure.rewrite_observations(store, plan.cleared_observation)
    erasure.rewrite_resolutions(store, plan.cleared_resolution)
    erasure.rewrite_file_names(store, plan.blanked)
    _erase_settings(store, plan)
    writer.user.home.pending.recover(writer.user.key)  # the cause of a failure may name things too
    # A log's clock may be ahead, but one misdated message must not have all that is said from now on erased.
    latest = max(now, datetime.fromtimestamp(store.last_active_before(now + timedelta(hours=14)), UTC))
    store.forgotten += [Phrase.of(phrase, latest) for phrase in phrases]
    store.forgotten_conversations |= {short_hash(name): latest.timestamp() for name in plan.selection.conversations}


def _erase_draft(store: Store, plan: _Plan) -> None:
    """An unfinished or previewed rebuild reads these days again: its quotes and wording were never shown."""
    if not store.draft:
        return
    drafted = store.observations(edition := store.draft[0])
    days = {message.day for message in plan.messages.values()} | {
        o.day
        for o in drafted
        if any(s.key in plan.messages for s in o.sources) or mentions(_wording(o), plan.selection.phrases)
    }
    store.drop_observations((o.id for o in drafted if o.day in days), edition)
    erasure.unread_in_draft(store, days)
    plan.gone.update(o.id for o in drafted if o.day in days)


def _wording(o: Observation) -> str:
    return "\n".join([o.text, o.about, o.subject, o.relation, o.owner or "", o.unit or "", o.quote])


def _stub(writer: Writer, o: Observation, plan: _Plan) -> Observation | None:
    """What an erased statement put an end to stays ended: forgetting a new address must not revive the old one."""
    if writer.index.withheld([o.id]).get(o.id) == "struck":
        return None
    links: Iterable[tuple[str, Relation]] = o.targets or [
        (v.earlier, v.relation) for v in writer.index.verdicts([o.id])
    ]
    kept = tuple(link for link in links if link[0] not in plan.observations and link[1] in (*CLOSING, "strikes"))
    if not kept:
        return None
    retracts = o.retracts or any(relation == "replaces" for _, relation in kept)
    name, kind = short_hash(o.sources[0].key, kept, length=8), o.kind if o.kind == "forget" else "fact"
    return Observation(name, o.time, o.sources[:1], "", PERSON, kind, "", retracts=retracts, targets=kept)


def _erase_settings(store: Store, plan: _Plan) -> None:
    def clear(text: str) -> bool:
        return not mentions(text, plan.selection.phrases)

    own = store.settings
    left = {name: value if clear(value) else "" for name, value in (("name", own.name), ("email", own.email))}
    buckets = {key: plan.blanked(description) for key, description in own.buckets.items() if clear(key)}
    store.settings = own.model_copy(update=left | {"buckets": buckets, "me": tuple(filter(clear, own.me))})
    store.aliases = {
        note: {a: added for a, added in found.items() if clear(a)}
        for note, found in store.aliases.items()
        if clear(note)
    }
    del store.foreign_files


@dataclass(frozen=True)
class Receipt:
    user: str
    erased_at: datetime
    messages: int
    observations: int
    out_of_reach: list[str]


def forget_all(user: User, confirm: Callable[[Receipt], bool] = lambda _: True) -> Receipt | None:
    """Removes the user's folder, with their settings and tokens. The ledger keeps their costs, under an opaque key."""
    home, counts = user.home, [0, 0]
    with suppress(sqlite3.DatabaseError), user.store() as store:  # a damaged store can be erased too
        counts = [store.count_messages(), store.count_observations()]
    receipt = Receipt(user.id, datetime.now(UTC), counts[0], counts[1], [OUT_OF_REACH, *_remotes(user)])
    if not confirm(receipt):
        return None
    with user.lock():
        Outbox(home, [user.key]).deliver()
        now, epoch = datetime.now(UTC), time.time_ns()  # a new epoch takes their commits and lineage out of the views
        row = {"id": uuid.uuid4().hex, "at": now, "user_key": user.key, "day": now.date(), "epoch": epoch}
        Ledger(home).append({"commit_rows": [as_json([row])]})
        home.erased.mkdir(exist_ok=True)
        user.path.rename(home.erased / f"{user.key}-{epoch}")
        home.pending.clear(user.key)
        home.pending.recover(user.key)
    home.empty_bin()
    return dataclasses.replace(receipt, erased_at=now.replace(microsecond=0))
