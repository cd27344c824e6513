"""Really forgets: blanks the words in the store, then replaces the repo's whole history with one made from what is left."""

import re
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime

import msgspec
from msgspec.structs import replace

from nightfold.consolidate import settle
from nightfold.errors import InputError
from nightfold.meter import DayMeter
from nightfold.model import FORGOTTEN, PERSON, Message, Observation, Relation, Sentence, short_hash
from nightfold.phrases import Phrase, blank, mentions, words
from nightfold.reading import View
from nightfold.storage.disk import AMONG, as_json
from nightfold.storage.home import User
from nightfold.storage.store import STATED, Store, decode_observation
from nightfold.vocabulary import ATTRIBUTES
from nightfold.writer import Writer, writing

OUT_OF_REACH = (
    "the files that were imported (the inbox too), clones of the repo, backups, and what a model provider keeps"
)
_SENTENCE = re.compile(r"(?:[^.!?\n]|[.!?](?=\S))+[.!?]*")
_NAMES = ("conversation", "id", "speaker", "channel")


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
    observations: dict[str, Observation] = field(default_factory=dict)
    messages: dict[str, Message] = field(default_factory=dict)  # as they will be
    passages: list[str] = field(default_factory=list)

    def blanked(self, text: str) -> str:
        if not mentions(text, self.selection.phrases):
            return text
        return blank(text, (span for phrase in self.selection.phrases for span in Phrase.of(phrase).spans(text)))


def forget(user: User, selection: Selection, confirm: Callable[[Erasure], bool] = lambda _: True) -> Erasure | None:
    """Nothing is changed unless `confirm` agrees; then None is returned."""
    if any(not words(phrase) for phrase in selection.phrases):
        raise InputError("a phrase to forget needs at least one letter or digit")
    with writing(user, "forget") as writer:
        store = writer.store
        writer.commit_statements()
        shown = _plan(writer, selection)
        erasure = _described(shown, user, store)
        if not confirm(erasure):
            return None
        with store.transaction():
            plan = _plan(writer, selection)  # again: imports go on while a person decides
            _erase(writer, plan)
            if plan.messages or plan.observations or selection.phrases:
                writer.schedule_replay()
        writer.replay()
    settle(user.home, {user.key: user.home.pending.days_of(user.key)})
    return erasure


def _described(plan: _Plan, user: User, store: Store) -> Erasure:
    beyond = [OUT_OF_REACH, *(f"{path}, which nightfold did not write" for path in store.get("strays", []))]
    beyond += ["the user's id, which only `forget --all` removes"] * mentions(user.id, plan.selection.phrases)
    texts = dict.fromkeys(o.text for o in plan.observations.values() if o.text)
    return Erasure(list(texts), plan.passages, len(plan.messages), beyond)


def _plan(writer: Writer, selection: Selection) -> _Plan:
    store, index, plan = writer.store, writer.index, _Plan(selection)
    view, everything = View(store, index, store.now().date(), None), store.observations("1")
    chosen = {name for fact in selection.facts for name in view.fact(fact).observations}
    if selection.requested:
        chosen |= set(index.column("SELECT id FROM observations WHERE withheld = 'hidden'"))
    chosen |= set(
        index.column(
            f"SELECT later FROM links WHERE relation IN ('ends', 'rewords') AND earlier {AMONG}", as_json(chosen)
        )
    )
    messages = {message.key: message for message in store.messages()}
    if unknown := set(selection.conversations) - {message.conversation for message in messages.values()}:
        raise InputError(f"no conversation {unknown.pop()!r}; digests and `nightfold why` show their ids")
    whole = {key for key, message in messages.items() if message.conversation in selection.conversations}

    spans: dict[str, list[tuple[int, int]]] = defaultdict(list, {key: [(0, len(messages[key].text))] for key in whole})
    phrases = [Phrase.of(phrase) for phrase in selection.phrases]
    for key, message in messages.items():
        if mentions(message.text, selection.phrases):
            spans[key] += (span for phrase in phrases for span in phrase.spans(message.text))
    things = [o for o in everything if o.id in chosen and o.about]
    for key, span in _echoes(things, messages.values(), [o for o in everything if o.id not in chosen]):
        spans[key].append(span)

    def goes(o: Observation) -> bool:
        own = "\n".join([o.text, o.about, o.subject, o.relation, o.owner or "", o.unit or "", o.quote])
        key, retold = o.sources[0].key, o.kind == "summary"
        return (
            o.id in chosen
            or key in whole
            or mentions(own, selection.phrases)
            or (key in spans and o.quote not in blank(messages[key].text, spans[key]))
            or (retold and any(s.key in spans or s.key in whole for s in o.sources))
            or (retold and any(o.day == thing.day and mentions(o.text, [thing.about]) for thing in things))
        )

    # A quote that goes can take another with it, where the two overlap.
    while going := [o for o in everything if o.id not in plan.observations and o.text and goes(o)]:
        for o in going:
            plan.observations[o.id] = o
            if o.kind != "summary":
                text = messages[o.sources[0].key].text
                spans[o.sources[0].key] += (found.span() for found in re.finditer(re.escape(o.quote), text))
    for key, message in messages.items():
        names = {name: FORGOTTEN if key in whole else plan.blanked(getattr(message, name)) for name in _NAMES}
        left = replace(
            message,
            text=blank(message.text, spans.get(key, ())),
            **names | ({"channel": message.channel} if key in whole else {}),
        )
        if left != message:
            plan.messages[key] = left
            plan.passages += [message.text] if key in spans else []
    return plan


