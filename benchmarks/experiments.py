"""The two experiments of the LaSO paper on CoNLL-2000, and LaSO against other ways to train."""

import argparse
import tempfile
from collections import defaultdict
from collections.abc import Iterable
from functools import cache, partial
from pathlib import Path
from statistics import mean, stdev
from typing import Any, NamedTuple

import corpora
import matplotlib.pyplot as plt
from crfsuite_peer import TRAINERS, Crfsuite
from measure import compile_laso, figures, in_turn, seconds, table, timed

import laso

WIDTHS = (1, 5, 25)
SEEDS = range(3)
TIMES = ("Training", "Tokens/s")
RULES = ("perceptron", "alma")
load = cache(corpora.load)


class Outcome(NamedTuple):
    scores: list[float]  # F1, or for the joint task the share of tokens with both tags right
    f1: list[float]
    seconds: float
    speed: float

    def cell(self) -> str:
        return spread(self.scores)

    def cells(self) -> list[str]:
        return [self.cell(), f"{self.seconds:.1f} s", f"{self.speed / 1000:,.0f}k"]


def spread(values: list[float]) -> str:
    return f"{mean(values):.2f} ± {stdev(values):.2f}"


@cache
def trained(task: str, **options: Any) -> list[tuple[laso.Tagger, float]]:
    return [timed(laso.Tagger(task, seed=seed, **options).fit, *load(task).train) for seed in SEEDS]


def runs_of(task: str, beam: int | None, **changes: str) -> list[tuple[laso.Tagger, float]]:
    options = {"update": "perceptron", "when": "laso", "moves": "token", "preset": "default"}
    return trained(task, beam=beam, **options | changes)


def outcome(task: str, beam: int, decode: int | None = None, **changes: str) -> Outcome:
    corpus, runs = load(task), runs_of(task, beam, **changes)
    tests = [timed(tagger.predict, corpus.test[0], beam=decode) for tagger, _ in runs]
    scores = [figures(corpus, predicted) for predicted, _ in tests]
    return Outcome(
        [each["headline"] for each in scores],
        [each["f1"] for each in scores],
        mean(seconds for _, seconds in runs),
        scores[0]["tokens"] / mean(seconds for _, seconds in tests),
    )


def rules_and_widths(task: str) -> Iterable[list[str]]:
    for rule in RULES:
        for beam in WIDTHS:
            result = outcome(task, beam, update=rule)
            score, *times = result.cells()
            yield [
                rule,
                str(beam),
                score,
                *([spread(result.f1)] if task == "joint" else []),
                *times,
            ]


def contenders(folder: str) -> dict[tuple[str, str], list[Any]]:
    """The models of each point in the plot, by its series and its label."""
    models: dict[tuple[str, str], list[Any]] = {}
    for algorithm, name in zip(TRAINERS, ("L-BFGS", "perceptron"), strict=True):
        peer = Crfsuite("chunk", algorithm, Path(folder, algorithm))
        models["CRFsuite", name] = [peer.fit(*load("chunk").train)]
    ways = [(rule, k, {"update": rule}) for rule in RULES for k in WIDTHS]
    ways.append(("fast preset", None, {"preset": "fast"}))
    for name, k, changes in ways:
        runs = runs_of("chunk", k, **changes)
        models[f"laso, {name}", f"beam {k}" if k else ""] = [tagger for tagger, _ in runs]
    return models


def plot(path: Path) -> None:
    corpus = load("chunk")
    sentences = corpus.test[0]
    with tempfile.TemporaryDirectory() as folder:
        models = contenders(folder)
        times = in_turn(models, lambda own: seconds(own[0].predict, sentences), 9)
        scores = [[figures(corpus, m.predict(sentences)) for m in own] for own in models.values()]
    series: dict[str, dict[str, tuple[float, float]]] = defaultdict(dict)
    for ((name, label), took), own in zip(times.items(), scores, strict=True):
        series[name][label] = own[0]["tokens"] / took / 1000, mean(s["f1"] for s in own)
    figure, axes = plt.subplots(figsize=(7, 4), layout="constrained")
    for (name, points), marker in zip(series.items(), "so^D", strict=True):
        axes.scatter(*zip(*points.values(), strict=True), label=name, marker=marker)
        for text, place in points.items():
            offset, side = (-6, "right") if text == f"beam {WIDTHS[-1]}" else (6, "left")
            axes.annotate(text, place, (offset, -3), textcoords="offset points", size=8, ha=side)
    axes.margins(0.12)
    axes.set(xlabel="Thousands of tokens a second, one thread", ylabel="CoNLL-2000 test F1")
    axes.set_xlim(left=0)
    axes.grid(alpha=0.3)
    axes.legend(loc="upper left")
    figure.savefig(path, dpi=110)


def chunking() -> None:
    table("Chunking", ["Update", "Beam", "F1", *TIMES], rules_and_widths("chunk"))
    table(
        "Training width against decoding width",
        ["Trained at", *(f"Decoded at {width}" for width in WIDTHS)],
        ([k, *(outcome("chunk", k, decode).cell() for decode in WIDTHS)] for k in WIDTHS),
    )
    ways = {
        "LaSO": lambda: outcome("chunk", 5),
        "Early update": lambda: outcome("chunk", 5, when="early"),
        "Max-violation": lambda: outcome("chunk", 5, when="max-violation"),
        # At width 1 every mistake restarts from the gold path: a classifier of gold histories.
        "Trained apart from its search": lambda: outcome("chunk", 1, decode=5),
        "LaSO, a chunk at a time": lambda: outcome("chunk", 5, moves="chunk"),
    }
    table(
        "Ways to train", ["", "F1", *TIMES], ([name, *run().cells()] for name, run in ways.items())
    )


def joint() -> None:
    header = ["Update", "Beam", "Both tags right", "Chunk F1", *TIMES]
    table("Joint tagging and chunking", header, rules_and_widths("joint"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--plot", type=Path, default=Path("accuracy-and-speed.png"))
    parser.add_argument("--only", choices=["chunk", "joint", "plot"])
    args = parser.parse_args()
    compile_laso()
    for name, job in {"chunk": chunking, "joint": joint, "plot": partial(plot, args.plot)}.items():
        if args.only in (None, name):
            job()


if __name__ == "__main__":
    main()
