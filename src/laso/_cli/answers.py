"""One file through a model: what its labels are called, and how they are written."""

import sys
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path

import laso
from laso._cli.gold import Gold
from laso._cli.options import Reading, Target, listed, target_of
from laso._cli.predictions import Answering, Predictions
from laso._cli.tag_trace import SentenceTraces
from laso._cli.trained_on import SavedColumns
from laso._cli.unlabelled import batches, inputs_for, without_tags_as_input
from laso._errors import InputError
from laso._files import STDIN, PathLike, write_text
from laso.corpus.formats.conll import count_of
from laso.corpus.formats.conllu import ATTRIBUTE, FIELDS
from laso.corpus.formats.tables import TableSentence
from laso.corpus.opening import WRITERS, format_named_by
from laso.corpus.selection import LAYERS, as_rows, peek
from laso.corpus.sentence import WORD_NAMES, Labelled, Sentence, plain_name


def tag_file(
    tagger: "laso.Tagger",
    source: PathLike,
    output: Path | None,
    reading: Reading,
    answering: Answering,
    advance: Callable[[int], None] = lambda sentences: None,
    traces: SentenceTraces | None = None,
) -> None:
    if answering.confidence and not tagger.calibrated_:
        warnings.warn(
            "this model is not calibrated, so its confidences only rank answers; train with --dev",
            stacklevel=1,
        )
    with write_text(output) as out:
        corpus = SavedColumns.of(tagger).open(source, reading)
        target = _target(source, corpus.format, answering.to, output)
        first, sentences = peek(corpus.sentences)
        selection = inputs_for(tagger, first, reading)
        sentences = without_tags_as_input(sentences, tagger, selection.inputs, reading)
        names = _names(tagger, None if target else corpus.format, target, first, reading)
        if first is not None:
            _refuse_overwriting(names, first, selection.inputs, target)
        predictions = Predictions(tagger, answering, names, target)

        def labelled() -> Iterator[Labelled]:
            for batch in batches(sentences, source, answering.threads):
                inputs = list(map(selection.read_inputs, batch))
                if traces and traces.wanted:
                    gold = Gold(tagger, selection)
                    for sentence, own in zip(batch, inputs, strict=True):
                        if sentence.size:
                            traces.add(tagger, sentence, as_rows(own), gold.of(sentence))
                yield from predictions.of(batch, inputs)
                out.flush()
                advance(len(batch))

        if target:
            out.writelines(WRITERS[target](labelled()))
        else:
            out.writelines(
                each.sentence.with_layers(each.layers, each.notes) for each in labelled()
            )


def _target(source: PathLike, format: str, to: Target | None, output: Path | None) -> str | None:
    """None is the input itself, with labels added."""
    target = target_of(to, output)
    if format != "text":
        named_alike = to is None and target == format_named_by(source)
        return None if target == format or named_alike else target
    if target is None and str(output or STDIN) == STDIN and sys.stdout.isatty():
        return "terminal"
    return None if target in ("jsonl", "spans") else target


def _refuse_overwriting(
    names: list[str], first: Sentence, inputs: list[str], target: str | None
) -> None:
    """Labels may take the place of other labels, but not of what makes the file a text."""
    needed = [*WORD_NAMES, "text", "sentence", "id"]
    if target:
        needed += Labelled(first, [[]] * len(inputs), [], {}).table()
        needed += ["upos"] * (target == "conllu" and len(inputs) > 1)
    else:
        needed += inputs
        if isinstance(first, TableSentence) and first.header.sentence:
            needed += [first.header.sentence, *first.header.outer]
    for name in names:
        if plain_name(name) in map(plain_name, needed):
            raise InputError(
                f"labels named {name!r} would overwrite the input; in tag, --labels names the "
                "column to write, and --columns those to read"
            )


def _names(
    tagger: "laso.Tagger",
    format: str | None,
    target: str | None,
    first: Sentence | None,
    reading: Reading,
) -> list[str]:
    """What to call each layer of labels, where they are added to a file of this `format`."""
    layers = LAYERS[tagger.task]
    if names := listed(reading.labels):
        if not len(names) == len(set(names)) == len(layers):
            raise InputError(f"--labels must name {count_of(len(layers))} here")
        return list(map(first.find, names)) if first and format == "conllu" else names
    if format in (None, "text"):
        names = ["pos", "spans" if format else "tags"][-len(layers) :]
    else:
        names = ["predicted" if spans else "predicted_pos" for spans in layers]
    if "conllu" in (format, target) and not layers[0]:
        # A field of CoNLL-U is overwritten only by labels of its own kind.
        own = next(iter(SavedColumns.of(tagger).labels), "upos")
        names[0] = own if own in FIELDS or own.startswith(ATTRIBUTE) else "predicted_pos"
    return names
