"""Follows the sample for a few lines, to catch it at the top of each loop that it is in."""

import _thread
import ast
import gc
import os
import signal
import sys
import warnings
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any

from .proof import Proof, prove
from .replica import FUNCTION
from .values import Deadline

MOST_FRAMES = 16
MOST_LOOPS = 4
MOST_EVENTS = 2000
PROOF_SECONDS = 0.01
# Ways to act on a loop from outside it, or to see a look, that the process does not show.
_MEDDLING = "__del__ audithook builtins ctypes faulthandler fork locals rlimit vars() weakref"


def start(frame: FrameType, source: str, report: Callable[[Proof], object]) -> None:
    """Trace the frame and its callers, and `report` the proof of any of their loops."""
    if sys.gettrace() or sys.getprofile() or not _is_alone():
        return
    if any(word in source for word in _MEDDLING.split()):
        return
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # They were shown when the sample was compiled.
        tree = ast.parse(source)
    loops = [node for node in ast.walk(tree) if isinstance(node, ast.While)]
    # Line events cannot tell the condition from a body on the same line.
    loops = [loop for loop in loops if loop.body[0].lineno > _header(loop)[-1]]
    frames = list(_callers_in_same_file(frame))
    waiting = [
        (caller, loop)
        for caller, line in zip(frames, map(_line_of, frames), strict=True)
        for loop in loops
        if loop.lineno <= line <= (loop.end_lineno or 0)
    ]

    def attempt(caller: FrameType, loop: ast.While) -> None:
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("error")  # In the sample, a warning would be output.
                proof = prove(caller, loop, tree, Deadline(PROOF_SECONDS))
        except Exception:  # noqa: BLE001  Whatever the copy raises is a doubt.
            return
        if _is_alone():
            report(proof)

    if waiting:
        sys.settrace(_Tracer(frames, waiting[:MOST_LOOPS], attempt))


def _is_alone() -> bool:
    """Whether no thread, child, timer, signal handler or collector callback can step in."""
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        runners_own = {signal.SIGVTALRM, signal.SIGPROF}  # The sample's SIGPROF needs a timer.
        handlers = map(signal.getsignal, set(range(1, signal.NSIG)) - runners_own)
        return not (
            _thread._count()
            or gc.callbacks
            or any(signal.getitimer(timer)[0] for timer in (signal.ITIMER_REAL, signal.ITIMER_PROF))
            or any(callable(h) and h is not signal.default_int_handler for h in handlers)
        )
    return False


def _header(loop: ast.While) -> range:
    return range(loop.lineno, (loop.test.end_lineno or loop.lineno) + 1)


def _line_of(frame: FrameType) -> int:
    """Return the frame's line, also at a jump back, which may have none of its own."""
    lines = [line for start, _, line in frame.f_code.co_lines() if line and start <= frame.f_lasti]
    return lines[-1] if lines else 0


def _callers_in_same_file(frame: FrameType) -> Iterator[FrameType]:
    caller: FrameType | None = frame
    for _ in range(MOST_FRAMES):
        if caller is None or caller.f_code.co_filename != frame.f_code.co_filename:
            return
        yield caller
        caller = caller.f_back


class _Tracer:
    """Calls `attempt` once for each waiting loop, and takes itself away within MOST_EVENTS."""

    def __init__(
        self,
        frames: list[FrameType],
        waiting: list[tuple[FrameType, ast.While]],
        attempt: Callable[[FrameType, ast.While], None],
    ) -> None:
        self._filename = frames[0].f_code.co_filename
        self._waiting, self._attempt, self._events = waiting, attempt, 0
        self._last_line: dict[FrameType, int | None] = dict.fromkeys(frames)
        for frame in frames:
            frame.f_trace = self

    def __call__(self, frame: FrameType, event: str, _: object) -> Any:
        is_sample = frame.f_code.co_filename == self._filename
        if not is_sample and not self._events:
            return None  # The signal handler is still at work.
        self._events += 1
        if event == "line":
            self._arrive(frame)
        elif event in ("return", "exception"):
            # On its way out of a `finally`, an exception may touch the loop's first line.
            self._waiting = [entry for entry in self._waiting if entry[0] is not frame]
        if not (is_sample and self._waiting and self._events < MOST_EVENTS):
            sys.settrace(None)
            frame.f_trace = _Cleanup([frame, *self._last_line])
            return self  # Takes the place of the cleanup, which so runs.
        if event == "return":
            self._last_line.pop(frame, None)
            frame.f_trace = None
            return None
        self._last_line.setdefault(frame, None)
        return self

    def _arrive(self, frame: FrameType) -> None:
        previous, self._last_line[frame] = self._last_line.get(frame), frame.f_lineno
        for caller, loop in self._waiting:
            header = _header(loop)
            # Coming from another line, no part of the condition has run yet.
            if caller is frame and previous and previous not in header and frame.f_lineno in header:
                self._waiting.remove((caller, loop))
                self._attempt(frame, loop)
                return


class _Cleanup:
    """Takes the tracer off frames, and empties the copies of their variables that tracing made.

    Before Python 3.13 such a copy would keep a file open, or a large list alive, after the sample
    has let go of it. A trace function cannot empty it: the interpreter writes the copy back to the
    frame when that function returns. Only then does it drop the frame's old `f_trace`, this object.
    """

    def __init__(self, frames: list[FrameType]) -> None:
        self._frames = frames

    def __call__(self, *_: object) -> None:
        """Never called, but `f_trace` is meant to be callable."""

    def __del__(self) -> None:
        for frame in self._frames:
            frame.f_trace = None
            code = frame.f_code
            if sys.version_info < (3, 13) and code.co_flags & FUNCTION:
                copy = frame.f_locals
                for name in code.co_varnames + code.co_cellvars + code.co_freevars:
                    copy.pop(name, None)
