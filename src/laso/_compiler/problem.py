"""A compiled problem's types: what `self` is in its methods, and what they must return."""

import hashlib
import warnings
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cache, cached_property, lru_cache, partial
from inspect import getattr_static, isfunction, signature
from types import FunctionType, NoneType
from typing import Any, NamedTuple

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.compiler_lock import global_compiler_lock
from numba.core.errors import NumbaError, TypingError
from numba.core.registry import cpu_target
from numba.core.typing.templates import AttributeTemplate
from numba.extending import (
    infer_getattr,
    lower_getattr_generic,
    overload_method,
    register_model,
)

from laso._compiler.compiled_hashing import NUMBERS, is_hashable
from laso._compiler.marks import CompileError
from laso._compiler.messages import complaint
from laso._compiler.passes import OPTIONS, as_function, jitted, renamed
from laso._compiler.values import cell, describe, fits, is_plain, uncounted, widened
from laso._native.fingerprint import Fingerprint, source_digest
from laso._native.lowering import PointerModel, PointerType, always

# What a problem that lacks an optional method does instead.
_STAND_INS: dict[str, Any] = {
    "heuristic": lambda self, state: 0.0,
    "key": lambda self, state: 0,
    "progress": lambda self, state: 0,
    "features": lambda self, state, action: range(0),
    "state_features": lambda self, state: range(0),
}
PROTOCOL = ("start", "successors", "is_goal", "is_good", *_STAND_INS)


@dataclass(frozen=True)
class Unreadable:
    """An attribute that is harmless unless a compiled method reads it."""

    what: str


@dataclass(frozen=True)
class Function:
    """An attribute that is a function, and so a part of the code."""

    dispatcher: Any
    fingerprint: Fingerprint = field(compare=False)

    def __repr__(self) -> str:
        return f"function {self.fingerprint.digest}"


class ProblemType(PointerType):
    """Points at `Cells` whose first cell holds the stored attributes.

    Its name covers all the code and every attribute's type, and so names the compiled result.
    """

    def __init__(
        self, name: str, functions: dict[str, Any], attributes: dict[str, Any], classes: list[type]
    ) -> None:
        self.functions, self.attributes = functions, attributes
        others = Unreadable, Function
        self.stored = {
            key: kind for key, kind in attributes.items() if not isinstance(kind, others)
        }
        self.named_tuples = {_signature(each): each for each in classes if issubclass(each, tuple)}
        super().__init__(name)

    @staticmethod
    def of(
        problem_class: type,
        methods: dict[str, FunctionType],
        attributes: dict[str, Any],
        fingerprint: Fingerprint,
    ) -> "ProblemType":
        functions = {key: kind for key, kind in attributes.items() if isinstance(kind, Function)}
        named = [each for kind in attributes.values() for each in _named_tuples(kind)]
        parts = fingerprint.digest, attributes, Fingerprint(*named).digest, source_digest(__file__)
        digest = hashlib.sha256(repr(parts).encode()).hexdigest()[:20]

        subclass = type("Problem", (ProblemType,), {})  # methods are declared on a class
        register_model(subclass)(PointerModel)
        absent = {name for name in _STAND_INS if attributes.get(name) == types.none}
        attributes = {name: kind for name, kind in attributes.items() if name not in absent}
        for name in (attributes.keys() & PROTOCOL) - functions.keys():
            what = getattr(attributes[name], "what", "data")
            raise CompileError(
                f"cannot compile {problem_class.__name__}.{name}: it is {what}; "
                "write it as a method with no decorator, or assign it a plain function"
            )
        methods = _STAND_INS | {name: methods[name] for name in methods.keys() - absent}
        for name in methods.keys() - attributes.keys():
            implementation = always(renamed(methods[name], digest))
            overload_method(subclass, name, jit_options=OPTIONS)(implementation)

        for name, function in functions.items():
            methods[name] = function.dispatcher.py_func
            named += function.fingerprint.classes
        for name in methods.keys() & PROTOCOL:
            _check_parameters(name, methods[name], bound=name not in functions)
        name = f"{problem_class.__name__}_{digest}"
        kind: ProblemType = subclass(name, methods, attributes, fingerprint.classes + named)
        return kind

    def has(self, name: str) -> bool:
        """Whether the problem has this optional method."""
        return self.functions[name] is not _STAND_INS[name]

    @cached_property
    def row(self) -> Any:
        """The type of the first cell."""
        return types.BaseTuple.from_types([_unnamed(kind) for kind in self.stored.values()])

    def rebuilt(self, value: Any) -> Any:
        """A value from compiled code, with arrays of its own and the user's own named tuples."""
        if isinstance(value, np.ndarray):
            return value.astype(
                np.dtype((np.record, value.dtype)) if value.dtype.names else value.dtype
            )
        if not isinstance(value, tuple):
            return value
        kind: Any = self.named_tuples.get(_signature(type(value)), type(value))
        return tuple.__new__(kind, map(self.rebuilt, value))


def _signature(row: type) -> tuple[Any, ...]:
    return row.__qualname__, getattr(row, "_fields", ())


