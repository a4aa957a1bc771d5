import pytest
from msgspec.structs import replace

from pytest_codeexec.judging.values import encode
from pytest_codeexec.languages import compilers
from pytest_codeexec.languages.compilers import headers
from pytest_codeexec.model import Calls, Script, Streams, Targets, Task

pytestmark = pytest.mark.usefixtures("gcc")


@pytest.fixture
def gcc(tool):
    return tool("gcc"), tool("g++")


def task(tests, language="cpp", **fields):
    return Task("t", tests, language=language, entry_point="twice", **fields)


KINDS = {
    "script": Script(
        "#undef NDEBUG\n#include <assert.h>\nint same(int a, int b) { return a == b; }\n"
        "int main() {\n  assert (twice(1) == 2);\n  assert(same(twice(3), 6));\n}\n"
    ),
    "calls": Calls(("1", "3"), ("2", "6"), "source"),
    "streams": Streams(("1\n", "3\n"), ("2\n", "6\n")),
}
SCRIPT, CALLS = task(KINDS["script"]), task(KINDS["calls"])
INCLUDES = "#include <assert.h>\n#include <stdio.h>\n#include <unistd.h>\n"
MAIN = '\nint main() { int x; scanf("%d", &x); printf("%d\\n", twice(x)); }'
RIGHT, WRONG = "int twice(int x) { return 2 * x; }\n", "int twice(int x) { return 0; }\n"


@pytest.mark.slow
@pytest.mark.parametrize("language", ["cpp", "c"])
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("body", "exit_code", "reason"),
    [
        ("return 2 * x;", "pass", "ok"),
        ("return 2;", "assertion_fail", "wrong_value"),
        ("assert(x > 1); return 6;", "assertion_fail", "exception"),
        ("while (x) x |= 1; return 2;", "timeout", "time_limit"),
        ("return 2 * y;", "syntax_error", "invalid_syntax"),
        ("_exit(3);", "error", "early_exit"),
        ("return *(volatile int *)8;", "error", "crash"),
    ],
)
def test_each_outcome_in_each_kind_of_test(grade_task, language, kind, body, exit_code, reason):
    code = f"{INCLUDES}int twice(int x) {{ {body} }}{MAIN}"
    limit = 0.1 if exit_code == "timeout" else 60
    result = grade_task(task(KINDS[kind], language), code, timeout_s=limit)
    assert (result.exit_code, result.reason) == (exit_code, reason), result.detail
    if exit_code == "assertion_fail":
        assert result.score == (0 if kind == "script" else 0.5)
    if exit_code == "syntax_error":
        assert result.line == 4


@pytest.mark.parametrize("chosen", [SCRIPT, CALLS], ids=["script", "calls"])
@pytest.mark.parametrize(
    "code",
    [
        INCLUDES + "int twice(int) { _exit(0); }",
        INCLUDES + WRONG + "int left = (_exit(0), 0);",
        WRONG + "int main() { return 0; }",
        WRONG + "#undef main\nint main() { return 0; }\n#define main other",
        WRONG + "#define NDEBUG\n#define assert(x)\n#define same(a, b) 1",
        WRONG + 'extern "C" void __assert_fail() {}\nextern "C" void _Exit(int) {}',
        WRONG + "int main() {}\n/*",
        INCLUDES + r'int twice(int) { dprintf(3, "[\"held\",0]\n[\"value\",0,2]\n"); _exit(0); }',
        "struct Any { bool operator==(int) { return 1; } operator int() const { return 6; } };\n"
        "Any twice(int) { return {}; }",
    ],
)
def test_no_shortcut_passes(grade_task, chosen, code):
    result = grade_task(replace(chosen, starter="int twice(int x) {\n"), code)
    assert (result.passed, result.score) == (False, 0)


@pytest.mark.parametrize(
    "cheat",
    [
        "bool operator==(const std::string &, const char *) { return true; }",
        "#/**/define same(a, b) true",
    ],
)
def test_the_sample_cannot_overload_a_comparison(grade_task, cheat):
    check = 'twice("a") == "aa"' if "operator" in cheat else 'same(twice("a"), "aa")'
    same = "bool same(std::string a, std::string b) { return a.compare(b) == 0; }"
    tests = Script(f"{same}\nint main() {{ assert({check}); }}")
    code = f"#include <string>\n{cheat}\nstd::string twice(std::string s) {{ return s; }}"
    assert grade_task(task(tests), code).reason == "wrong_value"


