"""`laso.Learner`: LaSO on users' problems, plain or compiled."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import asdict
from functools import partial
from numbers import Integral
from typing import Any, NamedTuple, Self

import numpy as np

from laso import _modelfile
from laso._checks import one_of, whole_number
from laso._compiler.marks import is_decorated
from laso._files import PathLike
from laso._learning.epochs import Epoch, run_epochs
from laso._learning.laso import WHEN
from laso._learning.rules import ALMA, Perceptron, as_rule
from laso._learning.scorers import MAX_HASH_BITS, Example, HashedSpace, ScoredSpace, fixed
from laso._learning.trainees import (
    HashedTrainee,
    Learned,
    LearnOptions,
    Trainee,
    require_kind,
    warn_of,
)
from laso._search.adapter import Problem
from laso._search.api import MAX_NODES, compiles, solve
from laso._search.custom import Enqueue
from laso._search.result import Hypothesis, Result
from laso._search.strategies import BUILT_IN, Strategy, as_strategy


class Learner:
    """Learns weights for a problem's features inside the search that will use them.

    Besides what `laso.search` needs, a problem has `features(state, action)`, a dict of numbers for
    the move from that state, and to be learned from, `is_good(state)`: whether the gold output can
    still be reached. `when` is "laso" (update at every mistake and go on from the gold path),
    "early" (at the first mistake only) or "max-violation" (once, where the mistake is greatest).

    After `fit`, `weights_` maps feature names to averaged weights and `history_` lists the epochs.
    A compiled problem's features are hashed into `2**hash_bits` weights, and `weights_` is then
    their array.
    """

    weights_: Any
    history_: list[Epoch]

    def __init__(
        self,
        strategy: Strategy | Enqueue,
        *,
        update: Perceptron | ALMA | str = "perceptron",
        when: str = "laso",
        epochs: int = 10,
        patience: int | None = 3,
        seed: int = 0,
        max_nodes: int = MAX_NODES,
        hash_bits: int = 22,
    ) -> None:
        self._strategy = as_strategy(strategy)
        self._rule = as_rule(update)
        self._when = one_of("when", when, WHEN)
        self._epochs = whole_number("epochs", epochs)
        self._patience = None if patience is None else whole_number("patience", patience)
        self._seed = whole_number("seed", seed, least=0)
        self._max_nodes = whole_number("max_nodes", max_nodes)
        self._hash_bits = whole_number("hash_bits", hash_bits, most=MAX_HASH_BITS)

    def fit(
        self,
        problems: Iterable[Example],
        dev: Iterable[Example] | None = None,
        *,
        on_epoch: Callable[[Epoch], None] | None = None,
    ) -> Self:
        """Learn from zero weights, skipping problems whose gold output cannot be reached.

        With `dev`, keeps the epoch that solves most of it, and stops after `patience` epochs with
        no gain.
        """
        trainee = self._trainee(list(problems), None if dev is None else list(dev))
        trainee.skip_unreachable()
        self.history_ = run_epochs(
            trainee,
            epochs=self._epochs,
            patience=self._patience,
            seed=self._seed,
            on_epoch=on_epoch,
        )
        self.weights_ = trainee.kept
        warn_of(sorted(trainee.cut_short), f"needed more than max_nodes={self._max_nodes}", 3)
        return self

    def search(
        self,
        problem: Problem,
        strategy: Strategy | Enqueue | None = None,
        *,
        n_best: int = 1,
        max_nodes: int | None = None,
        trace: bool = False,
    ) -> Result[Hypothesis]:
        """`laso.search` with the learned scores added; by default, the search used in training."""
        chosen = self._strategy if strategy is None else as_strategy(strategy)
        budget = self._max_nodes if max_nodes is None else max_nodes
        return solve_with(self._fitted(), problem, chosen, n_best, budget, trace=trace)

    def save(self, path: PathLike) -> None:
        """Feature names must be strings, numbers, None or tuples of these."""
        options = {"when": self._when, "epochs": self._epochs, "patience": self._patience}
        options |= {"seed": self._seed, "max_nodes": self._max_nodes, "hash_bits": self._hash_bits}
        saved = Saved(self._strategy, self._rule, options, self._fitted(), self.history_)
        write(path, saved)

    @classmethod
    def load(cls, path: PathLike, strategy: Strategy | Enqueue | None = None) -> Self:
        """An enqueue function of your own is code, and is not saved: pass it again."""
        saved = read(path)
        chosen = saved.strategy if strategy is None else strategy
        if chosen is None:
            raise ValueError(f"{path} was trained with an enqueue function: pass it as strategy")
        learner = cls(chosen, update=saved.rule, **saved.options)
        learner.weights_, learner.history_ = saved.weights, saved.history
        return learner

    def _trainee(self, problems: list[Example], dev: list[Example] | None) -> Trainee:
        if not problems or dev == []:
            raise ValueError(f"{'dev' if problems else 'problems'} is empty")
        predict = partial(solve_with, strategy=self._strategy, n_best=1, max_nodes=self._max_nodes)
        options = LearnOptions(
            self._strategy, self._rule, self._when, self._max_nodes, self._hash_bits, predict
        )
        if all(compiles(problem, self._strategy) for problem in problems):
            from laso._learning.compiled import CompiledTrainee

            return CompiledTrainee(options, problems, dev)
        return (HashedTrainee if is_decorated(problems[0]) else Trainee)(options, problems, dev)

    def _fitted(self) -> Learned:
        if not hasattr(self, "weights_"):
            raise ValueError("this Learner has no weights yet: call fit first")
        weights: Learned = self.weights_
        return weights


def solve_with(
    weights: Learned,
    problem: Any,
    strategy: Strategy,
    n_best: int,
    max_nodes: int,
    *,
    trace: bool = False,
) -> Result[Hypothesis]:
    informed = strategy._uses_heuristic
    require_kind(problem, decorated=isinstance(weights, np.ndarray))
    if not isinstance(weights, np.ndarray):
        space = ScoredSpace(problem, lambda name: weights.get(name, 0.0), use_heuristic=informed)
        return solve(space, strategy, n_best, max_nodes, trace=trace)
    twin = HashedSpace(problem, fixed(weights), use_heuristic=informed)
    if trace or not compiles(problem, strategy):
        return solve(twin, strategy, n_best, max_nodes, trace=trace)
    from laso._learning.compiled import ScoredProblem
    from laso._search import compiled

    return compiled.solve(ScoredProblem(twin), strategy, n_best, max_nodes)


_KIND, _VERSION = "learner", 1
_CLASSES = {kind.__name__: kind for kind in (*BUILT_IN, Perceptron, ALMA)}


class Saved(NamedTuple):
    strategy: Strategy | None  # None for a user's own
    rule: Perceptron | ALMA
    options: dict[str, Any]
    weights: Learned
    history: list[Epoch]


def write(path: PathLike, saved: Saved) -> None:
    header: dict[str, Any] = {
        "strategy": _describe(saved.strategy) if type(saved.strategy) in BUILT_IN else None,
        "rule": _describe(saved.rule),
        "options": saved.options,
        "history": [asdict(epoch) for epoch in saved.history],
    }
    arrays: _modelfile.Arrays
    if isinstance(saved.weights, np.ndarray):
        header["bits"] = fixed(saved.weights).size.bit_length() - 1
        places = np.flatnonzero(saved.weights).astype(np.uint32)
        arrays = {"places": places, "weights": saved.weights[places]}
    else:
        header["names"] = [_to_json(name) for name in saved.weights]
        arrays = {"weights": np.array(list(saved.weights.values()), np.float64)}
    _modelfile.write(path, _KIND, _VERSION, header, arrays)


def read(path: PathLike) -> Saved:
    with _modelfile.read(path, _KIND, _VERSION) as (header, arrays):
        return Saved(
            header["strategy"] and _build(header["strategy"]),
            _build(header["rule"]),
            header["options"],
            _weights(header, arrays),
            [Epoch(**epoch) for epoch in header["history"]],
        )


def _weights(header: dict[str, Any], arrays: _modelfile.Arrays) -> Learned:
    if "names" in header:
        names = map(_from_json, header["names"])
        return dict(zip(names, arrays["weights"].tolist(), strict=True))
    bits = whole_number("bits", header["bits"], least=0, most=MAX_HASH_BITS)
    weights = np.zeros(1 << bits, np.float32)
    weights[arrays["places"]] = arrays["weights"]
    return weights


def _describe(value: Any) -> dict[str, Any]:
    return {"name": type(value).__name__, "fields": asdict(value)}


def _build(description: dict[str, Any]) -> Any:
    return _CLASSES[description["name"]](**description["fields"])


def _to_json(name: object) -> object:
    if name is None or isinstance(name, str | bool | float):
        return name
    if isinstance(name, Integral):
        return int(name)
    if isinstance(name, tuple):
        return [_to_json(part) for part in name]
    raise TypeError(f"cannot save the feature name {name!r}: use strings, numbers and tuples")


def _from_json(name: Any) -> Hashable:
    return tuple(map(_from_json, name)) if isinstance(name, list) else name
