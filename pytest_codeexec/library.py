"""Grading from Python, without pytest. Warm interpreters are kept from one call to the next."""

import atexit
import math
import os
import pickle
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from typing import TYPE_CHECKING, Any, Literal, TypedDict

import msgspec
import pluggy

from pytest_codeexec import formats
from pytest_codeexec.engine import Engine
from pytest_codeexec.errors import HarnessFault, InputError
from pytest_codeexec.formats.readers.targets import with_targets
from pytest_codeexec.memo import MEGABYTE, Memo
from pytest_codeexec.model import (
    DEFAULT_TIMEOUT_S,
    Extraction,
    Isolation,
    Result,
    Sample,
    Scoring,
    Settings,
    Task,
)
from pytest_codeexec.terms import check_judge

if TYPE_CHECKING:
    from typing_extensions import Unpack

KEPT_TASKS_BYTES = 256 * MEGABYTE


class Options(TypedDict, total=False):
    """The keywords that every function here takes. All but `budget_s` are options of the plugin."""

    memory_mb: int
    allow_import: Sequence[str]
    scoring: Scoring
    isolation: Isolation
    python: str | None
    backend: str
    workers: int | None
    denylist: bool
    tolerance: float | None
    budget_s: float | None


def run_candidate(
    code: str,
    assertions: Sequence[str],
    timeout_s: float = DEFAULT_TIMEOUT_S,
    **options: "Unpack[Options]",
) -> Result:
    """Run code as it is. An assertion is an expression to be true, or statements not to raise."""
    return _grade_one(code, assertions, engine(timeout_s=timeout_s, extract="none", **options))


def score_code_exec(
    generation: str,
    assertions: Sequence[str],
    timeout_s: float = DEFAULT_TIMEOUT_S,
    **options: "Unpack[Options]",
) -> float:
    """Take the code out of a model's reply, and return the share of assertions that hold."""
    return _grade_one(generation, assertions, engine(timeout_s=timeout_s, **options)).score or 0.0


def grade(
    tasks: formats.Given | None,
    samples: formats.Given,
    *,
    timeout_s: float | None = None,
    extract: Extraction | None = None,
    judge: str | None = None,
    field: str | Sequence[str] | Mapping[str, str] = (),
    where: str | Sequence[str] = (),
    partial: bool = False,
    on_fault: Literal["raise", "yield"] = "raise",
    **options: "Unpack[Options]",
) -> Iterator[Result]:
    """Yield a result for each sample, in order, using every core.

    `tasks` may also be a benchmark's name, or None where the samples hold their own tests.
    With `on_fault="yield"`, a harness fault is a result with no exit code, and grading goes on.
    """
    if on_fault not in ("raise", "yield"):
        raise InputError(f"on_fault is 'raise' or 'yield', not {on_fault!r}")
    chosen = settings(timeout_s=timeout_s, extract=extract, judge=judge, **options)
    grader = _warm_engine(chosen).adjusted(chosen)
    dataset = formats.read(
        samples,
        tasks,
        grader.hooks,
        fields=[field] if isinstance(field, str) else field,
        where=[where] if isinstance(where, str) else where,
        partial=partial,
    )
    check_judge(chosen, dataset.samples, "judge")
    if on_fault == "yield":
        return grader.grade_all(dataset.samples)
    return grade_samples(dataset.samples, grader)


def grade_samples(samples: Iterable[Sample], engine: Engine) -> Iterator[Result]:
    """Yield results in order, and raise at the first harness fault."""
    with closing(engine.grade_all(samples)) as results:
        yield from map(_unless_fault, results)


def engine(**options: Any) -> Engine:
    """Return an engine for scores alone, with these settings, on this process's warm backend."""
    chosen = settings(**options)
    return _warm_engine(chosen).adjusted(chosen, runs_as_given=False)


def settings(**options: Any) -> Settings:
    """Check the keywords, and start nothing."""
    if unknown := options.keys() - Settings.__struct_fields__:
        known = ", ".join(Settings.__struct_fields__)
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}: the settings are {known}")
    if isinstance(options.get("allow_import"), str):
        options["allow_import"] = [name.strip() for name in options["allow_import"].split(",")]
    if options.get("python"):
        options["python"] = os.fspath(options["python"])
    try:
        chosen = msgspec.convert(options, Settings)
    except msgspec.ValidationError as error:
        raise InputError(str(error)) from None
    for name in ("timeout_s", "memory_mb", "workers", "budget_s"):
        number = getattr(chosen, name)
        if number is not None and not 0 < number < math.inf:
            raise InputError(f"{name} must be a positive number, not {number}")
    if chosen.tolerance is not None and not 0 <= chosen.tolerance < math.inf:
        raise InputError(f"tolerance must be 0 or more, not {chosen.tolerance}")
    return chosen


def read_once(
    read: Callable[[Any, pluggy.HookRelay], Task], row: object, hooks: pluggy.HookRelay
) -> Task:
    """Read a task, or recall it: trainers give an equal row again for each completion."""
    try:
        # A pickle tells 1 from True and covers arrays, unlike `==`. It is never loaded.
        content = row if isinstance(row, str) else pickle.dumps(row)
    except (pickle.PicklingError, TypeError, AttributeError):
        return read(row, hooks)
    task, _ = _tasks.get((read, content), lambda: (read(row, hooks), len(content)))
    return task


def sample_of(task: Task, index: int, text: object) -> Sample:
    """Make a sample of a model's output, which may hold halves of characters."""
    if not isinstance(text, str):
        raise InputError(f"output {index} must be decoded text, not a {type(text).__name__}")
    return Sample(task, index, text.encode(errors="replace").decode())


def _warm_engine(chosen: Settings) -> Engine:
    place = (chosen.backend, chosen.isolation, chosen.python, chosen.workers, chosen.judge)
    with _lock:
        if place not in _engines:
            _engines[place] = Engine(chosen)
        return _engines[place]


def _grade_one(text: str, assertions: Sequence[str], engine: Engine) -> Result:
    targets = tuple(assertions)
    if isinstance(assertions, str) or not all(isinstance(each, str) for each in targets):
        raise TypeError(f"assertions is a list of strings, not {assertions!r:.60}")
    task = read_once(_task_of_assertions, tuple(map(str, targets)), engine.hooks)
    return _unless_fault(engine.grade(sample_of(task, 0, text or "")))  # A refusal may be None.


def _task_of_assertions(assertions: tuple[str, ...], hooks: pluggy.HookRelay) -> Task:
    return with_targets(Task("candidate"), assertions, setup="")


def _new_task_memo() -> Memo[tuple[Task, int]]:
    """Make a memo of tasks, each with the size of its row, which its key takes too."""
    return Memo(KEPT_TASKS_BYTES, weigh=lambda kept: 2 * kept[1])


def _unless_fault(result: Result) -> Result:
    if result.exit_code is None:
        raise HarnessFault(f"{result.task_id}[{result.sample}]: {result.detail}")
    return result


_lock = threading.Lock()
_engines: dict[object, Engine] = {}
_tasks = _new_task_memo()


@atexit.register
def _close() -> None:
    while _engines:
        _engines.popitem()[1].close()


def _forget() -> None:
    """Start anew in a forked process, which has none of the threads that held the locks."""
    global _lock, _tasks
    _lock = threading.Lock()
    _tasks = _new_task_memo()
    _engines.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget)
