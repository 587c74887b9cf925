"""The `laso` command. Commands import the heavy libraries only when they run."""

import atexit
import gc
import io
import os
import signal
import sys
import warnings
from importlib import import_module
from typing import Any

import click

import laso
from laso._cli.signatures import command_of
from laso._cli.terminal import notices
from laso._collector import collector_paused
from laso._errors import InputError, MissingExtraError, naming_flags
from laso._files import describe, printable
from laso._guard import guarded

# For each command, the name of its module and of its function.
_COMMANDS = {
    "eval" if name == "evaluate" else name: name
    for name in (
        *("demo", "train", "tag", "evaluate", "explain", "distil", "pick", "score", "convert"),
        *("compile", "decode", "sweep", "transcribe", "ngram"),
    )
}


class _Commands(click.Group):
    """Imports only the command that is asked for."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            raise click.NoSuchCommand(cmd_name, possibilities=_COMMANDS, ctx=ctx)
        name = _COMMANDS[cmd_name]
        return command_of(getattr(import_module(f"{__name__}.{name}"), name))

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:
            ctx.exit(128 + signal.SIGINT)  # the status that shells expect


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(laso.__version__, message="laso %(version)s")
@click.pass_context
def app(context: click.Context) -> None:
    """Search, and learning to search. Start with `laso demo`."""
    gc.enable()
    context.with_resource(naming_flags())
    context.with_resource(notices())
    context.with_resource(guarded())


def main() -> None:
    """Run a command. A failure ends in one message and status 1, not a traceback."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace", newline="\n")
    warnings.formatwarning = lambda message, *_, **__: f"laso: warning: {printable(str(message))}\n"
    for name in ("SIGTERM", "SIGHUP"):  # leave by an exception, so that half-written files go
        if (number := getattr(signal, name, None)) and signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, lambda number, _: sys.exit(128 + number))
    atexit.register(gc.freeze)  # or Python would take every library apart before it leaves
    try:
        with collector_paused():  # until `app` runs
            app(prog_name="laso")
    except Exception as error:
        if os.environ.get("LASO_DEBUG", "0") not in ("", "0"):
            raise
        sys.exit(f"laso: {printable(_explained(error))}")


def _explained(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return "out of memory; try a narrower beam, or less input at a time"
    if isinstance(error, InputError | MissingExtraError | OSError):
        return describe(error)
    return (
        f"{type(error).__name__}: {error}\nThis is a bug in laso, not a fault in your input. "
        "To report it, run again with LASO_DEBUG=1, which shows the traceback."
    )
