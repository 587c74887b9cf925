"""Guesses the text of sentences that come only as tokens."""

from collections.abc import Iterator, Sequence
from itertools import chain

from laso._features.typography import folded
from laso._unicode import pattern
from laso.corpus.text import Segment, SplitText, tokenize

# Matches the space between two tokens, written as a tab, where a text would have none.
_CLINGS = r"""(?xV1)
    (?(DEFINE) (?<unspaced>
      [[\p{Han}\p{Hiragana}\p{Katakana}\p{Tibetan}\p{LB=SA}\u3001-\u303f\u30fc]] ))
      (?<=(?&unspaced)) \t | \t (?=(?&unspaced))
    | (?<=[\p{L}\p{M}]') \t (?=\p{L})                        # l' eau
    | (?<=[\p{L}\p{M}]) \t (?= (?:['-]\p{L}+ | n't) (?!\S) )   # dit -il
"""
_HYPHEN = r"(?<=[\p{L}\p{M}])\t(?=-\t\p{L})|(?<=[\p{L}\p{M}]\t-)\t(?=\p{L})"
_HYPHENATED = r"\p{L}-\p{L}"
_PUNCTUATION = r"\t(?=[\p{Pe}\p{Term}%]+(?!\S))|(?<=(?<!\S)[\p{Ps}\xa1\xbf])\t"

_SAMPLE = 5000  # tokens
_JOINED_SHARE = 0.004  # of the tokens: if the rules would miss the start of so many, they are unfit
_CUT_SHARE = 0.05  # the same, if they would cut so many
_LONE_HYPHENS = 5  # for each one inside a token, if hyphens are split off


def guessed_texts(sentences: Sequence[Sequence[str]]) -> list[SplitText] | None:
    """None if the rules would find such tokens in them."""
    step = 1 + sum(map(len, sentences)) // _SAMPLE
    sample = _cleaned(sentences[::step])
    whole = "\n".join(map("\t".join, sample))
    lone = len(pattern(_HYPHEN).findall(whole)) // 2
    splits_hyphens = lone > _LONE_HYPHENS * len(pattern(_HYPHENATED).findall(whole)) + 1
    patterns = [_CLINGS, *[_HYPHEN] * splits_hyphens]
    text, (_, offsets), _ = _spaced(list(chain.from_iterable(sample)), patterns)
    own, ruled = dict(offsets), dict(tokenize(text))
    joined = len(own.keys() - ruled.keys())
    cut = sum(ruled.get(start, end) < end for start, end in offsets)
    if joined <= _JOINED_SHARE * len(own) and cut <= _CUT_SHARE * len(own):
        return None
    return [_spaced(words, [*patterns, _PUNCTUATION]) for words in _cleaned(sentences) if words]


def respaced(texts: Sequence[SplitText]) -> Iterator[SplitText]:
    """The same words in a guessed text, for texts that have a space after every token."""
    spans = [list(dict.fromkeys(each.segment.offsets)) for each in texts]
    tokens = [[each.text[a:b] for a, b in own] for each, own in zip(texts, spans, strict=True)]
    for each, own, guess in zip(texts, spans, guessed_texts(tokens) or (), strict=False):
        moved = dict(zip(own, guess.segment.offsets, strict=True))
        offsets = [moved[span] for span in each.segment.offsets]
        yield SplitText(guess.text, Segment(each.segment.words, offsets), each.after)


def _cleaned(sentences: Sequence[Sequence[str]]) -> list[list[str]]:
    words = ([" ".join(folded(word).split()) for word in own] for own in sentences)
    return [list(filter(None, own)) for own in words]


def _spaced(words: list[str], patterns: list[str]) -> SplitText:
    whole = "\t".join(words)
    closed = {found.start() for each in patterns for found in pattern(each).finditer(whole)}
    parts, offsets, tab, start = [], [], -1, 0
    for word in words:
        tab += len(word) + 1
        parts.append(word if tab in closed else word + " ")
        offsets.append((start, start + len(word)))
        start += len(parts[-1])
    return SplitText("".join(parts).rstrip(), Segment(words, offsets), " ")
