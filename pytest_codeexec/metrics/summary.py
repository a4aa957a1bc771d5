"""Everything that a report says about a run, worked out once. It is the `.json` report."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from msgspec import Struct

from pytest_codeexec.errors import InputError
from pytest_codeexec.metrics.baseline import Gate
from pytest_codeexec.metrics.estimator import pass_at_k
from pytest_codeexec.metrics.figures import (
    AS_GIVEN,
    BASE,
    SCALES,
    Figure,
    Tasks,
    figure,
    group_tasks,
    has_base,
)
from pytest_codeexec.metrics.losses import Loss, advise, find_losses
from pytest_codeexec.metrics.run import Labels, Run, Saved
from pytest_codeexec.metrics.statistics import mean
from pytest_codeexec.model import EXIT_CODES, Result


class TaskScore(Struct, frozen=True, gc=False):
    """One task's figures."""

    task_id: str
    n: int
    """Graded samples, which harness faults are not."""
    c: int
    pass_at_k: dict[int, float | None]
    score: float | None


class Group(Struct, frozen=True):
    """The tasks that share a format or a label."""

    name: str
    tasks: int
    figures: dict[str, Figure]


class Summary(Struct, frozen=True, kw_only=True):
    """A run's figures and counts."""

    run: Run
    samples: int
    exit_codes: dict[str, int]
    harness_faults: int
    fault_details: dict[str, int]
    """How many samples each harness fault struck, commonest first."""
    reused: int
    models: list[str]
    open_tasks: int | None
    """How many tasks ran their tests in the sample's process. None if no result says."""
    rules: dict[str, int]
    """How many tasks were judged by each set of rules, commonest first."""
    flaws: list[str]
    """Why no figure is available."""
    figures: dict[str, Figure]
    """By the names that gates use."""
    changed_by_extraction: int
    as_given: dict[str, Figure]
    """pass@k of the untouched text, where extraction changed any."""
    base: dict[str, Figure]
    """pass@k on the base tests alone, where a benchmark has base and plus tests."""
    formats: list[Group]
    groups: dict[str, list[Group]]
    """By the field that was grouped on."""
    losses: list[Loss]
    advice: str
    tasks: list[TaskScore]
    gate: Gate | None = None


def check_group_by(fields: Sequence[str], labels: Iterable[Labels], flag: str) -> None:
    """Refuse a field that no task has."""
    known = {field for each in labels for field in each} if fields else set()
    for field in fields:
        if field not in known:
            theirs = ", ".join(sorted(known)) or "none"
            raise InputError(f"{flag}: no task has {field!r}. Their fields: {theirs}")


def summarize(run: Run, results: Sequence[Result]) -> Summary:
    """Work out the summary, less its gate."""
    saved = Saved(run, results)
    tasks = saved.tasks.values()
    graded = [[result for result in each if result.exit_code] for each in tasks]
    scored = [each for each in graded if each]
    codes = Counter([result.exit_code for result in results])
    # Finding no code, as in comments alone, changes nothing unless the text would have passed.
    changed = [r for r in results if r.passed_as_given or (r.code and r.passed_as_given is False)]
    sealed = {result.task_id: result.sealed for result in results if result.sealed is not None}
    formats = sorted({each[0].format for each in tasks if each[0].format})
    passes = [f"pass@{k}" for k in run.ks]
    metrics = [*passes, *(SCALES if formats else ["score"])]

    def figures(some: Tasks, names: list[str], kind: str = "") -> dict[str, Figure]:
        return {name: figure(some, kind + name, saved.flaws) for name in names}

    def groups(tasks_of: Mapping[str, Tasks]) -> list[Group]:
        return [Group(name, len(some), figures(some, metrics)) for name, some in tasks_of.items()]

    return Summary(
        run=run,
        samples=len(results),
        exit_codes={code: codes[code] for code in EXIT_CODES},
        harness_faults=codes[None],
        fault_details=dict(Counter(r.detail for r in results if not r.exit_code).most_common()),
        reused=sum([result.reused for result in results]),
        models=sorted({result.model for result in results} - {""}),
        open_tasks=list(sealed.values()).count(False) if sealed else None,
        rules=dict(Counter(each[0].rules for each in tasks if each[0].rules).most_common()),
        flaws=saved.flaws,
        figures=figures(tasks, metrics),
        changed_by_extraction=len(changed),
        as_given=figures(tasks, passes, AS_GIVEN) if changed else {},
        base=figures(tasks, passes, BASE) if has_base(tasks) else {},
        formats=groups({f: [each for each in tasks if each[0].format == f] for f in formats}),
        groups={field: groups(group_tasks(tasks, field)) for field in run.group_by},
        losses=find_losses(run, scored),
        advice=advise(run, scored),
        tasks=[_score_task(run, each, kept) for each, kept in zip(tasks, graded, strict=True)],
    )


def _score_task(run: Run, results: Sequence[Result], graded: Sequence[Result]) -> TaskScore:
    n, c = len(graded), sum([result.passed for result in graded])
    task_id = results[0].task_id
    if n < len(results) or run.picked_by_outcome:
        return TaskScore(task_id, n, c, dict.fromkeys(run.ks), None)
    passes = {k: pass_at_k(n, c, k) if k <= n else None for k in run.ks}
    return TaskScore(task_id, n, c, passes, mean([result.score or 0.0 for result in graded]))
