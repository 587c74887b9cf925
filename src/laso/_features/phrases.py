"""Phrases that must get a label, and where they stand in tokens or in a text.

Both sides are compared as pieces: runs of letters and digits, and single other characters. So
"U.S." matches whether it is one token or four.
"""

import os
import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from copy import copy
from itertools import accumulate, chain, pairwise
from operator import itemgetter
from typing import Any, TypeAlias, TypeVar

import numpy as np

from laso._errors import InputError, InputTypeError, option
from laso._features.lexicon import check_size, entries_in, entries_of, index_of
from laso._features.phrase_screen import PhraseScreen
from laso._features.source import PackedBatch, text_of
from laso._features.typography import folded
from laso._files import PathLike
from laso._unicode import pattern
from laso.corpus.schemes import OUTSIDE
from laso.corpus.text import Offsets, Segment, capped, words_of

T = TypeVar("T")
Always: TypeAlias = Mapping[str, PathLike | Collection[str]]
Splitter: TypeAlias = Callable[[list[str]], Iterable[tuple[str, list[str]]]]

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\u30fc\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
_LETTERS = rf"(?V1)[\p{{L}}\p{{N}}\p{{M}}--[{_UNSPACED}]]+"
_PIECE = rf"(?V1)({_LETTERS[5:]}|[^\s\0\p{{Cf}}]\p{{M}}*)"
# The same pieces in under half the time, for a text with no combining mark and no unspaced script.
_LATIN_PIECE = re.compile(r"([^\W_]+|[^\s\0\xad])")
_NOT_LATIN = re.compile("[^\0-\u02ff\u2010-\u2027]")
_REMEMBERED = 1 << 18  # words


def lists_of(always: Always, encoding: str = "utf-8") -> dict[str, Collection[Any]]:
    """With the files read. The other lists are the caller's own, and not yet checked."""
    if not isinstance(always, Mapping):
        raise InputTypeError(f"always must be a dict from labels to phrases, not {always!r:.60}")
    lists: dict[str, Collection[Any]] = {}
    for label, given in always.items():
        if not _is_type(label):
            raise InputError(f"{option('always')}: {label!r:.60} cannot be a type of span")
        if isinstance(given, str | os.PathLike):
            given = entries_of(given, encoding, f"{{{label!r}: [{str(given)!r:.40}, ...]}}")
        if isinstance(given, bytes) or not isinstance(given, Collection):
            raise InputTypeError(f"the phrases of {label} must be a list or a file's name")
        lists[label] = given if isinstance(given, list | tuple | set | frozenset) else list(given)
    return lists


def _is_type(label: object) -> bool:
    if not isinstance(label, str) or label.strip() in ("", OUTSIDE) or not label.isprintable():
        return False
    return "|" not in label  # which parts the tags of nested spans


def spelled(text: str) -> str:
    """Its pieces, with a space between each two."""
    plain = text.isascii() and text.replace(" ", "").isalnum()
    return " ".join(text.split() if plain else pattern(_PIECE).findall(folded(text)))


class _Memo(dict[str, T]):
    """Answers for words, quicker than `lru_cache` gives them."""

    def __init__(self, answer: Callable[[str], T]) -> None:
        self._answer = answer

    def __missing__(self, word: str) -> T:
        if len(self) >= _REMEMBERED:
            self.clear()
        found = self[word] = self._answer(word)
        return found


