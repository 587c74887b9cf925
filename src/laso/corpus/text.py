"""Raw text: its tokens and sentences, and spans of tokens as spans of characters and back."""

import re
import sys
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import accumulate, groupby, pairwise
from operator import index
from pkgutil import resolve_name
from typing import Any, NamedTuple, Protocol, TypeAlias

from laso._errors import InputError, InputTypeError, option
from laso._unicode import pattern
from laso.corpus.schemes import Span

Offsets: TypeAlias = list[tuple[int, int]]
# From a text to its tokens, in order: either their strings or their (start, end) offsets.
Tokenizer: TypeAlias = Callable[[str], Iterable[str] | Iterable[tuple[int, int]]]

DEFAULT_TOKENIZER = "default"
PARAGRAPH_END = "\n\n"

_LONGEST_SENTENCE = 10_000  # tokens
_LONGEST_QUOTATION = 500  # characters; past this, it is more likely that a stray mark opened it
_WINDOW = 5000  # characters
_PARAGRAPH_GAP = re.compile(r"\n[^\S\n]*+\n\s*+")
_QUOTES = re.compile(r"""["'()\[\]\xab\xbb\u2018-\u201e]""")

# The first alternative to match wins. Repeats that can fail are bounded, so time stays linear.
_TOKEN = r"""(?xV1)
    (?(DEFINE)
      (?<letter> [\w--[\p{Han}\p{Hiragana}\u200c\u200d\p{Variation_Selector}]] )
      (?<joiner> [-&'\u2019\xad\u200c\u200d\u2060] )
      (?<clitic> (?i: n['\u2019]t | ['\u2019](?:s|m|d|ll|re|ve) ) (?!\w) )
    )
      [A-Za-z]++ (?= \s | [,;?!)](?!\S) )                                # the usual case, quickly
    | (?:https?://|www\.) [^\s<>"]* [\w/]
    | [\w.+-]{1,64}+ @ [\w-]{1,64}+ (?:\.[\w-]+)+                         # an e-mail address
    | (?<!\w) [@\#] (?=\p{L}) \w+
    | (?:\p{L}\.){2,8} (?!\w)                                            # U.S.
    | (?: [\p{Lu}--I] | Mrs? | Ms | Dr | Prof | St | Sra? | Jr | Inc | Corp | Co | Ltd | vs )
      \. (?=,|\s+\S)
    | (?<=\w) (?&clitic)
    | (?<=[\w.][ ]) (?&clitic) (?!['\u2019])                        # set apart; not the letter 's'
    | (?&letter) (?: (?!(?&clitic))
        (?: (?&letter) | (?&joiner)(?=(?&letter)) | (?<=\d)[.,:/](?=\d) | \p{Variation_Selector} )
      )*+
    | \.{2,} | -{2,} | `` | ''
    | (?![\s\xad\u200b\u200e\u200f\u202a-\u202e\u2060\ufeff]) \X     # not invisible marks
"""


class Segment(NamedTuple):
    """A sentence of a text. The words of a multiword token each have the whole token's offsets."""

    words: list[str]
    offsets: Offsets

    def parted(self, text: str) -> tuple[Offsets, Offsets]:
        """The offsets of its words, and those of its multiword tokens.

        Words that spell their token, as in "Ada's", each get their own characters.
        """
        if len(set(self.offsets)) == len(self.offsets):
            return self.offsets, []
        offsets, multiwords = Offsets(), Offsets()
        for (start, end), same in groupby(self.offsets):
            own = list(same)
            if len(words := self.words[len(offsets) : len(offsets) + len(own)]) > 1:
                multiwords.append((start, end))
                if "".join(words) == text[start:end]:
                    own = list(pairwise(accumulate(map(len, words), initial=start)))
            offsets += own
        return offsets, multiwords


class SplitText(NamedTuple):
    """A training sentence whose text is known, and matches its words."""

    text: str  # of this sentence alone
    segment: Segment  # with offsets into `text`
    after: str  # what parts it from the next: "", " ", or "\n\n" where a paragraph ends


class Segmenter(Protocol):
    def split_many(self, texts: Sequence[str]) -> Iterable[Iterable[Segment]]:
        """The sentences of each, in order. Every sentence has a word."""


