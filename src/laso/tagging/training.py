"""Training a tagger: its growing weights, the compiled loop, and held-out scoring."""

from collections.abc import Callable
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from laso._learning.laso import Trainer
from laso._learning.rules import ALMA, Perceptron, Updater
from laso._learning.weights import Delta, Weights
from laso._native.compiled import Compiled
from laso._native.lanes import LANES, Floats, aligned_zeros
from laso._native.storage import Struct
from laso._search.beam import LevelBeam
from laso.tagging.calibration import Calibration
from laso.tagging.confidence import calibrate
from laso.tagging.examples import Examples
from laso.tagging.features.hashing import MASK, mix
from laso.tagging.features.source import PackedBatch, vector_features
from laso.tagging.model import Model, ModelSpec
from laso.tagging.prediction import Predictor
from laso.tagging.presets import Preset
from laso.tagging.spaces import TokenSpace
from laso.tagging.table import FeatureTable, SparseWeights, blocks_for

_MAX_FIRST_BLOCKS = 1 << 22
_USUAL_UPDATE = 10.0  # the length of an update's vector


class TrainingWeights:
    def __init__(self, rule: Perceptron | ALMA, model: Model | None) -> None:
        """Starts from the model's weights, if there is one."""
        self.is_new = model is None
        self.names: set[str] = set()  # of the user's own features
        self.weights = Weights(aligned_zeros(LANES), LANES)
        self.weights.size = LANES
        self.updater = Updater(rule, self.weights)
        empty = np.zeros((0, 2), np.uint32)
        self.table = FeatureTable(empty[:, 0], empty[:, 1:], self.weights, room=0)
        if model is not None:
            self._resume(rule, model)

    def make_room(self, blocks: int, spec: ModelSpec, tokens: int) -> FeatureTable:
        """Compiled code cannot allocate, so its arrays grow here, between sentences."""
        # Blocks are taken in order, and cost no memory until then. Slots are scattered, and do.
        needed = self.weights.size + blocks * LANES
        if needed > len(self.weights.values):
            likely = min(4 * tokens, _MAX_FIRST_BLOCKS) * LANES
            self.weights.move_to(aligned_zeros(max(2 * needed, likely)))
        keys, starts = self.table.contents()
        starts = np.pad(starts, ((0, 0), (0, blocks_for(spec.n_labels) - starts.shape[1])))
        room = (1 << (len(keys) + blocks).bit_length()) - 1
        self.table = FeatureTable(keys, starts, self.weights, room)
        return self.table

    def _resume(self, rule: Perceptron | ALMA, model: Model) -> None:
        self.table = FeatureTable.frozen(model.weights(), model.spec.n_labels)
        values = self.table.values
        self.weights.values, self.weights.lag = values, np.zeros_like(values)
        self.weights.size = len(values)
        if isinstance(rule, ALMA):
            # Back inside the unit ball, and as far along as makes a step one of the model's units.
            unit = 1 / max(float(np.linalg.norm(values)), _USUAL_UPDATE)
            values *= unit
            self.updater.unit = unit
            self.updater.k = max(1, round((rule.C / _USUAL_UPDATE / unit) ** 2))
        self.weights.sum_of_squares = float(np.square(values, dtype=np.float64).sum())


class TrainJob(Struct):
    def __init__(
        self, space: TokenSpace, trainer: Trainer, text: PackedBatch, preset: Preset
    ) -> None:
        self.space = space
        self.trainer = trainer
        self.beam = cast(LevelBeam, trainer.search.queue)
        self.codes, self.lengths = text.codes, text.lengths
        self.first_tokens = np.cumsum(self.lengths) - self.lengths
        field_starts = np.append(0, np.flatnonzero(self.codes == 0) + 1)
        self.offsets = field_starts[self.first_tokens * (len(space.views.bounds) - 1)]
        self.gap, self.dropout = preset.gap, preset.dropout
        self.cost, self.outside_cost = preset.cost, preset.outside_cost

    def learn(self, order: NDArray[np.int64], salt: int, reserve: int) -> tuple[int, int]:
        """Learn while `reserve` blocks of weights are free. Counts the sentences and mistakes."""
        done = mistakes = 0
        while done < len(order) and self.space.first.table.has_room(reserve):
            self._present(order[done], mix(salt, order[done]))
            mistakes += self.trainer.learn()
            done += 1
        return done, mistakes

    def average(self, averages: Floats) -> None:
        self.space.weights.average(averages, self.trainer.updater.unit)

    def _present(self, sentence: int, salt: int) -> None:
        space, length, first = self.space, self.lengths[sentence], self.first_tokens[sentence]
        space.read(self.codes, self.offsets[sentence], length, first)
        space.first.drop_out(self.dropout, salt)
        if space.joint:
            space.last.drop_out(self.dropout, salt)
        unit = self.trainer.updater.unit
        space.cost, space.outside_cost = self.cost * unit, self.outside_cost * unit
        space.gap = self.beam.gap = self.gap * unit


