"""`laso tag`."""

import gc
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import laso
from laso._cli.answers import tag_file
from laso._cli.options import Output, Reading, Text, refuse_overwriting, with_groups
from laso._cli.predictions import Answering
from laso._cli.tag_trace import SentenceTraces
from laso._cli.terminal import ModelFile, progress_bar
from laso._errors import InputError
from laso._files import STDIN
from laso.tagging.folders import Job, tag_many


@with_groups
def tag(
    model: ModelFile,
    files: Annotated[
        list[str] | None, Argument(help="A file, or - for a pipe; with --output-dir, many.")
    ] = None,
    *,
    text: Text = False,
    output: Output = None,
    output_dir: Annotated[
        Path | None, Option(help="Tag files and folders into this one, skipping finished files.")
    ] = None,
    workers: Annotated[
        int | None, Option(help="Share the files among so many local Dask workers.")
    ] = None,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Share the files out on this Dask cluster.")
    ] = None,
    trace: Annotated[
        Path | None, Option(metavar="FILE", help="Draw the first searches, as .html or .svg.")
    ] = None,
    answering: Answering,
    reading: Reading,
) -> None:
    """Print a file with predicted labels added, or the spans found in raw text."""
    reading, sources = reading.for_text(text), files or [STDIN]
    if trace is not None:
        if output_dir is not None or answering.n_best is not None:
            raise InputError("--trace goes with neither --output-dir nor --n-best")
        if output is not None and output.resolve() == trace.resolve():
            raise InputError(f"--trace and --output would both write {trace}")
    if output_dir is not None:
        if output is not None or STDIN in sources:
            raise InputError("--output-dir takes files or folders, and neither a pipe nor --output")
        tag_many(Job.of(model, reading, answering), sources, output_dir, workers, scheduler)
        return
    if len(sources) > 1 or workers is not None or scheduler:
        raise InputError("several files, --workers and --scheduler need --output-dir")
    for path in (output, trace):
        refuse_overwriting(path, [model, *sources])
    traces, tagger = SentenceTraces(trace, answering.beam), laso.Tagger.load(model)
    gc.freeze()  # or the collector would walk all of Numba's objects again and again
    shown = str(output or STDIN) == STDIN and sys.stdout.isatty()
    with progress_bar("Tagging", None, hidden=shown) as advance:
        tag_file(tagger, sources[0], output, reading, answering, advance, traces)
    traces.save()
