"""Labelled files as a tagger's sentences and labels."""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

from laso._cli.first_sentence import SAMPLE, start_labelled
from laso._cli.options import GoldReading, listed
from laso._cli.terminal import say
from laso._cli.trained_on import UNTRAINED, SavedColumns
from laso._errors import InputError
from laso.corpus import download
from laso.corpus.formats.conll import count_of
from laso.corpus.formats.conllu import ATTRIBUTE
from laso.corpus.schemes import detect_scheme, read_spans, split_tag
from laso.corpus.selection import LAYERS, Selection, as_rows
from laso.corpus.sentence import LabelColumn, Sentence


class Example(NamedTuple):
    raw: Sentence  # as it is tagged
    sentence: Sentence  # the same, unless a span of characters has split a token
    inputs: list[list[str]]
    layers: list[LabelColumn]

    def labels(self) -> list[Any]:
        return as_rows([layer.labels for layer in self.layers])


def locate(source: str, part: str) -> str:
    """The name "conll2000" stands for that corpus, unless a file has it."""
    if source == download.NAME and not Path(source).is_file():
        return str(download.conll2000(part, say))
    return source


def select(
    first: Sentence, reading: GoldReading, layers: Sequence[bool], trained: SavedColumns = UNTRAINED
) -> Selection:
    columns = trained.columns_in(first, reading, labelled=True)
    labels = trained.labels_in(first, reading)
    return with_marks(Selection.choose(first, layers, columns, labels), reading, trained)


def with_marks(
    selection: Selection, reading: GoldReading, trained: SavedColumns = UNTRAINED
) -> Selection:
    return replace(selection, unknown=reading.unknown, label_names=trained.names_of_labels(reading))


def examples_of(sentences: Iterable[Sentence], selection: Selection) -> Iterator[Example]:
    place, count = "", 0
    unseen = [name for name in (*selection.inputs, *selection.labels) if name.startswith(ATTRIBUTE)]
    for raw in sentences:
        unseen = [name for name in unseen if not raw.shows(name)]
        sentence = raw.for_labels(selection.labels)
        if sentence.size > raw.size:
            place, count = place or raw.place(), count + 1
        inputs, layers = selection.read_inputs(sentence), selection.read_labels(sentence)
        yield Example(raw, sentence, inputs, layers)
    if unseen:
        warnings.warn(f"no word has {unseen[0]}, so it is read as O throughout", stacklevel=1)
    if count:
        warnings.warn(
            f"{place}: a span starts or ends inside a token, which was split there (texts like "
            f"this: {count:,}); check the offsets, or try another --tokenizer",
            stacklevel=1,
        )


def read_examples(
    source: str, reading: GoldReading, task: str, width: int | None, trained: SavedColumns
) -> tuple[Selection, SavedColumns, Iterator[Example]]:
    """The sentences that have any label. `width` is how many columns a model reads, if known."""
    corpus = trained.open(source, reading)
    named = listed(reading.labels) or trained.labels
    first, sentences = start_labelled(corpus, named, spans=any(LAYERS[task]))
    selection = select(first, reading, LAYERS[task], trained)
    if task == "joint" and reading.columns and len(selection.inputs) > 1:
        raise InputError("the joint task reads one column, the words")
    if width is None:
        width = len(selection.inputs) if reading.columns or all(LAYERS[task]) else 1
    if (found := len(selection.inputs)) < width:
        raise InputError(
            f"{first.place()}: {count_of(found)} of input ({', '.join(selection.inputs)}) before "
            f"the labels, but the model reads {width}; name them with --columns"
        )
    selection = replace(selection, inputs=selection.inputs[:width])
    trained.announce(first, selection, reading)
    known = (
        example
        for example in examples_of(sentences, selection)
        if any(any(layer.labels) for layer in example.layers)
    )
    if (head := next(known, None)) is None:
        raise InputError(f"{corpus.name} holds no labels in {', '.join(selection.labels)}")
    return selection, SavedColumns.noted(first, selection, reading), chain([head], known)


def scheme_of(layers: Iterable[LabelColumn]) -> str:
    """The scheme to compare in. Tags in any other would count as wrong tokens."""
    tags = [layer.labels for layer in layers if layer.spans and None not in layer.labels]
    scheme = detect_scheme(tags, list(map(read_spans, tags)))
    return "iob1" if scheme == "io" else scheme  # the same, until two spans touch


def tell_kind(
    sentences: Iterator[Sentence], selection: Selection
) -> tuple[Selection, Iterator[Sentence]]:
    """With no task to go by, tell span tags from plain labels by the first sentences."""
    sample = list(islice(sentences, SAMPLE))
    as_spans = dict.fromkeys(selection.labels, True)
    plain = replace(selection, labels=dict.fromkeys(selection.labels, False))
    layers = (layer for each in sample for layer in plain.read_labels(each.for_labels(as_spans)))
    parts = [split_tag(tag) for tag in set().union(*(layer.labels for layer in layers)) - {None}]
    spans = any(part and part[1] for part in parts) or (bool(parts) and all(parts))
    return replace(selection, labels=as_spans) if spans else plain, chain(sample, sentences)
