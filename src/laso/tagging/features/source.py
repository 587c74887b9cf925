"""A batch of sentences as compiled code reads it: packed text, or features with values."""

import re
import unicodedata
from collections.abc import Sequence
from functools import reduce
from itertools import chain
from operator import iconcat, itemgetter
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from laso._errors import InputError, InputTypeError
from laso._learning.weights import Delta
from laso._native.lanes import LANES, Floats, add, load, store, times
from laso._native.storage import Struct
from laso.corpus.sentence import MAX_SENTENCE
from laso.tagging.features.hashing import MASK, mix
from laso.tagging.table import LABEL_BITS, NO_FEATURE, FeatureTable

_AHEAD = 16  # features


class Features(NamedTuple):
    """Token `t` has the entries from `starts[t]` up to `starts[t + 1]`."""

    keys: NDArray[np.uint32]
    values: Floats
    starts: NDArray[np.int64]

    @classmethod
    def room_for(cls, entries: int, tokens: int) -> Self:
        sizes = (entries, np.uint32), (entries, np.float32), (tokens + 1, np.int64)
        return cls._make(np.zeros(size, kind) for size, kind in sizes)

    def take(self, other: "Features") -> None:
        self.keys[: len(other.keys)] = other.keys
        self.values[: len(other.values)] = other.values
        self.starts[: len(other.starts)] = other.starts


NO_FEATURES = Features.room_for(0, 0)


class TokenFeatures(Struct):
    def __init__(self, features: Features) -> None:
        self.keys, self.values, self.starts = features
        self.first_token = 0  # of the current sentence
        self.cut = self.salt = 0

    def drop_out(self, rate: float, salt: int) -> None:
        self.cut, self.salt = int(rate * MASK), salt

    def add_scores(
        self, position: int, table: FeatureTable, scores: Floats, start: int, blocks: int
    ) -> None:
        token, last = self.first_token + position, len(self.keys) - 1
        for entry in range(self.starts[token], self.starts[token + 1]):
            table.prefetch_slot(self._key(min(entry + 2 * _AHEAD, last)))
            table.prefetch_weights(self._key(min(entry + _AHEAD, last)))
            slot, value = table.find(self._key(entry)), self._value(entry)
            for block in range(blocks):
                place = start + block * LANES
                store(
                    scores, place, add(load(scores, place), times(table.block(slot, block), value))
                )

    def features(self, position: int, label: int, delta: Delta, factor: float) -> None:
        token = self.first_token + position
        for entry in range(self.starts[token], self.starts[token + 1]):
            key, value = self._key(entry), float(self._value(entry))
            if value != 0 and key != NO_FEATURE:
                delta.add((key << LABEL_BITS) | label, factor * value)

    def _key(self, entry: int) -> int:
        return int(np.int64(self.keys[entry]))  # Numba's `int` would leave it unsigned

    def _value(self, entry: int) -> np.float32:
        shown = mix(mix(self.salt, entry & MASK), 0) >= self.cut
        return np.float32(self.values[entry] * np.float32(shown))


Sentence: TypeAlias = Sequence[str] | Sequence[Sequence[str]]

_END = "\0"  # after each field
_LONG_RUN = re.compile(r"([^\0-\u02ff]{200})")


class PackedBatch(NamedTuple):
    codes: NDArray[np.uint32]  # the code points of every field of every token
    lengths: NDArray[np.int64]  # of the sentences, in tokens
    features: Features = NO_FEATURES  # in place of the fields, if the user makes the features


def count_columns(sentences: Sequence[Sentence]) -> int:
    """How many fields the first token has."""
    token: Any = next(chain.from_iterable(sentences))
    return max(1, len(token)) if is_row(type(token)) else 1


def fields_of(sentences: Sequence[Sentence], columns: int, first: int = 0) -> list[str]:
    """The first `columns` fields of every token. `first` numbers the sentences in messages."""
    try:
        tokens: list[Any] = reduce(iconcat, sentences, [])
        kinds = set(map(type, tokens))
        if all(map(is_row, set(map(type, sentences)))):
            if columns == 1 and all(issubclass(kind, str) for kind in kinds):
                return tokens
            if all(map(is_row, kinds)):
                widths = set(map(len, tokens))
                if widths <= {columns}:
                    return reduce(iconcat, tokens, [])
                if min(widths) >= columns:
                    return reduce(iconcat, map(itemgetter(slice(columns)), tokens), [])
    except TypeError:
        pass
    raise _fault(sentences, columns, first)


def pack(
    fields: list[str], sentences: Sequence[Sentence], columns: int, first: int = 0
) -> PackedBatch:
    lengths = list(map(len, sentences))
    try:
        joined = _END.join(fields) + _END
    except TypeError:
        raise _fault(sentences, columns, first) from None
    if joined.count(_END) > max(1, len(fields)) or max(lengths, default=0) > MAX_SENTENCE:
        raise _fault(sentences, columns, first)
    encoded = composed(joined).encode("utf-32-le", "surrogatepass")
    return PackedBatch(np.frombuffer(encoded, np.uint32), np.array(lengths, np.int64))


def composed(text: str) -> str:
    """In Unicode's NFC form. Sorting combining marks is quadratic, so long runs go in pieces."""
    if unicodedata.is_normalized("NFC", text):
        return text
    return "".join(unicodedata.normalize("NFC", piece) for piece in _LONG_RUN.split(text))


def is_row(kind: type) -> bool:
    return issubclass(kind, (tuple, list, np.ndarray, Sequence)) and not issubclass(
        kind, (str, bytes)
    )


def _fault(sentences: Sequence[Sentence], columns: int, first: int) -> Exception:
    """Find what the fast checks above tripped on."""
    for number, sentence in enumerate(sentences, first):
        if not is_row(type(sentence)):
            return InputTypeError(
                f"sentence {number} must be a list of tokens, not {sentence!r:.60}"
            )
        if len(sentence) > MAX_SENTENCE:
            return InputError(f"sentence {number} has over {MAX_SENTENCE:,} tokens")
        for position, token in enumerate(sentence):
            place = f"sentence {number}, token {position}"
            row = token if is_row(type(token)) else [token]
            if not all(isinstance(field, str) for field in row[:columns]):
                return InputTypeError(
                    f"{place} must be a string or a row of strings, not {token!r:.60}"
                )
            if len(row) < columns:
                return InputError(
                    f"{place} is {token!r:.60}, but this tagger reads {columns} columns, "
                    "as in (word, pos)"
                )
            if any(_END in field for field in row[:columns]):
                return InputError(f"{place} contains a NUL character")
    return InputTypeError("tokens must be all strings or all rows, not a mixture")
