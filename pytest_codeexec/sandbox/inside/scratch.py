"""The folder that a job works in, as the keeper sees it. Nothing in it can be trusted."""

import errno
import os
import stat
from collections.abc import Callable
from contextlib import suppress

from . import limits


class Scratch:
    """Fills, measures and wipes one folder."""

    def __init__(self, path: str) -> None:
        self.path = path
        # The way to an interpreter that lives under /tmp. A job can change links, but not mounts.
        self._links = {e.name: os.readlink(e) for e in os.scandir(path) if e.is_symlink()}
        self._fixed = frozenset(os.listdir(path)).difference(self._links)
        self._reset()

    def fill(self, files: tuple[tuple[str, bytes], ...]) -> None:
        for name, content in files:
            path = os.path.join(self.path, name)
            if "/" in name:
                os.makedirs(os.path.dirname(path), exist_ok=True)
            with open(path, "xb") as file:
                file.write(content)
            os.chmod(path, 0o755)

    def collect(self, names: tuple[str, ...]) -> dict[str, bytes]:
        """Call this only when the job's processes are gone, so that none can swap in a link."""
        found = {}
        for name in names:
            with suppress(OSError):
                if self._is_plain_file(name):
                    with open(os.path.join(self.path, name), "rb") as file:
                        found[name] = file.read()
        return found

    def _is_plain_file(self, name: str) -> bool:
        """Whether `name` is a regular file, with no link on the way to it."""
        path, mode = self.path, 0
        for part in name.split("/"):
            path = os.path.join(path, part)
            mode = os.lstat(path).st_mode
            if stat.S_ISLNK(mode):
                return False
        return stat.S_ISREG(mode)

    def overfull(self, unlinked_bytes: int = 0, written_bytes: Callable[[], int] = int) -> bool:
        """Whether the folder is past its limits.

        If part of it is locked or too deep to look into, all that the job has written counts.
        """
        size, count, folders, hidden = unlinked_bytes, 0, [self.path], False
        while folders and size <= limits.SCRATCH_BYTES and count <= limits.SCRATCH_FILES:
            try:
                with os.scandir(folders.pop()) as entries:
                    for entry in entries:
                        count += 1
                        size += entry.stat(follow_symlinks=False).st_size
                        if entry.is_dir(follow_symlinks=False):
                            folders.append(entry.path)
            except OSError as error:
                hidden |= error.errno in (errno.EACCES, errno.ENAMETOOLONG)
        if hidden:
            size = max(size, written_bytes())
        return size > limits.SCRATCH_BYTES or count > limits.SCRATCH_FILES

    def wipe(self) -> None:
        # `_reset` zeroes the folder's times, so whatever a job does to it shows.
        if _state(self.path) != self._clean:
            os.chmod(self.path, 0o700)
            _empty(self.path, self._fixed)
            for name, target in self._links.items():
                os.symlink(target, os.path.join(self.path, name))
            self._reset()

    def _reset(self) -> None:
        os.chmod(self.path, 0o700)
        os.utime(self.path, (0, 0))
        self._clean = _state(self.path)


def remove(path: str) -> None:
    os.chdir(os.sep)
    _empty(path, frozenset())
    os.rmdir(path)


def _state(path: str) -> object:
    status = os.stat(path)
    readable = status.st_mode & stat.S_IRUSR
    return status.st_mode, status.st_mtime_ns, status.st_ctime_ns, readable and os.listdir(path)


def _empty(root: str, fixed: frozenset[str]) -> None:
    """Remove all but `fixed`, whatever its mode and depth, by lifting folders to the top."""
    while names := set(os.listdir(root)) - fixed:
        for name in names:
            path = os.path.join(root, name)
            if not stat.S_ISDIR(os.lstat(path).st_mode):
                os.unlink(path)
                continue
            os.chmod(path, 0o700)
            for entry in list(os.scandir(path)):
                if entry.is_dir(follow_symlinks=False):
                    os.chmod(entry.path, 0o700)
                    os.rename(entry.path, os.path.join(root, os.urandom(12).hex()))
                else:
                    os.unlink(entry.path)
            os.rmdir(path)
