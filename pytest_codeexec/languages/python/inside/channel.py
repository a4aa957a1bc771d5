"""Writes the records in which a job reports."""

import sys
from os import _exit, getpid, write
from typing import Any, NoReturn

from pytest_codeexec.judging import records
from pytest_codeexec.judging.values import dumps
from pytest_codeexec.sandbox.inside.wire import LAP

from .endless.proof import Proof


class Channel:
    """One job's end of the channel to the caller."""

    def __init__(self, fd: int, key: str, farewell: bytes) -> None:
        self._fd, self._key, self._farewell = fd, key, farewell
        self._pid = getpid()
        self._unsent: list[bytes] = []

    def note(self, *record: object) -> None:
        """Have a record go out with the next one that is sent."""
        self._unsent.append(records.line(self._key, dumps(record)))

    def send(self, *record: object) -> None:
        self.note(*record)
        self.flush()

    def send_value(self, encoded: bytes) -> None:
        self._unsent.append(records.line(self._key, records.VALUE_START + encoded + b"]"))
        self.flush(LAP)

    def flush(self, ending: bytes = b"") -> None:
        """Write the records that have been noted, and then `ending`."""
        if getpid() != self._pid:
            _exit(0)  # A fork of the sample has come back into the runner.
        rest = b"".join([*self._unsent, ending])
        self._unsent.clear()
        try:
            while rest:  # Not `wire.write_all`: a sample may replace `os.write`.
                rest = rest[write(self._fd, rest) :]
        except OSError:
            _exit(0)  # The sample has closed the channel.

    def leave(self, *record: object) -> NoReturn:
        """Exit with status 0, after a last record if one is given."""
        flush_output()
        if record:
            self.note(*record)
        self.flush(self._farewell)
        _exit(0)

    def leave_endless(self, proof: Proof) -> NoReturn:
        self.leave("stop", "never_ends", proof.detail, proof.line)


def flush_output(*files: Any) -> None:
    for stream in files or (sys.stdout, sys.stderr, sys.__stdout__):
        try:  # noqa: SIM105 - contextlib is the sample's to patch.
            stream.flush()
        except BaseException:  # noqa: BLE001 - the sample may have closed or replaced it.
            pass
