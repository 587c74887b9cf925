"""Linear layers for a CPU, through oneDNN: in float32, which suits a beam's few rows, or in int8.

PyTorch's operators for this are private, so a model uses them only after a trial.
"""

import ctypes
import platform
from collections import Counter
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from transformers.pytorch_utils import Conv1D

_FEWEST_ROWS = 4  # with fewer, oneDNN saves less than a call to it costs
_MOST_ROWS = 1024  # with more, packed weights gain nothing
_LARGEST_COPY = 2**28  # bytes
_TYPICAL_ROWS = 64  # a hint for the packed layout; any number of rows works


class _Linear(nn.Module):
    def __init__(self, layer: Any) -> None:
        super().__init__()
        # Plain attributes, which are quicker to reach than parameters. Models ask a layer's
        # weight for its type; one that computes with it fails its trial.
        vars(self).update(weight=layer.weight.new_empty(0), bias=layer.bias)

    def __call__(self, rows: Tensor) -> Tensor:
        product: Tensor = self.forward(rows)  # there are no hooks to run
        return product

    bias: Tensor | None


class FastLinear(_Linear):
    """Shares the layer's weights, unless it `packs` them into oneDNN's own layout."""

    def __init__(self, layer: Any, *, packs: bool = False) -> None:
        super().__init__(layer)
        # In a list, so that every twin of this layer sees it packed.
        self._matrix = [_matrix(layer)]
        self._packs = [packs]

    @property
    def packed(self) -> bool:
        return self._matrix[0].is_mkldnn

    def forward(self, rows: Tensor) -> Tensor:
        count = rows.numel() // rows.shape[-1]
        if self._packs[0] and _FEWEST_ROWS <= count <= _MOST_ROWS:
            self._pack()
        (matrix,) = self._matrix
        if count < _FEWEST_ROWS and not matrix.is_mkldnn:
            return nn.functional.linear(rows, matrix, self.bias)
        return _multiply(rows, matrix, self.bias)

    def _pack(self) -> None:
        """Trade the weights for a packed copy, if that gives the same answers."""
        self._packs[0] = False
        (plain,) = self._matrix
        trial = torch.arange(2.0 * plain.shape[1]).sin().view(2, -1)
        expected = nn.functional.linear(trial, plain)
        try:
            packed = torch.ops.mkldnn._reorder_linear_weight(plain.contiguous(), _TYPICAL_ROWS)
            error = (_multiply(trial, packed, None) - expected).abs().max()
        except (AttributeError, RuntimeError, TypeError):
            return
        if error <= 1e-4 * expected.abs().max():
            self._matrix[0] = packed
            del plain
            _return_free_memory()


class Int8Linear(_Linear):
    """Each row of the weights, and of the input, is scaled on its own to fit in eight bits."""

    def __init__(self, layer: Any) -> None:
        super().__init__(layer)
        matrix = _matrix(layer)
        self._scales = matrix.abs().amax(1).clamp_(min=1e-30) / 127
        whole = (matrix / self._scales[:, None]).round_().to(torch.int8).contiguous()
        self._packed = torch.ops.onednn.qlinear_prepack(whole, [_TYPICAL_ROWS, whole.shape[1]])
        self._zeros = torch.zeros(len(whole), dtype=torch.int64)

    def forward(self, rows: Tensor) -> Tensor:
        flat = rows.reshape(-1, rows.shape[-1])
        steps = flat.abs().amax(1, keepdim=True).clamp_(min=1e-30).div_(127)
        whole = torch.addcdiv(_MIDDLE, flat, steps).to(torch.uint8)
        product: Tensor = torch.ops.onednn.qlinear_pointwise.default(
            whole, 1.0, 128, self._packed, self._scales, self._zeros, None, 1.0, 0, torch.float32,
            "none", [], "",
        )  # fmt: skip
        product.mul_(steps)
        return (product if self.bias is None else product.add_(self.bias)).view(
            *rows.shape[:-1], -1
        )


_MIDDLE = torch.tensor(128.5)  # the zero point, and a half, since a cast rounds down


def has_onednn(model: Any) -> bool:
    available = torch.backends.mkldnn.is_available() and torch.backends.mkldnn.enabled  # type: ignore[no-untyped-call]
    return bool(available) and model.device.type == "cpu" and not torch.is_autocast_enabled("cpu")


def fast(module: Any) -> Any:
    """For a twin of a model that is someone else's."""
    return FastLinear(module) if _is_plain(module) else module


def packing(model: Any) -> Callable[[Any], Any]:
    """For a twin that outlives `model`. Tied weights must also stay, so only small ones pack."""
    uses = Counter(id(weight) for _, weight in model.named_parameters(remove_duplicate=False))

    def change(module: Any) -> Any:
        if not _is_plain(module):
            return module
        tied = uses[id(module.weight)] > 1
        return FastLinear(module, packs=not tied or module.weight.nbytes <= _LARGEST_COPY)

    return change


def int8(module: Any) -> Any:
    return Int8Linear(module) if _is_plain(module) else module


def _multiply(rows: Tensor, matrix: Tensor, bias: Tensor | None) -> Tensor:
    product: Tensor = torch.ops.mkldnn._linear_pointwise.default(rows, matrix, bias, "none", [], "")
    return product


def _matrix(layer: Any) -> Tensor:
    """[outputs, inputs]"""
    matrix: Tensor = layer.weight.detach()
    return matrix.T if isinstance(layer, Conv1D) else matrix


def _is_plain(module: Any) -> bool:
    if type(module) not in (nn.Linear, Conv1D) or "forward" in vars(module):
        return False
    weight, hooked = module.weight, module._forward_hooks or module._forward_pre_hooks
    return (
        type(weight) is nn.Parameter
        and weight.dtype == torch.float32
        and weight.is_cpu
        and not hooked
    )


def _return_free_memory() -> None:
    """glibc keeps what the loader's threads allocated, which would double the model's size."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
