"""The keeper's end of a fork server: starts it in a new box, and has it fork and end jobs."""

import _signal  # type: ignore[import-not-found]  # Without the slow enums of `signal`.
import _socket
import marshal
import os
import select
import signal
import struct
import sys
from collections.abc import Callable
from contextlib import suppress
from importlib.machinery import SourceFileLoader
from typing import Any, NoReturn

from . import fork_server, job_process, landlock, linux, namespaces, procfs, walls, wire
from .fork_server import CONTROL_FD, JOB_FDS, MESSAGE_BYTES, RIGHTS_SPACE
from .wire import WAY_OUT, Disturbance, SandboxFault, Setup, WallRefused

# These have handlers, which are meant for the jobs.
HANDLED = (signal.SIGINT, signal.SIGVTALRM, job_process.STACK_SIGNAL)
SWEEP_S = 0.01


def connect(setup: Setup, folder: str, family_of: type[procfs.Family]) -> "ForkClient":
    """Start a fork server for `folder`, behind the best walls that this host offers."""
    os.mkdir(folder, 0o700)
    try:
        return ForkClient(setup, folder, family_of, in_namespaces=setup.confinement == "kernel")
    except WallRefused as refusal:
        if setup.confinement != "kernel":
            raise SandboxFault(f"the sandbox would not start: {refusal}. {WAY_OUT}") from None
        first_refusal = str(refusal)
    landlock.pin_proc_files()  # Here in the keeper, which holds them for as long as it lives.
    try:
        return ForkClient(setup, folder, family_of, in_namespaces=False)
    except WallRefused as refusal:
        raise SandboxFault(
            "kernel isolation needs user namespaces or Landlock, and this host refuses both "
            f"({first_refusal}; {refusal}). {WAY_OUT}"
        ) from None


class ForkClient:
    """Starts one fork server and talks to it. WallRefused if the host denies it its walls."""

    def __init__(
        self, setup: Setup, folder: str, family_of: type[procfs.Family], in_namespaces: bool
    ) -> None:
        self.in_namespaces = in_namespaces
        self.control, theirs = _socket.socketpair(_socket.AF_UNIX, _socket.SOCK_SEQPACKET)
        self._complaints, their_output = os.pipe()
        self.pid = os.fork()
        if not self.pid:
            _become_fork_server(theirs.fileno(), their_output, setup, folder, in_namespaces)
        theirs.close()
        os.close(their_output)
        self.family = family_of(self.pid)
        try:
            if in_namespaces:
                go_between, self.pid = self.pid, self._await_message()[0]
                self.family = family_of(self.pid)
                os.waitpid(go_between, 0)  # Only now are we the parent with which it must die.
            with suppress(ConnectionError):
                self.control.send(marshal.dumps((tuple(setup), folder, in_namespaces)))
            (self.protections, uncached), (scratch, *listeners) = self._await_message()
        except BaseException:
            self.close()
            raise
        finally:
            os.close(self._complaints)
        self.scratch_path = f"/proc/self/fd/{scratch}" if in_namespaces else folder
        self.listener = listeners[0] if listeners else None
        for path in uncached:  # Behind its walls, a fork server cannot save what it compiles.
            if os.access(os.path.dirname(path), os.W_OK):
                SourceFileLoader("ours", path).get_code("ours")

    def _await_message(self) -> tuple[Any, list[int]]:
        """Return what a starting fork server says next, with the descriptors that it passes."""
        said, waits = b"", 0
        poller = select.poll()
        poller.register(self.control, select.POLLIN)
        poller.register(self._complaints, select.POLLIN)
        while waits < wire.STARTUP_S:  # In steps, so that a frozen run does not use it up.
            ready = dict(poller.poll(1000))
            if ready.get(self._complaints, 0) & select.POLLIN:
                said = (said + os.read(self._complaints, 65536))[-500:]
            elif self.control.fileno() in ready:
                break
            elif ready:
                poller.unregister(self._complaints)
            else:
                waits += 1
        else:
            raise SandboxFault(f"the samples' interpreter did not start within {wire.STARTUP_S} s")
        try:
            message, rights, _, _ = self.control.recvmsg(MESSAGE_BYTES, RIGHTS_SPACE)
        except ConnectionResetError:  # It left ours unread. Its last words come after this error.
            message, rights, _, _ = self.control.recvmsg(MESSAGE_BYTES, RIGHTS_SPACE)
        if not message:
            raise Disturbance(
                f"the fork server died as it started: {said.decode(errors='replace')}"
            )
        kind, body = marshal.loads(message)
        if kind in wire.FAULTS:
            raise wire.FAULTS[kind](body)
        return body, [fd for _, _, data in rights for (fd,) in struct.iter_unpack("i", data)]

    def fork(self, fds: list[int]) -> None:
        self.control.sendmsg([b"fork"], fork_server.rights(fds))

    def has_news(self) -> bool:
        return bool(select.select([self.control], [], [], 0)[0])

    def end_job(self, patience_s: float, supervise: Callable[[], None]) -> int:
        """Kill and reap whatever is left of the job. Return its first process's exit code."""
        control = self.control.fileno()
        watched = [control] if self.listener is None else [control, self.listener]
        while True:
            while control not in (ready := select.select(watched, [], [], patience_s)[0]):
                if ready:  # The fork server may still be asking whether it may fork this job.
                    supervise()
                self._sweep()
                patience_s = SWEEP_S
            news = self.control.recv(64)
            if not news:
                raise EOFError
            code, has_no_children = marshal.loads(news)
            if has_no_children:
                while self.family.has_orphans and self._sweep():
                    pass
                return int(code)
            patience_s = 0.0

    def _sweep(self) -> bool:
        """Return whether there was anything to kill."""
        # Stopping the group is atomic, so no process can fork faster than we find it.
        os.killpg(self.pid, signal.SIGSTOP)
        found = self.family.kill()
        os.kill(self.pid, signal.SIGCONT)
        return found

    def close(self) -> None:
        with suppress(ProcessLookupError):
            self._sweep()
        with suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGKILL)
        os.kill(self.pid, signal.SIGKILL)  # It may have no group of its own yet.
        os.waitpid(self.pid, 0)
        self.control.close()


