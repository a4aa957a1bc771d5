"""Writes and reads the values that programs return, in every language.

A value is JSON in which every object is a tag, such as `{"tuple": [1, 2]}`. It may come from a
sample, so reading it builds data and runs nothing.
"""

import json
import struct
from collections import Counter, deque
from collections.abc import Callable, Iterable
from functools import partial
from importlib import import_module
from typing import Any, NamedTuple

from pytest_codeexec.judging.showing import LARGEST_DECIMAL, shown

BASES: tuple[Any, ...] = (int, float, complex, str, bytes, list, tuple, set, frozenset, dict)
MOST_EQUAL_HASHES = 1000
_TEXT_AND_SMALL = frozenset({str, float, bool, type(None)})
_NUMBERS = frozenset({int, float, bool})
ARRAY_KINDS = "biufcUS"  # numpy's letters for booleans, numbers and text.


class Opaque:
    """An object that is not data. It equals nothing."""

    def __init__(self, text: str, truth: bool | None = True) -> None:
        self._text = str(text)
        self._truth = truth

    def __repr__(self) -> str:
        return self._text

    def __bool__(self) -> bool:
        if self._truth is None:
            raise ValueError(f"{self._text} is neither true nor false")
        return bool(self._truth)


class Special(NamedTuple):
    """A value of another language that has no form here, such as `undefined`."""

    name: str
    content: object = None

    def __repr__(self) -> str:
        return self.name if self.content is None else f"{self.name}({shown(self.content)})"


class Unordered(list[Any]):
    """The items of a set, or the pairs of a map, from a language whose literals are all lists."""


class Single(float):
    """A float of single precision. It equals the numbers that round to it."""

    __hash__ = float.__hash__

    def __eq__(self, other: object) -> bool:
        try:
            return bool(struct.unpack("f", struct.pack("f", other))[0] == float(self))
        except (struct.error, OverflowError):
            return False

    def __repr__(self) -> str:
        return f"{self:.7g}"


class Array:
    """A numpy array, where numpy need not be. As in an `assert`, only a lone item can be equal."""

    def __init__(self, items: object) -> None:
        self.items = items

    def __eq__(self, other: object) -> bool:
        item = _lone_item(self.items)
        return not isinstance(item, list) and bool(item == _lone_item(other))

    def __bool__(self) -> bool:
        item = _lone_item(self.items)
        if isinstance(item, list) and item:
            raise ValueError("the truth value of an array with more than one element is ambiguous")
        return bool(item)

    def __repr__(self) -> str:
        return f"array({shown(self.items)})"


def _lone_item(value: object) -> object:
    while isinstance(value, list | tuple) and len(value) == 1:
        value = value[0]
    return value


def encode(value: object) -> bytes:
    return dumps(_WRITER.tagged(value))


def decode(encoded: bytes) -> Any:
    """Return the value, or an `Opaque` if these bytes hold none."""
    try:
        return _READER.decode(encoded.decode(errors="surrogateescape"))
    except MALFORMED:
        return Opaque("a value that cannot be read")


MALFORMED = (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError)

# The encoder itself: `json.dumps` would make a new one for every value.
_to_json: Any = json.encoder.c_make_encoder(  # type: ignore[attr-defined]
    None, None, json.encoder.encode_basestring_ascii, None, ":", ",", False, False, True
)


def dumps(data: object) -> bytes:
    return "".join(_to_json(data, 0)).encode()


class Writer:
    """Turns a value into what JSON can hold."""

    def tagged(self, value: Any) -> object:
        kind = type(value)
        if kind in _TEXT_AND_SMALL:
            return value
        if kind is int:
            return value if -LARGEST_DECIMAL < value < LARGEST_DECIMAL else {"int": hex(value)}
        if kind is tuple:
            return {"tuple": self.items(value)}
        return self.compound(value)

    def items(self, items: list[Any] | tuple[Any, ...]) -> object:
        kinds = set(map(type, items))
        if kinds <= _TEXT_AND_SMALL:
            return items
        if kinds <= _NUMBERS and -LARGEST_DECIMAL < min(items) <= max(items) < LARGEST_DECIMAL:
            return items
        return list(map(self.tagged, items))

    def pairs(self, mapping: dict[Any, Any]) -> object:
        return [[self.tagged(key), self.tagged(item)] for key, item in mapping.items()]

    def compound(self, value: Any) -> object:
        kind = type(value)
        if kind is list:
            return self.items(value)
        if kind is dict:
            return {"dict": self.pairs(value)}
        for base in kind.__mro__:
            if base.__name__ in _PARTS and base.__module__ in _OWN_MODULES:
                tag = base.__name__.lower().replace("odict", "dict")
                return {tag: self.items(list(_PARTS[base.__name__](value)))}
        if is_numpy_data(value):
            tag = "array" if is_array(value) else "scalar"
            return {tag: [value.dtype.str, self.tagged(value.tolist())]}
        if kind is Special:
            return {"special": self.items(tuple(value))}
        plain = _plain_equal(value)
        if plain is None:
            return self.other(value)
        return self.equal(value, plain)

    def equal(self, value: object, plain: object) -> object:
        """Write an object of some other class that equals a plain value."""
        return self.tagged(plain)

    def other(self, value: object) -> object:
        return {"opaque": [shown(value), truth(value)]}


