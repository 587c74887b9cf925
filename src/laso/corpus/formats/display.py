"""Labelled text for people to read: in a terminal's colours, or as a web page."""

import os
import re
from collections.abc import Iterable, Iterator
from html import escape
from typing import Any

from laso.corpus.formats.passages import Passage, spans_of, text_of
from laso.corpus.sentence import Labelled

_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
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


def printable(text: str) -> str:
    """A terminal would obey control characters, so they are spelled out."""
    return _CONTROLS.sub(lambda match: f"\\x{ord(match[0]):02x}", text)


def _marked(text: str, span: dict[str, Any] | None, colour: int) -> str:
    if span is None:
        return escape(text)
    hint = f' title="confidence {span["confidence"]}"' if "confidence" in span else ""
    style = f"--hue: {(200 + colour * _GOLDEN_ANGLE) % 360}"
    return f'<mark data-label="{escape(span["label"])}" style="{style}"{hint}>{escape(text)}</mark>'


def _parts(items: Iterable[Labelled]) -> Iterator[list[tuple[str, dict[str, Any] | None, int]]]:
    """Each text in runs: the run, its span if it is one, and a number for that span's label."""
    colours: dict[str, int] = {}
    for item in items:
        if not item.sentence.size and not isinstance(item.sentence, Passage):
            continue
        text, offsets = text_of(item)
        parts: list[tuple[str, dict[str, Any] | None, int]] = []
        end = 0
        for span in spans_of(item.layers[-1], text, offsets) if item.layers else ():
            colour = colours.setdefault(span["label"], len(colours))
            parts += [(text[end : span["start"]], None, 0), (span["text"], span, colour)]
            end = span["end"]
        yield [*parts, (text[end:], None, 0)]
