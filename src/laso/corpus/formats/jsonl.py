"""JSON Lines: an object a sentence, with lists of tokens and tags, or with a text and spans."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from laso._errors import InputError
from laso._files import lines_of
from laso.corpus.formats.passages import Passage, as_spans, is_spans, text_of
from laso.corpus.sentence import (
    TAG_NAMES,
    WORD_NAMES,
    LabelColumn,
    Labelled,
    Sentence,
    as_columns,
    first_named,
    refuse_cells,
)
from laso.corpus.text import Tokenizer, locate, tokenize, words_of

TEXT_NAMES = ("text", "sentence", "content", "data")
_UNFIT_IN_TEXT = re.compile(r"\A\s")
_SCALARS = {str, int, type(None)}


@dataclass(slots=True)
class Record(Sentence):
    fields: dict[str, Any]

    def column(self, name: str) -> list[Any]:
        values = Sentence.column(self, name)
        if len(values) != self.size:
            raise InputError(f"{self.place()}: {self.size} tokens, but {len(values)} in {name!r}")
        if (kinds := set(map(type, values))) <= {str}:
            return values
        if not kinds <= _SCALARS:
            odd = next(value for value in values if type(value) not in _SCALARS)
            raise InputError(
                f"{self.place()}: {name!r} holds {dump(odd).strip():.60}, not a string"
            )
        return [None if value is None else str(value) for value in values]

    def note(self, name: str) -> str | None:
        return str(self.fields[name]) if name in self.fields else None

    def with_layers(self, layers: list[LabelColumn], notes: dict[str, Any]) -> str:
        return dump(self.fields | as_columns(layers) | notes)


def read(
    name: str, pieces: Iterable[str], word_key: str | None, tokenizer: Tokenizer | None
) -> Iterator[Sentence]:
    """`word_key` names the tokens or the text, if they have none of the usual names."""
    keys: list[str] = []
    for number, line in enumerate(lines_of(pieces), 1):
        if not line or line.isspace():
            continue
        try:
            fields = _parse(line)
            if keys != list(fields):
                keys = list(fields)
                words = word_key if word_key in fields else first_named(keys, WORD_NAMES)
                text = first_named(keys, TEXT_NAMES)
            sentence = _sentence(name, number, fields, words, text, tokenizer)
        except ValueError as error:
            raise InputError(f"{name}, line {number}: {error}") from None
        yield sentence


def write(items: Iterable[Labelled]) -> Iterator[str]:
    for item in items:
        if item.sentence.size:
            yield dump(item.table() | item.notes)


def write_with_spans(items: Iterable[Labelled]) -> Iterator[str]:
    """The tokens stay beside the text, so that reading it back needs no tokenizer."""
    for item in items:
        if item.sentence.size:
            refuse_cells(item.sentence, item.inputs[:1], _UNFIT_IN_TEXT, "a text")
            text, offsets = text_of(item)
            inputs = item._replace(layers=[]).table()
            layers = [
                each._replace(name=each.name.replace("tags", "spans")) for each in item.layers
            ]
            yield dump({"text": text} | inputs | as_spans(layers, text, offsets) | item.notes)


def dump(fields: object) -> str:
    return json.dumps(fields, ensure_ascii=False) + "\n"


def _parse(line: str) -> dict[str, Any]:
    try:
        fields = json.loads(line)
    except RecursionError:
        raise InputError("its JSON is nested too deeply") from None
    except json.JSONDecodeError as error:
        if line.strip() not in ("[", "{", "[{"):
            raise InputError(f"not JSON ({error.msg}: character {error.colno})") from None
        fields = None
    if not isinstance(fields, dict):
        raise InputError("JSON Lines has a whole object on each line, as `jq -c '.[]'` writes")
    return fields


def _sentence(
    name: str,
    number: int,
    fields: dict[str, Any],
    words_key: str | None,
    text_key: str | None,
    tokenizer: Tokenizer | None,
) -> Sentence:
    lists = {key: value for key, value in fields.items() if isinstance(value, list)}
    tokens, text = fields.get(words_key or ""), fields.get(text_key or "")
    if isinstance(tokens, str):
        tokens, text = None, tokens
    if not isinstance(tokens, list) and not isinstance(text, str):
        raise InputError('no list of "tokens" and no "text"; name that field with --columns')
    described = bool(tokens) and all(isinstance(token, dict) for token in tokens or ())
    spans = {key: value for key, value in lists.items() if key != words_key and is_spans(value)}
    by_offsets = described or (spans and first_named(lists, TAG_NAMES) in (None, *spans))
    if isinstance(tokens, list) and not (isinstance(text, str) and by_offsets):
        return Record(name, number, len(tokens), lists, fields)
    assert isinstance(text, str)
    if described:
        tokens = [(token.get("start"), token.get("end")) for token in tokens or ()]
    offsets = locate(text, tokens) if isinstance(tokens, list) else tokenize(text, tokenizer)
    beside = {
        key: value
        for key, value in lists.items()
        if tokens and len(value) == len(offsets) and set(map(type, value)) == {str}
    }
    columns = {words_key or "tokens": words_of(text, offsets)}
    return Passage(
        name, number, len(offsets), columns | beside | columns, fields, text, offsets, spans
    )
