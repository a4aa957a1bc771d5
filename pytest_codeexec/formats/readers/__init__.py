"""Reads a row as a task, with the rules of the format that the row's keys point to.

Each reader takes the row and the task that `common` made of it, and returns the finished task.
"""

from collections.abc import Callable

from pytest_codeexec.errors import InputError
from pytest_codeexec.formats import fields
from pytest_codeexec.formats.fields import Row
from pytest_codeexec.formats.readers import (
    common,
    composer,
    contests,
    evalplus,
    livecodebench,
    programs,
    targets,
    training,
)
from pytest_codeexec.model import Task


def _read_test(row: Row, task: Task) -> Task:
    """Read a `test`, which is a program, but in KodCode may be inputs and outputs."""
    tests = fields.decoded(row["test"])
    if isinstance(tests, str):
        return programs.read(tests, row, task)
    found = training.read_tests(tests, row, task)
    if found is None:
        raise InputError(f"`test` must be a test program, not {fields.describe(tests)}")
    return found


# The first match wins. Several benchmarks carry a `test` beside the keys that really count.
READERS: dict[str, Callable[[Row, Task], Task]] = {
    "targets": targets.read,
    "base_input": evalplus.read_humaneval_plus,
    "plus_input": evalplus.read_humaneval_plus,
    "test_inputs": composer.read,
    "test_outputs": composer.read,
    "public_test_cases": livecodebench.read,
    "private_test_cases": livecodebench.read,
    "input_output": contests.read_apps,
    "official_tests": contests.read_codeforces,
    "public_tests": contests.read_code_contests,
    "private_tests": contests.read_code_contests,
    "test_list": evalplus.read_mbpp,
    "test": _read_test,
}
TEST_KEYS = (*READERS, *(place.partition(".")[0] for place in training.PLACES))


def pytest_codeexec_task(row: Row, task_id: str) -> Task | None:
    """Read a row in any of the built-in formats, or return None."""
    if not (fields.has(row, *TEST_KEYS) or common.names_a_format(row)):
        return None
    task = _with_tests(row, common.read(row, task_id))
    if task.tests is None and not common.names_a_format(row):
        return None
    return common.with_own_comparison(row, task)


def _with_tests(row: Row, task: Task) -> Task:
    if programs.is_multipl_e(row):
        return programs.read_multipl_e(row, task)
    # In a mixed table, the columns of the other formats may be empty rather than null.
    key = next((key for key in READERS if row.get(key)), None)
    if key is None:
        found = training.read(row, task)
        if found:
            return found
        key = fields.first_key(row, READERS)
    return READERS[key](row, task) if key else task


def has_only_common_keys(row: Row) -> bool:
    """Whether a row's tests are under a training set's key, such as `tests`, a common word."""
    has_own_key = fields.has(row, *READERS) or programs.is_multipl_e(row)
    return fields.has(row, *TEST_KEYS) and not has_own_key


def own_id(row: Row) -> str | None:
    """Return the id of a task's row, spelled as its benchmark spells it."""
    keys = [*fields.ID_KEYS, "id"]
    if programs.is_multipl_e(row) or fields.has(row, "public_tests"):
        keys.append("name")
    task_id = fields.row_id(row, keys)
    return task_id and published_id(row, task_id)


def published_id(row: Row, task_id: str) -> str:
    """Return `Mbpp/2`, as EvalPlus and its samples say, for the MBPP+ export's bare `2`."""
    return f"Mbpp/{task_id}" if task_id.isdecimal() and evalplus.is_mbpp_plus(row) else task_id
