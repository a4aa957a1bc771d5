"""Reads training sets, which keep four kinds of test under many keys.

The kinds are a list of cases, a pair of lists, a list of asserts and a test program.
"""

import ast
import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from pytest_codeexec.errors import InputError
from pytest_codeexec.formats import fields, rules
from pytest_codeexec.formats.fields import Row
from pytest_codeexec.formats.readers import pairs, programs, source
from pytest_codeexec.formats.readers.targets import with_targets
from pytest_codeexec.model import Task

# Where to look, and who keeps tests there. The first place that holds tests wins.
PLACES = (
    "verification_info.test_cases",  # open-r1
    "verifier_metadata.unit_tests",  # NeMo Gym
    "reward_model.ground_truth",  # verl, Skywork-OR1
    "ground_truth",  # verl, rllm
    "tests",  # DeepCoder
    "test_cases",  # AceCode
    "unit_tests",  # OpenCodeInstruct
    "test_code",  # KodCode
)
# Searched for in the text, so that a test that does not parse is refused and not passed over.
_ASSERTION = re.compile(r"\bassert|\.raises\(", re.IGNORECASE)


def read(row: Row, task: Task) -> Task | None:
    """Read the first tests that the row holds in any of the places, or return None."""
    if row.get("ability") == "math":  # verl's mark. An answer such as sin(x) reads as a call.
        return None
    for place in PLACES:
        found = read_tests(fields.at(row, place), row, task)
        if found is not None:
            return found
    return None


def read_tests(value: Any, row: Row, task: Task) -> Task | None:
    """Read tests of any of the kinds. Return None for another value, such as a math answer."""
    tests = decoded(value)
    if isinstance(tests, str):
        return programs.read(tests, row, task) if _ASSERTION.search(tests) else None
    if isinstance(tests, dict):
        return _read_object(tests, row, task)
    if not (isinstance(tests, list) and tests):
        return None
    if all(isinstance(case, dict) for case in tests) and pairs.keys_of(tests[0]):
        usual = rules.LIVECODEBENCH if fields.has(tests[0], "testtype") else rules.VERL
        return pairs.read(tests, row, _with_gold_solution(row, replace(task, rules=usual)))
    if all(isinstance(test, str) for test in tests) and any(map(_tests_something, tests)):
        return _with_asserts(task, tests)
    return None


def decoded(value: Any) -> Any:
    """Return the tests in a value that may be JSON text. A damaged list of cases is refused."""
    tests = fields.decoded(value)
    if isinstance(tests, str) and tests.lstrip().startswith(('{"', '[{"')):
        return fields.nested(tests, "tests")
    if isinstance(tests, str) and tests.startswith('"'):
        with suppress(InputError):
            return fields.decoded(fields.nested(tests, "tests"))
    return tests


def _read_object(tests: Row, row: Row, task: Task) -> Task | None:
    asserts = fields.texts(tests, "assert_case")
    if any(map(str.strip, asserts)):
        return _with_asserts(task, asserts)
    if pairs.keys_of(tests):
        return pairs.read(tests, row, replace(task, rules=rules.VERL))
    program = fields.text(tests, "functional", "test_code")
    if not program:
        return None
    prefix = fields.text(tests, "import_prefix")
    task = replace(
        task,
        header=f"{task.header}{prefix}\n" if prefix else task.header,
        entry_point=fields.text(tests, "entry_point") or task.entry_point,
    )
    return programs.read(program, row, task)


def _with_asserts(task: Task, asserts: Iterable[str]) -> Task:
    return with_targets(replace(task, rules=rules.TESTS), tuple(filter(str.strip, asserts)), "")


def _tests_something(test: str) -> bool:
    """Whether a text can depend on the sample. `42` is true whatever that does."""
    if _ASSERTION.search(test):
        return True
    return any(isinstance(node, ast.Call) for node in source.nodes(test))


def _with_gold_solution(row: Row, task: Task) -> Task:
    """Give a task the reference solution that open-r1 keeps in a fence."""
    lines = fields.text(row, "gold_standard_solution").strip().split("\n")
    code = "\n".join(line for line in lines if not line.startswith("```"))
    return replace(task, reference=task.reference or code or None)
