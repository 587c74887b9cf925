"""`laso pick`."""

from dataclasses import asdict
from typing import Annotated

from laso._cli.loading import load_for_good
from laso._cli.options import ModelFile, Output, Reading, Text
from laso._cli.signatures import Argument, Option
from laso.corpus.formats.registry import WRITERS


def pick(
    model: ModelFile,
    files: Annotated[list[str], Argument(help="Unlabelled files and folders, or - for a pipe.")],
    *,
    count: Annotated[int, Option("--count", "-n", help="How many to pick.")] = 100,
    text: Text = False,
    output: Output = None,
    to: Annotated[
        str | None,
        Option(choices=WRITERS, help="What to write.  [default: JSON Lines of spans, or CoNLL-U]"),
    ] = None,
    reading: Reading,
) -> None:
    """Write the sentences most worth labelling next. Each has suggested labels."""
    tagger = load_for_good(model)
    tagger.pick_file(files, count, output, to=to, **asdict(reading.for_text(text)))
