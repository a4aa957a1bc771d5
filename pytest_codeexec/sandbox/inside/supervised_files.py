"""Does Landlock's work where there is none: the keeper opens and changes files for the job.

It checks and acts on descriptors, since the job could change a path after we had checked it.
"""

import errno
import os
import re
from collections.abc import Callable
from contextlib import ExitStack
from functools import cache

from . import interpreter, landlock

AT_FDCWD, AT_REMOVEDIR = -100, 0x200
STREAMS = {"/dev/stdin": "/dev/fd/0", "/dev/stdout": "/dev/fd/1", "/dev/stderr": "/dev/fd/2"}
OWN_DESCRIPTOR = re.compile(r"/(?:dev|proc/self)/fd/([0-9]+)")
WRITING = os.O_ACCMODE | os.O_TRUNC
CREATING = os.O_CREAT | os.O_WRONLY | os.O_TRUNC

# Each older call, as the newer one that covers it.
AS_NEWER: dict[str, Callable[..., tuple[str, tuple[int, ...]]]] = {
    "open": lambda path, flags, mode, *_: ("openat", (AT_FDCWD, path, flags, mode)),
    "creat": lambda path, mode, *_: ("openat", (AT_FDCWD, path, CREATING, mode)),
    "mkdir": lambda path, mode, *_: ("mkdirat", (AT_FDCWD, path, mode)),
    "unlink": lambda path, *_: ("unlinkat", (AT_FDCWD, path, 0)),
    "rmdir": lambda path, *_: ("unlinkat", (AT_FDCWD, path, AT_REMOVEDIR)),
    "symlink": lambda target, path, *_: ("symlinkat", (target, AT_FDCWD, path)),
    "rename": lambda old, new, *_: ("renameat", (AT_FDCWD, old, AT_FDCWD, new)),
    "link": lambda old, new, *_: ("linkat", (AT_FDCWD, old, AT_FDCWD, new)),
}


class FileCall(ExitStack):
    """One system call of one process. Leaving the context closes the descriptors that it took."""

    def __init__(
        self, pid: int, folder: str, readable: tuple[str, ...], text_at: Callable[[int], str]
    ) -> None:
        super().__init__()
        self._pid, self._folder, self._text_at = pid, folder, text_at
        self._readable = readable

    def perform(self, name: str, arguments: tuple[int, ...]) -> tuple[int, int] | None:
        """After an open, return the descriptor for the job, and whether it closes on exec."""
        if name in AS_NEWER:
            name, arguments = AS_NEWER[name](*arguments)
        a, b, c, d = (*arguments, 0)[:4]
        if name == "openat":
            return self._open(self._path(a, b), as_int(c), d & 0o1777), c & os.O_CLOEXEC
        if name == "mkdirat":
            os.mkdir(self._own_entry(self._path(a, b)), c & 0o1777)
        elif name == "unlinkat":
            (os.rmdir if c & AT_REMOVEDIR else os.unlink)(self._own_entry(self._path(a, b)))
        elif name == "symlinkat":
            os.symlink(self._text_at(a), self._own_entry(self._path(b, c)))
        elif name in ("renameat", "linkat"):
            old, new = self._own_entry(self._path(a, b)), self._own_entry(self._path(c, d))
            if name == "renameat":
                os.rename(old, new)
            else:
                os.link(old, new, follow_symlinks=False)
        else:
            raise OSError(errno.EPERM, "no devices or FIFOs")
        return None

    def _open(self, path: str, flags: int, mode: int) -> int:
        if flags & os.O_PATH:  # The kernel will not hand over such a descriptor.
            flags &= os.O_DIRECTORY | os.O_NOFOLLOW
        own = OWN_DESCRIPTOR.fullmatch(STREAMS.get(path, path))
        if own:
            path = f"/proc/{self._pid}/fd/{own[1]}"
        try:
            handle = self._handle(path, flags & os.O_NOFOLLOW)
        except FileNotFoundError:
            if not flags & os.O_CREAT:
                raise
            return self._hold(os.open(self._own_entry(path), flags | os.O_NOFOLLOW, mode))
        real = os.readlink(handle)
        is_own_stream = own and real.startswith(("pipe:", "/memfd:"))
        roots = (self._folder + "/", *(() if flags & WRITING else _roots(self._readable)))
        if not (is_own_stream or real in interpreter.DEVICES or f"{real}/".startswith(roots)):
            raise OSError(errno.EACCES, "outside the job's bounds")
        # The keeper must never wait for the other end of a pipe.
        fd = self._hold(os.open(handle, flags & ~os.O_NOFOLLOW | os.O_NONBLOCK, mode))
        os.set_blocking(fd, not flags & os.O_NONBLOCK)
        return fd

    def _own_entry(self, path: str) -> str:
        """Return a path that the job cannot bend. OSError unless it is in the job's folder."""
        parent, name = os.path.split(path.rstrip("/"))
        handle = self._handle(parent, os.O_DIRECTORY)
        if not f"{os.readlink(handle)}/".startswith(self._folder + "/"):
            raise OSError(errno.EEXIST if os.path.isdir(path) else errno.EACCES, "not the job's")
        if name == "..":
            raise OSError(errno.EEXIST, "it may lead out of the job's folder")
        return f"{handle}/{name}"

    def _path(self, base: int, address: int) -> str:
        path = self._text_at(address)
        if not path:
            raise OSError(errno.ENOENT, "an empty path")
        start = "cwd" if as_int(base) == AT_FDCWD else f"fd/{as_int(base)}"
        return os.path.join(f"/proc/{self._pid}/{start}", path)

    def _handle(self, path: str, flags: int) -> str:
        return f"/proc/self/fd/{self._hold(os.open(path, os.O_PATH | flags))}"

    def _hold(self, fd: int) -> int:
        self.callback(os.close, fd)
        return fd


@cache
def _roots(own: tuple[str, ...]) -> tuple[str, ...]:
    paths = (*interpreter.readable_paths(), *landlock.PROC_FILES, *filter(None, own))
    return tuple(os.path.realpath(path) + "/" for path in paths)


def as_int(argument: int) -> int:
    """Return the low 32 bits, which are all that the kernel reads of an `int`."""
    return (argument + 2**31) % 2**32 - 2**31
