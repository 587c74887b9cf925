"""`laso.Tagger`."""

import os
from collections.abc import Callable, Iterable, Sequence
from copy import copy
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Any, Self

from laso._checks import one_of
from laso._errors import InputError, InputTypeError
from laso._files import PathLike
from laso._learning.epochs import Epoch
from laso._modelfile import Source
from laso.tagging.base import Dev, LabelLists, Trainable
from laso.tagging.examples import Examples
from laso.tagging.features.lexicon import Lexicon
from laso.tagging.features.source import Sentence, count_columns
from laso.tagging.features.templates import JOINT_LAYERS
from laso.tagging.model import ModelSpec
from laso.tagging.presets import TASKS, column_names, default_templates


@dataclass(eq=False)
class Tagger(Trainable):
    """A sequence tagger, trained inside its own beam search.

    A sentence is a list of words, or of `(word, pos, ...)` rows. `task` is "chunk" or "ner" for
    span tags such as B-NP, "pos" for any plain labels, or "joint" for `(pos, chunk)` pairs from
    words alone. Options left as None take the value of the `preset`, "default" or "fast".
    docs/tagging.md describes them all.

    After `fit`, `history_` lists the epochs, `classes_` the labels, `columns_` the fields of a
    token that are read, and `templates_` the feature templates.
    """

    _: KW_ONLY
    moves: str = "token"
    templates: Sequence[str] | dict[str, Sequence[str]] | None = None
    word_lists: Sequence[PathLike] = ()
    clusters: PathLike | None = None
    encoding: str = "utf-8"

    _KIND = "tagger"

    def fit(
        self,
        sentences: Iterable[Sentence],
        labels: LabelLists,
        dev: Dev | None = None,
        *,
        on_epoch: Callable[[Epoch], None] | None = None,
        on_progress: Callable[[int], None] | None = None,
    ) -> Self:
        """Learn from `labels`, which has a label, or None if it is not known, for each token.

        With `dev=(sentences, labels)`, keeps the best epoch on it, stops when gains stop, and
        calibrates on it. `on_progress` is told how many more sentences have been learned from.
        Ctrl-C raises KeyboardInterrupt as usual, but leaves the best model so far in the tagger.
        """
        return self._fit(sentences, labels, dev, on_epoch, on_progress)

    @classmethod
    def _open(cls, source: Source) -> Self:
        tagger = super()._open(source)
        # Its model holds the contents of the files that have these names.
        vars(tagger)["_stored_files"] = copy(tagger.word_lists), tagger.clusters
        return tagger

    @property
    def columns_(self) -> list[str]:
        return list(self._searcher().spec.columns)

    @property
    def templates_(self) -> list[str] | dict[str, list[str]]:
        layers = [list(templates) for templates in self._searcher().spec.templates]
        return layers[0] if len(layers) == 1 else dict(zip(JOINT_LAYERS, layers, strict=True))

    def _check(self) -> None:
        one_of("task", self.task, TASKS)
        one_of("moves", self.moves, ("token", "chunk"))
        if self.moves == "chunk" and self.task not in ("chunk", "ner"):
            raise InputError("moves='chunk' is for the tasks 'chunk' and 'ner'")
        if isinstance(self.word_lists, str | os.PathLike):
            raise InputTypeError("word_lists must be a list of files")
        self._own_templates()
        super()._check()

    def _own_templates(self) -> list[list[str]] | None:
        if self.templates is None:
            return None
        layers: list[Any] = [self.templates]
        if self.task == "joint":
            if not isinstance(self.templates, dict) or set(self.templates) != set(JOINT_LAYERS):
                raise InputTypeError(
                    "the joint task's templates are {'pos': [...], 'chunk': [...]}"
                )
            layers = [self.templates[name] for name in JOINT_LAYERS]
        for texts in layers:
            listed = isinstance(texts, list | tuple) and len(texts) > 0
            if not listed or not all(isinstance(text, str) for text in texts):
                raise InputTypeError(f"templates must be a list of strings, not {texts!r:.60}")
        return [list(texts) for texts in layers]

    def _to_json(self) -> dict[str, Any]:
        """Of word lists and clusters, only the files' names are recorded here."""
        return super()._to_json() | {
            "word_lists": [Path(path).name for path in self.word_lists],
            "clusters": self.clusters and Path(self.clusters).name,
        }

    def _task_for(self, train: Examples) -> str:
        return self.task

    def _new_spec(self, train: Examples) -> ModelSpec:
        preset, labels = self._settings(), train.label_sets()
        columns = column_names(self.task, count_columns(train.sentences))
        if (self.word_lists, self.clusters) == vars(self).get("_stored_files"):
            lexicon = self._model.spec.lexicon
        else:
            lexicon = Lexicon.read(self.word_lists, self.clusters, self.encoding)
            vars(self).pop("_stored_files", None)
        defaults = default_templates(self.task, self.preset, columns + lexicon.columns)
        templates = self._own_templates() or defaults
        longest = train.longest_span() if self.moves == "chunk" else None
        return ModelSpec(
            self.task, columns, lexicon, templates, labels, preset.beam, preset.gap, longest
        )
