"""CoNLL-U, the format of Universal Dependencies. Only its words count as tokens."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from laso._errors import InputError
from laso.corpus.formats.conll import count_of, paragraphs, split_evenly
from laso.corpus.schemes import OUTSIDE, split_tag
from laso.corpus.sentence import (
    TAG_NAMES,
    LabelColumn,
    Labelled,
    Roles,
    Sentence,
    as_cells,
    as_columns,
    as_comments,
    first_named,
    plain_name,
    refuse_cells,
)

FIELDS = ("id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc")
ATTRIBUTE = "misc."  # the column "misc.NER" holds the values of NER=... in MISC

_BLANK = "_"
_OTHER_ID = re.compile(r"\d+[-.]\d+")  # a multiword token, or an empty node
_UNFIT = re.compile(r"\A(\Z| )|[\t\n\r]| \Z")
_UNFIT_IN_MISC = re.compile(rf"{_UNFIT.pattern}|\|")
_HOMES = {"tokens": "form", "pos": "upos"}


@dataclass(slots=True)
class TreebankSentence(Sentence):
    lines: list[str]
    words: list[int]  # which of the lines are words

    def line_of(self, row: int) -> int:
        return self.line + (self.words[row] if self.words else 0)

    def find(self, key: str) -> str:
        if not key.lower().startswith(ATTRIBUTE):
            return Sentence.find(self, key)
        key = key[len(ATTRIBUTE) :]
        return ATTRIBUTE + (self._spelling(key) or key)

    def has(self, name: str) -> bool:
        return name.startswith(ATTRIBUTE) or Sentence.has(self, name)

    def shows(self, name: str) -> bool:
        if name.lower().startswith(ATTRIBUTE):
            return self._spelling(name[len(ATTRIBUTE) :]) is not None
        return Sentence.shows(self, name)

    def column(self, name: str) -> list[Any]:
        if name in self.columns or not name.startswith(ATTRIBUTE):
            return Sentence.column(self, name)
        key = self.find(name).removeprefix(ATTRIBUTE)
        return [_attributes(misc).get(key, OUTSIDE) for misc in self.columns["misc"]]

    def roles(self) -> Roles:
        tagged = (name for name in ("upos", "xpos") if set(self.columns[name]) != {_BLANK})
        pos = next(tagged, None)
        found = {k: v for misc in self.columns["misc"] for k, v in _attributes(misc).items()}
        keys = [key for key, value in found.items() if value == _BLANK or split_tag(value)]
        tags = first_named(keys, (*TAG_NAMES, "name"))
        further = [ATTRIBUTE + key for key in found if re.fullmatch(r"Column\d+", key)]
        inputs = ["form", pos, *further] if pos else ["form"]
        return Roles(inputs, pos, tags and ATTRIBUTE + tags)

    def for_labels(self, spans: Iterable[str]) -> Sentence:
        known = {n: [None if v == _BLANK else v for v in self.column(n)] for n in spans}
        return replace(self, columns=self.columns | known)

    def comments(self) -> list[str]:
        return [line for line in self.lines if line.startswith("#")]

    def with_layers(self, layers: list[LabelColumn], notes: dict[str, Any]) -> str:
        lines = self.lines.copy()
        if self.size:
            filled = _fill(self, self.columns, layers)
            for index, line in zip(self.words, filled, strict=True):
                lines[index] = line
            first = next(i for i, line in enumerate(lines) if line and not line.startswith("#"))
            lines[first] = as_comments(notes) + lines[first]
        return "\n".join(lines) + ("\n\n" if any(lines) else "\n")

    def _spelling(self, key: str) -> str | None:
        """How this sentence writes the name of an attribute, if it has it."""
        keys = list(_attributes("|".join(dict.fromkeys(self.columns["misc"]))))
        return key if key in keys else first_named(keys, [plain_name(key)])


def read(name: str, pieces: Iterable[str]) -> Iterator[Sentence]:
    for first, text, _ in paragraphs(name, pieces):
        lines, words = text.split("\n"), []
        for index, line in enumerate(lines):
            key = line.partition("\t")[0]
            if key.isdecimal():
                words.append(index)
            elif line and not line.startswith("#") and not _OTHER_ID.fullmatch(key):
                raise _fault(f"{name}, line {first + index}", line)
        columns = split_evenly("\n".join([lines[index] for index in words]), "\t", len(FIELDS))
        if columns is None:
            rows = [_cells(f"{name}, line {first + index}", lines[index]) for index in words]
            columns = list(map(list, zip(*rows, strict=True)))
        named = dict(zip(FIELDS, columns, strict=False))
        sentence = TreebankSentence(name, first, len(words), named, lines, words)
        if "1" in (ids := named.get("id", []))[1:]:
            raise InputError(f"{sentence.place(ids.index('1', 1))}: no blank line before word 1")
        yield sentence


def write(items: Iterable[Labelled]) -> Iterator[str]:
    for item in items:
        if size := item.sentence.size:
            blank = dict.fromkeys(FIELDS, [_BLANK] * size)
            blank["id"] = list(map(str, range(1, size + 1)))
            given = Labelled(item.sentence, item.inputs, [], {}).table()
            layers = [
                LabelColumn(name, values, name not in _HOMES) for name, values in given.items()
            ]
            comments = "".join(f"{line}\n" for line in item.sentence.comments())
            body = "\n".join(_fill(item.sentence, blank, layers + item.layers))
            yield f"{comments}{as_comments(item.notes)}{body}\n\n"


def _fill(
    sentence: Sentence, columns: dict[str, list[str]], layers: list[LabelColumn]
) -> Iterator[str]:
    """The words' lines. Labels with no field of their own become attributes in MISC."""
    columns = {name: columns[name] for name in FIELDS}
    kinds, homes = {layer.name: layer.spans for layer in layers}, _HOMES.copy()
    if kinds.get("tags") is False:
        homes["tags"] = "xpos" if "pos" in kinds else "upos"
    for name, values in as_columns(layers).items():
        cells, home = as_cells(values), homes.get(name, name)
        refuse_cells(sentence, [cells], _UNFIT if home in FIELDS else _UNFIT_IN_MISC, "CoNLL-U")
        if home in FIELDS:
            columns[home] = cells
            continue
        if name.startswith(ATTRIBUTE) and isinstance(sentence, TreebankSentence):
            name = sentence.find(name)
        key = name.removeprefix(ATTRIBUTE) if name.startswith(ATTRIBUTE) else name.capitalize()
        pairs = zip(columns["misc"], cells, strict=True)
        columns["misc"] = [_with_attribute(misc, key, cell) for misc, cell in pairs]
    return map("\t".join, zip(*columns.values(), strict=True))


def _attributes(misc: str) -> dict[str, str]:
    return {key: value for key, _, value in (item.partition("=") for item in misc.split("|"))}


def _with_attribute(misc: str, key: str, value: str) -> str:
    kept = [item for item in misc.split("|") if item != _BLANK and not item.startswith(f"{key}=")]
    return "|".join([*kept, f"{key}={value}"])


def _cells(place: str, line: str) -> list[str]:
    cells = [cell.strip(" ") or _BLANK for cell in line.split("\t")]
    if len(cells) != len(FIELDS):
        raise _fault(place, line)
    return cells


def _fault(place: str, line: str) -> InputError:
    if (width := line.count("\t") + 1) != len(FIELDS):
        return InputError(f"{place}: {count_of(width)} between tabs, but CoNLL-U has 10")
    return InputError(f"{place}: a line of CoNLL-U starts with an ID such as 3, 3-4 or 3.1")
