"""`laso.feature`, interpreted. Saved models depend on every bit of it."""

import struct
from functools import lru_cache
from typing import Any

from laso._errors import InputTypeError

SEED = 0x243F6A8885A308D3
TEXT_SEED = 0x13198A2E03707344
MULTIPLIER = 0x9E3779B97F4A7C15  # odd, so that a single number never collides with another
SHIFT = 32
_MASK, _SIGN = (1 << 64) - 1, 1 << 63


def feature(*parts: Any) -> int:
    """A 64-bit hash of numbers, strings, None, and tuples and arrays of these, in order.

    It is the same in every process, compiled or not: `feature("word", words[i], action)`.
    Strings that stand in the source cost nothing in compiled code.
    """
    return _fold(SEED, parts)


def _fold(state: int, parts: Any) -> int:
    for part in parts:
        state = (state ^ (part if type(part) is int else _number(part))) * MULTIPLIER & _MASK
        state ^= state >> SHIFT
    return (state ^ _SIGN) - _SIGN


def _number(part: Any) -> int:
    if isinstance(part, str):
        return text_number(part)
    if isinstance(part, int):
        return part
    if isinstance(part, float):  # equal numbers hash equally
        whole = part.is_integer() and abs(part) < _SIGN
        return int(part if whole else struct.unpack("q", struct.pack("d", part))[0])
    if part is None:
        return TEXT_SEED + 1
    if isinstance(part, tuple):
        return _fold(SEED, part)
    if hasattr(part, "dtype"):  # NumPy's
        return _fold(SEED, part.ravel().tolist()) if part.ndim else _number(part.item())
    raise InputTypeError(f"laso.feature takes numbers, strings, tuples and arrays, not {part!r}")


@lru_cache(1 << 16)
def text_number(text: str) -> int:
    return _fold(TEXT_SEED, map(ord, text))
