"""What a run with samples needs before pytest reads its conftest.py files."""

import atexit
import gc
import glob
import os
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import ModuleType

import pytest

# pytest keeps every item and report to the end, so collections of old objects find little to free.
GARBAGE_THRESHOLDS = (10_000, 500)


class PlainImports:
    """Finds our modules ahead of pytest, which would compile each anew to rewrite its asserts."""

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: object = None
    ) -> ModuleSpec | None:
        """Find one of our modules as Python itself would."""
        return PathFinder.find_spec(name, path) if name.startswith("pytest_codeexec.") else None


def spare_our_asserts(config: pytest.Config) -> None:
    """Keep pytest from rewriting this package's modules during the run."""
    finder = PlainImports()
    sys.meta_path.insert(0, finder)

    def remove() -> None:
        sys.meta_path[:] = [each for each in sys.meta_path if each is not finder]

    config.add_cleanup(remove)


def collect_garbage_rarely(config: pytest.Config) -> None:
    """Make the garbage collector run less often during the run."""
    usual = gc.get_threshold()
    gc.set_threshold(*GARBAGE_THRESHOLDS)
    config.add_cleanup(lambda: gc.set_threshold(*usual))
    config.add_cleanup(gc.unfreeze)
    atexit.register(gc.freeze)  # Or Python frees them one by one on its way out.


def add_conftests_beside(config: pytest.Config, samples: str) -> None:
    """Have pytest load the conftest.py files that a test beside the samples would get."""
    given, start = config.known_args_namespace, config.invocation_params.dir
    folder = absolute(start, samples).parent
    if given.noconftest or not folder.is_dir():
        return
    patterns = config.getini("testpaths") if start == config.rootpath else []
    testpaths = [path for pattern in patterns for path in glob.glob(pattern, recursive=True)]
    given.file_or_dir = [*(given.file_or_dir or testpaths or [str(start)]), str(folder)]
    conftest = folder / "conftest.py"
    passed_over = given.confcutdir and folder in absolute(start, given.confcutdir).parents
    if passed_over and conftest.is_file():
        loader = SourceFileLoader("conftest_beside_samples", str(conftest))
        module = sys.modules[loader.name] = ModuleType(loader.name)
        module.__file__ = loader.path
        loader.exec_module(module)
        config.pluginmanager.register(module)


def absolute(folder: Path, path: str) -> Path:
    """Make a path absolute. Links are kept, since a virtual environment's interpreter is one."""
    return Path(os.path.abspath(folder / os.path.expanduser(path)))
