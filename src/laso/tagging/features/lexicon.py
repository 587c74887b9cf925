"""Word lists and word clusters from files or collections. Each becomes a column of input."""

import errno
import os
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Self, TypeAlias

from laso._errors import InputError, InputTypeError, on_command_line
from laso._files import PathLike, read_lines
from laso.corpus.formats.conll import split_fields
from laso.tagging.features.source import composed

_UNLISTED = "-"

WordList: TypeAlias = PathLike | Collection[str] | Collection[Sequence[str]]
Clusters: TypeAlias = PathLike | Mapping[str, Any]


class Stored(str):
    """The name of a file that a model was trained with. It carries the contents, even if cloned."""

    contents: Any

    @classmethod
    def of(cls, name: str | None, contents: Any) -> Any:
        """With no name, the contents themselves."""
        if name is None:
            return copy(contents)
        stored = cls(name)
        stored.contents = contents
        return stored


@dataclass(frozen=True)
class Lexicon:
    word_lists: list[list[str]] = field(default_factory=list)  # entries, in lower case
    clusters: dict[str, str] = field(default_factory=dict)

    @classmethod
    def read(cls, word_lists: Iterable[WordList], clusters: Clusters | None, encoding: str) -> Self:
        lists = [_read_word_list(path, encoding) for path in word_lists]
        return cls(lists, {} if clusters is None else _read_clusters(clusters, encoding))

    @cached_property
    def columns(self) -> list[str]:
        lists = [f"list{number}" for number in range(1, len(self.word_lists) + 1)]
        return [*lists, "cluster"] if self.clusters else lists

    def annotate(self, fields: list[str], width: int, lengths: Iterable[int]) -> list[str]:
        """Add this lexicon's columns to tokens of `width` fields each."""
        words = list(map(composed, fields[::width]))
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


def _read_word_list(given: WordList, encoding: str) -> list[str]:
    if isinstance(given, Stored):
        return list(given.contents)
    if isinstance(given, str | os.PathLike):
        if not Path(given).exists():
            hint = (
                on_command_line("No such file") or "No such file (give entries as [['Oslo', ...]])"
            )
            raise FileNotFoundError(errno.ENOENT, hint, str(given))
        name, lines = str(given), read_lines(given, encoding)
    else:
        name, lines = "a word list", map(_entry, given)
    entries = {" ".join(split_fields(composed(line).lower().replace("\t", " "))) for line in lines}
    if not (entries := entries - {""}):
        raise InputError(f"{name} holds no entries")
    return sorted(entries)


def _entry(entry: object) -> str:
    words: Any = entry if isinstance(entry, tuple | list) else [entry]
    if not all(isinstance(word, str) for word in words):
        raise InputTypeError(f"an entry of a word list is a string, not {entry!r:.60}")
    return " ".join(words).strip("\r\n")


def _read_clusters(given: Clusters, encoding: str) -> dict[str, str]:
    if isinstance(given, Stored):
        return dict(given.contents)
    if isinstance(given, str | os.PathLike):
        return _read_cluster_file(given, encoding)
    if not given or not all(
        isinstance(word, str) and "\0" not in str(name) for word, name in given.items()
    ):
        raise InputError("clusters must give at least one word its cluster, and words are strings")
    return {composed(word): str(name) for word, name in given.items()}


def _read_cluster_file(path: PathLike, encoding: str) -> dict[str, str]:
    """Lines of "word cluster", or of "bits word [count]" as Brown clustering writes them."""
    rows = {
        n: row
        for n, line in enumerate(read_lines(path, encoding), 1)
        if (row := split_fields(composed(line)))
    }
    if not rows:
        raise InputError(f"{path} holds no clusters")
    brown = all(not row[0].strip("01") for row in rows.values())
    for number, row in rows.items():
        if len(row) != 2 and not (brown and len(row) == 3):
            raise InputError(f"{path}, line {number}: expected 'word cluster' or 'bits word count'")
    return {row[brown]: row[not brown] for row in rows.values()}
