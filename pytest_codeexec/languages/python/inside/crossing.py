"""Copies values between the tests' process and the sample's, as if they were shared.

Each mutable object gets a number that both sides know it by. A message holds the objects that are
new, then the contents of those that have changed, then the value itself. So shared parts and
cycles survive, a long linked list needs no recursion, and a change to an argument comes back.
"""

import builtins
import copyreg
import json
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Callable, Mapping
from importlib import import_module
from operator import is_
from typing import Any

from pytest_codeexec.judging import values

LONG_LIST = 100
# Subclasses come before their bases.
_CONTAINERS: dict[str, Any] = {
    kind.__name__: kind
    for kind in (list, Counter, OrderedDict, defaultdict, dict, set, deque, bytearray)
}
# For callers that lack numpy, and for other languages.
_STAND_INS = ("array", "single", "unordered", "special", "opaque")
_BUILTIN_CLASSES = {id(each) for each in vars(builtins).values() if isinstance(each, type)}
_PLAIN = values.Writer()


class Crossing(values.Writer):
    """One side's view. A subclass says what becomes of an object that cannot be copied."""

    def __init__(self, first_number: int, classes: Mapping[str, Any]) -> None:
        """Number objects from `first_number` in twos. `classes` are the task's, by name."""
        self._next_number = first_number
        self._classes = classes
        self._objects: dict[int, Any] = {}
        self._numbers: dict[int, int] = {}
        self._kinds: dict[int, str] = {}
        self._agreed: dict[int, bytes] = {}
        """The contents of each object, as they last crossed."""
        self._flat_lists: dict[int, tuple[tuple[object, ...], bytes]] = {}
        self._new: list[object] = []
        self._reached: dict[int, None] = {}
        self._unvisited: list[int] = []
        builders = {tag: make for tag, make in values.BUILDERS.items() if tag not in _STAND_INS}
        builders.update(ref=self._objects.__getitem__, type=_builtin_class, scalar=_numpy_scalar)
        self._reader = values.reader(builders | self.more_builders())

    def more_builders(self) -> dict[str, Callable[[Any], object]]:
        return {}

    def pack(self, value: object) -> bytes:
        """Return the message for a value."""
        self._reached.clear()
        self._unvisited.clear()
        root = values.dumps(self.tagged(value))
        changed = {}
        while self._unvisited:
            number = self._unvisited.pop()
            contents = self._encoded_contents(number)
            if contents != self._agreed.get(number):
                changed[number] = contents
        heading = values.dumps([self._new, list(changed)])
        self._new = []
        self._agreed.update(changed)
        return b"\n".join([heading, *changed.values(), root])

    def _encoded_contents(self, number: int) -> bytes:
        """Encode what is in an object, but a long flat list only if it has changed."""
        value = self._objects[number]
        items, encoded = self._flat_lists.get(number, ((), b""))
        if encoded and len(items) == len(value) and all(map(is_, items, value)):
            return encoded
        contents = self._contents(self._kinds[number], value)
        encoded = values.dumps(contents)
        if isinstance(value, list) and len(value) > LONG_LIST and contents is value:
            self._flat_lists[number] = (tuple(value), encoded)
        return encoded

    def unpack(self, message: bytes) -> Any:
        """Apply the other side's message to the objects here, and return its value."""
        heading, *lines = message.split(b"\n")
        new, changed = json.loads(heading)
        for number, kind, shape in new:
            self.remember(self._empty(kind, shape), number)
            self._kinds[number] = kind
        *contents, root = self._reader.decode((b"[%s]" % b",".join(lines)).decode())
        fillings = list(zip(changed, contents, strict=True))
        # An object may hash by its attributes, so it gets them before it goes into a set.
        fillings.sort(key=lambda filling: self._kinds[filling[0]] != "object")
        for number, content in fillings:
            _fill(self._kinds[number], self._objects[number], content)
        self._agreed.update(zip(changed, lines, strict=False))
        return root

    def remember(self, value: object, number: int | None = None) -> int:
        """Return the number by which both sides know this object from now on."""
        if number is None:
            number = self._next_number
            self._next_number += 2
        elif number in self._objects or number % 2 == self._next_number % 2:
            raise ValueError("that number is taken")
        self._objects[number] = value
        self._numbers[id(value)] = number
        return number

    def compound(self, value: Any) -> object:
        number = self._numbers.get(id(value))
        if number is None:
            if id(value) in _BUILTIN_CLASSES:
                return {"type": value.__name__}
            kind, shape = self._describe(value)
            if kind is None:
                return super().compound(value)
            number = self.remember(value)
            self._kinds[number] = kind
            self._new.append([number, kind, shape])
        if number in self._kinds and number not in self._reached:
            self._reached[number] = None
            self._unvisited.append(number)
        return {"ref": number}

    def _describe(self, value: Any) -> tuple[str | None, object]:
        """Return the kind of a mutable object, and what is needed to make an empty one."""
        for name, kind in _CONTAINERS.items():
            if isinstance(value, kind):
                return name, value.maxlen if kind is deque else None
        for kind in type(value).__mro__:
            if kind.__name__ in self._classes:
                return "object", kind.__name__
        if values.is_numpy_data(value) and values.is_array(value):
            return "array", [value.dtype.str, value.shape]
        return None, None

    def _empty(self, kind: str, shape: Any) -> object:
        if kind == "object":
            return object.__new__(self._classes[shape])
        if kind == "array":
            return import_module("numpy").zeros(shape[1], _numpy_type(shape[0]))
        if kind == "deque":
            return deque(maxlen=shape)
        return _CONTAINERS[kind]()

    def _contents(self, kind: str, value: Any) -> object:
        if kind == "list":
            return self.items(value if type(value) is list else list(value))
        if kind == "object":
            slots = copyreg._slotnames(type(value))  # type: ignore[attr-defined]
            state = {name: getattr(value, name) for name in slots if hasattr(value, name)}
            return self.pairs(state | getattr(value, "__dict__", {}))
        if kind == "array":
            return _PLAIN.tagged(value.ravel().tolist())
        if kind == "defaultdict":
            return [self.tagged(value.default_factory), self.pairs(value)]
        if isinstance(value, dict):
            return self.pairs(value)
        return self.items(list(value))


def _fill(kind: str, target: Any, content: Any) -> None:
    if kind in ("list", "bytearray"):
        target[:] = list(content)
    elif kind == "object":
        getattr(target, "__dict__", {}).clear()
        for name, item in content:
            if not callable(getattr(type(target), name, None)):  # The methods stay the task's.
                object.__setattr__(target, name, item)
    elif kind == "array":
        target.flat = content
    elif kind == "deque":
        target.clear()
        target.extend(content)
    elif kind == "set":
        target.clear()
        target.update(values.hashable(content))
    else:
        if kind == "defaultdict":
            target.default_factory, content = content
        target.clear()
        target.update(values.make_dict(content))


def _builtin_class(name: str) -> type:
    found = vars(builtins)[name]
    if not isinstance(found, type):
        raise TypeError(name)
    return found


def _numpy_type(name: str) -> Any:
    dtype = import_module("numpy").dtype(str(name))
    if dtype.kind not in values.ARRAY_KINDS:
        raise TypeError(name)
    return dtype


def _numpy_scalar(parts: list[Any]) -> object:
    return _numpy_type(parts[0]).type(parts[1])
