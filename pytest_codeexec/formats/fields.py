"""Typed access to the fields of a row. A null field counts as a missing one."""

import ast
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

import msgspec

from pytest_codeexec.errors import InputError
from pytest_codeexec.formats import jsontext
from pytest_codeexec.python_source import parse

Row = Mapping[str, Any]

ID_KEYS = ("task_id", "question_id", "problem_id")

_WHOLE_FLOAT = re.compile(r"[0-9]+\.0")
_OPENS_NESTED = re.compile(r"\s*[\[{]")


@contextmanager
def blaming(culprit: object) -> Iterator[None]:
    """Put a place or a name in front of the message of any InputError."""
    try:
        yield
    except InputError as error:
        error.args = (f"{culprit}: {error}",)
        raise


def first_key(row: Row, keys: Iterable[str]) -> str | None:
    """Return the first of these keys that the row has."""
    for key in keys:
        if row.get(key) is not None:
            return key
    return None


def has(row: Row, *keys: str) -> bool:
    """Whether the row has any of these fields."""
    return first_key(row, keys) is not None


def at(row: Row, path: str, default: Any = None) -> Any:
    """Return the value at a path such as `choices.0.text`. A step may lead into JSON text."""
    if path in row:
        return row[path]
    value: Any = row
    for step in path.split("."):
        value = decoded(value)
        try:
            value = value[int(step) if isinstance(value, list) else step]
        except (LookupError, TypeError, ValueError):
            return default
    return value


def decoded(value: Any) -> Any:
    """Return the array or object that a string spells out, and any other value as it is.

    Datasets keep nested values as JSON text, and pandas and KodCode as Python's `repr`.
    """
    if not (isinstance(value, str) and _OPENS_NESTED.match(value)):
        return value
    with suppress(json.JSONDecodeError):
        return jsontext.decode(value)
    with suppress(SyntaxError, ValueError, TypeError):
        parse(value.strip())  # It refuses what would crash the interpreter's parser.
        literal = ast.literal_eval(value.strip())
        # NumPy prints ['a' 'b'], which Python would read as one text.
        if "".join(repr(literal).split()) == "".join(value.split()):
            return jsontext.plain(literal)
    return value


def json_value(text: str, name: str) -> Any:
    """Decode a text that has to be JSON."""
    try:
        return jsontext.decode(text)
    except json.JSONDecodeError as error:
        raise InputError(f"`{name}` does not hold valid JSON: {error}") from None


def nested(value: Any, name: str) -> Any:
    """Decode a value that has to be nested, if it is stored as text."""
    value = decoded(value)
    return json_value(value, name) if isinstance(value, str) else value


def checked(value: Any, kind: Any, name: str) -> Any:
    """Return the value as this type. Text may spell a number or a nested value, as in CSV."""
    is_spelled = isinstance(value, str) and kind is not str
    try:
        return msgspec.convert(decoded(value) if is_spelled else value, kind, strict=not is_spelled)
    except msgspec.ValidationError as error:
        raise InputError(f"`{name}` is not valid. {error}. It is {describe(value)}") from None


def required(row: Row, key: str, kind: Any) -> Any:
    """Return a field as this type, and refuse a row without it."""
    if not has(row, key):
        raise InputError(f"`{key}` is missing")
    return checked(row[key], kind, key)


def text(row: Row, *keys: str) -> str:
    """Return the first of these fields that the row has, or an empty string."""
    key = first_key(row, keys)
    return "" if key is None else str(checked(row[key], str, key))


def texts(row: Row, key: str) -> tuple[str, ...]:
    """Return a field's list of texts, which is empty if the field is missing."""
    return tuple(checked(row[key], list[str], key)) if has(row, key) else ()


def paired(row: Row, inputs_key: str, outputs_key: str, kind: Any) -> tuple[list[Any], list[Any]]:
    """Return two lists that must be of one length."""
    inputs, outputs = required(row, inputs_key, kind), required(row, outputs_key, kind)
    if len(inputs) != len(outputs):
        raise InputError(
            f"`{inputs_key}` has {len(inputs)} items but `{outputs_key}` has {len(outputs)}"
        )
    return inputs, outputs


def metadata(row: Row) -> Row:
    """Return the row's `metadata` if that is an object, else an empty one."""
    value = row.get("metadata")
    if isinstance(value, str) and value.lstrip().startswith("{"):
        value = nested(value, "metadata")
    return value if isinstance(value, Mapping) else {}


def row_id(row: Row, keys: Iterable[str] = ID_KEYS) -> str | None:
    """Return the first of these fields as an id. pandas writes 2 as 2.0 in a column with gaps."""
    key = first_key(row, keys)
    if key is None:
        return None
    value = row[key]
    if isinstance(value, str) and value.strip():
        return value.removesuffix(".0") if _WHOLE_FLOAT.fullmatch(value) else value
    if type(value) is int or (type(value) is float and value.is_integer()):
        return jsontext.encode(int(value))
    raise InputError(f"`{key}` must be a name or an integer, not {describe(value)}")


def as_row(value: Any, what: str) -> Row:
    """Return a value that has to be an object."""
    if not isinstance(value, dict):
        raise InputError(f"{what} must be a JSON object, not {describe(value)}")
    return value


def describe(value: Any) -> str:
    """Show a value in a few words, for a message."""
    if isinstance(value, str | int | float | None):
        return jsontext.encode(value)[:40]
    kind = type(value).__name__
    return {"list": "an array", "dict": "an object"}.get(kind, f"a {kind}")


def some_keys(row: Row) -> str:
    """Show a row's first keys, for a message."""
    return ", ".join(repr(key)[:40] for key in list(row)[:12]) or "no keys"
