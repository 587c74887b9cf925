import math
from pathlib import Path

import pytest
from graphs import Graph, all_paths, graphs
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from labelling import Labelling, noisy, separable
from lattice import ladders

import laso


def keep_two(queue, successors):
    return sorted(queue + successors, key=lambda node: -node.rank)[:2]


STRATEGIES = [laso.Greedy(), laso.Beam(3), laso.BestFirstBeam(2), laso.DepthFirst(), keep_two]
STRATEGIES += [laso.BestFirst(), laso.AStar(), laso.Exhaustive()]


def solved(learner, problems):
    return [problem.is_good(learner.search(problem).best.state) for problem in problems]


@pytest.mark.parametrize("update", [laso.Perceptron(), laso.ALMA()])
@pytest.mark.parametrize("when", ["laso", "early", "max-violation"])
@settings(max_examples=5)
@given(st.integers(0, 10**6), st.integers(1, 4))
def test_separable_data_converges_under_level_beams(update, when, seed, width):
    problems = separable(seed, 8)
    learner = laso.Learner(laso.Beam(width), update=update, when=when, epochs=60).fit(problems)
    assert learner.history_[-1].mistakes == 0
    assert all(solved(learner, problems))


class Route:
    """One path through a graph is gold. A state is the actions so far, and where they end."""

    def __init__(self, graph, gold):
        self.graph, self.gold = graph, gold
        for name in ("key", "progress", "heuristic"):
            if hasattr(graph, name):
                setattr(self, name, lambda state, name=name: getattr(graph, name)(state[1]))

    def start(self):
        return (), 0

    def successors(self, state):
        return [(a, ((*state[0], a), to), s) for a, to, s in self.graph.successors(state[1])]

    def is_goal(self, state):
        return self.graph.is_goal(state[1])

    def is_good(self, state):
        return state[0] == self.gold[: len(state[0])]

    def features(self, state, action):
        return {action: 1.0}


@pytest.mark.parametrize("strategy", STRATEGIES)
@settings(max_examples=40)
@given(graphs(), st.data())
def test_any_strategy_learns_any_path_through_any_graph(strategy, graph, data):
    assume(all_paths(graph))
    _, gold = data.draw(st.sampled_from(all_paths(graph)))
    route = Route(graph, gold)
    learner = laso.Learner(strategy, epochs=60).fit([route])
    assert learner.history_[-1].mistakes == 0
    untrained = laso.search(route, strategy).best
    right_untrained = untrained is not None and untrained.actions == gold
    assert (learner.history_[0].mistakes == 0) == right_untrained


def test_breadth_first_learns_among_goals_of_one_depth():
    problems = separable(0, 10)
    assert all(solved(laso.Learner(laso.BreadthFirst(), epochs=20).fit(problems), problems))


def test_exponentially_many_siblings_are_capped():
    gold = [{1, 2}] * 40
    learner = laso.Learner(laso.DepthFirst(), epochs=3).fit([Labelling([[1, 0]] * 40, gold)])
    assert learner.history_[0].mistakes > 0
    assert 0 not in learner.search(Labelling([[1, 0]] * 40, gold)).best.actions


def test_the_seed_decides_the_weights():
    def weights(seed):
        return laso.Learner(laso.Beam(2), seed=seed, epochs=2).fit(noisy(0, 10)).weights_

    assert weights(1) == weights(1) != weights(2)


def test_training_stops_early_and_keeps_the_best_epoch():
    train, dev, seen = noisy(3, 20), noisy(4, 60), []
    learner = laso.Learner(laso.Beam(2), epochs=50, patience=4)
    learner.fit(train, dev, on_epoch=seen.append)
    scores = [epoch.dev_score for epoch in seen]
    assert len(scores) == scores.index(max(scores)) + 1 + 4 < 50
    assert scores[-1] < max(scores) == pytest.approx(100 * sum(solved(learner, dev)) / len(dev))


def test_unreachable_gold_is_skipped_with_a_warning():
    problems, lost = separable(0, 5), Labelling([[1, 1], [1, 1]], [{1}, {7}])
    with pytest.warns(UserWarning, match=r"2 examples skipped.*\[0, 6\]") as caught:
        learner = laso.Learner(laso.Beam(2)).fit([lost, *problems, lost])
    assert caught[0].filename == __file__
    assert learner.weights_ == laso.Learner(laso.Beam(2)).fit(problems).weights_
    with pytest.warns(UserWarning), pytest.raises(ValueError, match="check is_good"):
        laso.Learner(laso.Beam(2)).fit([lost])
    with pytest.warns(UserWarning), pytest.raises(ValueError, match="within max_nodes=1"):
        laso.Learner(laso.Beam(2), max_nodes=1).fit(problems)


@pytest.mark.parametrize("strategy", [laso.Greedy(), laso.BestFirstBeam(3), laso.BestFirst()])
def test_learned_scores_do_not_trap_a_search_in_a_cycle(strategy):
    edges = {s: [(to, -1) for to in (s - 1, s + 5, s + 1) if 0 <= to <= 9] for s in range(9)}
    gold = tuple((s, [to for to, _ in edges[s]].index(s + 1)) for s in range(9))
    route = Route(Graph(edges, {9}, keyed=True), gold)
    learner = laso.Learner(strategy, epochs=40, max_nodes=2000).fit([route])
    assert learner.search(route).best.actions == gold


