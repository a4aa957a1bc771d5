"""Finds a declared language's programs on this machine, and makes jobs that run them."""

import fnmatch
import glob
import os
import re
import shlex
import shutil
import subprocess
import tempfile
import weakref
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from pytest_codeexec.errors import HarnessFault
from pytest_codeexec.languages.declaration import Declaration
from pytest_codeexec.sandbox import Job, Profile, Sandbox

ANSWER_TIME_S = 300
SYSTEM_PROGRAMS = ("/usr/local/bin", "/usr/bin", "/bin")
# What an install keeps beside its `bin`. Not `etc`, where users keep their tokens.
INSTALLED_FOLDERS = ("bin", "conf", "include", "lib", "lib64", "libexec", "share", "*-linux-gnu*")

_PLACEHOLDER = re.compile(r"\{\{(\w+)\}\}")


def fill(template: str, values: Mapping[str, str]) -> str:
    """Fill in the placeholders, in one pass, so that none in a value is touched."""
    return _PLACEHOLDER.sub(lambda found: values.get(found[1], found[0]), template)


class Toolchain:
    """A language as it is installed here. Raises HarnessFault if it is not.

    `commands` are those that its jobs will run. Their installs are shown to the jobs.
    """

    def __init__(self, declaration: Declaration, sandbox: Sandbox, commands: Iterable[str]) -> None:
        self.declaration = declaration
        self.sandbox = sandbox
        self._programs: dict[str, str] = {}
        self.home = ""
        if declaration.locate:
            self.home = self.ask(self._words(declaration.locate)).strip().rpartition("\n")[2]
        self.version = ""
        if declaration.version:
            self.version = self.ask(self._words(declaration.version)).strip().partition("\n")[0]

        self.folder = os.path.realpath(tempfile.mkdtemp(prefix="codeexec-toolchain-"))
        """For what is built once in a run. Jobs can read it and cannot write there."""
        weakref.finalize(self, _remove, self.folder, os.getpid())

        first_words = [self.split(line)[0] for line in (*commands, declaration.version) if line]
        programs = [word for word in first_words if os.path.isabs(word)]
        self.libraries = {
            variable: _entries(variable, pattern)
            for variable, pattern in declaration.search_paths.items()
        }
        self.environment = self._environment(programs)
        self.profile = Profile(readable=self._readable(programs))

    def split(self, command: str, **values: str) -> tuple[str, ...]:
        """Return a command's words, with the placeholders filled in and the program found."""
        program, *arguments = self._words(command, **values)
        return (self.find(program), *arguments)

    def find(self, program: str) -> str:
        """Return the path by which a job can start a program that is on the caller's PATH."""
        if "/" in program:
            return program
        if program not in self._programs:
            path = self._on_path(program)
            real = os.path.realpath(path)
            # A program may go by the name of its link, but jobs cannot see every folder of links.
            seen = ("/usr/bin", "/bin", os.path.dirname(real))
            self._programs[program] = path if os.path.dirname(path) in seen else real
        return self._programs[program]

    def ask(self, argv: Sequence[str], environment: Mapping[str, str] = {}) -> str:
        """Return what a command prints. It runs unconfined, so give it nothing of a sample."""
        argv = [self._on_path(argv[0]), *argv[1:]]
        try:
            done = subprocess.run(
                argv,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                errors="replace",
                env={**os.environ, **environment},
                cwd=os.sep,  # Not the user's project, whose files could configure it.
                timeout=ANSWER_TIME_S,
            )
        except (OSError, subprocess.SubprocessError) as error:
            raise self.fault(f"{argv[0]} does not work ({error})") from None
        if done.returncode:
            said = done.stderr.strip()[:300] or f"status {done.returncode}"
            raise self.fault(f"{argv[0]} does not work ({said})")
        return done.stdout or done.stderr

    def job(
        self, argv: Sequence[str], files: Mapping[str, bytes], time_s: float, memory_mb: int
    ) -> Job:
        """Return a job with the language's environment."""
        values = {"home": self.home, "memory_mb": str(memory_mb)}
        return Job(
            time_s,
            memory_mb,
            tuple(argv),
            files=tuple(files.items()),
            env=tuple((name, fill(value, values)) for name, value in self.environment.items()),
            reserved_mb=self.declaration.reserved_mb,
        )

    def fault(self, trouble: str) -> HarnessFault:
        """Return a fault of this install, with the way to mend it."""
        return HarnessFault(f"{self.declaration.name}: {trouble}: {self.declaration.install}")

    def _words(self, command: str, **values: str) -> list[str]:
        values["home"] = self.home
        return [fill(word, values) for word in shlex.split(command)]

    def _on_path(self, program: str) -> str:
        # ccache and distcc stand in for a compiler, and could not work in the sandbox.
        folders = [f for f in os.get_exec_path() if not re.search("ccache|distcc", f)]
        path = shutil.which(program, path=os.pathsep.join(folders))
        if path is None:
            raise self.fault(f"{program} is not on PATH")
        return os.path.abspath(path)

    def _environment(self, programs: list[str]) -> dict[str, str]:
        folders = dict.fromkeys([*map(os.path.dirname, programs), *SYSTEM_PROGRAMS])
        environment = {"PATH": os.pathsep.join(folders), **self.declaration.environment}
        for variable, entries in self.libraries.items():
            declared = environment.get(variable, "")
            environment[variable] = os.pathsep.join(filter(None, [*entries, declared]))
        return environment

    def _readable(self, programs: list[str]) -> tuple[str, ...]:
        paths = [self.folder, self.home, str(Path(__file__).parent / "drivers")]
        for program in programs:
            paths += _install_of(program)
        for pattern in self.declaration.readable:
            paths += glob.glob(fill(pattern, {"home": self.home}))
        for entries in self.libraries.values():
            paths += entries
        return tuple(sorted(set(filter(None, paths))))


def _entries(variable: str, pattern: str) -> list[str]:
    entries = filter(None, os.environ.get(variable, "").split(os.pathsep))
    paths = fnmatch.filter(map(os.path.abspath, entries), pattern)
    return [path for path in paths if os.path.exists(path)]


def _install_of(program: str) -> list[str]:
    """Return the program, and the folders that were installed with it."""
    real = Path(program).resolve()
    prefix = real.parent.parent
    if real.is_relative_to("/usr/bin"):
        return []  # Every job sees the system's own.
    # In ~/bin or /tmp/bin, what lies beside the program belongs to the user.
    shared = (Path.home().resolve(), Path(tempfile.gettempdir()).resolve())
    if real.parent.name != "bin" or any(place.is_relative_to(prefix) for place in shared):
        return [str(real)]
    return [str(path) for folder in INSTALLED_FOLDERS for path in prefix.glob(folder)]


def _remove(folder: str, owner: int) -> None:
    if os.getpid() == owner:  # Not when a forked copy of the caller ends.
        shutil.rmtree(folder, ignore_errors=True)
