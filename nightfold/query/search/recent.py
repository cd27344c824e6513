"""Finds, in what the user has said since the last run, the sentences that bear on a request."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from nightfold.encoder import Encoder
from nightfold.query.recent import Said
from nightfold.query.search.meaning import Meanings
from nightfold.query.search.terms import Floats, terms, unit, vectors

MAX_ENCODED = 16  # the most promising sentences; encoding is what takes time
MIN_SCORE, STATIC_WEIGHT = 0.35, 0.4
PERSONAL, VITAL = 0.12, 0.05  # added to the score of what users say of themselves, and of their health


@lru_cache(maxsize=1 << 13)
def _static_vector(text: str) -> Floats:
    return unit(vectors(terms(text)).sum(axis=0))


def bearing_on(request: str, said: Sequence[Said], encoder: Encoder) -> list[Said]:
    """Best first, and of equals the newest. The request itself may have been logged already, and is left out."""
    if not (said := [(message, sentence) for message, sentence in said if sentence.text not in request]):
        return []
    texts = [sentence.text for _, sentence in said]
    priors = np.array([PERSONAL * sentence.personal + VITAL * sentence.vital for _, sentence in said])
    static_cosines = np.array([_static_vector(text) for text in texts]) @ _static_vector(request)
    chosen = np.sort(np.argsort(-(static_cosines + priors), kind="stable")[:MAX_ENCODED])
    similarity = Meanings.of([texts[n] for n in chosen], encoder).compare(Meanings.of([request], encoder)).similarity
    scores = similarity + STATIC_WEIGHT * static_cosines[chosen] + priors[chosen]
    return [said[chosen[n]] for n in np.argsort(-scores, kind="stable") if scores[n] > MIN_SCORE]
