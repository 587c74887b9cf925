"""Keys and values kept once for each input, however many of its prefixes read them."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor


@dataclass
class Store:
    """A column holds one token of one prefix. Columns are never reordered to follow the beam."""

    keys: list[Tensor]  # for each layer, [inputs, heads, columns, size]
    values: list[Tensor]
    positions: Tensor  # [inputs, columns]: each token's place in its sequence
    cross: Any = None  # an encoder-decoder's own cache of the source
    source_mask: Tensor | None = None  # [inputs, source length]

    @property
    def inputs(self) -> int:
        return self.positions.shape[0]

    @property
    def capacity(self) -> int:
        return self.positions.shape[1]

    def keep_inputs(self, kept: list[int]) -> dict[int, int]:
        """Drop the other inputs in place, moving as few as possible. Says where each now is."""
        holes = sorted(set(range(len(kept))).difference(kept))
        moves = dict(zip((row for row in kept if row >= len(kept)), holes, strict=True))

        def shrunk(tensor: Tensor) -> Tensor:
            for row, hole in moves.items():
                tensor[hole] = tensor[row]
            return tensor[: len(kept)]

        self.keys, self.values = list(map(shrunk, self.keys)), list(map(shrunk, self.values))
        self.positions = shrunk(self.positions)
        if self.source_mask is not None:
            self.source_mask = shrunk(self.source_mask)
            for layer in self.cross.layers:
                layer.keys, layer.values = shrunk(layer.keys), shrunk(layer.values)
        return {row: moves.get(row, row) for row in kept}

    def keep_columns(self, columns: Tensor, spare: int) -> None:
        """Keep each input's `columns` [inputs, count], and make room for `spare` more."""
        inputs, count = columns.shape
        # A layer at a time, so that the old store and the new are never both whole.
        for tensors in (self.keys, self.values):
            for layer, old in enumerate(tensors):
                # Zeros, because attention multiplies even the columns that it masks.
                new = old.new_zeros(inputs, old.shape[1], count + spare, old.shape[3])
                for row, chosen in enumerate(columns.to(old.device)):
                    new[row, :, :count] = old[row].index_select(1, chosen)
                tensors[layer] = new
        self.positions = torch.nn.functional.pad(self.positions.gather(1, columns), (0, spare))
