"""The table of models by benchmarks, in the kind of file that a suffix names."""

import csv
import io
import re
from collections.abc import Callable

import msgspec

from pytest_codeexec.metrics.table import Cell, Table
from pytest_codeexec.reports import markdown
from pytest_codeexec.reports.sections import Section, label, number, span
from pytest_codeexec.reports.text import one_line

TEXT_LENGTH = 1000
_TEX_ESCAPES = str.maketrans(
    {character: "\\" + character for character in "#$%&_{}"}
    # After the `\\` that ends a row, a bare `[` or `*` would be read as its argument.
    | {character: "{" + character + "}" for character in "[*"}
    | {
        "\\": r"\textbackslash{}",
        "^": r"\textasciicircum{}",
        "~": r"\textasciitilde{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
    }
)


def as_section(table: Table) -> Section:
    """Put the table into words."""
    rows = [
        [model, *(_cell_text(cells.get(model), table.metric) for cells in table.columns.values())]
        for model in table.models
    ]
    title = f"{label(table.metric)}, with its 95% interval"
    return Section(title, ["model", *table.columns], rows, table.notes)


def _cell_text(cell: Cell | None, metric: str) -> str:
    if cell is None:
        return ""
    text = number(cell.figure.value, metric)
    if cell.figure.interval:
        text += f" ({span(cell.figure, metric, '-')})"
    return text if cell.comparable else f"! {text}"


def _as_tex(table: Table) -> str:
    """A `tabular` that needs no package, with the notes as paragraphs below it."""
    section = as_section(table)
    header, *rows = (" & ".join(map(_tex, row)) + r" \\" for row in (section.header, *section.rows))
    lines = [r"\begin{tabular}{l" + "r" * len(table.columns) + "}"]
    lines += [r"\hline", header, r"\hline", *rows, r"\hline", r"\end{tabular}"]
    lines += [rf"\par{{\footnotesize {_tex(n)}}}" for n in (section.title + ".", *section.notes)]
    return "\n".join(lines) + "\n"


def _tex(text: str) -> str:
    return one_line(text, TEXT_LENGTH).translate(_TEX_ESCAPES).replace("--", "-{}-{}")


def _as_csv(table: Table) -> str:
    """Four columns for each of the table's, so that every figure is a bare number."""
    file = io.StringIO()
    writer = csv.writer(file)
    parts = "", " low", " high", " comparable"
    writer.writerow(["model", *(_csv(name) + part for name in table.columns for part in parts)])
    for model in table.models:
        row: list[object] = [_csv(model)]
        for cells in table.columns.values():
            cell = cells.get(model)
            if cell is None or cell.figure.value is None:
                row += [""] * len(parts)
            else:
                low, high = cell.figure.interval or ("", "")
                row += [cell.figure.value, low, high, str(cell.comparable).lower()]
        writer.writerow(row)
    return file.getvalue()


def _csv(text: str) -> str:
    """Put a quote before what a spreadsheet would run as a formula. Some split cells at `;`."""
    return re.sub(r"""(^|;)(?=[ "]*[=+@-])""", r"\1'", one_line(text, TEXT_LENGTH))


RENDERERS: dict[str, Callable[[Table], str]] = {
    ".csv": _as_csv,
    ".md": lambda table: markdown.section_text(as_section(table)) + "\n",
    ".tex": _as_tex,
    ".json": lambda table: msgspec.json.format(msgspec.json.encode(table)).decode() + "\n",
}
