"""Teaches the reranker the lives' questions, and writes its adapters into the package: `python training/reranking.py`.

The published model learned from web search, where a question shares words with its answer. Those about a life
seldom do.
"""

import argparse
import random
from collections.abc import Iterator, Sequence
from itertools import filterfalse
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from comparisons import claims_of
from corpus import is_kept_out, read_text
from markup import RETIRING, Life
from network import ROWS, Adapted, Block, Norm
from safetensors.torch import save_file
from torch import Tensor, nn
from torch.nn import functional

from nightfold.encoder import load_encoder, stack
from nightfold.query.search import reranker
from nightfold.query.search.passages import MAX_PASSAGE_TOKENS, MAX_QUERY_TOKENS, labelled, with_lead_in

WEIGHTS = Path(__file__).resolve().parent.parent / "nightfold" / "data"
RANK, RATE, ROUNDS, QUESTIONS_A_STEP = 16, 6e-4, 1, 4
NEAREST, SHOWN = 24, 8  # of the passages that do not answer a question: those drawn from, and those in one lesson
ANCHOR = 0.01  # the loss for the square of a logit's distance from the published model's, which search's floors assume
KEPT = 0.75  # of the way from the published weights to the learned ones, which rank long messages worse


class Question(NamedTuple):
    text: str
    right: list[str]
    wrong: list[str]  # the nearest first


def questions(life: Life) -> Iterator[Question]:
    """Passages are facts and messages, as search shows them. Code orders what no longer holds, so that is left out."""
    claims = list(claims_of(life))
    retired = {number for said in claims for link, number in said.marked.links if link in RETIRING}
    passages: dict[str, set[int]] = {}  # with the numbers of their claims
    for said in claims:
        o, marked = said.versions[0], said.marked
        same = {marked.number, *(number for link, number in marked.links if link == "repeats")}
        passages[labelled(o, marked.project * (marked.number % 3 > 0), o.relation)] = same
        passages.setdefault(with_lead_in(said.message, said.before), set()).update(same)
    passages |= {e.text: set() for e in life.messages if not (e.claims or e.assistant)}
    texts, encode = [text for text, numbers in passages.items() if not numbers & retired], load_encoder().encode
    vectors = stack(encode(text).tobytes() for text in texts)
    for question, answers in life.questions.items():
        nearest = [texts[n] for n in np.argsort(-vectors @ encode(question))]
        if right := [text for text in texts if not passages[text].isdisjoint(answers)]:
            yield Question(question, right, [text for text in nearest if text not in right][:NEAREST])


class Layer(Block):
    def __init__(self, published: dict[str, Tensor], layer: str) -> None:
        super().__init__(published, layer, [f"attention.self.{part}" for part in ("query", "key", "value")], RANK)

    def forward(self, x: Tensor, present: Tensor) -> Tensor:
        batch, length = present.shape
        split = self.project(x)[: batch * length].view(batch, length, 3, reranker.ATTENTION_HEADS, -1)
        query, key, value = split.permute(2, 0, 3, 1, 4).float()
        attended = functional.scaled_dot_product_attention(query, key, value, present[:, None, None])
        return self.after_attention(x, attended.transpose(1, 2).reshape(batch * length, -1))


def _moderated(name: str, learned: Tensor, published: dict[str, Tensor]) -> Tensor:
    start = published.get(name, torch.zeros_like(learned))
    return learned if name.endswith(".down") else start.lerp(learned, KEPT)


class Network(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.reranker = reranker.Reranker(None)
        self.published = {name: torch.tensor(array) for name, array in reranker.published(None)[0].items()}
        self.embedded = Norm(self.published, "bert.embeddings")
        self.layers: Any = nn.ModuleList(Layer(self.published, layer) for layer in reranker.LAYERS)

    def learned(self) -> dict[str, Tensor]:
        modules = (module for module in self.modules() if isinstance(module, Adapted | Norm))
        learned = {name: tensor.detach() for module in modules for name, tensor in module.learned()}
        return {name: _moderated(name, tensor, self.published).half() for name, tensor in learned.items()}

    def forward(self, question: str, passages: Sequence[str]) -> Tensor:
        query = self.reranker.tokenize(question, MAX_QUERY_TOKENS)
        texts = (self.reranker.tokenize(passage, MAX_PASSAGE_TOKENS) for passage in passages)
        rows = nn.utils.rnn.pad_sequence([torch.tensor(self.reranker.embed(query, text)) for text in texts], True)
        x = self.embedded(rows).flatten(0, 1)
        x = functional.pad(x, (0, 0, 0, -len(x) % ROWS))
        for layer in self.layers:
            x = layer(x, rows.any(-1))
        first = x[: rows.shape[0] * rows.shape[1] : rows.shape[1]]
        return self._linear("classifier", self._linear("bert.pooler.dense", first).tanh())[:, 0]

    def _linear(self, name: str, x: Tensor) -> Tensor:
        return functional.linear(x, self.published[f"{name}.weight"], self.published[f"{name}.bias"])


@torch.no_grad()
def report(network: Network, unseen: Sequence[Question]) -> str:
    ranks = [int(((s := network(q.text, [q.right[0], *q.wrong])) > s[0]).sum()) for q in unseen]
    return ", ".join(f"in the first {k}: {100 * np.mean(np.array(ranks) < k):.1f}" for k in (1, 3))


def fit(network: Network, taught: list[Question], rounds: int) -> Iterator[None]:
    published, chance, steps = Network(), random.Random(0), rounds * (len(taught) // QUESTIONS_A_STEP)
    optimiser = torch.optim.AdamW(network.parameters(), RATE, weight_decay=0, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, RATE, steps, pct_start=0.1, anneal_strategy="linear")
    for _ in range(rounds):
        for n, question in enumerate(chance.sample(taught, len(taught)), 1):
            passages = [chance.choice(question.right), *chance.sample(question.wrong, SHOWN - 1)]
            with torch.no_grad():
                before = published(question.text, passages)
            logits = network(question.text, passages)
            (ANCHOR * (logits - before).square().mean() - logits.log_softmax(0)[0]).backward()
            if not n % QUESTIONS_A_STEP:
                optimiser.step()
                optimiser.zero_grad()
                schedule.step()
        yield


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=ROUNDS)
    parser.add_argument("--out", type=Path, default=WEIGHTS)
    args = parser.parse_args()
    torch.manual_seed(0)
    lives, network = [life for life in read_text() if isinstance(life, Life) and life.questions], Network()
    unseen, taught = (
        [q for life in some(is_kept_out, lives) for q in questions(life)] for some in (filter, filterfalse)
    )
    print(f"{len(taught)} questions; as published, of {len(unseen)} others", report(network, unseen), flush=True)
    for _ in fit(network, taught, args.rounds):
        save_file(network.learned(), args.out / reranker.LEARNED)
        print(report(network, unseen), flush=True)


if __name__ == "__main__":
    main()
