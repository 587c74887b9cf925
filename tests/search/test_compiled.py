"""The same engine source gives the same search compiled as interpreted."""

import numpy as np
import pytest
from graphs import graphs
from hypothesis import given
from hypothesis import strategies as st

import laso
from laso._native.compiled import Compiled
from laso._search.loop import Search
from laso._search.result import is_proven
from laso._search.space import Space
from laso._search.tree import Tree


class ArrayGraph(Space):
    def __init__(self, graph):
        super().__init__(keyed=hasattr(graph, "key"), bounded=hasattr(graph, "heuristic"))
        states = range(max(graph.goals) + 1)
        edges = [edge for state in states for edge in graph.edges.get(state, ())]
        self.first = np.cumsum([0] + [len(graph.edges.get(state, ())) for state in states])
        self.targets = np.array([to for to, _ in edges])
        self.scores = np.array([score for _, score in edges], float)
        self.goals = np.array([state in graph.goals for state in states])
        estimate = getattr(graph, "heuristic", lambda state: 0)
        self.estimates = np.array([estimate(state) for state in states], float) * ~self.goals

    def start(self, root):
        root.key, root.goal, root.good = 0, False, False
        root.estimate = root.rank = self.estimates[0]

    def expand(self, node, moves):
        for edge in range(self.first[node.key], self.first[node.key + 1]):
            to = self.targets[edge]
            moves.add(node, to, self.scores[edge], self.estimates[to], node.level + 1, False)

    def enter(self, parent, node):
        node.key = node.action
        node.goal = self.goals[node.action]


@pytest.mark.parametrize(
    "strategy",
    [laso.Beam(2), laso.BestFirstBeam(2), laso.AStar(), laso.DepthFirst(), laso.Exhaustive()],
)
@pytest.mark.filterwarnings("ignore:found . of the n_best")
@given(graphs(leveled=False), st.integers(1, 3), st.integers(1, 60))
def test_compiled_equals_interpreted(strategy, graph, n_best, max_nodes):
    tree = Tree(ArrayGraph(graph), max_nodes, n_best, max_moves=8)
    run = Search(strategy._queue(tree, n_best))
    compiled = Compiled(run)
    compiled.call("run")
    compiled.copy_back()
    goals = tree.nodes[run.queue.finished.ranked()[:n_best]]

    expected = laso.search(graph, strategy, n_best=n_best, max_nodes=max_nodes)
    assert goals[["score", "key", "depth"]].tolist() == [
        (found.score, found.state, len(found.actions)) for found in expected.hypotheses
    ]
    assert run.expanded == expected.expanded
    if tree.spent or run.queue.finished.count() == 0:
        assert not expected.optimal
    tree.nodes = tree.nodes.view(np.recarray)
    assert is_proven(run) == expected.optimal
