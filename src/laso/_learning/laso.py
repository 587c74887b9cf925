"""Learning as Search Optimization (Daumé and Marcu, 2005), on one example at a time."""

from math import inf

from laso._learning.rules import Updater
from laso._learning.siblings import Handles, Paths, Siblings
from laso._learning.space import LearnableSpace
from laso._learning.weights import Delta
from laso._native.storage import Struct
from laso._search.loop import Search
from laso._search.nodes import DROPPED, FINISHED, NONE, QUEUED, Node

# When to update.
AT_EVERY_MISTAKE = 0
EARLY = 1
MAX_VIOLATION = 2
WHEN = {"laso": AT_EVERY_MISTAKE, "early": EARLY, "max-violation": MAX_VIOLATION}


class Trainer(Struct):
    """Runs the search that prediction will run, and corrects the weights where it goes wrong."""

    def __init__(
        self,
        search: Search,
        space: LearnableSpace,
        updater: Updater,
        delta: Delta,
        *,
        when: str,
        max_siblings: int,
    ) -> None:
        self.search = search
        self.tree = search.tree
        self.updater = updater
        self.delta = delta
        self.when = WHEN[when]
        self.siblings = Siblings(self.tree, max_siblings)
        self.paths = Paths(self.tree, space)
        self.rivals = Handles(self.tree.capacity)  # what an update moves away from
        self.oldest = 0  # no node before this one is in the queue
        self.worst_violation = -inf
        self.worst_right = self.worst_wrong = NONE

    def learn(self) -> int:
        """Learn from the space's current example, and count the mistakes made on it."""
        self.tree.moves.margin = self.updater.margin()
        self.search.start()
        self.siblings.clear()
        self.oldest, self.worst_violation = 0, -inf
        mistakes = 0
        while self._search_to_mistake():
            mistakes += 1
            if not self._correct():
                break
        self.updater.weights.count_example()
        return mistakes

    def _search_to_mistake(self) -> bool:
        """Go on until the queue holds no y-good node, or the goal to be returned is not one."""
        while not self.tree.spent:
            if self.search.queue.settled():
                done = self.search.done()
                held = self.siblings.in_queue()
                if done:
                    return self._leader() == NONE or not self.tree.nodes[self._leader()].good
                if not held and not self.siblings.on_the_way():
                    if self.when != MAX_VIOLATION:
                        return True
                    self.siblings.grow(self.tree.nodes[self._leader()].level)
                if self.when == MAX_VIOLATION:
                    self._note_violation(self._leader())
            self.search.step()
        return False

    def _correct(self) -> bool:
        """Update the weights, and say whether the example goes on."""
        leader, siblings = self._leader(), self.siblings.group
        if leader != NONE:
            self.siblings.grow(self.tree.nodes[leader].level)
            self._note_violation(leader)
            if siblings.size > 0 and self.tree.nodes[siblings.items[0]].goal:
                self._note_violation(self.search.queue.finished.best())  # it may have evicted gold
        if self.when != AT_EVERY_MISTAKE:
            if self.worst_violation > -inf:
                siblings.become_only(self.worst_right)
                self.rivals.become_only(self.worst_wrong)
                self._update()
            return False
        if leader == NONE or siblings.size == 0:  # nothing to compare
            return False
        self._empty_queue_into_rivals(self.tree.nodes[leader])
        self._update()
        self._restart_from_siblings()
        return True

    def _leader(self) -> int:
        """The node about to be expanded, or the goal about to be returned."""
        queue = self.search.queue
        return queue.finished.best() if self.search.done() else queue.front()

    def _note_violation(self, handle: int) -> None:
        """Remember the wrong node that is furthest ahead of a y-good node of its depth."""
        if handle == NONE:
            return
        wrong = self.tree.nodes[handle]
        right, right_worth = NONE, -inf
        for index in range(self.siblings.group.size):
            node = self.tree.nodes[self.siblings.group.items[index]]
            worth = self.tree.space.worth(node)
            if (node.level >= wrong.level or node.goal) and worth > right_worth:
                right, right_worth = node.handle, worth
        violation = self.tree.space.worth(wrong) - right_worth
        if not wrong.good and right != NONE and violation >= self.worst_violation:
            self.worst_violation = violation
            self.worst_right, self.worst_wrong = right, wrong.handle

    def _empty_queue_into_rivals(self, leader: Node) -> None:
        # When the gold path is lost, only what outranks it is to blame. That is the whole queue,
        # unless it was lost by recombination.
        best_sibling = self.tree.nodes[self.siblings.group.items[0]]
        floor = -inf if self.search.done() else min(best_sibling.rank, leader.rank)
        self.rivals.size = 0
        for handle in range(self.oldest, self.tree.size):
            node = self.tree.nodes[handle]
            # A goal that finished at an earlier level did not push the gold path out of this one.
            held = node.status == QUEUED or (node.status == FINISHED and node.level >= leader.level)
            if held and node.rank >= floor:
                self.rivals.append(handle)
            node.status = DROPPED

    def _update(self) -> None:
        self.paths.difference(self.siblings.group, self.rivals, self.delta)
        self.updater.update(self.delta)
        self.tree.moves.margin = self.updater.margin()

    def _restart_from_siblings(self) -> None:
        group = self.siblings.group
        self.paths.rescore(group)
        for index in range(group.size):
            node = self.tree.nodes[group.items[index]]
            node.rank = self.tree.moves.rank(node.score, node.estimate, node.good)
        self.siblings.sort()
        self.search.clear()
        self.oldest = self.siblings.unseen = self.tree.size
        for index in range(group.size):
            self.search.put(self.tree.nodes[group.items[index]])
            self.oldest = min(self.oldest, group.items[index])
