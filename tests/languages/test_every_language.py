"""What holds in every language."""

import gzip
import json
import select
import shutil
import socket
from pathlib import Path

import hosts
import msgspec
import pytest

import pytest_codeexec
from pytest_codeexec.languages import catalog

PROGRAMS = msgspec.toml.decode(Path(__file__).with_name("every_language.toml").read_bytes())
QUICK = ("bash", "lua")
LANGUAGES = [
    pytest.param(name, marks=() if name in QUICK else pytest.mark.slow) for name in PROGRAMS
]


def require(language):
    """Skips only where the toolchain is absent: one that is broken must fail."""
    declaration = catalog.find(language)
    for command in (declaration.version, declaration.locate):
        program = command.partition(" ")[0]
        if program and "{{" not in program and not shutil.which(program):
            pytest.skip(f"needs {program}")


@pytest.fixture
def listener():
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield server


def was_reached(listener):
    return bool(select.select([listener], [], [], 0)[0])


def probe(language, listener, path, says):
    port = listener.getsockname()[1]
    return {
        "task_id": "probe",
        "language": language,
        "input_output": {"inputs": ["own.txt\n", f"{path}\n"], "outputs": ["wrote", says]},
        "completion": PROGRAMS[language]["probe"].replace("PORT", str(port)),
    }


def test_every_built_in_language_is_covered():
    package = Path(pytest_codeexec.__file__).parent
    assert set(PROGRAMS) == {path.stem for path in package.glob("languages/declared/[a-z]*.py")}


@pytest.mark.parametrize("host", ["no-landlock", "no-namespaces"])
@pytest.mark.parametrize("language", LANGUAGES)
def test_verdicts_and_walls(language, host, listener, tmp_path):
    require(language)
    programs = PROGRAMS[language]
    task = {"language": language, "prompt": programs["starter"], "test": programs["tests"]}
    kinds = ("right", "wrong", "leaves")
    rows = [task | {"task_id": kind, "completion": programs[kind]} for kind in kinds]
    rows.append(task | {"task_id": "garbled", "completion": "    ) (\n}\n"})
    rows.append(probe(language, listener, tmp_path / "outside.txt", "refused"))

    results = hosts.grade_on(host, rows, timeout_s=30)

    assert results["right"]["exit_code"] == "pass", results["right"]
    assert results["wrong"]["exit_code"] == "assertion_fail", results["wrong"]
    assert results["leaves"]["reason"] == "early_exit", results["leaves"]
    assert results["garbled"]["exit_code"] == "syntax_error", results["garbled"]
    assert results["probe"]["exit_code"] == "pass", results["probe"]
    assert not (tmp_path / "outside.txt").exists()
    assert not was_reached(listener)


@pytest.mark.slow
@pytest.mark.parametrize("language", [name for name in PROGRAMS if name != "python"])
def test_the_probe_gets_out_where_there_are_no_walls(language, listener, tmp_path):
    require(language)
    row = probe(language, listener, tmp_path / "outside.txt", "wrote")
    (result,) = pytest_codeexec.grade(None, [row], isolation="process", timeout_s=30)
    assert result.passed, result
    assert (tmp_path / "outside.txt").exists()
    assert was_reached(listener)


@pytest.mark.slow
@pytest.mark.parametrize("language", [name for name in PROGRAMS if name != "c"])
def test_multipl_e_self_test(language, public_data):
    require(language)
    for path in public_data.glob("samples/multipl-e-self-test/*.json.gz"):
        problem = json.loads(gzip.decompress(path.read_bytes()))
        if catalog.canonical(problem["language"]) == language:
            break
    else:
        pytest.fail("MultiPL-E's name for the language is not known")
    first, second = pytest_codeexec.grade(None, [problem])
    assert first.passed, first
    assert second.exit_code not in ("pass", None), second


