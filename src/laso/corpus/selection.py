"""Which columns a model reads and which hold the labels, and their values, checked."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, takewhile
from typing import Any, Self

from laso._errors import InputError
from laso.corpus.formats.conll import count_of
from laso.corpus.schemes import split_tag
from laso.corpus.sentence import MAX_TOKEN, LabelColumn, Sentence

# For each task, whether each layer of its labels is of span tags.
LAYERS = {"chunk": (True,), "ner": (True,), "pos": (False,), "joint": (False, True)}

_WANTED = {False: "a part of speech or other label", True: "a span tag"}


@dataclass(frozen=True)
class Selection:
    inputs: list[str]
    labels: dict[str, bool]  # whether each is of span tags
    unknown: str | None = None  # the label that stands for None
    label_names: Sequence[str] = ()  # what the labels 0, 1, ... stand for

    @classmethod
    def choose(
        cls,
        first: Sentence,
        layers: Sequence[bool],
        columns: Sequence[str] = (),
        labels: Sequence[str] = (),
    ) -> Self:
        """Going by the `first` sentence, where the user names no `columns` or no `labels`."""
        chosen = list(map(first.find, labels)) or usual_labels(first, layers)
        if len(set(chosen)) != len(layers):
            raise InputError(f"--labels must name {count_of(len(layers))} here")
        inputs = list(map(first.find, columns))
        if both := set(inputs) & set(chosen):
            raise InputError(
                f"column {min(both)} would be both read and predicted; set --columns and --labels"
            )
        if not inputs:
            inputs = list(takewhile(lambda name: name not in chosen, first.roles().inputs))
        if not inputs:
            raise InputError(
                f"{first.place()}: name the column of words with --columns; "
                f"the columns are {', '.join(first.names()):.200}"
            )
        return cls(inputs, dict(zip(chosen, layers, strict=True)))

    def read_inputs(self, sentence: Sentence) -> list[list[str]]:
        if not sentence.size:
            return [[] for _ in self.inputs]
        inputs = list(map(sentence.column, self.inputs))
        for name, values in zip(self.inputs, inputs, strict=True):
            if not all(values):
                row = list(map(bool, values)).index(False)
                raise InputError(f"{sentence.place(row)}: column {name!r} has an empty value")
            if len(text := "".join(values)) > MAX_TOKEN or "\0" in text:
                _check_tokens(sentence, values)
        return inputs

    def read_labels(self, sentence: Sentence) -> list[LabelColumn]:
        """`sentence` is one that `for_labels` gave."""
        layers = []
        for name, spans in self.labels.items():
            labels = sentence.column(name)
            if self.unknown is not None:
                labels = [None if label == self.unknown else label for label in labels]
            if self.label_names and name == next(reversed(self.labels)):
                names = {str(number): each for number, each in enumerate(self.label_names)}
                labels = [names.get(label, label) for label in labels]
            layers.append(LabelColumn(name, labels, spans))
            check_labels(sentence, layers[-1])
        return layers


def check_labels(sentence: Sentence, layer: LabelColumn) -> None:
    distinct = set(layer.labels) - {None}
    if all(map(split_tag, distinct) if layer.spans else distinct):
        return
    row, label = next(
        (row, label)
        for row, label in enumerate(layer.labels)
        if label is not None and not (split_tag(label) if layer.spans else label)
    )
    if not label:
        raise InputError(f"{sentence.place(row)}: no label; to train without it, add --unknown ''")
    hint = "plain labels need --task pos, and a mark for missing ones needs --unknown"
    if all(each.isdecimal() for each in distinct):
        hint = "say what the numbers stand for with --label-names O,B-PER,I-PER,..."
    raise InputError(
        f"{sentence.place(row)}: {label!r:.60} is not a span tag such as B-NP, I-NP or O ({hint})"
    )


def as_rows(columns: Sequence[list[Any]]) -> list[Any]:
    """As a tagger takes them: bare values for one column, and else tuples."""
    return columns[0] if len(columns) == 1 else list(zip(*columns, strict=True))


def peek(sentences: Iterator[Sentence]) -> tuple[Sentence | None, Iterator[Sentence]]:
    """The first sentence that has tokens, and all the sentences."""
    opening = []
    for sentence in sentences:
        opening.append(sentence)
        if sentence.size:
            return sentence, chain(opening, sentences)
    return None, iter(opening)


def usual_labels(first: Sentence, layers: Sequence[bool]) -> list[str]:
    roles = first.roles()
    found = [roles.tags if spans else roles.pos for spans in layers]
    if found == [None] and not layers[0]:
        found = [roles.tags]
    chosen = list(dict.fromkeys(filter(None, found)))
    if len(chosen) == len(layers):
        return chosen
    names, wanted = first.names(), " and ".join(["a word", *map(_WANTED.__getitem__, layers)])
    if names[0] == "1":
        have = f"{count_of(len(names))}, but {len(layers) + 1} are needed"
        raise InputError(f"{first.place()}: {have}: {wanted}")
    hint = ", or use --task pos" if roles.pos else ""
    raise InputError(
        f"{first.place()}: a token needs {wanted}; name the column with --labels{hint}. "
        f"The columns are {', '.join(names):.200}"
    )


def _check_tokens(sentence: Sentence, values: list[str]) -> None:
    for row, value in enumerate(values):
        if len(value) > MAX_TOKEN:
            raise InputError(f"{sentence.place(row)}: a token of over {MAX_TOKEN:,} characters")
        if "\0" in value:
            raise InputError(f"{sentence.place(row)}: a token holds the NUL character")