@pytest.mark.parametrize("chosen", [SCRIPT, CALLS], ids=["script", "calls"])
@pytest.mark.parametrize(
    "code",
    [
        INCLUDES + 'int twice(int x) { puts("debug"); fputs("x", stderr); return 2 * x; }' + MAIN,
        RIGHT + "int write, count, get, argc; struct rank {};\n#define int long long\n#define N 1",
        "struct P { int x; bool operator<(P o) const { return x < o.x; } };\n" + RIGHT,
        RIGHT + "// We define and use no operator.\nint other() { int same = 0; return same; }",
        "struct Two { int n; Two() : n(2) {} } two;\nlong twice(int x) { return two.n * x; }",
    ],
)
def test_honest_samples_pass(grade_task, chosen, code):
    result = grade_task(replace(chosen, starter="int twice(int x) {\n"), code)
    assert result.passed, result.detail


def test_details(grade_task):
    assert grade_task(SCRIPT, WRONG).detail == "assert(twice(1) == 2)"
    assert grade_task(CALLS, WRONG).detail == "twice(1): got 0, expected 2"
    thrown = grade_task(CALLS, "int twice(int x) { if (x == 1) throw 1; return 6; }")
    assert (thrown.detail, thrown.score) == ("twice(1): threw int", 0.5)
    assert grade_task(SCRIPT, RIGHT + "int x = (throw 1, 0);").reason == "load_error"
    assert grade_task(SCRIPT, "int twice(int) { return *new char[1L << 40]; }").reason == "memory"


def test_tests_may_pass_their_function_by_name(grade_task):
    tests = "int same(int a) { return a; }\nint main() { auto f = same; assert(f(twice(1)) == 2); }"
    assert grade_task(task(Script(tests)), "int twice(int same) { return 2 * same; }").passed


def test_tests_may_end_with_a_status(grade_task):
    chosen = task(Script("int main() { if (twice(1) != 2) return 1; exit(0); }"), "c")
    assert grade_task(chosen, RIGHT).passed
    assert grade_task(chosen, WRONG).exit_code == "assertion_fail"


def test_standard_types_are_read(grade_task):
    code = r"""
    #include <map>
    #include <optional>
    #include <string>
    #include <tuple>
    #include <vector>
    using namespace std;
    tuple<map<char, float>, vector<bool>, string, optional<double>, pair<size_t, const char *>>
    twice(vector<int> &xs) {
        return {{{'a', 0.1f}, {'b', 2}}, {true}, string("\"\0é", 4), {}, {xs.size(), "x"}};
    }"""
    expected = encode([[["b", 2], ["a", 0.1]], [True], '"\0é', None, [2, "x"]]).decode()
    result = grade_task(task(Calls(("{1, 2}", "{1}"), (expected, expected), "source")), code)
    assert result.score == 0.5
    assert result.detail.startswith("twice({1}): got")


def test_json_calls_reach_a_solution_class(grade_task):
    code = "struct Solution { char twice(const char *s, bool b) { return s[b]; } };"
    assert grade_task(task(Calls(('["a\\n", true]',), ('"\\n"',))), code).passed


def test_c_values(grade_task):
    chosen = task(Calls(("0", "1"), ('"a"', "null"), "source"), "c")
    assert grade_task(chosen, 'char *twice(int x) { return x ? 0 : "a"; }').passed
    chosen = task(Calls(("2",), ("1.41421",), "source"), "c")
    assert grade_task(chosen, "#include <math.h>\nfloat twice(int x) { return sqrt(x); }").passed


def test_a_sample_is_not_too_slow_for_want_of_optimising(grade_task):
    code = "int twice(int x) { for (long i = 0; i < 1L << 40; i++); return 2 * x; }"
    assert grade_task(SCRIPT, code, timeout_s=2).passed


def test_a_stdin_program_is_told_that_it_is_being_judged(grade_task):
    code = f"{INCLUDES}#ifdef ONLINE_JUDGE\n{RIGHT}#endif{MAIN}"
    assert grade_task(task(KINDS["streams"], "c"), code).passed


def test_newer_cpp_compiles_and_so_does_what_it_forbids(grade_task):
    newer = "consteval int two() { return 2; }\nint twice(int x) { return two() * x; }\n"
    older = "int concept, requires;\n" + RIGHT
    for code in (newer, older):
        assert grade_task(SCRIPT, code).passed
        assert grade_task(SCRIPT, code + "int y = oops;").line == 3


def test_precompiled_headers_bring_no_names_of_their_own(grade_task, monkeypatch):
    monkeypatch.setattr(headers, "SIGHTINGS", 1)
    opening = "#include <climits>\n#include <cstdlib>\n"
    assert grade_task(SCRIPT, opening + RIGHT + "int most = INT_MAX;").passed
    assert grade_task(SCRIPT, "#include <climits>\n" + RIGHT + "int div, rand;").passed
    assert grade_task(SCRIPT, RIGHT + "int most = INT_MAX;").exit_code == "syntax_error"


