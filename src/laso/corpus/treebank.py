"""Treebanks: their fields, the check that heads make a tree, and the scores of a parse."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache
from numbers import Integral
from operator import and_, eq
from typing import Any, Self

from laso._errors import InputError, InputTypeError, option
from laso._files import printable
from laso.corpus.confusions import Confusions
from laso.corpus.guess import Sample
from laso.corpus.selection import Selection
from laso.corpus.sentence import (
    LabelColumn,
    Labelled,
    Sentence,
    by_layer,
)
from laso.corpus.tasks import Analysis

_FIGURES = {"upos": "UPOS", "feats": "FEATS", "lemma": "Lemmas", "uas": "UAS", "las": "LAS"}
# The features that the CoNLL 2018 shared task compares.
_UNIVERSAL = {
    *("Abbr", "Animacy", "Aspect", "Case", "Definite", "Degree", "Evident", "Foreign", "Gender"),
    *("Mood", "NumType", "Number", "Person", "Polarity", "Polite", "Poss", "PronType", "Reflex"),
    *("Tense", "VerbForm", "Voice"),
}


class TreebankSelection(Selection):
    """The words, and some fields of `Analysis`. Heads are numbers, and make a tree."""

    @classmethod
    def of_fields(cls, sample: Sample, words: list[str], named: Sequence[str]) -> Self:
        wanted = [name.lower() for name in named] or Analysis._fields
        check_fields(wanted, to_learn=False)
        if missing := [name for name in wanted if name not in sample.first.columns]:
            raise InputError(
                f"{sample.first.place()}: no column {missing[0]!r}; a treebank is a CoNLL-U file"
            )
        return cls(words, {name: False for name in Analysis._fields if name in wanted})

    def without_blanks(self, sentence: Sentence) -> Sentence:
        return sentence  # heads count every word

    def read_labels(self, sentence: Sentence) -> list[LabelColumn]:
        layers = []
        for name in self.labels:
            values = ["_" if value is None else value for value in sentence.column(name)]
            if name == "head":
                check_ids(sentence)
                values = [int(v) if v.isdecimal() and len(v) < 10 else v for v in map(str, values)]
                _check_tree(sentence, values)
            layers.append(LabelColumn(name, values, False))
        return layers


def check_fields(names: Collection[str], *, to_learn: bool) -> None:
    if not names or not set(names) <= set(Analysis._fields):
        raise InputError(f"a treebank's labels are some of {', '.join(Analysis._fields)}")
    if to_learn and ("upos" not in names or ("head" in names) != ("deprel" in names)):
        raise InputError("a parser learns upos at least, and head and deprel only together")


def as_fields(words: Sequence[Analysis], names: Collection[str] = ()) -> list[LabelColumn]:
    """The fields of these names or, by default, those that the first word has."""
    columns = zip(Analysis._fields, by_layer(words, len(Analysis._fields)), strict=True)
    return [
        LabelColumn(name, values, False)
        for name, values in columns
        if (name in names if names else values and values[0] is not None)
    ]


def as_analyses(layers: Iterable[LabelColumn]) -> list[Analysis]:
    """The reverse of `as_fields`."""
    columns = {layer.name: layer.labels for layer in layers}
    absent = [None] * max(map(len, columns.values()))
    return list(map(Analysis, *(columns.get(name, absent) for name in Analysis._fields)))


def analysed(sentence: Sentence, words: Any, names: Collection[str] = ()) -> list[LabelColumn]:
    """`as_fields` for what comes from Python, which it checks."""
    width = len(Analysis._fields)
    if not isinstance(words, Sequence) or not all(
        isinstance(word, tuple | list) and len(word) == width for word in words
    ):
        raise InputTypeError(
            f"{sentence.place()} must have a laso.Analysis for each word, as laso.read gives with "
            f"{option('task', 'parse')}, not {words!r:.60}"
        )
    if len(words) != sentence.size:
        raise InputError(f"{sentence.place()} has {sentence.size} tokens but {len(words)} labels")
    layers = as_fields(words, names)
    for name, values, *_ in layers:
        if name == "head":
            _check_tree(sentence, values)
        elif not all(isinstance(value, str) and value and "\0" not in value for value in values):
            raise InputError(f"{sentence.place()}: each word's {name} must be a string with text")
    return layers


def check_ids(sentence: Sentence) -> None:
    """A head counts words from 1, so other IDs would give it another meaning."""
    for row, given in enumerate(sentence.columns.get("id", ())):
        if str(given) != str(row + 1):
            raise InputError(f"{sentence.place(row)}: word {row + 1} has the ID {given:.20}")


def _check_tree(sentence: Sentence, heads: list[Any]) -> None:
    def fault(row: int, what: str) -> InputError:
        return InputError(f"{sentence.place(row)}: word {row + 1} {what}")

    for row, head in enumerate(heads):
        if head is None or head == "_":
            labels = option("labels", "upos,feats,lemma")
            raise fault(row, f"has no head; to leave the trees out, say {labels}")
        if not isinstance(head, int | Integral) or not 0 <= int(head) <= len(heads):
            raise fault(row, f"has the head {head!r:.20}, which is no word of its sentence")
    walks = [-1] + [0] * len(heads)  # for each word, the first from which a walk came by it
    for start in range(1, len(walks)):
        word = start
        while not walks[word]:
            walks[word], word = start, heads[word - 1]
        if walks[word] == start:
            raise fault(word - 1, "is in a cycle: its heads lead back to it")
    if heads.count(0) > 1:
        raise fault(heads.index(0, heads.index(0) + 1), "is a second root; a tree has one")


class ParseScores:
    """How well a parser's answers agree with a treebank, as the CoNLL 2018 shared task counts.

    Each figure is a share of all the words, in percent, or None if its fields were not compared.

    Attributes:
        tokens: How many words were compared.
    """

    def __init__(self, confusions: int = 0) -> None:
        self.tokens = 0
        self._right = Counter[str]()
        self._confusions, self._most_confusions = Confusions(), confusions

    @property
    def upos(self) -> float | None:
        """The part of speech is right."""
        return self._share("upos")

    @property
    def feats(self) -> float | None:
        """The universal features are right. A language's own are not compared."""
        return self._share("feats")

    @property
    def lemma(self) -> float | None:
        """The lemma is right, or the treebank gives none."""
        return self._share("lemma")

    @property
    def uas(self) -> float | None:
        """The head is right."""
        return self._share("uas")

    @property
    def las(self) -> float | None:
        """The head and the relation are right. Subtypes, as in "nmod:poss", are not compared."""
        return self._share("las")

    def as_dict(self) -> dict[str, Any]:
        """Every figure, as `--json` prints them."""
        figures: dict[str, Any] = {"tokens": self.tokens, **self._figures()}
        if self._most_confusions:
            figures["confusions"] = self._confusions.commonest(self._most_confusions)
        return figures

    def __str__(self) -> str:
        lines = [f"{_FIGURES[name]:>7}: {share:6.2f}%" for name, share in self._figures().items()]
        mistakes = printable(self._confusions.report(self._most_confusions))
        return "\n".join(filter(None, [f"processed {self.tokens} words.", *lines, mistakes]))

    def __repr__(self) -> str:
        return f"<ParseScores {' '.join(f'{k}={v:.2f}' for k, v in self._figures().items())}>"

    def _add(self, gold: Labelled, predicted: Iterable[LabelColumn]) -> None:
        right = {layer.name: layer.labels for layer in gold.layers}
        found = {layer.name: layer.labels for layer in predicted if layer.name in right}
        self.tokens += gold.sentence.size
        agreed = {
            name: list(map(eq, _compared(name, right[name]), _compared(name, found[name])))
            for name in found
        }
        if "lemma" in agreed:
            pairs = zip(agreed["lemma"], right["lemma"], strict=True)
            agreed["lemma"] = [same or lemma == "_" for same, lemma in pairs]
        if "head" in agreed:
            agreed["uas"] = agreed["head"]
            if "deprel" in agreed:
                agreed["las"] = list(map(and_, agreed["head"], agreed["deprel"]))
        self._right.update({name: sum(own) for name, own in agreed.items()})
        if self._most_confusions and (name := "deprel" if "deprel" in found else "upos") in found:
            sides = right[name], found[name]
            self._confusions.add(gold.sentence, gold.inputs[0], *sides, spans=False)

    def _share(self, name: str) -> float | None:
        return 100 * self._right[name] / self.tokens if name in self._right else None

    def _figures(self) -> dict[str, float | None]:
        return {name: self._share(name) for name in _FIGURES if name in self._right}


def _compared(name: str, values: list[Any]) -> Iterable[Any]:
    if name == "deprel":
        return (relation.partition(":")[0] for relation in values)
    return map(_universal, values) if name == "feats" else values


@lru_cache(1 << 14)
def _universal(features: str) -> list[str]:
    return sorted(each for each in features.split("|") if each.partition("=")[0] in _UNIVERSAL)
