"""What one process needs to take part in a run: the samples, their node ids and an engine."""

import re
import sqlite3
from functools import cache
from pathlib import Path

import pytest
from msgspec.structs import replace

from pytest_codeexec import formats
from pytest_codeexec.engine import Engine
from pytest_codeexec.errors import InputError
from pytest_codeexec.extensions import Extensions
from pytest_codeexec.model import Sample, Task, digest
from pytest_codeexec.plugin.options import Options, runs_tests
from pytest_codeexec.plugin.startup import absolute
from pytest_codeexec.reports.text import safe
from pytest_codeexec.store import DiskStore
from pytest_codeexec.terms import check_judge
from pytest_codeexec.workers import in_background


class Workload:
    """Reads the samples and opens the engine. pytest's clean-up closes it.

    Raises InputError for bad input.
    """

    def __init__(
        self,
        config: pytest.Config,
        options: Options,
        run_id: str,
        file_id: str | None = None,
        use_cache: bool = True,
    ) -> None:
        self.options = options
        self.run_id = run_id
        self.file_id = file_id or _file_id(config, options.samples)
        self.path = config.rootpath / self.file_id
        """Where pytest believes the samples to be."""
        plugins = [plugin for _, plugin in config.pluginmanager.list_name_plugin() if plugin]
        self.extensions = Extensions(plugins)
        self.cache_problem: str | None = None
        self.store = self._open_store(config) if use_cache else None
        self.engine = Engine(options.settings, self.extensions, self.store, run_id)
        config.add_cleanup(self.engine.close)  # Clean-ups run last to first.
        self._warming = None
        if options.settings.backend == "local" and runs_tests(config):
            self._warming = in_background(self.engine.describe)  # While the files are read.
        self.dataset = formats.read(
            options.samples,
            options.tasks,
            self.extensions.hook,
            fields=options.fields,
            where=options.where,
            partial=options.partial,
        )
        self.tasks_source = self.dataset.tasks_source
        for path in self.dataset.files:  # Named as the samples file is.
            self.tasks_source = self.tasks_source.replace(str(path), _file_id(config, path))
        self.samples = self._by_node_id()
        """Every sample of the file, in its order."""
        self.names = self._take_names(config)
        """The samples and tasks that the command line's node ids name."""
        self.named = self._named()
        """The samples that the command line asks for: all, unless it has node ids."""
        check_judge(options.settings, self.dataset.samples, "--codeexec-judge")

    def isolation(self) -> str | None:
        """Name the protections in force, if any task has tests. HarnessFault if they cannot be."""
        if not any(task.tests for task in self.tasks()):
            return None
        return self._warming.result() if self._warming else self.engine.describe()

    def name(self, node_id: str) -> str:
        """Return a sample's node id without the file."""
        return node_id.removeprefix(f"{self.file_id}::")

    def tasks(self) -> list[Task]:
        """Return the tasks of the samples that the command line asks for."""
        return list({sample.task.id: sample.task for sample in self.named.values()}.values())

    def content_digest(self) -> str:
        """Digest the samples and tasks, to tell whether two processes read the same."""
        samples = self.dataset.samples
        return digest([(s.task.id, s.task.digest, replace(s, task=Task(""))) for s in samples])

    def _open_store(self, config: pytest.Config) -> DiskStore | None:
        if not config.pluginmanager.has_plugin("cacheprovider"):
            return None
        try:
            store = DiskStore(config.cache.mkdir("codeexec"))
        except (OSError, sqlite3.Error) as error:  # As in pytest, a cache is never needed.
            self.cache_problem = str(error)
            return None
        config.add_cleanup(store.close)
        return store

    def _by_node_id(self) -> dict[str, Sample]:
        printable = cache(lambda task_id: safe(task_id).replace("\n", "\\n"))
        samples: dict[str, Sample] = {}
        for sample in self.dataset.samples:
            node_id = f"{self.file_id}::{printable(sample.task.id)}[{sample.index}]"
            if samples.setdefault(node_id, sample) is not sample:
                raise InputError(f"{self.options.samples}: two samples are named {node_id}")
        return samples

    def _take_names(self, config: pytest.Config) -> set[str]:
        """Leave only ordinary tests in `config.args`."""
        arguments = config.args if config.args_source == config.ArgsSource.ARGS else []
        config.args, config.args_source = [], config.ArgsSource.ARGS
        names = set()
        for argument in arguments:
            path, _, name = argument.partition("::")
            if absolute(config.invocation_params.dir, path) == self.path:
                names.add(name)
            else:
                config.args.append(argument)
        return set() if "" in names else names

    def _named(self) -> dict[str, Sample]:
        if not self.names:
            return self.samples
        named, unknown = {}, set(self.names)
        for node_id, sample in self.samples.items():
            if matched := self.names & {self.name(node_id), sample.task.id}:
                named[node_id] = sample
                unknown -= matched
        if unknown:
            raise InputError(f"{self.options.samples} has no sample or task {min(unknown)!r}")
        return named


def _file_id(config: pytest.Config, path: Path | str) -> str:
    """Name a file from rootdir or, outside it, in full: --lf finds it by joining the two."""
    if isinstance(path, str):  # An address's password and signature stay out of the reports.
        return re.sub(r"(?<=//)[^/]*@|\?.*", "", path).replace("::", ":")
    inside = path.is_relative_to(config.rootpath)
    return (path.relative_to(config.rootpath) if inside else path).as_posix()
