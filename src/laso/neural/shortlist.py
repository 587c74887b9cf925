"""Ranking a whole batch's candidates in one array operation, where nothing constrains them.

With few labels and a small network, merging each prefix's children in Python costs more than the
model does. A shortlist gives the beam the same candidates in the same order.
"""

from collections.abc import Iterable, Iterator, Sequence
from math import inf
from typing import Any

import numpy as np
from numpy.typing import NDArray

from laso.decoding.beam import BeamSearch, Entry, Group
from laso.decoding.output import Tokens
from laso.decoding.problem import Prefix
from laso.decoding.scores import Row, ScoreReader

_NO_PARENT = [Entry(Prefix(log_prob=-inf), 0)]  # pads a beam that is not full


class ShortlistSearch(BeamSearch):
    """A plain beam, which reads its candidates from a `Shortlister` if it has one."""

    shortlist: tuple[list[int], list[int], list[float]] | None = None  # parents, tokens, scores

    def candidates(self, group: Group, rows: list[Row], taken: list[Prefix]) -> Iterable[Entry]:
        if self.shortlist is None:
            return super().candidates(group, rows, taken)
        return self._listed(group.live, zip(*self.shortlist, strict=True))

    def _listed(
        self, live: list[Entry], moves: Iterable[tuple[int, int, float]]
    ) -> Iterator[Entry]:
        ends, new = self.problem.vocabulary.ends, tuple.__new__  # twice as fast as calling a class
        last = len(live[0].prefix.tokens) + 1 == self.problem.limit
        for parent, token, score in moves:
            if score == -inf:
                return
            (tokens, scores, total, _, _, states), row = live[parent]
            ended = token in ends
            child = (*tokens, token), (*scores, score), total + score, ended, ended or last, states
            yield new(Entry, (new(Prefix, child), row))


class Shortlister(ScoreReader):
    """Reads a model's scores, and hands each search the best `length` moves of its beam."""

    def __init__(self, searches: Sequence[ShortlistSearch], ends: Tokens, length: int) -> None:
        super().__init__(ends, head=0, raw=True)
        self._searches, self._length = searches, length

    def rows(self, log_probs: Any, count: int, step: int) -> list[Row]:
        rows = super().rows(log_probs, count, step)
        if going := [search for search in self._searches if search.groups[0].live]:
            self._rank(going, log_probs.detach().cpu().double().numpy())
        return rows

    def _rank(self, searches: list[ShortlistSearch], table: NDArray[np.float64]) -> None:
        beams = [search.groups[0].live for search in searches]
        width, size = max(map(len, beams)), table.shape[1]
        parents = [entry for beam in beams for entry in beam + _NO_PARENT * (width - len(beam))]
        scores = table[[entry.row for entry in parents]]
        before = np.array([entry.prefix.log_prob for entry in parents])
        costs = -(before[:, None] + scores).reshape(len(beams), -1)
        places = costs.argsort()[:, : self._length + 1]
        best = np.take_along_axis(costs, places, 1)
        # Of equals, the earlier parent and the lower token come first. A stable sort is slower.
        tied = ((best[:, 1:] == best[:, :-1]) & (best[:, 1:] < inf)).any(1)
        places[tied] = costs[tied].argsort(kind="stable")[:, : self._length + 1]
        scores = np.where(
            best < inf, np.take_along_axis(scores.reshape(costs.shape), places, 1), -inf
        )
        columns = (each[:, : self._length].tolist() for each in (*np.divmod(places, size), scores))
        for search, shortlist in zip(searches, zip(*columns, strict=True), strict=True):
            search.shortlist = shortlist
