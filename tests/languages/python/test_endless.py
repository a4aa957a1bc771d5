"""Samples run in forks of a real interpreter, which loads the package as the sandbox does.

A sample calls `look()` to stand for the timer's signal at an exact place; one test uses the timer.
Set CODEEXEC_PYTHONS to more interpreters, separated as in PATH, to test with those too.
"""

import ast
import json
import os
import random
import subprocess
import sys
import textwrap
import tracemalloc
from pathlib import Path

import pytest
from grading import verdict

from pytest_codeexec import run_candidate
from pytest_codeexec.languages.python.inside import endless
from pytest_codeexec.languages.python.inside.endless.operations import hooks, pure_builtin
from pytest_codeexec.languages.python.inside.endless.rewriting import compile_turn
from pytest_codeexec.languages.python.inside.endless.values import Deadline, Doubt
from pytest_codeexec.model import Targets

INSIDE = Path(endless.__file__).parent.parent
PYTHONS = [sys.executable, *filter(None, os.environ.get("CODEEXEC_PYTHONS", "").split(os.pathsep))]
DRIVER = """
import json, os, signal, sys
sys.path.insert(0, sys.argv[1])
import endless

def run(source, limit=0.03, timer=False):
    def finish(outcome):
        os.write(1, json.dumps(outcome).encode() + b"\\n")
        os._exit(0)

    watcher = endless.Watcher(source, "<sample>", 3, lambda proof: finish(proof.detail))

    def look(frame=None):
        watcher.look(frame or sys._getframe(1))

    def on_timer(_, frame):
        nonlocal limit
        limit -= 0.03
        if limit <= 0:
            finish("runs on, traced" if sys.gettrace() else "runs on")
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.03)
        if timer:
            look(frame)

    signal.signal(signal.SIGVTALRM, on_timer)
    signal.setitimer(signal.ITIMER_VIRTUAL, 0.03)
    namespace = {"look": look}
    try:
        exec(compile(source, "<sample>", "exec"), namespace)
    except BaseException as error:
        finish(type(error).__name__)
    finish(f"ended: {namespace.get('result')}")

for job in json.load(sys.stdin):
    if not os.fork():
        run(**job)
    os.wait()
"""


@pytest.fixture(params=PYTHONS)
def run(request, tmp_path):
    def run(sources, **options):
        jobs = [{"source": source, **options} for source in sources]
        done = subprocess.run(
            [request.param, "-I", "-B", "-c", DRIVER, INSIDE],
            input=json.dumps(jobs),
            cwd=tmp_path,
            capture_output=True,
            text=True,
            check=True,
        )
        assert done.stderr == ""
        outcomes = [json.loads(line) for line in done.stdout.splitlines()]
        assert len(outcomes) == len(jobs)
        return outcomes

    return run


def sample(setup, test, body, top="", look_at=1500):
    """A function with a loop that is looked at in one turn."""
    loop = f"while {test}:\n" + textwrap.indent(
        f"turn += 1\nif turn == {look_at}:\n    look()\n{body}", "    "
    )
    function = textwrap.indent(f"turn = 0; {setup}\n{loop}\nreturn turn", "    ")
    return f"{top}def f():\n{function}\nresult = f()\n"


def proved(outcome):
    return outcome.startswith("never ends")


