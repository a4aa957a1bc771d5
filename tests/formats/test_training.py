"""Rows in the shapes of the public training sets. They are model-written."""

import json

import pytest

from pytest_codeexec import formats, terms
from pytest_codeexec.errors import InputError
from pytest_codeexec.model import Calls, Script, Settings, Streams, Suite, Targets

CASES = [{"input": "1\n", "output": "2\n"}]
LISTS = {"inputs": ["1\n"], "outputs": ["2\n"]}
STREAMS = Streams(("1\n",), ("2\n",))
CALLS = Calls(("[1, 2]",), ("3",))
ASSERTS = ["assert add(1, 2) == 3"]
PYTEST = "from solution import add\ndef test_add():\n    assert add(1, 2) == 3\n"
CHECK = "def check(candidate):\n    assert candidate(1, 2) == 3\n"

KINDS = [
    (CASES, STREAMS),
    (LISTS, STREAMS),
    ({"stdin": ["1\n"], "stdout": ["2\n"]}, STREAMS),
    ({**LISTS, "fn_name": None, "assert_case": [""]}, STREAMS),
    ({"fn_name": "add", "inputs": [[1, 2]], "outputs": [3]}, CALLS),
    ({"fn_name": "add", "inputs": ["1\n2"], "outputs": ["[3]"]}, CALLS),
    ([{"input": [1, 2], "output": [3], "type": "function_call", "fn_name": "add"}], CALLS),
    ([{"input": "1\n2", "output": "3", "metadata": {"func_name": "add"}}], CALLS),
    (ASSERTS, Targets(tuple(ASSERTS))),
    ({"assert_case": ASSERTS, "inputs": [""], "outputs": [""]}, Targets(tuple(ASSERTS))),
    ([*ASSERTS, "\n"], Targets(tuple(ASSERTS))),
    (PYTEST, Suite(PYTEST, "pytest")),
    ({"functional": f"{CHECK}check(add)"}, Script(f"{CHECK}check(add)")),
    ({"test_code": CHECK, "entry_point": "add"}, Script(f"{CHECK}\ncheck(add)\n")),
]


@pytest.mark.parametrize("store", [lambda value: value, json.dumps], ids=["value", "text"])
@pytest.mark.parametrize(("value", "tests"), KINDS)
def test_each_kind_of_test_is_read_in_each_place(task, hooks, value, tests, store):
    stored = store(value)
    rows = [
        {"verification_info": {"test_cases": stored}},
        {"verifier_metadata": json.dumps({"unit_tests": stored})},
        {"reward_model": {"style": "rule", "ground_truth": stored}},
        *({key: stored} for key in ("tests", "test_cases", "unit_tests", "test_code")),
        {"targets": [], "test": "", "input_output": None, "tests": stored},
    ]
    assert [task(**row).tests for row in rows] == [tests] * len(rows)
    assert formats.task_from_ground_truth(stored, hooks).tests == tests


def test_a_ground_truth_may_be_a_whole_row(hooks):
    row = {"task_id": "a", "targets": ASSERTS, "metadata": {"timeout_s": 9}}
    read = formats.task_from_ground_truth(json.dumps(row), hooks)
    assert (read.id, read.tests, read.timeout_s) == ("a", Targets(tuple(ASSERTS)), 9)


@pytest.mark.parametrize(
    "answer", ["42", 42, '["42"]', ["\\frac{1}{2}"], ["x > 3"], "[0, 1)", "{1, 2}", [], None, ""]
)
def test_a_math_answer_is_no_test(task, hooks, answer):
    with pytest.raises(formats.NoTests, match="task '7': it has no tests"):
        task(reward_model={"ground_truth": answer}, extra_info={"index": 7})
    with pytest.raises(InputError, match="`ground_truth` holds no tests") as refusal:
        formats.task_from_ground_truth(answer, hooks)
    assert refusal.type is InputError


