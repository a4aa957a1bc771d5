"""A bounded cache that makes each value once, however many threads ask for it at a time."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

T = TypeVar("T")

MEGABYTE = 2**20
ENTRY_BYTES = 256
"""About what a key and its place in a table take, so that empty values fill a cache too."""


class Memo(Generic[T]):
    """Holds the most recently used values. A failure is not kept.

    `size` is a count of values or, given `weigh`, their bytes. The newest value is always kept.
    """

    def __init__(self, size: int, weigh: Callable[[T], int] | None = None) -> None:
        self._room = size
        self._weigh = weigh
        self._lock = threading.Lock()
        self._kept: OrderedDict[Hashable, tuple[T, int]] = OrderedDict()
        self._making: dict[Hashable, threading.Lock] = {}

    def get(self, key: Hashable, make: Callable[[], T]) -> T:
        """Return the value kept for this key. One thread makes it while the others wait."""
        while True:
            with self._lock:
                if key in self._kept:
                    self._kept.move_to_end(key)
                    return self._kept[key][0]
                making = self._making.get(key)
                if making is None:
                    making = self._making[key] = threading.Lock()
                    making.acquire()
                    break
            with making:
                pass
        try:
            value = make()
            self.put(key, value)
            return value
        finally:
            with self._lock:
                del self._making[key]
            making.release()

    def peek(self, key: Hashable) -> T | None:
        """Return the value kept for this key, if there is one."""
        kept = self._kept.get(key)
        return kept[0] if kept else None

    def put(self, key: Hashable, value: T) -> None:
        """Keep the value, and forget the oldest ones that no longer fit."""
        weight = self._weigh(value) + ENTRY_BYTES if self._weigh else 1
        with self._lock:
            if key in self._kept:
                self._room += self._kept.pop(key)[1]
            self._kept[key] = (value, weight)
            self._room -= weight
            while self._room < 0 and len(self._kept) > 1:
                _, (_, freed) = self._kept.popitem(last=False)
                self._room += freed
