"""Sends programs to a Ray cluster, with a lane for each actor.

An actor holds one of the cluster's processors and runs one program at a time. Actors are found by
name, so all callers share them. They end with the caller that made them, and whoever still needs
them then makes new ones, as after any other loss.
"""

import atexit
import logging
import threading
import time
from collections.abc import Sequence
from concurrent.futures import wait
from importlib import import_module
from typing import Any

import msgspec
import ray

from pytest_codeexec.backends import remote
from pytest_codeexec.backends.remote import Answer, Lost, RemoteBackend
from pytest_codeexec.errors import HarnessFault, InputError
from pytest_codeexec.memo import MEGABYTE, Memo
from pytest_codeexec.model import Program, Settings, Task
from pytest_codeexec.version import __version__

NAMESPACE = f"pytest-codeexec-{__version__}"
ACTOR_MODULE = "pytest_codeexec.integrations.ray_actor"
MOST_THREADS = 2048
SHARED_TASKS_BYTES = 256 * MEGABYTE
SMALL_TASK_BYTES = 100 * 1024
"""Below this size Ray sends its own values with each call too, which costs less than a fetch."""
PATIENCE_S = 120.0
"""How long programs wait while there is no actor at all, as when Ray is adding a node."""
POLL_S = 0.5


class RayBackend(RemoteBackend):
    """The backend `ray`."""

    def __init__(self, settings: Settings) -> None:
        _connect()
        count = settings.workers or _default_count()
        self._cluster = Cluster(settings)
        # The highest number comes first, so that a caller that starts meanwhile sees the count.
        lanes = [ActorLane(self._cluster, number) for number in reversed(range(count))]
        super().__init__("on Ray", lanes, min(2 * count * remote.BATCH, MOST_THREADS))
        atexit.register(self.close)  # Before Ray's own handler disconnects.

    def close(self) -> None:
        """Stop the lanes, and let go of the actors."""
        super().close()
        self._cluster.close()


class Cluster:
    """What the lanes of one caller share."""

    def __init__(self, settings: Settings) -> None:
        self.where = (settings.isolation, settings.python)
        self.closed = threading.Event()
        self.actors: dict[int, Any] = {}
        self.losses = 0
        self.trouble = "Ray has no processor free for it"
        self._actor_class = ray.remote(import_module(ACTOR_MODULE).Grader)
        self._lock = threading.Lock()
        self._ready: set[int] = set()
        self._last_ready = time.monotonic()
        self._tasks = _new_task_memo()

    def actor(self, number: int) -> Any:
        """Find the actor of this number, or make it. It may still be waiting for a processor."""
        with self._lock:
            self.check_connection()
            options = {"name": str(number), "namespace": NAMESPACE, "get_if_exists": True}
            found = self._actor_class.options(num_cpus=1, **options).remote()
            # An actor lives as long as the handle that it was made with, so that one is kept.
            if self.actors.get(number) != found:
                self.actors[number] = found
            return self.actors[number]

    def shared(self, task: Task) -> Any:
        """Return the encoded task or, if it is large, a reference that a node fetches once."""

        def put() -> tuple[Any, int]:
            encoded = msgspec.msgpack.encode(task)
            if len(encoded) < SMALL_TASK_BYTES:
                return encoded, len(encoded)
            return ray.put(encoded), len(encoded)

        return self._tasks.get(task.digest, put)[0]

    def note_ready(self, number: int) -> None:
        """Count this actor as alive."""
        with self._lock:
            self._ready.add(number)

    def note_not_ready(self, number: int) -> None:
        """Stop counting this actor as alive."""
        with self._lock:
            if number in self._ready:
                self._ready.remove(number)
                self._last_ready = time.monotonic()

    def note_loss(self) -> None:
        """Make every lane check its actor, which may have been on the same node."""
        with self._lock:
            self.losses += 1
            self._tasks = _new_task_memo()

    def check_connection(self) -> None:
        """Raise if this process has left the cluster, since Ray would then start a new one."""
        if self.closed.is_set() or not ray.is_initialized():
            raise HarnessFault("this process has left the Ray cluster")

    def check_patience(self) -> None:
        """Raise if the run has ended, or there has been no actor for too long."""
        if self.closed.is_set():
            raise HarnessFault(remote.STOPPED)
        if not self._ready and time.monotonic() - self._last_ready > PATIENCE_S:
            raise HarnessFault(f"no Ray actor has started in {PATIENCE_S:.0f} s: {self.trouble}")

    def close(self) -> None:
        """Drop the handles, which ends the actors that this caller made."""
        with self._lock:
            self.closed.set()
            self.actors.clear()
            self._tasks = _new_task_memo()


class ActorLane:
    """Carries batches to the actor of one number."""

    def __init__(self, cluster: Cluster, number: int) -> None:
        self._cluster = cluster
        self._number = number
        self._losses_seen = -1
        """The cluster's count of losses when the actor last showed that it was alive."""
        self._ping: Any = None
        cluster.actor(number)

    def wait_until_ready(self) -> None:
        """Block until the actor has answered a ping since the cluster's last loss."""
        while self._losses_seen != self._cluster.losses:
            self._cluster.note_not_ready(self._number)
            losses = self._cluster.losses
            if self._answers_ping():
                self._losses_seen = losses
                self._cluster.note_ready(self._number)
            else:
                self._cluster.check_patience()

    def send(self, programs: list[Program]) -> Sequence[Answer]:
        """Return the answers that the actor finds in one slice of its time."""
        cluster = self._cluster
        if self._losses_seen != cluster.losses:
            return []
        cluster.check_connection()
        tasks = {program.task.digest: cluster.shared(program.task) for program in programs}
        bare = msgspec.msgpack.encode([remote.without_task(program) for program in programs])
        try:
            reply = cluster.actors[self._number].run.remote(cluster.where, bare, tasks)
            encoded = reply.future().result()
        except Exception as error:  # noqa: BLE001 - a stale handle raises a plain one.
            cluster.note_loss()
            raise Lost(f"a Ray actor was lost: {error}") from None
        return msgspec.msgpack.decode(encoded, type=list[Answer])

    def _answers_ping(self) -> bool:
        """Wait a moment for the actor to show that it is alive, making a new one if need be."""
        try:
            if self._ping is None:
                self._ping = self._cluster.actor(self._number).ping.remote(__version__).future()
            if not wait([self._ping], POLL_S).done:
                return False
            self._ping.result()
            alive = True
        except Exception as error:  # noqa: BLE001 - Ray raises several builtin kinds too.
            self._cluster.trouble = str(error)
            self._cluster.closed.wait(POLL_S)
            alive = False
        self._ping = None
        return alive


def _connect() -> None:
    """Join the cluster that this process is in, else that of RAY_ADDRESS, else this machine's."""
    if ray.is_initialized():
        return
    try:
        ray.init("auto", logging_level=logging.ERROR, log_to_driver=False)
    except ConnectionError as error:
        raise InputError(f"the backend `ray` found no cluster. {error}") from None


def _default_count() -> int:
    """Count the actors that other callers use or, for the first caller, the free processors."""
    free = int(ray.available_resources().get("CPU", 0))
    named: list[Any] = ray.util.list_named_actors(all_namespaces=True)
    numbers = [int(actor["name"]) for actor in named if actor["namespace"] == NAMESPACE]
    if numbers:
        return max(numbers) + 1
    return max(free, 1)


def _new_task_memo() -> Memo[tuple[Any, int]]:
    return Memo(SHARED_TASKS_BYTES, weigh=lambda kept: kept[1])
