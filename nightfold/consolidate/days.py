"""One user-day as the store has it, ready for the journal."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date, timedelta

from nightfold.language.stems import content_stems
from nightfold.model import Digest, Message, Observation, Resolution, Verdict
from nightfold.reconcile.digest import digest
from nightfold.reconcile.episodes import cut
from nightfold.reconcile.resolutions import needs_resolution, resolved
from nightfold.storage.answers import STATED
from nightfold.storage.store import Store

RETOLD_WITHIN = timedelta(minutes=5)  # the same amount for the same thing is then one amount; any later, a second one


@dataclass(frozen=True)
class Day:
    episodes: list[tuple[list[Message], list[Observation]]]
    observed: list[Observation]  # in the order they were said, and not yet reconciled
    resolutions: dict[str, Resolution]
    unread: bool  # some of its messages have not been observed

    @property
    def unresolved(self) -> list[Observation]:
        return [o for o in self.observed if needs_resolution(o) and o.id not in self.resolutions]

    def observations(self) -> list[Observation]:
        return [resolved(o, self.resolutions.get(o.id)) for o in self.observed]

    def verdicts(self) -> list[Verdict]:
        return [Verdict(earlier, r.observation, how) for r in self.resolutions.values() for earlier, how in r.links]

    def digests(self) -> list[Digest]:
        return [found for episode in self.episodes if (found := digest(*episode))]


def load_day(store: Store, day: date, edition: int) -> Day:
    with store.transaction(write=False):
        messages, read = store.messages_on(day), store.read_keys(day, edition)
        stated, observed = store.observations_on([day], STATED), store.observations_on([day], edition)
        resolutions = store.resolutions((o.id for o in [*stated, *observed]), edition)
    if unread := len(read) < len(messages):
        cited = {observation.sources[0].key for observation in observed}
        messages = [message for message in messages if message.key in read or message.key in cited]
    found: dict[str, list[Observation]] = defaultdict(list)
    said = {message.key: message.text for message in messages} if stated else {}
    for observation in [*stated, *(o for o in observed if not any(_restates(o, kept, said) for kept in stated))]:
        found[observation.sources[0].key].append(observation)
    episodes = [(episode, _of_episode(episode, found)) for episode in cut(messages)]
    kept = {o.id: o for _, observations in episodes for o in observations}
    in_order = {o.id: kept[o.id] for message in messages for o in found.get(message.key, ()) if o.id in kept}
    return Day(episodes, list(in_order.values()), {n: r for n, r in resolutions.items() if n in kept}, unread)


def _restates(observed: Observation, stated: Observation, said: Mapping[str, str]) -> bool:
    """A rebuild keeps the observations that corrections point at, and the new engine's twin gives way."""
    if observed.sources[0].key != (key := stated.sources[0].key) or observed.kind == "summary" or not stated.quote:
        return False
    new, old = (said.get(key, "").find(o.quote) for o in (observed, stated))
    return min(new, old) >= 0 and new < old + len(stated.quote) and old < new + len(observed.quote)


def _retells(later: Observation, earlier: Observation) -> bool:
    def thing(o: Observation) -> frozenset[str]:
        return frozenset(filter(str.isalpha, content_stems(o.about) - content_stems(f"{o.unit} today")))

    amounts = {(o.kind, o.subject, o.value, o.unit, o.happens) for o in (later, earlier)}
    apart = all(
        thing(a) and thing(a).isdisjoint(content_stems(b.text)) for a, b in ((later, earlier), (earlier, later))
    )
    return len(amounts) == 1 and later.time - earlier.time <= RETOLD_WITHIN and not apart


def _of_episode(episode: Sequence[Message], found: Mapping[str, Sequence[Observation]]) -> list[Observation]:
    kept: dict[str, Observation] = {}
    for message in episode:
        for o in (o for o in found.get(message.key, ()) if o.quote in message.text):
            if (
                o.kind != "measurement"
                or o.targets
                or not any(_retells(o, e) for e in kept.values() if e.value == o.value)
            ):
                kept.setdefault(o.id, o)
    return list(kept.values())
