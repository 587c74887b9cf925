"""A compiled problem gives what the same class gives interpreted, to the last bit."""

import warnings

import numba
import pytest
from graphs import Graph, all_paths, graphs
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from lattice import Lattice, with_gold

import laso

pytestmark = pytest.mark.filterwarnings("ignore:found . of the n_best")

widths = st.integers(1, 3)
beams = st.builds(laso.Beam, widths, stop=st.sampled_from(["early", "sound"]))
frontiers = st.sampled_from(
    [laso.AStar(), laso.BestFirst(), laso.BreadthFirst(), laso.DepthFirst()]
)
strategies = beams | frontiers | st.builds(laso.BestFirstBeam, widths) | st.just(laso.Exhaustive())
clues = st.lists(st.floats(-2, 2), min_size=9, max_size=9)
examples = st.builds(with_gold, graphs().filter(all_paths), st.integers(0, 50), clues)


@settings(max_examples=400)
@given(graphs(), strategies, widths, st.integers(1, 40))
def test_search(graph, strategy, n_best, max_nodes):
    problem, options = Lattice(graph), {"n_best": n_best, "max_nodes": max_nodes}
    found = laso.search(problem, strategy, **options)
    assert found == laso.search(laso.interpreted(problem), strategy, **options)


@given(graphs(informed=True), widths)
def test_a_compiled_heuristic_proves_the_optimum(graph, n_best):
    scores = sorted((score for score, _ in all_paths(graph)), reverse=True)
    assume(scores)
    result = laso.search(Lattice(graph), laso.AStar(), n_best=n_best)
    assert [found.score for found in result.hypotheses] == scores[:n_best]
    assert result.optimal


def test_a_users_own_numba_heuristic_guides_the_search():
    @numba.njit
    def to_go(place):
        return -9.0 if place.node == 1 else -1.0

    problem = Lattice(Graph({0: [(1, -1), (2, -2)], 1: [(3, -9)], 2: [(3, -1)]}, {3}))
    blind = laso.search(problem, laso.AStar())
    problem.heuristic = to_go
    guided = laso.search(problem, laso.AStar())
    assert (blind.expanded, guided.expanded, guided.best) == (3, 2, blind.best)
    assert guided == laso.search(laso.interpreted(problem), laso.AStar())


@settings(max_examples=150)
@given(
    st.lists(examples, min_size=1, max_size=3),
    beams,
    st.sampled_from(["perceptron", "alma"]),
    st.sampled_from(["laso", "early", "max-violation"]),
    st.sampled_from([12, 1000]),
    st.sampled_from([2, 6]),
)
def test_learning(problems, strategy, update, when, max_nodes, bits):
    def fit(problems):
        options = {"update": update, "when": when, "max_nodes": max_nodes}
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            learner = laso.Learner(strategy, epochs=3, hash_bits=bits, **options).fit(problems)
        story = [epoch.mistakes for epoch in learner.history_], [str(w.message) for w in caught]
        return learner.weights_.tolist(), story, learner.search(problems[0], n_best=2)

    assert fit(problems) == fit([laso.interpreted(problem) for problem in problems])
