"""Cuts a text into the pieces that are tagged. Saved models depend on every choice here.

A piece is a grapheme, or a run of digits, or a run of the letters of a script that puts spaces
between its words. So English has about one piece to a word, and Chinese one to a character.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from laso._features.source import text_of
from laso._features.templates import character_tables
from laso._features.typography import folded
from laso._unicode import pattern

Numbers: TypeAlias = NDArray[np.int64]
Flags: TypeAlias = NDArray[np.bool_]
Codes: TypeAlias = NDArray[np.uint32]

# What comes before a piece.
NOTHING, SPACE, BLANK_LINE = range(3)

# A character's class has its kind in the low bits: one of these, or the script of a letter.
_WHITE, _HIDDEN, SIGN, _DIGIT = 1, 2, 3, ord("0")
KIND = (1 << 18) - 1
_PROPERTIES = {
    (_EXTENDS := 1 << 18): r"[\p{GCB=Extend}\p{GCB=ZWJ}\p{GCB=SpacingMark}\p{GCB=V}\p{GCB=T}]",
    (_LEADS := 1 << 19): r"[\p{GCB=Prepend}\p{GCB=L}]",
    (_LINKS := 1 << 20): r"[\u200d\u094d\u09cd\u0acd\u0b4d\u0c4d\u0d4d\u1039\u17d2]",
    (_HALF_FLAG := 1 << 21): r"\p{Regional_Indicator}",
    (WIDE := 1 << 22): r"(?![\p{Hangul}\p{So}])[\p{EA=W}\p{EA=F}\p{EA=H}]",
    (STOPS := 1 << 23): r"[\p{Sentence_Terminal}\u2026]",
}
_IS_WHITE = r"[\s\p{Cc}\u200b]"
_IS_HIDDEN = r"[\xad\u200e\u200f\u202a-\u202e\u2060\u2066-\u2069\ufeff]"
_ALWAYS_UNSPACED = [ord("字"), ord("あ")]
_SPLIT_SHARE = 0.4  # of a script's tokens; far fewer will do in a text of few spaces

# Filled as characters are met. A character's plain form saves most texts a slow normalisation.
_classes, _plain = np.zeros((2, 0x110000), np.uint32)


class Pieces(NamedTuple):
    codes: Codes  # each piece in a normal form, and a NUL after it
    edges: Numbers  # where each starts among the codes, and where the last ends
    starts: Numbers  # in the text
    ends: Numbers
    gaps: NDArray[np.uint8]  # before each
    classes: Codes  # of its first character
    unspaced: Flags  # whether it is a letter of a script without spaces

    @classmethod
    def of(cls, text: str, unspaced_scripts: Sequence[int]) -> Self:
        codes = code_points(text)
        classes = _classes_of(codes)
        places = np.flatnonzero((classes & KIND) > _HIDDEN)
        before = np.zeros(len(codes) + 1, np.int32)  # how much white space
        is_white = (classes & KIND) == _WHITE
        np.cumsum(is_white, out=before[1:])
        whites = before[places]
        follows = np.zeros(len(places), bool)
        follows[1:] = whites[1:] == whites[:-1]
        shown, classes = codes[places], classes[places]
        unspaced = np.zeros(len(places), bool)
        for script in (*_ALWAYS_UNSPACED, *unspaced_scripts):
            unspaced |= (classes & KIND) == script
        opens = ~_continues(classes, follows, unspaced)
        firsts = np.flatnonzero(opens)
        starts, ends = places[firsts], np.append(places[firsts[1:] - 1], places[-1:]) + 1

        spread = np.zeros(len(places) + len(firsts), np.uint32)
        spread[np.arange(-1, len(places) - 1) + opens.cumsum()] = shown
        if shown.max(initial=0) >= 0x80:
            spread = code_points(folded(text_of(_plain.take(spread))))
        edges = np.append(0, np.flatnonzero(spread == 0) + 1)

        classes, gaps = classes[firsts], (~follows[firsts]).astype(np.uint8)
        breaks = np.flatnonzero(codes == ord("\n"))
        lines = np.bincount(starts.searchsorted(breaks), minlength=len(starts) + 1)[:-1]
        if unspaced_scripts:  # lines of such text are wrapped anywhere
            wide = (classes & WIDE) > 0
            gaps[(lines == 1) & (wide | np.roll(wide, 1))] = NOTHING
        gaps[lines > 1] = gaps[:1] = BLANK_LINE
        return cls(spread, edges, starts, ends, gaps, classes, unspaced[firsts])

    def initials(self) -> Codes:
        return self.codes[self.edges[:-1]]


def unspaced_scripts(text: str, starts: Numbers) -> list[int]:
    """The scripts whose letters often have no space between them where these tokens start."""
    kinds = _classes_of(code_points(text)) & KIND
    inner = np.append(False, (kinds[1:] == kinds[:-1]) & (kinds[1:] > _DIGIT))
    scripts, splits = np.unique(kinds[starts[inner[starts]]], return_counts=True)
    share = _SPLIT_SHARE if splits.sum() < _SPLIT_SHARE / 2 * len(starts) else _SPLIT_SHARE / 10
    often = splits > share * np.bincount(kinds[starts])[scripts]
    return list(map(int, scripts[often]))


def code_points(text: str) -> Codes:
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.uint32)


def ranges(starts: Numbers, sizes: Numbers) -> Numbers:
    """The numbers of all these ranges, one range after another."""
    found: Numbers = np.repeat(starts - (sizes.cumsum() - sizes), sizes)
    return found + np.arange(len(found))


def _continues(classes: Codes, follows: Flags, unspaced: Flags) -> Flags:
    """Whether each character is in the piece of the one before, which it `follows` or not."""
    kinds, joins = classes & KIND, np.zeros(len(classes), bool)
    if np.any(classes & (_EXTENDS | _LEADS | _HALF_FLAG)):
        numbers = np.arange(len(classes))
        joins = ((classes & _EXTENDS) > 0) & follows
        kinds = kinds[np.maximum.accumulate(np.where(joins, 0, numbers))]  # a mark has its base's
        joins[1:] |= (classes[:-1] & _LEADS) > 0
        joins[1:] |= ((classes[:-1] & _LINKS) > 0) & (kinds[1:] == kinds[:-1])
        halves = (classes & _HALF_FLAG) > 0
        goes_on = halves & np.roll(halves, 1) & follows
        joins |= (numbers - np.maximum.accumulate(np.where(goes_on, 0, numbers))) % 2 == 1
    joins[1:] |= (kinds[1:] == kinds[:-1]) & (kinds[1:] != SIGN) & ~unspaced[1:]
    return joins & follows


def _classes_of(codes: Codes) -> Codes:
    classes = _classes.take(codes)
    if not classes.all():
        for code in np.unique(codes[classes == 0]).tolist():
            plain = folded(chr(code))
            _plain[code] = ord(plain) if len(plain) == 1 else code
            _classes[code] = _class_of(chr(code))
        classes = _classes.take(codes)
    return classes


def _class_of(character: str) -> int:
    if pattern(_IS_WHITE).match(character):
        return _WHITE
    if pattern(_IS_HIDDEN).match(character):
        return _HIDDEN
    kind = _DIGIT if character.isdecimal() else SIGN
    if character.isalpha() and folded(character)[0].isalpha():
        script = int(character_tables()[2].take(ord(character), mode="clip"))
        kind = ord("x") if chr(script) in "Xc" else script
    return kind + sum(bit for bit, own in _PROPERTIES.items() if pattern(own).match(character))