def test_early_update_blames_the_goal_that_evicted_gold():
    edges = {0: [(1, 0), (9, -1), (2, -9)], 1: [(9, -3), (9, 4.5)], 2: [(9, 0)]}
    route = Route(Graph(edges, {9}), ((0, 1),))
    learner = laso.Learner(laso.Exhaustive(), when="early", epochs=30).fit([route])
    assert learner.search(route).best.actions == ((0, 1),)


def test_running_out_of_nodes_is_reported():
    with pytest.warns(UserWarning, match=r"1 example needed more than max_nodes=50: indices \[0\]"):
        laso.Learner(laso.Exhaustive(), max_nodes=50).fit([Labelling([[1, 0]] * 9, [{1}] * 9)])


def test_of_equally_good_epochs_the_last_is_kept():
    problems, dev = separable(0, 8), [Labelling([[1, 0]], [{0, 1, 2}])]
    with_dev = laso.Learner(laso.Beam(2), epochs=3, patience=None).fit(problems, dev)
    assert with_dev.weights_ == laso.Learner(laso.Beam(2), epochs=3).fit(problems).weights_


def test_a_state_feature_is_paired_with_the_action_and_adds_to_the_problems_score():
    route = Route(Graph({0: [(1, -1), (1, -2)]}, {1}), ((0, 1),))
    route.features, route.state_features = None, lambda state: {"bias": 1}
    learner = laso.Learner(laso.Greedy(), epochs=1).fit([route])
    assert learner.weights_ == {("bias", (0, 0)): -1, ("bias", (0, 1)): 1}
    route.is_good = None  # a search does not need it
    assert learner.search(route).best == laso.Hypothesis(((0, 1),), (((0, 1),), 1), -1)
    assert learner.search(route, max_nodes=1).stop_reason == "budget"


def test_weights_are_for_one_kind_of_problem():
    learner = laso.Learner(laso.Greedy(), epochs=1).fit(noisy(0, 1))
    with pytest.raises(laso.InputError, match="Lattice is a compiled problem"):
        learner.search(ladders()[0])


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_weights_that_overflow_are_not_kept():
    route = Route(Graph({0: [(1, 0), (1, 0)]}, {1}), ((0, 1),))
    route.features = lambda state, action: {"huge": 1e308 if action[1] else -1e308}
    with pytest.raises(laso.InputError, match="weights grew to infinity"):
        laso.Learner(laso.Greedy(), epochs=1, when="early").fit([route])


def test_learned_scores_void_the_proof_of_a_star():
    problem = separable(0, 1)[0]
    problem.heuristic = lambda state: 0.0
    assert laso.search(problem, laso.AStar()).optimal
    assert not laso.Learner(laso.AStar()).fit([problem]).search(problem).optimal


@pytest.mark.parametrize("strategy", [laso.Beam(2, stop="sound"), laso.Greedy()])
def test_a_saved_learner_searches_and_trains_as_before(strategy, tmp_path):
    problems = noisy(0, 9)
    learner = laso.Learner(strategy, update=laso.ALMA(C=1), when="early", seed=3).fit(problems)
    trained = dict(learner.weights_)
    learner.weights_[("tuple", 1, (None, 2.5, "é"))] = 1.0
    learner.save(tmp_path / "model")
    loaded = laso.Learner.load(tmp_path / "model")
    assert (loaded.weights_, loaded.history_) == (learner.weights_, learner.history_)
    assert loaded.search(problems[0], laso.Beam(3)) == learner.search(problems[0], laso.Beam(3))
    assert loaded.search(problems[0]) == learner.search(problems[0])
    assert loaded.fit(problems).weights_ == trained


def test_an_enqueue_function_is_passed_again_on_loading(tmp_path):
    problems = separable(0, 9)
    laso.Learner(keep_two).fit(problems).save(tmp_path / "model")
    with pytest.raises(ValueError, match="pass it as strategy"):
        laso.Learner.load(tmp_path / "model")
    assert all(solved(laso.Learner.load(tmp_path / "model", keep_two), problems))


def test_format_version_1_still_opens():
    learner = laso.Learner.load(Path(__file__).parents[1] / "models" / "learner-v1.laso")
    assert all(solved(learner, separable(0, 20)))


@pytest.mark.filterwarnings("ignore:overflow")
@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: laso.Learner(laso.Greedy()).fit([]), "problems is empty"),
        (lambda: laso.Learner(laso.Greedy()).fit(noisy(0, 1), []), "dev is empty"),
        (lambda: laso.Learner(laso.Greedy()).fit(noisy(0, 1)[0]), "a list of problems"),
        (lambda: laso.Learner(laso.Greedy()).fit([Labelling([[1e200]], [{1}])]), "features.. add"),
        (lambda: laso.Learner(laso.Greedy()).fit([object()]), "features, is_good"),
        (lambda: laso.Learner(laso.Greedy()).fit([Labelling([[math.nan]], [{0}])]), "is nan"),
        (lambda: laso.Learner(laso.Greedy()).search(noisy(0, 1)[0]), "call fit"),
        (lambda: laso.Learner(laso.Greedy(), update="sgd"), "'perceptron' or 'alma'"),
        (lambda: laso.Learner(laso.Greedy(), when="late"), "'max-violation'"),
        (lambda: laso.ALMA(approximation=0), "above 0 and at most 1"),
    ],
)
def test_a_mistake_is_named(call, words):
    with pytest.raises(laso.InputError, match=words):
        call()
