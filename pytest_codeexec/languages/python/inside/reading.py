"""Parses a task's code, and finds out whose each name in its tests is."""

import ast
import builtins
import re
import symtable
import textwrap
from collections.abc import Iterator
from functools import cached_property

from pytest_codeexec.judging.showing import CUT, SHOWN_VALUE

from .protocol import MODULE_NAME, SOLUTION, TESTS_FILE, TaskCode

Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
Import = ast.Import | ast.ImportFrom
SHOWN_LINES = 20


_LEAVES = (ast.Constant, ast.expr_context, ast.operator, ast.unaryop, ast.boolop, ast.cmpop)


def children(node: ast.AST) -> list[ast.AST]:
    """Return a node's children but for constants, of which a table has a great many."""
    found = node.elts if isinstance(node, ast.List | ast.Tuple) else ast.iter_child_nodes(node)
    return [child for child in found if not isinstance(child, _LEAVES)]


def walk(tree: ast.AST) -> Iterator[ast.AST]:
    """Yield a node, and then each of its descendants after that one's parent."""
    waiting = [tree]
    while waiting:
        node = waiting.pop()
        yield node
        waiting += children(node)


def last_name(node: ast.AST | None) -> str:
    """Return the `c` of `c`, `a.b.c` or `a.b.c(x)`."""
    match node:
        case ast.Name(name) | ast.Attribute(attr=name):
            return name
        case ast.Call(function):
            return last_name(function)
    return ""


def imported_modules(node: Import) -> list[str]:
    if isinstance(node, ast.Import):
        return [alias.name for alias in node.names]
    return [node.module or ""]


def is_of_the_sample(node: Import) -> bool:
    return MODULE_NAME in imported_modules(node)


class Reading:
    """A task's code as trees. Raises SyntaxError if its tests are not Python."""

    def __init__(self, code: TaskCode) -> None:
        self.code = code
        self.sources = list(code.tests)
        if code.kind == "targets":
            self.sources = list(map(_unindented, code.tests))
        self.setup = ast.parse(code.setup, TESTS_FILE)
        self.steps = [ast.parse(source, TESTS_FILE) for source in self.sources]
        for step in self.steps if code.kind == "targets" else ():
            match step.body:
                case [ast.Expr(value) as only]:
                    step.body = [ast.copy_location(ast.Assert(value, None), only)]
        self.tests = [statement for tree in (self.setup, *self.steps) for statement in tree.body]
        self.given = ast.parse(code.header).body + _parse_starter(code.starter)
        self.nodes = list(walk(ast.Module(self.tests, [])))

    def text_of(self, statement: ast.stmt) -> str:
        """Return a statement on one line. Of a compound one, only its first line."""
        last = statement.lineno if hasattr(statement, "body") else statement.end_lineno
        first, *rest = self._lines[statement.lineno - 1 : last][:SHOWN_LINES]
        lines = [first.encode()[statement.col_offset :].decode(), *rest]
        text = " ".join(line.strip()[: SHOWN_VALUE + 1] for line in lines).rstrip(":")
        return text if len(text) <= SHOWN_VALUE else text[: SHOWN_VALUE - len(CUT)] + CUT

    @cached_property
    def _lines(self) -> list[str]:
        return re.split(r"\r\n?|\n", self.sources[0])

    @cached_property
    def reference(self) -> list[ast.stmt]:
        try:
            return ast.parse(self.code.reference or "").body
        except (SyntaxError, ValueError):
            return []

    @cached_property
    def helpers(self) -> dict[str, ast.stmt]:
        """The task's finished functions and classes. The others are for the sample to write."""
        defined = {node.name: node for node in self.given if isinstance(node, Definition)}
        under_test = (self.code.entry_point, SOLUTION)
        return {
            n: node for n, node in defined.items() if n not in under_test and _is_finished(node)
        }

    @cached_property
    def scopes(self) -> "Scopes":
        return Scopes("\n".join([self.code.setup, *self.sources]))

    @cached_property
    def imports_sample(self) -> bool:
        return any(isinstance(node, Import) and is_of_the_sample(node) for node in self.nodes)

    @cached_property
    def imported_from_sample(self) -> dict[str, str]:
        """The sample's name for each name that the tests import from it."""
        return {
            alias.asname or alias.name: alias.name
            for node in self.nodes
            if isinstance(node, ast.ImportFrom) and is_of_the_sample(node)
            for alias in node.names
            if alias.name != "*"
        }

    @cached_property
    def asked_for(self) -> set[str]:
        """The names that are the sample's to define, even if a builtin or an import has them."""
        shown = {node.name for node in self.given + self.reference if isinstance(node, Definition)}
        named = {self.code.entry_point or "", *self.imported_from_sample}
        return (shown | named) - self.helpers.keys()

    @cached_property
    def left_to_sample(self) -> set[str]:
        """The names that the tests use, and that neither they nor the task provide."""
        free = self.scopes.read - self.scopes.bound
        found = free - vars(builtins).keys() - {"__file__"}
        found |= free & self.asked_for
        return (found | self.imported_from_sample.keys()) - self.helpers.keys()


class Scopes:
    """The globals that some code reads, and those that it binds."""

    def __init__(self, source: str) -> None:
        top = symtable.symtable(source, TESTS_FILE, "exec")
        self.bound = {s.get_name() for s in top.get_symbols() if s.is_assigned() or s.is_imported()}
        self.read = {s.get_name() for s in top.get_symbols() if s.is_referenced()}
        waiting = top.get_children()
        while waiting:
            scope = waiting.pop()
            waiting += scope.get_children()
            symbols = scope.get_symbols()
            self.read |= {s.get_name() for s in symbols if s.is_global() and s.is_referenced()}


def _unindented(target: str) -> str:
    # Only where it must be, since `dedent` also changes the blank lines in a string.
    return (textwrap.dedent(target) if target[:1].isspace() else target).strip()


def _parse_starter(starter: str) -> list[ast.stmt]:
    """Parse a starter, which may stop right after a signature."""
    for ending in ("", f"\n{' ' * 32}pass"):
        try:
            return ast.parse(starter + ending).body
        except (SyntaxError, ValueError):
            continue
    return []


def _is_finished(node: ast.stmt) -> bool:
    match node:
        case ast.ClassDef(body=body):
            return all(_is_finished(each) for each in body if isinstance(each, Definition))
        case ast.FunctionDef(body=body) | ast.AsyncFunctionDef(body=body):
            return any(map(_is_finished, body))
        case ast.Expr(ast.Constant()) | ast.Pass() | ast.Raise() | ast.Import() | ast.ImportFrom():
            return False
    return True