def _become_fork_server(
    control: int, output: int, setup: Setup, folder: str, in_namespaces: bool
) -> NoReturn:
    """Execute a new interpreter, which has none of the keeper's memory.

    In namespaces there is a second reason: until then /proc/self/exe leads to the host's own,
    writable mount of the interpreter.
    """
    try:
        os.dup2(output, 0)  # Out of the way, should it have the number that `control` gets.
        os.dup2(control, CONTROL_FD)
        os.set_inheritable(CONTROL_FD, True)
        for fd in range(1, JOB_FDS):
            os.dup2(0, fd)
        os.closerange(CONTROL_FD + 1, 256)
        _reset_signals()
        try:
            if in_namespaces:
                _move_into_namespaces(setup, folder)
            os.setsid()
            os.execv(sys.executable, [sys.executable, job_process.BOOT, "fork_server"])
        except OSError as error:
            doing = "namespaces" if in_namespaces else sys.executable
            os.write(CONTROL_FD, marshal.dumps(wire.fault_message(error, doing, WallRefused)))
    finally:
        os._exit(1)


def _move_into_namespaces(setup: Setup, folder: str) -> None:
    readable = walls.readable_paths(setup)
    namespaces.enter()
    told, tell = os.pipe()
    first = os.fork()  # Only a child of ours can be the first process in the new namespace.
    if first:
        os.write(CONTROL_FD, marshal.dumps((fork_server.MOVED, first)))
        os._exit(0)
    os.close(tell)
    os.read(told, 1)  # The keeper must hear from our parent first.
    namespaces.build(folder, readable)
    linux.drop_capabilities()


def _reset_signals() -> None:
    """Undo what was ignored or blocked, which is inherited all the way from the user's shell."""
    for number in _signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}:
        _signal.signal(number, _signal.SIG_DFL)
    _signal.pthread_sigmask(signal.SIG_SETMASK, HANDLED)
