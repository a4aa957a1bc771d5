"""Python, whose parser tells what is code, which names it uses, and how a body is indented."""

import builtins
import keyword
import re
from collections.abc import Iterator, Set
from functools import cached_property, lru_cache
from itertools import groupby
from symtable import SymbolTable

from pytest_codeexec import python_source
from pytest_codeexec.extraction import assembly, choice
from pytest_codeexec.extraction.blocks import Block
from pytest_codeexec.extraction.parts import ANY_NAME, SETTING, STDIN, TRIAL, Frame, Part, Piece
from pytest_codeexec.extraction.reply import with_newlines
from pytest_codeexec.languages.syntax import Syntax
from pytest_codeexec.model import Calls, Sample
from pytest_codeexec.python_source import masked

CodeLine = re.Match[str]

_SYNTAX = Syntax(
    defines=r"(?:@.*? )?(?:async )?(?:def|class) (\w+)|(\w+) ?= ?lambda\b",
    assigns=r"(\w+) ?=(?!=)",
    imports=r"import \w|from [\w.]+ import\b",
    reads=r"\b(?:stdin|fileinput|raw_input)\b|\b(?:open|read|FileIO)\(0",
)
_CODE_START = re.compile(
    r"""
      (?:async|def|class|import|from|for|while|if|elif|else|try|except|finally|with|return|yield
         |raise|assert|del|global|nonlocal|pass|break|continue|print|await)\b
    | (?:match|type)\ .*[:=]
    | ["(\[{)\]}] | @\w | [rbfuRBFU]{1,2}"
    | [^\W\d]\w*(?:[(\[]|\.[^\W\d]|\ \([^ ]*\)$)
    | \*?[^\W\d]\w*(?:\ *,\ *[*(]?[\w.]+\)?)*,?\ *[-+*/%&|^@<>]{0,2}=
    | (?![A-Z][a-z]+:)[^\W\d]\w*\ ?:[\w.\[\],|"\ ]+=
    """,
    re.VERBOSE,
)
_WORD = rf"(?!(?:{'|'.join(keyword.kwlist)})\b)[^\W\d]\w*"
_SENTENCE = re.compile(rf"(?:\b{_WORD}|[)\]]) {_WORD} [\w\"]|[a-z]{{2}}\.$|^[^`]*`[^`]+`")
_LONGEST_PROSE = 300
# A heading, a lost fence's tag and `Time: O(n)` parse, and raise NameError when they run.
_HEADING = re.compile(r"(?:\[?[A-Z]|py)[^=(]*|[A-Z]\w*: [^=]*")
_DECLARES = re.compile(r"(?:def|class|import) \w|from [\w.]+ import ")
_DEF = re.compile(r"^([ \t]*)(?:async +)?(?:def|class) ", re.MULTILINE)
_SIGNATURE = re.compile(r"^([ \t]*)def .*?: *(?:\n+(\1[ \t]+)|$)", re.MULTILINE | re.DOTALL)
_RETURNS = re.compile(r"(?:^|:)[ \t]{0,200}(?:return|yield)\b", re.MULTILINE)
_FILLER = re.compile(
    r"""(?: [\s"{}:,]+ | [rf]" | \.\.\. | (?:import\ |from\ |@)[^;\n]*
          | class\ [^:\n]*:(?=[\s"]*(?:def\ |\Z)) | def\ \w+\ ?\((?:[^()]|\([^()]*\))*\)[^:\n]*
          | pass\b | raise\ NotImplemented.* )*""",
    re.VERBOSE,
)
_ONLY_A_BODY = re.compile(r"(?!.*\n[^\s#]).*?\n[ \t]+return\b", re.DOTALL)
_TOKEN = re.compile(r"<[A-Za-z_]+>|<(?:end_of_t|eo[st]\b)\w*\s*\Z")
_AFTER_A_COLON = re.compile(r"^([A-Z][^`#\n]{0,200}:) +(?=def \w+\()", re.MULTILINE)
_TRIES = re.compile(r"argv\b|parse_args\b|unittest\b|doctest\b|pytest\b")
_OF_SOLUTION = re.compile(r"(?:\bsolution\.|from solution import )(\w+(?:, \w+)*)")


