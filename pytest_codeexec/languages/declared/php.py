"""PHP."""

import re

from msgspec.structs import replace

from pytest_codeexec.languages.declaration import Declaration, Recipe, SelfTest, header_of, tests_of
from pytest_codeexec.languages.syntax import Syntax
from pytest_codeexec.model import Program

# A php.ini for production compiles `assert` away, and may limit memory or hide errors.
_OPTIONS = "-d zend.assertions=1 -d memory_limit=-1 -d display_errors=stderr -d log_errors=0"
# The receipt is code only where the tests are: after a sample's `?>`, both are text.
_SCRIPT = """{{code}}
{{tests}}
;exit_{{key}}();
function exit_{{key}}($status = 0) {
    if (is_int($status)) file_put_contents("php://fd/3", '{{key}}["done"]' . "\\n");
    exit($status);
}
"""
_EXIT = {
    r"\bexit(?=\s*\()": "exit_{{key}}",
    r"\bexit(?=\s*;)": "exit_{{key}}()",
    r"\?>\s*$": "",
}
_PLAIN = Recipe(files={"main.php": _SCRIPT}, rewrites=_EXIT, run=f"php {_OPTIONS} main.php")
# Loading extensions is a third of a run. A program that needs one throws an Error without it.
_TRIAL = replace(
    _PLAIN,
    run=f"php -n {_OPTIONS} main.php",
    sure_failure=r"Uncaught Exception|^Parse error",
    fallback=_PLAIN,
)
_NOT_FOR_TRIAL = r"(?i)\btry\b|_exists|_loaded|_handler|ini_get|\b(?:is_callable|defined)\s*\("


def _script(program: Program) -> Recipe:
    """Return the trial, unless the program could miss an extension and go on."""
    text = header_of(program) + program.code + tests_of(program)
    return _PLAIN if re.search(_NOT_FOR_TRIAL, text) else _TRIAL


LANGUAGE = Declaration(
    name="php",
    syntax=Syntax(
        lexer="php",
        defines=r"function &?(\w+)|(?:final |abstract )?class (\w+)",
        assigns=r"\$(\w+) ?=(?!=)",
        imports=r"use |declare ?\(",
        opening=r"<\?php$",
        ending=r"\?>",
        reads=r"\b(?:STDIN|fgets|fscanf|readline|file_get_contents|file)\b",
        goes_on="else|elseif|catch|finally",
        semicolons=True,
    ),
    script=_script,
    stdin=Recipe(files={"main.php": "{{code}}"}, run=_PLAIN.run),
    syntax_error=r"^Parse error: +(?P<what>.*) in \S*main\.php on line (?P<line>\d+)",
    out_of_memory=r"Fatal error: +Out of memory",
    readable=("/etc/php",),
    install="apt install php-cli",
    version="php --version",
    self_test=SelfTest(
        code="<?php\nfunction digits($text) { return ctype_xdigit(md5($text)); }",
        tests='if (digits("a") !== true) { throw new Exception("Test failed!"); }',
    ),
)
