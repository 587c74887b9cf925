"""The moves that label a token: which are legal, and which agree with the known labels."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import chain
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from laso._errors import InputError, InputTypeError
from laso._native.storage import Record, Struct, array_of
from laso.corpus.schemes import OUTSIDE, PREFIXES, detect_scheme, join_tag, read_spans, rewrite
from laso.tagging.table import blocks_for

MAX_LABELS = 10_000

# A move's part in its span. A plain label, and O, stand alone and belong to no span.
BEGIN, INSIDE, END, SINGLE, ALONE = range(5)


class Labels(NamedTuple):
    """`moves[i]` is (part, name). Spans are searched as begin, inside, end and single moves,
    whatever `scheme` they are written in; plain labels have no scheme."""

    moves: list[tuple[int, Any]]
    scheme: str | None

    @classmethod
    def learn(cls, sentences: Sequence[Sequence[Any]], *, spans: bool) -> Self:
        """The commonest moves come first, so that most features have weights in one block only."""
        counts: Counter[tuple[int, Any]]
        if spans:
            filled = [
                [OUTSIDE if tag is None else tag for tag in tags] if None in tags else tags
                for tags in sentences
            ]
            found = _spans_of(filled)
            # A span that seems to open after an unknown label may have opened before it.
            sure = [
                [span for span in own if span.start == 0 or tags[span.start - 1] is not None]
                for tags, own in zip(sentences, found, strict=True)
            ]
            scheme = detect_scheme(filled, sure)
            counts = Counter(chain.from_iterable(map(span_moves, filled, found)))
            kinds = dict.fromkeys(name for part, name in counts if part != ALONE)
            counts.update({(part, kind): 0 for kind in kinds for part in range(ALONE)})
        else:
            scheme = None
            known = (label for label in chain.from_iterable(sentences) if label is not None)
            counts = Counter((ALONE, _plain(label)) for label in known)
        return cls([], scheme).extended(cls([move for move, _ in counts.most_common()], scheme))

    def extended(self, other: Self) -> Self:
        """These moves under the same numbers, then those that only `other` has."""
        moves = list(dict.fromkeys(self.moves + other.moves))
        if len(moves) > MAX_LABELS:
            raise InputError(
                f"{len(moves):,} labels are over the limit of {MAX_LABELS:,}; "
                "is the label column the right one?"
            )
        has_spans = any(part != ALONE for part, _ in self.moves)
        return type(self)(moves, self.scheme if has_spans else other.scheme)

    @classmethod
    def checked(cls, moves: list[Any], scheme: str | None) -> Self:
        """Labels from a file."""
        pairs = [(range(ALONE + 1).index(part), _plain(name)) for part, name in moves]
        kinds = {name for part, name in pairs if part != ALONE}
        whole = {(part, kind) for kind in kinds for part in range(ALONE)} <= set(pairs)
        known = scheme in PREFIXES or (scheme is None and not kinds)
        named = scheme is None or all(
            name == OUTSIDE if part == ALONE else isinstance(name, str) for part, name in pairs
        )
        if not (named and whole and known and 0 < len(set(pairs)) == len(pairs) <= MAX_LABELS):
            raise InputError("its labels do not fit together")
        return cls(pairs, scheme)

    def names(self) -> NDArray[np.object_]:
        """What each move is written as. IOB1 depends on the neighbours, so it starts as BIO."""
        prefixes = PREFIXES["bio" if self.scheme in (None, "iob1") else self.scheme]
        names = [
            name if part == ALONE else join_tag(prefixes[part], name) for part, name in self.moves
        ]
        return np.array(names, object)

    def names_in_context(self) -> tuple[list[Any], list[Any]]:
        """What each move is written as, and the same just after a span of its kind has closed."""
        names = self.names().tolist()
        if self.scheme != "iob1":
            return names, names
        return [n if p == ALONE else join_tag("I", n) for p, n in self.moves], names

    def classes(self) -> list[Any]:
        return sorted(set(self.names()), key=lambda name: (isinstance(name, str), name))

    def in_own_scheme(self, sentences: list[list[Any]]) -> list[list[Any]]:
        if self.scheme != "iob1":
            return sentences
        return [rewrite(tags, self.scheme) for tags in sentences]


class Label(Record):
    part: int
    kind: int  # of its span, counted from 1
    mark: int  # what features of the path see of it
    # `choices[first:end]` may follow it, and `choices[first:end_closing]` may end the sentence.
    first: int
    end_closing: int
    end: int
    blocks: int  # how many blocks of scores cover those


class Grammar(Struct):
    """`labels` has a row for each move, and a last one for the start of a sentence."""

    def __init__(self, moves: list[tuple[int, Any]]) -> None:
        numbers = {move: number for number, move in enumerate(moves)}
        kinds = {name: kind for kind, name in enumerate((n for p, n in moves if p == BEGIN), 1)}
        choices = [number for (part, _), number in numbers.items() if part in (SINGLE, ALONE)]
        closing = len(choices)
        choices += [numbers[BEGIN, name] for name in kinds]
        after_closed, after_open = (0, closing, len(choices), blocks_for(len(moves))), {}
        for name in kinds:
            pair, first = (numbers[END, name], numbers[INSIDE, name]), len(choices)
            after_open[name] = (first, first + 1, first + 2, blocks_for(max(pair) + 1))
            choices += pair
        # An open span leaves no kind in the mark: the label being scored already implies it.
        rows = [
            (part, kinds[name], 1 + part, *after_open[name])
            if part in (BEGIN, INSIDE)
            else (part, 0 if part == ALONE else kinds[name], 4 + number, *after_closed)
            for (part, name), number in numbers.items()
        ]
        self.labels = array_of(Label, [*rows, (ALONE, 0, 3, *after_closed)])
        self.choices = np.array(choices, np.int64)
        self.boundary = len(moves)
        self.outside = numbers.get((ALONE, OUTSIDE), self.boundary)


def _plain(label: object) -> str | int:
    if isinstance(label, str):
        return str(label)
    if isinstance(label, int | np.integer):
        return int(label)
    raise InputTypeError(f"a label must be a string or a whole number, not {label!r}")


def _spans_of(sentences: Sequence[Sequence[Any]]) -> list[Any]:
    found = []
    for number, tags in enumerate(sentences):
        try:
            found.append(read_spans(tags))
        except (TypeError, ValueError) as error:
            raise InputError(
                f'sentence {number}: {error}; task "pos" takes any labels, and '
                "laso.read turns numbers into the tags that they stand for"
            ) from None
    return found


def span_moves(tags: Sequence[str], spans: Sequence[Any]) -> list[tuple[int, str]]:
    moves = [(ALONE, OUTSIDE)] * len(tags)
    for start, end, kind in spans:
        if end - start == 1:
            moves[start] = SINGLE, kind
        else:
            moves[start:end] = (BEGIN, kind), *[(INSIDE, kind)] * (end - start - 2), (END, kind)
    return moves


MoveSet: TypeAlias = frozenset[int]

_OPENS, _CLOSES = (BEGIN, SINGLE, ALONE), (END, SINGLE, ALONE)


class Gold(NamedTuple):
    """`moves[layer, token]` is the right move or, where several are, `~row` of the `sets`."""

    moves: NDArray[np.int64]
    sets: NDArray[np.bool_]

    def agrees(self, moves: NDArray[np.int64]) -> NDArray[np.bool_]:
        """Whether each token's moves, in `moves[layer, token]`, are right."""
        right, several = moves == self.moves, self.moves < 0
        right[several] = self.sets[~self.moves[several], moves[several]]
        return np.asarray(right.all(axis=0))


