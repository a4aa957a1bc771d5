"""Reads tests that are inputs with their outputs: of a program on stdin, or of a function."""

import math
import re
from typing import Any

from msgspec.structs import replace

from pytest_codeexec.errors import InputError
from pytest_codeexec.formats import fields, jsontext, rules
from pytest_codeexec.formats.fields import Row
from pytest_codeexec.judging import values
from pytest_codeexec.model import Calls, Streams, Task

_KEYS = (("inputs", "outputs"), ("input", "output"), ("stdin", "stdout"))
_SAME_AS_JSON = """\
import json

def check(given, got, expected):
    return json.loads(json.dumps(got)) in {accepted}
"""
_INTEGER = re.compile(r"-?[0-9]{1,100}")
_RETURNS_LIST = re.compile(r"->\s*[Ll]ist\b")


def keys_of(tests: Row) -> tuple[str, str] | None:
    """Return the names that an object has for input and output, if it has either."""
    return next((keys for keys in _KEYS if fields.has(tests, *keys)), None)


def columns(tests: Row | list[Row]) -> tuple[list[Any], list[Any]]:
    """Return the inputs and the outputs of a list of cases, or of an object with two lists."""
    if not tests:
        return [], []
    if not isinstance(tests, list):
        return fields.paired(tests, *(keys_of(tests) or _KEYS[0]), list)
    given, wanted = keys_of(tests[0]) or _KEYS[1]
    if any(case.get(given) is None or wanted not in case for case in tests):
        raise InputError(f"each of its test cases needs `{given}` and `{wanted}`")
    return [case[given] for case in tests], [case[wanted] for case in tests]


def read(tests: Row | list[Row], row: Row, task: Task) -> Task:
    """Read tests in either shape: calls if a function is named, else runs on stdin."""
    inputs, outputs = columns(tests)
    function = _function(next(iter(tests), {}) if isinstance(tests, list) else tests, row, task)
    # The signature is shown, but samples do not continue it.
    prompt = f"{task.prompt}\n{fields.text(row, 'starter_code')}".strip()
    task = replace(task, prompt=prompt, entry_point=function)
    if function is None:
        return replace(task, tests=Streams(tuple(map(_text, inputs)), tuple(map(_text, outputs))))
    if all(isinstance(given, str) for given in inputs):
        # LiveCodeBench's way, which verl follows: a line of JSON for each argument.
        inputs = list(map(_arguments, inputs))
        if task.rules is rules.LIVECODEBENCH:
            return replace(task, tests=Calls(tuple(inputs), tuple(map(_result, outputs))))
        inputs = list(map(jsontext.decode, inputs))
        outputs = [jsontext.decode(_result(output)) for output in outputs]
    return _with_calls(row, task, fields.checked(inputs, list[list[Any]], "inputs"), outputs)


def _text(value: Any) -> str:
    """Return a stream's text, which may be stored as a list of its lines."""
    if isinstance(value, str):
        return value
    lines = value if isinstance(value, list) else [value]
    if not all(type(line) in (str, int, float) for line in lines):
        raise InputError(
            "`inputs` and `outputs` must hold text or lists of lines. "
            "To call a function with them, name it in `fn_name`"
        )
    texts = (line if isinstance(line, str) else jsontext.encode(line) for line in lines)
    return "".join(text.removesuffix("\n") + "\n" for text in texts)


def _function(tests: Row, row: Row, task: Task) -> str | None:
    for holder in (tests, fields.metadata(tests), fields.metadata(row)):
        name = fields.text(holder, "fn_name", "func_name")
        if name:
            return name
    if not fields.text(tests, "testtype", "type").startswith("function"):
        return None
    if task.entry_point is None:
        raise InputError("its test cases are calls, but no `fn_name` names the function")
    return task.entry_point


def _arguments(lines: str) -> str:
    arguments = [line for line in lines.split("\n") if line.strip()]
    for argument in arguments:
        fields.json_value(argument, "input")
    return f"[{', '.join(arguments)}]"


def _result(output: Any) -> str:
    if not isinstance(output, str):
        return jsontext.encode(output)
    fields.json_value(output, "output")
    return output


def _with_calls(row: Row, task: Task, inputs: list[list[Any]], outputs: list[Any]) -> Task:
    """Make calls as APPS does. It wraps the outputs of some tasks in a list, but not of all."""
    accepted = None
    all_single = all(isinstance(output, list) and len(output) == 1 for output in outputs)
    if all_single and not _RETURNS_LIST.search(fields.text(row, "starter_code")):
        outputs = [output[0] for output in outputs]
        if "codewars" not in fields.text(row, "url"):  # Those are always wrapped.
            accepted = "[expected, [expected]]"

    restored = list(map(_with_integer_keys, inputs))
    if restored == inputs or task.language != "python":
        tests = Calls(jsontext.encode_each(inputs), jsontext.encode_each(outputs))
    else:
        tests = Calls(tuple(map(_python_literal, restored)), tuple(map(encoded, outputs)), "source")
        accepted = accepted or "[expected]"
    checker = task.checker or (accepted and _SAME_AS_JSON.format(accepted=accepted))
    with_names = replace(task.rules, prelude=rules.CONTEST_CALL_NAMES)
    return replace(task, tests=tests, checker=checker, rules=with_names)


def _with_integer_keys(arguments: list[Any]) -> list[Any]:
    """Turn the keys of a first argument back into integers, as APPS does. JSON has only text."""
    first = arguments[0] if arguments else None
    if isinstance(first, dict) and all(_INTEGER.fullmatch(str(key)) for key in first):
        return [{int(key): value for key, value in first.items()}, *arguments[1:]]
    return arguments


def _python_literal(value: Any) -> str:
    """Write a JSON value as Python. `repr` cannot for infinity, NaN or a very long integer."""
    if isinstance(value, dict):
        items = (f"{key!r}: {_python_literal(item)}" for key, item in value.items())
        return f"{{{', '.join(items)}}}"
    if isinstance(value, list):
        return f"[{', '.join(map(_python_literal, value))}]"
    if isinstance(value, float) and not math.isfinite(value):
        return f"float('{value}')"
    return hex(value) if isinstance(value, int) and value.bit_length() > 2000 else repr(value)


def encoded(value: object) -> str:
    """Write an expected value as `Calls` in source notation hold it."""
    return values.encode(value).decode()
