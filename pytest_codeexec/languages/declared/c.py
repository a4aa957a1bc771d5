"""C, with GCC."""

from pytest_codeexec.languages.declaration import Declaration, SelfTest
from pytest_codeexec.languages.drivers import c
from pytest_codeexec.languages.syntax import TYPED_FUNCTION, TYPED_VARIABLE, Syntax

LANGUAGE = Declaration(
    name="c",
    syntax=Syntax(
        lexer="c",
        defines=rf"#define (\w+)|(?:struct|enum|union) (\w+) ?\{{|{TYPED_FUNCTION}",
        assigns=TYPED_VARIABLE,
        imports=r"# ?(?!define)",
        reads=r"\b(?:scanf|stdin|getchar|gets|read)\b",
        semicolons=True,
    ),
    script=c.function_recipe,
    calls=c.function_recipe,
    stdin=c.stdin_recipe,
    typing="static",
    install="install gcc (apt install gcc, or dnf install gcc)",
    version="gcc --version",
    self_test=SelfTest("#include <stdio.h>", 'int main(void) { assert(puts("") >= 0); }'),
    compiler="pytest_codeexec.languages.compilers.gcc:Gcc",
)
