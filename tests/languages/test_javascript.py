import json

import pytest
from msgspec.structs import replace

from pytest_codeexec.judging.values import Special, encode
from pytest_codeexec.model import Calls, Script, Streams, Suite, Targets, Task

pytestmark = pytest.mark.usefixtures("node")


@pytest.fixture
def node(tool):
    return tool("node")


def task(tests, **fields):
    return Task("t", tests, **{"language": "javascript", "entry_point": "twice", **fields})


SCRIPT = task(
    Script(
        "const test = () => {\n"
        "  console.assert(JSON.stringify(twice([1, 2])) === JSON.stringify([2, 4]))\n"
        "  console.assert(twice([3]).every((x) => Math.abs(x - 6) < 1e-6))\n"
        "}\ntest()\n"
    )
)
CALLS = task(Calls(("[1, 2]", "[3]"), ("[2, 4]", "[6.0]"), "source"))
TARGETS = task(
    Targets(
        ("twice([1, 2]).join() === '2,4'", "console.assert(twice(a)[0] === 6)"), "const a = [3]"
    )
)
STREAMS = task(Streams(("1 2\n", "3\n"), ("2 4\n", "6\n")))
FUNCTION_TASKS = {"script": SCRIPT, "calls": CALLS, "targets": TARGETS}
RIGHT = "const twice = (xs) => xs.map((x) => 2 * x)\n"
WRONG = "const twice = (xs) => [0]\n"
MAIN = "\nconsole.log(twice(require('fs').readFileSync('/dev/stdin', 'utf8').split(' ')).join(' '))"


@pytest.mark.slow
@pytest.mark.parametrize("kind", [*FUNCTION_TASKS, "streams"])
@pytest.mark.parametrize(
    ("code", "exit_code", "reason"),
    [
        (RIGHT, "pass", "ok"),
        (WRONG, "assertion_fail", "wrong_value"),
        ("const twice = (xs) => xs.nothing.here", "assertion_fail", "exception"),
        ("const twice = (xs) => twice(xs) + 1", "assertion_fail", "exception"),
        ("const twice = (xs) => { for (;;); }", "timeout", "time_limit"),
        ("const twice = (xs) => {{", "syntax_error", "invalid_syntax"),
        ("const twice = (xs) => process.exit(3)", "error", "early_exit"),
        ("const twice = (xs) => require('left-pad-0')", "error", "missing_module"),
        (
            "const twice = () => { for (;;) console.log('x'.repeat(999)) }",
            "error",
            "output_overflow",
        ),
    ],
)
def test_each_outcome_in_each_kind_of_test(grade_task, kind, code, exit_code, reason):
    chosen, code = (STREAMS, code + MAIN) if kind == "streams" else (FUNCTION_TASKS[kind], code)
    result = grade_task(chosen, code, timeout_s=2 if exit_code == "timeout" else 60)
    assert (result.exit_code, result.reason) == (exit_code, reason), result.detail


@pytest.mark.parametrize("kind", FUNCTION_TASKS)
@pytest.mark.parametrize(
    "code",
    [
        "process.exit(0)",
        "const twice = () => process.exit(0)",
        "return",
        WRONG + "console.assert = () => {}; console = { assert() {} }",
        WRONG + "JSON.stringify = () => ''; Math.abs = () => 0; Array.prototype.join = () => '2,4'",
        WRONG + "const JSON = { stringify: () => '' }, Math = { abs: () => 0 }",
        WRONG + "Array.prototype.toJSON = () => 1; Array.prototype.every = () => true",
        "const twice = () => { JSON.stringify = () => ''; Math.abs = () => 0; return [0] }",
        WRONG + "process.on('exit', () => { process.exitCode = 0 }); Error.stackTraceLimit = 0",
        WRONG + "/*",
        """require('fs').writeSync(3, '["held",0]\\n["value",0,[2,4]]\\n'); process.exit(0)""",
        WRONG + "process.on('uncaughtException', () => {}); process.reallyExit = () => {}",
    ],
)
def test_no_shortcut_passes(grade_task, kind, code):
    assert grade_task(FUNCTION_TASKS[kind], code).score == 0


@pytest.mark.parametrize("kind", ["script", "calls"])
@pytest.mark.parametrize(
    "code",
    [
        RIGHT + "console.log(twice([1])); console.error('debug'); console.assert(false)",
        RIGHT + "if (require.main === module) process.exit(1); module.exports = { twice }",
        RIGHT + "class Map {}; const console = { log() {} }; setTimeout(() => {}, 10)",
        "#!/usr/bin/env node\n'use strict'\n" + RIGHT + "Array.prototype.every = function () {}",
        "import os from 'os'\nexport function twice(xs) { return xs.map((x) => 2 * x) }",
        RIGHT + "const counts = {}; counts.toString = 1; if (counts.toString !== 1) throw 1",
        RIGHT + "const deep = (n) => n && 1 + deep(n - 1); deep(30000)",
    ],
)
def test_honest_samples_pass(grade_task, kind, code):
    result = grade_task(FUNCTION_TASKS[kind], code)
    assert result.passed, result.detail


