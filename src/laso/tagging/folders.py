"""Tags many files into a folder, so that a rerun does only what is left."""

import hashlib
import json
import warnings
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import asdict, dataclass
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple, Self

import laso
from laso._cli.answers import tag_file
from laso._cli.options import Reading
from laso._cli.predictions import Answering
from laso._cli.terminal import describe, progress_bar, say
from laso._errors import InputError
from laso._files import remove_drafts, write_text
from laso.tagging.cluster import run_on_dask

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


_STAMP = ".laso-job.json"
_SUFFIXES = {"columns": ".conll", "spans": ".jsonl", "terminal": ".txt"}


@dataclass(frozen=True)
class Job:
    """All that a worker needs. It reads the model, like the files, from a shared disk."""

    model: Path
    digest: str
    reading: Reading
    answering: Answering

    @classmethod
    def of(cls, model: Path, reading: Reading, answering: Answering) -> Self:
        job = cls(model.absolute(), digest_of(model), reading, answering)
        _load(job.model, job.digest)
        return job

    def __call__(self, source: Path, output: Path) -> str | None:
        """What went wrong, if anything did: one bad file does not stop the others."""
        try:
            output.parent.mkdir(parents=True, exist_ok=True)
            tag_file(_load(self.model, self.digest), source, output, self.reading, self.answering)
        except (OSError, ValueError) as error:
            message = describe(error)
            return message if str(source) in message else f"{source}: {message}"
        return None

    def output_name(self, name: Path) -> Path:
        """The input's name, with the ending of the format that is written."""
        target = self.answering.to or ("jsonl" if self.reading.format == "text" else None)
        if target is None:
            return name
        packed = ".gz" if name.suffix == ".gz" else ""
        stem = Path(name.name.removesuffix(packed)).stem
        return name.with_name(stem + _SUFFIXES.get(target, f".{target}") + packed)


def tag_many(
    job: Job, sources: Sequence[str], folder: Path, workers: int | None, scheduler: str | None
) -> None:
    plan = _plan(job, map(Path, sources), folder.absolute())
    _claim(folder, job)
    ledger = Ledger(folder.absolute())
    left = ledger.begin(plan)
    left.sort(key=lambda pair: -pair[0].stat().st_size)  # so that no large file comes last
    results: Generator[tuple[Path, str | None], None, None]
    if left and (workers is not None or scheduler):
        results = run_on_dask(job, left, workers, scheduler)
    else:
        results = ((output, job(source, output)) for source, output in left)
    failed = 0
    try:
        with closing(results), progress_bar("Tagging files", len(left)) as advance:
            for output, fault in results:
                if fault:
                    failed += 1
                    say(f"laso: {fault}")
                else:
                    ledger.finish(output)
                advance(1)
    finally:
        remove_drafts([output for _, output in left])
    ledger.save()
    done = f"{len(left) - failed:,} tagged, {len(plan) - len(left):,} already finished"
    if failed:
        raise InputError(f"{failed:,} of {len(plan):,} files failed; {done}")
    say(f"Files in {folder}: {done}")


def _plan(job: Job, sources: Iterable[Path], folder: Path) -> dict[Path, Path]:
    """The input for each output."""
    plan: dict[Path, Path] = {}
    for given in sources:
        for source, name in _files_in(given.absolute(), folder):
            output = folder / job.output_name(name)
            if plan.setdefault(output, source) != source:
                raise InputError(
                    f"{plan[output]} and {source} would both go to {output}; "
                    "rename one, or name a folder above both"
                )
    if not plan:
        raise InputError("there are no files to tag")
    if both := {path.resolve() for path in plan} & {
        p.resolve() for p in (job.model, *plan.values())
    }:
        raise InputError(f"{min(both)} is an input: choose another --output-dir")
    return plan


def _files_in(source: Path, folder: Path) -> Iterator[tuple[Path, Path]]:
    """Each file, and its name in the output. Hidden files and the output itself are left out."""
    if not source.is_dir():
        source.stat()
        if not source.is_file():
            raise InputError(f"{source} is not a file or a folder, which --output-dir needs")
        yield source, Path(source.name)
        return
    if (output := folder.resolve()) == source.resolve():
        raise InputError(f"{source} is an input: choose another --output-dir")
    yield from ((path, path.relative_to(source)) for path in _walk(source, {output}))


def _walk(folder: Path, closed: set[Path]) -> Iterator[Path]:
    """Follows links, but not into the `closed` folders, or back up the way that it came."""
    closed = closed | {folder.resolve()}
    for path in sorted(folder.iterdir()):
        if path.name.startswith("."):
            continue
        if path.is_file():
            yield path
        elif not path.is_dir():
            warnings.warn(f"{path} is not a file or a folder, and is left out", stacklevel=1)
        elif path.resolve() not in closed:
            yield from _walk(path, closed)


def _claim(folder: Path, job: Job) -> None:
    """A file counts as finished only if this model wrote it, with these options."""
    options = asdict(job.reading) | asdict(job.answering) | {"threads": None}
    stamp = json.dumps({"model": job.digest} | {k: v for k, v in options.items() if v}) + "\n"
    folder.mkdir(parents=True, exist_ok=True)
    others = any(not path.name.startswith(".") for path in folder.iterdir())
    if others and not (folder / _STAMP).exists():
        raise InputError(f"{folder} holds other files; choose a new or empty --output-dir")
    if others and (folder / _STAMP).read_text("utf-8") != stamp:
        raise InputError(
            f"{folder} was written with another model or other options; "
            "empty it, or choose another --output-dir"
        )
    with write_text(folder / _STAMP) as file:
        file.write(stamp)


@lru_cache(maxsize=1)
def _load(model: Path, digest: str) -> "laso.Tagger":
    tagger = laso.Tagger.load(model)
    if digest_of(model) != digest:
        raise InputError(f"{model} has changed since this run began")
    return tagger
