"""Keeps the tests of large tasks on disk until a sample needs them."""

import hashlib
import os
import pickle
import tempfile
import weakref
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache, cached_property, partial
from typing import IO

from msgspec.structs import asdict, replace

from pytest_codeexec.errors import InputError
from pytest_codeexec.formats import rows
from pytest_codeexec.formats.fields import Row, blaming
from pytest_codeexec.formats.readers.livecodebench import PACKED_KEY
from pytest_codeexec.formats.rows import Place
from pytest_codeexec.memo import MEGABYTE, Memo
from pytest_codeexec.model import Calls, Streams, Task, digest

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
        whole = self.load()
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
        if isinstance(packed, str) and len(packed) >= rows.LARGE:
            # The rest of a LiveCodeBench row tells all but these tests, which are slow to unpack.
            brief = partial(build, {**row, PACKED_KEY: "[]"})
            packed_hash = hashlib.sha256(packed.encode()).digest()
            return partial(_light_task, brief, self._set_aside(place, row, build), packed_hash)
        size = place.size or _pickled_size(row)
        if size >= rows.LARGE:
            self._room -= size
            if self._room < 0:
                load = self._set_aside(place, row, build)
                return partial(_light_task, load, load)
        return partial(build, row)

    def _set_aside(
        self, place: Place, row: Row, build: Callable[[Row], Task]
    ) -> Callable[[], Task]:
        read = place.read_again
        if read is None:
            try:
                read = partial(self._read, self._spare.seek(0, os.SEEK_END))
                pickle.dump(row, self._spare)
                self._spare.flush()
            except OSError as error:
                raise InputError(f"its tests cannot be set aside in TMPDIR: {error}") from None

        def load() -> Task:
            with blaming(place):
                whole_row = read()
            return build(whole_row)

        return lambda: _loader(os.getpid()).submit(load).result()

    @cached_property
    def _spare(self) -> IO[bytes]:
        file = tempfile.TemporaryFile()  # noqa: SIM115  It lives as long as the tasks do.
        weakref.finalize(self, file.close)
        return file

    def _read(self, offset: int) -> Row:
        self._spare.seek(offset)
        row: Row = pickle.load(self._spare)
        return row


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


def _light_task(
    outline: Callable[[], Task], load: Callable[[], Task], packed_hash: bytes = b""
) -> Task:
    """Build a task without its inputs and outputs. `outline` may leave out the packed ones."""
    task = outline()
    if not isinstance(task.tests, Calls | Streams):
        return load() if packed_hash else task
    whole_digest = digest(task.digest, packed_hash) if packed_hash else task.digest
    empty = replace(task, tests=replace(task.tests, inputs=(), outputs=()))
    return LightTask(**asdict(empty), load=load, whole_digest=whole_digest)
