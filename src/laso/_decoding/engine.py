"""Decoding through the search engine, which serves any strategy."""

import sys
from collections.abc import Callable
from itertools import islice
from typing import NamedTuple

from laso._decoding.output import Output, Tokens
from laso._decoding.problem import Prefix, Task
from laso._decoding.scores import Row
from laso._search.finished import Finished
from laso._search.frontier import DEEPEST, HIGHEST_BOUND, BranchAndBound
from laso._search.loop import Queue, Search
from laso._search.nodes import QUEUED, Move, Moves, Node
from laso._search.result import Result
from laso._search.space import Space
from laso._search.strategies import AStar, Beam, Exhaustive, Greedy, Strategy
from laso._search.tree import Tree


def search(task: Task, score: Callable[[Tokens], Row], strategy: Strategy) -> Result[Output]:
    """Search on from whatever the task's ranking already holds."""
    n_best = task.settings.n_best
    budgeted = not isinstance(strategy, Beam | Greedy)
    budget = task.settings.max_nodes if budgeted else sys.maxsize
    tree = Tree(_Sequences(task, score, strategy), budget, n_best, max_moves=None)
    queue: Queue
    if isinstance(strategy, AStar | Exhaustive):
        queue = _Proof(tree, task, HIGHEST_BOUND if isinstance(strategy, AStar) else DEEPEST)
    else:
        queue = strategy._queue(tree, n_best)
    queue.finished = _Goals(tree, queue.finished.limit, task)
    loop = Search(queue)
    loop.start()
    while not loop.done():
        if budgeted and task.overdrawn:
            tree.spent = True
        else:
            loop.step()
    nodes = (tree.nodes[handle] for handle in range(tree.size))
    waiting = [_prefix(node) for node in nodes if node.status == QUEUED]
    return task.result(waiting, lossy=tree.lossy, spent=tree.spent)


def breadth(strategy: Strategy, ends: Tokens) -> int | None:
    """How many extensions of a prefix a strategy can use, and one more to show that it lost any."""
    width: int | None = getattr(strategy, "width", None)
    return None if width is None else width + len(ends) + 1


class _Step(NamedTuple):
    """A move's `action` field. Enqueue policies see the token, and the tokens so far."""

    action: int | None
    state: Tokens
    prefix: Prefix


def _prefix(move: Move) -> Prefix:
    step: _Step = move.action
    return step.prefix


class _Sequences(Space):
    def __init__(self, task: Task, score: Callable[[Tokens], Row], strategy: Strategy) -> None:
        super().__init__(keyed=False, bounded=True)
        self.task = task
        self.score = score
        self.breadth = breadth(strategy, task.vocabulary.ends)
        self.prunes = isinstance(strategy, AStar | Exhaustive)

    def start(self, root: Node) -> None:
        root.action = _Step(None, (), Prefix())
        root.goal = root.good = False

    def expand(self, node: Node, moves: Moves) -> None:
        task, prefix = self.task, _prefix(node)
        task.expanded += 1
        children = task.extensions(prefix, self.score(prefix.tokens), prune=self.prunes)
        for child in islice(children, self.breadth):
            step = _Step(child.tokens[-1], child.tokens, child)
            moves.add(node, step, child.token_log_probs[-1], 0.0, node.level + 1, False)

    def enter(self, parent: Node, node: Node) -> None:
        node.goal = _prefix(node).goal
        if not node.goal:
            self.task.offer(_prefix(node))

    def worth(self, move: Move) -> float:
        return self.task.worth(_prefix(move))

    def bound(self, move: Move) -> float:
        return self.task.bound(_prefix(move))


class _Goals(Finished):
    """Hands the goals that a strategy reaches to the task's ranking."""

    def __init__(self, tree: Tree, limit: int, task: Task) -> None:
        super().__init__(tree, limit)
        self.task = task

    def add(self, goal: Node) -> None:
        super().add(goal)
        self.task.offer(_prefix(goal))


class _Proof(BranchAndBound):
    """Prunes by the task's ranking, which a beam has seeded."""

    def __init__(self, tree: Tree, task: Task, order: int) -> None:
        super().__init__(tree, task.settings.n_best, order)
        self.task = task

    def _promising(self, move: Move) -> bool:
        return self.task.promising(_prefix(move))
