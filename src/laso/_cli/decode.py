"""`laso decode`."""

import json
import shlex
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import laso
from laso._cli.decoding_options import Decoding, Model, Source
from laso._cli.signatures import Option
from laso._cli.terminal import Encoding, progress_bar
from laso._errors import InputError
from laso._files import STDIN, display_name, printable, read_lines, write_text
from laso._search.result import Result
from laso._search.strategies import Beam, Exhaustive, Strategy
from laso._search.tracing.draw import MOST_TRACES, check_destination, save_traces
from laso._search.tracing.trace import Trace
from laso._streams import windows
from laso.decoding.defaults import BEAM_WIDTH, MAX_NODES, MOST_ROWS

if TYPE_CHECKING:
    from laso import Output, TextDecoder

_WINDOW = 16  # batches read ahead, so that lines of like length can share one
_SOUNDS = ("wav", "flac", "mp3", "ogg", "oga", "opus", "aif", "aiff", "au", "caf", "m4a")

_BLANK: dict[str, object] = {
    "line": 0,
    "text": "",
    "score": None,
    "optimal": False,
    "stop_reason": None,
    "hypotheses": [],
}


def decode(
    model: Model,
    file: Source = STDIN,
    beam: Annotated[
        int | None,
        Option(
            min=1,
            max=MOST_ROWS,
            help=f"The beam's width; 1 is greedy search.  [default: the model's, or {BEAM_WIDTH}]",
        ),
    ] = None,
    system: Annotated[str | None, Option(help="A system message; implies --chat.")] = None,
    stop: Annotated[list[str] | None, Option(help="Text that ends an output; repeatable.")] = None,
    jsonl: Annotated[bool, Option("--jsonl", help="Write JSON Lines, with scores.")] = False,
    n_best: Annotated[
        int | None, Option(min=1, help="Outputs for each line; needs --jsonl.")
    ] = None,
    exhaustive: Annotated[
        bool, Option("--exhaustive", help="Find the best output, and prove it.")
    ] = False,
    max_nodes: Annotated[int, Option(min=1, help="The budget of --exhaustive.")] = MAX_NODES,
    groups: Annotated[int, Option(min=1, help="Split the beam into diverse groups.")] = 1,
    min_length: Annotated[int, Option(min=0, help="The shortest output, in tokens.")] = 0,
    no_repeat: Annotated[
        int | None, Option(min=1, help="Repeat no run of this many tokens.")
    ] = None,
    ban: Annotated[list[str] | None, Option(help="A phrase to avoid; repeatable.")] = None,
    require: Annotated[list[str] | None, Option(help="A phrase to use; repeatable.")] = None,
    choice: Annotated[
        list[str] | None, Option(help="One of the only outputs allowed; repeatable.")
    ] = None,
    choices: Annotated[
        str | None, Option(metavar="FILE", help="The only outputs allowed, one a line.")
    ] = None,
    schema: Annotated[
        str | None, Option(metavar="FILE", help="A JSON schema that outputs must follow.")
    ] = None,
    regex: Annotated[str | None, Option(help="A pattern that outputs must match.")] = None,
    special_tokens: Annotated[
        bool, Option("--special-tokens", help="Keep them in the output.")
    ] = False,
    trace: Annotated[
        Path | None, Option(metavar="FILE", help="Draw the searches to a .html or .svg.")
    ] = None,
    references: Annotated[
        str | None, Option(metavar="FILE", help="A gold output for each line, for --trace.")
    ] = None,
    encoding: Encoding = "utf-8",
    *,
    decoding: Decoding,
) -> None:
    """Decode with a Hugging Face model: a line in, a line out."""
    if (n_best or 1) > 1 and not jsonl:
        raise InputError("--n-best needs --jsonl, since plain output has one line for each line")
    if system is not None and decoding.chat is False:
        raise InputError("--system is a message of a chat, so it cannot go with --no-chat")
    strategy = _strategy(beam, groups, exhaustive)
    if choices is not None:
        choice = [
            *(choice or ()),
            *(line for line in read_lines(choices, encoding) if line.strip()),
        ]
        if not choice:
            raise InputError(f"{display_name(choices)} holds no choices")
    asked = [
        min_length and laso.MinLength(min_length),
        no_repeat and laso.NoRepeat(no_repeat),
        ban and laso.Ban(*ban),
        require and laso.Require(*require),
        choice and laso.OneOf(*choice),
        schema is not None and laso.Json("\n".join(read_lines(schema, encoding))),
        regex is not None and laso.Regex(regex),
        *decoding.constraints(encoding),
    ]
    guides = decoding.guides(encoding)
    page = _TracePage(trace, references, encoding)
    lines, name = read_lines(file, encoding), display_name(file)
    total = None
    if file != STDIN:  # a bad file is reported before the model is loaded, not after
        lines = chain(_first_line(lines, file, model), lines)
        total = _count_lines(Path(file))
    decoder = decoding.load(model, special_tokens=special_tokens)
    # An option that is not given keeps the model's own setting.
    named: dict[str, Any] = {"alpha": decoding.alpha, "n_best": n_best, "stop_strings": stop}
    run: Callable[..., list[Result[Output]]] = partial(
        decoder.decode,
        strategy=strategy,
        max_nodes=max_nodes,
        batch_size=decoding.batch_size,
        constraints=[each for each in asked if each],
        guides=guides,
        **{name: value for name, value in named.items() if value is not None},
    )
    run([])  # a bad option is reported even if no line comes

    def prepare(number: int, line: str) -> Any:
        return decoding.prepare(decoder, line, f"{name}, line {number}", system)

    # Output on a terminal is its own sign of progress, and would break up a bar.
    watched = sys.stdout.isatty()
    cut_off = []
    bar = nullcontext(lambda count: None) if watched else progress_bar("decoding", total)
    with write_text(None), bar as advance:
        stream = windows(enumerate(lines, 1), decoding.batch_size * (1 if watched else _WINDOW))
        for window in _as_inputs(stream, prepare):
            given = {number: each for number, each in window.items() if each is not None}
            advance(len(window) - len(given))
            inputs, gold = list(given.values()), page.references(given, decoder)
            traced = run(inputs[: len(gold)], trace=True, references=gold) if gold else []
            advance(len(traced))
            results = chain(traced, run(inputs[len(gold) :], progress=advance))
            for number, each in window.items():
                if each is None:
                    print(json.dumps(_BLANK | {"line": number}) if jsonl else "")
                    continue
                result = next(results)
                print(_record(number, result) if jsonl else _line(result, watched))
                page.add(number, result.trace)
                _warn(each.name, result)
                if result.best is not None and not result.best.finished:
                    cut_off.append(number)
            sys.stdout.flush()
    page.save()
    if cut_off:
        warnings.warn(
            f"the length limit cut off {len(cut_off):,} of the outputs, "
            f"first at line {cut_off[0]}; raise --max-new-tokens",
            stacklevel=1,
        )


