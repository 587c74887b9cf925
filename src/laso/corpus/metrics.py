"""Token accuracy and span F1, as the CoNLL-2000 scorer conlleval counts and prints them."""

from collections import Counter
from collections.abc import Sequence
from operator import eq
from typing import Any

from laso.corpus.schemes import read_spans


class Scores:
    """Adds up sentences. With `spans=False` the labels are plain, and only accuracy is kept."""

    def __init__(self, *, spans: bool) -> None:
        self.spans = spans
        self.tokens = self.right_tokens = 0
        self.gold: Counter[str] = Counter()
        self.found: Counter[str] = Counter()
        self.right: Counter[str] = Counter()

    def add(self, gold: Sequence[object], predicted: Sequence[object]) -> None:
        self.tokens += len(gold)
        self.right_tokens += sum(map(eq, gold, predicted))
        if self.spans:
            wanted, found = set(read_spans(gold)), set(read_spans(predicted))
            self.gold.update(span.kind for span in wanted)
            self.found.update(span.kind for span in found)
            self.right.update(span.kind for span in wanted & found)

    @property
    def accuracy(self) -> float:
        return _percent(self.right_tokens, self.tokens)

    @property
    def headline(self) -> float:
        """F1 for spans and accuracy otherwise, in percent."""
        return float(self.as_dict()["f1"]) if self.spans else self.accuracy

    def as_dict(self) -> dict[str, Any]:
        summary = {"tokens": self.tokens, "accuracy": self.accuracy}
        if not self.spans:
            # With one label a token, micro-averaged F1 is the accuracy.
            return summary | {"f1": self.accuracy}
        kinds = {
            kind: _span_scores(self.gold[kind], self.found[kind], self.right[kind])
            for kind in sorted(self.gold | self.found)
        }
        overall = _span_scores(self.gold.total(), self.found.total(), self.right.total())
        return summary | overall | {"types": kinds}

    def report(self) -> str:
        if not self.spans:
            return f"processed {self.tokens} tokens.\naccuracy: {self.accuracy:6.2f}%"
        rates = "precision: {precision:6.2f}%; recall: {recall:6.2f}%; FB1: {f1:6.2f}"
        counts = "processed {tokens} tokens with {gold} phrases; found: {found} phrases; "
        scores = self.as_dict()
        lines = [
            (counts + "correct: {correct}.").format(**scores),
            ("accuracy: {accuracy:6.2f}%; " + rates).format(**scores),
        ]
        for kind, own in scores["types"].items():
            lines.append(f"{kind:>17}: {rates.format(**own)}  {own['found']}")
        return "\n".join(lines)


class JointScores:
    """The same for (part of speech, chunk tag) pairs."""

    def __init__(self) -> None:
        self.pos, self.pairs, self.chunks = (Scores(spans=spans) for spans in (False, False, True))

    def add(self, gold: Sequence[Any], predicted: Sequence[Any]) -> None:
        self.pairs.add([tuple(pair) for pair in gold], predicted)
        for layer, scores in enumerate((self.pos, self.chunks)):
            scores.add([pair[layer] for pair in gold], [pair[layer] for pair in predicted])

    @property
    def headline(self) -> float:
        return self.pairs.accuracy

    def as_dict(self) -> dict[str, Any]:
        return self.chunks.as_dict() | {
            "pos_accuracy": self.pos.accuracy,
            "chunk_accuracy": self.chunks.accuracy,
            "joint_accuracy": self.pairs.accuracy,
        }

    def report(self) -> str:
        return (
            f"{self.chunks.report()}\nPOS accuracy: {self.pos.accuracy:6.2f}%; chunk-tag accuracy: "
            f"{self.chunks.accuracy:6.2f}%; joint accuracy: {self.pairs.accuracy:6.2f}%"
        )


def scores_for(task: str) -> Scores | JointScores:
    return JointScores() if task == "joint" else Scores(spans=task != "pos")


def _span_scores(gold: int, found: int, right: int) -> dict[str, float]:
    return {
        "precision": _percent(right, found),
        "recall": _percent(right, gold),
        "f1": _percent(2 * right, gold + found),
        "gold": gold,
        "found": found,
        "correct": right,
    }


def _percent(part: int, whole: int) -> float:
    return 100 * part / whole if whole else 0.0
