"""Racket, with rackunit."""

import re

from pytest_codeexec.languages.declaration import Declaration, Recipe, SelfTest, header_of, tests_of
from pytest_codeexec.languages.syntax import Syntax
from pytest_codeexec.model import Program

# A failed check goes on and exits with 0, so the tests' failures are counted. `main` runs last.
_SCRIPT = """{{code}}
(require (only-in rackunit/log [test-log codeexec-log]))
(define codeexec-failures (codeexec-log))
(define (exit-{{key}} [status 0])
  (local-require (only-in racket/base = car call-with-output-file displayln exit))
  (unless (= (car (codeexec-log)) (car codeexec-failures)) (exit 1))
  (call-with-output-file "/dev/fd/3" #:exists 'append
    (lambda (channel) (displayln "{{key}}[\\"done\\"]" channel)))
  (exit status))
{{tests}}
(module+ test)
(module+ main (require (submod ".." test)) (exit-{{key}}))
"""
_EXIT = {r"\(exit(?=[\s)])": "(exit-{{key}}"}
_PLAIN = Recipe(files={"main.rkt": _SCRIPT}, rewrites=_EXIT, run="racket main.rkt")
# Two thirds of a run go on loading all of `racket` and rackunit. A trial has only the parts that
# most programs use, so a program that names anything else does not compile in it.
_SMALL_LANGUAGE = "#lang racket/base (require racket/list racket/match racket/string)"
_TRIAL = """{{code}}
(require rackunit/private/equal-within)
(define (check-within got expected tolerance)
  (unless (equal?/within got expected tolerance)
    (eprintf "FAILURE actual: ~v expected: ~v" got expected)
    (exit 1)))
{{tests}}
(with-output-to-file "/dev/fd/3" #:exists 'append (lambda () (displayln "{{key}}[\\"done\\"]")))
"""
# What could tell the two apart and still compile.
_NOT_FOR_TRIAL = re.compile(r"\((?:eval|module|exit)\b|rackunit|check-within")


def _script(program: Program) -> Recipe:
    """Return the trial if the program suits it, or else the plain recipe."""
    code, tests = header_of(program) + program.code, tests_of(program)
    tests = tests.replace("(require rackunit)", "", 1)
    is_plain = _NOT_FOR_TRIAL.search(code + tests.replace("check-within", ""))
    if is_plain or not code.startswith("#lang racket\n"):
        return _PLAIN
    return Recipe(
        files={"main.rkt": _TRIAL},
        values={"code": code.replace("#lang racket", _SMALL_LANGUAGE, 1), "tests": tests},
        run=_PLAIN.run,
        sure_failure=r"^FAILURE actual|read-syntax: |: contract violation",
        fallback=_PLAIN,
    )


LANGUAGE = Declaration(
    name="racket",
    aliases=("rkt", "scheme"),
    syntax=Syntax(
        lexer="racket",
        defines=r"\(define \(+([^ ()]+)|\(define ([^ ()]+) \((?:lambda|λ) ",
        assigns=r"\(define ([^ ()]+)",
        imports=r"\(require ",
        opening=r"#lang ",
        reads=r"\((?:read|in-lines|port->)",
        word=r"""[^\s()\[\]{}'`,"]+""",
    ),
    script=_script,
    stdin=Recipe(files={"main.rkt": "{{code}}"}, run="racket main.rkt"),
    syntax_error=r"^\S*main\.rkt:(?P<line>\d+):\d+: (?P<what>.*)",
    out_of_memory=r"out of memory",
    readable=("/etc/racket",),
    # The libraries are compiled, and need not be held against their sources at every start.
    environment={"PLT_COMPILED_FILE_CHECK": "exists"},
    install="apt install racket",
    version="racket --version",
    self_test=SelfTest(
        code="#lang racket\n(define (half n) (/ n 2))",
        tests="(require rackunit)\n(check-within (half 3) 1.5 0.001)",
    ),
)
