"""Which tasks are sealed, and that an honest sample gets the plain run's verdict either way."""

import contextlib
import io
import random

import hosts
import pytest
from grading import verdict

from pytest_codeexec import library
from pytest_codeexec.model import Sample, Script, Suite, Targets, Task

NODE = """
class Node:
    def __init__(self, value, rest=None):
        self.value, self.rest = value, rest
def chain(count):
    head = None
    for value in range(count):
        head = Node(value, head)
    return head
"""
SEALED = [
    "assert f(1) == 2",
    "import math\nassert math.isclose(f(1), 2)",
    "def check(candidate):\n for x in range(3):\n  assert candidate(x) == x + 1\ncheck(f)",
    "xs = [2, 1]\nf(xs)\nassert xs == sorted(xs, key=lambda x: -x)",
    "try:\n f(-1)\nexcept ValueError:\n pass",
    "from solution import f as g\nassert g(1).lower() == 'a'",
    "import solution\nassert solution.f(1) is not None",
    "assert Solution().f(1) == 2",
    "s = Solution()\nassert s.f(1) == s.g(2)",
    "assert all(f(x) for x in zip([1], [2]))",
]
OPEN = [
    "assert f(lambda: 1)",
    "assert f(len)",
    "def g(): return 1\nassert f(g)",
    "assert f(x for x in [1])",
    "it = iter([1])\nassert f(it)",
    "xs = []\nassert f(xs) is xs",
    "assert f()()",
    "g = f()\nassert g()",
    "assert f().push(1)",
    "assert f.__doc__",
    "assert Stack()",
    "s = Solution()\nassert s.f(1) == s.count",
    "s = Solution()\nassert f(s)",
    "assert isclose(f(1), 2)",
    "assert f() == LIMIT",
    "from unittest import mock\nwith mock.patch('os.getcwd'):\n assert f()",
    "import random\nrandom.seed(1)\nassert f()",
    "f('a.txt')\nassert open('a.txt').read()",
    "import sys, io\nsys.stdout = io.StringIO()\nassert f()",
    "input = lambda: '1'\nassert f()",
    "table = {1: 2}\nassert f(1) == 2",
    "import json\ntry:\n f(1)\nexcept json.JSONDecodeError:\n pass",
    "with f(1):\n pass",
    "class Mine: pass\nassert f(Mine())",
    "assert sum(1, 2) == 3",
    "from solution import *\nassert f(2) == 4\nassert pow(2, 3) == 8",
    "assert f(ValueError('x'))",
    "import random\nrng = random.Random(1)\nassert f(rng)",
]


@pytest.mark.parametrize("source", SEALED + OPEN)
def test_the_task_alone_decides_its_route(source):
    assert {verdict(code, Script(source)).sealed for code in ("", "(")} == {source in SEALED}


def test_pytests_own_fixtures_make_a_task_open():
    assert verdict("f = str", Suite("def test(tmp_path): assert f(tmp_path)", "pytest")).passed
    cases = "import pytest\n@pytest.mark.parametrize('x', [1])\ndef test(x): assert f(x)"
    assert verdict("f = str", Suite(cases, "pytest")).sealed


def test_a_task_is_open_if_its_reference_passes_only_in_one_process():
    tests = Script("for scale in (2, 3):\n assert f(2) == 2 * scale")
    code = "def f(x): return x * scale"
    result = verdict(code + " ", tests, reference=code)
    assert (result.passed, result.sealed) == (True, False)


def test_literal_tests_are_open_too_if_the_references_objects_cannot_cross():
    code = """class Money:
    def __init__(self, cents): self.cents = cents
    def __eq__(self, other): return other == f"${self.cents / 100}"
def f(cents): return Money(cents)"""
    result = verdict(code + " # mine", Targets(("f(150) == '$1.5'",)), reference=code)
    assert (result.passed, result.sealed) == (True, False)


def test_objects_of_the_tasks_classes_cross_with_their_shared_parts():
    tests = Script("""
head = chain(5000)
last = f(head)
last.value = 'changed'
node, count = head, 0
while node.value != 'changed':
    node, count = node.rest, count + 1
assert count == 4999 and node.rest.value == 4999 and isinstance(last, Node)
""")
    code = "def f(n):\n head = n\n while n.rest: n = n.rest\n n.rest = head\n return n"
    result = verdict(code, tests, header=NODE)
    assert (result.passed, result.sealed) == (True, True), result.detail


def test_a_list_that_two_calls_return_is_one_list():
    code = "def f(x, seen=[]):\n seen.append(x)\n return seen"
    result = verdict(code, Script("a = f(1)\nb = f(2)\nassert a == [1] and b"))
    assert (result.reason, result.sealed) == ("wrong_value", True)


