"""Fits the screen, which spares the network what is plainly no claim."""

import gzip
import json
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from markup import Example
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_predict

from nightfold.encoder import TOKENIZER, locate
from nightfold.engines.embedded import screen
from nightfold.language.sentences import sentences

MISSED = {"user": 0.002, "assistant": 0.02}  # the share of claims that the screen may pass over
WRITTEN_BLANKS = 0.2  # their weight: they are written to look like claims, and are the network's to tell


def train_screen(own: Sequence[Example], borrowed: Sequence[Example], out: Path) -> None:
    saved: dict[str, dict[str, object]] = {"weights": {}, "floors": {}}
    for speaker, missed in MISSED.items():
        said: dict[str, tuple[bool, float]] = {}
        for weight, group in ((1.0, borrowed), (WRITTEN_BLANKS, own)):
            for example in (e for e in group if e.assistant == (speaker == "assistant")):
                for sentence in sentences(example.text):
                    at = example.text.find(sentence)
                    claims = [c for c in example.claims if at <= c.parts["about"][0] < at + len(sentence)]
                    if (claims or not example.weak) and not any(claim.answer for claim in claims):
                        said[sentence] = bool(claims), 1.0 if claims or example.assistant else weight
        counter = CountVectorizer(analyzer=screen.features, min_df=2)
        counts, (claimed, heed) = counter.fit_transform(said), map(np.array, zip(*said.values(), strict=True))
        model = LogisticRegression(class_weight="balanced", max_iter=300, solver="liblinear", random_state=0)
        folds, weighted = StratifiedKFold(shuffle=True, random_state=0), {"sample_weight": heed}
        unseen = cross_val_predict(model, counts, claimed, cv=folds, method="decision_function", params=weighted)
        floor = np.quantile(unseen[claimed], missed)
        model.fit(counts, claimed, **weighted)
        weights = zip(counter.get_feature_names_out(), np.rint(model.coef_[0] * 20).astype(int).tolist(), strict=True)
        saved["weights"][speaker] = {feature: weight for feature, weight in weights if weight}
        saved["floors"][speaker] = int((floor - model.intercept_[0]) * 20)
        print(f"screen, {speaker}: passes {np.mean(unseen[~claimed] >= floor):.1%} of sentences without a claim")
    words = Counter(word for example in [*own, *borrowed] for word in set(screen.words_of(example.text)))
    vocabulary = json.loads(locate(TOKENIZER, None).read_bytes())["model"]["vocab"]
    words.update(
        {word: 8 for word in vocabulary if len(word) > 4 and word.isalpha()}
    )  # the encoder's whole words are English
    english = sorted(word for word, count in words.items() if count >= 8 and word.isascii())
    (out / screen.FILE).write_bytes(
        gzip.compress(json.dumps({**saved, "english": english}, separators=(",", ":")).encode(), mtime=0)
    )
