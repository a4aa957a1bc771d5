import pytest
from made_up import HOSTILE, hostile_summary, judged, result, summary_of
from markdown_it import MarkdownIt
from msgspec.structs import replace

from pytest_codeexec.reports.markdown import as_markdown, section_text
from pytest_codeexec.reports.sections import Section
from pytest_codeexec.reports.text import one_line

PARSER = MarkdownIt().enable(["table", "strikethrough"])


def markdown(summary, rows):
    return b"".join(as_markdown(summary, rows)).decode()


def spans(text):
    return [span for token in PARSER.parse(text) for span in token.children or () if span.content]


def test_hostile_text_stands_only_in_code_spans():
    found = spans(markdown(*hostile_summary()))
    assert {span.type for span in found} == {"text", "code_inline"}
    assert {span.type for span in found if "example" in span.content} == {"code_inline"}
    assert sum(span.content == one_line(HOSTILE, 500) for span in found) >= 6


@pytest.mark.parametrize(
    "text",
    [
        *("`", "a|b", "a\\|b", "a\\", "_a_", "~~a~~", "&amp;", "<b>", "- a", "1. a", "1)", "> a"),
        *("===", "#1", "@name", "pass@1x.com", "www.a.b", "a://b", ":smile:", "$a$"),
    ],
)
def test_text_reads_back_as_it_was(text):
    found = spans(section_text(Section(text, [text], [[text]], [text])))
    assert [span.content for span in found] == [text] * 4


def test_the_judges_lowest_scores_come_with_its_reasoning():
    rows = [replace(row, reasoning=f"worth {row.model_score}") for row in judged(range(10, -1, -1))]
    text = markdown(summary_of(rows), rows)
    assert "| 0 | worth 0 |" in text
    assert "worth 10" not in text


def test_it_fits_a_job_summary_whatever_the_run():
    rows = [result("f", f"{task}" + "\U0001f600" * 600) for task in range(1000)]
    text = markdown(summary_of(rows, broken={row.task_id: "why" for row in rows}), rows)
    assert len(text.encode()) < 2**20
    assert "| pass@1 | 0.000 |" in text
    assert text.count("<details>") == text.count("</details>")
