"""Reads a task's code once, on the samples' own interpreter, and says how its tests will run."""

import ast
import marshal
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from importlib.machinery import PathFinder
from types import CodeType
from typing import NoReturn

from pytest_codeexec.judging.showing import describe

from . import literals, sealing
from .channel import Channel
from .instrument import instrument
from .protocol import (
    MODULE_NAMES,
    TASK_FILE,
    TESTS_FILE,
    Assignment,
    SamplePart,
    TaskCode,
    TaskPlan,
    TestsPart,
)
from .reading import (
    Definition,
    Import,
    Reading,
    children,
    imported_modules,
    is_of_the_sample,
    last_name,
    walk,
)

DEEPEST_TREE = 20_000
_ENDINGS = {"exit", "quit", "SystemExit", "main", "skip", "skipTest", "SkipTest", "xfail"}
_SKIPS = {"skip", "skipIf", "skipUnless", "skipif", "skipTest", "SkipTest", "importorskip"}


def run_planning(assignment: Assignment, channel: Channel) -> NoReturn:
    """Write the plan to the channel, or else what is wrong to stderr."""
    sys.setrecursionlimit(DEEPEST_TREE)
    try:
        plan = make_plan(TaskCode(*assignment.work))
    except Exception as error:  # noqa: BLE001 - whatever it is, no sample can be judged.
        print(describe(error), file=sys.stderr, flush=True)
        os._exit(1)
    channel.flush(marshal.dumps(tuple(plan), 4))
    channel.leave()


def make_plan(code: TaskCode) -> TaskPlan:
    """Choose the task's route, and compile what each process needs for it."""
    reading = Reading(code)
    missing = _missing_packages(reading)
    if not code.tests:
        return TaskPlan("data", missing)
    sealed = None
    if code.may_seal and not missing:
        with suppress(sealing.Doubt):
            sealed = sealing.seal(reading)
    if sealed is None:
        return TaskPlan("open", missing, for_tests=_tests_part(reading, None))
    with suppress(literals.NotLiteral):
        calls, expectations = zip(*literals.take_out(reading, sealed.functions), strict=True)
        return TaskPlan("data", (), _sample_part(reading, sealed, calls), b"", expectations)
    return TaskPlan("apart", (), _sample_part(reading, sealed, ()), _tests_part(reading, sealed))


def _sample_part(reading: Reading, sealed: sealing.Sealed, calls: tuple[CodeType, ...]) -> bytes:
    imports = _compile(_top_imports([] if reading.imports_sample else reading.tests), TESTS_FILE)
    uses_random = any(
        isinstance(node, Import) and "random" in imported_modules(node) for node in reading.nodes
    )
    part = SamplePart(imports, sealed.functions, _classes(sealed), calls, uses_random)
    return marshal.dumps(tuple(part))


def _tests_part(reading: Reading, sealed: sealing.Sealed | None) -> bytes:
    statements = {}
    for node in reading.nodes if reading.code.kind != "targets" else ():
        # Inner statements come later, and replace outer ones.
        if isinstance(node, ast.stmt) and not isinstance(node, Definition):
            statements.update(dict.fromkeys(_lines(node), reading.text_of(node)))
    endings = [n for n in reading.nodes if isinstance(n, ast.Call | ast.Raise) and _may_end(n)]
    imports = [node for node in reading.nodes if isinstance(node, Import)]
    modules = {module for node in imports for module in _modules_bound(node)}
    has_wildcards = any(
        last_name(node) == "ANY" or getattr(node, "name", "") in ("ANY", "__eq__")
        for node in reading.nodes
    )
    skips_blindly = _skips_blindly(reading)
    subjects = {"candidate", *reading.left_to_sample}
    for tree in (reading.setup, *reading.steps):
        instrument(tree, subjects, examines=sealed is None)
    part = TestsPart(
        reading.code.kind,
        _compile(_top_imports(reading.given + reading.tests), TESTS_FILE),
        tuple(modules.difference(MODULE_NAMES)),
        _compile(sealed.helpers if sealed else [], TASK_FILE),
        sealed.functions if sealed else (),
        _classes(sealed) if sealed else (),
        _compile(reading.setup.body, TESTS_FILE),
        tuple(_compile(step.body, TESTS_FILE) for step in reading.steps),
        marshal.dumps(statements),
        frozenset(line for node in endings for line in _lines(node)),
        skips_blindly,
        has_wildcards,
        reading.imports_sample,
    )
    return marshal.dumps(tuple(part))


def _classes(sealed: sealing.Sealed) -> tuple[str, ...]:
    return tuple(node.name for node in sealed.helpers if isinstance(node, ast.ClassDef))


def _top_imports(statements: list[ast.stmt]) -> list[ast.stmt]:
    """Return the imports that always run, but for those of the sample."""
    found = [node for node in statements if isinstance(node, Import)]
    others = (*MODULE_NAMES, "__future__")
    return [node for node in found if set(imported_modules(node)).isdisjoint(others)]


def _modules_bound(node: Import) -> Iterator[str]:
    """Yield the modules that an import leads through or may take from a package."""
    for module in imported_modules(node):
        parts = module.split(".")
        yield from (".".join(parts[:end]) for end in range(1, len(parts) + 1))
        if isinstance(node, ast.ImportFrom) and not is_of_the_sample(node):
            yield from (f"{module}.{alias.name}" for alias in node.names)


def _missing_packages(reading: Reading) -> tuple[str, ...]:
    """Return what the task imports and is not installed.

    It is asked here, where no sample can hide a package and so pass its failure off as ours.
    """
    needed = {reading.code.kind} & {"pytest"}
    waiting: list[ast.AST] = [*reading.given, *reading.tests]
    while waiting:
        node = waiting.pop()
        match node:
            case ast.Import() | ast.ImportFrom(level=0):
                needed.update(module.partition(".")[0] for module in imported_modules(node))
            case ast.Try() | ast.If() | ast.expr():
                pass  # The task can do without what it imports there.
            case _:
                waiting += children(node)
    needed.difference_update(sys.modules, sys.builtin_module_names, MODULE_NAMES)
    return tuple(sorted(name for name in needed if not PathFinder.find_spec(name)))


def _may_end(node: ast.Call | ast.Raise) -> bool:
    return last_name(node.exc if isinstance(node, ast.Raise) else node) in _ENDINGS | _SKIPS


def _skips_blindly(reading: Reading) -> bool:
    """Whether no condition of a skip names anything that could depend on the sample."""
    imports = [n for n in reading.nodes if isinstance(n, Import) and not is_of_the_sample(n)]
    blind = {(alias.asname or alias.name).partition(".")[0] for n in imports for alias in n.names}
    conditions: list[ast.AST] = []
    for node in reading.nodes:
        if isinstance(node, ast.Call) and last_name(node) in _SKIPS:
            conditions += node.args
        elif isinstance(node, ast.If | ast.Try) and _SKIPS & set(map(last_name, walk(node))):
            conditions += [node.test] if isinstance(node, ast.If) else node.body
    names = [n.id for each in conditions for n in walk(each) if isinstance(n, ast.Name)]
    sees_imports = any(isinstance(each, Import) and is_of_the_sample(each) for each in conditions)
    return blind.issuperset(names) and not sees_imports


def _lines(node: ast.stmt | ast.expr) -> range:
    last = node.lineno if hasattr(node, "body") else node.end_lineno or node.lineno
    return range(node.lineno, last + 1)


def _compile(statements: list[ast.stmt], filename: str) -> CodeType:
    return compile(ast.Module(statements, []), filename, "exec", dont_inherit=True)
