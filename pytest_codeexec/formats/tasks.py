"""Turns rows into tasks: one row of a training batch, or all the rows of a source."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec import Struct
from msgspec.structs import replace

from pytest_codeexec.errors import InputError
from pytest_codeexec.formats import containers, fields, jsontext, large, named, readers
from pytest_codeexec.formats.containers import Given, Source
from pytest_codeexec.formats.fields import Row, blaming
from pytest_codeexec.formats.readers import common, training
from pytest_codeexec.formats.rows import Place, Rows
from pytest_codeexec.formats.where import Filter
from pytest_codeexec.model import Calls, Streams, Targets, Task

if TYPE_CHECKING:
    from pluggy import HookRelay

_NUMBERED = re.compile(r"(?:(.+)[/_])?([0-9]+)")
# Two benchmarks share their numbers, so `HumanEval/2` must not find MBPP's task 2.
_BENCHMARK_PREFIX = re.compile(r"humaneval|mbpp|bigcodebench|apps|python|cpp|java|go$")
_BENCHMARK_OF_KEY = {"test_list": "mbpp", "input_output": "apps", "question_content": "lcb"}


class NoTests(InputError):
    """A row has no tests at all, as a math problem in a mixed training set has none."""


def recognise(row: Row, task_id: str, hooks: "HookRelay") -> Task | None:
    """Return the task in a row, or None if no format finds one there."""
    task_id = readers.published_id(row, task_id)
    task: Task | None = hooks.pytest_codeexec_task(row=row, task_id=task_id)
    return task if task is None or task.id == task_id else replace(task, id=task_id)


def build(row: Row, task_id: str, hooks: "HookRelay") -> Task:
    """Return the task in a row that has to hold one."""
    task = recognise(row, task_id, hooks)
    if task is None:
        raise NoTests(
            "it has no tests in a known format (such as `targets`, `test`, `test_list`, "
            "`input_output`, `tests`, `test_cases`) and no `format` of python, json or regex. "
            f"Its row has {fields.some_keys(row)}"
        )
    return task


def build_gradable(row: Row, task_id: str, hooks: "HookRelay") -> Task:
    """Return the task in a row. Raises NoTests for an empty list of tests too."""
    task = build(row, task_id, hooks)
    match task.tests:
        case Targets(targets=()) | Calls(inputs=()) | Streams(inputs=()):
            raise NoTests("it has no tests: their list is empty")
    return task


def name_of(row: Row, otherwise: str) -> str:
    """Return what a training set's row is known by. Such names may repeat."""
    names = [readers.own_id(row), row.get("name"), fields.at(row, "extra_info.index")]
    return next((str(name) for name in names if isinstance(name, str | int)), otherwise)


def task_from_row(row: Mapping[str, Any], hooks: "HookRelay") -> Task:
    """Return the task in a row's columns. Raises NoTests if there is nothing to grade it by."""
    row = fields.as_row(jsontext.plain(row), "a task")
    name = name_of(row, "0")
    with blaming(f"task {name!r}"):
        return build_gradable(row, name, hooks)


def task_from_ground_truth(truth: object, hooks: "HookRelay") -> Task:
    """Return the task in verl's `ground_truth`: tests of any kind, or a task's whole row."""
    tests = training.decoded(jsontext.plain(truth))
    row = {**tests} if isinstance(tests, dict) else {}
    if not fields.has(row, *readers.READERS):
        row["ground_truth"] = tests
    name = name_of(row, "0")
    try:
        with blaming(f"task {name!r}"):
            return build_gradable(row, name, hooks)
    except NoTests:
        raise InputError(f"`ground_truth` holds no tests: {truth!r:.80}") from None


def read_tasks(given: Given, hooks: "HookRelay", *, where: Iterable[str] = ()) -> list[Task]:
    """Return all the tasks of a source that meet the conditions."""
    conditions = Filter(where)
    index = TaskIndex(locate(given), hooks, conditions)
    conditions.check()
    return [listed.task() for listed in index.listed.values() if listed.task]


def locate(given: Given) -> Source:
    """Return the source of tasks that the user gave, which may be a benchmark's name."""
    if containers.is_address(given) or not isinstance(given, str | os.PathLike):
        return Source(given, "tasks")
    name = os.fspath(given)
    if name.lower() in named.BENCHMARKS and not Path(name).is_file():
        given = named.fetch(name.lower())
    source = Source(given, "tasks")
    source.name = name
    if not source.files[0].exists():
        names = ", ".join(named.BENCHMARKS)
        raise InputError(f"{name}: no such tasks file, nor a named benchmark ({names})")
    return source