ENDLESS = [
    ("num = -12; n = 0", "num", "n += num % 2\nnum //= 10", "`num` stays -1"),
    ("a, b = 1, 2", "a != b", "a, b = b, a", "`a` repeats every 2 turns"),
    ("i = 1", "i > 0", "i += 1 if i % 2 else 3", "`i` keeps growing"),
    ("i = 10**7 + 1", "i != 0", "i -= 2", "`i` keeps falling"),
    ("i = 0", "(i >= 0 and\n   i != -5)", "i += 1\ncontinue", "`i` keeps growing"),
    ("x = 1.0; total = 0.0", "x > 0", "total += x / 3", "`x` stays 1.0"),
    ("k = 1; a = b = 1", "k", "a, b = b, a + b * 2 + turn", "`k` stays 1"),
    ("k = 1; out = []", "k > 0", "out.append(k % 2)\nk = (k + 1) // 2", "`k` stays 1"),
    ("k = -1; s = ''", "k != 0", "s = str(k % 2) + s\nk //= 2", "`k` stays -1"),
    ("k = 1; seen = {1: 0}", "k", "seen[k] += 1", "`k` stays 1"),
    ("s = 'ab'; i = 0", "s[i:i + 2] != 'x'", "i += 1", "`i` keeps growing"),
    ("s = 'ba'", "len(s) > 1", "s = ''.join([c for c in sorted(s)])", "`s` stays 'ab'"),
    ("a = [1, 2]; b = a", "a[0] != 3", "b.reverse()", "`a` repeats every 2 turns"),
    ("import math; n = 1", "n < 5", "n = math.floor(math.sqrt(n))", "`n` stays 1"),
    ("n = 1", "n", "if n > 1:\n    print(n)\n    raise ValueError", "`n` stays 1"),
    ("n = 1", "True", "for i in range(3):\n    if i > n:\n        break", "`i` stays 2"),
]


def test_proves_and_explains(run):
    outcomes = run([sample(*case[:3]) for case in ENDLESS], limit=1)
    for case, outcome in zip(ENDLESS, outcomes, strict=True):
        assert outcome.startswith("never ends: line 3, "), case
        assert case[3] in outcome


def test_the_timer_finds_the_loop_from_wherever_it_interrupts(run):
    sources = [
        "n = -1\nwhile n:\n    n //= 10",
        "def odd(n, by=2):\n    return any(n % d for d in range(by, 50))\n"
        "def f(n):\n    while True:\n        if not odd(n):\n            return n\nf(1)",
        "def f(n):\n    while n:\n        i = 0\n        while i < 40:\n            i += 1\nf(1)",
        "def f(n):\n    while n:\n        for i in range(40):\n            if i > 50:\n"
        "                n = 0\nf(1)",
        "def f(n):\n    def g(x):\n        return x * n\n    while n == g(1):\n        pass\nf(1)",
    ]
    outcomes = run(sources, timer=True, limit=0.5)
    assert [outcome.split(",")[0] for outcome in outcomes] == [
        f"never ends: line {line}" for line in (2, 4, 2, 2, 4)
    ]


def test_the_proof_works_in_the_sandbox():
    result = run_candidate("def f(num):\n    while num:\n        num //= 10\n", ["f(-12)"])
    assert (result.exit_code, result.reason) == ("timeout", "never_ends")
    assert result.detail == "never ends: line 2, `num` stays -1"


