"""Runs a sample as a whole program: on the job's stdin, or on each input of a batch."""

import atexit
import builtins
import gc
import os
import re
import sys
from _io import _IOBase
from collections.abc import Callable
from time import monotonic
from types import CodeType, ModuleType
from typing import IO, Any, NoReturn

from pytest_codeexec.judging.showing import describe

from . import adjust, sample, seeding
from .channel import Channel, flush_output
from .errors import fail_test, line_in, stop_loading, trouble
from .protocol import SAMPLE_FILE, Request

BATCH_S = 0.1
"""A batch begins no further input after this long."""
UNSENT_S = 0.005
LONGEST_OUTPUT = 2**22

# How a run of a batch ended. A fork gives it as its exit status.
RAISED, UNCLEAR = 101, 102
ENDED_WELL = 0

# Using these modules leaves nothing behind that `_Baseline` would not undo or notice.
_SHAREABLE = """__future__ array bisect cmath collections copy dataclasses datetime enum fractions
functools heapq io itertools json math operator os queue random re statistics string sys threading
time typing"""
_UNSHAREABLE = """np numpy builtins __import__ eval exec modules argv environ putenv chdir fork
system popen umask settrace setprofile addaudithook setswitchinterval"""
SHAREABLE_MODULES = frozenset(_SHAREABLE.split())
UNSHAREABLE_NAMES = frozenset(_UNSHAREABLE.split())
_IMPORT = re.compile(r"\bfrom +([\w.]+) +import\b|\bimport +([^;#\n]+)")

_thread_errors: list[BaseException] = []


def note_thread_errors(threading: ModuleType) -> None:
    """An exception that ends a thread leaves the exit status at 0."""
    print_it = threading.excepthook

    def excepthook(details: Any) -> None:
        if not isinstance(details.exc_value, SystemExit):
            _thread_errors.append(details.exc_value)
        print_it(details)

    threading.excepthook = excepthook  # type: ignore[attr-defined]


def run_main(request: Request, channel: Channel) -> NoReturn:
    """Do as `python solution.py` would, but for the slow parts of its shutdown."""
    parts = sample.compile_sample(request, channel)
    sample.watch_loops(request, channel.leave_endless)
    error = _execute(parts, sample.module, request, shut_down)
    if isinstance(error, ModuleNotFoundError):
        stop_loading(channel, error)
    if error:
        fail_test(channel, error)
        flush_output()
        channel.flush()
        os._exit(1)
    if _thread_errors:
        error = _thread_errors[0]
        what = f"a thread raised {describe(error)}"
        channel.note("failed", "exception", what, line_in(SAMPLE_FILE, error))
    channel.leave()


def run_batch(request: Request, channel: Channel) -> NoReturn:
    """Report what the program prints for each input, up to one that needs a job of its own."""
    parts = sample.compile_sample(request, channel)
    baseline = _Baseline(parts, request.header + "\n" + request.source)
    forks = request.mode == "forked" or not baseline.is_shareable
    if not forks:
        sample.watch_loops(request, channel.leave_endless)
    source, output = _unnamed_file(), _unnamed_file()
    files = os.listdir()
    gc.freeze()  # Each run ends with a collection, which should see only that run's objects.
    began = sent = monotonic()
    for given in request.work:
        _redirect(0, source, given.encode())
        _redirect(1, output, b"")
        if forks:
            ending = _run_forked(parts, request, output)
        else:
            ending = _ending(_execute(parts, _new_module(), request, _join_threads), output)
        printed = os.pread(output, min(os.lseek(output, 0, os.SEEK_END), LONGEST_OUTPUT), 0)
        if ending not in (ENDED_WELL, RAISED) or len(printed) == LONGEST_OUTPUT:
            break
        if not (forks or baseline.restore()):
            break
        text = None if ending == RAISED else printed.decode(errors="replace")
        channel.note("printed", text, forks)
        now = monotonic()
        if now - began > BATCH_S or os.listdir() != files:
            break
        if now - sent > UNSENT_S:
            channel.flush()
            sent = now
    channel.leave()


