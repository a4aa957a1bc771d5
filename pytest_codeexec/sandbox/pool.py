"""Lends keepers to any number of threads, and replaces those that die."""

import os
import shutil
import sys
import threading
import time
from collections.abc import Callable
from queue import SimpleQueue
from typing import TypeVar

from pytest_codeexec.errors import HarnessFault
from pytest_codeexec.sandbox import host
from pytest_codeexec.sandbox.inside import limits
from pytest_codeexec.sandbox.inside.wire import Greeting, Job, Outcome, Setup
from pytest_codeexec.sandbox.link import Confinement, KeeperLost, Link, Profile, Watcher

T = TypeVar("T")
Purpose = tuple[Profile, Job | None]
"""What a keeper is good for: its profile, and the server that it keeps alive."""

PAUSES_S = (0.0, 0.0, 1.0)
"""Before each attempt at a job that the host disturbs."""
IDLE_BYTES_PER_SLOT = 384 * limits.MB
DESCRIPTORS_PER_IDLE_LINK = 6  # It holds two, and most must stay free for the caller.
JOBS_WORTH_TWO_LINKS = 16
PLAIN = Profile()


class Sandbox:
    """Runs jobs, each in a new process and an empty folder. Safe to use from several threads."""

    def __init__(
        self,
        confinement: Confinement = "kernel",
        python: str | None = None,
        workers: int | None = None,
    ) -> None:
        self.slots = host.slots(workers)
        # Keepers have neither our PATH nor our folder. Links stay: a venv is found through them.
        found = shutil.which(python) if python else sys.executable
        self._python = os.path.abspath(found or python or "")
        forks = sys.platform == "linux" and hasattr(os, "fork")
        cgroups = host.pids_cgroups()
        few_processes = forks and limits.spare_processes(cgroups) < (self.slots + 1) * limits.TASKS
        self._setup = Setup(confinement, forks, few_processes, cgroups, "", *PLAIN)
        self._limits = host.inherited_limits()
        self._free_slots: SimpleQueue[None] = SimpleQueue()
        for _ in range(self.slots):
            self._free_slots.put(None)
        self._having_slots: set[int] = set()
        self._lock = threading.Lock()
        self._idle = IdleLinks(self.slots)
        self._busy: set[Link] = set()
        self._jobs = 0
        self._closed = False

    def greeting(self, profile: Profile = PLAIN) -> Greeting:
        """Return what is in force, and on which interpreter. HarnessFault if it cannot be had."""
        return self._with_link((profile, None), lambda link, _: link.greeting, alternate=False)

    def limits(self) -> str:
        """Describe the inherited limits that are lower than ours, as in `ulimit -v 900000`."""
        return self._limits

    def idle_slots(self) -> int:
        return self._free_slots.qsize()

    def run(self, job: Job, profile: Profile = PLAIN) -> Outcome:
        return self._with_link((profile, None), lambda link, is_rerun: link.run(job, is_rerun))

    def watch(self, job: Job, profile: Profile, new_watcher: Callable[[], Watcher]) -> Outcome:
        """Run a job and stream its channel to a watcher, made anew if the job must start over."""
        return self._with_link(
            (profile, None), lambda link, is_rerun: link.run(job, is_rerun, new_watcher())
        )

    def ask(self, server: Job, profile: Profile, request: bytes) -> Outcome:
        """Have a program answer one request, and keep it alive in its box for the next.

        A request goes to its stdin and a reply comes on its stdout, each as the length in decimal,
        a newline and the bytes. The job's limits hold for each request. After any ending but
        `reply` the program is gone.
        """
        return self._with_link(
            (profile, server),
            lambda link, is_rerun: link.ask(server, is_rerun, request),
            alternate=False,
        )

    def close(self) -> None:
        with self._lock:
            self._closed = True
            idle = self._idle.take_all()
            for link in [*idle, *self._busy]:
                link.hang_up()
        for link in idle:
            link.close()

    def _with_link(
        self, purpose: Purpose, work: Callable[[Link, bool], T], alternate: bool = True
    ) -> T:
        """Do `work` in a slot. It is told whether an earlier attempt was disturbed."""
        thread = threading.get_ident()
        if thread in self._having_slots:  # A watcher may run a job, in the slot that it holds.
            return self._attempt(purpose, work, alternate)
        self._free_slots.get()
        try:
            self._having_slots.add(thread)
            return self._attempt(purpose, work, alternate)
        finally:
            self._having_slots.discard(thread)
            self._free_slots.put(None)

    def _attempt(self, purpose: Purpose, work: Callable[[Link, bool], T], alternate: bool) -> T:
        for attempt, pause_s in enumerate(PAUSES_S):
            if pause_s:
                time.sleep(pause_s)
            link, is_sound = None, False
            try:
                if not attempt:
                    link = self._take_idle(purpose, alternate)
                link = link or self._start_link(purpose[0])
                answer = work(link, attempt > 0)
                is_sound = True
                return answer
            except KeeperLost as lost:
                cause = str(lost)
            finally:
                if link:
                    self._give_back(link, purpose, is_sound)
        raise HarnessFault(f"{cause} (tried {len(PAUSES_S)} times)")

    def _take_idle(self, purpose: Purpose, alternate: bool) -> Link | None:
        """Take an idle link that fits, if there is one.

        With `alternate`, a lone caller with many jobs gets two links in turn, so that one tidies
        as the other works.
        """
        with self._lock:
            self._jobs += 1
            is_lone = self.slots > 1 and len(self._idle) + len(self._busy) == 1
            if alternate and is_lone and self._jobs > JOBS_WORTH_TWO_LINKS:
                return None
            link = self._idle.take(purpose, alternate)
            if link:
                self._busy.add(link)
            return link

    def _start_link(self, profile: Profile) -> Link:
        if self._closed:
            raise HarnessFault("the run was stopped")
        link = Link(self._python, self._setup._replace(**profile._asdict()))
        with self._lock:
            self._busy.add(link)
            if self._closed:
                link.hang_up()
        return link

    def _give_back(self, link: Link, purpose: Purpose, is_sound: bool) -> None:
        with self._lock:
            self._busy.remove(link)
            unwanted = self._idle.add(link, purpose) if is_sound and not self._closed else [link]
        for each in unwanted:
            each.close()


