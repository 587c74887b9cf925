"""What a tagger can return, besides plain lists of labels."""

from typing import Any, NamedTuple


class Labelling(NamedTuple):
    """A label for each token, and their score. Higher is better, within one sentence."""

    labels: list[Any]
    score: float


class Span(NamedTuple):
    """A chunk or entity from `start` up to `end`, and the estimated chance that it is all right."""

    start: int
    end: int
    label: str
    confidence: float


class Explanation(NamedTuple):
    """Why a token has its `label`, and not the `rival` that the next best labelling gives it.

    `features` holds `(name, position of its token, weight)`, largest first. A positive weight
    speaks for the label, and they add up to `margin`. `rival` is None if no other label is legal.
    """

    label: Any
    rival: Any
    margin: float
    features: list[tuple[str, int, float]]
