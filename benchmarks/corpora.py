"""The public corpora, from the folder that LASO_DATA names. docs/benchmarks.md gives its layout."""

import os
import sys
from pathlib import Path
from typing import Any, NamedTuple

from laso.corpus.download import conll2000
from laso.corpus.opening import read_corpus

Split = tuple[list[Any], list[list[Any]]]

# name: (task, training file, test file)
CORPORA = {
    "chunk": ("chunk", "train", "test"),
    "joint": ("joint", "train", "test"),
    "spanish": ("ner", "conll2002/esp.train", "conll2002/esp.testb"),
    "wnut": ("ner", "wnut17/wnut17train.conll", "wnut17/emerging.test.annotated"),
    "ewt": ("pos", *(f"ud_english_ewt/en_ewt-ud-{part}.conllu.gz" for part in ("train", "test"))),
}
DEV = {"spanish": "conll2002/esp.testa", "wnut": "wnut17/emerging.dev.conll"}


class Corpus(NamedTuple):
    task: str
    train: Split
    test: Split


def load(name: str) -> Corpus:
    task, *files = CORPORA[name]
    return Corpus(task, *(_split(task, _rows(file)) for file in files))


def load_dev(name: str) -> Split:
    return _split(CORPORA[name][0], _rows(DEV[name]))


def _rows(file: str) -> list[list[list[str]]]:
    if file in ("train", "test"):
        path = conll2000(file, print)
    elif not (path := Path(os.environ.get("LASO_DATA", ""), file)).is_file():
        sys.exit(f"set LASO_DATA to a folder that holds {file}")
    corpus = read_corpus(path)
    names = ["form", "upos"] if corpus.format == "conllu" else None
    tables = (map(each.column, names or each.names()) for each in corpus.sentences if each.size)
    return [list(map(list, zip(*columns, strict=True))) for columns in tables]


def _split(task: str, sentences: list[list[list[str]]]) -> Split:
    if task == "joint":
        labels: list[list[Any]] = [[(row[1], row[2]) for row in rows] for rows in sentences]
    else:
        labels = [[row[-1] for row in rows] for rows in sentences]
    if task == "joint" or len(sentences[0][0]) == 2:
        return [[row[0] for row in rows] for rows in sentences], labels
    return [[(row[0], row[1]) for row in rows] for rows in sentences], labels