class GoldWriter:
    """Builds a `Gold`. A move is right only if the sentence can be finished by right moves, so a
    path of right moves is y-good, and a search that takes no others meets no dead end."""

    def __init__(self, label_sets: Sequence[Labels], *, lenient: bool = False) -> None:
        """If `lenient`, a whole sentence may have labels that no move agrees with."""
        self._lenient = lenient
        self._layers = [_Choices(labels) for labels in label_sets]
        self._moves: list[list[int]] = [[] for _ in label_sets]
        self._rows: dict[MoveSet, int] = {}

    def add(self, layers: Sequence[Sequence[Any]]) -> None:
        """Add a sentence, given its tags in each layer."""
        try:
            coded = [self._code(*pair) for pair in zip(self._layers, layers, strict=True)]
        except KeyError as error:
            raise InputError(f"the tagger has no label for {error.args[0][1]!r}") from None
        for moves, own in zip(self._moves, coded, strict=True):
            moves += own

    def add_choices(self, layers: Sequence[Sequence[MoveSet | None]]) -> None:
        """The same, given the moves allowed at each token, or None for any."""
        coded = [self._code_sets(*pair) for pair in zip(self._layers, layers, strict=True)]
        for moves, own in zip(self._moves, coded, strict=True):
            moves += own

    def gold(self) -> Gold:
        width = max(len(layer.moves) for layer in self._layers)
        sets = np.zeros((len(self._rows), width), bool)
        for moves, row in self._rows.items():
            sets[row, list(moves)] = True
        return Gold(np.array(self._moves, np.int64), sets)

    def _code(self, layer: "_Choices", tags: Sequence[Any]) -> Iterable[int]:
        if None in tags:
            return self._code_sets(layer, layer.choices(tags))
        if self._lenient:
            return [layer.numbers.get(move, len(layer.moves)) for move in layer.moves_for(tags)]
        return [layer.numbers[move] for move in layer.moves_for(tags)]

    def _code_sets(self, layer: "_Choices", choices: Sequence[MoveSet | None]) -> list[int]:
        return [
            min(moves) if len(moves) == 1 else ~self._rows.setdefault(moves, len(self._rows))
            for moves in layer.viable(choices)
        ]


