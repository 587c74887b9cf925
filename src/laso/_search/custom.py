"""Enqueue policies written by users."""

from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from laso._errors import InputError, InputTypeError
from laso._search.loop import Queue
from laso._search.nodes import DROPPED, NONE, QUEUED, Moves, Node
from laso._search.tree import Tree


@dataclass(frozen=True, eq=False, slots=True)
class QueueNode:
    """A read-only node, as a user's enqueue policy sees it.

    `score` is the path's, `depth` counts its moves, and `action` is its last. `rank` is what the
    built-in strategies order by: the score plus the heuristic, less ALMA's margin in training.
    """

    state: Any
    action: Any
    score: float
    rank: float
    depth: int
    is_goal: bool
    _handle: int = field(repr=False)


Enqueue: TypeAlias = Callable[[list[QueueNode], list[QueueNode]], Iterable[QueueNode]]


class CustomQueue(Queue):
    """Becomes whatever `policy(queue, successors)` returns. Interpreted only."""

    def __init__(self, tree: Tree, n_best: int, policy: Enqueue) -> None:
        super().__init__(tree, n_best)
        self._policy = policy
        self._views: deque[QueueNode] = deque()

    def clear(self) -> None:
        self._views.clear()

    def put(self, node: Node) -> None:
        self._views.append(self._view(node.handle))

    def front(self) -> int:
        while self._views and not self._is_queued(self._views[0]):
            self._views.popleft()
        return self._views[0]._handle if self._views else NONE

    def pop(self) -> None:
        self._views.popleft()

    def enqueue(self, moves: Moves) -> None:
        handles = [self.tree.admit(moves.rows[index]) for index in range(moves.size)]
        moves.size = 0
        new = (self._view(handle) for handle in handles if handle != NONE)
        queue = list(filter(self._is_queued, self._views))
        successors = list(filter(self._is_queued, new))
        left_out = {*queue, *successors}
        chosen = self._policy(queue, successors)
        if not isinstance(chosen, Iterable):
            raise InputTypeError(f"an enqueue policy must return the new queue, not {chosen!r}")
        self._views = deque(chosen)
        for view in self._views:
            if not isinstance(view, QueueNode) or view not in left_out:
                raise InputError(
                    f"an enqueue policy may return each node it was given once, not {view!r}"
                )
            left_out.remove(view)
        for view in left_out:
            self.tree.nodes[view._handle].status = DROPPED
            self.tree.lossy = True

    def _is_queued(self, view: QueueNode) -> bool:
        return self.tree.nodes[view._handle].status == QUEUED

    def _view(self, handle: int) -> QueueNode:
        node = self.tree.nodes[handle]
        step = node.action
        rank = self.tree.space.worth(node)
        return QueueNode(step.state, step.action, node.score, rank, node.depth, node.goal, handle)
