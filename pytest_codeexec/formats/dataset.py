"""Joins samples to their tasks."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from pytest_codeexec.errors import InputError
from pytest_codeexec.formats import readers
from pytest_codeexec.formats.containers import Given, Source
from pytest_codeexec.formats.fields import Row, blaming
from pytest_codeexec.formats.samples import Entry, SampleReader
from pytest_codeexec.formats.tasks import Listed, TaskIndex, build, locate, recognise, split_id
from pytest_codeexec.formats.where import Filter
from pytest_codeexec.model import Sample, Task

if TYPE_CHECKING:
    from pluggy import HookRelay

BESIDE = "tasks.jsonl"
OWN_ROWS = "the samples' own rows"

_HUMANEVAL_ID = re.compile(r"HumanEval[/_-][0-9]+([^0-9]+[0-9]+)?")
_WITH_SAMPLE_NUMBER = re.compile(r"(.*?)[-_:#/.]{1,2}(?:s|sample[-_]?)?[0-9]+")
_DASH_BEFORE_NUMBER = re.compile(r"-(?=[0-9]+$)")


class Dataset(Struct, frozen=True):
    """The samples to grade, and what a report needs to say about how they were read."""

    samples: list[Sample]
    task_ids: tuple[str, ...]
    """Every task that meets the conditions, also those without samples."""
    tasks_source: str
    files: tuple[Path, ...]
    """The local files that were read."""
    notes: tuple[str, ...] = ()
    """What was chosen or left out in reading, as lines for a header."""
    left_out: int = 0
    """How many samples were for unknown tasks."""
    unsampled: Mapping[str, Mapping[str, str]] = {}
    """The labels of each task that has no sample."""


def read(
    samples: Given,
    tasks: Given | None,
    hooks: "HookRelay",
    *,
    fields: Mapping[str, str] | Iterable[str] = (),
    where: Iterable[str] = (),
    partial: bool = False,
) -> Dataset:
    """Read samples with their tasks. `tasks` may be a benchmark's name; None looks for them."""
    source, reader, conditions = Source(samples, "samples"), SampleReader(fields), Filter(where)
    own = _OwnTasks(hooks, conditions)
    entries = []
    for entry in reader.entries(source.rows()):
        if entry.task_row is not None and (tasks is None or entry.id_kind == "position"):
            own.add(entry, entry.task_row)
        entry.task_row = None  # A task's fields are often repeated in every row.
        entries.append(entry)
    if not any(entry.replies for entry in entries):
        raise InputError(f"{source.name}: it is empty, with no samples in it")

    if tasks is None:
        tasks = _usual_tasks(source, {entry.task_id for entry in entries} - own.settled)
    index = None if tasks is None else TaskIndex(locate(tasks), hooks, conditions)
    _pair_by_position(entries, index, source.name)
    found = _match(entries, own, index)
    unknown = [entry for entry in entries if entry.task_id not in found]
    if unknown and not (partial and found):
        raise unknown[0].place.error(_why_unknown(unknown, len(found), index))
    conditions.check()
    numbered = _numbered_samples(entries, found)
    if not numbered:
        raise InputError(f"{source.name}: no sample's task meets {conditions}")

    listed = {each.id: each for given, each in found.items() if each is own.listed.get(given)}
    names = [OWN_ROWS] if listed else []
    if index and any(each is index.listed.get(each.id) for each in found.values()):
        names.append(index.source.name)
        listed = index.listed | listed
    kept = {each.id: each.labels for each in listed.values() if each.task}
    sampled = {sample.task.id for sample in numbered}
    left_out = sum(len(entry.replies) for entry in unknown)

    notes = []
    if reader.chosen_keys:
        notes.append("text read from " + " and ".join(f"`{key}`" for key in reader.chosen_keys))
    if index and index.without_id:
        notes.append("the tasks have no ids, so they are numbered from 0")
    if conditions.conditions:
        notes.append(f"{conditions} keeps {len(kept):,} of {len(listed):,} tasks")
    if unknown:
        count = "1 sample" if left_out == 1 else f"{left_out:,} samples"
        notes.append(f"{count} of unknown tasks left out, such as {unknown[0].task_id!r}")
    return Dataset(
        numbered,
        task_ids=tuple(kept),
        tasks_source=" and ".join(names),
        files=(*source.files, *(index.source.files if index else ())),
        notes=tuple(notes),
        left_out=left_out,
        unsampled={task_id: kept[task_id] for task_id in kept if task_id not in sampled},
    )


class _OwnTasks:
    """The tasks in the samples' own rows, by the id that those rows give."""

    def __init__(self, hooks: "HookRelay", conditions: Filter) -> None:
        self.listed: dict[str, Listed] = {}
        self.settled: set[str] = set()
        """Those that need no other source. A `format` or a key such as `tests` may be a note."""
        self._hooks = hooks
        self._conditions = conditions
        self._tasks: dict[str, Task] = {}
        self._last_rows: dict[str, Row] = {}

    def add(self, entry: Entry, row: Row) -> None:
        """Note the task in a sample's row, if it has one."""
        given = entry.task_id
        if self._last_rows.get(given) == row:
            return
        self._last_rows[given] = row
        stands_alone = entry.id_kind == "position"
        with blaming(f"{entry.place}: task {given!r}"):
            task = (build if stands_alone else recognise)(row, given, self._hooks)
            if task is None:
                return
            task = self._tasks[given] = _merged(self._tasks.get(given, task), task)
            is_kept = self._conditions.keeps({**row, "task_id": task.id})
            if given in self.listed and is_kept != bool(self.listed[given].task):
                raise InputError(f"only some of its rows meet {self._conditions}")
        getter = (lambda: task) if is_kept else None
        self.listed[given] = Listed(task.id, entry.place, task.labels, getter)
        if stands_alone or (task.tests is not None and not readers.has_only_common_keys(row)):
            self.settled.add(given)


