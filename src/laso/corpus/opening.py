"""Picks the reader or the writer for a file."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from laso._errors import InputError
from laso._files import STDIN, PathLike, display_name, read_pieces
from laso.corpus.formats import conll as columns
from laso.corpus.formats import conllu, display, jsonl, passages, tables
from laso.corpus.formats.conll import too_long
from laso.corpus.formats.tables import SEPARATORS, TITLE_ROWS, is_header
from laso.corpus.sentence import MAX_SENTENCE, Labelled, Sentence, plain_name
from laso.corpus.text import Tokenizer

WRITERS: dict[str, Callable[[Iterable[Labelled]], Iterator[str]]] = {
    "columns": columns.write,
    "conllu": conllu.write,
    "jsonl": jsonl.write,
    "spans": jsonl.write_with_spans,
    "csv": partial(tables.write, separator=","),
    "tsv": partial(tables.write, separator="\t"),
    "html": display.write_html,
    "terminal": display.write_terminal,
}
SUFFIXES = {
    ".conll": "columns",
    ".conllu": "conllu",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "jsonl",
    ".csv": "csv",
    ".tsv": "tsv",
    ".html": "html",
}

_LOOK_AHEAD = 16  # pieces
_UNPACKERS = {"bzcat": rb"BZh\d1AY&SY", "xzcat": rb"\xfd7zXZ", "zstdcat": rb"\(\xb5/\xfd"}


class Corpus(NamedTuple):
    name: str
    format: str
    sentences: Iterator[Sentence]


def read_corpus(
    source: PathLike,
    format: str | None = None,
    encoding: str = "utf-8",
    *,
    inputs: Sequence[str] = (),
    labels: Sequence[str] = (),
    sentence: Sequence[str] = (),
    likely: Sequence[str] = (),
    words: str | None = None,
    tokenizer: Tokenizer | None = None,
) -> Corpus:
    """With no `format`, the file's name tells it, or else its first lines.

    `inputs`, `labels` and `sentence` are the columns that the user has named, if any. `likely`
    are names that the file need not have, and `words` is the one of them, if any, for its words.
    """
    _refuse_compressed(source)
    name, pieces = display_name(source), read_pieces(source, encoding)
    if format is None:
        opening = []
        for piece in pieces:
            opening.append(piece)
            if columns.first_token_line(piece) or len(opening) == _LOOK_AHEAD:
                break
        by_name = any(not key.lstrip("-").isdecimal() for key in inputs) or bool(sentence)
        text = "".join(opening)
        cells = re.split(r'[\t,;"]', columns.first_token_line(text))
        by_name |= bool(likely) and plain_name(likely[0]) in map(plain_name, cells)
        format = _recognise(format_named_by(source), text, by_name)
        pieces = chain(opening, pieces)
    match format:
        case "conllu":
            sentences = conllu.read(name, pieces)
        case "jsonl":
            sentences = jsonl.read(name, pieces, next(iter(inputs), words), tokenizer)
        case "csv" | "tsv":
            separators = "\t" if format == "tsv" else SEPARATORS
            sentences = tables.read(name, pieces, separators, [*inputs, *labels, *likely], sentence)
        case "text":
            sentences = passages.read(name, pieces, tokenizer)
        case _:
            sentences = columns.read(name, pieces)
    return Corpus(name, format, map(_within_limit, sentences))


def format_named_by(path: PathLike) -> str | None:
    return SUFFIXES.get(Path(Path(path).name.lower().removesuffix(".gz")).suffix)


def _refuse_compressed(source: PathLike) -> None:
    if str(source) == STDIN or not Path(source).is_file():  # a pipe can be read only once
        return
    with Path(source).open("rb") as file:
        opening = file.read(16)
    for tool, signature in _UNPACKERS.items():
        if re.match(signature, opening):
            raise InputError(
                f"{source} is compressed, but not with gzip; unpack it, or pipe it in with {tool}"
            )


def _recognise(named: str | None, opening: str, by_name: bool) -> str:
    """The names .conll and .tsv are given to several formats, so they settle nothing."""
    if named in ("conllu", "jsonl", "csv"):
        return named
    line = columns.first_token_line(opening).lstrip("\t")
    if line.count("\t") == len(conllu.FIELDS) - 1 and re.match(r"(1|1-\d+|0\.1)\t", line):
        return "conllu"
    if re.match(r'\[?\{ *"[^"]+" *:.*[}\]]$', line):
        return "jsonl"
    lines = opening.split("\n", TITLE_ROWS)[:TITLE_ROWS] if named == "tsv" else [line]
    if any(is_header(each, "\t") for each in lines) or (by_name and "\t" in line):
        return "tsv"
    if named == "tsv" and line.casefold() in ("word", "token"):
        return "tsv"
    if any(is_header(line, each) or (by_name and each in line) for each in ",;"):
        return "csv"
    return "columns"


def _within_limit(sentence: Sentence) -> Sentence:
    if sentence.size > MAX_SENTENCE:
        raise too_long(sentence.place())
    return sentence