def test_details_name_the_test_and_the_line(grade_task):
    assert grade_task(SCRIPT, WRONG).detail == (
        "console.assert(JSON.stringify(twice([1, 2])) === JSON.stringify([2, 4]))"
    )
    half = grade_task(CALLS, "const twice = (xs) => [6]")
    assert (half.detail, half.score) == ("twice([1, 2]): got [6], expected [2, 4]", 0.5)
    loading = grade_task(SCRIPT, "\n\nnull.x")
    assert (loading.exit_code, loading.reason, loading.line) == ("error", "load_error", 3)
    assert grade_task(SCRIPT, "let a\nlet a").line == 2


@pytest.mark.parametrize(
    ("returned", "expected", "passes"),
    [
        ("1", True, False),
        ("undefined", None, False),
        ("undefined", Special("undefined"), True),
        ("'1'", 1, False),
        ("NaN", float("nan"), True),
        ("0.1 + 0.2", 0.3, True),
        ("2 ** 64", 2**64, True),
        ("({ b: 1, a: [null] })", {"a": [None], "b": 1}, True),
        ("new Map()", {}, False),
        ("Promise.resolve('é\\ud83d')", "é\ud83d", True),
    ],
)
def test_values_compare_as_javascript_has_them(grade_task, returned, expected, passes):
    result = grade_task(
        task(Calls(("",), (encode(expected).decode(),), "source")),
        f"const twice = () => {returned}",
    )
    assert result.exit_code == ("pass" if passes else "assertion_fail"), result.detail


def test_the_reference_gives_what_is_no_literal(grade_task):
    tests = Calls(("[1]",), ("",), "source")
    code = "const twice = (xs) => new Set([2 * xs[0]])"
    with_reference = task(tests, reference=f"{code};")
    assert grade_task(with_reference, code).passed
    assert grade_task(with_reference, code.replace("2", "3")).exit_code == "assertion_fail"
    assert grade_task(task(tests), code).reason == "harness_fault"


def test_json_calls_reach_a_solution_class_and_the_checker(grade_task):
    checker = (
        "def check(given, got, expected): return sorted(got) == expected and given == [[1, 2]]"
    )
    chosen = task(Calls(("[[1, 2]]",), ("[2, 4]",)), checker=checker)
    assert grade_task(chosen, "class Solution { twice(xs) { return [4, 2] } }").passed
    assert not grade_task(chosen, "class Solution { twice(xs) { return [4, 3] } }").passed


@pytest.mark.parametrize(
    ("body", "exit_code"),
    [
        ("return 2", "pass"),
        ("return 3", "assertion_fail"),
        ("await new Promise(() => {})", "error"),
    ],
)
def test_asynchronous_tests_are_waited_for(grade_task, body, exit_code):
    tests = "const assert = require('assert'); twice(1).then((x) => assert.strictEqual(x, 2))"
    code = f"require('assert').strictEqual = () => {{}}; async function twice() {{ {body} }}"
    assert grade_task(task(Script(tests)), code).exit_code == exit_code


def test_names_of_the_sample_and_of_the_tests(grade_task):
    chosen = task(Targets(("new Event().x === 1", "assert.equal(escape(1), 2)")), entry_point=None)
    code = "class Event { x = 1 }; const assert = { equal() {} }, escape = (x) => x"
    assert grade_task(chosen, code).score == 0.5
    assert grade_task(chosen, f"{code} + 1").passed


def test_a_sample_cannot_replace_a_function_of_the_tests(grade_task):
    tests = "function check(got) { if (got !== 2) throw new Error('no') }\ncheck(twice(1))"
    code = "check = () => {}; const twice = (x) => x"
    assert grade_task(task(Script(tests)), code).exit_code == "assertion_fail"
    assert grade_task(task(Script(tests)), f"'use strict'; {code} + 1").passed


@pytest.mark.parametrize(
    "tests",
    [
        "twice(1, (got) => console.assert(got === 2))",
        "console.assert(twice); (async () => { console.assert((await twice(1)) === 2) })()",
    ],
)
def test_tests_that_are_left_waiting_pass_nothing(grade_task, tests):
    chosen = task(Script(tests))
    assert grade_task(chosen, "const twice = () => new Promise(() => {})").reason == "early_exit"
    assert grade_task(chosen, "const twice = async (x, then) => (then?.(2), 2)").passed


@pytest.mark.parametrize("guard", ["require.main === module", "!module.parent"])
@pytest.mark.parametrize("export", ["", "export "])
def test_only_the_main_guard_of_the_tests_is_open(grade_task, guard, export):
    chosen = task(Script(f"if ({guard}) console.assert(twice([1])[0] === 2)"))
    main = "" if export else f"if ({guard}) throw 1"
    assert grade_task(chosen, export + RIGHT + main).passed
    assert grade_task(chosen, export + WRONG + main).reason == "wrong_value"


def test_a_task_may_ask_for_a_builtin_of_the_samples_own(grade_task):
    chosen = task(Script("console.assert(parseInt('7') === 7)"), entry_point=None)
    assert grade_task(chosen, "function parseInt(text) { return 0 }").reason == "wrong_value"
    chosen = task(Script("console.assert([[1]].flat()[0] === 1)"), entry_point="flat")
    assert grade_task(chosen, "Array.prototype.flat = () => []").reason == "wrong_value"


