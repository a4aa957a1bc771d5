"""A job's own process, forked or spawned: sets its limits and starts its work."""

import faulthandler
import os
import signal
import sys
import time
from importlib import import_module
from typing import Any, NoReturn, Protocol, cast

from . import interpreter, limits, wire
from .wire import Disturbance, Job, SandboxFault

if sys.platform == "win32":
    from . import windows

BOOT = os.path.join(os.path.dirname(__file__), "boot.py")
NO_EXEC = "the temporary folder does not let programs run: set TMPDIR to one that does"

STACK_SIGNAL = getattr(signal, "SIGPROF", signal.SIGTERM)
"""Ends a job that is out of time. A runner first writes its Python stack to the channel."""

_hidden: list[object] = []
"""Our own modules, kept alive but out of reach of a job's `import`."""


class Runner(Protocol):
    """A module that stays loaded in the fork server and serves the jobs with no `argv`."""

    def warm(self, preload: tuple[str, ...], protections: tuple[str, ...]) -> None:
        """Do what is the same for every job. Runs once, behind the walls."""

    def run(self, payload: Any, channel_fd: int, farewell: bytes) -> NoReturn:
        """Be the job. Writing `farewell` to the channel is a quicker way to exit with status 0."""


def load_runner(name: str) -> Runner | None:
    return cast(Runner, import_module(name)) if name else None


def settle(
    folder: str,
    commands: str,
    runner: Runner | None,
    preload: tuple[str, ...],
    protections: tuple[str, ...],
) -> list[Any]:
    """Put the process in the state in which every job starts. Return the modules that it hid."""
    os.chdir(folder)
    environment = interpreter.job_environment(folder, commands)
    os.environ.clear()
    os.environ.update(environment)
    os.umask(0o022)
    limits.limit_the_rest()
    if sys.platform != "win32":
        faulthandler.register(STACK_SIGNAL, wire.CHANNEL_FD, all_threads=True, chain=True)
    sys.dont_write_bytecode = True
    if runner:
        runner.warm(preload, protections)
    for name in [name for name in sys.modules if name.startswith("pytest_codeexec")]:
        _hidden.append(sys.modules.pop(name))
    return _hidden


def settings_of(job: Job) -> tuple[Any, ...]:
    """Return what the job's own process needs to know, for `start`."""
    return job.memory_mb + job.reserved_mb, job.argv, job.env, job.payload


def start(settings: tuple[Any, ...], runner: Runner | None) -> NoReturn:
    """Set the job's limits, report the time, and become the runner or the program."""
    memory_mb, argv, env, payload = settings
    try:
        limits.limit_memory(memory_mb)
        if argv:
            limits.limit_thread_stacks()
    except (OSError, ValueError) as error:
        give_up(error, "cannot set a sample's limits")
    os.write(wire.LAUNCH_FD, b"%d\n" % time.monotonic_ns())
    if runner and not argv:
        os.close(wire.LAUNCH_FD)
        runner.run(payload, wire.CHANNEL_FD, wire.FAREWELL)
    os.set_inheritable(wire.LAUNCH_FD, False)
    os.environ.update(env)
    try:
        _execute(argv)
    except OSError as error:
        # A program in the folder is the sample's own, and so are its flaws, but not a noexec mount.
        if not argv[0].startswith("./"):
            give_up(error, f"cannot start {argv[0]}")
        if isinstance(error, PermissionError):
            give_up(SandboxFault(NO_EXEC), "")
    os._exit(127)


def _execute(argv: tuple[str, ...]) -> NoReturn:
    if sys.platform == "win32":
        windows.execute(argv)
    else:
        for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(ignored_by_python, signal.SIG_DFL)
        os.execvp(argv[0], argv)


def give_up(error: Exception, doing: str) -> NoReturn:
    """Report a fault in a way that no sample can, since none ever holds this descriptor."""
    kind, text = wire.fault_message(error, doing)
    os.write(wire.LAUNCH_FD, f"{kind} {text}".encode(errors="replace"))
    os._exit(127)


def read_start(report: bytes, has_ended: bool) -> float | None:
    """Return the time that `start` reported, or raise the fault of `give_up`."""
    started_ns = None
    if report[:1].isdigit():
        started_ns, _, report = report.partition(b"\n")
    if report:
        kind, _, text = report.decode(errors="replace").partition(" ")
        raise wire.FAULTS[kind](text)
    if started_ns:
        return int(started_ns) / 1e9
    if has_ended:
        raise Disturbance("a sample's process ended before the sample began")
    return None


def main(settings_path: str, *inherited: str) -> NoReturn:
    """Be a spawned job. `inherited` has pairs: a descriptor to set up, and the keeper's handle."""
    places, handles = list(map(int, inherited[::2])), list(map(int, inherited[1::2]))
    if sys.platform == "win32":
        windows.end_descendants_with_us()
        handles = list(map(windows.descriptor_of, handles))
    _move_descriptors(handles, places)
    try:
        with open(settings_path, "rb") as file:
            commands, runner_name, preload, settings = wire.receive(file.fileno())
        interpreter.drop_project_paths()
        runner = load_runner(runner_name)
        settle(os.getcwd(), commands, runner, preload, ())
    except Exception as error:  # noqa: BLE001 - no sample has run yet.
        give_up(error, "a sample's interpreter did not start")
    start(settings, runner)


def _move_descriptors(fds: list[int], places: list[int]) -> None:
    spare = max(*fds, *places) + 1  # From here on, none is in the way of another.
    for offset, fd in enumerate(fds):
        os.dup2(fd, spare + offset)
        os.close(fd)
    for offset, place in enumerate(places):
        os.dup2(spare + offset, place)
        os.close(spare + offset)
