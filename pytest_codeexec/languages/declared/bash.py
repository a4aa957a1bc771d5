"""Bash. Samples lean on bc, awk and sed, so those are part of the toolchain."""

from pytest_codeexec.languages.declaration import Declaration, Recipe, SelfTest
from pytest_codeexec.languages.syntax import Syntax

# Scripts use descriptor 3 for their own ends, so the channel is moved out of their way.
_OPENING = (
    """exec 199>&3 3>&-; exit_{{key}}() { set -- "${1-$?}"; """
    """(( BASHPID != $$ )) || builtin echo '{{key}}["done"]' >&199; builtin exit "$1"; }; """
)
_SCRIPT = _OPENING + "{{code}}\n{{tests}}\nexit_{{key}}\n"
_EXIT = {r"(?<![\w$./-])exit(?![\w=./-])": "exit_{{key}}"}

LANGUAGE = Declaration(
    name="bash",
    aliases=("sh", "shell"),
    syntax=Syntax(
        lexer="bash",
        defines=r"function (\w+)|(\w+) ?\(\)",
        assigns=r"(?:(?:local|declare|readonly)(?: -\w+)* )?(\w+)=",
        reads=r"\b(?:read|readarray|mapfile|cat|stdin)\b",
        brackets="{}",
        goes_on="then|do|else|elif|fi|done|esac",
        spare_block="{ :",
    ),
    script=Recipe(files={"main.sh": _SCRIPT}, rewrites=_EXIT, run="bash main.sh"),
    stdin=Recipe(files={"main.sh": "{{code}}"}, run="bash main.sh"),
    syntax_error=r"^main\.sh: line (?P<line>\d+): "
    r"(?P<what>syntax error(?: near| in conditional|: unexpected end).*|unexpected EOF.*)",
    out_of_memory=r"cannot allocate \d+ bytes",
    install="apt install bash bc mawk",
    version="bash --version",
    self_test=SelfTest(
        code="half() { echo \"scale=1; $1 / 2\" | bc | awk '{ print $1 }' | sed 's/[.]/,/'; }",
        tests='[[ $(half 3) = "1,5" ]]',
    ),
)
