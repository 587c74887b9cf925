"""`laso.feature`, compiled: a few instructions in line, whatever the parts."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.errors import TypingError
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import intrinsic, lower_builtin

from laso._compiler.hashing import MULTIPLIER, SEED, SHIFT, TEXT_SEED, feature, text_number

_WORD = ir.IntType(64)
NUMBERS = (types.Boolean, types.Integer, types.Float)


def is_hashable(kind: Any) -> bool:
    if isinstance(kind, types.BaseTuple):
        return all(map(is_hashable, kind))
    if isinstance(kind, types.Array):
        return isinstance(kind.dtype, NUMBERS)
    others = types.UnicodeType, types.StringLiteral, types.NoneType, types.IntEnumMember
    return isinstance(kind, NUMBERS + others)


@infer_global(feature)
class _Typing(AbstractTemplate):  # type: ignore[misc]
    prefer_literal = True

    def generic(self, parts: Any, named: Any) -> Any:
        if named or not all(map(is_hashable, parts)):
            raise TypingError("laso.feature takes numbers, strings, tuples and arrays")
        return types.int64(*parts)


@lower_builtin(feature, types.VarArg(types.Any))  # type: ignore[untyped-decorator]
def _feature(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return _fold(context, builder, signature.args, args)


def _fold(context: Any, builder: Any, kinds: Any, parts: Any) -> Any:
    state = _WORD(SEED)
    for kind, part in zip(kinds, parts, strict=True):
        state = _mix(builder, state, _number(context, builder, kind, part))
    return state


def _mix(builder: Any, state: Any, number: Any) -> Any:
    state = builder.mul(builder.xor(state, number), _WORD(MULTIPLIER))
    return builder.xor(state, builder.lshr(state, _WORD(SHIFT)))


def _number(context: Any, builder: Any, kind: Any, part: Any) -> Any:
    if isinstance(kind, types.StringLiteral):
        return _WORD(text_number(kind.literal_value))
    if isinstance(kind, types.NoneType):
        return _WORD(TEXT_SEED + 1)
    if isinstance(kind, types.BaseTuple):
        return _fold(context, builder, kind, cgutils.unpack_tuple(builder, part, len(kind)))
    if isinstance(kind, types.UnicodeType):
        return context.compile_internal(builder, _text_number, types.int64(kind), [part])
    if isinstance(kind, types.Array):
        return context.compile_internal(builder, _array_number, types.int64(kind), [part])
    if isinstance(kind, types.Float):
        number = context.cast(builder, part, kind, types.float64)
        integer = builder.fptosi(number, _WORD)
        size = builder.call(builder.module.declare_intrinsic("llvm.fabs", [number.type]), [number])
        fits = builder.fcmp_ordered("<", size, number.type(2.0**63))
        whole = builder.fcmp_ordered("==", builder.sitofp(integer, number.type), number)
        bits = builder.bitcast(number, _WORD)
        return builder.select(fits, builder.select(whole, integer, bits), bits)
    return context.cast(builder, part, kind, types.int64)


def _fold_in(_context: Any, state: Any, part: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _mix(builder, args[0], _number(context, builder, part, args[1]))

    return types.int64(types.int64, part), emit


_folded = intrinsic(_fold_in)


def _text_number(text: str) -> int:
    state = TEXT_SEED
    for character in text:
        state = _folded(state, ord(character))
    return state


def _array_number(array: Any) -> int:
    state = SEED
    for item in array.flat:
        state = _folded(state, item)
    return state
