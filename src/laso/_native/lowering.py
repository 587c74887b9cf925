"""Teaches Numba about structs.

A compiled struct is a pointer to 64-bit words: one for a number or another struct, and the data
address and the shape for an array. Python owns all of this memory, so compiled code passes one
pointer per object and counts no references.
"""

import hashlib
from collections.abc import Callable
from functools import cache, partial, reduce, wraps
from inspect import isfunction
from operator import getitem, setitem
from typing import Any, TypeVar

from llvmlite import ir
from numba import types
from numba.core.cgutils import pack_array, unpack_tuple
from numba.core.typing.templates import AttributeTemplate
from numba.extending import (
    infer_getattr,
    intrinsic,
    lower_builtin,
    lower_getattr_generic,
    lower_setattr_generic,
    models,
    overload,
    overload_method,
    register_model,
)
from numba.np.numpy_support import as_dtype

from laso._native.linking import Part

F = TypeVar("F", bound=Callable[..., Any])

_WORD = ir.IntType(64)
# Reference counts and checks for division by zero would only get in the optimiser's way.
JIT_OPTIONS = {
    "_nrt": False,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    "pipeline_class": Part,
}


def options_for(python_class: type) -> dict[str, Any]:
    return JIT_OPTIONS | {"_nrt": getattr(python_class, "allocates", False)}


class PointerType(types.Type):  # type: ignore[misc]
    """The address of words that Python owns. Each subclass must register `PointerModel`."""


class PointerModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, pointer: PointerType) -> None:
        super().__init__(manager, pointer, _WORD.as_pointer())


class Pointer:
    """What a struct's attribute may be besides a number, an array or a struct."""

    type: PointerType
    address: int


class StructType(PointerType):
    """The Numba type of one Python class with one set of field types."""

    def __init__(self, python_class: type, fields: dict[str, Any], name: str) -> None:
        self.python_class = python_class
        self.fields = fields
        self.offsets: dict[str, int] = {}
        self.words = 0
        for field, kind in fields.items():
            self.offsets[field] = self.words
            self.words += 1 + getattr(kind, "ndim", 0)
        super().__init__(name)

    @property
    def key(self) -> tuple[type, str]:
        return self.python_class, self.name

    def __reduce__(self) -> tuple[Any, ...]:
        """Numba's cache finds code by its arguments' types, which it pickles."""
        return struct_type, (self.python_class, tuple(self.fields.items()))


@infer_getattr
class _Fields(AttributeTemplate):  # type: ignore[misc]
    key = StructType

    def generic_resolve(self, struct: StructType, name: str) -> Any:
        return struct.fields.get(name)


@cache
def struct_type(python_class: type, fields: tuple[tuple[str, Any], ...]) -> StructType:
    layout = hashlib.sha256(repr((python_class, fields)).encode()).hexdigest()[:12]
    return _type_class(python_class)(
        python_class, dict(fields), f"{python_class.__name__}_{layout}"
    )


@cache
def _type_class(python_class: type) -> type[StructType]:
    """The subclass of `StructType` on which the class's methods are declared."""
    subclass = type(f"{python_class.__name__}Type", (StructType,), {})
    register_model(subclass)(PointerModel)
    for name, method in methods_of(python_class):
        overload_method(subclass, name, jit_options=options_for(python_class))(always(method))
    return subclass


def methods_of(python_class: type) -> list[tuple[str, Callable[..., Any]]]:
    """Those that compiled code may call, by name."""
    members = {n: m for base in reversed(python_class.__mro__) for n, m in vars(base).items()}
    return sorted((n, m) for n, m in members.items() if isfunction(m) and not n.startswith("__"))


def always(implementation: Callable[..., Any]) -> Callable[..., Any]:
    """An overload that picks the same implementation for any argument types."""
    return wraps(implementation)(lambda *args, **named: implementation)


def jitable(function: F) -> F:
    """Let compiled code call this plain function."""
    return compiled_as(function)(function)


def compiled_as(twin: Callable[..., Any]) -> Callable[[F], F]:
    """Have compiled code run `twin` where it calls the decorated function."""

    def register(function: F) -> F:
        overload(function, jit_options=JIT_OPTIONS)(always(twin))
        return function

    return register


class FieldArray(types.Array):  # type: ignore[misc]
    """A struct's array. Its indices are never negative, which spares a fix-up on each access."""


register_model(FieldArray)(models.ArrayModel)


