"""Finds a job's processes in /proc, and measures the memory and space that they use."""

import os
import signal
from collections.abc import Iterator
from contextlib import suppress

from . import linux

PAGE_BYTES = os.sysconf("SC_PAGE_SIZE")
STATE, PARENT, GROUP, THREADS = 0, 1, 2, 17  # The fields of /proc/PID/stat, after the name.


def adopt_orphans() -> bool:
    """Whether the lists of children will lead to every process."""
    try:
        linux.prctl(linux.PR_SET_CHILD_SUBREAPER, 1)
    except OSError:  # AWS Lambda refuses it, and older gVisor lacks it.
        return False
    return os.path.exists(f"/proc/self/task/{os.getpid()}/children")


def read(path: str) -> bytes:
    """Return a file's content, or nothing if its process has just gone."""
    chunks = []
    with suppress(OSError):
        fd = os.open(path, os.O_RDONLY)  # `open` would double the cost of each look at a job.
        try:
            while chunk := os.read(fd, PAGE_BYTES):
                chunks.append(chunk)
        finally:
            os.close(fd)
    return b"".join(chunks)


def stat(folder: str) -> list[bytes]:
    return read(f"{folder}/stat").rpartition(b")")[2].split()


def has_ended(fields: list[bytes]) -> bool:
    """Whether all threads have ended. A process looks like a zombie once its first has."""
    return not fields or (fields[STATE] in b"ZX" and int(fields[THREADS]) <= 1)


def tasks(pid: int) -> list[str]:
    try:
        return [f"/proc/{pid}/task/{tid}" for tid in os.listdir(f"/proc/{pid}/task")]
    except OSError:
        return []


class Family:
    """A way to find all the processes that came from `root`."""

    has_orphans = False
    """Whether some may live on when `root` has no children left."""

    def __init__(self, root: int) -> None:
        self.root = root

    def children(self) -> list[int]:
        raise NotImplementedError

    def members(self) -> Iterator[int]:
        raise NotImplementedError

    def kill(self) -> bool:
        """Return whether there were any members."""
        pid = 0
        for pid in self.members():
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        return bool(pid)


class Descendants(Family):
    """By the kernel's lists of children, where `root` adopts the orphans."""

    def children(self) -> list[int]:
        lists = [read(f"{task}/children") for task in tasks(self.root)]
        return [int(child) for found in lists for child in found.split()]

    def members(self) -> Iterator[int]:
        """Yield each process, and only then look up its children."""
        pending = self.children()
        while pending:
            pid = pending.pop()
            yield pid
            pending += Descendants(pid).children()


class ProcessGroup(Family):
    """By their group, which the system call filter lets none of them leave."""

    has_orphans = True

    def children(self) -> list[int]:
        return list(self._search(PARENT))

    def members(self) -> Iterator[int]:
        return self._search(GROUP)

    def _search(self, field: int) -> Iterator[int]:
        for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
            fields = stat(f"/proc/{pid}")
            if not has_ended(fields) and int(fields[field]) == self.root != pid:
                yield pid


def unlinked_bytes(pids: list[int]) -> int:
    """Files that are deleted but still open take up space that no folder shows."""
    sizes = {}
    for pid in pids:
        with suppress(OSError):
            for fd in os.listdir(f"/proc/{pid}/fd"):
                status = os.stat(f"/proc/{pid}/fd/{fd}")
                if not status.st_nlink:
                    sizes[status.st_ino] = status.st_size
    return sum(sizes.values())


def written_bytes(pids: list[int]) -> int:
    """Return what they and their reaped children wrote, by calls or through mappings."""
    counts = dict.fromkeys((b"wchar:", b"write_bytes:"), 0)
    for line in b"".join(read(f"/proc/{pid}/io") for pid in pids).splitlines():
        name, count = line.split()
        if name in counts:
            counts[name] += int(count)
    return max(counts.values())


def resident_bytes(pids: list[int]) -> int:
    """Return their memory quickly, with a page counted once for each that shares it."""
    sizes = (read(f"/proc/{pid}/statm").split() for pid in pids)
    return sum(int(fields[1]) for fields in sizes if fields) * PAGE_BYTES


def proportional_bytes(pids: list[int]) -> int:
    """Return their memory exactly and slowly, shared mappings included."""
    lines = b"".join(read(f"/proc/{pid}/smaps_rollup") for pid in pids).splitlines()
    if not lines:  # The kernel will not say, or the processes have just ended.
        return resident_bytes(pids)
    return 1024 * sum(int(line.split()[1]) for line in lines if line.startswith(b"Pss:"))


def private_bytes(pid: int) -> int:
    """Return the memory of one process that no file backs."""
    _, resident, shared, *_ = read(f"/proc/{pid}/statm").split() or [b"0"] * 3
    return (int(resident) - int(shared)) * PAGE_BYTES


def oom_kills() -> int:
    """Return how often the kernel has killed anyone's process for want of memory."""
    return int(read("/proc/vmstat").partition(b"\noom_kill ")[2].partition(b"\n")[0] or 0)
