"""`laso convert`."""

from dataclasses import asdict
from typing import Annotated

from typer import Argument, Option

import laso
from laso._cli.options import GoldReading, Output, Scheme, Target, Task, with_groups
from laso._files import STDIN


@with_groups
def convert(
    file: Annotated[str, Argument(help="A file of tokens or text, or - for a pipe.")] = STDIN,
    *,
    to: Annotated[Target | None, Option(help="What to write.  [default: by --output]")] = None,
    output: Output = None,
    scheme: Annotated[Scheme, Option(help="How to write span tags.")] = "bio",
    task: Annotated[
        Task | None, Option(help="Take the columns that this task would.  [default: any labels]")
    ] = None,
    reading: GoldReading,
) -> None:
    """Write a file's tokens and labels in another format, or another tag scheme."""
    laso.convert(file, output, to=to, scheme=scheme, task=task, **asdict(reading))
