"""Gathers the results from pytest's reports, and notes whatever else went wrong."""

from collections.abc import Iterable

import pytest

from pytest_codeexec.model import Result
from pytest_codeexec.plugin.failure import Failure, junit_room
from pytest_codeexec.plugin.items import RESULT
from pytest_codeexec.plugin.options import junit_path
from pytest_codeexec.plugin.workload import Workload


class Recorder:
    """Keeps each sample's result. It reads reports and never items, so it works under xdist."""

    def __init__(self, config: pytest.Config, workload: Workload) -> None:
        self._workload = workload
        self._has_junit = junit_path(config) is not None
        self._junit_room: int | None = None
        self.selected: set[str] = set()
        self.results: dict[str, Result] = {}
        """By node id."""
        self.problems: list[str] = []
        """Why a gate must fail, beyond what the results and the count of failures show."""
        self.failures_with_result = 0
        self.remote_isolation: set[str] = set()

    def select(self, node_ids: Iterable[str]) -> None:
        """Note the samples that are to run."""
        self.selected.update(self._workload.samples.keys() & node_ids)
        if self._has_junit:
            self._junit_room = junit_room(self.selected)

    def in_input_order(self) -> list[Result]:
        """Return the results so far, in the order of the samples file."""
        return [self.results[key] for key in self._workload.samples if key in self.results]

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        """Note the selected items."""
        self.select(item.nodeid for item in session.items)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        """Take the result off the report, and leave a failure's text in its place."""
        result: Result | None = vars(report).pop(RESULT, None)
        if result is None:
            return
        node_id = report.nodeid
        if report.failed and not result.passed:
            report.longrepr = Failure(result, str(report.longrepr), self._junit_room)  # type: ignore[assignment]
            self.failures_with_result += not hasattr(report, "wasxfail")
        if str(report.outcome) != "rerun":  # From pytest-rerunfailures: a later try counts.
            self._keep(node_id, result)

    def _keep(self, node_id: str, result: Result) -> None:
        """Keep one row for a sample, though `--dist each` grades it on every worker."""
        first = self.results.setdefault(node_id, result)
        if first.exit_code != result.exit_code:
            self.results[node_id] = first if first.exit_code else result
            codes = " and ".join(each.exit_code or "a harness fault" for each in (first, result))
            self.problems.append(f"{self._workload.name(node_id)} was graded twice, with {codes}")

    def pytest_keyboard_interrupt(self) -> None:
        """Make a gate fail."""
        self.problems.append("the run was interrupted")

    def pytest_internalerror(self) -> None:
        """Make a gate fail."""
        self.problems.append("pytest had an internal error")
