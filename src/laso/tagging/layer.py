"""Scores one layer of labels: the parts of speech, or the chunks."""

import numpy as np

from laso._learning.weights import Delta
from laso._native.lanes import LANES, aligned_zeros, load, store
from laso._native.storage import Record, Struct, array_of
from laso.tagging.features.hashing import MASK, mix
from laso.tagging.features.source import TokenFeatures, TokenVectors
from laso.tagging.features.templates import BLANK, MAX_PATH_ATOMS, REACH, Registers, Template
from laso.tagging.labels import Grammar
from laso.tagging.table import LABEL_BITS, NO_FEATURE, FeatureTable, blocks_for

_SPREAD = (0x0B8F6A35, 0x06C8E9CF, 0x0D2B74C3, 0x08F1BBCD)  # one odd factor for each path atom


class _Atom(Record):
    template: int
    view_id: int
    offset: int


class LayerScorer(Struct):
    """Token templates read only the sentence, so their scores are shared by the whole beam. Path
    templates read a node's registers too. The former are numbered first."""

    def __init__(
        self,
        index: int,
        templates: list[Template],
        grammar: Grammar,
        memory: Registers,
        table: FeatureTable,
        given: TokenFeatures,
        vectors: TokenVectors,
        *,
        window: int,
    ) -> None:
        """The token scores of the last `window` positions are remembered."""
        templates = sorted(templates, key=lambda template: bool(template.path_atoms))
        paths = [template.path_atoms for template in templates if template.path_atoms]
        self.index = index
        self.grammar = grammar
        self.memory = memory
        self.table = table
        self.given = given
        self.vectors = vectors
        self.texts = [template.text for template in templates]
        self.seeds = np.array([template.seed for template in templates], np.int64)
        self.atoms = array_of(
            _Atom, [(i, *atom) for i, each in enumerate(templates) for atom in each.token_atoms]
        )
        padded = [atoms + [BLANK] * (MAX_PATH_ATOMS - len(atoms)) for atoms in paths]
        self.path_atoms = np.array(padded, np.uint32).reshape(-1, MAX_PATH_ATOMS)
        self.keys = np.zeros((len(templates), memory.views.values.shape[1]), np.int64)
        self.token_slots = np.zeros(len(templates) - len(paths), np.uint32)
        self.path_keys = np.zeros(len(paths), np.int64)
        self.path_slots = np.zeros(len(paths), np.uint32)

        self.blocks = blocks_for(grammar.boundary)
        self.zeros = aligned_zeros(LANES)
        self.scores = aligned_zeros(self.blocks * LANES)
        self.scored_positions = np.zeros(1 << (window - 1).bit_length(), np.int64)
        self.token_scores = aligned_zeros(len(self.scored_positions) * len(self.scores))

    def prepare(self, first_token: int) -> None:
        """Hash what each template reads of the sentence, at every position."""
        views = self.memory.views
        self.given.first_token = self.vectors.first_token = first_token
        self.vectors.length = views.length
        for template in range(len(self.seeds)):
            keys, seed = self.keys[template], self.seeds[template]
            for position in range(views.length):
                keys[position] = seed
        for index in range(len(self.atoms)):
            atom = self.atoms[index]
            keys, values = (
                self.keys[atom.template],
                views.values[atom.view_id, REACH + atom.offset :],
            )
            for position in range(views.length):
                keys[position] = mix(keys[position], values[position])
        self.forget_scores()

    def drop_out(self, rate: float, salt: int) -> None:
        """Hide a random share of the features, so that the model leans on none too much."""
        self.given.drop_out(rate, salt)
        self.vectors.drop_out(rate, salt)
        cut = int(rate * MASK)
        for template in range(len(self.seeds)):
            keys, state = self.keys[template], mix(salt, self.seeds[template])
            for position in range(self.memory.views.length):
                hidden = mix(mix(state, position), 0) < cut
                keys[position] = NO_FEATURE if hidden else keys[position]

    def forget_scores(self) -> None:
        for row in range(len(self.scored_positions)):
            self.scored_positions[row] = -1

    def score(self, position: int, row: int, blocks: int) -> None:
        """Fill the first `blocks` of `scores`, unscaled, given the registers in this memory row."""
        for path in range(len(self.path_slots)):
            self.path_keys[path] = self._path_key(path, position, row)
            self.table.prefetch_slot(self.path_keys[path])
        shared = self._score_token(position)
        for path in range(len(self.path_slots)):
            self.path_slots[path] = self.table.find(self.path_keys[path])
        for block in range(blocks):
            lanes = load(self.token_scores, shared + block * LANES)
            store(self.scores, block * LANES, self.table.add_weights(lanes, self.path_slots, block))

    def features(self, position: int, row: int, label: int, delta: Delta, times: float) -> None:
        for template in range(len(self.seeds)):
            key = self.key(template, position, row)
            if key != NO_FEATURE:
                delta.add((key << LABEL_BITS) | label, times)
        if len(self.given.keys):
            self.given.features(position, label, delta, times)
        if len(self.vectors.keys):
            self.vectors.features(position, label, delta, times)
        self.forget_scores()  # the weights are about to change

    def key(self, template: int, position: int, row: int) -> int:
        if template < len(self.token_slots):
            return int(self.keys[template, position])
        return self._path_key(template - len(self.token_slots), position, row)

    def _score_token(self, position: int) -> int:
        """Where in `token_scores` this position's start."""
        row = position & (len(self.scored_positions) - 1)
        start = row * len(self.scores)
        if self.scored_positions[row] != position:
            self.scored_positions[row] = position
            # Scoring waits on memory, so ask for the next tokens' features before they are due.
            for template in range(len(self.token_slots)):
                self.table.prefetch_slot(self.keys[template, position + 2])
                self.table.prefetch_weights(self.keys[template, position + 1])
                self.token_slots[template] = self.table.find(self.keys[template, position])
            for block in range(self.blocks):
                lanes = self.table.add_weights(load(self.zeros, 0), self.token_slots, block)
                store(self.token_scores, start + block * LANES, lanes)
            if len(self.given.keys):
                self.given.add_scores(position, self.table, self.token_scores, start, self.blocks)
            if len(self.vectors.keys):
                self.vectors.add_scores(position, self.table, self.token_scores, start, self.blocks)
        return start

    def _path_key(self, path: int, position: int, row: int) -> int:
        total = 0
        for atom in range(MAX_PATH_ATOMS):
            total += self.memory.rows[row, self.path_atoms[path, atom]] * _SPREAD[atom]
        key = self.keys[len(self.token_slots) + path, position]
        return NO_FEATURE if key == NO_FEATURE else mix(key, total & MASK)
