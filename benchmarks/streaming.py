"""The memory and speed of `laso tag` and `laso eval` on CoNLL-2000's test set, over and over.

Each copy's words end in its number, so that nothing gains from having seen a word before.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from operator import call
from pathlib import Path
from typing import Any

import corpora
from measure import in_turn, table, timed

import laso

# A small parent, because a child's peak memory starts at its parent's.
_METER = """
import os, subprocess, sys
child = subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL)
_, status, usage = os.wait4(child.pid, 0)
print(usage.ru_maxrss)
sys.exit(os.waitstatus_to_exitcode(status))
"""
_MAXRSS_PER_MB = 1e6 if sys.platform == "darwin" else 1e3


def copies(sentences: list[list[tuple[str, str]]], tokens: int) -> Iterator[list[list[Any]]]:
    for copy in range(-(-tokens // sum(map(len, sentences)))):
        yield [[(f"{word}{copy}", pos) for word, pos in rows] for rows in sentences]


def write_copies(path: Path, test: corpora.Split, tokens: int) -> int:
    count = 0
    with path.open("w", encoding="utf-8") as file:
        for copy in copies(test[0], tokens):
            for rows, tags in zip(copy, test[1], strict=True):
                lines = (
                    f"{word} {pos} {tag}\n" for (word, pos), tag in zip(rows, tags, strict=True)
                )
                file.write("".join(lines) + "\n")
                count += len(rows)
    return count


def measure(*args: Any, piped: Path | None = None) -> tuple[float, float]:
    """Seconds and peak megabytes."""
    command = [sys.executable, "-c", _METER, sys.executable, "-m", "laso", *args]
    with subprocess.Popen(["cat", piped or os.devnull], stdout=subprocess.PIPE) as cat:
        peak, seconds = timed(subprocess.check_output, command, stdin=cat.stdout)
    return seconds, float(peak) / _MAXRSS_PER_MB


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tokens", type=int, default=10_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    args, corpus = parser.parse_args(), corpora.load("chunk")
    with tempfile.TemporaryDirectory() as folder:
        model, small, file, out = (Path(folder, name) for name in ("model", "small", "in", "out"))
        (tagger := laso.Tagger().fit(*corpus.train)).save(model)
        few = write_copies(small, corpus.test, args.tokens // 100)
        tokens = write_copies(file, corpus.test, args.tokens)

        def predict() -> tuple[float, float]:
            times = (timed(tagger.predict, copy)[1] for copy in copies(corpus.test[0], args.tokens))
            return sum(times), float("nan")

        jobs = {
            ("`predict`", tokens): predict,
            ("`laso tag`, file to file", tokens): lambda: measure("tag", model, file, "-o", out),
            ("`laso eval`", tokens): lambda: measure("eval", model, file),
            ("`laso tag`, from a pipe", tokens): lambda: measure("tag", model, "-", piped=file),
            ("`laso tag`, file to file", few): lambda: measure("tag", model, small, "-o", out),
        }
        figures = in_turn(jobs, call, args.repeats)
    rows, in_memory = [], figures["`predict`", tokens][0]
    for (name, count), (seconds, peak) in figures.items():
        share = (count / seconds) / (tokens / in_memory)
        rows.append([name, f"{count:,}", f"{seconds:.1f}", f"{share:.2f}x", f"{peak:.0f}"])
    header = ["", "Tokens", "Seconds", "Speed against `predict`", "Peak MB"]
    table("Streams, start-up included", header, rows)


if __name__ == "__main__":
    main()
