"""A sentence a line, with bars between a token's columns: `Ada|NNP|B-PER left|VBD|O`."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from laso._errors import InputError
from laso._files import lines_of
from laso.corpus.options import Source
from laso.corpus.schemes import split_tag
from laso.corpus.sentence import LabelColumn, Sentence, as_cells, as_columns, count_of, refuse_cells

_UNFIT = re.compile(r"[ \t\n\r|]|\A\Z")


@dataclass(slots=True)
class InlineSentence(Sentence):
    numbered = True

    def with_layers(self, layers: list[LabelColumn], notes: dict[str, Any]) -> str:
        if notes:
            raise InputError(f"{self.source}: its format has no place for an n-best list's ranks")
        added = list(map(as_cells, as_columns(layers).values()))
        refuse_cells(self, added, _UNFIT, "a line of word|tag")
        return " ".join(map("|".join, zip(*self.columns.values(), *added, strict=True))) + "\n"


def is_inline(line: str) -> bool:
    items = [item.rpartition("|") for item in _items(line)]
    return bool(items) and all(word and split_tag(tag) for word, _, tag in items)


def read(source: Source) -> Iterator[Sentence]:
    width = 0
    for number, line in enumerate(lines_of(source.pieces()), 1):
        if items := _items(line):
            width = width or min(item[1:].count("|") for item in items) + 1
        rows = [item.rsplit("|", width - 1) for item in items]  # a word may hold a bar
        for item in (item for item, row in zip(items, rows, strict=True) if len(row) != width):
            raise InputError(
                f"{source.name}, line {number}: {item!r:.60} lacks the {count_of(width)} of the "
                "first line"
            )
        columns = {str(n): list(cells) for n, cells in enumerate(zip(*rows, strict=True), 1)}
        yield InlineSentence(source.name, number, len(rows), columns)


def _items(line: str) -> list[str]:
    return re.findall(r"[^ \t]+", line)
