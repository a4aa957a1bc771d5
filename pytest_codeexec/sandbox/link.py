"""The caller's end of one keeper process."""

import os
import shutil
import signal
import site
import subprocess
import sys
import tempfile
import threading
import weakref
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, Literal, NamedTuple

from pytest_codeexec.errors import HarnessFault
from pytest_codeexec.sandbox.inside import wire
from pytest_codeexec.sandbox.inside.wire import Greeting, Job, Outcome, Setup

Confinement = Literal["kernel", "seccomp", "process"]
"""`seccomp` is `process` plus the system call filter, with the keeper guarding the files."""

Watcher = Callable[[bytes], bool]
"""Is given the channel's bytes as they come, and returns False to stop the job."""

BOOT = Path(__file__).with_name("inside") / "boot.py"
# What some interpreters need in order to start. The keeper drops them before any job.
STARTUP_VARIABLES = ("LD_LIBRARY_PATH", "SYSTEMROOT")
KEEPER_BYTES = 6 * 2**20


class Profile(NamedTuple):
    """What a box holds. Jobs with equal profiles share keepers."""

    runner: str = ""
    """The dotted name of the module, in this package, that serves jobs with no `argv`."""
    preload: tuple[str, ...] = ()
    """What the runner is to import once."""
    readable: tuple[str, ...] = ()
    """Paths that jobs may read besides the interpreter, this package and the system's programs."""


class KeeperLost(HarnessFault):
    """The keeper has died or was disturbed. Another one may well succeed."""


