"""How well the default tagger's confidence is calibrated on test sets."""

import argparse
from collections.abc import Iterator
from typing import Any

import corpora
import numpy as np
from measure import table, timed

import laso

BINS = 10


def calibration_error(guesses: list[tuple[float, bool]]) -> float:
    """The gap between confidence and accuracy, averaged over equal-width bins by their size."""
    confidence, right = np.transpose(guesses)
    bins = np.minimum(confidence * BINS, BINS - 1).astype(int)
    return float(np.abs(np.bincount(bins, confidence - right)).sum() / len(guesses))


def rows(names: list[str]) -> Iterator[list[str]]:
    for name in names:
        corpus = corpora.load(name)
        tagger = laso.Tagger(corpus.task).fit(*corpus.train)
        yield row(name, tagger, *corpus.test)
        if name in corpora.DEV:
            tagger.calibrate(*corpora.load_dev(name))
            yield row(f"{name}, calibrated on its dev set", tagger, *corpus.test)


def row(name: str, tagger: laso.Tagger, sentences: list[Any], labels: list[Any]) -> list[str]:
    tagger.predict_spans(sentences[:1])  # compiles
    found, seconds = timed(tagger.predict_spans, sentences)
    spans = []
    for own, tags in zip(found, labels, strict=True):
        gold = set(laso.spans_of(tags))
        spans += [(span.confidence, span[:3] in gold) for span in own]
    tokens = [
        (max(token.values()), max(token, key=token.get) == tag)
        for own, tags in zip(tagger.predict_marginals(sentences), labels, strict=True)
        for token, tag in zip(own, tags, strict=True)
    ]
    errors = (f"{calibration_error(guesses):.4f}" for guesses in (spans, tokens))
    return [name, *errors, f"{len(tokens) / seconds / 1000:,.0f}k"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", nargs="*", default=["chunk", "spanish", "wnut"])
    header = ["", "Spans", "Tokens", "`predict_spans`, tokens/s"]
    table("Expected calibration error", header, rows(parser.parse_args().corpora))


if __name__ == "__main__":
    main()
