"""`laso sweep`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import laso
from laso._cli.decoding_options import Decoding, Model, Source
from laso._cli.signatures import Option
from laso._cli.terminal import Encoding, progress_bar
from laso._errors import InputError, require_extra
from laso._files import STDIN, display_name, read_lines, write_text
from laso._plots import check_plot, save_plot
from laso.decoding.defaults import MOST_ROWS

if TYPE_CHECKING:
    from laso.decoding.widths import Measures


def sweep(
    model: Model,
    file: Source = STDIN,
    widths: Annotated[str, Option(help="Beam widths, with commas between.")] = "1,2,4,8",
    references: Annotated[
        str | None, Option(metavar="FILE", help="A reference for each line, to measure BLEU.")
    ] = None,
    plot: Annotated[
        Path | None, Option(metavar="FILE", help="Draw the table to a .png, .svg or .pdf.")
    ] = None,
    jsonl: Annotated[bool, Option("--jsonl", help="Write JSON Lines, not a table.")] = False,
    encoding: Encoding = "utf-8",
    *,
    decoding: Decoding,
) -> None:
    """Compare beam widths by time, score, search errors and BLEU."""
    beams = _widths(widths)
    if plot is not None:
        check_plot(plot, "--plot", "sweep")
    lines, gold = _read(file, references, encoding)
    asked = {"guides": decoding.guides(encoding), "constraints": decoding.constraints(encoding)}
    decoder = decoding.load(model)
    name = display_name(file)
    inputs = [decoding.prepare(decoder, line, f"{name}, line {at}") for at, line in lines.items()]
    with write_text(None), progress_bar("decoding", len(inputs) * len(beams)) as advance:
        options = {"alpha": decoding.alpha, "batch_size": decoding.batch_size, "progress": advance}
        table = laso.sweep(decoder, inputs, beams, references=gold, **options, **asked)
    print("\n".join(json.dumps(row._asdict()) for row in table) if jsonl else _table(table))
    if plot is not None:
        _draw(table, f"{model}, {len(inputs):,} lines", plot)


def _widths(widths: str) -> set[int]:
    words = widths.replace(",", " ").split()
    if not words or not all(word.isdecimal() and 0 < int(word) <= MOST_ROWS for word in words):
        raise InputError(f"--widths must be from 1 to {MOST_ROWS}, such as 1,2,4, not {widths!r}")
    return set(map(int, words))


def _read(
    file: str, references: str | None, encoding: str
) -> tuple[dict[int, str], list[str] | None]:
    """The lines that are not blank, by their numbers, and their references."""
    if references is not None:
        require_extra("sweep", "--references", "sacrebleu")
    every = list(read_lines(file, encoding))
    lines = {number: line for number, line in enumerate(every, 1) if line.strip()}
    if not lines:
        raise InputError(f"{display_name(file)} has no text to decode")
    if references is None:
        return lines, None
    gold = list(read_lines(references, encoding))
    if not max(lines) <= len(gold) or any(line.strip() for line in gold[len(every) :]):
        raise InputError(
            f"{display_name(file)} has {len(every):,} lines, "
            f"but {display_name(references)} has {len(gold):,}"
        )
    return lines, [gold[number - 1] for number in lines]


def _table(table: "list[Measures]") -> str:
    with_bleu = table[0].bleu is not None
    lines = ["width   seconds     score  search errors" + "    BLEU" * with_bleu]
    for row in table:
        bleu = f"{row.bleu:8.2f}" if with_bleu else ""
        lines.append(
            f"{row.width:5}{row.seconds:10.2f}{row.score:10.4f}{row.search_errors:15}{bleu}"
        )
    return "\n".join(lines)


def _draw(table: "list[Measures]", title: str, path: Path) -> None:
    from matplotlib.figure import Figure
    from matplotlib.ticker import MaxNLocator

    widths = [row.width for row in table]
    labels = {
        "seconds": "Time (seconds)",
        "score": "Mean model score",
        "search_errors": f"Search errors against width {widths[-1]}",
    } | ({} if table[0].bleu is None else {"bleu": "BLEU"})
    figure = Figure(figsize=(3.3 * len(labels), 3.2), layout="constrained")
    figure.suptitle(title, parse_math=False)
    for place, (field, label) in enumerate(labels.items(), 1):
        axes = figure.add_subplot(1, len(labels), place, title=label, xlabel="Beam width")
        axes.plot(widths, [getattr(row, field) for row in table], marker="o")
        axes.set_xscale("log", base=2)
        axes.set_xticks(widths, [str(width) for width in widths])
        axes.minorticks_off()
        axes.grid(alpha=0.3)
        if field == "search_errors":
            axes.yaxis.set_major_locator(MaxNLocator(integer=True))
    save_plot(figure, path)