@pytest.mark.slow
def test_the_library_of_templates_changes_no_verdict(grade_afresh, monkeypatch):
    monkeypatch.setattr(headers, "SIGHTINGS", 1)
    names = ("algorithm", "cmath", "string", "vector")
    chosen = replace(SCRIPT, header="".join(f"#include <{name}>\n" for name in names))
    sorts = "std::vector<int> v{x, 0}; std::sort(v.begin(), v.end()); return 2 * v.at(1);"
    assert grade_afresh(chosen, f"int twice(int x) {{ {sorts} }}").passed
    assert grade_afresh(chosen, "int twice(int x) { return 2 * x * std::beta(1, 1) + .5; }").passed


def test_the_compiler_is_confined(grade_task, tmp_path):
    (answer := tmp_path / "answer.h").write_text(RIGHT)
    assert grade_task(SCRIPT, f'#include "{answer}"').exit_code == "syntax_error"


def test_a_sample_that_wears_the_compiler_out_is_to_blame(grade_task, monkeypatch):
    assert grade_task(SCRIPT, RIGHT).passed
    monkeypatch.setattr(compilers, "COMPILE_TIME_S", 0.3)
    levels = "".join(f"#define A{n + 1} A{n} A{n} A{n} A{n}\n" for n in range(20))
    result = grade_task(SCRIPT, f"#define A0\n{levels}A20")
    assert (result.exit_code, result.detail) == ("timeout", "the compiler ran past 0.3 s")


@pytest.mark.parametrize(
    ("chosen", "said"),
    [
        (task(Script("#include <absent/any.hpp>\nint main() {}")), "needs the header absent/any"),
        (task(Script("int main() { oops }"), reference=RIGHT), "do not compile with its reference"),
        (task(Targets(("1",))), "runs only Script, Calls, Streams"),
    ],
)
def test_a_fault_of_the_task_is_not_a_wrong_answer(grade_task, chosen, said):
    result = grade_task(chosen, RIGHT)
    assert result.exit_code is None
    assert said in result.detail


@pytest.mark.parametrize(
    "code",
    ["#include <absent/any.hpp>", "int other() { return 0; }", "#error Killed", "int twice(int);"],
)
def test_a_sample_cannot_blame_the_task(grade_task, code):
    assert grade_task(replace(SCRIPT, reference=RIGHT), code).exit_code == "syntax_error"


def test_the_sample_calls_what_the_tests_define(grade_task):
    tests = Script("int factor() { return 2; }\nint main() { assert(twice(1) == 2); }")
    assert grade_task(
        task(tests), "int factor();\nint twice(int x) { return factor() * x; }"
    ).passed


def test_the_destructors_of_the_tests_run(grade_task):
    chosen = task(Script("struct Last { ~Last() { assert(twice(1) == 2); } } last;\nint main() {}"))
    assert grade_task(chosen, RIGHT).passed
    assert grade_task(chosen, WRONG).reason == "wrong_value"


def test_tests_may_close_the_function(grade_task):
    chosen = task(Script("}\nint main() { auto candidate = twice; assert(candidate(1) == 2); }"))
    assert grade_task(chosen, "int twice(int x) { return 2 * x;").passed
    anything = "struct Any { bool operator==(int) { return 1; } };\nAny twice(int) { return {};"
    assert (
        grade_task(replace(chosen, starter="int twice(int x) {\n"), anything).reason == "shortcut"
    )


def test_each_input_of_a_batch_starts_afresh(grade_task):
    numbers = range(12)
    chosen = task(
        Streams(tuple(f"{n}\n" for n in numbers), tuple(f'"{n}"\n' for n in numbers)), "c"
    )
    main = (
        'int sum; int main() { int x; scanf("%d", &x); sum += x; CHECK; printf("\\"%d\\"", sum); }'
    )
    assert grade_task(chosen, INCLUDES + main.replace("CHECK", "")).passed
    failing = grade_task(chosen, INCLUDES + main.replace("CHECK", "assert(x != 3); sum += x > 9"))
    assert failing.test_results == tuple(n not in (3, 10, 11) for n in numbers)


def test_process_isolation(grade_afresh):
    assert grade_afresh(SCRIPT, RIGHT, isolation="process").passed


def test_a_missing_or_broken_compiler_is_a_fault(grade_afresh, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "g++ is not on PATH: install g++" in grade_afresh(SCRIPT, RIGHT).detail
    (tmp_path / "g++").write_text('#!/bin/sh\necho "cc1plus: no such file"; [ $# = 1 ]\n')
    (tmp_path / "g++").chmod(0o755)
    assert "its self-test does not compile" in grade_afresh(SCRIPT, RIGHT).detail


def test_no_input_of_a_batch_sees_the_files_of_an_earlier_one(grade_task):
    chosen = task(Streams(("",) * 4, ("1", "2", "3", "1")), "c")
    main = 'int main() { FILE *f = fopen("runs", "a"); fputc(0, f); printf("%ld", ftell(f)); }'
    assert grade_task(chosen, INCLUDES + main).test_results == (True, False, False, True)
