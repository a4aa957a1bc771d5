"""The records in which a program reports on its channel: the proof that its tests ran.

A record is a line: the run's key, then a JSON array. Anything else on the channel is ignored.

    ["started"]                       the sample is about to load
    ["total", n]                      there are n tests
    ["held"]                          the next test held
    ["failed", reason, what, line]    it did not; `line` is the sample's, or null
    ["value", V]                      the next call returned V, as `values` writes it
    ["printed", text, is_fresh]       the next input of a batch gave this, or null if it raised
    ["stop", reason, what, line]      the sample cannot go on
    ["fault", message]                the task cannot be run
    ["overhead", seconds]             sealed tests have spent so much more time on passing calls
    ["done"]                          the tests have reached their end

Where each test has a time limit of its own, `wire.LAP` follows its record.
"""

import os

SAMPLE_FILE = "<sample>"
"""The sample's name in the stack that a job writes to the channel when its time is up."""
VALUE_START = b'["value",'


def new_key() -> str:
    return os.urandom(16).hex()


def line(key: str, record: bytes) -> bytes:
    """Put a record on a line of its own, whatever was written before it."""
    return b"\n%s%s\n" % (key.encode(), record)


class Reader:
    """Finds the records in a channel that comes in chunks."""

    def __init__(self, key: str) -> None:
        self._key = key.encode()
        self._partial: list[bytes] = []

    def feed(self, chunk: bytes) -> list[bytes]:
        """Return the records that this chunk completes."""
        self._partial.append(chunk)
        if b"\n" not in chunk:
            return []
        *lines, rest = b"".join(self._partial).split(b"\n")
        self._partial = [rest]
        return [each[len(self._key) :] for each in lines if each.startswith(self._key)]
