"""Keeps what was costly to find out, under a key made from everything it depends on."""

import sqlite3
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Protocol

from pytest_codeexec.memo import MEGABYTE, Memo

OPENING_ATTEMPTS = 100
SAVE_INTERVAL_S = 0.2
"""A commit costs far more than a value. A killed run loses the values of one such interval."""
SCHEMA = """
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = NORMAL;
    CREATE TABLE IF NOT EXISTS kept (key TEXT PRIMARY KEY, value BLOB);
"""


class Store(Protocol):
    """Holds bytes by key. Safe to use from several threads."""

    def get(self, key: str) -> bytes | None:
        """Return the value, if it is kept."""

    def put(self, key: str, value: bytes) -> None:
        """Keep the value, in place of any other with this key."""


class DiskStore:
    """Keeps values in an SQLite file that processes share.

    A damaged file is replaced. That, or a full disk, costs only the work of finding values again.
    """

    def __init__(self, folder: Path) -> None:
        self._lock = threading.Lock()
        self._path = folder / "store.sqlite"
        self._unsaved: dict[str, bytes] = {}
        self._next_save = 0.0
        try:
            self._db = _open(self._path)
        except sqlite3.Error as error:
            if not _is_damage(error):
                raise
            self._db = _open_anew(self._path)

    def get(self, key: str) -> bytes | None:
        """Return the value, if it is kept."""
        with self._lock:
            if key in self._unsaved:
                return self._unsaved[key]
            try:
                row = self._db.execute("SELECT value FROM kept WHERE key = ?", [key]).fetchone()
            except sqlite3.Error as error:
                self._recover(error)
                return None
        return row[0] if row else None

    def put(self, key: str, value: bytes) -> None:
        """Keep the value. One that closely follows a save waits for a later one."""
        with self._lock:
            self._unsaved[key] = value
        if time.monotonic() >= self._next_save:
            self.save()

    def save(self) -> None:
        """Write the values that are waiting, so that other processes see them."""
        with self._lock:
            self._next_save = time.monotonic() + SAVE_INTERVAL_S
            unsaved, self._unsaved = self._unsaved, {}
            try:
                with self._db:
                    self._db.executemany("REPLACE INTO kept VALUES (?, ?)", unsaved.items())
            except sqlite3.Error as error:
                self._recover(error)

    def close(self) -> None:
        """Save, and close the file."""
        self.save()
        with self._lock:
            self._db.close()

    def _recover(self, error: sqlite3.Error) -> None:
        if _is_damage(error):
            self._db.close()
            with suppress(sqlite3.Error, OSError):
                self._db = _open_anew(self._path)


def _is_damage(error: sqlite3.Error) -> bool:
    """A locked file, a full disk and a closed connection raise subclasses."""
    return type(error) is sqlite3.DatabaseError


def _open(path: Path) -> sqlite3.Connection:
    db = sqlite3.connect(path, timeout=60, isolation_level="IMMEDIATE", check_same_thread=False)
    for attempts_left in reversed(range(OPENING_ATTEMPTS)):
        try:
            db.executescript(SCHEMA)
            break
        except sqlite3.Error as error:
            # SQLite does not wait while another process changes a new file's journal mode.
            if not attempts_left or "locked" not in str(error):
                db.close()
                raise
            time.sleep(0.01)
    return db


def _open_anew(path: Path) -> sqlite3.Connection:
    for suffix in ("", "-wal", "-shm"):
        Path(f"{path}{suffix}").unlink(missing_ok=True)
    return _open(path)


class MemoryStore:
    """Forgets the oldest values past its size, so that a long training run stays flat."""

    def __init__(self, size: int = 64 * MEGABYTE) -> None:
        self._kept: Memo[bytes] = Memo(size, weigh=len)

    def get(self, key: str) -> bytes | None:
        """Return the value, if it is kept."""
        return self._kept.peek(key)

    def put(self, key: str, value: bytes) -> None:
        """Keep the value."""
        self._kept.put(key, value)
