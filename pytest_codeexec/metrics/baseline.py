"""Pairs a run with an earlier one, task by task, and says whether it got worse."""

from collections.abc import Collection, Sequence

from msgspec import Struct

from pytest_codeexec.metrics.figures import BASE, figure, sample_scores
from pytest_codeexec.metrics.losses import Shift, find_losses, find_shifts
from pytest_codeexec.metrics.run import Saved, mismatches
from pytest_codeexec.metrics.statistics import EPSILON, Pair, chance_of_drop, mean
from pytest_codeexec.metrics.words import counted
from pytest_codeexec.model import Result

LEVEL = 0.05
"""The share of false alarms."""


class Change(Struct, frozen=True):
    """A task's figure in the two runs."""

    task_id: str
    before: float
    after: float


class Comparison(Struct, frozen=True):
    """One figure, over the tasks that both runs have."""

    metric: str
    tasks: int
    before: float
    after: float
    p_value: float
    """How often noise alone gives such a drop."""
    worse: list[Change]
    """The largest change first, as in `better`."""
    better: list[Change]


class Check(Struct, frozen=True):
    """One condition of a gate, and its outcome in words."""

    holds: bool
    says: str


class Gate(Struct, frozen=True):
    """Whether a build is green, and how the run compares with its baseline if it has one."""

    holds: bool
    checks: list[Check]
    baseline: str = ""
    """The path of the baseline's report."""
    comparisons: list[Comparison] = []
    shifts: list[Shift] = []
    """Where the points went before and after, on the tasks that both runs have."""
    notes: list[str] = []
    """How the baseline differs from this run."""


def against_baseline(now: Saved, earlier: Saved) -> Gate:
    """Return the gate that holds unless `now` is worse by more than noise."""
    if earlier.flaws:
        return _failed(f"the baseline cannot be used: {earlier.flaws[0]}")
    earlier = earlier.with_ids_of([now])
    shared = [task_id for task_id in now.tasks if task_id in earlier.tasks]
    if not shared:
        return _failed("the baseline has no task in common")
    old, new = ([saved.tasks[task_id] for task_id in shared] for saved in (earlier, now))
    judged = [task_id for task_id in shared if sample_scores(earlier.tasks[task_id], "final_score")]
    if any(result.final_score is None for task_id in judged for result in now.tasks[task_id]):
        return _failed("the baseline has final scores that this run lacks")

    metrics = metrics_of([r for results in old + new for r in results]) if judged else ["pass@1"]
    level = LEVEL / len(metrics)
    checks, comparisons = [], []
    for metric in metrics:
        pairs = pair(earlier, now, shared, metric)
        comparisons.append(_compare(pairs, metric))
        checks.append(_check_drop(comparisons[-1], list(pairs.values()), level))

    shifts = find_shifts(find_losses(earlier.run, old), find_losses(now.run, new))
    notes = [f"The baseline {how}." for how in mismatches(earlier, now)]
    old_base, new_base = (figure(tasks, f"{BASE}pass@1").value for tasks in (old, new))
    if old_base is not None and new_base is not None:
        notes.insert(0, f"On the base tests alone: {old_base:.3f} -> {new_base:.3f}.")
    holds = all(check.holds for check in checks)
    return Gate(holds, checks, earlier.name, comparisons, shifts, notes)


def metrics_of(results: Sequence[Result]) -> list[str]:
    """Choose what these results are compared on."""
    judged = [result for result in results if result.final_score is not None]
    if not judged:
        return ["pass@1"]
    # Where syntax alone decides what passes, the final score already holds pass@1.
    if len(judged) == len(results) and all(r.passed == bool(r.syntax_score) for r in judged):
        return ["final_score"]
    return ["pass@1", "final_score"]


def pair(before: Saved, after: Saved, task_ids: Collection[str], metric: str) -> dict[str, Pair]:
    """Gather the samples' scores in both runs, for those of the tasks that have any."""
    pairs = {
        t: (sample_scores(before.tasks[t], metric), sample_scores(after.tasks[t], metric))
        for t in task_ids
    }
    return {task_id: scores for task_id, scores in pairs.items() if all(scores)}


def _failed(why: str) -> Gate:
    return Gate(False, [Check(False, why)])


def _compare(pairs: dict[str, Pair], metric: str) -> Comparison:
    changes = [Change(task_id, mean(a), mean(b)) for task_id, (a, b) in pairs.items()]
    changes.sort(key=lambda change: -round(abs(change.after - change.before), 9))
    return Comparison(
        metric,
        tasks=len(changes),
        before=mean([change.before for change in changes]),
        after=mean([change.after for change in changes]),
        p_value=chance_of_drop(list(pairs.values())),
        worse=[change for change in changes if change.after < change.before - EPSILON],
        better=[change for change in changes if change.after > change.before + EPSILON],
    )


def _check_drop(comparison: Comparison, pairs: list[Pair], level: float) -> Check:
    # Ten tasks are always enough. With fewer, even a total collapse may look like noise.
    collapse = [([1] * len(before), [0] * len(after)) for before, after in pairs]
    if len(pairs) < 10 and chance_of_drop(collapse) > level:
        shared = counted(len(pairs), "task")
        return Check(False, f"{shared} in common with the baseline: too few to test")
    change = f"{comparison.metric} {comparison.before:.3f} -> {comparison.after:.3f}"
    if comparison.after >= comparison.before - EPSILON:
        return Check(True, f"{change}, no drop from the baseline")
    holds = comparison.p_value > level
    verdict = "within noise of the baseline" if holds else "worse than the baseline"
    limit = "" if level == LEVEL else f", limit {level:g}"
    return Check(holds, f"{change}, {verdict} (p = {comparison.p_value:.2g}{limit})")
