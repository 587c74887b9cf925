"""`laso.check` finds each mistake that enumeration finds, and no other."""

from functools import cache

import numpy as np
import pytest
from graphs import Graph, all_paths, graphs
from hypothesis import given
from hypothesis import strategies as st
from lattice import with_gold

import laso


def kinds(problem, **options):
    return [finding.kind for finding in laso.check(problem, **options).findings]


def reachable(graph, state=0):
    onward = () if state in graph.goals else graph.edges.get(state, ())
    return {state}.union(*(reachable(graph, to) for to, _ in onward))


def moves(graph):
    return {(state, to) for state in reachable(graph) - graph.goals for to, _ in graph.edges[state]}


@given(graphs())
def test_a_sound_problem_passes(graph):
    report = laso.check(graph)
    assert report
    assert (report.complete, report.states) == (True, len(reachable(graph)))


@given(graphs(informed=False), st.lists(st.integers(-6, 12), min_size=9, max_size=9))
def test_a_heuristic_is_blamed_exactly_when_some_path_beats_it(graph, estimates):
    graph.heuristic = estimates.__getitem__
    beaten = {
        state
        for state in reachable(graph) - graph.goals
        if any(score > estimates[state] for score, _ in all_paths(graph, state))
    }
    findings = laso.check(graph).findings
    assert [finding.kind for finding in findings] == ["heuristic"] * bool(beaten)
    for finding in findings:
        state = 0
        for source, index in finding.actions:
            assert source == state
            state = graph.edges[state][index][0]
        assert state in beaten


@given(graphs(), st.sets(st.integers(0, 8), max_size=3))
def test_is_good_is_blamed_exactly_when_it_breaks_its_promise(graph, bad):
    graph.is_good = lambda state: state not in bad
    onward = {state for state, to in moves(graph) if to not in bad}
    stranded = 0 in bad or bool(reachable(graph) - bad - graph.goals - onward)
    revived = any(state in bad and to not in bad for state, to in moves(graph))
    assert kinds(graph) == ["gold"] * stranded + ["is_good"] * revived


class Numbered(Graph):
    """Its actions do not name their state, so two states can have the same future."""

    def successors(self, state):
        return [(i, to, score) for i, (to, score) in enumerate(self.edges.get(state, ()))]


@given(graphs(highest=-4), st.lists(st.integers(0, 12), min_size=9, max_size=9))
def test_a_key_is_blamed_exactly_when_it_joins_different_futures(graph, keys):
    @cache
    def future(state):
        if state in graph.goals:
            return "goal"
        return tuple((score, future(to)) for to, score in graph.edges[state])

    problem = Numbered(graph.edges, graph.goals)
    problem.key = keys.__getitem__
    futures = {(keys[state], future(state)) for state in reachable(graph)}
    assert kinds(problem) == ["key"] * (len(futures) > len(dict(futures)))


class Spelling:
    """Spell `gold` in a and b. The features read the last letter."""

    def __init__(self, gold):
        self.gold = gold

    def start(self):
        return ""

    def successors(self, text):
        return [(letter, text + letter, 0) for letter in "ab"]

    def is_goal(self, text):
        return len(text) == len(self.gold)

    def is_good(self, text):
        return self.gold.startswith(text)

    def features(self, text, letter):
        return {(text[-1:], letter): 1}

    def key(self, text):
        return len(text), text[-1:]


def test_a_key_must_hold_what_the_features_read():
    problem = Spelling("abba")
    assert laso.check(problem)
    problem.key = len
    assert "'a' and 'b' share the key 1, but the move 'a' differs in a feature" in str(
        laso.check(problem)
    )


def test_a_key_must_hold_what_the_heuristic_reads():
    problem = Spelling("ab")
    problem.features, problem.key = None, len
    assert laso.check(problem)
    problem.heuristic = lambda text: text.count("a")
    assert "their heuristics are 1 and 0" in str(laso.check(problem))


def test_the_report_says_if_the_heuristic_met_no_goal():
    report = laso.check(Graph({0: [(1, 0)]}, set(), estimates=[0, 0]))
    assert report.unchecked == ("No goal was seen, so the heuristic was not checked.",)


def test_the_report_says_where_gold_is_lost():
    assert str(laso.check(Spelling("abc"))).splitlines() == [
        "1 mistake found in 15 states, which is all of them.",
        "gold: the gold output cannot be reached from 'ab', which is y-good and no goal: "
        "none of its moves ('a', 'b') is y-good.",
        "  This is after the moves 'a', 'b'.",
    ]


def test_gold_is_followed_through_a_space_too_large_to_see():
    report = laso.check(Spelling("ab" * 100 + "c"), max_nodes=1000)
    assert (report.states, report.complete) == (1000, False)
    assert report.findings[0].actions == tuple("ab" * 100)

    report = laso.check(Spelling("ab" * 100 + "c"), max_nodes=100)
    assert report
    assert "raise max_nodes" in str(report)


def test_gold_that_goes_in_circles_is_unreachable():
    graph = Graph({0: [(1, -1), (2, -1)], 1: [(0, -1)]}, {2})
    graph.is_good = lambda state: state != 2
    assert "only in circles" in str(laso.check(graph))


def test_a_cycle_that_gains_beats_any_heuristic():
    assert kinds(Graph({0: [(0, 1), (1, 0)]}, {1}, estimates=[50, 0])) == ["heuristic"]


@pytest.mark.parametrize("make", [lambda: [0], lambda: {0: 0}, lambda: np.zeros(1)])
def test_a_state_changed_in_place(make):
    class Careless:
        def start(self):
            return make()

        def successors(self, counts):
            counts[0] += 1
            yield "add", counts, 0

        def is_goal(self, counts):
            return counts[0] == 3

    assert kinds(Careless()) == ["mutation"]


def test_a_state_changed_after_it_was_given():
    class Backtracking:
        def start(self):
            return []

        def successors(self, bits):
            for bit in (0, 1):
                bits.append(bit)
                yield bit, bits, bit
                bits.pop()

        def is_goal(self, bits):
            return len(bits) == 3

    assert kinds(Backtracking()) == ["mutation"]


def test_a_compiled_problem_is_checked_as_any_other():
    graph = Graph({0: [(1, -1), (2, -5)], 1: [(2, -1)]}, {2}, estimates=[-2, -1, 0])
    problem = with_gold(graph, 0)
    assert laso.check(problem)
    problem.estimates[1] = -3
    assert kinds(problem) == ["heuristic"]


def test_compiled_code_that_overflows():
    @laso.compiled
    class Doubling:
        def start(self):
            return 1, 0

        def successors(self, state):
            yield 0, (state[0] * 2**40, state[1] + 1), 1.0

        def is_goal(self, state):
            return state[1] == 3

    assert kinds(Doubling()) == ["compiled"]


def test_bad_arguments():
    with pytest.raises(TypeError, match="start"):
        laso.check(object())
    with pytest.raises(ValueError, match="max_nodes"):
        laso.check(Spelling("a"), max_nodes=0)
