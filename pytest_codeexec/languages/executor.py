"""Starts the programs of any declared language."""

import pkgutil
import re
import threading
from functools import partial
from pathlib import Path

from msgspec.structs import astuple

from pytest_codeexec.errors import HarnessFault
from pytest_codeexec.judging.language import Launch, Refusal, Route
from pytest_codeexec.languages import catalog, compilers, drivers
from pytest_codeexec.languages.compilers import Compiler, Files
from pytest_codeexec.languages.declaration import Declaration, Recipe, header_of, tests_of
from pytest_codeexec.languages.syntax import Syntax, mask
from pytest_codeexec.languages.toolchain import Toolchain, fill
from pytest_codeexec.memo import Memo
from pytest_codeexec.model import Calls, Program, Script, Streams, Targets, Task, digest
from pytest_codeexec.sandbox import Outcome, Sandbox

SELF_TEST_TIME_S = 60.0
TASKS_REMEMBERED = 1024
ANY_KEY = "0" * 32
LAST_WORDS_BYTES = 16384


def pytest_codeexec_language(name: str, sandbox: Sandbox) -> "Executor | None":
    """Return the executor of a language whose declaration has recipes."""
    declaration = catalog.find(name)
    if declaration is None or not (declaration.script or declaration.stdin or declaration.calls):
        return None
    return Executor(declaration, sandbox)


