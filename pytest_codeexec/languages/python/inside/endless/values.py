"""Stand-ins for the values that differ from one round of a loop to the next.

A round is a fixed number of turns. Each operation here gives an answer that is right in every
round, or raises. Any exception is a doubt, so an operation that is left out is safe.
"""

from __future__ import annotations

import operator
import time
from collections.abc import Callable
from typing import Any, NoReturn

MOST_ITEMS = 1000
MOST_BITS = 2000


class Doubt(Exception):
    """There is no proof this way."""


def doubt(*_: object) -> NoReturn:
    raise Doubt


def require(condition: object) -> None:
    if not condition:
        raise Doubt


class Deadline:
    """Bounds the processor time that a copy of a loop may take."""

    def __init__(self, seconds: float) -> None:
        self._steps = 0
        self._end = time.thread_time() + seconds

    def check(self) -> None:
        require(time.thread_time() < self._end)

    def step(self, result: Any = None) -> Any:
        """Pass on the result of one step of the copy, if that may go on."""
        self._steps += 1
        if not self._steps % 16:
            self.check()
        require(is_modest(result))
        return result


def is_modest(value: Any) -> bool:
    """Whether a value is cheap to work on. NaN is left out: its identity shows in comparisons."""
    kind = type(value)
    if kind is int:
        return bool(value.bit_length() <= MOST_BITS)
    if kind is float:
        return bool(value == value)
    return kind not in (str, list, tuple, dict, set, range) or len(value) <= MOST_ITEMS


class StandIn:
    """Takes away what every object can do, so that a stand-in cannot pass for the real value."""

    __bool__ = __eq__ = __ne__ = __hash__ = __repr__ = __str__ = __format__ = doubt


class Foreign(StandIn):
    """An object that is not plain data. It may be passed around; `call` is set if it is pure."""

    def __init__(self, original: object, call: Callable[..., Any] = doubt) -> None:
        self.original, self.call, self.identity = original, call, object()

    def __call__(self, /, *args: Any, **keywords: Any) -> Any:
        return self.call(*args, **keywords)


class SomeFloat(StandIn):
    """Any float. These operations overflow to infinity and never raise."""

    def _combine(self, other: Any) -> SomeFloat:
        require(type(other) in (SomeFloat, float) or (type(other) is int and abs(other) < 1e300))
        return SomeFloat()

    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = _combine


class SomeInt(StandIn):
    """Any int. It gains a bounded number of bits a step, so time runs out long before memory."""

    def __add__(self, other: Any) -> Any:
        require(isinstance(other, (int, SomeInt)))
        return SomeInt()

    def __mul__(self, other: Any) -> Any:
        require(isinstance(other, int))
        return SomeInt()

    def __floordiv__(self, other: Any) -> Any:
        require(isinstance(other, int) and other)
        return SomeInt()

    def __mod__(self, other: Any) -> Any:
        return SomeInt() // other

    def __radd__(self, other: Any) -> Any:
        return self + other

    def __rmul__(self, other: Any) -> Any:
        return self * other

    def __neg__(self) -> Any:
        return self * -1

    def __sub__(self, other: Any) -> Any:
        return self + -other

    def __rsub__(self, other: Any) -> Any:
        return -self + other


def _ordering(holds: Callable[[Any, Any], bool]) -> Callable[[Counter, Any], bool]:
    def compare(self: Counter, other: Any) -> bool:
        start, stride = (other, 0) if type(other) is float else line_of(other)
        now = holds(self.start, start)
        # Two lines cross at most once, so what holds now and in the long run holds in between.
        require(self.stride == stride or holds(self.stride, stride) == now)
        return now

    return compare


class Counter(SomeInt):
    """The int `start + stride * n` in round n, for every n from 0 on. The stride is never 0."""

    def __init__(self, start: int, stride: int) -> None:
        require(is_modest(start) and is_modest(stride))
        self.start, self.stride = start, stride

    def __add__(self, other: Any) -> Any:
        if type(other) is SomeInt:
            return SomeInt()
        start, stride = line_of(other)
        return counter(self.start + start, self.stride + stride)

    def __mul__(self, other: Any) -> Any:
        require(isinstance(other, int))
        return counter(self.start * other, self.stride * other)

    def __floordiv__(self, other: Any) -> Any:
        require(isinstance(other, int))
        if self.stride % other:
            return SomeInt()
        return counter(self.start // other, self.stride // other)

    def __mod__(self, other: Any) -> Any:
        require(isinstance(other, int))
        return SomeInt() if self.stride % other else self.start % other

    def __eq__(self, other: Any) -> bool:  # type: ignore[override]
        gap, stride = line_of(self - other)
        if not stride:
            return not gap
        require(gap % stride or gap * stride > 0)  # It steps over 0, or moves away from it.
        return False

    def __ne__(self, other: Any) -> bool:  # type: ignore[override]
        return not self == other

    def __bool__(self) -> bool:  # type: ignore[override]
        return self != 0

    __lt__, __le__ = _ordering(operator.lt), _ordering(operator.le)
    __gt__, __ge__ = _ordering(operator.gt), _ordering(operator.ge)


def counter(start: int, stride: int) -> Counter | int:
    return Counter(start, stride) if stride else start


def line_of(number: Any) -> tuple[int, int]:
    """Return the start and stride of a counter or an int."""
    if type(number) is Counter:
        return number.start, number.stride
    require(isinstance(number, int))
    return number, 0


class Pile(StandIn):
    """A long list or string, of which only the length is known. It can be added to, not read."""

    def __init__(self, kind: type, length: Any) -> None:
        self.kind, self.length = kind, length

    def __bool__(self) -> bool:  # type: ignore[override]
        return bool(self.length)

    def __add__(self, items: Any) -> Pile:
        require(type(items) is self.kind)
        return Pile(self.kind, self.length + len(items))

    def __radd__(self, items: Any) -> Pile:
        require(self.kind is str)  # `short_list += pile` comes here too, and must work in place.
        return self.__add__(items)

    def __iadd__(self, items: Any) -> Pile:
        if self.kind is str:
            return self.__add__(items)
        self.extend(items)
        return self

    def extend(self, items: Any, /) -> None:
        self.length = (self + list(items)).length

    def append(self, item: Any, /) -> None:
        self.extend([item])

    def insert(self, index: Any, item: Any, /) -> None:
        start, stride = line_of(index)
        require(abs(start) < 2**60 and abs(stride) < 2**20)  # An index of 64 bits raises.
        self.append(item)
