"""Groups a stream of items, so that a file fills batches and a slow pipe is never kept waiting."""

from collections.abc import Iterable, Iterator
from queue import Empty, Queue
from threading import Thread
from typing import TypeVar

T = TypeVar("T")

_PATIENCE = 0.05  # seconds to wait for one more item


def windows(items: Iterable[T], size: int) -> Iterator[list[T]]:
    """Lists of up to `size` items. An error in reading is raised after the items before it."""
    queue: Queue[tuple[T] | Exception | None] = Queue(size)

    def read() -> None:
        try:
            for item in items:
                queue.put((item,))
            queue.put(None)
        except Exception as error:
            queue.put(error)

    Thread(target=read, daemon=True).start()
    window: list[T] = []
    while True:
        try:
            entry = queue.get(timeout=_PATIENCE if window else None)
        except Empty:
            yield window
            window = []
            continue
        if not isinstance(entry, tuple):
            break
        window.append(entry[0])
        if len(window) == size:
            yield window
            window = []
    if window:
        yield window
    if entry is not None:
        raise entry
