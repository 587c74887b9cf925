"""What `laso decode` and `laso sweep` share: their options, and loading the model."""

import json
import sys
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeAlias

import laso
from laso._cli.signatures import Argument, Option
from laso._errors import InputError
from laso._files import display_name, read_lines
from laso.decoding.defaults import ALPHA, BATCH_SIZE

if TYPE_CHECKING:
    from laso.decoding.huggingface.decoder import TextDecoder

Model: TypeAlias = Annotated[
    str, Argument(metavar="MODEL", help="A Hugging Face model's name, or its folder.")
]
Source: TypeAlias = Annotated[
    str,
    Argument(
        metavar="[FILE]", help="One input a line: a text, or for Whisper a sound file's name."
    ),
]
Weights = Annotated[
    Path | None, Option(metavar="FILE", help="How much phrases count, as saved after fit.")
]
LanguageModel = Annotated[
    Path | None, Option(metavar="FILE", help="An n-gram model: ARPA, or from `laso ngram`.")
]


@dataclass(frozen=True)
class Decoding:
    prefix: Annotated[str, Option(help="Text to put before each line.")] = ""
    max_new_tokens: Annotated[
        int | None, Option(min=1, help="The longest output, in tokens.  [default: the model's]")
    ] = None
    alpha: Annotated[
        float | None,
        Option(
            min=0,
            max=10,
            help=f"Outputs rank by log P / length^alpha.  [default: the model's, or {ALPHA}; "
            "0 with choices, a schema or a pattern]",
        ),
    ] = None
    changes: Annotated[
        list[str] | None,
        Option(
            "--set",
            metavar="NAME=VALUE",
            help="Change a generation setting of the model's, or turn it off with null; "
            "repeatable.",
        ),
    ] = None
    chat: Annotated[
        bool | None,
        Option(help="Send each line as a user's message.  [default: if the model is for chat]"),
    ] = None
    prefer: Annotated[list[str] | None, Option(help="A phrase to favour; repeatable.")] = None
    phrases: Annotated[
        str | None, Option(metavar="FILE", help="Phrases to favour, one a line.")
    ] = None
    lm: LanguageModel = None
    glossary: Annotated[
        str | None,
        Option(metavar="FILE", help="TSV or CSV: a term, and the translations that it may have."),
    ] = None
    batch_size: Annotated[int, Option(min=1, help="How many lines to decode at once.")] = BATCH_SIZE
    truncate: Annotated[
        bool, Option("--truncate", help="Shorten a line too long for the model, not refuse it.")
    ] = False
    context: Annotated[
        int | None, Option(min=2, help="The longest input, in tokens.  [default: the model's]")
    ] = None
    language: Annotated[str | None, Option(help="The language that Whisper hears.")] = None
    weights: Weights = None
    int8: Annotated[bool, Option("--int8", help="Faster on a CPU, but less exact.")] = False
    device: Annotated[str, Option(help="A PyTorch device, such as cuda.")] = "cpu"
    onednn: Annotated[bool, Option(help="Use PyTorch's oneDNN operators on a CPU.")] = True

    def guides(self, encoding: str) -> list[Any]:
        listed = [] if self.phrases is None else read_lines(self.phrases, encoding)
        phrases = [*(self.prefer or ()), *filter(str.strip, listed)]
        if self.phrases is not None and not phrases:
            raise InputError(f"{display_name(self.phrases)} holds no phrases")
        guides: list[Any] = [laso.Prefer(*phrases)] if phrases else []
        return guides if self.lm is None else [*guides, laso.NGram.load(self.lm)]

    def constraints(self, encoding: str) -> list[Any]:
        return [] if self.glossary is None else [laso.Glossary.read(self.glossary, encoding)]

    def load(self, model: str, *, special_tokens: bool = False) -> "TextDecoder":
        settings, learned = dict(map(_setting, self.changes or ())), load_weights(self.weights)
        from laso.decoding.huggingface.decoder import TextDecoder  # first: it says what to install

        quiet_transformers()
        decoder = TextDecoder.from_pretrained(
            model,
            settings=settings,
            device=self.device,
            onednn=self.onednn,
            int8=self.int8,
            chat=self.chat,
            context=self.context,
            language=self.language,
            special_tokens=special_tokens,
            guide_weights=learned,
        )
        if ignored := [f"{name}={value}" for name, value in decoder.ignored_settings.items()]:
            message = f"these settings of the model are not applied: {', '.join(ignored)}"
            warnings.warn(message, stacklevel=1)
        return decoder

    def prepare(
        self, decoder: "TextDecoder", line: str, name: str, system: str | None = None
    ) -> Any:
        """A line as an input, which messages call by this `name`."""
        item: Any = self.prefix + line
        if system is not None:
            item = [{"role": "system", "content": system}, {"role": "user", "content": item}]
        given = decoder.prepare(
            item, name=name, max_new_tokens=self.max_new_tokens, truncate=self.truncate
        )
        return given._replace(text=given.text and line)  # a glossary must not read the prefix


def load_weights(path: Path | None) -> Mapping[str, float] | None:
    return None if path is None else laso.GuideWeights.load(path)


def quiet_transformers() -> None:
    from transformers.utils import logging

    logging.set_verbosity_error()  # type: ignore[no-untyped-call]
    if not sys.stderr.isatty():
        logging.disable_progress_bar()  # type: ignore[no-untyped-call]


def _setting(change: str) -> tuple[str, Any]:
    name, _, value = change.partition("=")
    if not value:
        raise InputError(f"--set takes NAME=VALUE, such as repetition_penalty=1.2, not {change!r}")
    try:
        return name, json.loads(
            {"True": "true", "False": "false", "None": "null"}.get(value, value)
        )
    except ValueError:
        return name, value
