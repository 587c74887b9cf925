"""Word lists and word clusters from users' files. Each becomes one more column of the input."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Self
from unicodedata import normalize

from laso._errors import InputError
from laso._files import PathLike, read_lines
from laso.corpus.formats.conll import split_fields

_UNLISTED = "-"
_nfc = partial(normalize, "NFC")


@dataclass(frozen=True)
class Lexicon:
    word_lists: list[list[str]] = field(default_factory=list)  # entries, in lower case
    clusters: dict[str, str] = field(default_factory=dict)

    @classmethod
    def read(cls, word_lists: Iterable[PathLike], clusters: PathLike | None, encoding: str) -> Self:
        lists = [_read_word_list(path, encoding) for path in word_lists]
        return cls(lists, {} if clusters is None else _read_clusters(clusters, encoding))

    @cached_property
    def columns(self) -> list[str]:
        lists = [f"list{number}" for number in range(1, len(self.word_lists) + 1)]
        return [*lists, "cluster"] if self.clusters else lists

    def annotate(self, fields: list[str], width: int, lengths: Iterable[int]) -> list[str]:
        """Add this lexicon's columns to tokens of `width` fields each."""
        words = list(map(_nfc, fields[::width]))
        lower = list(map(str.lower, words))
        columns = [fields[column::width] for column in range(width)]
        columns += [_mark_entries(lower, lengths, phrases) for phrases in self._phrases]
        if self.clusters:
            find = self.clusters.get
            columns.append(
                [find(w) or find(low, _UNLISTED) for w, low in zip(words, lower, strict=True)]
            )
        return [value for row in zip(*columns, strict=True) for value in row]

    @cached_property
    def _phrases(self) -> list[dict[str, bool]]:
        """For each list, whether a phrase is an entry (True) or only the start of one (False)."""
        return [
            {
                entry[: space.start()]: False
                for entry in entries
                for space in re.finditer(" ", entry)
            }
            | dict.fromkeys(entries, True)
            for entries in self.word_lists
        ]


def _mark_entries(
    words: Sequence[str], lengths: Iterable[int], phrases: dict[str, bool]
) -> list[str]:
    """B, I, E or S for each word of the longest entries, taken from left to right."""
    marks, start, sentence_end = [_UNLISTED] * len(words), 0, 0
    for length in lengths:
        sentence_end += int(length)
        while start < sentence_end:
            phrase, size = words[start], 0
            for end in range(start + 1, sentence_end + 1):
                if phrase not in phrases:
                    break
                size = end - start if phrases[phrase] else size
                phrase = f"{phrase} {words[end]}" if end < sentence_end else phrase
            if size:
                marks[start : start + size] = "S" if size == 1 else f"B{'I' * (size - 2)}E"
            start += size or 1
    return marks


def _read_word_list(path: PathLike, encoding: str) -> list[str]:
    lines = read_lines(path, encoding)
    entries = {" ".join(split_fields(_nfc(line).lower().replace("\t", " "))) for line in lines}
    if not (entries := entries - {""}):
        raise InputError(f"{path} holds no entries")
    return sorted(entries)


def _read_clusters(path: PathLike, encoding: str) -> dict[str, str]:
    """Lines of "word cluster", or of "bits word [count]" as Brown clustering writes them."""
    rows = {
        n: row
        for n, line in enumerate(read_lines(path, encoding), 1)
        if (row := split_fields(_nfc(line)))
    }
    if not rows:
        raise InputError(f"{path} holds no clusters")
    brown = all(not row[0].strip("01") for row in rows.values())
    for number, row in rows.items():
        if len(row) != 2 and not (brown and len(row) == 3):
            raise InputError(f"{path}, line {number}: expected 'word cluster' or 'bits word count'")
    return {row[brown]: row[not brown] for row in rows.values()}
