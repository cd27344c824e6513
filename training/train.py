"""Trains the embedded engine and writes its weights into the package: `python training/train.py DATA`."""

import argparse
import random
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import torch
from corpus import Corpus
from network import Network
from safetensors.torch import load_file, save_file
from screening import train_screen
from torch import Tensor

from examples import Lesson
from nightfold.engines.embedded.deberta import Deberta
from nightfold.engines.embedded.inputs import CLASSES, COLUMNS, OUTPUTS, POINTER_WIDTH, Inputs
from nightfold.engines.embedded.network import LEARNED

WEIGHTS = Path(__file__).resolve().parent.parent / "nightfold" / "engines" / "embedded" / "data"
BATCH_TOKENS, ROUNDS, THREADS = 896, 6, 2
HEAD_RATE, ADAPTER_RATE, OTHER_RATE, WARM_UP_STEPS = 2e-3, 1.5e-3, 4e-4, 40
LOSS_WEIGHTS = {
    "early": 1,
    "extent": 2,
    "about": 2,
    "who": 1.5,
    "voice": 0.7,
    "vague": 1.5,
    "label": 1,
    "topic": 0.9,
    "answer": 0.3,
    "weight": 0.4,
    "project": 1.5,
    "covers": 1,
    "verdict": 14,
    "supplies": 5,
    "belongs": 10,
    "pointers": 3,
}


def batches(lessons: list[Lesson], chance: random.Random) -> list[list[Lesson]]:
    """Lessons of like length together, so that little is padding."""
    groups: list[list[Lesson]] = []
    for lesson in sorted(lessons, key=lambda lesson: len(lesson.right) + 2 * chance.random()):
        if not groups or (len(groups[-1]) + 1) * len(lesson.right) > BATCH_TOKENS:
            groups.append([])
        groups[-1].append(lesson)
    return chance.sample(groups, len(groups))


def _pointers(scores: Tensor, ids: Tensor, batch: Sequence[Lesson]) -> tuple[Tensor, Tensor]:
    taught = [(n, *pointer) for n, lesson in enumerate(batch) for pointer in lesson.pointers]
    rows, tokens, kinds = (torch.tensor([pointer[k] for pointer in taught], dtype=torch.long) for k in range(3))
    right = torch.zeros(len(taught), 2, ids.shape[1], dtype=torch.bool)
    for n, (*_, firsts, lasts) in enumerate(taught):
        right[n, 0, firsts], right[n, 1, lasts] = True, True
    vectors = scores[..., CLASSES:OUTPUTS].unflatten(-1, (-1, 2, POINTER_WIDTH))
    products = torch.einsum("qew,qkew->qek", vectors[rows, tokens, kinds], vectors[:, :, -1][rows])
    return products.masked_fill(ids[rows, None] == 0, -30).flatten(0, 1), right.flatten(0, 1)


def answers(network: Network, batch: Sequence[Lesson]) -> Iterator[tuple[str, Tensor, Tensor]]:
    """For each head, a row wherever it is taught: the log probabilities of its classes, and which are right."""
    columns = zip(*((lesson.shown.ids, lesson.shown.features, lesson.right) for lesson in batch), strict=True)
    ids, features, right = (torch.nn.utils.rnn.pad_sequence(list(map(torch.tensor, c)), True) for c in columns)
    scores = network(ids, features)
    for head, place in COLUMNS.items():
        taught = right[..., place].any(-1)
        yield head, scores[..., place][taught].log_softmax(-1), right[..., place][taught]
    extent = right[..., COLUMNS["extent"]]
    taught, inside = extent.any(-1), torch.stack([extent[..., 0], extent[..., 1:].any(-1)], -1)
    yield "early", torch.nn.functional.pad(scores[..., OUTPUTS:][taught], (1, 0)).log_softmax(-1), inside[taught]
    products, targets = _pointers(scores, ids, batch)
    yield "pointers", products.log_softmax(-1), targets


