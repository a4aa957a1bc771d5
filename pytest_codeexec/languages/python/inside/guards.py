"""Two of the three guards of open tests. `testbed` has the third: that each test ran."""

import builtins
import sys
from collections import deque
from collections.abc import Iterable
from types import ModuleType, WrapperDescriptorType
from typing import Any

from .denylist import is_trusted

_ATOMS = frozenset({int, float, complex, bool, str, bytes, type(None)})
_CONTAINERS = (list, tuple, set, frozenset, deque)
_FRAMEWORKS = ("unittest", "pytest", "_pytest")


class Originals:
    """Remembers the test framework and the tests' modules, to undo what a sample does to them."""

    def __init__(self, names: Iterable[str]) -> None:
        frameworks = [name for name in sys.modules if name.startswith(_FRAMEWORKS)]
        self._modules = {n: sys.modules[n] for n in (*names, *frameworks) if n in sys.modules}
        self._spaces = [(vars(module), vars(module).copy()) for module in self._modules.values()]
        exported = [vars(sys.modules[name]).values() for name in _FRAMEWORKS if name in frameworks]
        classes = [each for values in exported for each in values if isinstance(each, type)]
        self._classes = [(kind, dict(vars(kind))) for kind in classes]
        self._builtins = vars(builtins), vars(builtins).copy()

    def restore(self) -> None:
        """Put back every builtin, and each function and class that has been replaced."""
        now, before = self._builtins
        now.update(before)  # First, since the rest needs them.
        sys.modules.update(self._modules)
        for now, before in self._spaces:
            for name, original in before.items():
                # Variables, such as `sys.stdout`, may change for honest reasons.
                if now.get(name) is not original and _is_fixed(original):
                    now[name] = original
        for kind, before in self._classes:
            for name in vars(kind).keys() - before.keys():
                delattr(kind, name)
            for name, original in before.items():
                if vars(kind).get(name) is not original:
                    setattr(kind, name, original)


def _is_fixed(value: object) -> bool:
    return callable(value) or isinstance(value, ModuleType | float)


class Suspects:
    """The objects that a test has compared, and whose `==` is not a library's."""

    def __init__(self) -> None:
        self._objects: dict[int, object] = {}

    def add(self, value: object, spares_wildcards: bool) -> None:
        """Take them from anywhere in a value. The wildcards are the tests' own, such as `ANY`."""
        waiting: list[Any] = [value]
        seen = set()
        while waiting:
            item = waiting.pop()
            if type(item) in _ATOMS or id(item) in seen:
                continue
            seen.add(id(item))
            if _is_suspect(type(item), spares_wildcards):
                self._objects[id(item)] = item
            if isinstance(item, dict):
                waiting += [*dict.keys(item), *dict.values(item)]
            for container in _CONTAINERS:
                if isinstance(item, container):
                    waiting += container.__iter__(item)  # type: ignore[arg-type]

    def find_agreeable(self) -> str | None:
        """Name the class of one that equals a fresh `object()`.

        Asking may change an object, so call this after the test.
        """
        objects, self._objects = self._objects, {}
        agreeable = filter(_equals_anything, objects.values())
        return next((type(each).__name__ for each in agreeable), None)


def _is_suspect(kind: Any, spares_wildcards: bool) -> bool:
    code = getattr(kind.__eq__, "__code__", None)
    if code is None:
        return not isinstance(kind.__eq__, WrapperDescriptorType)
    if is_trusted(code.co_filename):
        return kind.__module__ == "unittest.mock" and not spares_wildcards
    return True


def _equals_anything(item: object) -> bool:
    try:
        answer = item == object()
    except Exception:  # noqa: BLE001 - it expects one of its own kind.
        return False
    # A query builder answers with an object, which says nothing about equality.
    return isinstance(answer, int) and bool(answer)
