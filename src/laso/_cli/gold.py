"""The right labels of a file that need not have any, in the form that a model takes."""

from dataclasses import replace
from typing import Any

import laso
from laso._cli.options import Reading
from laso._cli.trained_on import SavedColumns
from laso.corpus.selection import LAYERS, Selection, as_rows, usual_labels
from laso.corpus.sentence import LabelColumn, Sentence


class Gold:
    def __init__(self, tagger: "laso.Tagger", selection: Selection) -> None:
        """With no labels in the `selection`, each sentence's usual columns are tried."""
        self._selection, self._kinds = selection, LAYERS[tagger.task]
        self._trained = SavedColumns.of(tagger)
        # A model that was trained from Python may have labels that are not strings.
        plain = (each[0] if len(self._kinds) > 1 else each for each in tagger.classes_)
        self._plain = {str(label): label for label in plain}

    def of(self, sentence: Sentence) -> list[Any] | None:
        if self._selection.labels:
            return self._read(sentence, self._selection)
        try:
            names = self._trained.labels_in(sentence, Reading())
            names = list(map(sentence.find, names)) or usual_labels(sentence, self._kinds)
            if not set(names).isdisjoint(self._selection.inputs):
                return None
            labels = dict(zip(names, self._kinds, strict=True))
            return self._read(sentence, replace(self._selection, labels=labels), guessed=True)
        except ValueError:  # it has no such columns, or they hold something else
            return None

    def for_model(self, layers: list[LabelColumn]) -> list[Any]:
        return as_rows(
            [
                layer.labels if layer.spans else [self._plain.get(x, x) for x in layer.labels]
                for layer in layers
            ]
        )

    def _read(
        self, sentence: Sentence, selection: Selection, *, guessed: bool = False
    ) -> list[Any] | None:
        split = sentence.for_labels(selection.labels)
        layers = selection.read_labels(split)
        foreign = not layers[0].spans and self._plain.keys().isdisjoint(layers[0].labels)
        if split.size > sentence.size or (guessed and foreign):
            return None
        return self.for_model(layers)