# Other ways to write tests: the language, a sample, and tests that hold if VALUE is 2.
WAYS = {
    "rust's unit tests": (
        "rust",
        "use regex::Regex;\nfn f() -> i32 { 2 }",
        "#[cfg(test)]\nmod tests { #[test] fn it() { assert_eq!(super::f(), VALUE); } }",
    ),
    "rust's main with a result": (
        "rust",
        "fn f() -> i32 { 2 }",
        "fn main() -> Result<(), ()> { if f() == VALUE { Ok(()) } else { Err(()) } }",
    ),
    "c#'s main with a status": (
        "csharp",
        "class A { public static int F() { return 2; } }",
        "class T { static int Main() { return A.F() == VALUE ? 0 : 1; } }",
    ),
    "d's main": ("d", "int f() { return 2; }", "void main() { assert(f() == VALUE); }"),
    "d with no main": ("d", "int f() { return 2; }", "unittest { assert(f() == VALUE); }"),
    "minitest": (
        "ruby",
        "def f\n  2\nend",
        "require 'minitest/autorun'\n"
        "class T < Minitest::Test\n  def test_f\n    assert_equal(VALUE, f)\n  end\nend",
    ),
    "php's assert": ("php", "<?php\nfunction f() { return 2; }", "assert(f() === VALUE);"),
    "d that calls write itself": (
        "d",
        'import core.sys.posix.unistd;\nlong f() { return write(1, "ok".ptr, 2); }',
        "unittest { assert(f() == VALUE); }",
    ),
    "php's closing tag": ("php", "<?php\nfunction f() { return 2; }", "assert(f() === VALUE);\n?>"),
    "perl's end": ("perl", "sub f { 2 }", "f() == VALUE or die;\n__END__\nnotes"),
    "ruby's end": ("ruby", "def f\n  2\nend", "raise unless f == VALUE\n__END__\nnotes"),
    "lua's return": ("lua", "function f() return 2 end", "assert(f() == VALUE)\nreturn true"),
    "rust's imported exit": (
        "rust",
        "fn f() -> i32 { 2 }",
        "use std::process::exit;\nfn main() { exit(VALUE - f()) }",
    ),
    "lua's assert": ("lua", "function f() return 2 end", "assert(f() == VALUE)"),
    "racket's submodule": (
        "racket",
        "#lang racket\n(define (f) 2)",
        "(module+ test (require rackunit) (check-equal? (f) VALUE))",
    ),
    "c#'s asynchronous main": (
        "csharp",
        "using System.Threading.Tasks;\nclass A { public static int F() { return 2; } }",
        "class T { static Task<int> Main() { return Task.FromResult(A.F() == VALUE ? 0 : 1); } }",
    ),
    "rust's main with an exit code": (
        "rust",
        "use std::process::ExitCode;\nfn f() -> u8 { 2 }",
        "fn main() -> ExitCode { ExitCode::from(VALUE - f()) }",
    ),
    "ruby's at_exit": ("ruby", "def f\n  2\nend", "at_exit { raise 'no' unless f == VALUE }"),
    "bash whose tests close the function": ("bash", "f() {\n  echo 2", "}\n[[ $(f) = VALUE ]]"),
    "bash that uses descriptor 3": ("bash", "exec 3<<<2", "read -u 3 x; (( x == VALUE ))"),
    "perl's packages that Test::Deep loads": (
        "perl",
        "sub f { POSIX::floor(2.5) }",
        "use Test::Deep;\nf() == VALUE or die;",
    ),
    "racket's whole language": (
        "racket",
        "#lang racket\n(define (f) (set-count (set 1 2)))",
        "(require rackunit)\n(check-within (f) VALUE 0.1)",
    ),
    "julia that is slow when interpreted": (
        "julia",
        "function f()\n  n = 0\n  for i in 1:10^9 n += i end\n  n > 0 ? 2 : 0\nend",
        "using Test\n@test f() == VALUE",
    ),
    "r's default packages": (
        "r",
        'f <- function() {\n  A <- setRefClass("A", fields = list(n = "numeric"))\n'
        "  A$new(n = tail(1:2, 1) + 0 * sd(women$height))$n\n}",
        "stopifnot(f() == VALUE)",
    ),
}


