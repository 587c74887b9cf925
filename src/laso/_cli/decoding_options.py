"""What `laso decode` and `laso sweep` share: their options, and loading the model."""

import sys
import warnings
from typing import TYPE_CHECKING, Annotated, Any, TypeAlias

import typer

from laso._errors import option
from laso.decoding.defaults import ALPHA, MAX_NEW_TOKENS

if TYPE_CHECKING:
    from laso.decoding.huggingface.decoder import TextDecoder

Model: TypeAlias = Annotated[
    str, typer.Argument(metavar="MODEL", help="A Hugging Face model's name, or its folder.")
]
Source: TypeAlias = Annotated[
    str,
    typer.Argument(
        metavar="[FILE]", help="One input a line: a text, or for Whisper a sound file's name."
    ),
]
Prefix: TypeAlias = Annotated[str, typer.Option(help="Text to put before each line.")]
MaxNewTokens: TypeAlias = Annotated[
    int | None,
    typer.Option(min=1, help=f"The longest output, in tokens.  [default: {MAX_NEW_TOKENS}]"),
]
Alpha: TypeAlias = Annotated[
    float | None,
    typer.Option(min=0, max=10, help=f"Outputs rank by log P / length^alpha.  [default: {ALPHA}]"),
]
BatchSize: TypeAlias = Annotated[int, typer.Option(min=1, help="How many lines to decode at once.")]
Truncate: TypeAlias = Annotated[
    bool, typer.Option("--truncate", help="Shorten a line too long for the model, not refuse it.")
]
Device: TypeAlias = Annotated[str, typer.Option(help="A PyTorch device, such as cuda.")]
OneDnn: TypeAlias = Annotated[bool, typer.Option(help="Use PyTorch's oneDNN operators on a CPU.")]
Int8: TypeAlias = Annotated[bool, typer.Option("--int8", help="Faster on a CPU, but less exact.")]
AllSettings: TypeAlias = Annotated[
    bool,
    typer.Option(
        "--all-settings", help="Take defaults and penalties from the model, as generate() does."
    ),
]
Context: TypeAlias = Annotated[
    int | None, typer.Option(min=2, help="The longest input, in tokens.  [default: the model's]")
]
Language: TypeAlias = Annotated[str | None, typer.Option(help="The language that Whisper hears.")]


def load_decoder(model: str, **options: Any) -> "TextDecoder":
    from laso.decoding.huggingface.decoder import TextDecoder  # says what to install, so is first

    # isort: split
    from transformers.utils import logging

    logging.set_verbosity_error()  # type: ignore[no-untyped-call]
    if not sys.stderr.isatty():
        logging.disable_progress_bar()  # type: ignore[no-untyped-call]
    decoder = TextDecoder.from_pretrained(model, **options)
    if ignored := ", ".join(f"{name}={value}" for name, value in decoder.ignored_settings.items()):
        hint = "" if options["all_settings"] else f"; see {option('all_settings', True)}"
        warnings.warn(f"these settings of the model are not applied: {ignored}{hint}", stacklevel=1)
    return decoder


def given(**options: Any) -> dict[str, Any]:
    """The options that were set, so that the others keep the decoder's defaults."""
    return {name: value for name, value in options.items() if value is not None}
