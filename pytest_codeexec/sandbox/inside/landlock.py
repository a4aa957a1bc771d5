"""Limits the files that can be opened. See the kernel's userspace-api/landlock."""

import os
import struct

from . import interpreter, linux

CREATE_RULESET, ADD_RULE, RESTRICT_SELF = 444, 445, 446
ASK_VERSION = 1
RULE_PATH_BENEATH = 1

EXECUTE, WRITE_FILE, READ_FILE, READ_DIR = 1, 2, 4, 8
MAKE_CHAR, MAKE_BLOCK, TRUNCATE = 1 << 6, 1 << 11, 1 << 14
RIGHTS_IN_VERSION = {1: 13, 2: 14}
RIGHTS_SINCE_VERSION_3 = 15  # Later rights cover what the system call filter already refuses.

# The rest of /proc would show other processes' command lines.
PROC_FILES = ["/proc/cpuinfo", "/proc/meminfo", "/proc/stat"]


def _version() -> int:
    return linux.call("syscall", CREATE_RULESET, None, 0, ASK_VERSION, what="Landlock")


def lets_files_move() -> bool:
    """Whether a file can be renamed or linked to another folder, as since Linux 5.19."""
    try:
        return _version() > 1
    except OSError:
        return False


def pin_proc_files() -> None:
    """Hold /proc's readable files open.

    A rule names an inode, and /proc makes a new one for a file that has left the cache.
    """
    for path in filter(os.path.exists, PROC_FILES):
        os.open(path, os.O_PATH)


def restrict(readable: list[str], writable: str) -> None:
    """Limit this process and its descendants to these paths, for good."""
    handled = (1 << RIGHTS_IN_VERSION.get(_version(), RIGHTS_SINCE_VERSION_3)) - 1
    ruleset = linux.call("syscall", CREATE_RULESET, struct.pack("Q", handled), 8, 0)

    def allow(path: str, rights: int) -> None:
        fd = os.open(path, os.O_PATH)
        rule = struct.pack("=Qi", rights & handled, fd)
        linux.call("syscall", ADD_RULE, ruleset, RULE_PATH_BENEATH, rule, 0, what=path)
        os.close(fd)

    for path in filter(os.path.exists, readable):
        allow(path, EXECUTE | READ_FILE | (READ_DIR if os.path.isdir(path) else 0))
    for path in filter(os.path.exists, interpreter.DEVICES):
        allow(path, READ_FILE | WRITE_FILE | TRUNCATE)
    allow(writable, ~(MAKE_CHAR | MAKE_BLOCK))
    linux.call("syscall", RESTRICT_SELF, ruleset, 0, what="Landlock")
    os.close(ruleset)