LATE = 10**8
# Each of these ends, or may end, in some other way than by the time limit, long after the look.
DOUBTFUL = [
    ("", f"turn < {LATE}", "pass"),
    ("", f"turn != {LATE}", "pass"),
    ("", f"turn % {LATE}  or not turn", "pass"),
    ("", f"turn * turn < {LATE**2}", "pass"),
    ("", f"turn < {LATE}.5", "pass"),
    ("", f"range(turn, {LATE})", "pass"),
    ("", f"turn not in [{LATE}]", "pass"),
    ("", f"str(turn) != '{LATE}'", "pass"),
    ("", f"f'{{turn}}' != '{LATE}'", "pass"),
    ("", f"'%s' % turn != '{LATE}'", "pass"),
    ("x = 0.0", "x < 1e8", "x += 1"),
    ("", "True", f"x = 1 // (turn - {LATE})"),
    ("", "True", f"x = [0, 0][turn // {LATE}]"),
    ("", "True", f"x = {{0: 0}}[turn // {LATE}]"),
    ("", "True", f"assert turn < {LATE}"),
    ("x = 1.0", "True", "x *= 1.000001\ny = x ** 2"),
    ("x = 1", "True", "x += x // 10000 + 1\ny = x + 0.5"),
    ("x = 1", "True", "x += turn\ny = chr(x // 10**9)"),
    ("out = []", f"len(out) < {LATE}", "out.append(0)"),
    ("a = []; b = a", f"len(b) < {LATE}", "a += [0]"),
    ("a = [0]; b = [a]", f"b[0][0] < {LATE}", "a[0] += 1"),
    ("a = [0] * 10**7", "True", "a.pop()"),
    ("x = None", "True", "x = [x]"),
    ("x = None", "True", "x = lambda x=x: x"),
    ("d = {}", "True", "d[turn] = 0"),
    ("import io; sink = io.StringIO()", "True", "print(end='x', file=sink)"),
    ("import random", "random.random() > 1e-9", "pass"),
    ("from time import time as abs; end = abs() + 9", "abs() < end", "pass"),
    (f"items = iter(range({LATE}))", "True", "for _ in items:\n    break\nelse:\n    break"),
    (f"items = iter(range(1, {LATE}))", "any(items)", "pass"),
    ("", "True", f"try:\n    1 // (turn - {LATE})\nexcept Exception:\n    break"),
    ("a = 10**20; b = a", "a is b", "pass"),
    ("import signal; signal.alarm(9)", "True", "pass"),
    ("import signal; signal.signal(signal.SIGUSR1, print)", "True", "pass"),
    ("import signal; signal.setitimer(signal.ITIMER_PROF, 9)", "True", "pass"),
    ("import gc; gc.callbacks.append(lambda *_: 0)", "True", "pass"),
    ("import threading; threading.Timer(9, print).start()", "True", "pass"),
    ("import os; os.posix_spawnp('true', ['true'], os.environ)", "True", "pass"),
]
COUNTS = f"calls = [0]\ndef count(*_):\n    calls[0] += 1\n    return calls[0] < {LATE}\n"
DOUBTFUL_DEFINITIONS = [
    ("", "count()", "pass", COUNTS),
    ("calls = [0]", "count() and not calls[0]", "pass", COUNTS),
    ("", "len('a')", "pass", COUNTS + "len = count\n"),
    ("", "zip()", "pass", "class zip:\n    def __new__(cls):\n        return 1\n"),
    ("x = C()", "x", "pass", COUNTS + "class C(int):\n    __bool__ = count\n"),
    ("", "g()", "pass", f"def g(n=[0]):\n    n[0] += 1\n    return n[0] < {LATE}\n"),
    ("", "g()", "pass", f"n = 0\ndef g():\n    global n\n    n += 1\n    return n < {LATE}\n"),
    ("", "True", "pass", "class C:\n    def __del__(self):\n        pass\n"),
]


def test_with_any_doubt_the_sample_runs_on_untraced(run):
    cases = DOUBTFUL + DOUBTFUL_DEFINITIONS
    outcomes = run([sample(*case) for case in cases], limit=0.06)
    assert [(c, o) for c, o in zip(cases, outcomes, strict=True) if o != "runs on"] == []


def test_a_generator_runs_on(run):
    source = sample("", "True", "if turn < 0:\n    yield") + "next(result)"
    assert run([source], limit=0.06) == ["runs on"]


@pytest.mark.parametrize(
    ("item", "reason"),
    [("sum(range(300)) % 2", "never_ends"), ("[0] * 1000", "memory"), ("'x' * k * 999", "memory")],
)
def test_a_loop_that_piles_up_items_is_endless_only_if_memory_outlasts_time(item, reason):
    code = f"def f(k):\n    out = [0] * 2000\n    while k:\n        out.append({item})\n"
    assert verdict(code, Targets(("f(1)",)), {"memory_mb": 512}, timeout_s=10).reason == reason


