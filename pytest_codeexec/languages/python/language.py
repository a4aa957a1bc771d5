"""Makes the sandbox's jobs for a Python program."""

import marshal
import re
import sys
from collections.abc import Sequence
from functools import cached_property, partial

from pytest_codeexec.errors import HarnessFault
from pytest_codeexec.judging.language import Expectation, Launch, Route
from pytest_codeexec.languages.python.inside.protocol import MODULE_NAMES, Plan, Request, TaskCode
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
HEAVY = {"unittest", "pytest", "numpy", "pandas", "scipy", "sklearn", "sympy", "matplotlib"}

# In a batch, stdin and stdout are files. In a job of its own, they behave as pipes.
_TELLS_FILES_APART = re.compile(
    r"std(?:in|out)(?:\.buffer)?\.(?:seek|tell|trunc)|fsync|lseek|/dev/stdout"
)
# It finds every import, and some words that are none.
_IMPORT = re.compile(
    r"import +([\w.]+(?: as \w+)?(?: *, *[\w.]+(?: as \w+)?)*)|from +([\w.]+) +import"
)


class Python:
    def __init__(self, sandbox: Sandbox) -> None:
        self._sandbox = sandbox
        self._plans = Memo(KEPT_BYTES, weigh=_weigh_plan)
        self._imports: Memo[frozenset[str]] = Memo(KEPT_BYTES, weigh=sys.getsizeof)

    def fingerprint(self) -> str:
        return digest(self._interpreter)

    def lacks(self, task: Task) -> str | None:
        packages = {name.partition(".")[0] for name in self._task_imports(task)}
        if isinstance(task.tests, Suite):
            packages.add(task.tests.runner)
        if packages <= self._surely_installed:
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
        if lacking := self.lacks(task):
            raise HarnessFault(f"{task.id} cannot run: {lacking}")
        profile = self._profile(task, program.code)
        request = self._request(program, key)
        job = partial(_job, program)
        if isinstance(tests, Streams):

            def batch(inputs: Sequence[str], forks: bool) -> Job:
                return job(request._replace(mode="forked" if forks else "shared", work=inputs))

            may_batch = sys.platform == "linux" and not _TELLS_FILES_APART.search(program.code)
            return Launch(job(request), profile, batch=batch if may_batch else None)
        if isinstance(tests, Calls):
            work = (task.entry_point, tests.notation, tests.inputs)
            return Launch(job(request._replace(mode="calls", work=work)), profile)
        plan = self._plan(task)
        if plan.route == "open":
            return Launch(job(request._replace(mode="open", work=plan.for_tests)), profile)
        if plan.route == "data":
            request = request._replace(mode="literals", work=plan.for_sample)
            expectations = [Expectation(*each) for each in plan.expectations]
            return Launch(job(request), profile, expectations=expectations)
        serving = job(request._replace(mode="serve", work=plan.for_sample))
        testing = job(
            request._replace(mode="sealed", work=plan.for_tests, source="", allowed=("*",))
        )
        return Launch(serving._replace(partner=testing), profile)

    def _request(self, program: Program, key: str) -> Request:
        task = program.task
        allowed: tuple[str, ...] = ("*",)
        if program.denylist:
            allowed = (*program.allow_import, *self._task_imports(task))
        return Request(
            "main",
            key=key,
            header=task.header,
            source=program.code,
            allowed=allowed,
            stops_at_failure=program.scoring == "binary" or isinstance(task.tests, Script),
            time_s=program.timeout_s,
            recursion_limit=task.rules.recursion_limit,
        )

    def _profile(self, task: Task, code: str = "") -> Profile:
        names = {*self._task_imports(task), *_imported(code)}
        if isinstance(task.tests, Suite):
            names.add(task.tests.runner)
        preload = self._heavy.intersection(name.partition(".")[0] for name in names)
        if isinstance(task.tests, Streams):
            preload |= {"threading"}
        return Profile(RUNNER, tuple(sorted(preload | {task.rules.prelude} - {""})))

    def _task_imports(self, task: Task) -> frozenset[str]:
        """What the task's own code seems to import, and whether it calls `os.system`."""
        if isinstance(task.tests, Calls | Streams):  # Their digest may mean reading a huge row.
            return _find_imports(task)
        return self._imports.get(task.digest, partial(_find_imports, task))

    def _plan(self, task: Task) -> Plan:
        return self._plans.get(task.digest, partial(self._make_plan, task))

    def _make_plan(self, task: Task) -> Plan:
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
        payload = tuple(Request("plan", work=tuple(code)))
        job = Job(PLANNING_TIME_S, DEFAULT_MEMORY_MB, payload=payload, channel_bytes=2**30)
        outcome = self._sandbox.run(job, self._profile(task))
        if outcome.ending != "exit" or outcome.status:
            said = outcome.stderr.decode(errors="replace").strip()[-500:] or outcome.ending
            raise HarnessFault(f"the tests of {task.id} cannot be used: {said}")
        return Plan(*marshal.loads(outcome.channel))

    @cached_property
    def _interpreter(self) -> tuple[str, ...]:
        return self._sandbox.greeting(PLAIN).interpreter

    @cached_property
    def _surely_installed(self) -> frozenset[str]:
        listed = (name.partition(".")[0] for name in self._interpreter)
        return frozenset([*listed, *sys.builtin_module_names, *MODULE_NAMES])

    @cached_property
    def _heavy(self) -> frozenset[str]:
        return self._surely_installed & HEAVY


def _job(program: Program, request: Request) -> Job:
    output_bytes = program.task.rules.output_bytes
    return Job(
        program.timeout_s, program.memory_mb, payload=tuple(request), output_bytes=output_bytes
    )


def _test_code(task: Task) -> tuple[str, tuple[str, ...]]:
    """The code that sets the tests up, and the tests that are code."""
    match task.tests:
        case Targets(targets, setup):
            return setup, targets
        case Script(source) | Suite(source):
            return "", (source,)
    return "", ()


def _find_imports(task: Task) -> frozenset[str]:
    setup, sources = _test_code(task)
    code = "\n".join([task.header, task.starter, setup, *sources])
    return frozenset(_imported(code) + ["os.system"] * ("os.system" in code))


def _imported(code: str) -> list[str]:
    if "import" not in code:
        return []
    names = []
    for listed, source in _IMPORT.findall(code):
        names += [source] if source else [part.split()[0] for part in listed.split(",")]
    return names


def _weigh_plan(plan: Plan) -> int:
    expected = sum(len(test) + len(value) for test, _, value in plan.expectations)
    return len(plan.for_sample) + len(plan.for_tests) + expected
