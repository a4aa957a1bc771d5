"""Runs a pytest file with the interpreter's own pytest."""

import inspect
import os
from collections.abc import Generator
from typing import Any

import pytest

from .suites import Scorer
from .testbed import Testbed

PLACEHOLDER = "test_task.py"
# What grading has no use for. Each takes time to set up.
UNUSED_PLUGINS = ("cacheprovider", "terminal", "faulthandler", "junitxml", "doctest", "stepwise")
ARGUMENTS = [
    *("-c", os.devnull, "--rootdir=.", "--noconftest", "--assert=plain", "--capture=no"),
    "--confcutdir=.",  # Or pytest would list the folders above ours, which Landlock refuses.
    *(f"-pno:{name}" for name in UNUSED_PLUGINS),
    PLACEHOLDER,
]


class _Plugin:
    def __init__(self, scorer: Scorer) -> None:
        self.collection_error: BaseException | None = None
        self._scorer = scorer

    def pytest_pycollect_makemodule(self, module_path: Any, parent: Any) -> pytest.Module:
        """Collect the module that the tests have already run in."""
        node = pytest.Module.from_parent(parent, path=module_path)
        node.obj = self._scorer.testbed.module
        # pytest reads these only off a module that it has imported itself.
        marks = getattr(node.obj, "pytestmark", [])
        for mark in marks if isinstance(marks, list) else [marks]:
            node.add_marker(mark)
        os.remove(PLACEHOLDER)
        return node

    @pytest.hookimpl(tryfirst=True)
    def pytest_pycollect_makeitem(self, obj: object) -> list[Any] | None:
        """Leave out the sample's functions and classes, whatever their names."""
        return [] if id(obj) in self._scorer.testbed.not_the_tests else None

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if not report.failed:
            return
        said = str(report.longrepr)[-300:]
        if not report.nodeid.startswith(PLACEHOLDER):
            self._scorer.testbed.channel.leave("fault", f"pytest cannot reach the tests: {said}")
        self.collection_error = RuntimeError(said)

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self._scorer.expect(len(session.items))

    @pytest.hookimpl(tryfirst=True)
    def pytest_pyfunc_call(self, pyfuncitem: pytest.Function) -> None:
        """Run an async test, which pytest leaves to plugins."""
        test = pyfuncitem.obj
        if inspect.iscoroutinefunction(test):
            import asyncio

            pyfuncitem.obj = lambda **fixtures: asyncio.run(test(**fixtures))

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Function) -> Generator[None, Any, None]:
        """Score a test once its setup, call and teardown are over."""
        self._error: BaseException | None = None
        self._outcome = ""
        yield
        if self._outcome == "skip":
            self._scorer.skip(item.name, self._error)
        elif self._outcome:
            self._scorer.score(item.name, self._error)
        else:
            self._scorer.fail(f"{item.name}: did not run")

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Function, call: pytest.CallInfo[None]
    ) -> Generator[None, Any, None]:
        """Note how one phase of a test went."""
        raised = call.excinfo  # pytest replaces unittest's skips with its own.
        report = (yield).get_result()
        raised = raised or call.excinfo
        error = raised.value if raised else None
        if isinstance(error, pytest.FixtureLookupError) and _asks_for(item, error.argname):
            what = f"the tests ask for no known fixture '{error.argname}'"
            self._scorer.testbed.channel.leave("fault", what)
        if self._outcome == "failed":
            return
        is_expected = hasattr(report, "wasxfail") and not isinstance(error, pytest.xfail.Exception)
        if report.failed:
            self._outcome, self._error = "failed", error or AssertionError(str(report.longrepr))
        elif report.skipped and not is_expected:
            self._outcome, self._error = "skip", error
        elif call.when == "call" or is_expected:
            self._outcome = self._outcome or "ended"


def _asks_for(test: pytest.Function, fixture: str | None) -> bool:
    return fixture in inspect.signature(test.function).parameters


def run_pytest(testbed: Testbed) -> None:
    """Run the file. Its tests run where it calls `pytest.main`, or else after its end."""
    scorer = Scorer(testbed)
    real_main = pytest.main

    def run_once(*_arguments: object, **_keywords: object) -> int:
        pytest.main = lambda *_, **__: int(scorer.has_failure)
        plugin = _Plugin(scorer)
        open(PLACEHOLDER, "w").close()
        if (
            real_main(ARGUMENTS, plugins=[plugin]) == pytest.ExitCode.USAGE_ERROR
            and not plugin.collection_error
        ):
            testbed.channel.leave("fault", f"pytest {pytest.__version__} refuses our options")
        scorer.settle_rest(plugin.collection_error)
        return int(scorer.has_failure)

    os.environ.pop("PYTEST_ADDOPTS", None)
    os.environ.pop("PYTEST_PLUGINS", None)
    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    pytest.main = run_once
    scorer.run_file()
    pytest.main()
    scorer.finish()