class Executor:
    """Builds and launches programs by a declaration's recipes.

    The first thread to launch a program runs the self-test. Others go ahead, but nothing that
    their programs come to is passed on until the self-test has passed.
    """

    def __init__(self, declaration: Declaration, sandbox: Sandbox) -> None:
        self._declaration = declaration
        self._sandbox = sandbox
        offered = {
            Script: declaration.script,
            Calls: declaration.calls,
            Targets: declaration.targets,
            Streams: declaration.stdin,
        }
        self._recipes = {kind: recipes for kind, recipes in offered.items() if recipes}
        self._compilers: Memo[Compiler | str] = Memo(1)
        self._testing = threading.Lock()
        self._self_test: Memo[str | None] = Memo(1)
        self._faults_in_tests: Memo[str | None] = Memo(TASKS_REMEMBERED)

    @property
    def toolchain(self) -> Toolchain:
        """The language's install. Raises HarnessFault if there is none."""
        return self._compiler().toolchain

    def fingerprint(self) -> str:
        """Return a digest of the toolchain's version and of the user's libraries."""
        toolchain = self.toolchain
        libraries = [Path(path) for paths in toolchain.libraries.values() for path in paths]
        packages = [file for path in libraries for file in sorted(path.glob("*/package.json"))]
        return digest(toolchain.version, toolchain.libraries, [f.read_bytes() for f in packages])

    def lacks(self, task: Task | None = None) -> str | None:
        """Say what is wrong with the toolchain, if anything. The self-test runs once."""
        return self._self_test.get("", self._run_self_test)

    def route(self, task: Task) -> Route:
        """Say whether the task's tests are data, or code in the sample's process."""
        return "data" if isinstance(task.tests, Calls | Streams) else "open"

    def launch(self, program: Program, key: str) -> Launch | Refusal:
        """Build the program and return its job, or the compiler's refusal."""
        if self._testing.acquire(blocking=False):
            try:
                _raise(self.lacks())
            finally:
                self._testing.release()
        try:
            launch = self._launch(self._recipe(program), program, key)
        except HarnessFault:
            _raise(self.lacks())
            raise
        if isinstance(launch, Refusal):
            _raise(self.lacks())
            if launch.reason == "invalid_syntax" and not launch.line:
                # The compiler names no line of the sample, so rule out the other culprits.
                _raise(self._run_self_test())
                self._require_sound_tests(program.task)
        return launch

    def _compiler(self) -> Compiler:
        found = self._compilers.get("", self._find_compiler)
        if isinstance(found, str):
            raise HarnessFault(found)
        return found

    def _find_compiler(self) -> Compiler | str:
        recipes = [self._recipe(example) for example in self._examples()]
        commands = [command for recipe in recipes for command in (recipe.compile, recipe.run)]
        kind: type[Compiler] = pkgutil.resolve_name(self._declaration.compiler)
        try:
            return kind(Toolchain(self._declaration, self._sandbox, commands))
        except HarnessFault as fault:
            return str(fault)

    def _examples(self) -> list[Program]:
        """Return the self-test as a test program and as a stdin program, if those can run."""
        self_test = self._declaration.self_test
        code, source = astuple(self_test) if self_test else ("", "")
        return [
            Program(
                Task("self-test", tests, language=self._declaration.name), code, SELF_TEST_TIME_S
            )
            for tests in (Script(source), Streams(("",), ("",)))
            if type(tests) in self._recipes
        ]

    def _run_self_test(self) -> str | None:
        try:
            toolchain = self.toolchain
            if self._declaration.self_test is None:
                return None
            program = self._examples()[0]
            recipe = self._recipe(program)
            launch = self._launch(recipe.fallback or recipe, program, ANY_KEY)
            if isinstance(launch, Refusal):
                raise toolchain.fault(f"its self-test does not compile ({launch.detail})")
            outcome = self._sandbox.run(launch.job, launch.profile)
            has_receipt = f'{ANY_KEY}["done"]'.encode() in outcome.channel
            if (
                outcome.ending != "exit"
                or outcome.status
                or (tests_of(program) and not has_receipt)
            ):
                said = compilers.printed(outcome) or outcome.channel.decode(errors="replace")
                said = " ".join(said.split())[:300] or f"{outcome.ending} {outcome.status}"
                raise toolchain.fault(f"its self-test fails ({said})")
        except HarnessFault as fault:
            return str(fault)
        return None

    def _recipe(self, program: Program) -> Recipe:
        task = program.task
        recipes = self._recipes.get(type(task.tests))  # type: ignore[arg-type]
        if recipes is None:
            raise HarnessFault(
                f"{task.id} has tests of the kind {type(task.tests).__name__}, and "
                f"{task.language} runs only {', '.join(kind.__name__ for kind in self._recipes)}"
            )
        return recipes if isinstance(recipes, Recipe) else recipes(program)

    def _launch(self, recipe: Recipe, program: Program, key: str) -> Launch | Refusal:
        toolchain = self.toolchain
        values = {"key": key, "memory_mb": str(program.memory_mb), "home": toolchain.home}
        files = _files(recipe, program, values, self._declaration.syntax)
        if recipe.compile:
            built = self._compiler().build(recipe, files, program)
            if isinstance(built, Refusal):
                return built
            files = built
        argv = toolchain.split(recipe.run, **values)
        job = toolchain.job(argv, files, program.timeout_s, program.memory_mb)
        fallback = None
        if recipe.fallback:
            fallback = partial(self._launch, recipe.fallback, program, key)
        return Launch(
            job,
            toolchain.profile,
            typing=self._declaration.typing,
            explain=partial(self._explain, recipe, program, key),
            optimised=fallback,
            batch=partial(drivers.batch, job) if recipe.runs_batches else None,
        )

    def _explain(self, recipe: Recipe, program: Program, key: str, outcome: Outcome) -> Outcome:
        """Read the last words of a run that failed."""
        _raise(self.lacks())
        declaration = self._declaration
        if outcome.ending in ("exit", "signal") and outcome.status:
            if recipe.sure_failure and not re.search(
                recipe.sure_failure, compilers.printed(outcome), re.MULTILINE
            ):
                return outcome._replace(ending="time", channel=b"")  # Calls for the fallback.
            said = outcome.stderr[-LAST_WORDS_BYTES:].decode(errors="replace")
            if declaration.out_of_memory and re.search(declaration.out_of_memory, said):
                return outcome._replace(ending="memory")
            pattern = "" if recipe.compile else declaration.syntax_error
            if refusal := compilers.complaint(pattern, said, recipe, program):
                return drivers.with_record(outcome, key, "stop", *astuple(refusal))
        return recipe.explain(outcome, key) if recipe.explain else outcome

    def _require_sound_tests(self, task: Task) -> None:
        """Raise HarnessFault if the tests do not compile with the task's reference either."""

        def find_fault() -> str | None:
            reference = Program(task, task.reference or "")
            launch = self._launch(self._recipe(reference), reference, ANY_KEY)
            if isinstance(launch, Refusal) and not launch.line:
                return f"the tests of {task.id} do not compile with its reference: {launch.detail}"
            return None

        if task.reference:
            _raise(self._faults_in_tests.get(task.digest, find_fault))


def _raise(fault: str | None) -> None:
    if fault:
        raise HarnessFault(fault)


def _files(recipe: Recipe, program: Program, values: dict[str, str], syntax: Syntax) -> Files:
    code = header_of(program) + program.code
    values = {**values, "code": code, "tests": tests_of(program), **recipe.values}
    for pattern, template in recipe.rewrites.items():
        values["tests"] = _rewritten(values["tests"], pattern, fill(template, values), syntax)
    files = {}
    for name, content in recipe.files.items():
        if isinstance(content, str):
            content = fill(content, values).encode(errors="replace")
        files[name] = content
    return files


def _rewritten(tests: str, pattern: str, replacement: str, syntax: Syntax) -> str:
    if not re.search(pattern, tests):  # Lexing takes longer than some samples do.
        return tests
    for found in reversed(list(re.finditer(pattern, mask(tests, syntax)))):
        tests = tests[: found.start()] + replacement + tests[found.end() :]
    return tests
