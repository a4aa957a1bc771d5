"""Sets up a run in the process that the user started, before any sample does."""

from collections.abc import Generator, Iterable
from functools import cached_property

import pytest

from pytest_codeexec import reports
from pytest_codeexec.engine import new_run_id
from pytest_codeexec.errors import HarnessFault, InputError
from pytest_codeexec.metrics.summary import check_group_by
from pytest_codeexec.model import Result, Verdict
from pytest_codeexec.plugin.conclusion import Conclusion
from pytest_codeexec.plugin.items import Items
from pytest_codeexec.plugin.options import check_command_line, junit_path, read_options, runs_tests
from pytest_codeexec.plugin.recorder import Recorder
from pytest_codeexec.plugin.selection import Selection
from pytest_codeexec.plugin.signals import Signals
from pytest_codeexec.plugin.terminal import (
    ShortFailures,
    header_lines,
    lacking_lines,
    with_progress,
)
from pytest_codeexec.plugin.workload import Workload
from pytest_codeexec.reports import saved
from pytest_codeexec.reports.text import safe


class Controller:
    """The plugin of a run with samples. It registers the parts that the run needs."""

    @pytest.hookimpl(wrapper=True)
    def pytest_sessionstart(self, session: pytest.Session) -> Generator[None]:
        """Check the input and register the other parts."""
        try:  # After an error here pytest writes no JUnit file, which might be one of the inputs.
            self._set_up(session)
            lacking = lacking_lines(self._workload) if self._grades else []
        except (InputError, HarnessFault) as error:
            raise pytest.UsageError(safe(str(error))) from None
        yield
        # Apart from the header, which -q hides.
        if terminal := session.config.pluginmanager.get_plugin("terminalreporter"):
            for line in lacking:
                terminal.write_line(safe(line), yellow=True)

    def _set_up(self, session: pytest.Session) -> None:
        self._config = config = session.config
        check_command_line(config)
        options = read_options(config)
        baseline = saved.load(options.baseline) if options.baseline else None
        self._workload = workload = Workload(config, options, run_id=new_run_id())
        labels = (sample.task.labels for sample in workload.dataset.samples)
        check_group_by(options.group_by, labels, "--codeexec-group-by")
        _check_destinations(config, workload)
        self._selection = Selection(config, workload)
        self._grades = runs_tests(config)
        self._isolation = (self._grades and workload.isolation()) or "no sample is run"

        recorder = Recorder(config, workload)
        plugins: dict[str, object] = {}
        if config.pluginmanager.has_plugin("dsession"):
            from pytest_codeexec.plugin.distributed import Dispatcher

            plugins["workers"] = Dispatcher(config, workload, recorder, lambda: self._exit_codes)
        else:
            plugins["items"] = Items(config, workload)
            if self._selection.by_outcome:
                plugins["selection"] = self._selection
        if self._grades:
            plugins["recorder"] = recorder
            plugins["conclusion"] = Conclusion(
                workload, recorder, baseline, self._isolation, self._selection
            )
            plugins["failures"] = ShortFailures(picked=bool(self._selection.by_outcome))
            plugins["signals"] = Signals(session)
        for name, plugin in plugins.items():
            config.pluginmanager.register(plugin, f"codeexec-{name}")

    def pytest_report_header(self) -> list[str]:
        """Add our lines to the header."""
        return [safe(line) for line in header_lines(self._workload, self._isolation)]

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection(self) -> None:
        """Grade the samples that are selected by exit code."""
        self._selection.exit_codes = self._exit_codes

    def pytest_report_collectionfinish(self, items: list[pytest.Item]) -> list[str]:
        """Warn that a listing by exit code includes samples with no verdict yet."""
        listed = {item.nodeid for item in items} & self._workload.samples.keys()
        if self._grades or not self._selection.by_outcome or listed <= self._exit_codes.keys():
            return []
        unknown = len(listed - self._exit_codes.keys())
        return [f"{unknown:,} of these samples are not graded yet, so they may or may not match"]

    @cached_property
    def _exit_codes(self) -> dict[str, str]:
        """The exit codes, by node id, without which -k or -m cannot decide."""
        if not self._selection.by_outcome:
            return {}
        samples, engine = self._selection.candidates(), self._workload.engine
        results: Iterable[Result | Verdict | None]
        if self._grades:
            doing = "grading to select by exit code"
            results = with_progress(
                self._config, doing, engine.grade_all(samples.values()), len(samples)
            )
        else:
            results = map(engine.stored, samples.values())
        graded = zip(samples, results, strict=True)
        return {key: result.exit_code for key, result in graded if result and result.exit_code}


def _check_destinations(config: pytest.Config, workload: Workload) -> None:
    options = workload.options
    inputs = [*workload.dataset.files, *filter(None, [options.baseline])]
    reports.check_destinations(options.reports, inputs)
    if junit := junit_path(config):
        for path in [*inputs, *options.reports]:
            both_exist = junit.exists() and path.exists()
            if junit.samefile(path) if both_exist else junit.resolve() == path.resolve():
                raise InputError(f"--junitxml would overwrite {path}")
