"""Options that several commands share, declared once."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Self, TypeAlias

from laso._cli.signatures import Argument, Option
from laso._cli.terminal import Encoding
from laso._errors import InputError
from laso._files import read_lines
from laso.corpus.formats.registry import READERS
from laso.corpus.options import OFFSETS
from laso.corpus.schemes import LAYERS, STACKED

ModelFile: TypeAlias = Annotated[Path, Argument(help="A model from `laso train`.")]
Beam: TypeAlias = Annotated[int | None, Option(help="Beam width.  [default: as trained]")]
Threads: TypeAlias = Annotated[int, Option(help="Threads to tag with; -1 for every core.")]
Always: TypeAlias = Annotated[
    list[str] | None,
    Option(metavar="LABEL=FILE", help="Give this label to the file's phrases, one a line."),
]
Commonest: TypeAlias = Annotated[
    int, Option("--confusions", metavar="N", help="Add the N commonest confusions, with examples.")
]
Json: TypeAlias = Annotated[bool, Option("--json", help="Print JSON.")]
Text: TypeAlias = Annotated[
    bool, Option("--text", help="The input is raw text, a sentence a line.")
]
Output: TypeAlias = Annotated[
    Path | None,
    Option(
        "--output",
        "-o",
        help="A file to write.  [default: standard output]",
    ),
]


@dataclass(frozen=True)
class Reading:
    format: Annotated[
        str | None,
        Option(choices=READERS, help="The input's format.  [default: by its name or first lines]"),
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
    document: Annotated[
        bool, Option("--document", help="Split each text into sentences; plain text is one text.")
    ] = False
    language: Annotated[
        str | None, Option(metavar="CODE", help="The language of those texts.  [default: en]")
    ] = None
    layer: Annotated[
        str | None, Option(choices=[*LAYERS, STACKED], help="Which of nested spans to take.")
    ] = None

    def for_text(self, text: bool) -> Self:
        if text and self.format not in (None, "text"):
            raise InputError("--text is for plain text; leave it out for JSON Lines that hold text")
        return replace(self, format="text") if text else self


@dataclass(frozen=True)
class GoldReading(Reading):
    unknown: Annotated[
        str | None, Option(metavar="MARK", help='The label that means "not known".')
    ] = None
    label_names: Annotated[
        str | None, Option(metavar="O,B-X,...", help="What the labels 0, 1, ... stand for.")
    ] = None
    offsets: Annotated[
        str | None, Option(choices=OFFSETS, help="What the offsets of spans count.")
    ] = None


def phrase_lists(flags: list[str] | None, encoding: str) -> dict[str, list[str]] | None:
    """From --always. A label may have several files."""
    lists: dict[str, list[str]] = {}
    for flag in flags or ():
        label, _, file = flag.partition("=")
        if not (label and file):
            raise InputError(f"--always takes LABEL=FILE, as in PRODUCT=products.txt, not {flag!r}")
        lists.setdefault(label, []).extend(read_lines(Path(file).expanduser(), encoding))
    return lists or None
