"""Puts values and exceptions into few words, for the detail of a failure."""

import operator
from collections.abc import Callable
from itertools import islice
from typing import Any

SHOWN_VALUE = 200
SHOWN_MESSAGE = 400
SHOWN_DEPTH = 4
CONTEXT = 20
"""How many equal characters are shown before the place where two texts differ."""
LARGEST_DECIMAL = 10**300  # Python converts longer integers slowly, or refuses to.
CUT = "..."

Same = Callable[[Any, Any], object]


def shown(value: object, limit: int = SHOWN_VALUE) -> str:
    try:
        text = repr(_abridged(value, SHOWN_DEPTH))
    except Exception:  # noqa: BLE001 - it is the sample's own `__repr__`.
        return f"<{type(value).__name__}>"
    if len(text) > limit:
        return text[: limit - len(CUT)] + CUT
    return text


def contrast(got: object, expected: object, same: Same = operator.eq) -> str:
    """Show two values side by side and, if either is cut, the place where they first differ."""
    both = f"got {shown(got)}, expected {shown(expected)}"
    if CUT not in both:
        return both
    try:
        place, got_there, expected_there = _first_difference(got, expected, same)
    except Exception:  # noqa: BLE001 - it is the sample's own `__eq__`.
        return both
    if not place:
        return both
    return (
        f"got {shown(got, 60)}, expected {shown(expected, 60)}; "
        f"at {place} got {shown(got_there)}, expected {shown(expected_there)}"
    )


def describe(error: BaseException) -> str:
    """Return the class and message of an exception."""
    text = message(error)[:SHOWN_MESSAGE]
    return f"{type(error).__name__}: {text}" if text else type(error).__name__


def message(error: BaseException) -> str:
    try:
        return str(error)
    except BaseException:  # noqa: BLE001 - it is the sample's own `__str__`.
        return ""


def common_start(first: str | bytes, second: str | bytes) -> int:
    """Return the length of the longest start that two texts share."""
    low, high = 0, min(len(first), len(second))
    while low < high:
        middle = (low + high + 1) // 2
        if first[low:middle] == second[low:middle]:
            low = middle
        else:
            high = middle - 1
    return low


class _Words(str):
    def __repr__(self) -> str:
        return str(self)


_ABSENT = _Words("nothing")


def _first_difference(got: Any, expected: Any, same: Same) -> tuple[str, object, object]:
    """Return the subscripts that lead to the first difference, and what each value has there."""
    place = ""
    while type(got) is type(expected) and len(place) < SHOWN_VALUE:
        if isinstance(got, str | bytes):
            start = max(0, common_start(got, expected) - CONTEXT)
            return (f"{place}[{start}:]" if start else place), got[start:], expected[start:]
        if isinstance(got, set | frozenset):
            return f"{place}(items that differ)", got - expected, expected - got
        if isinstance(got, list | tuple):
            got, expected = dict(enumerate(got)), dict(enumerate(expected))
        if not isinstance(got, dict):
            break
        key = next(k for k in {**expected, **got} if not _same_at(k, got, expected, same))
        place += f"[{shown(key)}]"
        got, expected = got.get(key, _ABSENT), expected.get(key, _ABSENT)
    return place, got, expected


def _same_at(key: object, got: dict[Any, Any], expected: dict[Any, Any], same: Same) -> bool:
    return key in got and key in expected and bool(same(got[key], expected[key]))


def _abridged(value: Any, depth: int) -> object:
    """Return as much of a value as could be shown, since all its text may be huge."""
    kind = type(value)
    most_items = SHOWN_VALUE // 3 + 1
    if kind is int and not -LARGEST_DECIMAL < value < LARGEST_DECIMAL:
        return _Words(f"<an integer of {value.bit_length()} bits>")
    if kind is str or kind is bytes:
        return value[:SHOWN_VALUE]
    if kind not in (list, tuple, dict):
        return value
    if not depth:
        return _Words(CUT)
    if kind is dict:
        return {key: _abridged(item, depth - 1) for key, item in islice(value.items(), most_items)}
    return kind([_abridged(item, depth - 1) for item in value[:most_items]])
