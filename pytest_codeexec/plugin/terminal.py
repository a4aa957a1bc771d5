"""What a run prints before its summary: the header, progress, and a few of many failures."""

import copy
import time
from collections import Counter
from collections.abc import Generator, Iterator
from contextlib import closing
from typing import Any

import pytest

from pytest_codeexec import terms
from pytest_codeexec.metrics.words import counted
from pytest_codeexec.model import Result
from pytest_codeexec.plugin.failure import Failure
from pytest_codeexec.plugin.workload import Workload

RULES_SHOWN = 3
SECTIONS = 5
LINES = 10
LINES_IF_PICKED = 100


def header_lines(workload: Workload, isolation: str) -> list[str]:
    """Say what is graded, and under which rules and limits."""
    dataset, settings = workload.dataset, workload.options.settings
    tasks = workload.tasks()
    lines = [
        f"samples: {workload.file_id} ({len(dataset.samples):,} for {counted(len(tasks), 'task')})",
        f"tasks: {workload.tasks_source}",
        *dataset.notes,
    ]
    if workload.options.fields:
        lines.append(f"fields: {', '.join(workload.options.fields)}")
    rules = Counter(terms.in_words(task, settings) for task in tasks if task.tests)
    for words, count in rules.most_common(RULES_SHOWN):
        share = f" ({counted(count, 'task')})" if count < len(tasks) else ""
        lines.append(f"rules of {words}{share}")
    if len(rules) > RULES_SHOWN:
        lines.append(f"and {len(rules) - RULES_SHOWN:,} more sets of rules, named in each result")
    lines.append(f"limits: {settings.memory_mb} MB")
    lines.append(f"isolation: {isolation}")
    if workload.cache_problem:
        why = workload.cache_problem
        lines.append(f"verdicts are not stored, since pytest's cache is unusable: {why}")
    return lines


def lacking_lines(workload: Workload) -> list[str]:
    """Name each package or toolchain that the tasks need and the backend does not have."""
    return [
        f"{counted(len(ids), 'task')} cannot run here, such as {ids[0]}: {missing}"
        for missing, ids in workload.engine.lacking(workload.tasks()).items()
    ]


def with_progress(
    config: pytest.Config, doing: str, results: Generator[Result], total: int
) -> Iterator[Result]:
    """Pass the results on, and show how many are done."""
    terminal = config.pluginmanager.get_plugin("terminalreporter")
    with closing(results):
        if terminal is None or config.get_verbosity() < -1:
            yield from results
            return
        live = config.get_terminal_writer().hasmarkup and terminal.isatty
        pause_s = 0.1 if live else 5.0

        def show(done: int) -> float:
            line = f"{doing}: {done:,} of {total:,}"
            if live:
                terminal.rewrite(line, erase=True)
            else:
                terminal.write(f"{line}\n")
            terminal.flush()
            return time.monotonic() + pause_s

        if config.get_terminal_writer().width_of_current_line:
            terminal.write("\n")
        due = show(0)
        for done, result in enumerate(results, 1):
            if done == total or time.monotonic() > due:
                due = show(done)
            yield result
        if live:
            terminal.write("\n")


class ShortFailures:
    """Shows pytest only a few of the samples' failures, since it prints all in quadratic time.

    Its hook prints the long sections, lets other plugins print, and then lists one line each.
    Two wrappers, around and inside it, leave the other plugins all the reports.
    """

    def __init__(self, picked: bool) -> None:
        self._hidden = 0
        self._lines = LINES_IF_PICKED if picked else LINES
        self._all: dict[str, list[Any]] = {}

    @pytest.hookimpl(wrapper=True, specname="pytest_terminal_summary")
    def pytest_around_summary(
        self, terminalreporter: pytest.TerminalReporter, config: pytest.Config
    ) -> Generator[None]:
        """Limit the long sections, and say at the end how many failures were left out."""
        self._all = terminalreporter.stats
        terminalreporter.stats, _ = self._shortened(
            SECTIONS if config.get_verbosity() < 2 else None
        )
        for report in terminalreporter.stats.get("error", []):
            if isinstance(report.longrepr, Failure):
                report.when = "call"  # In a copy. Or the heading would blame the set-up.
        try:
            yield
        finally:
            terminalreporter.stats = self._all
        if self._hidden and terminalreporter.reportchars.strip("w"):
            terminalreporter.write_line(
                f"... and {self._hidden:,} more. -v lists all, -vv shows their code, "
                "-k timeout picks a kind."
            )

    @pytest.hookimpl(wrapper=True, trylast=True, specname="pytest_terminal_summary")
    def pytest_inside_summary(
        self, terminalreporter: pytest.TerminalReporter, config: pytest.Config
    ) -> Generator[None]:
        """Give other plugins all the reports, then limit the list of one line each."""
        terminalreporter.stats = self._all
        yield
        limit = self._lines if config.get_verbosity() < 1 else None
        terminalreporter.stats, self._hidden = self._shortened(limit)

    def _shortened(self, limit: int | None) -> tuple[dict[str, list[Any]], int]:
        """Return the reports with at most `limit` failed samples, and how many are left out."""
        stats = dict(self._all)
        failed = [*stats.get("error", []), *stats.get("failed", [])]
        ours = [report for report in failed if isinstance(report.longrepr, Failure)]
        hidden = set(map(id, _most_telling_first(ours)[limit:])) if limit else set()
        for kind in stats.keys() & {"error", "failed"}:
            stats[kind] = [_as_shown(report) for report in stats[kind] if id(report) not in hidden]
        # For each failure, pytest searches these for output. A sample's have none.
        stats[""] = [report for report in stats.get("", []) if report.sections]
        return stats, len(hidden)


def _most_telling_first(reports: list[Any]) -> list[Any]:
    """Order by harness faults, then one of each exit code in turn, from tasks not shown yet."""
    seen: Counter[object] = Counter()

    def rank(report: Any) -> tuple[bool, int, int]:
        result = report.longrepr.result
        in_task = (result.exit_code, result.task_id)
        turn = (result.exit_code, seen[in_task])
        seen[in_task] += 1
        seen[turn] += 1
        return result.exit_code is not None, turn[1], seen[turn]

    return sorted(reports, key=rank)


def _as_shown(report: Any) -> Any:
    if isinstance(report.longrepr, Failure):
        report = copy.copy(report)
        report.longrepr = Failure(report.longrepr.result, report.longrepr.headline, room=None)
    return report
