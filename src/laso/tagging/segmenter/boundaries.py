"""Finds tokens and sentences in one search: a token is a span of pieces, of one of two kinds."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from laso._errors import InputError
from laso._features.hashing import mix
from laso._features.source import PackedBatch, split_by
from laso._features.table import SparseWeights
from laso._features.templates import BEGIN, END, INSIDE, SINGLE, split_templates
from laso._modelfile import Arrays
from laso._unicode import pattern
from laso.tagging.labels import Labels
from laso.tagging.model import Model
from laso.tagging.presets import Preset
from laso.tagging.segmenter import hints, models
from laso.tagging.segmenter.hints import WordList
from laso.tagging.segmenter.pieces import BLANK_LINE, SPACE, Flags, Numbers, Pieces, ranges
from laso.tagging.spec import USUAL_LENGTH, ModelSpec

# What starts with a piece. Each is also all the lower ones.
TOKEN, SENTENCE, PARAGRAPH = 1, 2, 3
WRAPPED, SPACED = 1, 2
Levels = NDArray[np.uint8]

_PARTS = {SINGLE: "S", BEGIN: "B", END: "E", INSIDE: "I"}
_LABELS = Labels([(part, kind) for kind in ("next", "first") for part in _PARTS], "bioes")
_LEVELS = np.array([TOKEN, TOKEN, 0, 0, SENTENCE, SENTENCE, 0, 0], np.uint8)  # of each move
_EDGES = [hints.STARTS + hints.ENDS, hints.STARTS, hints.ENDS, 0] * 2  # the same

_COLUMNS = ["text", "space", "rule", "stop"]
_LIST_COLUMNS = ["starting", "ending", "holding"]
_RULE, _STOP = "rule[0]", "stop[0]"
_TEMPLATES = split_templates(
    f"""{_RULE}, {_STOP}, space[0] rule[0], text.lower[0] space[0], text.lower[-1] space[0],
    text.lower[1] space[0], text.lower[-1] text.lower[0] space[0],
    text.lower[0] text.lower[1] space[0], text.lower[-2] text.lower[-1] space[0],
    text.script[-1] text.script[0] text.script[1] space[0], stop[0] text.script[0] space[0]"""
)
_SPACED = split_templates(
    """text[0], text[0] stop[0], text.script[-1] text.script[0] space[0], text[-1] text.script[0],
    text.script[-2] text.script[-1] text.script[0] space[-1],
    text.script[0] text.script[1] text.script[2] space[1],
    text.script[-3] text.script[-2] text.script[-1] text.script[0],
    text.lower[1] text.lower[2] space[1], text.script[-1] text[0], text.suffix3[-1] text.script[0],
    text.lower[-2] text.script[-1] text.script[0], text.script[0] text.lower[1],
    text.lower[0] text.script[1] space[0] rule[0]"""
)
_LISTED = split_templates(
    """starting[0] ending[0] holding[0], starting[0] text.lower[0], ending[0] text.lower[0],
    ending[-1] starting[0] ending[0] starting[1], starting[-1] starting[0] ending[0] ending[1],
    text.lower[-1] text.lower[1], text.lower[1] text.lower[2]"""
)
# fmt: off
#                     beam epochs gap  cost outside dropout prune
_PRESET =        Preset(2,  12,  30.0, 30.0, 30.0,   0.20,   4.0)
_LISTED_PRESET = Preset(3,  12,  30.0, 25.0, 25.0,   0.10,   2.0)
# fmt: on
_PRIOR = 30.0  # against a move, for each way in which it disagrees with the rules
_LISTED_SHARE = 0.05  # joins of syllables or letters, for each token, from which a word list helps
_MARGIN = 8  # pieces: a window's labels are not used so near a cut
_EXAMPLE = 40  # pieces to learn from at a time
_FIRST_CODE = ord("A")  # a column's numbers are written as characters
_STRETCH = 1 << 15  # characters to read at a time
_LONGEST_STRETCH = 1 << 18  # a longer token is cut, to bound memory
_NAME = "boundaries"


class Tokens(NamedTuple):
    starts: Numbers
    ends: Numbers
    levels: Levels
    white: Levels  # what white space inside it stands for: WRAPPED, SPACED, or 0 if it has none

    @classmethod
    def of(cls, pieces: Pieces, levels: Levels) -> Self:
        firsts = np.flatnonzero(levels)
        white = np.zeros(len(firsts), np.uint8)
        inner = np.flatnonzero((levels[1:] == 0) & (pieces.starts[1:] > pieces.ends[:-1])) + 1
        np.maximum.at(white, firsts.searchsorted(inner) - 1, WRAPPED + pieces.gaps[inner])
        return cls(
            pieces.starts[firsts], pieces.ends[np.roll(firsts, -1) - 1], levels[firsts], white
        )

    def part(self, first: int, end: int) -> Self:
        return type(self)._make(column[first:end] for column in self)


@dataclass(frozen=True)
class Boundaries:
    model: Model
    unspaced: list[int]  # scripts
    words: WordList | None
    spans_spaces: bool  # whether a token may

    @classmethod
    def learn(cls, pieces: Pieces, levels: Levels, unspaced: list[int], seed: int) -> Self:
        starts = levels > 0
        firsts, ends = np.flatnonzero(starts), np.roll(starts, -1)
        words, columns = None, _columns(pieces)
        names, templates, preset = _COLUMNS, _TEMPLATES, _PRESET
        if pieces.unspaced.mean() < 0.5:
            templates = templates + _SPACED
        if np.sum(~starts & (pieces.unspaced | (pieces.gaps > 0))) > _LISTED_SHARE * len(firsts):
            words, listed = WordList.learn(pieces, firsts)
            names, templates, preset = names + _LIST_COLUMNS, templates + _LISTED, _LISTED_PRESET
            columns += listed
        spec = ModelSpec("chunk", names, [], [templates], [_LABELS], preset.beam, preset.gap, None)

        cuts = _example_starts(levels)
        is_first = levels == SENTENCE
        is_first[cuts] = False
        moves = np.where(starts, ~ends, 2 + ~ends) + 4 * is_first[firsts][starts.cumsum() - 1]
        lengths = np.diff(cuts, append=len(levels))
        labels: list[Any] = split_by(_LABELS.names()[moves].tolist(), lengths.tolist())
        text = _packed(pieces, columns, cuts, lengths)
        model = models.trained(spec, text, labels, preset, seed, _prior(spec))
        return cls(model, unspaced, words, bool(np.any(~starts & (pieces.gaps == SPACE))))

    def find(self, text: str) -> Tokens:
        """A stretch at a time. Each goes on from the strongest break late in the one before."""
        found, first, size, level = list[Tokens](), 0, _STRETCH, PARAGRAPH
        while True:
            last = first + size
            grapheme = pattern(r"\X").match(text, last, last + _STRETCH)
            end = grapheme.end() if grapheme else last
            pieces = Pieces.of(text[first:end], self.unspaced)
            own = Tokens.of(pieces, self._levels(pieces) if len(pieces.gaps) else pieces.gaps)
            own.levels[:1] = level
            tokens = own._replace(starts=own.starts + first, ends=own.ends + first)
            if end >= len(text):
                return Tokens(*map(np.concatenate, zip(*found, tokens, strict=True)))
            count = len(tokens.starts) - _MARGIN
            if count >= _MARGIN:
                count -= int(tokens.levels[count : count * 3 // 4 : -1].argmax())
                found.append(tokens.part(0, count))
                first, size, level = int(tokens.starts[count]), _STRETCH, tokens.levels[count]
            elif size < _LONGEST_STRETCH:
                size *= 2
            else:
                found.append(tokens)
                first, level = end, PARAGRAPH if text[end - 1].isspace() else TOKEN

    def _levels(self, pieces: Pieces) -> Levels:
        """A long paragraph is searched in windows that overlap."""
        columns = _columns(pieces) + (self.words.columns(pieces) if self.words else [])
        paragraphs, step = np.flatnonzero(pieces.gaps == BLANK_LINE), USUAL_LENGTH - 2 * _MARGIN
        sizes = np.diff(paragraphs, append=len(pieces.gaps))
        counts = -(-sizes // step)
        lows, highs = paragraphs.repeat(counts), (paragraphs + sizes).repeat(counts)
        used = lows + step * ranges(np.zeros_like(counts), counts)
        firsts = np.maximum(used - _MARGIN, lows)
        lengths = np.minimum(used + step + _MARGIN, highs) - firsts
        predictor = self.model.predictor
        paths = predictor.search(_packed(pieces, columns, firsts, lengths), predictor.usual_plan)
        rows = ranges(lengths.cumsum() - lengths + used - firsts, np.minimum(step, highs - used))
        levels: Levels = _LEVELS[paths.moves[0, 0, rows]]
        if not self.spans_spaces:
            np.maximum(levels, pieces.gaps == SPACE, out=levels)
        levels[paragraphs] = PARAGRAPH
        return levels

    def state(self) -> tuple[dict[str, Any], Arrays]:
        model, arrays = models.stored(_NAME, self.model)
        header = {"model": model, "unspaced": self.unspaced, "spans_spaces": self.spans_spaces}
        return header, arrays | ({"words": self.words.keys} if self.words else {})

    @classmethod
    def from_state(cls, header: dict[str, Any], arrays: Arrays) -> Self:
        words = WordList(arrays["words"]) if "words" in arrays else None
        columns = _COLUMNS + (_LIST_COLUMNS if words else [])
        model = models.loaded(_NAME, header["model"], arrays, columns, _LABELS)
        unspaced = sorted({range(1 << 17).index(int(script)) for script in header["unspaced"]})
        if len(unspaced) > USUAL_LENGTH:
            raise InputError("its parts do not fit together")
        return cls(model, unspaced, words, bool(header["spans_spaces"]))


def _columns(pieces: Pieces) -> list[Numbers]:
    edges = hints.rule_edges(pieces)
    return [hints.spaces(pieces), edges, hints.after_stops(pieces, edges)]


def _packed(
    pieces: Pieces, columns: list[Numbers], firsts: Numbers, lengths: Numbers
) -> PackedBatch:
    """These runs of pieces, as the tagger's sentences."""
    rows, extra = ranges(firsts, lengths), 2 * len(columns)
    sizes = np.diff(pieces.edges)[rows]
    places = (sizes + extra).cumsum() - extra  # of each one's first column
    codes = np.zeros(places[-1] + extra, np.uint32)
    codes[ranges(places - sizes, sizes - 1)] = pieces.codes[ranges(pieces.edges[rows], sizes - 1)]
    for number, column in enumerate(columns):
        codes[2 * number :][places] = (_FIRST_CODE + column).astype(np.uint32)[rows]
    return PackedBatch(codes, lengths)