def _merged(first: Task, again: Task) -> Task:
    """Return the one task that two rows describe. A label that varies, such as a seed, goes."""
    # Where tests decide, the wording of the prompt may vary from sample to sample.
    may_vary = ("labels",) if first.tests is None else ("labels", "prompt")
    for name in Task.__struct_fields__:
        if name not in may_vary and getattr(first, name) != getattr(again, name):
            raise InputError(f"an earlier row gives it different {name}")
    shared = {key: label for key, label in first.labels.items() if again.labels.get(key) == label}
    return replace(first, labels=shared)


def _usual_tasks(samples: Source, wanted: set[str]) -> Given | None:
    """Return where to look for these tasks when the user names no source."""
    beside = Path(samples.name).parent / BESIDE
    if wanted and samples.files and beside.is_file() and not beside.samefile(samples.files[0]):
        return beside
    return "humaneval" if any(map(_HUMANEVAL_ID.fullmatch, wanted)) else None


def _pair_by_position(entries: list[Entry], index: TaskIndex | None, name: str) -> None:
    """Give ids to the entries of a file that has none."""
    without_id = [entry for entry in entries if not entry.task_id]
    if not without_id:
        return
    if len(without_id) < len(entries):
        raise without_id[0].place.error("a sample must be a JSON object, as the others are")
    opening = f"{name}: these samples have no ids, so they are paired with tasks by position"
    if index is None:
        raise InputError(f"{opening}. Name the tasks with --codeexec-tasks")
    task_ids = index.in_position_order(len(entries))
    if len(task_ids) != len(entries):
        raise InputError(
            f"{opening}, but the lengths differ: {len(entries)} here, {len(task_ids)} in "
            f"{index.source.name}. Choose the tasks that were run with --codeexec-where, "
            "or name a file of just those"
        )
    for entry, task_id in zip(entries, task_ids, strict=True):
        entry.task_id = task_id


def _match(entries: list[Entry], own: _OwnTasks, index: TaskIndex | None) -> dict[str, Listed]:
    """Return the task for each id that the samples give, where there is one."""
    firsts: dict[str, Entry] = {}
    for entry in entries:
        firsts.setdefault(entry.task_id, entry)
    found = dict(own.listed)
    for given, entry in firsts.items():
        if index is None or given in own.settled:
            continue
        with blaming(entry.place):
            other = index.find(_in_request(given, index) if entry.id_kind == "request" else given)
        if other and (given not in found or not other.task or other.task().tests):
            found[given] = other
    return found


def _in_request(request_id: str, index: TaskIndex) -> str:
    """Return the task's id in a batch request's, which is unique and may not hold a slash."""
    if request_id in index.listed:
        return request_id
    numbered = _WITH_SAMPLE_NUMBER.fullmatch(request_id)
    if numbered and numbered[1] in index.listed:
        return numbered[1]
    if numbered and numbered[1][-1:].isdigit():
        request_id = numbered[1]
    return _DASH_BEFORE_NUMBER.sub("_", request_id)


def _numbered_samples(entries: list[Entry], found: Mapping[str, Listed]) -> list[Sample]:
    """Make the samples of the tasks that are kept, numbered for each task in file order."""
    tasks = {given: listed.task() for given, listed in found.items() if listed.task}
    counts: Counter[str] = Counter()
    samples = []
    for entry in entries:
        task = tasks.get(entry.task_id)
        if task is None:
            continue
        for reply in entry.replies:
            sample = Sample(
                task,
                counts[task.id],
                reply.text,
                continues=entry.continues,
                cut_off=reply.cut_off,
                model_score=reply.model_score,
                line=entry.place.line,
                model=reply.model,
                fault=reply.fault,
            )
            samples.append(sample)
            counts[task.id] += 1
    return samples


def _why_unknown(unknown: list[Entry], known: int, index: TaskIndex | None) -> str:
    """Name the likeliest cause of samples whose task is not found."""
    task_id = unknown[0].task_id
    opening = f"unknown task {task_id!r}"
    if unknown[0].id_kind == "key":
        opening += " (the row has no `task_id`, so its keys were taken for ids)"
    if index is None:
        return (
            f"{opening}: its row has no tests, and there is no {BESIDE} beside the samples. "
            "Name the tasks with --codeexec-tasks"
        )
    name = index.source.name
    if index.without_id:
        return f"{opening}: the rows of {name} have no `task_id`, so they are numbered from 0"
    if known:
        lacking = len({entry.task_id for entry in unknown})
        return (
            f"{opening}: {name} lacks {lacking:,} of the {lacking + known:,} tasks that have "
            "samples. Are they for another version or split? Name that one with "
            "--codeexec-tasks, or leave them out with --codeexec-partial"
        )
    prefixes = {prefix for prefix, number in map(split_id, index.listed) if number.isdecimal()}
    prefix, number = split_id(task_id)
    if number.isdecimal() and prefix in prefixes:
        return (
            f"{opening}: {name} has ids of this kind, but none of the samples' tasks. "
            "Are they for another version or split?"
        )
    return f"{opening}: it is not in {name}, whose ids look like {next(iter(index.listed))!r}"
