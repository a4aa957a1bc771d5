"""Gives a program its verdict under its task's rules, with the help of the task's reference."""

from collections.abc import Callable, Sequence
from functools import partial

import msgspec
from msgspec.structs import replace

from pytest_codeexec.errors import HarnessFault
from pytest_codeexec.judging import checker, records
from pytest_codeexec.judging.answers import (
    Accepts,
    AnyAnswers,
    CallAnswers,
    LiteralAnswers,
    stored_answers,
)
from pytest_codeexec.judging.language import Language, Launch, Route
from pytest_codeexec.judging.runs import ProgramRun, run_tests
from pytest_codeexec.judging.streams import StreamScorer
from pytest_codeexec.judging.transcript import Answers
from pytest_codeexec.judging.verdicts import Tally
from pytest_codeexec.memo import MEGABYTE, Memo
from pytest_codeexec.model import Calls, Program, Streams, Task, Verdict, digest
from pytest_codeexec.sandbox import Sandbox
from pytest_codeexec.store import Store

REFERENCE_FACTOR = 4
"""A limit that nobody chose is at least so many times the reference's own time."""
LONGEST_STRETCH_S = 60.0
ANSWERING_TIME_S = 120.0
"""For a reference that must give the expected values."""
ANSWER_BYTES = 200 * MEGABYTE
KEPT_BYTES = 64 * MEGABYTE


