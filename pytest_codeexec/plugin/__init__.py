"""The pytest plugin. Every pytest run loads this file, so the rest is imported only on demand."""

from collections.abc import Generator
from typing import Any, NamedTuple

import pytest

from pytest_codeexec import hookspecs

UNGRADED = "codeexec_ungraded"
MARKERS = {
    "codeexec": "a sample of model-written code",
    "codeexec_pass": "a sample that passed every test",
    "codeexec_assertion_fail": "a sample that loaded, and failed a test",
    "codeexec_timeout": "a sample that ran out of time or never ends",
    "codeexec_syntax_error": "a sample that has no code or does not compile",
    "codeexec_error": "a sample that raised while loading, crashed or broke a limit",
    UNGRADED: "a sample with no exit code, as after a harness fault",
}


class Option(NamedTuple):
    """A command-line option and its ini twin. plugin/options.py checks the values."""

    flag: str
    metavar: str
    help: str
    ini_type: Any = "string"
    action: str = "store"

    @property
    def ini(self) -> str:
        """The option's name in the ini file."""
        return "codeexec_" + self.flag[2:].removeprefix("codeexec-").replace("-", "_")


OPTIONS = {
    option.ini.removeprefix("codeexec_"): option
    for option in (
        Option(
            "--codeexec-tasks",
            "FILE|NAME",
            "The tasks: a file, a glob, an address, or humaneval, humaneval+ or mbpp+. Default: "
            "the tests in each sample's row; else tasks.jsonl beside the samples; else humaneval, "
            "for its ids.",
        ),
        Option(
            "--codeexec-field",
            "NAME=PATH",
            "Where a sample's id or text is, as in text=choices.0.message.content. Repeatable.",
            "linelist",
            "append",
        ),
        Option(
            "--codeexec-where",
            "CONDITION",
            "Keep the tasks whose field meets it, as in contest_date>=2024-08-01 or "
            "difficulty=hard. Repeatable.",
            "linelist",
            "append",
        ),
        Option(
            "--codeexec-partial",
            "",
            "Leave out samples of unknown tasks, and let a gate hold though tasks have no samples.",
            "bool",
            "store_true",
        ),
        Option("--k", "K[,K...]", "The k of pass@k, such as 1,10. Default: 1.", "args"),
        Option(
            "--codeexec-timeout",
            "SECONDS",
            "The time limit of tasks that set none. Default: that of the tasks' format.",
            "float",
        ),
        Option("--codeexec-memory", "MB", "The memory limit of a sample. Default: 4096.", "int"),
        Option(
            "--codeexec-workers",
            "N",
            "How many samples run at a time. Default: what the processors and memory allow.",
            "int",
        ),
        Option(
            "--codeexec-tolerance",
            "X",
            "How far decimals may be off in tasks that set no tolerance. 0 asks for equality. "
            "Default: 1e-6.",
            "float",
        ),
        Option(
            "--codeexec-denylist",
            "",
            "Apply the denylist of imports to every Python task, whatever its format.",
            "bool",
            "store_true",
        ),
        Option(
            "--codeexec-allow-import",
            "NAMES",
            "Modules to take off the denylist, comma-separated, or * for all.",
            "args",
        ),
        Option(
            "--codeexec-extract",
            "auto|first-block|none",
            "How code is taken from a sample: the reply's final answer, its first fenced block, "
            "or the text as given. Default: auto.",
        ),
        Option(
            "--codeexec-scoring",
            "fraction|binary",
            "Score the share of tests passed, or stop at the first failed test and score 0 or 1. "
            "Default: fraction.",
        ),
        Option(
            "--codeexec-isolation",
            "kernel|process",
            "kernel keeps samples from your files, network and processes. process is portable "
            "and does not. Default: kernel.",
        ),
        Option(
            "--codeexec-python", "PATH", "The interpreter that runs samples. Default: pytest's own."
        ),
        Option(
            "--codeexec-report",
            "FILE",
            "Write a report: .jsonl (one row a sample), .json (the summary), .md or .html. "
            "Repeatable.",
            "linelist",
            "append",
        ),
        Option(
            "--codeexec-group-by",
            "FIELD",
            "Also give scores for each value of a task field, such as difficulty. Repeatable.",
            "args",
            "append",
        ),
        Option(
            "--codeexec-fail-under",
            "METRIC=VALUE",
            "A gate, such as pass@1=0.4. With a gate, wrong samples alone do not fail the run. "
            "Repeatable.",
            "args",
            "append",
        ),
        Option(
            "--codeexec-baseline",
            "FILE",
            "A gate: fail if the score is below this earlier .jsonl report's by more than noise.",
        ),
        Option("--codeexec-judge", "PROVIDER:MODEL", "The model that grades tasks with a format."),
        Option(
            "--codeexec-backend",
            "local|ray|lambda:FUNCTION",
            "Where samples run. Default: local.",
        ),
    )
}


