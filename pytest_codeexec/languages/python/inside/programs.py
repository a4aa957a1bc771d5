"""Runs a sample as a whole program, as `python solution.py` would."""

import atexit
import gc
import os
import sys
from _io import _IOBase
from collections.abc import Callable
from types import CodeType, ModuleType
from typing import Any, NoReturn

from pytest_codeexec.judging.records import SAMPLE_FILE
from pytest_codeexec.judging.showing import describe

from . import adjust, sample
from .channel import Channel, flush_output
from .errors import fail_test, line_in, stop_loading
from .protocol import Assignment

thread_errors: list[BaseException] = []


def note_thread_errors(threading: ModuleType) -> None:
    """Keep each exception that ends a thread, since it leaves the exit status at 0."""
    print_it = threading.excepthook

    def excepthook(details: Any) -> None:
        if not isinstance(details.exc_value, SystemExit):
            thread_errors.append(details.exc_value)
        print_it(details)

    threading.excepthook = excepthook  # type: ignore[attr-defined]


def run_main(assignment: Assignment, channel: Channel) -> NoReturn:
    """Run the program on the job's stdin."""
    parts = sample.compile_sample(assignment, channel)
    sample.watch_loops(assignment, channel.leave_endless)
    error = execute(parts, sample.module, assignment, shut_down)
    if isinstance(error, ModuleNotFoundError):
        stop_loading(channel, error)
    if error:
        fail_test(channel, error)
        flush_output()
        channel.flush()
        os._exit(1)
    if thread_errors:
        what = f"a thread raised {describe(thread_errors[0])}"
        channel.note("failed", "exception", what, line_in(SAMPLE_FILE, thread_errors[0]))
    channel.leave()


def execute(
    parts: list[CodeType], module: ModuleType, assignment: Assignment, wait: Callable[[], None]
) -> BaseException | None:
    """Run the program as `__main__` to its very end. Return the exception that ended it, if any."""
    names = vars(module)
    names["__name__"] = "__main__"
    given = len(names)
    sample.register(module)
    adjust.start_counting_frames(assignment.recursion_limit)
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
