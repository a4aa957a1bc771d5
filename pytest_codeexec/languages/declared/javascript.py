"""JavaScript, on Node. Its drivers are in drivers/nodejs."""

import json
import os
import shlex

from pytest_codeexec.errors import HarnessFault
from pytest_codeexec.languages import drivers
from pytest_codeexec.languages.declaration import Declaration, Recipe, SelfTest
from pytest_codeexec.languages.syntax import Syntax
from pytest_codeexec.model import Calls, Program, Script, Streams, Targets

OPTIONS = (
    "--v8-pool-size=1",
    "--stack-size=7000",  # Deep recursion is usual in contests. This is within the usual 8 MB.
    f"--openssl-config={os.devnull}",  # Node will not start if it is refused the system's.
)


def recipe(program: Program, lines_match: bool = True) -> Recipe:
    """Return the recipe for any kind of test. The driver is not told what calls should return."""
    task, tests = program.task, program.task.tests
    plan: dict[str, object] = {
        "entry": task.entry_point,
        "starter": f"{task.header}\n{task.starter}",
        "hasReference": task.reference is not None,
        "headerLines": len(task.header.splitlines()),
        "sampleLines": program.code.count("\n") + 1 if lines_match else 0,
    }
    source = "{{code}}"
    if isinstance(tests, Streams):
        driver = "stdin.js"
    elif isinstance(tests, Calls):
        if not (task.entry_point or "").replace("$", "_").isidentifier():
            raise HarnessFault(f"{task.id} does not name the function to call")
        driver = "calls.js"
        plan["inputs"] = drivers.arguments(tests)
    else:
        assert isinstance(tests, Script | Targets)
        driver = "tests.js"
        source = '{{code}}\n;"{{key}}";\n{{tests}}'
        if isinstance(tests, Targets):
            plan |= {"setup": tests.setup, "targets": tests.targets}
    options = [*OPTIONS, "--random-seed=1", "--max-old-space-size={{memory_mb}}"]
    return Recipe(
        files={
            "sample.js": source,
            "key": "{{key}}",
            "plan.json": json.dumps(plan).encode(),
            "package.json": b"{}",  # Or the sample would get that of a folder above it.
        },
        runs_batches=isinstance(tests, Streams),
        run=shlex.join(["{{home}}", *options, str(drivers.FOLDER / "nodejs" / driver)]),
    )


LANGUAGE = Declaration(
    name="javascript",
    aliases=("js", "node", "nodejs", "mjs", "cjs", "jsx"),
    syntax=Syntax(
        lexer="javascript",
        defines=r"(?:export |default |async )*(?:(?:function[ *]+|class |enum |interface )(\w+)"
        r"|(?:const|let|var) (\w+)(?::[^=]*)? ?= ?"
        r"(?:(?:async|function|class)\b|(?:\w+|\([^()]*\)(?::[^=]*)?) ?=>))",
        assigns=r"(?:export )?(?:const|let|var) (\w+)\b(?![^(\[{]*,)",
        imports=r"import [^(]|(?:const|let|var) \{[^=]*= ?require\(\"+\);?$",
        reads=r"\b(?:stdin|readFileSync|readSync)\b",
    ),
    script=recipe,
    stdin=recipe,
    calls=recipe,
    targets=recipe,
    typing="json",
    out_of_memory=r"heap out of memory|Fatal .{0,40}(?:OOM|out of memory|invalid size)|bad_alloc",
    install="install Node.js 18 or later (apt install nodejs)",
    version="{{home}} --version",
    self_test=SelfTest("const one = () => 1", "require('node:assert').equal(one(), 1)"),
    # A version manager puts a shim on PATH, so Node has to say where it is.
    locate="node -p process.execPath",
    search_paths={"NODE_PATH": "*/node_modules"},
    reserved_mb=1024,  # V8's range for code, of up to 512 MB, and the stacks of its threads.
)
