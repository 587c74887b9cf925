"""Runs the command line: in a process of its own, or in this one, which is much quicker."""

import contextlib
import io
import json
import subprocess
import sys

from laso._cli import app

COMMAND = [sys.executable, "-m", "laso"]


def laso(*args, cwd, text=None):
    command = [*COMMAND, *map(str, args)]
    return subprocess.run(command, cwd=cwd, input=text, capture_output=True, encoding="utf-8")


def run(*args):
    """What the command prints. A user's mistake is raised."""
    with contextlib.redirect_stdout(io.StringIO()) as out:
        app.main(list(map(str, args)), standalone_mode=False)
    return out.getvalue()


def records(*args):
    return [json.loads(line) for line in run(*args).split("\n")[:-1]]
