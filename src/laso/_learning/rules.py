"""The update rules: how the weights move, given `delta`, the direction towards the gold output."""

from dataclasses import dataclass
from math import inf, sqrt
from numbers import Real

from laso._errors import InputError
from laso._learning.weights import Delta, Weights
from laso._native.storage import Struct

_RECENT_UPDATES = 200


@dataclass(frozen=True)
class Perceptron:
    """`w ← w + Δ`."""


@dataclass(frozen=True, kw_only=True)
class ALMA:
    """Gentile's approximate large-margin rule: `w ← P(w + C·P(Δ)/√k)` at the k-th update.

    `P` shortens a vector to length 1 if it is longer. In training, y-good nodes must win by the
    margin `(1 - approximation)·B/√k`. `B` defaults to `1 / approximation`.
    """

    approximation: float = 0.9
    B: float | None = None
    C: float = sqrt(2)

    def __post_init__(self) -> None:
        for name, most in (("approximation", 1), ("B", inf), ("C", inf)):
            value = getattr(self, name)
            if name == "B" and value is None:
                continue
            if not isinstance(value, Real) or not 0 < float(value) <= most or value == inf:
                limit = " and at most 1" if most == 1 else ""
                raise InputError(f"{name} must be a number above 0{limit}, not {value!r}")
            object.__setattr__(self, name, float(value))


RULES: dict[str, type[Perceptron | ALMA]] = {"perceptron": Perceptron, "alma": ALMA}


def as_rule(update: object) -> Perceptron | ALMA:
    if isinstance(update, Perceptron | ALMA):
        return update
    if isinstance(update, str) and update in RULES:
        return RULES[update]()
    raise InputError(
        f"update must be laso.Perceptron(), laso.ALMA(), 'perceptron' or 'alma', not {update!r}"
    )


class Updater(Struct):
    """Applies either rule. It is one class so that one compilation serves both."""

    def __init__(self, rule: Perceptron | ALMA, weights: Weights) -> None:
        self.weights = weights
        self.k = 1
        self.unit = 1.0  # what recent updates added to a weight whose feature differed by 1
        self.is_alma, self.first_step, self.first_margin = False, 0.0, 0.0
        if isinstance(rule, ALMA):
            self.is_alma, self.first_step = True, rule.C
            self.first_margin = (1 - rule.approximation) * (rule.B or 1 / rule.approximation)

    def update(self, delta: Delta) -> None:
        if self.is_alma:
            self.alma(delta)
        else:
            self.perceptron(delta)
        self.k += 1

    def perceptron(self, delta: Delta) -> None:
        self.weights.add(delta, 1.0)

    def alma(self, delta: Delta) -> None:
        step = self.first_step / sqrt(self.k) / max(1.0, delta.norm())
        self.weights.add(delta, step)
        self.weights.divide(max(1.0, self.weights.norm()))
        self.unit += (step - self.unit) / min(self.k, _RECENT_UPDATES)

    def margin(self) -> float:
        return self.first_margin / sqrt(self.k)