def _check_parameters(name: str, function: FunctionType, *, bound: bool) -> None:
    given = ("self", "state", "action")[not bound : {"start": 1, "features": 3}.get(name, 2)]
    try:
        signature(function).bind(*given)
    except TypeError:
        raise complaint(function, f"it must take ({', '.join(given)})") from None


def _named_tuples(kind: Any) -> list[type]:
    own = [kind.instance_class] if isinstance(kind, types.BaseNamedTuple) else []
    items = kind if isinstance(kind, types.BaseTuple) else ()
    return own + [each for item in items for each in _named_tuples(item)]


def _unnamed(kind: Any) -> Any:
    if isinstance(kind, types.BaseTuple):
        return types.BaseTuple.from_types([_unnamed(item) for item in kind])
    return kind


@infer_getattr
class _Attributes(AttributeTemplate):  # type: ignore[misc]
    key = ProblemType

    def generic_resolve(self, problem: ProblemType, name: str) -> Any:
        kind = problem.attributes.get(name)
        if isinstance(kind, Unreadable):
            raise TypingError(
                f"self.{name} is {kind.what}, which compiled code cannot read: "
                "use numbers, strings, NumPy arrays of numbers, and tuples of these"
            )
        if kind is None and name not in problem.functions:
            raise TypingError(f"the problem has no attribute {name}")
        return types.Dispatcher(kind.dispatcher) if isinstance(kind, Function) else kind


def _get(context: Any, builder: Any, problem: ProblemType, words: Any, name: str) -> Any:
    if name not in problem.stored:
        return context.get_dummy_value()
    kind = problem.stored[name]
    row = cell(context, builder, problem.row, words, ir.IntType(64)(0))
    address = cgutils.gep_inbounds(builder, row, 0, list(problem.stored).index(name))
    address = builder.bitcast(address, context.get_data_type(kind).as_pointer())
    return uncounted(context, builder, kind, context.unpack_value(builder, kind, address))


lower_getattr_generic(ProblemType)(_get)


_MISSING = object()
_SIMPLE = {bool: types.boolean, float: types.float64, str: types.unicode_type, NoneType: types.none}
_MANY_VERSIONS = 6


class TypedProblem(NamedTuple):
    type: ProblemType
    values: tuple[Any, ...]  # of the attributes that compiled code stores


def read(problem: object) -> TypedProblem:
    problem_class: type = type(problem)
    code = _code_of(problem_class)
    names, kinds, values = list(code.names), {}, []
    for name in names:
        value = getattr(problem, name, _MISSING)
        if value is _MISSING or getattr(value, "__func__", None) is code.methods.get(name, name):
            continue
        if function := as_function(value):
            called = _code_of(function)
            names += [each for each in called.names if each not in names]
            kinds[name] = called.function
        else:
            value, kinds[name] = _stored(value)
            if not isinstance(kinds[name], Unreadable):
                values.append(value)
    return TypedProblem(_problem_type(code, tuple(kinds.items())), tuple(values))


class _Code:
    """A class or a function, as it is now."""

    def __init__(self, source: Any) -> None:
        self.source = source
        self.methods: dict[str, FunctionType] = {}
        if isfunction(source):
            self.fingerprint = Fingerprint(source)
            self.names = sorted(self.fingerprint.names)
            self.function = Function(jitted(source), self.fingerprint)
            return
        self.names = []
        wanted = set(PROTOCOL)
        while len(wanted) > len(self.names):
            self.names = sorted(wanted)
            members = {name: getattr_static(source, name, None) for name in self.names}
            self.methods = {name: each for name, each in members.items() if isfunction(each)}
            self.fingerprint = Fingerprint(tuple(self.methods.items()))
            wanted |= self.fingerprint.names
        for name, member in members.items():
            if member is None or name in self.methods:
                for owner in source.__mro__[:-1]:  # a `getattr` that fails is ten times as slow
                    self.fingerprint.watch(partial(vars(owner).get, name))


@lru_cache(256)
def _latest(source: object) -> list[_Code]:
    return [_Code(source)]


def _code_of(source: object) -> _Code:
    latest = _latest(source)
    if not latest[0].fingerprint.is_current():
        latest[0] = _Code(source)
    return latest[0]


def _stored(value: Any) -> tuple[Any, Any]:
    """The value in a form that Numba takes, and its type."""
    if isinstance(value, np.ndarray) and not isinstance(value, np.ma.MaskedArray):
        value = np.asarray(value, order="C")
        return value, _array_type(value.dtype, value.ndim, value.flags.writeable)
    if isinstance(value, tuple):
        values, kinds = zip(*map(_stored, value), strict=True) if value else ((), ())
        unreadable = [kind for kind in kinds if isinstance(kind, Unreadable)]
        # Numba's cache would pickle a named tuple's class, so the names go with the type alone.
        named = type(value) if hasattr(value, "_fields") else None
        return values, unreadable[0] if unreadable else types.BaseTuple.from_types(kinds, named)
    if isinstance(value, np.number | np.bool_):
        value = value.item()
    if type(value) in _SIMPLE:
        return value, _SIMPLE[type(value)]
    if isinstance(value, int):
        fits = -(2**63) <= value < 2**63
        return int(value), types.int64 if fits else Unreadable("a number beyond 64 bits")
    return value, Unreadable(f"a {type(value).__name__}")


