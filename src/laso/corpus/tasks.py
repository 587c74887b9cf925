"""What a model can be asked to predict. A tagger's task is an entry here, and its presets."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from operator import ne
from typing import Any, NamedTuple, Self

from laso._checks import one_of
from laso._errors import InputError
from laso.corpus.options import LONGEST, LONGEST_TO_PARSE
from laso.corpus.schemes import OUTSIDE, PREFIXES, kinds_of, rewrite, split_tag
from laso.corpus.sentence import LabelColumn, Sentence, as_rows, by_layer

AUTO = "auto"  # in place of a task's name: tell it from the labels
_ENTITIES = {"PER", "PERSON", "LOC", "LOCATION", "ORG", "ORGANIZATION", "GPE", "MISC"}
_CHUNKS_LEAVE = 0.35  # of the tokens outside, at most
_MOST_SLIPS = 0.02  # the share of span tags that may be out of place
_FOR_ORDER = 1000  # sentences


class _Universal(NamedTuple):
    lemma: str | None
    upos: str | None
    feats: str | None
    head: int | None
    deprel: str | None


class Analysis(_Universal):
    """What a treebank says of a word, or a `Parser` finds. None is a field that is not there.

    It is a named tuple of the first five, which all treebanks share. `xpos` has a name only, so
    it takes no part in unpacking or comparing.

    Attributes:
        lemma: Its dictionary form.
        upos: Its part of speech, such as "NOUN".
        feats: Its features, such as "Case=Nom|Number=Sing", or "_" if it has none.
        head: The number of the word that it depends on, counted from 1; 0 for the root.
        deprel: Its relation to that word, such as "nsubj" or "nmod:poss".
        xpos: Its part of speech in the treebank's own set of tags, such as "NNS".
    """

    xpos: str | None = None

    def __new__(
        cls,
        lemma: str | None = None,
        upos: str | None = None,
        feats: str | None = None,
        head: int | None = None,
        deprel: str | None = None,
        xpos: str | None = None,
    ) -> Self:
        self = tuple.__new__(cls, (lemma, upos, feats, head, deprel))
        if xpos is not None:
            self.xpos = xpos
        return self

    def __repr__(self) -> str:
        return f"Analysis({', '.join(f'{k}={v!r}' for k, v in self._asdict().items())})"

    def _asdict(self) -> dict[str, Any]:
        return super()._asdict() | vars(self)

    def _replace(self, **fields: Any) -> Self:
        return type(self)(**self._asdict() | fields)

    __replace__ = _replace


FIELDS = (*Analysis._fields, "xpos")


@dataclass(frozen=True)
class Task:
    """How a model's labels lie in a file. Its methods go between the two."""

    name: str
    layers: tuple[bool, ...]  # whether each layer of labels is of span tags; a tagger has 1 or 2
    chunks: bool = False  # where a file has both chunks and entities, which are wanted
    fields: tuple[str, ...] = ()  # the names of its layers, if they have names of their own
    format: str | None = None  # that answers are written in, if not in the input's
    longest: int = LONGEST  # tokens in a file's sentence
    skips_blanks: bool = True  # whether tokens of white space may be kept from the model

    @property
    def paired(self) -> bool:
        """Whether a token's label is a pair, with a part for each layer."""
        return len(self.layers) > 1

    @property
    def predicts_pos(self) -> bool:
        """If so, a part of speech is no input."""
        return not all(self.layers)

    def as_layers(self, labels: list[Any], names: Sequence[str], scheme: str) -> list[LabelColumn]:
        """A model's answer for a sentence, ready to be written."""
        layers, columns = [], by_layer(labels, len(self.layers))
        for name, spans, own in zip(names, self.layers, columns, strict=True):
            if not spans:
                own = list(map(str, own))
            elif scheme != "keep":
                own = rewrite(own, scheme)
            layers.append(LabelColumn(name, own, spans))
        return layers

    def as_labels(self, layers: Sequence[LabelColumn]) -> list[Any]:
        """The reverse: a sentence's labels as `fit` takes them."""
        return as_rows([layer.labels for layer in layers])

    def check_writable(self, sentence: Sentence, names: Sequence[str]) -> None:
        """Refuse a sentence of CoNLL-U in which these layers would be misread."""

    def weighed(self, names: Sequence[str]) -> Sequence[int]:
        """The places of those of these layers that get a confidence."""
        return range(len(names))

    def measure(self, names: Sequence[str], labels: Iterable[Sequence[Any]]) -> str:
        """What training goes by, on a dev set with these layers and labels."""
        return "F1" if all(self.layers) and not any(None in own for own in labels) else "accuracy"


