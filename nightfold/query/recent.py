"""What the user has said since the last run, sentence by sentence. No engine has read it, so it is only quoted."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice

from nightfold.language.sentences import sentences, shorten
from nightfold.language.structure import surely_own
from nightfold.model import FORGOTTEN, Message
from nightfold.query.view import View
from nightfold.reconcile.digest import only_chatter
from nightfold.reconcile.safety import tells_of_health

MOST_READ, MOST_SENTENCES = 4000, 12  # characters and sentences of a message
MAX_WHOLE_CHARS = 300  # a passage this short is quoted whole, so that its sentences keep their setting

_FIRST_PERSON = re.compile(r"\b(?:i|im|my|we|our)\b", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Sentence:
    text: str
    quote: str  # what is shown for it
    personal: bool
    vital: bool


Said = tuple[Message, Sentence]


@lru_cache(maxsize=4096)
def _sentences(text: str) -> list[Sentence]:
    def read() -> Iterator[Sentence]:
        for passage in surely_own(text):
            for n, sentence in enumerate(sentences(passage)):
                personal = bool(_FIRST_PERSON.search(sentence))
                if FORGOTTEN not in sentence and (personal or not (sentence.endswith("?") or only_chatter(sentence))):
                    excerpt = f"{shorten(passage, 60)} … {sentence}" if n else sentence
                    quote = passage if len(passage) <= MAX_WHOLE_CHARS else excerpt
                    yield Sentence(sentence, quote, personal, personal and tells_of_health(sentence, "general"))

    return list(islice(read(), MOST_SENTENCES))


def recently_said(view: View) -> list[Said]:
    """Newest first, and each wording once."""
    found: dict[str, Said] = {}
    for message in view.unconsolidated:
        for sentence in _sentences(message.text[:MOST_READ]):
            found.setdefault(sentence.text, (message, sentence))
    return list(found.values())
