"""Keeps machine code on disk, in place of Numba's own cache.

Numba's needs a folder that it can write to, serves only the CPU that filled it, and crashes on a
damaged file. Here a file is named after all that its code depends on, and starts with a checksum.
No time, owner or path matters, so a cache can be built in one place and only read in another.
"""

import hashlib
import logging
import pickle
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import llvmlite
import numba
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.serialize import dumps
from numba.misc.appdirs import AppDirs

from laso._files import write_atomically

# Numba's names for a CPU and its features. This one is LLVM's for any CPU of the machine's family.
PORTABLE = "generic", ""

NOWHERE = (
    "laso cannot write its compiled code to disk, so each process compiles it again. "
    "Set NUMBA_CACHE_DIR to a folder that it can write to, or run `laso compile` at build time."
)
_CHECKSUM = hashlib.sha256().digest_size


def folders() -> list[Path]:
    """Where code may be kept, in order of preference."""
    chosen = [Path(numba.config.CACHE_DIR, "laso")] if numba.config.CACHE_DIR else []
    users = Path(AppDirs("numba", appauthor=False).user_cache_dir, "laso")
    homeless = not users.is_absolute()  # the "~" in it would become a folder's name
    return [*chosen, Path(__file__).parent / "__pycache__", *([] if homeless else [users])]


def writable_folder() -> Path | None:
    for folder in folders():
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            TemporaryFile(dir=folder).close()
            return folder.absolute()
    return None


class DiskCache(NullCache):  # type: ignore[misc]
    """For one function, whose `name` covers all its code. `notice` is logged if it must compile."""

    def __init__(self, name: str, notice: str, *, allocates: bool) -> None:
        self._name, self._notice, self._allocates = name, notice, allocates

    def load_overload(self, signature: Any, context: Any) -> Any:
        if self._allocates:  # other code links to none of Numba's runtime, which is slow to start
            context.refresh()
        for file in self._candidates(signature, context.codegen()):
            if (contents := _read(file)) is not None:
                return CompileResult._rebuild(context, *contents)
        _say_once(self._notice if writable_folder() else NOWHERE)
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        folder = writable_folder()
        # Dynamic globals are addresses in this process, such as those of large global arrays.
        if folder is None or result.library.has_dynamic_globals:
            return
        data = dumps(result._reduce())
        name = self._file_name(signature, *result.codegen.magic_tuple())
        try:
            with write_atomically(folder / name) as file:
                file.write(hashlib.sha256(data).digest() + data)
        except OSError:
            _say_once(NOWHERE)

    def _candidates(self, signature: Any, codegen: Any) -> Iterator[Path]:
        """Code for this very CPU, where this process would keep it; then `laso compile`'s."""
        family, *cpu = codegen.magic_tuple()
        own = writable_folder()
        for folder in folders():
            yield folder / self._file_name(signature, family, *cpu)
            if folder.absolute() == own:
                break
        if tuple(cpu) != PORTABLE:
            name = self._file_name(signature, family, *PORTABLE)
            yield from (folder / name for folder in folders())

    def _file_name(self, signature: Any, family: str, cpu: str, features: str) -> str:
        tools = sys.implementation.cache_tag, numba.__version__, llvmlite.__version__
        parts = str(signature), tools, numba.config.BOUNDSCHECK, family, features
        return f"{self._name}.{hashlib.sha256(repr(parts).encode()).hexdigest()[:16]}.{cpu}.nbc"


def _read(file: Path) -> Any:
    """None if the file is missing or damaged, or names a class that has gone."""
    with suppress(OSError, ImportError, AttributeError):
        contents = file.read_bytes()
        checksum, data = contents[:_CHECKSUM], contents[_CHECKSUM:]
        if hashlib.sha256(data).digest() == checksum:
            return pickle.loads(data)
    return None


@cache
def _say_once(message: str) -> None:
    logging.getLogger("laso").warning(message)
