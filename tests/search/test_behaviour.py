import dataclasses
import itertools
import math

import pytest
from graphs import Graph

import laso

COMPLETE = [laso.DepthFirst(), laso.BreadthFirst(), laso.BestFirst(), laso.AStar()]
COMPLETE += [laso.Exhaustive(), laso.Beam(3), laso.BestFirstBeam(3)]


class Counter:
    """Counts up by `steps` until `end`."""

    def __init__(self, end, steps=(1,)):
        self.end, self.steps = end, steps

    def start(self):
        return 0

    def successors(self, state):
        return [(step, state + step, -1.0) for step in self.steps]

    def is_goal(self, state):
        return state == self.end


@pytest.mark.parametrize("strategy", [laso.Greedy(), laso.DepthFirst(), laso.Exhaustive()])
def test_a_path_of_100_000_steps(strategy):
    best = laso.search(Counter(100_000), strategy).best
    assert (len(best.actions), best.score) == (100_000, -100_000)


@pytest.mark.parametrize("strategy", [*COMPLETE, laso.Greedy(), laso.Beam(10**9)])
def test_the_budget_ends_an_endless_search(strategy):
    result = laso.search(Counter(-1, steps=(1, 2)), strategy, max_nodes=200)
    assert (result.best, result.optimal, result.stop_reason) == (None, False, "budget")


def test_exhaustive_search_keeps_what_it_found_within_the_budget():
    result = laso.search(Counter(3, steps=(1, 2)), laso.Exhaustive(), max_nodes=200)
    assert (result.best.state, result.optimal, result.stop_reason) == (3, False, "budget")


@pytest.mark.parametrize("strategy", COMPLETE)
@pytest.mark.parametrize("loop_score", [0, -1])
def test_keys_break_cycles(strategy, loop_score):
    edges = {0: [(1, loop_score)], 1: [(0, loop_score), (1, loop_score), (2, -5)]}
    result = laso.search(Graph(edges, {2}, keyed=True), strategy)
    assert result.best.actions == ((0, 0), (1, 2))
    assert result.expanded == 2
    assert laso.search(Graph(edges, set(), keyed=True), strategy).stop_reason == "exhausted"


def test_a_cycle_that_gains_has_no_optimum():
    graph = Graph({0: [(0, 1), (1, 0)]}, {1}, keyed=True)
    for strategy in COMPLETE:
        result = laso.search(graph, strategy)
        assert (result.best.actions, result.optimal) == (((0, 1),), False)


def test_a_path_lost_for_being_late_voids_the_proof():
    graph = Graph({0: [(1, -1), (2, -5)], 1: [(2, -3), (2, -3)]}, {2}, keyed=True)
    result = laso.search(graph, laso.BreadthFirst(), n_best=2)
    assert ([found.score for found in result.hypotheses], result.optimal) == ([-4, -5], False)


def test_exhaustive_search_with_keys_expands_each_once():
    edges = {state: [(state + 1, -1), (state + 1, 2), (state + 1, 1)] for state in range(50)}
    result = laso.search(Graph(edges, {50}, keyed=True), laso.Exhaustive())
    assert (result.best.score, result.expanded, result.optimal) == (100, 50, True)


def expansions(strategy, edges, goals, **extras):
    graph = Graph(edges, goals, **extras)
    laso.search(graph, strategy)
    return graph.expanded


def test_best_first_ignores_the_heuristic_that_a_star_follows():
    edges, estimates = {0: [(1, -1), (2, -2)], 1: [(3, -9)], 2: [(3, -1)]}, [0, -9, -1, 0]
    assert expansions(laso.BestFirst(), edges, {3}, estimates=estimates) == [0, 1, 2]
    assert expansions(laso.AStar(), edges, {3}, estimates=estimates) == [0, 2]


def test_depth_first_does_not_expand_a_key_again_for_a_better_path():
    edges = {0: [(1, 0), (2, -1)], 1: [(3, -5)], 2: [(3, 0)]}
    assert expansions(laso.DepthFirst(), edges, set(), keyed=True) == [0, 1, 3, 2]


def test_exhaustive_search_skips_what_the_heuristic_rules_out():
    edges = {0: [(1, 0), (2, -5)], 2: [(3, 0)]}
    assert expansions(laso.Exhaustive(), edges, {1, 3}) == [0, 2]
    assert expansions(laso.Exhaustive(), edges, {1, 3}, estimates=[0] * 4) == [0]