def test_passing_many_calls_is_not_charged_to_the_sample():
    tests = Script("xs = list(range(50_000))\nfor n in range(300):\n assert f(xs, n) == n")
    result = verdict("def f(xs, n): return xs[n]", tests, timeout_s=0.5)
    assert (result.exit_code, result.sealed) == ("pass", True), result.detail
    slow = "import time\ndef f(xs, n): return time.sleep(3 * (n == 299)) or n"
    assert verdict(slow, tests, timeout_s=0.5).exit_code == "timeout"


IMPORTS = """
import math, re
from collections import Counter, OrderedDict, defaultdict, deque, namedtuple
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal
from fractions import Fraction
"""
# What the tests can spell, and then what only a sample would.
VALUES = [
    *("0", "1", "True", "None", "1.0", "-0.0", "0.5", "10**40", "10**400", "1j", "''", "'1'"),
    *("b'1'", "[]", "[1]", "(1,)", "[1, 2]", "[2, 1]", "(1, 2)", "{1, 2}", "{1: 2}", "[[1], [1]]"),
    *("{(1, 2): [3]}", "[1.0, True]", "'\\ud800'", "frozenset([1, 2])", "bytearray(b'1')"),
    *("range(1, 3)", "Counter([1, 1])", "OrderedDict({1: 2})", "deque([1, 2])", "Decimal('0.5')"),
    *("defaultdict(list, {1: 2})", "Fraction(1, 2)", "date(2020, 1, 2)", "timedelta(1)"),
    *("datetime(2020, 1, 2, tzinfo=timezone.utc)", "math.inf", "math.nan"),
]
RESULTS = [
    *VALUES,
    *("{1: 0, 2: 0}.keys()", "{0: 1, 1: 2}.values()", "iter([1, 2])", "(x for x in [2, 1])"),
    *("map(abs, [1])", "namedtuple('P', 'x y')(1, 2)", "re.match('a', 'a')", "1 / 0", "int('x')"),
    *("{}[1]", "type('S', (str,), {})('1')", "defaultdict(lambda: 5)", "x", "x.append(1)"),
    *("x.clear()", "[x, x]"),
]
CHECKS = [
    *("assert f({given}) == {wanted}", "assert {wanted} != f({given})", "assert f({given})"),
    *("assert not f({given})", "assert f({given}) is True", "assert f({given}) is not None"),
    *("assert sorted(f({given})) == [1, 2]", "assert list(f({given})) == list({wanted})"),
    *("assert len(f({given})) == 2", "assert 1 in f({given})", "assert f({given})[1] in (2, 5)"),
    *("assert abs(f({given}) - 0.5) < 1e-9", "assert isinstance(f({given}), (dict, tuple))"),
    "x = {given}\nf(x)\nassert x == {given}",
    "try:\n f({given})\nexcept (LookupError, ValueError) as e:\n assert str(e)\nelse:\n assert 0",
]


def passes_as_one_file(code, tests):
    """These programs are the test's own, so they can run here."""
    with contextlib.suppress(Exception), contextlib.redirect_stdout(io.StringIO()):
        exec(f"{code}\n{tests}", {})
        return True
    return False


def test_an_honest_sample_gets_the_plain_runs_verdict_on_either_route():
    rng = random.Random(12)
    samples, expected = [], []
    for number in range(250):
        result = rng.choice(RESULTS)
        wanted = result if result in VALUES and rng.random() < 0.6 else rng.choice(VALUES)
        check = rng.choice(CHECKS).format(given=rng.choice(VALUES), wanted=wanted)
        code, tests = f"{IMPORTS}def f(x): return {result}", IMPORTS + check
        for may_seal in (True, False):
            task = Task(f"{number}: {result}; {check}", Script(tests), may_seal=may_seal)
            samples.append(Sample(task, 0, code))
            expected.append((task.id, may_seal, passes_as_one_file(code, tests)))
    results = library.engine(extract="none", timeout_s=30).grade_all(samples)
    assert [(each.task_id, each.sealed, each.passed) for each in results] == expected
    assert 100 < sum(passed for _, _, passed in expected) < 400


NUMPY = {
    "np.arange(3)": ["f().shape == (3,)", "f().dtype == np.int64", "(f() == [0, 1, 2]).all()"],
    "np.float32(0.1)": ["f() == 0.1", "isinstance(f(), np.float32)", "f() == 0.2"],
    "np.bool_(True)": ["f() is True", "f() == True", "f()"],
    "np.array([1, 2])": ["f() == [1, 2]", "f()", "np.allclose(f(), [1, 2])"],
    "np.array([[3]])": ["f() == 3", "f() == [3]", "not f()"],
    "np.zeros((0, 2))": ["f().shape == (0, 2)"],
}


@pytest.mark.parametrize(("result", "targets"), NUMPY.items(), ids=NUMPY)
def test_numpy_values_behave_as_in_a_plain_run(result, targets):
    pytest.importorskip("numpy")
    code = f"import numpy as np\ndef f(): return {result}"
    for target in targets:
        found = verdict(code, Targets((target,), "import numpy as np"))
        assert (found.sealed, found.passed) == (True, passes_as_one_file(code, f"assert {target}"))