class StoredSegmenter(Protocol):
    """One that a model learned, and keeps in its file."""

    def split_many(
        self, texts: Sequence[str], *, sentences: bool = True, language: str | None = None
    ) -> list[list[Segment]]: ...

    def to_bytes(self) -> bytes: ...


class ModelSegmenter(NamedTuple):
    learned: StoredSegmenter
    language: str | None = None  # None takes a text for one sentence

    def split_many(self, texts: Sequence[str]) -> Iterable[Iterable[Segment]]:
        return self.learned.split_many(texts, sentences=bool(self.language), language=self.language)


class RuleSegmenter(NamedTuple):
    """Finds tokens by rule or with the user's function, and sentences by a language's rules."""

    tokenizer: Tokenizer | None = None
    language: str | None = None  # None takes a text for one sentence

    def split_many(self, texts: Sequence[str]) -> Iterable[Iterable[Segment]]:
        return map(self.split, texts)

    def split(self, text: str) -> Iterator[Segment]:
        offsets = tokenize(text, self.tokenizer)
        if not self.language:
            parts = [offsets]
        else:
            breaks = breaks_at(sentence_starts(text, self.language), offsets)
            parts = [offsets[start:end] for start, end in pairwise([0, *breaks, len(offsets)])]
        for part in filter(None, parts):
            yield Segment(words_of(text, part), part)


def tokenize(text: str, tokenizer: Tokenizer | None = None) -> Offsets:
    """Where each token starts and ends, in code points. No token is empty or only white space."""
    if tokenizer is None:
        return [match.span() for match in pattern(_TOKEN).finditer(text)]
    try:
        tokens = tokenizer(text)
        found = list(tokens) if isinstance(tokens, Iterator) else tokens
    except InputError:
        raise
    except Exception as error:  # the user's code may raise anything
        raise InputError(f"the tokenizer raised {type(error).__name__}: {error}") from error
    return locate(text, found)


def sentence_starts(text: str, language: str) -> list[int]:
    """The characters at which sentences start, after the first."""
    # A lone surrogate becomes one "?". A quotation is not split, so none may outlast its paragraph.
    text, starts = text.encode("utf-8", "replace").decode(), []
    edges = [0, *(gap.end() for gap in _PARAGRAPH_GAP.finditer(text)), len(text)]
    for first, last in pairwise(edges):
        for start, end in _sentences(text[first:last], first, language):
            starts.append(start)
            if end - start > _LONGEST_QUOTATION:
                unquoted = _QUOTES.sub(" ", text[start:end])
                starts += [own for own, _ in _sentences(unquoted, start, language)[1:]]
    return starts[1:]


def _sentences(text: str, offset: int, language: str) -> Offsets:
    """The splitter's time grows with the square of its input, so it is shown a window at a time."""
    import sentencex

    starts, first = [0] * bool(text), 0
    while True:
        found = sentencex.get_sentence_boundaries(language, text[first : first + _WINDOW])
        own = [first + each["start_index"] for each in found[1:]]
        if first + _WINDOW >= len(text):
            return list(pairwise(offset + edge for edge in (*starts, *own, len(text))))
        # Near its end, a window may have cut a quotation or an abbreviation.
        sure = first + _WINDOW - 2 * _LONGEST_QUOTATION
        starts += [start for start in own if start <= sure]
        first = starts[-1] if starts[-1] > first else sure - _LONGEST_QUOTATION


def breaks_at(starts: Iterable[int], offsets: Offsets) -> list[int]:
    """The same in tokens. Text that runs on with no end in sight is cut too."""
    rows = sorted({0, len(offsets), *(bisect_left(offsets, (start,)) for start in starts)})
    return capped(rows)[1:]


def capped(edges: Iterable[int]) -> list[int]:
    """The first token of each sentence between these edges, once the longest are cut."""
    return [row for first, end in pairwise(edges) for row in range(first, end, _LONGEST_SENTENCE)]


def tokenizer_name(tokenizer: Tokenizer | str) -> str:
    """What a model records of it."""
    if isinstance(tokenizer, str):
        return tokenizer
    named: Any = tokenizer if hasattr(tokenizer, "__qualname__") else type(tokenizer)
    return f"{getattr(named, '__module__', 'builtins')}:{named.__qualname__}"