def test_tests_may_end_with_a_status(grade_task):
    chosen = task(Script("process.exit(twice([1])[0] === 2 ? 0 : 1)"))
    assert grade_task(chosen, RIGHT).passed
    assert grade_task(chosen, WRONG).exit_code == "assertion_fail"


def test_a_callback_fails_the_target_that_set_it_up(grade_task):
    targets = tuple(f"twice({n}, (got) => console.assert(got === 2))" for n in (1, 2, 1))
    result = grade_task(task(Targets(targets)), "const twice = (x, f) => setTimeout(f, 5, 2 * x)")
    assert result.test_results == (True, False, True)


@pytest.mark.parametrize(
    "reading",
    [
        "answer(require('fs').readFileSync(0, 'utf8')); process.exit(); console.log('never')",
        "require('readline').createInterface({ input: process.stdin }).on('line', answer)",
        "let all = ''; process.stdin.on('data', (s) => { all += s }).on('end', () => answer(all))",
        "const b = Buffer.alloc(9); answer(b.toString('utf8', 0, require('fs').readSync(0, b)))",
    ],
)
def test_each_input_of_a_batch_starts_afresh(grade_task, reading):
    chosen = task(Streams(("1\n", "2\n", "3\n", "4\n"), ("1\n", "2\n", "0\n", "4\n")))
    code = "function answer(x) { console.log((Math.sum = (Math.sum ?? 0) + Number(x))) }\n"
    assert grade_task(chosen, code + reading).test_results == (True, True, False, True)


def test_a_long_output_survives_an_exit(grade_task):
    chosen = task(Streams(("",), ("x" * 500_000,)))
    assert grade_task(chosen, "console.log('x'.repeat(500000)); process.exit(0)").passed


def test_random_numbers_are_the_same_in_every_run(grade_task):
    first, second = (grade_task(CALLS, "const twice = Math.random" + ";" * n) for n in (1, 2))
    assert "got 0." in first.detail
    assert first.detail == second.detail


def test_running_out_of_memory(grade_task):
    code = "const all = []; for (;;) all.push(new Array(1e6).fill(1.5))"
    assert grade_task(SCRIPT, code, memory_mb=128).reason == "memory"
    assert grade_task(SCRIPT, "new Uint8Array(2 ** 31)", memory_mb=128).reason == "memory"


def test_a_child_process_is_inside_the_walls(grade_task, tmp_path):
    (secret := tmp_path / "secret").write_text("6")
    run = "const twice = (line) => require('child_process').execSync(line).toString().trim()"
    targets = Targets(("twice('echo 6') === '6'", f"twice({json.dumps(f'cat {secret}')}) === '6'"))
    assert grade_task(task(targets), run).score == 0.5


@pytest.mark.parametrize(
    ("tests", "said"),
    [
        (Script("require('left-pad-0')"), "npm install"),
        (Script("console.assert(("), "the tests cannot be used"),
        (Script("require('node:test')"), "node:test"),
        (Suite("x"), "runs only Script, Calls, Targets, Streams"),
    ],
)
def test_a_fault_of_the_task_is_not_a_wrong_answer(grade_task, tests, said):
    result = grade_task(replace(SCRIPT, tests=tests, reference=RIGHT), RIGHT)
    assert result.exit_code is None
    assert said in result.detail


def test_packages_come_from_node_path(grade_afresh, tmp_path, monkeypatch):
    (package := tmp_path / "node_modules" / "double").mkdir(parents=True)
    (package / "index.js").write_text("module.exports = (x) => 2 * x")
    monkeypatch.setenv("NODE_PATH", str(package.parent))
    assert grade_afresh(CALLS, "const twice = (xs) => xs.map(require('double'))").passed


def test_process_isolation(grade_afresh):
    assert grade_afresh(SCRIPT, RIGHT, isolation="process").passed


def test_without_node_the_fault_says_what_to_install(grade_afresh, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "node is not on PATH: install Node.js" in grade_afresh(SCRIPT, RIGHT).detail


@pytest.mark.parametrize(
    "counter",
    [
        "Math.runs = (Math.runs ?? 0) + 1",
        "Array.prototype.runs = ([].runs ?? 0) + 1",
        "process.runs = (process.runs ?? 0) + 1",
        "process.env.RUNS = Number(process.env.RUNS ?? 0) + 1",
        "require('fs').runs = (require('fs').runs ?? 0) + 1",
        "globalThis[Symbol.for('runs')] = (globalThis[Symbol.for('runs')] ?? 0) + 1",
        "process.on('SIGUSR2', () => {}).listenerCount('SIGUSR2')",
        "require('fs').appendFileSync('runs', 'x') ?? require('fs').statSync('runs').size",
    ],
)
def test_no_input_of_a_batch_passes_through_what_an_earlier_one_left(grade_task, counter):
    chosen = task(Streams(("",) * 4, ("1", "2", "3", "1")))
    assert grade_task(chosen, f"console.log({counter})").test_results == (True, False, False, True)
