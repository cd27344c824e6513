"""What the models are shown of each candidate. They read a fixed number of tokens, which bounds a search's time."""

from collections.abc import Iterator, Sequence

from nightfold.language.vocabulary import TOPICS
from nightfold.model import Fact, Message, Observation
from nightfold.query.search.cache import SearchIndex
from nightfold.query.search.query import Query
from nightfold.query.search.reranker import Reranker
from nightfold.query.search.signals import MAX_REPLY_DISTANCE, Candidates
from nightfold.query.search.transcript import BEFORE

RERANKER_TOKENS = 2000
CALL_TOKENS = 4  # a call to a model takes as long as this many more tokens
MAX_QUERY_TOKENS, MAX_PASSAGE_TOKENS = 48, 96
MAX_PASSAGE_CHARS, MAX_LEAD_IN_CHARS = 300, 120
MAX_SHORT_REPLY_CHARS = 60  # a reply this short means little without its question
READ_BATCH = 40
_KINDS = {"like": "Likes", "dislike": "Dislikes", "task": "Todo list"}


class Passages:
    """Candidates are given by number, the most promising first."""

    def __init__(self, query: Query, candidates: Candidates, search_index: SearchIndex) -> None:
        self._query, self._candidates, self._search_index = query, candidates, search_index

    def to_encode(self, messages: Sequence[int], tokens: int) -> dict[int, str]:
        """The texts of as many of these as fit in `tokens`."""
        texts, tokenizer = {}, self._search_index.encoder.tokenizer
        for n, message, lead_in in self._read(messages):
            if not message:
                continue
            text = self._query.excerpt(message.text, MAX_PASSAGE_CHARS)
            if lead_in.endswith("?") and len(text) < MAX_SHORT_REPLY_CHARS:
                text = with_lead_in(text, lead_in)
            tokens -= len(tokenizer.encode(text, padding=None).ids) + CALL_TOKENS
            if tokens < 0:
                break
            texts[n] = text
        return texts

    def rerank(self, numbers: Sequence[int], reranker: Reranker) -> dict[int, float]:
        """The logits of as many of these facts and messages as fit in RERANKER_TOKENS."""
        question = reranker.tokenize(self._query.question, MAX_QUERY_TOKENS)
        logits, tokens = {}, RERANKER_TOKENS
        for n, message, lead_in in self._read(numbers):
            if fact := self._search_index.fact_index.fact(self._candidates.entries[n]):
                passage = reranker.tokenize(self._labelled(fact, message), MAX_PASSAGE_TOKENS)
            elif message:
                passage = reranker.tokenize(self._with_lead_in(message, lead_in), MAX_PASSAGE_TOKENS)
            else:
                continue
            tokens -= len(question) + len(passage) + CALL_TOKENS
            if tokens < 0:
                break
            logits[n] = reranker.score(question, passage)
        return logits

    def _read(self, numbers: Sequence[int]) -> Iterator[tuple[int, Message | None, str]]:
        """Each candidate, its message, and what was said since the message that it replies to, or else just before.

        A caller that stops early spares reading the rest.
        """
        candidates = self._candidates
        for start in range(0, len(numbers), READ_BATCH):
            batch = list(numbers[start : start + READ_BATCH])
            windows = self._search_index.transcript.windows(candidates.places[batch])
            rows = windows[BEFORE - MAX_REPLY_DISTANCE : BEFORE + 1].T.tolist()
            messages = self._search_index.messages([place for row in rows for place in row])
            for n, (*earlier, own) in zip(batch, rows, strict=True):
                first = min(candidates.replies_to[n], earlier[-1])
                lead_in = " ".join(messages[place].text for place in earlier if place >= first and place in messages)
                yield n, messages.get(own), lead_in

    def _labelled(self, fact: Fact, message: Message | None) -> str:
        relation = self._search_index.relatives.described(fact.subject)
        return labelled(fact, fact.workstream, relation, message.speaker if message else "")

    def _with_lead_in(self, message: Message, lead_in: str) -> str:
        """The assistant's message needs none, as it restates what it replies to."""
        text = self._query.excerpt(message.text, MAX_PASSAGE_CHARS)
        return with_lead_in(text, "" if message.role == "assistant" else lead_in, message.speaker)


def labelled(said: Fact | Observation, project: str | None, relation: str | None, speaker: str = "") -> str:
    """A fact, after what memory knows of it and its words may leave out."""
    topic = TOPICS[said.topic].title if said.topic in TOPICS and said.topic != "general" else ""
    labels = [speaker, project, topic, relation, _KINDS.get(said.stance or said.kind)]
    return ": ".join([*(label for label in labels if label and label not in said.text), said.text])


def with_lead_in(text: str, lead_in: str, speaker: str = "") -> str:
    lead_in = _last_words(lead_in, min(MAX_LEAD_IN_CHARS, MAX_PASSAGE_CHARS - len(text)))
    return f"{lead_in} {speaker}: {text}" if speaker else f"{lead_in} {text}"


def _last_words(text: str, length: int) -> str:
    return text if len(text) <= length else text[len(text) - length :].partition(" ")[2]
