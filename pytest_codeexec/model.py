"""The records that a sample passes through: Task and Sample, Program, Verdict, Result."""

import hashlib
from collections.abc import Mapping
from functools import cached_property
from typing import Literal, get_args

import msgspec
from msgspec import Struct

# Plain strings rather than enums, which xdist cannot send.
ExitCode = Literal["pass", "assertion_fail", "syntax_error", "timeout", "error"]
EXIT_CODES: tuple[ExitCode, ...] = get_args(ExitCode)

Reason = Literal[
    "ok",
    "wrong_value",
    "exception",
    "shortcut",
    "skipped",
    "no_code",
    "cut_off",
    "invalid_syntax",
    "time_limit",
    "never_ends",
    "load_error",
    "missing_module",
    "denied_import",
    "early_exit",
    "crash",
    "memory",
    "output_overflow",
    "process_limit",
    "disk_limit",
    "no_tests",
    "harness_fault",
]
Extraction = Literal["auto", "first-block", "none"]
Format = Literal["python", "json", "regex"]
Scoring = Literal["fraction", "binary"]
Isolation = Literal["kernel", "process"]
Comparison = Literal["lines", "words", "exact"]

DEFAULT_TIMEOUT_S = 3.0
DEFAULT_MEMORY_MB = 4096
DEFAULT_TOLERANCE = 1e-6


def digest(*parts: object) -> str:
    """Name this content, in the same way in every process."""
    return hashlib.sha256(msgspec.msgpack.encode(parts)).hexdigest()[:32]


def clip(text: str, limit: int) -> str:
    """Shorten a text to the limit, ending it with dots."""
    return text if len(text) <= limit else text[: limit - 3] + "..."


class Targets(Struct, frozen=True, tag=True):
    """Each target is a test: an expression that must be true, or statements that must not raise."""

    targets: tuple[str, ...]
    setup: str = ""
    """Runs once, after the sample has loaded."""


class Script(Struct, frozen=True, tag=True):
    """One test: a program that follows the sample and makes its own calls."""

    source: str


class Suite(Struct, frozen=True, tag=True):
    """A unittest or pytest file, scored for each test in it."""

    source: str
    runner: Literal["unittest", "pytest"] = "unittest"


class Calls(Struct, frozen=True, tag=True):
    """Arguments for the entry point, and the values that it must return."""

    inputs: tuple[str, ...]
    outputs: tuple[str, ...] | None = None
    """None where the reference solution says what is right."""
    notation: Literal["json", "source", "encoded"] = "json"
    """`json`: an input is an array of arguments, and an output is a value.

    `source`: an input is text in the task's own language, and an output is what
    `judging.values.encode` makes of a value, or empty where only the reference can say.

    `encoded`: an input is what `judging.values.encode` makes of the arguments.
    """
    base: int | None = None
    """How many leading tests make up the base score, where a benchmark has base and plus tests."""
    alternatives: tuple[str, ...] | None = None
    """Another reading of each output. It is the expected value where the reference returns it."""


class Streams(Struct, frozen=True, tag=True):
    """What a whole program is given on stdin, and what it must print."""

    inputs: tuple[str, ...]
    outputs: tuple[str, ...]


Tests = Targets | Script | Suite | Calls | Streams


class Rules(Struct, frozen=True, kw_only=True):
    """How a format judges its tasks. The defaults are those of `targets`."""

    name: str = "targets"
    """For people to read. No code may depend on it."""
    time_s: float = DEFAULT_TIMEOUT_S
    time_scope: Literal["sample", "test"] = "sample"
    """What the time limit is for. Each input of a stdin program has the whole limit either way."""
    total_s: float | None = None
    """A limit on all of a sample's tests together, where the scope is `test`."""
    denylist: bool = True
    prelude: str = ""
    """Imports that the format runs before every Python sample. Tasks share a warm copy of them."""
    recursion_limit: int | None = None
    output_bytes: int = 256 * 1024
    """The cap on output, to which four times the expected output is added."""
    compare: Comparison = "lines"
    ignore_case: bool = False
    tolerance: float = DEFAULT_TOLERANCE
    """For decimals, where neither the task nor the user sets one."""


