"""Reads Composer's pairs of input and output, written in Python, JavaScript, C++ or C."""

import ast
import json
import math
import operator
import re
from contextlib import suppress
from decimal import Decimal
from functools import partial
from typing import Any

from msgspec.structs import replace

from pytest_codeexec.formats import fields, rules
from pytest_codeexec.formats.fields import Row
from pytest_codeexec.formats.readers import source
from pytest_codeexec.formats.readers.pairs import encoded
from pytest_codeexec.judging.values import Special
from pytest_codeexec.model import Calls, Task

_UNQUOTED_TEXT = re.compile(r"(?![A-Z]+_)[\w ]*")  # Not a constant such as DBL_MAX.
_LONG_INTEGER = re.compile(r"""'[^']*'|"[^"]*"|(?<![\w.])([1-9][0-9]{600,})(?![\w.])""")
_TOKEN = re.compile(
    r"""(?P<text>"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*')s?"""
    r"|(?P<number>0[xX][0-9a-fA-F]+|(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)[fFlLuUn]*"
    r"|[\w$]+|\S",
    re.ASCII,
)
_ESCAPE = re.compile(r"""(\\[\\'"bfnrtvxu0-7])|\\(.)""")
_WORDS = {
    **{"true": True, "false": False, "undefined": Special("undefined")},
    **dict.fromkeys(("null", "NULL", "nullptr")),
    **dict.fromkeys(("NaN", "NAN"), math.nan),
    **dict.fromkeys(("Infinity", "INFINITY"), math.inf),
    **{"INT_MAX": 2**31 - 1, "INT_MIN": -(2**31), "LLONG_MAX": 2**63 - 1, "LLONG_MIN": -(2**63)},
}
_OPERATORS: dict[type, Any] = {
    **{ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: lambda a, b: +a * +b},
    **{ast.Div: operator.truediv, ast.USub: operator.neg, ast.UAdd: operator.pos},
}
_NO_LITERAL = (ValueError, SyntaxError, TypeError, MemoryError, RecursionError)


def read(row: Row, task: Task) -> Task:
    """Read `test_inputs` and `test_outputs`. The outputs are worked out without running them."""
    fields.required(row, "entry_point", str)
    inputs, outputs = fields.paired(row, "test_inputs", "test_outputs", list[str])
    task = source.including(source.with_starter(task), rules.COMPOSER_INCLUDES)
    task = replace(task, rules=rules.COMPOSER)
    if task.id in ("CPP/32", "JavaScript/32") and task.entry_point == "poly":
        # The published rows name the prompt's helper.
        task = replace(task, entry_point=source.last_function(task.starter, task.language))
    if task.language == "python":
        return replace(task, tests=_python_calls(task, inputs, outputs))
    expected = tuple(_expected(text, is_c=task.language != "javascript") for text in outputs)
    return replace(task, tests=Calls(tuple(map(_balanced, inputs)), expected, "source"))


def _python_calls(task: Task, inputs: list[str], outputs: list[str]) -> Calls:
    """Make calls whose outputs have two readings, for the reference to choose between.

    Composer stores a text with no quotes, so `0` may be a number or a text.
    """
    values = list(map(_python_value, outputs))
    says_text = "-> str:" in task.starter.rpartition(f"def {task.entry_point}(")[2]
    has_bare_text = any(map(operator.eq, values, outputs))
    likelier, others = [], []
    for value, text in zip(values, outputs, strict=True):
        is_text = (says_text or has_bare_text) and not isinstance(value, str | None)
        likelier.append(encoded(text if is_text else value))
        others.append(encoded(value if is_text else text))
    alternatives = tuple(others) if task.reference and others != likelier else None
    return Calls(tuple(inputs), tuple(likelier), "source", alternatives=alternatives)


def _python_value(text: str) -> object:
    """Return a Python literal's value, or else the text. Hexadecimal has no limit on digits."""
    in_hex = _LONG_INTEGER.sub(lambda n: hex(int(Decimal(n[1]))) if n[1] else n[0], text)
    try:
        return ast.literal_eval(in_hex)
    except _NO_LITERAL:
        return text


def _balanced(arguments: str) -> str:
    """Drop the parenthesis of the call, in which some of Composer's inputs still end."""
    tokens = [token[0] for token in _TOKEN.finditer(arguments)]
    if tokens.count(")") > tokens.count("("):
        return arguments.rstrip().removesuffix(")")
    return arguments


def _expected(text: str, is_c: bool) -> str:
    """Encode an output, or return nothing where it is code that only the reference can answer."""
    if not (is_c and "{" in text):  # In C++ `{}` is a list.
        with suppress(*_NO_LITERAL):
            return encoded(json.loads(text))
    with suppress(*_NO_LITERAL, LookupError, ArithmeticError):
        python = " ".join(_as_python(token, is_c) for token in _TOKEN.finditer(text))
        return encoded(_evaluate(ast.parse(python, mode="eval").body, is_c))
    return encoded(text) if _UNQUOTED_TEXT.fullmatch(text) else ""


def _as_python(token: re.Match[str], is_c: bool) -> str:
    """Spell a token as Python does, which keeps the backslash of an escape that it lacks."""
    if token["text"]:
        return _ESCAPE.sub(r"\1\2", token["text"])
    if is_c and token[0] in "{}":
        return "[" if token[0] == "{" else "]"
    return token["number"] or token[0]


def _evaluate(node: ast.AST | None, is_c: bool) -> Any:
    """Work out literals and arithmetic on them, by the rules of JavaScript or of C."""
    value_of = partial(_evaluate, is_c=is_c)
    match node:
        case ast.Constant(str(text)):
            return text.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
        case ast.Constant(number) if type(number) in (int, float):
            return number
        case ast.Name(word):
            return _WORDS[word]
        case ast.List(items):
            return list(map(value_of, items))
        case ast.Tuple(items) if node.col_offset < items[0].col_offset:  # The comma operator.
            return value_of(items[-1])
        case ast.Dict(keys, items):
            names = (key.id if isinstance(key, ast.Name) else str(value_of(key)) for key in keys)
            return dict(zip(names, map(value_of, items), strict=True))
        case ast.UnaryOp(sign, operand):
            return _OPERATORS[type(sign)](value_of(operand))
        case ast.BinOp(left, sign, right):
            a, b = value_of(left), value_of(right)
            if is_c and isinstance(sign, ast.Div) and type(a) is type(b) is int:
                return int(Decimal(a) // Decimal(b))  # It rounds toward zero, as C does.
            return _OPERATORS[type(sign)](a, b)
    raise ValueError(node)