class Link:
    """One keeper, which runs one job at a time and ends when its stdin closes."""

    def __init__(self, python: str, setup: Setup) -> None:
        self.memory_bytes = KEEPER_BYTES
        """What the keeper and its fork servers hold while they are idle."""
        self._groups: list[int] = []
        """The process groups of jobs that would outlive a killed keeper."""
        self._owner = os.getpid()
        self._sending = threading.Lock()
        with _starting:
            complaints = self._start(python)
        try:
            with complaints:
                self._await_hello(python, complaints)
                self._send(tuple(setup._replace(folder=self._folder)))
                self.greeting = Greeting(*self._receive()[1])
        except BaseException:
            self.close()
            raise

    def _start(self, python: str) -> IO[bytes]:
        """Return the keeper's stderr."""
        try:
            self._folder = os.path.realpath(tempfile.mkdtemp(prefix="codeexec-"))
        except OSError as error:
            raise HarnessFault(f"cannot make a scratch folder: {error}") from None
        try:
            self._process = subprocess.Popen(
                [python, str(BOOT), "keeper", self._folder],
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                cwd=self._folder,
                env=_environment(),
                start_new_session=True,  # Ctrl-C is for the caller, which then closes the link.
            )
        except OSError as error:
            os.rmdir(self._folder)
            fault = KeeperLost if error.errno in wire.SHORTAGES else HarnessFault
            raise fault(f"cannot start {python}: {error.strerror}") from None
        assert self._process.stdin
        assert self._process.stdout
        assert self._process.stderr
        self._requests, self._replies = self._process.stdin, self._process.stdout
        _links.add(self)
        return self._process.stderr

    def _await_hello(self, python: str, complaints: IO[bytes]) -> None:
        over, is_late = threading.Event(), threading.Event()

        def kill_if_late() -> None:
            for _ in range(wire.STARTUP_S):  # In steps, so that a frozen run does not use it up.
                if over.wait(1):
                    return
            is_late.set()
            self._kill()

        try:
            threading.Thread(target=kill_if_late, daemon=True).start()
        except RuntimeError as error:
            raise KeeperLost(f"cannot start {python}: {error}") from None
        try:
            if any(line.endswith(wire.HELLO) for line in self._replies):
                return
            said = complaints.read().decode(errors="replace").strip()[-500:]
            code = self._process.wait()
        finally:
            over.set()
        if is_late.is_set():
            raise HarnessFault(f"{python} did not start within {wire.STARTUP_S} s")
        fault = KeeperLost if code < 0 else HarnessFault
        raise fault(f"{python} did not start as Python 3.10+: {said}")

    def run(self, job: Job, is_rerun: bool, watcher: Watcher | None = None) -> Outcome:
        """Have the keeper run a job. `is_rerun` says that the host disturbed an earlier try."""
        self._send((wire.RUN, wire.flatten(job), is_rerun, watcher is not None))
        kind, body = self._receive()
        while kind == wire.PARTIAL:
            if watcher and not watcher(body):
                self._send((wire.STOP,))
                watcher = None
            kind, body = self._receive()
        outcome: Outcome = wire.rebuild(Outcome, body)
        if watcher:
            watcher((outcome.partner or outcome).channel)
        return outcome

    def ask(self, server: Job, is_rerun: bool, request: bytes) -> Outcome:
        self._send((wire.ASK, wire.flatten(server), is_rerun, request))
        outcome: Outcome = wire.rebuild(Outcome, self._receive()[1])
        return outcome

    def hang_up(self) -> None:
        """Make the keeper end its job and leave. Any thread may call this."""
        with self._sending:  # Or the rest of a request could go to a reused descriptor.
            self._requests.close()

    def close(self) -> None:
        """End the keeper, and wait until its processes and folder are gone."""
        if self._owner != os.getpid():
            return  # The keeper and its folder still serve the process that this one is a fork of.
        self.hang_up()
        self._replies.close()
        try:
            self._process.wait(timeout=10)
        except subprocess.TimeoutExpired:
            self._kill()
            self._process.wait()
        shutil.rmtree(self._folder, ignore_errors=True)  # Only a killed keeper leaves it.

    def disown(self) -> None:
        """Let go of the keeper in a fork of the caller, which must not keep it alive."""
        self._sending = threading.Lock()
        self._requests.close()
        self._replies.close()
        self._process.returncode = 0  # Not this process's child to wait for.

    def _kill(self) -> None:
        if sys.platform != "win32":  # The interpreter may be the child of a wrapper script.
            with suppress(OSError):
                os.killpg(self._process.pid, signal.SIGKILL)
        self._process.kill()

    def _send(self, message: object) -> None:
        try:
            with self._sending:
                wire.send(self._requests.fileno(), message)
        except (OSError, ValueError):  # ValueError: another thread has hung up.
            raise KeeperLost("the sandbox's processes died") from None

    def _receive(self) -> tuple[str, Any]:
        try:
            kind, body = wire.receive(self._replies.fileno())
        except EOFError:
            for group in self._groups:  # Nobody else is left to end what the job started.
                with suppress(OSError):
                    os.killpg(group, signal.SIGKILL)
            raise KeeperLost("the sandbox's processes died") from None
        if kind == wire.NEW_BOX:
            group, memory_bytes = body
            if group:
                self._groups.append(group)
            self.memory_bytes += memory_bytes
            return self._receive()
        if kind == wire.Disturbance.__name__:
            raise KeeperLost(body)
        if kind in wire.FAULTS:
            raise HarnessFault(body)
        return kind, body


def _environment() -> dict[str, str]:
    return {
        **{name: os.environ[name] for name in STARTUP_VARIABLES if name in os.environ},
        "PYTHONUSERBASE": site.getuserbase(),
        "LD_BIND_NOW": "1",  # Or every fork would look up the same C functions again.
        "PYTHONHASHSEED": "0",
        "PYTHONUTF8": "1",
        "LANG": "C.UTF-8",
    }


_links: weakref.WeakSet[Link] = weakref.WeakSet()
# A fork in the midst of a start would hold pipes that are not yet in `_links`, and the start would
# wait for that process to end. One start at a time also needs few descriptors.
_starting = threading.RLock()


def _disown_all() -> None:
    _starting.release()
    for link in list(_links):
        link.disown()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_starting.acquire, after_in_parent=_starting.release, after_in_child=_disown_all
    )
