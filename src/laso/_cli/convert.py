"""`laso convert`."""

from dataclasses import asdict
from typing import Annotated

import laso
from laso._cli.options import GoldReading, Output
from laso._cli.signatures import Argument, Option
from laso._files import STDIN
from laso.corpus.formats.registry import WRITERS
from laso.corpus.schemes import SCHEMES
from laso.corpus.tasks import ALL_TASKS


def convert(
    files: Annotated[
        list[str] | None, Argument(help="Files and folders of tokens or text.  [default: a pipe]")
    ] = None,
    *,
    to: Annotated[
        str | None, Option(choices=WRITERS, help="What to write.  [default: by --output]")
    ] = None,
    output: Output = None,
    scheme: Annotated[str, Option(choices=SCHEMES, help="How to write span tags.")] = "bio",
    task: Annotated[
        str | None,
        Option(
            choices=ALL_TASKS, help="Take the columns that this task would.  [default: any labels]"
        ),
    ] = None,
    reading: GoldReading,
) -> None:
    """Change a format or a tag scheme. The output is one file, or a brat folder."""
    laso.convert(files or STDIN, output, to=to, scheme=scheme, task=task, **asdict(reading))
