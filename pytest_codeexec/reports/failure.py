"""What a person reads about one sample that did not pass."""

import textwrap

from pytest_codeexec.model import Result
from pytest_codeexec.reports.text import cut, one_line, safe

LINE_WIDTH = 200
NOTE_LENGTH = 2000


def excerpt(code: str, marked: int | None, most: int, width: int) -> tuple[int, list[str], int]:
    """Take the lines around the marked one, or else the last ones, since a prompt comes first.

    They are returned between the numbers of lines that were left out above and below.
    """
    lines = code.rstrip().replace("\r\n", "\n").replace("\r", "\n").split("\n")
    end = min(len(lines), max(most, (marked or len(lines)) + most // 4))
    start = max(0, end - most)
    shown = lines[start:end]
    if max(map(len, shown)) > width:
        shown = [cut(line, width) for line in shown]
    return start, shown, len(lines) - end


def headline(result: Result) -> str:
    """Say in one line what went wrong."""
    return one_line(f"{_outcome(result)}: {result.detail or result.reason}", 160)


def describe(result: Result, code_lines: int = 40) -> str:
    """Show the code, the test that failed with the value it got, and what the sample printed."""
    verdict = f"{_outcome(result)} ({result.reason})"
    if result.tests_total > 1:
        verdict += f", {result.tests_passed} of {result.tests_total} tests passed"
    if result.line:
        verdict += f", at line {result.line}"
    parts = [
        _listing(result.code or result.text, result.line, code_lines),
        textwrap.indent(f"{verdict}\n{cut(result.detail, NOTE_LENGTH)}".strip(), "E   "),
    ]
    if result.output.strip():
        parts.append(_note("It printed:", result.output))
    if result.model_score is not None:
        parts.append(_note(f"Model score {result.model_score:g} of 10", result.reasoning))
    return safe("\n\n".join(part for part in parts if part))


def _outcome(result: Result) -> str:
    return result.exit_code or "harness fault"


def _note(title: str, text: str) -> str:
    return f"{title}\n{textwrap.indent(cut(text, NOTE_LENGTH), '    ')}".rstrip()


def _listing(code: str, marked: int | None, most: int) -> str:
    if not code.strip():
        return ""
    above, lines, below = excerpt(code, marked, most, LINE_WIDTH)
    shown = [
        f"{'>' if number == marked else ' '}{number:>4}  {line}".rstrip()
        for number, line in enumerate(lines, above + 1)
    ]
    if above:
        shown.insert(0, "  ...")
    if below:
        shown.append("  ...")
    return "\n".join(shown)
