"""Keeps the tests of large tasks on disk until a sample needs them."""

import hashlib
import os
import pickle
import tempfile
import weakref
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache, cached_property, partial
from typing import IO

from msgspec.structs import asdict, replace

from pytest_codeexec.errors import InputError
from pytest_codeexec.formats import jsontext
from pytest_codeexec.formats.fields import Row, blaming
from pytest_codeexec.formats.readers import livecodebench
from pytest_codeexec.formats.readers.livecodebench import PACKED_KEY, PIECE
from pytest_codeexec.formats.rows import Place
from pytest_codeexec.memo import MEGABYTE, Memo
from pytest_codeexec.model import Calls, Streams, Task, digest

LARGE = 64 * 1024
"""The size from which a row may be left on disk."""
ROWS_IN_MEMORY = 16 * MEGABYTE
"""How much of a source's large rows is simply kept."""
TESTS_IN_MEMORY = 32 * MEGABYTE
"""How much of the tests that were unpacked last is kept for further samples."""


class LightTask(Task, frozen=True, dict=True, kw_only=True):
    """A task whose `tests` are empty, and only show their kind."""

    load: Callable[[], Task]
    whole_digest: str

    @cached_property
    def digest(self) -> str:
        """The digest of the task with its tests."""
        return self.whole_digest

    def unpacked(self) -> Task:
        """Return the task with its tests, which are read again unless they were used lately."""
        return _recent.get(self.load, self._load_whole)

    def _load_whole(self) -> Task:
        _recent.put(None, self)  # An empty entry pushes out tests that are over the limit alone.
        whole = _loader(os.getpid()).submit(self.load).result()
        vars(whole)["digest"] = self.digest  # This spares a copy of the tests, and a pass over it.
        return whole


def _size(task: Task) -> int:
    assert isinstance(task.tests, Calls | Streams)
    return sum(map(len, task.tests.inputs)) + sum(map(len, task.tests.outputs or ()))


_recent: Memo[Task] = Memo(TESTS_IN_MEMORY, weigh=_size)


class Shelf:
    """Holds the rows of a source: in memory, where they are in their file, or in a spare file."""

    def __init__(self) -> None:
        self._room = ROWS_IN_MEMORY

    def put(self, place: Place, row: Row, build: Callable[[Row], Task]) -> Callable[[], Task]:
        """Keep a row, and return a function that builds its task."""
        packed = row.get(PACKED_KEY)
        if isinstance(packed, str) and len(packed) >= LARGE and livecodebench.is_packed(packed):
            return self._put_packed(place, {**row, PACKED_KEY: "[]"}, packed, build)
        size = place.size or _pickled_size(row)
        if size >= LARGE:
            self._room -= size
        if size < LARGE or self._room >= 0:
            return partial(build, row)
        decode: Callable[[bytes], Row] = jsontext.decode
        if place.read_bytes is None:
            place, decode = self._set_aside(place, [pickle.dumps(row)]), pickle.loads

        def load() -> Task:
            with blaming(place):
                whole_row = decode(_read(place, 0, place.size))
            return build(whole_row)

        return lambda: _light_task(load(), load)

    def _put_packed(
        self, place: Place, rest: Row, packed: str, build: Callable[[Row], Task]
    ) -> Callable[[], Task]:
        """Keep the rest of a LiveCodeBench row, which tells all about the task but these tests."""
        packed_hash = hashlib.sha256()
        for piece in livecodebench.pieces_of(packed):
            packed_hash.update(piece)
        span = _span_of(packed, place) or self._set_aside(place, livecodebench.pieces_of(packed))

        def load() -> Task:
            with blaming(place):
                starts = range(0, span.size, PIECE)
                cases = livecodebench.unpack(_read(span, start, PIECE) for start in starts)
            return build({**rest, PACKED_KEY: cases})

        return lambda: _light_task(build(rest), load, packed_hash.digest())

    def _set_aside(self, place: Place, pieces: Iterable[bytes]) -> Place:
        """Write to the spare file, and return a place that is read from there."""
        try:
            offset = self._spare.seek(0, os.SEEK_END)
            size = sum(map(self._spare.write, pieces))
            self._spare.flush()
        except OSError as error:
            raise InputError(f"its tests cannot be set aside in TMPDIR: {error}") from None
        return replace(place, offset=offset, size=size, read_bytes=self._read_spare)

    @cached_property
    def _spare(self) -> IO[bytes]:
        file = tempfile.TemporaryFile()  # noqa: SIM115  It lives as long as the tasks do.
        weakref.finalize(self, file.close)
        return file

    def _read_spare(self, offset: int, size: int) -> bytes:
        """Read without a lock: tasks are built before grading begins, and loaded in one thread."""
        self._spare.seek(offset)
        return self._spare.read(size)


def _read(place: Place, start: int, most: int) -> bytes:
    assert place.read_bytes
    return place.read_bytes(place.offset + start, min(most, place.size - start))


def _span_of(text: str, line: Place) -> Place | None:
    """Find a long string in its line. Return None unless it stands there without any escape."""
    if line.read_bytes is None or not text.isascii():
        return None
    opening, closing = f'"{text[:64]}'.encode(), f'{text[-64:]}"'.encode()
    start = _read(line, 0, line.size - len(text) + len(opening)).find(opening) + 1
    if not start or _read(line, start + len(text) + 1 - len(closing), len(closing)) != closing:
        return None
    return replace(line, offset=line.offset + start, size=len(text))


def _pickled_size(row: Row) -> int:
    """Measure a row. One with objects that cannot be set aside counts as small."""
    try:
        return len(pickle.dumps(row))
    except (pickle.PicklingError, TypeError, AttributeError):
        return 0


@cache
def _loader(process: int) -> ThreadPoolExecutor:
    """Return the one thread in which a process loads large rows. A forked one needs its own.

    A lock would not do, since malloc keeps what each thread has freed for that thread alone.
    """
    return ThreadPoolExecutor(1, "codeexec-unpack")


def _light_task(task: Task, load: Callable[[], Task], packed_hash: bytes = b"") -> Task:
    """Drop a task's inputs and outputs. With `packed_hash`, it lacks the packed ones already."""
    if not isinstance(task.tests, Calls | Streams):
        return load() if packed_hash else task
    whole_digest = digest(task.digest, packed_hash) if packed_hash else task.digest
    empty = replace(task, tests=replace(task.tests, inputs=(), outputs=()))
    return LightTask(**asdict(empty), load=load, whole_digest=whole_digest)