class Phrases:
    """`split` gives phrases with their words as a model has them, such as "de le" for "du"."""

    def __init__(self, lists: Mapping[str, Collection[Any]], split: Splitter) -> None:
        self.lists = {label: copy(own) for label, own in lists.items()}  # a tuple's copy is itself
        self.labels: dict[str, str] = {}  # by spelling
        for label, own in self.lists.items():
            for phrase in own:
                if not isinstance(phrase, str):
                    raise InputTypeError(f"a phrase of {label} is a string, not {phrase!r:.60}")
                if (key := spelled(phrase)) and self.labels.setdefault(key, label) != label:
                    raise InputError(f"{phrase!r:.60} is listed as {self.labels[key]} and {label}")
        check_size(self.labels)
        for phrase, words in split(list(chain.from_iterable(self.lists.values()))):
            if (joined := " ".join(words)) != phrase and (kind := self.labels.get(spelled(phrase))):
                self.labels.setdefault(spelled(joined), kind)
        self.labels.pop("", None)
        index = self._index = index_of(self.labels)
        self._screen = PhraseScreen(index, spelled)
        self._spell = _Memo(spelled).__getitem__
        self._opens = _Memo(lambda word: spelled(word) in index).__getitem__

    def among(self, text: PackedBatch, columns: int) -> list[tuple[int, int, str]]:
        """With their labels. Of those that overlap, the longest is taken, or else the
        first. Each token has so many `columns`."""
        if not (size := int(text.lengths.sum())):
            return []
        ends = np.flatnonzero(text.codes == 0)
        runs = self._screen.runs(text.codes, ends, columns, text.lengths)
        fields, edges = text_of(text.codes), np.append(-1, ends)[::columns]
        places = np.stack([*runs, edges.take(runs[0]) + 1, edges.take(runs[1])]).tolist()
        plain = fields.replace("\0", " ") if columns == 1 else ""  # most are spelled as written
        taken, found, listed = bytearray(size), [], self.labels.get
        for start, end, a, b in zip(*places, strict=True):
            if taken[start] or taken[end - 1]:  # no longer one fits between its ends
                continue
            if kind := listed(plain[a:b]) or self.label_of(fields[a:b].split("\0")[::columns]):
                taken[start:end] = b"\1" * (end - start)
                found.append((start, end, kind))
        return found

    def label_of(self, words: Sequence[str]) -> str | None:
        return self.labels.get(" ".join(map(self._spell, words)))

    def kept_whole(self, text: str, found: Iterable[Segment], *, cuts: bool) -> Iterator[Segment]:
        """A text's sentences, joined where one ends inside a phrase. With `cuts`, the tokens
        that would hide a phrase are cut anew."""
        piece = pattern(_PIECE) if _NOT_LATIN.search(text) else _LATIN_PIECE
        segments, parts = list(found), piece.split(text)
        pieces = parts[1::2]
        places = list(entries_in(pieces, [len(pieces)], self._index, self._opens, self._spell))
        if not places or not segments:
            yield from segments
            return
        edges = list(accumulate(map(len, parts)))  # each piece's start, and its end
        words = list(chain.from_iterable(own.words for own in segments))
        offsets = list(chain.from_iterable(own.offsets for own in segments))
        starts, firsts = [own.offsets[0][0] for own in segments], list(map(itemgetter(0), offsets))
        inner, changes = set[int](), dict[int, tuple[int, Offsets]]()
        for a, b, key in places:
            start, end = edges[2 * a], edges[2 * b - 1]
            first = bisect_left(firsts, firsts[max(bisect_right(firsts, start) - 1, 0)])
            last = bisect_left(firsts, end, first)
            if first == last or _parted(text[start:end]):
                continue
            if (own := " ".join(map(self._spell, words[first:last]))) != key:
                around = offsets[first][0], offsets[last - 1][1]
                if around != (start, end) or own not in self.labels:
                    plain = list(pairwise(edges[2 * a : 2 * b]))[::2]
                    if not (cuts and (new := _cut(text, plain, *around, last - first))):
                        continue
                    changes[first] = last, new
            if last - first > 1:
                inner.update(starts[bisect_right(starts, start) : bisect_left(starts, end)])
        yield from (
            _changed(text, Segment(words, offsets), changes, sorted(set(starts) - inner))
            if inner or changes
            else segments
        )


def _changed(
    text: str, old: Segment, changes: dict[int, tuple[int, Offsets]], starts: list[int]
) -> Iterator[Segment]:
    """`changes` has, for a first token, the end of those to replace and the new ones."""
    words, offsets, free = list[str](), Offsets(), 0
    for first, (last, new) in sorted(changes.items()):
        if first >= free:
            words += old.words[free:first] + words_of(text, new)
            offsets += old.offsets[free:first] + new
            free = last
    words += old.words[free:]
    offsets += old.offsets[free:]
    rows = [bisect_left(offsets, (start,)) for start in starts]
    for first, last in pairwise([*capped([*rows, len(words)]), len(words)]):
        yield Segment(words[first:last], offsets[first:last])


def _parted(text: str) -> bool:
    """A phrase does not run on from a heading, or from the paragraph before."""
    return "\n" in text and any(not line.strip() for line in text.split("\n"))


def _cut(text: str, pieces: Offsets, left: int, right: int, tokens: int) -> Offsets | None:
    """New tokens for the text from `left` to `right`, or None if the phrase is part of a word.

    So "Plan B" loses the stop of "B.", and a Chinese name is cut from the next word.
    """
    start, end = pieces[0][0], pieces[-1][1]
    if left > start or right < end:  # the tokenizer leaves some of it out
        return None
    rest = text[left:start] + text[end:right]
    if pattern(_LETTERS).search(rest) or (tokens == 1 and any(map(str.isalnum, rest))):
        return None
    return [(a, b) for a, b in [(left, start), *pieces, (end, right)] if text[a:b].strip()]
