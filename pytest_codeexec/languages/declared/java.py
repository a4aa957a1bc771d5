"""Java: compiled by a warm `javac`, and run in a new JVM."""

from __future__ import annotations

import re
import shlex
from functools import partial
from typing import TYPE_CHECKING

from pytest_codeexec.languages.declaration import Declaration, Recipe, SelfTest, header_of
from pytest_codeexec.languages.drivers import FOLDER, with_record
from pytest_codeexec.languages.syntax import TYPED_FUNCTION, TYPED_VARIABLE, Syntax
from pytest_codeexec.model import Program, Script

if TYPE_CHECKING:
    from pytest_codeexec.sandbox import Outcome

JAVA = "java -XX:+UseSerialGC -XX:-UsePerfData -XX:ActiveProcessorCount=2 -Xshare:auto"
SERVER = shlex.quote(str(FOLDER / "java" / "Server.java"))
LAUNCHER = shlex.quote(str(FOLDER / "java" / "Launcher.java"))
EXIT = (
    "new Object() { void exit(int status) {"
    r' try { new java.io.FileOutputStream("/dev/fd/3").write("\n{{key}}[\"done\"]\n".getBytes()); }'
    " catch (java.io.IOException closed) {} System.exit(status); } }.exit"
)


def recipe(program: Program) -> Recipe:
    """Return the recipe for a test program or a stdin program."""
    kind = "tests" if isinstance(program.task.tests, Script) else "stdin"
    return Recipe(
        files={"Sample.java": "{{code}}\n{{tests}}", "key": "{{key}}"},
        rewrites={r"(?<![\w.])System\.exit\b": EXIT},
        # A run is too short for the optimising compiler to earn what it costs.
        compile=f"{JAVA} -XX:TieredStopAtLevel=1 -Xms64m -Xmx2g -Xss16m {SERVER} {LAUNCHER}",
        products=("key",),
        run=f"{JAVA} -ea -Xms32m -Xmx{program.memory_mb}m codeexec.Launcher {kind}",
        explain=partial(explain, program),
    )


def explain(program: Program, outcome: Outcome, key: str) -> Outcome:
    """Turn the launcher's note of an exception into a record."""
    note = re.search(rb"\nthrew (\d{1,9}) (.*)", outcome.channel)
    if note is None:
        return outcome
    what = note[2].decode(errors="replace")
    if what.startswith("java.lang.OutOfMemoryError"):
        return outcome._replace(ending="memory")
    line = int(note[1]) - header_of(program).count("\n")
    index_in_tests = line - program.code.count("\n") - 2
    tests = program.task.tests
    if index_in_tests < 0 or not isinstance(tests, Script):
        return with_record(outcome, key, "failed", "exception", what, line if line > 0 else None)
    statement = "".join(tests.source.split("\n")[index_in_tests:][:1]).strip()
    reason = "wrong_value" if "Assertion" in what else "exception"
    return with_record(outcome, key, "failed", reason, f"{statement} {what}", None)


LANGUAGE = Declaration(
    name="java",
    syntax=Syntax(
        lexer="java",
        defines=rf"(?:\w+ )*(?:class|interface|enum|record) (\w+)|{TYPED_FUNCTION}",
        assigns=TYPED_VARIABLE,
        container=r"(?:\w+ )*class ",
        imports=r"import ",
        opening=r"package ",
        reads=r"\bSystem\.in\b",
        semicolons=True,
        overloads=True,
    ),
    script=recipe,
    stdin=recipe,
    syntax_error=r"^(?P<line>-?\d+): (?P<what>.*)",
    out_of_memory=r"^There is insufficient memory for the Java Runtime",
    install="apt install default-jdk-headless libjavatuples-java, or put javatuples in CLASSPATH",
    version="java --version",
    self_test=SelfTest(
        "class Problem { static int one() { return org.javatuples.Pair.with(1, 2).getValue0(); }",
        """public static void main(String[] arguments) throws Exception {
            assert java.security.MessageDigest.getInstance("MD5").digest().length == 16 * one();
        } }""",
    ),
    readable=("/etc/java*", "/etc/crypto-policies"),
    environment={"CLASSPATH": ".:/usr/share/java/javatuples.jar"},
    search_paths={"CLASSPATH": "*.jar"},
    reserved_mb=1024,  # Compiled code, the collector's tables and the stacks of threads.
    compiler="pytest_codeexec.languages.compilers.warm:WarmCompiler",
)
