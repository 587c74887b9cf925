"""Makes one text of the training sentences, and labels its pieces."""

from collections.abc import Sequence
from itertools import accumulate, chain
from typing import NamedTuple, Self

import numpy as np

from laso._errors import InputError
from laso._unicode import pattern
from laso.corpus.text import SplitText
from laso.tagging.segmenter.boundaries import PARAGRAPH, SENTENCE, TOKEN, Levels
from laso.tagging.segmenter.pieces import BLANK_LINE, Numbers, Pieces, unspaced_scripts

_ALONE_SHARE = 0.8  # of the sentences: if so many end a paragraph, the marks say nothing
_ONE_SENTENCE = r"(?s)(?!.*\p{STerm}\s+[\p{Lu}\p{Lo}]|.*\u3002\w).*\p{STerm}\W{0,3}"
_SENTENCE_SHARE = 0.6
_FEW_SPACES = 0.3  # for each word


class GoldText(NamedTuple):
    text: str
    unspaced: list[int]  # scripts
    pieces: Pieces
    levels: Levels  # of the pieces
    several: dict[int, tuple[list[str], bool]]  # some tokens' words, and whether they are apart

    @classmethod
    def of(cls, texts: Sequence[SplitText], seed: int) -> Self:
        """Words that meet inside a piece, as "do" and "n't", count as one token of several."""
        texts = [each for each in texts if each.segment.words]
        parts = [each.text + after for each, after in zip(texts, _gaps(texts, seed), strict=True)]
        counts = np.array([len(each.segment.words) for each in texts], np.int64)
        spans = chain.from_iterable(chain.from_iterable(each.segment.offsets for each in texts))
        bases = np.array([0, *accumulate(map(len, parts))])[:-1].repeat(counts)
        starts, ends = np.fromiter(spans, np.int64).reshape(-1, 2).T + bases
        text = "".join(parts)
        unspaced = unspaced_scripts(text, starts[starts < ends])
        pieces = Pieces.of(text, unspaced)
        if not len(pieces.starts):
            raise InputError("there is no text to learn from")

        rows = pieces.ends.searchsorted(starts, "right").clip(max=len(pieces.ends) - 1)
        opens = pieces.starts[rows] >= starts
        is_first = np.zeros(len(starts), bool)
        is_first[counts.cumsum() - counts] = True
        levels = np.zeros(len(pieces.starts), np.uint8)
        levels[rows[opens]] = TOKEN
        levels[rows[opens & is_first]] = SENTENCE
        levels[pieces.gaps == BLANK_LINE] = PARAGRAPH

        words = [word.replace("\0", "") for each in texts for word in each.segment.words]
        seen = np.flatnonzero((pieces.starts[rows] < ends) & (pieces.ends[rows] > starts))
        owners: Numbers = (levels > 0).cumsum()[rows[seen]] - 1
        tokens, firsts, sizes = np.unique(owners, return_index=True, return_counts=True)
        several = {}
        for token, first, size in np.column_stack([tokens, firsts, sizes])[sizes > 1].tolist():
            own = seen[first : first + size].tolist()
            several[token] = [words[row] for row in own], len(set(starts[own])) == size
        return cls(text, unspaced, pieces, levels, several)


def _are_sentences(texts: Sequence[SplitText]) -> bool:
    """Rather than documents, or phrases such as queries, which teach nothing of sentences."""
    count = sum(bool(pattern(_ONE_SENTENCE).fullmatch(each.text)) for each in texts)
    return count > _SENTENCE_SHARE * len(texts)


def _gaps(texts: Sequence[SplitText], seed: int) -> list[str]:
    """What to put after each sentence.

    Text with few spaces may have one after a full stop or not, whatever the data says.
    """
    gaps = [each.after for each in texts]
    if gaps.count("\n\n") > _ALONE_SHARE * len(gaps) and _are_sentences(texts):
        gaps = [" "] * len(gaps)
    words = sum(len(each.segment.words) for each in texts)
    has_few_spaces = sum(each.text.count(" ") for each in texts) < _FEW_SPACES * words
    coins = np.random.default_rng(seed).integers(2, size=len(gaps))
    for row, each in enumerate(texts):
        if gaps[row] != "\n\n" and not has_few_spaces:
            gaps[row] = " " if each.text[-1:].isalnum() else gaps[row]
        elif gaps[row] != "\n\n" and not any(map(str.isalpha, each.segment.words[-1])):
            gaps[row] = " " * coins[row]
    return gaps
