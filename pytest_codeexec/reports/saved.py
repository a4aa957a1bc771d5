"""The reports that programs read: `.jsonl`, which also opens again, and `.json`."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec import UNSET, Struct
from msgspec.structs import asdict, replace

from pytest_codeexec.errors import InputError
from pytest_codeexec.metrics.figures import SCALES
from pytest_codeexec.metrics.run import Run, Saved
from pytest_codeexec.metrics.summary import Summary
from pytest_codeexec.model import Result
from pytest_codeexec.reports.text import visible

T = TypeVar("T")
FORMAT_VERSION = 2
"""Raise it when an older release would misread a report. Every earlier version must still open."""


class _Version(Struct):
    """What a report of any version has in each row."""

    format_version: int


class _Heading(Struct):
    """What the first row holds besides its result."""

    run: Run | None = None
    rows: int = 0


def as_rows(summary: Summary, results: Sequence[Result]) -> Iterator[bytes]:
    """Yield the `.jsonl` report. Only a task's first row holds its prompt and criteria."""
    version = b',"format_version":%d}\n' % FORMAT_VERSION
    seen: set[str] = set()
    for result in results:
        row: object = result
        if not seen:
            row = asdict(result) | asdict(_Heading(summary.run, len(results)))
        elif result.task_id in seen:
            row = replace(result, prompt=UNSET, criteria=UNSET)
        seen.add(result.task_id)
        yield _encode(row).removesuffix(b"}") + version


def as_json(summary: Summary, results: Sequence[Result]) -> Iterator[bytes]:
    """Yield the `.json` report: the summary, with its main figures at the top."""
    report: dict[str, Any] = {
        "format_version": FORMAT_VERSION,
        "pass_at_k": {k: summary.figures[f"pass@{k}"].value for k in summary.run.ks},
        **{name: figure.value for name, figure in summary.figures.items() if name in SCALES},
    }
    yield msgspec.json.format(_encode(report | asdict(summary))) + b"\n"


def _encode(value: object) -> bytes:
    """JSON, with the three line breaks escaped that it allows raw but `splitlines` splits at."""
    data = msgspec.json.encode(value)
    if not data.isascii():
        for character in "\x85\u2028\u2029":
            data = data.replace(character.encode(), b"\\u%04x" % ord(character))
    return data


def load(path: Path) -> Saved:
    """Open a `.jsonl` report of this or any earlier release. Raises InputError."""
    if path.suffix == ".json":
        raise InputError(f"{path}: a .json report has no samples; use the run's .jsonl report")
    heading, results = _Heading(), []
    for number, line in _lines(path):
        if heading.run is None:
            version = _decode(line, _Version, path, number).format_version
            if version > FORMAT_VERSION:
                raise InputError(f"{path}: has format version {version}: upgrade pytest-codeexec")
            heading = _decode(line, _Heading, path, number)
        results.append(_decode(line, Result, path, number))
    if heading.run is None:
        raise InputError(f"{path}: the report is empty, or its first row is missing")
    if heading.rows != len(results):
        raise InputError(
            f"{path}: has {len(results):,} rows, but was written with {heading.rows:,}. "
            "It was cut or edited, or joined to another without `codeexec merge`"
        )
    firsts = {result.task_id: result for result in results if result.prompt or result.criteria}
    for index, result in enumerate(results):
        first = firsts.get(result.task_id, result)
        results[index] = replace(result, prompt=first.prompt, criteria=first.criteria)
    return Saved(heading.run, results, visible(str(path)))


def _lines(path: Path) -> Iterator[tuple[int, str]]:
    from xopen import xopen

    try:
        with xopen(path, "rt", encoding="utf-8-sig", threads=0) as lines:
            yield from (each for each in enumerate(lines, 1) if not each[1].isspace())
    except Exception as error:  # Each of xopen's decompressors has its own error.
        raise InputError(f"{path}: {getattr(error, 'strerror', None) or error}") from error


def _decode(line: str, kind: type[T], path: Path, number: int) -> T:
    try:
        return msgspec.json.decode(line, type=kind)
    except (msgspec.DecodeError, RecursionError) as error:
        problem = "the row is half-written, or this is not a .jsonl report of --codeexec-report"
        raise InputError(f"{path}:{number}: {problem}: {error}") from None
