"""All that the copy of a loop may call: what is pure, and cheap on values of modest size."""

import operator
import sys
from collections.abc import Callable, Iterator
from types import BuiltinFunctionType
from typing import Any

from .values import (
    MOST_BITS,
    MOST_ITEMS,
    Counter,
    Deadline,
    Foreign,
    Pile,
    doubt,
    is_modest,
    require,
)

_SEQUENCES = (str, list, tuple)
_HEAP_TYPE = 1 << 9  # A class statement made it, whatever module it names.
_METHODS: dict[type, str] = {
    str: "count endswith find index isalnum isalpha isdigit islower isspace isupper join lower"
    " lstrip replace rfind rstrip split startswith strip swapcase upper",
    list: "append clear copy count extend index insert pop remove reverse sort",
    tuple: "count index",
    # Nothing that deletes: iterating after that depends on a dict's history, which a copy lacks.
    dict: "copy get items keys setdefault values",
}
_BUILTINS = (
    "abs all any bin bool chr dict divmod enumerate filter float int len list map max min ord"
    " range reversed round set sorted str sum tuple zip"
)
_PURE = {"builtins": _BUILTINS, "math": "ceil fabs floor gcd isqrt log log10 log2 pow sqrt"}


def hooks(deadline: Deadline) -> dict[str, Any]:
    """Return what rewritten code calls, under names that no source can spell."""

    def each(items: Any) -> Iterator[Any]:
        return map(deadline.step, items)

    return {
        "__builtins__": {},
        ".doubt": doubt,
        ".each": each,
        ".items": _Items,
        ".method": _method,
        ".operate": _operate,
        ".slice": slice,
        ".step": deadline.step,
    }


def pure_builtin(value: Any) -> Callable[..., Any] | None:
    """Return what to call in place of `value`, if that is a pure built-in."""
    is_builtin = type(value) is BuiltinFunctionType or (
        type(value) is type and not value.__flags__ & _HEAP_TYPE
    )
    if is_builtin and value.__name__ in _PURE.get(value.__module__, "").split():
        return _GUARDED.get(value, value)
    return None


def _operate(name: str, in_place: bool, left: Any, right: Any) -> Any:
    if name == "mul":
        for items, times in (left, right), (right, left):
            require(type(items) not in _SEQUENCES or len(items) * times <= MOST_ITEMS)
    elif name == "mod":
        require(type(left) is not str)
    elif name == "lshift" or (name == "pow" and type(left) is type(right) is int):
        require(right <= MOST_BITS and (name == "lshift" or left.bit_length() * right <= MOST_BITS))
    return getattr(operator, f"__i{name}__" if in_place else f"__{name}__")(left, right)


def _method(owner: Any, name: str) -> Any:
    if type(owner) is Foreign:
        require(owner.original is sys.modules["math"])
        return pure_builtin(vars(owner.original)[name])
    if type(owner) is Pile:
        require(owner.kind is list and name in ("append", "extend", "insert"))
    else:
        require(is_modest(owner) and name in _METHODS[type(owner)].split())
    return getattr(owner, name)


class _Items:
    """Subscripts of a container, whose slices may be bounded by counters that have left it."""

    def __init__(self, owner: Any) -> None:
        require(is_modest(owner))
        self._owner = owner

    def _settled(self, key: Any) -> Any:
        if type(key) is not slice:
            return key
        require(type(self._owner) in _SEQUENCES)
        return slice(self._bound(key.start), self._bound(key.stop), key.step)

    def _bound(self, bound: Any) -> Any:
        if type(bound) is not Counter:
            return bound
        require(bound > len(self._owner) or bound < -len(self._owner))
        return bound.start

    def __getitem__(self, key: Any) -> Any:
        return self._owner[self._settled(key)]

    def __setitem__(self, key: Any, value: Any) -> None:
        self._owner[self._settled(key)] = value

    def __delitem__(self, key: Any) -> None:
        require(type(self._owner) is list)
        del self._owner[self._settled(key)]


def _len(items: Any, /) -> Any:
    return items.length if type(items) is Pile else len(items)


def _range(*bounds: Any) -> Any:
    if len(bounds) == 2 and Counter in map(type, bounds):
        require({int, Counter} >= set(map(type, bounds)) and bounds[0] >= bounds[1])
        return range(0)
    return _modest(range(*bounds))


def _round(number: Any, digits: Any = None, /) -> Any:
    require(digits is None or abs(digits) < 100)
    return round(number, digits)


def _sum(items: Any, start: Any = 0, /) -> Any:
    require(type(start) in (int, float))
    return sum(items, start)


def _str(value: Any = "", /) -> str:
    return str(_scalar(value))


def _set(items: Any = (), /) -> set[Any]:
    require(type(items) in _SEQUENCES)
    return set(map(_scalar, items))


def _scalar(value: Any) -> Any:
    """Require a number or a text. Other objects may show their address, or sort by it."""
    require(type(value) in (bool, int, float, str))
    return _modest(value)


def _modest(value: Any) -> Any:
    require(is_modest(value))
    return value


_GUARDED: dict[Any, Callable[..., Any]] = {
    len: _len,
    range: _range,
    round: _round,
    set: _set,
    str: _str,
    sum: _sum,
}
