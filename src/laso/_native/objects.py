"""Python's own objects in compiled code, by their addresses, through CPython's stable C API.

Code that uses these must hold the GIL. If it runs no Python code, nothing can change under it.
"""

from typing import Any

import numpy as np
from numba import types

from laso._native.lowering import jitable

_object, _size, _c = types.intp, types.intp, types.ExternalFunction
_type_of = _c("PyObject_Type", _object(_object))
_release = _c("Py_DecRef", types.void(_object))
_slot = _c("PyType_GetSlot", _object(_object, types.intc))
_ITER = 62  # Py_tp_iter
list_size = _c("PyList_Size", _size(_object))
list_item = _c("PyList_GetItem", _object(_object, _size))
tuple_item = _c("PyTuple_GetItem", _object(_object, _size))
dict_next = _c("PyDict_Next", types.intc(*[_object] * 4))
as_float = _c("PyFloat_AsDouble", types.float64(_object))
text_length = _c("PyUnicode_GetLength", _size(_object))
as_utf8 = _c("PyUnicode_AsUTF8AndSize", types.CPointer(types.uint8)(_object, _object))
copy_codes = _c("PyUnicode_AsUCS4", _object(_object, _object, _size, types.intc))
error = _c("PyErr_Occurred", _object())
clear_error = _c("PyErr_Clear", types.void())

# Addresses differ from one process to the next, so cached code gets them as an argument.
KNOWN = np.array(list(map(id, (dict, list, tuple, str, float, int, True, False))), np.intp)
DICT, LIST, TUPLE, STR, FLOAT, INT, TRUE, FALSE = range(len(KNOWN))


@jitable
def kind_of(item: int) -> Any:
    kind = _type_of(item)
    _release(kind)  # the item keeps it alive
    return kind


@jitable
def is_plain_list(item: int, known: Any) -> Any:
    """A list, or one of a subclass that iterates as lists do."""
    return _slot(kind_of(item), _ITER) == _slot(known[LIST], _ITER)
