"""A run: what is known about it beyond its results, and how it differs from another."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import PureWindowsPath
from typing import Annotated

from msgspec import Meta, Struct
from msgspec.structs import replace

from pytest_codeexec.errors import InputError
from pytest_codeexec.metrics.words import counted, listed, part_of
from pytest_codeexec.model import Result, Settings
from pytest_codeexec.version import __version__

LIMITS = {
    "timeout_s": "--codeexec-timeout",
    "memory_mb": "--codeexec-memory",
    "allow_import": "--codeexec-allow-import",
    "denylist": "--codeexec-denylist",
    "tolerance": "--codeexec-tolerance",
    "extract": "--codeexec-extract",
    "scoring": "--codeexec-scoring",
    "judge": "--codeexec-judge",
}
"""The settings that change verdicts, and the options that set them."""
SETTINGS = LIMITS | {name: f"--codeexec-{name}" for name in ("isolation", "python", "backend")}
"""Those, and the ones that say where samples run."""
OWN_ROWS = "the samples' own rows"
"""What saved reports have as `tasks_source` where there is no file of tasks."""

Labels = Mapping[str, str]


class Run(Struct, frozen=True):
    """A run's inputs and settings. Reports save it, so a new field needs a default."""

    ks: tuple[Annotated[int, Meta(ge=1)], ...]
    settings: Settings
    samples_file: str
    tasks_source: str
    tasks_total: int
    samples_total: int
    """How many the file holds. Both totals cover only the tasks that meet `where`."""
    samples_selected: int
    """How many were meant to run."""
    picked_by_outcome: str | None = None
    """What picked the samples by their verdicts, such as `-k timeout` or `--lf`."""
    isolation: str = ""
    broken: Mapping[str, str] = {}
    """Why the reference solution fails, by task id."""
    group_by: tuple[str, ...] = ()
    duration_s: float = 0.0
    version: str = __version__
    where: tuple[str, ...] = ()
    """The conditions that chose the tasks, as the user wrote them."""
    unsampled: Mapping[str, Labels] | None = None
    """The tasks that were not deselected and have no sample. None if only the totals tell."""
    samples_unknown: int = 0
    """How many samples were left out because their task is unknown."""

    @property
    def name(self) -> str:
        """The samples file without its folder, whichever system wrote the path."""
        return PureWindowsPath(self.samples_file).name

    @property
    def benchmark(self) -> str:
        """A short name for the tasks: their file's, or for `tasks.jsonl` its folder's."""
        path = PureWindowsPath(self.tasks_source)
        if self.tasks_source == OWN_ROWS:
            path = PureWindowsPath(self.samples_file)
        name = re.sub(r"(\.[a-z][a-z0-9]{1,6}){1,2}$", "", path.name)
        return path.parent.name if name == "tasks" and path.parent.name else name

    def scope(self, tasks: int) -> str:
        """Say what so many tasks cover, as in `140 of 164 tasks where difficulty=hard`."""
        scope = part_of(tasks, self.tasks_total, "task")
        return f"{scope} where {' and '.join(self.where)}" if self.where else scope


