"""Reads EvalPlus's HumanEval+ and MBPP+, and the MBPP that the second extends."""

import re
from typing import Any

from msgspec.structs import replace

from pytest_codeexec.errors import InputError
from pytest_codeexec.formats import fields, jsontext, rules
from pytest_codeexec.formats.fields import Row
from pytest_codeexec.formats.readers import common, programs, source, targets
from pytest_codeexec.model import DEFAULT_TOLERANCE, Calls, Script, Task

# Any root of the polynomial is right.
_FIND_ZERO = """\
import math

def check(given, got, expected):
    return abs(sum(c * math.pow(got, i) for i, c in enumerate(given[0]))) <= {tolerance}
"""

# The tests of the MBPP+ export end in a loop over a table of inputs, with the base inputs first.
_PLUS_LOOP = re.compile(r"(\nfor i, .* in enumerate\((?:zip\()?inputs)\b")

# In the export, the tests of tasks 737, 787 and 794 work out a verdict and then drop it.
_DROPPED_VERDICT = "        exact_match = exp == (out is not None)\n\n"
_ASSERTED_VERDICT = (
    "        exact_match = exp == (out is not None)\n"
    '    assert exact_match, f"out: {out}, exp: {exp}"\n\n'
)

# EvalPlus accepts a second reading of tasks 558 and 581, which the export lacks.
_SECOND_ANSWERS = {
    "digit_distance_nums": """\
def second_answer(one, other):
    width = max(len(str(one)), len(str(other)))
    one, other = str(one).zfill(width), str(other).zfill(width)
    return sum(abs(int(a) - int(b)) for a, b in zip(one, other))
""",
    "surface_Area": """\
def second_answer(edge, height):
    slant = ((edge / 2) ** 2 + height**2) ** 0.5
    return round(edge**2 + 2 * edge * slant)
""",
}
_ONE_ANSWER = "    assertion({}(*inp), exp, 0)"
_EITHER_ANSWER = """\
    out = {}(*inp)
    if out == exp or out != second_answer(*inp):
        assertion(out, exp, 0)"""


def read_humaneval_plus(row: Row, task: Task) -> Task:
    """Read a row that has only inputs. The reference solution gives the outputs."""
    if task.id.lower().startswith("mbpp/"):
        raise InputError(
            "EvalPlus's own MBPP+ file cannot be graded, since its inputs have lost their tuples, "
            "sets and complex numbers. Use --codeexec-tasks mbpp+, which has the same tests"
        )
    for key in ("entry_point", "canonical_solution"):
        fields.required(row, key, str)
    base = fields.required(row, "base_input", list[list[Any]])
    plus = fields.checked(row.get("plus_input") or [], list[list[Any]], "plus_input")
    atol = fields.checked(row.get("atol") or 0, common.Tolerance, "atol")
    task = replace(
        source.with_starter(task),
        tests=Calls(jsontext.encode_each(base + plus), base=len(base)),
        tolerance=(atol or None) if task.tolerance is None else task.tolerance,
        rules=rules.HUMANEVAL_PLUS,
    )
    if task.checker is None and task.entry_point == "find_zero":
        # Being near the reference's answer does not make an answer right.
        checker = _FIND_ZERO.format(tolerance=task.tolerance or DEFAULT_TOLERANCE)
        return replace(task, checker=checker, tolerance=0.0)
    return task


def read_mbpp(row: Row, task: Task) -> Task:
    """Read MBPP, full or sanitized, or the MBPP+ export. The prompt is English, never code."""
    asserts = fields.texts(row, "test_list")
    setup = [*fields.texts(row, "test_imports"), fields.text(row, "test_setup_code")]
    reference = task.reference or fields.text(row, "code") or None
    task = replace(task, reference=reference, rules=rules.MBPP)
    task = targets.with_targets(task, asserts, "\n".join(filter(None, setup)))
    test = fields.text(row, "test").strip()
    if not test:
        return task
    if not is_mbpp_plus(row):
        return programs.with_program(task, test)
    test = test.replace(_DROPPED_VERDICT, _ASSERTED_VERDICT)
    if task.entry_point in _SECOND_ANSWERS:
        one, either = (text.format(task.entry_point) for text in (_ONE_ANSWER, _EITHER_ANSWER))
        test = f"{_SECOND_ANSWERS[task.entry_point]}\n{test.replace(one, either)}"
    return replace(
        task,
        tests=Script(test),
        base_tests=Script(_PLUS_LOOP.sub(rf"\1[:{len(asserts)}]", test)),
        prompt="\n".join([task.prompt, *asserts[:1]]),  # Only the assert shows the arguments.
        rules=rules.MBPP_PLUS,
    )


def is_mbpp_plus(row: Row) -> bool:
    """Whether a row is from the MBPP+ export."""
    test = row.get("test")
    return fields.has(row, "test_list") and isinstance(test, str) and bool(_PLUS_LOOP.search(test))
