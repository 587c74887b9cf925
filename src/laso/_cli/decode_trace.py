"""`laso decode --trace`."""

import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from laso._errors import InputError
from laso._files import display_name, read_lines
from laso._search.tracing.draw import MOST_TRACES, check_destination, save_traces
from laso._search.tracing.trace import Trace

if TYPE_CHECKING:
    from laso.decoding.output import Vocabulary
    from laso.decoding.tracing import Traced


class TracePage:
    """Gathers the traces of the first lines, or of none if there is no `path`."""

    def __init__(self, path: Path | None, references: str | None, encoding: str) -> None:
        if path is not None:
            check_destination(path)
        elif references is not None:
            raise InputError("--references marks the gold path in a trace, so it needs --trace")
        self._path, self._source = path, display_name(references or "")
        self._references = None if references is None else list(read_lines(references, encoding))
        self._traces: list[Trace] = []
        self._lines = 0

    def wanted(self, numbers: Iterable[int], vocabulary: "Vocabulary") -> "Traced":
        """Which of these lines to trace, by their places among them, and their references."""
        room = MOST_TRACES - len(self._traces) if self._path else 0
        chosen = zip(range(room), numbers, strict=False)
        return {place: self._reference(number, vocabulary) for place, number in chosen}

    def add(self, number: int, trace: Trace | None) -> None:
        self._lines += 1
        if trace is not None:
            self._traces.append(trace.labelled(title=f"Line {number}: {trace.title}"))

    def save(self) -> None:
        if self._path is not None:
            save_traces(self._traces, self._path)
            if self._lines > MOST_TRACES:
                warnings.warn(f"{self._path} shows only the first {MOST_TRACES}", stacklevel=1)

    def _reference(self, number: int, vocabulary: "Vocabulary") -> tuple[int, ...] | None:
        from laso.decoding.tracing import read_reference

        if self._references is None:
            return None
        if number > len(self._references):
            raise InputError(f"{self._source} has no reference for line {number}")
        text = self._references[number - 1]
        try:
            return read_reference(text if text.strip() else None, vocabulary)
        except ValueError as error:
            warnings.warn(f"{self._source}, line {number}: {error}", stacklevel=1)
            return None
