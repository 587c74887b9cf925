"""`laso decode`."""

import json
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from laso._cli import decoding_options as shared
from laso._cli.decode_trace import TracePage
from laso._cli.terminal import Encoding, progress_bar
from laso._errors import InputError
from laso._files import STDIN, display_name, read_lines
from laso._search.result import Result
from laso._search.strategies import Beam, Exhaustive, Strategy
from laso._streams import windows
from laso.decoding.defaults import ALPHA, BATCH_SIZE, MAX_NEW_TOKENS, MAX_NODES, MOST_ROWS

if TYPE_CHECKING:
    from laso.decoding.constraints.base import Constraint
    from laso.decoding.huggingface.inputs import Input
    from laso.decoding.output import Output

_WINDOW = 16  # batches read ahead, so that lines of like length can share one

_BLANK: dict[str, object] = {
    "line": 0,
    "text": "",
    "score": None,
    "optimal": False,
    "stop_reason": None,
    "hypotheses": [],
}


def decode(
    model: shared.Model,
    file: shared.Source = STDIN,
    beam: Annotated[
        int, typer.Option(min=1, max=MOST_ROWS, help="The beam's width; 1 is greedy search.")
    ] = 4,
    prefix: shared.Prefix = "",
    max_new_tokens: shared.MaxNewTokens = MAX_NEW_TOKENS,
    alpha: shared.Alpha = ALPHA,
    jsonl: Annotated[bool, typer.Option("--jsonl", help="Write JSON Lines, with scores.")] = False,
    n_best: Annotated[int, typer.Option(min=1, help="Outputs for each line; needs --jsonl.")] = 1,
    exhaustive: Annotated[
        bool, typer.Option("--exhaustive", help="Find the best output, and prove it.")
    ] = False,
    max_nodes: Annotated[int, typer.Option(min=1, help="The budget of --exhaustive.")] = MAX_NODES,
    groups: Annotated[int, typer.Option(min=1, help="Split the beam into diverse groups.")] = 1,
    min_length: Annotated[int, typer.Option(min=0, help="The shortest output, in tokens.")] = 0,
    no_repeat: Annotated[
        int | None, typer.Option(min=1, help="Repeat no run of this many tokens.")
    ] = None,
    ban: Annotated[list[str] | None, typer.Option(help="A phrase to avoid; repeatable.")] = None,
    require: Annotated[list[str] | None, typer.Option(help="A phrase to use; repeatable.")] = None,
    choice: Annotated[
        list[str] | None, typer.Option(help="One of the only outputs allowed; repeatable.")
    ] = None,
    trace: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Draw the searches to a .html or .svg.")
    ] = None,
    references: Annotated[
        str | None, typer.Option(metavar="FILE", help="A gold output for each line, for --trace.")
    ] = None,
    batch_size: shared.BatchSize = BATCH_SIZE,
    truncate: shared.Truncate = False,
    device: shared.Device = "cpu",
    onednn: shared.OneDnn = True,
    encoding: Encoding = "utf-8",
) -> None:
    """Decode with a Hugging Face model: a line in, a line out."""
    if n_best > 1 and not jsonl:
        raise InputError("--n-best needs --jsonl, since plain output has one line for each line")
    strategy = _strategy(beam, groups, exhaustive)
    constraints = _constraints(min_length, no_repeat, ban, require, choice)
    page = TracePage(trace, references, encoding)
    lines, name = read_lines(file, encoding), display_name(file)
    total = None
    if file != STDIN:  # a bad file is reported before the model is loaded, not after
        lines = chain(list(islice(lines, 1)), lines)
        total = _count_lines(Path(file))
    decoder = shared.load_decoder(model, device, onednn)
    settings = decoder._settings(
        {
            "max_new_tokens": max_new_tokens,
            "alpha": alpha,
            "n_best": n_best,
            "max_nodes": max_nodes,
            "constraints": constraints,
        }
    )

    def read(number: int, line: str) -> "Input":
        where = f"{name}, line {number}"
        return decoder._reader.read(prefix + line, where, max_new_tokens, truncate=truncate)

    # Output on a terminal is its own sign of progress, and would break up a bar.
    watched = sys.stdout.isatty()
    cut_off = []
    with nullcontext(lambda count: None) if watched else progress_bar("decoding", total) as advance:
        stream = windows(enumerate(lines, 1), batch_size * (1 if watched else _WINDOW))
        for window in _as_inputs(stream, read):
            given = {number: each for number, each in window.items() if each is not None}
            advance(len(window) - len(given))
            inputs, traced = list(given.values()), page.wanted(given, settings.vocabulary)
            results = iter(decoder._decode(inputs, strategy, settings, batch_size, advance, traced))
            for number, each in window.items():
                if each is None:
                    print(json.dumps(_BLANK | {"line": number}) if jsonl else "")
                    continue
                result = next(results)
                print(_record(number, result) if jsonl else _line(result))
                page.add(number, result.trace)
                _warn(f"{name}, line {number}", result)
                if result.best is not None and not result.best.finished:
                    cut_off.append(number)
            sys.stdout.flush()
    page.save()
    if cut_off:
        warnings.warn(
            f"the length limit cut off {len(cut_off):,} of the outputs, first at line {cut_off[0]}",
            stacklevel=1,
        )


