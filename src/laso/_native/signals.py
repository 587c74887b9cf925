"""Lets Python's signal handlers, and so Ctrl-C, run in the middle of compiled code."""

import sys
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

_WORD, _INT = ir.IntType(64), ir.IntType(32)
_CLOCK = "_timespec64_get" if sys.platform == "win32" else "timespec_get"  # C11's
_TIME_UTC = 1
_TICK_BITS = 27  # of nanoseconds: about an eighth of a second


def _call(builder: Any, name: str, *arguments: Any) -> Any:
    kind = ir.FunctionType(_INT, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


def _tick(builder: Any) -> Any:
    time = cgutils.alloca_once(builder, _WORD, 2)
    fraction = builder.gep(time, [_WORD(1)])
    builder.store(_WORD(0), fraction)  # Windows fills only half of it
    _call(builder, _CLOCK, time, _INT(_TIME_UTC))
    nanoseconds = builder.add(builder.mul(builder.load(time), _WORD(10**9)), builder.load(fraction))
    return builder.lshr(nanoseconds, _WORD(_TICK_BITS))


def _handle_signals(_context: Any, last: Any) -> Any:
    """Takes what it last returned. Raises what a handler raises.

    Handlers need the GIL, which may take milliseconds to get, so it asks only once in a tick.
    """

    def emit(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        now = _tick(builder)
        with cgutils.if_unlikely(builder, builder.icmp_signed("!=", now, args[0])):
            python = context.get_python_api(builder)
            gil = python.gil_ensure()
            status = _call(builder, "PyErr_CheckSignals")
            python.gil_release(gil)
            with cgutils.if_unlikely(builder, builder.icmp_signed("<", status, _INT(0))):
                context.call_conv.return_exc(builder)
        return now

    return types.int64(types.int64), emit


handle_signals = intrinsic(_handle_signals)
