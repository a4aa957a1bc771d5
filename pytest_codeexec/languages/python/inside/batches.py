"""Runs a whole program on one input after another, and reports what it prints for each."""

import builtins
import gc
import os
import sys
from collections.abc import Callable
from functools import partial
from time import monotonic
from types import CodeType, ModuleType
from typing import IO, Any, NoReturn

from . import adjust, forks, programs, sample
from .channel import Channel, flush_output
from .errors import trouble
from .protocol import SHAREABLE_MODULES, Assignment

BATCH_S = 0.1
"""A batch begins no further input after this long."""
UNSENT_S = 0.005
LONGEST_OUTPUT = 2**22

# How a run ended. A fork gives it as its exit status. Any other needs a job of its own.
ENDED_WELL, RAISED, UNCLEAR = 0, 101, 102


def run_shared(assignment: Assignment, channel: Channel) -> NoReturn:
    """Run every input in this process."""
    parts = sample.compile_sample(assignment, channel)
    sample.watch_loops(assignment, channel.leave_endless)
    baseline = _Baseline(parts)

    def run(output: int) -> int:
        ending = _ending(programs.execute(parts, _new_module(), assignment, _join_threads), output)
        return ending if baseline.restore() else UNCLEAR

    _run_batch(assignment, channel, run)


def run_forked(assignment: Assignment, channel: Channel) -> NoReturn:
    """Run each input in a new process."""
    parts = sample.compile_sample(assignment, channel)
    _run_batch(assignment, channel, partial(_run_in_fork, parts, assignment))


def _run_batch(assignment: Assignment, channel: Channel, run: Callable[[int], int]) -> NoReturn:
    source, output = _unnamed_file(), _unnamed_file()
    files = os.listdir()
    gc.freeze()  # Each run ends with a collection, which should see only that run's objects.
    began = sent = monotonic()
    for given in assignment.work:
        _redirect(0, source, given.encode())
        _redirect(1, output, b"")
        ending = run(output)
        size = os.lseek(output, 0, os.SEEK_END)
        if ending not in (ENDED_WELL, RAISED) or size >= LONGEST_OUTPUT:
            break
        text = None
        if ending == ENDED_WELL:
            text = os.pread(output, size, 0).decode(errors="replace")
        channel.note("printed", text, assignment.mode == "forked")
        now = monotonic()
        if now - began > BATCH_S or os.listdir() != files:
            break
        if now - sent > UNSENT_S:
            channel.flush()
            sent = now
    channel.leave()


def _run_in_fork(parts: list[CodeType], assignment: Assignment, output: int) -> int:
    pid = os.fork()
    if pid:
        return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    try:
        forks.are_the_samples = True
        sample.watch_loops(assignment, lambda _: os._exit(UNCLEAR))
        error = programs.execute(parts, sample.module, assignment, programs.shut_down)
        ending = _ending(error, output)
        if not _has_children():  # They could reach into the next input's run.
            os._exit(ending)
    finally:
        os._exit(UNCLEAR)


def _has_children() -> bool:
    try:
        os.waitpid(-1, os.WNOHANG)
    except ChildProcessError:
        return False
    return True


def _ending(error: BaseException | None, output: int) -> int:
    has_thread_error = bool(programs.thread_errors)
    programs.thread_errors.clear()
    if error:
        flush_output()
        return RAISED if trouble(error).reason == "exception" else UNCLEAR
    if has_thread_error and not os.pread(output, LONGEST_OUTPUT, 0).strip():
        return RAISED
    return ENDED_WELL


def _unnamed_file() -> int:
    fd = os.open(".stream", os.O_RDWR | os.O_CREAT | os.O_EXCL)
    os.unlink(".stream")
    return fd


def _redirect(fd: int, file: int, content: bytes) -> None:
    os.pwrite(file, content, 0)
    os.ftruncate(file, len(content))
    os.lseek(file, 0, os.SEEK_SET)
    os.dup2(file, fd)


def _new_module() -> ModuleType:
    """Make new globals, and new standard streams, for a run in a process that has had others."""
    module = ModuleType("__main__")
    vars(module).update(sample.names)
    for name, stream in (("stdin", _standard_stream(0, "r")), ("stdout", _standard_stream(1, "w"))):
        vars(sys).update({name: stream, f"__{name}__": stream})
        if name in sample.names:  # The prelude took it from `sys`.
            vars(module)[name] = stream
    return module


def _standard_stream(fd: int, mode: str) -> IO[Any]:
    """Open it as the interpreter does when it starts, which leaves line ends as they are."""
    return open(fd, mode, encoding="utf-8", errors="surrogateescape", newline="\n", closefd=False)


def _join_threads() -> None:
    threading = sys.modules["threading"]
    while others := [thread for thread in threading.enumerate()[1:] if not thread.daemon]:
        others[0].join()


class _Baseline:
    """The state in which each run must begin, if the runs are to share a process."""

    def __init__(self, parts: list[CodeType]) -> None:
        names = _names_in(parts)
        modules = [__import__(name) for name in SHAREABLE_MODULES & names]
        named = [space.get(name) for space in (sample.names, *map(vars, modules)) for name in names]
        owners = {*modules, builtins, *(each for each in named if isinstance(each, type))} - {sys}
        self._spaces = [(vars(owner), dict(vars(owner))) for owner in owners]
        self._path = sys.path.copy()
        self._sys = vars(sys).copy()
        self._uses_random = not names.isdisjoint(["random", *sys.modules["random"].__all__])

    def restore(self) -> bool:
        """Undo what a run may do in passing. Return False if it has left more than that."""
        threading = sys.modules["threading"]
        if threading.active_count() > 1 or any(now != before for now, before in self._spaces):
            return False
        if vars(sys).keys() != self._sys.keys() or sys.path != self._path:
            return False
        vars(sys).update(self._sys)
        adjust.lift_digit_limit()
        threading.stack_size(0)
        if self._uses_random:
            adjust.seed_random()
        return True


def _names_in(codes: list[CodeType]) -> set[str]:
    names: set[str] = set()
    for code in codes:
        names.update(code.co_names)
        names |= _names_in([each for each in code.co_consts if isinstance(each, CodeType)])
    return names
