"""Sets runs side by side: a row for each model and a column for each benchmark."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain, count, permutations
from os.path import abspath
from pathlib import Path

from msgspec import Struct

from pytest_codeexec.errors import InputError
from pytest_codeexec.metrics.figures import BASE, Figure, Tasks, figure, group_tasks, has_base
from pytest_codeexec.metrics.run import SETTINGS, Saved, mismatches, show_setting
from pytest_codeexec.metrics.statistics import mean
from pytest_codeexec.model import Result


class Cell(Struct, frozen=True):
    """One model's figure in one column."""

    figure: Figure
    comparable: bool
    """Whether it stands on the same tasks and terms as the rest of its column."""
    report: str = ""
    tasks: int = 0


class Table(Struct, frozen=True):
    """Models by benchmarks, in the order of their reports."""

    metric: str
    models: list[str]
    columns: dict[str, dict[str, Cell]]
    """The cells by column and model. A model with no report on a benchmark has no cell there."""
    notes: list[str]


class _Entry:
    """One model's results in one report."""

    def __init__(self, model: str, report: Saved, results: Sequence[Result]) -> None:
        self.model = self.row = model
        self.folder = _folder(report)
        self.run, self.flaws = report.run, report.flaws
        self.saved = Saved(report.run, results, report.name)
        self.digests = frozenset((result.task_id, result.task_digest) for result in results)
        self.terms = self.digests, self.run.version, *(show_setting(self.run, n) for n in SETTINGS)

    def shared_tasks(self, other: "_Entry") -> int:
        """Count by digest, as HumanEval+ has HumanEval's ids. Across releases digests differ."""
        if self.run.version != other.run.version and self.run.benchmark == other.run.benchmark:
            return len(self.saved.tasks.keys() & other.saved.tasks.keys())
        return len(self.digests & other.digests)

    def is_namesake(self, other: "_Entry") -> bool:
        """Whether the other is a second model of this name, as checkpoints may be."""
        if self.model != other.model or self.folder == other.folder:
            return False
        is_alike = (self.run.benchmark, self.run.where) == (other.run.benchmark, other.run.where)
        return self.digests == other.digests or (is_alike and self.shared_tasks(other) > 0)


def tabulate(reports: Sequence[Saved], metric: str, group_by: Sequence[str] = ()) -> Table:
    """Make the table. Raises InputError if two reports are for one cell."""
    entries = []
    for report in reports:
        alike = (other for other in reports if other.run.benchmark == report.run.benchmark)
        entries += _entries(report.with_ids_of(alike))
    namesakes = {one.model for one, other in permutations(entries, 2) if one.is_namesake(other)}
    for entry in entries:
        if entry.model in namesakes and entry.model != entry.folder:
            entry.row = f"{entry.model} ({entry.folder})"
    models = list(dict.fromkeys(entry.row for entry in entries))

    columns: dict[str, dict[str, Cell]] = defaultdict(dict)
    notes = []
    benchmarks = _benchmarks(entries)
    for name, benchmark in benchmarks.items():
        usual = benchmark[0].saved
        notes.append(f"{name}: {usual.run.scope(len(usual.tasks))}.")
        for entry in benchmark:
            how = "; it ".join(mismatches(entry.saved, usual))
            if how:
                notes.append(f"! {entry.row} on {name} is not comparable: it {how}.")
            for suffix, tasks, wanted in _parts(entry.saved, metric, group_by):
                found = figure(tasks, wanted, entry.flaws)
                cell = Cell(found, not how, entry.saved.name, len(tasks))
                columns[name + suffix][entry.row] = cell
            if why_not := columns[name][entry.row].figure.why_not:
                notes.append(f"{entry.row} on {name} is not available: {why_not}.")
    if len(benchmarks) > 1:
        wholes = [columns[name] for name in benchmarks]
        columns["mean"] = {model: _mean(model, wholes) for model in models}
    return Table(metric, models, dict(columns), notes)


def _entries(report: Saved) -> list[_Entry]:
    """Split a report by model."""
    named = {result.model for result in report.results if result.model}
    default = named.pop() if len(named) == 1 else _folder(report)
    by_model = defaultdict(list)
    for result in report.results:
        by_model[result.model or default].append(result)
    return [_Entry(model, report, results) for model, results in by_model.items()]


def _folder(report: Saved) -> str:
    return Path(abspath(report.name)).parent.name


def _benchmarks(entries: Sequence[_Entry]) -> dict[str, list[_Entry]]:
    """Group the entries by benchmark. The first of each has the terms that most have."""
    votes = Counter(entry.terms for entry in entries)
    groups: list[list[_Entry]] = []
    for entry in sorted(entries, key=lambda entry: (-votes[entry.terms], -len(entry.digests))):
        free = [each for each in groups if _has_room(each, entry) and entry.shared_tasks(each[0])]
        if free:
            max(free, key=lambda group: entry.shared_tasks(group[0])).append(entry)
        else:
            groups.append([entry])

    named: dict[str, list[_Entry]] = {}
    for group in sorted(groups, key=lambda group: min(map(entries.index, group))):
        name = group[0].run.benchmark
        names = chain([name], (f"{name} ({number})" for number in count(2)))
        named[next(each for each in names if each not in ("mean", *named))] = group
    return named


def _has_room(group: Sequence[_Entry], entry: _Entry) -> bool:
    """Whether the entry's row has no cell in the group yet."""
    other = next((other for other in group if other.row == entry.row), None)
    if other and other.digests == entry.digests:
        raise InputError(
            f"{other.saved.name} and {entry.saved.name} both score {entry.row} on the same "
            "tasks. Give each model a folder, or join them with `codeexec merge`"
        )
    return other is None


def _parts(saved: Saved, metric: str, group_by: Sequence[str]) -> Iterator[tuple[str, Tasks, str]]:
    """Yield the end of the title, the tasks and the metric of each column of a benchmark."""
    tasks = saved.tasks.values()
    yield "", tasks, metric
    if metric.startswith("pass@") and has_base(tasks):
        yield " base", tasks, BASE + metric
    for field in group_by:
        if any(field in labels for labels in saved.labels.values()):
            for value, some in group_tasks(tasks, field).items():
                yield f" {field}={value}", some, metric


def _mean(model: str, columns: Sequence[dict[str, Cell]]) -> Cell:
    """The mean over benchmarks. It has no interval, since they may share tasks."""
    cells = [column[model] for column in columns if model in column]
    values = [cell.figure.value for cell in cells if cell.figure.value is not None]
    if len(values) < len(columns):
        return Cell(Figure(None, why_not="it needs a figure on every benchmark"), True)
    comparable = all(cell.comparable for cell in cells)
    return Cell(Figure(mean(values)), comparable, tasks=sum(cell.tasks for cell in cells))
