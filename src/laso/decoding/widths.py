"""`laso.sweep`: what a wider beam buys."""

import time
from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import TYPE_CHECKING, Any, NamedTuple

from laso._checks import whole_number
from laso._errors import InputError, require_extra
from laso._search.strategies import Beam
from laso.decoding.defaults import MOST_ROWS
from laso.decoding.output import Output

if TYPE_CHECKING:
    from laso.decoding.huggingface.decoder import TextDecoder


class Measures(NamedTuple):
    width: int
    seconds: float
    score: float
    search_errors: int
    bleu: float | None


def sweep(
    decoder: "TextDecoder",
    texts: Sequence[Any],
    widths: Iterable[int] = (1, 2, 4, 8),
    *,
    references: Sequence[str] | None = None,
    **options: Any,
) -> list[Measures]:
    """Decode the texts at each beam width, and give a row of measures for each, narrowest first.

    ```python
    for row in laso.sweep(decoder, texts, [1, 4, 16], references=translations):
        print(row.width, row.seconds, row.score, row.search_errors, row.bleu)
    ```

    `score` is the mean score of the best outputs. `search_errors` counts the texts on which the
    widest beam found a different output that scores higher. `bleu` is sacreBLEU's default, or None
    without `references`. The options are those of `TextDecoder.decode`.
    """
    chosen = sorted({whole_number("a width", width, most=MOST_ROWS) for width in widths})
    if not chosen or not len(texts):
        raise InputError("a sweep needs a width and a text")
    if references is not None:
        require_extra("sweep", "measuring BLEU", "sacrebleu")
        if len(references) != len(texts):
            raise InputError(f"there are {len(texts)} texts, but {len(references)} references")
    # The first call is always slower.
    unwatched: dict[str, Any] = options | {"progress": lambda count: None}
    decoder.decode(texts[:1], Beam(chosen[0]), **unwatched)
    runs = []
    for width in chosen:
        started = time.perf_counter()
        best = [result.best for result in decoder.decode(texts, Beam(width), **options)]
        seconds = time.perf_counter() - started
        if None in best:
            raise InputError(f"a beam of {width} finds no output for text {best.index(None) + 1}")
        runs.append((width, seconds, [output for output in best if output]))
    return [_measures(*run, runs[-1][2], references) for run in runs]


def _measures(
    width: int,
    seconds: float,
    outputs: list[Output],
    widest: list[Output],
    references: Sequence[str] | None,
) -> Measures:
    # The same output may score a rounding error apart at two widths, so its tokens must differ too.
    errors = sum(
        ours.tokens != best.tokens and ours.score < best.score
        for ours, best in zip(outputs, widest, strict=True)
    )
    bleu = None
    if references is not None:
        from sacrebleu.metrics.bleu import BLEU

        bleu = BLEU().corpus_score([output.text for output in outputs], [list(references)]).score
    return Measures(width, seconds, fmean(output.score for output in outputs), errors, bleu)
