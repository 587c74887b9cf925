"""CSV and TSV: a header, and then a token a row."""

import csv
import io
import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice, repeat
from typing import Any

from laso._errors import InputError
from laso._files import lines_of
from laso.corpus.columns import count_of
from laso.corpus.headers import TITLE_ROWS, Header, find_header, rows_of
from laso.corpus.paragraphs import too_long
from laso.corpus.sentence import (
    MAX_SENTENCE,
    LabelColumn,
    Labelled,
    Roles,
    Sentence,
    as_cells,
    as_columns,
    refuse_cells,
)
from laso.corpus.sentence_marks import OuterMarks, SentenceMarks

# A spreadsheet runs a cell that starts with a sign, unless it is a number or has an apostrophe.
# Apostrophes before that start get one more too, so that reading can always take one off.
_NUMBER = r"[+-][.,]?[0-9]+([.,][0-9]+)*([eE][+-]?[0-9]+)?%?"
_FORMULA = re.compile(rf"'*(?!{_NUMBER}\Z)[=+\-@]")
_UNFIT = re.compile(r"\A(\Z|\s)|[\t\n\r\ufeff]|\s\Z")
_UNUSUAL_LENGTH = 1000  # tokens in a sentence


@dataclass(slots=True)
class TableSentence(Sentence):
    header: Header
    numbers: list[int]  # of the rows' lines
    first: bool

    def line_of(self, row: int) -> int:
        return self.numbers[row]

    def roles(self) -> Roles:
        roles, last = Sentence.roles(self), self.header.names[-1]
        taken = last in (*roles.inputs, self.header.sentence) or last.startswith("predicted")
        return roles._replace(tags=roles.tags or (None if taken or roles.pos else last))

    def note(self, name: str) -> str | None:
        return self.columns[name][0] if name in self.columns else None

    def repeated(self, count: int) -> list[Sentence]:
        return [self, *[replace(self, first=False)] * (count - 1)]

    def with_layers(self, layers: list[LabelColumn], notes: dict[str, Any]) -> str:
        columns = self.columns | as_columns(layers)
        gap = "" if self.header.sentence else "\n"
        return _format(columns, notes, self.header.separator, header=self.first) + gap


def read(
    name: str, pieces: Iterable[str], separators: str, named: Sequence[str], sentence: Sequence[str]
) -> Iterator[Sentence]:
    """`named` are the columns that the user asked for, and `sentence` those that group rows."""
    lines = lines_of(pieces)
    opening = list(islice(lines, TITLE_ROWS))
    if not any(opening):
        return
    header = find_header(name, opening, separators, named, sentence)
    body = chain(opening[header.line :], lines)
    first = True
    for numbers, rows in _groups(name, header, rows_of(name, body, header)):
        if first and any(cell.startswith(("['", '["')) and cell[-1] == "]" for cell in rows[0]):
            raise InputError(
                f"{name}, line {numbers[0]}: a cell holds a list, but a table has a token a row; "
                "save sentences as JSON Lines"
            )
        cells = (_unescaped(column) for column in zip(*rows, strict=True))
        columns = dict(zip(header.names, cells, strict=True))
        yield TableSentence(name, numbers[0], len(rows), columns, header, numbers, first)
        if first and not header.sentence and len(rows) > _UNUSUAL_LENGTH:
            warnings.warn(
                f"{name} starts with a sentence of {len(rows):,} tokens; "
                "name the column that tells sentences apart with --sentence",
                stacklevel=1,
            )
        first = False


def write(items: Iterable[Labelled], separator: str) -> Iterator[str]:
    for number, item in enumerate((item for item in items if item.sentence.size), 1):
        names = {"tokens": "word", "tags": "tag"}
        columns = {names.get(name, name): as_cells(v) for name, v in item.table().items()}
        refuse_cells(item.sentence, columns.values(), _UNFIT, "a table")
        numbered = {"sentence": [str(number)] * item.sentence.size} | columns
        yield _format(numbered, item.notes, separator, header=number == 1)


def _groups(
    name: str, header: Header, rows: Iterable[tuple[int, list[str]]]
) -> Iterator[tuple[list[int], list[list[str]]]]:
    """A new value in the sentence column starts a sentence; with no such column, an empty row."""
    width = len(header.names)
    key = header.names.index(header.sentence) if header.sentence else None
    numbers: list[int] = []
    group: list[list[str]] = []
    marks = SentenceMarks(name, header.sentence)
    outer = OuterMarks(list(map(header.names.index, header.outer)))
    for number, row in rows:
        # A header repeats in joined files, but a header of one name may well be a token too.
        blank = not any(row) or (width > 1 and row[:width] == header.names)
        if not blank and len(row) != width:
            if any(row[width:]):
                hint = "needs quotes" if header.strict else "cannot be read"
                raise InputError(
                    f"{name}, line {number}: {count_of(len(row))}, but the header has {width}; "
                    f"a cell that holds {header.separator!r} {hint}"
                )
            row = (row + [""] * width)[:width]
        if key is None or blank:
            ends = blank and (key is None or any(row))
        else:
            ends = marks.starts_sentence(row[key], number) | outer.change_at(row)
        if ends and group:
            yield numbers, group
            numbers, group = [], []
        if not blank:
            numbers.append(number)
            group.append(row)
            if len(group) > MAX_SENTENCE:
                raise too_long(f"{name}, line {numbers[0]}")
    if group:
        yield numbers, group


def _unescaped(cells: Iterable[str]) -> list[str]:
    return [cell[1:] if cell[:1] == "'" and _FORMULA.match(cell) else cell for cell in cells]


def _escaped(cells: Iterable[str]) -> list[str]:
    return [f"'{cell}" if cell[:1] in "'=+-@" and _FORMULA.match(cell) else cell for cell in cells]


def _format(
    columns: dict[str, list[Any]], notes: dict[str, Any], separator: str, *, header: bool
) -> str:
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, lineterminator="\n")
    if header:
        text.write("\ufeff")  # without it, spreadsheets do not read UTF-8
        writer.writerow(_escaped([*columns, *notes]))
    cells = [_escaped(as_cells(values)) for values in columns.values()]
    writer.writerows(zip(*cells, *(repeat(str(note)) for note in notes.values()), strict=False))
    return text.getvalue()
