"""Both ends of xdist: what the controller tells its workers, and what a worker does with it."""

from collections.abc import Callable, Generator, Sequence
from contextlib import suppress
from typing import Any

import msgspec
import pytest
from msgspec import Struct
from msgspec.structs import replace

from pytest_codeexec.backends.local import LocalBackend
from pytest_codeexec.errors import HarnessFault, InputError
from pytest_codeexec.model import Result, Settings
from pytest_codeexec.plugin import xdist_patches
from pytest_codeexec.plugin.items import RESULT, Items, put_result
from pytest_codeexec.plugin.options import FLAGS, read_options
from pytest_codeexec.plugin.recorder import Recorder
from pytest_codeexec.plugin.selection import Selection
from pytest_codeexec.plugin.workload import Workload
from pytest_codeexec.reports.text import safe

BRIEFING = "codeexec"
REFUSAL = "codeexec_refusal"
ISOLATION = "codeexec_isolation"
INSTALLED = "codeexec_installed"

_decode_result = msgspec.json.Decoder(Result).decode


class Briefing(Struct):
    """What the controller tells a worker, which may read another ini file and other samples."""

    run_id: str
    file_id: str
    settings: Settings
    content_digest: str
    exit_codes: dict[str, str]
    fingerprint: str | None
    """Of the plugin's code and the user's hooks, in a run whose workers may have other copies."""
    use_cache: bool


class Dispatcher:
    """Briefs the workers and hears from them. Registered in the controller."""

    def __init__(
        self,
        config: pytest.Config,
        workload: Workload,
        recorder: Recorder,
        exit_codes: Callable[[], dict[str, str]],
    ) -> None:
        self._config = config
        self._workload = workload
        self._recorder = recorder
        self._exit_codes = exit_codes
        self._content_digest = workload.content_digest()
        self._lost_one = False
        self._fingerprint: str | None = None
        self._installed: dict[str, tuple[str, str]] = {}
        """For each language, the first worker to end and a digest of what it has."""

    @pytest.hookimpl(tryfirst=True)
    def pytest_xdist_setupnodes(self, specs: Sequence[Any]) -> None:
        """Prepare what all the workers need."""
        self._exit_codes()  # Grade first, while no worker waits.
        if self._workload.store:
            self._workload.store.save()
        if any(map(_is_remote, specs)):
            self._fingerprint = self._workload.extensions.fingerprint()
            xdist_patches.join_arguments(self._config, FLAGS | {"--junitxml", "--junit-xml"})
            xdist_patches.outlive_lost_machines(self._config)

    def pytest_configure_node(self, node: Any) -> None:
        """Send a worker its briefing."""
        xdist_patches.ignore_failed_sends(node)
        remote = _is_remote(node.gateway.spec)
        briefing = Briefing(
            run_id=self._workload.run_id,
            file_id=self._workload.file_id,
            settings=self._workload.options.settings,
            content_digest=self._content_digest,
            exit_codes=self._exit_codes(),
            fingerprint=self._fingerprint,
            use_cache=not (remote and self._config.getoption("cacheclear", False)),
        )
        node.workerinput[BRIEFING] = msgspec.json.encode(briefing)

    def pytest_xdist_node_collection_finished(self, ids: Sequence[str]) -> None:
        """Note the selected items."""
        self._recorder.select(ids)

    def pytest_testnodedown(self, node: Any, error: object) -> None:
        """Take in what a worker said as it ended, or note that it crashed."""
        output = getattr(node, "workeroutput", {})  # A crashed worker hands back nothing.
        if REFUSAL in output:
            raise pytest.UsageError(safe(f"worker {node.gateway.id}: {output[REFUSAL]}"))
        if ISOLATION in output:
            self._recorder.remote_isolation.add(output[ISOLATION])
        for language, installed in output.get(INSTALLED, {}).items():
            first, expected = self._installed.setdefault(language, (node.gateway.id, installed))
            if installed != expected:
                self._recorder.problems.append(
                    f"workers {first} and {node.gateway.id} differ in what is installed for "
                    f"{language}, so a verdict may depend on where it ran"
                )
        if error:
            self._lost_one = True
            self._recorder.problems.append(f"worker {node.gateway.id} crashed")

    def pytest_handlecrashitem(self, crashitem: str, report: pytest.TestReport) -> None:
        """Give the sample that a dead worker had a harness fault."""
        if sample := self._workload.samples.get(crashitem):
            why = "the xdist worker that had this sample died"
            put_result(report, self._workload.engine.harness_fault(sample, why))

    @pytest.hookimpl(wrapper=True)
    def pytest_report_from_serializable(self) -> Generator[None, Any, Any]:
        """Decode a worker's result, and give it back the long texts that were not sent."""
        report = yield
        if encoded := getattr(report, RESULT, None):
            sample = self._workload.samples[report.nodeid]
            result = replace(_decode_result(encoded), text=sample.text)
            prompt = sample.task.prompt or sample.task.starter
            setattr(report, RESULT, replace(result, prompt=prompt, criteria=sample.task.criteria))
        return report

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self) -> Generator[None, object, object]:
        """Give a harness fault to the samples that xdist gave up on after a worker died."""
        outcome = yield
        if self._lost_one:
            for node_id in self._recorder.selected - self._recorder.results.keys():
                sample = self._workload.samples[node_id]
                fault = self._workload.engine.harness_fault(sample, "not run, since a worker died")
                self._recorder.results[node_id] = fault
        return outcome


