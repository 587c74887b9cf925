"""`laso eval`."""

from collections import Counter
from itertools import islice
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import laso
from laso._cli.gold import Gold
from laso._cli.labelled import Example, locate, read_examples, scheme_of
from laso._cli.options import GoldReading, Json, refuse_overwriting, with_groups
from laso._cli.predictions import as_layers
from laso._cli.score import Commonest, Report
from laso._cli.tag_trace import SentenceTraces
from laso._cli.terminal import Beam, ModelFile, Threads, progress_bar
from laso._cli.trained_on import SavedColumns
from laso.corpus.formats.passages import Passage, carry_over
from laso.corpus.selection import LAYERS, as_rows

_BATCH = 2000  # sentences
_CAUSES = {
    "search": "the beam lost the right labels, which score higher; try a wider --beam",
    "model": "the right labels score no higher; try more data or features",
    "tokenizer": "a right span starts or ends inside a token; try another --tokenizer",
}


@with_groups
def evaluate(
    model: ModelFile,
    file: Annotated[str, Argument(help="A labelled file, - for a pipe, or conll2000.")],
    *,
    as_json: Json = False,
    confusions: Commonest = 0,
    trace: Annotated[
        Path | None, Option(metavar="FILE", help="Draw the wrong searches, as .html or .svg.")
    ] = None,
    beam: Beam = None,
    threads: Threads = 1,
    reading: GoldReading,
) -> None:
    """Tag a labelled file, and report how well that went."""
    refuse_overwriting(trace, [model, file])
    traces, tagger = SentenceTraces(trace, beam), laso.Tagger.load(model)
    kinds, report, scheme = LAYERS[tagger.task], Report(tagger.task, confusions), None
    width, causes = len(tagger.columns_), Counter[str | None]()
    source, trained = locate(file, "test"), SavedColumns.of(tagger)
    selection, _, examples = read_examples(source, reading, tagger.task, width, trained)
    gold = Gold(tagger, selection)
    with progress_bar("Tagging", None) as advance:
        while batch := list(islice(examples, _BATCH)):
            scheme = scheme or scheme_of(example.layers[-1] for example in batch)
            # Gold spans that split a token must not show the model where they lie.
            sentences = [as_rows(selection.read_inputs(example.raw)) for example in batch]
            predicted = tagger.predict(sentences, beam=beam, threads=threads)
            wrong: list[tuple[Example, list[Any], list[Any]]] = []
            for example, tokens, labels in zip(batch, sentences, predicted, strict=True):
                found = as_layers(labels, list(selection.labels), kinds, scheme)
                raw, split = example.raw, example.sentence
                if raw.size < split.size:
                    assert isinstance(raw, Passage) and isinstance(split, Passage)
                    found = [carry_over(layer, raw, split) for layer in found]
                    causes["tokenizer"] += 1
                elif found != example.layers:
                    wrong.append((example, tokens, gold.for_model(example.layers)))
                else:
                    causes[None] += 1
                report.add(example, example.layers, found)
            verdicts = tagger.find_errors([w[1] for w in wrong], [w[2] for w in wrong], beam=beam)
            causes.update(verdicts)
            for (example, tokens, labels), verdict in zip(wrong, verdicts, strict=True):
                if verdict:
                    traces.add(tagger, example.raw, tokens, labels)
            advance(len(batch))
    traces.save()
    figures = {"sentences": causes.total()} | {f"{name}_errors": causes[name] for name in _CAUSES}
    report.show(as_json, figures, _describe(causes))


def _describe(causes: Counter[str | None]) -> str:
    lines = [f"\nwrong sentences: {causes.total() - causes[None]} of {causes.total()}"]
    for name, meaning in _CAUSES.items():
        if causes[name] or name != "tokenizer":
            advice = f" ({meaning})" if causes[name] else ""
            lines.append(f"{name + ' errors':>17}: {causes[name]}{advice}")
    return "\n".join(lines)
