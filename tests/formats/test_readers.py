import base64
import json
import os
import pickle
import random
import zlib

import pytest

from pytest_codeexec.errors import InputError
from pytest_codeexec.formats import rows
from pytest_codeexec.formats.readers import livecodebench
from pytest_codeexec.judging.values import Special, decode
from pytest_codeexec.model import Calls, Script, Streams, Suite, Targets

PROMPT = 'def add(a, b):\n    """Add."""\n'
CHECK = "def check(candidate):\n    assert candidate(1, 2) == 3\n"
BODY = "    return a + b\n"


def test_fields_that_every_format_may_have(task):
    read = task(
        task_id="t",
        prompt=PROMPT,
        targets=["add(1, 2) == 3"],
        checker="def check(given, got, expected): ...",
        post_process="extract_code_block",
        format="Python",
        solution_criteria=["Short.", "Clear."],
        difficulty="easy",
        notes="two\nlines",
        metadata={"timeout_s": 90, "tolerance": 0, "year": 2020},
    )
    assert (read.starter, read.entry_point, read.tests) == ("", "add", Targets(("add(1, 2) == 3",)))
    assert (read.timeout_s, read.tolerance, read.extract) == (90, 0, "first-block")
    assert (read.format, read.criteria) == ("python", "Short.\nClear.")
    assert read.checker.startswith("def check")
    assert read.labels == {"difficulty": "easy", "year": "2020", "format": "Python"}


def test_a_prompt_may_be_chat_messages(task):
    assert task(targets=["f()"], prompt=[{"role": "user", "content": "Add."}]).prompt == "Add."


@pytest.mark.parametrize(
    ("given", "language"),
    [(None, "python"), ("Py", "python"), ("C++", "cpp"), ("js", "javascript"), ("Perl", "perl")],
)
def test_language_names(task, given, language):
    assert task(targets=["f()"], language=given).language == language


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"targets": "f()"}, "`targets`.*Expected `array`, got `str`"),
        ({"targets": ["f()", " "]}, "blank"),
        ({"targets": [], "metadata": {"timeout_s": 0}}, "metadata.timeout_s"),
        ({"targets": [], "metadata": {"timeout_s": "soon"}}, "metadata.timeout_s"),
        ({"targets": [], "metadata": {"tolerance": -1}}, "tolerance"),
        ({"targets": [], "post_process": "strip"}, "`post_process` must be"),
        ({"task": "A", "format": "yaml"}, "`format` must be python, json or regex, not 'yaml'"),
        ({"test_inputs": ["1"], "test_outputs": ["1"]}, "`entry_point` is missing"),
        ({"entry_point": "f", "test_inputs": ["1"], "test_outputs": []}, "1 items but .* 0"),
        ({"input_output": {"inputs": ["1"]}}, "`outputs` is missing"),
        ({"input_output": "{"}, "`input_output` does not hold valid JSON"),
        ({"input_output": {"inputs": [[[1]]], "outputs": [1]}}, "name it in `fn_name`"),
        ({"entry_point": "f", "base_input": [[1]]}, "`canonical_solution` is missing"),
        ({"task_id": "Mbpp/2", "base_input": [[1]]}, r"Use --codeexec-tasks mbpp\+"),
    ],
)
def test_a_bad_task_is_refused(task, row, message):
    with pytest.raises(InputError, match=message):
        task(**row)


def test_humaneval(task):
    read = task(prompt=PROMPT, entry_point="add", test=CHECK, canonical_solution=BODY)
    assert (read.starter, read.reference, read.header) == (PROMPT, PROMPT + BODY, "")
    assert read.tests == Script(f"{CHECK}\ncheck(add)\n")


@pytest.mark.parametrize(
    ("language", "prompt", "is_code"),
    [
        ("python", "# Adds.\ndef add(a, b):\n", True),
        ("python", "import math\ndef add(", True),
        ("python", "Write add(a, b).", False),
        ("python", "# Task\nComplete this:\n```python\ndef add(a, b):\n```", False),
        ("python", "add", False),
        ("cpp", "int add(int a, int b){\n    // Adds them.\n", True),
        ("javascript", "Write add(a, b) in JavaScript", False),
        ("javascript", "write add(a, b).", False),
        ("ruby", "def add(a, b)\n", True),
    ],
)
def test_a_prompt_is_a_starter_only_if_it_is_code(task, language, prompt, is_code):
    read = task(prompt=prompt, language=language, test="assert(add(1, 2) == 3)")
    assert read.starter == (prompt if is_code else "")


