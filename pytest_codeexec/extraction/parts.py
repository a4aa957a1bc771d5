"""Reads code in any language into top-level parts, and fits them between a starter and tests."""

import re
from collections.abc import Iterator, Set
from functools import cached_property

from pytest_codeexec.extraction.blocks import Block
from pytest_codeexec.extraction.reply import with_newlines
from pytest_codeexec.languages import catalog
from pytest_codeexec.languages.syntax import Syntax, mask
from pytest_codeexec.model import Sample, Script, Streams, Suite, Targets, Task

CodeLine = re.Match[str]

ANY_NAME = "*"  # Bound by a part whose names are not known, such as `from math import *`.
SETTING = "<setting>"  # Bound by a part that changes how all code runs, such as a recursion limit.
TRIAL = "<trial>"  # Needed by a part that asserts, runs tests or reads its arguments.
STDIN = "<stdin>"
INPUT = {STDIN, "input"}  # A part that reads its input needs one of these.

_LINE = re.compile(r"^([ \t]*)(\S.*)\n?", re.MULTILINE)
_DIRECTIVE = re.compile(r"#\s*\w|<\?")
_NO_BODY = re.compile(r"\{[\s.;]*\}[;\s]*\Z")
_PARAMETER = re.compile(r"\b([a-z]\w*) ?(?:[,:=]|$)")
_STORED = re.compile(r"(?:global|del) [\w, ]+|\b\w+(?=[.\[][^=(\n]{0,99}(?<![!<>])=(?!=))")
_CALL = re.compile(r"(?:^|[:;] )[ \t]*(?!(?:print|assert|return|if|while)\b)(\w+[.\[(].*)", re.M)
_ALWAYS_RETURNS = re.compile(
    r"\A(?:return|raise|throw|\w+ ?= ?lambda)\b(?!.*^(?:if|elif|for)\b)|^while", re.M | re.DOTALL
)
_HEAD = 400  # So much of a part holds its name.
# A sentence, a list item or a heading, at the margin, that closes no comment or string.
_PROSE = re.compile(
    r"""^(?!.*(?:\*/|\"\"\"))(?:[A-Z][a-z']*[,.!:]?(?: [^\s;{}=]+)*[.:!?][ \t]*$"""
    r"|(?:[A-Z][a-z']*,?(?: [a-z']+,?){3}|\*\*|#{2,6} [A-Z]|[-*] \S|\d+\. |[^\x00-\x7f]).*)",
    re.MULTILINE,
)
_WORD = re.compile(r"\w+")
_MARK = re.compile(r"```|</?\w+>$", re.MULTILINE)
_INNER_COMMENTS = re.compile(r"(?:\n*[ \t]+#.*\n?)*")
_INNER_CALL = re.compile(r"^[ \t]+(?=\S)[^\n(]*\(.*\n(?![ \t]*\{ *$)", re.MULTILINE)


class Part:
    """A top-level definition, import or statement, with the comments above it.

    `code` is its source at equal length, with spaces for comments and `"` for all of each string.
    """

    is_exact = False  # If no parser has read it, its names and faults are a guess.
    is_prose = False
    stops_short = True  # If it is broken, that is because its end is missing.
    is_empty = False  # It is no more than a signature and a docstring.
    is_member = False  # Of the class that the task's starter opens.

    def __init__(self, source: str, code: str, syntax: Syntax) -> None:
        self.source, self.code, self.syntax = source, code, syntax
        self.head = " ".join(code.lstrip('" \n').split())[:_HEAD]
        self.margin = len(code[: len(code) - len(code.lstrip())].rpartition("\n")[2])
        self.depth = _depth_change(code, syntax)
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
        if self.syntax.semicolons and not _DIRECTIVE.match(code):
            return self.depth > 0 or not code.endswith((";", "}"))
        is_block = bool(self.defines) and not re.match(r"[^)\n]*\)\S* =", code)
        return self.depth > 0 or (is_block and not code.endswith(self.syntax.block_end))

    def falls_through(self) -> bool:
        """Whether its function ends with no `return`, or with one under an `if` or a `for`."""
        around: list[tuple[str, str]] = []  # The last statement, and then the lines that hold it.
        for indent, line in reversed(_LINE.findall(self.code)):
            if line.strip("]}); ") not in ("", "end") and (not around or indent < around[-1][0]):
                around.append((indent, line))
        return not _ALWAYS_RETURNS.search("\n".join(line for _, line in around))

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
            used -= self.parameters() | {self.defines} | _assigned_in(self.code, self.syntax)
        if self.syntax.reads and re.search(self.syntax.reads, self.code):
            used.add(STDIN)
        return used

    def changes(self, variables: Set[str], wanted: Set[str]) -> Set[str]:
        """The names that it stores into, and the variables in its calls of all but the answer."""
        changed = set(_WORD.findall(" ".join(_STORED.findall(self.code))))
        for words in map(_WORD.findall, _CALL.findall(self.code)):
            changed |= variables & set(words if wanted.isdisjoint(words) else words[:1])
        is_opaque = not (self.is_exact or self.name)
        return self.needs & (changed | variables if is_opaque else changed)


