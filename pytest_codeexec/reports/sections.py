"""The summary in words and tables, which the terminal, Markdown and HTML each lay out.

Nothing here is escaped: that is up to each of them.
"""

from collections.abc import Collection, Mapping, Sequence
from itertools import islice
from typing import TypeVar

from msgspec import Struct

from pytest_codeexec.metrics.baseline import Comparison
from pytest_codeexec.metrics.figures import FORMAT_SCORES, Figure
from pytest_codeexec.metrics.run import SETTINGS, Run, show_setting
from pytest_codeexec.metrics.summary import Group, Summary
from pytest_codeexec.metrics.words import counted, listed, part_of

T = TypeVar("T")
RULES = 5


class Section(Struct, frozen=True):
    """A table, with notes below it. Either may be empty."""

    title: str
    header: Sequence[str] = ()
    rows: Sequence[Sequence[str]] = ()
    notes: Sequence[str] = ()
    names: Sequence[int] = (0,)
    """The columns that hold names and stand left. The rest hold numbers."""
    links: Sequence[tuple[str, str] | None] = ()
    """For each row, the filter that shows its samples on the page, and the filter's value."""

    def __bool__(self) -> bool:
        return bool(self.rows or self.notes)


def number(value: float | None, metric: str = "") -> str:
    """Write a figure with the digits that its scale deserves."""
    digits = 2 if metric in FORMAT_SCORES else 3
    return "n/a" if value is None else f"{value:.{digits}f}"


def span(figure: Figure, metric: str = "", between: str = " to ") -> str:
    """Write a figure's interval, if it has one."""
    return between.join(number(end, metric) for end in figure.interval or ())


def label(metric: str) -> str:
    """Name a metric for a reader."""
    return "mean score" if metric == "score" else metric


def counts(summary: Summary) -> str:
    """Count the samples of each exit code, and the harness faults if there are any."""
    parts = [f"{count:,} {code}" for code, count in summary.exit_codes.items()]
    if summary.harness_faults:
        parts.append(f"{summary.harness_faults:,} harness fault")
    return ", ".join(parts)


def scope(summary: Summary) -> str:
    """Say what the figures cover, and how many verdicts an earlier run had stored."""
    reused = f", {counted(summary.reused, 'verdict')} reused" if summary.reused else ""
    return _covered(summary) + reused


def verdict(summary: Summary) -> str:
    """Say in one line what failed the gate, or else all that held. Empty without a gate."""
    run, gate = summary.run, summary.gate
    if gate is None:
        return ""
    says = "; ".join(check.says for check in gate.checks if check.holds == gate.holds)
    if not gate.holds:
        return f"Gate FAILED: {says}"
    if run.where or summary.samples < run.samples_total or len(summary.tasks) < run.tasks_total:
        return f"Gate passed on {_covered(summary)}: {says}"
    return f"Gate passed: {says}"


def other_scores(summary: Summary) -> dict[str, dict[str, Figure]]:
    """Return the pass@k that others may have published for the same samples."""
    others = {"base tests": summary.base, "as given": summary.as_given}
    return {name: figures for name, figures in others.items() if figures}


def scores(summary: Summary) -> Section:
    """Show the run's figures, under a title that says what they cover."""
    if summary.flaws:
        lost = f"{', '.join(map(label, summary.figures))} are not available: {summary.flaws[0]}."
        return Section(scope(summary), notes=[lost])
    others = other_scores(summary)
    rows, notes = [], []
    for metric, figure in summary.figures.items():
        beside = [number(each[metric].value) if metric in each else "" for each in others.values()]
        rows.append([label(metric), number(figure.value, metric), span(figure, metric), *beside])
        if figure.why_not:
            notes.append(f"{metric} is not available: {figure.why_not}.")
    own = "value"
    if summary.as_given:
        own = "extracted"
        changed = counted(summary.changed_by_extraction, "sample")
        notes.append(f'Extraction changed {changed}; "as given" scores the untouched text.')
    if summary.base:
        own = "base + plus"
    return Section(scope(summary), ["", own, "95% interval", *others], rows, notes)


def terms(summary: Summary) -> list[str]:
    """Say which rules were in force, and what the scores cannot vouch for."""
    rules, more = _shorten(summary.rules.items(), RULES, "rule set")
    found = [f"Rules of {counted(count, 'task')}: {words}" for words, count in rules] + more
    if len(rules) == 1:
        found = [f"Rules: {rules[0][0]}"]
    if summary.open_tasks is not None:
        why = ", whose tests ran in the sample's process" if summary.open_tasks else ""
        found.append(f"Open tasks: {summary.open_tasks:,} of {len(summary.tasks):,}{why}")
    if summary.run.samples_unknown:
        found.append(f"Left out: {counted(summary.run.samples_unknown, 'sample')} of unknown tasks")
    if len(summary.models) > 1:
        found.append(f"Scored as one: {listed(summary.models)}. Use codeexec table to part them")
    return found