def _as_inputs(
    stream: Iterable[list[tuple[int, str]]], read: "Callable[[int, str], Input]"
) -> "Iterator[dict[int, Input | None]]":
    """Inputs by line number, None for a blank. A bad line fails after the lines before it."""
    for window in stream:
        inputs: dict[int, Input | None] = {}
        try:
            for number, line in window:
                inputs[number] = read(number, line) if line.strip() else None
        except ValueError:
            yield inputs
            raise
        yield inputs


def _strategy(width: int, groups: int, exhaustive: bool) -> Strategy:
    from laso.decoding.settings import DiverseBeam

    if groups == 1:
        return Exhaustive() if exhaustive else Beam(width)
    if exhaustive:
        raise InputError("--groups splits a beam, so it cannot go with --exhaustive")
    return DiverseBeam(width, groups=groups)


def _constraints(
    min_length: int,
    no_repeat: int | None,
    ban: list[str] | None,
    require: list[str] | None,
    choice: list[str] | None,
) -> "list[Constraint]":
    from laso.decoding.constraints.base import Ban, MinLength, NoRepeat, OneOf, Require

    asked = [
        min_length and MinLength(min_length),
        no_repeat and NoRepeat(no_repeat),
        ban and Ban(*ban),
        require and Require(*require),
        choice and OneOf(*choice),
    ]
    return [constraint for constraint in asked if constraint]


def _count_lines(path: Path) -> int | None:
    """For the progress bar. A pipe can be read only once, so it has no count."""
    if not path.is_file():
        return None
    with path.open(encoding="latin-1") as file:
        return sum(1 for _ in file)


def _warn(where: str, result: "Result[Output]") -> None:
    if result.stop_reason == "budget":
        warnings.warn(f"{where}: --max-nodes ran out before the search ended", stacklevel=1)
    elif result.best is None:
        warnings.warn(f"{where}: found no output that meets the constraints", stacklevel=1)


def _line(result: "Result[Output]") -> str:
    return "" if result.best is None else " ".join(result.best.text.splitlines())


def _record(number: int, result: "Result[Output]") -> str:
    fields = ("text", "score", "log_prob", "finished", "tokens", "token_log_probs")
    record = {
        "line": number,
        "text": None if result.best is None else result.best.text,
        "score": None if result.best is None else result.best.score,
        "optimal": result.optimal,
        "stop_reason": result.stop_reason,
        "hypotheses": [
            {name: getattr(each, name) for name in fields} for each in result.hypotheses
        ],
    }
    return json.dumps(record)
