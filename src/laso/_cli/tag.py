"""`laso tag`."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any

import laso
from laso._cli.loading import load_for_good
from laso._cli.options import (
    Always,
    Beam,
    ModelFile,
    Output,
    Reading,
    Text,
    Threads,
    phrase_lists,
)
from laso._cli.signatures import Argument, Option
from laso._cli.terminal import progress_bar, say
from laso._errors import InputError
from laso._files import STDIN, is_terminal
from laso.corpus.formats.registry import WRITERS
from laso.corpus.schemes import SCHEMES


@dataclass(frozen=True)
class Answering:
    to: Annotated[
        str | None,
        Option(choices=WRITERS, help="What to write.  [default: the input, with labels added]"),
    ] = None
    scheme: Annotated[
        str, Option(choices=SCHEMES, help="How to write span tags; keep is as in training.")
    ] = "keep"
    n_best: Annotated[
        int | None, Option(metavar="N", help="Write each sentence with its N best labellings.")
    ] = None
    confidence: Annotated[
        bool, Option("--confidence", help="Add the probability of each label or span.")
    ] = False
    beam: Beam = None
    threads: Threads = 1


def tag(
    model: ModelFile,
    files: Annotated[
        list[str] | None, Argument(help="A file, or - for a pipe; with --output-dir, many.")
    ] = None,
    *,
    text: Text = False,
    output: Output = None,
    always: Always = None,
    output_dir: Annotated[
        Path | None, Option(help="Tag files and folders into this one, skipping finished files.")
    ] = None,
    workers: Annotated[
        int | None, Option(help="Share the files among so many local processes.")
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
    """Add predicted labels to a file, or find spans in raw text."""
    sources, options = files or [STDIN], asdict(reading.for_text(text)) | asdict(answering)
    options["always"] = phrase_lists(always, reading.encoding)
    if output_dir is not None:
        if output is not None or STDIN in sources:
            raise InputError("--output-dir takes files or folders, and neither a pipe nor --output")
        if trace is not None:
            raise InputError("--trace goes with neither --output-dir nor --n-best")
        _tag_many(
            model, sources, output_dir, options | {"workers": workers, "scheduler": scheduler}
        )
        return
    if len(sources) > 1 or workers is not None or scheduler or Path(sources[0]).is_dir():
        raise InputError("a folder, several files, --workers and --scheduler need --output-dir")
    tagger = load_for_good(model)
    with progress_bar("Tagging", None, hidden=is_terminal(output)) as advance:
        tagger.tag_file(sources[0], output, trace=trace, on_progress=advance, **options)


def _tag_many(model: Path, sources: list[str], folder: Path, options: dict[str, Any]) -> None:
    with progress_bar("Tagging files", None) as advance:

        def report(_: Path, fault: str | None) -> None:
            if fault:
                say(f"laso: {fault}")
            advance(1)

        tagged, skipped, failed = laso.tag_files(model, sources, folder, on_file=report, **options)
    done = f"{len(tagged):,} tagged, {len(skipped):,} already finished"
    if failed:
        raise InputError(
            f"{len(failed):,} of {len(tagged) + len(skipped) + len(failed):,} files failed; {done}"
        )
    say(f"Files in {folder}: {done}")
