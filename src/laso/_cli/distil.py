"""`laso distil`."""

from dataclasses import asdict, replace
from pathlib import Path
from time import perf_counter
from typing import Annotated, Any

import laso
from laso._cli.options import GoldReading, Text
from laso._cli.signatures import Argument, Option
from laso._cli.terminal import progress_bar, say
from laso._cli.train import Settings, _describe, _save, check_model_output
from laso._errors import InputError
from laso._files import check_writable
from laso._training import tagger_with
from laso.corpus.formats.registry import format_named_by
from laso.corpus.tasks import TASKS


def distil(
    teacher: Annotated[
        str, Argument(help="A tagger's file, or a Hugging Face model for token classification.")
    ],
    unlabelled: Annotated[str, Argument(help="A file or folder to label, or - for a pipe.")],
    *,
    output: Annotated[Path, Option("--output", "-o", help="Where to write the student.")],
    text: Text = False,
    labelled: Annotated[str | None, Option(help="A labelled file to learn from too.")] = None,
    dev: Annotated[str | None, Option(help="A file that picks the best epoch.")] = None,
    min_confidence: Annotated[
        float, Option(help="Leave unknown the labels that the teacher gives a lower chance.")
    ] = 0.0,
    work: Annotated[
        Path | None,
        Option(help="Keep the teacher's labels in this file.  [default: OUTPUT.work, until done]"),
    ] = None,
    settings: Settings,
    reading: GoldReading,
) -> None:
    """Train a fast tagger on a teacher's labels. Run again, it goes on from the teacher's work.

    The task is by default the teacher's. --columns and --labels describe any labelled files.
    """
    from laso.neural.distillation import teacher_of

    check_model_output(output)
    kept = work or output.with_name(f"{output.name}.work")
    if kept.resolve() == output.resolve():
        raise InputError(f"--work and --output would both write {output}")
    check_writable(kept)
    device = settings.device if settings.encoder else None
    student = tagger_with(replace(settings, device=device).given(), None, reading.encoding)
    tutor = teacher_of(teacher, student.task, settings.device or "cpu")
    gold = laso.read(labelled, tutor.task, **_for_gold(labelled, reading)) if labelled else None
    held_out = laso.read(dev, tutor.task, like=gold, **_for_gold(dev, reading)) if dev else None
    say(f"Training a student (--task {tutor.task})")
    if labelled or dev:
        reading = replace(reading, columns=None, labels=None, format=None)
    began = perf_counter()
    measure = TASKS[tutor.task].measure((), held_out.labels if held_out else [])
    with progress_bar("Labelling", None) as advance:
        laso.distil(  # type: ignore[type-var]
            tutor,
            student,
            unlabelled,
            gold,
            dev=held_out,
            min_confidence=min_confidence,
            work=kept,
            on_labelled=advance,
            on_epoch=lambda epoch: say(_describe(epoch, measure)),
            **asdict(reading.for_text(text)),
        )
    _save(student, output, "Wrote", began)
    if work is None:
        kept.unlink()


def _for_gold(name: str, reading: GoldReading) -> dict[str, Any]:
    """--document would have a file of columns read as plain text, which has no labels."""
    format = reading.format or format_named_by(name)
    has_texts = format in ("jsonl", "brat") or Path(name).is_dir()
    return asdict(replace(reading, document=reading.document and has_texts))
