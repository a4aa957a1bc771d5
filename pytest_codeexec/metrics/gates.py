"""Decides whether a build is green. Whatever cannot be shown to hold does not hold."""

import re
from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from pytest_codeexec.errors import InputError
from pytest_codeexec.metrics.baseline import Check, Gate, against_baseline
from pytest_codeexec.metrics.figures import SCALES, figure
from pytest_codeexec.metrics.run import Saved
from pytest_codeexec.metrics.statistics import EPSILON
from pytest_codeexec.metrics.summary import Summary
from pytest_codeexec.metrics.words import counted, listed
from pytest_codeexec.model import Result


class Threshold(Struct, frozen=True):
    """The least value that a figure may have."""

    metric: str
    value: float


def parse_ks(text: str, place: str = "--k") -> tuple[int, ...]:
    """Read the values of k, as in `1,10`."""
    parts = text.replace(",", " ").split()
    if not parts or not all(part.isdecimal() and int(part) for part in parts):
        raise InputError(f"{place} needs whole numbers from 1 up, such as 1,10, not {text!r}")
    return tuple(sorted(set(map(int, parts))))


def parse_metric(text: str) -> str:
    """Read the name of a figure."""
    metric = text.strip().lower()
    if metric not in SCALES and not re.fullmatch(r"(base_)?pass@[1-9][0-9]{0,8}", metric):
        raise InputError(f"{text!r} is no metric: use pass@K, base_pass@K, {', '.join(SCALES)}")
    return metric


def parse_threshold(text: str) -> Threshold:
    """Read `METRIC=VALUE`."""
    name, equals, number = text.partition("=")
    if not equals:
        raise InputError(f"the gate {text!r} must read METRIC=VALUE, as in pass@1=0.4")
    metric, number = parse_metric(name), number.strip()
    top = SCALES.get(metric, 1)
    if not re.fullmatch(r"[0-9]+\.?[0-9]*|\.[0-9]+", number) or float(number) > top:
        raise InputError(
            f"the gate {text!r} needs a number from 0 to {top}, as in {metric}={0.4 * top:g}"
        )
    return Threshold(metric, float(number))


def judge_gates(
    summary: Summary,
    results: Sequence[Result],
    thresholds: Sequence[Threshold],
    earlier: Saved | None = None,
    other_problems: Sequence[str] = (),
    partial: bool = False,
) -> Summary:
    """Add the gate to the summary, if one was asked for. `partial` lets tasks lack samples."""
    if not thresholds and earlier is None:
        return summary
    checks = [Check(False, problem) for problem in (*summary.flaws, *other_problems)]
    gate = Gate(True, [])
    if not summary.flaws:
        now = Saved(summary.run, results)
        if not partial:
            checks += _check_coverage(now)
        checks += [_check_threshold(now, threshold) for threshold in thresholds]
        if earlier is not None:
            gate = against_baseline(now, earlier)
    checks += gate.checks
    holds = all(check.holds for check in checks)
    return replace(summary, gate=replace(gate, holds=holds, checks=checks))


def _check_coverage(now: Saved) -> list[Check]:
    run = now.run
    missing = run.tasks_total - len(now.tasks)
    if run.unsampled:
        which = f"{counted(len(run.unsampled), 'task')} ({listed(run.unsampled, 3)})"
    elif run.unsampled is None and run.samples_selected == run.samples_total and missing > 0:
        which = counted(missing, "task")
    else:
        return []
    return [Check(False, f"no sample for {which}: --codeexec-partial or --partial allows that")]


def _check_threshold(now: Saved, threshold: Threshold) -> Check:
    found = figure(now.tasks.values(), threshold.metric)
    if found.value is None:
        return Check(False, f"{threshold.metric} is not available: {found.why_not}")
    holds = found.value >= threshold.value - EPSILON
    digits = 3  # Or more, so that the line does not contradict itself as "0.400 < 0.4" would.
    while digits < 9 and (round(found.value, digits) >= threshold.value) != holds:
        digits += 1
    sign = ">=" if holds else "<"
    return Check(holds, f"{threshold.metric} {found.value:.{digits}f} {sign} {threshold.value:.9g}")
