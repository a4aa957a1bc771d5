"""Scala 2: compiled by a warm `scalac`, and run in a new JVM."""

import re

from pytest_codeexec.errors import HarnessFault
from pytest_codeexec.languages.declaration import Declaration, Recipe, SelfTest, header_of, tests_of
from pytest_codeexec.languages.declared import java
from pytest_codeexec.languages.syntax import Syntax, mask
from pytest_codeexec.model import Program, Script

_SYNTAX = Syntax(
    lexer="scala",
    defines=r"(?:@[\w.]+ |private |final |case |sealed )*(?:def|object|class|trait) (\w+)",
    assigns=r"(?:private |lazy )*va[lr] (\w+)",
    container=r"(?:object|class) ",
    imports=r"import ",
    opening=r"package ",
    reads=r"\b(?:StdIn|readLine|stdin|System\.in)\b",
    overloads=True,
)
_ENTRY = r"""object CodeexecEntry {
  def main(words: Array[String]): Unit = {
    {{main}}.main(words)
    receipt()
  }
  def receipt() = new java.io.FileOutputStream("/dev/fd/3").write("{{key}}[\"done\"]\n".getBytes)
  def exit(status: Int = 0): Nothing = { receipt(); sys.exit(status) }
}
"""
_MAIN = re.compile(r"\bdef main\b|\bextends App\b")
_JAVA = f"{java.JAVA} -Xms32m -Dfile.encoding=UTF-8"
_LIBRARIES = "{{home}}/lib/*"


def _main_object(source: str) -> str:
    """Return the last top-level object that is begun before the last sign of a main function."""
    code = mask(source, _SYNTAX)
    signs = [sign.end() for sign in _MAIN.finditer(code)]
    objects = re.findall(r"^object (\w+)", code[: max(signs, default=0)], re.MULTILINE)
    return objects[-1] if objects else "Main"


def _recipe(program: Program) -> Recipe:
    """Return the recipe for a test program or a stdin program."""
    tests = tests_of(program)
    if isinstance(program.task.tests, Script) and not _MAIN.search(tests):
        raise HarnessFault(f"the tests of {program.task.id} have no main, so they would not run")
    return Recipe(
        files={"main.scala": "{{code}}\n{{tests}}", "entry.scala": _ENTRY},
        values={"main": _main_object(f"{header_of(program)}{program.code}\n{tests}")},
        rewrites={r"(?<![\w.])(?:sys|System)\.exit\b": "CodeexecEntry.exit"},
        # A run is too short for the optimising compiler to earn what it costs.
        compile=f"{_JAVA} -XX:TieredStopAtLevel=1 -Xmx1g -Xss16m -cp {_LIBRARIES} {java.SERVER}",
        run=f"{_JAVA} -Xmx{{{{memory_mb}}}}m -Xss256m -cp .:{_LIBRARIES} CodeexecEntry",
    )


LANGUAGE = Declaration(
    name="scala",
    syntax=_SYNTAX,
    script=_recipe,
    stdin=_recipe,
    syntax_error=r"^(?:main\.scala:(?P<line>\d+): )?error: (?P<what>.*)",
    out_of_memory=r"java\.lang\.OutOfMemoryError",
    readable=java.LANGUAGE.readable,
    reserved_mb=java.LANGUAGE.reserved_mb,
    compiler="pytest_codeexec.languages.compilers.warm:WarmCompiler",
    install="apt install scala",
    version="scalac -version",
    locate="""sh -c 'cd "$(dirname "$(realpath "$(command -v scalac)")")/.." && pwd'""",
    self_test=SelfTest(
        code="import scala.collection.mutable._\nobject Problem {\n"
        'def size() = { ArrayBuffer(java.security.MessageDigest.getInstance("MD5")).size',
        tests="}\ndef main(args: Array[String]) = { assert(size() == 1) }\n}",
    ),
)
