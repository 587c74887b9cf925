"""`laso.search`."""

import warnings

from laso._checks import whole_number
from laso._compiler.marks import runs_compiled
from laso._search.adapter import Problem, PythonSpace
from laso._search.custom import Enqueue
from laso._search.loop import Search
from laso._search.nodes import NONE, Node
from laso._search.result import Hypothesis, Result, is_proven, stop_reason
from laso._search.space import Space
from laso._search.strategies import BUILT_IN, Strategy, as_strategy
from laso._search.tracing.record import ProblemWatcher
from laso._search.tree import Tree

MAX_NODES = 1_000_000


def search(
    problem: Problem,
    strategy: Strategy | Enqueue,
    *,
    n_best: int = 1,
    max_nodes: int = MAX_NODES,
    trace: bool = False,
) -> Result[Hypothesis]:
    """Find up to `n_best` paths from `problem.start()` to a goal. Higher scores are better.

    `problem.successors(state)` gives `(action, next_state, score)` triples, whose scores add along
    a path, and `problem.is_goal(state)` ends one. The strategy is one of laso's, or a function
    `enqueue(queue, successors)` that returns the new queue. The search keeps at most `max_nodes`
    nodes; if it needs more it returns what it has, with `stop_reason == "budget"`. With `trace`,
    `result.trace` records what the search did.

    A warning says if the strategy was too narrow to find `n_best` paths. A method that gives
    something unusable raises `laso.InputError`. An exception that it raises passes unchanged.
    """
    strategy = as_strategy(strategy)
    space = PythonSpace(problem, use_heuristic=strategy._uses_heuristic)
    if compiles(problem, strategy) and not trace:
        from laso._search import compiled

        result = compiled.solve(compiled.CompiledProblem(space), strategy, n_best, max_nodes)
    else:
        result = solve(space, strategy, n_best, max_nodes, trace=trace)
    warn_if_short(result, n_best)
    return result


def warn_if_short(result: Result[Hypothesis], n_best: int) -> None:
    """Unless the result itself says why: no goal, no budget left, or a proof that these are all."""
    found = len(result.hypotheses)
    if 0 < found < n_best and not result.optimal and result.stop_reason != "budget":
        message = (
            f"found {found} of the n_best={n_best} paths asked for, and may have dropped others: "
            "search with a wider beam, or with laso.Exhaustive()"
        )
        warnings.warn(message, stacklevel=3)


def compiles(problem: object, strategy: Strategy) -> bool:
    return runs_compiled(problem) and type(strategy) in BUILT_IN


def interpreted(space: Space, strategy: Strategy, n_best: int, max_nodes: int) -> Search:
    n_best = whole_number("n_best", n_best)
    tree = Tree(space, whole_number("max_nodes", max_nodes), n_best, max_moves=None)
    return Search(strategy._queue(tree, n_best))


def solve(
    space: PythonSpace, strategy: Strategy, n_best: int, max_nodes: int, *, trace: bool = False
) -> Result[Hypothesis]:
    run = interpreted(space, strategy, n_best, max_nodes)
    watcher = ProblemWatcher(run, space.problem) if trace else None
    run.run()
    goals = [run.tree.nodes[handle] for handle in run.queue.finished.ranked()[:n_best]]
    hypotheses = tuple(_hypothesis(run.tree, goal) for goal in goals)
    record = watcher.trace(type(space.problem).__name__) if watcher else None
    return Result(hypotheses, is_proven(run), stop_reason(run), run.expanded, record)


def _hypothesis(tree: Tree, goal: Node) -> Hypothesis:
    actions, node = [], goal
    while node.parent != NONE:
        actions.append(node.action.action)
        node = tree.nodes[node.parent]
    return Hypothesis(tuple(reversed(actions)), goal.action.state, goal.score)
