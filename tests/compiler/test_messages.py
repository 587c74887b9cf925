"""A mistake in a compiled problem is reported in the user's terms, at the user's line."""

import inspect
import traceback
from typing import NamedTuple

import numpy as np
import pytest

import laso


class Count(NamedTuple):
    done: int


@laso.compiled
class Sound:
    def __init__(self):
        self.prices, self.names = np.array([1.0, 2.0]), {0: "zero"}

    def start(self):
        return Count(0)

    def successors(self, count):
        yield 0, Count(count.done + 1), self.prices[count.done]

    def is_goal(self, count):
        return count.done == 3


def spelled(number):
    return number.to_bytes(2, "big")  # here


class ReadsDict(Sound):
    def is_goal(self, count):
        return len(self.names) == count.done  # here


class Misspells(Sound):
    def is_goal(self, count):
        return count.done == self.lenght  # here


class CallsLibrary(Sound):
    def heuristic(self, count):
        left = 3 - count.done
        return np.linalg.multi_dot(left)  # here


class CallsHelper(Sound):
    def key(self, count):
        return spelled(count.done)


class ReplacesNothing(Sound):
    def successors(self, count):
        yield 0, count._replace(gone=1), 0.0  # here


class YieldsTwoTypes(Sound):
    def successors(self, count):
        yield 0, count, 0.0
        yield "stay", count, 0.0  # here


class ChangesStateType(Sound):
    def successors(self, count):  # here
        yield 0, count.done + 1, 0.0


class YieldsPairs(Sound):
    def successors(self, count):  # here
        yield 0, count


class StartsWithList(Sound):
    def start(self):  # here
        return [0]


class LacksParameter(Sound):
    def heuristic(self):  # here
        return 0.0


class OpensFile(Sound):
    def is_goal(self, count):
        with open("goal") as file:  # here  # noqa: PTH123
            return file.read() == count


class Delegates(Sound):
    def successors(self, count):
        yield from [(0, count, 0.0)]  # here


class SumsLazily(Sound):
    def is_goal(self, count):
        return sum(price for price in self.prices) > count.done  # here


class Assigns(Sound):
    def is_goal(self, count):
        self.prices = self.prices * 2  # here
        return True


class Marks(Sound):
    def is_goal(self, count):
        self.prices[0] = 0  # here
        return True


class StartsWithObject(Sound):
    def start(self):
        return Marks()  # here


MISTAKES = [
    (Marks, Marks.is_goal, "must not change the problem's arrays"),
    (StartsWithObject, StartsWithObject.start, "class Marks: make it a NamedTuple"),
    (Delegates, Delegates.successors, "no `yield from`"),
    (SumsLazily, SumsLazily.is_goal, "use a list comprehension"),
    (Assigns, Assigns.is_goal, "cannot assign attributes"),
    (ReadsDict, ReadsDict.is_goal, "self.names is a dict"),
    (Misspells, Misspells.is_goal, "no attribute lenght"),
    (CallsLibrary, CallsLibrary.heuristic, "multi_dot"),
    (CallsHelper, spelled, "to_bytes"),
    (ReplacesNothing, ReplacesNothing.successors, "no field 'gone'"),
    (YieldsTwoTypes, YieldsTwoTypes.successors, "must keep to one type"),
    (ChangesStateType, ChangesStateType.successors, "start() gives, Count(done: int), not int"),
    (YieldsPairs, YieldsPairs.successors, "triples"),
    (StartsWithList, StartsWithList.start, "it must return numbers"),
    (LacksParameter, LacksParameter.heuristic, "it must take (self, state)"),
    (OpensFile, OpensFile.is_goal, "with"),
]


@pytest.mark.parametrize(("kind", "culprit", "reason"), MISTAKES)
def test_code_that_cannot_compile(kind, culprit, reason):
    with pytest.raises(laso.CompileError) as caught:
        laso.search(kind(), laso.Greedy())
    lines, first = inspect.getsourcelines(culprit)
    number, line = next(pair for pair in enumerate(lines, first) if "# here" in pair[1])
    headline, place, source = str(caught.value).splitlines()
    assert headline.startswith(f"cannot compile {culprit.__qualname__}: ")
    assert reason in headline
    assert (place, source.strip()) == (f'  File "{__file__}", line {number}', line.strip())
    assert len(caught.traceback) < 15


def test_attributes_that_compiled_code_would_misread():
    problem = Sound()
    problem.prices = np.ma.masked_greater([1.0, 99.0], 50)
    with pytest.raises(laso.CompileError, match="prices is a MaskedArray"):
        laso.search(problem, laso.Greedy())
    problem.heuristic = problem.is_goal
    with pytest.raises(laso.CompileError, match=r"Sound\.heuristic: it is a method"):
        laso.search(problem, laso.Greedy())


def test_an_error_while_running_has_the_users_traceback_and_spoils_nothing():
    problem = Sound()
    with pytest.raises(IndexError) as caught:
        laso.search(problem, laso.Greedy())
    assert "self.prices[count.done]" in traceback.extract_tb(caught.tb)[-1].line

    problem.prices = np.array([1.0, np.nan, 3.0])
    with pytest.raises(ValueError, match=r"(?i)nan.*Count\(done=1\)"):
        laso.search(problem, laso.Greedy())

    problem.prices = np.array([1.0, 2.0, 3.0])
    assert laso.search(problem, laso.Greedy()).best.score == 6


def test_the_decorator_takes_a_class_and_interpreted_an_instance():
    with pytest.raises(TypeError, match="decorates a class"):
        laso.compiled(Sound())
    with pytest.raises(TypeError, match="an instance of Sound"):
        laso.interpreted(Sound)
