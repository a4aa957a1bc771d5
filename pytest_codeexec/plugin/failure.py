"""A failed sample as pytest's terminal and its JUnit writer see it."""

from collections.abc import Collection
from html import escape
from typing import Any

from pytest_codeexec.model import Result
from pytest_codeexec.reports.failure import describe

# CI services refuse large files: GitLab those over 30 MB.
JUNIT_BYTES = 14_000_000
MARKUP_BYTES = 130
"""The tags and attributes around one failed test case."""
LEAST_ROOM = 60
ROOM_FOR_CODE = 1000


def junit_room(node_ids: Collection[str]) -> int:
    """Work out the bytes that each sample's message and text may take together."""
    names = len(escape("".join(node_ids)).encode())
    return max((JUNIT_BYTES - names) // max(len(node_ids), 1) - MARKUP_BYTES, LEAST_ROOM)


class _Crash(str):
    """The one line of a failure. pytest reads it both ways."""

    @property
    def message(self) -> str:
        """The line itself."""
        return str(self)


class Failure:
    """A report's `longrepr`. Of thousands only a few are shown, so the text is made on demand."""

    __slots__ = ("_room", "headline", "result")

    def __init__(self, result: Result, headline: str, room: int | None) -> None:
        self.result = result
        self.headline = headline
        self._room = room

    @property
    def reprcrash(self) -> _Crash:
        """The line that pytest's short summary and JUnit's `message` show."""
        return _Crash(self.headline if self._room is None else _fit(self.headline, self._room // 2))

    def toterminal(self, out: Any) -> None:
        """Print the code and what went wrong."""
        for line in describe(self.result).split("\n"):
            explains = line.startswith("E   ")  # Marked as in pytest's own failures.
            out.line(line, red=explains, bold=explains)

    def __str__(self) -> str:
        if self._room is None:
            return describe(self.result)
        if self._room < ROOM_FOR_CODE:
            return self.reprcrash.message
        room = self._room - _xml_size(self.reprcrash)
        text = describe(self.result)
        if _xml_size(text) > room:  # The code gives way, since what went wrong comes after it.
            text = describe(self.result, code_lines=3)
        return _fit(text, room)


def _xml_size(text: str) -> int:
    return len(escape(text).encode())


def _fit(text: str, room: int) -> str:
    if _xml_size(text) <= room:
        return text
    while (size := _xml_size(text)) > room - 3:
        text = text[: len(text) * (room - 3) // size]
    return text + "..."
