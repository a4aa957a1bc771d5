"""Runs a unittest file, and holds what the two test frameworks have in common."""

import sys
import unittest
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from pytest_codeexec.judging.showing import message

from . import errors
from .testbed import BadExit, Testbed


class Scorer:
    """Counts the tests that a framework finds. One holds only if it ran and raised nothing."""

    def __init__(self, testbed: Testbed) -> None:
        self.testbed = testbed
        self.has_failure = False
        self._total = self._reported = self._skipped = 0

    def run_file(self) -> None:
        """Run the test file's own statements. A failure among them counts as one more test."""
        error = self.testbed.execute(self.testbed.tests.steps[0])
        if error is None:
            return
        if type(error).__name__ in ("Skipped", "SkipTest"):
            self.expect(1)
            self.skip("the file", error)
            self.finish()
            self.testbed.channel.leave("done")
        if not isinstance(error, AssertionError):
            errors.stop_loading(self.testbed.channel, error)
        if not (self.has_failure and isinstance(error, BadExit)):
            self.expect(1)
            self.score("", error)

    def expect(self, more: int) -> None:
        self._total += more
        self.testbed.channel.send("total", self._total)

    def score(self, name: str, error: BaseException | None) -> None:
        self._count(self.testbed.end_test(error, name))

    def skip(self, name: str, error: BaseException | None) -> None:
        """Leave out a test that the file skips. One that the sample skips has failed."""
        if error is None or self.testbed.is_own_ending(error):
            self._skipped += 1
            self.expect(-1)
        else:
            self.fail(f"{name}: was skipped: {message(error)}")

    def fail(self, what: str) -> None:
        self.testbed.channel.send("failed", "skipped", what, None)
        self._count(False)

    def settle_rest(self, error: BaseException | None, is_skip: bool = False) -> None:
        """Decide the tests that never started. `error` is one that was raised outside any test."""
        if error and not is_skip and self._reported == self._total:
            self.expect(1)
        while self._reported < self._total:
            if is_skip:
                self.skip("a fixture", error)
            elif error:
                self.score("a fixture", error)
            else:
                self.fail("a test did not run")

    def finish(self) -> None:
        if self._skipped and not self._total:
            if self.testbed.tests.skips_blindly:
                self.testbed.channel.leave("fault", "the tests skip themselves, every one")
            self.expect(1)
            self.fail("every test was skipped")

    def _count(self, held: bool) -> None:
        self._reported += 1
        self.has_failure |= not held
        if self.testbed.stops_at_failure and not held:
            self.testbed.channel.leave("done")


class _Result(unittest.TestResult):
    """Tells the scorer of each test, and keeps unittest's own books for a file that reads them."""

    def __init__(self, scorer: Scorer) -> None:
        super().__init__()
        self.fixture_error: BaseException | None = None
        self.fixture_skip: BaseException | None = None
        self._scorer = scorer
        self._is_running = False

    def startTest(self, test: unittest.TestCase) -> None:
        self.testsRun += 1
        self._is_running = True
        self._outcome = ""
        self._error: BaseException | None = None
        for step in ("_callSetUp", "_callTestMethod", "_callTearDown"):
            vars(test)[step] = self._noting_exceptions()(getattr(test, step))
        vars(test)["subTest"] = partial(self._sub_test, test.subTest)

    @contextmanager
    def _noting_exceptions(self) -> Iterator[None]:
        """Keep a test's first exception.

        unittest swallows some, and before Python 3.11 does not say who raised a skip.
        """
        try:
            yield
        except BaseException as error:
            self._error = self._error or error
            raise

    @contextmanager
    def _sub_test(self, real: Any, /, *arguments: object, **keywords: object) -> Iterator[None]:
        with real(*arguments, **keywords), self._noting_exceptions():
            yield

    def stopTest(self, test: unittest.TestCase) -> None:
        """Score the test that has just run."""
        self._is_running = False
        name = test._testMethodName
        if self._outcome == "skip":
            self._scorer.skip(name, self._error)
        elif self._outcome == "expected failure":
            self._scorer.score(name, None)
        elif self._outcome or self._error:
            self._scorer.score(name, self._error)
        else:
            self._scorer.fail(f"{name}: did not run")

    def addSuccess(self, test: unittest.TestCase) -> None:
        self._outcome = "ended"

    def addError(self, test: unittest.TestCase, err: Any) -> None:
        self.errors.append((test, message(err[1])))
        if self._is_running:
            is_first = self._outcome != "failed"
            self._error = err[1] if is_first else self._error
            self._outcome = "failed"
        else:
            self.fixture_error = self.fixture_error or err[1]

    addFailure = addError

    def addSubTest(self, test: unittest.TestCase, subtest: Any, err: Any) -> None:
        if err:
            self.addError(test, err)

    def addSkip(self, test: unittest.TestCase, reason: str) -> None:
        if self._is_running:
            self._outcome = self._outcome or "skip"
            self._error = self._error or sys.exc_info()[1]
        elif isinstance(test, unittest.TestCase):  # Python 3.12.1 does not start a skipped test.
            self._scorer.skip(test._testMethodName, None)
        else:
            self.fixture_skip = sys.exc_info()[1]

    def addExpectedFailure(self, test: unittest.TestCase, err: Any) -> None:
        self._outcome = "expected failure"

    def addUnexpectedSuccess(self, test: unittest.TestCase) -> None:
        self._error = AssertionError("it was expected to fail")


def run_unittest(testbed: Testbed) -> None:
    """Run the file, with any test runner that it starts, and then the tests that it has left."""
    scorer = Scorer(testbed)
    have_run: set[object] = set()

    def run(suite: Any) -> _Result:
        cases = [c for c in _cases(suite) if id(type(c)) not in testbed.not_the_tests]
        have_run.update(case.id() for case in cases)
        result = _Result(scorer)
        scorer.expect(len(cases))
        try:
            unittest.TestSuite(cases).run(result)
        except BaseException as error:  # noqa: BLE001 - unittest lets a few kinds through.
            result.fixture_error = error
        if result.fixture_error or not result.fixture_skip:
            scorer.settle_rest(result.fixture_error)
        else:
            scorer.settle_rest(result.fixture_skip, is_skip=True)
        return result

    testbed.not_the_tests.pop(id(unittest.FunctionTestCase), None)
    unittest.TextTestRunner.run = lambda _, suite: run(suite)  # type: ignore[method-assign, assignment, return-value]
    scorer.run_file()
    found = _cases(unittest.TestLoader().loadTestsFromModule(testbed.module))
    run([case for case in found if case.id() not in have_run])
    scorer.finish()


def _cases(suite: Any) -> Iterator[unittest.TestCase]:
    if isinstance(suite, unittest.TestCase):
        # Before Python 3.11.5 an imported `FunctionTestCase` is loaded, with a name for a function.
        if not isinstance(getattr(suite, "_testFunc", None), str):
            yield suite
        return
    for each in suite:
        yield from _cases(each)
