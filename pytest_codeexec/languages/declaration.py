"""A language as data: what it is called, how its programs are built and run, and what it needs.

Files, commands, paths and variables are templates, in which these names are filled in:

    {{code}}       the task's header and the sample
    {{tests}}      the task's test program
    {{key}}        a secret, new for each run
    {{memory_mb}}  the memory limit
    {{home}}       the path that `Declaration.locate` prints

A test program passes if it exits with status 0 and has written the line `{{key}}["done"]` to
descriptor 3, which is also /dev/fd/3. A recipe writes that receipt once the tests have ended.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Literal

from msgspec import Struct

from pytest_codeexec.languages.syntax import Syntax
from pytest_codeexec.model import Program, Script

if TYPE_CHECKING:
    from pytest_codeexec.sandbox import Outcome


class Recipe(Struct, frozen=True, kw_only=True):
    """How one kind of program is laid out, built and started.

    A command is split as a shell would split it. Its first word is looked up on the caller's PATH,
    unless it holds a slash.
    """

    files: Mapping[str, str | bytes]
    """The name and the template of each file. Bytes are written as they are."""
    run: str
    compile: str = ""
    """Runs once for a sample, confined, and not on the sample's clock."""
    products: tuple[str, ...] = ()
    """The files that `compile` makes. If there are any, `run` gets them in place of `files`."""
    values: Mapping[str, str] = {}
    """More placeholders for `files`, or other values for the usual ones."""
    rewrites: Mapping[str, str] = {}
    """Patterns to replace in the tests, outside strings and comments, each with a template.

    Tests may end by calling `exit`, so that call is replaced with one that writes the receipt.
    """
    explain: Callable[[Outcome, str], Outcome] | None = None
    """Is given a run's outcome and the key, and adds records of what the program could not say."""
    runs_batches: bool = False
    """Whether a stdin program looks for the file `batch`, which `drivers.batch` describes."""
    fallback: Recipe | None = None
    """Makes this recipe a quick trial. The fallback judges a sample that is slow in the trial."""
    sure_failure: str = ""
    """A pattern. A trial that fails without printing it is also left to the fallback."""


class SelfTest(Struct, frozen=True):
    """A sample and a test program that pass, and use the libraries that benchmarks' tests use."""

    code: str
    tests: str


Recipes = Recipe | Callable[[Program], Recipe] | None
"""A recipe, a function that picks one for a program, or None where such tests cannot be run."""


class Declaration(Struct, frozen=True, kw_only=True):
    """All that readers, extraction and the executor know of a language."""

    name: str
    """What `Task.language` holds, in lower case."""
    aliases: tuple[str, ...] = ()
    """Its other names in task files, ids and fences, and its file extensions, in lower case."""
    syntax: Syntax = Syntax()

    script: Recipes = None
    """For a test program that follows the sample."""
    stdin: Recipes = None
    """For a whole program that reads its input and prints its answer."""
    calls: Recipes = None
    """For calls of a function. It needs a driver that reports the values returned."""
    targets: Recipes = None
    typing: Literal["dynamic", "json", "static"] = "dynamic"
    """How the values that calls return are compared."""

    syntax_error: str = ""
    """A pattern that finds the first complaint about the source, in multi-line mode.

    It is searched for in what a failed `compile` printed or, with no `compile`, in the stderr of
    a failed run. The group `line`, if there is one, is a line of the file that holds `{{code}}`.
    The group `what`, or else the whole match, is shown.
    """
    out_of_memory: str = ""
    """A pattern that finds the runtime's last words, on stderr, when it is refused memory."""

    install: str = ""
    """What to do if the toolchain is absent or fails its self-test: "apt install lua5.3"."""
    version: str = ""
    """A command whose first line of output names the toolchain's version. It runs unconfined."""
    self_test: SelfTest | None = None
    locate: str = ""
    """A command that prints where the toolchain is. It runs unconfined; jobs may read there."""
    readable: tuple[str, ...] = ()
    """Glob patterns of what else jobs may read, besides the system's programs and libraries."""
    environment: Mapping[str, str] = {}
    search_paths: Mapping[str, str] = {}
    """Variables such as CLASSPATH, each with a glob pattern. Those entries of the caller's
    variable that match are shown to jobs, and go in front of its value in `environment`."""
    reserved_mb: int = 0
    """Memory that the runtime maps and never uses."""
    compiler: str = "pytest_codeexec.languages.compilers:Compiler"
    """The class that builds programs. A subclass can be faster than running a command each time."""


def header_of(program: Program) -> str:
    """Return the task's header, as whole lines."""
    header = program.task.header
    return header.removesuffix("\n") + "\n" if header else ""


def tests_of(program: Program) -> str:
    """Return the task's test program, or nothing if its tests are of another kind."""
    tests = program.task.tests
    return tests.source if isinstance(tests, Script) else ""
