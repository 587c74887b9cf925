"""`laso convert`."""

from collections.abc import Iterator
from typing import Annotated, Any

from typer import Argument, Option

from laso._cli.first_sentence import start_labelled
from laso._cli.labelled import Example, examples_of, select, tell_kind, with_marks
from laso._cli.options import (
    GoldReading,
    Output,
    Scheme,
    Target,
    Task,
    listed,
    refuse_overwriting,
    target_of,
    with_groups,
)
from laso._errors import InputError
from laso._files import STDIN, write_text
from laso.corpus.opening import WRITERS
from laso.corpus.schemes import rewrite
from laso.corpus.selection import LAYERS, Selection
from laso.corpus.sentence import LabelColumn, Labelled, Sentence


@with_groups
def convert(
    file: Annotated[str, Argument(help="A file of tokens or text, or - for a pipe.")] = STDIN,
    *,
    to: Annotated[Target | None, Option(help="What to write.  [default: by --output]")] = None,
    output: Output = None,
    scheme: Annotated[Scheme, Option(help="How to write span tags.")] = Scheme.bio,
    task: Annotated[
        Task | None, Option(help="Take the columns that this task would.  [default: the last]")
    ] = None,
    reading: GoldReading,
) -> None:
    """Write a file's tokens and labels in another format, or another tag scheme."""
    if (target := target_of(to, output)) is None:
        raise InputError(f"say what to write with --to: {', '.join(Target)}")
    refuse_overwriting(output, [file])
    with write_text(output) as out:
        corpus = reading.open(file)
        opening = start_labelled(corpus, listed(reading.labels), spans=task is not Task.pos)
        selection, sentences = _select(*opening, reading, task)
        mark = (reading.unknown or "") if target in ("columns", "csv", "tsv") else None
        items = (_rewritten(each, scheme, mark) for each in examples_of(sentences, selection))
        if corpus.format == target == "conllu" and not reading.columns:  # keep the trees
            out.writelines(item.sentence.with_layers(item.layers, {}) for item in items)
        else:
            out.writelines(WRITERS[target](map(_renamed, items)))


def _select(
    first: Sentence, sentences: Iterator[Sentence], reading: GoldReading, task: Task | None
) -> tuple[Selection, Iterator[Sentence]]:
    if task is not None:
        return select(first, reading, LAYERS[task]), sentences
    roles, columns = first.roles(), listed(reading.columns)
    usual = roles.tags or roles.pos
    labels = listed(reading.labels)
    if usual and not labels and usual not in map(first.find, columns):
        labels = [usual]
    if len(labels) > 1:
        return select(first, reading, LAYERS["joint"]), sentences
    selection = Selection.choose(first, [True] * len(labels), columns, labels)
    return tell_kind(sentences, with_marks(selection, reading))


def _rewritten(example: Example, scheme: Scheme, mark: str | None) -> Labelled:
    """`mark` is written for an unknown label. It is None if the format has a mark of its own."""
    layers = []
    for layer in example.layers:
        labels: list[Any] = layer.labels
        if None in labels:
            if layer.spans and scheme is not Scheme.keep:
                _require_bio(example.sentence, layer, scheme)
            if mark == "":
                raise InputError(
                    f"{example.sentence.place(labels.index(None))}: a label is not known; "
                    "say how to write that with --unknown MARK, or use --to jsonl"
                )
            labels = [label or mark for label in labels]
        elif layer.spans and scheme is not Scheme.keep:
            labels = rewrite(labels, scheme)
        layers.append(layer._replace(labels=labels))
    return Labelled(example.sentence, example.inputs, layers, {})


def _require_bio(sentence: Sentence, layer: LabelColumn, scheme: Scheme) -> None:
    """Beside an unknown label, nobody knows where a span ends, so its tags stay as they are."""
    if scheme is not Scheme.bio or any(tag[0] not in "BIO" for tag in filter(None, layer.labels)):
        raise InputError(
            f"{sentence.place(layer.labels.index(None))}: a partly labelled sentence cannot "
            "change its scheme; add --scheme keep"
        )


def _renamed(item: Labelled) -> Labelled:
    names = ["pos", "tags"][2 - len(item.layers) :]
    layers = [layer._replace(name=name) for layer, name in zip(item.layers, names, strict=True)]
    return item._replace(layers=layers)