def as_tokenizer(given: Tokenizer | str | None) -> Tokenizer | None:
    """The function that the caller gave or named; None is the default one."""
    if given is None or given == DEFAULT_TOKENIZER:
        return None
    if callable(given):
        return given
    if not isinstance(given, str):
        raise InputTypeError(f"a tokenizer is a function or its name, not {given!r:.60}")
    if "" not in sys.path:
        sys.path.append("")  # the user's own module may lie in the current folder
    named = option("tokenizer", given)
    try:
        function: Tokenizer = resolve_name(given)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"{named} is not a MODULE:FUNCTION ({error})") from None
    except Exception as error:  # importing runs the user's code
        raise InputError(f"{named} failed to load: {type(error).__name__}: {error}") from None
    if not callable(function):
        raise InputError(f"{named} is not a function; write MODULE:FUNCTION")
    return function


def locate(text: str, tokens: Iterable[Any]) -> Offsets:
    """The offsets of tokens that are given as strings or as offsets."""
    if isinstance(tokens, str) or not isinstance(tokens, Iterable):
        raise InputError(f"tokens must be a list of strings or of (start, end), not {tokens!r:.60}")
    offsets, end = [], 0
    for token in tokens:
        start, end = _find(text, token, end)
        if text[start:end].strip():
            offsets.append((start, end))
    return offsets


def words_of(text: str, offsets: Offsets) -> list[str]:
    return [text[start:end] for start, end in offsets]


def to_characters(spans: Iterable[Sequence[Any]], offsets: Offsets) -> list[Span]:
    """(start, end, label, ...) in tokens, as spans of characters."""
    return [Span(offsets[start][0], offsets[end - 1][1], kind) for start, end, kind, *_ in spans]


def to_tokens(spans: Iterable[Span], offsets: Offsets) -> list[Span]:
    """Spans of characters that cut no token, as spans of tokens. Those with none are left out."""
    found = (
        Span(bisect_left(offsets, (start,)), bisect_left(offsets, (end,)), kind)
        for start, end, kind in spans
    )
    kept = [span for span in found if span.start < span.end]
    for row in range(1, len(kept)):
        first, last = kept[row].start, kept[row - 1].end - 1
        if first < last and offsets[first] == offsets[last]:  # they share a multiword token
            cut = max(kept[row - 1].start, kept[row].start) + 1
            kept[row - 1 : row + 1] = kept[row - 1]._replace(end=cut), kept[row]._replace(start=cut)
    return [span for span in kept if span.start < span.end]


def cut_at(edges: Iterable[int], text: str, tokens: Segment) -> Segment:
    """The words, split wherever one of these edges falls inside one that the text spells."""
    cuts, found = sorted(set(edges)), Segment([], [])
    shared = {a for a, b in pairwise(tokens.offsets) if a == b}
    for word, (start, end) in zip(*tokens, strict=True):
        inside = cuts[bisect_left(cuts, start + 1) : bisect_left(cuts, end)]
        pieces = list(pairwise([start, *(() if (start, end) in shared else inside), end]))
        found.words.extend(words_of(text, pieces) if pieces[1:] else [word])
        found.offsets.extend(pieces)
    return found


def joined(words: Iterable[str]) -> tuple[str, Offsets]:
    """A text for tokens that came without one."""
    words, offsets, start = list(words), [], 0
    for word in words:
        offsets.append((start, start + len(word)))
        start += len(word) + 1
    return " ".join(words), offsets


def _find(text: str, token: Any, after: int) -> tuple[int, int]:
    if isinstance(token, str):
        if (start := text.find(token, after)) < 0:
            raise InputError(
                f"the token {token!r:.60} is not in the text after character {after}; "
                "a tokenizer that changes the text must give (start, end) offsets"
            )
        return start, start + len(token)
    try:
        start, end = map(index, token)
    except (TypeError, ValueError):
        raise InputError(f"a token must be a string or (start, end), not {token!r:.60}") from None
    if not after <= start <= end <= len(text):
        raise InputError(f"the token at {start} to {end} overlaps another or leaves the text")
    return start, end
