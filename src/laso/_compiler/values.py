"""The types of states and actions, and the conversions that spare users from thinking of them.

To Numba, `Cell(0, 0)` and `Cell(row, column)` from an int16 array are different types, which no
variable can hold in turn. Widening every number in them to 64 bits makes them one.
"""

from collections.abc import Callable
from copy import copy
from functools import cache, cached_property
from operator import getitem, setitem
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.errors import TypingError
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import intrinsic, lower_builtin, register_model

from laso._native.lowering import Pointer, PointerModel, PointerType


def widened(kind: Any) -> Any:
    if isinstance(kind, types.BaseNamedTuple):
        hints = getattr(kind.instance_class, "__annotations__", {})
        items = [
            _at_least_float(item) if hints.get(name) in (float, "float") else widened(item)
            for name, item in zip(kind.fields, kind, strict=True)
        ]
        return types.BaseTuple.from_types(items, kind.instance_class)
    if isinstance(kind, types.BaseTuple):
        return types.BaseTuple.from_types([widened(item) for item in kind])
    if isinstance(kind, types.Integer):
        return types.int64
    return types.float64 if isinstance(kind, types.Float) else types.unliteral(kind)


def _at_least_float(kind: Any) -> Any:
    return types.float64 if isinstance(kind, types.Integer) else widened(kind)


def is_plain(kind: Any) -> bool:
    """Whether a state or an action may have this type. A list could outlive what it borrows."""
    if isinstance(kind, types.BaseTuple):
        return all(map(is_plain, kind))
    scalars = types.Boolean, types.Number, types.UnicodeType, types.NoneType, types.EnumMember
    return isinstance(types.unliteral(kind), (*scalars, types.Array))


def fits(given: Any, kind: Any) -> bool:
    """Whether a value of the given type can stand where `kind` is needed, and mean the same."""
    given = widened(given)
    if isinstance(kind, types.BaseTuple):
        return (
            isinstance(given, types.BaseTuple)
            and getattr(given, "fields", len(given)) == getattr(kind, "fields", len(kind))
            and all(map(fits, given, kind))
        )
    ladder = [types.boolean, types.int64, types.float64]
    if given in ladder and kind in ladder:
        return ladder.index(given) <= ladder.index(kind)
    if isinstance(given, types.Array):  # a writable one will do where a read-only one is needed
        return given == kind or given.can_convert_to(None, kind) is not None
    return bool(given == kind)


def convert(context: Any, builder: Any, value: Any, given: Any, kind: Any) -> Any:
    """Emit the cast of a value whose type `fits`. It borrows the value's references."""
    if not isinstance(kind, types.BaseTuple):
        return context.cast(builder, value, given, kind)
    items = zip(cgutils.unpack_tuple(builder, value, len(kind)), given, kind, strict=True)
    return context.make_tuple(builder, kind, [convert(context, builder, *item) for item in items])


