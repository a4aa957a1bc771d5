"""Go, with the compiler and the linker called directly."""

import re

from pytest_codeexec.errors import HarnessFault
from pytest_codeexec.languages.declaration import Declaration, Recipe, SelfTest, header_of, tests_of
from pytest_codeexec.languages.syntax import Syntax
from pytest_codeexec.model import Program

# On one thread, and with a collector that seldom runs, both take less processor time.
BUILD = """sh -c 'export GOGC=800 GOMAXPROCS=1
"$0/compile" -e -p main -complete -dwarf=false -importcfg imports -o main.a *.go &&
"$0/link" -s -w -buildmode=exe -importcfg imports -o program main.a' {{home}}"""

# The last file's `init` runs after the sample's, and the sample's own `main` never does.
TESTS = """package main

import (
    codeexec_os "os"
    codeexec_testing "testing"
)

func init() {
    all := func(t *codeexec_testing.T) {
        t.Cleanup(func() { codeexec_os.NewFile(3, "").WriteString("\\n{{key}}[\\"done\\"]\\n") })
        {{runs}}
    }
    codeexec_os.Args = codeexec_os.Args[:1]
    matches := func(pattern, name string) (bool, error) { return true, nil }
    codeexec_testing.Main(matches, []codeexec_testing.InternalTest{{"tests", all}}, nil, nil)
}
{{main}}
"""
# A test program with a `main` of its own is run as any program is.
RECEIPT = """package main

import codeexec_os "os"

func main() {
    codeexec_main()
    codeexec_os.NewFile(3, "").WriteString("\\n{{key}}[\\"done\\"]\\n")
}
"""
EXIT = (
    r"""func(code int) { os.NewFile(3, "").WriteString("\n{{key}}[\"done\"]\n"); os.Exit(code) }"""
)
MAIN = re.compile(r"^func main\(", re.MULTILINE)


def script(program: Program) -> Recipe:
    """Return the recipe that runs the tests' `Test` functions, or else their `main`."""
    task = program.task
    tests = tests_of(program)
    names = re.findall(r"^func ((?:Test|Example|Fuzz)(?![a-z])\w*)\(", tests, re.MULTILINE)
    if any(name == "TestMain" or not name.startswith("Test") for name in names):
        raise HarnessFault(f"{task.id} has a TestMain, an Example or a Fuzz, which cannot be run")
    if not names and not MAIN.search(tests):
        raise HarnessFault(f"{task.id} has neither a Test function nor a main")
    return Recipe(
        files={"sample.go": "{{code}}\n{{tests}}", "tests.go": TESTS if names else RECEIPT},
        values={
            "tests": tests if names else MAIN.sub("func codeexec_main(", tests),
            "code": header_of(program) + MAIN.sub("func _(", program.code),
            "runs": "; ".join(f't.Run("{name}", {name})' for name in names),
            "main": "" if MAIN.search(tests) else "func main() {}",
        },
        rewrites={r"\bos\.Exit\b": EXIT},
        compile=BUILD,
        products=("program",),
        run="./program",
    )


LANGUAGE = Declaration(
    name="go",
    aliases=("golang",),
    syntax=Syntax(
        lexer="go",
        defines=r"(?:func|type) (?!init\b)(\w+)",
        assigns=r"(?:var|const) (\w+)\b(?!,)",
        imports=r"import\b",
        opening=r"package ",
        reads=r"\bStdin\b|\bScan",
    ),
    script=script,
    stdin=Recipe(
        files={"sample.go": "{{code}}"}, compile=BUILD, products=("program",), run="./program"
    ),
    syntax_error=r"^(?:\./)?(?:sample\.go:(?P<line>\d+)|tests\.go:\d+)[:\d]* (?P<what>.*)",
    out_of_memory=r"^fatal error: (?:runtime: )?(?:out of memory|cannot allocate memory)",
    install="install Go 1.18 or later (apt install golang-go golang-github-stretchr-testify-dev)",
    version="go version",
    self_test=SelfTest(
        'package one\nimport "testing"\nfunc one() int { return 1 }',
        "func TestOne(t *testing.T) { if one() != 1 { t.Fail() } }",
    ),
    locate="go env GOTOOLDIR",
    environment={"GOMAXPROCS": "2"},
    reserved_mb=256,
    compiler="pytest_codeexec.languages.compilers.go:Go",
)