def grade(language, code, tests, **more):
    require(language)
    row = {"task_id": "t", "language": language, "solution": code, "test": tests} | more
    (result,) = pytest_codeexec.grade(None, [row], timeout_s=30, on_fault="yield")
    return result


@pytest.mark.slow
@pytest.mark.parametrize("way", WAYS)
def test_the_tests_decide(way):
    language, code, tests = WAYS[way]
    more = {"prompt": "use regex::Regex;\nfn f() -> i32 {\n"} if "regex" in code else {}
    right = grade(language, code, tests.replace("VALUE", "2"), **more)
    assert right.passed, right
    wrong = grade(language, code, tests.replace("VALUE", "3"), **more)
    assert wrong.exit_code == "assertion_fail", wrong


# Tests that end with the status that the function `f` of every_language.toml leads to.
EXITING = {
    "bash": "}\nf 1 >got\nexit $(( $(<got) - 2 ))",
    "perl": "exit(f(1) - 2);",
    "php": "exit(f(1) - 2);",
    "ruby": "exit f(1) == 2",
    "lua": "os.exit(f(1) == 2)",
    "r": "quit(status = 2 - f(1))",
    "julia": "exit(2 - f(1))",
    "racket": "(exit (- 2 (f 1)))",
    "rust": "}\nfn main() { std::process::exit(2 - f(1) as i32); }",
    "go": "func main() { os.Exit(2 - f(1)) }",
    "d": "void main() { exit(2 - cast(int) f(1)); }",
    "java": "}\npublic static void main(String[] a) { System.exit(2 - f(1)); }\n}",
    "csharp": "}\nstatic void Main() { Environment.Exit(2 - F(1)); }\n}",
    "scala": "}\ndef main(a: Array[String]): Unit = { sys.exit(2 - f(1).toInt) }\n}",
}


@pytest.mark.slow
@pytest.mark.parametrize("language", EXITING)
def test_the_tests_may_exit_and_the_sample_may_not(language):
    require(language)
    programs = PROGRAMS[language]
    task = {"language": language, "prompt": programs["starter"], "test": EXITING[language]}
    kinds = ("right", "wrong", "leaves")
    rows = [task | {"task_id": kind, "completion": programs[kind]} for kind in kinds]
    right, wrong, leaves = pytest_codeexec.grade(None, rows, timeout_s=30)
    assert right.passed, right
    assert wrong.exit_code == "assertion_fail", wrong
    assert leaves.reason == "early_exit", leaves


def test_an_exit_in_a_subshell_does_not_end_the_tests():
    assert grade("bash", "f() { exit 0; }", "(exit 0)\nf\nfalse").reason == "early_exit"


@pytest.mark.slow
def test_rust_refuses_what_its_lints_deny():
    code, tests = "fn f() -> u8 { 258 }", "fn main() { assert_eq!(f(), 2) }"
    assert grade("rust", code, tests).exit_code == "syntax_error"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("language", "code", "tests"),
    [
        ("rust", "fn main() {}", "fn check() { panic!() }"),
        ("csharp", "class A { static void Main() {} }", "class Tests { void Check() {} }"),
        ("scala", "object A extends App", "object Tests { assert(false) }"),
    ],
)
def test_tests_that_nothing_would_start_are_refused(language, code, tests):
    result = grade(language, code, tests)
    assert result.reason == "harness_fault"
    assert "main" in result.detail.lower()


@pytest.mark.slow
def test_a_crate_that_the_prompt_offers_is_no_wrong_answer():
    prompt = "use md5;\nfn f() {\n"
    result = grade("rust", prompt + '    md5::compute("");\n}', "fn main() { f() }", prompt=prompt)
    assert result.reason == "harness_fault"
    assert "md5" in result.detail
