"""`codeexec languages`: which languages can be graded here."""

import argparse
import platform
from contextlib import closing

from pytest_codeexec.errors import InputError
from pytest_codeexec.reports.text import one_line


def add_commands(commands: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    """Add the command `languages`."""
    parser = commands.add_parser(
        "languages",
        help="list each language with its version, or what it lacks",
        description="Run each language's self-test in the sandbox. Exits 1 if one that you name "
        "cannot be graded.",
    )
    parser.add_argument("names", nargs="*", metavar="LANGUAGE", help="default: all")
    parser.add_argument("--isolation", choices=("kernel", "process"), default="kernel")
    parser.set_defaults(run=_list_languages)


def _list_languages(options: argparse.Namespace) -> int:
    from pytest_codeexec.extensions import Extensions
    from pytest_codeexec.languages import catalog
    from pytest_codeexec.languages.executor import Executor
    from pytest_codeexec.sandbox import Sandbox

    Extensions()  # Puts the languages of installed packages in the catalog.
    known = {declaration.name: declaration for declaration in catalog.declarations()}
    names = [catalog.canonical(name) for name in options.names] or sorted(known)
    if unknown := [name for name in names if name not in known]:
        raise InputError(f"no language is called {unknown[0]!r}: try {', '.join(sorted(known))}")

    all_work = True
    with closing(Sandbox(options.isolation)) as sandbox:
        sandbox.greeting()  # A sandbox that cannot start is no fault of any language.
        for name in names:
            executor = Executor(known[name], sandbox)
            if name == "python":
                state, about = "ok", f"Python {platform.python_version()}"
            elif fault := executor.lacks():
                state, about = "lacks", fault.removeprefix(f"{name}: ")
                all_work = False
            else:
                state, about = "ok", executor.toolchain.version
            print(f"{name:<12}{state:<7}{one_line(about, 1000)}", flush=True)
    return 0 if all_work or not options.names else 1
