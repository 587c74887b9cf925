"""`laso explain`."""

import json
import warnings
from collections.abc import Iterator
from math import isfinite
from typing import Annotated, Any, NamedTuple

from typer import Argument, Option

import laso
from laso._checks import whole_number
from laso._cli.first_sentence import start
from laso._cli.gold import Gold
from laso._cli.labelled import select, with_marks
from laso._cli.options import GoldReading, Json, Text, with_groups
from laso._cli.predictions import as_layers
from laso._cli.terminal import ModelFile
from laso._cli.trained_on import SavedColumns
from laso._cli.unlabelled import inputs_for, without_tags_as_input
from laso._errors import InputError
from laso._files import STDIN
from laso.corpus.formats.display import printable
from laso.corpus.selection import LAYERS, as_rows
from laso.corpus.sentence import Sentence

_LONGEST = 1000  # tokens; features are named by walking the sentence interpreted
_CONTEXT = 5  # tokens on each side
_DIGITS = 4


class Token(NamedTuple):
    sentence: Sentence
    inputs: list[list[str]]
    position: int
    gold: Any


@with_groups
def explain(
    model: ModelFile,
    file: Annotated[str, Argument(help="A file, or - for a pipe.")] = STDIN,
    *,
    word: Annotated[str | None, Option(help="Explain only this word.")] = None,
    line: Annotated[int | None, Option(help="Explain only what is on this line.")] = None,
    mistakes: Annotated[
        bool, Option("--mistakes", help="Explain only labels that differ from the file's.")
    ] = False,
    limit: Annotated[int, Option(metavar="N", help="Stop after N tokens.")] = 50,
    features: Annotated[int, Option(metavar="N", help="Show N features for, and N against.")] = 5,
    text: Text = False,
    as_json: Json = False,
    reading: GoldReading,
) -> None:
    """Name the features that decided each label."""
    whole_number("--limit", limit)
    whole_number("--features", features)
    tagger, shown = laso.Tagger.load(model), 0
    for token in _tokens(tagger, file, reading.for_text(text), word, line, mistakes=mistakes):
        if (shown := shown + 1) > limit:
            warnings.warn(f"stopped after {limit:,} tokens; see --limit and --word", stacklevel=1)
            break
        found = _explained(tagger, token, features)
        print(json.dumps(found, ensure_ascii=False) if as_json else _report(token, found))
    if not shown:
        warnings.warn("no token matches, so there is nothing to explain", stacklevel=1)


def _tokens(
    tagger: "laso.Tagger",
    file: str,
    reading: GoldReading,
    word: str | None,
    line: int | None,
    *,
    mistakes: bool,
) -> Iterator[Token]:
    trained = SavedColumns.of(tagger)
    first, sentences = start(trained.open(file, reading))
    selection = with_marks(inputs_for(tagger, first, reading), reading, trained)
    sentences = without_tags_as_input(sentences, tagger, selection.inputs, reading)
    named = mistakes or reading.labels
    gold = Gold(
        tagger, select(first, reading, LAYERS[tagger.task], trained) if named else selection
    )
    for sentence in sentences:
        if line is not None and sentence.line_of(0) > line:
            return
        inputs = selection.read_inputs(sentence)
        rows = [
            row
            for row, own in enumerate(inputs[0])
            if word in (None, own) and line in (None, sentence.line_of(row))
        ]
        if not rows:
            continue
        right = gold.of(sentence) or [None] * sentence.size
        if mistakes:
            wrong = _wrong(tagger, right, tagger.predict_single(as_rows(inputs)))
            rows = [row for row in rows if row in wrong]
        yield from (Token(sentence, inputs, row, right[row]) for row in rows)


def _wrong(tagger: "laso.Tagger", right: list[Any], found: list[Any]) -> set[int]:
    """Whatever the schemes, unless a label is unknown: then tags can only be compared as given."""
    kinds = LAYERS[tagger.task]
    pairs = [(None,) * len(kinds) if x is None else x if len(kinds) > 1 else (x,) for x in right]
    if any(None in pair for pair in pairs):
        own = found if len(kinds) > 1 else [(label,) for label in found]
        return {
            row
            for row, both in enumerate(zip(pairs, own, strict=True))
            if any(wanted not in (None, given) for wanted, given in zip(*both, strict=True))
        }
    gold, own = (
        as_rows([layer.labels for layer in as_layers(labels, [""] * len(kinds), kinds, "bio")])
        for labels in (right, found)
    )
    return {row for row, label in enumerate(own) if label != gold[row]}


def _explained(tagger: "laso.Tagger", token: Token, count: int) -> dict[str, Any]:
    sentence, inputs, position, gold = token
    if sentence.size > _LONGEST:
        raise InputError(f"{sentence.place()}: a sentence to explain has up to {_LONGEST:,} tokens")
    why, words = tagger.explain(as_rows(inputs), position), inputs[0]
    pro, con = ([each for each in why.features if sign * each[2] > 0] for sign in (1, -1))
    return {
        "line": sentence.line_of(position),
        "position": position,
        "word": words[position],
        "label": why.label,
        "gold": gold,
        "rival": why.rival,
        "margin": round(why.margin, _DIGITS) if isfinite(why.margin) else None,
        "features": [
            {"name": name, "position": at, "word": words[at], "weight": round(weight, _DIGITS)}
            for name, at, weight in pro[:count] + con[:count]
        ],
        "others": round(sum(weight for *_, weight in pro[count:] + con[count:]), _DIGITS),
    }


def _report(token: Token, found: dict[str, Any]) -> str:
    words, at = token.inputs[0], token.position
    context = [*words[max(0, at - _CONTEXT) : at], f"[{words[at]}]", *words[at + 1 :][:_CONTEXT]]
    label, rival, gold = (_named(found[key]) for key in ("label", "rival", "gold"))
    verdict = f"{label} is the only legal label"
    if found["rival"] is not None:
        verdict = f"{label} beats {rival} by {found['margin']:.2f}"
    lines = [f"{token.sentence.place(at)}: {' '.join(context)}", f"  {verdict}"]
    if found["gold"] not in (None, found["label"]):
        lines[-1] += f"; the file has {gold}"
    for each in found["features"]:
        elsewhere = "" if each["position"] == at else f"  (at {each['word']})"
        lines.append(f"  {each['weight']:+8.2f}  {each['name']}{elsewhere}")
    if found["others"]:
        lines.append(f"  {found['others']:+8.2f}  all other features")
    return printable("\n".join(lines)) + "\n"


def _named(label: Any) -> str:
    return "/".join(map(str, label)) if isinstance(label, tuple) else str(label)