@pytest.mark.parametrize(
    ("task_id", "language", "declaration"),
    [
        ("Python/0", "python", "def helper():\n    pass\ndef add(a, b):\n"),
        ("CPP/0", "cpp", "int helper(){\n    return g(1);\n}\nvector<int> add(int a){\n"),
        ("JavaScript/0", "javascript", "const helper = 1\nconst add = (a, b) => {\n"),
        ("JavaScript/0", "javascript", "function add(a, b) {\n"),
    ],
)
def test_humaneval_x(task, task_id, language, declaration):
    test = f"{CHECK}check(add)\n"
    read = task(task_id=task_id, prompt=declaration, declaration=declaration, test=test)
    assert (read.language, read.entry_point, read.tests) == (language, "add", Script(test))
    assert bool(read.header) == (language == "cpp")


@pytest.mark.parametrize(
    ("test", "code", "entry_point"),
    [
        ("assert not (odd(2))", "def helper(): ...\ndef odd(n): ...", "odd"),
        ("assert set(both([1], [1])) == set((1,))", "def both(a, b): ...", "both"),
        ("assert math.isclose(area(1), 3.14)", "def area(r): ...", "area"),
        ("assert sum(10, 15) == 6", "def sum(a, b): ...", "sum"),
        ("assert depth(Node(1)) == 1", "class Node: ...\ndef depth(n): ...", "depth"),
        ("assert len(sorted(items())) == 1", None, "items"),
        ("from math import sqrt\nassert sqrt(square(2)) == 2", None, "square"),
        ("assert LIMIT == abs(-1)", None, None),
    ],
)
def test_the_entry_point_is_told_from_the_asserts(task, test, code, entry_point):
    assert task(text="Write it.", test_list=[test], code=code).entry_point == entry_point


def test_mbpp_has_no_starter_and_leaves_out_challenge_tests(task):
    read = task(
        prompt="Write f.",
        test_imports=["import math"],
        test_setup_code="root = Node()",
        test_list=["assert f(root)"],
        challenge_test_list=["assert f(0)"],
    )
    assert (read.starter, read.tests) == (
        "",
        Targets(("assert f(root)",), "import math\nroot = Node()"),
    )


def test_humaneval_plus_uses_its_inputs_and_not_its_test(task):
    row = {"prompt": PROMPT, "entry_point": "add", "canonical_solution": BODY, "test": CHECK}
    read = task(**row, base_input=[[1, 2]], plus_input=[[0.5, None], ["a", "b"]], atol=0)
    assert read.tests == Calls(("[1, 2]", "[0.5, null]", '["a", "b"]'), None, "json", base=1)
    assert (read.reference, read.tolerance) == (PROMPT + BODY, None)
    assert task(**row, base_input=[[1, 2]], plus_input={}, atol=0.01).tolerance == 0.01


def composer(task, outputs, **more):
    row = {"prompt": PROMPT, "entry_point": "add", "test": CHECK, **more}
    return task(**{"test_inputs": ["(1,)"] * len(outputs), **row}, test_outputs=outputs).tests


@pytest.mark.parametrize(
    ("outputs", "prompt", "values", "others"),
    [
        (["0", "(1,)"], PROMPT, [0, (1,)], ["0", "(1,)"]),
        (["0", "a b", "'c'", "None"], PROMPT, ["0", "a b", "c", None], [0, "a b", "'c'", "None"]),
        (["0"], "def add(a) -> str:\n", ["0"], [0]),
        ([f"1{'0' * 5000}"], PROMPT, [10**5000], [f"1{'0' * 5000}"]),
    ],
    ids=["values", "a bare text", "a signature", "a long integer"],
)
def test_composers_python_outputs_may_lack_their_quotes(task, outputs, prompt, values, others):
    tests = composer(task, outputs, prompt=prompt, canonical_solution=BODY)
    assert [decode(text.encode()) for text in tests.outputs] == values
    assert [decode(text.encode()) for text in tests.alternatives] == others
    assert composer(task, outputs, prompt=prompt).alternatives is None


