"""Says what an exception comes to."""

import errno
from collections.abc import Iterator
from types import FrameType
from typing import NamedTuple, NoReturn

from pytest_codeexec.judging.records import SAMPLE_FILE
from pytest_codeexec.judging.showing import describe

from . import denylist
from .channel import Channel

FATAL = ("denied_import", "early_exit", "memory", "disk_limit")
"""These end the sample, and not only one test."""
CROSSED = "<from the sample>"
"""The attribute in which an exception that came from the sample's process keeps its `Trouble`."""


class Trouble(NamedTuple):
    """An exception as a verdict's reason and detail."""

    reason: str
    what: str
    line: int | None
    """The sample's innermost line that the exception passed through."""


def trouble(error: BaseException) -> Trouble:
    crossed: Trouble | None = vars(error).get(CROSSED)
    if crossed:
        return crossed
    line = line_in(SAMPLE_FILE, error)
    if isinstance(error, MemoryError):
        error.__traceback__ = None  # Its frames hold the memory that we need to report.
    return Trouble(_reason(error), describe(error), line)


def _reason(error: BaseException) -> str:
    if isinstance(error, denylist.Denied):
        return "denied_import"
    if isinstance(error, ModuleNotFoundError):
        return "missing_module"
    if isinstance(error, SystemExit):
        return "early_exit"
    if isinstance(error, MemoryError):
        return "memory"
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EFBIG):
        return "disk_limit"
    return "exception"


def stop_loading(channel: Channel, error: BaseException) -> NoReturn:
    reason, what, line = trouble(error)
    channel.leave("stop", "load_error" if reason == "exception" else reason, what, line)


def fail_test(channel: Channel, error: BaseException, test: str = "") -> None:
    """Note that a test raised, or end the job if that is more than one test's failure."""
    reason, what, line = trouble(error)
    if reason in FATAL:
        channel.leave("stop", reason, what, line)
    channel.note("failed", reason, f"{test}: raised {what}" if test else f"raised {what}", line)


def came_from_sample(error: BaseException) -> bool:
    """Whether it passed through code that is neither a library's, the task's nor the runner's."""
    if CROSSED in vars(error):
        return True
    return any(
        not (is_ours(frame) or denylist.is_trusted(frame.f_code.co_filename))
        for frame, _ in _frames(error)
    )


def is_ours(frame: FrameType) -> bool:
    return frame.f_globals.get("__package__") == __package__


def line_in(filename: str, error: BaseException) -> int | None:
    """Return the innermost line of that file which the exception passed through."""
    lines = [line for frame, line in _frames(error) if frame.f_code.co_filename == filename]
    if not lines:
        return None
    return lines[-1] or None


def _frames(error: BaseException) -> Iterator[tuple[FrameType, int]]:
    trace = error.__traceback__
    while trace:
        yield trace.tb_frame, trace.tb_lineno
        trace = trace.tb_next
