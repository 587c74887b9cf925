"""The probabilities of labels and of spans, and their calibration on held-out sentences."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from itertools import chain
from typing import Any

import numpy as np

from laso.corpus.schemes import OUTSIDE, read_spans, rewrite
from laso.tagging.answers import Span
from laso.tagging.calibration import Calibration, Numbers, best_smoothing, platt
from laso.tagging.examples import Examples
from laso.tagging.features.source import PackedBatch
from laso.tagging.labels import Labels
from laso.tagging.prediction import Predictor, by_sentence

_FOR_TEMPERATURE = 400  # sentences: each try costs a search of them all
_STEP, _MOST_STEPS = 1.25, 20


def marginals(predictor: Predictor, calibration: Calibration, text: PackedBatch) -> list[list[Any]]:
    """For each token, a dict from label to probability; with two layers, a pair of them."""
    layers = []
    raw = _raw_marginals(predictor, calibration.temperature, text)
    for labels, table in zip(predictor.spec.labels, raw, strict=True):
        classes, rows = labels.classes(), calibration.of_labels(table).tolist()
        layers.append([dict(zip(classes, row, strict=True)) for row in rows])
    tokens: list[Any] = layers[0] if len(layers) == 1 else list(zip(*layers, strict=True))
    return by_sentence(tokens, text)


def spans(predictor: Predictor, calibration: Calibration, text: PackedBatch) -> list[list[Span]]:
    found, raw = _raw_spans(predictor, calibration.temperature, text)
    confidences = iter(calibration.of_spans(raw).tolist())
    return [[Span(a, b, kind, next(confidences)) for a, b, kind in own] for own in found]


def calibrate(predictor: Predictor, held_out: Examples) -> Calibration:
    count = len(held_out.sentences)
    known = [n for n, labels in enumerate(held_out.labels) if any(x is not None for x in labels)]
    sample = held_out.subset(known[:: -(-len(known) // _FOR_TEMPERATURE)])
    calibration = replace(_fit_temperature(predictor, sample), sentences=count)
    if predictor.spec.labels[-1].scheme is None:
        return calibration
    gold = held_out.layers()[-1]

    def judge(text: PackedBatch, first: int) -> list[tuple[float, bool]]:
        found, raw = _raw_spans(predictor, calibration.temperature, text)
        verdicts = chain.from_iterable(map(_verdicts, found, gold[first : first + len(found)]))
        return [(p, right) for p, right in zip(raw, verdicts, strict=True) if right is not None]

    raw, right = np.reshape(predictor.in_batches(held_out.sentences, judge), (-1, 2)).T
    slope, shift, bend = platt(raw, right.astype(bool))
    return replace(calibration, slope=slope, shift=shift, bend=bend)


def _fit_temperature(predictor: Predictor, sample: Examples) -> Calibration:
    """Steps from the usual temperature, for as long as the gold labels grow likelier."""
    texts = predictor.in_batches(sample.sentences, lambda text, _: [text])
    columns = list(map(_columns, predictor.spec.labels, sample.layers()))
    usual = Calibration.guessed(predictor.spec.gap).temperature

    @cache
    def loss(steps: int) -> tuple[float, float]:
        parts = [_raw_marginals(predictor, usual * _STEP**steps, text) for text in texts]
        of_gold, sizes = [], []
        for tables, (tokens, gold) in zip(zip(*parts, strict=True), columns, strict=True):
            table = np.pad(np.concatenate(tables), ((0, 0), (0, 1)))
            of_gold.append(table[tokens, gold])
            sizes.append(np.full(len(gold), table.shape[1] - 1.0))
        return best_smoothing(np.concatenate(of_gold), np.concatenate(sizes))

    steps, direction = 0, 1 if loss(1) < loss(0) else -1
    while abs(steps) < _MOST_STEPS and loss(steps + direction)[0] < loss(steps)[0]:
        steps += direction
    return Calibration(usual * _STEP**steps, loss(steps)[1])


def _columns(labels: Labels, gold: Sequence[Sequence[Any]]) -> tuple[list[int], list[int]]:
    """The tokens whose label is known, and its place among the classes, or one past their end."""
    if scheme := labels.scheme:  # the held-out sentences may be in another
        gold = [own if None in own else rewrite(own, scheme) for own in gold]
    places = {name: place for place, name in enumerate(labels.classes())}
    known = [(t, tag) for t, tag in enumerate(chain.from_iterable(gold)) if tag is not None]
    return [t for t, _ in known], [places.get(tag, len(places)) for _, tag in known]


def _verdicts(found: list[Any], gold: Sequence[Any]) -> list[bool | None]:
    """Whether each span is right, or None if a label that would tell is not known."""
    right = set(read_spans(OUTSIDE if tag is None else tag for tag in gold))
    return [None if None in gold[max(0, s.start - 1) : s.end + 1] else s in right for s in found]


def _raw_marginals(predictor: Predictor, temperature: float, text: PackedBatch) -> list[Numbers]:
    """For each layer, an array of (token, class)."""
    no_spans = np.full(text.lengths.sum(), -1)
    by_move = predictor.weigh(text, temperature, no_spans).marginals
    return list(map(_by_class, predictor.spec.labels, by_move))


def _by_class(labels: Labels, by_move: Numbers) -> Numbers:
    places = {name: place for place, name in enumerate(labels.classes())}
    sums = np.zeros((len(places), len(by_move)))
    for touching, names in enumerate(labels.names_in_context()):
        for move, name in enumerate(names):
            sums[places[name]] += by_move[:, touching, move]
    return np.transpose(sums / sums.sum(0))


def _raw_spans(
    predictor: Predictor, temperature: float, text: PackedBatch
) -> tuple[list[list[Any]], Numbers]:
    """The spans that `predict` finds in each sentence, and the probabilities of them all."""
    spec = predictor.spec
    moves = predictor.search(text, spec.plan()).moves[0, -1]
    tags = by_sentence(spec.labels[-1].names()[moves].tolist(), text)
    found = list(map(read_spans, tags))
    firsts = (np.cumsum(text.lengths) - text.lengths).tolist()
    starts = [first + span.start for first, own in zip(firsts, found, strict=True) for span in own]
    return found, predictor.weigh(text, temperature, moves).spans[starts]
