"""Starts jobs from fork servers, feeds them, and ends every process that they made."""

import _socket
import fcntl
import os
import select
import signal
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from . import fork_client, fork_server, interpreter, job_process, limits, linux, procfs, wire
from .capture import CHANNEL, CHUNK, STDERR, STDOUT, Capture, captures
from .scheduling import Scheduling
from .scratch import Scratch
from .supervisor import Supervisor, require_room_to_fork
from .watch import TICK_S, Box, Usage
from .wire import Disturbance, Ending, Job, Setup

ROOMY_PIPE_BYTES = 4 * CHUNK
KILLED = "a sample was killed from outside"
OUT_OF_MEMORY = "the machine ran out of memory: lower --codeexec-memory or --codeexec-workers"


class Events:
    """Descriptors to wait for, and what to do when each is ready."""

    def __init__(self) -> None:
        self._poller = select.poll()
        self._handlers: dict[int, Callable[[], object]] = {}

    def on(self, fd: int, handler: Callable[[], object], event: int = select.POLLIN) -> None:
        self._handlers[fd] = handler
        self._poller.register(fd, event)

    def forget(self, fd: int) -> None:
        if self._handlers.pop(fd, None):
            self._poller.unregister(fd)

    def write(self, fd: int, data: bytes | memoryview) -> None:
        """Write to a descriptor that does not block: now what fits, and the rest when it does."""
        try:
            written = os.write(fd, data)
        except BlockingIOError:
            written = 0
        except ConnectionError:  # The job has gone, and we will hear how.
            written = len(data)
        if written < len(data):
            self.on(fd, partial(self.write, fd, memoryview(data)[written:]), select.POLLOUT)
        else:
            self.forget(fd)

    def handle(self, seconds: float) -> None:
        for fd, _ in self._poller.poll(seconds * 1000):
            if fd in self._handlers:
                self._handlers[fd]()


class ForkingLauncher:
    """The `Launcher` for Linux. It has one box, and a second once a job has a partner."""

    def __init__(
        self, setup: Setup, family_of: type[procfs.Family], requests: int, replies: int
    ) -> None:
        self._setup, self._family_of = setup, family_of
        self._requests, self._replies = requests, replies
        self._events = Events()
        self._events.on(requests, self._hear_stop)
        self._told_to_stop = False
        self._boxes: list[ForkingBox] = []
        self._in_use: list[ForkingBox] = []
        interpreter.write_commands(interpreter.commands_in(setup.folder))
        self.protections = self._add_box().protections

    def receive(self) -> Any:
        return wire.receive(self._requests)

    def start(self, job: Job, is_rerun: bool, as_server: bool = False) -> list[Box]:
        self._told_to_stop = False
        if job.partner and len(self._boxes) == 1:
            self._add_box()
        passed: list[list[int]] = [[]]
        if job.partner:
            (main_in, partner_out), (partner_in, main_out) = os.pipe(), os.pipe()
            passed = [[main_in, main_out], [partner_in, partner_out]]
            self._boxes[0].watch_for_hang_up(os.dup(partner_in))
        elif as_server:
            passed = [[self._boxes[0].open_stdin()]]
        self._in_use = self._boxes[: len(passed)]
        for box, capture, fds in zip(self._in_use, captures(job, as_server), passed, strict=True):
            box.launch(capture, fds, is_rerun, as_server)
        return [*self._in_use]

    def feed(self, request: bytes) -> None:
        self._boxes[0].feed(request)

    def wait(self, seconds: float) -> bool:
        self._events.handle(seconds)
        return self._told_to_stop

    def tidy(self) -> None:
        for box in self._in_use:
            box.tidy()

    def close(self) -> None:
        for box in self._boxes:
            box.close()
        with suppress(ChildProcessError):  # What a killed fork server has left to us.
            while True:
                procfs.Descendants(os.getpid()).kill()
                os.wait()

    def _add_box(self) -> fork_client.ForkClient:
        folder = os.path.join(self._setup.folder, f"box-{len(self._boxes)}")
        client = fork_client.connect(self._setup, folder, self._family_of)
        self._boxes.append(ForkingBox(self._setup, client, self._events))
        group = 0 if client.in_namespaces else client.pid
        wire.send(self._replies, (wire.NEW_BOX, (group, procfs.private_bytes(client.pid))))
        return client

    def _hear_stop(self) -> None:
        self.receive()
        self._told_to_stop = True


