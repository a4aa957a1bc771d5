"""Reads LiveCodeBench: public tests and packed private ones, on stdin or as calls."""

import base64
import re
import zlib
from collections.abc import Iterable, Iterator
from typing import Any

from msgspec.structs import replace

from pytest_codeexec.errors import InputError
from pytest_codeexec.formats import fields, jsontext, rows, rules
from pytest_codeexec.formats.fields import Row
from pytest_codeexec.formats.readers import pairs
from pytest_codeexec.model import Task

PACKED_KEY = "private_test_cases"
PIECE = 64 * 1024
"""How much base64 is unpacked at a time, so a multiple of 4."""

# What stands around the text in a binary pickle of one string: protocol, frame, length; memo, stop.
_BEFORE_TEXT = re.compile(rb"(\x80.)?(\x95.{8})?(\x8c.|X.{4}|\x8d.{8})", re.DOTALL)
_AFTER_TEXT = re.compile(rb"(\x94|q.)?\.\Z", re.DOTALL)
_NEXT_CASE = b', {"input":'  # No string holds this, since its quotes would be escaped.


def read(row: Row, task: Task) -> Task:
    """Read the public tests and then the private ones."""
    cases = [*_cases(row, "public_test_cases"), *_cases(row, PACKED_KEY)]
    return pairs.read(cases, row, replace(task, rules=rules.LIVECODEBENCH))


def is_packed(tests: object) -> bool:
    """Whether tests are base64 of zlib of a pickle of JSON text, and not that text itself."""
    return isinstance(tests, str) and not tests[:PIECE].lstrip().startswith("[")


def pieces_of(packed: str) -> Iterator[bytes]:
    """Cut packed tests into pieces for `unpack`."""
    return (packed[start : start + PIECE].encode() for start in range(0, len(packed), PIECE))


def unpack(pieces: Iterable[bytes]) -> list[Any]:
    """Return the cases in packed tests. The pickle is never loaded, so nothing in it runs."""
    try:
        return list(_decode(_inflate(pieces)))
    except (ValueError, TypeError, zlib.error) as error:
        raise InputError(f"its tests are not JSON and cannot be unpacked: {error}") from None


def _cases(row: Row, key: str) -> Any:
    value: Any = row.get(key) or []
    if is_packed(value):
        value = unpack(pieces_of(value))
    return fields.checked(fields.nested(value, key), list[dict[str, Any]], key)


def _decode(pieces: Iterator[bytes]) -> Iterator[Any]:
    """Yield cases as their text comes out, since the whole may be hundreds of megabytes."""
    text = bytearray(next(pieces))
    before = _BEFORE_TEXT.match(text)
    if before is None:
        raise InputError("it is not a binary pickle of one string")
    del text[: before.end()]
    for piece in pieces:
        text += piece
        cut = text.rfind(_NEXT_CASE, -len(piece) - len(_NEXT_CASE))
        if cut > 0:
            cases, text = text, bytearray(b"[" + text[cut + 1 :])
            cases[cut:] = b"]"
            yield from jsontext.decode(cases)
    after = _AFTER_TEXT.search(text, len(text) - 3)
    if after:
        del text[after.start() :]
    yield from jsontext.decode(text)


def _inflate(pieces: Iterable[bytes]) -> Iterator[bytes]:
    inflater = zlib.decompressobj()
    size = 0
    for piece in pieces:
        inflated = inflater.decompress(base64.b64decode(piece))
        size += len(inflated)
        if size > rows.MAX_BYTES:
            raise InputError(rows.over_limit("what it holds"))
        yield inflated
    if not inflater.eof:
        raise InputError("it ends early")
