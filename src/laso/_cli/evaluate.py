"""`laso eval`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from laso._cli.loading import load_for_good
from laso._cli.options import (
    Always,
    Beam,
    Commonest,
    GoldReading,
    Json,
    ModelFile,
    Threads,
    phrase_lists,
)
from laso._cli.signatures import Argument, Option
from laso._cli.terminal import progress_bar, show


def evaluate(
    model: ModelFile,
    files: Annotated[
        list[str], Argument(help="Labelled files and folders, - for a pipe, or conll2000.")
    ],
    *,
    raw: Annotated[
        bool, Option("--raw", help="Start from the file's text, not from its tokens.")
    ] = False,
    always: Always = None,
    as_json: Json = False,
    confusions: Commonest = 0,
    trace: Annotated[
        Path | None, Option(metavar="FILE", help="Draw the wrong searches, as .html or .svg.")
    ] = None,
    beam: Beam = None,
    threads: Threads = 1,
    reading: GoldReading,
) -> None:
    """Tag labelled files, and report how well that went."""
    tagger = load_for_good(model)
    with progress_bar("Tagging", None) as advance:
        scores = tagger.evaluate(
            files,
            raw=raw,
            always=phrase_lists(always, reading.encoding),
            beam=beam,
            threads=threads,
            confusions=confusions,
            trace=trace,
            on_progress=advance,
            **asdict(reading),
        )
    show(scores, as_json)
