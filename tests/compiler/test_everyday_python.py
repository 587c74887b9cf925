"""Ordinary Python that Numba alone would refuse, or read in another way."""

from collections import namedtuple
from typing import NamedTuple

import numpy as np

import laso


class Place(NamedTuple):
    row: int
    toll: int = 3


def test_unsigned_items_defaults_and_unset_options():
    @laso.compiled
    class Road:
        def __init__(self, limit=None):
            self.costs, self.limit = np.array([3, 5], np.uint8), limit

        def start(self):
            return Place(0)

        def successors(self, place):
            if self.limit is None or place.row < self.limit:
                cost = self.costs[place.row]
                yield 0, Place(place.row + 1), -int(cost) - cost.item() - place.toll

        def is_goal(self, place):
            return place.row == 2

    assert laso.search(Road(), laso.Greedy()).best == laso.Hypothesis((0, 0), Place(2, 3), -22)
    assert laso.search(Road(limit=1), laso.Greedy()).best is None


def test_named_tuples_that_share_a_name():
    cell, move = namedtuple("T", "x y"), namedtuple("T", "dx dy")

    @laso.compiled
    class Step:
        def start(self):
            return cell(0, 0)

        def successors(self, at):
            yield move(1, 7), cell(at.x + 1, at.y + 7), 0.0

        def is_goal(self, at):
            return at.x == 1

    best = laso.search(Step(), laso.Greedy()).best
    assert (type(best.state), type(best.actions[0])) == (cell, move)
