"""The walls that a fork server puts up around itself, and with it around every job.

Namespaces come before these, and before the fork server's interpreter starts: see namespaces.py.
"""

import os

from . import interpreter, landlock, linux, seccomp
from .wire import Setup

# Where the jobs' folder and the `python` commands are in namespaces.
SCRATCH, COMMANDS = "/tmp", "/.python"


def readable_paths(setup: Setup) -> list[str]:
    """Return all that a job may read, but for its own folder and the `python` commands."""
    return interpreter.readable_paths() + [path for path in setup.readable if os.path.exists(path)]


class Walls:
    """Chooses and applies Landlock and the filter, by what the host and the setup allow."""

    def __init__(self, setup: Setup, folder: str, in_namespaces: bool) -> None:
        self.folder = SCRATCH if in_namespaces else folder
        self.commands = COMMANDS if in_namespaces else interpreter.commands_in(setup.folder)
        self._setup, self._in_namespaces = setup, in_namespaces
        self._supervised_calls = ""

    def restrict_files(self) -> tuple[str, ...]:
        """Return the protections that are in force once `filter_calls` has run too."""
        if self._setup.confinement == "process":
            return ()
        if self._in_namespaces:
            if not landlock.lets_files_move():
                return "namespaces", "seccomp"
            landlock.restrict(["/"], self.folder)
            return "namespaces", "Landlock", "seccomp"
        if self._setup.confinement == "seccomp":
            linux.drop_capabilities()
            self._supervised_calls = seccomp.USING_FILES
            return ("seccomp",)
        # Root may need this to reach an interpreter in another user's home. Landlock outranks it.
        linux.drop_capabilities(keep=1 << linux.CAP_DAC_OVERRIDE)
        if not landlock.lets_files_move():
            self._supervised_calls = seccomp.MOVING_FILES
        readable = [*readable_paths(self._setup), self.commands, *landlock.PROC_FILES]
        landlock.restrict(readable, self.folder)
        return "Landlock", "seccomp"

    def filter_calls(self) -> list[int]:
        """Install the filter, and return its listener if it has one. This must come last."""
        if self._setup.confinement == "process":
            return []
        return seccomp.install(
            self._in_namespaces, self._supervised_calls, self._setup.few_processes
        )
