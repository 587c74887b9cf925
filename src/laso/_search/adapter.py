"""Presents a plain Python problem to the engine."""

from collections.abc import Callable, Hashable, Iterable
from math import inf
from numbers import Integral
from typing import Any, NamedTuple, Protocol

from laso._compiler.hashing import feature
from laso._compiler.marks import is_decorated, unwrapped
from laso._search.nodes import QUEUED, Moves, Node
from laso._search.space import Space

# A level is progress in its high bits. The low bits count moves since progress last rose.
STALL_BITS = 32


class Problem(Protocol):
    """May also have `heuristic(state)`, `key(state)`, `progress(state)` and `prefetch(states)`."""

    def start(self) -> Any: ...
    def successors(self, state: Any, /) -> Iterable[tuple[Any, Any, float]]: ...
    def is_goal(self, state: Any, /) -> bool: ...


class Step(NamedTuple):
    """A successor, carried in its move's `action` field."""

    action: Any
    state: Any
    score: float


def require_methods(problem: object, *names: str) -> None:
    if isinstance(problem, type):
        raise TypeError(f"pass an instance of {problem.__name__}, not the class")
    missing = [name for name in names if not callable(getattr(problem, name, None))]
    if missing:
        raise TypeError(f"the problem, a {type(problem).__name__}, lacks {', '.join(missing)}")


class PythonSpace(Space):
    def __init__(self, problem: Problem, *, use_heuristic: bool) -> None:
        self.problem = problem = unwrapped(problem)
        require_methods(problem, "start", "successors", "is_goal")
        self._heuristic = getattr(problem, "heuristic", None) if use_heuristic else None
        self._key = key_of(problem)
        self._progress = getattr(problem, "progress", None)
        self._prefetch = getattr(problem, "prefetch", None)
        self._unannounced: dict[int, Node] = {}
        self._key_numbers: dict[Hashable, int] = {}
        super().__init__(keyed=self._key is not None, bounded=self._heuristic is not None)

    def start(self, root: Node) -> None:
        state = self.problem.start()
        root.action = Step(None, state, 0.0)
        root.estimate = root.rank = self._estimate(state)
        root.level = self._progress_level(state)
        root.good = self.is_good(state)
        self.enter(root, root)

    def expand(self, node: Node, moves: Moves) -> None:
        if self._prefetch is not None and node.handle in self._unannounced:
            self._prefetch(self._announce(node))
        state = node.action.state
        for successor in self.problem.successors(state):
            step = checked_step(successor, state)
            if step.score > -inf:
                level = max(node.level + 1, self._progress_level(step.state))
                good = node.good and self.is_good(step.state)
                gain = self.step_gain(state, step)
                moves.add(node, step, gain, self._estimate(step.state), level, good)

    def enter(self, parent: Node, node: Node) -> None:
        state = node.action.state
        node.goal = bool(self.problem.is_goal(state))
        if self._prefetch is not None:
            self._unannounced[node.handle] = node
        if self._key is not None:
            key = self._key(state)
            try:
                node.key = self._key_numbers.setdefault(key, len(self._key_numbers))
            except TypeError:
                raise unhashable(key) from None

    def is_good(self, state: Any) -> bool:
        return False

    def step_gain(self, state: Any, step: Step) -> float:
        return step.score

    def try_out(self, *states: Any) -> None:
        """Ask the problem all that a search would about these states, or about its start."""
        for state in states:
            for successor in self.problem.successors(state):
                step = checked_step(successor, state)
                if step.score > -inf:
                    self.step_gain(state, step)
                    self._try_state(step.state, self.is_good(state))
        if not states:
            self._try_state(self.problem.start(), True)

    def _try_state(self, state: Any, may_be_good: bool) -> None:
        for ask in (self.problem.is_goal, self._estimate, self._progress_level, self._key):
            if ask is not None:
                ask(state)
        if may_be_good:
            self.is_good(state)

    def _announce(self, front: Node) -> list[Any]:
        """The states of the front node and of the others queued since the last announcement."""
        nodes, self._unannounced = self._unannounced.values(), {}
        due = (node for node in nodes if node is front or (node.status == QUEUED and not node.goal))
        return [node.action.state for node in due]

    def _estimate(self, state: Any) -> float:
        if self._heuristic is None or self.problem.is_goal(state):
            return 0.0
        return checked_score(self._heuristic(state), "heuristic()", state)

    def _progress_level(self, state: Any) -> int:
        if self._progress is None:
            return 0
        progress = self._progress(state)
        if not isinstance(progress, Integral):
            raise TypeError(f"progress() must return a whole number, not {progress!r}")
        return int(progress) << STALL_BITS


def key_of(problem: object) -> Callable[[Any], Hashable] | None:
    """A compiled problem's keys may hold arrays."""
    key = getattr(problem, "key", None)
    if key is None or not is_decorated(problem):
        return key

    def hashable_key(state: Any) -> Hashable:
        found: Hashable = key(state)
        try:
            hash(found)
        except TypeError:
            return feature(found)
        return found

    return hashable_key


def unhashable(key: object) -> TypeError:
    return TypeError(f"key() must return something hashable, not {key!r}")


def checked_step(successor: Any, state: Any) -> Step:
    try:
        action, next_state, score = successor
    except (TypeError, ValueError):
        raise TypeError(
            f"successors() must give (action, next_state, score) triples, not {successor!r}"
        ) from None
    return Step(action, next_state, checked_score(score, "successors()", state))


def checked_score(value: Any, source: str, state: Any) -> float:
    if not hasattr(value, "__float__"):
        raise TypeError(f"{source} gave the score {value!r} at state {state!r}: not a number")
    score = float(value)
    if not score < inf:
        raise ValueError(f"{source} gave the score {score} at state {state!r}")
    return score
