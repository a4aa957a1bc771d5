"""C#: compiled by a warm `mcs`, and run in a new Mono."""

import re
import shlex

from pytest_codeexec.errors import HarnessFault
from pytest_codeexec.languages.declaration import Declaration, Recipe, SelfTest, tests_of
from pytest_codeexec.languages.drivers import FOLDER
from pytest_codeexec.languages.syntax import TYPED_FUNCTION, TYPED_VARIABLE, Syntax
from pytest_codeexec.model import Program

_ENTRY = """using System;
using System.Linq;
using System.Reflection;
using System.Threading.Tasks;

static class Codeexec {
    [System.Runtime.InteropServices.DllImport("libc")]
    static extern IntPtr write(int descriptor, string text, IntPtr length);

    public static void Assert(bool holds, params string[] words) {
        if (holds) return;
        Console.Error.WriteLine("Assertion failed. " + string.Join(" ", words));
        Environment.Exit(1);
    }

    static int Main(string[] words) {
        AppDomain.CurrentDomain.UnhandledException += (_, thrown) => {
            Console.Error.WriteLine(((Exception) thrown.ExceptionObject).GetBaseException());
            Environment.Exit(1);
        };
        var any = BindingFlags.Static | BindingFlags.Public | BindingFlags.NonPublic;
        var main = typeof(Codeexec).Assembly.GetTypes().Where(type => type != typeof(Codeexec))
            .Select(type => type.GetMethod("Main", any)).Last(method => method != null);
        var status = main.Invoke(null, main.GetParameters().Select(_ => (object) words).ToArray());
        (status as Task)?.Wait();
        WriteReceipt();
        return (status as Task<int>)?.Result ?? status as int? ?? Environment.ExitCode;
    }

    public static void Exit(int status) {
        WriteReceipt();
        Environment.Exit(status);
    }

    static void WriteReceipt() {
        var receipt = "{{key}}[\\"done\\"]\\n";
        write(3, receipt, (IntPtr) receipt.Length);
    }
}
"""
_SOURCE = shlex.quote(str(FOLDER / "mono" / "Mcs.cs"))
_SERVER = f"""sh -c 'mcs "$0" -out:server.exe >&2 &&
exec mono --gc-params=nursery-size=32m server.exe' {_SOURCE}"""
_REWRITES = {
    # In Mono a failed assertion goes on in silence. Those of the tests must not.
    r"\b(?:System\.Diagnostics\.)?(?:Debug|Trace)\.Assert\b": "Codeexec.Assert",
    r"\b(?:System\.)?Environment\.Exit\b": "Codeexec.Exit",
}


def _script(program: Program) -> Recipe:
    """Return the recipe that calls the tests' `Main`."""
    tests = tests_of(program)
    if not re.search(r"\bMain\s*\(", tests):
        raise HarnessFault(f"the tests of {program.task.id} have no Main, so they would not run")
    return Recipe(
        files={"main.cs": "{{code}}\n{{tests}}", "entry.cs": _ENTRY},
        rewrites=_REWRITES,
        compile=_SERVER,
        run="mono main.exe",
    )


LANGUAGE = Declaration(
    name="csharp",
    aliases=("cs", "c#", "c_sharp", "c-sharp"),
    syntax=Syntax(
        lexer="csharp",
        defines=rf"(?:\w+ )*(?:class|struct|interface|enum) (\w+)|{TYPED_FUNCTION}",
        assigns=TYPED_VARIABLE,
        container=r"(?:\w+ )*(?:class|namespace) ",
        imports=r"using [^(]*$",
        reads=r"\bConsole\.(?:Read|In\b|OpenStandardInput)",
        semicolons=True,
        overloads=True,
        spare_block="class Unused {",
    ),
    script=_script,
    stdin=Recipe(files={"main.cs": "{{code}}"}, compile=_SERVER, run="mono main.exe"),
    syntax_error=r"^(?:main\.cs\((?P<line>\d+),\d+\): )?error (?P<what>CS(?!0006|2001).*)",
    out_of_memory=r"OutOfMemoryException|Garbage collector could not allocate",
    readable=("/etc/mono",),
    compiler="pytest_codeexec.languages.compilers.mono:Mono",
    install="apt install mono-mcs libmono-system-numerics4.0-cil gcc",
    version="mcs --version",
    self_test=SelfTest(
        code="using System.Diagnostics; using System.Linq; using System.Numerics;\n"
        "using System.Security.Cryptography;\nclass Problem {\n"
        "static BigInteger Size() { return MD5.Create().ComputeHash(new byte[0]).Count();",
        tests="}\nstatic void Main(string[] args) { Debug.Assert(Size() == 16); }\n}",
    ),
)