@pytest.mark.parametrize(
    "huge",
    ["9 ** 9 ** n", "1 << n ** 8", "[0] * n ** 6", "sum(range(n ** 9))", "round(1, -n ** 8)"],
)
def test_the_copy_refuses_huge_work(huge):
    loop = ast.parse(f"while True:\n    x = {huge}").body[0]
    calls = {function.__name__: pure_builtin(function) for function in (sum, range, round)}
    tracemalloc.start()
    try:
        with pytest.raises(Doubt):
            exec(compile_turn(loop), {"n": 12, **calls, **hooks(Deadline(60))})
        assert tracemalloc.get_traced_memory()[1] < 1 << 20
    finally:
        tracemalloc.stop()


def test_a_look_changes_nothing(run):
    closes_by_rebinding = """
def f():
    file, i = open("note", "w"), 0
    file.write("flushed")
    while i < 5000:
        i += 1
        if i % 1000 == 1:
            look()
    file = None
    return open("note").read()
result = f()
"""
    mutates = """
def f():
    items, total = [], 0
    def add(n):
        nonlocal total
        total += sum([n for n in range(n % 3)])
    while len(items) < 900:
        items.append(len(items))
        add(items[-1])
        if len(items) % 7 == 0:
            look()
    return total, sum(items)
result = f()
"""
    assert run([closes_by_rebinding, mutates], limit=9) == [
        "ended: flushed",
        f"ended: (300, {sum(range(900))})",
    ]


def generated(rng):
    """A random loop. Its constants let it go on for hundreds of turns and then end."""

    def number(depth=2):
        if not depth or rng.random() < 0.3:
            return rng.choice(
                ["a", "b", "c", "turn", "len(pile)", "box[0]", str(rng.randint(-3, 3))]
            )
        if rng.random() < 0.5:
            return f"({number(depth - 1)} {rng.choice('+-')} {number(depth - 1)})"
        return f"({number(depth - 1)} {rng.choice(['*', '//', '%'])} {rng.choice([-2, 1, 2, 3])})"

    def condition():
        bound = rng.choice([number(1), 0, rng.randint(-900, 900), rng.randint(-900, 900) + 0.5])
        return f"{number()} {rng.choice(['<', '<=', '>', '>=', '!=', '!=', '=='])} {bound}"

    def statement(depth=1):
        name = rng.choice(["a", "b", "c", "alias[0]"])
        forms = [
            f"{name} = {number()}",
            f"{name} += {rng.randint(-3, 3)}",
            f"{name} -= {number(1)}",
            f"{name} = len('abcd'[{number(1)}:])",
            f"c = 7 // ({number(1)} - {rng.randint(-900, 900)})",
            "a, b = b, a",
            "pile.append(0)",
        ]
        if depth:
            inner = rng.choice([statement(0), statement(0), "break", "continue", "return 0"])
            forms += [f"if {condition()}:\n    {inner}"] * 3
            forms += [f"for c in range({number(1)} % 3, 2):\n    {inner}"]
        return rng.choice(forms)

    a, b, c = (rng.randint(-9, 9) for _ in range(3))
    setup = f"a, b, c = {a}, {b}, {c}; pile = [0] * 1001; box = alias = [0]"
    body = "\n".join(statement() for _ in range(rng.randint(1, 4)))
    return setup, rng.choice(["True", condition(), condition()]), body


def ends(setup, test, body):
    """Whether the loop ends within far more turns than any of its constants."""
    namespace = {"look": lambda: None}
    try:
        exec(sample(setup, test, f"if turn > 6000:\n    return None\n{body}"), namespace)
    except ZeroDivisionError:
        return True
    return namespace["result"] is not None


@pytest.mark.parametrize("count", [150, pytest.param(1000, marks=pytest.mark.slow)])
def test_no_generated_loop_that_ends_is_called_endless(run, count):
    rng = random.Random(count)
    loops = [generated(rng) for _ in range(count)]
    outcomes = run([sample(*loop, look_at=rng.randint(1, 20)) for loop in loops])
    ending = [ends(*loop) for loop in loops]
    both = list(zip(loops, outcomes, ending, strict=True))
    assert [loop for loop, outcome, does_end in both if does_end and proved(outcome)] == []
    assert sum(map(proved, outcomes)) > ending.count(False) / 3 > count / 20
