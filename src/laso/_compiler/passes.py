"""How users' functions are compiled: as Numba would, with more of Python and clearer errors."""

from types import FunctionType, ModuleType
from typing import Any

import numba
from numba import types
from numba.core import cgutils, errors, ir
from numba.core.compiler import CompilerBase, DefaultPassBuilder
from numba.core.compiler_machinery import FunctionPass, register_pass
from numba.core.dispatcher import Dispatcher
from numba.core.errors import TypingError
from numba.core.ir_utils import build_definitions, get_definition, guard
from numba.core.postproc import PostProcessor
from numba.core.typing.templates import AttributeTemplate, bound_function
from numba.core.untyped_passes import InlineClosureLikes
from numba.cpython.listobj import ListInstance
from numba.extending import infer_getattr, lower_builtin

from laso._compiler import compiled_hashing, values  # noqa: F401  (registers `feature`)
from laso._compiler.marks import MOST_YIELDS
from laso._compiler.messages import failure
from laso._compiler.values import describe, widen
from laso._errors import InputError
from laso._native.fingerprint import Fingerprint, fixed_signatures, is_from_library


class Writer:
    """Appends statements to a block. Errors in them will point at `place`."""

    def __init__(self, block: Any, place: Any) -> None:
        self.block, self.place = block, place

    def assign(self, value: Any) -> Any:
        variable = self.block.scope.redefine("$laso", self.place)
        self.block.body.append(ir.Assign(value, variable, self.place))
        return variable

    def call(self, function: Any, *arguments: Any) -> Any:
        callee = self.assign(ir.Global(function.__name__, function, self.place))
        return ir.Expr.call(callee, arguments, (), self.place)


def is_operation(value: Any, operation: str) -> bool:
    return isinstance(value, ir.Expr) and value.op == operation


_FIRST_BYTES = 640  # small enough for malloc's fastest path
_ENDLESS = (
    f"a generator gave over {MOST_YIELDS:,} items, and may never end. "
    "Compiled, it runs to its end before its first item is used"
)


def collect_yields(function: Any) -> None:
    """Rewrite the function's IR in place."""
    first = function.blocks[min(function.blocks)]
    items = first.scope.redefine("$yielded", first.loc)
    for block in function.blocks.values():
        statements, block.body = block.body, []
        for statement in statements:
            value, writer = getattr(statement, "value", None), Writer(block, statement.loc)
            if isinstance(value, ir.Yield):
                item = writer.assign(writer.call(widen, value.value))
                append = writer.assign(ir.Expr.getattr(items, "laso_append", writer.place))
                statement.value = ir.Expr.call(append, (item,), (), writer.place)
            elif is_operation(value, "cast"):  # of what is about to be returned
                statement.value.value = items
            block.body.append(statement)
    first.prepend(ir.Assign(ir.Expr.build_list([], first.loc), items, first.loc))
    function.is_generator = False


@infer_getattr
class _Appending(AttributeTemplate):  # type: ignore[misc]
    """`append`, but with room from the start. Numba's would move a short list several times."""

    key = types.List

    @bound_function("list.laso_append")  # type: ignore[untyped-decorator]
    def resolve_laso_append(self, items: Any, args: Any, _named: Any) -> Any:
        item = self.context.unify_pairs(items.dtype, args[0])
        if item is None:
            kinds = f"{describe(items.dtype)} and {describe(args[0])}"
            raise TypingError(f"it yields both {kinds}, but must keep to one type")
        return types.none(item).replace(recvr=items.copy(dtype=item))


