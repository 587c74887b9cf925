"""What a function is given, and what its help says, once it is made a command."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import click
import pytest

from laso._cli import app
from laso._cli.signatures import Argument, Option, command_of


@dataclass(frozen=True)
class Group:
    word_lists: Annotated[list[Path] | None, Option("--list", help="Repeatable.")] = None
    frozen: Annotated[bool | None, Option("--frozen", help="It has no --no- form.")] = None


def command(given):
    def function(
        model: Annotated[Path, Argument(help="Required.")],
        files: Annotated[list[str] | None, Argument(help="Any number.")] = None,
        *,
        n_best: Annotated[int, Option(min=1, max=9, help="A range.")] = 1,
        threads: Annotated[int | None, Option("-t", "--threads", help="No range.")] = None,
        alpha: Annotated[float | None, Option(min=0, help="From zero.")] = None,
        to: Annotated[str | None, Option(choices=["csv", "tsv"], help="A choice.")] = None,
        prefix: Annotated[str, Option(help="Empty.")] = "",
        chat: Annotated[bool | None, Option(help="Three states.")] = None,
        onednn: Annotated[bool, Option(help="On.")] = True,
        as_json: Annotated[bool, Option("--json", help="Off.")] = False,
        group: Group,
    ):
        given.update(locals())
        del given["given"]

    return command_of(function)


def parsed(line):
    command(given := {}).main(line.split(), standalone_mode=False)
    return given


LEFT_OUT = {"model": Path("m"), "n_best": 1, "prefix": "", "onednn": True, "as_json": False}
LEFT_OUT |= dict.fromkeys(["files", "threads", "alpha", "to", "chat"]) | {"group": Group()}


@pytest.mark.parametrize(
    ("line", "changed"),
    [
        ("m", {}),
        ("m a - -- -b", {"files": ["a", "-", "-b"]}),
        ("m --n-best=9 -t -1", {"n_best": 9, "threads": -1}),
        ("m --alpha 0.5 --to tsv", {"alpha": 0.5, "to": "tsv"}),
        ("m --chat --json", {"chat": True, "as_json": True}),
        ("m --no-chat --no-onednn", {"chat": False, "onednn": False}),
        ("m --list a --frozen --list b", {"group": Group([Path("a"), Path("b")], frozen=True)}),
    ],
)
def test_a_function_gets_what_is_typed_and_its_defaults_for_the_rest(line, changed):
    assert parsed(line) == LEFT_OUT | changed


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("", "Missing argument 'MODEL'"),
        ("m --n-best 10", "not in the range 1<=x<=9"),
        ("m --alpha -0.5", "not in the range x>=0"),
        ("m --to json", "not one of 'csv', 'tsv'"),
        ("m --no-frozen", "No such option"),
    ],
)
def test_a_wrong_line_is_refused(line, words):
    with pytest.raises(click.UsageError) as error:
        parsed(line)
    assert words in error.value.format_message()


def test_help_shows_only_the_defaults_that_say_something():
    text = click.Context(command({})).get_help()
    assert "[default: 1; 1<=x<=9]" in text
    assert "[default: onednn]" in text
    assert text.count("[default:") == 2


def test_a_misspelt_command_gets_a_suggestion():
    with pytest.raises(click.UsageError) as error:
        app.main(["trian"], standalone_mode=False)
    assert "Did you mean 'train'?" in error.value.format_message()
