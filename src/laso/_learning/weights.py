"""A weight vector whose updates, rescaling and average cost only an update's non-zeros."""

from math import sqrt
from typing import Any

import numpy as np
from numpy.typing import NDArray

from laso._native.storage import Record, Struct, Table, table

_USUAL_BITS = 12


class _Entry(Record):
    index: int
    amount: float
    slot: int


class Delta(Struct):
    """A sparse vector of at most `capacity` entries, summed up one amount at a time."""

    def __init__(self, capacity: int | None) -> None:
        self.entries = table(_Entry, capacity)
        self.size = 0
        # A hash table from an index to its place in `entries`, counted from 1. Most vectors are
        # far smaller than they might be, so it uses only as much of its array as it needs.
        bits = 62 if capacity is None else (2 * capacity).bit_length()
        self.places = table(int, None if capacity is None else 1 << bits)
        self.mask = self.first_mask = (
            1 << (bits if capacity is None else min(bits, _USUAL_BITS))
        ) - 1

    def add(self, index: int, amount: float) -> None:
        slot = self._slot(index)
        if self.places[slot]:
            self.entries[self.places[slot] - 1].amount += amount
        else:
            entry = self.entries[self.size]
            entry.index, entry.amount, entry.slot = index, amount, slot
            self.size += 1
            self.places[slot] = self.size
            if 2 * self.size > self.mask:
                self._spread()

    def norm(self) -> float:
        total = 0.0
        for place in range(self.size):
            total += self.entries[place].amount ** 2
        return sqrt(total)

    def clear(self) -> None:
        self._empty_places()
        self.size, self.mask = 0, self.first_mask

    def _slot(self, index: int) -> int:
        slot = (index ^ (index >> 16)) & self.mask
        while self.places[slot] and self.entries[self.places[slot] - 1].index != index:
            slot = (slot + 1) & self.mask
        return slot

    def _spread(self) -> None:
        self._empty_places()
        self.mask = 2 * self.mask + 1
        for place in range(self.size):
            entry = self.entries[place]
            entry.slot = self._slot(entry.index)
            self.places[entry.slot] = place + 1

    def _empty_places(self) -> None:
        for place in range(self.size):
            self.places[self.entries[place].slot] = 0


# Below this the scale is folded into the values, before the running average loses its precision.
_SMALLEST_SCALE = 1e-3


class Weights(Struct):
    """The weights are `scale * values[:size]`. A problem raises `size` as it meets new features.

    Their sum over the examples seen is `mass * values - lag`: `mass` sums the scale over those
    examples, and `lag` takes back what a change would have added had it been there from the start.
    """

    def __init__(self, values: Table[float], capacity: int | None) -> None:
        self.values = values
        self.lag: Table[Any] = table(float if capacity is None else np.float32, capacity)
        self.size = 0
        self.scale = 1.0
        self.mass = 0.0
        self.examples = 0
        self.sum_of_squares = 0.0  # of the values

    def move_to(self, values: NDArray[np.float32]) -> None:
        """Take a larger array of zeros to grow into. Not for compiled code."""
        lag = np.zeros(len(values), np.float32)
        values[: self.size] = np.asarray(self.values)[: self.size]
        lag[: self.size] = np.asarray(self.lag)[: self.size]
        self.values, self.lag = values, lag

    def add(self, delta: Delta, factor: float) -> None:
        for place in range(delta.size):
            entry = delta.entries[place]
            if entry.amount == 0:
                continue
            # Values may be float32, so the sums follow what was stored, not what was meant.
            old = np.float64(self.values[entry.index])
            self.values[entry.index] = old + entry.amount * factor / self.scale
            new = np.float64(self.values[entry.index])
            self.lag[entry.index] = np.float64(self.lag[entry.index]) + self.mass * (new - old)
            self.sum_of_squares += new * new - old * old

    def norm(self) -> float:
        return self.scale * sqrt(max(self.sum_of_squares, 0.0))

    def divide(self, divisor: float) -> None:
        self.scale /= divisor
        if self.scale < _SMALLEST_SCALE:
            self._fold_scale()

    def count_example(self) -> None:
        self.mass += self.scale
        self.examples += 1

    def average(self, averages: Table[float], unit: float) -> None:
        """Write out the mean of the weights as they stood after each example, in `unit`s."""
        divisor = self.examples * unit
        for index in range(self.size):
            total = self.mass * np.float64(self.values[index]) - self.lag[index]
            averages[index] = total / divisor

    def _fold_scale(self) -> None:
        self.sum_of_squares = 0.0
        for index in range(self.size):
            old = np.float64(self.values[index])
            self.lag[index] = np.float64(self.lag[index]) - self.mass * old
            self.values[index] = old * self.scale
            self.sum_of_squares += np.float64(self.values[index]) ** 2
        self.scale, self.mass = 1.0, 0.0
