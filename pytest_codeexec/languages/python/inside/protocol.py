"""What the caller, the planning job and a sample's jobs hand each other, through `marshal`."""

from types import CodeType
from typing import Any, Literal, NamedTuple

TESTS_FILE, TASK_FILE = "<tests>", "<task>"
MODULE_NAME = "solution"
# So that tests can import the sample, or patch it, under the names that their authors used.
MODULE_NAMES = (MODULE_NAME, "__main__", "__test__")
SOLUTION = "Solution"
"""The class whose methods are the functions under test, in LeetCode's style."""

_SHAREABLE = """__future__ array bisect cmath collections copy dataclasses datetime enum fractions
functools heapq io itertools json math operator os queue random re statistics string sys threading
time typing"""
SHAREABLE_MODULES = frozenset(_SHAREABLE.split())
"""Using these leaves nothing behind that a batch would not undo or notice."""

# What instrumented tests call. No Python source can spell these names.
GOT, WANTED, RETURNED, HELD, EXAMINE = "<got>", "<wanted>", "<returned>", "<held>", "<examine>"


class Assignment(NamedTuple):
    """What one job is to do."""

    mode: str
    work: Any = None
    """What that mode needs, such as inputs or compiled tests."""
    key: str = ""
    header: str = ""
    source: str = ""
    allowed: tuple[str, ...] = ("*",)
    """The entries that are lifted from the denylist."""
    stops_at_failure: bool = False
    time_s: float = 0.0
    recursion_limit: int | None = None


class TaskCode(NamedTuple):
    """What planning is told of a task."""

    kind: str
    """`targets`, `script`, `unittest`, `pytest`, or a kind of test that is data."""
    header: str
    starter: str
    entry_point: str | None
    reference: str | None
    setup: str
    tests: tuple[str, ...]
    may_seal: bool


class TaskPlan(NamedTuple):
    """What planning found."""

    route: Literal["data", "apart", "open"]
    missing: tuple[str, ...] = ()
    """The packages that the task cannot do without, and that are not installed."""
    for_sample: bytes = b""
    """A `SamplePart`, if the task is sealed."""
    for_tests: bytes = b""
    """A `TestsPart`, unless the tests have become data."""
    expectations: tuple[tuple[str, Any, bytes], ...] = ()


class SamplePart(NamedTuple):
    """All that the sample's process may know of sealed tests."""

    imports: CodeType
    """Those of the tests, which a plain run would leave in the sample's globals."""
    functions: tuple[str, ...]
    classes: tuple[str, ...]
    calls: tuple[CodeType, ...]
    tests_use_random: bool


class TestsPart(NamedTuple):
    """A task's tests, ready to run."""

    kind: str
    imports: CodeType
    modules: tuple[str, ...]
    """What the tests import, by dotted name."""
    helpers: CodeType
    """The task's own functions and classes, for sealed tests."""
    functions: tuple[str, ...]
    """The only names that sealed tests take from the sample."""
    classes: tuple[str, ...]
    setup: CodeType
    steps: tuple[CodeType, ...]
    """One for each target, or the whole file."""
    statements: bytes
    """The text of the statement at each line. It is read only after a failure."""
    own_endings: frozenset[int]
    """The lines on which the tests themselves exit or skip."""
    skips_blindly: bool
    """Whether no skip of theirs can depend on the sample."""
    has_wildcards: bool
    """Whether they use objects of their own that equal anything."""
    imports_sample: bool
    """Whether they are written as a module of their own, and not to follow the sample."""
