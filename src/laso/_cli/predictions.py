"""A model's answers for a batch of sentences, as layers of labels and notes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

from typer import Option

import laso
from laso._checks import whole_number
from laso._cli.options import Scheme, Target
from laso._cli.terminal import Beam, Threads
from laso._errors import InputError
from laso.corpus.formats.passages import Passage
from laso.corpus.schemes import rewrite
from laso.corpus.selection import LAYERS, as_rows
from laso.corpus.sentence import RANK, LabelColumn, Labelled, Sentence

_DIGITS = 4
_WRITTEN_AS_SPANS = ("spans", "html", "terminal")


@dataclass(frozen=True)
class Answering:
    to: Annotated[
        Target | None, Option(help="What to write.  [default: the input, with labels added]")
    ] = None
    scheme: Annotated[Scheme, Option(help="How to write span tags; keep is as in training.")] = (
        Scheme.keep
    )
    n_best: Annotated[
        int | None, Option(metavar="N", help="Write each sentence with its N best labellings.")
    ] = None
    confidence: Annotated[
        bool, Option("--confidence", help="Add the probability of each label or span.")
    ] = False
    beam: Beam = None
    threads: Threads = 1

    def __post_init__(self) -> None:
        if self.n_best is not None:
            from laso.tagging.model import MAX_BEAM

            whole_number("--n-best", self.n_best, most=MAX_BEAM)
        if (self.n_best is not None) + self.confidence + (self.beam is not None) > 1:
            raise InputError("--n-best, --confidence and --beam each set the search: choose one")


@dataclass(frozen=True)
class Predictions:
    tagger: "laso.Tagger"
    answering: Answering
    names: list[str]  # of the layers
    target: str | None  # the format to be written, or None for the input's

    def of(self, batch: list[Sentence], inputs: list[list[list[str]]]) -> Iterator[Labelled]:
        sentences, options = list(map(as_rows, inputs)), self.answering
        if options.n_best is not None:
            ranked = self.tagger.predict_nbest(sentences, options.n_best)
            for sentence, own, labellings in zip(batch, inputs, ranked, strict=True):
                for rank, copy in enumerate(sentence.repeated(len(labellings)), 1):
                    labels, score = labellings[rank - 1]
                    notes = {RANK: rank, "predicted_score": round(score, _DIGITS)}
                    yield Labelled(copy, own, self._layers(labels), notes)
            return
        predicted = self.tagger.predict(sentences, beam=options.beam, threads=options.threads)
        layers = list(map(self._layers, predicted))
        if options.confidence:
            layers = list(map(_weighed, layers, self._chances(batch, sentences, predicted)))
        yield from map(Labelled, batch, inputs, layers, [{}] * len(batch))

    def _layers(self, labels: list[Any]) -> list[LabelColumn]:
        return as_layers(labels, self.names, LAYERS[self.tagger.task], self.answering.scheme)

    def _chances(
        self, batch: list[Sentence], sentences: list[list[Any]], predicted: list[list[Any]]
    ) -> list[list[list[float]]]:
        """By sentence, layer and token. Where spans are written, a token has its span's chance."""
        kinds, marginals = LAYERS[self.tagger.task], self.tagger.predict_marginals(sentences)
        chances = [
            [
                [table[label] for table, label in zip(*layer, strict=True)]
                for layer in zip(*(_by_layer(each, len(kinds)) for each in pair), strict=True)
            ]
            for pair in zip(marginals, predicted, strict=True)
        ]
        if not kinds[-1]:
            return chances
        chosen = [number for number, each in enumerate(batch) if self._writes_spans(each)]
        found = self.tagger.predict_spans([sentences[number] for number in chosen])
        for number, spans in zip(chosen, found, strict=True):
            for start, end, _, confidence in spans:
                chances[number][-1][start:end] = [confidence] * (end - start)
        return chances

    def _writes_spans(self, sentence: Sentence) -> bool:
        return self.target in _WRITTEN_AS_SPANS if self.target else isinstance(sentence, Passage)


def as_layers(
    labels: list[Any], names: Sequence[str], kinds: Sequence[bool], scheme: str
) -> list[LabelColumn]:
    layers = []
    for name, spans, own in zip(names, kinds, _by_layer(labels, len(kinds)), strict=True):
        if not spans:
            own = list(map(str, own))
        elif scheme != "keep":
            own = rewrite(own, scheme)
        layers.append(LabelColumn(name, own, spans))
    return layers


def _by_layer(tokens: list[Any], count: int) -> list[list[Any]]:
    return [tokens] if count == 1 else [[each[n] for each in tokens] for n in range(count)]


def _weighed(layers: list[LabelColumn], chances: list[list[float]]) -> list[LabelColumn]:
    return [
        layer._replace(confidence=[round(chance, _DIGITS) for chance in own])
        for layer, own in zip(layers, chances, strict=True)
    ]
