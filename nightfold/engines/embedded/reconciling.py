"""Works out what each new observation changes, which project it is part of, and what it leaves unsaid."""

from collections.abc import Iterator
from datetime import timedelta
from itertools import chain, islice
from typing import NamedTuple

from msgspec.structs import replace

from nightfold.encoder import stack
from nightfold.engines.embedded.inputs import Part
from nightfold.engines.embedded.judging import CHANGES, MIN_FORGETTING, Judgement, judge
from nightfold.engines.embedded.likeness import are_near, numbers, telling
from nightfold.engines.embedded.network import Network, Output
from nightfold.engines.embedded.pairs import BEARS_ON, earlier_part, in_one_talk, label_of, later_parts, project_part
from nightfold.engines.embedded.references import SELF
from nightfold.engines.embedded.shortlist import promises, shortlist
from nightfold.language.phrases import words
from nightfold.language.sentences import sentences
from nightfold.language.stems import content_stems
from nightfold.model import USER, Link, Observation, Resolution
from nightfold.reconcile.people import is_relation
from nightfold.reconcile.working_set import WorkingSet

ALWAYS_COMPARED = 1  # of the nearest statements, however unpromising
MOST_SHOWN = 12  # in one call
MOST_PROJECTS = 4  # of the open ones, those that were spoken of last
MOST_MEANT, MIN_MEANT, SURE_MEANT = 3, 0.5, 0.7
MIN_BELONGING, MIN_CLOSING, MIN_SUPPLIED = 0.5, 0.8, 0.5
SURE_BELONGING = 0.8  # for the project's name to be added to a statement
SURE_CHANGE = 0.95  # for a statement to take words from the one that it finishes
RETOLD_WITHIN = timedelta(minutes=5)  # the same amount, said again in one exchange, was spent once
SAME_SUBJECT_WITHIN, REGRETTED_WITHIN = timedelta(minutes=15), timedelta(days=1)


class _Answer(NamedTuple):
    """The network's, about one earlier statement or project."""

    output: Output
    token: int

    def of(self, head: str) -> dict[str, float]:
        return self.output.at(self.token, head)


