"""TypeScript: checked and compiled by a warm `tsc`, then run as JavaScript."""

import shlex

from msgspec.structs import replace

from pytest_codeexec.languages.declaration import Recipe, SelfTest
from pytest_codeexec.languages.declared import javascript
from pytest_codeexec.languages.drivers import FOLDER
from pytest_codeexec.model import Program, Streams

# Node's own types are a package apart, and a program cannot read its input without them.
NODE_TYPES = b'declare var require: any, process: any, Buffer: any; declare module "*";'


def recipe(program: Program) -> Recipe:
    """Return JavaScript's recipe, with a step that compiles the sample."""
    javascript_recipe = javascript.recipe(program, lines_match=False)
    files = dict(javascript_recipe.files)
    source = files.pop("sample.js")
    products = tuple(files)
    files["sample.ts"] = source
    if isinstance(program.task.tests, Streams):
        files["node.d.ts"] = NODE_TYPES
    server = shlex.join(["{{home}}", *javascript.OPTIONS, str(FOLDER / "nodejs" / "tsc.js")])
    return replace(javascript_recipe, files=files, compile=server, products=products)


LANGUAGE = replace(
    javascript.LANGUAGE,
    name="typescript",
    aliases=("ts", "tsx"),
    syntax=replace(javascript.LANGUAGE.syntax, lexer="typescript"),
    script=recipe,
    stdin=recipe,
    calls=None,
    targets=None,
    syntax_error=r"^(?P<line>\d+): (?P<what>.*)",
    install="install Node.js 18 or later, and TypeScript 5 (npm install -g typescript@5.9)",
    version="tsc --version",
    self_test=SelfTest(
        "function one(): number { return 1 }",
        "declare var require: any; require('node:assert').equal(one(), 1)",
    ),
    compiler="pytest_codeexec.languages.compilers.warm:WarmCompiler",
)