@pytest.mark.parametrize(
    ("language", "text", "value"),
    [
        ("c++", "{{1, -2}, {}}", [[1, -2], []]),
        ("c++", '{"a"s, 1.5f, 7 / 2, -7 / 2, INT_MAX}', ["a", 1.5, 3, -3, 2**31 - 1]),
        ("c", "two words", "two words"),
        ("javascript", "{a: [1, 'b',], 'c': 7 / 2}", {"a": [1, "b"], "c": 3.5}),
        ("javascript", "{}", {}),
        ("javascript", "[(0, 1), 2 * (3 + 4)]", [1, 14]),
        ("javascript", "undefined", Special("undefined")),
        ("javascript", r"'\ud83d\ude00\d'", "😀d"),
    ],
)
def test_composers_outputs_in_other_languages(task, language, text, value):
    assert decode(composer(task, [text], language=language).outputs[0].encode()) == value


@pytest.mark.parametrize("text", ["DBL_MAX", "sqrt(2)", "{1, 2", '"a" * 9'])
def test_a_composer_output_that_is_no_literal_is_left_to_the_reference(task, text):
    assert composer(task, [text], language="c++").outputs == ("",)


def test_a_stray_parenthesis_is_taken_off_composers_input(task):
    tests = composer(task, ["1", "1"], language="js", test_inputs=["[1], 'a')\n ", "f(1), ')'"])
    assert tests.inputs == ("[1], 'a'", "f(1), ')'")


def test_bigcodebench(task):
    test = "import pytest\ndef test_data(): ..."
    read = task(
        complete_prompt=PROMPT, code_prompt="def add(a, b):\n", canonical_solution=BODY, test=test
    )
    assert (read.starter, read.reference, read.tests) == (PROMPT, PROMPT + BODY, Suite(test))


def test_stdin_tests_may_be_lists_of_lines(task):
    read = task(input_output={"inputs": ["1\n", ["2", "3 4"]], "outputs": [1, ["5\n", "6"]]})
    assert (read.tests, read.header) == (Streams(("1\n", "2\n3 4\n"), ("1\n", "5\n6\n")), "")


def test_apps_rows_hold_json_text(task):
    read = task(
        problem_id=7,
        input_output=json.dumps({"inputs": ["1"], "outputs": ["2"]}),
        solutions=json.dumps(["return", "print(2)"]),
    )
    assert (read.id, read.tests, read.reference) == ("7", Streams(("1",), ("2",)), "print(2)")


def pack(value, protocol=None):
    return base64.b64encode(zlib.compress(pickle.dumps(value, protocol))).decode()


@pytest.mark.parametrize("protocol", range(1, pickle.HIGHEST_PROTOCOL + 1))
def test_livecodebench_runs_public_tests_and_then_packed_ones(task, protocol):
    public, private = ([{"input": text, "output": text, "testtype": "stdin"}] for text in "aé")
    read = task(
        public_test_cases=json.dumps(public),
        private_test_cases=pack(json.dumps(private, ensure_ascii=False), protocol),
        metadata="{}",
        platform="atcoder",
    )
    assert (read.tests, read.labels) == (Streams(("a", "é"), ("a", "é")), {"platform": "atcoder"})


@pytest.mark.parametrize("separators", [None, (",", ":")])
def test_packed_tests_are_whole_wherever_their_pieces_end(task, monkeypatch, separators):
    monkeypatch.setattr(livecodebench, "PIECE", 256)
    draw = random.Random(0)
    texts = tuple(draw.randbytes(size).hex() + 'é}, {"input": ' for size in range(0, 600, 7))
    cases = [{"input": text, "output": text} for text in texts]
    packed = pack(json.dumps(cases, separators=separators, ensure_ascii=False))
    assert task(private_test_cases=packed).tests == Streams(texts, texts)


def test_livecodebench_calls_have_one_argument_a_line(task):
    cases = json.dumps([{"input": '[1, 2]\n"a"\n', "output": "true"}])
    read = task(public_test_cases=cases, private_test_cases="[]", metadata='{"func_name": "f"}')
    assert (read.entry_point, read.tests) == ("f", Calls(('[[1, 2], "a"]',), ("true",)))