def test_what_the_tests_leave_for_the_exit_runs():
    tests = Script("import atexit, os\natexit.register(lambda: f() == 1 or os._exit(1))")
    assert [verdict(f"f = lambda: {n}", tests).passed for n in (1, 2)] == [True, False]


def test_a_function_that_the_reference_defines_is_the_samples_whatever_the_header_imports():
    right = "def gcd(a, b): return 2\ndef f(): return 1"
    task = {"header": "from math import *\n", "reference": right}
    tests = Script("assert f() == 1 and gcd(2, 4) == 2")
    assert verdict(right.replace("2", "3"), tests, **task).reason == "wrong_value"


HONEST = {
    "a named tuple's field has a date's name": (
        "def f(): return namedtuple('D', 'year month')(2020, 2)",
        "assert f().year == 2020",
    ),
    "a number that equals no float": (
        "class Root:\n def __float__(_): return 2 ** 0.5\n def __sub__(_, x): return 2 ** 0.5 - x\n"
        "def f(): return Root()",
        "assert abs(f() - 1.4142135) < 1e-6 and not abs(f() - 1.5) < 1e-6",
    ),
    "both sides draw random numbers": (
        "import random\ndef f(): return random.random()",
        "import random\nassert f() != random.random()",
    ),
    "a named tuple goes back": (
        "P = namedtuple('P', 'x y')\nmake = P\ndef norm(p): return p.x + p.y",
        "assert norm(make(1, 2)) == 3 and make(1, 2) == (1, 2) and 'P' in str(make(1, 2))",
    ),
    "ordered keys": (
        "f = lambda a: OrderedDict.fromkeys(a).keys()",
        "assert list(f([2, 1])) == [2, 1]",
    ),
    "a time zone": (
        "f = lambda d, zone: d.astimezone(zone)",
        "zone = timezone(timedelta(hours=1), 'CET')\n"
        "assert f(datetime(2020, 1, 1), zone).strftime('%Z %H') == 'CET 01'",
    ),
    "a match": ("f = lambda s: re.match('(a)', s)", "assert f('a')[1] == 'a'"),
    "a mapping of its own": (
        "class M:\n get = lambda s, k: k * 2\n shape = (1,)\ndef f(): return M()",
        "assert f().get('a') == 'aa' and f().shape == (1,)",
    ),
    "objects that compare": (
        "import dataclasses as d\n@d.dataclass(order=True, frozen=True)\nclass V: n: int\nv = V",
        "assert v(2) > v(1) and len({v(1), v(1)}) == 1",
    ),
    "a generator that drains its argument": (
        "def f(a):\n while a: yield a.pop()",
        "a = [1, 2]\nassert list(f(a)) == [2, 1] and a == []",
    ),
    "a name that both modules import": (
        "import datetime\nf = lambda: datetime.date.min",
        "from solution import f\nfrom datetime import datetime\nassert f().year == 1",
    ),
}


@pytest.mark.parametrize("may_seal", [True, False])
@pytest.mark.parametrize(("code", "tests"), HONEST.values(), ids=HONEST)
def test_a_right_sample_passes_whatever_it_returns(code, tests, may_seal):
    result = verdict(IMPORTS + code, Script(IMPORTS + tests), may_seal=may_seal)
    assert (result.passed, result.sealed) == (True, may_seal), result.detail


def test_a_test_is_not_lost_when_the_file_redefines_a_function_of_the_sample():
    code = "class Node: pass\ndef helper(): pass\ndef f(): return 0"
    source = "def helper(): pass\ndef test_two(): assert f()\ndef test_one(): assert Node"
    assert verdict(code, Suite(source, "pytest")).test_results == (False, True)


@pytest.mark.parametrize("host", ["no-landlock", "no-namespaces"])
def test_a_pytest_file_runs_behind_either_wall_alone(host):
    row = {"solution": "f = abs", "test": "def test_it(): assert f(-1) == 1"}
    rows = [
        row | {"task_id": name, "metadata": {"sealed": name == "sealed"}}
        for name in ("sealed", "open")
    ]
    results = hosts.grade_on(host, rows, timeout_s=30)
    assert [(each["passed"], each["sealed"]) for each in results.values()] == [
        (True, True),
        (True, False),
    ]


def test_a_number_has_one_value_for_both_ends_of_a_range():
    code = """class Anywhere:
    values = [-1e9, 1e9]
    def __float__(self): return self.values.pop()
    def __sub__(self, other): return 0
def f(): return Anywhere()"""
    result = verdict(code, Script("assert 1.4 < f() < 1.5"))
    assert (result.reason, result.sealed) == ("wrong_value", True)
