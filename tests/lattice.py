"""One compiled problem for most tests, since each class takes seconds to compile."""

from typing import NamedTuple

import numpy as np
from graphs import Graph, all_paths

import laso


class Place(NamedTuple):
    node: int
    good: bool


@laso.compiled
class Lattice:
    """A `graphs.Graph` in arrays. An action is an edge's number, and `gold` lists good edges."""

    def __init__(self, graph, gold=(), clues=None):
        nodes = range(max(graph.goals) + 1)
        edges = [edge for node in nodes for edge in graph.edges.get(node, ())]
        self.first = np.cumsum([0] + [len(graph.edges.get(node, ())) for node in nodes])
        self.targets = np.array([to for to, _ in edges], np.int16)
        self.scores = np.array([score for _, score in edges], np.float32)
        self.goals = np.array([node in graph.goals for node in nodes])
        self.estimates = np.array(
            [getattr(graph, "heuristic", float)(node) for node in nodes], float
        )
        self.estimates *= hasattr(graph, "heuristic")
        self.levels = np.array([getattr(graph, "progress", lambda _: 0)(node) for node in nodes])
        self.gold = np.isin(np.arange(len(edges)), gold)
        self.clues = np.ones(len(nodes)) if clues is None else np.array(clues[: len(nodes)], float)

    def __repr__(self):
        return f"Lattice({vars(self)})"

    def start(self):
        return Place(0, True)

    def successors(self, place):
        for edge in range(self.first[place.node], self.first[place.node + 1]):
            after = place._replace(node=self.targets[edge], good=place.good and self.gold[edge])
            yield edge, after, self.scores[edge]

    def is_goal(self, place):
        return self.goals[place.node]

    def heuristic(self, place):
        return self.estimates[place.node]

    def key(self, place):
        return place.node

    def progress(self, place):
        return self.levels[place.node]

    def is_good(self, place):
        return place.good

    def state_features(self, place):
        yield laso.feature("node", place.node)

    def features(self, place, edge):
        yield laso.feature("to", self.targets[edge]), self.clues[place.node]


def with_gold(graph, choice, clues=None):
    """A lattice whose gold path is the `choice`-th of the graph's, if it has any."""
    paths = all_paths(graph)
    first = Lattice(graph).first
    actions = paths[choice % len(paths)][1] if paths else ()
    return Lattice(graph, [first[node] + index for node, index in actions], clues)


def ladders():
    """Examples with 24 edges. The saved learners in `models` were trained on these."""
    edges = {node: [(node + 1, 0)] * 3 + [(min(node + 2, 6), -1)] for node in range(6)}
    return [with_gold(Graph(edges, {6}), 97 * n, np.cos(np.arange(7) * n)) for n in range(4)]