def tasks(summary: Summary, limit: int | None) -> Section:
    """Show each task's figures."""
    shown, notes = _shorten(summary.tasks, limit, "task")
    header = ["task", "n", "c", *(f"pass@{k}" for k in summary.run.ks), "score"]
    rows = [
        [
            task.task_id,
            str(task.n),
            str(task.c),
            *map(number, [*task.pass_at_k.values(), task.score]),
        ]
        for task in shown
    ]
    return Section("Tasks", header, rows, notes)


def findings(summary: Summary, limit: int | None) -> list[Section]:
    """Show what explains the scores, in the sections that have something to say."""
    faults = {detail: counted(count, "sample") for detail, count in summary.fault_details.items()}
    found = [
        _losses(summary),
        _reasons("Broken tasks: the reference solution fails", summary.run.broken, limit, "task"),
        _reasons("Harness faults: not graded", faults, limit, "fault"),
    ]
    if not summary.flaws:
        found.append(_groups("format", summary.formats, FORMAT_SCORES, limit))
        metrics = [name for name in summary.figures if name not in ("syntax_score", "model_score")]
        found += [_groups(field, each, metrics, limit) for field, each in summary.groups.items()]
    return [section for section in found if section]


def against_baseline(summary: Summary, limit: int | None) -> list[Section]:
    """Show what became of each cause since the baseline, then of each task."""
    gate = summary.gate
    if not (gate and gate.comparisons):
        return []
    causes = Section(
        "Where the points went, against the baseline",
        ["cause", "lost before", "lost now", "change"],
        [
            [s.cause, number(s.before), number(s.after), _signed(s.after - s.before)]
            for s in gate.shifts
        ],
        [f"Baseline: {gate.baseline}", *gate.notes],
        links=[("cause", shift.cause) if shift.after else None for shift in gate.shifts],
    )
    return [causes, *(_changes(comparison, limit) for comparison in gate.comparisons)]


def provenance(run: Run) -> Section:
    """Show what it takes to repeat the run."""
    facts = {
        "samples": run.samples_file,
        "tasks": run.tasks_source,
        **{option: show_setting(run, name) for name, option in SETTINGS.items()},
        "protections": run.isolation,
        "graded by": f"pytest-codeexec {run.version}",
        "time": f"{run.duration_s:,.1f} s",
    }
    rows = [[name, value] for name, value in facts.items() if value]
    return Section("This run", ["setting", "value"], rows, names=(0, 1))


def _shorten(items: Collection[T], limit: int | None, noun: str) -> tuple[list[T], list[str]]:
    """The first items, and a note on the rest."""
    shown = list(islice(items, limit))
    rest = len(items) - len(shown)
    return shown, [f"... and {counted(rest, f'more {noun}')}"] if rest else []


def _covered(summary: Summary) -> str:
    samples = part_of(summary.samples, summary.run.samples_total, "sample")
    return f"{samples}, {summary.run.scope(len(summary.tasks))}"


def _signed(change: float) -> str:
    return f"{change:+.3f}" if round(change, 3) else "0.000"


def _changes(comparison: Comparison, limit: int | None) -> Section:
    metric = comparison.metric
    rows, links = [], []
    for way, changes in ("worse", comparison.worse), ("better", comparison.better):
        shown, more = _shorten(changes, limit, "task")
        rows += [[way, c.task_id, number(c.before, metric), number(c.after, metric)] for c in shown]
        rows += [[way, note, "", ""] for note in more]
        links += [("search", change.task_id) for change in shown] + [("change", way) for _ in more]
    title = (
        f"Against the baseline: {metric} on {counted(comparison.tasks, 'task')}, "
        f"{len(comparison.worse):,} worse, {len(comparison.better):,} better"
    )
    header = ["", "task", "before", "after"]
    return Section(title, header, rows, names=(0, 1), links=links)


def _losses(summary: Summary) -> Section:
    rows, notes = [], []
    for loss in summary.losses:
        rows.append(
            [loss.cause, f"{loss.samples:,}", number(None if summary.flaws else loss.points)]
        )
        if modules := [f"{name} ({count:,})" for name, count in loss.modules.items()]:
            notes.append(f"{loss.cause.capitalize()}: {listed(modules, 3)}")
    if summary.advice:
        notes.append(summary.advice)
    header = ["cause", "samples", "pass@1 lost"]
    links = [("cause", loss.cause) for loss in summary.losses]
    return Section("Where the points went", header, rows, notes, links=links)


def _reasons(title: str, reasons: Mapping[str, str], limit: int | None, noun: str) -> Section:
    shown, more = _shorten([f"{what}: {why}" for what, why in reasons.items()], limit, noun)
    return Section(title, notes=shown + more)


def _groups(field: str, groups: list[Group], metrics: Sequence[str], limit: int | None) -> Section:
    shown, notes = _shorten(groups, limit, "group")
    rows = [
        [group.name, f"{group.tasks:,}", *(number(group.figures[m].value, m) for m in metrics)]
        for group in shown
    ]
    return Section(f"By {field}", [field, "tasks", *metrics], rows, notes)
