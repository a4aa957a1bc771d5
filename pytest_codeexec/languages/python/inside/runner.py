"""What the sandbox calls: `warm` once, and `run` in each job."""

import sys
import warnings
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from typing import Any, NoReturn

from . import adjust, batches, bridge, calls, denylist, forks, planning, programs, sample, testbed
from .channel import Channel
from .protocol import MODULE_NAME, TASK_FILE, Assignment

# Most samples import some of these, and each costs more to import than a sample does to run.
COMMON = (
    *("typing", "math", "re", "collections", "itertools", "functools", "operator", "string"),
    *("heapq", "bisect", "copy"),
)
WITH = {
    "unittest": ("unittest.mock", "tempfile"),
    "numpy": ("numpy.random",),
    "matplotlib": ("matplotlib.pyplot",),
}
# What the sandbox has loaded for itself, and `random`, which must be imported anew.
UNLOADED = ("ctypes", "ctypes._endian", "_ctypes", "_socket", "random")

MODES: dict[str, Callable[[Assignment, Channel], NoReturn]] = {
    "plan": planning.run_planning,
    "main": programs.run_main,
    "shared": batches.run_shared,
    "forked": batches.run_forked,
    "calls": calls.run_calls,
    "literals": calls.run_literals,
    "open": testbed.run_open,
    "sealed": testbed.run_sealed,
    "serve": bridge.serve,
}


def warm(preload: tuple[str, ...], protections: tuple[str, ...]) -> None:
    """Do what is the same for every job. An entry of `preload` is a package, or a prelude."""
    for name in UNLOADED:
        sys.modules.pop(name, None)
    warnings.simplefilter("ignore", SyntaxWarning)
    forks.import_without_hook("random")
    if "threading" in preload:
        forks.import_without_hook("threading")
        programs.note_thread_errors(sys.modules["threading"])
    denylist.install()
    sys.meta_path.insert(0, adjust.Adjuster(protections))
    packages = [entry for entry in preload if entry.isidentifier()]
    _import_packages(packages)
    sys.argv[:] = [f"{MODULE_NAME}.py"]
    adjust.lift_digit_limit()
    adjust.hide_runner_frames()
    adjust.forgive_stack_requests()
    for prelude in set(preload).difference(packages):
        exec(compile(prelude, TASK_FILE, "exec"), sample.names)
    adjust.seed_random()


def _import_packages(packages: list[str]) -> None:
    companions = [name for package in packages for name in WITH.get(package, ())]
    for name in (*COMMON, *packages, *companions):
        with suppress(Exception):  # A sample that needs it will fail with the reason.
            import_module(name)
    if "unittest" in sys.modules:
        testbed.RUNNERS["unittest"] = import_module(".suites", __package__).run_unittest
    if "pytest" in sys.modules:
        testbed.RUNNERS["pytest"] = import_module(".pytest_suites", __package__).run_pytest


def run(payload: tuple[Any, ...], channel_fd: int, farewell: bytes) -> NoReturn:
    """Be the job that this `Assignment` describes."""
    assignment = Assignment(*payload)
    forks.are_the_samples = assignment.mode != "forked"
    denylist.allowed = set(assignment.allowed)
    MODES[assignment.mode](assignment, Channel(channel_fd, assignment.key, farewell))
