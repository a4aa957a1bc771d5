"""Reads tests that are a program: HumanEval and its kin, BigCodeBench, and test files."""

import re

from msgspec.structs import replace

from pytest_codeexec.errors import InputError
from pytest_codeexec.formats import fields, rules
from pytest_codeexec.formats.fields import Row
from pytest_codeexec.formats.readers import common, source
from pytest_codeexec.formats.readers.python_tests import python_tests
from pytest_codeexec.model import Script, Suite, Targets, Task

_NAME = re.compile(r"[A-Za-z_]\w*")
_MULTIPL_E_NAME = re.compile(r"(?:HumanEval|mbpp)_[0-9]+_(\w+)")
_LEETCODE_OBJECT = "Solution()"
_LEETCODE_CLASS = re.compile(r"^class Solution\b", re.MULTILINE)
_LEETCODE_HELPERS = ("list_node", "tree_node", "is_same_list", "is_same_tree")
# The imports and the signature. Releases have the first key, earlier snapshots the second.
_BIGCODEBENCH_KEYS = ("code_prompt", "prompt_wo_doc")


def read(test: str, row: Row, task: Task) -> Task:
    """Read a test program, with what the rest of its row says of how samples are put together."""
    if fields.has(row, *_BIGCODEBENCH_KEYS):
        return _as_bigcodebench(test, row, task)
    task = replace(task, rules=rules.TESTS)
    if _LEETCODE_OBJECT in test or _LEETCODE_OBJECT in (task.entry_point or ""):
        task = _as_leetcode(test, row, task)
    elif fields.has(row, "suffix"):
        task = source.continuing(replace(task, suffix=fields.text(row, "suffix")), task.prompt)
    else:
        task = source.with_starter(task)
    task = _as_translation(row, task)
    if fields.has(row, "test_info", "test_code") and not task.reference:  # KodCode
        task = replace(task, reference=fields.text(row, "solution") or None)
    signature = fields.text(row, "declaration") or task.starter
    entry_point = task.entry_point or source.last_function(signature, task.language)
    return with_program(replace(task, entry_point=entry_point), test)


def is_multipl_e(row: Row) -> bool:
    """Whether a row is one of MultiPL-E's tasks."""
    if not (isinstance(row.get("tests"), str) and fields.has(row, "name")):
        return False
    return fields.has(row, "stop_tokens") or bool(_MULTIPL_E_NAME.fullmatch(str(row["name"])))


def read_multipl_e(row: Row, task: Task) -> Task:
    """Read one of MultiPL-E's tasks, whose prompt is always code."""
    function = task.entry_point or _multipl_e_function(fields.text(row, "name"), task.prompt)
    task = replace(
        source.continuing(task, task.prompt),
        entry_point=function or source.last_function(task.prompt, task.language),
        rules=rules.MULTIPL_E,
        labels={key: label for key, label in task.labels.items() if key != "name"},
    )
    return with_program(task, fields.text(row, "tests"))


def with_program(task: Task, test: str) -> Task:
    """Give a task this test program."""
    if not test.strip():
        return replace(task, tests=Targets(()))
    if task.language != "python":
        return replace(task, tests=Script(test))
    task = replace(task, tests=python_tests(test, task.entry_point, task.header))
    return source.with_entry_point(task, (test,))


def _as_bigcodebench(test: str, row: Row, task: Task) -> Task:
    code_prompt = fields.text(row, *_BIGCODEBENCH_KEYS)
    starter = fields.text(row, "complete_prompt") or task.prompt or code_prompt
    return replace(
        source.continuing(task, starter),
        tests=Suite(test, "unittest"),
        prompt=starter,
        # Its harness "calibrates" replies that leave out the imports.
        header=f"{task.header}{code_prompt}\n    pass\n",
        rules=rules.BIGCODEBENCH,
    )


def _as_leetcode(test: str, row: Row, task: Task) -> Task:
    """Take LeetCodeDataset's `prompt` as a header, with `ListNode` and the helpers of the tests."""
    is_code = source.is_code(task.prompt, task.language)
    if task.language != "python" or (is_code and _LEETCODE_CLASS.search(task.prompt)):
        return source.with_starter(task)
    if is_code:
        task = replace(task, header=f"{task.header}{task.prompt}\n", prompt="")
    if not task.header:
        for helper in _LEETCODE_HELPERS:
            if re.search(rf"\b{helper}\(", test) and f"def {helper}(" not in test:
                raise InputError(
                    f"its tests use `{helper}`, which LeetCodeDataset's `prompt` column defines. "
                    "Copy that to a column `header`"
                )
        task = replace(task, rules=replace(task.rules, prelude=rules.LEETCODE_NAMES))
    return replace(
        task,
        prompt=task.prompt or fields.text(row, "query", "problem_description"),
        reference=task.reference or fields.text(row, "completion") or None,
    )


def _as_translation(row: Row, task: Task) -> Task:
    """Give a task the header and the rules of HumanEval-X or HumanEvalPack, if it is theirs."""
    if not common.is_humaneval_x(task.id):
        return source.including(task, rules.HUMANEVAL_X_INCLUDES)
    task = replace(task, header=fields.text(row, "test_setup") + task.header)  # Go's package.
    if fields.has(row, "buggy_solution"):
        task = source.including(task, rules.HUMANEVALPACK_INCLUDES)
        return replace(task, rules=rules.HUMANEVALPACK)
    return replace(source.including(task, rules.HUMANEVAL_X_INCLUDES), rules=rules.HUMANEVAL_X)


def _multipl_e_function(name: str, prompt: str) -> str | None:
    """Return the function in a name such as `HumanEval_9_rolling_max`, as the prompt has it."""
    parts = _MULTIPL_E_NAME.fullmatch(name)
    if parts is None:
        return None
    wanted = parts[1].replace("_", "").lower()
    words = reversed(_NAME.findall(prompt))
    return next((word for word in words if word.replace("_", "").lower() == wanted), None)
