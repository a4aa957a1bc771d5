"""A samples file that only grows, and only by rows made the same way as those in it."""

import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, Literal

import msgspec
from msgspec import Struct

from pytest_codeexec.chat import ChatReply
from pytest_codeexec.errors import InputError


class SampleRow(Struct, omit_defaults=True):
    """One line of the file."""

    task_id: str
    generation: str
    finish_reason: Literal["stop", "length"]
    model: str
    prefilled: bool
    request_digest: str
    """Changes with the prompt and the sampling settings."""
    refusal: str = ""


class OutputFile:
    """An open samples file, which no other run can write."""

    def __init__(self, path: Path, file: BinaryIO) -> None:
        self._path = path
        self._file = file

    def resume(self, model: str, request_digests: Mapping[str, str]) -> Counter[str]:
        """Count each task's rows. The file is touched only once all of them have proved ours."""
        counts: Counter[str] = Counter()
        line = b"\n"
        self._file.seek(0)
        for number, line in enumerate(self._file, 1):
            if line.isspace():
                continue
            if _is_half_written(line) and (counts or _starts_as_ours(line, request_digests)):
                self._file.truncate(self._file.tell() - len(line))
                return counts
            try:
                row = msgspec.json.decode(line, type=SampleRow)
            except ValueError:
                raise self._refusal(number, "was not written by codeexec generate") from None
            if row.model != model:
                raise self._refusal(number, f"is from another model, {row.model!r}")
            if row.task_id not in request_digests:
                raise self._refusal(number, f"is for {row.task_id!r}, which is not among the tasks")
            if row.request_digest != request_digests[row.task_id]:
                raise self._refusal(number, "was made with another template, task text or settings")
            counts[row.task_id] += 1
        if not line.endswith(b"\n"):
            self._file.write(b"\n")
        return counts

    def append(self, task_id: str, reply: ChatReply, model: str, request_digest: str) -> None:
        """Write a reply's row through to the system."""
        ended: Literal["stop", "length"] = "length" if reply.cut_off else "stop"
        row = SampleRow(
            task_id, reply.text, ended, model, reply.prefilled, request_digest, reply.refusal
        )
        self._file.write(msgspec.json.encode(row) + b"\n")
        self._file.flush()

    def _refusal(self, number: int, why: str) -> InputError:
        return InputError(f"{self._path}:{number} {why}: choose another --output")


@contextmanager
def open_samples(path: Path) -> Iterator[OutputFile]:
    """Open or make the file, and lock it."""
    if path.suffix != ".jsonl":
        raise InputError(f"{path}: the name of a samples file must end in .jsonl")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("a+b") as file:
            _lock(file, path)
            yield OutputFile(path, file)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None


def _lock(file: BinaryIO, path: Path) -> None:
    """Keep other runs out until the file is closed."""
    try:
        if sys.platform == "win32":
            import msvcrt

            file.seek(2**31 - 2)  # Nobody else can read a locked byte, so take one far out.
            msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError):
        raise InputError(f"another codeexec generate is writing {path}") from None


def _is_half_written(line: bytes) -> bool:
    if line.endswith(b"\n") or not line.startswith(b"{"):
        return False
    try:
        msgspec.json.decode(line)
    except ValueError:
        return True
    return False


def _starts_as_ours(line: bytes, task_ids: Iterable[str]) -> bool:
    """Whether a lone half line is the start of our first row, and not a user's broken file."""
    starts = (b'{"task_id":%b,"generation":"' % msgspec.json.encode(name) for name in task_ids)
    return any(start.startswith(line[: len(start)]) for start in starts)
