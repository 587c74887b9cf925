"""CoNLL-U, of Universal Dependencies, and CoNLL-U Plus. Only its words count as tokens."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from laso._errors import InputError
from laso.corpus.formats.conll import paragraphs, split_evenly
from laso.corpus.options import Source
from laso.corpus.schemes import OUTSIDE, split_tag
from laso.corpus.sentence import (
    CHUNK_NAMES,
    TAG_NAMES,
    LabelColumn,
    Labelled,
    Roles,
    Sentence,
    as_cells,
    as_columns,
    as_comments,
    count_of,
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
_DECLARATION = re.compile(r"^# ?global\.columns ?= ?(.*)", re.MULTILINE)
_MAY_BE_EMPTY = ("feats", "deps", "misc")  # there, a blank means "none" and not "unknown"
_HOMES = {"tokens": "form", "pos": "upos"}


@dataclass(slots=True)
class TreebankSentence(Sentence):
    lines: list[str]
    words: list[int]  # which of the lines are words
    after: str  # blank lines

    def line_of(self, row: int) -> int:
        return self.line + (self.words[row] if self.words else 0)

    def characters(self) -> int:
        return sum(map(len, self.lines))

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
        return [_attributes(misc).get(key, OUTSIDE) for misc in self._misc()]

    def roles(self) -> Roles:
        filled = [name for name, cells in self.columns.items() if set(cells) != {_BLANK}]
        pos = first_named(filled, ("upos", "xpos"))
        found = {k: v for misc in self._misc() for k, v in _attributes(misc).items()}
        keys = [key for key, value in found.items() if value == _BLANK or split_tag(value)]
        own = [
            name
            for name in filled
            if name not in FIELDS and any(map(split_tag, self.columns[name]))
        ]
        # CoNLL-U Plus writes its own columns as PROJECT:NAME.
        tagged = {key: ATTRIBUTE + key for key in keys} | {n.rpartition(":")[2]: n for n in own}
        tags, chunks = (
            tagged.get(first_named(tagged, names) or "")
            for names in ((*TAG_NAMES, "name"), CHUNK_NAMES)
        )
        further = [ATTRIBUTE + key for key in found if re.fullmatch(r"Column\d+", key)]
        inputs = ["form", pos, *further] if pos else ["form"]
        return Roles(inputs, pos, tags, chunks)

    def for_labels(self, spans: Iterable[str]) -> Sentence:
        known = {
            name: [None if cell == _BLANK else cell for cell in self.column(name)]
            for name in spans
            if name not in _MAY_BE_EMPTY
        }
        return replace(self, columns=self.columns | known)

    def comments(self) -> list[str]:
        return [line for line in self.lines if line.startswith("#")]

    def with_layers(self, layers: list[LabelColumn], notes: dict[str, Any]) -> str:
        lines = self.lines.copy()
        if self.size:
            fields = {
                name: cells
                for name, cells in self.columns.items()
                if not name.startswith(ATTRIBUTE)
            }
            if "misc" not in fields:
                lines, fields["misc"] = list(map(_with_misc, lines)), self._misc()
            for index, line in zip(self.words, _fill(self, fields, layers), strict=True):
                lines[index] = line
            first = next(i for i, line in enumerate(lines) if line and not line.startswith("#"))
            lines[first] = as_comments(notes) + lines[first]
        return "\n".join(lines) + "\n" + (self.after or "\n" * any(lines))

    def _misc(self) -> list[str]:
        return self.columns.get("misc") or [_BLANK] * self.size

    def _spelling(self, key: str) -> str | None:
        """How this sentence writes the name of an attribute, if it has it."""
        keys = list(_attributes("|".join(dict.fromkeys(self._misc()))))
        return key if key in keys else first_named(keys, [plain_name(key)])


def is_conllu(opening: str, line: str) -> bool:
    if _DECLARATION.search(opening):
        return True
    return line.count("\t") == len(FIELDS) - 1 and bool(re.match(r"(1|1-\d+|0\.1)\t", line))


def read(source: Source) -> Iterator[Sentence]:
    name, fields = source.name, list(FIELDS)
    for first, text, after in paragraphs(source):
        if "global.columns" in text and (declared := _DECLARATION.search(text)):
            fields = declared[1].lower().split()
            if "form" not in fields or len(set(fields)) < len(fields):
                raise InputError(
                    f"{name}, line {first}: global.columns needs FORM, and no name twice"
                )
        lines, words, numbered = text.split("\n"), [], fields[0] == "id"
        for index, line in enumerate(lines):
            key = line.partition("\t")[0]
            if key.isdecimal() if numbered else line and not re.match(r"#[^\t]*$", line):
                words.append(index)
            elif line and not line.startswith("#") and not _OTHER_ID.fullmatch(key):
                raise _fault(f"{name}, line {first + index}", line, len(fields))
        columns = split_evenly("\n".join([lines[index] for index in words]), "\t", len(fields))
        if columns is None:
            rows = [_cells(f"{name}, line {first + i}", lines[i], len(fields)) for i in words]
            columns = list(map(list, zip(*rows, strict=True)))
        named = dict(zip(fields, columns, strict=False))
        sentence = TreebankSentence(name, first, len(words), named, lines, words, after)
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
    columns = columns.copy()
    kinds, homes = {layer.name: layer.spans for layer in layers}, _HOMES.copy()
    if kinds.get("tags") is False:
        homes["tags"] = "xpos" if "pos" in kinds else "upos"
    for name, values in as_columns(layers).items():
        cells, home = as_cells(values), homes.get(name, name)
        refuse_cells(sentence, [cells], _UNFIT if home in columns else _UNFIT_IN_MISC, "CoNLL-U")
        if home in columns:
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


def _with_misc(line: str) -> str:
    if _DECLARATION.match(line):
        return f"{line} MISC"
    return line if not line or line.startswith("#") else f"{line}\t{_BLANK}"


def _cells(place: str, line: str, width: int) -> list[str]:
    cells = [cell.strip(" ") or _BLANK for cell in line.split("\t")]
    if len(cells) != width:
        raise _fault(place, line, width)
    return cells


def _fault(place: str, line: str, width: int) -> InputError:
    if (found := line.count("\t") + 1) != width:
        return InputError(f"{place}: {count_of(found)} between tabs, but CoNLL-U has {width}")
    return InputError(f"{place}: a line of CoNLL-U starts with an ID such as 3, 3-4 or 3.1")
