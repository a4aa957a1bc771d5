"""Turns the command line and the ini file into checked values."""

import math
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any, get_args

import msgspec
import pytest
from msgspec import Struct

from pytest_codeexec import formats
from pytest_codeexec.errors import InputError
from pytest_codeexec.metrics.gates import Threshold, parse_ks, parse_threshold
from pytest_codeexec.model import Extraction, Isolation, Scoring, Settings
from pytest_codeexec.plugin import OPTIONS, typed
from pytest_codeexec.plugin.startup import absolute

FLAGS = {"--codeexec", *(option.flag for option in OPTIONS.values())}
CONFIG_FILES = ("pytest.toml", "pytest.ini", "pyproject.toml", "tox.ini", "setup.cfg")


class Options(Struct, frozen=True):
    """All that the user asked of a run."""

    samples: Path | str
    """A string is an address, such as `s3://bucket/samples.jsonl`."""
    tasks: str | None
    fields: tuple[str, ...]
    where: tuple[str, ...]
    partial: bool
    settings: Settings
    ks: tuple[int, ...]
    reports: tuple[Path, ...]
    thresholds: tuple[Threshold, ...]
    baseline: Path | None
    group_by: tuple[str, ...]


def read_options(config: pytest.Config) -> Options:
    """Read and check every option. Raises InputError."""
    given = _Given(config)
    chosen = {
        "timeout_s": given.number("timeout", float),
        "memory_mb": given.number("memory", int),
        "workers": given.number("workers", int),
        "tolerance": given.number("tolerance", float, may_be_zero=True),
        "denylist": given.value("denylist"),
        "allow_import": tuple(given.words("allow_import")),
        "python": given.path_or_name("python", name=r"[^/\\]+"),
        "extract": given.choice("extract", Extraction),
        "scoring": given.choice("scoring", Scoring),
        "isolation": given.choice("isolation", Isolation),
        "backend": given.value("backend"),
        "judge": given.value("judge"),
    }
    ks = "1" if given.value("k") is None else ",".join(given.words("k"))
    if os.path.isdir(chosen["python"] or ""):
        raise given.error("python", "an interpreter, such as .venv/bin/python")
    baseline = given.value("baseline")
    if baseline == "":
        raise given.error("baseline", "the name of a .jsonl report")
    samples, tasks = config.option.codeexec, given.value("tasks")
    if not formats.is_address(samples):
        samples = absolute(config.invocation_params.dir, samples)
    if not formats.is_address(tasks or ""):
        tasks = given.path_or_name("tasks", name=r"[\w+-]+")
    return Options(
        samples=samples,
        tasks=tasks,
        fields=tuple(given.value("field")),
        where=tuple(given.value("where")),
        partial=bool(given.value("partial")),
        settings=Settings(**{key: value for key, value in chosen.items() if value is not None}),
        ks=parse_ks(ks, given.place("k")),
        reports=tuple(given.path("report", report) for report in given.value("report")),
        thresholds=tuple(map(parse_threshold, given.value("fail_under"))),
        baseline=baseline and given.path("baseline", baseline),
        group_by=tuple(given.words("group_by")),
    )


def check_command_line(config: pytest.Config) -> None:
    """Refuse a command line that pytest would take for something other than was meant."""
    if not config.option.codeexec:
        raise InputError("--codeexec needs the name of a samples file")
    if len(typed(config, "--codeexec")) > 1:
        raise InputError(
            "--codeexec takes one file. Grade each in a run of its own, then use "
            "`codeexec merge` or `codeexec compare` on their .jsonl reports"
        )
    keyword = config.option.keyword
    if re.fullmatch(r"[0-9]+(,[0-9]+)+", keyword):
        raise InputError(f"-k selects by name. pass@k takes two dashes: --k {keyword}")
    _check_config_file(config)


def runs_tests(config: pytest.Config) -> bool:
    """Whether pytest is to run its items, and not only to list or plan them."""
    listings = ("collectonly", "setuponly", "showfixtures", "show_fixtures_per_test")
    return not any(config.getoption(name, False) for name in listings)


def junit_path(config: pytest.Config) -> Path | None:
    """Return the file that --junitxml names, if any."""
    if path := config.getoption("xmlpath", None):
        return absolute(config.invocation_params.dir, os.path.expandvars(path))
    return None


