"""What the host lets this process use: processors, memory, processes and resource limits."""

import math
import os
import sys
from collections.abc import Iterator
from pathlib import Path

from pytest_codeexec.sandbox.inside import limits

if sys.platform != "win32":
    import resource

DESCRIPTORS_PER_SLOT = 16
MEMORY_PER_SLOT = 512 * limits.MB
"""Few samples come near their limit. One that the kernel kills for memory runs again."""


def slots(workers: int | None) -> int:
    """Return how many jobs to run at once, given the user's wish."""
    cores = _cores()
    whole_cores = max(1, math.floor(cores))
    if not _measures_waiting():  # A job is then charged for waiting, so no job may wait.
        return min(workers or whole_cores, whole_cores)
    if workers:
        return workers
    spare = cores > 1  # It fills the gaps while another slot hands over its result.
    most = min(whole_cores + spare, memory_bytes() / MEMORY_PER_SLOT)
    return max(1, int(min(most, descriptors() / DESCRIPTORS_PER_SLOT)))


def memory_bytes() -> float:
    """Return the cgroup's limit, or infinity."""
    found = [math.inf]
    for folder in _cgroups("memory"):
        found += _numbers(folder / "memory.max") + _numbers(folder / "memory.limit_in_bytes")
    return min(found)


def descriptors() -> float:
    return math.inf if sys.platform == "win32" else _soft_limit(resource.RLIMIT_NOFILE)


def pids_cgroups() -> tuple[str, ...]:
    """Return the folders of the cgroups that limit our number of processes."""
    return tuple(str(folder) for folder in _cgroups("pids") if _numbers(folder / "pids.max"))


def inherited_limits() -> str:
    """Describe the resource limits that are lower than ours, and so bind every job."""
    if sys.platform == "win32":
        return ""
    kilobytes = 1024
    rows = [  # The option of `ulimit`, the limit, ours, and the option's unit.
        ("-v", _soft_limit(resource.RLIMIT_AS), math.inf, kilobytes),
        ("-d", _soft_limit(resource.RLIMIT_DATA), math.inf, kilobytes),
        ("-f", _soft_limit(resource.RLIMIT_FSIZE), limits.FILE_BYTES, kilobytes),
        ("-n", _soft_limit(resource.RLIMIT_NOFILE), limits.OPEN_FILES, 1),
        ("-t", _soft_limit(resource.RLIMIT_CPU), math.inf, 1),
        ("-u", _soft_limit(resource.RLIMIT_NPROC), limits.TASKS, 1),
    ]
    ceiling = resource.getrlimit(resource.RLIMIT_STACK)[1]
    if sys.platform == "linux" and ceiling != resource.RLIM_INFINITY:
        rows.append(("-s", ceiling, math.inf, kilobytes))
    lower = [f"{option} {value // unit}" for option, value, ours, unit in rows if value < ours]
    return " ".join(["ulimit", *lower]) if lower else ""


def _soft_limit(kind: int) -> float:
    value = resource.getrlimit(kind)[0]
    return math.inf if value == resource.RLIM_INFINITY else value


def _cores() -> float:
    if sys.platform != "linux":
        return os.cpu_count() or 1
    found: list[float] = [len(os.sched_getaffinity(0))]
    for folder in _cgroups("cpu"):
        quota, period = folder / "cpu.cfs_quota_us", folder / "cpu.cfs_period_us"
        quota_and_period = _numbers(folder / "cpu.max") or _numbers(quota) + _numbers(period)
        if len(quota_and_period) == 2:
            found.append(quota_and_period[0] / quota_and_period[1])
    return min(found)


def _measures_waiting() -> bool:
    """Whether the kernel says how long a process has waited for a processor. gVisor does not."""
    return any(_numbers(Path("/proc/self/schedstat")))


def _cgroups(controller: str) -> Iterator[Path]:
    """Yield the folders of our cgroup and of those above it, in both versions of cgroups."""
    paths = {}
    for line in _read(Path("/proc/self/cgroup")).splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers:
            paths["cgroup2"] = Path(path)
        elif controller in controllers.split(","):
            paths["cgroup"] = Path(path)
    for line in _read(Path("/proc/self/mountinfo")).splitlines():
        fields = line.split()
        root, point, kind, options = fields[3], Path(fields[4]), fields[-3], fields[-1]
        if kind not in paths or (kind == "cgroup" and controller not in options.split(",")):
            continue
        below = paths[kind].relative_to(root) if paths[kind].is_relative_to(root) else Path()
        for folder in (below, *below.parents):
            yield point / folder


def _numbers(path: Path) -> list[float]:
    """Return the numbers in a file, without the `max` and `-1` that stand for no limit."""
    return [int(word) for word in _read(path).split() if word.isdigit()]


def _read(path: Path) -> str:
    try:
        return os.fsdecode(path.read_bytes())
    except OSError:
        return ""