class MakesAFolder:
    def __reduce__(self):
        return os.mkdir, ("made",)


@pytest.mark.parametrize(
    ("packed", "message"),
    [
        (pack(MakesAFolder()), "cannot be unpacked"),
        (pack(MakesAFolder(), 0), "not a binary pickle of one string"),
        (pack(" " * (rows.MB + 1)), "larger than 1 MB"),
        (pack("[]")[:-4], "ends early"),
        ("not packed", "cannot be unpacked"),
    ],
    ids=lambda value: value[:20],
)
def test_packed_tests_run_no_code_and_are_bounded(task, folder, monkeypatch, packed, message):
    monkeypatch.setattr(rows, "MAX_BYTES", rows.MB)
    with pytest.raises(InputError, match=message):
        task(private_test_cases=packed)
    assert not (folder / "made").exists()


LISTS = {"inputs": ["1"], "outputs": ["2"]}
CASES = [{"input": "1", "output": "2"}]
FUNCTION = {"prompt": PROMPT, "entry_point": "add", "canonical_solution": BODY, "test": CHECK}


@pytest.mark.parametrize(
    ("row", "time_s", "scope", "recursion"),
    [
        (FUNCTION, 3, "sample", None),
        ({"test_list": ["assert f()"]}, 3, "sample", None),
        ({**FUNCTION, "task_id": "Python/0"}, 5, "sample", None),
        ({**FUNCTION, "task_id": "Python/0", "buggy_solution": ""}, 10, "sample", None),
        ({**FUNCTION, "base_input": [[1, 2]]}, 1, "test", None),
        ({**FUNCTION, "test_inputs": ["1, 2"], "test_outputs": ["3"]}, 5, "test", None),
        ({**FUNCTION, "code_prompt": PROMPT}, 240, "sample", None),
        ({"name": "mbpp_3_f", "language": "js", "tests": "f()"}, 15, "sample", None),
        ({"public_test_cases": CASES}, 6, "test", 50_000),
        ({"tests": LISTS}, 5, "test", 600_000),
        ({"input_output": LISTS, "time_limit": "1.0 seconds"}, 4, "test", 600_000),
        ({"input_output": LISTS, "time_limit": "0.5 - 7.5 seconds"}, 7.5, "test", 600_000),
        ({"input_output": LISTS, "time_limit": "5000 ms"}, 5, "test", 600_000),
        ({"official_tests": CASES, "time_limit": 6.0}, 6, "test", 600_000),
        ({"public_tests": CASES, "time_limit": {"seconds": 5, "nanos": 5e8}}, 5.5, "test", 600_000),
    ],
)
def test_each_format_has_the_rules_of_its_harness(task, row, time_s, scope, recursion):
    read = task(**row).rules
    assert (read.time_s, read.time_scope, read.recursion_limit) == (time_s, scope, recursion)
    assert (read.denylist, read.output_bytes) == (False, 16 * 2**20)


def test_a_task_may_choose_its_comparison_and_ask_to_be_open(task):
    usual = task(official_tests=CASES)
    assert (usual.rules.compare, usual.rules.ignore_case, usual.may_seal) == ("words", True, True)
    own = task(
        official_tests=CASES, metadata={"compare": "exact", "ignore_case": False, "sealed": False}
    )
    assert (own.rules.compare, own.rules.ignore_case, own.may_seal) == ("exact", False, False)
    with pytest.raises(InputError, match=r"metadata\.compare"):
        task(official_tests=CASES, metadata={"compare": "tokens"})


def test_an_infilling_tasks_reference_stands_between_prompt_and_suffix(task):
    read = task(**{**FUNCTION, "prompt": "de", "canonical_solution": "f add"}, suffix="(): ...")
    assert (read.starter, read.suffix, read.reference) == ("de", "(): ...", "def add(): ...")


def test_humaneval_x_in_go_and_java(task):
    go = task(task_id="Go/0", prompt="func Add() {\n", test="func T()", test_setup="package main\n")
    assert (go.language, go.header, go.entry_point) == ("go", "package main\n", "Add")
    java = task(task_id="Java/0", prompt="class S {\n    public int add(int a) {\n", test="class M")
    assert (java.language, java.entry_point) == ("java", "add")
