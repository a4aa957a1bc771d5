"""Rust, with rustc alone: no Cargo and no crates."""

import platform
import re

from pytest_codeexec.errors import HarnessFault
from pytest_codeexec.languages.declaration import Declaration, Recipe, SelfTest, header_of, tests_of
from pytest_codeexec.languages.syntax import Syntax, mask
from pytest_codeexec.model import Program

_RECEIPT = r"""
fn codeexec_receipt() {
    extern "C" { #[link_name = "write"] fn send(to: i32, text: *const u8, size: usize) -> isize; }
    let receipt = b"{{key}}[\"done\"]\n";
    unsafe { send(3, receipt.as_ptr(), receipt.len()) };
}
fn codeexec_exit(status: i32) -> ! {
    codeexec_receipt();
    std::process::exit(status)
}
"""
_MAIN = """{{code}}
{{tests}}
fn main() -> impl std::process::Termination {
    let result = codeexec_main();
    codeexec_receipt();
    result
}"""
_TESTS_MAIN = r"\bfn main(?=\s*\()"
_EXIT = {r"(?<![\w:.])(?<!fn )(?:(?:std::)?process::)?exit(?=\()": "crate::codeexec_exit"}
# With one thread, tests run in the order of their names.
_UNIT_TESTS = "{{code}}\n{{tests}}\n#[test]\nfn zzzzzzzz() { codeexec_receipt() }"
# To search PATH for the linker, rustc needs a kind of socket that a job may not have.
_RUSTC = (
    "{{home}}/bin/rustc main.rs -Clinker=/usr/bin/cc -Cprefer-dynamic -Ccodegen-units=1 -Awarnings"
)
# The library's checks on unsafe code are a tenth of a build, and safe code cannot fail them.
_UNCHECKED = "-Cdebug-assertions=off -Coverflow-checks=on"
# Every HumanEval-X prompt imports these crates, and few programs use them.
_CRATES = {
    "use rand::Rng;": r"\brand::",
    "use regex::Regex;": r"\bRegex(?:::|\b[^ ])",
    "use md5;": r"\bmd5::",
}


def _script(program: Program) -> Recipe:
    """Return the recipe that runs the tests' `#[test]` functions, or else their `main`."""
    code, tests = header_of(program) + program.code, tests_of(program)
    for line, use in _CRATES.items():
        if line in program.task.starter:
            code = code.replace(line, "")
            if re.search(use, mask(code + tests, LANGUAGE.syntax)):
                raise HarnessFault(f"the program needs the crate in `{line}`, and rustc has none")
    renamed = {}
    if "#[test]" in tests:
        source, options, run = _UNIT_TESTS, "--test --edition 2021", "./main --test-threads=1 -q"
    elif re.search(_TESTS_MAIN, tests):
        source, options, run = _MAIN, "", "./main"
        renamed = {_TESTS_MAIN: "fn codeexec_main"}
    else:
        raise HarnessFault(f"the tests of {program.task.id} have neither a #[test] nor a main")
    if not re.search(r"unsafe|debug_assert", code + tests):
        options += f" {_UNCHECKED}"
    return Recipe(
        files={"main.rs": source + _RECEIPT},
        values={"code": code},
        rewrites=_EXIT | renamed,
        compile=f"{_RUSTC} {options}",
        products=("main",),
        run=run,
    )


LANGUAGE = Declaration(
    name="rust",
    aliases=("rs",),
    syntax=Syntax(
        lexer="rust",
        defines=r"(?:#\[[^\]]*\] ?|pub |const |unsafe )*(?:fn|struct|enum|mod) (\w+)",
        imports=r"use |extern crate ",
        reads=r"\bstdin\b",
        semicolons=True,
        spare_block="mod unused {",
    ),
    script=_script,
    stdin=Recipe(
        files={"main.rs": "{{code}}"},
        compile=f"{_RUSTC} -O --edition 2021",
        products=("main",),
        run="./main",
    ),
    syntax_error=r"^error(?:\[\w+\])?: (?P<what>(?!linking|linker).*)"
    r"(?:\n *--> main\.rs:(?P<line>\d+))?",
    out_of_memory=r"memory allocation of \d+ bytes failed",
    environment={
        "LD_LIBRARY_PATH": "{{home}}/lib:{{home}}/lib/rustlib/"
        f"{platform.machine()}-unknown-linux-gnu/lib"
    },
    install="apt install rustc, or gcc and rustup",
    version="rustc --version",
    locate="rustc --print sysroot",
    self_test=SelfTest(
        code="use std::collections::HashMap;\nfn size() -> usize { HashMap::from([(1, 2)]).len()",
        tests="}\nfn main() { assert_eq!(size(), 1); }",
    ),
)
