"""D, with LDC."""

from pytest_codeexec.languages.declaration import Declaration, Recipe, SelfTest
from pytest_codeexec.languages.syntax import TYPED_FUNCTION, TYPED_VARIABLE, Syntax

# Unit tests run in order, and in place of `main`. The last one calls that too, as the
# runtime would: LDC gives every form of `main` the same type, and crashes on a plain call.
_SCRIPT = """{{code}}
{{tests}}
unittest {
    alias Main = extern (C) int function(string[]);
    static if (is(typeof(&main))) assert((cast(Main) cast(void*) &main)(["program"]) == 0);
    receipt_{{key}}(0);
}
pragma(mangle, "write") extern (C) long write_{{key}}(int, const void*, size_t) nothrow @nogc;
int receipt_{{key}}(int status) nothrow @nogc {
    enum receipt = `{{key}}["done"]` ~ "\\n";
    write_{{key}}(3, receipt.ptr, receipt.length);
    return status;
}
"""
_LDC = "ldc2 --linker=gold --disable-linker-strip-dead -L-s"

LANGUAGE = Declaration(
    name="d",
    aliases=("dlang", "humaneval_to_dlang.py"),
    syntax=Syntax(
        lexer="d",
        defines=rf"(?:struct|class|enum) (\w+) ?[{{:(]|{TYPED_FUNCTION}",
        assigns=TYPED_VARIABLE,
        imports=r"import ",
        opening=r"module ",
        reads=r"\b(?:readln|readf|stdin|scanf)\b",
        semicolons=True,
        overloads=True,
        spare_block="unittest {",
    ),
    script=Recipe(
        files={"program.d": _SCRIPT},
        rewrites={r"(?<![\w.])exit(?=\()": "((int s) => exit(receipt_{{key}}(s)))"},
        compile=f"{_LDC} -unittest --main program.d",
        products=("program",),
        run="./program",
    ),
    stdin=Recipe(
        files={"program.d": "{{code}}"},
        compile=f"{_LDC} -O program.d",
        products=("program",),
        run="./program",
    ),
    syntax_error=r"^program\.d\((?P<line>\d+)\): Error: (?P<what>.*)",
    out_of_memory=r"OutOfMemoryError",
    readable=("/etc/ldc2.conf",),
    install="apt install ldc gcc",
    version="ldc2 --version",
    self_test=SelfTest(
        code="import std.math, std.typecons;\nauto root(double x) { return nullable(sqrt(x)); }",
        tests="unittest { assert(root(4).get == 2); }\nvoid main() {}",
    ),
)