class Statement(Part):
    """A part of a Python program."""

    is_exact = True

    def __init__(self, source: str, code: str, parses: bool) -> None:
        super().__init__(source, code, _SYNTAX)
        self.is_broken = not (parses or _symbols(source))
        is_guarded = self.matches(r'if __name__ ?== ?"{10}:')  # The sample's main guard is shut.
        self.is_inert = not self.is_broken and (self.is_inert or is_guarded)
        self.is_stray = not self.defines and bool(_RETURNS.search(code.partition("def ")[0]))
        self.is_placeholder = not _FILLER.sub("", code, count=1)
        self.is_empty = self.is_placeholder and not re.search(r"\b(?:pass|raise)\b", code)
        if self.is_broken:
            self.is_prose = _is_prose(code) and not self.is_stray
            ends_midway = self.depth > 0 or code.rstrip()[-1] in ':,=+-*/%<>.\\"'
            self.stops_short = ends_midway or bool(_symbols(source.rstrip().rpartition("\n")[0]))
        elif not self.is_inert:
            self.is_prose = bool(_HEADING.fullmatch(self.head))

    @cached_property
    def binds(self) -> Set[str]:
        if self.is_import and "*" in self.head:
            return {ANY_NAME}
        names = None if self.defines else _global_names(self.source)
        if not names:
            return {self.name} - {""}
        return names[0] | {SETTING} if "setrecursionlimit(" in self.code else names[0]

    @cached_property
    def needs(self) -> Set[str]:
        if self.is_prose:
            return set()
        names = _global_names(self.source)
        needs = set(names[1] if names else super().needs)
        if re.search(_SYNTAX.reads, self.code):
            needs.add(STDIN)
        if _TRIES.search(self.code) or ("assert " in self.code and not self.defines):
            needs.add(TRIAL)
        return needs


