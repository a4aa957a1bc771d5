"""Turns sealed tests that are no more than literal calls into data, which needs one process."""

import ast
from types import CodeType

from pytest_codeexec.judging.values import encode

from .protocol import SOLUTION, TESTS_FILE
from .reading import Import, Reading, walk

_LITERAL = (ast.Constant, ast.List, ast.Tuple, ast.Set, ast.Dict, ast.UnaryOp, ast.BinOp)

Expectation = tuple[str, str, bytes]


class NotLiteral(Exception):
    """The tests do more than compare calls with literals."""


def take_out(reading: Reading, functions: tuple[str, ...]) -> list[tuple[CodeType, Expectation]]:
    """Return each call, with what must come of it. Raises NotLiteral if the tests do more."""
    if any(alias != name for alias, name in reading.imported_from_sample.items()):
        raise NotLiteral
    if _has_own_class(reading.reference):
        raise NotLiteral  # Running the reference apart will show whether its objects can cross.
    if reading.code.kind == "targets":
        statements = [statement for step in reading.steps for statement in step.body]
        if len(statements) != len(reading.steps):
            raise NotLiteral
        if not all(isinstance(statement, Import) for statement in reading.setup.body):
            raise NotLiteral
        tests = zip(statements, reading.sources, strict=True)
        return [_call(statement, text, functions) for statement, text in tests]
    if reading.code.kind != "script":
        raise NotLiteral
    statements = [statement for statement in reading.tests if not _does_nothing(statement)]
    match statements:
        case [
            ast.FunctionDef(name, ast.arguments([], [ast.arg(parameter)]), body, []),
            ast.Expr(ast.Call(ast.Name(called), [function], [])),
        ] if name == called:
            statements = [statement for statement in body if not _does_nothing(statement)]
        case _:
            parameter, function = "", ast.Constant(None)
    if not statements:
        raise NotLiteral
    calls: list[tuple[CodeType, Expectation]] = []
    for statement in statements:
        text = reading.text_of(statement)
        first_binds = (parameter, function) if parameter and not calls else None
        calls.append(_call(statement, text, (*functions, parameter), first_binds))
    return calls


def _has_own_class(reference: list[ast.stmt]) -> bool:
    nodes = walk(ast.Module(reference, []))
    return any(isinstance(node, ast.ClassDef) and node.name != SOLUTION for node in nodes)


def _does_nothing(statement: ast.stmt) -> bool:
    match statement:
        case ast.Assert(ast.Constant(value)):
            return bool(value)
        case ast.Assign([ast.Name("METADATA")], value):
            return _is_literal(value)
        case ast.Expr(ast.Constant()) | ast.Pass():
            return True
    return isinstance(statement, Import)  # The sample's process makes those at the top.


def _call(
    statement: ast.stmt,
    text: str,
    functions: tuple[str, ...],
    binds: tuple[str, ast.expr] | None = None,
) -> tuple[CodeType, Expectation]:
    """Take one assertion apart. `binds` is the parameter of `check`, and its function."""
    call, relation, expected = _split(statement)
    match call.func:
        case ast.Name(name) if name in functions:
            pass
        case ast.Attribute(ast.Call(ast.Name(name), [], [])) if name == SOLUTION:
            pass
        case _:
            raise NotLiteral
    if not all(map(_is_literal, [*call.args, *(k.value for k in call.keywords), expected])):
        raise NotLiteral
    try:
        value = encode(eval(_compile(expected), {}))
    except Exception:  # noqa: BLE001 - then the test fails, and says why.
        raise NotLiteral from None
    if b'{"opaque":' in value or b"NaN" in value:
        raise NotLiteral  # They do not equal themselves, though their bytes do.
    expression: ast.expr = call
    if binds:
        binding = ast.NamedExpr(ast.Name(binds[0], ast.Store()), binds[1])
        expression = ast.Subscript(
            ast.Tuple([binding, call], ast.Load()), ast.Constant(1), ast.Load()
        )
    return _compile(expression), (text[:400], relation, value)


def _split(statement: ast.stmt) -> tuple[ast.Call, str, ast.expr]:
    match statement:
        case ast.Assert(ast.Call() as call):
            return call, "truth", ast.Constant(True)
        case ast.Assert(ast.UnaryOp(ast.Not(), ast.Call() as call)):
            return call, "truth", ast.Constant(False)
        case ast.Assert(ast.Compare(ast.Call() as call, [ast.Eq()], [expected])):
            return call, "==", expected
        case ast.Assert(ast.Compare(expected, [ast.Eq()], [ast.Call() as call])):
            return call, "==", expected
        case ast.Assert(ast.Compare(ast.Call() as call, [ast.Is()], [ast.Constant() as expected])):
            return call, "is", expected
    raise NotLiteral


def _is_literal(node: ast.expr) -> bool:
    return all(isinstance(each, _LITERAL) for each in walk(node))


def _compile(node: ast.expr) -> CodeType:
    tree = ast.fix_missing_locations(ast.Expression(node))
    return compile(tree, TESTS_FILE, "eval", dont_inherit=True)
