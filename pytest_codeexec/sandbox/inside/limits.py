"""The limits that every job has, whatever its caller asks for."""

import sys
from contextlib import suppress

MB = 2**20
TASKS = 256 + 32
"""Processes and threads at one time: 256, and those of a language's runtime."""
SCRATCH_BYTES = 256 * MB
SCRATCH_FILES = 10_000
FILE_BYTES = 128 * MB
OPEN_FILES = 1024
STACK_BYTES = 520 * MB
THREAD_STACK_BYTES = 8 * MB

if sys.platform != "win32":
    import resource
    from resource import RLIM_INFINITY, RLIMIT_STACK


def lower(kind: int, value: int) -> None:
    """Set a limit for good, unless the one that we inherited is lower."""
    inherited = resource.getrlimit(kind)[0]
    if inherited != RLIM_INFINITY:
        value = min(value, inherited)
    resource.setrlimit(kind, (value, value))


def limit_memory(memory_mb: int) -> None:
    # Not the address space, of which Node and BLAS reserve far more than they use.
    if sys.platform == "linux":  # macOS does not enforce it.
        lower(resource.RLIMIT_DATA, memory_mb * MB)


def limit_the_rest() -> None:
    """Limit the size and number of files, core dumps and the stacks of threads."""
    if sys.platform == "win32":
        return
    lower(resource.RLIMIT_FSIZE, FILE_BYTES)
    lower(resource.RLIMIT_NOFILE, OPEN_FILES)
    # Linux ignores 0 where cores are piped to a program, but takes 1 to mean none.
    ceiling = resource.getrlimit(resource.RLIMIT_CORE)[1]
    resource.setrlimit(resource.RLIMIT_CORE, (1, 1) if ceiling else (0, 0))
    if sys.platform == "linux":
        from . import linux

        linux.set_default_thread_stack(THREAD_STACK_BYTES)


def spare_processes(pids_cgroups: tuple[str, ...]) -> int:
    """Return how many more processes and threads Linux will surely let us start."""
    spare = [sys.maxsize]
    most = resource.getrlimit(resource.RLIMIT_NPROC)[0]
    if most != RLIM_INFINITY:  # It counts the user's own, which are no more than everyone's.
        spare.append(most - int(_first_line("/proc/loadavg").split()[3].partition("/")[2]))
    for folder in pids_cgroups:
        allowed = _first_line(f"{folder}/pids.max")
        if allowed != "max":
            spare.append(int(allowed) - int(_first_line(f"{folder}/pids.current")))
    return min(spare)


def _first_line(path: str) -> str:
    with open(path) as file:
        return file.readline().strip()


# Contest programs recurse deeply, so the main thread gets a large stack. But a program gives each
# new thread as much stack as the limit with which it was executed, unless there was none, and eight
# such stacks would use up its memory. So a job starts with no limit, and gets one as it grows.


def raise_stack_limit() -> None:
    """Give the keeper the stack that its interpreters are to lay out as they start."""
    if sys.platform == "linux":
        ceiling = resource.getrlimit(RLIMIT_STACK)[1]
        stack = STACK_BYTES if ceiling == RLIM_INFINITY else min(STACK_BYTES, ceiling)
        resource.setrlimit(RLIMIT_STACK, (stack, ceiling))


def lift_stack_limit() -> None:
    """Take the limit off a fork server, whose jobs the keeper can watch grow."""
    if resource.getrlimit(RLIMIT_STACK)[1] == RLIM_INFINITY:
        resource.setrlimit(RLIMIT_STACK, (RLIM_INFINITY, RLIM_INFINITY))


def restore_stack_limit(pids: list[int]) -> None:
    for pid in pids:
        with suppress(OSError):  # It has gone, or has a lower limit.
            if resource.prlimit(pid, RLIMIT_STACK)[0] == RLIM_INFINITY:
                resource.prlimit(pid, RLIMIT_STACK, (STACK_BYTES, STACK_BYTES))


def limit_thread_stacks() -> None:
    """Lower the limit before a program is executed, if it could not be lifted."""
    if sys.platform == "linux" and resource.getrlimit(RLIMIT_STACK)[0] != RLIM_INFINITY:
        lower(RLIMIT_STACK, 8 * THREAD_STACK_BYTES)
