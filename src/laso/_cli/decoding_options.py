"""What `laso decode` and `laso sweep` share: their options, and loading the model."""

import sys
import warnings
from typing import TYPE_CHECKING, Annotated, TypeAlias

import typer

if TYPE_CHECKING:
    from laso.decoding.huggingface.decoder import TextDecoder

Model: TypeAlias = Annotated[
    str, typer.Argument(metavar="MODEL", help="A Hugging Face model's name, or its folder.")
]
Source: TypeAlias = Annotated[
    str, typer.Argument(metavar="[FILE]", help="One input a line; - is standard input.")
]
Prefix: TypeAlias = Annotated[str, typer.Option(help="Text to put before each line.")]
MaxNewTokens: TypeAlias = Annotated[int, typer.Option(min=1, help="The longest output, in tokens.")]
Alpha: TypeAlias = Annotated[
    float, typer.Option(min=0, max=10, help="Outputs rank by log P / length^alpha.")
]
BatchSize: TypeAlias = Annotated[int, typer.Option(min=1, help="How many lines to decode at once.")]
Truncate: TypeAlias = Annotated[
    bool, typer.Option("--truncate", help="Shorten a line too long for the model, not refuse it.")
]
Device: TypeAlias = Annotated[str, typer.Option(help="A PyTorch device, such as cuda.")]
OneDnn: TypeAlias = Annotated[bool, typer.Option(help="Use PyTorch's oneDNN operators on a CPU.")]


def load_decoder(model: str, device: str, onednn: bool) -> "TextDecoder":
    from laso.decoding.huggingface.decoder import TextDecoder  # says what to install, so is first

    # isort: split
    from transformers.utils import logging

    logging.set_verbosity_error()  # type: ignore[no-untyped-call]
    if not sys.stderr.isatty():
        logging.disable_progress_bar()  # type: ignore[no-untyped-call]
    decoder = TextDecoder.from_pretrained(model, device=device, onednn=onednn)
    if ignored := ", ".join(f"{name}={value}" for name, value in decoder.ignored_settings.items()):
        warnings.warn(f"these settings of the model are not applied: {ignored}", stacklevel=1)
    return decoder
