"""Counts a program's tests, and words its verdict."""

import signal

from pytest_codeexec.judging.showing import CUT, SHOWN_VALUE
from pytest_codeexec.model import (
    Calls,
    ExitCode,
    Program,
    Reason,
    Streams,
    Targets,
    Task,
    Verdict,
    clip,
)
from pytest_codeexec.sandbox import Outcome

SHOWN_OUTPUT_BYTES = 1000
SHOWN_DETAIL = 1000

_EXIT_CODES: dict[Reason, ExitCode] = {
    "invalid_syntax": "syntax_error",
    "time_limit": "timeout",
    "never_ends": "timeout",
}


def shorten(text: str, limit: int = SHOWN_VALUE) -> str:
    """Clip a text, and replace its lone surrogates, which no report could hold."""
    return clip(text, limit).encode(errors="replace").decode()


def count_tests(task: Task) -> int:
    """Count a task's tests. A test file counts as one until it has been run."""
    if isinstance(task.tests, Calls | Streams):
        return len(task.tests.inputs)
    if isinstance(task.tests, Targets):
        return len(task.tests.targets)
    return 1


class Tally:
    """Counts a program's tests as they are decided, and keeps the first failure to show."""

    def __init__(self, program: Program) -> None:
        self.total = count_tests(program.task)
        self.results: list[bool] = []
        self.failure: tuple[Reason, str, int | None] | None = None
        self.duration_s = 0.0
        self._program = program
        self._output = ""

    @property
    def decided(self) -> bool:
        """Whether no later test could change the verdict."""
        return self.failure is not None and self._program.scoring == "binary"

    def held(self) -> None:
        self.results.append(True)

    def failed(self, reason: Reason, detail: str, line: int | None = None) -> None:
        self.results.append(False)
        self.failure = self.failure or (reason, detail, line)

    def show_output(self, outcome: Outcome) -> None:
        """Keep the end of what a job printed, unless an earlier job's is kept."""
        if not self._output:
            printed = outcome.stdout + outcome.stderr
            mark = CUT if len(printed) > SHOWN_OUTPUT_BYTES else ""
            self._output = mark + printed[-SHOWN_OUTPUT_BYTES:].decode(errors="replace")

    def verdict(self) -> Verdict:
        """Return the verdict on tests that ran to their end."""
        if self.failure:
            score = 0.0 if self.decided else sum(self.results) / max(self.total, len(self.results))
            return self._verdict("assertion_fail", *self.failure, score)
        if not self.total:
            return self.stopped("no_tests", "there is no test to run")
        if len(self.results) != self.total:
            return self.stopped("early_exit", "left the process before the tests ended")
        return self._verdict("pass", "ok", "", None, 1.0)

    def stopped(self, reason: Reason, detail: str, line: int | None = None) -> Verdict:
        """Return the verdict on a program that did not get to the end of its tests."""
        return self._verdict(_EXIT_CODES.get(reason, "error"), reason, detail, line, 0.0)

    def cut_short(self, outcome: Outcome, limit_s: float, line: int | None = None) -> Verdict:
        """Return the verdict on a job that broke a limit, crashed or left before its time."""
        if outcome.ending == "time":
            where = f", at line {line}" if line else ""
            return self.stopped("time_limit", f"ran past {limit_s:.3g} s{where}", line)
        if outcome.ending == "signal":
            return self.stopped("crash", f"crashed: {_signal_name(outcome.status)}")
        endings: dict[str, tuple[Reason, str]] = {
            "output": ("output_overflow", "output overflow"),
            "memory": ("memory", f"used more than {self._program.memory_mb} MB"),
            "processes": ("process_limit", "started too many processes or threads"),
            "disk": ("disk_limit", "filled its scratch folder"),
        }
        early: tuple[Reason, str] = ("early_exit", f"left the process with status {outcome.status}")
        return self.stopped(*endings.get(outcome.ending, early))

    def _verdict(
        self, exit_code: ExitCode, reason: Reason, detail: str, line: int | None, score: float
    ) -> Verdict:
        tests = self._program.task.tests
        passed_base = None
        if isinstance(tests, Calls) and tests.base is not None:
            passed_base = sum(self.results[: tests.base]) == tests.base
        return Verdict(
            exit_code,
            reason,
            shorten(detail, SHOWN_DETAIL),
            score,
            tests_passed=sum(self.results) if exit_code in ("pass", "assertion_fail") else 0,
            tests_total=self.total,
            passed_base=passed_base,
            line=line,
            output="" if exit_code == "pass" else self._output,
            duration_s=round(self.duration_s, 4),
            test_results=tuple(self.results),
        )


def _signal_name(number: int) -> str:
    try:
        return signal.Signals(number).name
    except ValueError:
        return f"signal {number}"
