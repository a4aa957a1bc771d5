"""Keeps what some modules do after every fork out of the forks that start jobs.

`random` would lose its seed, and `threading` would spend time in every job on threads that are
not there. Both hooks run in any forks that a sample makes.
"""

import os
import sys
from collections.abc import Callable
from importlib import import_module

are_the_samples = False
"""Whether this process has started the sample, so that any fork from here on is its own."""
_held_back: list[Callable[[], object]] = []


def import_without_hook(name: str) -> None:
    """Import a module, and hold back the hook that it registers for after a fork."""
    if sys.platform == "win32":
        import_module(name)
        return
    real = os.register_at_fork
    os.register_at_fork = lambda after_in_child: _held_back.append(after_in_child)  # type: ignore[assignment, misc]
    try:
        import_module(name)
    finally:
        os.register_at_fork = real


def _run_hooks() -> None:
    if are_the_samples:
        for hook in _held_back:
            hook()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_run_hooks)
