"""Observes and reconciles by asking a model. What does not fit in one request is asked in halves."""

from collections.abc import Iterator, Sequence

from nightfold.engines import Meter, Reading
from nightfold.engines.openai import reconciling, transcript
from nightfold.engines.openai.claims import Claim, Quotable
from nightfold.engines.openai.client import Client
from nightfold.engines.openai.faults import TooLongError
from nightfold.engines.openai.prompts import Answer
from nightfold.engines.openai.transcript import Talk
from nightfold.errors import AnswerError
from nightfold.model import Episode, Observation, Resolution
from nightfold.reconcile.working_set import WorkingSet
from nightfold.settings import Settings


class OpenAIEngine:
    free = False

    def __init__(self, settings: Settings, unattended: bool = False) -> None:
        self.name, self._client = settings.engine_name, Client(settings, unattended)
        self.concurrency = 3 * settings.concurrency  # so that the requests go on while some users fold and commit

    def observe(self, episodes: Sequence[Episode], meter: Meter) -> Iterator[Reading]:
        for talks in transcript.pack(episodes):
            yield from self._read(talks, meter)

    def _read(self, talks: Sequence[Talk], meter: Meter) -> Iterator[Reading]:
        asked = [talk for talk in talks if talk.shown]
        try:
            answer = self._client.ask(transcript.prompt_for(asked), Answer, meter) if asked else Answer([])
        except TooLongError:
            yield from self._read_halves(talks, meter)
            return
        lines = [Claim.parse(fields) for fields in answer.fields()]
        observations: list[Observation] = []
        quotable, skipped = Quotable(self.name), []
        for talk in asked:
            numbers = quotable.turn_to(talk)
            if claims := [claim for claim in lines if claim and claim.line in numbers]:
                observations += quotable.observations(claims)
            else:
                skipped.append(talk)
        rejected = sum(not claim or claim.kind != "summary" or bool(claim.text) for claim in lines) - len(observations)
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

    def reconcile(self, working_set: WorkingSet, meter: Meter) -> list[Resolution]:
        if (settled := reconciling.without_a_model(working_set)) is not None:
            return settled
        try:
            answer = self._client.ask(reconciling.prompt_for(working_set), Answer, meter)
        except TooLongError:
            if not (parts := reconciling.smaller(working_set)):
                raise
            return [resolution for part in parts for resolution in self.reconcile(part, meter)]
        return list(reconciling.resolutions(answer, working_set))
