"""Julia, with its Test library."""

from pytest_codeexec.languages.declaration import Declaration, Recipe, SelfTest
from pytest_codeexec.languages.syntax import Syntax

_SCRIPT = """function exit_{{key}}(status = 0)
    channel = Base.fdio(3)
    Base.write(channel, "{{key}}[\\"done\\"]\\n")
    Base.flush(channel)
    Base.exit(status)
end
{{code}}
{{tests}}
exit_{{key}}()
"""
_EXIT = {r"(?<![\w.])exit(?=\()": "exit_{{key}}"}
_JULIA = "julia --startup-file=no --history-file=no --color=no"

LANGUAGE = Declaration(
    name="julia",
    aliases=("jl",),
    syntax=Syntax(
        lexer="julia",
        defines=r"function (\w+)!? ?\(|(\w+)!?\([^()]*\)(?:::\S+)? ?=(?!=)",
        assigns=r"(?:const )?(\w+) ?=(?!=)",
        imports=r"using |import ",
        reads=r"\b(?:readlines?|eachline|stdin)\b",
        goes_on="else|elseif|catch|finally|end",
        block_end="end",
        overloads=True,
    ),
    # Compiling a small test takes three times as long as interpreting it.
    script=Recipe(
        files={"main.jl": _SCRIPT},
        rewrites=_EXIT,
        run=f"{_JULIA} -O0 --compile=min main.jl",
        sure_failure=r"Test Failed|ParseError|syntax: |(?:Method|UndefVar|Bounds)Error",
        fallback=Recipe(files={"main.jl": _SCRIPT}, rewrites=_EXIT, run=f"{_JULIA} main.jl"),
    ),
    stdin=Recipe(files={"main.jl": "{{code}}"}, run=f"{_JULIA} main.jl"),
    syntax_error=r"^ERROR: LoadError: (?P<what>ParseError|syntax: .*)"
    r"(?::\n# Error @ \S*main\.jl:(?P<line>\d+))?",
    out_of_memory=r"OutOfMemoryError",
    environment={"OPENBLAS_NUM_THREADS": "1"},
    reserved_mb=1024,
    install="micromamba create -p /opt/julia -c conda-forge julia, and put its bin on PATH",
    version="julia --version",
    self_test=SelfTest(
        code="using Statistics\nmiddle_of(xs) = median(xs)",
        tests="using Test\n@testset begin\n@test(middle_of([1, 2, 9]) == 2)\nend",
    ),
)
