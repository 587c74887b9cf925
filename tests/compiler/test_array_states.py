"""States that hold arrays: the same results both ways, and no memory left behind."""

import gc
import weakref
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pytest
from numba.core.runtime import _nrt_python, rtsys

import laso
from laso._search.compiled import Capacity


class Order(NamedTuple):
    items: np.ndarray
    placed: int


def swapped(items, first, second):
    items = items.copy()
    items[first], items[second] = items[second], items[first]
    return items


def nothing_to_lose(order):
    return 0.0


@laso.compiled
class Sorting:
    """Choose the item for each place in turn."""

    def __init__(self, items):
        self.items, self.gold = np.array(items), np.sort(items)
        self.heuristic = nothing_to_lose

    def start(self):
        return Order(self.items, 0)

    def successors(self, order):
        for place in range(order.placed, len(order.items)):
            items = swapped(order.items, order.placed, place)
            yield place, Order(items, order.placed + 1), -0.1 * (place != order.placed)

    def is_goal(self, order):
        return order.placed == len(order.items)

    def is_good(self, order):
        return (order.items[: order.placed] == self.gold[: order.placed]).all()

    def key(self, order):
        return order.items[order.placed :]

    def features(self, order, place):
        yield laso.feature("smaller", (order.items[order.placed :] < order.items[place]).sum())


def shuffles(count, size=6):
    return [Sorting(np.random.default_rng(seed).permutation(size)) for seed in range(count)]


def fit(problems, epochs=3):
    return laso.Learner(laso.Beam(3), epochs=epochs, hash_bits=10).fit(problems)


@pytest.fixture(scope="module")
def learner():
    return fit(shuffles(20))


def test_it_learns_what_it_learns_interpreted(learner):
    slow = fit(map(laso.interpreted, shuffles(20)))
    assert learner.weights_.tolist() == slow.weights_.tolist()
    assert learner.search(Sorting([7, 9, 2, 4])).best.state.items.tolist() == [2, 4, 7, 9]


def test_many_successors(learner):
    (problem,) = shuffles(1, size=150)
    fast, slow = (learner.search(each).best for each in (problem, laso.interpreted(problem)))
    assert (fast.actions, fast.score) == (slow.actions, slow.score)
    assert fast.state.items.tolist() == slow.state.items.tolist()


def test_training_and_search_free_every_state(learner):
    _nrt_python.memsys_enable_stats()
    try:
        before = rtsys.get_allocation_stats()
        fit(shuffles(20)).search(Sorting([3, 1, 2]))
        gc.collect()
        after = rtsys.get_allocation_stats()
    finally:
        _nrt_python.memsys_disable_stats()
    assert after.alloc - before.alloc == after.free - before.free > 1000


def test_problems_and_earlier_weights_are_not_kept(learner):
    problems = shuffles(3)
    earlier = fit(problems)
    earlier.search(problems[0])
    watched = [weakref.ref(each) for each in (earlier.weights_, problems[0], problems[0].items)]
    del problems, earlier
    learner.search(Sorting([2, 1]))
    gc.collect()
    assert [each() for each in watched] == [None] * 3


def test_a_trace_shows_the_search_that_runs_compiled(learner):
    problem = Sorting([3, 0, 2, 1])
    traced, plain = learner.search(problem, trace=True), learner.search(problem)
    assert (traced.best.actions, traced.best.score) == (plain.best.actions, plain.best.score)
    assert traced.expanded == plain.expanded
    assert "Sorting" in traced.trace._repr_html_()
    assert len(traced.trace.best) == len(traced.trace.gold) == 5


def test_saved_weights_search_alike(learner, tmp_path):
    learner.save(tmp_path / "sorting.laso")
    problem = Sorting([3, 0, 2, 1])
    loaded = laso.Learner.load(tmp_path / "sorting.laso")
    assert loaded.search(problem).best.score == learner.search(problem).best.score


def test_outgrowing_the_engines_arrays_changes_nothing(learner, monkeypatch):
    @dataclass(frozen=True)
    class Cramped(Capacity):
        nodes: int = 3
        moves: int = 1

    (problem,) = shuffles(1, size=12)
    expected = learner.search(problem)
    monkeypatch.setattr("laso._search.compiled.Capacity", Cramped)
    monkeypatch.setattr("laso._learning.compiled.Capacity", Cramped)
    cramped = fit(shuffles(20))
    assert cramped.weights_.tolist() == learner.weights_.tolist()
    found = cramped.search(problem)
    assert (found.best.actions, found.expanded) == (expected.best.actions, expected.expanded)


def test_threads_search_apart(learner):
    def solve(problem):
        best = learner.search(problem).best
        return best.actions, best.score

    problems = shuffles(100, size=30)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(solve, problems)) == list(map(solve, problems))
