"""Runs a launched program once through its tests, within its limits."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from pytest_codeexec.judging.language import Launch
from pytest_codeexec.judging.transcript import Answers, Transcript
from pytest_codeexec.model import Calls, Program, Verdict
from pytest_codeexec.sandbox import Job, Outcome, Sandbox

CHANNEL_BYTES = 16 * 2**20
EXPECTED_FACTOR = 4
"""A program may write so many times the size of what is expected, besides its fixed room."""
CROSSING_FACTOR = 4
"""Passing calls takes up to so many times what it costs the tests' own process."""
PATIENCE = 10
TRIAL_S = 2.0
"""A program that takes longer is worth the time that its optimised build takes."""


class ProgramRun(NamedTuple):
    """What became of a program."""

    verdict: Verdict
    laps_s: tuple[float, ...] = ()
    """The time of each test, where each has a limit of its own."""
    answers: tuple[bytes, ...] = ()
    """What each call returned, if that was asked for and all went well."""

    @property
    def has_passed(self) -> bool:
        return self.verdict.exit_code == "pass"


def run_tests(
    sandbox: Sandbox,
    program: Program,
    launch: Launch,
    key: str,
    answers: Answers | None,
    limits_s: Sequence[float] = (),
) -> ProgramRun:
    """Run a program that reports on its tests. `limits_s` replaces the limit of each call."""
    job = _timed(launch.job, program, limits_s)
    if launch.optimised and not job.laps_s:
        job = job._replace(time_s=min(job.time_s, TRIAL_S))
    job = job._replace(
        output_bytes=program.task.rules.output_bytes,
        channel_bytes=CHANNEL_BYTES + EXPECTED_FACTOR * (answers.size if answers else 0),
    )
    transcript, outcome = _follow(sandbox, program, launch, job, key, answers)
    if (
        outcome.partner
        and outcome.ending == "time"
        and transcript.overhead_s > job.time_s / PATIENCE
    ):
        # Much of the time went on passing calls, which a plain run is spared. Charge only the rest.
        longer = job._replace(time_s=_within_budget(job.time_s * PATIENCE, program))
        again, ending = _follow(sandbox, program, launch, longer, key, answers)
        if ending.elapsed_s - CROSSING_FACTOR * again.overhead_s < job.time_s:
            transcript, outcome = again, ending
    transcript.tally.duration_s = outcome.elapsed_s
    limit_s = job.time_s
    if job.laps_s and outcome.elapsed_s < job.time_s:
        limit_s = job.laps_s[min(len(outcome.laps_s), len(job.laps_s) - 1)]
    return ProgramRun(transcript.verdict(outcome, limit_s), outcome.laps_s)


def _timed(job: Job, program: Program, limits_s: Sequence[float]) -> Job:
    rules, tests = program.task.rules, program.task.tests
    if rules.time_scope == "sample" or not isinstance(tests, Calls):
        return job._replace(time_s=_within_budget(program.timeout_s, program))
    laps_s = tuple(limits_s) or (program.timeout_s,) * len(tests.inputs)
    total_s = sum(laps_s) or program.timeout_s
    if rules.total_s is not None:
        total_s = min(total_s, max(rules.total_s, program.timeout_s))
    return job._replace(time_s=_within_budget(total_s, program), laps_s=laps_s)


def _within_budget(time_s: float, program: Program) -> float:
    return time_s if program.budget_s is None else min(time_s, program.budget_s)


def _follow(
    sandbox: Sandbox, program: Program, launch: Launch, job: Job, key: str, answers: Answers | None
) -> tuple[Transcript, Outcome]:
    if launch.explain:
        outcome = launch.explain(sandbox.run(job, launch.profile))
        transcript = Transcript(program, key, answers)
        transcript.feed(outcome.channel)
        return transcript, outcome
    attempts: list[Transcript] = []

    def new_watcher() -> Callable[[bytes], bool]:
        attempts.append(Transcript(program, key, answers))
        return attempts[-1].feed

    outcome = sandbox.watch(job, launch.profile, new_watcher)
    return attempts[-1], outcome
