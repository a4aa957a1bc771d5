"""The fork server: confined once, it forks a process for each job and reaps it.

It is a new interpreter that never reads a job's settings or output, so no job can find another's
data in the memory that it inherits.
"""

import _signal  # type: ignore[import-not-found]  # Without the slow enums of `signal`.
import _socket
import gc
import marshal
import os
import struct
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NoReturn

from . import interpreter, job_process, limits, linux, wire
from .job_process import Runner
from .walls import Walls
from .wire import LAUNCH_FD, Setup, WallRefused

JOB_FDS = LAUNCH_FD + 1
CONTROL_FD = JOB_FDS
RIGHTS_SPACE = _socket.CMSG_SPACE(JOB_FDS * 4)
MESSAGE_BYTES = 2**17
WAIT_ALL = 0x40000000  # __WALL: also children that were cloned without SIGCHLD.
READY, MOVED = "ready", "moved"


def rights(fds: list[int]) -> list[tuple[int, int, bytes]]:
    """Return the ancillary data with which `sendmsg` passes descriptors."""
    return [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, struct.pack(f"{len(fds)}i", *fds))]


def main() -> NoReturn:
    """Put up the walls, and then serve the keeper until it has gone."""
    control = _socket.socket(fileno=CONTROL_FD)
    fields, folder, in_namespaces = marshal.loads(control.recv(MESSAGE_BYTES))
    try:
        runner = _get_ready(control, Setup(*fields), folder, in_namespaces)
    except Exception as error:  # noqa: BLE001 - the keeper passes it on.
        control.send(marshal.dumps(wire.fault_message(error, "the sandbox would not start")))
        os._exit(1)
    _serve(control, runner, in_namespaces)


def _get_ready(
    control: _socket.socket, setup: Setup, folder: str, in_namespaces: bool
) -> Runner | None:
    with suppress(OSError):  # Where this is refused, the keeper finds orphans by their group.
        linux.prctl(linux.PR_SET_CHILD_SUBREAPER, 1)
    _die_with_parent()
    interpreter.drop_project_paths()
    runner = job_process.load_runner(setup.runner)
    walls = Walls(setup, folder, in_namespaces)
    protections = _or_refusal(walls.restrict_files)
    modules = job_process.settle(walls.folder, walls.commands, runner, setup.preload, protections)
    limits.lift_stack_limit()
    sys.stdout.flush()  # Or what an import has printed would be part of every job's output.
    uncached = [module.__file__ for module in modules if _lacks_bytecode(module)]
    scratch = os.open(walls.folder, os.O_RDONLY)  # In namespaces no path leads to it from outside.
    listeners = _or_refusal(walls.filter_calls)
    # Until the keeper has this, nobody answers the filter: a call such as `open` would hang.
    ready = marshal.dumps((READY, (protections, uncached)))
    control.sendmsg([ready], rights([scratch, *listeners]))
    return runner


def _or_refusal(put_up_wall: Callable[[], Any]) -> Any:
    try:
        return put_up_wall()
    except OSError as error:
        if error.errno in wire.SHORTAGES:
            raise
        raise WallRefused(str(error)) from None


def _lacks_bytecode(module: Any) -> bool:
    cached = module.__spec__ and module.__spec__.cached
    if not cached:
        return False
    return not os.path.exists(cached) or os.path.getmtime(cached) < os.path.getmtime(
        module.__file__
    )


def _serve(control: _socket.socket, runner: Runner | None, in_namespaces: bool) -> NoReturn:
    """Fork a job for each request. Each page that this touches is copied every time."""
    os.dup2(CONTROL_FD, LAUNCH_FD)
    launch = _socket.socket(fileno=LAUNCH_FD)  # Made once, for whatever socket has this number.
    os.closerange(CONTROL_FD + 1, limits.OPEN_FILES)
    os.closerange(0, JOB_FDS)
    gc.collect()
    gc.freeze()
    # With the lowest descriptors free, those that arrive are stdin, stdout, stderr and so on.
    while control.recvmsg(8, RIGHTS_SPACE)[0]:
        try:
            first = os.fork()
        except OSError as error:
            job_process.give_up(error, "cannot start a sample's process")
        if not first:
            try:
                _become_job(launch, runner, in_namespaces)
            finally:
                os._exit(1)
        os.closerange(0, JOB_FDS)
        pid = 0
        while pid != first:
            pid, status = os.waitpid(-1, WAIT_ALL)
        code = os.waitstatus_to_exitcode(status)
        try:
            os.waitpid(-1, WAIT_ALL | os.WNOHANG)
            control.send(marshal.dumps((code, False)))
            while True:
                os.waitpid(-1, WAIT_ALL)
        except ChildProcessError:
            control.send(marshal.dumps((code, True)))
    os._exit(0)


def _become_job(launch: _socket.socket, runner: Runner | None, in_namespaces: bool) -> NoReturn:
    os.close(CONTROL_FD)
    if not in_namespaces:
        os.setsid()  # Unless the filter holds us in the fork server's session.
        _die_with_parent()
    _signal.pthread_sigmask(_signal.SIG_SETMASK, ())
    # Any descriptors that come along take the next free numbers, which are those of a partner.
    length = launch.recvmsg(wire.LENGTH_BYTES, RIGHTS_SPACE)[0]
    as_server, settings = wire.receive(LAUNCH_FD, length)
    if as_server:
        os.dup2(JOB_FDS, 0)
        os.close(JOB_FDS)
    job_process.start(settings, runner)


def _die_with_parent() -> None:
    with suppress(OSError):  # AWS Lambda refuses it.
        linux.prctl(linux.PR_SET_PDEATHSIG, _signal.SIGKILL)
