"""Makes a Click command of a function whose parameters are annotated as options and arguments.

Typer does the same, but loads Pydantic for it, which is a sixth of a short command's time.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, is_dataclass
from inspect import Parameter, signature
from types import NoneType
from typing import Any, get_args, get_origin

import click


@dataclass(frozen=True, kw_only=True)
class Argument:
    help: str
    metavar: str | None = None


class Option:
    """With no `flags` it is named after its parameter, and a bool has a --no- form too."""

    def __init__(
        self,
        *flags: str,
        help: str,
        metavar: str | None = None,
        choices: Iterable[str] = (),
        min: float | None = None,
        max: float | None = None,
    ) -> None:
        self.flags, self.help, self.metavar = flags, help, metavar
        self._choices = list(choices)
        self._range: tuple[Any, Any] = min, max

    def type_for(self, kind: type) -> Any:
        if self._choices:
            return click.Choice(self._choices)
        if self._range != (None, None):
            return {int: click.IntRange, float: click.FloatRange}[kind](*self._range)
        return kind


def command_of(function: Callable[..., None]) -> click.Command:
    """A parameter that is a dataclass is a group: each of its fields is an option."""
    own = signature(function).parameters
    groups: dict[str, Any] = {n: p.annotation for n, p in own.items() if is_dataclass(p.annotation)}
    parameters = [p for name, p in own.items() if name not in groups]
    parameters += [p for group in groups.values() for p in signature(group).parameters.values()]

    def run(**values: Any) -> None:
        values = {k: list(v) or None if isinstance(v, tuple) else v for k, v in values.items()}
        made = {
            name: group(**{field: values.pop(field) for field in signature(group).parameters})
            for name, group in groups.items()
        }
        function(**values, **made)

    params = list(map(_for_click, parameters))
    return click.Command(None, callback=run, params=params, help=function.__doc__)


def _for_click(parameter: Parameter) -> click.Parameter:
    kind, shown = get_args(parameter.annotation)
    if NoneType in get_args(kind):
        kind = get_args(kind)[0]
    if many := get_origin(kind) is list:
        (kind,) = get_args(kind)
    settings = {"help": shown.help, "metavar": shown.metavar}
    if parameter.default is Parameter.empty:
        settings["required"] = True
    else:
        settings["default"] = parameter.default
    if isinstance(shown, Argument):
        if settings.get("default"):
            settings["help"] += f"  [default: {parameter.default}]"
        return click.Argument([parameter.name], type=kind, nargs=-1 if many else 1, **settings)
    flag = parameter.name.replace("_", "-")
    flags = shown.flags or [f"--{flag}/--no-{flag}" if kind is bool else f"--{flag}"]
    if kind is bool:
        settings["is_flag"] = True
    return click.Option(
        [*flags, parameter.name],
        type=shown.type_for(kind),
        multiple=many,
        show_default=parameter.default != "",
        **settings,
    )
