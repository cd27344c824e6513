"""Fits the weights of the engine's signals, and writes them into the package: `python training/weighing.py`.

The pipeline runs on the lives that the network never learned from, and each comparison is set beside their labels.
"""

import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime, time, timedelta
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
from corpus import is_kept_out, read_text
from markup import RETIRING, Life, Marked
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score
from sklearn.model_selection import cross_val_predict

from examples import as_message
from nightfold import Admin, Memory
from nightfold.engines.embedded import engine
from nightfold.engines.embedded.network import Network
from nightfold.engines.embedded.reconciling import Reconciler
from nightfold.engines.embedded.signals import WEIGHTS, WEIGHTS_FILE, Signals
from nightfold.log import Line
from nightfold.model import Observation
from nightfold.reconcile.working_set import WorkingSet

HEADING = "# The weight of each signal in signals.py. training/weighing.py fits them.\n"
Cases = dict[str, list[tuple[Signals, bool]]]  # for each question


class Labels:
    """Of one life, as they apply to what the engine observed in it."""

    def __init__(self, life: Life) -> None:
        self._messages = {str(example.line): example for example in life.messages}
        self._claims = {claim.number: claim for example in life.messages for claim in example.claims}
        self.projects: dict[str, Counter[str]] = defaultdict(Counter)  # of the members of each of the engine's

    def of(self, o: Observation) -> list[Marked]:
        example = self._messages[o.sources[0].message]
        start = example.text.find(o.quote)
        middle, end = start + len(o.quote) // 2, start + len(o.quote)
        return [c for c in example.claims if c.span[0] <= middle < c.span[1] or start <= sum(c.span) // 2 < end]

    def is_change(self, earlier: Observation, later: Observation) -> bool | None:
        """None where the labels do not say: the earlier one is no claim, no longer held, or is linked otherwise."""
        old, new = self.of(earlier), self.of(later)
        same = {c.number for c in old} | {n for c in old for link, n in c.links if link == "repeats"}
        if links := {link for claim in new for link, number in claim.links if number in same}:
            return not links.isdisjoint(RETIRING) or None
        before = [claim for claim in self._claims.values() if not new or claim.number < new[0].number]
        retired = any(link in RETIRING and number in same for claim in before for link, number in claim.links)
        return None if retired or not old else False


class Recorder(Reconciler):
    def __init__(self, labels: Labels, cases: Cases, network: Network, working_set: WorkingSet) -> None:
        super().__init__(network, working_set)
        self._labels, self._cases = labels, cases

    def changes(self, later: Observation, statements: dict[str, Signals]) -> dict[str, float]:
        if later.workstream:
            self._labels.projects[later.workstream].update(c.project for c in self._labels.of(later) if c.project)
        for name, signals in statements.items():
            if later.kind != "forget" and (right := self._labels.is_change(self._earlier[name], later)) is not None:
                self._cases["change"].append((signals, right))
        return super().changes(later, statements)

    def belonging(self, later: Observation, projects: dict[str, Signals]) -> dict[str, float]:
        own = {claim.project for claim in self._labels.of(later)}
        for name, signals in projects.items() if own else ():
            usual = self._labels.projects[name].most_common(1)
            self._cases["belonging"].append((signals, bool(usual) and usual[0][0] in own))
        return super().belonging(later, projects)


def _lines(life: Life) -> Iterator[Line]:
    for conversation in life.conversations:
        for example in conversation.messages:
            said = as_message(
                example, datetime.combine(conversation.day, time(), UTC) + timedelta(minutes=example.line)
            )
            fields = {name: getattr(said, name) for name in ("time", "role", "speaker", "text")}
            yield Line(conversation=str(conversation.messages[0].line), id=str(example.line), **fields)


def comparisons(lives: list[Life]) -> Cases:
    cases: Cases = defaultdict(list)
    for life in lives:
        recorder = partial(Recorder, Labels(life), cases)
        with tempfile.TemporaryDirectory() as home, patch.object(engine, "Reconciler", recorder):
            Memory("life", home, create=True).add(_lines(life))
            Admin(home).consolidate()
    return cases


def fit(question: str, cases: list[tuple[Signals, bool]]) -> str:
    names, right = list(cases[0][0]), np.array([right for _, right in cases])
    table, model = np.array([list(signals.values()) for signals, _ in cases], float), LogisticRegression(max_iter=1000)
    unseen = cross_val_predict(model, table, right, method="decision_function")
    alone, weighed = (average_precision_score(right, s) for s in (table[:, names.index("network")], unseen))
    model.fit(table, right)
    weights = np.round([*model.intercept_, *model.coef_[0]], 2).tolist()
    WEIGHTS[question] = dict(zip(["base", *names], weights, strict=True))
    return f"{question}: {right.sum()} of {len(right)}; average precision {alone:.3f} alone, {weighed:.3f} weighed"


def main() -> None:
    lives = [life for life in read_text() if isinstance(life, Life) and is_kept_out(life)]
    for question, cases in comparisons(lives).items():
        print(fit(question, cases))
    tables = (f"\n[{q}]\n" + "".join(f"{n} = {w}\n" for n, w in weights.items()) for q, weights in WEIGHTS.items())
    Path(str(WEIGHTS_FILE)).write_text(HEADING + "".join(tables), "utf-8")


if __name__ == "__main__":
    main()
