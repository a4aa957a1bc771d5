"""`codeexec check`: finds the tasks that cannot tell a right answer from a wrong one."""

import argparse
import sys
import threading
import time
from collections import Counter, deque
from collections.abc import Iterator
from concurrent.futures import Future
from functools import partial
from pathlib import Path
from typing import Any, Literal, NamedTuple, get_args

from pytest_codeexec import library, terms
from pytest_codeexec.engine import Engine
from pytest_codeexec.errors import HarnessFault, InputError
from pytest_codeexec.formats import copying, fields, tasks
from pytest_codeexec.formats.containers import Source
from pytest_codeexec.formats.rows import Place
from pytest_codeexec.formats.where import Filter
from pytest_codeexec.metrics.words import counted
from pytest_codeexec.model import Isolation, Task
from pytest_codeexec.reports.text import one_line
from pytest_codeexec.workers import Workers

Flaw = Literal["cannot be read", "cannot be run", "fails its reference", "passes an empty answer"]

SETTINGS = ("timeout_s", "memory_mb", "tolerance", "python", "isolation", "backend", "workers")
LINE_LENGTH = 400
PROGRESS_IN_TERMINAL_S, PROGRESS_IN_LOG_S = 0.2, 10.0


class Finding(NamedTuple):
    """What is wrong with a task or, if nothing is, whether it is sealed."""

    flaw: Flaw | None = None
    detail: str = ""
    sealed: bool | None = None


class Examined(NamedTuple):
    """A row of the source, by its position and its name, and what was found of it."""

    position: int
    name: str
    place: Place
    finding: Finding


