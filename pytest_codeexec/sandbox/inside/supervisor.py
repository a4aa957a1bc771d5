"""Decides, in the keeper, the calls that neither Landlock nor a filter can judge.

Without namespaces, a job may signal only its own processes, and change modes and times only in its
own folder. With any walls, the keeper notes the calls by which it tells the job's failures from
the host's. See seccomp_unotify(2).
"""

import errno
import fcntl
import os
import signal
import struct
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial

from . import interpreter, limits, seccomp
from .supervised_files import AT_FDCWD, FileCall, as_int
from .wire import WAY_OUT, Disturbance, SandboxFault, Setup

RECEIVE, SEND, STILL_WAITING, ADD_FD = 0xC0502100, 0xC0182101, 0x40082102, 0x40182103
NOTICE = struct.Struct("QIIiIQ6q")
RESPONSE = struct.Struct("QqiI")
NEW_FD = struct.Struct("QIIII")
LET_IT_RUN = 1
AT_SYMLINK_NOFOLLOW = 0x100
UTIME_NOW, UTIME_OMIT = (1 << 30) - 1, (1 << 30) - 2
PATH_MAX = 4096
SPARE_PROCESSES, SURELY_ENOUGH = 3, 32  # Other jobs fork too.

FILE_CALLS = frozenset(f"{seccomp.CHANGING_FILES} {seccomp.USING_FILES}".split())

Peek = Callable[[int, int], bytes]
"""Reads so many bytes at an address of the process that asks."""


class Supervisor:
    """Answers the filter of one box. `folder` is None where namespaces guard its files."""

    def __init__(self, listener: int, fork_server: int, folder: str | None, setup: Setup) -> None:
        self.listener = listener
        self.may_have_killed = False
        """The job has sent SIGKILL, or may have arranged for one."""
        self._fork_server, self._folder = fork_server, folder
        self._readable = (*setup.readable, interpreter.commands_in(setup.folder))
        self._pids_cgroups = setup.pids_cgroups

    def answer(self) -> None:
        """Decide the one call that is waiting."""
        notice = bytearray(NOTICE.size)
        with suppress(OSError):  # The process was killed while it waited.
            fcntl.ioctl(self.listener, RECEIVE, notice)
            ticket, pid, _, number, _, _, *arguments = NOTICE.unpack(notice)
            name = _names()[number]
            value = failure = flags = 0
            try:
                if name in FILE_CALLS:
                    value = self._use_files(name, ticket, pid, arguments)
                else:
                    self._check(name, pid, arguments)
                    flags = LET_IT_RUN  # Safe, since what we checked is in registers.
            except OSError as error:
                failure = error.errno or errno.EPERM
            except (ValueError, OverflowError, struct.error):
                failure = errno.EINVAL
            fcntl.ioctl(self.listener, SEND, RESPONSE.pack(ticket, value, -failure, flags))

    def _check(self, name: str, pid: int, arguments: list[int]) -> None:
        if name in seccomp.SIGNALLING.split():
            if self._folder:
                _require_own_process(as_int(arguments[0]), self._fork_server)
            if signal.SIGKILL in map(as_int, arguments[1:3]):
                self.may_have_killed = True
        elif name in seccomp.ARRANGING_SIGNALS.split():
            self.may_have_killed = True
        elif pid != self._fork_server:  # It reports a refused fork itself.
            require_room_to_fork(self._pids_cgroups)

    def _use_files(self, name: str, ticket: int, pid: int, arguments: list[int]) -> int:
        """Make the call for the job, and return its result."""
        assert self._folder
        peek = partial(_peek, self.listener, ticket, pid, self._fork_server)
        if name in seccomp.CHANGING_FILES.split():
            _change_file(name, pid, arguments, self._folder, peek)
            return 0
        with FileCall(pid, self._folder, self._readable, partial(_text_at, peek)) as call:
            opened = call.perform(name, tuple(arguments))
            if not opened:
                return 0
            new_fd = bytearray(NEW_FD.pack(ticket, 0, opened[0], 0, opened[1]))
            number: int = fcntl.ioctl(self.listener, ADD_FD, new_fd)
            return number


