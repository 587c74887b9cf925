"""Work on threads: shared out, or reading a pipe, whose items may not be kept waiting."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from queue import Empty, Queue
from threading import Thread
from typing import TypeVar

from laso._checks import whole_number

T = TypeVar("T")
R = TypeVar("R")

_PATIENCE = 0.05  # seconds to wait for one more item


def thread_count(threads: int) -> int:
    """As a caller gives it: -1 is one for each core."""
    return (os.cpu_count() or 1) if threads == -1 else whole_number("threads", threads)


def on_threads(work: Callable[[T], R], items: Iterable[T], threads: int) -> list[R]:
    if threads == 1:
        return list(map(work, items))
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(work, items))


def with_pauses(items: Iterable[T], pause: T, ahead: int) -> Iterator[T]:
    """The items, read up to so far `ahead`, and `pause` whenever the next is slow to come."""
    queue: Queue[tuple[T] | Exception | None] = Queue(ahead)

    def read() -> None:
        try:
            for item in items:
                queue.put((item,))
            queue.put(None)
        except Exception as error:
            queue.put(error)

    Thread(target=copy_context().run, args=[read], daemon=True).start()
    while True:
        try:
            entry = queue.get(timeout=_PATIENCE)
        except Empty:
            yield pause
            entry = queue.get()
        if entry is None:
            return
        if isinstance(entry, Exception):
            raise entry
        yield entry[0]


def windows(items: Iterable[T], size: int) -> Iterator[list[T]]:
    """Lists of up to `size` items. An error in reading is raised after the items before it."""
    window: list[T] = []
    boxed: Iterable[tuple[T, ...]] = zip(items)
    try:
        for entry in with_pauses(boxed, (), size):
            window += entry
            if window and (not entry or len(window) == size):
                yield window
                window = []
    except Exception:
        if window:
            yield window
        raise
    if window:
        yield window