def _echoes(
    things: Sequence[Observation], messages: Iterable[Message], others: Sequence[Observation]
) -> Iterable[tuple[str, tuple[int, int]]]:
    """Where else a fact's thing is named: in its conversation, and by the assistant later on if it identifies the user."""
    for message in messages if things else ():
        person = message.role in ("user", "contact")
        abouts = [
            o.about
            for o in things
            if (o.sources[0].conversation, o.day) == (message.conversation, message.day)
            or (not person and o.topic in ATTRIBUTES and o.time <= message.time)
        ]
        if not mentions(message.text, abouts):
            continue
        if not person:
            yield from ((message.key, s.span()) for s in _SENTENCE.finditer(message.text) if mentions(s[0], abouts))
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
    store.drop_observations(plan.observations)
    store.add_observations(stubs, STATED)
    store.db.executemany(
        "UPDATE messages SET text = ?, conversation = ?, id = ?, speaker = ?, channel = ?, sealed = 1, former = '' WHERE key = ?",
        [(m.text, m.conversation, m.id, m.speaker, m.channel, key) for key, m in plan.messages.items()],
    )
    for row, body in store.rows("SELECT rowid, body FROM observations"):
        o = decode_observation(body)
        sources = tuple(plan.messages[s.key].source if s.key in plan.messages else s for s in o.sources)
        aliases, nicknames = (
            tuple(name for name in names if not mentions(name, phrases)) for names in (o.aliases, o.nicknames)
        )
        if (left := replace(o, sources=sources, aliases=aliases, nicknames=nicknames)) != o:
            store.rows("UPDATE observations SET body = ? WHERE rowid = ?", as_json(left), row)
    for number, name in store.rows("SELECT id, name FROM files"):
        unused = not store.one("SELECT 1 FROM messages WHERE file = ? AND conversation != ?", number, FORGOTTEN)
        store.rows("UPDATE files SET name = ? WHERE id = ?", FORGOTTEN if unused else plan.blanked(name), number)
    _erase_settings(store, plan)
    latest = max(now, datetime.fromtimestamp(store.one("SELECT max(at) FROM messages") or 0, UTC))
    store.set("forgotten", [*store.get("forgotten", []), *(Phrase.of(phrase, latest) for phrase in phrases)])
    closed = {short_hash(name): latest.timestamp() for name in plan.selection.conversations}
    store.set("forgotten conversations", store.get("forgotten conversations", {}) | closed)


def _stub(writer: Writer, o: Observation, plan: _Plan) -> Observation | None:
    """What an erased statement put an end to stays ended: forgetting a new address must not revive the old one."""
    if writer.index.one("SELECT withheld FROM observations WHERE id = ?", o.id) == "struck":
        return None
    links: Iterable[tuple[str, Relation]] = o.targets or [
        (v.earlier, v.relation) for v in writer.index.verdicts([o.id])
    ]
    kept = tuple(
        link for link in links if link[0] not in plan.observations and link[1] in ("replaces", "ends", "strikes")
    )
    retracts, name = (
        o.retracts or any(relation == "replaces" for _, relation in kept),
        short_hash(o.sources[0].key, kept, length=8),
    )
    kind = o.kind if o.kind == "forget" else "fact"
    return (
        Observation(name, o.time, o.sources[:1], "", PERSON, kind, "", retracts=retracts, targets=kept)
        if kept
        else None
    )


def _erase_settings(store: Store, plan: _Plan) -> None:
    def clear(text: str) -> bool:
        return not mentions(text, plan.selection.phrases)

    own = store.settings
    left = {name: value if clear(value) else "" for name, value in (("name", own.name), ("email", own.email))}
    buckets = {key: plan.blanked(description) for key, description in own.buckets.items() if clear(key)}
    store.set("settings", own.model_dump(mode="json") | left | {"buckets": buckets, "me": list(filter(clear, own.me))})
    aliases = store.get("aliases", {})
    store.set(
        "aliases",
        {note: {a: added for a, added in found.items() if clear(a)} for note, found in aliases.items() if clear(note)},
    )
    store.rows("DELETE FROM meta WHERE name IN ('failure', 'strays')")
    for name, value in store.rows("SELECT name, value FROM meta WHERE name LIKE 'prose %'"):
        written = msgspec.json.decode(value, type=dict[str, tuple[list[str], list[Sentence]]])
        # A section is written from all its facts at once, so any of its sentences may carry an erased one.
        untouched = {
            section: (seen, prose)
            for section, (seen, prose) in written.items()
            if plan.observations.keys().isdisjoint(seen) and all(clear(sentence.text) for sentence in prose)
        }
        store.set(name, untouched)


@dataclass(frozen=True)
class Receipt:
    user: str
    erased_at: datetime
    messages: int
    observations: int
    out_of_reach: list[str]


def forget_all(user: User, confirm: Callable[[Receipt], bool] = lambda _: True) -> Receipt | None:
    """Removes the user's folder, with their settings and tokens. The ledger keeps what they cost, under an opaque key."""
    home = user.home
    with user.lock():
        with user.store() as store:
            counts = (store.one(f"SELECT count(*) FROM {table}") for table in ("messages", "observations"))
            receipt = Receipt(user.id, datetime.now(UTC).replace(microsecond=0), *counts, [OUT_OF_REACH])
            if not confirm(receipt):
                return None
            store.post(
                "commit_rows", [DayMeter(user, store, "forget", receipt.erased_at.date()).row(epoch=time.time_ns())]
            )
        settle(home, {user.key: []})
        home.erased.mkdir(exist_ok=True)
        user.path.rename(home.erased / f"{user.key}-{time.time_ns()}")
        home.empty_bin()
        home.pending.clear(user.key)
        home.pending.recover(user.key)
    return receipt
