"""Perl, with Test::Deep."""

import re

from pytest_codeexec.languages.declaration import Declaration, Recipe, SelfTest, header_of, tests_of
from pytest_codeexec.languages.syntax import Syntax
from pytest_codeexec.model import Program

_SCRIPT = """{{code}}
;sub main::exit_{{key}} :prototype(;$) {
    open(my $channel, ">&=", 3) or die $!;
    syswrite($channel, qq({{key}}["done"]\\n));
    exit(shift // 0);
}
{{tests}}
;::exit_{{key}};
"""
_EXIT = {
    r"(?<![\w$@%&>:{])exit\b(?![ (]*[1-9]|\s*=>)": "::exit_{{key}}",
    r"(?m)^(?=__(?:END|DATA)__$)": ";::exit_{{key}};\n",
}
# What could need Test::Builder, or a package that comes with it.
_NEEDS_BUILDER = re.compile(r"\bcmp_|\b(?!Test::Deep;|List::Util|Scalar::Util)\w+::")


def _script(program: Program) -> Recipe:
    """Leave out Test::Builder where nothing uses it. Loading it is most of a run."""
    tests = tests_of(program)
    if not _NEEDS_BUILDER.search(header_of(program) + program.code + tests):
        tests = re.sub(r"(?m)^use Test::Deep;", "use Test::Deep::NoTest;", tests)
    return Recipe(
        files={"main.pl": _SCRIPT}, values={"tests": tests}, rewrites=_EXIT, run="perl main.pl"
    )


LANGUAGE = Declaration(
    name="perl",
    aliases=("pl",),
    syntax=Syntax(
        lexer="perl",
        defines=r"sub (\w+)[^;]*\{",
        assigns=r"(?:my|our) [$@%](\w+)",
        imports=r"use |require ",
        ending=r"^__(?:END|DATA)__$",
        reads=r"\bSTDIN\b|<>",
        brackets="{}",
        goes_on="else|elsif|continue",
        semicolons=True,
    ),
    script=_script,
    stdin=Recipe(files={"main.pl": "{{code}}"}, run="perl main.pl"),
    syntax_error=r"^(?P<what>(?:syntax error|Missing right curly|Unmatched right curly"
    r"|Global symbol|Can't find string terminator).*?) at main\.pl line (?P<line>\d+)",
    out_of_memory=r"^Out of memory",
    readable=("/etc/perl",),
    install="apt install perl libtest-deep-perl",
    version="perl -e 'print $^V'",
    self_test=SelfTest(
        code="use List::Util 'sum'; use Digest::MD5; use POSIX; sub total { [sum @_] }",
        tests="use Test::Deep; eq_deeply(total(1, 2), [3]) or exit 1;",
    ),
)
