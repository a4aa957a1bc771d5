"""The summary as GitHub-flavoured Markdown, for a job summary or a comment."""

import heapq
import re
from collections.abc import Iterator, Sequence

from pytest_codeexec.metrics.summary import Summary
from pytest_codeexec.model import Result
from pytest_codeexec.reports import sections
from pytest_codeexec.reports.sections import Section
from pytest_codeexec.reports.text import one_line

# GitHub drops a step's summary above 1 MiB. Half is left for whatever else the step writes.
MAX_BYTES = 2**19
ROWS, TASKS, JUDGEMENTS = 20, 500, 10

# Text that no renderer reads as markup, a link or a mention. All else goes into a code span:
# backslashes would not stop GitHub from linking an address or notifying an @name.
_PLAIN = re.compile(
    r"""(?![-+](?!\d)|\d+[.)](?:\ |$))
    (?: pass@(?=\d+(?![\w.-]))
    | [a-z0-9,;!()%/+='"\ -] | (?<=[a-z0-9])_(?=[a-z0-9])
    | \.(?![a-z]) | :(?=\ ) | (?<=\ )<(?=\ ) | (?<=[\ -])>
    )*""",
    re.VERBOSE | re.IGNORECASE | re.ASCII,
)


def as_markdown(summary: Summary, results: Sequence[Result]) -> Iterator[bytes]:
    """Yield the `.md` report, as far as it fits."""
    room = MAX_BYTES
    for block in _blocks(summary, results):
        data = f"{block}\n\n".encode()
        room -= len(data)
        if room < 0:
            yield b"The rest does not fit here: see the .html or .json report.\n"
            return
        yield data


def section_text(section: Section) -> str:
    """Lay out one section."""
    return f"### {_text(section.title)}\n\n{_body(section)}"


def _blocks(summary: Summary, results: Sequence[Result]) -> Iterator[str]:
    yield f"## Results for {_text(summary.run.name)}"
    if summary.gate:
        yield f"**{_text(sections.verdict(summary), 1000)}**"
    yield f"{_text(sections.scope(summary))}: {sections.counts(summary)}."
    yield _body(sections.scores(summary))
    yield from map(_text, sections.terms(summary))
    yield from map(section_text, sections.against_baseline(summary, ROWS))
    yield from map(section_text, sections.findings(summary, ROWS))
    run = sections.provenance(summary.run)
    for folded in _lowest(results), run, sections.tasks(summary, TASKS):
        if folded.rows:
            yield f"<details><summary>{folded.title}</summary>\n\n{_body(folded)}\n\n</details>"


def _lowest(results: Sequence[Result]) -> Section:
    explained = (result for result in results if result.reasoning)
    lowest = heapq.nsmallest(JUDGEMENTS, explained, key=lambda result: result.model_score or 0)
    rows = [[f"{r.task_id}[{r.sample}]", f"{r.model_score or 0:g}", r.reasoning] for r in lowest]
    header = ["sample", "score", "reasoning"]
    return Section("The judge's lowest scores", header, rows, names=(0, 2))


def _body(section: Section) -> str:
    parts = [_text(note) for note in section.notes]
    if section.rows:
        columns = range(len(section.header))
        rule = "|" + "".join("---|" if column in section.names else "---:|" for column in columns)
        parts.insert(0, "\n".join([_row(section.header), rule, *map(_row, section.rows)]))
    return "\n\n".join(parts)


def _row(cells: Sequence[str]) -> str:
    return "| " + " | ".join(_text(cell).replace("|", r"\|") for cell in cells) + " |"


def _text(text: str, limit: int = 500) -> str:
    text = one_line(text, limit)
    if _PLAIN.fullmatch(text):
        return text
    ticks = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{ticks} {text} {ticks}" if "`" in text else f"`{text}`"
