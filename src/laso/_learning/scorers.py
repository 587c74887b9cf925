"""How features score the moves of a problem that is interpreted."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from itertools import chain
from math import isfinite
from numbers import Integral, Real
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from laso._learning.space import LearnableSpace
from laso._learning.weights import Delta, Weights
from laso._search.adapter import Problem, PythonSpace, Step, checked_step, key_of, require_methods
from laso._search.nodes import Node


class Example(Problem, Protocol):
    """Also has `features(state, action)`, `state_features(state)` or both."""

    def is_good(self, state: Any, /) -> bool: ...


def scorer(problem: object) -> str:
    """The name of a method that the problem must have for its moves to be scored."""
    return "state_features" if getattr(problem, "state_features", None) else "features"


class ScoredSpace(PythonSpace):
    """Adds learned scores to the problem's own."""

    def __init__(
        self, problem: Problem, weight: Callable[[Hashable], float], *, use_heuristic: bool
    ) -> None:
        super().__init__(problem, use_heuristic=use_heuristic)
        require_methods(problem, scorer(problem))
        self.bounded = False  # the heuristic knows nothing of learned scores
        self._weight = weight

    def step_gain(self, state: Any, step: Step) -> float:
        learned = 0.0
        for name, value in named_features(self.problem, state, step.action):
            if not hasattr(value, "__float__") or not isfinite(value):
                raise ValueError(f"feature {name!r} is {value!r} at state {state!r}: not a number")
            learned += self._weight(name) * float(value)
        return step.score + learned


def named_features(problem: Any, state: Any, action: Any) -> Iterable[tuple[Hashable, Any]]:
    of_move, of_state = getattr(problem, "features", None), getattr(problem, "state_features", None)
    own = _items(of_move(state, action), "features") if of_move else ()
    if of_state is None:
        return own
    shared = _items(of_state(state), "state_features")
    return chain((((name, action), value) for name, value in shared), own)


def _items(features: Any, source: str) -> Iterable[tuple[Hashable, Any]]:
    if not isinstance(features, Mapping):
        raise TypeError(f"{source}() must return a dict of numbers, not {features!r}")
    return features.items()


class ExampleSpace(ScoredSpace, LearnableSpace):
    """Scores by the weights in training. `indices` gives each feature name its place in them."""

    def __init__(
        self,
        problem: Example,
        weights: Weights,
        indices: dict[Hashable, int],
        *,
        use_heuristic: bool,
    ) -> None:
        super().__init__(problem, self._current_weight, use_heuristic=use_heuristic)
        self._is_good = problem.is_good
        self._weights = weights
        self._indices = indices

    def is_good(self, state: Any) -> bool:
        return bool(self._is_good(state))

    def features(self, parent: Node, node: Node, delta: Delta, times: float) -> None:
        for name, value in named_features(self.problem, parent.action.state, node.action.action):
            delta.add(self._indices.setdefault(name, len(self._indices)), times * float(value))
        self._weights.size = len(self._indices)

    def gain(self, parent: Node, node: Node) -> float:
        return self.step_gain(parent.action.state, node.action)

    def _current_weight(self, name: Hashable) -> float:
        index = self._indices.get(name)
        return 0.0 if index is None else self._weights.scale * float(self._weights.values[index])


class GoldPaths:
    """An example with only its y-good moves."""

    def __init__(self, example: Example) -> None:
        self._example = example
        self.key = key_of(example)

    def start(self) -> Any:
        return self._example.start()

    def successors(self, state: Any) -> Iterator[tuple[Any, Any, float]]:
        if self._example.is_good(state):
            for successor in self._example.successors(state):
                step = checked_step(successor, state)
                if self._example.is_good(step.state):
                    yield step

    def is_goal(self, state: Any) -> bool:
        return self._example.is_goal(state) and self._example.is_good(state)


MAX_HASH_BITS = 30
_NOTHING = object()


def fixed(values: NDArray[np.float32]) -> Weights:
    """Weights that are not going to learn."""
    if values.dtype != np.float32 or values.ndim != 1 or len(values).bit_count() != 1:
        raise ValueError("weights_ must be a float32 array whose length is a power of two")
    weights = Weights(values, 0)
    weights.size = len(values)
    return weights


class HashedSpace(PythonSpace):
    def __init__(self, problem: Any, weights: Weights, *, use_heuristic: bool) -> None:
        super().__init__(problem, use_heuristic=use_heuristic)
        require_methods(self.problem, scorer(self.problem))
        self.bounded = False  # the heuristic knows nothing of learned scores
        self.weights = weights
        self._prepared: Any = _NOTHING
        self._state_features: list[tuple[int, float]] = []

    def step_gain(self, state: Any, step: Step) -> float:
        values, learned = self.weights.values, 0.0
        for place, value in self.places(state, step.action):
            learned += float(values[place]) * value
        return step.score + self.weights.scale * learned

    def places(self, state: Any, action: Any) -> Iterator[tuple[int, float]]:
        """The place and the value of each feature of the move."""
        if state is not self._prepared:
            self._state_features = list(_pairs(self.problem, "state_features", state))
            self._prepared = state
        if self._state_features and not isinstance(action, Integral):
            raise TypeError(f"state_features() needs whole numbers as actions, not {action!r}")
        mask = self.weights.size - 1
        for feature, value in self._state_features:
            yield (feature + int(action)) & mask, value
        for feature, value in _pairs(self.problem, "features", state, action):
            yield feature & mask, value


class HashedExampleSpace(HashedSpace, LearnableSpace):
    def is_good(self, state: Any) -> bool:
        return bool(self.problem.is_good(state))

    def features(self, parent: Node, node: Node, delta: Delta, times: float) -> None:
        for place, value in self.places(parent.action.state, node.action.action):
            delta.add(place, times * value)

    def gain(self, parent: Node, node: Node) -> float:
        return self.step_gain(parent.action.state, node.action)


def hashed_features(problem: Any, state: Any, action: Any) -> Iterator[tuple[int, float]]:
    """The move's features, with the state's not yet paired with the action."""
    yield from _pairs(problem, "state_features", state)
    yield from _pairs(problem, "features", state, action)


def _pairs(problem: Any, name: str, state: Any, *action: Any) -> Iterator[tuple[int, float]]:
    method = getattr(problem, name, None)
    given = () if method is None else method(state, *action)
    for item in given if isinstance(given, Iterable) and not isinstance(given, dict) else [given]:
        feature, value = item if isinstance(item, tuple) and len(item) == 2 else (item, 1.0)
        if not isinstance(feature, Integral):
            raise TypeError(
                f"{name}() of a compiled problem must give laso.feature(...)s or "
                f"(laso.feature(...), value) pairs, not {item!r}"
            )
        if not isinstance(value, Real | np.bool_) or not isfinite(value):
            raise ValueError(f"{name}() gave the value {value!r} at state {state!r}")
        yield int(feature), float(value)
