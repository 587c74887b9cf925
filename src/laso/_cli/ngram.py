"""`laso ngram`."""

from itertools import chain
from pathlib import Path
from typing import Annotated

import laso
from laso._cli.signatures import Argument, Option
from laso._cli.terminal import say
from laso._errors import InputError
from laso._files import STDIN, check_writable, is_stdout, read_lines
from laso._guard import note_input


def ngram(
    files: Annotated[
        list[str], Argument(metavar="TEXT...", help="Files of plain text, or - for a pipe.")
    ],
    output: Annotated[
        Path,
        Option("--output", "-o", help="An .arpa or .arpa.gz file, or .laso, which loads at once."),
    ],
    order: Annotated[int, Option(min=1, help="The most words in an n-gram.")] = 3,
    min_count: Annotated[
        int, Option(min=1, help="Leave out rarer n-grams of three or more words.")
    ] = 1,
    verbatim: Annotated[
        bool, Option("--verbatim", help="Keep case and punctuation; a line is a sentence.")
    ] = False,
    convert: Annotated[
        bool, Option("--convert", help="The input is a model, to be saved in another form.")
    ] = False,
    encoding: Annotated[str, Option(help="The encoding of the input.")] = "utf-8",
) -> None:
    """Build an n-gram language model from text, for --lm."""
    from laso.ngram.model import is_mapped_name

    lm = laso.NGram(order, min_count=min_count, verbatim=verbatim)
    if convert and (files[1:] or (order, min_count, verbatim) != (3, 1, False)):
        raise InputError("--convert takes one model, and keeps it as it is")
    for file in files:
        if file != STDIN:
            note_input(file, "resource")
    is_mapped_name(output)
    if not is_stdout(output):
        check_writable(output)
    if convert:
        lm = laso.NGram.load(files[0], encoding)
    else:
        lm.fit(chain.from_iterable(read_lines(file, encoding) for file in files))
    lm.save(output)
    say(f"Wrote {output}: order {lm.order}, {len(lm.words) - 3:,} words.")
