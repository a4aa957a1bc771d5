"""The system call filter. See the kernel's userspace-api/seccomp_filter."""

import ctypes
import errno
import os
import signal
import struct
from contextlib import suppress

from . import linux
from .syscalls import ARCHITECTURES, FIRST_RECENT, NUMBERS, RECENT_ALLOWED
from .wire import SHORTAGES

LOAD, AND, IF_EQUAL, IF_AT_LEAST, RETURN = 0x20, 0x54, 0x15, 0x35, 0x06
NUMBER_AT, ARCHITECTURE_AT, ARGUMENTS_AT = 0, 4, 16
ALLOW, ASK_KEEPER, FAIL_WITH = 0x7FFF0000, 0x7FC00000, 0x00050000
PRETEND, REFUSE, ABSENT = FAIL_WITH, FAIL_WITH | errno.EPERM, FAIL_WITH | errno.ENOSYS
SET_MODE_FILTER, NEW_LISTENER, WAIT_KILLABLE = 1, 8, 32

ANY_NEW_NAMESPACE, EXIT_SIGNAL = 0x7E020000, 0xFF
AF_UNIX, AF_INET, AF_INET6, SOCK_STREAM = 1, 2, 10, 1
F_SETOWN, F_SETSIG, F_SETOWN_EX, F_SETLEASE = 8, 10, 15, 1024
RLIMIT_CPU = 0
PR_SET_DUMPABLE = 4
TERMINAL_IOCTLS, SOCKET_IOCTLS = 0x5400, 0x8900

Code = list[bytes]

# Ways to other processes, to state that outlives a job, or to rarely used parts of the kernel.
REFUSED = """
    ptrace process_vm_readv process_vm_writev kcmp migrate_pages move_pages unshare setns mount
    umount2 pivot_root chroot bpf perf_event_open userfaultfd add_key request_key keyctl syslog
    open_by_handle_at fanotify_init shmget shmat shmctl semget semop semtimedop semctl msgget msgsnd
    msgrcv msgctl mq_open mq_unlink ioprio_set quotactl sync syncfs seccomp
"""
UNSUPPORTED = "setxattr lsetxattr fsetxattr removexattr lremovexattr fremovexattr fallocate"
STEPPING_BACK = "setpriority sched_setscheduler sched_setparam sched_setattr sched_yield"
SIGNALLING = "kill tkill tgkill rt_sigqueueinfo rt_tgsigqueueinfo"
ARRANGING_SIGNALS = "timer_create setrlimit prlimit64"
"""Both a timer and the limit on processor time can have the kernel send SIGKILL."""
FORKING = "clone fork vfork"
CHANGING_FILES = "chmod fchmod fchmodat utimensat truncate"
MOVING_FILES = "rename renameat link linkat"
USING_FILES = f"{MOVING_FILES} open openat creat mkdir mkdirat unlink unlinkat rmdir"
USING_FILES += " symlink symlinkat mknod mknodat"


def number(name: str) -> int | None:
    """Return a system call's number, or None if this architecture lacks it."""
    return NUMBERS[name][_architecture()[1]]


def install(has_namespaces: bool, file_calls: str, asks_to_fork: bool = False) -> list[int]:
    """Return the descriptor on which the keeper is asked about calls, if there is one.

    `file_calls` names those that the keeper makes for the job, in Landlock's place.
    """
    rules = _rules_for_all(ASK_KEEPER if asks_to_fork else ALLOW)
    rules |= _rules_in_namespaces() if has_namespaces else _rules_on_the_host()
    if file_calls:  # First, since the first rule for a call decides.
        rules = {file_calls: _just(ASK_KEEPER), "renameat2": _just(ABSENT)} | rules
    code = [_op(LOAD, ARCHITECTURE_AT), _op(IF_EQUAL, _architecture()[0], 1), *_just(ABSENT)]
    code.append(_op(LOAD, NUMBER_AT))
    for allowed in RECENT_ALLOWED:
        code += [_op(IF_EQUAL, allowed, 0, 1), *_just(ALLOW)]
    # C libraries fall back to the older calls, whose arguments we can see. This covers x32 too.
    code += [_op(IF_AT_LEAST, FIRST_RECENT, 0, 1), *_just(ABSENT)]
    for names, rule in rules.items():
        for found in map(number, names.split()):
            if found is not None:
                code += [_op(IF_EQUAL, found, 0, len(rule)), *rule]
    code += _just(ALLOW)
    if has_namespaces and linux.kernel_version() < (5, 5):  # The keeper could not let a call run.
        return _load_without_listener(code)
    # Since Linux 5.19 a signal can be kept from undoing a call that the keeper is already making.
    with suppress(OSError):
        return [_load(code, NEW_LISTENER | WAIT_KILLABLE)]
    try:
        return [_load(code, NEW_LISTENER)]
    except OSError as error:
        if not has_namespaces or error.errno in SHORTAGES:
            raise
    return _load_without_listener(code)  # The host's own filter has the only one that there may be.


def _load_without_listener(code: Code) -> list[int]:
    """Load the filter, but allow the calls that the keeper would only note."""
    _load([_op(RETURN, ALLOW) if op == _op(RETURN, ASK_KEEPER) else op for op in code], 0)
    return []


