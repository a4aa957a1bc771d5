"""What the readers settle as data, seen in the verdicts that it leads to."""

import json
import math
import shutil
from contextlib import closing
from pathlib import Path

import pytest

from pytest_codeexec import formats
from pytest_codeexec.engine import Engine
from pytest_codeexec.model import Sample, Settings

EXAMPLE = Path(__file__).parents[2] / "example_suites" / "custom_format"


@pytest.fixture(scope="module")
def engine():
    with closing(Engine(Settings(extract="none", isolation="process", timeout_s=60))) as engine:
        yield engine


@pytest.fixture
def exit_codes(engine):
    def exit_codes(task, *programs):
        return [engine.grade(Sample(task, 0, text, continues=False)).exit_code for text in programs]

    return exit_codes


def calls(inputs, outputs):
    return {"fn_name": "f", "inputs": inputs, "outputs": outputs}


@pytest.mark.parametrize(
    ("fields", "bare", "wrapped"),
    [
        ({}, "pass", "pass"),
        ({"url": "https://www.codewars.com/kata/1"}, "pass", "assertion_fail"),
        ({"starter_code": "def f(x) -> List[int]:"}, "assertion_fail", "pass"),
    ],
)
def test_apps_outputs_wrapped_in_a_list(task, exit_codes, fields, bare, wrapped):
    read = task(input_output=calls([[1], [2]], [[1], [2]]), **fields)
    programs = ["def f(x): return x", "def f(x): return [x]", "def f(x): return 1"]
    assert exit_codes(read, *programs) == [bare, wrapped, "assertion_fail"]


def test_apps_outputs_of_several_lengths_are_not_wrapped(task, exit_codes):
    read = task(input_output=calls([[[1]], [[1, 2]]], [[1], [1, 2]]))
    assert exit_codes(read, "def f(x): return x", "def f(x): return x[0]") == [
        "pass",
        "assertion_fail",
    ]


def test_apps_integer_keys(task, exit_codes):
    read = task(input_output=calls([[{"1": "a"}]], [{"2": ["a"]}]))
    right = "def f(d): return {key + 1: (value,) for key, value in d.items()}"
    assert exit_codes(read, right, "def f(d): return d") == ["pass", "assertion_fail"]


@pytest.mark.parametrize("first", [{"a": 0}, {"1": 0}])
def test_apps_calls_keep_long_integers_and_infinity(task, exit_codes, first):
    read = task(input_output=calls([[first, 10**5000, -math.inf]], [[10**5000 + 1, math.inf]]))
    programs = [f"def f(d, n, x): return [n + {step}, -x]" for step in (1, 2)]
    assert exit_codes(read, *programs) == ["pass", "assertion_fail"]


def test_apps_header(task, exit_codes):
    read = task(problem_id=1, input_output={"inputs": [""], "outputs": ["2 1"]})
    assert exit_codes(
        read, "from __future__ import annotations\nprint(gcd(4, 6), pow(2, 2, 3))"
    ) == ["pass"]


@pytest.mark.parametrize(
    "row",
    [
        {"input_output": calls([[[1, 2]]], [3])},
        {"task_id": "Python/0", "prompt": "def f(xs):\n", "test": "assert f([1, 2]) == 3"},
    ],
    ids=["APPS", "HumanEval-X"],
)
def test_numpy_is_imported_for_a_sample_that_uses_it(task, engine, row):
    pytest.importorskip("numpy")
    uses = "def f(xs): return int(np.sum(numpy.array(xs)))"
    spared = "def f(xs): return sum(xs) + ('numpy' in sys.modules)"
    lacks = f"sys.modules['numpy'] = None\n{uses}"
    results = [engine.grade(Sample(task(**row), 0, text, False)) for text in (uses, spared, lacks)]
    assert [result.reason for result in results] == ["ok", "ok", "missing_module"]


def test_livecodebench_header_and_solution_class(task, exit_codes):
    cases = json.dumps([{"input": "[2, 2]\n3", "output": "1"}])
    read = task(public_test_cases=cases, metadata='{"func_name": "f"}')
    program = "class Solution:\n    def f(self, xs: List[int], m):\n        return pow(*xs, m)"
    assert exit_codes(read, program) == ["pass"]


def test_bigcodebench_lends_the_prompts_imports(task, exit_codes):
    test = (
        "import unittest\nclass TestCases(unittest.TestCase):\n    def test(self): assert f() == 2"
    )
    read = task(code_prompt="import math\ndef f():\n", entry_point="f", test=test)
    assert exit_codes(read, "def f(): return math.isqrt(4)") == ["pass"]


