"""Copies tokens' code points straight out of Python's own lists, tuples and strings."""

from typing import Any

import numpy as np
from numba import config
from numpy.typing import NDArray

from laso._native import objects
from laso._native.compiled import compile_function
from laso._native.objects import KNOWN, LIST, TUPLE
from laso.corpus.sentence import MAX_SENTENCE

_REFUSED = -1
_USUAL_FIELD = 8  # characters
_ASCII = 0x80


def plain_codes(
    sentences: Any, columns: int
) -> tuple[NDArray[np.uint32], NDArray[np.int64], bool] | None:
    """The first fields of each token, with a zero after each; the sentences' lengths; and whether
    the text is ASCII. None for anything unusual or wrong."""
    if type(sentences) is not list or config.DISABLE_JIT:
        return None
    try:
        size = _USUAL_FIELD * columns * (sum(map(len, sentences)) + 4)
    except TypeError:
        return None
    lengths = np.empty(len(sentences), np.int64)
    while size != _REFUSED:
        codes = np.empty(size, np.uint32)
        size, others = _compiled_walk(id(sentences), KNOWN, columns, codes, lengths)
        if 0 <= size <= len(codes):
            return codes[:size], lengths, others == 0
    return None


def copy_ascii(
    sentences: Any, columns: int, codes: NDArray[np.uint32], lengths: NDArray[np.int64]
) -> bool:
    """The same into these arrays, and whether the text was plain ASCII that fits."""
    if type(sentences) is not list or config.DISABLE_JIT:
        return False
    size, others = _compiled_walk(id(sentences), KNOWN, columns, codes, lengths)
    return bool(others == 0 and 0 <= size <= len(codes))


def _walk(sentences: int, known: Any, columns: int, codes: Any, lengths: Any) -> tuple[int, int]:
    """How many codes there are, which may be more than fit, and how many are not ASCII."""
    size = fields = usual = 0
    if objects.list_size(sentences) != len(lengths):
        return _REFUSED, 0
    for number in range(len(lengths)):
        sentence = objects.list_item(sentences, number)
        if not objects.is_plain_list(sentence, known):
            return _REFUSED, 0
        lengths[number] = objects.list_size(sentence)
        if not 0 <= lengths[number] <= MAX_SENTENCE:
            objects.clear_error()
            return _REFUSED, 0
        for position in range(lengths[number]):
            token = objects.list_item(sentence, position)
            kind = objects.kind_of(token)
            usual = usual or kind
            for column in range(columns):
                if kind == known[TUPLE]:
                    field = objects.tuple_item(token, column)
                elif kind == known[LIST]:
                    field = objects.list_item(token, column)
                else:
                    field = token if columns == 1 else 0
                length = objects.text_length(field) if field and kind == usual else -1
                if length < 0:
                    objects.clear_error()
                    return _REFUSED, 0
                if size + length < len(codes):
                    objects.copy_codes(field, np.intp(codes.ctypes.data) + 4 * size, length + 1, 1)
                size, fields = size + length + 1, fields + 1
    zeros = others = 0
    for index in range(min(size, len(codes))):
        zeros += codes[index] == 0
        others += codes[index] >= _ASCII
    return (size if size > len(codes) or zeros == fields else _REFUSED), others


_compiled_walk = compile_function(_walk)
