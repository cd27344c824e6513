"""Observes, judges and briefs by asking a model. What does not fit in one request is asked in halves."""

from collections.abc import Iterator, Sequence

from nightfold.engines import Meter, Pair, Reading, Verdicts
from nightfold.engines.openai import judging, transcript
from nightfold.engines.openai.claims import Evidence
from nightfold.engines.openai.client import Client, TooLongError
from nightfold.engines.openai.guards import is_sound, particulars, refuse_loops, terms
from nightfold.engines.openai.prompts import Briefed, Judged, Observed, Prompt
from nightfold.engines.openai.transcript import Talk
from nightfold.errors import AnswerError
from nightfold.model import USER, Episode, Fact, Observation, Sentence
from nightfold.settings import Settings

PROFILE_LINES = 8


class OpenAIEngine:
    def __init__(self, settings: Settings, unattended: bool = False) -> None:
        self.name, self._client = settings.engine_name, Client(settings, unattended)
        self.concurrency = 3 * settings.concurrency  # so that the requests go on while some users fold and commit

    def observe(self, episodes: Sequence[Episode], meter: Meter) -> Iterator[Reading]:
        for talks in transcript.pack(episodes):
            yield from self._read(talks, meter)

    def _read(self, talks: Sequence[Talk], meter: Meter) -> Iterator[Reading]:
        asked = [talk for talk in talks if talk.shown]
        try:
            answer = self._client.ask(transcript.prompt_for(asked), Observed, meter) if asked else Observed([])
        except TooLongError:
            yield from self._read_halves(talks, meter)
            return
        refuse_loops(conversation.id for conversation in answer.conversations)
        refuse_loops((found.id, claim) for found in answer.conversations for claim in found.claims)
        answers = {found.id: found for found in answer.conversations}
        observations: list[Observation] = []
        rejected, skipped = 0, []
        for number, talk in enumerate(asked, 1):
            if number in answers:
                kept, lost = Evidence(talk, self.name).observations(answers[number])
                observations, rejected = observations + kept, rejected + lost
            else:
                skipped.append(talk)
        if asked and len(skipped) == len(asked):
            raise AnswerError("the model's answer covers none of the conversations")
        read = [line.message for talk in talks if talk not in skipped for line in talk.lines]
        yield Reading(read, observations, rejected)
        if skipped:  # passing over a conversation does not say that it holds nothing
            yield from self._read(skipped, meter)

    def _read_halves(self, talks: Sequence[Talk], meter: Meter) -> Iterator[Reading]:
        middle = len(talks) // 2
        halves = [talks[:middle], talks[middle:]] if middle else [[half] for half in talks[0].halves()]
        if not halves:
            raise AnswerError("even one short message, or its answer, does not fit the model's context")
        readings = (reading for half in halves for reading in self._read(half, meter))
        if middle or len(talks[0].shown) > 1:
            yield from readings
        else:  # a message is saved as read only when all of it is
            parts = list(readings)
            observations = {o.id: o for part in parts for o in part.observations}
            messages = [line.message for line in talks[0].lines]
            yield Reading(messages, list(observations.values()), sum(part.rejected for part in parts))

    def judge(self, pairs: Sequence[Pair], meter: Meter) -> Iterator[Verdicts]:
        plain = {(a.id, b.id): verdict for a, b in pairs if (verdict := judging.settled(a, b))}
        yield plain
        unsettled = [(a, b) for a, b in pairs if (a.id, b.id) not in plain]
        for start in range(0, len(unsettled), judging.PAIRS):
            yield from self._judge(unsettled[start : start + judging.PAIRS], meter)

    def _judge(self, pairs: Sequence[Pair], meter: Meter) -> Iterator[Verdicts]:
        prompt, numbers = judging.prompt_for(pairs)
        try:
            links = self._client.ask(prompt, Judged, meter).links
        except TooLongError:
            if len(pairs) == 1:
                raise
            yield from self._judge(pairs[: len(pairs) // 2], meter)
            yield from self._judge(pairs[len(pairs) // 2 :], meter)
            return
        refuse_loops(links)
        given = {(link.earlier, link.later): link.verdict for link in links}
        yield {(a.id, b.id): given.get((numbers[a.id], numbers[b.id]), "unrelated") for a, b in pairs}

    def brief(self, section: str, facts: Sequence[Fact], meter: Meter) -> Sequence[Sentence]:
        if not facts:
            return ()
        texts = {n: _naming(fact) for n, fact in enumerate(facts, 1)}
        prompt = Prompt("profile", "\n".join([section, *(f"{n} {text}" for n, text in texts.items())]))
        lines = self._client.ask(prompt, Briefed, meter).lines
        refuse_loops(line.text for line in lines)
        written = []
        for line in list(dict.fromkeys(lines))[:PROFILE_LINES]:
            text, rests = " ".join(line.text.split()), sorted(set(line.facts))
            if rests and texts.keys() >= set(rests) and is_sound(text):
                vouched = terms(" ".join(texts[n] for n in rests))
                if all(need & vouched for need in particulars(text)):
                    written.append(Sentence(section, text, tuple(facts[n - 1].id for n in rests)))
        return written


def _naming(fact: Fact) -> str:
    text = " ".join(fact.text.split())
    return text if fact.subject == USER or fact.subject.lower() in text.lower() else f"{fact.subject}: {text}"
