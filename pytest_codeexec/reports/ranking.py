"""Ranks several runs on the tasks that all of them have."""

from collections.abc import Mapping

from pytest_codeexec.errors import InputError
from pytest_codeexec.metrics.baseline import metrics_of, pair
from pytest_codeexec.metrics.figures import SCALES, figure
from pytest_codeexec.metrics.run import Saved, mismatches
from pytest_codeexec.metrics.statistics import chance_of_drop
from pytest_codeexec.metrics.words import counted
from pytest_codeexec.reports.sections import Section, label, number, span


def rank(runs: Mapping[str, Saved], metric: str | None = None) -> Section:
    """Rank the runs, by default on what a baseline is compared on. Equal figures share a rank."""
    runs = {name: saved.with_ids_of(runs.values()) for name, saved in runs.items()}
    common = set.intersection(*(set(saved.tasks) for saved in runs.values()))
    if not common:
        raise InputError("the reports have no task in common: `codeexec table` shows them all")
    tasks = {name: [saved.tasks[task_id] for task_id in common] for name, saved in runs.items()}
    results = [r for saved in runs.values() for r in saved.results if r.task_id in common]
    metric = metric or metrics_of(results)[0]

    figures = {name: figure(tasks[name], metric, saved.flaws) for name, saved in runs.items()}
    values = {}
    for name, found in figures.items():
        if found.value is None:
            raise InputError(f"{metric} is not available for {name}: {found.why_not}")
        values[name] = round(found.value, 9)
    order = sorted(runs, key=lambda name: -values[name])
    first = runs[order[0]]

    header = ["rank", "report", "samples", metric, "95% interval"]
    rows, notes = [], []
    has_p = metric in SCALES or metric.endswith("@1")  # In pass@2 and up no sample has a score.
    if has_p:
        header.append("p")
        notes.append("p: how often noise alone leaves a run this far behind the first.")
    for name in order:
        place = 1 + sum(value > values[name] for value in values.values())
        samples = f"{sum(map(len, tasks[name])):,}"
        row = [str(place), name, samples, number(values[name], metric), span(figures[name], metric)]
        if has_p:
            pairs = list(pair(first, runs[name], common, metric).values())
            row.append(f"{chance_of_drop(pairs):.2g}" if place > 1 else "")
        rows.append(row)
        notes += [f"{name} {how}." for how in mismatches(runs[name], first)]
    title = f"Ranked by {label(metric)} on {counted(len(common), 'task')} in common"
    return Section(title, header, rows, notes, names=(1,))