def _load(code: Code, flags: int) -> int:
    program = ctypes.create_string_buffer(b"".join(code))
    header = struct.pack("HP", len(code), ctypes.addressof(program))
    return linux.call("syscall", number("seccomp"), SET_MODE_FILTER, flags, header, what="seccomp")


def _rules_for_all(on_fork: int) -> dict[str, Code]:
    return {
        REFUSED: _just(REFUSE),
        UNSUPPORTED: _just(FAIL_WITH | errno.EOPNOTSUPP),
        "memfd_create": _just(ABSENT),  # Memory that no limit counts.
        # A job stays in one process group, which the keeper can stop at a stroke.
        "setsid setpgid": _just(PRETEND),
        "clone": _when(0, [signal.SIGKILL], REFUSE, EXIT_SIGNAL)
        + _when(0, [0], on_fork, ANY_NEW_NAMESPACE)
        + _just(REFUSE),
        "fork vfork": _just(on_fork),
        "sched_setaffinity": _unless(0, 0, REFUSE) + _just(ALLOW),
        "prlimit64": _unless(0, 0, REFUSE) + _when(1, [RLIMIT_CPU], ASK_KEEPER) + _just(ALLOW),
        "setrlimit": _when(0, [RLIMIT_CPU], ASK_KEEPER) + _just(ALLOW),
        "timer_create": _just(ASK_KEEPER),
        # Waiting is not charged, so a job that let all others go first would never run out of time.
        STEPPING_BACK: _just(PRETEND),
        # It would hide the job's memory and open files from the keeper.
        "prctl": _when(0, [PR_SET_DUMPABLE], PRETEND) + _just(ALLOW),
    }


def _rules_in_namespaces() -> dict[str, Code]:
    return {
        "socket": _when(0, [AF_UNIX, AF_INET, AF_INET6], ALLOW) + _just(REFUSE),
        "ioctl": _ioctls(TERMINAL_IOCTLS, SOCKET_IOCTLS),
        # A lease on a library would stall every other process that opens it.
        "fcntl": _when(1, [F_SETLEASE, F_SETSIG], REFUSE) + _just(ALLOW),
        # So that the keeper can tell a job's own SIGKILL from the host's.
        "kill tkill rt_sigqueueinfo": _when(1, [signal.SIGKILL], ASK_KEEPER) + _just(ALLOW),
        "tgkill rt_tgsigqueueinfo": _when(2, [signal.SIGKILL], ASK_KEEPER) + _just(ALLOW),
    }


def _rules_on_the_host() -> dict[str, Code]:
    """Return rules for what namespaces would see to, and Landlock may not."""
    return {
        "socket inotify_add_watch utime utimes futimesat": _just(REFUSE),
        # A datagram socket could be aimed at any path.
        "socketpair": _when(1, [SOCK_STREAM], ALLOW, 0xF) + _just(REFUSE),
        "bind connect": _just(REFUSE),
        "ioctl": _ioctls(TERMINAL_IOCTLS),
        # The first three aim SIGIO, or another signal in its place.
        "fcntl": _when(1, [F_SETOWN, F_SETOWN_EX, F_SETSIG, F_SETLEASE], REFUSE) + _just(ALLOW),
        "open": _plain_opens(1),
        "openat": _plain_opens(2),
        "chown fchown lchown fchownat": _just(PRETEND),
        SIGNALLING: _just(ASK_KEEPER),
        CHANGING_FILES: _just(ASK_KEEPER),
    }


def _plain_opens(argument: int) -> Code:
    """Refuse to truncate without write access, or to open with no access that Landlock checks."""
    odd = [os.O_TRUNC | os.O_RDONLY, os.O_ACCMODE, os.O_TRUNC | os.O_ACCMODE]
    return _when(argument, odd, REFUSE, os.O_TRUNC | os.O_ACCMODE) + _just(ALLOW)


def _ioctls(*families: int) -> Code:
    return _when(1, list(families), ALLOW, 0xFF00) + _just(FAIL_WITH | errno.ENOTTY)


def _when(argument: int, values: list[int], action: int, mask: int = 0xFFFFFFFF) -> Code:
    """Take the action if the masked argument is one of the values; otherwise go on."""
    code = [_op(LOAD, ARGUMENTS_AT + 8 * argument), _op(AND, mask)]
    for value in values:
        code += [_op(IF_EQUAL, value, 0, 1), *_just(action)]
    return code


def _unless(argument: int, value: int, action: int) -> Code:
    return [_op(LOAD, ARGUMENTS_AT + 8 * argument), _op(IF_EQUAL, value, 1), *_just(action)]


def _just(action: int) -> Code:
    return [_op(RETURN, action)]


def _op(code: int, value: int, skip_if_true: int = 0, skip_if_false: int = 0) -> bytes:
    return struct.pack("HBBI", code, skip_if_true, skip_if_false, value)


def _architecture() -> tuple[int, int]:
    machine = os.uname().machine
    if machine not in ARCHITECTURES or struct.calcsize("P") != 8:
        raise OSError(f"there is no system call filter for this Python on {machine}")
    return ARCHITECTURES[machine]
