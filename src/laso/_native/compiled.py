"""Calls a struct's methods as machine code, compiled once and kept on disk."""

from collections.abc import Callable
from functools import cache
from types import FunctionType
from typing import Any

import numba
import numpy as np
from numba.extending import overload

from laso._native.cache import DiskCache
from laso._native.fingerprint import Fingerprint
from laso._native.linking import Whole
from laso._native.lowering import (
    FieldArray,
    Pointer,
    StructType,
    always,
    methods_of,
    options_for,
    struct_at,
    struct_type,
)
from laso._native.storage import Struct

_NUMBERS = {numba.boolean: np.bool_, numba.int64: np.int64, numba.float64: np.float64}
_NOTICE = "Compiling laso for this machine. This happens once, within a minute."
_LARGEST = 2**63 - 1


class Compiled:
    """A copy of a struct, and of those it refers to, in the form that compiled code reads.

    Arrays are shared with the originals. Numbers are copies, until `copy_back`; a struct that
    `sharing` has copied is not copied again. A call releases the GIL, and one `Compiled` serves
    one thread at a time. `notice` is logged if there is anything to compile.

    With `NUMBA_DISABLE_JIT=1`, Python runs the methods, on the originals.
    """

    def __init__(
        self, root: Struct, *, sharing: "Compiled | None" = None, notice: str = _NOTICE
    ) -> None:
        self._images: dict[int, _Image] = {} if sharing is None else dict(sharing._images)
        self._struct, self._root = root, self._image_of(root)
        self._notice = notice
        self._entries: dict[str, Any] = {}
        self.type, self.address = self._root.type, self._root.address

    def call(self, method: str, *args: Any) -> Any:
        if numba.config.DISABLE_JIT:
            return getattr(self._struct, method)(*args)
        if method not in self._entries:  # hashing a type is slow, beside a short search
            self._entries[method] = _entry_point(self.type, method, self._notice)
        return self._entries[method](self.address, *args)

    def code_address(self, method: str, *kinds: Any) -> int:
        """Where `indirect.call` finds the method, for arguments of these Numba types."""
        return _code_address(self.type, method, self._notice, kinds)

    def copy_back(self) -> None:
        if not numba.config.DISABLE_JIT:
            for image in self._images.values():
                image.copy_back()

    def _image_of(self, struct: Struct) -> "_Image":
        if id(struct) not in self._images:
            fields = {
                name: self._image_of(value) if isinstance(value, Struct) else value
                for name, value in vars(struct).items()
                if isinstance(value, (int, float, np.ndarray, Pointer, Struct))
            }
            self._images[id(struct)] = _Image(struct, fields)
        return self._images[id(struct)]


class _Image(Pointer):
    """One struct's words."""

    type: StructType

    def __init__(self, struct: Struct, fields: dict[str, Any]) -> None:
        self._struct = struct
        self._fields = fields  # keeps the arrays alive
        kinds = tuple((name, _type_of(value)) for name, value in fields.items())
        python_class: type = type(struct)
        self.type = struct_type(python_class, kinds)
        self._words = np.zeros(self.type.words, np.int64)
        self.address = self._words.ctypes.data
        self._numbers: dict[str, Any] = {}
        for name, value in fields.items():
            offset = self.type.offsets[name]
            if isinstance(value, Pointer):
                self._words[offset] = value.address
            elif isinstance(value, np.ndarray):
                self._words[offset : offset + 1 + value.ndim] = value.ctypes.data, *value.shape
            else:
                self._numbers[name] = self._words[offset:].view(_NUMBERS[self.type.fields[name]])
                # Only a limit, such as a beam's width, can be larger, and then it is none.
                self._numbers[name][0] = min(value, _LARGEST) if type(value) is int else value

    def copy_back(self) -> None:
        for name, number in self._numbers.items():
            setattr(self._struct, name, number.item(0))


def _type_of(value: Any) -> Any:
    if isinstance(value, Pointer):
        return value.type
    if isinstance(value, np.ndarray):
        if not value.flags.c_contiguous:
            raise TypeError("compiled code needs C-contiguous arrays")
        return _array_type(value.dtype, value.ndim)
    if isinstance(value, bool):
        return numba.boolean
    return numba.int64 if isinstance(value, int) else numba.float64


@cache
def _array_type(dtype: Any, axes: int) -> Any:
    return FieldArray(numba.from_dtype(dtype), axes, "C")


def _classes(struct: StructType) -> dict[type, None]:
    found = {struct.python_class: None}
    for kind in struct.fields.values():
        if isinstance(kind, StructType):
            found |= _classes(kind)
    return found


@cache
def _digest(root: StructType) -> str:
    methods = tuple(each for kind in _classes(root) for each in methods_of(kind))
    return Fingerprint(methods, root.name).digest


def _template(address: int, *args: Any) -> Any:
    return METHOD(struct_at(ROOT, address), *args)  # type: ignore[name-defined]  # noqa: F821


@cache
def _entry_point(root: StructType, method: str, notice: str) -> Any:
    """A clone of `_template` with a cache file of its own, named after what it compiles."""
    function, options = getattr(root.python_class, method), options_for(root.python_class)
    overload(function, jit_options=options)(always(function))
    names = {"struct_at": struct_at, "ROOT": root, "METHOD": function}
    clone = FunctionType(_template.__code__, {"__name__": __name__, **names})
    clone.__qualname__ = f"{root.python_class.__name__}_{method}_{_digest(root)}"
    return _cached(clone, clone.__qualname__, notice, nogil=True, **options)


def compile_function(function: Callable[..., Any]) -> Any:
    """A plain function that does not allocate, as machine code that holds the GIL.

    Whatever it calls must be defined already.
    """
    name = f"{function.__name__}_{Fingerprint(function).digest}"
    return _cached(function, name, _NOTICE, _nrt=False)


def _cached(function: Callable[..., Any], name: str, notice: str, **options: Any) -> Any:
    entry = numba.njit(**options | {"pipeline_class": Whole})(function)
    entry._cache = DiskCache(name, notice, allocates=options["_nrt"])
    # It would search every installed package for extensions. Compiling does that anyway.
    entry._compilation_chain_init_hook = lambda: None
    return entry


@cache
def _code_address(root: StructType, method: str, notice: str, kinds: tuple[Any, ...]) -> int:
    entry = _entry_point(root, method, notice)
    signature = numba.int64, numba.types.Tuple(kinds)
    entry.compile(signature)
    result = entry.overloads[signature]
    return int(result.library.get_pointer_to_function(result.fndesc.llvm_func_name))
