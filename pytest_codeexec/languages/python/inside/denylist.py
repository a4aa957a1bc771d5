"""Keeps some modules from the sample's own code, and leaves them to libraries and to the task.

This is a rule of grading. The sandbox is what keeps the host safe.
"""

import builtins
import importlib
import os
import sys
from collections.abc import Iterable
from types import FrameType, ModuleType
from typing import Any

from .protocol import TASK_FILE, TESTS_FILE

# Each denied module, and the name under which it is allowed again.
DENIED = {
    **{name: name for name in ("subprocess", "socket", "requests", "urllib", "ctypes", "shutil")},
    **{name: name for name in ("http.client", "asyncio.subprocess")},
    "_socket": "socket",
    "_ctypes": "ctypes",
    "_posixsubprocess": "subprocess",
}
ROOTS = frozenset(name.partition(".")[0] for name in DENIED)
# These import on behalf of whoever called them.
GO_BETWEENS = ("importlib", "_frozen_importlib", "pkgutil", "runpy", "pydoc")

allowed = {"*"}
_trusted_files: tuple[str, ...] = ()


class Denied(ImportError):
    pass


Denied.__name__ = "ImportError"  # What a sample and its report are told.


def install() -> None:
    """Wrap every way to import, and `os.system`."""
    global _trusted_files
    _trusted_files = (*filter(None, sys.path), "<frozen ", TESTS_FILE, TASK_FILE)
    real_import, real_system = builtins.__import__, os.system
    bootstrap: Any = importlib._bootstrap
    real_import_module = bootstrap._gcd_import

    def guarded_import(
        name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> ModuleType:
        if not level and name.partition(".")[0] in ROOTS:
            check(name, fromlist or ())
        return real_import(name, globals, locals, fromlist, level)

    def guarded_import_module(name: str, package: str | None = None, level: int = 0) -> Any:
        check(bootstrap._resolve_name(name, package, level) if level else name)
        return real_import_module(name, package, level)

    def system(command: Any) -> int:
        if not allowed & {"*", "os.system"} and _sample_is_asking():
            raise Denied("denied call of 'os.system'")
        return real_system(command)

    builtins.__import__ = guarded_import
    bootstrap._gcd_import = guarded_import_module
    os.system = sys.modules[os.name].system = system  # type: ignore[attr-defined]


def is_trusted(filename: str) -> bool:
    """Whether code from this file is a library's or the task's, rather than the sample's."""
    return filename.startswith(_trusted_files)


def check(name: str, members: Iterable[str] = ()) -> None:
    """Raise Denied if the sample's own code is asking for a denied module."""
    if name.partition(".")[0] not in ROOTS or "*" in allowed:
        return
    for wanted in (name, *(f"{name}.{member}" for member in members)):
        for module, listed_as in DENIED.items():
            if not f"{wanted}.".startswith(f"{module}."):
                continue
            lifted = any(f"{entry}.".startswith(f"{listed_as}.") for entry in allowed)
            if not lifted and _sample_is_asking():
                raise Denied(f"denied import of '{listed_as}'", name=wanted)


def _sample_is_asking() -> bool:
    frame: FrameType | None = sys._getframe(1)
    while frame and (frame.f_globals.get("__package__") == __package__ or _goes_between(frame)):
        frame = frame.f_back
    return not (frame and is_trusted(frame.f_code.co_filename))


def _goes_between(frame: FrameType) -> bool:
    module = str(frame.f_globals.get("__name__"))
    in_function = frame.f_code.co_name != "<module>"
    return in_function and module.startswith(GO_BETWEENS) and is_trusted(frame.f_code.co_filename)