_BATCH = 500  # sentences between chances to show progress or to be interrupted
_MAX_RESERVE = 1 << 17  # blocks
_FULL_PRUNING = 200_000  # blocks; smaller models are pruned less
# With no dev set, one sentence in this many sits out the first epochs, to show how training goes
# and to calibrate on. They are the last ones: neighbours share names, and would look too easy.
_WATCH_ONE_IN, _FEWEST_WATCHED = 25, 20


class TrainingRun(NamedTuple):
    """What to learn from, and how."""

    spec: ModelSpec
    train: Examples
    text: PackedBatch  # the training sentences, read
    dev: Examples | None
    preset: Preset
    when: str
    seed: int
    about: dict[str, Any]  # for the model's record


class TaggerTrainee:
    """What the epoch loop trains."""

    def __init__(
        self, run: TrainingRun, learned: TrainingWeights, on_progress: Callable[[int], None] | None
    ) -> None:
        self._run, self._learned, self._on_progress = run, learned, on_progress
        self._gold = run.train.gold(run.spec.labels)
        self.n_examples = len(run.text.lengths)
        self._epoch = 0
        self._averaged: Floats | None = None
        self._kept: Floats | None = None
        self._examples_before = learned.weights.examples
        self.calibration: Calibration | None = None  # on the watched sentences

        self._dev, self._first_watched = run.dev, self.n_examples
        self._watch_until = run.preset.epochs
        watched = range(self.n_examples - self.n_examples // _WATCH_ONE_IN, self.n_examples)
        if run.dev is None and learned.is_new and len(watched) >= _FEWEST_WATCHED:
            dev = run.train.subset(watched)
            if dev.has_labels():
                self._dev, self._first_watched = dev, watched.start
                self._watch_until = run.preset.epochs // 2

        # Enough for a sentence in which each token is wrong. Past that, features wait their turn.
        self._most_features = _most_features(run.spec, run.text)
        self._reserve = min(2 * self._most_features, _MAX_RESERVE)
        self._make_room()

    def learn(self, order: NDArray[np.int64], epoch: int) -> int:
        self._epoch, self._averaged = epoch, None
        if epoch <= self._watch_until:
            order = order[order < self._first_watched]
        salt, mistakes = mix(mix(self._run.seed & MASK, 1), epoch), 0
        self._report(self.n_examples - len(order))
        while len(order):
            done, made = self._job.call("learn", order[:_BATCH], salt, self._reserve)
            if done < len(order[:_BATCH]):
                self._job.copy_back()
                self._make_room()
            order, mistakes = order[done:], mistakes + made
            self._report(done)
        self._job.copy_back()
        return mistakes

    def dev_score(self) -> float | None:
        if self._dev is None or self._epoch > self._watch_until:
            return None
        spec = self._run.spec
        predictor = Predictor(spec, self._learned.table.over(self._averages()))
        if self._run.dev is None and self._epoch == self._watch_until:
            self.calibration = calibrate(predictor, self._dev)
        return self._dev.score(predictor.predict(self._dev.sentences, spec.plan()))

    def keep(self) -> None:
        self._kept = self._averages()

    def stop(self) -> bool:
        """Keep the best weights so far, after an interruption. False if nothing was learned."""
        self._job.copy_back()
        if self._learned.weights.examples == self._examples_before:
            return False
        if self._run.dev is None or self._kept is None:
            self._averaged = None
            self.keep()
        return True

    def kept_weights(self) -> SparseWeights:
        """Without the blocks too small to matter, which are most of them."""
        assert self._kept is not None
        share = min(1.0, len(self._kept) / LANES / _FULL_PRUNING)
        return self._learned.table.sparse(self._kept, share * self._run.preset.prune)

    def _averages(self) -> Floats:
        """In units of one update, whichever the rule, as the beam's gap is."""
        if self._averaged is None:
            self._averaged = aligned_zeros(self._learned.weights.size)
            self._job.call("average", self._averaged)
        return self._averaged

    def _report(self, sentences: int) -> None:
        if self._on_progress is not None:
            self._on_progress(sentences)

    def _make_room(self) -> None:
        spec, _, text, _, preset, when, *_ = self._run
        table = self._learned.make_room(2 * self._reserve, spec, int(text.lengths.sum()))
        width, longest = spec.beam, int(text.lengths.max())
        space, search = spec.build(table, longest, spec.plan(), text)
        space.know(self._gold, 0.0)
        # An update reads at most the paths to the beam and to the siblings, in full.
        delta = Delta(2 * width * self._most_features)
        trainer = Trainer(
            search, space, self._learned.updater, delta, when=when, max_siblings=width
        )
        self._job = Compiled(TrainJob(space, trainer, text, preset))


def _most_features(spec: ModelSpec, text: PackedBatch) -> int:
    """The most that one path through one sentence has."""
    of_vectors = len(vector_features(*spec.vector_shape))
    counts = text.lengths * sum(len(texts) + of_vectors for texts in spec.templates)
    if not spec.columns:
        counts += np.diff(text.features.starts[np.append(0, text.lengths.cumsum())])
    return int(counts.max())
