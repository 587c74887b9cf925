"""Turns Numba's errors, which run to pages, into a few lines about the user's own code."""

import dis
import linecache
import re
from types import FunctionType

from laso._compiler.marks import CompileError

_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_PREAMBLE = re.compile(r"Failed in \w+ mode pipeline.*\n")
_NO_MATCH = re.compile(r"No implementation of function .*\s+>>> (.*)")
_REASON = re.compile(r"raised a specific error:\s+\w+: (.*)")
_NOISE = re.compile(r"_[0-9a-f]{20}\b|\[type=\w+;offset=\d+\]|;\d+;(True|False)|\.? Raised from .*")
# Numba speaks of these in its own terms.
_ADVICE = {
    "YIELD_FROM": "Numba has no `yield from`: loop over the items and yield each",
    "yield in a closure": "Numba has no generator expressions: use a list comprehension",
    "IMPORT_NAME": "compiled code cannot import: move this to the top of the module",
    r"typing of set attribute|for lowering \S+\.\w+ = ": (
        "compiled code cannot assign attributes: keep what changes in the state"
    ),
    r"Untyped global name '(\w+)'.*<class '(type|abc.ABCMeta)'>": (
        r"compiled code cannot use the class \1: make it a NamedTuple"
    ),
    r"Untyped global name '(\w+)'.*<class '(dict|set)'>": (
        r"compiled code cannot read the \2 \1: use a tuple or an array"
    ),
}


def complaint(function: FunctionType, reason: str, line: int | None = None) -> CompileError:
    code = function.__code__
    line = line or code.co_firstlineno
    source = linecache.getline(code.co_filename, line, function.__globals__).strip()
    name = code.co_qualname.rpartition("<locals>.")[2]
    place = f'File "{code.co_filename}", line {line}' + (f"\n    {source}" if source else "")
    return CompileError(f"cannot compile {name}: {reason}\n  {place}")


def failure(function: FunctionType, error: Exception) -> CompileError:
    if isinstance(error, CompileError):  # from a function that this one calls
        return error
    text = _PREAMBLE.sub("", _COLOUR.sub("", str(error)))
    problem = complaint(function, _NOISE.sub("", _reason(text)), _line(function, error, text))
    problem.__context__ = error
    return problem


def _reason(text: str) -> str:
    for sign, advice in _ADVICE.items():
        if found := re.search(sign, text):
            return found.expand(advice)
    if call := _NO_MATCH.search(text):
        reasons = _REASON.findall(text)
        return f"Numba has no {call[1]}" + (f": {reasons[0]}" if reasons else "")
    return " ".join(re.split(r"\n\s*\n|\nDuring:", text.strip())[0].split())


def _line(function: FunctionType, error: Exception, text: str) -> int | None:
    file = function.__code__.co_filename
    place = getattr(error, "loc", None)
    if getattr(place, "filename", None) == file:
        return getattr(place, "line", None)
    name = re.escape(re.split(r"[\\/]", file)[-1])
    lines = re.findall(rf'{name}(?:", line | \()(\d+)', text)
    return int(lines[-1]) if lines else _line_in_bytecode(function, text)


def _line_in_bytecode(function: FunctionType, text: str) -> int | None:
    """For the two errors that Numba gives no place."""
    for step in dis.get_instructions(function):
        enters = step.opname in ("BEFORE_WITH", "LOAD_SPECIAL") and "context manager" in text
        assigns = step.opname == "STORE_ATTR" and f".{step.argval} = " in text
        if (enters or assigns) and step.positions:
            return step.positions.lineno
    return None
