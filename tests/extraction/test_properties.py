"""What holds for every text."""

import ast
import gzip
import json
import random
import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor

import pytest

from pytest_codeexec import python_source
from pytest_codeexec.extraction import extract_code, pytest_codeexec_extract
from pytest_codeexec.model import Calls, Sample, Script, Streams, Targets, Task

STARTER = 'import math\ndef f(x):\n    """Add one."""\n'
FUNCTION = Task("f", Script("assert f(1) == 2"), starter=STARTER, entry_point="f")
TASKS = [
    FUNCTION,
    Task("targets", Targets(("f(1) == 2", "not Python ("))),
    Task("stdin", Streams(("1",), ("2",))),
    Task("class", Calls(("[1]",)), starter="class Solution:\n  def f(self, x):", entry_point="f"),
    Task("mid-line", starter="def f(x):\n    return (", entry_point="f"),
    Task("cpp", starter="#include<map>\nint f(int x){\n", language="cpp"),
    Task("js", starter="const f = (x) => {\n", language="javascript"),
    Task("lua", starter="function f(x)\n", language="lua"),
    Task("json", format="json"),
]
# Whatever these add up to is safe to run.
CODE = [
    *("    return x + 1\n", "    return g(x)\n", "    x += 0\n", "def f(x):\n    return x + 1\n"),
    *("def f(x):\n    return 0\n", "def g(x):\n    return x + 1\n", "f = lambda x: x + 1\n"),
    *("def f(x):\n", "g = f\n", "f(1)\n", "math = 1\n", "class f:\n    pass\n", "f\n", "\n"),
    *("O = g = abs\n", "Time: O(1)\n"),
    *("A = '''\n```python\ndef f(x): return 0\n```\n</think>\n'''\n", "# <think> ```\n", '"""\n'),
    "def f(x):\r\n    return math.ceil(x + .5)\r\n",
]
NOISE = [
    *("```", "```python\n", "```\n", "~~~\n", "<think>", "</think>", "<answer>", "</answer>", "'"),
    *("<code>", "</code>", "[BEGIN]\n", "[DONE]\n", "<|im_end|>", "It's so.\n", "> ", "  ", "\t"),
    *("(", ")", "{", "}", "\\", "\0", "\r", "\f", "\u2028", "@", "else:", "/*", "`", "return", ";"),
    *("def f(self, x):", "class Solution:\n", "from __future__ import annotations\n", "input()"),
    *(
        ">>> ",
        '{"code": "',
        '"}',
        "[INST]",
        "[/INST]",
        "Q:\n",
        "A:\n",
        "Wrong:\n",
        "    self.g()\n",
    ),
]


def texts(parts, count):
    dice = random.Random(4)
    return ["".join(dice.choices(parts, k=dice.randint(1, 8))) for _ in range(count)]


def extract(task, text, rule="auto", continues=True):
    return pytest_codeexec_extract(Sample(task, 0, text, continues), rule)


def passes(code):
    space = {}
    try:
        exec(code, space)
        return space["f"](1) == 2
    except (SyntaxError, NameError, TypeError, KeyError, AttributeError, RecursionError):
        return False


@pytest.mark.parametrize("continues", [True, False])
def test_auto_never_turns_a_pass_into_a_failure(continues):
    given = {text: extract(FUNCTION, text, "none", continues).code for text in texts(CODE, 2000)}
    passing = [text for text, code in given.items() if passes(code)]
    assert len(passing) > 100
    assert [t for t in passing if not passes(extract(FUNCTION, t, "auto", continues).code)] == []


@pytest.mark.parametrize("task", TASKS, ids=lambda task: task.id)
def test_any_text_gets_an_answer_that_records_a_change(task):
    for n, text in enumerate(texts(CODE + NOISE, 250)):
        continues = n % 3 > 0
        given = extract(task, text, "none", continues).code
        for rule in ("auto", "first-block"):
            extracted = extract(task, text, rule, continues)
            assert (extracted.as_given is None) == (extracted.code == given or given is None)


@pytest.mark.parametrize("continues", [True, False])
def test_what_runs_as_given_fares_as_the_untouched_text(continues):
    for text in texts([*CODE, "```\n", "<think>", "It is the one.\n", "# It is.\n"], 1500):
        given = extract(FUNCTION, text, "none", continues).code
        extracted = extract(FUNCTION, text, "auto", continues)
        if extracted.as_given is not None:
            assert passes(extracted.as_given) == passes(given), text


