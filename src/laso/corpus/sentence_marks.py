"""Follows the columns of a table that tell sentences apart."""

import re
import warnings
from unicodedata import normalize

from laso._errors import InputError

_NUMBER = re.compile(r"\d+(\.\d+)?")


class SentenceMarks:
    def __init__(self, source: str, column: str | None) -> None:
        self._source, self._column = source, column
        self._cell, self._warned = "", False

    def starts_sentence(self, cell: str, line: int) -> bool:
        if self._cell and cell in ("", self._cell):
            return False
        place, before, self._cell = f"{self._source}, line {line}", self._cell, cell
        if not cell:
            raise InputError(f"{place}: the first {self._column!r} is empty")
        # NA or #REF! among numbers is more likely a lost cell than a sentence's name.
        if before and not self._warned and _is_number(before) != _is_number(cell):
            self._warned = True
            warnings.warn(
                f"{place}: {self._column!r} goes from {before!r:.30} to {cell!r:.30}, "
                "which starts a sentence; only the same value or an empty cell continues one",
                stacklevel=1,
            )
        return _value(cell) != _value(before)


class OuterMarks:
    """Follows the columns, such as a document's, within which sentences are numbered."""

    def __init__(self, positions: list[int]) -> None:
        self._cells = dict.fromkeys(positions, "")

    def change_at(self, row: list[str]) -> bool:
        changed = {at: row[at] for at, cell in self._cells.items() if row[at] not in ("", cell)}
        self._cells |= changed
        return bool(changed)


def _is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell))


def _value(cell: str) -> str:
    """The same for 7, for 7.0 and for a full-width 7."""
    return normalize("NFKC", cell).removesuffix(".0")
