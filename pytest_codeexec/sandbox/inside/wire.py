"""The records and messages that the sandbox's processes exchange."""

import errno
import marshal
import os
from typing import Any, Literal, NamedTuple

# From the caller.
RUN, ASK, STOP = "run", "ask", "stop"
# From the keeper.
ANSWER, PARTIAL, NEW_BOX = "answer", "partial", "new box"

HELLO = b"codeexec keeper\n"
"""Parts the replies from whatever a wrapper script or a .pth file has printed."""

CHANNEL_FD = 3
"""A job's way to report, apart from its stdout and stderr."""
LAUNCH_FD = 4
PARTNER_IN_FD, PARTNER_OUT_FD = 5, 6

LAP = b"\x1e"
"""On the channel, ends one of `Job.laps_s`."""

FAREWELL = b"\0farewell\0\n"
"""Ends the channel of a runner that is done, so that nobody waits while its memory is freed."""

STARTUP_S = 120
"""How long an interpreter may take to start, with its imports."""

MARSHAL_VERSION = 4  # Read alike by every Python that we run on.
LENGTH_BYTES = 8

Ending = Literal[
    "exit", "signal", "time", "output", "memory", "processes", "disk", "stopped", "reply"
]


class Setup(NamedTuple):
    """What the caller tells a new keeper."""

    confinement: str
    forks: bool
    few_processes: bool
    """The host's limit on processes is near enough for jobs to reach it."""
    pids_cgroups: tuple[str, ...]
    """The folders of the cgroups that limit the number of processes."""
    folder: str
    runner: str
    preload: tuple[str, ...]
    readable: tuple[str, ...]


class Greeting(NamedTuple):
    """What a new keeper answers."""

    protections: tuple[str, ...]
    interpreter: tuple[str, ...]
    """Its version and its installed packages."""


class Job(NamedTuple):
    """One process: the program `argv`, or else the profile's runner, given `payload`."""

    time_s: float
    memory_mb: int
    argv: tuple[str, ...] = ()
    payload: object = None
    stdin: bytes = b""
    files: tuple[tuple[str, bytes], ...] = ()
    """Relative paths and contents of files to put in the job's folder. They are executable."""
    collect: tuple[str, ...] = ()
    """Relative paths of files to bring back from it."""
    output_bytes: int = 256 * 1024
    channel_bytes: int = 16 * 2**20
    reserved_mb: int = 0
    """Memory that the program maps and never uses. It may map so much more than `memory_mb`."""
    env: tuple[tuple[str, str], ...] = ()
    """Variables to add to the environment of `argv`."""
    laps_s: tuple[float, ...] = ()
    """A time limit for each lap. The last holds for all later laps."""
    partner: "Job | None" = None
    """Runs meanwhile in a box of its own, on this job's clock, and the run ends when it does.

    Laps and watchers then follow the partner's channel.
    """


class Outcome(NamedTuple):
    """How a job ended, and what it wrote."""

    ending: Ending
    status: int
    """The exit status after `exit`, the signal's number after `signal`."""
    stdout: bytes
    stderr: bytes
    channel: bytes
    elapsed_s: float
    """Wall-clock time, less the time spent waiting for a processor."""
    files: dict[str, bytes]
    laps_s: tuple[float, ...] = ()
    """The time of each finished lap."""
    partner: "Outcome | None" = None


def flatten(record: Job | Outcome) -> tuple[Any, ...]:
    """Return the record as plain tuples, which `marshal` can carry."""
    return (*record[:-1], record.partner and flatten(record.partner))


def rebuild(kind: Any, fields: tuple[Any, ...]) -> Any:
    return kind(*fields[:-1], fields[-1] and rebuild(kind, fields[-1]))


WAY_OUT = "--codeexec-isolation=process runs samples without it: use that only for code you trust."
SHORTAGES = (errno.EAGAIN, errno.ENOMEM, errno.EMFILE, errno.ENFILE)


class SandboxFault(Exception):
    """The sandbox broke. The caller raises it as a harness fault."""


class Disturbance(SandboxFault):
    """The host got in the way, perhaps only for a moment. The caller tries again."""


class WallRefused(SandboxFault):
    """The host does not offer a wall. The keeper tries another."""


FAULTS = {kind.__name__: kind for kind in (SandboxFault, Disturbance, WallRefused)}


def fault_message(
    error: Exception, doing: str, kind: type[SandboxFault] = SandboxFault
) -> tuple[str, str]:
    """Describe an error to another process, by a name in `FAULTS` and a text."""
    if isinstance(error, SandboxFault):
        return type(error).__name__, str(error)
    if isinstance(error, OSError) and error.errno in SHORTAGES:
        kind = Disturbance
    return kind.__name__, f"{doing}: {str(error) or type(error).__name__}"


def frame(message: object) -> bytes:
    body = marshal.dumps(message, MARSHAL_VERSION)  # type: ignore[arg-type]
    return len(body).to_bytes(LENGTH_BYTES, "little") + body


def send(fd: int, message: object) -> None:
    write_all(fd, frame(message))


def receive(fd: int, length: bytes = b"") -> Any:
    """Read one message, whose `length` may have been read already. EOFError if there is none."""
    count = int.from_bytes(length or _read(fd, LENGTH_BYTES), "little")
    return marshal.loads(_read(fd, count))


def write_all(fd: int, data: bytes) -> None:
    written = os.write(fd, data)
    while written < len(data):
        written += os.write(fd, memoryview(data)[written:])


def _read(fd: int, count: int) -> bytes:
    chunks = []
    while count:
        chunk = os.read(fd, min(count, 2**20))
        if not chunk:
            raise EOFError
        chunks.append(chunk)
        count -= len(chunk)
    return b"".join(chunks)