def loss(head: str, chances: Tensor, right: Tensor) -> Tensor:
    """The negative log of the probability that it gives to whichever classes are right, smoothed a little."""
    wrong = -chances.masked_fill(~right, -1e4).logsumexp(-1)
    smoothed = wrong if head == "pointers" else 0.99 * wrong - 0.01 * chances.mean(-1)
    return LOSS_WEIGHTS[head] * smoothed.sum() / BATCH_TOKENS


@torch.no_grad()
def report(network: Network, lessons: list[Lesson]) -> str:
    """Each head's F1 over all its classes but the first, which is its usual answer."""
    hits, total = Counter[str](), Counter[str]()
    for batch in batches(lessons, random.Random(0)):
        for head, chances, right in answers(network, batch):
            chosen = chances.argmax(-1)
            hits[head] += 2 * int((right.gather(1, chosen[:, None])[:, 0] & (chosen > 0)).sum())
            total[head] += int((chosen > 0).sum() + (~right[:, 0]).sum())
    return ", ".join(f"{head} {100 * hits[head] / total[head]:.1f}" for head in total if total[head])


def _gradients(network: Network, batch: list[Lesson]) -> tuple[float, Sequence[Tensor]]:
    error = torch.stack([loss(*answer) for answer in answers(network, batch)]).sum()
    return error.item(), torch.autograd.grad(error, list(network.parameters()))


def fit(network: Network, draw: Callable[[int], list[Lesson]], rounds: int, done: int) -> Iterator[str]:
    """Yields a line after each round. A step learns from two batches, which two threads work out side by side."""
    adapters, heads, others = network.groups()
    optimisers = [
        torch.optim.Muon(adapters, ADAPTER_RATE, weight_decay=0, momentum=0.9, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(heads, HEAD_RATE, (0.9, 0.98), weight_decay=0, fused=True),
        torch.optim.AdamW(others, OTHER_RATE, (0.9, 0.98), weight_decay=0, fused=True),
    ]
    chance, start = random.Random(0), time.monotonic()
    with ThreadPoolExecutor(THREADS) as pool:
        for number in range(done, rounds):
            drawn, total = batches(draw(number), chance), 0.0
            steps = list(zip(drawn[::2], drawn[1::2], strict=False))
            for n, step in enumerate(steps):
                (error, first), (_, second) = pool.map(partial(_gradients, network), step)
                for parameter, one, other in zip(network.parameters(), first, second, strict=True):
                    parameter.grad = one + other
                torch.nn.utils.clip_grad_norm_(network.parameters(), 2.0)
                decay = min(1.0, (1 - (number + n / len(steps)) / rounds) / 0.8)
                warmth = 1.0 if number > done else min(1.0, (n + 1) / WARM_UP_STEPS)
                for optimiser in optimisers:
                    optimiser.param_groups[0]["lr"] = optimiser.defaults["lr"] * decay * warmth
                    optimiser.step()
                total += error / len(steps)
            yield f"round {number + 1}: {len(steps)} steps, {time.monotonic() - start:.0f} s, loss {total:.3f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with memora/ and unlabelled/; see README.md")
    parser.add_argument("--rounds", type=int, default=ROUNDS)
    parser.add_argument("--out", type=Path, default=WEIGHTS)
    parser.add_argument("--resume", type=int, default=0, metavar="ROUND", help="go on from the weights of this round")
    args = parser.parse_args()
    args.out.mkdir(exist_ok=True)
    torch.manual_seed(0)
    torch.set_num_threads(1)
    encoder, corpus = Deberta(None), Corpus(args.data)
    inputs, network = Inputs(encoder.tokenizer()), Network(encoder)
    unseen = corpus.unseen(inputs)
    if args.resume:
        saved = load_file(args.out / LEARNED)
        for name, tensor in network.learned().items():
            tensor.copy_(saved[name])
    for line in fit(network, partial(corpus.round, inputs), args.rounds, args.resume):
        save_file({name: tensor.half() for name, tensor in network.learned().items()}, args.out / LEARNED)
        print(line, report(network, unseen), flush=True)
    train_screen([*corpus.lines, *corpus.talk], [*corpus.real, *corpus.memora_claims, *corpus.memora_blanks], args.out)


if __name__ == "__main__":
    main()
