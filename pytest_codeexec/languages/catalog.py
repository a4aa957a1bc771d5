"""Finds a language's declaration by any of its names, without touching a toolchain."""

import pkgutil
from functools import cache
from importlib import import_module

from pytest_codeexec.languages import declared
from pytest_codeexec.languages.declaration import Declaration

_added: dict[str, Declaration] = {}


def add(declaration: Declaration) -> None:
    """Make a language known to this process, in place of any other of the same name."""
    _added[declaration.name] = declaration
    _by_name.cache_clear()


def declarations() -> list[Declaration]:
    """Return every known language, the built-in ones first."""
    return list((_built_in() | _added).values())


def find(name: str) -> Declaration | None:
    """Return the language of a name in any case, as in `C++`, `python3.11` or `solution.rs`."""
    known = _by_name()
    name = name.strip().lower()
    without_version = name.rstrip("0123456789.")
    extension = name.rpartition(".")[2]
    return known.get(name) or known.get(without_version) or known.get(extension)


def canonical(name: str) -> str:
    """Return what `Task.language` holds for this name. An unknown one is only put in lower case."""
    declaration = find(name)
    return declaration.name if declaration else name.strip().lower()


@cache
def _built_in() -> dict[str, Declaration]:
    modules = pkgutil.iter_modules(declared.__path__, f"{declared.__name__}.")
    found = [import_module(module.name).LANGUAGE for module in modules]
    return {declaration.name: declaration for declaration in found}


@cache
def _by_name() -> dict[str, Declaration]:
    return {
        name: declaration
        for declaration in declarations()
        for name in (*declaration.aliases, declaration.name)
    }
