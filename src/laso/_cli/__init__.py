"""The `laso` command. Commands import the heavy libraries only when they run."""

import io
import sys
import warnings
from typing import Annotated

import typer

import laso
from laso._cli import compile, convert, decode, demo, evaluate, explain, score, sweep, tag, train
from laso._cli.terminal import describe

app = typer.Typer(
    help="Search, and learning to search. Start with `laso demo`.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(demo.demo)
app.command()(train.train)
app.command()(tag.tag)
app.command("eval")(evaluate.evaluate)
app.command()(explain.explain)
app.command()(score.score)
app.command()(convert.convert)
app.command()(compile.compile)
app.command()(decode.decode)
app.command()(sweep.sweep)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"laso {laso.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


def main() -> None:
    """Run a command. A user's mistake ends in one message and status 1, not a traceback."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    warnings.formatwarning = lambda message, *_, **__: f"laso: warning: {message}\n"
    try:
        app(prog_name="laso")
    except MemoryError:
        sys.exit("laso: out of memory; try a narrower beam, or less input at a time")
    except (OSError, ValueError, ModuleNotFoundError) as error:
        sys.exit(f"laso: {describe(error)}")
