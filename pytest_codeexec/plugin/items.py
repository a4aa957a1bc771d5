"""Makes an item of each sample, and a report that carries its result."""

import gc
from collections import deque
from collections.abc import Generator, Iterator
from functools import cached_property
from types import SimpleNamespace
from typing import Any, cast

import pluggy
import pytest

from pytest_codeexec.engine import Engine
from pytest_codeexec.model import Result, Sample
from pytest_codeexec.plugin import UNGRADED
from pytest_codeexec.plugin.workload import Workload
from pytest_codeexec.reports.failure import headline

FAILED = ("assertion_fail", "timeout")
"""The exit codes that pytest and JUnit call failures. The rest, but for `pass`, are errors."""
RESULT = "codeexec"
"""The attribute of a report that carries the result to the recorder."""
SAMPLE_KEYWORD = "\N{GREEK SMALL LETTER KOPPA}"
"""Tells samples from ordinary tests in -k, and is part of no word that a user would look for."""

# What these do around each test serves Python code that runs in pytest's own process. For a
# sample it would be most of pytest's time.
IN_PROCESS_PLUGINS = (
    "assertion",
    "capturemanager",
    "logging-plugin",
    "threadexception",
    "tmpdir",
    "unittest",
    "unraisableexception",
)


def put_result(report: pytest.TestReport, result: Result) -> None:
    """Attach the result to the report, and give the report its outcome."""
    setattr(report, RESULT, result)
    if not result.passed:
        report.outcome, report.longrepr = "failed", headline(result)
        if result.exit_code not in FAILED:
            report.when = "setup"  # pytest and JUnit know no error in the call itself.


class Feed:
    """Hands out results, while the engine works ahead on the samples that are expected next."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._expected: deque[Sample] = deque()
        self._waiting: set[int] = set()
        self._early: dict[int, Result] = {}
        self._results: Generator[Result] | None = None

    def expect(self, samples: list[Sample]) -> None:
        """Name the samples that will be asked for, in their likely order."""
        self._expected = deque(samples)
        self._waiting = set(map(id, samples))

    def take(self, sample: Sample) -> Result:
        """Wait for this sample's result."""
        if id(sample) not in self._waiting:  # A rerun, or an xdist worker.
            return self._engine.grade(sample)
        self._waiting.remove(id(sample))
        try:
            while id(sample) not in self._early:  # More than once if a plugin skips or reorders.
                self._results = self._results or self._engine.grade_all(list(self._expected))
                result = next(self._results)
                self._early[id(self._expected.popleft())] = result
        except BaseException:
            # pytest-timeout raises in the generator and so ends it. The rest get a new one.
            self.close()
            self._expected = deque(each for each in self._expected if id(each) in self._waiting)
            raise
        return self._early.pop(id(sample))

    def close(self) -> None:
        """Stop working ahead."""
        results, self._results = self._results, None
        if results:
            results.close()


class SamplesFile(pytest.File):
    """The collector of all the samples."""

    def __init__(self, *, workload: Workload, feed: Feed, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.workload = workload
        self.feed = feed
        self.add_marker("codeexec")
        self.extra_keyword_matches.add(SAMPLE_KEYWORD)

    @cached_property
    def sample_hooks(self) -> pluggy.HookRelay:
        """The hooks that a test at this path would get, less those that a sample has no use for."""
        manager = self.config.pluginmanager
        unused = set(map(manager.get_plugin, IN_PROCESS_PLUGINS))
        if hasattr(self.config, "workerinput"):
            unused.add(manager.get_plugin("terminalreporter"))  # Nobody sees a worker's terminal.
        usual = self.ihook
        callers = {name: getattr(usual, name) for name in vars(manager.hook)}
        for name, caller in callers.items():
            if name.startswith("pytest_runtest_"):
                used = {each.plugin for each in caller.get_hookimpls()} - unused
                callers[name] = manager.subset_hook_caller(name, manager.get_plugins() - used)
        return cast(pluggy.HookRelay, SimpleNamespace(**callers))

    def collect(self) -> Iterator[pytest.Item]:
        """Make an item of each sample that the command line asks for."""
        for node_id, sample in self.workload.named.items():
            # Without an explicit id, --lf would not know a name with brackets again.
            name = self.workload.name(node_id)
            yield SampleItem.from_parent(self, name=name, nodeid=node_id, sample=sample)


class SampleItem(pytest.Item):
    """One sample as a test."""

    parent: SamplesFile
    result: Result | None = None

    def __init__(self, *, sample: Sample, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.sample = sample

    @property
    def ihook(self) -> pluggy.HookRelay:
        """The hooks that pytest calls for this item."""
        return self.parent.sample_hooks

    def runtest(self) -> None:
        """Fetch the result. A wrong sample raises nothing, for speed: its report fails instead."""
        self.result = self.parent.feed.take(self.sample)
        if not self.result.passed and self.get_closest_marker("xfail"):
            pytest.fail(headline(self.result), pytrace=False)  # xfail looks for an exception.

    def reportinfo(self) -> tuple[str, int, str]:
        """Point at the sample's line in its file."""
        return str(self.path), max(self.sample.line - 1, 0), self.name

    @cached_property
    def location(self) -> tuple[str, int, str]:
        """The same with a relative path, which pytest would work out anew for each item."""
        return self.parent.workload.file_id, *self.reportinfo()[1:]


class Items:
    """Collects and reports the samples, in each process that runs them."""

    def __init__(self, config: pytest.Config, workload: Workload) -> None:
        self._workload = workload
        self._feed = Feed(workload.engine)
        config.add_cleanup(self._feed.close)

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        """Add the samples to what the session collects."""
        report = yield
        if isinstance(collector, pytest.Session):
            workload = self._workload
            file = SamplesFile.from_parent(
                collector,
                path=workload.path,
                nodeid=workload.file_id,
                workload=workload,
                feed=self._feed,
            )
            report.result.append(file)
        return report

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> None:
        """Tell the feed which samples are selected."""
        if not hasattr(session.config, "workerinput"):  # xdist owns the parallelism.
            self._feed.expect([it.sample for it in session.items if isinstance(it, SampleItem)])

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        """Spare pytest its search of every object for what tests leaked. Samples leak none."""
        if not session.config.args:
            gc.freeze()

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> pytest.TestReport | None:
        """Report a sample's result, or a harness fault if anything raised."""
        if not isinstance(item, SampleItem):
            return None
        report = pytest.TestReport.from_item_and_call(item, call)
        result, item.result = item.result, None
        if result:
            report.duration = result.duration_s  # Not how long pytest waited for it.
            marker = f"codeexec_{result.exit_code}" if result.exit_code else UNGRADED
            report.keywords = {**report.keywords, marker: 1}
            put_result(report, result)
        elif call.excinfo and report.failed and call.when != "teardown":
            fault = self._workload.engine.harness_fault(item.sample, call.excinfo.exconly())
            put_result(report, fault)
        return report
