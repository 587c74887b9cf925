"""Splits a stream of text at its blank lines."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from laso._errors import InputError
from laso.corpus.sentence import MAX_SENTENCE


class Paragraph(NamedTuple):
    line: int
    text: str  # with no line end after it
    after: str  # the blank line that ended it, unless the file did


def paragraphs(name: str, pieces: Iterable[str], *, keep_tabs: bool = False) -> Iterator[Paragraph]:
    """The text between blank lines, with no spaces or tabs at the ends of its lines.

    With `keep_tabs`, tabs stay after text, where they may show that a last cell is empty.
    """
    ends = " " if keep_tabs else " \t"
    line, held, count = 1, list[str](), 0
    for piece in pieces:
        if " \n" in piece or "\t\n" in piece:
            lines = piece.split("\n")
            piece = "\n".join([each.rstrip(ends) if each.strip(" \t") else "" for each in lines])
        held.append(piece)
        if "\n\n" in piece or piece.startswith("\n"):
            *whole, rest = "".join(held).split("\n\n")
            for text in whole:
                yield Paragraph(line, text, "\n")
                line += text.count("\n") + 2
            held, count, piece = [rest], 0, rest
        if (count := count + piece.count("\n")) > 2 * MAX_SENTENCE:  # half may hold no token
            raise too_long(f"{name}, line {line}")
    if rest := "".join(held):
        yield Paragraph(line, rest[:-1], "")


def too_long(place: str) -> InputError:
    return InputError(f"{place}: a sentence of over {MAX_SENTENCE:,} tokens; mark where each ends")
