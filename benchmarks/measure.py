"""What the benchmarks share: timing, memory, scoring and Markdown tables."""

import sys
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from time import perf_counter, process_time
from typing import Any

import numpy as np
from corpora import Corpus

import laso

_TOY = [["dogs", "bark"]], [["B-NP", "B-VP"]]


def timed(job: Callable[..., Any], *args: Any, **options: Any) -> tuple[Any, float]:
    began = perf_counter()
    return job(*args, **options), perf_counter() - began


def cpu_timed(job: Callable[..., Any], *args: Any, **options: Any) -> tuple[Any, float]:
    began = process_time()
    return job(*args, **options), process_time() - began


def seconds(job: Callable[..., Any], *args: Any, **options: Any) -> float:
    return timed(job, *args, **options)[1]


def cpu_seconds(job: Callable[..., Any], *args: Any, **options: Any) -> float:
    return cpu_timed(job, *args, **options)[1]


def in_turn(
    contenders: Mapping[Any, Any], measure: Callable[[Any], Any], rounds: int
) -> dict[Any, Any]:
    """The median of each contender's figure, or of each of its figures.

    They take turns, so that a slow spell of the machine falls on all alike.
    """
    turns = [[measure(each) for each in contenders.values()] for _ in range(rounds)]
    return dict(zip(contenders, np.median(turns, axis=0).tolist(), strict=True))


def load_compiled_code() -> None:
    laso.Tagger().fit(*_TOY).predict_spans(_TOY[0])


def compile_laso() -> None:
    """Keep compilation, and loading its result, out of the timings."""
    for moves in ("token", "chunk"):
        laso.Tagger(moves=moves).fit(*_TOY).predict_spans(_TOY[0])
    laso.FeatureTagger().fit([[{"word": "a"}]], [["B-NP"]])


def figures(corpus: Corpus, predicted: list[list[Any]]) -> dict[str, Any]:
    scores = laso.evaluate(corpus.test[1], predicted, task=corpus.task).as_dict()
    return scores | {"headline": scores.get("joint_accuracy", scores["f1"])}


def peak_mb() -> float:
    """This process's peak resident memory. Unlike getrusage, it leaves the parent's out."""
    return _status_mb("VmHWM") if sys.platform == "linux" else float("nan")


def reset_peak_mb() -> float:
    """Start the peak again from what the process holds now, and give that. Linux only."""
    Path("/proc/self/clear_refs").write_text("5")
    return _status_mb("VmRSS")


def _status_mb(field: str) -> float:
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) / 1000


def table(title: str, header: list[str], rows: Iterable[list[Any]]) -> None:
    print(f"\n### {title}\n\n| {' | '.join(header)} |\n|---|{'--:|' * (len(header) - 1)}")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