class _TracePage:
    """Gathers the traces of the first lines, or of none if there is no `path`."""

    def __init__(self, path: Path | None, references: str | None, encoding: str) -> None:
        if path is not None:
            check_destination(path)
        elif references is not None:
            raise InputError("--references marks the gold path in a trace, so it needs --trace")
        self._path, self._source = path, display_name(references or "")
        self._references = None if references is None else list(read_lines(references, encoding))
        self._traces: list[Trace] = []
        self._lines = 0

    def references(self, numbers: Iterable[int], decoder: "TextDecoder") -> list[Any]:
        """One for each of the first of these lines, as many as are still to be traced."""
        room = MOST_TRACES - len(self._traces) if self._path else 0
        return [self._reference(number, decoder) for number in islice(numbers, room)]

    def add(self, number: int, trace: Trace | None) -> None:
        self._lines += 1
        if trace is not None:
            self._traces.append(trace.labelled(title=f"Line {number}: {trace.title}"))

    def save(self) -> None:
        if self._path is not None:
            save_traces(self._traces, self._path)
            if self._lines > MOST_TRACES:
                warnings.warn(f"{self._path} shows only the first {MOST_TRACES}", stacklevel=1)

    def _reference(self, number: int, decoder: "TextDecoder") -> tuple[int, ...] | None:
        if self._references is None:
            return None
        if number > len(self._references):
            raise InputError(f"{self._source} has no reference for line {number}")
        text = self._references[number - 1]
        try:
            return decoder.output_tokens(text) if text.strip() else None
        except ValueError as error:
            warnings.warn(f"{self._source}, line {number}: {error}", stacklevel=1)
            return None


def _as_inputs(
    stream: Iterable[list[tuple[int, str]]], prepare: Callable[[int, str], Any]
) -> Iterator[dict[int, Any]]:
    """Inputs by line number, None for a blank. A bad line fails after the lines before it."""
    for window in stream:
        inputs: dict[int, Any] = {}
        try:
            for number, line in window:
                inputs[number] = prepare(number, line) if line.strip() else None
        except (ValueError, OSError):
            yield inputs
            raise
        yield inputs


def _strategy(width: int | None, groups: int, exhaustive: bool) -> Strategy | None:
    """None leaves the beam to the decoder."""
    if groups == 1:
        return Exhaustive() if exhaustive else None if width is None else Beam(width)
    if exhaustive:
        raise InputError("--groups splits a beam, so it cannot go with --exhaustive")
    return laso.DiverseBeam(width or BEAM_WIDTH, groups=groups)


def _first_line(lines: Iterator[str], file: str, model: str) -> list[str]:
    try:
        return list(islice(lines, 1))
    except InputError:
        if Path(file).suffix[1:].lower() not in _SOUNDS:
            raise
        command = shlex.join(["laso", "transcribe", model, file])
        raise InputError(f"{file} is sound, not lines of text; use {command}") from None


def _count_lines(path: Path) -> int | None:
    """For the progress bar. A pipe can be read only once, so it has no count."""
    if not path.is_file():
        return None
    with path.open(encoding="latin-1") as file:
        return sum(1 for _ in file)


def _warn(where: str, result: "Result[Output]") -> None:
    """The decoder itself names an output that does not fit."""
    if result.stop_reason == "budget":
        warnings.warn(f"{where}: --max-nodes ran out before the search ended", stacklevel=1)
    elif result.best is None and result.stop_reason != "length":
        warnings.warn(f"{where}: found no output that meets the constraints", stacklevel=1)


def _line(result: "Result[Output]", on_terminal: bool) -> str:
    text = "" if result.best is None else r"\n".join(result.best.text.splitlines())
    return printable(text) if on_terminal else text


def _record(number: int, result: "Result[Output]") -> str:
    fields = ["text", "score", "log_prob", "finished", "tokens", "token_log_probs", "choice"]
    fields += ["guide_scores"] if result.best and result.best.guide_scores else []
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
