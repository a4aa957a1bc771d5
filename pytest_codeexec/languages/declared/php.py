"""PHP."""

from pytest_codeexec.languages.declaration import Declaration, Recipe, SelfTest
from pytest_codeexec.languages.syntax import Syntax

# A php.ini for production compiles `assert` away, and may limit memory or hide errors.
_RUN = (
    "php -d zend.assertions=1 -d memory_limit=-1 -d display_errors=stderr -d log_errors=0 main.php"
)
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
    script=Recipe(files={"main.php": _SCRIPT}, rewrites=_EXIT, run=_RUN),
    stdin=Recipe(files={"main.php": "{{code}}"}, run=_RUN),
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