def typed(config: pytest.Config, *flags: str) -> list[str]:
    """List each use of these flags on the command line itself."""
    names = (str(argument).partition("=")[0] for argument in config.invocation_params.args)
    return [name for name in names if name in flags]


def pytest_addhooks(pluginmanager: pytest.PytestPluginManager) -> None:
    """Let conftest.py files hold our hooks."""
    pluginmanager.add_hookspecs(hookspecs)


def pytest_addoption(parser: pytest.Parser) -> None:
    """Add each option and its ini name."""
    group = parser.getgroup("codeexec", "grading model-written code")
    group.addoption(
        "--codeexec",
        metavar="FILE",
        help="Grade the samples in this file, folder or address. Only they are collected, unless "
        "test paths are given too. -k takes the exit codes pass, assertion_fail, timeout, "
        "syntax_error and error.",
    )
    for option in OPTIONS.values():
        how: dict[str, Any] = {"metavar": option.metavar} if option.metavar else {}
        group.addoption(
            option.flag,
            dest=option.ini,
            action=option.action,
            default=None,
            help=option.help,
            **how,
        )
        default: list[str] | None = [] if option.action == "append" else None
        parser.addini(option.ini, f"Default for {option.flag}", option.ini_type, default)


@pytest.hookimpl(wrapper=True, trylast=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> Generator[None]:
    """Prepare a run with samples."""
    if samples := early_config.known_args_namespace.codeexec:
        from pytest_codeexec.plugin import startup

        startup.spare_our_asserts(early_config)
        startup.collect_garbage_rarely(early_config)
        startup.add_conftests_beside(early_config, samples)
    return (yield)


@pytest.hookimpl(tryfirst=True)
def pytest_cmdline_main(config: pytest.Config) -> None:
    """Keep an xdist worker from clearing the store that the controller has opened."""
    if config.option.codeexec is not None and hasattr(config, "workerinput"):
        config.option.cacheclear = False


@pytest.hookimpl(trylast=True)
def pytest_configure(config: pytest.Config) -> None:
    """Register the markers and, in a run with samples, the controller or the worker."""
    for name, meaning in MARKERS.items():
        config.addinivalue_line("markers", f"{name}: {meaning}")
    if config.option.help:
        return
    if config.option.codeexec is None:
        # Such a gate would be green. One in the ini file or addopts serves only runs with samples.
        if gates := typed(config, "--codeexec-fail-under", "--codeexec-baseline"):
            raise pytest.UsageError(f"{gates[0]} needs samples: name them with --codeexec FILE")
    elif hasattr(config, "workerinput"):
        from pytest_codeexec.plugin.distributed import Worker

        config.pluginmanager.register(Worker(), "codeexec-worker")
    else:
        from pytest_codeexec.plugin.controller import Controller

        config.pluginmanager.register(Controller(), "codeexec-controller")
