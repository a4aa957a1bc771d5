"""Recipes for C and C++. The drivers are in the folder `gcc`."""

from __future__ import annotations

import json
import re
import signal
from functools import cache, partial
from typing import TYPE_CHECKING

from msgspec.structs import replace

from pytest_codeexec.errors import HarnessFault
from pytest_codeexec.languages import drivers
from pytest_codeexec.languages.declaration import Recipe, tests_of
from pytest_codeexec.model import Calls, Program, Script, Streams, Task, digest

if TYPE_CHECKING:
    from pytest_codeexec.sandbox import Outcome

BINARY = "program"
PREFIX = "codeexec_"

_PRIVATE_PREFIX = rf"{PREFIX}[0-9a-f]{{12}}_(?:watched_)?"
_NOT_CODE = r"""//.*|/\*(?s:.*?)(?:\*/|\Z)|"(?:[^"\\\n]|\\.)*"?|'(?:[^'\\\n]|\\.\w{0,8})'"""
_DEFINED = r"(?m)^[^\S\n]*(?:#|%:)[^\S\n]*define[^\S\n]+([A-Za-z_]\w*)"
_CALLED = rf"{_NOT_CODE}|(?<![\w.])(?<!->|::)(?:std::(?=exit\b))?(\w+)(?=\s*\()"
_BUILT_IN_TYPES = """
    std __gnu_cxx void bool char wchar_t short int long signed unsigned float double const __int128
"""
# The last words of libstdc++ and glibc.
_ABORTED = (
    r"terminate called after throwing an instance of '(?P<type>.*)'(?:\n  what\(\): +(?P<what>.*))?"
    r"|(?:sample:(?P<line>\d{1,9}): .*)?(?P<assertion>Assertion [`'].*' failed)\.\n"
)


def stdin_recipe(program: Program) -> Recipe:
    """Return the recipe for a stdin program. Without ONLINE_JUDGE many would read a file."""
    driver = _private(_driver("channel.h") + _driver("batch.h"), program)
    unit = f'{driver}#define ONLINE_JUDGE 1\n#include "sample"\n'
    return replace(_recipe(program, unit, "-O2"), runs_batches=True)


def function_recipe(program: Program) -> Recipe:
    """Return the recipe for calls or a test program: -O0 as in benchmarks, and -O2 if slow."""
    task = program.task
    if isinstance(task.tests, Calls):
        before = _driver("values.hpp" if task.language == "cpp" else "values.h")
        tests = _calls(program, task.tests)
    else:
        before, tests = _script(program, tests_of(program))
    # A macro in capitals is a constant that the tests may need. Others would rewrite the tests.
    macros = _macros(program.code) - _macros(task.header + task.starter) - {task.entry_point}
    undone = ["main", "NDEBUG", *sorted(macro for macro in macros if not macro.isupper())]
    # Tests often leave these to the sample, whose own definitions of them have just been undone.
    basics = "#include <stdbool.h>\n" if task.language == "c" else ""
    unit = "".join(
        [
            f'#line 1 "driver"\n{_driver("channel.h")}{_driver("tests.h")}{before}',
            # In a file of its own, the sample cannot leave a comment or an `#if` open.
            f'#define main {PREFIX}main_of_the_sample\n#include "sample"\n',
            *(f"#undef {name}\n" for name in undone),
            f'{basics}#line 1 "tests"\n{tests}',
        ]
    )
    unit = _private(unit, program)
    return replace(_recipe(program, unit, "-O0"), fallback=_recipe(program, unit, "-O2"))


def task_text(task: Task) -> str:
    """Return the code that is the task's own."""
    tests = task.tests.source if isinstance(task.tests, Script) else ""
    return "\n".join([task.header, task.starter, tests])


def without_prefix(message: str) -> str:
    """Take the prefix of the driver's names out of a message."""
    return re.sub(_PRIVATE_PREFIX, "", message)


def _recipe(program: Program, unit: str, optimisation: str) -> Recipe:
    return Recipe(
        files={"unit": "{{unit}}", "sample": "{{sample}}", "key": '"{{key}}"\n'},
        values={"unit": f"{program.task.header}\n{unit}", "sample": program.code},
        compile=f"{'g++' if program.task.language == 'cpp' else 'gcc'} {optimisation}",
        products=(BINARY,),
        run=f"./{BINARY}",
        explain=partial(_explain, program.task),
    )


def _private(text: str, program: Program) -> str:
    """Put the sample's digest into the driver's names, so that the sample cannot spell them."""
    return text.replace(PREFIX, f"{PREFIX}{digest(program.code)[:12]}_")


@cache
def _driver(name: str) -> str:
    return (drivers.FOLDER / "gcc" / name).read_text(encoding="utf-8")


def _macros(code: str) -> set[str]:
    spliced = re.sub(r"\\[^\S\n]*\n", "", code)
    return set(re.findall(_DEFINED, f"{spliced}\n{re.sub(_NOT_CODE, ' ', spliced)}"))


