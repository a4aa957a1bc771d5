"""Starts a new interpreter for each job, where there is no safe fork.

It uses only what every platform has: files, pipes and threads.
"""

import os
import queue
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from . import interpreter, job_process, wire
from .capture import CHANNEL, CHUNK, STDERR, STDOUT, Capture, captures
from .scratch import Scratch
from .watch import GRACE_S, Box, Usage
from .wire import Disturbance, Job, Setup

LAUNCH = -1
"""Beside the streams of a capture, the one on which a job reports its start."""
QUEUED_CHUNKS = 64

Events = queue.Queue[Callable[[], object]]
"""What the threads that wait on pipes have for the keeper's own thread to do."""


def _in_background(work: Callable[..., object], *arguments: object) -> None:
    threading.Thread(target=work, args=arguments, daemon=True).start()


class SpawningLauncher:
    """The `Launcher` for any platform. Its boxes have no walls."""

    protections: tuple[str, ...] = ()

    def __init__(self, setup: Setup, requests: int) -> None:
        self._setup = setup
        self._events: Events = queue.Queue(QUEUED_CHUNKS)
        self._messages: list[Any] = []
        self._scratches = []
        for name in ("box-0", "box-1"):
            os.mkdir(os.path.join(setup.folder, name))
            self._scratches.append(Scratch(os.path.join(setup.folder, name)))
        self._boxes: list[SpawningBox] = []
        interpreter.write_commands(interpreter.commands_in(setup.folder))
        _in_background(self._listen, requests)

    def receive(self) -> Any:
        while not self._messages:
            self._events.get()()
        message = self._messages.pop(0)
        if message is None:
            raise EOFError
        return message

    def start(self, job: Job, is_rerun: bool, as_server: bool = False) -> list[Box]:
        passed: list[dict[int, int]] = [{}]
        if job.partner:
            (main_in, partner_out), (partner_in, main_out) = os.pipe(), os.pipe()
            passed = [
                {wire.PARTNER_IN_FD: main_in, wire.PARTNER_OUT_FD: main_out},
                {wire.PARTNER_IN_FD: partner_in, wire.PARTNER_OUT_FD: partner_out},
            ]
        for capture, scratch, fds in zip(
            captures(job, as_server), self._scratches, passed, strict=False
        ):
            box = SpawningBox(capture, scratch, self._events, is_rerun)
            box.launch(self._setup, fds, as_server)
            self._boxes.append(box)
        return [*self._boxes]

    def feed(self, request: bytes) -> None:
        self._boxes[0].feed(request)

    def wait(self, seconds: float) -> bool:
        with suppress(queue.Empty):
            self._events.get(timeout=seconds)()
        return bool(self._messages and self.receive())

    def tidy(self) -> None:
        for box in self._boxes:
            box.scratch.wipe()
        self._boxes.clear()

    def close(self) -> None:
        for box in self._boxes:
            box.kill()

    def _listen(self, requests: int) -> None:
        with suppress(EOFError):
            while True:
                self._events.put(partial(self._messages.append, wire.receive(requests)))
        self._events.put(partial(self._messages.append, None))


