"""Finds a table's header and its separator, and splits the rows below it."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from laso._errors import InputError
from laso.corpus.schemes import OUTSIDE
from laso.corpus.sentence import POS_NAMES, RANK, TAG_NAMES, WORD_NAMES, first_named, plain_name

TITLE_ROWS = 20  # the header is among these
SEPARATORS = ",;\t|"

_SENTENCE_NAMES = [
    stem + suffix
    for stem in ("sentence", "sent")
    for suffix in ("id", "", "idx", "index", "no", "num", "number", "nr")
]
# Sentences are often numbered within these.
_OUTER = re.compile(
    r"(doc|document|article|file|para|paragraph)(|id|idx|index|no|num|number|nr|name)"
)
_KNOWN = {*WORD_NAMES, *POS_NAMES, *TAG_NAMES, *_SENTENCE_NAMES}
_QUOTED = re.compile(r'"([^"]|"")+"')


class Header(NamedTuple):
    line: int
    names: list[str]
    separator: str
    sentence: str | None  # the column that tells sentences apart
    outer: list[str]  # other columns in which a new value starts a sentence
    strict: bool  # whether a quote that opens a cell must close, as in CSV


def is_header(line: str, separator: str) -> bool:
    """Whether it can hardly be anything else: it names words or sentences, and more."""
    names = set(map(plain_name, _split(line, separator)))
    return len(names & _KNOWN) > 1 and not names.isdisjoint([*WORD_NAMES, *_SENTENCE_NAMES])


def find_header(
    name: str, lines: list[str], separators: str, named: Sequence[str], sentence: Sequence[str]
) -> Header:
    """The line, and the separator, that give the most columns with known or `named` names."""
    known = _KNOWN | {plain_name(key) for key in (*named, *sentence)} - {""}
    candidates = [
        (number, line, separator, _split(line, separator))
        for number, line in enumerate(lines, 1)
        for separator in separators
    ]
    fullest = max(sum(map(bool, cells)) for *_, cells in candidates)

    def merit(candidate: tuple[int, str, str, list[str]]) -> tuple[int, bool]:
        cells = list(filter(None, candidate[-1]))
        hits = len(known & set(map(plain_name, cells)))
        # One known name is no proof: "word" may be a token, below a header of unknown names.
        return hits if hits > 1 else 0, len(cells) >= min(2, fullest) and cells[0][:4] != "sep="

    if not fullest:
        raise InputError(f"{name} has no header in its first {TITLE_ROWS} lines")
    number, line, separator, cells = max(candidates, key=merit)
    while not cells[-1] and len(cells) > 1:
        cells.pop()
    if any(cell == OUTSIDE or re.match(r"[BI]-\w", cell) for cell in cells):
        raise InputError(f"{name}, line {number}: a table needs a header, such as word,tag")
    names = [cell or f"unnamed{position}" for position, cell in enumerate(cells, 1)]
    if len(set(names)) < len(names):
        twice = next(cell for cell in names if names.count(cell) > 1)
        raise InputError(f"{name}, line {number}: two columns are named {twice!r}")
    outer = [_column(name, names, key) for key in sentence]
    key = outer.pop() if outer else first_named(names, _SENTENCE_NAMES)
    if key and not _OUTER.fullmatch(plain_name(key)):  # or the user wants whole documents
        outer += [cell for cell in names if _OUTER.fullmatch(plain_name(cell))]
    outer += [cell for cell in names if key and cell == RANK]
    return Header(number, names, separator, key, outer, separator != "\t" or line.startswith('"'))


def rows_of(name: str, lines: Iterable[str], header: Header) -> Iterator[tuple[int, list[str]]]:
    """Each row below the header, with the number of its first line."""
    number = header.line + 1
    if not header.strict:  # in TSV, a quote is most often just a token
        for number, line in enumerate(lines, header.line + 1):
            cells = [cell.strip(" \ufeff") for cell in line.split("\t")]
            yield number, list(map(_unquoted, cells)) if '"' in line else cells
        return
    ended = (f"{line}\n" for line in lines)
    reader = csv.reader(ended, delimiter=header.separator, skipinitialspace=True, strict=True)
    try:
        for row in reader:
            yield number, [cell.strip(" \ufeff") for cell in row]
            number = header.line + reader.line_num + 1
    except csv.Error as error:
        raise InputError(f'{name}, line {number}: {error}; the token " is written """"') from None


def _column(source: str, names: list[str], key: str) -> str:
    numbered = {str(position): cell for position, cell in enumerate(names, 1)}
    if found := first_named(names, [plain_name(key)]) or numbered.get(key):
        return found
    raise InputError(f"{source}: no column {key!r}; the columns are {', '.join(names):.200}")


def _split(line: str, separator: str) -> list[str]:
    try:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    except csv.Error:
        cells = []
    return [cell.strip() for cell in cells]


def _unquoted(cell: str) -> str:
    return cell[1:-1].replace('""', '"') if _QUOTED.fullmatch(cell) else cell
