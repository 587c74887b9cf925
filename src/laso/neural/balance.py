"""The balance of precision and recall, which a handicap for the label O settles."""

from collections.abc import Callable, Iterable
from itertools import chain
from typing import Any, TypeAlias

import numpy as np

from laso.corpus.schemes import OUTSIDE
from laso.tagging.examples import Examples
from laso.tagging.labels import ALONE
from laso.tagging.model import ModelSpec
from laso.tagging.prediction import Predictor
from laso.tagging.table import FeatureTable, SparseWeights

Merit: TypeAlias = Callable[[Examples, list[list[Any]]], float]  # of the labels predicted


def handicapped(spec: ModelSpec, weights: SparseWeights, handicap: float) -> SparseWeights:
    """With so much taken from O's weight for the template "bias", if the model has both."""
    moves, keys = spec.labels[-1].moves, {t.text: t.seed for t in spec.template_set.layers[-1]}
    if not (spec.labels[-1].scheme and (ALONE, OUTSIDE) in moves and "bias" in keys):
        return weights
    key, move = keys["bias"], moves.index((ALONE, OUTSIDE))
    found = (weights.keys == key) & (weights.labels == move)
    if found.any():
        return weights._replace(values=weights.values - np.float32(handicap) * found)
    place = np.count_nonzero((weights.keys < key) | (weights.keys == key) & (weights.labels < move))
    columns: Iterable[tuple[Any, float]] = zip(weights, (key, move, -handicap), strict=True)
    return SparseWeights._make(np.insert(column, place, new) for column, new in columns)


def best_handicap(
    spec: ModelSpec,
    weights: SparseWeights,
    handicaps: Iterable[float],
    held_out: Examples,
    merit: Merit = Examples.score,
) -> tuple[float, float]:
    """The greatest merit, and the first of the handicaps that gives it."""

    def tried(handicap: float) -> tuple[float, float]:
        table = FeatureTable.frozen(handicapped(spec, weights, handicap), spec.n_labels)
        predicted = Predictor(spec, table).predict(held_out.sentences, spec.plan())
        return merit(held_out, predicted), handicap

    return max(map(tried, handicaps), key=lambda pair: pair[0])


def evenness(held_out: Examples, predicted: list[list[Any]]) -> float:
    """A merit: 0 if as many words are put in spans as belong there, and less otherwise."""
    pairs = zip(chain(*held_out.labels), chain(*predicted), strict=True)
    return -abs(sum((a == OUTSIDE) - (b == OUTSIDE) for a, b in pairs if a is not None))