def _installed(workload: Workload) -> dict[str, str]:
    """Digest what this worker has for each of the tasks' languages."""
    backend = workload.engine.backend
    ask = backend.installed if isinstance(backend, LocalBackend) else backend.fingerprint
    found = {}
    for language in {task.language for task in workload.tasks() if task.tests}:
        with suppress(HarnessFault):  # Its samples will each have that fault.
            found[language] = ask(language)
    return found


def _is_remote(spec: Any) -> bool:
    return bool(not spec.popen or spec.chdir or spec.python or spec.via)


class Worker:
    """Runs samples on the controller's terms. Registered in each worker."""

    @pytest.hookimpl(wrapper=True)
    def pytest_collection(self, session: pytest.Session) -> Generator[None, object, object]:
        """Read the samples, and refuse if they or the code differ from the controller's."""
        config: Any = session.config
        try:  # An error any earlier would look like a crash, and xdist would start another worker.
            self._set_up(config)
        except (InputError, HarnessFault) as error:
            config.workeroutput[REFUSAL] = safe(str(error))
            raise pytest.UsageError(str(error)) from None
        return (yield)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        """Encode the result as one string, which xdist sends cheaply."""
        if result := getattr(report, RESULT, None):
            short = replace(result, text="", prompt="", criteria="")
            setattr(report, RESULT, msgspec.json.encode(short).decode())

    def _set_up(self, config: Any) -> None:
        briefing = msgspec.json.decode(config.workerinput[BRIEFING], type=Briefing)
        options = read_options(config)
        python = options.settings.python or briefing.settings.python
        options = replace(options, settings=replace(briefing.settings, python=python))
        workload = Workload(config, options, briefing.run_id, briefing.file_id, briefing.use_cache)
        if workload.content_digest() != briefing.content_digest:
            files = ", ".join(map(str, workload.dataset.files))
            raise InputError(f"its samples or tasks differ from the controller's ({files})")
        if briefing.fingerprint:
            if briefing.fingerprint != workload.extensions.fingerprint():
                raise InputError(
                    "its copy of pytest-codeexec, or of a file with pytest_codeexec_ hooks, "
                    "differs from the controller's"
                )
            if isolation := workload.isolation():
                config.workeroutput[ISOLATION] = isolation
                config.workeroutput[INSTALLED] = _installed(workload)
        config.pluginmanager.register(Items(config, workload), "codeexec-items")
        selection = Selection(config, workload)
        if selection.by_outcome:
            selection.exit_codes = briefing.exit_codes
            config.pluginmanager.register(selection, "codeexec-selection")