@pytest.mark.parametrize(
    "test",
    [
        "import unittest\nclass T(unittest.TestCase):\n def test(_): assert f()\nunittest.main(\n)",
        "import pytest, sys\ndef test(): assert f()\nsys.exit(pytest.main([__file__]))",
        "import sys\ndef main(): assert f()\nif __name__ == '__main__': sys.exit(main())",
        "import sys\nword = 'é'; sys.exit(0 if f() else 1)",
        "def test_a(): pass\nif __name__ == '__main__': assert f()",
        f"assert f() * 10**5000 == 1{'0' * 5000}",
    ],
    ids=[
        "unittest.main",
        "pytest.main",
        "main guard",
        "exit status",
        "guarded assert",
        "long integer",
    ],
)
def test_test_programs_as_people_write_them(task, exit_codes, test):
    programs = ["def f(): return 1", "def f(): return 0"]
    assert exit_codes(task(test=test), *programs) == ["pass", "assertion_fail"]


def test_any_root_will_do_for_find_zero(task, exit_codes):
    read = task(
        prompt="def find_zero(xs):\n",
        entry_point="find_zero",
        canonical_solution="    return 1.0",
        base_input=[[[-100, 0, 100]]],
        atol=1e-4,
    )
    programs = [f"def find_zero(xs): return {root}" for root in (-1.0, 1.00005)]
    assert exit_codes(read, *programs) == ["pass", "assertion_fail"]


@pytest.mark.slow
def test_the_mended_mbpp_plus_tasks_tell_right_from_wrong(exit_codes, hooks, public_data):
    tasks = formats.read_tasks(str(public_data / "tasks/MbppPlus-OriginFmt.jsonl.gz"), hooks)
    assert [
        exit_codes(task, task.reference, f"def {task.entry_point}(text): return None")
        for task in tasks
        if task.id in ("Mbpp/737", "Mbpp/787", "Mbpp/794")
    ] == [["pass", "assertion_fail"]] * 3


@pytest.mark.slow
def test_mbpp_plus_has_a_base_score_and_second_answers(engine, hooks, public_data):
    path = public_data / "tasks/MbppPlus-OriginFmt.jsonl.gz"
    digits, pyramid = formats.read_tasks(path, hooks, where=["task_id=Mbpp/558,Mbpp/581"])
    assert pyramid.prompt.endswith("\nassert surface_Area(3,4) == 33")
    padded = "sum(abs(a // 10**n % 10 - b // 10**n % 10) for n in range(99))"
    samples = [
        (digits, digits.reference),
        (digits, f"def digit_distance_nums(a, b): return {padded}"),
        (pyramid, pyramid.reference),
        (pyramid, "def surface_Area(b, h): return round(b * b + b * (b * b + 4 * h * h) ** 0.5)"),
        (pyramid, "def surface_Area(b, s): return {3: 33, 4: 56, 1: 5}.get(b)"),
        (pyramid, "def surface_Area(b, s): return 0"),
    ]
    results = [engine.grade(Sample(task, 0, text, False)) for task, text in samples]
    assert [(result.passed_base, result.passed) for result in results] == [
        *[(True, True)] * 4,
        (True, False),
        (False, False),
    ]
    assert all(result.sealed for result in results)


def test_a_reference_settles_whether_composers_output_is_a_text(task, exit_codes):
    row = {"prompt": "def f(x):\n", "entry_point": "f", "canonical_solution": "    return str(x)"}
    read = task(**row, test_inputs=["(0,)"], test_outputs=["0"])
    programs = ["def f(x): return str(x)", "def f(x): return x"]
    assert exit_codes(read, *programs) == ["pass", "assertion_fail"]


def test_tests_that_stay_on_disk_are_all_run(hooks, save, exit_codes, monkeypatch):
    monkeypatch.setattr("pytest_codeexec.formats.large.ROWS_IN_MEMORY", 0)
    tests = {"inputs": ["1", "2" * 70_000], "outputs": ["1", "70000"]}
    [read] = formats.read_tasks(save("t.jsonl", [{"input_output": tests}]), hooks)
    assert exit_codes(read, "print(len(input()))", "print(1)") == ["pass", "assertion_fail"]


def test_the_example_suite_adds_a_format_from_its_conftest(pytester):
    shutil.copytree(EXAMPLE, pytester.path / "suite")
    result = pytester.runpytest_subprocess(
        "--codeexec=suite/samples.jsonl", "--codeexec-timeout=60"
    )
    result.assert_outcomes(passed=3, failed=2)
