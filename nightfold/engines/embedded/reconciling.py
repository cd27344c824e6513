"""Works out what each new observation changes, which project it is part of, and what it leaves unsaid."""

from collections.abc import Iterator
from datetime import timedelta

from msgspec.structs import replace

from nightfold.engines.embedded.judging import Judgement, judge
from nightfold.engines.embedded.network import Network
from nightfold.engines.embedded.pairs import BEARS_ON, label_of, project_pair
from nightfold.language.sentences import sentences
from nightfold.language.stems import content_stems
from nightfold.model import Link, Observation, Resolution
from nightfold.reconcile.working_set import WorkingSet

MOST_COMPARED = 6  # of the nearest statements; all are compared once one of them has changed
MOST_PROJECTS = 4  # of the open ones, those that were spoken of last
MOST_MEANT, MIN_MEANT = 3, 0.5
MIN_BELONGING, MIN_CLOSING = 0.5, 0.8
SURE_CHANGE = 0.9  # for a statement to retire a second fact, or to take words from the one that it finishes
RETOLD_WITHIN = timedelta(minutes=5)  # the same amount, said again in one exchange, was spent once
_RETIRING = ("replaces", "ends", "completes", "outdates")


def _with_likeliest(judged: dict[str, Judgement], nearest: list[Observation]) -> dict[str, Judgement]:
    """A request to forget that names nothing in the words in which it was told means the nearest that fits."""
    fitting = [o.id for o in nearest[:MOST_MEANT] if judged[o.id].chance >= MIN_MEANT]
    if not fitting or any(found.relation for found in judged.values()):
        return judged
    return {fitting[0]: Judgement("ends")}


class Reconciler:
    def __init__(self, network: Network, working_set: WorkingSet) -> None:
        self._network, self._set = network, working_set
        self._earlier = {o.id: o for o in working_set.known}
        self._retired: set[str] = set()
        self._projects = list(working_set.workstreams)

    def resolutions(self) -> Iterator[Resolution]:
        for later in self._set.new:
            resolution = self._resolution(later)
            self._earlier[later.id] = replace(later, workstream=resolution.workstream)
            self._retired |= {name for name, relation in resolution.links if relation in _RETIRING}
            if resolution.workstream:
                self._projects = list(dict.fromkeys([resolution.workstream, *self._projects]))
            yield resolution

    def _resolution(self, later: Observation) -> Resolution:
        judged = self._judged(later)
        links: list[Link] = [(name, found.relation) for name, found in judged.items() if found.relation]
        if later.kind == "forget":
            return Resolution(later.id, tuple(links))
        workstream, closes = self._project(later)
        notes = dict(self._notes(later, judged, workstream))
        return Resolution(
            later.id,
            (*links, *((name, "amends") for name in notes)),
            amended=f"{later.text.removesuffix('.')} [{'; '.join(notes.values())}]" if notes else "",
            workstream=workstream,
            closes=closes,
            weight=later.weight,
        )

    def _reply(self, later: Observation) -> str:
        """What the assistant stated in answer. What it only asked about is no evidence."""
        last = self._set.exchanges[later.id][-1:]
        replies = [m.text for m in last if m.role == "assistant" != later.author and m.key != later.sources[0].key]
        return " ".join(text for reply in replies for text in sentences(reply) if not text.endswith("?"))

    def _comparable(self, earlier: Observation, later: Observation) -> bool:
        if later.kind == "forget":
            return earlier.kind != "forget"
        another_message = earlier.sources[0].key != later.sources[0].key or later.kind == earlier.kind == "measurement"
        return another_message and earlier.id not in self._retired and label_of(earlier) in BEARS_ON[label_of(later)]

    def _judged(self, later: Observation) -> dict[str, Judgement]:
        reply, talk = self._reply(later), content_stems(" ".join(m.text[:300] for m in self._set.exchanges[later.id]))
        nearest = [self._earlier[name] for name in self._set.nearest[later.id]]
        # "Paid it" is near to nothing, but the exchange may name the task.
        in_hand = [
            o for o in self._earlier.values() if (o.kind == "task" or o.expires) and content_stems(o.about) & talk
        ]
        nearest, in_hand = ([o for o in group if self._comparable(o, later)] for group in (nearest, in_hand))
        first = {o.id: o for o in [*nearest[:MOST_COMPARED], *in_hand[-MOST_COMPARED:]]}
        judged = {name: self._judge(o, later, reply) for name, o in first.items()}
        changed = any(found.relation in _RETIRING and first[name].kind != "task" for name, found in judged.items())
        if changed or later.kind == "forget":
            judged |= {o.id: self._judge(o, later, reply) for o in nearest if o.id not in judged}
        if later.kind == "forget":
            return _with_likeliest(judged, nearest)
        for relation in ("completes", "ends", "replaces"):
            alike = [name for name, found in judged.items() if found.relation == relation]
            for name in sorted(alike, key=lambda name: -judged[name].chance)[1:]:
                if judged[name].chance < SURE_CHANGE:
                    del judged[name]
        return judged

    def _judge(self, earlier: Observation, later: Observation, reply: str) -> Judgement:
        if earlier.kind == later.kind == "measurement":
            if later.time - earlier.time > RETOLD_WITHIN:
                return Judgement(None)
            if (earlier.value, earlier.unit) == (later.value, later.unit):
                return Judgement("repeats" if earlier.sources[0].key != later.sources[0].key else None)
        return judge(self._network, earlier, later, reply)

    def _members(self, project: str) -> list[Observation]:
        return [o for o in self._earlier.values() if o.workstream == project]

    def _project(self, later: Observation) -> tuple[str, bool]:
        """The open project that it belongs to, or else the one that it opens; and whether it says that it is over."""
        own = content_stems(later.workstream)
        if same := next((name for name in self._projects if own and content_stems(name) & own), ""):
            return same, False
        named = [name for name in self._projects if content_stems(name) & content_stems(later.text)]
        chances = {
            name: self._network.run(project_pair(name, self._members(name), later)).chances("belongs")[0]
            for name in list(dict.fromkeys([*named, *self._projects]))[:MOST_PROJECTS]
        }
        best = min(chances, key=lambda name: chances[name][0], default="")
        if best and 1 - chances[best][0] >= MIN_BELONGING:
            return best, bool(chances[best][2] >= MIN_CLOSING)
        return later.workstream, False

    def _notes(self, later: Observation, judged: dict[str, Judgement], project: str) -> Iterator[tuple[str, str]]:
        """Words from known facts that it needs to stand alone, each after the id of its fact."""
        said = content_stems(later.text)
        for name, found in sorted(judged.items(), key=lambda item: -item[1].chance):
            earlier = self._earlier[name]
            if found.amends:
                yield name, f"earlier: {earlier.text.removesuffix('.')}"
                return
            if (
                found.relation in ("completes", "ends")
                and found.chance >= SURE_CHANGE
                and said.isdisjoint(content_stems(earlier.about))
            ):
                yield name, earlier.about
                return
        if project and said.isdisjoint(content_stems(project)) and (members := self._members(project)):
            yield members[0].id, project