class PythonFrame(Frame):
    """The frame of a Python task."""

    syntax = _SYNTAX
    _last_takes_all = True
    # For speed, a definition or a loop is one line with all that is indented under it.
    _line = re.compile(
        r"^([ \t]*)((?:def|class|for|while) .*:(?:\s*\n\1[ \t]+\S.*)+|\S.*)\n?", re.M
    )
    builtins = {*vars(builtins), "exit", "quit", "__file__", STDIN, TRIAL} - {"_"}

    def _is_stub(self, last: Part) -> bool:
        is_asked_for = f"def {self.entry_point}(" in last.code
        return "def " in last.code and (last.is_broken or last.is_placeholder or is_asked_for)

    @cached_property
    def used(self) -> Set[str]:
        tests = [_global_names(source.strip()) or (set(), set()) for source in self.tests]
        needs = {name for _, names in tests for name in names}
        # A test file may import the sample as the module `solution`.
        imported = ", ".join(_OF_SOLUTION.findall("\n".join(self.tests))).split(", ")
        return needs.difference(*(binds for binds, _ in tests)).union(imported) - {""}

    def parts(self, text: str) -> list[Part]:
        code, parses = masked(text), bool(text and _symbols(text))
        found: list[Part] = []
        for span in self._spans(text, code):
            part = Statement(text[span], code[span], parses)
            if found and part.margin and part.is_stray and found[-1].is_prose:
                # The prose interrupts a function, and leaving it out would mend that function.
                prose = found.pop()
                part = Statement(prose.source + part.source, prose.code + part.code, False)
            found.append(part)
        return found

    def _ends(self, first: CodeLine, line: CodeLine, after: CodeLine, depth: int) -> bool:
        if line is first and _is_prose(line[2]):
            return True
        if line[2].endswith("\\") or re.match(r"(?:else|elif|except|finally)\b", after[0]):
            return False
        if first[0][0] == "@" and after[0].startswith(("@", "def ", "class ", "async ")):
            return line[0][0] != "@" and bool(_DEF.search(line.string, first.start(), line.end()))
        if depth > 0:
            return bool(_DECLARES.match(after[0]))
        return not after[1] or len(after[1]) < len(first[1])

    def as_program(self, sample: Sample, text: str) -> str | None:
        """The text as given, less its examples, if it is a program."""
        as_given = sample.task.starter + text if sample.continues else text
        source = with_newlines(as_given)
        if not _symbols(source) or _before_a_token(text) != text:
            return None
        if sample.continues and self.stub and _ONLY_A_BODY.match("\n" + text):
            return as_given  # The usual completion only goes on with the stub.
        if as_given != text and "from __future__ import" in text:
            return None  # It has to move in front of the starter.
        given = self.parts(source)
        piece = Piece(Block(text), [part for part in given if not part.is_prose])
        piece = choice.without_sketches(self, piece, {})
        wanted = choice.wanted_names(self, [piece])
        answers = (part for part in piece.parts if not self.stub or part.binds & wanted)
        if piece.has_strays or all(part.is_empty for part in answers):
            return None
        own = assembly.without_examples(self, self.restated(piece.parts, wanted), wanted)
        if not sample.continues:
            own = assembly.with_helpers(self, own, [Piece(Block(""), self.prelude)], [])
        return as_given if own == given else _source(own)

    def stretches(self, blocks: list[Block]) -> list[Block]:
        found = []
        has_fence = any(block.fenced for block in blocks)
        if not blocks[-1].closed:
            blocks[-1] = blocks[-1]._replace(text=_before_a_token(blocks[-1].text))
        for block in blocks:
            may_hold_code = not has_fence or re.search("def |class |import |return ", block.text)
            if block.fenced and block.may_be("python"):
                found.append(block)
            elif not block.fenced and may_hold_code:
                found += self._between_prose(block)
        return found

    def _between_prose(self, block: Block) -> Iterator[Block]:
        text = _AFTER_A_COLON.sub("\\1\n", block.text)
        code = masked(text)
        for is_prose, run in groupby(self._spans(text, code), lambda span: _is_prose(code[span])):
            spans = list(run)
            source, is_first = text[spans[0].start : spans[-1].stop], spans[0].start == 0
            closed = block.closed or source.endswith("\n")
            if not is_prose:
                yield Block(source, closed=closed, opens_reply=block.opens_reply and is_first)

    def read(self, block: Block) -> list[Part]:
        margin = "" if block.text[:1].isalpha() else _margin(masked(block.text))
        found = self.parts(_reindented(block.text, "") if margin else block.text)
        for part in found:
            part.margin += len(margin)
        code = [part for part in found if not part.is_prose]
        if code and self.is_script and block.is_enclosed:
            # Between the fences of a whole program, a line of prose is the model's mistake.
            return [part for part in found if part.is_broken or not part.is_prose]
        return code

    def completed(self, body: Piece, cut_off: bool) -> list[Part]:
        """The stub with its body, under the likeliest reading of its indentation that is whole."""
        assert self.stub
        indents = _SIGNATURE.findall(self.stub.code) or [("", "")]
        margin = indents[-1][1] or indents[-1][0] + "    "
        text, stub = body.block.text, self.stub.source.rstrip() + "\n"
        exactly = stub[:-1] + self.starter[len(self.starter.rstrip()) :]
        # Stripping a reply, or a tokenizer's leading space, harms only the first line.
        mended = re.sub(r"(?m)^[ \t]*(?=[^\s#])", margin, text, count=1)
        texts = [exactly + text, stub + text, stub + mended, stub + _reindented(text, margin)]
        readings = []
        for reading in dict.fromkeys(texts if body.block.opens_reply else texts[1:]):
            first, *rest = self.parts(reading)
            # A base model that starts the function over may well run out of tokens in it.
            unfinished = {part for part in rest if part.is_broken or part.is_placeholder}
            rest = [part for part in rest if part.defines != self.name or part not in unfinished]
            readings.append([first, *(part for part in rest if not part.is_prose)])
            # Under a wrong reading, a part of the body falls out of the function.
            spilt = any(part.is_stray for part in rest[:1])
            if not body.parts[0].margin:
                spilt = any(part.is_stray or not body.has_strays for part in rest)
            if not (first.is_broken or first.is_placeholder or spilt):
                return readings[-1]
        return readings[0]

    def restated(self, parts: list[Part], wanted: Set[str]) -> list[Part]:
        """The parts, with methods that came without their class put in it."""
        methods = [part for part in parts if part.matches(r"(?:@.*? )?def \w+\( ?self\b")]
        if not any(part.defines == self.entry_point and "self," in part.head for part in methods):
            return parts
        if self.name == self.entry_point or not (self.name or self.kind is Calls):
            return parts
        holder = f"class {self.name or choice.HOLDER}:\n" + _reindented(_source(methods), "    ")
        return [part for part in parts if part not in methods] + self.parts(holder)

    def render(self, sample: Sample, parts: list[Part]) -> str:
        if all(part.is_empty for part in parts):
            return ""
        # A reply that restates the function would lose the imports inside the stub.
        inner = re.findall(r"\n[ \t]+((?:import|from) .*)", self.stub.code) if self.stub else []
        prelude = [part for part in self.prelude if not part.is_broken]
        prelude += (Statement(line, line, True) for line in inner)
        if sample.continues:
            return _source(list(dict.fromkeys([*prelude, *parts])))
        return _source(assembly.with_helpers(self, parts, [Piece(Block(""), prelude)], []))


