"""Ends a run: the summary, the gates, the reports and the exit status."""

import time
from collections.abc import Generator, Mapping

import pytest

from pytest_codeexec import reports
from pytest_codeexec.errors import InputError
from pytest_codeexec.metrics.gates import judge_gates
from pytest_codeexec.metrics.run import Run, Saved
from pytest_codeexec.metrics.summary import Summary, summarize
from pytest_codeexec.metrics.words import counted
from pytest_codeexec.model import Result, Task
from pytest_codeexec.plugin.recorder import Recorder
from pytest_codeexec.plugin.selection import Selection
from pytest_codeexec.plugin.terminal import with_progress
from pytest_codeexec.plugin.workload import Workload
from pytest_codeexec.reports import junit
from pytest_codeexec.reports.terminal import summary_lines
from pytest_codeexec.reports.text import safe

Status = pytest.ExitCode


class Conclusion:
    """Turns the recorder's results into the run's summary and status."""

    def __init__(
        self,
        workload: Workload,
        recorder: Recorder,
        baseline: Saved | None,
        isolation: str,
        selection: Selection,
    ) -> None:
        self._workload = workload
        self._recorder = recorder
        self._baseline = baseline
        self._isolation = isolation
        self._selection = selection
        self._started = time.monotonic()
        self._broken: dict[str, str] = {}
        self._notes: list[str] = []
        self._summary: Summary | None = None

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, object, object]:
        """Try the references of unsolved tasks here, where Ctrl-C still leads to reports."""
        outcome = yield
        tasks = [] if self._picked_by_outcome(session.config) else self._unsolved()
        if tasks:
            doing = "trying the references of unsolved tasks"
            results = self._workload.engine.grade_references(tasks)
            for result in with_progress(session.config, doing, results, len(tasks)):
                if result.exit_code and not result.passed:
                    self._broken[result.task_id] = f"{result.exit_code}: {result.detail}"
        return outcome

    def _unsolved(self) -> list[Task]:
        """List the tasks with a reference and wrong samples only. Their tests may be at fault."""
        results = self._recorder.in_input_order()
        unsolved = {result.task_id for result in results if result.exit_code}
        unsolved -= {result.task_id for result in results if result.passed}
        tasks = self._workload.tasks()
        return [task for task in tasks if task.id in unsolved and task.reference and task.tests]

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        """Judge the gates, write the reports and set the exit status."""
        if session.exitstatus == Status.USAGE_ERROR:
            return
        results = self._recorder.in_input_order()
        summary = summarize(self._describe_run(session.config), results)
        problems = self._problems(session)
        self._summary = self._judge(summary, results, problems)
        if unwritten := self._write_reports(self._summary, results):
            problems += unwritten
            self._summary = self._judge(summary, results, problems)
            self._write_reports(self._summary, results)  # The others must not say "passed".
        _add_junit_properties(session.config, self._summary)

        gate = self._summary.gate
        is_flawed = problems or any(result.exit_code is None for result in results)
        if gate:
            if gate.holds and session.exitstatus == Status.TESTS_FAILED:
                session.exitstatus = Status.OK
            elif not gate.holds and session.exitstatus in (Status.OK, Status.NO_TESTS_COLLECTED):
                session.exitstatus = Status.TESTS_FAILED
        elif is_flawed and session.exitstatus == Status.OK:
            session.exitstatus = Status.TESTS_FAILED
            self._notes += [problem for problem in problems if problem not in self._notes]

    def _picked_by_outcome(self, config: pytest.Config) -> str | None:
        """Name the option by which outcomes decided which samples ran, if any."""
        graded = len(self._recorder.results)
        if graded == len(self._workload.named):
            return None
        if self._selection.by_outcome:
            return self._selection.by_outcome
        for flag, name in (("--lf", "lf"), ("--stepwise", "stepwise")):
            if config.getoption(name, False):
                return flag
        if graded < len(self._recorder.selected):
            if maxfail := config.getoption("maxfail"):
                return "-x" if maxfail == 1 else f"--maxfail={maxfail}"
            if config.getoption("failedfirst", False):
                return "--ff"
        return None

    def _describe_run(self, config: pytest.Config) -> Run:
        options, dataset = self._workload.options, self._workload.dataset
        return Run(
            ks=options.ks,
            settings=options.settings,
            samples_file=self._workload.file_id,
            tasks_source=self._workload.tasks_source,
            tasks_total=len(dataset.task_ids),
            samples_total=len(dataset.samples),
            samples_selected=len(self._recorder.selected),
            picked_by_outcome=self._picked_by_outcome(config),
            isolation="; ".join(sorted({self._isolation, *self._recorder.remote_isolation})),
            broken=self._broken,
            unsampled=self._unsampled(),
            where=options.where,
            samples_unknown=dataset.left_out,
            group_by=options.group_by,
            duration_s=time.monotonic() - self._started,
        )

    def _unsampled(self) -> dict[str, Mapping[str, str]]:
        """Return the labels of the tasks that have no sample and were not deselected."""
        unsampled = self._workload.dataset.unsampled
        return {key: unsampled[key] for key in unsampled if self._selection.keeps_task(key)}

    def _problems(self, session: pytest.Session) -> list[str]:
        problems = list(self._recorder.problems)
        # The count includes errors of collection, and what a plugin such as pytest-cov adds.
        others = session.testsfailed - self._recorder.failures_with_result
        if others > 0:
            problems.append(f"{counted(others, 'failure')} outside the samples")
        if stopped := session.shouldfail or session.shouldstop:
            problems.append(f"pytest stopped early ({stopped})")
        if session.exitstatus == Status.TESTS_FAILED and not session.testsfailed and not problems:
            problems.append("another plugin failed the run")
        return problems

    def _judge(self, summary: Summary, results: list[Result], problems: list[str]) -> Summary:
        options = self._workload.options
        return judge_gates(
            summary, results, options.thresholds, self._baseline, problems, partial=options.partial
        )

    def _write_reports(self, summary: Summary, results: list[Result]) -> list[str]:
        self._notes, unwritten = [], []
        for path in self._workload.options.reports:
            try:
                reports.write(path, summary, results)
                self._notes.append(f"report: {path}")
            except InputError as error:
                unwritten.append(str(error))
        self._notes += unwritten
        return unwritten

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_terminal_summary(
        self, terminalreporter: pytest.TerminalReporter, config: pytest.Config
    ) -> Generator[None]:
        """Print the summary, after all that pytest prints."""
        yield
        if self._summary is None:
            return
        for note in self._notes:
            terminalreporter.write_line(safe(note))
        terminalreporter.write_sep("=", "codeexec summary", bold=True)
        width = config.get_terminal_writer().fullwidth
        for text, markup in summary_lines(self._summary, width, config.get_verbosity() > 0):
            terminalreporter.write_line(text, **markup)


def _add_junit_properties(config: pytest.Config, summary: Summary) -> None:
    """Do what the fixture `record_testsuite_property` does, since samples have no fixtures."""
    for plugin in config.pluginmanager.get_plugins():
        if hasattr(plugin, "add_global_property"):
            for name, value in junit.properties(summary).items():
                plugin.add_global_property(name, value)
