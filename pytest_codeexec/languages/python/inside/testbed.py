"""Runs tests that are code, and reports each one that ran."""

import builtins
import marshal
import sys
from collections.abc import Callable
from types import CodeType, ModuleType
from typing import Any, NoReturn

from pytest_codeexec.judging.showing import SHOWN_MESSAGE, contrast, describe, message, shown

from . import adjust, bridge, errors, guards, programs, protocol, sample
from .channel import Channel
from .protocol import TESTS_FILE, Assignment, TestsPart

# A test framework would take these of the sample's names for the tests' own.
FRAMEWORK_HOOKS = (
    *("load_tests", "setUpModule", "tearDownModule", "__test__", "pytestmark"),
    *("pytest_generate_tests", "setup_module", "teardown_module"),
    *("setup_function", "teardown_function"),
)


class BadExit(AssertionError):
    """The tests have ended the program with a status that says that they failed."""


class Testbed:
    """A task's tests in the process that runs them."""

    def __init__(self, assignment: Assignment, channel: Channel) -> None:
        self.tests = TestsPart(*marshal.loads(assignment.work))
        self.channel = channel
        self.module = sample.module
        """Where the tests run."""
        self.stops_at_failure = assignment.stops_at_failure
        self.not_the_tests: dict[int, object] = {}
        """The sample's functions and classes, by id. Held here, so that no test gets such an id."""
        self._is_open = assignment.mode == "open"
        self._suspects = guards.Suspects()
        self._notes: dict[str, Any] = {}
        """What the assertion that is under way has seen."""
        vars(builtins).update(
            {
                protocol.GOT: self._note("got"),
                protocol.WANTED: self._note("wanted"),
                protocol.RETURNED: self._note_call,
                protocol.HELD: self._forget_if_true,
                protocol.EXAMINE: self._examine,
            }
        )

    def prepare(self, code: CodeType, names: dict[str, Any]) -> None:
        """Run code of the task's that needs no sample, so that its failure is the task's."""
        try:
            exec(code, names)
        except Exception as error:  # noqa: BLE001 - the sample has not run yet.
            self.channel.leave("fault", f"the tests cannot start: {describe(error)}")

    def run(self) -> NoReturn:
        """Run the setup and the tests, and end the job."""
        self.not_the_tests = {id(each): each for each in sample.names.values() if callable(each)}
        if self.tests.imports_sample:
            self.module = sys.modules["__main__"] = ModuleType("__main__")
            vars(self.module).update(sample.names)
        self.module.__name__ = "__main__"
        try:
            exec(self.tests.setup, vars(self.module))
        except BaseException as error:  # noqa: BLE001 - any of them is the verdict.
            errors.stop_loading(self.channel, error)
        RUNNERS[self.tests.kind](self)
        if {"atexit", "threading"}.intersection(self.tests.modules):
            programs.shut_down()  # Some of the tests may be left for then.
        self.channel.leave("done")

    def execute(self, step: CodeType) -> BaseException | None:
        """Run a target or a file. Return what it raised, unless that was its own good exit."""
        try:
            exec(step, vars(self.module))
        except BaseException as error:  # noqa: BLE001 - any of them fails the test.
            if not (isinstance(error, SystemExit) and self.is_own_ending(error)):
                return error
            if error.code not in (None, 0):
                failure = BadExit(f"the tests exit with {shown(error.code)}")
                return failure.with_traceback(error.__traceback__)
        return None

    def is_own_ending(self, error: BaseException) -> bool:
        """Whether the tests themselves, and not the sample, raised this exit or skip."""
        line = errors.line_in(TESTS_FILE, error)
        is_on_own_line = line is None or line in self.tests.own_endings
        return is_on_own_line and not errors.came_from_sample(error)

    def end_test(self, error: BaseException | None, name: str = "") -> bool:
        """Report the test that has just run, and return whether it held."""
        agreeable = self._suspects.find_agreeable()
        notes, self._notes = self._notes, {}
        if error is None and not agreeable:
            self.channel.send("held")
            return True
        test = ": ".join(filter(None, (name, self._statement(error))))
        if error is None:
            what = f"an object of the class {agreeable} equals anything"
            self.channel.note("failed", "shortcut", f"{test}: {what}" if test else what, None)
        elif isinstance(error, AssertionError) and not errors.came_from_sample(error):
            what = _comparison(notes, message(error))
            self.channel.note("failed", "wrong_value", f"{test}: {what}" if test else what, None)
        else:
            errors.fail_test(self.channel, error, test)
        self.channel.flush()
        return False

    def _statement(self, error: BaseException | None) -> str:
        line = errors.line_in(TESTS_FILE, error) if error else None
        return str(marshal.loads(self.tests.statements).get(line, ""))

    def _note(self, role: str) -> Callable[[object], object]:
        def note(value: object) -> object:
            self._notes[role] = value
            return value

        return note

    def _note_call(self, call: str, value: object) -> object:
        self._notes["call"] = (call, value)
        if self._is_open:
            self._suspects.add(value, spares_wildcards=False)
        return value

    def _forget_if_true(self, outcome: object) -> bool:
        """Let go of the values of an assertion that holds, as a plain run would."""
        if outcome:
            self._notes = {}
            return True
        return False

    def _examine(self, value: object) -> object:
        self._suspects.add(value, self.tests.has_wildcards)
        return value


def _comparison(notes: dict[str, Any], said: str) -> str:
    parts = []
    if "got" in notes and "wanted" in notes:
        parts.append(contrast(notes["got"], notes["wanted"]))
    if "call" in notes and not (parts and notes["call"][1] is notes["got"]):
        call, value = notes["call"]
        parts.append(f"{call} returned {shown(value)}")
    if said.strip():
        parts.append(said.strip().partition("\n")[0][:SHOWN_MESSAGE])
    return ", ".join(parts) or "is false"


def _run_steps(testbed: Testbed) -> None:
    for step in testbed.tests.steps:
        held = testbed.end_test(testbed.execute(step))
        if testbed.stops_at_failure and not held:
            return


RUNNERS: dict[str, Callable[[Testbed], None]] = {"targets": _run_steps, "script": _run_steps}
"""The frameworks' runners are added where those are loaded."""


def run_open(assignment: Assignment, channel: Channel) -> NoReturn:
    """Run the sample and then the tests in one namespace, as one file would."""
    testbed = Testbed(assignment, channel)
    testbed.prepare(testbed.tests.imports, {})
    originals = guards.Originals(testbed.tests.modules)
    sample.show_source(assignment.source)
    sample.load(assignment, channel)
    originals.restore()
    for name in FRAMEWORK_HOOKS:
        sample.names.pop(name, None)
    testbed.run()


def run_sealed(assignment: Assignment, channel: Channel) -> NoReturn:
    """Run the tests with stand-ins for the sample's functions, which are in another process."""
    testbed = Testbed(assignment, channel)
    sample.register(sample.module)
    testbed.prepare(testbed.tests.imports, {})
    testbed.prepare(testbed.tests.helpers, sample.names)
    classes = {name: sample.names[name] for name in testbed.tests.classes}
    sample.names.update(bridge.Remote(channel, classes).functions(testbed.tests.functions))
    channel.note("started")
    adjust.start_counting_frames(assignment.recursion_limit)
    testbed.run()
