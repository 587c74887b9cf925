"""Spans, and the schemes that write them as one tag a token."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from laso._errors import InputError

OUTSIDE = "O"

# The prefixes of a span's first, middle and last token, and of a span of one token.
PREFIXES = {
    "bio": "BIIB",
    "bioes": "BIES",
    "bilou": "BILU",
    "ioe": "IIEE",
    "io": "IIII",
    "iob1": "IIII",  # but B where a span touches another of its kind
}
_SYNONYMS = {"L": "E", "U": "S"}


class Span(NamedTuple):
    start: int
    end: int  # one past the last token
    kind: str


@lru_cache(maxsize=1 << 14)
def split_tag(tag: object) -> tuple[str, str] | None:
    """("B", "NP") for "B-NP"; None if it is not a span tag."""
    if tag == OUTSIDE:
        return OUTSIDE, ""
    if not isinstance(tag, str):
        return None
    prefix, dash, kind = tag.partition("-")
    if len(prefix) != 1 or prefix not in "BIESLU" or (dash and not kind):
        return None
    return _SYNONYMS.get(prefix, prefix), kind


def join_tag(prefix: str, kind: str) -> str:
    return f"{prefix}-{kind}" if kind else prefix


def read_spans(tags: Iterable[object]) -> list[Span]:
    """Reads any scheme as conlleval does: a tag that cannot continue a span starts one."""
    spans = []
    start, open_kind = 0, None
    for position, tag in enumerate((*tags, OUTSIDE)):
        parts = split_tag(tag)
        if parts is None:
            raise InputError(f"{tag!r} is not a span tag such as B-NP, I-NP or O")
        prefix, kind = parts
        if open_kind is not None and (kind != open_kind or prefix not in "IE"):
            spans.append(Span(start, position, open_kind))
            open_kind = None
        if open_kind is None and prefix != OUTSIDE:
            start, open_kind = position, kind
        if prefix in "ES":
            spans.append(Span(start, position + 1, kind))
            open_kind = None
    return spans


def write_spans(spans: Iterable[Span], length: int, scheme: str) -> list[str]:
    """Tags for spans that are in order and do not overlap."""
    first, middle, last, only = list(PREFIXES[scheme])
    tags, before = [OUTSIDE] * length, None
    for start, end, kind in spans:
        prefixes = [only] if end - start == 1 else [first, *[middle] * (end - start - 2), last]
        if scheme == "iob1" and before == (start, kind):
            prefixes[0] = "B"
        tags[start:end] = [join_tag(prefix, kind) for prefix in prefixes]
        before = end, kind
    return tags


def detect_scheme(sentences: Sequence[Sequence[str]], spans: Sequence[Sequence[Span]]) -> str:
    """The scheme that these tags, whose spans are given, are written in."""
    prefixes = {tag[0] for tag in set().union(*sentences)}
    if prefixes & {"L", "U"}:
        return "bilou"
    if prefixes & {"E", "S"}:
        return "bioes" if prefixes & {"B", "S"} else "ioe"
    openers = [tags[s.start][0] for tags, own in zip(sentences, spans, strict=True) for s in own]
    # A few spans that open with I are slips in BIO data.
    if openers.count("B") >= openers.count("I"):
        return "bio"
    return "iob1" if "B" in prefixes else "io"


def rewrite(tags: Sequence[object], scheme: str) -> list[str]:
    return write_spans(read_spans(tags), len(tags), scheme)
