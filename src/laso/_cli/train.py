"""`laso train`."""

import signal
from dataclasses import asdict, dataclass
from pathlib import Path
from time import perf_counter
from typing import Annotated, Any

import laso
from laso._cli.options import GoldReading
from laso._cli.signatures import Argument, Option
from laso._cli.terminal import progress_bar, say
from laso._cli.validation import Validation
from laso._errors import InputError
from laso._files import check_writable, is_stdout
from laso._interrupts import one_interrupt
from laso._training import AnyModel, Job
from laso.corpus.tasks import ALL_TASKS


@dataclass(frozen=True)
class Settings:
    """None leaves an option at its default, or as the model given by --from has it."""

    task: Annotated[
        str | None, Option(choices=ALL_TASKS, help="What to predict.  [default: by the labels]")
    ] = None
    preset: Annotated[
        str | None, Option(choices=["default", "fast"], help="Accuracy first, or speed.")
    ] = None
    beam: Annotated[int | None, Option(help="Beam width.  [default: the preset's]")] = None
    update: Annotated[
        str | None,
        Option(choices=["perceptron", "alma"], help="The update rule.  [default: perceptron]"),
    ] = None
    when: Annotated[
        str | None,
        Option(choices=["laso", "early", "max-violation"], help="When to update.  [default: laso]"),
    ] = None
    moves: Annotated[
        str | None, Option(choices=["token", "chunk"], help="What a move covers.  [default: token]")
    ] = None
    epochs: Annotated[int | None, Option(help="Passes.  [default: the preset's]")] = None
    seed: Annotated[int | None, Option(help="Seeds shuffling and dropout.  [default: 0]")] = None
    word_lists: Annotated[
        list[Path] | None,
        Option("--word-list", help="A gazetteer, an entry a line. May be repeated."),
    ] = None
    clusters: Annotated[Path | None, Option(help="A file of word clusters.")] = None
    vectors: Annotated[
        str | None,
        Option(metavar="NAME", help="Pretrained vectors: a Hugging Face model, or a text file."),
    ] = None
    encoder: Annotated[
        str | None, Option(metavar="NAME", help="Fine-tune a Hugging Face encoder, or: fast.")
    ] = None
    frozen: Annotated[bool | None, Option("--frozen", help="Leave the encoder as it is.")] = None
    loss: Annotated[
        str | None,
        Option(
            choices=["cross-entropy", "search"], help="The encoder's.  [default: cross-entropy]"
        ),
    ] = None
    learning_rate: Annotated[float | None, Option(help="The encoder's, at its peak.")] = None
    device: Annotated[str | None, Option(help="The encoder's, such as cuda.")] = None

    def given(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if value is not None}


def train(
    data: Annotated[
        list[str],
        Argument(
            metavar="FILE_OR_FOLDER...",
            help="Labelled files and folders, - for a pipe, or conll2000.",
        ),
    ],
    *,
    output: Annotated[Path, Option("--output", "-o", help="Where to write the model.")],
    dev: Annotated[
        list[str] | None,
        Option(help="A file or folder that picks the best epoch. May be repeated."),
    ] = None,
    earlier: Annotated[
        Path | None, Option("--from", metavar="MODEL", help="Go on from this model.")
    ] = None,
    settings: Settings,
    validation: Validation,
    reading: GoldReading,
) -> None:
    """Train a tagger or a parser on labelled files. Ctrl-C keeps the best model so far."""
    check_model_output(output)
    validation.check(output)
    job = Job.of(data, dev, settings.given(), earlier, asdict(reading))
    if settings.task is None and earlier is None:
        say(f"The task is {job.task}, going by the labels; choose another with --task or --labels")
    validate = validation.prepare(job)
    _fit(job, output)
    validate()


def check_model_output(output: Path) -> None:
    if is_stdout(output):
        raise InputError("a model is written to a file, not to a pipe")
    check_writable(output)


def _fit(job: Job, output: Path) -> None:
    model, corpus, measure = job.model, job.corpus, job.measure
    sentences, labels = corpus
    say(
        f"Training on {len(sentences):,} sentences, {sum(map(len, sentences)):,} tokens "
        f"(--columns {','.join(corpus.columns)} --labels {','.join(corpus.label_columns)})"
    )
    steps = model._epochs_for(len(sentences)) * len(sentences) or None
    began, history = perf_counter(), getattr(model, "history_", None)
    with one_interrupt():
        try:
            with progress_bar("Training", steps) as advance:
                model.fit(
                    sentences,
                    labels,
                    job.dev,
                    on_epoch=lambda epoch: say(_describe(epoch, measure)),
                    on_progress=advance,
                )
        except KeyboardInterrupt:
            if getattr(model, "history_", None) is history:
                say("Interrupted before anything was learned; no model was written")
            else:
                news = "Interrupted; kept the best model so far in"
                _save(model, _spare(output), news, began)
            raise
        _save(model, output, "Wrote", began)


def _describe(epoch: "laso.Epoch", measure: str) -> str:
    score = "" if epoch.dev_score is None else f"  held-out {measure} {epoch.dev_score:.2f}"
    return f"epoch {epoch.number:2}  {epoch.seconds:5.1f} s  mistakes {epoch.mistakes:6,}{score}"


def _spare(output: Path) -> Path:
    """A half-trained model does not take the place of a finished one."""
    return output.with_stem(f"{output.stem}.interrupted") if output.is_file() else output


def _save(model: AnyModel, path: Path, what: str, began: float) -> None:
    usual = signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C now would lose all the training
    try:
        model.save(path)
    finally:
        signal.signal(signal.SIGINT, usual)
    say(f"{what} {path} ({path.stat().st_size / 1e6:.1f} MB) after {perf_counter() - began:.1f} s")
