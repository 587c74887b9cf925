"""Finds a feature's weights, a block of sixteen labels at a time.

A feature owns only the blocks in which it has been updated. Its others are block 0, which stays
zero, so scoring never asks whether a feature or a block exists.
"""

from copy import copy
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from laso._learning.weights import Weights
from laso._native.lanes import LANES, Floats, add, aligned_zeros, load, prefetch
from laso._native.storage import Struct
from laso._search.nodes import NONE
from laso.tagging.features.hashing import BITS

LABEL_BITS = 16  # an update names a weight by its key and, in the low bits, its label
NO_FEATURE = 0  # the key of an empty slot
_LONGEST_RUN = 1000  # of full slots: hashes never come near it
_KEY = 0  # a slot is its key, then where each of its blocks starts in the weights


class SparseWeights(NamedTuple):
    """The non-zero weights, in order of key and then label."""

    keys: NDArray[np.uint32]
    labels: NDArray[np.int64]
    values: Floats


class FeatureTable(Struct):
    """An open-addressing hash table whose probes run on past the end rather than wrap."""

    def __init__(
        self, keys: NDArray[np.uint32], starts: NDArray[np.uint32], weights: Weights, room: int
    ):
        """`keys` are sorted, and `starts` has a row for each. `room` is the most there can be."""
        bits = _bits_for(room)
        self.shift = BITS - bits
        self.free_slots = room - len(keys)
        self.weights = weights
        self.values: Floats = np.asarray(weights.values)
        places = _places(keys, bits)
        self.slots = np.zeros(((1 << bits) + room + 1, 1 + starts.shape[1]), np.uint32)
        self.slots[places, _KEY], self.slots[places, 1:] = keys, starts

    @classmethod
    def frozen(cls, sparse: SparseWeights, n_labels: int) -> Self:
        keys, rows = np.unique(sparse.keys, return_inverse=True)
        starts = np.zeros((len(keys), blocks_for(n_labels)), np.uint32)
        blocks, lanes = np.divmod(sparse.labels, LANES)
        used, numbers = np.unique(rows * starts.shape[1] + blocks, return_inverse=True)
        starts.flat[used] = LANES * np.arange(1, len(used) + 1)
        values = aligned_zeros(LANES * (len(used) + 1))
        values[LANES * (numbers + 1) + lanes] = sparse.values
        return cls(keys, starts, Weights(values, 0), len(keys))

    def over(self, values: Floats) -> Self:
        """The same features, with other values for their weights."""
        twin = copy(self)
        twin.weights, twin.values = Weights(values, 0), values
        return twin

    def contents(self) -> tuple[NDArray[np.uint32], NDArray[np.uint32]]:
        """The keys in order, and where the blocks of each start."""
        slots = self.slots[self.slots[:, _KEY] != NO_FEATURE]
        slots = slots[np.argsort(slots[:, _KEY])]
        return slots[:, _KEY], slots[:, 1:]

    def sparse(self, values: Floats, cut: float) -> SparseWeights:
        """The non-zeros of the blocks in which some value is larger than `cut`.

        `values` is laid out like the weights, and may end before they do.
        """
        rows_of_lanes = values.reshape(-1, LANES)
        large = np.zeros(self.weights.size // LANES, bool)
        large[: len(rows_of_lanes)] = np.maximum(rows_of_lanes.max(1), -rows_of_lanes.min(1)) > cut
        keys, starts = self.contents()
        rows, blocks = np.nonzero(large[starts // LANES])
        found = rows_of_lanes[starts[rows, blocks] // LANES]
        entries, lanes = np.nonzero(found)
        labels = blocks[entries] * LANES + lanes
        return SparseWeights(keys[rows[entries]], labels, found[entries, lanes])

    def find(self, key: int) -> int:
        """The key's slot, or the empty one where it would go."""
        slot = key >> self.shift
        # A product, so that there is one branch: a hit or a miss could not be predicted.
        while int(self.slots[slot, _KEY]) * int(self.slots[slot, _KEY] ^ key):
            slot += 1
        return slot

    def prefetch_slot(self, key: int) -> None:
        prefetch(self.slots, (key >> self.shift) * self.slots.shape[1])

    def prefetch_weights(self, key: int) -> None:
        """Fetch the key's block for the commonest labels, if it is in its first-choice slot."""
        prefetch(self.values, self.slots[key >> self.shift, 1])

    def claim(self, key: int, label: int) -> int:
        """Where the weight is, giving the feature its block if need be. NONE if none is free."""
        slot, column = self.find(key), 1 + label // LANES
        if self.slots[slot, column] == 0:
            if not self.has_room(1):
                return NONE
            self.free_slots -= int(self.slots[slot, _KEY] == NO_FEATURE)
            self.slots[slot, _KEY] = key
            self.slots[slot, column] = self.weights.size
            self.weights.size += LANES
        return int(self.slots[slot, column]) + label % LANES

    def has_room(self, blocks: int) -> bool:
        return self.free_slots >= blocks and self.weights.size + blocks * LANES <= len(self.values)

    def add_weights(self, lanes: Floats, found: NDArray[np.uint32], block: int) -> Floats:
        """`lanes` plus one block of the weights of each feature in the `found` slots."""
        for index in range(len(found)):
            lanes = add(lanes, self.block(found[index], block))
        return lanes

    def block(self, slot: int, block: int) -> Floats:
        return load(self.values, self.slots[slot, 1 + block])

    def weight(self, key: int, label: int) -> float:
        """Not for compiled code."""
        return float(self.block(self.find(key), label // LANES)[label % LANES])


def is_crowded(keys: NDArray[np.uint32]) -> bool:
    """Whether these are not distinct hashes in order, which a table can find quickly."""
    bits = _bits_for(len(keys))
    places = _places(keys, bits)
    in_one_run = places[_LONGEST_RUN:] - places[:-_LONGEST_RUN] == _LONGEST_RUN
    return bool(np.any(keys[1:] <= keys[:-1]) or NO_FEATURE in keys[:1] or in_one_run.any())


def _bits_for(room: int) -> int:
    return (2 * max(room, 1)).bit_length()


def _places(keys: NDArray[np.uint32], bits: int) -> NDArray[np.int64]:
    order = np.arange(len(keys))
    return np.asarray(np.maximum.accumulate((keys >> (BITS - bits)) - order) + order)


def blocks_for(n_labels: int) -> int:
    return -(-n_labels // LANES)
