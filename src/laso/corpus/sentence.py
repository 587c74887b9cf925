"""What every reader gives, and what every writer takes."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from laso._errors import InputError

MAX_TOKEN = 100_000  # characters
MAX_SENTENCE = 1_000_000  # tokens
RANK = "predicted_rank"  # the note on each sentence of an n-best list, from 1

# What people call these columns, most telling name first, as `plain_name` writes them.
WORD_NAMES = ("word", "token", "form", "words", "tokens", "wordform")
POS_NAMES = ("pos", "upos", "postag", "postags", "xpos", "partofspeech")
TAG_NAMES = (
    *("tag", "tags", "label", "labels", "ner", "nertag", "nertags", "ne", "entity", "entities"),
    *("spans", "chunk", "chunktag", "chunktags", "iob", "bio", "gold"),
)


class Roles(NamedTuple):
    """The columns to use where the user names none. `inputs` may run on into the labels."""

    inputs: list[str]
    pos: str | None
    tags: str | None


class LabelColumn(NamedTuple):
    """A label for each token, to be written out. None is a label that is not known."""

    name: str
    labels: list[Any]
    spans: bool  # as opposed to plain labels
    confidence: list[float] | None = None


@dataclass(slots=True)
class Sentence:
    """Columns by name, of `size` values each. With no tokens, it only carries other lines."""

    source: str
    line: int
    size: int
    columns: dict[str, list[Any]]

    def line_of(self, row: int) -> int:
        return self.line

    def place(self, row: int = 0) -> str:
        return f"{self.source}, line {self.line_of(row)}"

    def names(self) -> list[str]:
        return list(self.columns)

    def find(self, key: str) -> str:
        """The column that a name stands for, or a number from 1, or from -1 for the last."""
        names = self.names()
        if re.fullmatch(r"-?[1-9]\d{0,8}", key) and abs(number := int(key)) <= len(names):
            return names[number - 1 if number > 0 else number]
        if found := key if key in names else first_named(names, [plain_name(key)]):
            return found
        raise self._missing(key)

    def has(self, name: str) -> bool:
        """By name only: the number of a column means nothing in a file of named ones."""
        return first_named(self.names(), [plain_name(name)]) is not None

    def shows(self, name: str) -> bool:
        """Whether this sentence's own text has anything in that column."""
        return first_named(self._filled(), [plain_name(name)]) is not None

    def column(self, name: str) -> list[Any]:
        if name not in self.columns:
            raise self._missing(name)
        return self.columns[name]

    def roles(self) -> Roles:
        names = self.names()
        word, pos = first_named(names, WORD_NAMES), first_named(names, POS_NAMES)
        further = [name for name in names if re.fullmatch(r"column\d+", name)]
        inputs = [name for name in (word, pos, *further) if name] if word else []
        # Annotation tools write empty lists under the names that a project does not use.
        tags = first_named(self._filled(), TAG_NAMES) or first_named(names, TAG_NAMES)
        return Roles(inputs, pos, tags)

    def for_labels(self, spans: Mapping[str, bool]) -> "Sentence":
        """This sentence, ready to give these label columns, each of span tags or of plain ones."""
        return self

    def comments(self) -> list[str]:
        return []

    def note(self, name: str) -> str | None:
        """A fact about the sentence that `with_layers` wrote."""
        notes = [line.partition(" = ") for line in reversed(self.comments())]
        return next((value for key, _, value in notes if key == f"# {name}"), None)

    def repeated(self, count: int) -> list["Sentence"]:
        """Copies to be written one after another."""
        return [self] * count

    def with_layers(self, layers: list[LabelColumn], notes: dict[str, Any]) -> str:
        """The text that was read, with these labels and these facts about the sentence added."""
        raise NotImplementedError

    def _filled(self) -> list[str]:
        return [name for name, values in self.columns.items() if values]

    def _missing(self, key: str) -> InputError:
        known = ", ".join(self.names())
        return InputError(f"{self.place()}: no column {key!r}; the columns are {known:.200}")


class Labelled(NamedTuple):
    """A sentence on its way out: the columns that a model reads, words first, and its labels."""

    sentence: Sentence
    inputs: list[list[str]]
    layers: list[LabelColumn]
    notes: dict[str, Any]

    def table(self) -> dict[str, list[Any]]:
        """Every column, under a name that the readers know."""
        names = ["tokens", "pos", *(f"column{n}" for n in range(3, len(self.inputs) + 1))]
        return dict(zip(names, self.inputs, strict=False)) | as_columns(self.layers)


def as_columns(layers: Iterable[LabelColumn]) -> dict[str, list[Any]]:
    columns = {}
    for layer in layers:
        columns[layer.name] = layer.labels
        if layer.confidence is not None:
            columns[f"{layer.name}_confidence"] = layer.confidence
    return columns


def as_cells(values: list[Any]) -> list[str]:
    return ["_" if value is None else str(value) for value in values]


def as_comments(notes: dict[str, Any]) -> str:
    return "".join(f"# {name} = {value}\n" for name, value in notes.items())


def refuse_cells(
    sentence: Sentence, columns: Iterable[list[str]], unfit: re.Pattern[str], kind: str
) -> None:
    """Refuse to write what would be read back as something else."""
    for cells in columns:
        for row, cell in enumerate(cells):
            if not cell.isalnum() and unfit.search(cell):
                raise InputError(
                    f"{sentence.place(row)}: {kind} cannot hold {cell!r:.60}; --to jsonl can"
                )


def plain_name(name: str) -> str:
    return re.sub(r"[\W_]", "", name).casefold()


def first_named(names: Iterable[str], wanted: Iterable[str]) -> str | None:
    plain = {plain_name(name): name for name in reversed(list(names))}
    return next((plain[name] for name in wanted if name in plain), None)
