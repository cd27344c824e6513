"""Trains the embedded engine and writes its weights into the package: `python training/train.py MEMORA_FOLDER`."""

import argparse
import gzip
import json
import random
import re
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import markup
import memora
import numpy as np
import torch
from markup import Example, Pair
from network import Base, Export, Network
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from variation import Variation, mirrored

from examples import Lesson, message_lesson, pair_lesson
from nightfold.encoder import TOKENIZER, load_encoder, locate
from nightfold.engines.embedded import screen
from nightfold.engines.embedded.inputs import COLUMNS, Inputs
from nightfold.reconcile.digest import sentences

HERE = Path(__file__).resolve().parent
WEIGHTS = HERE.parent / "nightfold" / "engines" / "embedded" / "data"
BATCH_TOKENS, RATE = 900, 1.5e-3
HEAD_WEIGHTS = {
    "extent": 2,
    "about": 2,
    "who": 1.5,
    "referent": 1,
    "label": 1,
    "topic": 0.4,
    "answer": 0.3,
    "verdict": 12,
}
MISSED = {"user": 0.002, "assistant": 0.03}  # the share of claims that the screen may pass over
WRITTEN_BLANKS = 0.2  # their weight in the screen: they are written to look like claims, and are the network's to tell


def written() -> tuple[list[Example], list[Pair]]:
    faults: list[str] = []
    found = [item for path in sorted(HERE.glob("text/*/*.txt")) for item in markup.read(path, faults)]
    if faults:
        raise SystemExit("\n".join(faults))
    return [item for item in found if isinstance(item, Example)], [item for item in found if isinstance(item, Pair)]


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


def batches(lessons: list[Lesson], chance: random.Random) -> Iterator[tuple[torch.Tensor, ...]]:
    """Lessons of like length together, so that little is padding."""
    lessons.sort(key=lambda lesson: len(lesson.right) + 3 * chance.random())
    groups: list[list[Lesson]] = [[]]
    for lesson in lessons:
        groups += [[]] * ((len(groups[-1]) + 1) * len(lesson.right) > BATCH_TOKENS)
        groups[-1].append(lesson)
    for group in chance.sample(groups, len(groups)):
        columns = [(lesson.shown.ids, lesson.shown.features, lesson.right) for lesson in group]
        yield tuple(
            torch.nn.utils.rnn.pad_sequence(list(map(torch.tensor, c)), batch_first=True)
            for c in zip(*columns, strict=True)
        )


def losses(scores: torch.Tensor, right: torch.Tensor) -> dict[str, torch.Tensor]:
    """For each head, the negative log of the probability that it gives to whichever classes are right."""
    found = {}
    for head, columns in COLUMNS.items():
        taught = right[..., columns].any(-1)
        odds = scores[..., columns][taught].log_softmax(-1)
        wrong = -odds.masked_fill(~right[..., columns][taught], -1e4).logsumexp(-1)
        found[head] = (0.98 * wrong - 0.02 * odds.mean(-1)).sum() / BATCH_TOKENS
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("memora", type=Path, help="the folder with Memora's weekly/ and quarterly/ archives")
    parser.add_argument("--epochs", type=int, default=10)
    parser.add_argument("--out", type=Path, default=WEIGHTS)
    args = parser.parse_args()
    args.out.mkdir(exist_ok=True)
    chance = random.Random(0)
    torch.manual_seed(0)
    examples, pairs = written()
    claims, blanks, task_pairs = memora.read(args.memora, chance)
    print(f"{len(examples)} messages, {len(pairs)} pairs; Memora: {len(claims)}, {len(blanks)}, {len(task_pairs)}")
    train_screen(examples, [*claims, *blanks], args.out)

    encoder = load_encoder()
    inputs, network = Inputs(encoder.tokenizer), Network(Base(encoder.model))
    optimiser = torch.optim.AdamW(network.parameters(), RATE, weight_decay=0.0, fused=True)
    variation = Variation(examples, chance)
    # The screen passes over most small talk, so the network learns mostly from what is left.
    passes = screen.Screen(args.out).passes
    personal = [
        e
        for e in blanks
        if len(e.text) < 260 and any(passes(s, "assistant" if e.assistant else "user") for s in sentences(e.text))
    ]
    rest = [e for e in blanks if len(e.text) < 200 and re.search(r"\b(?:I|[Mm]y|[Ww]e)\b", e.text)]
    amounts = [e for e in claims if e.claims[0].label == "measure"]
    others = [e for e in claims if e.claims[0].label != "measure"]
    start = time.monotonic()
    for epoch in range(args.epochs):
        borrowed = [
            *chance.sample(others, 2000),
            *chance.sample(amounts, 400),
            *chance.sample(personal, 2000),
            *chance.sample(rest, 500),
        ]
        lessons = [
            message_lesson(inputs, variation.roughened(e)) for e in [*examples, *borrowed, *variation.compounds(2500)]
        ]
        both = [
            (chance.random() < 0.3 and mirrored(pair)) or pair for pair in chance.sample(pairs, len(pairs) * 3 // 4)
        ]
        both += [
            turned for pair in pairs if pair.verdict == "ends" and chance.random() < 0.1 and (turned := mirrored(pair))
        ]
        lessons += [
            pair_lesson(inputs, pair)
            for pair in [*both, *variation.pairs(700), *variation.strangers(2200), *chance.sample(task_pairs, 1200)]
        ]
        steps, totals = list(batches(lessons, chance)), Counter[str]()
        for n, (ids, features, right) in enumerate(steps):
            done = (epoch + n / len(steps)) / args.epochs
            optimiser.param_groups[0]["lr"] = RATE * min(done / 0.03 + 0.01, 1.0, (1 - done) / 0.7)
            found = losses(network(ids, features), right)
            torch.stack([HEAD_WEIGHTS[head] * loss for head, loss in found.items()]).sum().backward()  # type: ignore[no-untyped-call]
            torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
            optimiser.step()
            optimiser.zero_grad()
            totals.update({head: round(loss.item() * BATCH_TOKENS) for head, loss in found.items()})
        Export(network).save(args.out / "reader.onnx")
        print(f"epoch {epoch + 1}, {time.monotonic() - start:.0f} s, losses {dict(totals)}", flush=True)


if __name__ == "__main__":
    main()
