"""Which columns `laso score` compares, where the user names none."""

import re
from collections.abc import Sequence

from laso._cli.options import Task
from laso._errors import InputError
from laso.corpus.formats.conll import ColumnSentence
from laso.corpus.formats.conllu import ATTRIBUTE, TreebankSentence
from laso.corpus.selection import LAYERS, usual_labels
from laso.corpus.sentence import Sentence


def both(first: Sentence, task: Task | None) -> list[str]:
    """The gold and the predicted labels of one file."""
    if isinstance(first, ColumnSentence) and len(names := _without_confidence(first)) > 1:
        return names[-2:]
    if name := predicted(first, task):
        return [usual(first, Task.pos if name.endswith("pos") else Task.chunk), name]
    raise InputError(
        f"{first.place()}: a gold and a predicted label are needed; name their columns with "
        "--labels GOLD,PREDICTED, or give the gold file with --gold"
    )


def predicted(first: Sentence, task: Task | None) -> str | None:
    """The column that `laso tag` adds."""
    if isinstance(first, ColumnSentence):
        return _without_confidence(first)[-1]
    names = ["predicted_pos"] if task is Task.pos else ["predicted", "predicted_pos"]
    if isinstance(first, TreebankSentence):
        return next(filter(first.shows, (ATTRIBUTE + name.capitalize() for name in names)), None)
    return next((name for name in (*names, "predicted") if name in first.names()), None)


def overwritten(own: str, tagged: Sequence[Sentence], gold: Sequence[Sentence]) -> str | None:
    """The column in which the files differ: `own`, the usual one, or else the only such."""
    changed = {
        name
        for ours, right in zip(tagged, gold, strict=False)
        for name, values in ours.columns.items()
        if right.columns.get(name, values) != values
        and all(any(cell != "_" for cell in each) for each in (values, right.columns[name]))
    } - {"id", "misc", *tagged[0].roles().inputs[:1]}
    if own in changed:
        return own
    return changed.pop() if len(changed) == 1 and own in tagged[0].columns else None


def usual(first: Sentence, task: Task | None) -> str:
    kinds = LAYERS[task or ("pos" if isinstance(first, TreebankSentence) else "chunk")]
    if task is None and not first.roles().tags:
        kinds = LAYERS["pos"]
    return usual_labels(first, kinds)[0]


def _without_confidence(first: Sentence) -> list[str]:
    names = first.names()
    weighed = all(re.fullmatch(r"[01]\.\d+", cell) for cell in first.column(names[-1]))
    return names[:-1] if weighed and len(names) > 2 else names