def _check_config_file(config: pytest.Config) -> None:
    """Refuse to run where a path after a space led pytest away from the project's settings.

    pytest takes that path for a test folder and looks for its config file from there, so a gate
    that the project set would be dropped without a word.
    """
    if config.option.inifilename or config.args_source == config.ArgsSource.ARGS:
        return
    if FLAGS.isdisjoint(config.invocation_params.args):
        return
    ours = "|".join(rf"{option.ini}\s*=|{option.flag}\b" for option in OPTIONS.values())
    in_pytest_section = re.compile(rf"(?s)\[(tool[.:])?pytest\b.*({ours})".encode())
    start = config.invocation_params.dir
    for folder in (start, *start.parents):
        if config.inipath and config.inipath.parent == folder:
            return
        for file in (folder / name for name in CONFIG_FILES):
            if file.is_file() and in_pytest_section.search(file.read_bytes()):
                raise InputError(
                    f"pytest did not read {file}, because it took a path that follows an option "
                    f"for a test folder. Write the paths with '=', as in "
                    f"--codeexec={config.option.codeexec}, or name the config file with -c."
                )


class _Given:
    """An option's value from the command line, or else from the ini file."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config

    def _typed(self, key: str) -> bool:
        return self._config.getoption(OPTIONS[key].ini) is not None

    def value(self, key: str) -> Any:
        """Return it unchecked."""
        option = OPTIONS[key]
        if self._typed(key):
            return self._config.getoption(option.ini)
        try:
            return self._config.getini(option.ini)
        except (TypeError, ValueError, pytest.UsageError) as error:
            if option.ini_type in ("args", "linelist") and (items := self._toml_items(option.ini)):
                return items
            raise InputError(f"{self.place(key)}: {error}") from None

    def _toml_items(self, name: str) -> list[str]:
        """Read a list that pytest's native TOML refuses: one of numbers, or a lone value."""
        file = self._config.inipath
        if file is None or file.suffix != ".toml":
            return []
        tables = msgspec.toml.decode(file.read_bytes())
        table = tables.get("pytest") or tables.get("tool", {}).get("pytest", {})
        value = table.get(name, [])
        return [str(item) for item in value] if isinstance(value, list) else [str(value)]

    def choice(self, key: str, allowed: object) -> Any:
        """Return it, if it is in this Literal."""
        if self.value(key) not in (None, *get_args(allowed)):
            raise self.error(key, "one of " + ", ".join(get_args(allowed)))
        return self.value(key)

    def place(self, key: str) -> str:
        """Say where it was given."""
        option = OPTIONS[key]
        return option.flag if self._typed(key) else f"{option.ini} in {self._config.inipath}"

    def error(self, key: str, wanted: str) -> InputError:
        """Make the error for a bad value."""
        return InputError(f"{self.place(key)} needs {wanted}, not {self.value(key)!r}")

    def words(self, key: str) -> list[str]:
        """Split it at commas."""
        value = self.value(key) or []
        parts = [value] if isinstance(value, str) else map(str, value)
        return [word.strip() for part in parts for word in part.split(",") if word.strip()]

    def number(self, key: str, kind: type[float], may_be_zero: bool = False) -> float | None:
        """Convert it to a finite number."""
        if self.value(key) is None:
            return None
        with suppress(ValueError):
            number = kind(self.value(key))
            if 0 < number < math.inf or (may_be_zero and number == 0):
                return number
        bound = "from 0 up" if may_be_zero else "above 0"
        raise self.error(key, f"a {'whole ' if kind is int else ''}number {bound}")

    def path(self, key: str, value: str) -> Path:
        """Make a path absolute, from the folder where it was given."""
        ini = None if self._typed(key) else self._config.inipath
        return absolute(ini.parent if ini else self._config.invocation_params.dir, value)

    def path_or_name(self, key: str, name: str) -> str | None:
        """Make it a path, unless it looks like a name and is no file."""
        value = self.value(key)
        if value is None:
            return None
        if not value:
            raise self.error(key, "a name or a path")
        path = self.path(key, value)
        return str(value if re.fullmatch(name, value) and not path.exists() else path)
