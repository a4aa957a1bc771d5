"""Settles the terms on which samples run, from the task, the user's options and the rules."""

from collections.abc import Iterable

from pytest_codeexec.errors import InputError
from pytest_codeexec.model import Calls, Program, Sample, Settings, Streams, Task

LONGEST_TASK_TIMEOUT_S = 30.0
"""What a task may ask for, unless its format allows more."""


def program_of(task: Task, code: str, settings: Settings) -> Program:
    """The task's own choice comes first, then the user's, then the format's."""
    chosen_s = settings.timeout_s
    if task.timeout_s:
        chosen_s = min(task.timeout_s, max(LONGEST_TASK_TIMEOUT_S, task.rules.time_s))
    tolerances = (task.tolerance, settings.tolerance, task.rules.tolerance)
    return Program(
        task,
        code,
        timeout_s=chosen_s or task.rules.time_s,
        may_stretch=chosen_s is None,
        memory_mb=settings.memory_mb,
        allow_import=settings.allow_import,
        scoring=settings.scoring,
        denylist=task.rules.denylist or settings.denylist or settings.isolation == "process",
        tolerance=next(each for each in tolerances if each is not None),
        budget_s=settings.budget_s,
    )


def check_judge(settings: Settings, samples: Iterable[Sample], option: str) -> None:
    """Refuse a judge that would have nothing to score."""
    if settings.judge and not any(sample.task.format for sample in samples):
        raise InputError(f"{option} scores only tasks that have a `format`, and these have none")


def in_words(task: Task, settings: Settings) -> str:
    """One short line, such as `LiveCodeBench: 6 s a test, no denylist, tolerance 1e-06`."""
    if task.tests is None:
        return ""
    program, rules = program_of(task, "", settings), task.rules
    prints = isinstance(task.tests, Streams)
    time = f"{program.timeout_s:g} s a {'test' if prints else rules.time_scope}"
    if program.may_stretch and task.reference:
        time += " or more for a slow reference"
    parts = [time]
    if totals_s := [total for total in (rules.total_s, program.budget_s) if total]:
        parts.append(f"{min(totals_s):g} s in all")
    if task.language == "python":
        denies = program.denylist and "*" not in program.allow_import
        parts.append("denylist" if denies else "no denylist")
    if prints:
        comparison = "exact output" if rules.compare == "exact" else f"output by {rules.compare}"
        parts.append(f"{comparison} in any case" if rules.ignore_case else comparison)
    if prints or isinstance(task.tests, Calls):
        parts.append(f"tolerance {program.tolerance:g}")
    return f"{rules.name}: {', '.join(parts)}"
