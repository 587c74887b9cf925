"""The siblings that grow from y-good nodes after a mistake, and sums over the paths to them."""

from laso._learning.space import LearnableSpace
from laso._learning.weights import Delta
from laso._native.storage import Struct, table
from laso._search.heap import Heap
from laso._search.nodes import EXPANDED, FINISHED, NONE, QUEUED, Moves, Node
from laso._search.tree import Tree


class Handles(Struct):
    """A list of nodes."""

    def __init__(self, capacity: int | None) -> None:
        self.items = table(int, capacity)
        self.size = 0

    def append(self, handle: int) -> None:
        self.items[self.size] = handle
        self.size += 1

    def become(self, other: "Handles") -> None:
        self.size = other.size
        for index in range(other.size):
            self.items[index] = other.items[index]

    def become_only(self, handle: int) -> None:
        self.size = 1
        self.items[0] = handle


class Paths(Struct):
    """Walks the tree from its newest node back, handing each node's credit to its parent."""

    def __init__(self, tree: Tree, space: LearnableSpace) -> None:
        self.tree = tree
        self.space = space
        self.credits = table(int, tree.capacity)
        self.credited = 0  # how many nodes have any
        self.visited = Handles(tree.capacity)

    def difference(self, right: Handles, wrong: Handles, delta: Delta) -> None:
        """Set `delta` to the mean features of the `right` paths less those of the `wrong` ones."""
        # Credits are whole numbers, so that they cancel exactly where the paths meet.
        self._credit_each(right, wrong.size)
        self._credit_each(wrong, -right.size)
        delta.clear()
        handle = self.tree.size
        while self.credited > 0:
            handle = self._next_credited(handle)
            node = self.tree.nodes[handle]
            times = float(self.credits[handle])
            self.space.features(self.tree.nodes[node.parent], node, delta, times)
            self._hand_to_parent(handle)
        for place in range(delta.size):
            entry = delta.entries[place]
            # Most features cancel, and those are not worth a weight.
            entry.index = self.space.weight_index(entry.index) if entry.amount else NONE
            entry.amount = 0.0 if entry.index == NONE else entry.amount / (right.size * wrong.size)

    def rescore(self, group: Handles) -> None:
        """Make the group's scores current, up to the constant that their shared path adds."""
        self._credit_each(group, 1)
        self.visited.size = 0
        handle = self._next_credited(self.tree.size)
        while self.credited > 1:
            self.visited.append(handle)
            self._hand_to_parent(handle)
            handle = self._next_credited(handle)
        self._credit(handle, -group.size)
        for index in range(self.visited.size - 1, -1, -1):
            node = self.tree.nodes[self.visited.items[index]]
            parent = self.tree.nodes[node.parent]
            node.score = parent.score + self.space.gain(parent, node)

    def _credit_each(self, group: Handles, amount: int) -> None:
        for index in range(group.size):
            self._credit(group.items[index], amount)

    def _credit(self, handle: int, amount: int) -> None:
        before = self.credits[handle]
        self.credits[handle] = before + amount
        self.credited += int(before + amount != 0) - int(before != 0)

    def _hand_to_parent(self, handle: int) -> None:
        amount = self.credits[handle]
        self._credit(self.tree.nodes[handle].parent, amount)
        self._credit(handle, -amount)

    def _next_credited(self, above: int) -> int:
        handle = above - 1
        while self.credits[handle] == 0:
            handle -= 1
        return handle


class Siblings(Struct):
    """`group` is the last y-good nodes that the queue held, until `grow` makes them siblings."""

    def __init__(self, tree: Tree, limit: int) -> None:
        self.tree = tree
        self.limit = limit
        self.group = Handles(tree.capacity)
        self.scratch = Handles(tree.capacity)
        self.moves = Moves(tree.max_moves, 1)
        self.contenders = Heap(tree.max_moves and tree.max_moves + tree.max_nodes)
        self.unseen = 0  # the first node that `in_queue` has not looked at

    def clear(self) -> None:
        self.group.size = self.unseen = 0

    def in_queue(self) -> bool:
        """Whether the queue holds a y-good node. If so, its y-good nodes become the group."""
        self.scratch.size = 0
        for index in range(self.group.size):
            self._keep_if_held(self.tree.nodes[self.group.items[index]])
        for handle in range(self.unseen, self.tree.size):
            self._keep_if_held(self.tree.nodes[handle])
        self.unseen = self.tree.size
        if self.scratch.size > 0:
            self.group.become(self.scratch)
        return self.scratch.size > 0

    def on_the_way(self) -> bool:
        """Whether a y-good move is waiting for a later level."""
        found = False
        for index in range(self.tree.moves.size):
            found |= self.tree.moves.rows[index].good
        return found

    def grow(self, level: int) -> None:
        """Follow y-good moves until each node first reaches `level` or a goal. Best first."""
        self.moves.margin = self.tree.moves.margin
        growing = True
        while growing:
            self.moves.size = self.scratch.size = 0
            for index in range(self.group.size):
                node = self.tree.nodes[self.group.items[index]]
                if node.status == EXPANDED or (node.level < level and not node.goal):
                    self.tree.space.expand(node, self.moves)
                else:
                    self.scratch.append(node.handle)
            growing = self.scratch.size < self.group.size
            self._keep_best()

    def sort(self) -> None:
        self.moves.size = 0
        self.scratch.become(self.group)
        self._keep_best()

    def _keep_if_held(self, node: Node) -> None:
        if node.good and (node.status == QUEUED or node.status == FINISHED):
            self.scratch.append(node.handle)

    def _keep_best(self) -> None:
        """Make the group the best of the nodes in `scratch` and the y-good ones in `moves`."""
        ready = self.scratch.size
        self.contenders.size = self.group.size = 0
        for index in range(ready):
            self.contenders.push(self.tree.nodes[self.scratch.items[index]].rank, index)
        for index in range(self.moves.size):
            if self.moves.rows[index].good:
                self.contenders.push(self.moves.rows[index].rank, ready + index)
        while self.contenders.size > 0 and self.group.size < self.limit:
            index = self.contenders.pop()
            if index < ready:
                self.group.append(self.scratch.items[index])
            else:
                handle = self.tree.grow(self.moves.rows[index - ready])
                if handle != NONE:
                    self.group.append(handle)