@cache
def _array_type(dtype: Any, axes: int, writable: bool) -> Any:
    if dtype.kind in "biufcV" and dtype.isnative and dtype != np.float16:
        try:
            return types.Array(numba.from_dtype(dtype), axes, "C", readonly=not writable)
        except NumbaError:
            pass
    return Unreadable(f"an array of {dtype}")


_TYPES: dict[tuple[Any, ...], dict[Any, ProblemType]] = defaultdict(dict)


def _problem_type(code: _Code, attributes: tuple[tuple[str, Any], ...]) -> ProblemType:
    versions = _TYPES[code.source, code.fingerprint.digest, *code.fingerprint.classes]
    if attributes not in versions:
        if len(versions) == _MANY_VERSIONS:
            _warn_of_versions(code.source, dict(attributes), dict(next(reversed(versions))))
        versions[attributes] = ProblemType.of(
            code.source, code.methods, dict(attributes), code.fingerprint
        )
    return versions[attributes]


def _warn_of_versions(problem_class: type, new: dict[str, Any], old: dict[str, Any]) -> None:
    name = next(name for name in (*new, *old) if new.get(name) != old.get(name))
    why = f"type of its attribute {name}, now {describe(new.get(name))}. A tuple's length is part "
    why += "of its type; an array's is not."
    if isinstance(new.get(name), Function):
        why = f"value that its function {name} captures. Write a method that reads attributes."
    warnings.warn(f"{problem_class.__name__} is compiled again for each {why}", stacklevel=2)


WHOLE = (types.Integer, types.Boolean, types.IntEnumMember)
_PLAIN = "numbers, strings, arrays or tuples of these"
_RETURNS: dict[str, tuple[Any, str]] = {
    "is_goal": (lambda kind: isinstance(kind, NUMBERS), "True or False"),
    "heuristic": (lambda kind: isinstance(kind, NUMBERS), "a number"),
    "progress": (lambda kind: isinstance(kind, WHOLE), "a whole number"),
    "key": (is_hashable, _PLAIN),
}


@cache
def step_type(problem: ProblemType) -> Any:
    """The type of `(action, state, score)`."""
    state = state_type(problem)
    step = _item(_returned(problem, "successors", state))
    if not isinstance(step, types.BaseTuple) or len(step) != 3 or not isinstance(step[2], NUMBERS):
        raise _wrong(problem, "successors", "yield (action, next_state, score) triples", step)
    if not fits(step[1], state):
        needed = f"give states of the type that start() gives, {describe(state)}"
        raise _wrong(problem, "successors", needed, step[1])
    if not is_plain(step[0]):
        raise _wrong(problem, "successors", f"give as actions {_PLAIN}", step[0])
    if problem.has("state_features") and not isinstance(step[0], WHOLE):
        needed = "give whole numbers as actions, for state_features to be paired with"
        raise _wrong(problem, "successors", needed, step[0])
    return types.BaseTuple.from_types([widened(step[0]), state, types.float64])


@cache
def state_type(problem: ProblemType) -> Any:
    state = widened(_returned(problem, "start"))
    if not is_plain(state):
        raise _wrong(problem, "start", f"return {_PLAIN}", state)
    for name, (accepts, needed) in _RETURNS.items():
        if not accepts(kind := _returned(problem, name, state)):
            raise _wrong(problem, name, f"return {needed}", kind)
    return state


def pair_type(problem: ProblemType) -> Any:
    """The type of `(feature, value)`."""
    action, state, _ = step_type(problem)
    for name, arguments in (("features", (state, action)), ("state_features", (state,))):
        if not _holds_features(kind := _returned(problem, name, *arguments)):
            needed = "yield either laso.feature(...)s or (laso.feature(...), value) pairs"
            raise _wrong(problem, name, needed, kind)
    return types.Tuple([types.int64, types.float64])


def _holds_features(kind: Any) -> bool:
    item = _item(kind)
    if isinstance(kind, types.DictType) or not isinstance(kind, types.IterableType):
        return False
    if isinstance(item, types.BaseTuple) and len(item) == 2:
        return isinstance(item[0], types.Integer) and isinstance(item[1], NUMBERS)
    return isinstance(item, types.Integer)


def _item(kind: Any) -> Any:
    return kind.iterator_type.yield_type if isinstance(kind, types.IterableType) else kind


@global_compiler_lock  # type: ignore[untyped-decorator]
def _returned(problem: ProblemType, name: str, *arguments: Any) -> Any:
    context = cpu_target.typing_context
    context.refresh()
    method = context.resolve_getattr(problem, name)
    return context.resolve_function_type(method, arguments, {}).return_type


def _wrong(problem: ProblemType, name: str, needed: str, kind: Any) -> Exception:
    return complaint(problem.functions[name], f"it must {needed}, not {describe(kind)}")
