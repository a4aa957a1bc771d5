"""Gives Go's compiler and linker the packages that a program imports, each built once."""

import os
import re
import shutil
import threading
from pathlib import Path

from pytest_codeexec.errors import HarnessFault
from pytest_codeexec.judging.language import Refusal
from pytest_codeexec.languages import compilers
from pytest_codeexec.languages.compilers import Compiler, Files
from pytest_codeexec.languages.declaration import Recipe
from pytest_codeexec.languages.toolchain import Toolchain
from pytest_codeexec.model import Program, Script

TESTIFY = "github.com/stretchr/testify/"
DEBIAN_GOPATH = "/usr/share/gocode"
# What HumanEval-X imports for a completion, which has no way to add an import.
HELPERS = "bytes crypto/md5 fmt math math/rand regexp sort strconv strings time"
_HELPERS = {path.rpartition("/")[2]: path for path in HELPERS.split()}
ATTEMPTS = 3

_COMMENT = r"//.*|/\*(?s:.*?)\*/"
_IMPORT = r'(?:(\w+|\.)[ \t]*)?"([^"\n]*)"'
_GROUP = r"\((?:[^()/]|//.*\n|/(?!/))*\)"
_OPENING = re.compile(rf"[\s;]+|{_COMMENT}|package\s+\w+|import\s*({_GROUP}|{_IMPORT})")
_UNUSED = re.compile(r'imported and not used: "(.*?)"|"(.*?)" imported (?:as \w+ )?and not used')
_NOT_FOUND = re.compile(r": could not import (\S+)")
_UNDEFINED = re.compile(r": undefined: (\w+)$", re.MULTILINE)

Imports = set[tuple[str, str]]
"""The name, if one is given, and the path of each import."""


class Go(Compiler):
    """Calls Go's compiler and linker, with a list of the packages that are built."""

    def __init__(self, toolchain: Toolchain) -> None:
        super().__init__(toolchain)
        gopath = toolchain.ask(["go", "env", "GOPATH"]).strip()
        self._environment = {
            "CGO_ENABLED": "0",
            "GO111MODULE": "off",
            "GOFLAGS": "",
            "GOPATH": os.pathsep.join(filter(None, [gopath, DEBIAN_GOPATH])),
        }
        if not os.access(Path.home(), os.W_OK):
            self._environment["GOCACHE"] = os.path.join(toolchain.folder, "cache")
        standard = self._list("-e", "-find", "std").split()
        self._known = {path for path in standard if not re.search(r"\b(?:internal|vendor)/", path)}
        self._known |= {TESTIFY + "assert", TESTIFY + "require"}
        self._lock = threading.Lock()
        self._archives: dict[str, str] = {}

    def build(self, recipe: Recipe, files: Files, program: Program) -> Files | Refusal:
        """Build the program. In a test program, mend the imports as the compiler asks."""
        task = program.task
        imports, body = _split_imports(files["sample.go"].decode())
        is_completion = bool(
            task.header or (task.starter and program.code.startswith(task.starter))
        )
        argv = self.toolchain.split(recipe.compile)
        for _ in range(ATTEMPTS):
            listed = "; ".join(f'{name} "{path}"' for name, path in sorted(imports))
            source = f"package main; import ({listed}); {body}".encode()
            known = self._configuration({path for _, path in imports})
            given = files | {"sample.go": source, "imports": known}
            outcome = self.run(argv, given, recipe.products)
            if compilers.made(outcome, recipe.products):
                return outcome.files
            said = compilers.printed(outcome)
            for path in _NOT_FOUND.findall(said):
                if path in self._archives:
                    raise HarnessFault(f"Go's package {path} is gone from {self.toolchain.folder}")
            mended = _mended(imports, said, may_add=is_completion)
            if mended == imports or not isinstance(task.tests, Script):
                break
            imports = mended
        return compilers.broken_limit(outcome) or self.refusal(said, recipe, program)

    def _configuration(self, paths: set[str]) -> bytes:
        """Return the file that says where packages are. Only known names reach `go list`."""
        wanted = {"os", "testing", *(paths & self._known)}
        with self._lock:
            if missing := wanted - self._archives.keys():
                self._export(sorted(missing))
            lines = [f"packagefile {path}={file}" for path, file in self._archives.items()]
        return "\n".join(lines).encode()

    def _export(self, paths: list[str]) -> None:
        """Build packages in the user's own cache, and copy them to where jobs can read them."""
        listed = self._list("-export", "-deps", "-f", "{{.ImportPath}} {{.Export}}", *paths)
        archives = {}
        for line in listed.splitlines():
            path, _, archive = line.partition(" ")
            if path in self._archives:
                continue
            archives[path] = os.path.join(self.toolchain.folder, path.replace("/", "-") + ".a")
            try:
                if archive:  # `unsafe` has none.
                    shutil.copyfile(archive, archives[path])
            except OSError as error:
                raise HarnessFault(f"cannot keep Go's package {path}: {error}") from None
        self._archives |= archives

    def _list(self, *arguments: str) -> str:
        return self.toolchain.ask(["go", "list", *arguments], self._environment)


def _split_imports(source: str) -> tuple[Imports, str]:
    """Return the imports of a file, and the rest with its line numbers as they were."""
    imports: Imports = set()
    position = 0
    while found := _OPENING.match(source, position):
        imports.update(re.findall(_IMPORT, re.sub(_COMMENT, "", found[1] or "")))
        position = found.end()
    return imports, "\n" * source.count("\n", 0, position) + source[position:]


def _mended(imports: Imports, said: str, may_add: bool) -> Imports:
    unused = {older or newer for older, newer in _UNUSED.findall(said)}
    mended = {(name, path) for name, path in imports if path not in unused}
    if may_add:
        mended |= {("", _HELPERS[name]) for name in _UNDEFINED.findall(said) if name in _HELPERS}
    return mended