def _append(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    items = ListInstance(context, builder, signature.args[0], args[0])
    size, room = items.size, 1 + _FIRST_BYTES // max(items._itemsize, 1)
    with cgutils.if_unlikely(builder, builder.icmp_signed("==", size, size.type(MOST_YIELDS))):
        context.call_conv.return_user_exc(builder, InputError, (_ENDLESS,))
    with cgutils.if_unlikely(builder, builder.icmp_signed("==", size, items._payload.allocated)):
        items.resize(builder.add(builder.add(size, size), size.type(room)))
    items.size = builder.add(size, size.type(1))
    items.inititem(size, args[1], incref=True)
    return context.get_dummy_value()


lower_builtin("list.laso_append", types.List, types.Any)(_append)


@register_pass(mutates_CFG=False, analysis_only=False)
class _Conveniences(FunctionPass):  # type: ignore[misc]
    """Compiles the plain functions that are called, and `_replace`; and widens tuples."""

    _name = "laso_conveniences"

    def __init__(self) -> None:
        FunctionPass.__init__(self)

    def run_pass(self, state: Any) -> bool:
        function = state.func_ir
        if function.is_generator:
            collect_yields(function)
        function._definitions = build_definitions(function.blocks)
        replacing = _holders_of_replace(function)
        for block in function.blocks.values():
            statements, block.body = block.body, []
            for statement in statements:
                if isinstance(statement, ir.Assign):
                    _Rewrite(state, block, statement).apply(replacing)
                elif isinstance(statement, ir.SetItem | ir.StaticSetItem):
                    _refuse_marks(state, statement)
                block.body.append(statement)
        function._definitions = build_definitions(function.blocks)
        PostProcessor(function).run()
        state.typingctx.refresh()  # it has not seen a `replacer` that was made just now
        return True


class _Rewrite(Writer):
    """Rewrites one assignment, and appends to the block what must come before it."""

    def __init__(self, state: Any, block: Any, statement: Any) -> None:
        super().__init__(block, statement.loc)
        self._state, self._statement = state, statement

    def apply(self, replacing: set[str]) -> None:
        value = self._statement.value
        named = self._named_by(value)
        function = as_function(named)
        if function and (function is not named or not self._is_known(function)):
            self._statement.value = ir.Global(function.__name__, jitted(function), self.place)
        elif self._loops_over_tuple(value):
            value.value = self.assign(self._widened(value.value))
        elif is_operation(value, "getattr") and value.attr == "_replace":
            self._statement.value = value.value  # the call finds the row here
        elif _attribute_type(self._state, value) is types.none:
            self._statement.value = ir.Const(None, self.place)  # Numba then prunes its branches
        elif is_operation(value, "call"):
            callee = self._definition(value.func)
            if value.func.name in replacing:
                self._statement.value = self._widened(self.assign(self._replaced(value)))
            elif hasattr(row := self._named_by(callee), "_fields"):
                self._fill_defaults(value, row)
                self._statement.value = self._widened(self.assign(value))
            elif self._named_by(callee) is int or getattr(callee, "attr", None) == "item":
                # Numba would leave an unsigned item unsigned, and its negative would be huge.
                self._statement.value = self._widened(self.assign(value))

    def _fill_defaults(self, call: Any, row: Any) -> None:
        given = {*row._fields[: len(call.args)], *dict(call.kws)}
        for name, default in row._field_defaults.items():
            if name not in given and not (call.vararg or call.varkwarg):
                call.kws = [*call.kws, (name, self.assign(ir.Global(name, default, self.place)))]

    def _loops_over_tuple(self, value: Any) -> bool:
        return is_operation(value, "getiter") and is_operation(
            self._definition(value.value), "build_tuple"
        )

    def _named_by(self, value: Any) -> object:
        """The Python object that a global, or a module's attribute, stands for."""
        if isinstance(value, ir.Global | ir.FreeVar):
            return value.value
        if is_operation(value, "getattr"):
            owner = self._named_by(self._definition(value.value))
            if isinstance(owner, ModuleType):
                return getattr(owner, value.attr, None)
        return None

    def _is_known(self, function: FunctionType) -> bool:
        try:
            self._state.typingctx.resolve_value_type(function)
        except (ValueError, errors.NumbaError):
            return is_from_library(function)
        return True

    def _definition(self, variable: Any) -> Any:
        return guard(get_definition, self._state.func_ir, variable)

    def _replaced(self, call: Any) -> Any:
        if call.args or call.vararg or call.varkwarg:
            raise errors.TypingError("_replace takes only name=value pairs", self.place)
        changes = dict(call.kws)
        row = self.assign(ir.Expr.build_tuple(list(changes.values()), self.place))
        return self.call(values.replacer(tuple(changes)), call.func, row)

    def _widened(self, variable: Any) -> Any:
        return self.call(values.widen, variable)


def _attribute_type(state: Any, value: Any) -> Any:
    """If the value is one of the problem's attributes."""
    owner = is_operation(value, "getattr") and guard(get_definition, state.func_ir, value.value)
    if not isinstance(owner, ir.Arg):
        return None
    return getattr(state.args[owner.index], "attributes", {}).get(value.attr)


def _refuse_marks(state: Any, statement: Any) -> None:
    """A search may start again, and would then find what its first try wrote."""
    if _attribute_type(state, guard(get_definition, state.func_ir, statement.target)) is not None:
        reason = "methods must not change the problem's arrays: keep what changes in the state"
        raise errors.TypingError(reason, statement.loc)


def _holders_of_replace(function: Any) -> set[str]:
    """The variables that hold some `row._replace`, which passes through several at a branch."""
    holders: set[str] = set()
    while True:
        found = {
            name
            for name, definitions in function._definitions.items()
            for value in definitions
            if (is_operation(value, "getattr") and value.attr == "_replace")
            or (isinstance(value, ir.Var) and value.name in holders)
        }
        if found == holders:
            return holders
        holders = found


class _Compiler(CompilerBase):  # type: ignore[misc]
    def define_pipelines(self) -> list[Any]:
        passes = DefaultPassBuilder.define_nopython_pipeline(self.state)
        passes.add_pass_after(_Conveniences, InlineClosureLikes)
        passes.finalize()
        return [passes]

    def compile_extra(self, function: FunctionType) -> Any:
        try:
            return super().compile_extra(function)
        except errors.ForceLiteralArg:  # a request to try again, not a failure
            raise
        except Exception as error:
            # This is none of Numba's errors, so it passes through the callers' compilations.
            raise failure(function, error) from None


OPTIONS = {"pipeline_class": _Compiler, "boundscheck": True, "_nrt": True, "error_model": "python"}
OPTIONS |= {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
_JITTED: dict[tuple[str, Any], Any] = {}


def as_function(value: object) -> FunctionType | None:
    """The source of a plain or an `njit` function. What Numba has made of one may be stale."""
    if isinstance(value, Dispatcher) and not (value.locals or fixed_signatures(value)):
        value = value.py_func
    return value if isinstance(value, FunctionType) else None


def jitted(function: FunctionType) -> Any:
    """A compiled copy of the function as it is now."""
    fingerprint = Fingerprint(function)
    identity = fingerprint.digest, tuple(fingerprint.classes)
    if identity not in _JITTED:
        _JITTED[identity] = numba.njit(**OPTIONS)(renamed(function, fingerprint.digest))
    return _JITTED[identity]


def renamed(function: FunctionType, digest: str) -> FunctionType:
    """Machine code is linked by name, so two versions of a function must not share one."""
    parts = function.__globals__, function.__name__, function.__defaults__, function.__closure__
    copy = FunctionType(function.__code__, *parts)
    copy.__kwdefaults__ = function.__kwdefaults__
    copy.__qualname__ = f"{function.__qualname__}_{digest}"
    copy.__module__ = __name__  # the cache imports it, and the true one may not be importable
    return copy
