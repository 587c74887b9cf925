"""Sentences that came as text, whose labels are spans of characters."""

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

from laso._errors import InputError
from laso._files import lines_of
from laso.corpus.schemes import Span, read_spans, write_spans
from laso.corpus.sentence import LabelColumn, Labelled, Roles, Sentence
from laso.corpus.text import (
    Offsets,
    Tokenizer,
    cut_at,
    joined,
    to_characters,
    to_tokens,
    tokenize,
    words_of,
)

_SPAN_KEYS = (
    ("start", "start_offset", "start_char", "begin"),
    ("end", "end_offset", "end_char"),
    ("label", "type", "tag", "entity_group", "entity", "labels"),
)


@dataclass(slots=True)
class Passage(Sentence):
    fields: dict[str, Any]  # of the JSON object that it is written as
    text: str
    offsets: Offsets
    spans: dict[str, list[Any]]  # as they stand in the file

    def names(self) -> list[str]:
        return list(self.columns | self.spans)

    def roles(self) -> Roles:
        roles = Sentence.roles(self)
        further = [name for name in roles.inputs[1:] if name in self.columns]
        return roles._replace(inputs=[next(iter(self.columns)), *further])

    def for_labels(self, spans: Mapping[str, bool]) -> Sentence:
        """Splits a token in which a span starts or ends."""
        for name in spans:
            if name not in self.names():
                raise InputError(f'{self._missing(name)}; a text with no spans needs "{name}": []')
        found = {name: self._checked(name) for name in spans if name in self.spans}
        edges = [edge for own in found.values() for span in own for edge in span[:2]]
        offsets, columns = cut_at(edges, self.offsets), self.columns.copy()
        if len(offsets) > self.size:
            if len(columns) > 1:
                raise InputError(f"{self.place()}: a span starts or ends inside a token")
            columns = {name: words_of(self.text, offsets) for name in columns}
        for name, own in found.items():
            tags: list[Any] = write_spans(to_tokens(own, offsets), len(offsets), "bio")
            if self.fields.get("answer") in ("reject", "ignore"):  # an annotation tool's verdict
                tags = [None] * len(tags)
            columns[name] = tags if spans[name] else [tag and (tag[2:] or tag) for tag in tags]
        return replace(self, size=len(offsets), columns=columns, offsets=offsets)

    def note(self, name: str) -> str | None:
        return str(self.fields[name]) if name in self.fields else None

    def with_layers(self, layers: list[LabelColumn], notes: dict[str, Any]) -> str:
        fields = self.fields | as_spans(layers, self.text, self.offsets) | notes
        return json.dumps(fields, ensure_ascii=False) + "\n"

    def _filled(self) -> list[str]:
        return [name for name, values in (self.columns | self.spans).items() if values]

    def _checked(self, name: str) -> list[Span]:
        spans = set()
        for item in self.spans[name]:
            match _parts(item):
                case [int(start), int(end), str(kind) | [str(kind)], *_] if kind:
                    if start < 0 or end > len(self.text):
                        raise self._fault(item, f"leaves the text of {len(self.text)} characters")
                    if not (covered := self.text[start:end]).strip():
                        raise self._fault(item, "covers no token")
                    if isinstance(item, dict) and item.get("text") not in (None, covered):
                        raise self._fault(item, f"covers {covered!r:.60} instead")
                    spans.add(Span(start, end, kind))
                case _:
                    raise self._fault(item, "is not a start, an end and a label")
        for first, second in pairwise(sorted(spans)):
            if second.start < first.end:
                raise self._fault(list(second), f"overlaps {list(first)}, and a token has one tag")
        return sorted(spans)

    def _fault(self, span: object, what: str) -> InputError:
        return InputError(f"{self.place()}: the span {span!r:.100} {what}")


def read(name: str, pieces: Iterable[str], tokenizer: Tokenizer | None) -> Iterator[Sentence]:
    """Plain text, a passage a line."""
    for number, text in enumerate(lines_of(pieces), 1):
        try:
            offsets = tokenize(text, tokenizer)
        except ValueError as error:
            raise InputError(f"{name}, line {number}: {error}") from None
        columns = {"tokens": words_of(text, offsets)}
        yield Passage(name, number, len(offsets), columns, {"text": text}, text, offsets, {})


def is_spans(values: list[Any]) -> bool:
    return not values or isinstance(values[0], list | dict)


def text_of(item: Labelled) -> tuple[str, Offsets]:
    if isinstance(item.sentence, Passage):
        return item.sentence.text, item.sentence.offsets
    return joined(item.inputs[0])


def as_spans(layers: Iterable[LabelColumn], text: str, offsets: Offsets) -> dict[str, Any]:
    return {layer.name: spans_of(layer, text, offsets) for layer in layers}


def carry_over(layer: LabelColumn, source: Passage, target: Passage) -> LabelColumn:
    """The labels of a passage, on the same text split into more tokens."""
    spans = to_tokens(to_characters(_token_spans(layer), source.offsets), target.offsets)
    tags = write_spans(spans, target.size, "bio")
    return layer._replace(labels=tags if layer.spans else [tag[2:] for tag in tags])


def spans_of(layer: LabelColumn, text: str, offsets: Offsets) -> list[dict[str, Any]]:
    """Each span as a JSON object. A plain label is a span of one token."""
    spans, described = _token_spans(layer), []
    for span, (start, end, kind) in zip(spans, to_characters(spans, offsets), strict=True):
        described.append({"start": start, "end": end, "label": kind, "text": text[start:end]})
        if layer.confidence is not None:
            described[-1]["confidence"] = min(layer.confidence[span.start : span.end])
    return described


def _token_spans(layer: LabelColumn) -> list[Span]:
    if None in layer.labels:
        raise InputError("spans of characters cannot show that a label is unknown; --to jsonl can")
    if layer.spans:
        return read_spans(layer.labels)
    return [Span(row, row + 1, label) for row, label in enumerate(layer.labels)]


def _parts(span: object) -> object:
    if isinstance(span, dict):
        span = [next((span[key] for key in keys if key in span), None) for keys in _SPAN_KEYS]
    return [*map(_offset, span[:2]), *span[2:]] if isinstance(span, list) else span


def _offset(value: object) -> object:
    """Data frames save whole numbers as 3.0, and some annotation tools as "3"."""
    match value:
        case float() if value.is_integer():
            return int(value)
        case str() if value.isdecimal():
            return int(value)
    return value
