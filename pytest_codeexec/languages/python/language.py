"""Makes the sandbox's jobs for a Python program."""

import marshal
import sys
from collections.abc import Sequence
from functools import cached_property, partial

from msgspec.structs import replace

from pytest_codeexec.errors import HarnessFault
from pytest_codeexec.judging.language import Expectation, Launch, Route
from pytest_codeexec.languages.python import scanning
from pytest_codeexec.languages.python.inside.protocol import (
    MODULE_NAMES,
    Assignment,
    TaskCode,
    TaskPlan,
)
from pytest_codeexec.memo import MEGABYTE, Memo
from pytest_codeexec.model import (
    DEFAULT_MEMORY_MB,
    Calls,
    Program,
    Script,
    Streams,
    Suite,
    Targets,
    Task,
    digest,
)
from pytest_codeexec.sandbox import Job, Profile, Sandbox

RUNNER = "pytest_codeexec.languages.python.inside.runner"
PLAIN = Profile(RUNNER)
PLANNING_TIME_S = 60.0
KEPT_BYTES = 64 * MEGABYTE

# Slow to import, so they are loaded once, in warm interpreters that only their users get.
HEAVY = {
    *("unittest", "pytest", "numpy", "pandas", "scipy", "sklearn", "sympy", "matplotlib", "torch")
}


class Python:
    """The `Language` whose programs run in forks of a warm interpreter."""

    def __init__(self, sandbox: Sandbox) -> None:
        self._sandbox = sandbox
        self._plans = Memo(KEPT_BYTES, weigh=_weigh_plan)
        self._imports: Memo[frozenset[str]] = Memo(KEPT_BYTES, weigh=sys.getsizeof)

    def fingerprint(self) -> str:
        return digest(self._interpreter)

    def lacks(self, task: Task) -> str | None:
        if scanning.packages(self._task_imports(task)) <= self._surely_installed:
            return None
        missing = self._plan(task).missing
        if not missing:
            return None
        return (
            f"the package '{missing[0]}' is not installed. "
            "Install it, or name another interpreter with --codeexec-python"
        )

    def route(self, task: Task) -> Route:
        if isinstance(task.tests, Calls | Streams):
            return "data"
        return self._plan(task).route

    def launch(self, program: Program, key: str) -> Launch:
        task, tests = program.task, program.task.tests
        lacking = self.lacks(task)
        if lacking:
            raise HarnessFault(f"{task.id} cannot run: {lacking}")
        profile = self._profile(task, program.code)
        job = partial(self._job, program, key)
        if isinstance(tests, Streams):
            if not scanning.may_batch(program.code):
                return Launch(job("main"), profile)
            may_share = scanning.may_share(f"{task.header}\n{program.code}")

            def batch(inputs: Sequence[str], forks: bool) -> Job:
                return job("shared" if may_share and not forks else "forked", inputs)

            return Launch(job("main"), profile, batch=batch)
        if isinstance(tests, Calls):
            return Launch(job("calls", (task.entry_point, tests.notation, tests.inputs)), profile)
        plan = self._plan(task)
        if plan.route == "open":
            return Launch(job("open", plan.for_tests), profile)
        if plan.route == "data":
            expectations = [Expectation(*each) for each in plan.expectations]
            return Launch(job("literals", plan.for_sample), profile, expectations=expectations)
        no_sample = replace(program, code="", denylist=False)
        testing = self._job(no_sample, key, "sealed", plan.for_tests)
        return Launch(job("serve", plan.for_sample)._replace(partner=testing), profile)

    def _job(self, program: Program, key: str, mode: str, work: object = None) -> Job:
        task = program.task
        allowed: tuple[str, ...] = ("*",)
        if program.denylist:
            allowed = (*program.allow_import, *self._task_imports(task))
        assignment = Assignment(
            mode,
            work,
            key=key,
            header=task.header,
            source=program.code,
            allowed=allowed,
            stops_at_failure=program.scoring == "binary" or isinstance(task.tests, Script),
            time_s=program.timeout_s,
            recursion_limit=task.rules.recursion_limit,
        )
        return Job(
            program.timeout_s,
            program.memory_mb,
            payload=tuple(assignment),
            output_bytes=task.rules.output_bytes,
        )

    def _profile(self, task: Task, code: str = "") -> Profile:
        preload = self._heavy & scanning.packages(self._task_imports(task) | scanning.imports(code))
        if isinstance(task.tests, Streams):
            preload |= {"threading"}
        if task.rules.prelude:
            preload |= {task.rules.prelude}
        return Profile(RUNNER, tuple(sorted(preload)))

    def _task_imports(self, task: Task) -> frozenset[str]:
        """Return what the task's own code seems to import, and `os.system` if it names that."""
        if isinstance(task.tests, Calls | Streams):  # Their digest may mean reading a huge row.
            return _find_imports(task)
        return self._imports.get(task.digest, partial(_find_imports, task))

    def _plan(self, task: Task) -> TaskPlan:
        return self._plans.get(task.digest, partial(self._make_plan, task))

    def _make_plan(self, task: Task) -> TaskPlan:
        """Have the samples' own interpreter read the task's code, in a job that no sample is in."""
        setup, sources = _test_code(task)
        kind = task.tests.runner if isinstance(task.tests, Suite) else type(task.tests).__name__
        code = TaskCode(
            kind.lower(),
            task.header,
            task.starter,
            task.entry_point,
            task.reference,
            setup,
            sources,
            task.may_seal,
        )
        payload = tuple(Assignment("plan", work=tuple(code)))
        job = Job(PLANNING_TIME_S, DEFAULT_MEMORY_MB, payload=payload, channel_bytes=2**30)
        outcome = self._sandbox.run(job, self._profile(task))
        if outcome.ending != "exit" or outcome.status:
            said = outcome.stderr.decode(errors="replace").strip()[-500:] or outcome.ending
            raise HarnessFault(f"the tests of {task.id} cannot be used: {said}")
        return TaskPlan(*marshal.loads(outcome.channel))

    @cached_property
    def _interpreter(self) -> tuple[str, ...]:
        return self._sandbox.greeting(PLAIN).interpreter

    @cached_property
    def _surely_installed(self) -> frozenset[str]:
        return scanning.packages([*self._interpreter, *sys.builtin_module_names, *MODULE_NAMES])

    @cached_property
    def _heavy(self) -> frozenset[str]:
        return self._surely_installed & HEAVY


def _test_code(task: Task) -> tuple[str, tuple[str, ...]]:
    """Return the code that sets the tests up, and the tests that are code."""
    match task.tests:
        case Targets(targets, setup):
            return setup, targets
        case Script(source) | Suite(source):
            return "", (source,)
    return "", ()


def _find_imports(task: Task) -> frozenset[str]:
    setup, sources = _test_code(task)
    code = "\n".join([task.header, task.starter, setup, *sources])
    found = scanning.imports(code)
    if "os.system" in code:
        found |= {"os.system"}
    if isinstance(task.tests, Suite):
        found |= {task.tests.runner}
    return found


def _weigh_plan(plan: TaskPlan) -> int:
    expected = sum(len(test) + len(value) for test, _, value in plan.expectations)
    return len(plan.for_sample) + len(plan.for_tests) + expected
