"""A package's public names: listed once, in its `__init__.pyi`, and loaded on first use."""

from collections.abc import Callable
from typing import Any, NoReturn

import lazy_loader

from laso._errors import MissingExtraError


def attach(
    package: str, file: str
) -> tuple[Callable[[str], Any], Callable[[], list[str]], list[str]]:
    """The package's `__getattr__`, `__dir__` and `__all__`."""
    load, list_names, names = lazy_loader.attach_stub(package, file)

    def find(name: str) -> Any:
        try:
            return load(name)
        except MissingExtraError as error:
            return _stand_in(name, error)

    return find, list_names, names


def _stand_in(name: str, error: MissingExtraError) -> type:
    """Fails only when it is used, so that `help(laso)` and `import *` need no extra."""

    class Missing(type):
        def __call__(cls, *args: object, **options: object) -> NoReturn:
            raise MissingExtraError(*error.args, name=error.name)

        def __getattr__(cls, attribute: str) -> Any:
            if attribute.startswith("_"):
                raise AttributeError(attribute)
            return cls()

    return Missing(name, (), {"__doc__": f"Not available: {error}.", "__module__": "laso"})
