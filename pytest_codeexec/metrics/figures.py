"""The figures that score a set of tasks. Each task weighs the same, however many samples it has."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from operator import attrgetter

from msgspec import Struct

from pytest_codeexec.metrics.estimator import pass_at_k
from pytest_codeexec.metrics.statistics import interval, mean
from pytest_codeexec.metrics.words import part_of
from pytest_codeexec.model import Result

FORMAT_SCORES = ("syntax_score", "model_score", "final_score")
SCALES = {"score": 1} | dict.fromkeys(FORMAT_SCORES, 10)
"""The top of each mean score's scale, by the name that a result and a gate give it."""
BASE, AS_GIVEN = "base_", "as_given_"
"""In front of `pass@K`, they ask for the base tests alone and for the untouched text."""
_PASSES: dict[str, Callable[[Result], bool]] = {
    "pass": attrgetter("passed"),
    f"{BASE}pass": lambda r: r.passed or bool(r.passed_base),
    f"{AS_GIVEN}pass": lambda r: r.passed if r.passed_as_given is None else r.passed_as_given,
}

Tasks = Collection[Sequence[Result]]
"""The results of each task."""


class Figure(Struct, frozen=True, omit_defaults=True):
    """A mean over tasks with its 95% interval, or why there is none."""

    value: float | None
    interval: tuple[float, float] | None = None
    why_not: str = ""


def figure(tasks: Tasks, metric: str, flaws: Sequence[str] = ()) -> Figure:
    """Work out a kind of `pass@K`, or one of `SCALES`. A run with flaws has no figure."""
    if flaws:
        return Figure(None, why_not=flaws[0])
    if metric in SCALES:
        return _mean_figure(tasks, metric)
    if metric.startswith(BASE) and not has_base(tasks):
        return Figure(None, why_not="no task has base tests")
    kind, _, number = metric.partition("@")
    k = int(number)
    short = [len(results) for results in tasks if len(results) < k]
    if short:
        found = f"as few as {min(short):,} in {part_of(len(short), len(tasks), 'task')}"
        return Figure(None, why_not=f"it needs {k:,} samples a task, and there are {found}")
    values = [pass_at_k(len(results), sum(map(_PASSES[kind], results)), k) for results in tasks]
    return Figure(mean(values), interval(values))


def sample_scores(results: Iterable[Result], metric: str) -> list[float]:
    """List the samples' own scores on a metric, leaving out those that have none."""
    score = _PASSES.get(metric.removesuffix("@1")) or attrgetter(metric)
    return [each for each in map(score, results) if each is not None]


def has_base(tasks: Tasks) -> bool:
    """Whether any task has base tests apart from its plus tests."""
    return any(result.passed_base is not None for results in tasks for result in results)


def group_tasks(tasks: Tasks, field: str) -> dict[str, Tasks]:
    """Group the tasks by the value of a label, in the values' order."""
    groups = defaultdict(list)
    for results in tasks:
        groups[results[0].labels.get(field) or "(none)"].append(results)
    return dict(sorted(groups.items()))


def _mean_figure(tasks: Tasks, metric: str) -> Figure:
    if metric in FORMAT_SCORES:
        tasks = [results for results in tasks if results[0].format]
        if not tasks:
            return Figure(None, why_not="no task has a format")
    scores = [sample_scores(results, metric) for results in tasks]
    values = [mean(each) for each in scores if each]
    scored, samples = sum(map(len, scores)), sum(map(len, tasks))
    if not scored:
        return Figure(None, why_not="no sample has a model score")
    if scored < samples:
        some = part_of(scored, samples, "sample")
        return Figure(None, why_not=f"only {some} have a model score ({mean(values):.2f} on those)")
    return Figure(mean(values), interval(values, SCALES[metric]))