def _element(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """Get or set one, in a tenth of the instructions that Numba would hand to the optimiser."""
    array, index, *stored = signature.args
    is_one = isinstance(index, types.Integer)
    axes = [(args[1], index)] if is_one else zip(unpack_tuple(builder, args[1]), index, strict=True)
    model, place = context.data_model_manager[array], None
    for number, (value, kind) in enumerate(axes):
        value = context.cast(builder, value, kind, types.int64)
        if place is not None:
            length = builder.extract_value(args[0], (model.get_field_position("shape"), number))
            value = builder.add(builder.mul(place, length), value)
        place = value
    address = builder.gep(model.get(builder, args[0], "data"), [place], inbounds=True)
    if not stored:
        return context.unpack_value(builder, array.dtype, address)
    context.pack_value(
        builder, array.dtype, context.cast(builder, args[2], stored[0], array.dtype), address
    )
    return context.get_dummy_value()


def _index_unsigned(
    operation: Callable[..., Any], context: Any, builder: Any, signature: Any, args: Any
) -> Any:
    array, index, *stored = signature.args
    axes = [index] if isinstance(index, types.Integer) else list(index)
    is_element = len(axes) == array.ndim and all(isinstance(axis, types.Integer) for axis in axes)
    if is_element and not context.enable_boundscheck:
        return _element(context, builder, signature, args)
    unsigned = index  # an index with a slice in it stays as it is
    if isinstance(index, types.Integer):
        unsigned = types.uint64
    elif all(isinstance(axis, types.Integer) for axis in index):
        unsigned = types.UniTuple(types.uint64, len(index))
    plain = types.Array(array.dtype, array.ndim, array.layout)
    implementation = context.get_function(
        operation, signature.return_type(plain, unsigned, *stored)
    )
    return implementation(
        builder, (args[0], context.cast(builder, args[1], index, unsigned), *args[2:])
    )


for _index in (types.Integer, types.BaseTuple):
    lower_builtin(getitem, FieldArray, _index)(partial(_index_unsigned, getitem))
    lower_builtin(setitem, FieldArray, _index, types.Any)(partial(_index_unsigned, setitem))


def _address(builder: Any, words: Any, offset: int, kind: Any) -> Any:
    return builder.bitcast(builder.gep(words, [_WORD(offset)]), kind.as_pointer())


def _load_constant(builder: Any, words: Any, offset: int, kind: Any) -> Any:
    """Load a word that compiled code never assigns, so that loops need not load it again."""
    value = builder.load(_address(builder, words, offset, kind))
    value.set_metadata("invariant.load", builder.module.add_metadata([]))
    return value


def _get_field(context: Any, builder: Any, struct: StructType, words: Any, name: str) -> Any:
    kind, offset = struct.fields[name], struct.offsets[name]
    if isinstance(kind, PointerType):
        return _load_constant(builder, words, offset, _WORD.as_pointer())
    if not isinstance(kind, types.Array):
        address = _address(builder, words, offset, context.get_data_type(kind))
        return context.unpack_value(builder, kind, address)
    element = context.get_data_type(kind.dtype)
    shape = [_load_constant(builder, words, offset + 1 + axis, _WORD) for axis in range(kind.ndim)]
    strides = [_WORD(as_dtype(kind.dtype).itemsize)]
    for length in reversed(shape[1:]):
        strides.insert(0, builder.mul(strides[0], length))
    model = context.data_model_manager[kind]
    parts = {
        "data": _load_constant(builder, words, offset, element.as_pointer()),
        "nitems": reduce(builder.mul, shape),
        "itemsize": strides[-1],
        "shape": pack_array(builder, shape),
        "strides": pack_array(builder, strides),
    }
    array = model.get_value_type()(None)
    for name, part in parts.items():
        array = model.set(builder, array, part, name)
    return array


def _set_field(context: Any, builder: Any, signature: Any, args: Any, name: str) -> None:
    struct, given = signature.args
    kind = struct.fields[name]
    if not isinstance(kind, types.Number | types.Boolean):
        raise TypeError(f"compiled code can assign only numbers, not {struct.name}.{name}")
    address = _address(builder, args[0], struct.offsets[name], context.get_data_type(kind))
    context.pack_value(builder, kind, context.cast(builder, args[1], given, kind), address)


lower_getattr_generic(StructType)(_get_field)
lower_setattr_generic(StructType)(_set_field)


def _struct_at(_context: Any, struct: Any, address: Any) -> Any:
    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return builder.inttoptr(args[1], _WORD.as_pointer())

    return struct.instance_type(struct, address), emit


struct_at = intrinsic(_struct_at)
