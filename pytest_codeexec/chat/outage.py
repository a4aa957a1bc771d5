"""Stops asking a server that is down, so that each request does not sit through its own retries."""

import threading
import time
from collections.abc import Callable

FAILURES_IN_A_ROW = 8
LONGEST_SILENCE_S = 120.0
SHORTEST_PAUSE_S = 30.0
# Pausing this many times as long as a failure took keeps waiting to a small part of a run.
PAUSE_FACTOR = 10


class OutageWatch:
    """Counts failures, and pauses requests for a while, so a run outlives a server's restart."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._lock = threading.Lock()
        self._failures = 0
        self._answered_at = self._paused_until = float("-inf")
        self._cause = ""

    def cause(self) -> str | None:
        """Why the server should not be asked now, if it should not."""
        return self._cause if self._clock() < self._paused_until else None

    def answered(self) -> None:
        """Note an answer, which ends any pause."""
        with self._lock:
            self._failures = 0
            self._answered_at = self._clock()
            self._paused_until = float("-inf")

    def failed(self, cause: str, took_s: float) -> None:
        """Note a failure, and begin a pause after too many or too long a silence."""
        with self._lock:
            now = self._clock()
            self._failures += 1
            silence = min(took_s, now - self._answered_at)
            if self._failures >= FAILURES_IN_A_ROW or silence >= LONGEST_SILENCE_S:
                self._cause = cause
                self._paused_until = now + max(SHORTEST_PAUSE_S, PAUSE_FACTOR * took_s)
