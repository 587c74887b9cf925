"""Options that several commands share, declared once."""

import re
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, is_dataclass, replace
from enum import StrEnum
from functools import wraps
from inspect import Parameter, Signature, signature
from pathlib import Path
from pkgutil import resolve_name
from typing import Annotated, Any, Self, TypeAlias

from typer import Option

from laso._cli.terminal import Encoding
from laso._errors import InputError
from laso._files import STDIN, PathLike
from laso.corpus.opening import Corpus, format_named_by, read_corpus
from laso.corpus.text import Tokenizer

Task = StrEnum("Task", ["chunk", "ner", "pos", "joint"])
Source = StrEnum("Source", ["columns", "conllu", "jsonl", "csv", "tsv", "text"])
Target = StrEnum(
    "Target", ["columns", "conllu", "jsonl", "spans", "csv", "tsv", "html", "terminal"]
)
Scheme = StrEnum("Scheme", ["bio", "iob1", "bioes", "bilou", "ioe", "io", "keep"])


def file_or_stdout(path: Path | None) -> Path | None:
    """Writing atomically to a stream's name would replace the file that the stream goes to."""
    if re.fullmatch(r"/dev/stdout|/(dev|proc/self)/fd/1", str(path)):
        return Path(STDIN)
    if re.fullmatch(r"/dev/std(in|err)|/(dev|proc/\w+)/fd/\d+", str(path)):
        raise InputError(f"{path} is a stream, not a file; write to standard output, and redirect")
    return path


Json: TypeAlias = Annotated[bool, Option("--json", help="Print JSON.")]
Text: TypeAlias = Annotated[bool, Option("--text", help="The input is raw text.")]
Output: TypeAlias = Annotated[
    Path | None,
    Option(
        "--output",
        "-o",
        callback=file_or_stdout,
        help="A file to write.  [default: standard output]",
    ),
]


@dataclass(frozen=True)
class Reading:
    format: Annotated[
        Source | None, Option(help="The input's format.  [default: by its name or first lines]")
    ] = None
    columns: Annotated[
        str | None,
        Option(metavar="A,B", help="The columns to read, words first, by name or number from 1."),
    ] = None
    labels: Annotated[
        str | None, Option(metavar="A", help="The column of labels, by name or number.")
    ] = None
    sentence: Annotated[
        str | None, Option(metavar="A", help="In a table, the column that tells sentences apart.")
    ] = None
    tokenizer: Annotated[
        str | None, Option(metavar="MODULE:FUNCTION", help="Splits text into tokens.")
    ] = None
    encoding: Encoding = "utf-8"

    def for_text(self, text: bool) -> Self:
        if text and self.format not in (None, Source.text):
            raise InputError("--text is for plain text; leave it out for JSON Lines that hold text")
        return replace(self, format=Source.text) if text else self

    def open(
        self, source: PathLike, likely: Sequence[str] = (), words: str | None = None
    ) -> Corpus:
        return read_corpus(
            source,
            self.format and self.format.value,
            self.encoding,
            inputs=listed(self.columns),
            labels=listed(self.labels),
            sentence=listed(self.sentence),
            likely=likely,
            words=words,
            tokenizer=_import_tokenizer(self.tokenizer) if self.tokenizer else None,
        )


@dataclass(frozen=True)
class GoldReading(Reading):
    unknown: Annotated[
        str | None, Option(metavar="MARK", help='The label that means "not known".')
    ] = None
    label_names: Annotated[
        str | None, Option(metavar="O,B-X,...", help="What the labels 0, 1, ... stand for.")
    ] = None


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Shows Typer each field of a parameter that is a dataclass as an option of its own."""
    own = signature(command).parameters
    groups: dict[str, Any] = {
        name: p.annotation for name, p in own.items() if is_dataclass(p.annotation)
    }
    parameters = [p for name, p in own.items() if name not in groups]
    parameters += [p for group in groups.values() for p in signature(group).parameters.values()]

    @wraps(command)
    def run(**values: Any) -> None:
        made = {
            name: group(**{field: values.pop(field) for field in signature(group).parameters})
            for name, group in groups.items()
        }
        command(**values, **made)

    run.__annotations__ = {p.name: p.annotation for p in parameters}
    keywords = [p.replace(kind=Parameter.KEYWORD_ONLY) for p in parameters]
    vars(run)["__signature__"] = Signature(keywords)
    return run


def listed(text: str | None) -> list[str]:
    return [item.strip() for item in text.split(",")] if text else []


def target_of(to: Target | None, output: Path | None) -> str | None:
    return to.value if to else format_named_by(output or "")


def refuse_overwriting(output: Path | None, inputs: Sequence[PathLike | None]) -> None:
    if output is not None and str(output) != STDIN and output.exists():
        for source in filter(None, inputs):
            if Path(source).exists() and output.samefile(source):
                raise InputError(f"{output} is an input: choose another name to write to")


def _import_tokenizer(name: str) -> Tokenizer:
    if "" not in sys.path:
        sys.path.append("")  # the user's own module may lie in the current folder
    try:
        function = resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"--tokenizer {name} is not a MODULE:FUNCTION ({error})") from None
    except Exception as error:  # importing runs the user's code
        reason = f"{type(error).__name__}: {error}"
        raise InputError(f"--tokenizer {name} failed to load: {reason}") from None
    if not callable(function):
        raise InputError(f"--tokenizer {name} is not a function; write MODULE:FUNCTION")
    tokenizer: Tokenizer = function
    return tokenizer
