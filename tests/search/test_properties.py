import warnings

import pytest
from graphs import all_paths, graphs, textbook_beam
from hypothesis import given, settings
from hypothesis import strategies as st

import laso

pytestmark = pytest.mark.filterwarnings("ignore:found . of the n_best")

UNBOUNDED = 10**9
EVERY_STRATEGY = [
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
n_bests = st.integers(1, 6)


def paths_of(result):
    return [(found.score, found.actions) for found in result.hypotheses]


def assert_real_paths(result, graph):
    found = paths_of(result)
    assert len(set(found)) == len(found)
    assert set(found) <= set(all_paths(graph))


def assert_exact(result, graph, n_best):
    assert_real_paths(result, graph)
    scores = sorted((score for score, _ in all_paths(graph)), reverse=True)
    assert [found.score for found in result.hypotheses] == scores[:n_best]


@pytest.mark.parametrize(
    "strategy", [laso.Exhaustive(), laso.Beam(UNBOUNDED), laso.Beam(UNBOUNDED, stop="sound")]
)
@given(graphs(), n_bests)
def test_unpruned_search_equals_enumeration(strategy, graph, n_best):
    result = laso.search(graph, strategy, n_best=n_best)
    assert_exact(result, graph, n_best)
    assert result.optimal == (result.best is not None)


@given(graphs(informed=True), n_bests)
def test_a_star_equals_enumeration(graph, n_best):
    result = laso.search(graph, laso.AStar(), n_best=n_best)
    assert_exact(result, graph, n_best)
    assert result.optimal == (result.best is not None)


@pytest.mark.parametrize(
    "strategy", [laso.BestFirst(), laso.AStar(), laso.BestFirstBeam(UNBOUNDED)]
)
@given(graphs(highest=0), n_bests)
def test_best_first_equals_enumeration_when_scores_never_rise(strategy, graph, n_best):
    assert_exact(laso.search(graph, strategy, n_best=n_best), graph, n_best)


@pytest.mark.parametrize("strategy", EVERY_STRATEGY)
@given(graphs(), n_bests, st.integers(1, 40))
def test_paths_are_real_and_optimal_is_never_claimed_falsely(strategy, graph, n_best, max_nodes):
    result = laso.search(graph, strategy, n_best=n_best, max_nodes=max_nodes)
    assert_real_paths(result, graph)
    assert result.expanded == len(graph.expanded) <= max_nodes
    if result.optimal:
        assert_exact(result, graph, n_best)


@given(graphs(keyed=False, informed=False, leveled=False), st.integers(1, 4))
def test_beam_equals_the_textbook_with_its_ties(graph, width):
    result = laso.search(graph, laso.Beam(width), n_best=width)
    assert paths_of(result) == textbook_beam(graph, width)


@given(graphs(keyed=False, informed=False, leveled=False))
def test_greedy_takes_the_first_best_move_until_a_goal_or_a_dead_end(graph):
    state, score, actions = 0, 0, ()
    while state not in graph.goals and (edges := graph.edges[state]):
        index = max(range(len(edges)), key=lambda index: edges[index][1])
        actions += ((state, index),)
        state, score = edges[index][0], score + edges[index][1]
    expected = [(score, actions)] if state in graph.goals else []
    assert paths_of(laso.search(graph, laso.Greedy())) == expected


@pytest.mark.parametrize("strategy", EVERY_STRATEGY)
@settings(max_examples=30)
@given(graphs(), n_bests)
def test_fewer_paths_than_asked_are_all_there_are_or_come_with_a_warning(strategy, graph, n_best):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        found = len(laso.search(graph, strategy, n_best=n_best).hypotheses)
    if 0 < found < min(n_best, len(all_paths(graph))):
        assert len(caught) == 1
    if found == n_best or strategy == laso.Exhaustive():
        assert not caught


@given(graphs())
def test_breadth_first_finds_the_fewest_moves(graph):
    best = laso.search(graph, laso.BreadthFirst()).best
    fewest = min((len(actions) for _, actions in all_paths(graph)), default=None)
    assert (best and len(best.actions)) == fewest


@given(graphs(keyed=False, informed=False))
def test_depth_first_tries_successors_best_first(graph):
    def order(path):
        return [(-graph.edges[state][i][1], i) for state, i in path[1]]

    assert (
        paths_of(laso.search(graph, laso.DepthFirst())) == sorted(all_paths(graph), key=order)[:1]
    )


@given(graphs(keyed=False), st.integers(1, 4), n_bests)
def test_a_custom_policy_can_be_best_first_beam(graph, width, n_best):
    def enqueue(queue, successors):
        return sorted(queue + successors, key=lambda node: -node.rank)[:width]

    custom = laso.search(graph, enqueue, n_best=n_best)
    assert paths_of(custom) == paths_of(
        laso.search(graph, laso.BestFirstBeam(width), n_best=n_best)
    )