def add_commands(commands: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    """Add `check` to the commands."""
    about = "name the tasks that cannot be used, and count the open ones"
    parser = commands.add_parser("check", help=about, description=about)
    parser.set_defaults(run=_check)
    add = parser.add_argument
    add("tasks", metavar="TASKS", help="a file, folder, glob, address or benchmark's name")
    add("-o", "--output", metavar="FILE", type=Path, help="write the usable rows, unchanged")
    add("--sealed", action="store_true", help="write only the rows of sealed tasks")
    add(
        "--where",
        metavar="CONDITION",
        action="append",
        default=[],
        help="check only the tasks whose field meets it, such as difficulty=hard; repeatable",
    )
    add = parser.add_argument_group("as the plugin's --codeexec-... options").add_argument
    add("--timeout", dest="timeout_s", metavar="SECONDS", type=float)
    add("--memory", dest="memory_mb", metavar="MB", type=int)
    add("--tolerance", metavar="X", type=float)
    add("--python", metavar="PATH")
    add("--isolation", choices=get_args(Isolation))
    add("--backend", metavar="NAME")
    add("--workers", metavar="N", type=int)


def _check(options: argparse.Namespace) -> int:
    if options.sealed and not options.output:
        raise InputError("--sealed chooses the rows to write, so it needs -o FILE")
    source = tasks.locate(options.tasks)
    if options.output:
        copying.check_copy(source, options.output)
    chosen = {name: vars(options)[name] for name in SETTINGS if vars(options)[name] is not None}
    engine = library.engine(scoring="binary", **chosen)
    engine.describe()  # If nothing can run, no task is to blame.
    tally = Tally()
    kept = set()
    for row in _examine_all(source, Filter(options.where), engine):
        tally.add(row)
        if not row.finding.flaw and (row.finding.sealed or not options.sealed):
            kept.add(row.position)
    if not (tally.flaws or tally.usable):
        raise InputError(f"{source.name}: it is empty, with no tasks in it")
    tally.conclude()
    if options.output:
        copying.copy_rows(source, kept, options.output)
        print(f"Wrote {counted(len(kept), 'row')} to {options.output}")
    return 1 if tally.flaws else 0


def _examine_all(source: Source, conditions: Filter, engine: Engine) -> Iterator[Examined]:
    """Yield findings in order. A row may be large, so only a few wait for a thread."""
    pool = Workers(engine.backend.concurrency)
    room = threading.Semaphore(2 * engine.backend.concurrency)
    window: deque[Future[Examined]] = deque()
    try:
        for position, (place, value) in enumerate(tasks.rows_in(source)):
            if isinstance(value, dict) and not conditions.keeps(value):
                continue
            room.acquire()
            window.append(pool.submit(partial(_examine, position, place, value, engine)))
            window[-1].add_done_callback(lambda _: room.release())
            while window and window[0].done():
                yield window.popleft().result()
        conditions.check()
        yield from map(Future.result, window)
    finally:
        pool.stop()


def _examine(position: int, place: Place, value: Any, engine: Engine) -> Examined:
    name = str(position)
    try:
        row = fields.as_row(value, "a task")
        name = tasks.name_of(row, name)
        finding = _try_out(tasks.build_gradable(row, name, engine.hooks), engine)
    except InputError as error:
        finding = Finding("cannot be read", str(error))
    except HarnessFault as fault:
        finding = Finding("cannot be run", str(fault))
    return Examined(position, name, place, finding)


def _try_out(task: Task, engine: Engine) -> Finding:
    if task.tests is None:
        return Finding()
    for missing in engine.lacking([task]):
        raise HarnessFault(missing)
    empty = engine.backend.run(terms.program_of(task, _empty_answer(task), engine.settings))
    if empty.reason == "no_tests":
        return Finding("cannot be read", empty.detail)
    if empty.exit_code == "pass":
        return Finding("passes an empty answer")
    if task.reference:
        (result,) = engine.grade_references([task])
        if result.exit_code is None:
            raise HarnessFault(result.detail)
        if not result.passed:
            return Finding("fails its reference", f"{result.exit_code}: {result.detail}")
    return Finding(sealed=empty.sealed)


def _empty_answer(task: Task) -> str:
    """Write a program that does nothing. In Python it has the entry point, which returns None."""
    if task.language != "python" or not task.entry_point:
        return ""
    owner, _, name = task.entry_point.rpartition(".")
    function = f"def {name}(*arguments, **keywords): pass\n"
    if owner:
        return f"class {owner.removesuffix('()')}:\n    {function}"
    return function


class Tally:
    """Prints each unusable task as it is found, with the progress on stderr."""

    def __init__(self) -> None:
        self.flaws: Counter[Flaw] = Counter()
        self.usable: Counter[bool | None] = Counter()
        self._in_terminal = sys.stderr.isatty()
        self._shown_at = time.monotonic()

    def add(self, row: Examined) -> None:
        """Count a row, and name it if it is unusable."""
        flaw, detail, sealed = row.finding
        if flaw:
            self.flaws[flaw] += 1
            self._print(f"{row.place}: task {row.name} {flaw}: {detail}".removesuffix(": "))
        else:
            self.usable[sealed] += 1
        pause_s = PROGRESS_IN_TERMINAL_S if self._in_terminal else PROGRESS_IN_LOG_S
        if time.monotonic() - self._shown_at >= pause_s:
            self._shown_at = time.monotonic()
            end = "\r" if self._in_terminal else "\n"
            print(f"{self._counts()} so far", end=end, file=sys.stderr, flush=True)

    def conclude(self) -> None:
        """Print the counts."""
        self._print(self._counts())
        for flaw, count in self.flaws.most_common():
            self._print(f"{count:>7,} {flaw}")

    def _counts(self) -> str:
        usable, unusable = self.usable.total(), self.flaws.total()
        return (
            f"{counted(usable + unusable, 'task')}: {usable:,} usable "
            f"({self.usable[True]:,} sealed, {self.usable[False]:,} open), {unusable:,} unusable"
        )

    def _print(self, line: str) -> None:
        if self._in_terminal:
            print("\x1b[K", end="", file=sys.stderr, flush=True)  # Erases the progress.
        print(one_line(line, LINE_LENGTH), flush=True)
