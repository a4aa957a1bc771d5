"""Follows one job, with its partner, from its start to its outcome."""

import time
from typing import Any, NamedTuple, Protocol

from . import wire
from .capture import Capture
from .scratch import Scratch
from .stopwatch import Stopwatch
from .wire import Ending, Job, Outcome, SandboxFault

TICK_S = 0.01
GRACE_S = 0.5
"""How long we wait for a job that is writing its stack, or is about to end by itself."""
# Waiting is not charged, so a job that never gets a processor needs an end of its own.
STARVED_FACTOR, STARVED_EXTRA_S = 50, 60


class Usage(NamedTuple):
    """What a job has done since the last look."""

    broken_limit: Ending | None
    waited_s: float = 0.0
    ran_s: float = 0.0


class Box(Protocol):
    """A folder, and the job that now runs in it."""

    capture: Capture
    scratch: Scratch

    def started_at(self) -> float | None:
        """Return when the job had everything and began, by the monotonic clock, if it has."""

    def has_ended(self) -> bool: ...

    def may_be_ending(self) -> bool:
        """Whether the partner may have seen the job's end before we did."""

    def look(self, interval_s: float) -> Usage: ...

    def ask_for_stack(self) -> None:
        """End the job in such a way that a runner first writes its stack to the channel."""

    def finish(self, at_once: bool) -> int:
        """End the job and read the last of its output. Return its exit code, or minus a signal.

        Unless `at_once`, its processes may live on until the launcher tidies up.
        """


class Launcher(Protocol):
    """One way to start jobs: by forking, or by spawning."""

    protections: tuple[str, ...]

    def receive(self) -> Any:
        """Return the caller's next message. EOFError if it has gone."""

    def start(self, job: Job, is_rerun: bool, as_server: bool = False) -> list[Box]:
        """Return the job's box, and its partner's if it has one."""

    def feed(self, request: bytes) -> None:
        """Have this written to the stdin of a job that was started as a server."""

    def wait(self, seconds: float) -> bool:
        """Wait at most so long for output or an end. Return whether the caller said to stop."""

    def tidy(self) -> None:
        """Get ready for the next job, while the caller reads the last one's outcome."""

    def close(self) -> None: ...


class Watch:
    """Times one run. Its channel is streamed to the descriptor `stream_to`, if one is given."""

    def __init__(self, launcher: Launcher, job: Job, boxes: list[Box], stream_to: int | None):
        self._launcher, self._job, self._boxes, self._stream_to = launcher, job, boxes, stream_to
        self._leader = boxes[-1]
        """The partner if there is one. The run ends with it."""
        self._stopwatch = Stopwatch()
        self._laps_s: list[float] = []
        self._lap_began_s = 0.0
        self._endings: dict[Box, Ending] = {}
        """Of the jobs that did not end by themselves."""

    def run(self) -> Outcome:
        """Follow the job to its end, and return its outcome."""
        self._follow()
        self._start_stopwatch()
        elapsed_s = self._stopwatch.charged_s()
        main = self._boxes[0]
        if "time" in self._endings.values():
            for box in self._endings:
                box.ask_for_stack()
            self._await_end(list(self._endings))
        elif not (self._endings or main.has_ended()) and main.may_be_ending():
            self._await_end([main])
        codes = [self._finish(box) for box in self._boxes]
        if not self._endings.get(self._leader):
            self._end_laps()  # Those in the last of its output.
        outcome = self._outcome(main, codes[0], elapsed_s)
        if self._job.partner:
            return outcome._replace(partner=self._outcome(self._leader, codes[1], elapsed_s))
        return outcome

    def _follow(self) -> None:
        """Return when the leader has ended or replied, or a job has been given its ending."""
        next_tick = time.monotonic() + TICK_S
        while not (self._endings or self._leader.has_ended()):
            if self._launcher.wait(max(0.0, next_tick - time.monotonic())):
                self._end_all("stopped")
            is_due = time.monotonic() >= next_tick
            if is_due:
                self._look()
            self._end_laps()
            for box in self._boxes:
                if box.capture.overflowed:
                    self._endings[box] = "output"
                elif box.capture.has_replied:
                    self._endings[box] = "reply"
            if is_due and not (self._endings or self._leader.has_ended()):
                self._check_time()
                self._stream()
                next_tick = time.monotonic() + TICK_S

    def _start_stopwatch(self) -> None:
        if not self._stopwatch.is_running:
            starts = [box.started_at() for box in self._boxes]
            if None not in starts:
                self._stopwatch.start(max(filter(None, starts)))

    def _look(self) -> None:
        self._start_stopwatch()
        interval_s = self._stopwatch.interval_s()
        waited_s = ran_s = 0.0
        for box in self._boxes:
            if box.has_ended():
                continue
            usage = box.look(interval_s)
            # Partners take turns, so their waits add up.
            waited_s += usage.waited_s
            ran_s += usage.ran_s
            if usage.broken_limit:
                self._endings[box] = usage.broken_limit
        self._stopwatch.advance(interval_s, waited_s, ran_s)

    def _end_laps(self) -> None:
        if self._leader.capture.laps == len(self._laps_s):
            return
        self._start_stopwatch()
        charged_s = self._stopwatch.charged_s()
        self._laps_s.append(charged_s - self._lap_began_s)
        self._laps_s += [0.0] * (self._leader.capture.laps - len(self._laps_s))
        self._lap_began_s = charged_s

    def _check_time(self) -> None:
        job, limit_s = self._job, self._job.time_s
        if job.laps_s:
            lap = min(len(self._laps_s), len(job.laps_s) - 1)
            limit_s = min(limit_s, self._lap_began_s + job.laps_s[lap])
        if self._stopwatch.is_running and self._stopwatch.booked_s() >= limit_s:
            self._end_all("time")
        watched_s = self._stopwatch.watched_s
        if watched_s > job.time_s * STARVED_FACTOR + STARVED_EXTRA_S:
            raise SandboxFault(f"the machine is too busy: no verdict after {watched_s:.0f} s")

    def _stream(self) -> None:
        if self._stream_to is None:
            return
        chunk = self._leader.capture.take_channel()
        if chunk:
            wire.send(self._stream_to, (wire.PARTIAL, chunk))
            self._stopwatch.skip()  # A slow caller stalls the job.

    def _end_all(self, ending: Ending) -> None:
        for box in self._boxes:
            if not box.has_ended():
                self._endings[box] = ending

    def _await_end(self, boxes: list[Box]) -> None:
        deadline = time.monotonic() + GRACE_S
        while time.monotonic() < deadline and not all(box.has_ended() for box in boxes):
            self._launcher.wait(TICK_S)

    def _finish(self, box: Box) -> int:
        if self._endings.get(box) == "reply":
            return 0
        at_once = (
            bool(box.capture.job.collect) or not self._leader.has_ended() or box in self._endings
        )
        if not box.has_ended():
            self._endings.setdefault(box, "stopped")
        return box.finish(at_once)

    def _outcome(self, box: Box, code: int, elapsed_s: float) -> Outcome:
        ending = self._endings.get(box, "signal" if code < 0 else "exit")
        if box.capture.overflowed:
            ending = "output"
        stdout, stderr, channel = map(bytes, box.capture.streams)
        files = {} if ending == "reply" else box.scratch.collect(box.capture.job.collect)
        laps_s = tuple(self._laps_s)
        return Outcome(ending, abs(code), stdout, stderr, channel, elapsed_s, files, laps_s)