class Reconciler:
    def __init__(self, network: Network, working_set: WorkingSet) -> None:
        self._network, self._set = network, working_set
        self._vectors = dict(zip(working_set.vectors, stack(working_set.vectors.values()), strict=True))
        self._earlier = {o.id: o for o in working_set.known}
        self._retired: set[str] = set()
        self._projects = list(working_set.workstreams)

    def resolutions(self) -> Iterator[Resolution]:
        for later in self._set.new:
            resolution = self._resolution(later)
            self._earlier[later.id] = replace(later, workstream=resolution.workstream)
            self._retired |= {name for name, relation in resolution.links if relation in CHANGES}
            if resolution.workstream:
                self._projects = list(dict.fromkeys([resolution.workstream, *self._projects]))
            yield resolution

    def _resolution(self, later: Observation) -> Resolution:
        comparable = [o for o in self._earlier.values() if self._comparable(o, later)]
        promise = promises(comparable, later, self._set.exchanges[later.id], self._vectors)
        candidates, projects = self._candidates(later, promise), self._open_projects(later)
        shown = [earlier_part(o, later) for o in candidates]
        answers = self._ask(later, [*shown, *(project_part(name, self._members(name), later) for name in projects)])
        about = {o.id: answer for o, answer in zip(candidates, answers, strict=False)}
        belongs = {name: answer.of("belongs") for name, answer in zip(projects, answers[len(shown) :], strict=True)}
        fits = {name: 1 - chances["no"] for name, chances in belongs.items()}
        workstream = self._project(later, fits)
        judged = self._judged(later, about, promise)
        links: list[Link] = [(name, found.relation) for name, found in judged.items() if found.relation]
        if later.kind == "forget":
            return Resolution(later.id, tuple(links))
        sure = fits.get(workstream, 0) >= SURE_BELONGING
        notes = dict(self._notes(later, judged, about, workstream if sure else ""))
        return Resolution(
            later.id,
            (*links, *((name, "amends") for name in notes)),
            amended=f"{later.text.removesuffix('.')} [{'; '.join(notes.values())}]" if notes else "",
            workstream=workstream,
            closes=sure and belongs[workstream]["closes"] >= MIN_CLOSING,
            weight=later.weight,
            subject=self._known_subject(later),
        )

    def _known_subject(self, later: Observation) -> str:
        """The network can take a name for a thing, or "anas" for a name, where memory knows whose it is."""
        names = [one.name for one in self._set.people if not (one.org or is_relation(one.name))]
        if later.subject not in names and (short := later.subject.removesuffix("s")) in names:
            return short if later.subject.lower() in later.quote else ""
        if later.subject != USER or later.kind not in ("fact", "preference") or SELF.search(later.quote):
            return ""
        said = words(later.quote)
        return next((name for name in names if said[: len(words(name))] == words(name)), "")

    def _reply(self, later: Observation) -> str:
        """What the assistant stated in answer. What it only asked about is no evidence."""
        last = self._set.exchanges[later.id][-1:]
        replies = [m.text for m in last if m.role == "assistant" != later.author and m.key != later.sources[0].key]
        return " ".join(text for reply in replies for text in sentences(reply) if not text.endswith("?"))

    def _ask(self, later: Observation, shown: list[Part]) -> list[_Answer]:
        exchange = self._set.exchanges[later.id]
        texts = ["", "", *(message.text for message in exchange)]
        own = next((n for n, message in enumerate(exchange, 2) if message.key == later.sources[0].key), 1)
        parts = later_parts(later, texts[own - 1], texts[own], self._reply(later))
        outputs = (self._network.run([*parts, *shown[n : n + MOST_SHOWN]]) for n in range(0, len(shown), MOST_SHOWN))
        return [_Answer(output, token) for output in outputs for token in output.shown.starts[len(parts) :]]

    def _comparable(self, earlier: Observation, later: Observation) -> bool:
        if later.kind == "forget":
            return earlier.kind != "forget"
        another_message = earlier.sources[0].key != later.sources[0].key or later.kind == earlier.kind == "measurement"
        return another_message and earlier.id not in self._retired and label_of(earlier) in BEARS_ON[label_of(later)]

    def _candidates(self, later: Observation, promise: dict[str, float]) -> list[Observation]:
        chosen = [name for name in self._set.nearest[later.id] if name in promise]
        if later.kind != "forget":
            chosen = [*shortlist(promise), *chosen[:ALWAYS_COMPARED], *self._figure_just_given(later)]
        return [self._earlier[name] for name in dict.fromkeys(chosen) if name in promise]

    def _figure_just_given(self, later: Observation) -> list[str]:
        """A figure that corrects it is near to nothing."""
        earlier = self._earlier.values() if numbers(later.quote) else ()
        just_said = (o for o in earlier if later.time - o.time <= RETOLD_WITHIN and in_one_talk(o, later))
        return [o.id for o in just_said if numbers(o.quote)][-1:]

    def _open_projects(self, later: Observation) -> list[str]:
        named = [name for name in self._projects if content_stems(name) & content_stems(later.text)]
        others = (name for name in self._projects if name not in named)
        tied = (name for name in others if any(self._is_tied(o, later) for o in self._members(name)))
        return [] if later.kind == "forget" else list(islice(chain(named, tied), MOST_PROJECTS))

    def _is_tied(self, member: Observation, later: Observation) -> bool:
        """A project that nothing ties to the statement is not worth the network's time."""
        follows = in_one_talk(member, later) and later.time - member.time <= SAME_SUBJECT_WITHIN
        return (follows and later.author != "contact") or are_near(member, later, self._vectors)

    def _judged(
        self, later: Observation, answers: dict[str, _Answer], promise: dict[str, float]
    ) -> dict[str, Judgement]:
        judged = {name: self._judge(self._earlier[name], later, answers[name], promise[name]) for name in answers}
        return self._with_likeliest(later, judged) if later.kind == "forget" else judged

    def _with_likeliest(self, request: Observation, judged: dict[str, Judgement]) -> dict[str, Judgement]:
        """A request to forget may not use the words in which a thing was told.

        It then means the nearest that fits, of what was just said; or, if it names nothing, the nearest that fits well.
        """
        named = {name: found.chance for name, found in judged.items() if found.relation}
        fitting = [name for name in list(judged)[:MOST_MEANT] if judged[name].chance >= MIN_MEANT and name not in named]
        just_said = [name for name in fitting if request.time - self._earlier[name].time <= REGRETTED_WITHIN]
        fitting = [name for name in fitting if name in just_said or (not named and judged[name].chance >= SURE_MEANT)]
        if not (named or fitting):
            half_named = (name for name in judged if telling(request.about) & telling(self._earlier[name].text))
            fitting = [name for name in half_named if judged[name].chance >= MIN_FORGETTING]
        outdone = [name for name, chance in named.items() if chance < max(named.values()) / 2]  # "that about Ana"
        return judged | dict.fromkeys(fitting[:1], Judgement("ends")) | dict.fromkeys(outdone, Judgement(None))

    def _judge(self, earlier: Observation, later: Observation, answer: _Answer, promise: float) -> Judgement:
        if earlier.kind == later.kind == "measurement":
            if later.time - earlier.time > RETOLD_WITHIN:
                return Judgement(None)
            if (earlier.value, earlier.unit) == (later.value, later.unit):
                return Judgement("repeats" if earlier.sources[0].key != later.sources[0].key else None)
        return judge(earlier, later, answer.of("verdict"), promise)

    def _members(self, project: str) -> list[Observation]:
        return [o for o in self._earlier.values() if o.workstream == project]

    def _project(self, later: Observation, fits: dict[str, float]) -> str:
        """The open project that it belongs to, or else the one that it opens."""
        own = content_stems(later.workstream)
        if same := next((name for name in self._projects if own and content_stems(name) & own), ""):
            return same
        best = max(fits, key=fits.__getitem__, default="")
        return best if fits.get(best, 0) >= MIN_BELONGING else later.workstream

    def _notes(
        self, later: Observation, judged: dict[str, Judgement], answers: dict[str, _Answer], project: str
    ) -> Iterator[tuple[str, str]]:
        """Words from known facts that it needs to stand alone, each after the id of its fact."""
        said = content_stems(later.text)
        supplied = {name: answer.of("supplies") for name, answer in answers.items()}
        for name in sorted(supplied, key=lambda name: supplied[name]["nothing"]):
            earlier, found = self._earlier[name], judged.get(name, Judgement(None))
            finishes = found.relation in ("completes", "ends") and found.chance >= SURE_CHANGE
            only_a_figure = found.relation == "replaces" and numbers(later.quote) and not telling(later.text)
            if only_a_figure or supplied[name]["detail"] >= MIN_SUPPLIED:
                yield name, f"earlier: {earlier.text.partition(' [earlier: ')[0].removesuffix('.')}"
                return
            if (finishes or supplied[name]["name"] >= MIN_SUPPLIED) and said.isdisjoint(content_stems(earlier.about)):
                yield name, earlier.about
                return
        if project and said.isdisjoint(content_stems(project)) and (members := self._members(project)):
            yield members[0].id, project
