"""The columns that a model was trained on, kept in its file as the defaults of later commands."""

import warnings
from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields
from typing import Self

import laso
from laso._cli.options import GoldReading, Reading, listed
from laso._cli.terminal import say
from laso._errors import InputError
from laso._files import PathLike
from laso.corpus.formats.conll import ColumnSentence, count_of
from laso.corpus.formats.jsonl import TEXT_NAMES
from laso.corpus.formats.passages import Passage
from laso.corpus.formats.tables import TableSentence
from laso.corpus.opening import Corpus
from laso.corpus.selection import Selection, usual_labels
from laso.corpus.sentence import WORD_NAMES, Sentence, first_named

_ENTRY = "reading"  # in the model's header


@dataclass(frozen=True)
class SavedColumns:
    """The usual columns are not recorded, so a model that has them suits every format."""

    columns: Sequence[str] = ()
    labels: Sequence[str] = ()
    label_names: Sequence[str] = ()
    sentence: Sequence[str] = ()
    widths: Sequence[str] = ()  # of a column file, with its labels and without

    @classmethod
    def noted(cls, first: Sentence, selection: Selection, reading: Reading) -> Self:
        inputs, labels = selection.inputs, list(selection.labels)
        try:
            usual = usual_labels(first, list(selection.labels.values()))
        except ValueError:
            usual = []

        def unusual(names: list[str], expected: list[str]) -> list[str]:
            # XPOS is taken only for want of UPOS, which the next file may have.
            return names if names != expected or "xpos" in names else []

        words = first.roles().inputs[: len(inputs)]
        if isinstance(first, Passage) and inputs[0] in first.fields:
            # A text's first column is whichever field was named, usual or not.
            words[0] = first_named(first.fields, (*WORD_NAMES, *TEXT_NAMES)) or ""
        columns, named, widths = unusual(inputs, words), unusual(labels, usual), []
        if isinstance(first, ColumnSentence) and (columns or named):
            widths = [len(first.columns)]
            if min(map(int, labels)) > max(map(int, inputs)):  # or the inputs would move up
                widths.append(widths[0] - len(labels))
        sentence = listed(reading.sentence) if isinstance(first, TableSentence) else ()
        marks = list(map(first.find, sentence))
        return cls(columns, named, selection.label_names, marks, list(map(str, widths)))

    @classmethod
    def of(cls, tagger: "laso.Tagger") -> Self:
        entry = tagger._model.about.get(_ENTRY, {})
        try:
            return cls(*(list(map(str, entry.get(each.name, ()))) for each in fields(cls)))
        except (AttributeError, TypeError):
            raise InputError("the model's record of its columns is damaged") from None

    def store(self, tagger: "laso.Tagger") -> None:
        tagger._model.about.pop(_ENTRY, None)
        if entry := {name: list(value) for name, value in asdict(self).items() if value}:
            tagger._model.about[_ENTRY] = entry

    def open(self, source: PathLike, reading: Reading) -> Corpus:
        names = [name for name in (*self.columns, *self.labels) if not name.isdecimal()]
        words = next((name for name in self.columns[:1] if name in names), None)
        return reading.open(source, names, words)

    def columns_in(self, first: Sentence, reading: Reading, *, labelled: bool) -> list[str]:
        """What the user names, or else what training did. An empty list leaves the choice open."""
        if isinstance(first, TableSentence) and not reading.sentence:
            ignored = set(self.sentence) - {first.header.sentence, *first.header.outer}
            if ignored and ignored <= set(first.names()):
                flag = f"--sentence {','.join(self.sentence)}"
                raise InputError(f"{first.source}: add {flag}, as in training")
        if reading.columns:
            return listed(reading.columns)
        if len(self.columns) == len(first.columns) == 1 and not first.has(name := self.columns[0]):
            if not name.isdecimal():
                warnings.warn(
                    f"the model was trained on the column {name!r}, and here reads the words",
                    stacklevel=1,
                )
            return list(first.columns)
        return _required(first, "--columns", self.columns, self.widths[: 1 if labelled else 2])

    def labels_in(self, first: Sentence, reading: Reading) -> list[str]:
        return listed(reading.labels) or _required(first, "--labels", self.labels, self.widths[:1])

    def announce(self, first: Sentence, selection: Selection, reading: Reading) -> None:
        """The command line does not show what the model chose."""
        flags = []
        if self.columns and not reading.columns and first.has(self.columns[0]):
            flags.append(f"--columns {','.join(selection.inputs)}")
        if self.labels and selection.labels and not reading.labels:
            flags.append(f"--labels {','.join(selection.labels)}")
        if flags:
            word = f"the first word is {first.column(selection.inputs[0])[0]!r:.60}"
            say(f"Reading {first.source} with {' '.join(flags)}, as in training; {word}")

    def names_of_labels(self, reading: GoldReading) -> Sequence[str]:
        return listed(reading.label_names) or self.label_names


UNTRAINED = SavedColumns()


def _required(first: Sentence, flag: str, names: Sequence[str], widths: Sequence[str]) -> list[str]:
    if not all(map(first.has, names)):
        raise InputError(
            f"{first.place()}: the model was trained with {flag} {','.join(names)}, but the "
            f"columns here are {', '.join(first.names()):.200}; say which to use with {flag}"
        )
    width = len(first.columns)
    if names and widths and isinstance(first, ColumnSentence) and str(width) not in widths:
        raise InputError(
            f"{first.place()}: {count_of(width)}, but the model was trained with {flag} "
            f"{','.join(names)} on a file of {widths[0]}; say which to use with {flag}"
        )
    # In a table headed 0,1,2, the name "1" would be taken for the number of the first column.
    numbers = {name: str(number) for number, name in enumerate(first.names(), 1)}
    return [numbers.get(name, name) for name in names]
