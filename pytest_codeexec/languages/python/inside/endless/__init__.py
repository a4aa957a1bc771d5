"""Proves that a running `while` loop never ends, so that nobody waits for its time limit.

`tracing` catches the sample at the top of a loop. `replica` copies the loop and its variables,
`rewriting` and `operations` let the copy do only what is pure and cheap, and `proof` runs it on
`values` that stand for every later turn at once. The sample's own objects are only ever read.
"""

import _signal  # type: ignore[import-not-found]  # Without the slow enums of `signal`.
import mmap
import sys
from collections.abc import Callable
from contextlib import suppress
from time import process_time
from types import FrameType

from . import tracing
from .proof import Proof

if sys.platform != "win32":
    import resource

LONGEST_SOURCE = 50_000
NEWEST_PYTHON = (3, 14)  # Where line events fall differs by version; later ones are untested.
FIRST_LOOK_S = 0.02
GROWTH = 3
SAFETY = 1.3
"""A loop must fit in memory even if it piles up so many times as fast as it was seen to."""


def may_prove(source: str) -> bool:
    """Whether it is worth watching this sample."""
    return (
        "while" in source
        and "SIGVTALRM" not in source  # It could take our timer for its own.
        and len(source) <= LONGEST_SOURCE
        and sys.version_info[:2] <= NEWEST_PYTHON
        and sys.platform != "win32"
    )


class Watcher:
    """Calls `report` if the sample, compiled under `filename`, is in a loop that never ends."""

    def __init__(
        self, source: str, filename: str, time_s: float, report: Callable[[Proof], object]
    ) -> None:
        self._source, self._filename, self._time_s, self._report = source, filename, time_s, report
        self._pause_s = FIRST_LOOK_S
        self._piling: tuple[Proof, float, int] | None = None
        """The proof for a loop that piles up items, with the time and memory used until then."""

    def start(self) -> None:
        """Look at the sample if it is slow, at a few growing times."""
        _signal.signal(_signal.SIGVTALRM, self._on_timer)
        _signal.setitimer(_signal.ITIMER_VIRTUAL, self._pause_s)

    def look(self, frame: FrameType | None) -> None:
        """Try a proof when `frame`, or one of its callers, next comes to the top of a loop."""
        if frame is not None and frame.f_code.co_filename == self._filename:
            with suppress(Exception):  # Whatever stops the look must not reach the sample.
                tracing.start(frame, self._source, self._take)

    def _on_timer(self, _number: int, frame: FrameType | None) -> None:
        if self._piling:
            self._weigh(*self._piling)
            return
        self._pause_s *= GROWTH
        _signal.setitimer(_signal.ITIMER_VIRTUAL, self._pause_s)
        self.look(frame)

    def _take(self, proof: Proof) -> None:
        if not proof.piles_up:
            self._report(proof)
            return
        self._piling = (proof, process_time(), _peak_bytes())
        self._pause_s = FIRST_LOOK_S
        self.start()

    def _weigh(self, proof: Proof, since_s: float, since_bytes: int) -> None:
        """Report the loop, unless at its present pace it runs out of memory before time."""
        bytes_per_s = (_peak_bytes() - since_bytes) / (process_time() - since_s)
        growth = int(SAFETY * bytes_per_s * self._time_s)
        try:  # Untouched pages cost nothing, and the kernel refuses those past the limit.
            mmap.mmap(-1, growth + 1, flags=mmap.MAP_PRIVATE).close()
        except (OSError, OverflowError):
            return
        self._report(proof)


def _peak_bytes() -> int:
    unit = 1 if sys.platform == "darwin" else 1024
    return unit * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
