"""`laso.feature` is the same compiled, interpreted, and in every release."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import laso


@laso.compiled
class Hashing:
    def __init__(self, whole, real, text, row):
        self.parts = whole, real, text, np.array(row, np.int16)

    def start(self):
        whole, real, text, row = self.parts
        return laso.feature("name", whole, (real, None, whole > 0), text, row)

    def successors(self, state):
        yield 0, state, 0.0

    def is_goal(self, state):
        return True


@given(st.integers(-(2**63), 2**63 - 1), st.floats(), st.text(), st.lists(st.integers(-99, 99)))
def test_compiled_equals_interpreted(whole, real, text, row):
    problem = Hashing(whole, real, text, row)
    assert laso.search(problem, laso.Greedy()).best.state == problem.start()


def test_saved_weights_depend_on_these_values():
    assert Hashing(-7, 0.5, "naïve", [1, 2]).start() == 5385553990025900202


def test_equal_numbers_are_one_feature_and_order_matters():
    assert len({laso.feature(one) for one in (1, 1.0, True, np.int8(1), np.float32(1))}) == 1
    parts = [(1, 2), (2, 1), ((1, 2),), ("1", 2), (1, 2, 0), (1, 2, None), (1, 2, "")]
    assert len({laso.feature(*each) for each in parts}) == len(parts)
    with pytest.raises(TypeError, match="takes numbers"):
        laso.feature([1, 2])
