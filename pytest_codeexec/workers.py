"""Threads that a process does not wait for as it ends.

ThreadPoolExecutor's are waited for, so after Ctrl-C a slow judge or sample would hold up the exit.
"""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from queue import SimpleQueue
from typing import Any, TypeVar

T = TypeVar("T")


class Workers:
    """Does work in the order given, on at most so many threads."""

    def __init__(self, most: int) -> None:
        self._most, self._started, self._stopped = most, 0, False
        self._queue: SimpleQueue[tuple[Future[Any], Callable[[], object]] | None] = SimpleQueue()

    def submit(self, work: Callable[[], T]) -> Future[T]:
        """Queue the work."""
        future: Future[T] = Future()
        self._queue.put((future, work))
        if self._started < self._most:
            self._started += 1
            threading.Thread(target=self._serve, name="codeexec", daemon=True).start()
        return future

    def stop(self) -> None:
        """Drop the work that has not begun."""
        self._stopped = True
        for _ in range(self._started):
            self._queue.put(None)

    def _serve(self) -> None:
        while (entry := self._queue.get()) and not self._stopped:
            _do(*entry)


def _do(future: Future[T], work: Callable[[], T]) -> None:
    try:
        future.set_result(work())
    except BaseException as error:  # noqa: BLE001 - it goes to whoever waits.
        future.set_exception(error)


def in_background(work: Callable[[], T]) -> Future[T]:
    """Do the work on a thread of its own."""
    future: Future[T] = Future()
    threading.Thread(target=_do, args=[future, work], name="codeexec", daemon=True).start()
    return future
