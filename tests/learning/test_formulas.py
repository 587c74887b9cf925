"""The sparse, incremental learner against a dense, literal transcription of the formulas."""

from math import sqrt

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from labelling import LABELS, SIZE, noisy

import laso
from laso._learning.rules import Updater
from laso._learning.weights import Delta, Weights
from laso._native.compiled import Compiled
from laso._native.storage import Struct


class Dense:
    def __init__(self, rule, size):
        self.alma, self.w, self.k = rule == "alma", np.zeros(size), 1

    def update(self, delta):
        def project(u):
            return u / max(1, np.linalg.norm(u))

        if self.alma:
            self.w = project(self.w + sqrt(2) * project(delta) / sqrt(self.k))
        else:
            self.w = self.w + delta
        self.k += 1

    def rank(self, problem, state):
        margin = (1 - 0.9) * (1 / 0.9) / sqrt(self.k) if self.alma else 0
        return self.w @ problem.phi(state) - margin * problem.is_good(state)

    def best(self, problem, states, width):
        return sorted(states, key=lambda state: -self.rank(problem, state))[:width]

    def learn(self, problem, width, when):
        beam, good, violations = [()], [()], []
        for depth in range(1, len(problem.inputs) + 1):
            beam = self.best(problem, [(*s, y) for s in beam for y in range(LABELS)], width)
            held = [state for state in beam if problem.is_good(state)]
            grown = [(*s, y) for s in good for y in sorted(problem.gold[depth - 1])]
            good = held or self.best(problem, grown, width)
            wrong_goal = problem.is_goal(beam[0]) and not problem.is_good(beam[0])
            if not problem.is_good(beam[0]):
                lead = self.rank(problem, beam[0]) - self.rank(problem, good[0])
                violations.append((lead, depth, problem.phi(good[0]) - problem.phi(beam[0])))
            if when == "max-violation":
                if wrong_goal:
                    self.update(max(violations)[2])
            elif wrong_goal or not held:
                if when == "early":
                    return self.update(violations[-1][2])
                means = [np.mean([problem.phi(s) for s in side], axis=0) for side in (good, beam)]
                self.update(means[0] - means[1])
                beam = good = self.best(problem, good, width)
        return None


def with_base_weights(problems, seed):
    """Tiny fixed scores on every move, so that rounding never decides a tie."""
    random = np.random.default_rng(seed)
    for problem in problems:
        problem.nudges = random.normal(size=(LABELS + 1,) * 5) * 1e-4
        problem.nudge = lambda state, p=problem: p.nudges[(*state, *[LABELS] * (5 - len(state)))]
        problem.successors = lambda state, p=problem: [
            (y, (*state, y), p.nudge((*state, y)) - p.nudge(state)) for y in range(LABELS)
        ]
    return problems


class NudgedDense(Dense):
    def rank(self, problem, state):
        return super().rank(problem, state) + problem.nudge(state)


@pytest.mark.parametrize("rule", ["perceptron", "alma"])
@pytest.mark.parametrize("when", ["laso", "early", "max-violation"])
@settings(max_examples=25)
@given(st.integers(0, 10**6), st.integers(1, 4), st.booleans())
def test_averaged_weights_follow_the_formulas_step_by_step(rule, when, seed, width, ambiguous):
    problems = with_base_weights(noisy(seed, 3, ambiguous=ambiguous), seed)
    dense, seen, shuffle = NudgedDense(rule, SIZE), [], np.random.default_rng(0)
    for epochs in range(1, 5):
        for index in shuffle.permutation(len(problems)):
            dense.learn(problems[index], width, when)
            seen.append(dense.w)
        learner = laso.Learner(laso.Beam(width), update=rule, when=when, epochs=epochs)
        weights = learner.fit(problems).weights_
        assert sum(epoch.mistakes for epoch in learner.history_) == dense.k - 1
        found = [weights.get(index, 0) for index in range(SIZE)]
        np.testing.assert_allclose(found, np.mean(seen, axis=0), atol=1e-9)


class Replay(Struct):
    def __init__(self, size):
        self.weights = Weights(np.zeros(size, np.float32), size)
        self.weights.size = size
        self.updater = Updater(laso.ALMA(), self.weights)
        self.delta = Delta(size)

    def run(self, indices, amounts, averages):
        for step in range(len(indices)):
            self.delta.clear()
            for entry in range(indices.shape[1]):
                self.delta.add(indices[step, entry], amounts[step, entry])
            self.updater.update(self.delta)
            self.weights.count_example()
        self.weights.average(averages, 1.0)


def test_float32_alma_survives_200_000_updates():
    size, steps, random = 20, 200_000, np.random.default_rng(0)
    indices = random.integers(size, size=(steps, 4))
    amounts = random.normal(0.3, 1, (steps, 4))  # the drift keeps the scale shrinking
    dense, total = Dense("alma", size), np.zeros(size)
    for row, values in zip(indices, amounts, strict=True):
        dense.update(np.bincount(row, values, size))
        total += dense.w

    replay, averages = Replay(size), np.zeros(size)
    compiled = Compiled(replay)
    compiled.call("run", indices, amounts, averages)
    compiled.copy_back()
    np.testing.assert_allclose(replay.weights.scale * replay.weights.values, dense.w, atol=1e-5)
    np.testing.assert_allclose(averages, total / steps, atol=1e-5)


def test_an_update_far_larger_than_usual_sums_up_and_is_cleared():
    delta = Delta(20_000)
    for step in (7, 4099):
        indices = [step * n for n in range(9000)]
        for index in indices + indices[::2]:
            delta.add(index, 1.0)
        entries = delta.entries[: delta.size]
        assert entries["index"].tolist() == indices
        assert entries["amount"].tolist() == [2.0, 1.0] * 4500
        delta.clear()
        assert not delta.places.any()
