"""Traces of plain problems say what the search did, and change nothing."""

import pytest
from graphs import Graph, graphs
from hypothesis import given
from hypothesis import strategies as st

import laso
from laso._search.tracing import record

STRATEGIES = st.sampled_from(
    [
        laso.Greedy(),
        laso.Beam(2),
        laso.Beam(3, stop="sound"),
        laso.BestFirstBeam(2),
        laso.DepthFirst(),
        laso.BreadthFirst(),
        laso.BestFirst(),
        laso.AStar(),
        laso.Exhaustive(),
        lambda queue, successors: (successors + queue)[:3],
    ]
)
BUDGETS = st.sampled_from([3, 6, 1000])


def with_gold(graph, *states):
    graph.is_good = lambda state: state in states
    return graph


def actions(path):
    return tuple(node.action for node in path[1:])


@pytest.mark.filterwarnings("ignore:found . of the n_best")
@given(graphs(), STRATEGIES, st.integers(1, 3), BUDGETS)
def test_a_trace_agrees_with_what_the_problem_saw(graph, strategy, n_best, max_nodes):
    plain = laso.search(graph, strategy, n_best=n_best, max_nodes=max_nodes)
    graph.expanded = []
    with_gold(graph, 0, 1, 3, 4, 6, 8)
    result = laso.search(graph, strategy, n_best=n_best, max_nodes=max_nodes, trace=True)
    assert result == plain and plain.trace is None
    trace = result.trace
    expanded = sorted((n for n in trace.nodes if n.fate == "expanded"), key=lambda n: n.turn)
    assert [node.state for node in expanded] == graph.expanded
    for node in trace.nodes:
        children = [(n.state, n.score - node.score) for n in trace.nodes if n.parent == node.number]
        assert children == (graph.edges.get(node.state, []) if node.turn else [])
        assert (node.fate == "merged") == (node.merged_into is not None)
        if node.fate == "merged":
            assert trace.nodes[node.merged_into].state == node.state
        if node.fate == "finished":
            assert node.state in graph.goals
    if result.best:
        assert actions(trace.best) == result.best.actions
        assert trace.best[-1].fate == "finished"
    else:
        assert trace.best == ()
    if result.stop_reason == "exhausted":
        assert not trace.counts["waiting"]
    assert all(graph.is_good(node.state) for node in trace.gold)


def fork(**extras):
    edges = {0: [(1, 3), (2, 2), (3, 1)], 1: [(4, 0)], 2: [(4, 0)], 3: [(5, 9)]}
    return Graph(edges | {4: [(6, 0)], 5: [(7, 0)]}, {6, 7}, **extras)


def test_fates_under_a_beam():
    trace = laso.search(fork(keyed=True), laso.Beam(2), trace=True).trace
    assert [(node.step, node.state, node.fate) for node in trace.nodes] == [
        (0, 0, "expanded"),
        (1, 1, "expanded"),
        (1, 2, "expanded"),
        (1, 3, "pruned"),
        (2, 4, "expanded"),
        (2, 4, "merged"),
        (3, 6, "finished"),
    ]
    assert trace.gold == () and trace.gold_lost is None


def test_a_queued_node_merges_into_a_later_and_better_one():
    graph = Graph({0: [(2, -5), (1, -1)], 1: [(2, -1)], 2: [(3, 0)]}, {3}, keyed=True)
    trace = laso.search(graph, laso.BestFirst(), trace=True).trace
    (merged,) = (node for node in trace.nodes if node.fate == "merged")
    assert (merged.score, trace.nodes[merged.merged_into].score) == (-5, -2)


@pytest.mark.parametrize(
    ("strategy", "gold", "lost"),
    [
        (laso.Beam(2), (0, 3, 5, 7), (3, "pruned")),
        (laso.Beam(3), (0, 3, 5, 7), None),
        (laso.Beam(3), (0, 1, 4, 6), None),  # it finishes, though second
        (laso.Beam(3), (0, 1), (1, "expanded")),
        (laso.DepthFirst(), (0, 3, 5, 7), (3, "waiting")),
        (laso.Beam(2), (0, 1, 2, 4, 6), None),  # it merges into gold
        (laso.Beam(2), (0, 2, 4, 6), (4, "merged")),
    ],
)
def test_where_the_gold_path_was_lost(strategy, gold, lost):
    node = laso.search(with_gold(fork(keyed=True), *gold), strategy, trace=True).trace.gold_lost
    assert (node and (node.state, node.fate)) == lost


@given(graphs(), STRATEGIES)
def test_past_the_limit_the_best_and_gold_paths_are_still_whole(graph, strategy):
    with_gold(graph, 0, 1, 3, 4, 6, 8)
    whole = laso.search(graph, strategy, trace=True).trace
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(record, "MOST_NODES", 3)
        cut = laso.search(graph, strategy, trace=True).trace
    assert len(cut.nodes) + cut.omitted == len(whole.nodes)
    assert len(cut.nodes) <= 3 + len(cut.best) + len(cut.gold)
    assert actions(cut.best) == actions(whole.best)
    if whole.best and whole.best[-1].gold:
        assert cut.gold == cut.best


class Bits:
    """Unhashable states and actions."""

    def start(self):
        return []

    def successors(self, state):
        return [([bit], [*state, bit], 0.0) for bit in (0, 1)]

    def is_goal(self, state):
        return len(state) == 3

    def is_good(self, state):
        return all(state)

    def features(self, state, action):
        return {action[0]: 1.0}


def test_a_learner_traces_its_own_scores():
    before = laso.search(Bits(), laso.Greedy(), trace=True).trace
    result = laso.Learner(laso.Greedy()).fit([Bits()]).search(Bits(), trace=True)
    assert before.gold_lost.step == 1
    assert result.trace.gold == result.trace.best
    assert result.trace.best[-1].score == result.best.score > 0
    assert [node.label for node in result.trace.labelled(sum).best] == ["start", "1", "1", "1"]
