"""What commands print: reports, and notices and progress on standard error."""

import json
import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Annotated, TypeAlias

import laso
from laso._cli.signatures import Option
from laso._files import printable as printable

Encoding: TypeAlias = Annotated[str, Option(help="The encoding of the input.")]


def say(message: str) -> None:
    print(printable(message), file=sys.stderr, flush=True)


def show(scores: "laso.Scores | laso.CrossValidation", as_json: bool) -> None:
    print(json.dumps(scores.as_dict(), ensure_ascii=False) if as_json else scores)


class _Saying(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage())


@contextmanager
def notices() -> Iterator[None]:
    """Within this, what the library logs is said."""
    logger, handler = logging.getLogger("laso"), _Saying()
    level = logger.level
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)


@contextmanager
def progress_bar(
    description: str, total: int | None, *, hidden: bool = False
) -> Iterator[Callable[[float], None]]:
    """Yields a function that advances the bar. Only a terminal shows it."""
    if hidden or not sys.stderr.isatty():
        yield lambda steps: None
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    console = Console(stderr=True)
    with Progress(*columns, console=console, transient=True, redirect_stdout=False) as progress:
        task = progress.add_task(description, total=total)
        yield lambda steps: progress.advance(task, steps)
