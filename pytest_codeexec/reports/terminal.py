"""The summary as lines for a terminal, with the scores and the gate's verdict at the end."""

import textwrap

from msgspec.structs import replace

from pytest_codeexec.metrics.summary import Summary
from pytest_codeexec.model import clip
from pytest_codeexec.reports import sections
from pytest_codeexec.reports.sections import Section
from pytest_codeexec.reports.text import one_line, safe

Line = tuple[str, dict[str, bool]]
"""Text, and markup as pytest's terminal writer takes it."""

ROWS, CHANGES = 12, 5
NOTE_LENGTH = 400
NARROWEST_COLUMN = 12
INDENT = GAP = "  "


def summary_lines(summary: Summary, width: int, verbose: bool) -> list[Line]:
    """Lay out the whole summary. Unless `verbose`, long tables are shortened."""
    rows, changes = (None, None) if verbose else (ROWS, CHANGES)
    tasks = sections.tasks(summary, rows)
    tasks = replace(tasks, notes=[f"{note} (-v shows all)" for note in tasks.notes])
    parts = [tasks, *sections.findings(summary, rows), *sections.against_baseline(summary, changes)]
    lines: list[Line] = []
    for part in filter(None, parts):
        lines += [*section_lines(part, width), ("", {})]
    lines += section_lines(sections.scores(summary), width)
    for sentence in sections.terms(summary):
        lines += _wrapped(sentence, width, INDENT)
    lines += [("", {}), *_wrapped(sections.counts(summary), width)]
    if summary.gate:
        # Never wrapped, so that the last line of a log is the whole verdict.
        colour = "green" if summary.gate.holds else "red"
        lines.append((one_line(sections.verdict(summary), 1000), {colour: True, "bold": True}))
    return lines


def section_lines(section: Section, width: int) -> list[Line]:
    """Lay out one section."""
    lines = _wrapped(section.title, width, bold=True)
    if section.rows:
        header, *rows = _table(section, width)
        lines += [(header, {"light": True}), *((row, {}) for row in rows)]
    for note in section.notes:
        lines += _wrapped(note, width, INDENT)
    return lines


def _table(section: Section, width: int) -> list[str]:
    rows = [[one_line(cell, 200) for cell in row] for row in (section.header, *section.rows)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    while sum(widths) + len(GAP) * len(widths) > width:  # Names give way to numbers.
        widest = max(section.names, key=widths.__getitem__)
        if widths[widest] <= NARROWEST_COLUMN:
            break
        widths[widest] -= 1
    is_name = [column in section.names for column in range(len(widths))]
    return [safe(INDENT + GAP.join(map(_cell, row, widths, is_name))).rstrip() for row in rows]


def _cell(text: str, width: int, is_name: bool) -> str:
    if len(text) > width:  # Ids tend to differ at their ends.
        tail = width // 3
        text = clip(text, width - tail) + text[-tail:]
    return text.ljust(width) if is_name else text.rjust(width)


def _wrapped(text: str, width: int, indent: str = "", **markup: bool) -> list[Line]:
    lines = textwrap.wrap(
        one_line(text, NOTE_LENGTH),
        max(width, 20),
        initial_indent=indent,
        subsequent_indent=indent + INDENT,
        break_on_hyphens=False,
    )
    return [(safe(line), markup) for line in lines]
