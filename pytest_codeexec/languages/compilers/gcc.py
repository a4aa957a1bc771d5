"""Runs gcc or g++, and tells the sample's faults from the toolchain's."""

import re
import shlex

from pytest_codeexec.errors import HarnessFault
from pytest_codeexec.judging.language import Refusal
from pytest_codeexec.languages import compilers
from pytest_codeexec.languages.compilers import Compiler, Files
from pytest_codeexec.languages.compilers.headers import Headers
from pytest_codeexec.languages.declaration import Recipe
from pytest_codeexec.languages.drivers.c import BINARY, task_text, without_prefix
from pytest_codeexec.languages.toolchain import Toolchain
from pytest_codeexec.memo import Memo
from pytest_codeexec.model import Program
from pytest_codeexec.sandbox import Outcome

# gold links in a third of the time. The other keeps an optimiser from dropping an endless loop.
_GOLD, _KEEP_LOOPS = "-fuse-ld=gold", "-fno-finite-loops"
_WISHES = ([_GOLD, _KEEP_LOOPS], [_KEEP_LOOPS], [_GOLD])
# C++23 and C++20, as every GCC that has them spells them. They refuse some sound C++17, such as a
# global named `lerp`, and take longer. So they are only for what C++17 refuses.
_NEWER = (["-std=gnu++2b"], ["-std=gnu++2a"])
_LIBRARIES = {b"openssl/": "-lcrypto", b"thread": "-pthread", b"<future>": "-pthread"}

_FIRST_ERROR = re.compile(
    r"^(?!\s).*(?:error: |undefined reference|multiple definition|cannot find -l"
    r"|out of memory|memory exhausted|No space left).*",
    re.MULTILINE | re.IGNORECASE,
)
_IN_SAMPLE = re.compile(r"(?:\./)?sample:(\d{1,9}):(?:\d+:)? (?:fatal )?(?:error: )?(.*)")
_MISSING_HEADER = re.compile(r"fatal error: (\S+): No such file")
# These open a line, where a message about the source has a file and a line number.
_OUT_OF_MEMORY = re.compile(r"(?:\S+: )?(?:out of memory|virtual memory exhausted)")
_BROKEN = re.compile(
    r"[^\s:]+: (?:fatal )?(?:error: )?(?:Killed|Terminated|cannot (?:exec|find -l))"
)
_OUT_OF_DISK = re.compile(r"File size limit exceeded|No space left")


class Gcc(Compiler):
    """Builds the file `unit`, with the options that follow the first word of `Recipe.compile`."""

    program = "gcc"
    dialect = "c"
    standard = "-std=gnu17"

    def __init__(self, toolchain: Toolchain) -> None:
        super().__init__(toolchain)
        self._options = self._first_that_works(*_WISHES)

    def build(self, recipe: Recipe, files: Files, program: Program) -> Files | Refusal:
        """Return the binary, or why there is none."""
        return self._build([*self._options, *shlex.split(recipe.compile)[1:]], files, program)

    def _build(self, options: list[str], files: Files, program: Program) -> Files | Refusal:
        return _result(self._link(options, [], files), program)

    def _link(self, options: list[str], libraries: list[str], files: Files) -> Outcome:
        text = b"".join(files.values())
        named = [flag for word, flag in _LIBRARIES.items() if word in text]
        inputs = ["-x", self.dialect, "unit", "-x", "none", *libraries, "-lm", *named]
        return self._run([*options, "-s", *inputs], files, BINARY)

    def _run(self, arguments: list[str], files: Files, product: str) -> Outcome:
        common = [self.toolchain.find(self.program), self.standard, "-pipe", "-Wfatal-errors"]
        return self.run([*common, *arguments, "-o", product], files, (product,))

    def _first_that_works(self, *choices: list[str]) -> list[str]:
        for options in choices:
            if compilers.made(self._link(options, [], {"unit": b"int main(void) {}\n"}), [BINARY]):
                return options
        return []


class Gpp(Gcc):
    """Builds C++ with precompiled headers, and with a newer standard if C++17 refuses it."""

    program = "g++"
    dialect = "c++"
    standard = "-std=gnu++17"

    def __init__(self, toolchain: Toolchain) -> None:
        super().__init__(toolchain)
        self._headers = Headers(toolchain.folder, self._run)
        self._newest: Memo[list[str]] = Memo(1)

    def _build(self, options: list[str], files: Files, program: Program) -> Files | Refusal:
        built = self._build_with_headers(options, files, program)
        if not isinstance(built, Refusal) or built.reason != "invalid_syntax":
            return built
        newest = self._newest.get("", lambda: self._first_that_works(*_NEWER))
        if not newest:
            return built
        again = self._build_with_headers([*options, *newest], files, program)
        # The standard that read further names the real mistake.
        return max(built, again, key=_progress)

    def _build_with_headers(
        self, options: list[str], files: Files, program: Program
    ) -> Files | Refusal:
        opening = f"{program.task.header}\n{program.code}"
        whole = b"".join(files.values()).decode()
        precompiled = self._headers.find(opening, whole, options)
        outcome = self._link(options + precompiled.options, precompiled.libraries, files)
        return _result(outcome, program)


def _progress(built: Files | Refusal) -> tuple[int, int]:
    """Rank how far the compiler got: to a line of the sample, past the sample, or to a binary."""
    if isinstance(built, Refusal):
        return (0, built.line) if built.line else (1, 0)
    return (2, 0)


def _result(outcome: Outcome, program: Program) -> Files | Refusal:
    if compilers.made(outcome, [BINARY]):
        return outcome.files
    return compilers.broken_limit(outcome) or _refusal(compilers.printed(outcome), program)


def _refusal(said: str, program: Program) -> Refusal:
    said = without_prefix(said)
    found = _FIRST_ERROR.search(said)
    first = found[0] if found else said.strip().partition("\n")[0]
    if _OUT_OF_MEMORY.match(first):
        return compilers.out_of_memory()
    if _OUT_OF_DISK.search(first):
        return Refusal("disk_limit", "the compiler filled its scratch folder", None)
    if _BROKEN.match(first) or not first:
        raise HarnessFault(f"the compiler failed: {first}")
    if "internal compiler error" in first:
        return Refusal("crash", f"the compiler crashed: {first}", None)
    task = program.task
    missing = _MISSING_HEADER.search(first)
    if missing and re.search(rf'include\s*[<"]{re.escape(missing[1])}[>"]', task_text(task)):
        raise HarnessFault(
            f"{task.id} needs the header {missing[1]}: install the package that has it "
            "(libboost-dev for boost/, libssl-dev for openssl/)"
        )
    if place := _IN_SAMPLE.match(first):
        return Refusal("invalid_syntax", f"line {place[1]}: {place[2]}", int(place[1]))
    # The linker names a temporary file, which would differ from run to run.
    return Refusal("invalid_syntax", re.sub(r"\S*/cc\w{6}\.o\S*\s*", "", first), None)