def test_a_level_that_cannot_fit_the_budget_is_not_scored_to_its_end():
    result = laso.search(Counter(-1, steps=range(1, 11)), laso.Beam(1000), max_nodes=25)
    assert (result.stop_reason, result.expanded) == ("budget", 4)


def test_a_beam_waits_for_a_better_move_that_skips_levels():
    graph = Graph({0: [(1, 0), (2, -5), (3, 4)]}, {1, 3}, levels=[0, 1, 1, 3])
    assert laso.search(graph, laso.Beam(1)).best.score == 4


@pytest.mark.parametrize("strategy", COMPLETE)
def test_of_equal_paths_to_a_key_the_first_is_kept(strategy):
    graph = Graph({0: [(1, 0), (1, 0)], 1: [(2, 0)]}, {2}, keyed=True)
    assert laso.search(graph, strategy).best.actions == ((0, 0), (1, 0))


def test_a_search_is_exhausted_only_if_it_wanted_more_goals():
    reasons = [laso.search(Counter(1), laso.AStar(), n_best=n).stop_reason for n in (1, 2)]
    assert reasons == ["found", "exhausted"]


@pytest.mark.filterwarnings("error")
def test_a_spent_budget_explains_too_few_paths_without_a_warning():
    result = laso.search(Counter(2, steps=(2, 1)), laso.Exhaustive(), n_best=9, max_nodes=20)
    assert (len(result.hypotheses), result.stop_reason) == (2, "budget")


def test_a_policy_sees_each_field_of_a_node():
    def enqueue(queue, successors):
        seen.extend((n.state, n.action, n.score, n.rank, n.depth, n.is_goal) for n in successors)
        return successors

    seen = []
    laso.search(Graph({0: [(1, -1)], 1: [(2, -2)]}, {2}, estimates=[0, -0.5, 0]), enqueue)
    assert seen == [(1, (0, 0), -1, -1.5, 1, False), (2, (1, 0), -3, -3, 2, True)]


def test_recombination_frees_room_in_the_beam():
    edges = {0: [(1, 3), (1, 2), (2, 1)], 1: [(3, 0)], 2: [(3, 9)]}
    assert laso.search(Graph(edges, {3}), laso.Beam(2)).best.score == 3
    assert laso.search(Graph(edges, {3}, keyed=True), laso.Beam(2)).best.score == 10


def test_moves_compete_at_the_level_of_their_progress():
    edges = {0: [(2, -3), (1, -1)], 1: [(2, -5)], 2: [(3, 0)]}
    assert laso.search(Graph(edges, {3}), laso.Beam(1)).best.score == -6
    assert laso.search(Graph(edges, {3}, levels=range(4)), laso.Beam(1)).best.score == -3


def test_the_sound_stop_waits_for_a_late_gain():
    graph = Graph({0: [(1, 0), (2, -1)], 2: [(3, 5)]}, {1, 3})
    assert laso.search(graph, laso.Beam(1)).best.score == 0
    assert laso.search(graph, laso.Beam(1, stop="sound")).best.score == 4


@pytest.mark.parametrize("stop", ["early", "sound"])
def test_a_beam_does_not_wait_for_more_goals_than_there_are_keys(stop):
    class Informed(Counter):
        def key(self, state):
            return state

        def heuristic(self, state):
            return -abs(self.end - state)

    result = laso.search(Informed(3, steps=(1, -1)), laso.Beam(4, stop=stop), max_nodes=200)
    assert (result.best.actions, result.stop_reason, result.expanded) == ((1, 1, 1), "found", 5)


def test_prefetch_is_told_of_a_level_before_it_is_expanded():
    edges = {0: [(1, 0), (1, -1), (5, -2), (2, -3), (3, -4)], 1: [(4, 0)], 4: [(6, 0)]}
    graph = Graph(edges, {5, 6}, keyed=True)
    graph.prefetch = graph.expanded.append
    laso.search(graph, laso.Beam(2))
    assert graph.expanded == [[0], 0, [1, 2], 1, 2, [4], 4]


@pytest.mark.parametrize("strategy", COMPLETE)
def test_prefetch_is_told_once_of_each_state_that_is_expanded(strategy):
    edges = {state: [(2 * state + 1, -1), (2 * state + 2, -2)] for state in range(7)}
    graph, told = Graph(edges, {10, 13}), []
    graph.prefetch = told.extend
    laso.search(graph, strategy)
    assert len(told) == len(set(told))
    assert set(graph.expanded) <= set(told) - graph.goals == set(told)


