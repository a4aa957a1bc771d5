"""Tells how a Python test program is meant to be run, so that none passes by not running."""

import ast
import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Literal

from pytest_codeexec.errors import InputError
from pytest_codeexec.formats.readers.source import statements
from pytest_codeexec.model import Script, Suite
from pytest_codeexec.python_source import DEFINITIONS, FUNCTIONS, IMPORTS, parse

_FAILS = re.compile(r"assert|raises|fail|exit|quit|exec", re.IGNORECASE)


@lru_cache(maxsize=256)
def python_tests(test: str, entry_point: str | None, header: str) -> Script | Suite:
    """Return the file as it is written, with a call of `check` where it leaves that to us."""
    try:
        body = parse(test)
    except SyntaxError as error:
        raise InputError(f"`test` is not valid Python: {error.msg} (line {error.lineno})") from None
    defined = {node.name: node for node in body if isinstance(node, DEFINITIONS)}
    steps = [node for node in body if not isinstance(node, DEFINITIONS)]
    check = defined.get("check")
    if isinstance(check, ast.FunctionDef) and _is_left_to_the_harness(check, body):
        return Script(f"{test}\n{_call(check, entry_point)}\n")

    runner = _runner(body, defined, [*steps, *filter(None, [check])])
    if runner:
        return Suite(test, runner)

    helpers = {node.name: node for node in statements(header) if isinstance(node, DEFINITIONS)}
    reached = _reached(steps, helpers | defined)
    if isinstance(check, ast.FunctionDef) and check not in reached:
        return Script(f"{test}\n{_call(check, entry_point)}\n")
    if not any(map(_asserts, reached)):
        raise InputError(
            "`test` runs no assertion, so any code would pass. It needs assertions, "
            "a check(candidate) function, or unittest or pytest tests"
        )
    return Script(test)


def _is_left_to_the_harness(check: ast.FunctionDef, body: list[ast.stmt]) -> bool:
    """Whether this is a `check(candidate)` that nothing names, whatever stands beside it."""
    if len(check.args.args) != 1 or check.decorator_list:
        return False
    nodes = (node for top in body if top is not check for node in ast.walk(top))
    return not any(isinstance(node, ast.Name) and node.id == "check" for node in nodes)


def _call(check: ast.FunctionDef, entry_point: str | None) -> str:
    if not (check.args.posonlyargs or check.args.args or check.args.vararg):
        return "check()"
    if entry_point is None:
        raise InputError("`entry_point` is missing: `test` defines check() but never calls it")
    return f"check({entry_point})"


def _runner(
    body: list[ast.stmt], defined: Mapping[str, ast.AST], roots: list[ast.stmt]
) -> Literal["unittest", "pytest"] | None:
    """Return the runner of a file that has tests which `roots` do not call themselves."""
    classes = [node for node in body if isinstance(node, ast.ClassDef)]
    has_cases = any("TestCase" in ast.unparse(base) for node in classes for base in node.bases)
    plain: set[ast.stmt] = {
        node for node in body if isinstance(node, FUNCTIONS) and node.name.startswith("test")
    }
    plain.update(
        node for node in classes if node.name.startswith("Test") and not (has_cases and node.bases)
    )
    # What unittest's classes use, such as a mixin or a `test_data` helper, is not a test.
    used_by_cases = _reached(
        (node for node in classes if has_cases and node.bases),
        {node.name: node for node in plain if isinstance(node, DEFINITIONS)},
    )
    if plain and plain - _reached(roots, defined) - used_by_cases:
        return "pytest"
    if has_cases:
        imports = " ".join(ast.unparse(node) for node in body if isinstance(node, IMPORTS))
        return "pytest" if re.search(r"\bpytest\b", imports) else "unittest"
    return None


def _reached(roots: Iterable[ast.AST], defined: Mapping[str, ast.AST]) -> set[ast.AST]:
    """Return the nodes of `roots` and of the definitions that they name, even through others."""
    reached: set[ast.AST] = set()
    waiting = list(roots)
    while waiting:
        node = waiting.pop()
        if node not in reached:
            reached.add(node)
            waiting.extend(ast.iter_child_nodes(node))
            if isinstance(node, ast.Name) and node.id in defined:
                waiting.append(defined[node.id])
    return reached


def _asserts(node: ast.AST) -> bool:
    """Whether a node can fail a sample for its answer."""
    match node:
        case ast.Call(ast.Attribute(attr=name) | ast.Name(name)):
            return bool(_FAILS.search(name))
    return isinstance(node, ast.Assert | ast.Raise)
