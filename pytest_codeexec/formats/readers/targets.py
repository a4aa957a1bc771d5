"""Reads the project's own format: a list of expressions or statements."""

from msgspec.structs import replace

from pytest_codeexec.errors import InputError
from pytest_codeexec.formats import fields
from pytest_codeexec.formats.fields import Row
from pytest_codeexec.formats.readers import source
from pytest_codeexec.model import Targets, Task
from pytest_codeexec.python_source import compiles


def read(row: Row, task: Task) -> Task:
    """Read `targets` and their `setup`."""
    return with_targets(task, fields.texts(row, "targets"), fields.text(row, "setup"))


def with_targets(task: Task, targets: tuple[str, ...], setup: str) -> Task:
    """Give a task these targets, and the entry point that they call. Raises InputError."""
    if not all(map(str.strip, targets)):
        raise InputError("one of its tests is blank, so any code would pass it")
    task = replace(task, tests=Targets(targets, setup))
    if task.language != "python":
        return task
    for code in filter(None, (*targets, setup)):
        if not compiles(code.strip()):
            raise InputError(f"its test {code[:80]!r} is not valid Python")
    return source.with_entry_point(task, (*targets, setup))
