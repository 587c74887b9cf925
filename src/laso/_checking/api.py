"""`laso.check`."""

from laso._checking import promises
from laso._checking.graph import Graph, MutationError, survey
from laso._checking.report import Report
from laso._checks import whole_number
from laso._compiler.marks import runs_compiled, unwrapped
from laso._search.adapter import Problem


def check(problem: Problem, *, max_nodes: int = 20_000) -> Report:
    """Look for the usual mistakes in up to `max_nodes` of a problem's states.

    These are: a gold output that cannot be reached, a y-good state under one that is not, a
    heuristic that is not admissible, equal keys with different futures, a state changed in place,
    and compiled code that disagrees with Python. The report is true if none was found. Each finding
    is certain; their absence is certain only if the report is `complete`.
    """
    max_nodes = whole_number("max_nodes", max_nodes)
    graph = Graph(unwrapped(problem), max_nodes)
    try:
        reached = promises.follow_gold(graph)
        shared_key = None
        # Comparing futures takes states of its own choosing, so it first gets half of the room.
        for limit in ((len(graph.visits) + max_nodes) // 2, max_nodes):
            graph.limit = limit
            survey(graph)
            graph.limit = max_nodes
            if graph.key is not None and shared_key is None:
                shared_key = promises.Futures(graph).first_difference()
    except MutationError as error:
        return Report((error.finding,), len(graph.visits), False, ("Nothing else was checked.",))
    findings = (
        promises.unreachable_gold(graph, reached) if graph.is_good else None,
        promises.good_under_bad(graph),
        promises.inadmissible(graph) if graph.heuristic else None,
        shared_key,
        promises.disagreement(problem, max_nodes) if runs_compiled(problem) else None,
    )
    complete = not any(visit.is_open() for visit in graph.visits)
    unchecked = _unchecked(graph, reached)
    return Report(tuple(filter(None, findings)), len(graph.visits), complete, unchecked)


def _unchecked(graph: Graph, reached: bool | None) -> tuple[str, ...]:
    notes = []
    if reached is None:
        notes.append("The gold path was not followed to its end: raise max_nodes.")
    if graph.heuristic is not None and not any(visit.goal for visit in graph.visits):
        notes.append("No goal was seen, so the heuristic was not checked.")
    return tuple(notes)
