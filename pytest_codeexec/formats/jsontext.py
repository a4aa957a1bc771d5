"""JSON as Python programs write it: with NaN, very long integers and halves of surrogate pairs."""

import gc
import json
import re
from collections.abc import Mapping
from datetime import date
from decimal import Decimal
from typing import Any

import msgspec

from pytest_codeexec.errors import InputError

MAX_DEPTH = 200
MAX_DIGITS = 100_000

_TOO_DEEP = f"the JSON is nested more than {MAX_DEPTH} levels deep, which is the limit"
_SURROGATE = re.compile("[\ud800-\udfff]")
_SURROGATE_ESCAPE = re.compile(r"\\u[dD][89a-fA-F]")
_SPACE = " \t\r\n"


def _integer(digits: str) -> int:
    if len(digits) < 600:
        return int(digits)
    if len(digits.lstrip("-")) > MAX_DIGITS:
        raise InputError(f"a number has more than {MAX_DIGITS:,} digits, which is the limit")
    # Decimal is exempt from the interpreter's limit on digits, which is the caller's to set.
    return int(Decimal(digits))


_decode_standard = msgspec.json.Decoder().decode
_split_array = msgspec.json.Decoder(list[msgspec.Raw]).decode
_decode_pythons = json.JSONDecoder(parse_int=_integer).raw_decode


def decode(data: str | bytes | bytearray) -> Any:
    """Decode one value. Raises JSONDecodeError, UnicodeDecodeError, or InputError past a limit."""
    try:
        return _within_depth(_decode_standard(data))
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        text = data if isinstance(data, str) else data.decode("utf-8-sig")
    value, end = decode_at(text, len(text) - len(text.lstrip(_SPACE)))
    if text[end:].strip(_SPACE):
        raise json.JSONDecodeError("More text after the value", text, end)
    return value


def decode_at(text: str, start: int) -> tuple[Any, int]:
    """Return the value that begins at `start`, and where it ends."""
    try:
        value, end = _decode_pythons(text, start)
    except RecursionError:
        raise InputError(_TOO_DEEP) from None
    if _SURROGATE_ESCAPE.search(text, start, end):
        return plain(value), end
    return _within_depth(value), end


def _within_depth(value: Any) -> Any:
    """Refuse a value that is too deep. The decoders' own limits vary with the interpreter."""
    level = [value]
    for _ in range(MAX_DEPTH):
        level = gc.get_referents(*level)  # The items of its lists and objects, at the speed of C.
        if not level:
            return value
    if any(isinstance(item, list | dict) for item in level):
        raise InputError(_TOO_DEEP)
    return value


def encode(value: Any) -> str:
    """Write a value as JSON, however long its integers are."""
    try:
        return json.dumps(value)
    except TypeError as error:
        raise InputError(f"it is not a JSON value: {error}") from None
    except ValueError:  # An integer is too long for the interpreter to print.
        if isinstance(value, int):
            return str(Decimal(value))
        if isinstance(value, Mapping):
            pairs = (f"{json.dumps(str(key))}: {encode(item)}" for key, item in value.items())
            return f"{{{', '.join(pairs)}}}"
        return f"[{', '.join(map(encode, value))}]"


def encode_each(values: list[Any]) -> tuple[str, ...]:
    """Write each value as JSON. Cutting up the whole list's text takes half the time."""
    try:
        return tuple(str(item, "ascii") for item in _split_array(encode(values)))
    except msgspec.DecodeError:  # It holds a NaN or an infinity.
        return tuple(map(encode, values))


def plain(value: Any, depth: int = 0) -> Any:
    """Copy a value into JSON's own types, from a table's arrays and dates too.

    Each lone surrogate, which no encoder would take, becomes U+FFFD.
    """
    if isinstance(value, str):
        return str(value) if value.isascii() else _SURROGATE.sub("\ufffd", value)
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, date):
        return value.isoformat()
    if not isinstance(value, list | tuple | Mapping):
        return value
    if depth >= MAX_DEPTH:
        raise InputError(_TOO_DEEP)
    if isinstance(value, Mapping):
        return {plain(key): plain(item, depth + 1) for key, item in value.items()}
    return [plain(item, depth + 1) for item in value]
