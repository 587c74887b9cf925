"""Linear layers through oneDNN, which multiplies a beam's few rows far faster on many CPUs.

PyTorch's operators for this are private, so a layer is used only after it has been seen to agree
with the plain one.
"""

import ctypes
import platform
from collections import Counter
from typing import Any

import torch
from torch import Tensor, nn
from transformers.pytorch_utils import Conv1D

_LARGEST_COPY = 2**26  # bytes
_TYPICAL_ROWS = 64  # a hint for the packed layout; any number of rows works


class FastLinear(nn.Module):
    def __init__(self, layer: Any) -> None:
        super().__init__()
        self.matrix, self.bias = layer.weight, layer.bias
        self.transposed = isinstance(layer, Conv1D)
        self.packed: Tensor | None = None
        # Models ask a layer's weight for its type. One that computes with it fails its trial.
        self.weight = layer.weight.new_empty(0)
        self._multiply = torch.ops.mkldnn._linear_pointwise.default

    def forward(self, rows: Tensor) -> Tensor:
        matrix = self._plain() if self.packed is None else self.packed
        product: Tensor = self._multiply(rows, matrix, self.bias, "none", [], "")
        return product

    def pack(self) -> None:
        """Use a copy of the weights in oneDNN's own layout, if that gives the same answers."""
        plain = self._plain().detach()
        trial = torch.arange(2.0 * plain.shape[1]).sin().view(2, -1)
        expected = nn.functional.linear(trial, plain, self.bias)
        try:
            self.packed = torch.ops.mkldnn._reorder_linear_weight(plain.contiguous(), _TYPICAL_ROWS)
            agrees = bool((self(trial) - expected).abs().max() <= 1e-4 * expected.abs().max())
        except (AttributeError, RuntimeError, TypeError):
            agrees = False
        if not agrees:
            self.packed = None

    def _plain(self) -> Tensor:
        matrix: Tensor = self.matrix.T if self.transposed else self.matrix
        return matrix


def use_onednn(model: Any) -> None:
    """Replace the model's float32 linear layers on the CPU. They share the weights they had."""
    if not (torch.backends.mkldnn.is_available() and torch.backends.mkldnn.enabled):  # type: ignore[no-untyped-call]
        return
    for parent in list(model.modules()):
        for name, layer in list(parent.named_children()):
            if type(layer) in (nn.Linear, Conv1D) and _is_plain_float32(layer.weight):
                setattr(parent, name, FastLinear(layer))


@torch.no_grad()
def pack(model: Any) -> None:
    """Pack a model that nothing else uses. Tied weights must stay, so only small ones are."""
    layers = [layer for layer in model.modules() if isinstance(layer, FastLinear)]
    uses = Counter(id(weight) for _, weight in model.named_parameters(remove_duplicate=False))
    for layer in layers:
        tied = uses[id(layer.matrix)] > 1
        if not tied or layer.matrix.nbytes <= _LARGEST_COPY:
            layer.pack()
        if layer.packed is not None and not tied:
            layer.matrix.data = layer.weight  # frees it, whoever else still holds the parameter
            _return_free_memory()
    if any(layer.packed is not None for layer in layers):
        # Weights are mapped from their file, which stays in memory while any points into it.
        for tensor in (*model.parameters(), *model.buffers()):
            tensor.data = tensor.data.clone()
        _return_free_memory()


def _return_free_memory() -> None:
    """glibc keeps what the loader's threads allocated, which would double the model's size."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def _is_plain_float32(weight: Tensor) -> bool:
    return type(weight) is nn.Parameter and weight.dtype == torch.float32 and weight.is_cpu
