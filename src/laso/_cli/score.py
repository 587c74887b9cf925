"""`laso score`, and the report that it shares with `laso eval`."""

import json
import warnings
from collections.abc import Iterator, Sequence
from itertools import chain, islice, zip_longest
from typing import Annotated, Any, TypeAlias

from typer import Argument, Option

from laso._checks import whole_number
from laso._cli.first_sentence import SAMPLE, start_labelled
from laso._cli.labelled import Example, examples_of, scheme_of, tell_kind, with_marks
from laso._cli.options import GoldReading, Json, Task, listed, with_groups
from laso._cli.scored_columns import both, overwritten, predicted, usual
from laso._cli.terminal import say
from laso._errors import InputError
from laso._files import STDIN
from laso.corpus.confusions import Confusions
from laso.corpus.metrics import scores_for
from laso.corpus.schemes import rewrite
from laso.corpus.selection import Selection, as_rows
from laso.corpus.sentence import RANK, LabelColumn, Sentence

Commonest: TypeAlias = Annotated[
    int, Option("--confusions", metavar="N", help="Add the N commonest confusions, with examples.")
]


class Report:
    def __init__(self, task: str, confusions: int) -> None:
        self._scores, self._confusions = scores_for(task), Confusions()
        self._wanted = whole_number("--confusions", confusions, least=0)

    def add(
        self, example: Example, gold: Sequence[LabelColumn], found: Sequence[LabelColumn]
    ) -> None:
        sentence, words = example.sentence, example.inputs[0]
        for right, own in zip(gold, found, strict=True):
            for labels in (right.labels, own.labels):
                if None in labels:
                    place = sentence.place(labels.index(None))
                    raise InputError(f"{place}: a label is missing, and a score needs them all")
            if self._wanted and right.labels != own.labels:
                self._confusions.add(sentence, words, right.labels, own.labels, spans=right.spans)
        self._scores.add(*(as_rows([layer.labels for layer in each]) for each in (gold, found)))

    def show(self, as_json: bool, figures: dict[str, Any], remark: str = "") -> None:
        if as_json:
            commonest = self._confusions.commonest(self._wanted)
            more = {"confusions": commonest} if self._wanted else {}
            print(json.dumps(self._scores.as_dict() | figures | more, ensure_ascii=False))
        else:
            parts = self._scores.report(), remark, self._confusions.report(self._wanted)
            print("\n".join(filter(None, parts)))


@with_groups
def score(
    file: Annotated[str, Argument(help="A tagged file, or - for a pipe.")] = STDIN,
    *,
    gold: Annotated[str | None, Option(help="Take the gold labels from this file.")] = None,
    task: Annotated[
        Task | None, Option(help="The kind of labels.  [default: by their look]")
    ] = None,
    as_json: Json = False,
    confusions: Commonest = 0,
    reading: GoldReading,
) -> None:
    """Report on a file of gold and predicted labels: its last two columns, or --labels A,B."""
    if task is Task.joint:
        raise InputError(
            "score one layer at a time, with --labels GOLD,PREDICTED, or use laso eval"
        )
    labels, spans = listed(reading.labels), task is not Task.pos
    first, sentences = start_labelled(reading.open(file), labels, spans=spans)
    pairs: Iterator[tuple[Example, list[LabelColumn]]]
    if gold is None:
        if len(set(names := list(map(first.find, labels)) or both(first, task))) != 2:
            raise InputError("--labels must name 2 columns here: the gold and the predicted labels")
        spans, examples = _read(first, sentences, names, reading, task)
        pairs = ((example, example.layers[1:]) for example in examples)
    else:
        spans, pairs = _against_gold(first, sentences, gold, reading, task)
    report = Report("chunk" if spans else "pos", confusions)
    for example, found in _in_one_scheme(pairs):
        report.add(example, example.layers[:1], found)
    report.show(as_json, {})


def _read(
    first: Sentence,
    sentences: Iterator[Sentence],
    names: list[str],
    reading: GoldReading,
    task: Task | None,
) -> tuple[bool, Iterator[Example]]:
    """Whether these columns hold span tags, and the examples. Words serve only to show errors."""
    words = [*map(first.find, listed(reading.columns)), *first.roles().inputs, names[0]][:1]
    sentences = filter(_is_best, sentences)
    kinds = dict.fromkeys(names, task is not Task.pos)
    selection = with_marks(Selection(words, kinds), reading)
    if task is None:
        selection, sentences = tell_kind(sentences, selection)
    return selection.labels[names[0]], examples_of(sentences, selection)


def _in_one_scheme(
    pairs: Iterator[tuple[Example, list[LabelColumn]]],
) -> Iterator[tuple[Example, list[LabelColumn]]]:
    """Predictions that are already in the gold scheme stay as they are, as in conlleval."""
    sample = list(islice(pairs, SAMPLE))
    scheme = scheme_of(example.layers[0] for example, _ in sample)
    differs = scheme != scheme_of(found[0] for _, found in sample)
    for example, (layer,) in chain(sample, pairs):
        known = differs and None not in layer.labels
        yield example, [layer._replace(labels=rewrite(layer.labels, scheme)) if known else layer]


def _against_gold(
    first: Sentence,
    sentences: Iterator[Sentence],
    gold: str,
    reading: GoldReading,
    task: Task | None,
) -> tuple[bool, Iterator[tuple[Example, list[LabelColumn]]]]:
    labels, corpus = listed(reading.labels), reading.open(gold)
    added = own = first.find(labels[-1]) if labels else predicted(first, task)
    if own is None:  # tag may have written over a column
        own, (ours, sentences) = usual(first, task), _sample(sentences)
        right, rest = _sample(corpus.sentences)
        corpus = corpus._replace(sentences=rest)
        if changed := overwritten(own, ours, right):
            if changed != own:
                say(f"Scoring {changed}, in which the files differ")
            own, labels = changed, [changed]
    spans, found = _read(first, sentences, [own], reading, task)
    task = Task.chunk if spans else Task.pos
    first, sentences = start_labelled(corpus, labels[:1], spans=spans)
    name = first.find(labels[0]) if labels else usual(first, task)
    pairs = _aligned(_read(first, sentences, [name], reading, task)[1], found)
    return spans, pairs if labels or (added and added != name) else _doubting(pairs, own)


def _is_best(sentence: Sentence) -> bool:
    """False of the runners-up in an n-best list."""
    return sentence.note(RANK) in (None, "1")


def _sample(sentences: Iterator[Sentence]) -> tuple[list[Sentence], Iterator[Sentence]]:
    best = (each for each in sentences if each.size and _is_best(each))
    sample = list(islice(best, SAMPLE))
    return sample, chain(sample, best)


def _doubting(
    pairs: Iterator[tuple[Example, list[LabelColumn]]], name: str
) -> Iterator[tuple[Example, list[LabelColumn]]]:
    """A column that tag never touched would score 100%."""
    same = True
    for example, found in pairs:
        same = same and example.layers[0].labels == found[0].labels
        yield example, found
    if same:
        warnings.warn(
            f"column {name} is the same in both files, and may hold no predictions; "
            "name the columns to compare with --labels GOLD,PREDICTED",
            stacklevel=1,
        )


def _aligned(
    gold: Iterator[Example], found: Iterator[Example]
) -> Iterator[tuple[Example, list[LabelColumn]]]:
    for right, own in zip_longest(gold, found):
        if right is None or own is None:
            raise InputError(f"{(right or own).sentence.place()}: the other file has ended")
        if right.inputs != own.inputs:
            raise InputError(
                f"{own.sentence.place()} and {right.sentence.place()}: the words differ"
            )
        yield right, own.layers
