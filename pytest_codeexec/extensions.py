"""Gathers the hook functions of the built-in parts, installed packages and conftest files."""

import inspect
import site
import sysconfig
from collections.abc import Iterable
from importlib import import_module, metadata
from pathlib import Path
from types import ModuleType

import pluggy

from pytest_codeexec import hookspecs
from pytest_codeexec.languages import catalog
from pytest_codeexec.model import digest
from pytest_codeexec.version import __version__

PREFIX = "pytest_codeexec_"
ENTRY_POINT_GROUP = "pytest_codeexec"
OWN_CODE = (".py", ".js", ".java", ".cs", ".c", ".h", ".hpp")
BUILT_IN = (
    "formats",
    "extraction",
    "languages.python",
    "languages.executor",
    "backends.local",
    "backends.aws_lambda",
    "backends.ray",
)


class Extensions(pluggy.PluginManager):
    """Our hooks, apart from pytest's own manager so that the library works without pytest."""

    def __init__(self, plugins: Iterable[object] = ()) -> None:
        super().__init__("pytest")
        self.add_hookspecs(hookspecs)
        built_in = [import_module(f"pytest_codeexec.{name}") for name in BUILT_IN]
        installed = [entry.load() for entry in metadata.entry_points(group=ENTRY_POINT_GROUP)]
        # pluggy asks the last one first, so a user's hooks come before ours.
        for plugin in [*built_in, *installed, *plugins]:
            has_hooks = any(name.startswith(PREFIX) for name in dir(plugin))
            if has_hooks and not self.is_registered(plugin):
                self.register(plugin, str(id(plugin)))
        for declarations in reversed(self.hook.pytest_codeexec_declare_languages()):
            for declaration in declarations:
                catalog.add(declaration)

    def parse_hookimpl_opts(self, plugin: object, name: str) -> pluggy.HookimplOpts | None:
        """As in pytest, the name of a function is enough to make it a hook."""
        if not name.startswith(PREFIX):
            return None
        return super().parse_hookimpl_opts(plugin, name) or {}  # type: ignore[return-value]

    def fingerprint(self) -> str:
        """Changes with our own code, with users' hooks, and with the modules that those use."""
        files = {file for file in Path(__file__).parent.rglob("*") if file.suffix in OWN_CODE}
        pending = [_module_of(plugin) for plugin in self.get_plugins()]
        while pending:
            module = pending.pop()
            file = Path(getattr(module, "__file__", None) or "")  # A notebook has no file.
            if file.is_file() and file not in files:
                files.add(file)
                used = set(map(_module_of, vars(module).values()))
                pending += filter(_is_the_users, used)
        return digest(__version__, sorted(file.read_bytes() for file in files))


def _module_of(thing: object) -> ModuleType | None:
    named = inspect.ismodule(thing) or inspect.isclass(thing) or inspect.isfunction(thing)
    return inspect.getmodule(thing if named else type(thing))


def _is_the_users(module: ModuleType | None) -> bool:
    file = getattr(module, "__file__", None) or ""
    installed = (sysconfig.get_path("stdlib"), *site.getsitepackages())
    # xdist copies pytest itself into a remote worker's project.
    is_pytest = getattr(module, "__name__", "").partition(".")[0] in ("pytest", "_pytest")
    return bool(file) and not file.startswith(installed) and not is_pytest
