"""Reads the JSON that a model was asked for out of the text that it wrote."""

import json
import re
from typing import Any, TypeVar

import msgspec

T = TypeVar("T")

JSON_START = re.compile(r'(?:\[\s*)?\{\s*"')
# Models that write about a regex leave its backslashes, as in \d, unescaped.
ESCAPE = re.compile(r'(\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})|\\')


def valid_unicode(text: str) -> str:
    """Replace halves of surrogate pairs, which JSON can spell and nothing can encode."""
    return text.encode(errors="replace").decode()


def json_in(reply: str, shape: type[T]) -> T:
    """The one object, or array of objects, in a reply that may have a fence or prose around it.

    Raises ValueError if there is none or a second one, or if it has another shape.
    """
    if not reply.lstrip().startswith(("{", "[", "```")):
        reply = reply.split("</think>", 1)[-1]
    start = JSON_START.search(reply)
    if not start:
        raise ValueError("it holds no JSON object")
    text = ESCAPE.sub(lambda escape: escape[1] or r"\\", reply[start.start() :])
    try:
        value, end = json.JSONDecoder(strict=False, object_pairs_hook=_object).raw_decode(text)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    if JSON_START.search(text, end):
        raise ValueError("it holds more than one JSON value")
    return msgspec.convert(value, shape)


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = {key: valid_unicode(item) if isinstance(item, str) else item for key, item in pairs}
    if len(fields) < len(pairs):
        raise ValueError("it gives a field twice")
    return fields