def _script(program: Program, tests: str) -> tuple[str, str]:
    """Return what goes before the sample, and the tests with the driver's `assert` and `exit`."""
    task = program.task
    before = ""
    called = {"assert": f"{PREFIX}assert", "exit": f"{PREFIX}exit"}
    if task.language == "cpp" and re.search(r"\boperator\b|##", program.code):
        before = _driver("operators.hpp")
        if not re.search(r"\boperator\b", task.starter + tests):
            called["assert"] = f"{PREFIX}guarded_assert"
        entry = task.entry_point
        if entry and re.search(rf"\b{re.escape(entry)}\s*\(", task.starter):
            for name in (entry, *re.findall(rf"\bauto (\w+) = {re.escape(entry)};", tests)):
                called[name] = f"{PREFIX}watched_{name}"
                before += f"#define {called[name]}(...) {PREFIX}watched({name}(__VA_ARGS__))\n"
    body = re.sub(_CALLED, lambda found: called.get(found[1], found[0]), tests)
    return before, f"{body}\n{PREFIX}run_main_last\n"


def _calls(program: Program, calls: Calls) -> str:
    given = drivers.arguments(calls)
    if calls.notation == "json":
        given = [", ".join(map(_literal, json.loads(text))) for text in calls.inputs]
    function = _function(program)
    reports = "".join(f"{PREFIX}report({function}({arguments}));\n" for arguments in given)
    return f"int main(void) {{ {PREFIX}loaded();\n{reports}{PREFIX}exit(0); }}\n"


def _function(program: Program) -> str:
    name = program.task.entry_point
    if not name:
        raise HarnessFault(f"{program.task.id} does not name the function to call")
    if program.task.language == "c":
        return name
    is_method = re.search(r"\b(?:class|struct)\s+Solution\b", program.code)
    declared = re.search(rf"\b{re.escape(name)}\s*\(([^(){{}};]*)\)\s*\{{", program.code)
    parameters = re.sub(r"\bconst\b[^&()]*&", "", declared[1]) if declared else ""
    if "&" in parameters:
        return f"{PREFIX}values::on_copies(&{'Solution' if is_method else ''}::{name})"
    return f"Solution().{name}" if is_method else name


def _literal(value: object) -> str:
    if isinstance(value, dict):
        value = [list(pair) for pair in value.items()]
    if isinstance(value, list):
        return f"{{{', '.join(map(_literal, value))}}}"
    if isinstance(value, str):
        escaped = re.sub(r'["\\\x00-\x1f]', lambda m: f"\\{ord(m[0]):03o}", value)
        return f'"{escaped}"'
    return "{}" if value is None else json.dumps(value)


def _explain(task: Task, outcome: Outcome, key: str) -> Outcome:
    """Turn the driver's notes, and what the C library said on stderr, into records."""
    said = outcome.stderr.decode(errors="replace")
    aborts = (_abort(found) for found in re.finditer(_ABORTED, said))
    is_loaded = isinstance(task.tests, Streams)
    channel = []
    for line in outcome.channel.split(b"\n"):
        note, _, about = line.decode(errors="replace").partition(" ")
        if note == "loaded":
            is_loaded = True
        elif note == "aborted":
            channel.append(_exception(key, *next(aborts, ("aborted", None))))
        elif note == "returns" and (name := _foreign_type(about, task)):
            what = f"returns a type of its own making, {name}"
            channel.append(drivers.record(key, "failed", "shortcut", what, None))
        else:
            channel.append(re.sub(_PRIVATE_PREFIX.encode(), b"", line))
    outcome = outcome._replace(channel=b"\n".join(channel))

    if outcome.ending == "signal" and outcome.status == signal.SIGXFSZ:
        return outcome._replace(ending="disk")
    if outcome.ending == "signal" and outcome.status == signal.SIGABRT:
        for what, line_number in aborts:
            if is_loaded:
                return outcome._replace(
                    channel=outcome.channel + _exception(key, what, line_number)
                )
            return drivers.with_record(outcome, key, "stop", "load_error", what, line_number)
    return outcome


def _abort(found: re.Match[str]) -> tuple[str, int | None]:
    """Describe an exception that nothing caught, or a sample's own assert, with its line."""
    if found["assertion"]:
        return found["assertion"], int(found["line"]) if found["line"] else None
    return "threw " + ": ".join(filter(None, (found["type"], found["what"]))), None


def _exception(key: str, what: str, line: int | None) -> bytes:
    if what.startswith("threw std::bad_alloc"):
        return drivers.record(key, "stop", "memory", what, line)
    return drivers.record(key, "failed", "exception", what, line)


def _foreign_type(signature: str, task: Task) -> str | None:
    """Return a name in the type that a function returned which the task does not know."""
    known = set(re.findall(r"\w+", _BUILT_IN_TYPES + task_text(task)))
    names = re.findall(r"(?<![\w:])[A-Za-z_]\w*", signature.partition("=")[2])
    return next((name for name in names if name not in known), None)
