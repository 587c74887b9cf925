"""The batched beam: one model call a step serves every live prefix of every input.

A plain beam here gives just what the engine's does. Required phrases and diverse groups change
only the order in which a level's candidates are considered.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from heapq import heappush, heappushpop, merge
from itertools import islice
from typing import Any, NamedTuple

from laso._search.result import Result
from laso._search.strategies import Beam
from laso.decoding.engine import breadth
from laso.decoding.models import Stepper
from laso.decoding.output import Output
from laso.decoding.problem import DecodingProblem, Prefix
from laso.decoding.scores import Row
from laso.decoding.settings import DiverseBeam


def beam_search(
    problems: Sequence[DecodingProblem], stepper: Stepper, inputs: Any, beam: Beam
) -> list[Result[Output]]:
    searches = [_BeamSearch(problem, beam, row) for row, problem in enumerate(problems)]
    batch = stepper.start(inputs)
    while True:
        parents: list[_Entry] = []
        for search in searches:
            search.step(batch.rows, parents)
        if not parents:
            return [search.result() for search in searches]
        batch.rows.clear()  # frees the log-probabilities before the next are made
        rows, tokens = [each.row for each in parents], [each.prefix.tokens[-1] for each in parents]
        batch = stepper.advance(batch, rows, tokens)


class _Entry(NamedTuple):
    prefix: Prefix
    row: int  # in the batch: a live prefix's own, or a candidate's parent's


class _Group:
    """A beam: its live prefixes, and the scores of the best goals that it has reached."""

    def __init__(self, width: int, n_best: int, row: int) -> None:
        self.width = width
        self.live = [_Entry(Prefix(), row)]
        self._goals: list[float] = []
        self._room = max(width, n_best)

    def finish(self, score: float) -> None:
        (heappush if len(self._goals) < self._room else heappushpop)(self._goals, score)

    def beats(self, hope: float) -> bool:
        return len(self._goals) >= self.width and hope <= self._goals[0]


class _BeamSearch:
    """One input's beam, or its several groups."""

    def __init__(self, problem: DecodingProblem, beam: Beam, row: int) -> None:
        count, penalty = (beam.groups, beam.penalty) if isinstance(beam, DiverseBeam) else (1, 0.0)
        n_best = -(-problem.settings.n_best // count)
        self._problem = problem
        self._groups = [_Group(beam.width // count, n_best, row) for _ in range(count)]
        self._penalty = penalty
        self._breadth = breadth(beam, problem.vocabulary.ends)
        self._hope = problem.bound if beam.stop == "sound" else problem.worth
        self._abandoned: list[Prefix] = []
        self._lossy = False

    def step(self, rows: list[Row], parents: list[_Entry]) -> None:
        """Complete a level, and add to `parents` what the model must score next."""
        taken: list[Prefix] = []
        for group in self._groups:
            if not group.live:
                continue
            chosen = self._choose(group, self._candidates(group, rows, taken), taken)
            if chosen and group.beats(max(self._hope(entry.prefix) for entry in chosen)):
                self._abandoned += (entry.prefix for entry in chosen)
                chosen = []
            group.live = [
                _Entry(entry.prefix, row) for row, entry in enumerate(chosen, len(parents))
            ]
            parents += chosen

    def result(self) -> Result[Output]:
        return self._problem.result(self._abandoned, lossy=self._lossy)

    def _candidates(self, group: _Group, rows: list[Row], taken: list[Prefix]) -> Iterable[_Entry]:
        """The group's extensions, in the order in which they may have a place."""
        self._problem.expanded += len(group.live)
        children = (self._children(entry, rows[entry.row]) for entry in group.live)
        candidates: Iterable[_Entry] = merge(*children, key=lambda entry: -entry.prefix.log_prob)
        if taken:
            candidates = self._apart_from(taken, candidates)
        return self._across_banks(candidates) if self._problem.requirements else candidates

    def _children(self, parent: _Entry, row: Row) -> Iterator[_Entry]:
        """The likeliest, and then any others that a required phrase calls for."""
        likeliest = []
        for child in islice(self._problem.extensions(parent.prefix, row), self._breadth):
            likeliest.append(child)
            yield _Entry(child, parent.row)
        for child in self._problem.advances(parent.prefix, row):
            if child not in likeliest:
                yield _Entry(child, parent.row)

    def _apart_from(self, taken: list[Prefix], candidates: Iterable[_Entry]) -> list[_Entry]:
        """Hold against the candidates what earlier groups have taken at this step."""
        held, uses = {each.tokens for each in taken}, Counter(each.tokens[-1] for each in taken)
        return sorted(
            (entry for entry in candidates if entry.prefix.tokens not in held),
            key=lambda entry: self._penalty * uses[entry.prefix.tokens[-1]] - entry.prefix.log_prob,
        )

    def _across_banks(self, candidates: Iterable[_Entry]) -> list[_Entry]:
        """Deal places in turn to each count of required tokens still to come, the least first."""
        dealt: defaultdict[int, int] = defaultdict(int)
        turns = []
        for entry in candidates:
            bank = self._problem.shortfall(entry.prefix)
            turns.append((dealt[bank], bank, entry))
            dealt[bank] += 1
        return [entry for _, _, entry in sorted(turns)]

    def _choose(
        self, group: _Group, candidates: Iterable[_Entry], taken: list[Prefix]
    ) -> list[_Entry]:
        """Goals among the first `width` candidates finish, and the first `width` others go on."""
        chosen: list[_Entry] = []
        for place, entry in enumerate(candidates):
            if len(chosen) == group.width:
                self._lossy = True
                break
            if entry.prefix.goal and place >= group.width:
                self._lossy = True
                continue
            taken.append(entry.prefix)
            self._problem.offer(entry.prefix)
            if entry.prefix.goal:
                group.finish(self._problem.score(entry.prefix))
            else:
                chosen.append(entry)
        return chosen
