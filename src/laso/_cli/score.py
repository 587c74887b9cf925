"""`laso score`."""

from dataclasses import asdict
from typing import Annotated

import laso
from laso._cli.options import Commonest, GoldReading, Json
from laso._cli.signatures import Argument, Option
from laso._cli.terminal import show
from laso._files import STDIN
from laso.corpus.tasks import ALL_TASKS


def score(
    file: Annotated[str, Argument(help="A tagged file, or - for a pipe.")] = STDIN,
    *,
    gold: Annotated[str | None, Option(help="Take the gold labels from this file.")] = None,
    task: Annotated[
        str | None, Option(choices=ALL_TASKS, help="The kind of labels.  [default: by their look]")
    ] = None,
    as_json: Json = False,
    confusions: Commonest = 0,
    reading: GoldReading,
) -> None:
    """Score a tagged file. It compares the last two columns, or --labels A,B."""
    files = [file] if gold is None else [gold, file]
    show(laso.evaluate(*files, task=task, confusions=confusions, **asdict(reading)), as_json)
