"""Reads the fields that any task may have. Alone they make a task graded on its format."""

import sys
from typing import Annotated, Any, cast, get_args

from msgspec import Meta
from msgspec.structs import replace

from pytest_codeexec.errors import InputError
from pytest_codeexec.formats import fields, jsontext, replies
from pytest_codeexec.formats.fields import Row
from pytest_codeexec.languages import catalog
from pytest_codeexec.model import Comparison, Extraction, Format, Task
from pytest_codeexec.python_source import compiles

MAX_LABEL_LENGTH = 48

_PROMPT_KEYS = (
    *("prompt", "task", "text", "question", "question_content"),
    *("problem", "problem_statement", "description", "input"),
)
_REFERENCE_KEYS = ("reference", "canonical_solution")
_NOT_LABELS = {
    *fields.ID_KEYS,
    *_PROMPT_KEYS,
    *_REFERENCE_KEYS,
    *("id", "entry_point", "func_name", "metadata", "post_process", "solution_criteria"),
    *("test", "test_setup_code", "example_test", "code", "starter_code", "checker", "contract"),
    *("signature", "declaration", "input_output", "solutions", "setup", "question_title", "url"),
    *("public_test_cases", "private_test_cases", "atol", "tolerance", "timeout_s", "header"),
    *("suffix", "sealed", "compare", "ignore_case", "tests", "test_code", "ground_truth"),
    *("solution", "completion", ""),
}
# HumanEval-X names the language only in its ids.
_ID_PREFIXES = ("Python/", "CPP/", "JavaScript/", "Java/", "Go/", "Rust/")
_EXTRACTIONS: dict[str, Extraction | None] = {
    "": None,
    "none": "none",
    "extract_code_block": "first-block",
}

_Seconds = Annotated[float, Meta(gt=0, le=sys.float_info.max)]
Tolerance = Annotated[float, Meta(ge=0, le=sys.float_info.max)]


def names_a_format(row: Row) -> bool:
    """Whether a row asks to be graded on format. A sample's `format` may mean something else."""
    name = row.get("format")
    return isinstance(name, str) and (
        name.strip().lower() in get_args(Format) or fields.has(row, "task", "solution_criteria")
    )


def is_humaneval_x(task_id: str) -> bool:
    """Whether an id is like those of HumanEval-X and HumanEvalPack."""
    return task_id.startswith(_ID_PREFIXES)


def read(row: Row, task_id: str) -> Task:
    """Make a task with no tests yet."""
    language = _language(row, task_id)
    return Task(
        id=task_id,
        prompt=_prompt(row),
        header=_header(row, language),
        entry_point=fields.text(row, "entry_point").strip() or None,
        language=language,
        reference=fields.text(row, *_REFERENCE_KEYS) or None,
        checker=fields.text(row, "checker") or None,
        tolerance=_setting(row, "tolerance", Tolerance),
        timeout_s=_setting(row, "timeout_s", _Seconds),
        may_seal=_setting(row, "sealed", bool) is not False,
        extract=_extraction(row),
        format=_format(row),
        criteria=_criteria(row),
        labels=labels(row),
    )


def with_own_comparison(row: Row, task: Task) -> Task:
    """Give a task the comparison that its `metadata` asks for, in place of its format's."""
    chosen = {
        "compare": _setting(row, "compare", Comparison),
        "ignore_case": _setting(row, "ignore_case", bool),
    }
    changes = {name: value for name, value in chosen.items() if value is not None}
    return replace(task, rules=replace(task.rules, **changes)) if changes else task


def _setting(row: Row, key: str, kind: Any) -> Any:
    value = fields.metadata(row).get(key)
    return None if value is None else fields.checked(value, kind, f"metadata.{key}")


def _prompt(row: Row) -> str:
    if isinstance(row.get("prompt"), list):  # Datasets for training hold it as chat messages.
        messages = fields.checked(row["prompt"], list[dict[str, Any]], "prompt")
        return "\n\n".join(replies.content_text(message.get("content")) for message in messages)
    # The other keys are common words, which a row may use for something of its own.
    return fields.text(row, "prompt", *(key for key in _PROMPT_KEYS if type(row.get(key)) is str))


def _header(row: Row, language: str) -> str:
    header = fields.text(row, "header")
    if header and language == "python" and not compiles(header):
        raise InputError("`header` is code that runs before each sample, but is not valid Python")
    return header and header.removesuffix("\n") + "\n"


def _language(row: Row, task_id: str) -> str:
    name = fields.text(row, "language") or fields.at(row, "verification_info.language")
    if isinstance(name, str) and name.strip():
        return catalog.canonical(name)
    if is_humaneval_x(task_id) and fields.has(row, "test", "test_inputs"):
        return catalog.canonical(task_id.partition("/")[0])
    return "python"


def _extraction(row: Row) -> Extraction | None:
    rule = fields.text(row, "post_process")
    if rule not in _EXTRACTIONS:
        raise InputError(f"`post_process` must be 'extract_code_block' or 'none', not {rule!r:.40}")
    return _EXTRACTIONS[rule]


def _format(row: Row) -> Format | None:
    name = fields.text(row, "format").strip().lower()
    if name and name not in get_args(Format):
        raise InputError(f"`format` must be python, json or regex, not {name!r:.40}")
    return cast(Format, name) or None


def _criteria(row: Row) -> str:
    """Return the judge's criteria, which may be a sentence or a list of them."""
    if isinstance(row.get("solution_criteria"), list):
        return "\n".join(fields.texts(row, "solution_criteria"))
    return fields.text(row, "solution_criteria")


def labels(row: Row) -> dict[str, str]:
    """Return the short fields of a row and of its `metadata`, which scores can be grouped by."""
    found = {}
    for key, value in {**fields.metadata(row), **row}.items():
        if key not in _NOT_LABELS and isinstance(value, str | int | float):
            label = value if isinstance(value, str) else jsontext.encode(value)
            # A table's cell may hold a list as text, which is no label in any other container.
            is_short = 0 < len(label) <= MAX_LABEL_LENGTH and label.isprintable()
            if is_short and fields.decoded(label) is label:
                found[str(key)] = label
    return found