class SpawningBox:
    """A `Box` with one new interpreter, and a thread for each of its pipes."""

    def __init__(self, capture: Capture, scratch: Scratch, events: Events, is_rerun: bool) -> None:
        self.capture, self.scratch = capture, scratch
        self._events, self._is_rerun = events, is_rerun
        self._report = b""
        self._open_streams = {STDOUT, STDERR, CHANNEL, LAUNCH}
        self._code: int | None = None
        self._was_killed = False

    def launch(self, setup: Setup, fds: dict[int, int], as_server: bool) -> None:
        """Start the job's process, with `fds` by their numbers there. They are closed here."""
        job, path = self.capture.job, self.scratch.path
        self.scratch.fill(job.files)
        commands = interpreter.commands_in(setup.folder)
        with open(f"{path}.settings", "wb") as file:
            settings = job_process.settings_of(job)
            file.write(wire.frame((commands, setup.runner, setup.preload, settings)))
        pipes = {stream: os.pipe() for stream in self._open_streams}
        fds = fds | {wire.CHANNEL_FD: pipes[CHANNEL][1], wire.LAUNCH_FD: pipes[LAUNCH][1]}
        handles, inheritance = _inheritance(list(fds.values()))
        inherited = [str(number) for pair in zip(fds, handles, strict=True) for number in pair]
        with open(f"{path}.stdin", "w+b") as stdin:
            stdin.write(job.stdin)
            stdin.seek(0)
            self._process = subprocess.Popen(
                [sys.executable, job_process.BOOT, "job_process", f"{path}.settings", *inherited],
                stdin=subprocess.PIPE if as_server else stdin,
                stdout=pipes[STDOUT][1],
                stderr=pipes[STDERR][1],
                cwd=path,
                start_new_session=True,
                **inheritance,
            )
        for fd in (*fds.values(), pipes[STDOUT][1], pipes[STDERR][1]):
            os.close(fd)
        for stream, (fd, _) in pipes.items():
            _in_background(self._drain, stream, fd)
        _in_background(self._await_exit)

    def feed(self, request: bytes) -> None:
        if self._report and self._code is not None:
            raise Disturbance("a program that was kept alive has ended between two requests")
        _in_background(self._write, request)

    def started_at(self) -> float | None:
        return job_process.read_start(self._report, has_ended=False)

    def has_ended(self) -> bool:
        return self._code is not None

    def may_be_ending(self) -> bool:
        return True

    def look(self, interval_s: float) -> Usage:
        return Usage("disk" if self.scratch.overfull() else None)

    def ask_for_stack(self) -> None:
        self._process.send_signal(job_process.STACK_SIGNAL)

    def finish(self, at_once: bool) -> int:
        self.kill()
        with suppress(queue.Empty):  # A process that has left the group may hold a pipe open.
            while self._open_streams and not self.capture.overflowed:
                self._events.get(timeout=GRACE_S)()
        job_process.read_start(self._report, has_ended=not self._was_killed)
        return self._process.returncode

    def kill(self) -> None:
        self._was_killed = self._was_killed or self._code is None
        self._kill_group()
        self._process.kill()
        self._process.wait()

    def _kill_group(self) -> None:
        if sys.platform != "win32":
            with suppress(OSError):
                os.killpg(self._process.pid, signal.SIGKILL)

    def _write(self, request: bytes) -> None:
        assert self._process.stdin
        with suppress(OSError):  # The job has gone, and we will hear how.
            wire.write_all(self._process.stdin.fileno(), request)

    def _drain(self, stream: int, fd: int) -> None:
        while chunk := os.read(fd, CHUNK):
            self._events.put(partial(self._add, stream, chunk))
        os.close(fd)
        self._events.put(partial(self._open_streams.remove, stream))

    def _add(self, stream: int, chunk: bytes) -> None:
        if stream == LAUNCH:
            self._report += chunk
        else:
            self.capture.add(stream, chunk)

    def _await_exit(self) -> None:
        self._events.put(partial(self._hear_end, self._process.wait()))

    def _hear_end(self, code: int) -> None:
        if self._was_killed:
            return
        self._code = code
        self._kill_group()
        # A job that dies so twice has done it itself.
        if sys.platform != "win32" and code == -signal.SIGKILL and not self._is_rerun:
            raise Disturbance("a sample was killed from outside")


def _inheritance(fds: list[int]) -> tuple[list[int], dict[str, Any]]:
    """Return the numbers under which a child finds `fds`, and Popen's options to pass them."""
    if sys.platform == "win32":
        import msvcrt

        handles = [msvcrt.get_osfhandle(fd) for fd in fds]
        for handle in handles:
            os.set_handle_inheritable(handle, True)
        startup = subprocess.STARTUPINFO(lpAttributeList={"handle_list": handles})
        return handles, {"startupinfo": startup}
    else:  # noqa: RET505 - mypy reads only one branch.
        return fds, {"pass_fds": fds}