def is_numpy_data(value: Any) -> bool:
    if type(value).__module__ != "numpy" or not hasattr(type(value), "tolist"):
        return False
    # A long double has no equal in Python.
    return value.dtype.kind in ARRAY_KINDS and value.dtype.char not in "gG"


def is_array(value: object) -> bool:
    return isinstance(value, import_module("numpy").ndarray)


def truth(value: object) -> bool | None:
    """Return `bool(value)`, or None if the object refuses, as a table does."""
    try:
        return bool(value)
    except Exception:  # noqa: BLE001 - it is the sample's own `__bool__`.
        return None


def _plain_equal(value: Any) -> object:
    """Return the plain value that an object is or says it equals, or else None."""
    if isinstance(value, str):
        return str.__str__(value)
    for base in BASES:
        if isinstance(value, base):
            return base(value)
    kind: Any = type(value)
    if kind.__eq__ is object.__eq__:
        return None
    for base in BASES:
        if base is bytes:
            continue  # bytes(n) would make n zeros.
        try:
            plain = base(value)
            if value == plain:
                return plain
        except Exception:  # noqa: BLE001 - it is just not that kind of value.
            continue
    return None


def _clock(value: Any) -> tuple[object, ...]:
    """Return the parts of a time of day, with the fixed zone that is in force then."""
    zone = None
    if value.utcoffset() is not None:
        zone = import_module("datetime").timezone(value.utcoffset(), value.tzname() or "")
    return value.hour, value.minute, value.second, value.microsecond, zone


def _date(kind: str, parts: list[Any]) -> object:
    return getattr(import_module("datetime"), kind)(*parts)


def hashable(keys: list[Any]) -> list[Any]:
    """Return the keys, unless they were chosen to make a set or dict of them take hours."""
    if len(keys) > MOST_EQUAL_HASHES:
        counts = Counter(map(hex, map(hash, keys)))
        if max(counts.values()) > MOST_EQUAL_HASHES:
            raise ValueError("too many keys have the same hash")
    return keys


def make_dict(pairs: list[Any]) -> dict[Any, Any]:
    hashable([key for key, _ in pairs])
    return dict(pairs)


_OWN_MODULES = frozenset({"builtins", "collections", "datetime", "decimal", "fractions"})
# The parts from which a value of each of these classes is built again. The tag is its name.
_PARTS: dict[str, Callable[[Any], Iterable[object]]] = {
    **dict.fromkeys(("set", "frozenset", "deque", "dict_keys", "dict_values", "dict_items"), iter),
    **dict.fromkeys(("odict_keys", "odict_values", "odict_items"), iter),
    "bytes": lambda value: [value.hex()],
    "bytearray": lambda value: [value.hex()],
    "complex": lambda value: [value.real, value.imag],
    "range": lambda value: [value.start, value.stop, value.step],
    "Decimal": lambda value: [str(value)],
    "Fraction": lambda value: [value.numerator, value.denominator],
    "timedelta": lambda value: [value.days, value.seconds, value.microseconds],
    "date": lambda value: [value.year, value.month, value.day],
    "timezone": lambda value: [value.utcoffset(None), value.tzname(None)],
    "time": _clock,
    "datetime": lambda value: [value.year, value.month, value.day, *_clock(value)],
}
BUILDERS: dict[str, Callable[[Any], object]] = {
    "int": lambda digits: int(digits, 16),
    "float": float,
    "tuple": tuple,
    "dict": make_dict,
    "set": lambda items: set(hashable(items)),
    "frozenset": lambda items: frozenset(hashable(items)),
    "deque": deque,
    "dict_keys": lambda keys: dict.fromkeys(hashable(keys)).keys(),
    "dict_values": lambda items: dict(enumerate(items)).values(),
    "dict_items": lambda pairs: make_dict(pairs).items(),
    "bytes": lambda parts: bytes.fromhex(*parts),
    "bytearray": lambda parts: bytearray.fromhex(*parts),
    "complex": lambda parts: complex(*parts),
    "range": lambda parts: range(*parts),
    "decimal": lambda parts: import_module("decimal").Decimal(str(*parts)),
    "fraction": lambda parts: import_module("fractions").Fraction(parts[0], parts[1]),
    **{
        name: partial(_date, name) for name in ("timedelta", "timezone", "date", "time", "datetime")
    },
    "array": lambda parts: Array(parts[1]),
    "scalar": lambda parts: Single(parts[1]) if parts[0].endswith("f4") else parts[1],
    "single": Single,
    "unordered": Unordered,
    "special": lambda parts: Special(*parts),
    "opaque": lambda parts: Opaque(parts) if isinstance(parts, str) else Opaque(*parts),
}


def reader(builders: dict[str, Callable[[Any], object]]) -> json.JSONDecoder:
    """Make a decoder that hands the body of each tag to its builder."""

    def untag(tagged: dict[str, Any]) -> object:
        ((tag, body),) = tagged.items()
        return builders[tag](body)

    return json.JSONDecoder(object_hook=untag, strict=False)


_WRITER = Writer()
_READER = reader(BUILDERS)
