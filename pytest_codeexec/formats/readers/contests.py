"""Reads contest problems that have a time limit: APPS and TACO, code_contests, and Codeforces."""

import re
from typing import Any

from msgspec.structs import replace

from pytest_codeexec.errors import InputError
from pytest_codeexec.formats import fields, rules
from pytest_codeexec.formats.fields import Row
from pytest_codeexec.formats.readers import pairs, programs
from pytest_codeexec.model import Rules, Streams, Task
from pytest_codeexec.python_source import compiles

LONGEST_LIMIT_S = 60.0

_DURATION = re.compile(r"([0-9]+(?:\.[0-9]+)?) *(ms|milli)?")
_PYTHON_3 = (3, "PYTHON3")


def read_apps(row: Row, task: Task) -> Task:
    """Read an `input_output`, which in some of APPS's rows is an empty string."""
    tests = fields.nested(row["input_output"] or {}, "input_output")
    if isinstance(tests, list) and fields.has(row, "test"):
        # LeetCodeDataset's list is only for people to read.
        return programs.read(fields.text(row, "test"), row, task)
    task = replace(task, rules=_within(row, rules.APPS), reference=_reference(row, task))
    return pairs.read(fields.as_row(tests, "`input_output`"), row, task)


def read_code_contests(row: Row, task: Task) -> Task:
    """Read all three lists of tests in a row of code_contests."""
    keys = ["public_tests", "private_tests", "generated_tests"]
    return _on_stdin(keys, row, task, rules.CODE_CONTESTS)


def read_codeforces(row: Row, task: Task) -> Task:
    """Read a row of open-r1's Codeforces, with its checker."""
    script = fields.text(row, "generated_checker")
    if script.strip() and not task.checker:
        task = replace(task, checker=script, checker_kind="script")
    return _on_stdin(["official_tests"], row, task, rules.CODEFORCES)


def _on_stdin(keys: list[str], row: Row, task: Task, usual: Rules) -> Task:
    if fields.text(row, "interaction_format").strip():
        raise InputError("it is interactive, and its row has no program to talk to")
    if row.get("input_file") or row.get("output_file") or row.get("input_mode") == "file":
        raise InputError("its programs use files in place of stdin and stdout, which is not run")
    inputs: list[str] = []
    outputs: list[str] = []
    for key in keys:
        tests = fields.checked(row.get(key) or [], list[dict[str, Any]] | dict[str, Any], key)
        for texts, more in zip((inputs, outputs), pairs.columns(tests), strict=True):
            texts += [text.replace("\r\n", "\n") for text in fields.checked(more, list[str], key)]
    return replace(
        task,
        tests=Streams(tuple(inputs), tuple(outputs)),
        entry_point=None,
        reference=_reference(row, task),
        rules=_within(row, usual),
    )


def _within(row: Row, usual: Rules) -> Rules:
    """Return these rules, with the row's `time_limit` if that is longer."""
    limit = fields.decoded(row.get("time_limit"))
    if isinstance(limit, dict):
        parts = fields.checked(limit, dict[str, float | None], "time_limit")
        limits = [(parts.get("seconds") or 0) + (parts.get("nanos") or 0) / 1e9]
    else:  # TACO has texts such as "0.5 - 1.5 seconds".
        found = _DURATION.findall(fields.describe(limit))
        limits = [float(number) / (1000 if in_ms else 1) for number, in_ms in found]
    return replace(usual, time_s=min(max([usual.time_s, *limits]), LONGEST_LIMIT_S))


def _reference(row: Row, task: Task) -> str | None:
    """Return the first stored solution that compiles. Some in APPS have a top-level `return`."""
    if task.reference or task.language != "python":
        return task.reference
    solutions = fields.nested(row.get("solutions") or [], "solutions")
    if isinstance(solutions, dict):
        languages, codes = fields.paired(solutions, "language", "solution", list)
        solutions = [code for name, code in zip(languages, codes, strict=True) if name in _PYTHON_3]
    return next(filter(compiles, fields.checked(solutions, list[str], "solutions")), None)