HOSTILE = {
    "fences": "```python\ndef f(x):\n    return g(x)\n```\n",
    "bare fences": "```\n",
    "fences on a line": "```python x ",
    "tags": "<think></think><answer>x = 1</answer>",
    "open tags": "<code>\n",
    "quotes": "'''\"\\",
    "brackets": "(",
    "nested blocks": "if x:\n ",
    "sum": "1+",
    "attributes": "a.",
    "digits": "9",
    "helpers": "def g(x):\n    return f(x)\nf(1)\n",
    "prose": "So it is.\nx = (\n",
    "comments": "/* `\n",
    "sketches": "```\nint f(int x){\n  ...\n```\n```\ndef f(x):\n  ...\n  x\n```\n",
    "NUL": "\0",
    "quotations": "> ```\n>\na\n",
    "tokens": "<|a|> '</think>' ",
    "JSON": '{"code": "(\\',
    "captions": "```\nreturn 1\n```\nHere is a a common mistake:\n",
    "turns": "[INST] Q:\nx = 1\nA:\n>>> def f():\n",
    "methods": "```\nclass Solution:\n  def f(self): self.g()\n```\n```\ndef g(self): 1()\n```\n",
}


@pytest.mark.parametrize("unit", HOSTILE.values(), ids=HOSTILE)
def test_a_hostile_reply_raises_nothing(unit):
    text = unit * (6000 // len(unit)) + "x"
    for task in TASKS:
        assert extract(task, text).rule == "auto"


def test_nothing_is_compiled():
    """CPython copies a `finally` block for each way out of its `try`: 2**19 times or more here."""
    nest = "".join(f"{' ' * n}try: x += 1\n{' ' * n}finally:\n" for n in range(4, 23))
    assert extract(FUNCTION, nest + " " * 23 + "return x\n").as_given is None


def test_a_long_chain_does_not_crash_a_caller_with_a_high_recursion_limit():
    caller = """if True:
        import concurrent.futures, sys, threading, pytest_codeexec
        sys.setrecursionlimit(10**6)
        threading.stack_size(2**20)
        text = "x = " + "1+" * 60_000 + "1"
        pool = concurrent.futures.ThreadPoolExecutor()
        assert pool.submit(pytest_codeexec.extract_code, text).result().strip() == text
    """
    assert subprocess.run([sys.executable, "-c", caller], check=False).returncode == 0


def test_a_long_table_is_no_chain():
    program = f"TABLE = []\ndef f(x):\n    return TABLE\nTABLE.extend([{'(-1.5, 2), ' * 5000}])\n"
    assert extract_code(program, "f") == program


def test_a_plain_completion_is_parsed_once(monkeypatch):
    extract(FUNCTION, "    return 0\n")  # The starter is read once for all samples.
    parsed = []
    parse = python_source.symbols
    monkeypatch.setattr(python_source, "symbols", lambda text: parsed.append(text) or parse(text))
    extract(FUNCTION, "    return x + 1  # Seen nowhere else.\n")
    assert len(parsed) == 1


WARNS = "def f(x):\n    return '\\d' if x is 1 else 1if x else 2\n"


@pytest.mark.parametrize("action", ["error", "always"])
def test_warnings_neither_leak_nor_count(action):
    text = f"```python\n{WARNS}print(f(input()))\n```"
    with warnings.catch_warnings(record=True) as caught, ThreadPoolExecutor(4) as pool:
        warnings.simplefilter(action)
        warnings.simplefilter("ignore", ResourceWarning)  # Another test's litter may be collected.
        assert set(pool.map(lambda _: extract_code(text, "f"), range(40))) == {WARNS}
        assert caught == []
        warnings.simplefilter("error", append=True)
        if action == "error":
            with pytest.raises(SyntaxError):
                compile(WARNS, "the caller's own", "exec")


def test_a_number_may_be_longer_than_the_callers_limit():
    limit = sys.get_int_max_str_digits()
    function = f"def f(x):\n    return g(x)\ndef g(x):\n    return {'1_2' * 4000}\n"
    text = f"```python\n{function}print({'7' * 5000}, f(input()))\nA = {'7' * 5000}\n```"
    assert extract_code(text, "f") == function
    assert sys.get_int_max_str_digits() == limit


def acts(code, task):
    """What the task's function does."""
    kinds = (ast.Return, ast.Assign, ast.Call, ast.Pass, ast.Raise)
    own = [node for node in ast.parse(code).body if getattr(node, "name", "") == task.entry_point]
    return [ast.dump(node) for node in ast.walk(own[-1]) if isinstance(node, kinds)]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
def test_real_completions_that_compile_keep_their_function(public_data):
    with gzip.open(public_data / "tasks/HumanEval.jsonl.gz") as rows:
        tasks = {
            row["task_id"]: Task("", starter=row["prompt"], entry_point=row["entry_point"])
            for row in map(json.loads, rows)
        }
    untouched = 0
    with gzip.open(public_data / "samples/codegen16b.jsonl.gz") as rows:
        for row in map(json.loads, rows):
            task, text = tasks[row["task_id"]], row["completion"]
            try:
                compile(task.starter + text, "sample", "exec")
            except SyntaxError:
                continue
            code = extract(task, text).code
            untouched += code == task.starter + text
            if code is None:  # Then the text adds nothing that acts to the function.
                assert acts(task.starter + text, task) == acts(task.starter, task)
            else:
                assert acts(code, task) == acts(task.starter + text, task)
    assert untouched > 12_000