def test_greedy_search_can_die_in_a_dead_end():
    graph = Graph({0: [(1, 0), (2, -1)]}, {2})
    assert laso.search(graph, laso.DepthFirst()).best.state == 2
    graph = Graph({0: [(1, 0), (2, -1)], 2: [(3, 0)]}, {3})
    result = laso.search(graph, laso.Greedy())
    assert (result.best, result.stop_reason, result.optimal) == (None, "exhausted", False)


@pytest.mark.parametrize("strategy", COMPLETE)
def test_the_start_may_be_a_goal_and_minus_infinity_is_no_move(strategy):
    assert laso.search(Counter(0), strategy).best == laso.Hypothesis((), 0, 0.0)
    assert laso.search(Graph({0: [(1, -math.inf)]}, {1}), strategy).best is None


def giving(successors):
    problem = Counter(1)
    problem.successors = lambda state: successors
    return problem


@pytest.mark.parametrize(
    ("problem", "error", "words"),
    [
        (Graph({0: [(1, math.nan)]}, {1}), ValueError, "score nan at state 0"),
        (Graph({0: [(1, math.inf)]}, {1}), ValueError, "score inf at state 0"),
        (Graph({0: [(1, "1")]}, {1}), TypeError, "not a number"),
        (Graph({}, {1}, estimates=[math.nan]), ValueError, "heuristic"),
        (Graph({}, {1}, levels=[0.5]), TypeError, "whole number"),
        (Graph({0: [(1, 10**400)]}, {1}), ValueError, "no float at state 0"),
        (Graph({0: [(1, 1e308)], 1: [(2, 1e308)]}, {2}), ValueError, "sum to inf .* at state 1"),
        (Graph({0: [(1, 1e308)]}, {2}, estimates=[0, 1e308]), ValueError, r"heuristic\(\) gave 1e"),
        (giving(None), TypeError, r"successors\(\) must give .* not None, at state 0"),
        (giving([(1, 2)]), TypeError, r"triples, not \(1, 2\), at state 0"),
        (object(), TypeError, "lacks start, successors, is_goal"),
        (Counter, TypeError, "not the class"),
    ],
)
def test_a_faulty_problem_is_named(problem, error, words):
    with pytest.raises(error, match=words) as caught:
        laso.search(problem, laso.AStar())
    assert isinstance(caught.value, laso.InputError)


@pytest.mark.parametrize("method", ["start", "successors", "is_goal", "key", "heuristic"])
@pytest.mark.parametrize("error", [TypeError("mine"), ValueError("mine"), StopIteration("mine")])
def test_an_exception_from_the_problem_passes_as_it_is(method, error):
    def fail(*_):
        raise error

    problem = Counter(3)
    setattr(problem, method, fail)
    with pytest.raises(type(error)) as caught:
        laso.search(problem, laso.AStar())
    assert caught.value is error


@pytest.mark.parametrize(
    "use",
    [
        lambda problem: laso.search(problem, laso.Beam(2), max_nodes=10),
        lambda problem: laso.Learner(laso.Beam(2)).fit([problem]),
        laso.check,
    ],
)
def test_only_a_generator_has_a_limit(use, monkeypatch):
    monkeypatch.setattr("laso._search.adapter.MOST_YIELDS", 100)
    problem, move = Counter(1), (1, 1, 0.0)
    problem.is_good, problem.features = lambda state: True, lambda state, action: {}
    for problem.successors in (lambda _: itertools.repeat(move, 100), lambda _: [move] * 101):
        use(problem)
    problem.successors = lambda _: itertools.repeat(move)
    with pytest.raises(laso.InputError, match=r"successors\(\) gave over 100 items at state 0"):
        use(problem)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: laso.Beam(0), "width must be at least 1"),
        (lambda: laso.Beam(2.5), "whole number"),
        (lambda: laso.Beam(2, stop="never"), "'early', 'sound'"),
        (lambda: laso.search(Counter(1), laso.Greedy), "not the class"),
        (lambda: laso.search(Counter(1), "beam"), "laso.Beam"),
        (lambda: laso.search(Counter(1), laso.Greedy(), n_best=0), "n_best"),
        (lambda: laso.search(Counter(1), lambda queue, new: None), "return the new queue"),
        (lambda: laso.search(Counter(1), lambda queue, new: new + new), "once"),
    ],
)
def test_a_wrong_argument_is_named(call, words):
    with pytest.raises(laso.InputError, match=words):
        call()


def test_a_policy_cannot_change_nodes():
    def enqueue(queue, successors):
        successors[0].score = 1.0

    with pytest.raises(dataclasses.FrozenInstanceError):
        laso.search(Counter(1), enqueue)
