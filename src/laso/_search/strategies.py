"""The strategies that users name. Each builds the queue whose enqueue policy it stands for.

Higher scores are better. A node's rank is its score plus the problem's heuristic, if it has one.
Of equal ranks the earlier node wins: that of the parent expanded first, then the first successor.
"""

from abc import ABC, abstractmethod
from dataclasses import KW_ONLY, dataclass
from typing import ClassVar, Literal

from laso._checks import one_of, whole_number
from laso._errors import InputTypeError
from laso._search import frontier
from laso._search.beam import LevelBeam
from laso._search.custom import CustomQueue, Enqueue
from laso._search.frontier import BranchAndBound, Frontier, NarrowFrontier
from laso._search.loop import Queue
from laso._search.tree import Tree


class Strategy(ABC):
    _uses_heuristic: ClassVar[bool] = True

    @abstractmethod
    def _queue(self, tree: Tree, n_best: int) -> Queue: ...


@dataclass(frozen=True)
class Beam(Strategy):
    """Level by level, goals among the best `width` moves finish and the best `width` others go on.

    With `stop="early"`, search ends once `width` goals have finished and no live node ranks above
    the worst of them. With `stop="sound"` it goes on while any live node might yet overtake that.
    A problem with both a key and a heuristic waits for `n_best` goals only.
    """

    width: int
    _: KW_ONLY
    stop: Literal["early", "sound"] = "early"

    def __post_init__(self) -> None:
        object.__setattr__(self, "width", whole_number("width", self.width))
        one_of("stop", self.stop, ("early", "sound"))

    def _queue(self, tree: Tree, n_best: int) -> Queue:
        return LevelBeam(tree, self.width, n_best, sound=self.stop == "sound")


@dataclass(frozen=True)
class Greedy(Strategy):
    """Takes the best move and never looks back: `Beam(1)`."""

    width: ClassVar[int] = 1

    def _queue(self, tree: Tree, n_best: int) -> Queue:
        return Beam(self.width)._queue(tree, n_best)


@dataclass(frozen=True)
class BestFirstBeam(Strategy):
    """Expands the best-ranked node, and keeps the best `width` of the whole queue."""

    width: int

    def __post_init__(self) -> None:
        object.__setattr__(self, "width", whole_number("width", self.width))

    def _queue(self, tree: Tree, n_best: int) -> Queue:
        return NarrowFrontier(tree, n_best, self.width)


@dataclass(frozen=True)
class DepthFirst(Strategy):
    """Tries successors best first, backtracks from dead ends, and returns the first goal."""

    def _queue(self, tree: Tree, n_best: int) -> Queue:
        tree.reopens = False
        return Frontier(tree, n_best, frontier.DEEPEST)


@dataclass(frozen=True)
class BreadthFirst(Strategy):
    """Returns a goal with the fewest moves."""

    def _queue(self, tree: Tree, n_best: int) -> Queue:
        tree.reopens = tree.deepens = False
        return Frontier(tree, n_best, frontier.SHALLOWEST)


@dataclass(frozen=True)
class BestFirst(Strategy):
    """Expands the highest score, ignoring any heuristic. Exact if no move scores above zero."""

    _uses_heuristic: ClassVar[bool] = False

    def _queue(self, tree: Tree, n_best: int) -> Queue:
        return Frontier(tree, n_best, frontier.HIGHEST_WORTH)


@dataclass(frozen=True)
class AStar(Strategy):
    """Expands the best-ranked node. Exact if the heuristic never understates the score to come."""

    def _queue(self, tree: Tree, n_best: int) -> Queue:
        order = frontier.HIGHEST_BOUND if tree.space.bounded else frontier.HIGHEST_WORTH
        return Frontier(tree, n_best, order)


@dataclass(frozen=True)
class Exhaustive(Strategy):
    """Returns the true optimum, pruning only by keys and by the heuristic's bound."""

    def _queue(self, tree: Tree, n_best: int) -> Queue:
        # Depth first finds goals early, but with keys it would expand each many times over.
        if not tree.space.keyed:
            return BranchAndBound(tree, n_best, frontier.DEEPEST)
        order = frontier.HIGHEST_BOUND if tree.space.bounded else frontier.LOWEST_LEVEL
        return BranchAndBound(tree, n_best, order)


BUILT_IN = (Beam, Greedy, BestFirstBeam, DepthFirst, BreadthFirst, BestFirst, AStar, Exhaustive)


@dataclass(frozen=True)
class Custom(Strategy):
    enqueue: Enqueue

    def _queue(self, tree: Tree, n_best: int) -> Queue:
        return CustomQueue(tree, n_best, self.enqueue)


def as_strategy(strategy: Strategy | Enqueue) -> Strategy:
    if isinstance(strategy, Strategy):
        return strategy
    if isinstance(strategy, type):
        raise InputTypeError(f"pass a strategy such as {strategy.__name__}(...), not the class")
    if not callable(strategy):
        raise InputTypeError(
            f"strategy must be one such as laso.Beam(5), or an enqueue function, not {strategy!r}"
        )
    return Custom(strategy)