class Referee:
    """Runs programs, from any number of threads. HarnessFault for what is not a sample's doing."""

    def __init__(
        self,
        sandbox: Sandbox,
        language: Callable[[str], Language],
        fingerprint: Callable[[str], str],
        store: Store,
    ) -> None:
        """`language` and `fingerprint` are given the name of a language."""
        self._sandbox, self._store = sandbox, store
        self._language, self._fingerprint = language, fingerprint
        self._references = Memo(KEPT_BYTES, weigh=_weigh_run)
        self._expected = Memo(KEPT_BYTES, weigh=_weigh_answers)

    def run(self, program: Program) -> Verdict:
        """Return the verdict, with whether the task is sealed and whether its base tests pass."""
        task = program.task
        route = self._language(task.language).route(task)
        if self._must_be_opened(task, route):
            return self.run(replace(program, task=replace(task, may_seal=False)))
        verdict = replace(self._run_patiently(program).verdict, sealed=route != "open")
        if task.base_tests is None:
            return verdict
        base_verdict = verdict
        if verdict.exit_code != "pass":
            base = replace(task, tests=task.base_tests, base_tests=None)
            base_verdict = self.run(replace(program, task=base, scoring="binary"))
        return replace(verdict, passed_base=base_verdict.exit_code == "pass")

    def _must_be_opened(self, task: Task, route: Route) -> bool:
        """Whether the task's reference passes only in one process with the tests."""
        if route != "apart" or not task.reference or self._reference(task).has_passed:
            return False
        return self._reference(replace(task, may_seal=False)).has_passed

    def _run_patiently(self, program: Program) -> ProgramRun:
        """Run the program, with more time if the reference is slow and nobody chose the limit."""
        task = program.task
        if not (program.may_stretch and task.reference):
            return self._run(program)
        if _needs_answers(task):
            reference = self._reference(task)
            if program.code == task.reference:
                return reference
            return self._run(*_stretched(program, reference))
        run = self._run(program)
        if run.verdict.reason != "time_limit":
            return run
        stretched, limits_s = _stretched(program, self._reference(task))
        if stretched.timeout_s == program.timeout_s:
            return run
        return self._run(stretched, limits_s)

    def _run(
        self, program: Program, limits_s: Sequence[float] = (), answers: Answers | None = None
    ) -> ProgramRun:
        """Build and run the program and, if it is too slow, its optimised build."""
        key = records.new_key()
        launch = self._language(program.task.language).launch(program, key)
        while isinstance(launch, Launch):
            run = self._run_launched(program, launch, key, limits_s, answers)
            if run.verdict.reason != "time_limit" or launch.optimised is None:
                return run
            launch = launch.optimised()
        return ProgramRun(Tally(program).stopped(launch.reason, launch.detail, launch.line))

    def _run_launched(
        self,
        program: Program,
        launch: Launch,
        key: str,
        limits_s: Sequence[float],
        answers: Answers | None,
    ) -> ProgramRun:
        task = program.task
        accepts: Accepts | None = None
        if task.checker is not None:
            accepts = partial(checker.accepts, self._collect_answers, task)
        if isinstance(task.tests, Streams):
            return ProgramRun(StreamScorer(self._sandbox, program, launch, key, accepts).score())
        if launch.expectations is not None:
            answers = LiteralAnswers(launch.expectations)
        elif isinstance(task.tests, Calls) and answers is None:
            expected = self._expected.get(task.digest, partial(self._expect, task, task.tests))
            answers = CallAnswers(program, task.tests, expected, launch.typing, accepts)
        return run_tests(self._sandbox, program, launch, key, answers, limits_s)

    def _expect(self, task: Task, calls: Calls) -> Sequence[bytes]:
        """Return the expected values, from the task's outputs and from its reference."""
        if calls.outputs is not None:
            task = replace(task, tests=Calls(calls.inputs, notation=calls.notation))

        def from_reference() -> Sequence[bytes]:
            return self._reference(task).answers if task.reference else ()

        expected = stored_answers(calls, from_reference)
        if len(expected) == len(calls.inputs) and all(expected):
            return expected
        if task.reference is None:
            raise HarnessFault(f"{task.id} has neither expected values nor a reference solution")
        detail = self._reference(task).verdict.detail
        raise HarnessFault(f"the reference solution of {task.id} fails: {detail}")

    def _collect_answers(self, program: Program) -> ProgramRun:
        """Run a program whose tests are `Calls`, to learn what it returns."""
        task = program.task
        assert isinstance(task.tests, Calls)
        answers = AnyAnswers(task.entry_point, task.tests, ANSWER_BYTES)
        run = self._run(program, answers=answers)
        if not run.has_passed:
            return run
        return run._replace(answers=tuple(answers.kept.values()))

    def _reference(self, task: Task) -> ProgramRun:
        """Return what becomes of the task's reference solution. It runs once."""
        return self._references.get(task.digest, partial(self._recall_reference, task))

    def _recall_reference(self, task: Task) -> ProgramRun:
        key = digest("reference", self._fingerprint(task.language), task.digest)
        stored = self._store.get(key)
        if stored:
            return msgspec.msgpack.decode(stored, type=ProgramRun)
        tolerance = task.rules.tolerance if task.tolerance is None else task.tolerance
        program = Program(task, task.reference or "", LONGEST_STRETCH_S, tolerance=tolerance)
        if _needs_answers(task):
            run = self._collect_answers(replace(program, timeout_s=ANSWERING_TIME_S))
        else:
            run = self._run(replace(program, scoring="binary"))
        self._store.put(key, msgspec.msgpack.encode(run))
        return run


def _needs_answers(task: Task) -> bool:
    return isinstance(task.tests, Calls) and task.tests.outputs is None


def _stretched(program: Program, reference: ProgramRun) -> tuple[Program, list[float]]:
    """Return the program with the limit that its reference calls for, and one for each call."""

    def limit_for(reference_s: float) -> float:
        return max(program.timeout_s, min(REFERENCE_FACTOR * reference_s, LONGEST_STRETCH_S))

    if reference.verdict.reason == "time_limit":
        return replace(program, timeout_s=limit_for(LONGEST_STRETCH_S)), []
    if not reference.has_passed:
        return program, []
    limits_s = list(map(limit_for, reference.laps_s))
    limit_s = max(limits_s, default=limit_for(reference.verdict.duration_s))
    return replace(program, timeout_s=limit_s), limits_s


def _weigh_answers(answers: Sequence[bytes]) -> int:
    return sum(map(len, answers)) + 40 * len(answers)


def _weigh_run(run: ProgramRun) -> int:
    return _weigh_answers(run.answers) + 40 * len(run.laps_s)
