"""What extraction knows of code in any language: its top-level parts, and their names."""

import re
from collections.abc import Set
from functools import cached_property

from pytest_codeexec.extraction.blocks import Block
from pytest_codeexec.languages.syntax import Syntax

ANY_NAME = "*"  # Bound by a part whose names are not known, such as `from math import *`.
SETTING = "<setting>"  # Bound by a part that changes how all code runs, such as a recursion limit.
TRIAL = "<trial>"  # Needed by a part that asserts, runs tests or reads its arguments.
STDIN = "<stdin>"
INPUT = {STDIN, "input"}  # A part that reads its input needs one of these.

LINE = re.compile(r"^([ \t]*)(\S.*)\n?", re.MULTILINE)
DIRECTIVE = re.compile(r"#\s*\w|<\?")
_NO_BODY = re.compile(r"\{[\s.;]*\}[;\s]*\Z")
_PARAMETER = re.compile(r"\b([a-z]\w*) ?(?:[,:=]|$)")
_STORED = re.compile(r"global [\w, ]+|\b\w+(?=[.\[][^=(\n]{0,99}(?<![!<>])=(?!=))")
_CALLED = re.compile(r"(?:^|[:;] )[ \t]*(?!print\()([\w.\[\]]+\([^()]*)", re.MULTILINE)
_ALWAYS_RETURNS = re.compile(r"\b(?:return|raise|throw)\b(?!.* (?:if|elif|for)\b)|while")
_HEAD = 400  # So much of a part holds its name.


class Part:
    """A top-level definition, import or statement, with the comments above it.

    `code` is its source at equal length, with spaces for comments and `"` for all of each string.
    """

    is_exact = False  # If no parser has read it, its names and faults are a guess.
    is_prose = False
    is_empty = False  # It is no more than a signature and a docstring.
    is_member = False  # Of the class that the task's starter opens.

    def __init__(self, source: str, code: str, syntax: Syntax) -> None:
        self.source, self.code, self.syntax = source, code, syntax
        self.head = " ".join(code.lstrip('" \n').split())[:_HEAD]
        self.margin = len(margin_of(code))
        self.depth = depth_change(code, syntax)
        self.is_import = self.matches(syntax.imports) or self.matches(syntax.opening)
        self.defines = "" if self.is_import else _name(syntax.defines, self.head)
        self.name = "" if self.is_import else self.defines or _name(syntax.assigns, self.head)
        self.is_inert = self.is_import or bool(self.defines)
        self.is_broken = self._is_open()
        self.is_stray = self.depth < 0 or self.head.startswith("return")  # It belongs in a body.
        self.is_placeholder = bool(self.defines and _NO_BODY.search(code))

    def matches(self, pattern: str) -> bool:
        """Whether its head starts with this pattern of its `Syntax`."""
        return bool(pattern and re.match(pattern, self.head))

    def _is_open(self) -> bool:
        code = self.code.strip()
        if self.syntax.semicolons and not DIRECTIVE.match(code):
            return self.depth > 0 or not code.endswith((";", "}"))
        is_block = bool(self.defines) and not re.match(r"[^)\n]*\)\S* =", code)
        return self.depth > 0 or (is_block and not code.endswith(self.syntax.block_end))

    def stops_short(self) -> bool:
        """Whether it is broken because its end is missing."""
        return self.is_broken

    def falls_through(self) -> bool:
        """Whether its function ends with no `return`, or with one under an `if` or a `for`."""
        around: list[tuple[str, str]] = []  # The last statement, and then the lines that hold it.
        for indent, line in reversed(LINE.findall(self.code)):
            if line.strip("]}); ") not in ("", "end") and (not around or indent < around[-1][0]):
                around.append((indent, line))
        starts = " ".join(line.split()[0].partition("(")[0] for _, line in around)
        return len(around) > 1 and not _ALWAYS_RETURNS.search(starts)

    def parameters(self) -> set[str]:
        """The names between the first parentheses of its head."""
        return set(_PARAMETER.findall(self.head.partition("(")[2].partition(")")[0]))

    @cached_property
    def binds(self) -> Set[str]:
        """Its name. A whole part that has none, such as a method or a type, may give any."""
        is_whole = not (self.is_broken or self.is_stray)
        if is_whole and (not self.name or self.matches(self.syntax.container)):
            return {self.name, ANY_NAME} - {""}
        return {self.name} - {""}

    @cached_property
    def needs(self) -> Set[str]:
        """The words in its code and strings, less the parameters and variables of its own."""
        words = re.finditer(self.syntax.word, "" if self.is_import else self.source)
        used = {word[0] for word in words if self.code[word.start()] != " "}
        if self.defines:
            used -= self.parameters() | {self.defines} | assigned_in(self.code, self.syntax)
        if self.syntax.reads and re.search(self.syntax.reads, self.code):
            used.add(STDIN)
        return used

    def changes(self, variables: Set[str]) -> Set[str]:
        """The names that it stores into, and the variables that it hands to a call."""
        stored = re.findall(r"\w+", " ".join(_STORED.findall(self.code)))
        handed = re.findall(r"\w+", " ".join(_CALLED.findall(self.code)))
        is_opaque = not (self.is_exact or self.name)
        return self.needs & {*stored, *(variables if is_opaque else variables & set(handed))}


class Piece:
    """A fenced block, or a run of code between lines of prose."""

    def __init__(self, block: Block, parts: list[Part]) -> None:
        self.block, self.parts = block, parts
        self.defines = {part.defines for part in parts if not part.is_placeholder} - {""}
        self.binds = {name for part in parts if not part.is_empty for name in part.binds}
        self.has_strays = any(part.is_stray for part in parts)

    @cached_property
    def needs(self) -> set[str]:
        """The names that it uses and does not bind."""
        return {name for part in self.parts for name in part.needs} - self.binds


def margin_of(code: str) -> str:
    """The indentation of the first line that is not blank."""
    line = LINE.search(code)
    return line[1] if line else ""


def depth_change(code: str, syntax: Syntax) -> int:
    """How many more brackets the code opens than it closes."""
    return sum(map(code.count, syntax.brackets[::2])) - sum(map(code.count, syntax.brackets[1::2]))


def assigned_in(code: str, syntax: Syntax) -> set[str]:
    """The variables that lines of the code declare."""
    return {_name(syntax.assigns, line.strip()[:_HEAD]) for line in code.split("\n")}


def squeeze(text: str) -> str:
    """The text without any white space."""
    return "".join(text.split())


def _name(pattern: str, code: str) -> str:
    found = re.match(pattern, code)
    return found[found.lastindex] if found and found.lastindex else ""
