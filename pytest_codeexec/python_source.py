"""Parses Python in the caller's process, whatever that process's settings, from any thread."""

import ast
import re
import symtable
import warnings
from collections.abc import Callable
from typing import TypeVar, cast

T = TypeVar("T")

FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
DEFINITIONS = (*FUNCTIONS, ast.ClassDef)
IMPORTS = (ast.Import, ast.ImportFrom)

_FILENAME = "<pytest-codeexec source>"
_MODULE = re.escape(_FILENAME)
_SILENCE = ("ignore", None, Warning, re.compile(_MODULE), 0)
# The limit on an integer's digits is a setting of the whole process, and is never below 640.
_LONG_NUMBER = re.compile(r"([0-9](?<![0-9_]{2})[0-9_]{600})[0-9_]+([0-9])")
_LITERAL = re.compile(
    r"""\#[^\n]*
      | \"\"\"[^"\\]*(?:(?:\\.?|"(?!""))[^"\\]*)*(?:\"\"\"|\Z) | "(?:[^"\\\n]|\\.)*"?
      | '''[^'\\]*(?:(?:\\.?|'(?!''))[^'\\]*)*(?:'''|\Z) | '(?:[^'\\\n]|\\.)*'?""",
    re.DOTALL | re.VERBOSE,
)
_LONGEST_CHAIN = 10_000
_LINKS = re.compile(r"""[-+*/%&|^@<>.,;()\[\]{}]|(?<!\\)\n|[fF][rR]?"+""")


def parse(source: str) -> list[ast.stmt]:
    """The top-level statements. Raises SyntaxError, whatever the reason that there are none."""
    return cast(ast.Module, _guarded(compile, source, ast.PyCF_ONLY_AST, True)).body


def symbols(source: str) -> symtable.SymbolTable:
    """The names in each scope. Raises SyntaxError as `parse` does, and for a misplaced `global`."""
    return _guarded(symtable.symtable, source)


def compiles(source: str) -> bool:
    """Whether the source compiles. Not for a sample's text: it can take exponential time."""
    try:
        _guarded(compile, source, 0, True)
    except SyntaxError:
        return False
    return True


def masked(source: str) -> str:
    """The source at equal length, with spaces for comments and `"` for all of each string."""
    return _LITERAL.sub(lambda text: (" " if text[0][0] == "#" else '"') * len(text[0]), source)


def _has_a_long_chain(source: str) -> bool:
    """Whether something like `1+1+1` or `a.b.c` makes a tree that may overflow the C stack.

    Python 3.10 does not check for that, nor does 3.11 once the recursion limit is raised.
    """
    links = 0
    outer: list[int] = []  # The links so far at each bracket that is still open.
    for link in _LINKS.findall(masked(source)):
        if link in ",;" or (link == "\n" and not outer):
            links = outer[-1] if outer else 0
        elif link in ")]}":
            links = outer.pop() if outer else 0
        elif link != "\n":
            links += len(link)  # An f-string may hold a chain as long as itself.
            if link in "([{":
                outer.append(links)
        if links > _LONGEST_CHAIN:
            return True
    return False


def _guarded(compiler: Callable[..., T], source: str, *options: object) -> T:
    if len(source) > 2 * _LONGEST_CHAIN and _has_a_long_chain(source):
        raise SyntaxError("too deeply nested")
    # catch_warnings is not safe among threads. This filter stays, and matches only our file name.
    if warnings.filters[:1] != [_SILENCE]:
        warnings.filterwarnings("ignore", module=_MODULE)
    if len(source) > 600 and max(map(len, source.split("\n"))) > 600:  # Quicker than the search.
        source = _LONG_NUMBER.sub(r"\1\2", source)
    try:
        return compiler(source, _FILENAME, "exec", *options)
    except (ValueError, MemoryError, RecursionError) as error:
        raise SyntaxError(str(error) or "too deeply nested") from None
