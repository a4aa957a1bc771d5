"""Measures how long a box's processes ran, and how long they waited for a processor.

See the kernel's scheduler/sched-stats, and proc_pid_stat(5).
"""

import os

from . import limits, procfs
from .stopwatch import LONGEST_GAP_S

CLOCK_TICKS_PER_S = os.sysconf("SC_CLK_TCK")
PROCESSOR_TIMES = slice(11, 15)  # A process's own, and its reaped children's.
MOST_BLOCKED_S = 10.0
"""Waiting for the host's disk or for a lock in its kernel is free so long: a job can cause it."""


class Scheduling:
    """Follows one job from look to look."""

    def __init__(self, family: procfs.Family) -> None:
        self.pids: list[int] = []
        """The job's living processes, at the last look."""
        self.tasks: list[str] = []
        self.needed_keeper = False
        """Since the last look. The keeper's wait for a processor was then the job's too."""
        self._family = family
        self._blocked_s = 0.0
        self._seen: dict[str, tuple[float, float]] = {}
        self._totals: tuple[float, float] | None = None

    def look(self, interval: float) -> tuple[float, float]:
        """Return the seconds waited and run in the `interval` since the last look."""
        self.pids, self.tasks, tasks_before, waited = [], [], self.tasks, 0.0
        ran = _processor_s(procfs.stat(f"/proc/{self._family.root}"))  # It reaps the orphans.
        states = set()
        for pid in self._family.members():
            fields = procfs.stat(f"/proc/{pid}")
            ran += _processor_s(fields)
            if not procfs.has_ended(fields):
                self.pids.append(pid)
                states.add(fields[procfs.STATE])
            for task in procfs.tasks(pid):
                self.tasks.append(task)
                waited = max(waited, self._new_wait(task, interval))
            if len(self.tasks) > limits.TASKS:
                break
        keeper_waited = _ran_and_waited("/proc/self")[1]
        ran_before, keeper_waited_before = self._totals or (ran, keeper_waited)
        self._totals = ran, keeper_waited
        if self.needed_keeper and waited < interval:
            waited = min(interval, waited + keeper_waited - keeper_waited_before)
        self.needed_keeper = False
        busy = min(interval, max(0, ran - ran_before))
        # A task that ends takes its figures with it, so this moment must stand for the interval.
        if set(tasks_before).difference(self.tasks) and any(map(_is_runnable, self.tasks)):
            waited = max(waited, interval - busy)
        if not self.pids:  # It is over, and only the fork server has yet to get a processor.
            waited = max(waited, interval)
        elif b"D" in states and self._blocked_s < MOST_BLOCKED_S:
            self._blocked_s += min(interval, LONGEST_GAP_S)
            waited = max(waited, interval - busy)
        return waited, busy

    def _new_wait(self, task: str, interval: float) -> float:
        ran, waited = _ran_and_waited(task)
        ran_before, waited_before = self._seen.get(task, (0, 0))
        unbooked = 0.0
        # The kernel books a wait only when it is over, and never the time that we were frozen.
        if ran == ran_before and _is_runnable(task) and measures_waiting():
            unbooked = interval
            waited = max(waited, waited_before + min(interval, LONGEST_GAP_S))
        self._seen[task] = ran, max(waited, waited_before)
        return max(unbooked, waited - waited_before)


def measures_waiting() -> bool:
    """Whether the kernel keeps the figures. gVisor does not."""
    return _ran_and_waited("/proc/self")[0] > 0


def _is_runnable(task: str) -> bool:
    return procfs.stat(task)[:1] == [b"R"]


def _processor_s(stat: list[bytes]) -> float:
    return sum(map(int, stat[PROCESSOR_TIMES])) / CLOCK_TICKS_PER_S


def _ran_and_waited(task: str) -> tuple[float, float]:
    ran_ns, waited_ns, *_ = procfs.read(f"{task}/schedstat").split() or (b"0", b"0")
    return int(ran_ns) / 1e9, int(waited_ns) / 1e9
