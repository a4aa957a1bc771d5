"""Whether an answer is the expected one."""

import decimal
import math
import re
from itertools import compress, count
from operator import ne
from typing import Any

from pytest_codeexec.judging.language import Typing
from pytest_codeexec.judging.showing import CONTEXT, CUT, SHOWN_VALUE, common_start, shown
from pytest_codeexec.judging.values import Array, Single, Special, Unordered
from pytest_codeexec.model import Rules

# Large floats cannot agree to a fixed number of places. This is EvalPlus's figure.
RELATIVE_FOR_VALUES = 1e-7
# A C `float` has seven digits, and loses some in any sum. This is Composer's figure.
SINGLE_TOLERANCE = 1e-4
EXACT_IN_A_DOUBLE = 2**53
ROUNDING = 2e-14

_INTEGER = re.compile(r"[-+]?[0-9]+")
_NUMBER = re.compile(r"[-+]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]{1,3})?")
_EXACT = decimal.Context(prec=decimal.MAX_PREC, Emax=decimal.MAX_EMAX, Emin=decimal.MIN_EMIN)


def same_value(got: Any, expected: Any, tolerance: float, typing: Typing = "dynamic") -> bool:
    """Whether the values are equal, but for a tolerance wherever a float is expected."""
    got, expected = _without_array(got), _without_array(expected)
    if typing == "static":
        got, expected = _as_static(got, expected)
    if typing == "json":
        got, expected = _as_double(got), _as_double(expected)
    elif got == expected:
        return True
    if isinstance(expected, float) and isinstance(got, int | float) and not isinstance(got, bool):
        if not math.isfinite(expected):
            return got == expected or (math.isnan(expected) and got != got)
        if tolerance and isinstance(got, Single):
            tolerance = max(tolerance, SINGLE_TOLERANCE)
        room = tolerance and tolerance + RELATIVE_FOR_VALUES * abs(expected)
        return expected - room <= got <= expected + room
    if isinstance(expected, list | tuple) and isinstance(got, type(expected)):
        return len(got) == len(expected) and all(
            same_value(a, b, tolerance, typing) for a, b in zip(got, expected, strict=True)
        )
    if isinstance(expected, dict) and isinstance(got, dict):
        return got.keys() == expected.keys() and all(
            same_value(got[key], item, tolerance, typing) for key, item in expected.items()
        )
    return bool(got == expected)


def as_json_holds_it(value: object) -> object:
    """Turn tuples into lists and integer keys into text, as storing the value in JSON would."""
    if type(value) in (list, tuple):
        return [as_json_holds_it(item) for item in value]  # type: ignore[attr-defined]
    if isinstance(value, dict):
        keyed = {str(k) if type(k) is int else k: as_json_holds_it(v) for k, v in value.items()}
        return keyed if len(keyed) == len(value) else value
    return value


def _without_array(value: object) -> object:
    return value.items if isinstance(value, Array) else value


def _as_double(value: object) -> object:
    if isinstance(value, bool):
        return Special(str(value))
    if isinstance(value, int) and EXACT_IN_A_DOUBLE < abs(value) < 1e308:
        return int(float(value))
    return value


def _as_static(got: Any, expected: Any) -> tuple[object, object]:
    """Give the expected value the type that was returned, as a compiler would a literal."""
    if isinstance(got, Unordered) and isinstance(expected, dict):  # JSON's keys are text.
        got = Unordered([str(p[0]), *p[1:]] if isinstance(p, list) and p else p for p in got)
        expected = [list(pair) for pair in expected.items()]
    if isinstance(got, Unordered) and isinstance(expected, list):
        return sorted(got, key=_order), sorted(expected, key=_order)
    if isinstance(got, float) and isinstance(expected, int) and abs(expected) < 1e308:
        return got, float(expected)
    if isinstance(got, str) and expected == []:
        return got, ""
    return got, expected


def _order(value: object) -> tuple[int, Any]:
    if isinstance(value, list):
        return 0, [_order(item) for item in value]
    if isinstance(value, int | float):
        return 1, value
    return 2, str(value)


def text_difference(got: str, expected: str, rules: Rules, tolerance: float) -> str | None:
    """Describe the first line or word that differs, or return None."""
    if got == expected:
        return None
    mine, theirs = _parts(got, rules), _parts(expected, rules)
    if mine == theirs:
        return None
    unit = "word" if rules.compare == "words" else "line"
    for index in compress(count(), map(ne, mine, theirs)):
        if rules.compare == "exact" or not _same_words(mine[index], theirs[index], tolerance):
            return f"{unit} {index + 1}: {_contrast(mine[index], theirs[index])}"
    if len(mine) < len(theirs):
        wanted = shown(theirs[len(mine)])
        return f"{unit} {len(mine) + 1}: got the end of the output, expected {wanted}"
    if len(mine) > len(theirs):
        extra = shown(mine[len(theirs)])
        return f"{unit} {len(theirs) + 1}: got {extra}, expected the end of the output"
    return None


def _parts(text: str, rules: Rules) -> list[str]:
    if rules.ignore_case:
        text = text.lower()
    if rules.compare == "words":
        return text.split()
    if rules.compare == "exact":
        return text.split("\n")
    text = text.strip()
    return list(map(str.strip, text.split("\n"))) if text else []


def _contrast(got: str, expected: str) -> str:
    start = common_start(got, expected) - CONTEXT
    if start > 0 and max(len(got), len(expected)) > SHOWN_VALUE - CONTEXT:
        got, expected = CUT + got[start:], CUT + expected[start:]
    return f"got {shown(got)}, expected {shown(expected)}"


def _same_words(got: str, expected: str, tolerance: float) -> bool:
    mine, theirs = got.split(), expected.split()
    if len(mine) != len(theirs):
        return False
    differing = compress(zip(mine, theirs, strict=True), map(ne, mine, theirs))
    return all(_same_number(a, b, tolerance) for a, b in differing)


def _same_number(got: str, expected: str, tolerance: float) -> bool:
    if not (_NUMBER.fullmatch(got) and _NUMBER.fullmatch(expected)):
        return False
    is_whole = _INTEGER.fullmatch(expected)
    if is_whole and _INTEGER.fullmatch(got):
        return False  # They differ as text, and "011" is not "11".
    if not is_whole and tolerance > ROUNDING and abs(float(got) - float(expected)) < tolerance / 2:
        return True  # Too near for rounding to matter, and much quicker.
    with decimal.localcontext(_EXACT):
        wanted = decimal.Decimal(expected)
        room = decimal.Decimal(str(tolerance))
        if not is_whole and abs(wanted) > 1:
            room *= abs(wanted)
        return abs(decimal.Decimal(got) - wanted) <= room
