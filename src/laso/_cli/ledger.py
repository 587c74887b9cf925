"""Records which input each file of an output folder was made from."""

import hashlib
import json
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from laso._errors import InputError
from laso._files import write_text

_NAME = ".laso-done.jsonl"


class Origin(NamedTuple):
    source: str
    digest: str  # copying and unpacking set a file's time, so only its contents can tell


class Ledger:
    def __init__(self, folder: Path) -> None:
        self._folder, self._path = folder, folder / _NAME
        self._done: dict[str, Origin] = {}
        self._begun: dict[Path, Origin] = {}
        for line in self._path.read_bytes().splitlines() if self._path.exists() else ():
            with suppress(ValueError, TypeError):  # a killed run may have cut a line short
                name, source, digest = map(str, json.loads(line))
                self._done[name] = Origin(source, digest)

    def begin(self, plan: dict[Path, Path]) -> list[tuple[Path, Path]]:
        """From the input for each output, the (input, output) pairs that are left to do."""
        for output, source in plan.items():
            origin, name = (
                Origin(str(source.resolve()), _digest_if_read(source)),
                self._name(output),
            )
            earlier = self._done.pop(name, None)
            if earlier is None or not output.is_file():
                self._begun[output] = origin
            elif earlier.digest == origin.digest:
                # A copy does not take over from the original, which may yet be edited.
                self._done[name] = earlier if Path(earlier.source).exists() else origin
            elif earlier.source != origin.source and Path(earlier.source).exists():
                raise InputError(
                    f"{earlier.source} and {source} would both go to {output}; "
                    "rename one, or choose another --output-dir"
                )
            else:
                self._begun[output] = origin
        self.save()  # so that no output is ever listed with an input that it no longer has
        return [(plan[output], output) for output in self._begun]

    def finish(self, output: Path) -> None:
        name, origin = self._name(output), self._begun.pop(output)
        self._done[name] = origin
        with self._path.open("a", encoding="utf-8") as file:
            file.write(_line(name, origin))

    def save(self) -> None:
        with write_text(self._path) as file:
            file.writelines(_line(*entry) for entry in sorted(self._done.items()))

    def _name(self, output: Path) -> str:
        return output.relative_to(self._folder).as_posix()


def digest_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _digest_if_read(path: Path) -> str:
    try:
        return digest_of(path)
    except OSError:  # tagging it will say why, and go on to the others
        return ""


def _line(name: str, origin: Origin) -> str:
    return json.dumps([name, *origin]) + "\n"