class IdleLinks:
    """As many keepers as fit in a budget of memory: many for compilers, few that hold pandas."""

    def __init__(self, slots: int) -> None:
        self._slots = slots
        self._most = host.descriptors() / DESCRIPTORS_PER_IDLE_LINK
        self._spare_bytes = min(max(slots, 3) * IDLE_BYTES_PER_SLOT, host.memory_bytes() / 4)
        self._by_age: dict[Link, Purpose] = {}
        self._by_purpose: dict[Purpose, list[Link]] = {}

    def __len__(self) -> int:
        return len(self._by_age)

    def add(self, link: Link, purpose: Purpose) -> list[Link]:
        """Return the links that must go to make room."""
        self._by_age[link] = purpose
        self._by_purpose.setdefault(purpose, []).append(link)
        self._spare_bytes -= link.memory_bytes
        unwanted = []
        while len(self) > self._slots and (self._spare_bytes < 0 or len(self) > self._most):
            unwanted.append(self._remove(next(iter(self._by_age))))
        return unwanted

    def take(self, purpose: Purpose, alternate: bool) -> Link | None:
        """Return the link that was last used or, with `alternate`, the one before it."""
        fitting = self._by_purpose.get(purpose)
        if not fitting:
            return None
        return self._remove(fitting[-2] if alternate and len(fitting) > 1 else fitting[-1])

    def take_all(self) -> list[Link]:
        return [self._remove(link) for link in list(self._by_age)]

    def _remove(self, link: Link) -> Link:
        purpose = self._by_age.pop(link)
        self._by_purpose[purpose].remove(link)
        if not self._by_purpose[purpose]:
            del self._by_purpose[purpose]
        self._spare_bytes += link.memory_bytes
        return link
