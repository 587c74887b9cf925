"""`laso.Ensemble`: several batched models as one."""

import sys
from collections.abc import Iterable, Sequence
from math import inf, isfinite
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from laso._errors import InputError, InputTypeError
from laso.decoding.models import BatchModel, check_batch_model
from laso.decoding.scores import is_tensor


class _Member(NamedTuple):
    state: Any
    device: Any  # of its scores; None for NumPy


class Ensemble:
    """A `BatchModel` whose scores are the weighted sum of other models' scores.

    ```python
    fused = laso.Ensemble([recogniser, language_model], weights=[1.0, 0.3])
    laso.decode_batch(fused, inputs, laso.Beam(8), eos=END)
    ```

    The models number their tokens alike, and all get the same inputs. Without `weights`, the sum
    is their mean. A token that one model rules out stays impossible, unless that model's weight is
    0. A negative weight can lift a score above 0, and so needs `raw_scores=True`.
    """

    def __init__(
        self, models: Iterable[BatchModel], weights: Iterable[float] | None = None
    ) -> None:
        if not isinstance(models, Iterable):
            raise InputTypeError(f"Ensemble takes a list of models, not {models!r}")
        members = list(map(check_batch_model, models))
        shares = [1 / len(members) for _ in members] if weights is None else weights
        shares = list(shares) if isinstance(shares, Iterable) else [shares]
        if not all(isinstance(share, Real) and isfinite(share) for share in shares):
            raise InputTypeError(f"weights must be finite numbers, not {weights!r}")
        if len(shares) != len(members):
            raise InputError(f"there are {len(members)} models, but {len(shares)} weights")
        if not any(shares):
            raise InputError("an Ensemble needs a model whose weight is not 0")
        self._models = [model for model, share in zip(members, shares, strict=True) if share]
        self._weights = [float(share) for share in shares if share]

    def start(self, inputs: Any) -> tuple[Any, list[_Member]]:
        return self._summed([model.start(inputs) for model in self._models])

    def step(self, state: list[_Member], tokens: Any) -> tuple[Any, list[_Member]]:
        pairs = zip(self._models, state, strict=True)
        return self._summed(
            [model.step(own, _on(device, tokens)) for model, (own, device) in pairs]
        )

    def select(self, state: list[_Member], rows: Any) -> list[_Member]:
        return [
            _Member(model.select(own, _on(device, rows)), device)
            for model, (own, device) in zip(self._models, state, strict=True)
        ]

    def _summed(self, answers: Sequence[tuple[Any, Any]]) -> tuple[Any, list[_Member]]:
        members = [_Member(own, each.device if is_tensor(each) else None) for each, own in answers]
        device = next((each.device for each in members if each.device is not None), None)
        tables = [_on(device, scores) for scores, _ in answers]
        if len(shapes := {tuple(table.shape) for table in tables}) > 1:
            found = " and ".join(str(list(shape)) for shape in sorted(shapes))
            raise InputError(f"the models of an Ensemble must score the same tokens, not {found}")
        where = np.where if device is None else sys.modules["torch"].where
        total = sum(
            weight * table if weight > 0 else where(table == -inf, table, weight * table)
            for weight, table in zip(self._weights, tables, strict=True)
        )
        return total, members


def _on(device: Any, array: Any) -> Any:
    if device is not None:
        return sys.modules["torch"].as_tensor(array, device=device)
    return np.asarray(array.cpu() if is_tensor(array) else array)
