"""Finds the sentence of a labelled file that its columns are chosen by."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice

from laso._errors import InputError
from laso.corpus.opening import Corpus
from laso.corpus.selection import peek
from laso.corpus.sentence import Sentence

SAMPLE = 1000  # sentences

_UNEVEN = ("conllu", "jsonl")  # formats in which a sentence may leave a column out


def start(corpus: Corpus) -> tuple[Sentence, Iterator[Sentence]]:
    """The first of the sentences that have tokens, and all of those."""
    first, sentences = peek(corpus.sentences)
    if first is None:
        raise InputError(f"{corpus.name} holds no tokens")
    return first, (sentence for sentence in sentences if sentence.size)


def start_labelled(
    corpus: Corpus, labels: Sequence[str], *, spans: bool = True
) -> tuple[Sentence, Iterator[Sentence]]:
    """The same, but with the first sentence that shows where the labels are.

    `labels` are the columns that were named, and `spans` is whether span tags may be wanted.
    """
    first, sentences = start(corpus)
    if corpus.format not in _UNEVEN:
        return first, sentences
    sample = []
    for sentence in islice(sentences, SAMPLE):
        sample.append(sentence)
        roles = sentence.roles()
        usual = roles.tags if spans else roles.pos or roles.tags
        wanted: Sequence[str | None] = labels or (usual,)
        if all(name and sentence.shows(name) for name in wanted):
            return sentence, chain(sample, sentences)
    first = next((each for each in sample if each.roles().pos), first)
    rest = sentences if labels or not spans else _without_other_tags(sentences, first)
    return first, chain(sample, rest)


def _without_other_tags(sentences: Iterable[Sentence], first: Sentence) -> Iterator[Sentence]:
    expected = first.roles().tags
    for sentence in sentences:
        if (name := sentence.roles().tags) and name != expected and sentence.shows(name):
            raise InputError(
                f"{sentence.place()}: labels appear here that the first sentences lack; "
                f"choose the column, as with --labels {name}"
            )
        yield sentence