class _Choices:
    def __init__(self, labels: Labels) -> None:
        self.moves, self.scheme = labels
        self.numbers = {move: number for number, move in enumerate(self.moves)}
        self.every = frozenset(self.numbers.values())
        self.opening, self.closing = (
            frozenset(n for (part, _), n in self.numbers.items() if part in parts)
            for parts in (_OPENS, _CLOSES)
        )
        self.leading_to = cache(self._leading_to)

    def moves_for(self, tags: Sequence[Any]) -> list[tuple[int, Any]]:
        if self.scheme is None:
            return [(ALONE, tag) for tag in tags]
        return span_moves(tags, read_spans(tags))

    def choices(self, tags: Sequence[Any]) -> list[MoveSet | None]:
        """The moves that each tag allows, whatever its unknown neighbours turn out to be."""
        moves = self.moves_for([OUTSIDE if tag is None else tag for tag in tags])
        unknown = [False, *(tag is None for tag in tags), False]
        choices = [
            None if tag is None else self._written_as(tag, move, unknown[i], unknown[i + 2])
            for i, (tag, move) in enumerate(zip(tags, moves, strict=True))
        ]
        for i in range(1, len(tags)) if self.scheme == "iob1" else ():
            part, kind = moves[i]
            if tags[i - 1] is None and part != ALONE:  # here B says that a like span just closed
                alike = frozenset(self.numbers[last, kind] for last in (END, SINGLE))
                choices[i - 1] = alike if tags[i][0] == "B" else self.every - alike
        return choices

    def viable(self, choices: Sequence[MoveSet | None]) -> list[MoveSet]:
        """Of each token's choices, those from which the end can be reached."""
        viable, allowed = [], self.closing
        for position in reversed(range(len(choices))):
            own = choices[position]
            moves = allowed if own is None else own & allowed
            if not (moves if position else moves & self.opening):
                raise InputError(f"no legal sequence has the labels given around token {position}")
            viable.append(moves)
            allowed = self.leading_to(moves)
        return viable[::-1]

    def _written_as(self, tag: Any, move: tuple[int, Any], left: bool, right: bool) -> MoveSet:
        """`move` is the tag's if its span stops at the unknown tokens to its `left` and `right`."""
        part, kind = move
        if part == ALONE or self.scheme is None:
            return frozenset([self.numbers[move]])
        parts = [
            other
            for other in range(ALONE)
            if ((other in _OPENS) == (part in _OPENS) or (left and tag[0] not in "BSU"))
            and ((other in _CLOSES) == (part in _CLOSES) or (right and tag[0] not in "ESLU"))
        ]
        # A tag that fits no part is a slip, which is read as conlleval reads it.
        exact = [other for other in parts if PREFIXES[self.scheme][other] == tag[0]]
        return frozenset(self.numbers[other, kind] for other in exact or parts)

    def _leading_to(self, moves: MoveSet) -> MoveSet:
        kinds = {self.moves[number][1] for number in moves - self.opening}
        still_open = frozenset(self.numbers[p, kind] for kind in kinds for p in (BEGIN, INSIDE))
        return still_open | self.closing if moves & self.opening else still_open