def rows_in(source: Source) -> Rows:
    """Yield the rows of a source of tasks, with an object that is keyed by id taken apart."""
    for place, value in source.rows():
        if not _is_keyed(value):
            yield place, value
            continue
        for item, (key, row) in enumerate(value.items(), 1):
            has_id = fields.has(row, *fields.ID_KEYS, "id")
            yield Place(place.source, item=item), row if has_id else {**row, "task_id": key}


def _is_keyed(value: object) -> bool:
    if not (isinstance(value, dict) and value) or fields.has(value, *readers.TEST_KEYS):
        return False
    return all(isinstance(row, dict) for row in value.values())


def split_id(task_id: str) -> tuple[str, str]:
    """Split `Mbpp/2` into ("mbpp", "2"). An id that ends in no number stands for itself."""
    parts = _NUMBERED.fullmatch(task_id)
    return ((parts[1] or "").lower(), parts[2]) if parts else ("", task_id)


class Listed(Struct, frozen=True):
    """What is known of a task before it is built."""

    id: str
    place: Place
    labels: Mapping[str, str]
    task: Callable[[], Task] | None
    """Returns the task. None if that does not meet the conditions."""
    benchmark: str = ""
    """The benchmark that the row's keys point to, where that matters for finding it."""


class TaskIndex:
    """The tasks of one source by id. Each is built when it is first asked for."""

    def __init__(self, source: Source, hooks: "HookRelay", conditions: Filter) -> None:
        self.source = source
        self.listed: dict[str, Listed] = {}
        self.without_id: list[Place] = []
        """The rows that have no id, and are numbered from 0: all of them, or none."""
        self._hooks = hooks
        self._conditions = conditions
        self._shelf = large.Shelf()
        self._by_number: dict[str, list[Listed]] = defaultdict(list)
        self._prefix_of_bare: dict[str, str] = {}
        for place, value in rows_in(source):
            with blaming(place):
                self._add(place, fields.as_row(value, "a task"))
        if not self.listed:
            raise InputError(f"{source.name}: it is empty, with no tasks in it")
        if 0 < len(self.without_id) < len(self.listed):
            raise self.without_id[0].error("`task_id` is missing, though other tasks have one")
        for listed in self.listed.values():
            self._by_number[split_id(listed.id)[1]].append(listed)

    def find(self, wanted: str) -> Listed | None:
        """Return the task that a sample means, where one may say `2` and the other `Mbpp/2`."""
        if wanted in self.listed:
            return self.listed[wanted]
        prefix, number = split_id(wanted)
        found = [each for each in self._by_number.get(number, ()) if self._answers(each, prefix)]
        if len(found) > 1:
            raise InputError(f"task {wanted!r} could be {found[0].id!r} or {found[1].id!r}")
        return found[0] if found else None

    def in_position_order(self, count: int) -> list[str]:
        """Return the ids for this many samples without any: of all tasks, or of those chosen.

        LiveCodeBench sorts its tasks by id before it pairs them. The others keep file order.
        """
        listed = self.listed.values()
        ids = [each.id for each in listed if each.task or count == len(listed)]
        return sorted(ids) if all(each.benchmark == "lcb" for each in listed) else ids

    def _answers(self, listed: Listed, prefix: str) -> bool:
        """Whether a task may be called by its number with this prefix. It has only one prefix."""
        own_prefix = split_id(listed.id)[0]
        if own_prefix or not prefix:
            return prefix in ("", own_prefix)
        if self.without_id or (_BENCHMARK_PREFIX.match(prefix) and listed.benchmark not in prefix):
            return False
        return self._prefix_of_bare.setdefault(listed.id, prefix) == prefix

    def _add(self, place: Place, row: Row) -> None:
        task_id = readers.own_id(row)
        if task_id is None:
            task_id = str(len(self.listed))
            self.without_id.append(place)
        earlier = self.listed.get(task_id)
        task = None
        if self._conditions.keeps({**row, "task_id": task_id}):
            if earlier and earlier.task:
                raise InputError(f"duplicate task {task_id!r}, first seen at {earlier.place}")
            task = cache(self._shelf.put(place, row, partial(_build, place, task_id, self._hooks)))
        elif earlier:  # One id may stand in two splits, of which the conditions choose one.
            return
        benchmark = _BENCHMARK_OF_KEY.get(fields.first_key(row, _BENCHMARK_OF_KEY) or "", "")
        self.listed[task_id] = Listed(task_id, place, common.labels(row), task, benchmark)


def _build(place: Place, task_id: str, hooks: "HookRelay", row: Row) -> Task:
    with blaming(f"{place}: task {task_id!r}"):
        return build(row, task_id, hooks)
