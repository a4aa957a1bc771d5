"""Compiles and loads the sample."""

import builtins
import linecache
import sys
from collections.abc import Callable
from types import CodeType, ModuleType
from typing import Any

from pytest_codeexec.judging.records import SAMPLE_FILE
from pytest_codeexec.judging.showing import describe

from . import adjust, endless
from .channel import Channel
from .endless.proof import Proof
from .errors import stop_loading
from .protocol import MODULE_NAME, MODULE_NAMES, TASK_FILE, Assignment

module = ModuleType(MODULE_NAME)
"""Where the sample and the tests run. The warm interpreter puts the format's prelude in it."""
names: dict[str, Any] = vars(module)
names.update(__builtins__=builtins, __file__=f"{MODULE_NAME}.py")


def register(module: ModuleType) -> None:
    for name in MODULE_NAMES:
        sys.modules[name] = module


def compile_sample(assignment: Assignment, channel: Channel) -> list[CodeType]:
    """Compile the task's header and the sample. Ends the job at a syntax error."""
    parts = []
    if assignment.header:
        try:
            parts.append(compile(assignment.header, TASK_FILE, "exec", dont_inherit=True))
        except SyntaxError as error:
            channel.leave("fault", f"the task's header is not valid Python: {error}")
    try:
        parts.append(compile(assignment.source, SAMPLE_FILE, "exec", dont_inherit=True))
    except SyntaxError as error:
        where = f" at line {error.lineno}" if error.lineno else ""
        detail = f"{type(error).__name__}: {error.msg}{where}"
        channel.leave("stop", "invalid_syntax", detail, error.lineno or None)
    except (ValueError, RecursionError, MemoryError, OverflowError) as error:
        channel.leave("stop", "invalid_syntax", describe(error), None)
    channel.send("started")
    return parts


def load(assignment: Assignment, channel: Channel) -> None:
    """Run the sample as a module, whose main guard stays shut. Ends the job if it raises."""
    parts = compile_sample(assignment, channel)
    register(module)
    if "getsource" in assignment.source:
        show_source(assignment.source)
    adjust.start_counting_frames(assignment.recursion_limit)
    try:
        for code in parts:
            exec(code, names)
    except BaseException as error:  # noqa: BLE001 - any of them is the verdict.
        stop_loading(channel, error)


def watch_loops(assignment: Assignment, report: Callable[[Proof], object]) -> None:
    """Have `report` called as soon as a loop of the sample is proved endless."""
    if endless.may_prove(assignment.source):
        endless.Watcher(assignment.source, SAMPLE_FILE, assignment.time_s, report).start()


def show_source(source: str) -> None:
    """Let `inspect` find the sample. It looks for a function and a class under different names."""
    lines = [f"{line}\n" for line in source.replace("\r\n", "\n").split("\n")]
    for name in (SAMPLE_FILE, names["__file__"]):
        linecache.cache[name] = (len(source), None, lines, name)
