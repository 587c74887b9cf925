"""Problems that are awkward or wrong, run compiled and interpreted."""

import itertools
import signal
import threading
import time

import numpy as np
import pytest

import laso

both_ways = pytest.mark.parametrize("run", [lambda problem: problem, laso.interpreted])


@laso.compiled
class Choices:
    """The last of the actions is right, `length` times over. One class, to compile only once."""

    def __init__(self, actions=(0, 1), *, length=1, score=0.0, endless=False, effort=0, clues=()):
        self.actions, self.clues = np.array(actions), np.array(clues, float)
        self.length, self.score, self.endless, self.effort = length, score, endless, effort

    def start(self):
        return 0, True

    def successors(self, state):
        for action in self.actions:
            yield action, (state[0] + 1, state[1] and action == self.actions[-1]), self.score
        while self.endless:
            yield 0, state, 0.0

    def heuristic(self, state):
        busy = 0
        for _ in range(self.effort * (state[0] > 1000)):  # it becomes slow all at once
            busy = laso.feature(busy)
        return 1.0 if busy == 1 else 0.0

    def is_goal(self, state):
        return state[0] == self.length

    def is_good(self, state):
        return state[1]

    def state_features(self, state):
        if len(self.clues) == 0:
            yield laso.feature("bias")

    def features(self, state, action):
        if len(self.clues) > 0:
            yield laso.feature("clue", self.clues[action])


def learned_choice(problem, bits):
    learner = laso.Learner(laso.Greedy(), epochs=2, hash_bits=bits).fit([problem])
    return learner.search(problem).best.actions[0]


@both_ways
@pytest.mark.parametrize(
    "actions", [(0, 1 << 32), (0, 1 << 16), (5, 5 + (1 << 62)), (0, -(1 << 63)), (-1, 65535)]
)
def test_actions_that_differ_only_in_high_bits_are_told_apart(run, actions):
    assert learned_choice(run(Choices(actions)), 16) == actions[-1]


@both_ways
@pytest.mark.parametrize("clues", [(0.5, 0.25), (0.5, -0.5), (0, 2**60)])
def test_so_are_features_whose_last_parts_do(run, clues):
    assert learned_choice(run(Choices(clues=clues)), 16) == 1


@both_ways
def test_an_endless_generator_is_refused(run, monkeypatch):
    monkeypatch.setattr("laso._search.adapter.MOST_YIELDS", 1000)  # only Python's, to be quick
    with pytest.raises(laso.InputError, match=r"successors\(\) gave over .* state \(0, True\)"):
        laso.search(run(Choices(endless=True)), laso.Beam(2), max_nodes=10)


def test_the_compiled_limit_on_a_generator_is_the_stated_one():
    assert laso.search(Choices(np.arange(1_000_000)), laso.Greedy()).best.actions == (0,)


def test_endless_features_are_refused(monkeypatch):
    monkeypatch.setattr("laso._search.adapter.MOST_YIELDS", 1000)
    problem = Choices()
    problem.features = lambda state, action: itertools.count()
    with pytest.raises(laso.InputError, match=r"features\(\) gave over 1,000 items"):
        laso.Learner(laso.Greedy(), hash_bits=4).fit([laso.interpreted(problem)])


@both_ways
def test_scores_that_sum_to_infinity_name_the_state(run):
    words = r"sum to inf .* at state \(1, .*\): the path scores 1e\+308, successors\(\) gave"
    with pytest.raises(laso.InputError, match=words):
        laso.search(run(Choices(length=2, score=1e308)), laso.Greedy())


@both_ways
def test_a_beam_too_narrow_for_n_best_warns(run):
    with pytest.warns(UserWarning, match="found 2 of the n_best=10 ") as caught:
        laso.search(run(Choices(length=5)), laso.Beam(2), n_best=10)
        learner = laso.Learner(laso.Beam(2), hash_bits=4).fit([run(Choices())])
        learner.search(run(Choices(length=5)), n_best=10)
    assert [warning.filename for warning in caught] == [__file__] * 2


def test_a_limit_beyond_64_bits_is_no_limit():
    result = laso.search(Choices(length=3), laso.Beam(10**30), n_best=10**30, max_nodes=10**30)
    assert (len(result.hypotheses), result.optimal) == (8, True)


@pytest.mark.parametrize(
    "work",
    [
        lambda problem: laso.search(problem, laso.Greedy()).best.actions,
        lambda problem: laso.Learner(laso.Greedy(), epochs=1, hash_bits=4).fit([problem]).weights_,
    ],
    ids=["search", "training"],
)
@pytest.mark.parametrize(("width", "length"), [(2, 2000), (2000, 1002)], ids=["long", "wide"])
def test_ctrl_c_stops_compiled_code_and_leaves_it_fit_for_use(work, width, length, ctrl_c):
    before = list(work(Choices(length=3)))
    slow = Choices(range(width), length=length, effort=5_000_000)  # about 20 s of work
    timer, began = threading.Timer(0.5, signal.raise_signal, [signal.SIGINT]), time.process_time()
    try:
        with pytest.raises(KeyboardInterrupt):
            timer.start()
            work(slow)
    finally:
        timer.cancel()
    assert time.process_time() - began < 3
    assert list(work(Choices(length=3))) == before