def require_room_to_fork(pids_cgroups: tuple[str, ...]) -> None:
    """Raise if the host would refuse a job's fork. Its limit binds us alike, and ours does not."""
    if limits.spare_processes(pids_cgroups) > SURELY_ENOUGH:
        return
    children = []
    try:
        for _ in range(SPARE_PROCESSES):
            children.append(os.fork() or os._exit(0))
    except OSError:
        raise Disturbance(
            "the host's limit on processes is used up: raise `ulimit -u` or the container's, "
            "or lower --codeexec-workers"
        ) from None
    finally:
        for child in children:
            os.waitpid(child, 0)


@cache
def _names() -> dict[int | None, str]:
    others = f"{seccomp.SIGNALLING} {seccomp.ARRANGING_SIGNALS} {seccomp.FORKING}".split()
    return {seccomp.number(name): name for name in (*FILE_CALLS, *others)}


def _require_own_process(target: int, fork_server: int) -> None:
    """Raise unless the target is in the job's session, which none can leave."""
    if os.getsid(target) != fork_server or os.path.exists(f"/proc/{fork_server}/task/{target}"):
        raise OSError(errno.ESRCH, "not one of the job's processes")


def _change_file(name: str, pid: int, arguments: list[int], folder: str, peek: Peek) -> None:
    """Do it ourselves, on a descriptor: the job could change a path after we had checked it."""
    if name in ("chmod", "truncate"):
        arguments = [AT_FDCWD, *arguments]
    elif name == "fchmod":
        arguments = [arguments[0], 0, arguments[1]]
    follow = name != "utimensat" or not arguments[3] & AT_SYMLINK_NOFOLLOW
    fd = _open_as(pid, as_int(arguments[0]), arguments[1], follow, peek)
    try:
        handle = f"/proc/self/fd/{fd}"
        if not (os.readlink(handle) + "/").startswith(folder + "/"):
            raise OSError(errno.EPERM, "outside the job's folder")
        if name == "utimensat":
            os.utime(handle, ns=_times(peek, arguments[2], os.fstat(fd)))
        elif name == "truncate":
            if arguments[2] > limits.FILE_BYTES:  # The job's resource limit does not bind us.
                raise OSError(errno.EFBIG, "more than a job's file may hold")
            os.truncate(handle, arguments[2])
        else:
            os.chmod(handle, arguments[2] & 0o1777)
    finally:
        os.close(fd)


def _open_as(pid: int, base_fd: int, path_address: int, follow: bool, peek: Peek) -> int:
    base = f"/proc/{pid}/cwd" if base_fd == AT_FDCWD else f"/proc/{pid}/fd/{base_fd}"
    if not path_address:
        return os.open(base, os.O_PATH)
    path = _text_at(peek, path_address)
    if path.startswith("/proc/self/"):
        path = path.replace("self", str(pid), 1)
    return os.open(os.path.join(base, path), os.O_PATH | (0 if follow else os.O_NOFOLLOW))


def _times(peek: Peek, address: int, status: os.stat_result) -> tuple[int, int]:
    now = time.time_ns()
    if not address:
        return now, now

    def choose(seconds: int, nanoseconds: int, current: int) -> int:
        special = {UTIME_NOW: now, UTIME_OMIT: current}
        return special.get(nanoseconds, seconds * 10**9 + nanoseconds)

    read, written = struct.iter_unpack("qq", peek(address, 32))
    return (
        choose(read[0], read[1], status.st_atime_ns),
        choose(written[0], written[1], status.st_mtime_ns),
    )


def _peek(
    listener: int, ticket: int, pid: int, fork_server: int, address: int, count: int
) -> bytes:
    try:
        with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
            found = os.pread(memory.fileno(), count, address)
    except PermissionError:
        _require_access(fork_server)
        raise
    # If the call was given up meanwhile, the memory or even the pid now holds something else.
    fcntl.ioctl(listener, STILL_WAITING, struct.pack("Q", ticket))
    return found


def _require_access(fork_server: int) -> None:
    """Raise a fault if it is the host, and not the job, that hides a job's memory."""
    try:
        os.close(os.open(f"/proc/{fork_server}/mem", os.O_RDONLY))
    except PermissionError:
        raise SandboxFault(
            "the sandbox must read a sample's paths from its memory, and this host forbids that "
            f"(is kernel.yama.ptrace_scope above 1?). {WAY_OUT}"
        ) from None


def _text_at(peek: Peek, address: int) -> str:
    return os.fsdecode(peek(address, PATH_MAX).partition(b"\0")[0])
