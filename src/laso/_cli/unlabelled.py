"""Files as a model's input: checked against what it reads, and in batches."""

import os
import stat
import sys
import warnings
from collections.abc import Iterable, Iterator

import laso
from laso._cli.options import Reading
from laso._cli.trained_on import SavedColumns
from laso._errors import InputError
from laso._files import STDIN, PathLike
from laso._streams import windows
from laso.corpus.formats.conll import ColumnSentence, count_of, has_words
from laso.corpus.formats.passages import Passage
from laso.corpus.schemes import OUTSIDE, split_tag
from laso.corpus.selection import Selection
from laso.corpus.sentence import Sentence

# In tokens. One thread is fastest on what fits in its cache; several need enough to share.
_BATCH, _SHARED_BATCH = 1500, 50_000
_WINDOW = 1000  # sentences
_SPARE_COLUMNS = 2  # more than this, and the lines may be running text


def inputs_for(tagger: "laso.Tagger", first: Sentence | None, reading: Reading) -> Selection:
    """The columns to read, going by the first sentence that has tokens."""
    wanted = tagger.columns_
    if first is None:
        return Selection(wanted, {})
    trained = SavedColumns.of(tagger)
    inputs = Selection.choose(first, (), trained.columns_in(first, reading, labelled=False)).inputs
    reads = f"the model reads {', '.join(wanted)}"
    if isinstance(first, Passage) and len(inputs) < len(wanted):
        raise InputError(
            f"{first.source} is raw text, but {reads}; train one that needs only words: with "
            "--task joint, which predicts parts of speech too, or with --columns 1"
        )
    if len(inputs) < len(wanted) or (reading.columns and len(inputs) > len(wanted)):
        have = f"{count_of(len(inputs))} of input ({', '.join(inputs)})"
        raise InputError(f"{first.place()}: {have}, but {reads}; see --columns")
    wide = isinstance(first, ColumnSentence) and len(inputs) > len(wanted) + _SPARE_COLUMNS
    if wide and not reading.columns:
        _suggest_text(first, tagger)
    selection = Selection(inputs[: len(wanted)], {})
    trained.announce(first, selection, reading)
    if trained.columns and not reading.columns and str(len(first.columns)) in trained.widths[1:]:
        last = first.names()[-1]
        if isinstance(first, ColumnSentence) and _are_own_tags(set(first.column(last)), tagger):
            warnings.warn(
                f"{first.place()} has tags, but fewer columns than the training file, "
                f"so column {inputs[0]} may not hold the words; see --columns",
                stacklevel=1,
            )
    return selection


def without_tags_as_input(
    sentences: Iterator[Sentence], tagger: "laso.Tagger", inputs: list[str], reading: Reading
) -> Iterator[Sentence]:
    """A file of words and gold tags has as many columns as one of words and parts of speech."""
    if not reading.columns:
        sentences = _watching_for_text(sentences, tagger)
    if len(inputs) > 1 and not reading.columns:
        for sentence in sentences:
            last = isinstance(sentence, ColumnSentence) and sentence.names()[-1:] == inputs[-1:]
            values = set(sentence.column(inputs[-1])) - {OUTSIDE} if last else set()
            if values and _are_own_tags(values, tagger):
                raise InputError(
                    f"{sentence.place()}: the last column holds tags, "
                    f"but the model reads {', '.join(tagger.columns_)}"
                )
            yield sentence
            if values or (sentence.size and not last):
                break
    yield from sentences


def batches(
    sentences: Iterable[Sentence], source: PathLike, threads: int
) -> Iterator[list[Sentence]]:
    """From a pipe, what has arrived is answered without waiting for a full batch."""
    live = str(source) == STDIN and not stat.S_ISREG(os.fstat(sys.stdin.fileno()).st_mode)
    for window in windows(sentences, _WINDOW) if live else [sentences]:
        batch, size = [], 0
        for sentence in window:
            batch.append(sentence)
            if (size := size + sentence.size + 1) >= (_BATCH if threads == 1 else _SHARED_BATCH):
                yield batch
                batch, size = [], 0
        if batch:
            yield batch


def _are_own_tags(values: set[str], tagger: "laso.Tagger") -> bool:
    """In any scheme, and among them perhaps kinds that the model does not know."""
    own = {parts[1] for parts in map(split_tag, tagger.classes_) if parts and parts[0] != OUTSIDE}
    found = list(map(split_tag, values))
    return all(found) and any(parts and parts[1] in own for parts in found)


def _watching_for_text(sentences: Iterator[Sentence], tagger: "laso.Tagger") -> Iterator[Sentence]:
    """One line may be a token with an odd tag, so all sentences must look like lines of text."""
    first = None
    for sentence in sentences:
        yield sentence
        if sentence.size:
            if not _is_line_of_text(sentence, tagger):
                yield from sentences
                return
            first = first or sentence
    if first and len(first.columns) <= len(tagger.columns_) + _SPARE_COLUMNS:  # else warned before
        _suggest_text(first, tagger)


def _suggest_text(first: Sentence, tagger: "laso.Tagger") -> None:
    warnings.warn(
        f"{first.place()} has {len(first.columns)} columns, and the model reads "
        f"{', '.join(tagger.columns_)}; the input should be one token a line, or else add --text",
        stacklevel=1,
    )


def _is_line_of_text(first: Sentence, tagger: "laso.Tagger") -> bool:
    if not isinstance(first, ColumnSentence) or first.size > 1 or "\t" in first.text:
        return False
    return has_words(set(first.text.split(" ")[1:]) - set(tagger.classes_))
