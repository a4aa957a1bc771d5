"""Collects what a job writes, counting it as it streams."""

from . import wire
from .wire import Job

STDOUT, STDERR, CHANNEL = range(3)
CHUNK = 65536
LAP_BYTES = 8  # What the time of one lap adds to an outcome.
LONGEST_HEADER = 20


class Capture:
    """One job's stdout, stderr and channel, and what they have shown so far."""

    def __init__(self, job: Job, as_server: bool = False, has_laps: bool = False) -> None:
        self.job = job
        self.has_laps = has_laps
        self._as_server = as_server
        self.await_reply()

    def await_reply(self) -> None:
        """Start afresh, as a server does for each request."""
        self.streams = (bytearray(), bytearray(), bytearray())
        self.overflowed = self.said_farewell = self.has_replied = False
        self.laps = 0
        self._output_room = self.job.output_bytes
        self._channel_room = self.job.channel_bytes

    def add(self, stream: int, chunk: bytes) -> None:
        if self.overflowed:
            return
        self.streams[stream].extend(chunk)
        if stream == CHANNEL:
            self.said_farewell = not self.job.argv and chunk.endswith(wire.FAREWELL)
            laps = chunk.count(wire.LAP) if self.has_laps else 0
            self.laps += laps
            self._channel_room -= len(chunk) + laps * LAP_BYTES
        else:
            self._output_room -= len(chunk)
        self.overflowed = self._channel_room < 0 or self._output_room < 0
        if self._as_server and stream == STDOUT:
            self._find_reply()

    def take_channel(self) -> bytes:
        """Return what has come since the last time."""
        taken = bytes(self.streams[CHANNEL])
        self.streams[CHANNEL].clear()
        return taken

    def _find_reply(self) -> None:
        """Once stdout is a length, a newline and so many bytes, leave only those bytes in it."""
        stdout = self.streams[STDOUT]
        length, newline, _ = stdout[:LONGEST_HEADER].partition(b"\n")
        if not newline and len(stdout) < LONGEST_HEADER:
            return
        body_bytes = len(stdout) - len(length) - 1
        if self.has_replied or not (newline and length.isdigit()) or body_bytes > int(length):
            self.overflowed = True
        elif body_bytes == int(length):
            del stdout[: len(length) + 1]
            self.has_replied = True


def captures(job: Job, as_server: bool) -> list[Capture]:
    """Return one for the job, and one for its partner if it has one."""
    if job.partner:
        return [Capture(job), Capture(job.partner, has_laps=bool(job.laps_s))]
    return [Capture(job, as_server, has_laps=bool(job.laps_s))]
