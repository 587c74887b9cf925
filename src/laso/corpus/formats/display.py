"""Labelled text for people to read: in a terminal's colours, or as a web page."""

import os
from collections.abc import Iterable, Iterator
from html import escape
from typing import Any, TypeAlias

from laso._files import printable
from laso.corpus.formats.passages import Passage, spans_of, text_of
from laso.corpus.sentence import Labelled

_COLOURS = (36, 33, 32, 35, 34, 31, 96, 93, 92, 95, 94, 91)
_GOLDEN_ANGLE = 137  # degrees of hue, which keeps any number of colours apart
_PAGE = """<!doctype html>
<html>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Tagged text</title>
<style>
body { font: 17px/2.1 system-ui, sans-serif; max-width: 50em; margin: 2em auto; padding: 0 1em }
p { white-space: pre-wrap; overflow-wrap: anywhere }
mark { background: hsl(var(--hue) 75% 85%); padding: .15em .3em; border-radius: .3em }
mark::after { content: attr(data-label); margin-inline-start: .4em; font: bold .65em system-ui }
</style>
"""

_MARK = "padding: .15em .3em; border-radius: .3em"
# Without these classes a notebook would typeset whatever lies between two dollar signs.
_CELL = (
    '<div class="tex2jax_ignore mathjax_ignore" dir="auto" '
    'style="white-space: pre-wrap; line-height: 2.1">'
)

Run: TypeAlias = tuple[str, dict[str, Any] | None, int]  # text, its span if any, a label's colour


def write_terminal(items: Iterable[Labelled]) -> Iterator[str]:
    plain = bool(os.environ.get("NO_COLOR"))
    for parts in _parts(items):
        line = []
        for text, span, colour in parts:
            chance = f" {span['confidence']:.0%}" if span and "confidence" in span else ""
            shown = printable(f"[{span['label']}{chance} {text}]" if span else text)
            code = _COLOURS[colour % len(_COLOURS)]
            line.append(f"\x1b[{code}m{shown}\x1b[0m" if span and not plain else shown)
        yield "".join(line) + "\n"


def write_html(items: Iterable[Labelled]) -> Iterator[str]:
    """One page that needs no other file and runs no script."""
    yield _PAGE
    for parts in _parts(items):
        yield f'<p dir="auto">{"".join(_marked(*part) for part in parts)}</p>\n'
    yield "</html>\n"


def for_notebook(text: str, spans: Iterable[dict[str, Any]]) -> str:
    """Styled in line, as notebooks drop style sheets."""
    marked = []
    for run, span, colour in _runs(text, spans, {}):
        if span is None:
            marked.append(escape(run))
            continue
        style = f"background: hsl({_hue(colour)}, 75%, 85%); color: black; {_MARK}"
        label = f'<b style="font-size: .65em; margin-left: .4em">{escape(span["label"])}</b>'
        hint = f"confidence {span['confidence']:.0%}"
        marked.append(f'<mark style="{style}" title="{hint}">{escape(run)}{label}</mark>')
    return f"{_CELL}{''.join(marked)}</div>"


def _hue(colour: int) -> int:
    return (200 + colour * _GOLDEN_ANGLE) % 360


def _marked(text: str, span: dict[str, Any] | None, colour: int) -> str:
    if span is None:
        return escape(text)
    hint = f' title="confidence {span["confidence"]}"' if "confidence" in span else ""
    style = f"--hue: {_hue(colour)}"
    return f'<mark data-label="{escape(span["label"])}" style="{style}"{hint}>{escape(text)}</mark>'


def _parts(items: Iterable[Labelled]) -> Iterator[list[Run]]:
    colours: dict[str, int] = {}
    for item in items:
        if item.sentence.size or isinstance(item.sentence, Passage):
            text, offsets = text_of(item)
            yield _runs(
                text, spans_of(item.layers[-1], text, offsets) if item.layers else (), colours
            )


def _runs(text: str, spans: Iterable[dict[str, Any]], colours: dict[str, int]) -> list[Run]:
    runs: list[Run] = []
    end = 0
    for span in spans:
        colour = colours.setdefault(span["label"], len(colours))
        runs += [(text[end : span["start"]], None, 0), (span["text"], span, colour)]
        end = span["end"]
    return [*runs, (text[end:], None, 0)]
