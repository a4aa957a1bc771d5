"""Gives jobs a file system, a network and a process table of their own."""

import _socket
import fcntl
import os
import re
import resource
import struct
from contextlib import suppress

from . import interpreter, limits, linux, seccomp
from .walls import COMMANDS, SCRATCH

NEW_MOUNTS, NEW_HOSTNAME, NEW_IPC = 0x20000, 0x4000000, 0x8000000
NEW_USERS, NEW_PIDS, NEW_NETWORK = 0x10000000, 0x20000000, 0x40000000
MS_RDONLY, MS_NOSUID, MS_NODEV, MS_NOEXEC = 1, 2, 4, 8
MS_REMOUNT, MS_BIND, MS_REC, MS_PRIVATE = 0x20, 0x1000, 0x4000, 0x40000
MS_NOATIME, MS_NODIRATIME = 0x400, 0x800
MNT_DETACH = 2
SIOCSIFFLAGS, IFF_UP = 0x8914, 1
RESERVED_PIDS = 300

# The same for root and for an ordinary user, so that no verdict depends on who ran it.
SAMPLE_ID = 1000
FILES = {
    "/etc/passwd": f"sample:x:{SAMPLE_ID}:{SAMPLE_ID}::{SCRATCH}:/bin/sh\n",
    "/etc/group": f"sample:x:{SAMPLE_ID}:\n",
    "/etc/hosts": "127.0.0.1 localhost sandbox\n",
}
LINKS = {
    "/dev/fd": "/proc/self/fd",
    "/dev/stdin": "/proc/self/fd/0",
    "/dev/stdout": "/proc/self/fd/1",
    "/dev/stderr": "/proc/self/fd/2",
    "/dev/shm": SCRATCH,
}


def enter() -> None:
    user, group = os.geteuid(), os.getegid()
    kinds = NEW_USERS | NEW_MOUNTS | NEW_PIDS | NEW_NETWORK | NEW_IPC | NEW_HOSTNAME
    linux.call("unshare", kinds)
    _write("/proc/self/setgroups", "deny")
    _write("/proc/self/uid_map", f"{SAMPLE_ID} {user} 1")
    _write("/proc/self/gid_map", f"{SAMPLE_ID} {group} 1")


def build(root: str, readable: list[str]) -> None:
    """Make `root` the whole file system, with `readable` in it."""
    os.umask(0o022)
    _mount(None, "/", None, MS_REC | MS_PRIVATE)
    _mount("tmpfs", root, "tmpfs", MS_NOSUID)
    for folder in (SCRATCH, "/etc", "/dev", "/proc"):
        os.mkdir(root + folder)
    size = f"size={limits.SCRATCH_BYTES},nr_inodes={limits.SCRATCH_FILES}"
    _mount("tmpfs", root + SCRATCH, "tmpfs", MS_NOSUID | MS_NODEV, size)
    for path, content in FILES.items():
        _write(root + path, content)
    for path, target in LINKS.items():
        os.symlink(target, root + path)
    interpreter.write_commands(root + COMMANDS)
    # Only now, since until they are read-only a write could land in the host's own folders.
    for path in sorted([*readable, *filter(os.path.exists, interpreter.DEVICES)], key=len):
        _expose(root, path)
    # The kernel refuses a new /proc unless it keeps access times as the host's does.
    times = os.statvfs("/proc").f_flag & (MS_NOATIME | MS_NODIRATIME)
    _mount("proc", root + "/proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC | times)
    os.chdir(root)
    linux.call("syscall", seccomp.number("pivot_root"), ".", ".", what="pivot_root")
    linux.call("umount2", ".", MNT_DETACH)
    os.chdir("/")
    _set_up_network()
    _bound_processes()
    _make_read_only()


def _expose(root: str, path: str) -> None:
    """Make `path` lead to the same file as it does outside, through the same links."""
    here, rest = "", os.path.abspath(path).split("/")[1:]
    while rest:
        parent, here = here, f"{here}/{rest.pop(0)}"
        missing = not os.path.lexists(root + here)
        if os.path.islink(here):
            if missing:
                os.symlink(os.readlink(here), root + here)
            return _expose(root, os.path.join(parent or "/", os.readlink(here), *rest))
        if missing and os.path.isdir(here):
            os.mkdir(root + here)
            if parent == SCRATCH:  # A mount of its own, so that it can be made read-only.
                _mount("tmpfs", root + here, "tmpfs", MS_NOSUID)
        elif missing:
            _write(root + here, "")
    if here in ("/", SCRATCH):
        raise OSError(f"all of {here} cannot be made readable")
    if not os.path.samefile(here, root + here):
        _mount(here, root + here, None, MS_BIND | MS_REC)
    return None


def _make_read_only() -> None:
    with open("/proc/self/mountinfo", "rb") as table:
        points = [line.split()[4] for line in table]
    for escaped in points:
        point = os.fsdecode(re.sub(rb"\\(\d{3})", lambda code: bytes([int(code[1], 8)]), escaped))
        if point != SCRATCH and os.path.exists(point):
            # A user namespace may not clear the flags that a mount came with.
            locked = os.statvfs(point).f_flag & (MS_NOSUID | MS_NODEV | MS_NOEXEC)
            _mount(None, point, None, MS_REMOUNT | MS_BIND | MS_RDONLY | locked)


def _set_up_network() -> None:
    _socket.sethostname("sandbox")
    probe = _socket.socket()
    fcntl.ioctl(probe.fileno(), SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
    probe.close()
    with suppress(OSError):  # So that no port stays taken after the job that used it.
        _write("/proc/sys/net/ipv4/tcp_max_tw_buckets", "0")


def _bound_processes() -> None:
    """Set hard bounds behind the keeper's count, if the kernel has them by namespace."""
    kernel = linux.kernel_version()
    if kernel >= (5, 14):
        limits.lower(resource.RLIMIT_NPROC, 2 * limits.TASKS)
    if kernel >= (6, 14):  # Unlike the limit above, this binds root. Earlier, it is the host's!
        with suppress(OSError):
            _write("/proc/sys/kernel/pid_max", str(RESERVED_PIDS + 2 * limits.TASKS))


def _mount(source: str | None, point: str, kind: str | None, flags: int, data: str = "") -> None:
    linux.call("mount", source, point, kind, flags, data or None, what=f"mount {point}")


def _write(path: str, text: str) -> None:
    with open(path, "w") as file:
        file.write(text)
