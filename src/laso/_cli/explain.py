"""`laso explain`."""

import json
import warnings
from dataclasses import asdict
from math import isfinite
from typing import TYPE_CHECKING, Annotated, Any

import laso
from laso._checks import whole_number
from laso._cli.options import GoldReading, Json, ModelFile, Text
from laso._cli.signatures import Argument, Option
from laso._files import STDIN, printable
from laso.corpus.options import ReadOptions
from laso.corpus.sentence import as_rows

if TYPE_CHECKING:
    from laso.pipeline.evaluation import ChosenToken

_CONTEXT = 5  # tokens on each side
_DIGITS = 4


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
    from laso.pipeline.evaluation import chosen_tokens

    whole_number("--limit", limit)
    whole_number("--features", features)
    tagger, shown = laso.Tagger.load(model)._in_layer(reading.layer), 0
    reader = tagger._reader(ReadOptions(**asdict(reading.for_text(text))))
    for token in chosen_tokens(tagger, reader, file, word, line, mistakes=mistakes):
        if (shown := shown + 1) > limit:
            warnings.warn(f"stopped after {limit:,} tokens; see --limit and --word", stacklevel=1)
            break
        found = _explained(tagger, token, features)
        print(json.dumps(found, ensure_ascii=False) if as_json else _report(token, found))
    if not shown:
        warnings.warn("no token matches, so there is nothing to explain", stacklevel=1)


def _explained(tagger: "laso.Tagger", token: "ChosenToken", count: int) -> dict[str, Any]:
    sentence, inputs, position, gold = token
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


def _report(token: "ChosenToken", found: dict[str, Any]) -> str:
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