def _example_starts(levels: Levels) -> Numbers:
    """Paragraphs are cut where no sentence starts nearby, so that each start keeps its context."""
    near: Flags = np.convolve(levels >= SENTENCE, np.ones(7))[3:-3] > 0
    free = np.flatnonzero((levels == TOKEN) & ~near)
    cuts = free[np.diff(free // _EXAMPLE, prepend=0) > 0]
    tokens = np.flatnonzero(levels)  # if all sentences are short, there is no such place
    forced = tokens[np.diff(tokens // (25 * _EXAMPLE), prepend=0) > 0]
    return np.unique(np.concatenate([cuts, forced, np.flatnonzero(levels == PARAGRAPH)]))


def _prior(spec: ModelSpec) -> SparseWeights:
    """Weights that follow the rules. So a little data only has to teach where it differs."""
    seeds = {each.text: each.seed for each in spec.template_set.layers[0]}
    faults = {  # how often each move disagrees
        (_RULE, said): [(said ^ edges).bit_count() for edges in _EDGES]
        for said in range(hints.NO_OPINION)
    }
    for said in range(2 * hints.NEW_SENTENCE):
        wrong = TOKEN if said >= hints.NEW_SENTENCE else SENTENCE
        faults[_STOP, said] = [level == wrong for level in _LEVELS.tolist()]
    rows = sorted(
        (mix(seeds[template], mix(0, _FIRST_CODE + said)), move, -_PRIOR * count)
        for (template, said), counts in faults.items()
        for move, count in enumerate(counts)
    )
    keys, moves, values = zip(*rows, strict=True)
    return SparseWeights(np.array(keys, np.uint32), np.array(moves), np.array(values, np.float32))