class ParseTask(Task):
    """A label is an `Analysis`, and the layers are some of its fields."""

    def as_layers(self, labels: list[Any], names: Sequence[str], scheme: str) -> list[LabelColumn]:
        return as_fields(labels, names)

    def as_labels(self, layers: Sequence[LabelColumn]) -> list[Any]:
        columns = {layer.name: layer.labels for layer in layers}
        absent = [None] * max(map(len, columns.values()))
        return list(map(Analysis, *(columns.get(name, absent) for name in self.fields)))

    def check_writable(self, sentence: Sentence, names: Sequence[str]) -> None:
        if "head" in names:
            check_ids(sentence)

    def weighed(self, names: Sequence[str]) -> Sequence[int]:
        if "deprel" not in names:
            raise InputError(
                "a parser's confidences are those of its arcs, but it writes no deprel"
            )
        return [names.index("deprel")]

    def measure(self, names: Sequence[str], labels: Iterable[Sequence[Any]]) -> str:
        return "LAS" if "head" in names else "accuracy"


TASKS = {
    task.name: task
    for task in (
        Task("chunk", (True,), chunks=True),
        Task("ner", (True,)),
        Task("pos", (False,)),
        Task("joint", (False, True), chunks=True),
    )
}
PARSE = ParseTask(
    "parse",
    (False,) * len(FIELDS),
    fields=FIELDS,
    format="conllu",
    longest=LONGEST_TO_PARSE,
    skips_blanks=False,  # heads count every word
)
ALL_TASKS = [*TASKS, PARSE.name]


def any_task_named(name: object) -> Task:
    """A tagger's task, or the parser's."""
    return TASKS.get(one_of("task", name, ALL_TASKS), PARSE)


def task_named(name: object) -> Task:
    return TASKS[one_of("task", name, TASKS)]


def task_of(labels: Sequence[Sequence[Any]]) -> str:
    """The tagger's task that suits these lists of labels.

    Spans are chunks if some are noun phrases, or if they cover the text and name no entities.
    """
    known = (label for label in chain.from_iterable(labels) if label is not None)
    if isinstance(first := next(known, None), Sequence) and not isinstance(first, str):
        return "joint" if len(first) == 2 else "pos"
    counts = Counter[Any]()
    with suppress(TypeError):  # training will say which label cannot be one
        counts.update(chain.from_iterable(labels))
    del counts[None]
    kinds, outside = set(map(str.upper, kinds_of(counts))), counts[OUTSIDE]
    typed = sum(count for label, count in counts.items() if kinds_of([label]))
    # Where most are like B-NP, the others are slips, and training names them.
    if 2 * typed <= counts.total() - outside and not are_in_order(labels):
        return "pos"
    covering = outside <= _CHUNKS_LEAVE * counts.total() and kinds.isdisjoint(_ENTITIES)
    return "chunk" if "NP" in kinds or covering else "ner"


def are_in_order(labels: Sequence[Sequence[Any]]) -> bool:
    """Whether these are span tags. Plain labels can look so, but come in no scheme's order."""
    tags = [tag for tag in chain.from_iterable(labels) if tag is not None]
    if not all(isinstance(tag, str) for tag in tags) or not all(map(split_tag, set(tags))):
        return False
    whole = [own for own in labels[:_FOR_ORDER] if None not in own]
    tags = list(chain.from_iterable(whole))
    allowed = _MOST_SLIPS * (len(tags) - tags.count(OUTSIDE))
    return any(
        sum(map(ne, tags, chain.from_iterable(rewrite(own, scheme) for own in whole))) <= allowed
        for scheme in PREFIXES
    )


def as_fields(words: Sequence[Analysis], names: Collection[str] = ()) -> list[LabelColumn]:
    """The fields of these names or, by default, those that the first word has."""
    xpos = [getattr(word, "xpos", None) for word in words]  # a plain tuple has none
    columns = zip(FIELDS, [*by_layer(words, len(Analysis._fields)), xpos], strict=True)
    return [
        LabelColumn(name, values, False)
        for name, values in columns
        if (name in names if names else values and values[0] is not None)
    ]


def check_ids(sentence: Sentence) -> None:
    """A head counts words from 1, so other IDs would give it another meaning."""
    for row, given in enumerate(sentence.columns.get("id", ())):
        if str(given) != str(row + 1):
            raise InputError(f"{sentence.place(row)}: word {row + 1} has the ID {given:.20}")
