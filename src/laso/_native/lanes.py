"""Sixteen float32 values at a time: one cache line, added in SIMD registers when compiled."""

from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import config, types
from numba.extending import intrinsic, models, register_model
from numpy.typing import NDArray

from laso._native.lowering import compiled_as

Floats: TypeAlias = NDArray[np.float32]

LANES = 16
_VECTOR = ir.VectorType(ir.FloatType(), LANES)


def aligned_zeros(size: int) -> Floats:
    """An array in which each run of `LANES` values fills one cache line."""
    spare = np.zeros(size + LANES, np.float32)
    skip = -spare.ctypes.data % (4 * LANES) // 4
    return spare[skip : skip + size]


class _LanesType(types.Type):  # type: ignore[misc]
    @property
    def mangling_args(self) -> tuple[str, tuple[()]]:
        """Portable code passes lanes in other registers, so it must not link to native code."""
        return f"{self.name}_{config.CPU_NAME or 'native'}", ()


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, lanes: _LanesType) -> None:
        super().__init__(manager, lanes, _VECTOR)


_lanes = _LanesType("lanes")


def _pointer(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    return builder.bitcast(builder.gep(data, [args[1]]), _VECTOR.as_pointer())


def _emit_load(_context: Any, array: Any, start: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_pointer(context, builder, signature, args), align=4)

    return _lanes(array, types.int64), emit


def _emit_store(_context: Any, array: Any, start: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.store(args[2], _pointer(context, builder, signature, args), align=4)
        return context.get_dummy_value()

    return types.none(array, types.int64, _lanes), emit


def _emit_add(_context: Any, left: Any, right: Any) -> Any:
    return _lanes(_lanes, _lanes), lambda _context, builder, _signature, args: builder.fadd(*args)


def _emit_times(_context: Any, lanes: Any, factor: Any) -> Any:
    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        one = builder.insert_element(_VECTOR(None), args[1], ir.IntType(32)(0))
        every = builder.shuffle_vector(one, one, ir.VectorType(ir.IntType(32), LANES)(None))
        return builder.fmul(args[0], every)

    return _lanes(_lanes, types.float32), emit


def _emit_prefetch(_context: Any, array: Any, start: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        number, byte = ir.IntType(32), ir.IntType(8).as_pointer()
        kind = ir.FunctionType(ir.VoidType(), [byte, number, number, number])
        function = builder.module.declare_intrinsic("llvm.prefetch", [byte], kind)
        address = builder.bitcast(_pointer(context, builder, signature, args), byte)
        builder.call(function, [address, number(0), number(3), number(1)])  # data, to be read soon
        return context.get_dummy_value()

    return types.none(array, types.int64), emit


_load, _store, _add = map(intrinsic, (_emit_load, _emit_store, _emit_add))
_times, _prefetch = map(intrinsic, (_emit_times, _emit_prefetch))


@compiled_as(lambda array, start: _prefetch(array, start))
def prefetch(array: NDArray[Any], start: int) -> None:
    """Start to bring the cache line of `array.flat[start]` in. Interpreted, this does nothing."""


@compiled_as(lambda array, start: _load(array, start))
def load(array: Floats, start: int) -> Floats:
    return array[start : start + LANES]


@compiled_as(lambda array, start, lanes: _store(array, start, lanes))
def store(array: Floats, start: int, lanes: Floats) -> None:
    array[start : start + LANES] = lanes


@compiled_as(lambda left, right: _add(left, right))
def add(left: Floats, right: Floats) -> Floats:
    return left + right


@compiled_as(lambda lanes, factor: _times(lanes, factor))
def times(lanes: Floats, factor: np.float32) -> Floats:
    return lanes * factor
