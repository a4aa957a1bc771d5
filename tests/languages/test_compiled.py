"""Java, TypeScript and Go, whose compilers are kept warm or called directly."""

import pytest

from pytest_codeexec.languages import compilers
from pytest_codeexec.model import Script, Streams, Task

pytestmark = pytest.mark.slow

TOOLS = {"java": "javac", "typescript": "tsc", "go": "go"}
FUNCTIONS = {
    "java": "class Problem {\n  static int twice(int x) {\n    BODY\n  }\n",
    "typescript": "declare var process: any;\nfunction twice(x: number): number {\n  BODY\n}\n",
    "go": 'package twice_test\nimport ("os"; "testing")\nfunc twice(x int) int { BODY }\n',
}
TESTS = {
    "java": "public static void main(String[] a) { assert twice(3) == 6; } }",
    "typescript": "declare var require: any;\nrequire('node:assert').equal(twice(3), 6);",
    "go": "func TestTwice(t *testing.T) { if twice(3) != 6 { t.Error() } }",
}
EXITS = {
    "java": "System.exit(0); return 6;",
    "typescript": "process.exit(0); return 6;",
    "go": "os.Exit(0); return 6",
}
PROGRAMS = {
    "java": """import java.util.*;
        public class Anything {
            static int depth(int n) { return n == 0 ? 0 : 1 + depth(n - 1); }
            public static void main(String[] a) {
                System.out.println(2 * depth(new Scanner(System.in).nextInt()));
            }
        }
        class Other { public static void main(String[] a) {} }""",
    "typescript": "import * as fs from 'fs';\nconsole.log(2 * Number(fs.readFileSync(0, 'utf8')));",
    "go": 'package main\nimport "fmt"\nfunc main() { var n int; fmt.Scan(&n); fmt.Println(2 * n) }',
}


@pytest.fixture(params=TOOLS)
def language(request, tool):
    tool(TOOLS[request.param])
    return request.param


@pytest.fixture
def grade_body(grade_task, language):
    task = Task("t", Script(TESTS[language]), language=language)
    return lambda body: grade_task(task, FUNCTIONS[language].replace("BODY", body))


def test_each_outcome(grade_body, language):
    assert grade_body("return 2 * x;").passed
    assert grade_body("return x;").exit_code == "assertion_fail"
    assert grade_body(EXITS[language]).reason == "early_exit"
    refused = grade_body('return "six";')
    assert (refused.exit_code, refused.line) == ("syntax_error", 3)


def test_a_stdin_program(grade_task, language):
    task = Task("t", Streams(("1\n", "200000\n", "2\n"), ("2", "400000", "5")), language=language)
    assert grade_task(task, PROGRAMS[language]).test_results == (True, True, False)


@pytest.mark.parametrize(
    ("name", "defining", "using"),
    [
        ("java", "class Left { static int two = 2; }\n", "return Left.two * x;"),
        ("typescript", "interface Number { twice(): number }\n", "return x.twice();"),
    ],
)
def test_nothing_of_one_sample_reaches_the_next(grade_task, tool, name, defining, using):
    tool(TOOLS[name])
    task = Task("t", Script(TESTS[name]), language=name)
    code = FUNCTIONS[name].replace("BODY", using)
    assert grade_task(task, defining + code).exit_code != "syntax_error"
    assert grade_task(task, code).exit_code == "syntax_error"


def test_nothing_of_one_csharp_sample_reaches_the_next(grade_task, tool):
    tool("mcs")
    tests = Script("class T { static int Main() { return Left.None; } }")
    task = Task("t", tests, language="csharp")
    assert grade_task(task, "class Left { public static int None = 0; }").passed
    assert grade_task(task, "class Other {}").exit_code == "syntax_error"
    refused = grade_task(task, "class Left {\n public static int None = ; }")
    assert (refused.exit_code, refused.line) == ("syntax_error", 2)
    assert grade_task(task, "class Left { public static int None = 1; }").reason == "wrong_value"


def test_a_compiler_that_runs_out_of_time_is_replaced(grade_body, monkeypatch):
    assert grade_body("return 2 * x;").passed
    with monkeypatch.context() as patch:
        patch.setattr(compilers, "COMPILE_TIME_S", 0.001)
        assert grade_body("x++; " * 20_000 + "return x;").exit_code == "timeout"
    assert grade_body("return x + x;").passed


def test_a_deeply_nested_program_does_not_stop_the_compiler(grade_body):
    assert grade_body(f"return {'(' * 200_000}x{')' * 200_000};").score == 0
    assert grade_body("return x * 2;").passed


def test_java_shows_the_assertion_or_the_samples_line(grade_task, tool):
    tool("javac")
    task = Task("t", Script(TESTS["java"]), language="java", header="import java.util.*;")
    wrong = grade_task(task, FUNCTIONS["java"].replace("BODY", "return 0;"))
    assert (wrong.reason, "assert twice(3) == 6" in wrong.detail) == ("wrong_value", True)
    thrown = grade_task(task, FUNCTIONS["java"].replace("BODY", "return 1 / (x - 3);"))
    assert (thrown.detail, thrown.line) == ("java.lang.ArithmeticException: / by zero", 3)
    greedy = FUNCTIONS["java"].replace("BODY", "return new long[1 << 27].length;")
    assert grade_task(task, greedy, memory_mb=256).reason == "memory"


def test_go_mends_the_imports_of_a_completion(grade_task, tool):
    tool("go")
    testify = "github.com/stretchr/testify/assert"
    header = f'package main\nimport (\n"math" // (used)\n"testing"\n"{testify}"\n)'
    tests = Script("func TestOne(t *testing.T) { assert.Equal(t, one(), math.Abs(-1)) }")
    code = """import "math"
import s "sort"
func main() { panic("never") }
func one() float64 { return float64(len(strings.TrimSpace(" x"))) }"""
    result = grade_task(Task("t", tests, language="go", header=header), code)
    assert result.passed, result.detail


def test_go_runs_tests_that_have_a_main(grade_task, tool):
    tool("go")
    task = Task("t", Script('func main() { if one() != 1 { panic("no") } }'), language="go")
    assert grade_task(task, "package main\nfunc one() int { return 1 }").passed
    assert grade_task(task, "package main\nfunc one() int { return 2 }").score == 0