class Saved(Struct, frozen=True, dict=True):
    """A run with its results, which is all that a `.jsonl` report holds."""

    run: Run
    results: Sequence[Result]
    name: str = ""
    """The report's path."""

    @cached_property
    def tasks(self) -> dict[str, list[Result]]:
        """The results by task id."""
        tasks = defaultdict(list)
        for result in self.results:
            tasks[result.task_id].append(result)
        return dict(tasks)

    @cached_property
    def flaws(self) -> list[str]:
        """Why the results give no fair score. Samples do not go missing at random: slow ones do."""
        found = []
        if self.run.picked_by_outcome:
            found.append(f"samples were picked by outcome ({self.run.picked_by_outcome})")
        if faults := [result for result in self.results if result.exit_code is None]:
            found.append(f"{counted(len(faults), 'sample')} had a harness fault")
        graded, meant = len(self.results), self.run.samples_selected
        if graded != meant:
            counts = f"{counted(graded, 'result')} for {counted(meant, 'sample')}"
            found.append(f"the run is incomplete, with {counts}")
        elif not graded:
            found.append("no sample was graded")
        return found

    @cached_property
    def labels(self) -> dict[str, Labels]:
        """The labels by task id."""
        return {task_id: results[0].labels for task_id, results in self.tasks.items()}

    def narrow(self, conditions: Sequence[str]) -> "Saved":
        """Return the run as if it had only the tasks that meet the conditions."""
        if not conditions:
            return self
        from pytest_codeexec.formats.where import Filter

        run, wanted = self.run, Filter(conditions)

        def meeting(tasks: Mapping[str, Labels]) -> dict[str, Labels]:
            return {t: of for t, of in tasks.items() if wanted.keeps({**of, "task_id": t})}

        kept = meeting(self.labels)
        try:
            wanted.check()
        except InputError as error:
            raise InputError(f"{self.name}: {error}") from None
        results = [result for result in self.results if result.task_id in kept]
        unsampled = run.unsampled and meeting(run.unsampled)
        dropped = {*self.tasks, *(run.unsampled or ())} - {*kept, *(unsampled or ())}
        fewer = len(self.results) - len(results)
        run = replace(
            run,
            where=(*run.where, *conditions),
            tasks_total=run.tasks_total - len(dropped),
            samples_total=run.samples_total - fewer,
            samples_selected=run.samples_selected - fewer,
            broken={task_id: why for task_id, why in run.broken.items() if task_id in kept},
            unsampled=unsampled,
        )
        return Saved(run, results, self.name)

    def with_ids_of(self, others: Iterable["Saved"]) -> "Saved":
        """Rename the MBPP+ tasks that 0.1.0 called `2` to `Mbpp/2`, where another run has them so.

        Plain MBPP has such numbers too, but several tests a task, where MBPP+ had one.
        """
        if self.run.version != "0.1.0" or any(row.tests_total > 1 for row in self.results):
            return self
        known = {task_id for other in others for task_id in other.tasks}
        ids = {old: f"Mbpp/{old}" for old in self.tasks if f"Mbpp/{old}" in known}
        broken = {ids.get(task_id, task_id): why for task_id, why in self.run.broken.items()}
        results = [replace(row, task_id=ids.get(row.task_id, row.task_id)) for row in self.results]
        return Saved(replace(self.run, broken=broken), results, self.name)


def show_setting(run: Run, name: str) -> str:
    """Write a setting as its option takes it; empty where the user chose nothing."""
    value = getattr(run.settings, name)
    if isinstance(value, tuple):
        return ",".join(sorted(value))
    if isinstance(value, bool):
        return "on" if value else ""
    if isinstance(value, float):
        return f"{value:g}"
    return "" if value is None else str(value)


def changed_settings(one: Run, other: Run, options: Mapping[str, str]) -> str:
    """Say how the runs differ in these settings, as in `--codeexec-timeout 10 against 1`."""
    found = []
    for name, option in options.items():
        first, second = (show_setting(run, name) or "unset" for run in (one, other))
        if first != second:
            found.append(f"{option} {first} against {second}")
    return "; ".join(found)


def mismatches(other: Saved, own: Saved) -> list[str]:
    """Say how `other` differs in its tasks and settings, in sentences less their subject."""
    found = []
    if extra := [task_id for task_id in other.tasks if task_id not in own.tasks]:
        found.append(f"has {counted(len(extra), 'other task')}: {listed(extra)}")
    if lacking := [task_id for task_id in own.tasks if task_id not in other.tasks]:
        found.append(f"lacks {counted(len(lacking), 'task')}: {listed(lacking)}")
    shared = [task_id for task_id in own.tasks if task_id in other.tasks]
    changed = [t for t in shared if other.tasks[t][0].task_digest != own.tasks[t][0].task_digest]
    if other.run.version != own.run.version:
        found.append(f"was graded by version {other.run.version}, not {own.run.version}")
        # A release can change every digest. Only the names are left to compare then.
        if changed == shared:
            changed = []
            if other.run.benchmark != own.run.benchmark:
                found.append(f"took its tasks from {other.run.benchmark}, not {own.run.benchmark}")
    if changed:
        some = counted(len(changed), "task")
        found.append(f"used different tests, prompts or limits in {some}: {listed(changed)}")
    if settings := changed_settings(other.run, own.run, SETTINGS):
        found.append(f"used different limits or settings: {settings}")
    return found