def _run_forked(parts: list[CodeType], request: Request, output: int) -> int:
    pid = os.fork()
    if pid:
        return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    try:
        seeding.reseed_in_forks()
        sample.watch_loops(request, lambda _: os._exit(UNCLEAR))
        ending = _ending(_execute(parts, sample.module, request, shut_down), output)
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


def _new_module() -> ModuleType:
    """Make new globals, and new standard streams, for a run in a process that has had others."""
    module = ModuleType("__main__")
    vars(module).update(sample.names)
    for name, stream in (("stdin", _standard_stream(0, "r")), ("stdout", _standard_stream(1, "w"))):
        vars(sys).update({name: stream, f"__{name}__": stream})
        if name in sample.names:  # The prelude took it from `sys`.
            vars(module)[name] = stream
    return module


def _ending(error: BaseException | None, output: int) -> int:
    has_thread_error = bool(_thread_errors)
    _thread_errors.clear()
    if error:
        flush_output()
        return RAISED if trouble(error).reason == "exception" else UNCLEAR
    if has_thread_error and not os.pread(output, LONGEST_OUTPUT, 0).strip():
        return RAISED
    return ENDED_WELL


def _standard_stream(fd: int, mode: str) -> IO[Any]:
    """Open it as the interpreter does when it starts, which leaves line ends as they are."""
    return open(fd, mode, encoding="utf-8", errors="surrogateescape", newline="\n", closefd=False)


def _unnamed_file() -> int:
    fd = os.open(".stream", os.O_RDWR | os.O_CREAT | os.O_EXCL)
    os.unlink(".stream")
    return fd


def _redirect(fd: int, file: int, content: bytes) -> None:
    os.pwrite(file, content, 0)
    os.ftruncate(file, len(content))
    os.lseek(file, 0, os.SEEK_SET)
    os.dup2(file, fd)


def _execute(
    parts: list[CodeType], module: ModuleType, request: Request, wait: Callable[[], None]
) -> BaseException | None:
    """Run the program as `__main__` to its very end. Return the exception that ended it, if any."""
    names = vars(module)
    names["__name__"] = "__main__"
    given = len(names)
    sample.register(module)
    adjust.start_counting_frames(request.recursion_limit)
    try:
        for code in parts:
            exec(code, names)
    except BaseException as error:  # noqa: BLE001 - any of them fails the test.
        if not (isinstance(error, SystemExit) and error.code in (None, 0)):
            return error
    wait()
    flush_output()
    while len(names) > given:  # Last first: a finalizer needs earlier names.
        names.popitem()
    gc.collect()
    flush_output(*(each for each in gc.get_objects() if issubclass(type(each), _IOBase)))
    return None


def shut_down() -> None:
    """Wait for the threads and call the exit handlers, as the interpreter does at its end."""
    if "threading" in sys.modules:
        sys.modules["threading"]._shutdown()
    atexit._run_exitfuncs()


def _join_threads() -> None:
    threading = sys.modules["threading"]
    while others := [t for t in threading.enumerate()[1:] if not t.daemon]:
        others[0].join()


class _Baseline:
    """The state in which each run of a batch must begin, if the runs are to share a process."""

    def __init__(self, parts: list[CodeType], source: str) -> None:
        names = _names_in(parts)
        imported = {
            name.split()[0].partition(".")[0]
            for source_module, listed in _IMPORT.findall(source)
            for name in (source_module or listed).split(",")
            if name.strip()
        }
        self.is_shareable = imported <= SHAREABLE_MODULES and names.isdisjoint(UNSHAREABLE_NAMES)
        modules = [__import__(name) for name in SHAREABLE_MODULES & names if self.is_shareable]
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
            seeding.seed()
        return True


def _names_in(codes: list[CodeType]) -> set[str]:
    names: set[str] = set()
    for code in codes:
        names.update(code.co_names)
        names |= _names_in([each for each in code.co_consts if isinstance(each, CodeType)])
    return names
