"""Where programs run."""

from typing import Protocol

from pytest_codeexec.model import Program, Task, Verdict


class Backend(Protocol):
    """Runs programs for any number of threads."""

    concurrency: int
    """How many threads should call `run` at once to keep the backend busy."""

    def describe(self) -> str:
        """Name the protections really in force. Raises HarnessFault if it cannot start."""

    def fingerprint(self, language: str) -> str:
        """Digest all here that can change a verdict, such as the installed packages."""

    def lacks(self, task: Task) -> str | None:
        """Name what must be installed before the task can run, if that is known in advance."""

    def run(self, program: Program) -> Verdict:
        """Block until there is a verdict, or raise HarnessFault."""

    def close(self) -> None:
        """End what is running. Calls of `run` that are under way raise HarnessFault."""
