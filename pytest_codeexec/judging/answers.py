"""Holds what calls should return. The expected values stay in this process."""

import ast
import json
from collections.abc import Callable, Sequence
from decimal import Decimal
from functools import partial

from pytest_codeexec.judging import values
from pytest_codeexec.judging.compare import as_json_holds_it, same_value
from pytest_codeexec.judging.language import Expectation, Typing
from pytest_codeexec.judging.showing import contrast, shown
from pytest_codeexec.judging.verdicts import shorten
from pytest_codeexec.model import Calls, Program

# No value that is so much longer can be the expected one, so it is not worth reading.
LONGER_FACTOR, LONGER_BYTES = 32, 2**16

Accepts = Callable[[bytes, bytes, bytes], bool]
"""Asks the task's checker about what was given, got and expected, each encoded."""


class CallAnswers:
    """The answers of `Calls`, with the task's tolerance and checker."""

    def __init__(
        self,
        program: Program,
        calls: Calls,
        expected: Sequence[bytes],
        typing: Typing,
        accepts: Accepts | None,
    ) -> None:
        self.count = len(expected)
        self.size = sum(map(len, expected))
        self._entry_point = program.task.entry_point
        self._calls = calls
        self._expected = expected
        self._same = partial(same_value, tolerance=program.tolerance, typing=typing)
        self._accepts = accepts

    def name(self, index: int) -> str:
        return call_name(self._entry_point, self._calls, index)

    def holds(self, index: int, got: bytes) -> bool:
        expected = self._expected[index]
        if got == expected:
            return True
        try:
            if self._same(self._read(got, expected), values.decode(expected)):
                return True
        except values.MALFORMED:  # The sample chooses how deeply its answer is nested.
            return False
        if self._accepts is None:
            return False
        return self._accepts(values.encode(self._given(index)), got, expected)

    def explain(self, index: int, got: bytes) -> str:
        expected = self._expected[index]
        return contrast(_read(got, expected), values.decode(expected), self._same)

    def _read(self, got: bytes, expected: bytes) -> object:
        if self._calls.outputs is not None and self._calls.notation == "json":
            return as_json_holds_it(_read(got, expected))
        return _read(got, expected)

    def _given(self, index: int) -> object:
        """Return the arguments as data or, where they are not plain literals, as text."""
        text = self._calls.inputs[index].strip()
        if self._calls.notation == "json":
            return read_json(text)
        for read in (read_json, ast.literal_eval):
            try:
                return read(f"[{_arguments(self._calls, index)}]")
            except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
                continue
        return text


class LiteralAnswers:
    """The answers of tests that are code, compared exactly as that code would."""

    def __init__(self, expectations: Sequence[Expectation]) -> None:
        self.count = len(expectations)
        self.size = sum(len(each.value) for each in expectations)
        self._expectations = expectations

    def name(self, index: int) -> str:
        return shorten(self._expectations[index].test)

    def holds(self, index: int, got: bytes) -> bool:
        wanted = self._expectations[index]
        if got == wanted.value or wanted.relation == "is":
            return got == wanted.value
        try:
            if wanted.relation == "truth":
                return bool(_read(got, wanted.value)) is values.decode(wanted.value)
            return bool(_read(got, wanted.value) == values.decode(wanted.value))
        except values.MALFORMED:
            return False

    def explain(self, index: int, got: bytes) -> str:
        wanted = self._expectations[index]
        value, expected = _read(got, wanted.value), values.decode(wanted.value)
        if wanted.relation == "truth" or self.name(index).endswith(f" {shown(expected)}"):
            return f"got {shown(value)}"  # The test's own text says what is expected.
        return contrast(value, expected)


class AnyAnswers:
    """Takes every answer as right, and keeps it."""

    def __init__(self, entry_point: str | None, calls: Calls, size: int) -> None:
        self.count = len(calls.inputs)
        self.size = size
        self.kept: dict[int, bytes] = {}
        self._entry_point = entry_point
        self._calls = calls

    def name(self, index: int) -> str:
        return call_name(self._entry_point, self._calls, index)

    def holds(self, index: int, got: bytes) -> bool:
        self.kept[index] = got
        return b'{"opaque":' not in got

    def explain(self, index: int, got: bytes) -> str:
        return f"got {shown(values.decode(got))}, which cannot be compared"


def stored_answers(calls: Calls, from_reference: Callable[[], Sequence[bytes]]) -> list[bytes]:
    """Encode the outputs that a task holds. The reference settles those that are in doubt.

    `from_reference` returns nothing if the task has no reference that works.
    """
    outputs = calls.outputs
    if outputs is None:
        return list(from_reference())
    if calls.notation == "json":
        return [values.encode(read_json(text)) for text in outputs]
    stored = [text.encode() for text in outputs]
    others = [text.encode() for text in calls.alternatives or outputs]
    if stored == others and all(stored):
        return stored
    settled = stored.copy()
    for index, right in enumerate(from_reference()):
        if not stored[index] or right == others[index]:
            settled[index] = right
    return settled


def read_json(text: str) -> object:
    try:
        return json.loads(text)
    except ValueError:  # `int` refuses a great many digits, and Decimal does not.
        return json.loads(text, parse_int=lambda digits: int(Decimal(digits)))


def call_name(entry_point: str | None, calls: Calls, index: int) -> str:
    return f"{entry_point}({shorten(_arguments(calls, index))})"


def _arguments(calls: Calls, index: int) -> str:
    """Return what stands between the parentheses of a call."""
    text = calls.inputs[index].strip()
    if calls.notation == "json" or (text.startswith("(") and text.endswith(",)")):
        return text[1:-1].rstrip(", ")
    return text


def _read(got: bytes, expected: bytes) -> object:
    if len(got) > LONGER_FACTOR * len(expected) + LONGER_BYTES:
        return values.Opaque(f"a value of {len(got):,} bytes")
    return values.decode(got)
