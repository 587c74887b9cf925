"""`laso train`."""

import signal
from dataclasses import asdict, dataclass
from enum import StrEnum
from pathlib import Path
from time import perf_counter
from typing import Annotated, Any

import typer
from typer import Option

import laso
from laso._cli.labelled import locate, read_examples
from laso._cli.options import GoldReading, Task, file_or_stdout, refuse_overwriting, with_groups
from laso._cli.terminal import progress_bar, say
from laso._cli.trained_on import UNTRAINED, SavedColumns
from laso._errors import InputError
from laso._files import STDIN, check_writable, display_name
from laso._interrupts import one_interrupt
from laso.corpus.schemes import OUTSIDE
from laso.corpus.selection import LAYERS, Selection, as_rows

Preset = StrEnum("Preset", ["default", "fast"])
Update = StrEnum("Update", ["perceptron", "alma"])
When = StrEnum("When", ["laso", "early", "max-violation"])
Moves = StrEnum("Moves", ["token", "chunk"])

_INTERRUPTED = 128 + signal.SIGINT  # the status that shells expect


@dataclass(frozen=True)
class Settings:
    """None leaves an option at its default, or as the model given by --from has it."""

    task: Annotated[Task | None, Option(help="What to predict.  [default: chunk]")] = None
    preset: Annotated[Preset | None, Option(help="Accuracy first, or speed.")] = None
    beam: Annotated[int | None, Option(help="Beam width.  [default: the preset's]")] = None
    update: Annotated[Update | None, Option(help="The update rule.  [default: perceptron]")] = None
    when: Annotated[When | None, Option(help="When to update.  [default: laso]")] = None
    moves: Annotated[Moves | None, Option(help="What a move covers.  [default: token]")] = None
    epochs: Annotated[int | None, Option(help="Passes.  [default: the preset's]")] = None
    seed: Annotated[int | None, Option(help="Seeds shuffling and dropout.  [default: 0]")] = None
    word_lists: Annotated[
        list[Path] | None,
        Option("--word-list", help="A gazetteer, an entry a line. May be repeated."),
    ] = None
    clusters: Annotated[Path | None, Option(help="A file of word clusters.")] = None

    def tagger(self, earlier: Path | None, encoding: str) -> "laso.Tagger":
        given: dict[str, Any] = {
            name: value.value if isinstance(value, StrEnum) else value
            for name, value in asdict(self).items()
            if value not in (None, [])
        }
        if earlier is None:
            return laso.Tagger(**given, encoding=encoding)
        tagger = laso.Tagger.load(earlier)
        if self.word_lists or self.clusters:
            raise InputError(f"{earlier} keeps its word lists and clusters; --from takes no others")
        for name in ("task", "moves"):
            if given.get(name, own := getattr(tagger, name)) != own:
                raise InputError(f"{earlier} has --{name} {own}, which --from cannot change")
        return tagger.set_params(**given, warm_start=True)


@with_groups
def train(
    data: Annotated[str, typer.Argument(help="A labelled file, - for a pipe, or conll2000.")],
    *,
    output: Annotated[Path, Option("--output", "-o", help="Where to write the model.")],
    dev: Annotated[str | None, Option(help="A file that picks the best epoch.")] = None,
    earlier: Annotated[
        Path | None, Option("--from", metavar="MODEL", help="Go on from this model.")
    ] = None,
    settings: Settings,
    reading: GoldReading,
) -> None:
    """Train a tagger on a labelled file. Ctrl-C keeps the best model so far."""
    if str(file_or_stdout(output)) == STDIN:
        raise InputError("a model is written to a file, not to a pipe")
    check_writable(output)
    lists = settings.word_lists or ()
    refuse_overwriting(output, [data, dev, earlier, settings.clusters, *lists])
    tagger = settings.tagger(earlier, reading.encoding)
    task, width = tagger.task, len(tagger.columns_) if earlier else None
    source = locate(data, "train")
    trained = SavedColumns.of(tagger) if earlier else UNTRAINED
    sentences, labels, selection, trained = _read(source, reading, task, width, trained)
    if earlier is None:
        _require_spans(source, labels, selection, task)
    held_out = None
    if dev is not None:
        held_out = _read(dev, reading, task, len(selection.inputs), trained)
        _require_spans(dev, *held_out[1:3], task)
    say(
        f"Training on {len(sentences):,} sentences, {sum(map(len, sentences)):,} tokens "
        f"(--columns {','.join(selection.inputs)} --labels {','.join(selection.labels)})"
    )

    began, history = perf_counter(), getattr(tagger, "history_", None)
    measure = _measure(task, held_out[1] if held_out else labels)
    with one_interrupt():
        try:
            with progress_bar("Training", tagger._settings().epochs * len(sentences)) as advance:
                tagger.fit(
                    sentences,
                    labels,
                    held_out and held_out[:2],
                    on_epoch=lambda epoch: say(_describe(epoch, measure)),
                    on_progress=advance,
                )
        except KeyboardInterrupt:
            if getattr(tagger, "history_", None) is history:
                say("Interrupted before anything was learned; no model was written")
            else:
                news = "Interrupted; kept the best model so far in"
                _save(tagger, trained, _spare(output), news, began)
            raise typer.Exit(_INTERRUPTED) from None
        _save(tagger, trained, output, "Wrote", began)


def _read(
    source: str, reading: GoldReading, task: str, width: int | None, trained: SavedColumns
) -> tuple[list[Any], list[Any], Selection, SavedColumns]:
    selection, trained, examples = read_examples(source, reading, task, width, trained)
    sentences, labels = [], []
    for example in examples:
        sentences.append(as_rows(example.inputs))
        labels.append(example.labels())
    return sentences, labels, selection, trained


def _require_spans(source: str, labels: list[Any], selection: Selection, task: str) -> None:
    tags = (label[-1] if task == "joint" else label for own in labels for label in own)
    if LAYERS[task][-1] and all(tag in (OUTSIDE, None) for tag in tags):
        name = list(selection.labels)[-1]
        raise InputError(f"{display_name(source)} holds no spans in column {name}; see --labels")


def _measure(task: str, labels: list[Any]) -> str:
    return "F1" if all(LAYERS[task]) and not any(None in own for own in labels) else "accuracy"


def _describe(epoch: "laso.Epoch", measure: str) -> str:
    score = "" if epoch.dev_score is None else f"  held-out {measure} {epoch.dev_score:.2f}"
    return f"epoch {epoch.number:2}  {epoch.seconds:5.1f} s  mistakes {epoch.mistakes:6,}{score}"


def _spare(output: Path) -> Path:
    """A half-trained model does not take the place of a finished one."""
    return output.with_stem(f"{output.stem}.interrupted") if output.exists() else output


def _save(
    tagger: "laso.Tagger", trained: SavedColumns, path: Path, what: str, began: float
) -> None:
    usual = signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C now would lose all the training
    try:
        trained.store(tagger)
        tagger.save(path)
    finally:
        signal.signal(signal.SIGINT, usual)
    say(f"{what} {path} ({path.stat().st_size / 1e6:.1f} MB) after {perf_counter() - began:.1f} s")
