"""Reading text, and writing files so that a failure loses nothing."""

import codecs
import errno
import gzip
import io
import os
import shutil
import sys
import zlib
from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO, TextIO, TypeAlias
from uuid import uuid4

from laso._errors import InputError

PathLike: TypeAlias = str | os.PathLike[str]

STDIN = "-"
MAX_LINE = 10_000_000  # characters

_PIECE = 1 << 16  # bytes
_GZIP, _ZIP = b"\x1f\x8b", b"PK\x03\x04"
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def display_name(source: PathLike) -> str:
    return "standard input" if str(source) == STDIN else str(source)


def read_lines(source: PathLike, encoding: str = "utf-8") -> Iterator[str]:
    """The lines of a file, or of standard input for "-", without their ends."""
    return lines_of(read_pieces(source, encoding))


def lines_of(pieces: Iterable[str]) -> Iterator[str]:
    for piece in pieces:
        yield from piece[:-1].split("\n")


def read_pieces(source: PathLike, encoding: str = "utf-8") -> Iterator[str]:
    """The text in runs of whole lines, each ending in "\\n", as soon as they arrive."""
    name, rest, number = display_name(source), "", 1
    try:
        for text in _decode(source, encoding):
            if "\0" in text:
                line = number + text.count("\n", 0, text.index("\0"))
                raise InputError(
                    f"{name}, line {line}: a NUL character, so this is binary data, "
                    "or text that needs --encoding (such as utf-16)"
                )
            if len(rest) + len(text.partition("\n")[0]) > MAX_LINE:
                raise InputError(f"{name}, line {number}: over {MAX_LINE:,} characters")
            if end := text.rfind("\n") + 1:
                yield rest + text[:end]
                rest, number = "", number + text.count("\n")
            rest += text[end:]
    except LookupError:
        raise InputError(f"--encoding {encoding} is not a known text encoding") from None
    except UnicodeError:
        raise InputError(
            f"{name} is not {encoding} text; name its encoding with --encoding "
            "(such as latin-1, cp1252 or utf-16)"
        ) from None
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise InputError(f"{name} is a gzip file that is damaged or cut short") from None
    if rest:
        yield rest + "\n"


def _decode(source: PathLike, encoding: str) -> Iterator[str]:
    "".encode(encoding)  # refuses codecs such as base64, which are not for text
    codec = "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(codec)(), translate=True)
    piped = str(source) == STDIN
    with open(sys.stdin.fileno() if piped else source, "rb", closefd=not piped) as file:
        if file.peek().startswith(_ZIP):
            raise InputError(f"{display_name(source)} is a workbook or a zip file, not text or CSV")
        stream = gzip.GzipFile(fileobj=file) if file.peek().startswith(_GZIP) else file
        while data := stream.read1(_PIECE):
            yield decoder.decode(data)
    yield decoder.decode(b"", final=True)


@contextmanager
def write_text(path: PathLike | None) -> Iterator[TextIO]:
    """Standard output for None or "-". A file is atomic, and compressed if its name ends in .gz."""
    if path is None or str(path) == STDIN:
        yield sys.stdout
        sys.stdout.flush()
        return
    with ExitStack() as stack:
        file: BinaryIO | gzip.GzipFile = stack.enter_context(write_atomically(path))
        if Path(path).suffix.lower() == ".gz":
            # With no name and no time in it, the same text gives the same bytes.
            file = stack.enter_context(gzip.GzipFile("", "wb", 6, file, mtime=0))
        text = io.TextIOWrapper(file, "utf-8", "backslashreplace", newline="")
        yield text
        text.detach()


def check_writable(path: PathLike) -> None:
    """Fail now, not after the long job whose result goes to `path`."""
    _reserve_beside(path).unlink()


@contextmanager
def write_atomically(path: PathLike) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only once it is whole."""
    draft = _reserve_beside(path)
    try:
        with draft.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if Path(path).exists():
            shutil.copymode(path, draft)
        draft.replace(Path(path).resolve())
    except OSError as error:
        if error.errno in _NO_ROOM and not error.filename:
            error.filename = str(path)
        raise
    finally:
        draft.unlink(missing_ok=True)


def remove_drafts(paths: Collection[Path]) -> None:
    """Delete what killed writers of these files have left behind."""
    targets = [path.resolve() for path in paths]
    prefixes = {_draft_prefix(target) for target in targets}
    for folder in {target.parent for target in targets}:
        for draft in folder.glob(".*.part"):
            if draft.name.partition("-")[0] in prefixes:
                draft.unlink(missing_ok=True)


def _draft_prefix(target: Path) -> str:
    return f".{zlib.crc32(os.fsencode(target.name)):08x}"


def _reserve_beside(path: PathLike) -> Path:
    target = Path(path).resolve()
    draft = target.parent / f"{_draft_prefix(target)}-{uuid4().hex}.part"
    try:
        if target.exists() and not target.is_file():
            raise OSError(errno.EINVAL, "it is not a regular file")
        if target.exists() and not os.access(target, os.W_OK):
            raise OSError(errno.EACCES, "it is read-only")
        draft.touch(exist_ok=False)
    except OSError as error:
        raise type(error)(error.errno, f"cannot write here ({error.strerror})", str(path)) from None
    return draft
