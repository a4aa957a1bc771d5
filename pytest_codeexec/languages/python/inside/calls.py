"""Calls the sample, and reports what it returns. Only the caller knows what that should be."""

import json
import marshal
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, NoReturn

from pytest_codeexec.judging import values
from pytest_codeexec.sandbox.inside.wire import LAP

from . import sample
from .channel import Channel
from .errors import fail_test, stop_loading
from .protocol import SOLUTION, TASK_FILE, Assignment, SamplePart

_READERS: dict[str, Callable[[str], Any]] = {
    "json": json.loads,
    "encoded": lambda text: values.decode(text.encode()),
    "source": lambda text: eval(compile(text.strip(), TASK_FILE, "eval"), sample.names.copy()),
}


def run_calls(assignment: Assignment, channel: Channel) -> NoReturn:
    """Call the entry point with each of the task's inputs."""
    entry_point, notation, inputs = assignment.work
    sample.watch_loops(assignment, channel.leave_endless)
    sample.load(assignment, channel)
    try:
        function = _find(entry_point)
    except BaseException as error:  # noqa: BLE001 - any of them is the verdict.
        stop_loading(channel, error)
    read = _READERS[notation]
    _report(assignment, channel, lambda text: function(*read(text)), inputs)


def run_literals(assignment: Assignment, channel: Channel) -> NoReturn:
    """Make the calls that were taken out of the tests."""
    part = SamplePart(*marshal.loads(assignment.work))
    sample.watch_loops(assignment, channel.leave_endless)
    sample.load(assignment, channel)
    exec(part.imports, sample.names)
    _report(assignment, channel, partial(_evaluate, {}), part.calls)


def _evaluate(local_names: dict[str, Any], call: Any) -> object:
    return eval(call, sample.names, local_names)


def _find(name: str) -> Any:
    solution: Any = sample.names.get(SOLUTION)
    if hasattr(solution, name):
        return getattr(solution(), name)
    if name not in sample.names:
        raise NameError(f"name {name!r} is not defined")
    return sample.names[name]


def _report(
    assignment: Assignment, channel: Channel, call: Callable[[Any], object], inputs: Iterable[Any]
) -> NoReturn:
    for each in inputs:
        try:
            encoded = values.encode(call(each))
        except BaseException as error:  # noqa: BLE001 - any of them fails the test.
            fail_test(channel, error)
            if assignment.stops_at_failure:
                break
            channel.flush(LAP)
        else:
            channel.send_value(encoded)
    channel.leave("done")