class ForkingBox:
    """A `Box` with a fork server, which keeps the next job's process ready."""

    capture: Capture

    def __init__(self, setup: Setup, client: fork_client.ForkClient, events: Events) -> None:
        self._setup, self._client, self._events = setup, client, events
        self.scratch = Scratch(client.scratch_path)
        self._supervisor = None
        if client.listener is not None:
            folder = None if client.in_namespaces else self.scratch.path
            self._supervisor = Supervisor(client.listener, client.pid, folder, setup)
        self._oom_kills = procfs.oom_kills()
        self._fork_ahead()

    def _fork_ahead(self) -> None:
        """Have the next job's process ready, and waiting for its settings."""
        self._stdin = linux.file_in_memory(b"stdin")  # A job may stat or map it.
        self._outputs, write_ends = zip(os.pipe(), os.pipe(), os.pipe(), strict=True)
        for fd in self._outputs:
            os.set_blocking(fd, False)
        self._launch, theirs = _socket.socketpair()
        self._launch.setblocking(False)
        self._client.fork([self._stdin, *write_ends, theirs.fileno()])
        theirs.close()
        # Holding the write ends spares us a wake-up for each one that the job closes.
        self._open = [self._stdin, *self._outputs, *write_ends]
        self._report = b""
        self._code: int | None = None
        self._to_partner: int | None = None
        self._scheduling = Scheduling(self._client.family)

    def watch_for_hang_up(self, to_partner: int) -> None:
        self._to_partner = to_partner
        self._open.append(to_partner)

    def open_stdin(self) -> int:
        """Give the job a pipe in place of a file. Return the end that it reads."""
        theirs, self._stdin = os.pipe()
        os.set_blocking(self._stdin, False)
        self._open.append(self._stdin)
        return theirs

    def launch(self, capture: Capture, fds: list[int], is_rerun: bool, as_server: bool) -> None:
        """Hand the waiting process its job, and `fds`, which are closed here."""
        self.capture, self._is_rerun = capture, is_rerun
        job = capture.job
        self.scratch.fill(job.files)
        if job.stdin and not as_server:
            wire.write_all(self._stdin, job.stdin)
            os.lseek(self._stdin, 0, os.SEEK_SET)
        message = wire.frame((as_server, job_process.settings_of(job)))
        if fds:
            with suppress(ConnectionError):
                message = message[self._launch.sendmsg([message], fork_server.rights(fds)) :]
            for fd in fds:
                os.close(fd)
        if message:
            self._events.write(self._launch.fileno(), message)
        # The channel is read only at each look and at the end, which saves a wake-up a record.
        for stream in (STDOUT, STDERR):
            self._events.on(self._outputs[stream], partial(self._read, stream))
        if capture.has_laps:
            with suppress(OSError):  # So that the job need not wait for us. Only a wish.
                fcntl.fcntl(self._outputs[CHANNEL], fcntl.F_SETPIPE_SZ, ROOMY_PIPE_BYTES)
        self._events.on(self._client.control.fileno(), self._hear_end)
        if self._supervisor:
            self._supervisor.may_have_killed = False
            self._events.on(self._supervisor.listener, self._supervise)

    def feed(self, request: bytes) -> None:
        if self._report and (self._code is not None or self._client.has_news()):
            raise Disturbance("a program that was kept alive has ended between two requests")
        self._events.write(self._stdin, request)

    def started_at(self) -> float | None:
        with suppress(BlockingIOError, ConnectionError):
            self._report += self._launch.recv(CHUNK)
        return job_process.read_start(self._report, self._code is not None)

    def has_ended(self) -> bool:
        return self._code is not None or self.capture.said_farewell

    def may_be_ending(self) -> bool:
        if self._to_partner is None:
            return False
        poller = select.poll()
        poller.register(self._to_partner, select.POLLHUP)
        return bool(poller.poll(0))

    def look(self, interval_s: float) -> Usage:
        self._read_channel()
        waited_s, ran_s = self._scheduling.look(interval_s)
        return Usage(self._broken_limit(), waited_s, ran_s)

    def _broken_limit(self) -> Ending | None:
        pids = self._scheduling.pids
        if len(self._scheduling.tasks) > limits.TASKS:
            return "processes"
        resident_bytes = procfs.resident_bytes(pids)
        if resident_bytes > limits.STACK_BYTES // 2:
            limits.restore_stack_limit(pids)
        most_bytes = self.capture.job.memory_mb * limits.MB
        if resident_bytes > most_bytes and procfs.proportional_bytes(pids) > most_bytes:
            return "memory"
        # With namespaces the folder is a file system of the right size.
        if not self._client.in_namespaces and self.scratch.overfull(
            procfs.unlinked_bytes(pids), lambda: procfs.written_bytes(pids)
        ):
            return "disk"
        return None

    def ask_for_stack(self) -> None:
        for pid in self._client.family.children()[:1]:
            with suppress(ProcessLookupError):
                os.kill(pid, job_process.STACK_SIGNAL)
                os.kill(pid, signal.SIGCONT)

    def finish(self, at_once: bool) -> int:
        if self._setup.few_processes and not self._supervisor:
            require_room_to_fork(self._setup.pids_cgroups)
        if at_once and self._code is None:
            self._reap()
        for fd in select.select(self._outputs, [], [], 0)[0]:
            self._drain(self._outputs.index(fd))
        return 0 if self.capture.said_farewell else self._code or 0

    def tidy(self) -> None:
        if self._code is None:
            self._reap(patience_s=TICK_S)
        self._events.forget(self._launch.fileno())
        self._launch.close()
        for fd in self._open:
            self._events.forget(fd)
            os.close(fd)
        self.scratch.wipe()
        self._fork_ahead()

    def close(self) -> None:
        self._client.close()

    def _read(self, stream: int) -> int:
        try:
            chunk = os.read(self._outputs[stream], CHUNK)
        except BlockingIOError:  # A job can open its own pipe through /proc, and read it first.
            return 0
        self.capture.add(stream, chunk)
        if len(chunk) > CHUNK // 2:  # The pipe may have been full.
            self._scheduling.needed_keeper = True
        return len(chunk)

    def _drain(self, stream: int) -> int:
        """Read all that a pipe can hold, and return how much there was."""
        total = count = self._read(stream)
        while count == CHUNK and total < limits.MB:
            count = self._read(stream)
            total += count
        return total

    def _read_channel(self) -> None:
        """Read what has come. If it comes so fast that the pipe may fill, keep up from now on."""
        fd = self._outputs[CHANNEL]
        if self._drain(CHANNEL) > fcntl.fcntl(fd, fcntl.F_GETPIPE_SZ) // 4:
            self._events.on(fd, partial(self._read, CHANNEL))

    def _supervise(self) -> None:
        assert self._supervisor
        self._supervisor.answer()
        self._scheduling.needed_keeper = True

    def _reap(self, patience_s: float = 0.0) -> None:
        self._events.forget(self._client.control.fileno())
        if self._supervisor:  # Asking for a call that `end_job` has answered would block.
            self._events.forget(self._supervisor.listener)
        self._code = self._client.end_job(patience_s, self._supervise)

    def _hear_end(self) -> None:
        """Learn how the job's first process has ended, and whether that was the host's doing."""
        try:
            self._reap()
        finally:
            self.started_at()  # Raises what the process reported before it gave up.
        if self._code and procfs.oom_kills() > self._oom_kills:
            raise Disturbance(OUT_OF_MEMORY)
        if self._code == -signal.SIGKILL and not self._has_killed_itself():
            raise Disturbance(KILLED)

    def _has_killed_itself(self) -> bool:
        """Whether to blame a SIGKILL on the job. One that could have sent it is spared once."""
        if not self._supervisor:
            return self._is_rerun
        # One with a partner can see that it is failing, so a rerun would be a second guess.
        return self._supervisor.may_have_killed and (
            self._is_rerun or bool(self.capture.job.partner)
        )
