"""What judging needs of a language: to start a program."""

from collections.abc import Callable, Sequence
from typing import Literal, Protocol

from msgspec import Struct

from pytest_codeexec.model import Program, Reason, Task
from pytest_codeexec.sandbox import Job, Outcome, Profile

Typing = Literal["dynamic", "json", "static"]
"""`json`: true is not 1, and every number is a double. `static`: an expected value takes the type
that was returned."""

Route = Literal["data", "apart", "open"]
"""`data`: the program only reports what it returns or prints. `apart`: the tests are code, in a
confined process of their own. Both are sealed. `open`: the tests are in the sample's process."""


class Refusal(Struct, frozen=True):
    """A compiler's no."""

    reason: Reason
    detail: str
    line: int | None = None


class Expectation(Struct, frozen=True):
    """A test of the task's code that was found to be one call, and what must come of it."""

    test: str
    relation: Literal["==", "is", "truth"]
    value: bytes


class Launch(Struct, frozen=True):
    """A program that is ready to run. Judging sets its job's limits on time and output."""

    job: Job
    profile: Profile
    typing: Typing = "dynamic"
    expectations: Sequence[Expectation] | None = None
    """Given where the program reports values, although the task's tests are code."""
    explain: Callable[[Outcome], Outcome] | None = None
    """Turns what a runtime said as it ended into records, or into another ending."""
    optimised: Callable[[], "Launch | Refusal"] | None = None
    """A slower build of a faster program, to be judged instead after a timeout."""
    batch: Callable[[Sequence[str], bool], Job] | None = None
    """Makes a job that runs a stdin program on as many of these inputs as it quickly can, and
    reports `printed` for each. With True, each input must have a new process."""


class Language(Protocol):
    """Called from several threads. Raises HarnessFault for whatever is not the sample's doing."""

    def fingerprint(self) -> str:
        """Return a digest of the toolchain, so that another one's verdicts are not reused."""

    def lacks(self, task: Task) -> str | None:
        """Say what must be installed before this task can run, if anything."""

    def route(self, task: Task) -> Route:
        """Say where this task's tests run. Nothing but the task decides that."""

    def launch(self, program: Program, key: str) -> Launch | Refusal:
        """Make the job for a program. Its `records` start with `key`."""
