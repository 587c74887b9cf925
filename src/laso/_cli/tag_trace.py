"""`--trace` in `laso tag` and `laso eval`."""

import warnings
from pathlib import Path
from typing import Any

import laso
from laso._search.tracing.draw import MOST_TRACES, check_destination, save_traces
from laso._search.tracing.trace import Trace
from laso.corpus.sentence import Sentence

_LONGEST = 1000  # tokens; a traced search runs interpreted


class SentenceTraces:
    """Gathers the traces of the first sentences, or of none if there is no `path`."""

    def __init__(self, path: Path | None, beam: int | None) -> None:
        if path is not None:
            check_destination(path)
        self._path, self._beam = path, beam
        self._traces: list[Trace] = []

    @property
    def wanted(self) -> bool:
        return self._path is not None

    def add(
        self, tagger: "laso.Tagger", sentence: Sentence, tokens: list[Any], gold: list[Any] | None
    ) -> None:
        if not self.wanted or not tokens:
            return
        if len(self._traces) == MOST_TRACES:
            warnings.warn(f"{self._path} shows only the first {MOST_TRACES}", stacklevel=1)
            self.save()  # now, in case the reader of the labels closes the pipe
        elif len(tokens) > _LONGEST:
            warnings.warn(f"a sentence of over {_LONGEST:,} tokens is not traced", stacklevel=1)
        else:
            trace = tagger.trace(tokens, gold, beam=self._beam)
            self._traces.append(trace.labelled(title=f"Line {sentence.line_of(0)}: {trace.title}"))

    def save(self) -> None:
        if self._path is not None:
            save_traces(self._traces, self._path)
            self._path = None
