"""Runs programs on this machine."""

import pluggy

from pytest_codeexec.errors import HarnessFault
from pytest_codeexec.judging.language import Language
from pytest_codeexec.judging.referee import Referee
from pytest_codeexec.languages.python.language import PLAIN
from pytest_codeexec.memo import Memo
from pytest_codeexec.model import Program, Settings, Task, Verdict, digest
from pytest_codeexec.sandbox import Confinement, Sandbox
from pytest_codeexec.store import Store

MOST_LANGUAGES = 1000


def pytest_codeexec_backend(
    settings: Settings, hooks: pluggy.HookRelay, store: Store
) -> "LocalBackend | None":
    if settings.backend != "local":
        return None
    return LocalBackend(settings.isolation, settings.python, hooks, store, settings.workers)


class LocalBackend:
    def __init__(
        self,
        confinement: Confinement,
        python: str | None,
        hooks: pluggy.HookRelay,
        store: Store,
        workers: int | None = None,
    ) -> None:
        self._sandbox = Sandbox(confinement, python, workers)
        self.concurrency = self._sandbox.slots
        self._confinement, self._hooks, self._store = confinement, hooks, store
        self._languages: Memo[Language] = Memo(MOST_LANGUAGES)
        self._installed: Memo[str] = Memo(MOST_LANGUAGES)
        self._fingerprints: Memo[str] = Memo(MOST_LANGUAGES)
        self._referee = Referee(self._sandbox, self._language, self.fingerprint, store)

    def describe(self) -> str:
        protections = self._sandbox.greeting(PLAIN).protections
        level = "kernel" if self._confinement == "kernel" else "process"
        inherited = self._sandbox.limits()
        limits = (
            f"resource limits with the inherited {inherited}" if inherited else "resource limits"
        )
        return f"{level} ({', '.join([*protections, limits])})"

    def installed(self, language: str) -> str:
        """Return a digest of the language's toolchain and packages."""
        return self._installed.get(language, lambda: self._language(language).fingerprint())

    def fingerprint(self, language: str) -> str:
        """Return a digest of all on this machine that can change a verdict."""
        return self._fingerprints.get(
            language, lambda: digest(self.describe(), self.installed(language))
        )

    def lacks(self, task: Task) -> str | None:
        """Say what must be installed before this task can run, if anything."""
        return self._language(task.language).lacks(task)

    def run(self, program: Program) -> Verdict:
        return self._referee.run(program)

    def close(self) -> None:
        self._sandbox.close()

    def _language(self, name: str) -> Language:
        return self._languages.get(name, lambda: self._make_language(name))

    def _make_language(self, name: str) -> Language:
        found: Language | None = self._hooks.pytest_codeexec_language(
            name=name, sandbox=self._sandbox, store=self._store
        )
        if found is None:
            raise HarnessFault(f"no plugin runs the language {name!r}")
        return found
