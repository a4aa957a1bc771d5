"""What runs on a Ray cluster: `Grader` answers the backend `ray`."""

import time
from collections.abc import Mapping
from functools import partial
from typing import Any

import msgspec
import ray
from msgspec.structs import replace

from pytest_codeexec.backends.local import LocalBackend
from pytest_codeexec.backends.remote import Answer, answer_here
from pytest_codeexec.errors import HarnessFault
from pytest_codeexec.extensions import Extensions
from pytest_codeexec.memo import MEGABYTE, Memo
from pytest_codeexec.model import Isolation, Program, Task
from pytest_codeexec.store import MemoryStore
from pytest_codeexec.version import __version__

SLICE_S = 0.25
"""After this long an actor hands back the rest of its batch, so that idle actors can share it."""
KEPT_TASKS_BYTES = 64 * MEGABYTE

Where = tuple[Isolation, str | None]
"""The isolation and the Python that a caller asks for."""


class Grader:
    """Runs one program at a time, since Ray gives it one processor. Messages are MessagePack."""

    def __init__(self) -> None:
        self._extensions = Extensions()
        self._code_digest = self._extensions.fingerprint()
        self._store = MemoryStore()
        self._backends: dict[Where, LocalBackend] = {}
        self._tasks: Memo[tuple[Task, int]] = Memo(KEPT_TASKS_BYTES, weigh=lambda kept: kept[1])

    def ping(self, version: str) -> None:
        """Show that the actor is alive. Raises if the caller has another version."""
        if version != __version__:
            raise HarnessFault(f"the node has pytest-codeexec {__version__}, not {version}")

    def run(self, where: Where, programs: bytes, tasks: Mapping[str, Any]) -> bytes:
        """Answer the first programs. `tasks` has a task, or a reference to it, by its digest."""
        if where not in self._backends:
            hooks = self._extensions.hook
            self._backends[where] = LocalBackend(*where, hooks, self._store, workers=1)
        deadline = time.monotonic() + SLICE_S
        answers: list[Answer] = []
        for bare in msgspec.msgpack.decode(programs, type=list[Program]):
            task, _ = self._tasks.get(bare.task.id, partial(_fetch, tasks[bare.task.id]))
            program = replace(bare, task=task)
            answers.append(answer_here(self._backends[where], self._code_digest, program))
            if time.monotonic() > deadline:
                break
        return msgspec.msgpack.encode(answers)


def _fetch(shared: Any) -> tuple[Task, int]:
    encoded: bytes = shared if isinstance(shared, bytes) else ray.get(shared)
    return msgspec.msgpack.decode(encoded, type=Task), len(encoded)