def _widen(_context: Any, given: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        value = convert(context, builder, args[0], given, signature.return_type)
        context.nrt.incref(builder, signature.return_type, value)
        return value

    return widened(given)(given), emit


widen = intrinsic(_widen)


@cache
def replacer(names: tuple[str, ...]) -> Any:
    """What `row._replace(name=value, ...)` compiles to, as `replacer(names)(row, values)`."""

    def replace(_context: Any, row: Any, values: Any) -> Any:
        fields = getattr(row, "fields", ())
        if unknown := [name for name in names if name not in fields]:
            raise TypingError(f"_replace: {describe(row)} has no field {unknown[0]!r}")
        kinds = dict(zip(fields, row, strict=True)) | dict(zip(names, values, strict=True))
        mixed = types.BaseTuple.from_types(list(kinds.values()), row.instance_class)

        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            items = dict(zip(fields, cgutils.unpack_tuple(builder, args[0]), strict=True))
            items |= dict(zip(names, cgutils.unpack_tuple(builder, args[1]), strict=True))
            value = context.make_tuple(builder, mixed, list(items.values()))
            context.nrt.incref(builder, mixed, value)
            return value

        return mixed(row, values), emit

    return intrinsic(replace)


def describe(kind: Any) -> str:
    """A Numba type, as a user would write it."""
    if isinstance(kind, types.BaseNamedTuple):
        fields = (f"{name}: {describe(item)}" for name, item in zip(kind.fields, kind, strict=True))
        return f"{kind.instance_class.__name__}({', '.join(fields)})"
    if isinstance(kind, types.BaseTuple):
        return f"({', '.join(map(describe, kind))}{',' * (len(kind) == 1)})"
    if isinstance(kind, types.Generator):
        return f"a generator of {describe(kind.yield_type)}"
    names = {types.int64: "int", types.float64: "float", types.unicode_type: "str"}
    return names.get(types.unliteral(kind), str(kind))


_WORD = ir.IntType(64)
_FEWEST = 256


class CellsType(PointerType):
    """`find_item` is asked only if there is code to compile, as it may have to compile too."""

    def __init__(self, name: str, find_item: Callable[[], Any]) -> None:
        self._find_item = find_item
        super().__init__(name)

    @cached_property
    def item(self) -> Any:
        return self._find_item()

    @property
    def key(self) -> Any:
        return self.name, self._find_item


register_model(CellsType)(PointerModel)


class Cells(Pointer):
    """Writing a cell makes room for it. Nothing checks that a cell which is read was written.

    Compiled code must `release` the table when done. Two words hold its data's address and length.
    """

    def __init__(self, kind: PointerType) -> None:
        self.type = kind
        self._words = np.zeros(2, np.int64)
        self.address = self._words.ctypes.data

    def seen_as(self, kind: PointerType) -> "Cells":
        view = copy(self)
        view.type = kind
        return view

    def __getitem__(self, index: int) -> Any:
        raise NotImplementedError

    def __setitem__(self, index: int, value: Any) -> None:
        raise NotImplementedError


@infer_global(getitem)
class _Reading(AbstractTemplate):  # type: ignore[misc]
    def generic(self, args: Any, _named: Any) -> Any:
        return args[0].item(args[0], types.int64) if isinstance(args[0], CellsType) else None


@infer_global(setitem)
class _Writing(AbstractTemplate):  # type: ignore[misc]
    def generic(self, args: Any, _named: Any) -> Any:
        return types.none(args[0], types.int64, args[2]) if isinstance(args[0], CellsType) else None


def _length(builder: Any, words: Any) -> Any:
    return builder.gep(words, [_WORD(1)])


def cell(context: Any, builder: Any, item: Any, words: Any, index: Any) -> Any:
    data = builder.inttoptr(builder.load(words), context.get_data_type(item).as_pointer())
    return builder.gep(data, [index])


def _read(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    item = signature.args[0].item
    value = context.unpack_value(builder, item, cell(context, builder, item, *args))
    context.nrt.incref(builder, item, value)
    return value


def uncounted(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    """Emit a new reference to the value, whose arrays do not keep their memory alive.

    Counting references to states' arrays is atomic, and would take half of a search's time.
    """
    if isinstance(kind, types.BaseTuple):
        items = zip(kind, cgutils.unpack_tuple(builder, value, len(kind)), strict=True)
        return context.make_tuple(builder, kind, [uncounted(context, builder, *i) for i in items])
    if isinstance(kind, types.Array):
        array = context.make_array(kind)(context, builder, value)
        array.meminfo = cgutils.get_null_value(array.meminfo.type)
        return array._getvalue()
    context.nrt.incref(builder, kind, value)
    return value


def _borrow(_context: Any, cells: Any, index: Any) -> Any:
    """`cells[index]`, good only until that cell is written again or released."""

    def emit(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        value = context.unpack_value(builder, cells.item, cell(context, builder, cells.item, *args))
        return uncounted(context, builder, cells.item, value)

    return cells.item(cells, types.int64), emit


def _write(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    item, (words, index, given) = signature.args[0].item, args
    length = builder.load(_length(builder, words))
    with cgutils.if_unlikely(builder, builder.icmp_signed(">=", index, length)):
        _grow(context, builder, item, words, builder.add(builder.add(index, index), _WORD(_FEWEST)))
    value = convert(context, builder, given, signature.args[2], item)
    address = cell(context, builder, item, words, index)
    old = context.unpack_value(builder, item, address)
    context.nrt.incref(builder, item, value)
    context.pack_value(builder, item, value, address)
    context.nrt.decref(builder, item, old)  # an unwritten cell is zeros, and refers to nothing
    return context.get_dummy_value()


def _grow(context: Any, builder: Any, item: Any, words: Any, length: Any) -> None:
    width = _WORD(max(context.get_abi_sizeof(context.get_data_type(item)), 1))
    old = builder.inttoptr(builder.load(words), cgutils.voidptr_t)
    new = context.nrt.allocate(builder, builder.mul(length, width))
    cgutils.memset(builder, new, builder.mul(length, width), 0)
    cgutils.raw_memcpy(builder, new, old, builder.load(_length(builder, words)), width)
    _replace_data(context, builder, words, builder.ptrtoint(new, _WORD), length)


def _replace_data(context: Any, builder: Any, words: Any, data: Any, length: Any) -> None:
    old = builder.inttoptr(builder.load(words), cgutils.voidptr_t)
    with builder.if_then(cgutils.is_not_null(builder, old)):
        context.nrt.free(builder, old)
    builder.store(data, words)
    builder.store(length, _length(builder, words))


def _release(_context: Any, cells: Any) -> Any:
    def emit(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        item, (words,) = cells.item, args
        with cgutils.for_range(builder, builder.load(_length(builder, words))) as loop:
            address = cell(context, builder, item, words, loop.index)
            context.nrt.decref(builder, item, context.unpack_value(builder, item, address))
        _replace_data(context, builder, words, _WORD(0), _WORD(0))
        return context.get_dummy_value()

    return types.none(cells), emit


lower_builtin(getitem, CellsType, types.Integer)(_read)
lower_builtin(setitem, CellsType, types.Integer, types.Any)(_write)
borrow = intrinsic(_borrow)
release = intrinsic(_release)