class Piece:
    """A fenced block, or a run of code between lines of prose."""

    def __init__(self, block: Block, parts: list[Part]) -> None:
        self.block, self.parts = block, parts
        self.defines = {part.defines for part in parts if not part.is_placeholder} - {""}
        self.has_strays = any(part.is_stray for part in parts)

    @cached_property
    def binds(self) -> set[str]:
        """Every name that it gives a value."""
        return {name for part in self.parts if not part.is_empty for name in part.binds}

    @cached_property
    def needs(self) -> set[str]:
        """The names that it uses and does not bind."""
        return {name for part in self.parts for name in part.needs} - self.binds


class Frame:
    """What a task puts around its answer. It knows a language by its `Syntax` and lexer alone.

    The starter is a `prelude` of imports and helpers, and perhaps a `stub`: an unfinished function
    called `name`. A class that the starter leaves open is seen as its members.
    """

    builtins: Set[str] = frozenset()
    _line = _LINE
    _last_takes_all = False  # Without a parser, a last comment may be one that never ends.

    def __init__(self, task: Task) -> None:
        self.language, self.starter = task.language, with_newlines(task.starter)
        self.entry_point, self.kind = task.entry_point or "", type(task.tests)
        self.is_script = self.kind is Streams
        self.tests = [task.tests.source] if isinstance(task.tests, Script | Suite) else []
        if isinstance(task.tests, Targets):
            self.tests = [task.tests.setup, *task.tests.targets]
        self.container: Part | None = None
        self.prelude = given = self.parts(self.starter)
        if given and given[-1].depth > 0 and given[-1].matches(self.syntax.container):
            self.container = given.pop()
            given += _as_members(self._members(self.container))
        self.stub = given.pop() if given and self._is_stub(given[-1]) else None
        self.name = self.stub.name or self.stub.head if self.stub else ""

    @cached_property
    def syntax(self) -> Syntax:
        """The patterns of the task's language."""
        declaration = catalog.find(self.language)
        return declaration.syntax if declaration else Syntax()

    def _is_stub(self, last: Part) -> bool:
        is_ended = last.code.rstrip().endswith((";", "}", "end")) and not last.is_broken
        return not (last.is_import or is_ended)

    @cached_property
    def _outline(self) -> list[Part]:
        """The parts of the tests. Lexing is slow, so it skips calls that open and close nothing."""
        tests = "\n".join(self.tests)
        kept = _INNER_CALL.sub(lambda c: c[0] if _depth_change(c[0], self.syntax) else "", tests)
        return self.parts(kept)

    @cached_property
    def used(self) -> Set[str]:
        """The names that the tests use and do not bind."""
        tests = "\n".join(self.tests)
        bound = _assigned_in(tests, self.syntax).union(part.name for part in self._outline)
        return set(re.findall(self.syntax.word, tests)) - bound

    def parts(self, text: str) -> list[Part]:
        """The top-level parts of a text."""
        code = mask(text, self.syntax)
        if self.syntax.ending and not self.is_script:
            code = re.split(self.syntax.ending, code, maxsplit=1, flags=re.MULTILINE)[0]
        return [Part(text[span], code[span], self.syntax) for span in self._spans(text, code)]

    def _members(self, part: Part) -> list[Part]:
        inside = slice(part.code.find("{") + 1, None if part.depth > 0 else part.code.rfind("}"))
        text, code = part.source[inside], part.code[inside]
        return [Part(text[span], code[span], self.syntax) for span in self._spans(text, code)]

    def _spans(self, text: str, code: str) -> Iterator[slice]:
        start = depth = 0
        first = None
        lines = list(self._line.finditer(code))
        for line, after in zip(lines, [*lines[1:], None], strict=False):
            first = first or line
            depth += _depth_change(line[2], self.syntax)
            if after is None or self._ends(first, line, after, depth):
                limit = after.start() if after else len(code)
                end = (_INNER_COMMENTS.match(text, line.end(), limit) or line).end()
                yield slice(start, len(text) if self._last_takes_all and not after else end)
                start, depth, first = end, 0, None

    def _ends(self, first: CodeLine, line: CodeLine, after: CodeLine, depth: int) -> bool:
        """Whether the part that began at `first` ends with `line`."""
        margin, text = len(first[1]), line[2].rstrip()
        if depth > 0 or (line is first and not text.strip('"')):
            return False  # A string on its own documents what follows.
        if len(line[1]) > margin and after[2].startswith(("}", ")")):
            return False  # The indentation overrules a count that an odd literal has put wrong.
        if first[2].startswith(("}", ")")) or (self.syntax.semicolons and text.endswith(";")):
            return True
        if re.match(rf"[{{.;?]|(?:{self.syntax.goes_on})\b", after[2]) or text.endswith("\\"):
            return False
        if self.syntax.semicolons:
            return bool(_DIRECTIVE.match(first[2])) or text.endswith("}")
        return len(after[1]) <= margin and text[-1] not in ",=+-&|"

    def quotes_its_marks(self, text: str) -> bool:
        """Whether the text is bare code that has a fence or a tag only in a string or a comment."""
        marks = [mark.start() for mark in _MARK.finditer(text)]
        if not marks or not marks[0] or _PROSE.search(text, 0, marks[0]):
            return False
        # A fence may itself open a string, so the character before it must be in one too.
        code = mask(text, self.syntax)
        return all(code[n - 1 : n + 1] == '""' or code[n] == " " for n in marks)

    def as_program(self, sample: Sample, text: str) -> str | None:
        """The program that the text makes, if a parser shows that all of it is code."""
        return None

    def stretches(self, blocks: list[Block]) -> list[Block]:
        """The code among a reply's blocks, fenced or not."""
        fenced = [block for block in blocks if block.fenced]
        if fenced:
            return [block for block in fenced if block.may_be(self.language)] or fenced
        return [block._replace(text=self._without_prose(block.text)) for block in blocks]

    def _without_prose(self, text: str) -> str:
        # The lexer must not see a sentence's apostrophes, but it knows if a line is in a comment.
        marked = _PROSE.sub(lambda line: "x" * len(line[0]), text)
        code = text if marked == text else mask(marked, self.syntax)
        return _PROSE.sub(lambda line: "" if code[line.start()] == "x" else line[0], text)

    def read(self, block: Block) -> list[Part]:
        """The parts of a stretch, with the members of the answer's class in place of that class."""
        found = self.parts(block.text)
        if self.container:
            found = self._opened(found, {self.container.name, self.name})
        for part in found:
            if self.stub and not part.name and part.head.startswith(self.stub.head):
                part.name = part.defines = self.name  # No pattern knows this way to define it.
        return found

    def _opened(self, found: list[Part], names: set[str]) -> list[Part]:
        for n, part in enumerate(found):
            members = self._members(part) if part.matches(self.syntax.container) else []
            if members and names & {part.name, *(member.name for member in members)}:
                after = [other for other in found[n + 1 :] if other.name or not other.needs & names]
                return [*found[:n], *self._opened(members, names), *after]
        return _as_members(found)

    def is_body(self, piece: Piece, wanted: Set[str]) -> bool:
        """Whether the piece goes on from the stub. It may start the function over later."""
        if not (self.stub and piece.parts):
            return False
        first, last, stub = piece.parts[0], piece.parts[-1], self.stub
        is_indented = first.margin > stub.margin
        for part in piece.parts:
            if part.name in wanted and (part.defines or part is last):
                # A body may have an inner function of the same name.
                return piece.has_strays and part.margin > stub.margin and not part.is_member
            if part.is_stray or (is_indented and not (part.name or part.is_inert)):
                return True
        uses_parameters = not first.is_exact or bool(piece.needs & stub.parameters())
        is_flat_body = uses_parameters and not (first.is_inert or piece.binds & wanted)
        return is_indented or is_flat_body

    def completed(self, body: Piece, cut_off: bool) -> list[Part]:
        """The starter and the body, with the closing bracket that a stop sequence may have cut."""
        text = self.starter + body.block.text
        own = self.read(Block(text))
        may_close = not cut_off and (body.block.closed or not body.block.fenced)
        if may_close and self.stub and 0 < own[-1].depth <= self.stub.depth:
            closer = "}" if "{" in self.stub.code else ")"
            own = self.read(Block(f"{text.rstrip()}\n{closer * own[-1].depth}\n"))
        # What a base model goes on to write after the function is no second attempt.
        return self.restated(own[::-1], {self.name})[::-1]

    def restated(self, parts: list[Part], wanted: Set[str]) -> list[Part]:
        """The parts with only the last definition of the answer, and of each of its overloads."""
        last = {}
        for part in sorted(parts, key=lambda part: bool(part.defines)):
            parameters = squeeze(part.head.partition(")")[0]) if self.syntax.overloads else ""
            last[part.name, parameters] = part
        return [part for part in parts if part.name not in wanted or part in last.values()]

    def render(self, sample: Sample, parts: list[Part]) -> str:
        """The program that these parts make with the starter. Empty if they hold no code."""
        # The tests bring their own main function, and the task its own first line.
        taken = {part.name for part in self._outline} - {"", self.name, self.entry_point}
        opening = self.syntax.opening if self.starter or sample.task.header else ""
        own = [part for part in parts if part.name not in taken and not part.matches(opening)]
        code = self._left_open(self._with_prelude(own)) if own else ""
        as_given = self.starter + sample.text if sample.continues else sample.text
        return as_given if squeeze(code) == squeeze(as_given) else code

    def _with_prelude(self, own: list[Part]) -> list[Part]:
        """Add the starter's imports, and those of its helpers that the answer does not restate."""
        there = set(map(_identity, own))
        missing = [part for part in self.prelude if _identity(part) not in there]
        given = [part for part in self.prelude if part.is_import and missing]
        # An import of several names at once cannot be taken apart, and a name may come only once.
        groups = [set(_WORD.findall(part.code)) for part in given if "{" in part.code]
        grouped = [p for p in own if any(g.issuperset(_WORD.findall(p.code)) for g in groups)]
        repeated = set(map(_identity, given + grouped))
        own = [part for part in own if not (part.is_import and _identity(part) in repeated)]
        start = next((n for n, part in enumerate(own) if not part.is_import), 0)
        return [*given, *own[:start], *(p for p in missing if not p.is_import), *own[start:]]

    def _left_open(self, own: list[Part]) -> str:
        """The text of the parts, which leaves open as many braces as the tests close."""
        braces = sum(part.head.startswith("}") for part in self._outline)
        members = [part for part in own if part.is_member]
        text = _joined([part for part in own if not part.is_member])
        if self.container and members:
            text += self.container.source[: self.container.code.index("{") + 1] + _joined(members)
            braces -= 1
        last = (members or own)[-1]
        code = last.code.rstrip().removesuffix(";")
        if braces == 0 or last.depth > 0:
            return text
        if braces < 0:
            return text + "}\n"
        if not code.endswith("}"):
            return f"{text}{self.syntax.spare_block}\n"
        return text[: text.rindex(last.source) + len(code) - 1].rstrip(" \t")


def _joined(parts: list[Part]) -> str:
    return "".join(part.source.removesuffix("\n") + "\n" for part in parts)


def _identity(part: Part) -> str:
    start = len(part.code) - len(part.code.lstrip())
    return part.name or squeeze(part.source[start : len(part.code.rstrip())])


def _as_members(found: list[Part]) -> list[Part]:
    for part in found:
        part.is_member = not part.is_import
    return found


def _depth_change(code: str, syntax: Syntax) -> int:
    """How many more brackets the code opens than it closes."""
    return sum(map(code.count, syntax.brackets[::2])) - sum(map(code.count, syntax.brackets[1::2]))


def _assigned_in(code: str, syntax: Syntax) -> set[str]:
    """The variables that lines of the code declare."""
    return {_name(syntax.assigns, line.strip()[:_HEAD]) for line in code.split("\n")}


def squeeze(text: str) -> str:
    """The text without any white space."""
    return "".join(text.split())


def _name(pattern: str, code: str) -> str:
    found = re.match(pattern, code)
    return found[found.lastindex] if found and found.lastindex else ""