class Task(Struct, frozen=True, dict=True):
    """One problem, whichever file format it came from."""

    id: str
    tests: Tests | None = None
    """None only for a task that is graded on its `format` alone."""
    prompt: str = ""
    """The problem in words or code, as a model or a judge is shown it."""
    starter: str = ""
    """Code that a completion continues. Empty where the prompt is not code."""
    header: str = ""
    """The task's own code that runs before the sample, such as a class `ListNode`."""
    suffix: str = ""
    """Code that follows the completion of an infilling task. Extraction puts it in place."""
    entry_point: str | None = None
    """A function's name. With `Calls`, a method of that name on a class `Solution` serves too."""
    language: str = "python"
    reference: str | None = None
    """A whole program that should pass."""
    checker: str | None = None
    """Python that defines `check(given, got, expected)`, asked when an answer differs."""
    checker_kind: Literal["function", "script"] = "function"
    """A `script` takes the paths of the input, the expected output and the sample's output, and
    prints a score that is 0 for a wrong answer."""
    tolerance: float | None = None
    """How far decimals in `Calls` and `Streams` answers may be off. 0 asks for equality."""
    timeout_s: float | None = None
    """A limit that the task's author chose in place of the format's."""
    rules: Rules = Rules()
    base_tests: Tests | None = None
    """The tests of the base score, where they are not the first of `Calls`."""
    may_seal: bool = True
    """False if the task asks to run in one process with its tests."""
    extract: Extraction | None = None
    """The task's own rule, used unless the user names one."""
    format: Format | None = None
    criteria: str = ""
    labels: Mapping[str, str] = {}
    """Short fields of the task's row, such as its difficulty, that scores can be grouped by."""

    @cached_property
    def digest(self) -> str:
        """Changes with anything that can change a verdict."""
        return digest(msgspec.structs.replace(self, id="", labels={}))

    def unpacked(self) -> "Task":
        """Return the task with its tests in memory. A large one leaves them in its file."""
        return self


class Sample(Struct, frozen=True):
    """One reply of a model to one task."""

    task: Task
    index: int
    text: str
    continues: bool = True
    """Whether the benchmark's own harness puts the task's starter in front of the text."""
    cut_off: bool = False
    """The model ran into its token limit."""
    model_score: float | None = None
    line: int = 0
    """Where the sample stands in its file, from 1; 0 if that is not known."""
    model: str = ""
    fault: str = ""
    """Why there is no reply to grade, such as a request that failed. It is a harness fault."""

    @property
    def name(self) -> str:
        """The task's id and the sample's number, as in `HumanEval/0[3]`."""
        return f"{self.task.id}[{self.index}]"


class Settings(Struct, frozen=True, kw_only=True):
    """What the user chose. None means that they left it to the task or the default."""

    timeout_s: float | None = None
    memory_mb: int = DEFAULT_MEMORY_MB
    allow_import: tuple[str, ...] = ()
    extract: Extraction | None = None
    scoring: Scoring = "fraction"
    isolation: Isolation = "kernel"
    python: str | None = None
    backend: str = "local"
    judge: str | None = None
    workers: int | None = None
    denylist: bool = False
    tolerance: float | None = None
    budget_s: float | None = None


class Program(Struct, frozen=True):
    """Code that is ready to run against a task's tests, and the terms on which it runs."""

    task: Task
    code: str
    timeout_s: float = DEFAULT_TIMEOUT_S
    may_stretch: bool = False
    """Nobody chose the time limit, so a slow reference solution raises it."""
    memory_mb: int = DEFAULT_MEMORY_MB
    allow_import: tuple[str, ...] = ()
    scoring: Scoring = "fraction"
    denylist: bool = False
    tolerance: float = DEFAULT_TOLERANCE
    budget_s: float | None = None
    """The time that all of its tests together may take."""


class Verdict(Struct, frozen=True):
    """What became of a program."""

    exit_code: ExitCode
    reason: Reason
    detail: str = ""
    score: float = 0.0
    tests_passed: int = 0
    tests_total: int = 0
    passed_base: bool | None = None
    line: int | None = None
    """The line of the code that the detail speaks of, from 1."""
    output: str = ""
    """The end of what a failing program printed."""
    duration_s: float = 0.0
    """The time that counted against the limit. Of a stdin program, that of its slowest run."""
    sealed: bool | None = None
    test_results: tuple[bool, ...] = ()


class Result(Struct, frozen=True, kw_only=True):
    """One row of a report. After a harness fault `exit_code` and `score` are None."""

    task_id: str
    sample: int
    exit_code: ExitCode | None
    passed: bool
    score: float | None
    tests_passed: int = 0
    tests_total: int = 0
    reason: Reason
    detail: str = ""
    """For `missing_module` and `denied_import`, the first name in single quotes is the module."""
    duration_s: float = 0.0
    line: int | None = None
    output: str = ""
    text: str = ""
    code: str = ""
    extraction: str = "none"
    """The rule that took `code` out of `text`."""
    passed_as_given: bool | None = None
    """Whether the text passes untouched. None unless extraction changed it."""
    passed_base: bool | None = None
    """Whether the base tests passed, where a benchmark has base and plus tests."""
    format: Format | None = None
    syntax_score: int | None = None
    model_score: float | None = None
    final_score: float | None = None
    reasoning: str = ""
    labels: Mapping[str, str] = {}
    task_digest: str = ""
    reused: bool = False
    """The verdict was stored by an earlier run."""
    sealed: bool | None = None
    """Whether the task's tests and expected values stayed out of the sample's process."""
    test_results: tuple[bool, ...] = ()
    """Whether each test that ran held, in order."""
    model: str = ""
    rules: str = ""
    """The rules that were in force, in words."""
    prompt: str = ""
    criteria: str = ""
