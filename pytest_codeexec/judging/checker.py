"""Asks a task's checker about an answer, in a process that the sample has never been in."""

from collections.abc import Callable

from pytest_codeexec.errors import HarnessFault
from pytest_codeexec.judging.runs import ProgramRun
from pytest_codeexec.model import Calls, Program, Rules, Task

CHECKER_TIME_S = 30.0
LANGUAGE = "python"
_RULES = Rules(name="checker", denylist=False, output_bytes=2**24)

_ASK_FUNCTION = """
def ask(given, got, expected):
    checker = {{"__name__": "checker"}}
    exec({source!r}, checker)
    return bool(checker["check"](given, got, expected))
"""
_ASK_SCRIPT = """
import contextlib, io, pathlib, sys

def ask(given, got, expected):
    sys.argv = ["checker.py", "input.txt", "expected.txt", "output.txt"]
    for name, text in zip(sys.argv[1:], (given, expected, got)):
        pathlib.Path(name).write_text(str(text))
    with contextlib.redirect_stdout(io.StringIO()) as printed, contextlib.suppress(SystemExit):
        exec({source!r}, {{"__name__": "__main__"}})
    return float(printed.getvalue().strip().splitlines()[-1]) != 0
"""

Collect = Callable[[Program], ProgramRun]
"""Runs a program whose tests are `Calls`, and returns what each call returned."""


def accepts(collect: Collect, task: Task, given: bytes, got: bytes, expected: bytes) -> bool:
    """Whether the checker takes `got` for a right answer. The three values are encoded."""
    run = collect(_question(task, given, got, expected))
    if run.has_passed:
        return run.answers[0] == b"true"
    # If it can judge the right answer, it was the sample's that made it raise, hang or crash.
    run = collect(_question(task, given, expected, expected))
    if not run.has_passed:
        raise HarnessFault(f"the checker of {task.id} is broken: {run.verdict.detail}")
    return False


def _question(task: Task, *arguments: bytes) -> Program:
    template = _ASK_SCRIPT if task.checker_kind == "script" else _ASK_FUNCTION
    given = b"[%s]" % b",".join(arguments)
    calls = Calls((given.decode(errors="replace"),), notation="encoded")
    asking = Task(task.id, calls, entry_point="ask", language=LANGUAGE, rules=_RULES)
    return Program(asking, template.format(source=task.checker), CHECKER_TIME_S)
