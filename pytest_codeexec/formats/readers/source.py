"""Tells a task's starter and entry point from the code in its row, without running it."""

import ast
import builtins
import re
from collections import Counter
from collections.abc import Mapping
from functools import lru_cache

from msgspec.structs import replace

from pytest_codeexec.model import Task
from pytest_codeexec.python_source import DEFINITIONS, IMPORTS, parse

_OPENS_AS_PYTHON = re.compile(r"\s*(def \w+\(|import [\w.]+\r?\n|from [\w.]+ import )")
_OPENS_AS_PROSE = re.compile(r"\s*[A-Z][a-z]*[,:]?\s")
_PYTHON_FUNCTION = re.compile(r"^(?:async )?def (\w+)", re.MULTILINE)
_PYTHON_DEFINITION = re.compile(r"^(?:async +)?(?:def|class) +(\w+)", re.MULTILINE)
_OTHER_FUNCTION = re.compile(
    r"^(?:(?:const|let|var) (\w+) *=|(?![#/*])(?:\S[^(\n]{0,200}?[ *&>])(\w+) *\()", re.MULTILINE
)


def statements(code: str) -> list[ast.stmt]:
    """Return the top-level statements, or none if the code does not parse."""
    try:
        return parse(code)
    except SyntaxError:
        return []


def nodes(code: str) -> list[ast.AST]:
    """Return every node, breadth first, or none if the code does not parse."""
    return [node for statement in statements(code.strip()) for node in ast.walk(statement)]


def with_starter(task: Task) -> Task:
    """Make the prompt the starter, if it is code."""
    return continuing(task, task.prompt) if is_code(task.prompt, task.language) else task


def including(task: Task, files: Mapping[str, str]) -> Task:
    """Give a task that has a starter the files that its harness includes in its language."""
    names = files.get(task.language, "").split() if task.starter else []
    return replace(task, header="".join(f"#include <{name}>\n" for name in names) + task.header)


def continuing(task: Task, starter: str) -> Task:
    """Give a task this starter, which its reference solution continues."""
    reference = task.reference and starter + task.reference + task.suffix
    return replace(task, starter=starter, reference=reference)


@lru_cache(maxsize=1024)
def is_code(prompt: str, language: str) -> bool:
    """Whether a prompt is the start of a program, and not a request in words."""
    if language != "python":
        last_line = prompt.rstrip().rpartition("\n")[2].strip()
        if last_line.endswith(("{", "*/")) or last_line.startswith(("//", "#", "--")):
            return True
        return not (last_line[-1:] in ".?" or _OPENS_AS_PROSE.match(prompt))
    if _OPENS_AS_PYTHON.match(prompt):
        return True
    body = statements(prompt) or statements(f"{prompt}\n{' ' * 32}pass")
    return any(isinstance(node, DEFINITIONS + IMPORTS) for node in body)


def last_function(starter: str, language: str) -> str | None:
    """Return the function that a starter leaves for the model to finish."""
    if language == "python":
        names = _PYTHON_FUNCTION.findall(starter)
    else:
        # The last line counts though it is indented, as a method's is.
        before, _, last_line = starter.rstrip().rpartition("\n")
        signature = last_line.strip() if last_line.endswith("{") else last_line
        found = _OTHER_FUNCTION.findall(f"{before}\n{signature}")
        names = [bound or declared for bound, declared in found]
    return names[-1] if names else None


def with_entry_point(task: Task, tests: tuple[str, ...]) -> Task:
    """Give a Python task that names no function the one that its tests are about."""
    entry_point = task.entry_point or _function_under_test(tests, task.reference)
    return replace(task, entry_point=entry_point)


@lru_cache(maxsize=1024)
def _function_under_test(tests: tuple[str, ...], reference: str | None) -> str | None:
    """Return the name that the tests call most, of those that the sample has to define."""
    called: Counter[str] = Counter()
    not_wanted: set[str] = set()
    for test in tests:
        # Breadth first, so that `f` comes before `Node` in `f(Node(1))`.
        found = nodes(test)
        calls = [node.func for node in found if isinstance(node, ast.Call)]
        called.update(dict.fromkeys((call.id for call in calls if isinstance(call, ast.Name)), 1))
        not_wanted.update(filter(None, map(_name_bound_by, found)))
    names = [name for name, _ in called.most_common() if name not in not_wanted]
    defined = set(_PYTHON_DEFINITION.findall(reference or ""))
    # A task may ask for a function that has a builtin's name, such as `sum`.
    wanted = [name for name in names if name in defined]
    wanted += [name for name in names if not hasattr(builtins, name)]
    return wanted[0] if wanted else None


def _name_bound_by(node: ast.AST) -> str | None:
    if isinstance(node, DEFINITIONS):
        return node.name
    if isinstance(node, ast.arg):
        return node.arg
    if isinstance(node, ast.alias):
        return node.asname or node.name
    if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
        return node.id
    return None
