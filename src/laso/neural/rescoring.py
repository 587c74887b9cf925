"""Scoring the few paths that a loss compares once more, now with gradients."""

from collections.abc import Iterable
from itertools import accumulate
from typing import Any, TypeAlias

import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from laso._errors import InputTypeError
from laso.decoding.models import BatchModel
from laso.decoding.output import Tokens

Path: TypeAlias = tuple[int, Tokens]  # an input's index, and tokens that follow it

_SMALL_VOCABULARY = 256  # its scores take no more room than a hidden layer


class PathTree:
    """Paths and all their prefixes, each once, numbered level by level.

    A move has one score however many paths take it. So where two paths agree they cancel exactly,
    even under dropout.
    """

    def __init__(self, paths: Iterable[Path]) -> None:
        # Each level maps a path to its parent's place in the level before, or to its input.
        self.levels: list[dict[Path, None]] = []
        for index, tokens in paths:
            self.levels += ({} for _ in range(len(tokens) - len(self.levels)))
            while tokens and (index, tokens) not in (level := self.levels[len(tokens) - 1]):
                level[index, tokens] = None
                tokens = tokens[:-1]
        everything = (path for level in self.levels for path in level)
        self.numbers = {path: number for number, path in enumerate(everything)}
        self.parents = [
            self.numbers.get((index, tokens[:-1]), -1) for index, tokens in self.numbers
        ]
        self.starts = [0, *accumulate(map(len, self.levels))]

    def totals(self, moves: Tensor) -> Tensor:
        """Each path's score, given the score of its last move."""
        # Every round doubles the stretch that is summed. Number -1 is a root that scores 0.
        totals = torch.cat([moves, moves.new_zeros(1)])
        totals = totals.to(torch.promote_types(totals.dtype, torch.float32))
        above = torch.tensor([*self.parents, -1], device=moves.device)
        for _ in range((len(self.levels) - 1).bit_length()):
            totals, above = totals + totals[above], above[above]
        return totals[:-1]


class Replay:
    """A `BatchModel` that starts once, for a search and then for the scoring of some paths.

    So an encoder runs once, and both see the same dropout in it.
    """

    def __init__(self, model: BatchModel, inputs: Any) -> None:
        self.step, self.select = model.step, model.select
        self._first = model.start(inputs)

    def start(self, inputs: Any) -> tuple[Any, Any]:
        return self._first

    def moves(self, tree: PathTree) -> Tensor:
        """The score of the last move of each of the tree's paths."""
        table, state = self._first
        if not isinstance(table, Tensor):
            raise InputTypeError(
                f"the model gave a {type(table).__name__}, but gradients need a PyTorch tensor"
            )
        last = [tokens[-1] for _, tokens in tree.numbers]
        rows = [index for index, _ in tree.levels[0]]  # for each path of a level, its parent's
        moves = [table[rows, last[: len(rows)]]]
        for before, start, end in zip(tree.starts, tree.starts[1:], tree.starts[2:], strict=False):
            places = {parent: row for row, parent in enumerate({*tree.parents[start:end]})}
            given = [[rows[each - before] for each in places], [last[each] for each in places]]
            rows = [places[parent] for parent in tree.parents[start:end]]
            ids = (
                table.new_tensor(each, dtype=torch.int64)
                for each in (given, [rows, last[start:end]])
            )
            if table.shape[1] <= _SMALL_VOCABULARY:
                scores, state = self._level(state, *ids)
            else:  # the backward pass makes each step's scores again, so that none are kept
                scores, state = checkpoint(self._level, state, *ids, use_reentrant=False)
            moves.append(scores)
        return torch.cat(moves)

    def _level(self, state: Any, given: Tensor, wanted: Tensor) -> tuple[Tensor, Any]:
        """Both tensors hold rows and then tokens: those to feed the model, and those to score."""
        table, state = self.step(self.select(state, given[0]), given[1])
        return table[wanted[0], wanted[1]], state