@lru_cache(maxsize=8)  # A text is often asked about again as its own only part.
def _symbols(source: str) -> SymbolTable | None:
    try:
        return python_source.symbols(source)
    except SyntaxError:
        return None


@lru_cache(maxsize=32)
def _global_names(source: str) -> tuple[Set[str], Set[str]] | None:
    """The global names that code binds, and those that it uses. None if it does not parse."""
    top = _symbols(source)
    if not top:
        return None
    tables, used = [top], set()
    for table in tables:
        tables += table.get_children()
        for symbol in table.get_symbols():
            if symbol.is_declared_global() or (symbol.is_referenced() and symbol.is_global()):
                used.add(symbol.get_name())
    return {s.get_name() for s in top.get_symbols() if s.is_assigned() or s.is_imported()}, used


def _is_prose(code: str) -> bool:
    """Whether a line that stands where a statement could begin is no attempt at one."""
    line = code.strip().partition("\n")[0].rstrip()
    if not _CODE_START.match(line[:_LONGEST_PROSE]):
        return True
    return len(line) < _LONGEST_PROSE and bool(_SENTENCE.search(line))


def _margin(code: str) -> str:
    return code[: len(code) - len(code.lstrip())].rpartition("\n")[2]


def _reindented(text: str, margin: str) -> str:
    """The code moved sideways until its first line has this margin. Strings keep their content."""
    code = "\n" + masked(text)
    lines = re.compile(rf"^{_margin(code)}(?=[ \t]*\S)", re.MULTILINE)
    return lines.sub(lambda old: margin if code[old.start()] == "\n" else old[0], text)


def _before_a_token(text: str) -> str:
    """The text up to a special token such as <step>, which Python would take for a comparison."""
    code = masked(text) if _TOKEN.search(text) else ""
    for token in _TOKEN.finditer(code):
        line = code[max(token.start() - 200, 0) : token.start()].rpartition("\n")[2]
        if not _is_prose(line) and not text[token.end() :][:1].isalnum():
            return text[: token.start()]
    return text


def _source(program: list[Part]) -> str:
    """The program's text, with `from __future__` first, where Python wants it."""
    ordered = sorted(program, key=lambda part: not part.head.startswith("from __future__"))
    return "".join(part.source.removesuffix("\n") + "\n" for part in ordered).lstrip("\n")