@pytest.mark.parametrize(
    "row",
    [
        {"targets": None, "answer": "42"},
        {"targets": []},
        {"tests": {"inputs": [], "outputs": []}},
        {"ability": "math", "reward_model": {"ground_truth": ["sin(x)"]}},
    ],
)
def test_a_row_with_no_tests_at_all(task, row):
    with pytest.raises(formats.NoTests):
        task(**row)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"tests": json.dumps(LISTS)[:-5]}, "does not hold valid JSON"),
        ({"tests": {"inputs": ["1"], "outputs": []}}, "1 items but"),
        ({"tests": [*CASES, {"input": "1"}]}, "needs `input` and `output`"),
        ({"tests": [{**CASES[0], "testtype": "functional"}]}, "no `fn_name` names the function"),
        ({"test_cases": [*ASSERTS, "assert ("]}, "not valid Python"),
        ({"test_cases": ["assert add("]}, "not valid Python"),
        ({"test_code": "def test_a(:\n    assert 1"}, "not valid Python"),
        ({"test": CHECK, "header": "Two sum!"}, "`header` .* not valid Python"),
        ({"official_tests": CASES, "input_mode": "file"}, "use files in place of stdin"),
        ({"official_tests": CASES, "interaction_format": "Ask."}, "it is interactive"),
    ],
)
def test_a_damaged_row_is_told_from_one_without_tests(task, row, message):
    with pytest.raises(InputError, match=f"task 'a1': .*{message}") as refusal:
        task(name="a1", **row)
    assert refusal.type is InputError


def test_open_r1_names_its_language_and_fences_its_solution(task):
    info = {"language": "C++", "test_cases": CASES}
    read = task(verification_info=info, gold_standard_solution="```cpp\nint main() {}\n```")
    assert (read.language, read.reference) == ("cpp", "int main() {}")


def test_codeforces_has_a_script_for_a_checker_and_no_carriage_returns(task):
    cases = [{"input": "1\r\n", "output": "2\r\n"}]
    read = task(official_tests=cases, generated_checker="print(1)", generated_tests=20)
    assert (read.tests, read.checker, read.checker_kind) == (STREAMS, "print(1)", "script")


def test_code_contests_runs_all_three_lists(task):
    read = task(
        name="1_A. Square",
        public_tests={"input": ["a"], "output": ["A"]},
        private_tests={"input": [], "output": []},
        generated_tests=[{"input": "b", "output": "B"}],
        solutions={"language": [1, 2, 3], "solution": ["print(2)", "int main() {}", "print(3)"]},
    )
    assert (read.id, read.tests) == ("1_A. Square", Streams(("a", "b"), ("A", "B")))
    assert read.reference == "print(3)"


@pytest.mark.parametrize(("chosen", "in_force"), [(None, 1e-5), (0, 0)])
def test_the_tolerance_of_code_contests_gives_way_to_the_users(task, chosen, in_force):
    program = terms.program_of(task(public_tests=CASES), "", Settings(tolerance=chosen))
    assert program.tolerance == in_force


def test_kodcodes_online_judge_tests_are_a_python_literal(task):
    long = "1" * 1000
    assert task(test=repr({"stdin": [long], "stdout": ["2"]})).tests == Streams((long,), ("2",))


def test_leetcodedatasets_prompt_is_a_header(task):
    header = "import math\nclass ListNode: ...\n"
    row = {"entry_point": "Solution().add", "test": CHECK, "input_output": CASES}
    read = task(**row, prompt=header, query="Add.", completion="class Solution: ...")
    assert (read.header, read.starter, read.prompt) == (f"{header}\n", "", "Add.")
    assert read.tests == Script(f"{CHECK}\ncheck(Solution().add)\n")
    assert read.reference == "class Solution: ..."
    chat = [{"role": "user", "content": [{"type": "text", "text": "Add."}]}]
    in_training = task(**row, prompt=chat, header=header)
    assert (in_training.header, in_training.prompt) == (header, "Add.")


def test_a_leetcode_row_that_lost_its_header_gets_the_names_or_is_refused(task):
    row = {"entry_point": "Solution().add", "prompt": "Add.\n```python\nclass Solution:\n```"}
    assert "from typing import *" in task(**row, test=CHECK).rules.prelude
    with pytest.raises(InputError, match=r"use `list_node`.*a column `header`"):
        task(**row, test=CHECK.replace("1, 2", "list_node([1])"))


def test_cases_in_livecodebenchs_shape_want_the_list_that_they_hold(task):
    case = {"input": "1", "output": "[0]", "testtype": "functional", "metadata": {"func_name": "f"}}
    read = task(tests=[case])
    assert (read.tests, read.checker) == (Calls(("[1]",), ("[0]",)), None)
