"""Compiles a loop or a function so that it keeps a deadline and works only through `operations`.

Syntax that is not listed here becomes a doubt, raised only if the copy comes to run it.
"""

import ast
from types import CodeType
from typing import Any

from .values import require

_OPERATORS = {
    ast.Add: "add",
    ast.BitAnd: "and",
    ast.BitOr: "or",
    ast.BitXor: "xor",
    ast.Div: "truediv",
    ast.FloorDiv: "floordiv",
    ast.LShift: "lshift",
    ast.Mod: "mod",
    ast.Mult: "mul",
    ast.Pow: "pow",
    ast.RShift: "rshift",
    ast.Sub: "sub",
}
_PLAIN_STATEMENTS = (ast.Assert, ast.Assign, ast.Break, ast.Continue, ast.Delete, ast.Expr, ast.If)
_PLAIN_EXPRESSIONS = (ast.BoolOp, ast.Constant, ast.IfExp, ast.Lambda, ast.NamedExpr, ast.UnaryOp)
_DISPLAYS = (ast.Dict, ast.DictComp, ast.GeneratorExp, ast.List, ast.ListComp, ast.Tuple)
_PLAIN = (ast.Pass, *_PLAIN_STATEMENTS, *_PLAIN_EXPRESSIONS, *_DISPLAYS)


def compile_turn(loop: ast.While) -> CodeType:
    """Compile one turn of `loop` as module code, which sets `.goes_on` unless the loop ends."""
    module = ast.parse("for _ in (0,):\n  if not _: break\nelse: _ = True")
    once: Any = module.body[0]
    once.target.id, once.orelse[0].targets[0].id = ".once", ".goes_on"
    once.body[0].test.operand = _call(".step", _rewrite(loop.test, in_function=False))
    once.body += _rewrite(loop.body, in_function=False)
    return _compile(module)


def compile_function(function: ast.FunctionDef) -> CodeType:
    """Compile `function` so that it looks up every name from outside it as a global."""
    module = ast.parse("def _(): pass")
    twin: Any = module.body[0]
    twin.args = _rewrite(function.args, in_function=True)
    twin.args.defaults = []  # The caller has their values.
    twin.body = _rewrite(function.body, in_function=True)
    return next(code for code in _compile(module).co_consts if isinstance(code, CodeType))


def _compile(module: ast.Module) -> CodeType:
    return compile(ast.fix_missing_locations(module), "<copy>", "exec", dont_inherit=True)


def _call(hook: str, *args: ast.expr) -> ast.Call:
    return ast.Call(ast.Name(hook, ast.Load()), list(args), [])


def _operate(op: ast.operator, left: ast.expr, right: ast.expr, *, in_place: bool) -> ast.Call:
    name = ast.Constant(_OPERATORS.get(type(op)))
    return _call(".operate", name, ast.Constant(in_place), left, right)


def _assign(name: str, value: ast.expr) -> ast.Assign:
    return ast.Assign([ast.Name(name, ast.Store())], value)


def _rewrite(node: Any, *, in_function: bool) -> Any:
    """Return a rewritten copy of a node, or of a list of them, without positions."""

    def new(child: Any) -> Any:
        return _rewrite(child, in_function=in_function)

    def copy(**changed: Any) -> Any:
        kept = {name: new(value) for name, value in ast.iter_fields(node) if name not in changed}
        return type(node)(**kept, **changed)

    match node:
        case list():
            return [new(child) for child in node]
        case ast.arg(arg=name):
            return ast.arg(name)  # Without its annotation.
        case ast.Name(id=name):
            require(not name.startswith("__"))  # A class would mangle it.
            return copy()
        case ast.Return() if in_function:
            return copy()
        case ast.While(test=test):
            return copy(test=_call(".step", new(test)))
        case ast.For(iter=items) | ast.comprehension(iter=items):
            return copy(iter=_call(".each", new(items)))
        case ast.BinOp(left=left, op=op, right=right):
            return _call(".step", _operate(op, new(left), new(right), in_place=False))
        case ast.AugAssign(target=ast.Name(id=name), op=op, value=value):
            result = _operate(op, new(ast.Name(name, ast.Load())), new(value), in_place=True)
            return _assign(name, _call(".step", result))
        case ast.AugAssign(target=ast.Subscript() as target, op=op, value=value):
            item = new(target)
            place = ast.Name(".owner", ast.Load()), ast.Name(".key", ast.Load())
            result = _operate(op, ast.Subscript(*place, ast.Load()), new(value), in_place=True)
            store = ast.Assign([ast.Subscript(*place, ast.Store())], _call(".step", result))
            steps: list[ast.stmt] = [_assign(".owner", item.value), _assign(".key", item.slice)]
            return ast.If(ast.Constant(True), [*steps, store], [])
        case ast.Subscript(value=owner):
            return copy(value=_call(".items", new(owner)))
        case ast.Slice(lower=lower, upper=upper, step=step):
            return _call(".slice", *(new(b) or ast.Constant(None) for b in (lower, upper, step)))
        case ast.Call(func=ast.Attribute(value=owner, attr=name)):
            return _call(".step", copy(func=_call(".method", new(owner), ast.Constant(name))))
        case ast.Call():
            return _call(".step", copy())
        case ast.Compare() if not _compares_identity(node):
            return _call(".step", copy())
        case ast.stmt() if not isinstance(node, _PLAIN):
            return ast.Expr(_call(".doubt"))
        case ast.expr() if not isinstance(node, _PLAIN):
            # As the owner of a subscript, it is also valid where the node was assigned to.
            return ast.Subscript(_call(".doubt"), ast.Constant(0), getattr(node, "ctx", ast.Load()))
        case ast.AST():
            return copy()
    return node


def _compares_identity(node: ast.Compare) -> bool:
    """Whether it asks about an identity that a copy would not have."""
    return any(
        isinstance(op, (ast.Is, ast.IsNot))
        and not (isinstance(right, ast.Constant) and type(right.value) in (bool, type(None)))
        for op, right in zip(node.ops, node.comparators, strict=True)
    )
