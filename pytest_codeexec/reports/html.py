"""The report as one page that needs no network. Its template, style and script are in page/."""

import base64
import hashlib
import zlib
from collections.abc import Iterator, Sequence
from functools import cache
from math import log
from pathlib import Path
from typing import Any

import jinja2
import msgspec

from pytest_codeexec.metrics.figures import Tasks, figure
from pytest_codeexec.metrics.losses import cause_of
from pytest_codeexec.metrics.run import Run, Saved
from pytest_codeexec.metrics.summary import Summary
from pytest_codeexec.model import Result
from pytest_codeexec.reports import sections
from pytest_codeexec.reports.failure import excerpt
from pytest_codeexec.reports.text import cut, visible

PAGE = Path(__file__).with_name("page")
SCRIPTS = "pane.js", "samples.js"
FAULT = "harness_fault"
FINDINGS, CHANGES = 50, 2000
"""The most rows of a table. The grid's filter shows all the tasks that changed."""
TEXT_LENGTH = 100_000
EXCERPT_LINES, EXCERPT_WIDTH = 400, 1000
"""How much is shown of code that is longer than TEXT_LENGTH."""
CURVE_STEPS = 24
FACTS = (
    *("reason", "line", "duration_s", "extraction", "sealed"),
    *("tests_passed", "tests_total", "test_results", "passed_base"),
    *("syntax_score", "model_score", "final_score"),
)
TEXTS = "detail", "output", "reasoning", "model"


def as_html(summary: Summary, results: Sequence[Result]) -> Iterator[bytes]:
    """Yield the `.html` report."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(PAGE),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["shown"] = lambda text: visible(cut(text, 1000))
    environment.filters["searchable"] = _searchable
    script = "".join((PAGE / name).read_text(encoding="utf-8") for name in SCRIPTS)
    tasks = Saved(summary.run, results).tasks
    faults = {FAULT: summary.harness_faults} if summary.harness_faults else {}
    page = environment.get_template("report.html").render(
        summary=summary,
        sections=sections,
        against_baseline=sections.against_baseline(summary, CHANGES),
        findings=sections.findings(summary, FINDINGS),
        counts=summary.exit_codes | faults,
        curve=[] if summary.flaws else _curve(tasks.values()),
        data=_data(summary, tasks),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    yield page.encode()


def _searchable(name: str) -> str:
    """The name on one line, as a search box can hold it."""
    return visible(name).replace("\n", "\\n")


def _curve(tasks: Tasks) -> list[dict[str, Any]]:
    """The points of pass@k up to the fewest samples of any task, with `x` from 0 to 1 by log k."""
    last = min(map(len, tasks))
    if last < 2:
        return []
    # A round number close to the end would print over the end's label.
    round_ks = (digit * 10**power for power in range(7) for digit in (1, 2, 5))
    ticks = {last, *(k for k in round_ks if log(k, last) < 0.92)}
    steps = {round(last ** (step / CURVE_STEPS)) for step in range(CURVE_STEPS)}
    return [
        {"k": k, "x": log(k, last), "figure": figure(tasks, f"pass@{k}"), "is_tick": k in ticks}
        for k in sorted(ticks | steps)
    ]


def _data(summary: Summary, tasks: dict[str, list[Result]]) -> dict[str, Any]:
    """What the grid needs at once. The rest is packed by task and opened on a click."""
    kinds: dict[tuple[str, str], int] = {}

    def kind(result: Result) -> int:
        outcome = result.exit_code or FAULT, cause_of(summary.run, result)
        return kinds.setdefault(outcome, len(kinds))

    changes = _changes(summary)
    rows = [
        {
            "id": _searchable(task_id),
            "words": visible(" ".join([*found[0].labels.values(), found[0].format or ""])),
            "changes": changes.get(task_id, {}),
            "numbers": [result.sample for result in found],
            "kinds": list(map(kind, found)),
            "packed": _pack(summary.run, found),
        }
        for task_id, found in tasks.items()
    ]
    return {"kinds": list(kinds), "tasks": rows}


def _changes(summary: Summary) -> dict[str, dict[str, str]]:
    """By task id, such as `{"worse": "pass@1 0.900 to 0.700"}`."""
    found: dict[str, dict[str, str]] = {}
    for comparison in summary.gate.comparisons if summary.gate else ():
        metric = comparison.metric
        for way, changes in ("worse", comparison.worse), ("better", comparison.better):
            for change in changes:
                before, after = (sections.number(v, metric) for v in (change.before, change.after))
                found.setdefault(change.task_id, {})[way] = f"{metric} {before} to {after}"
    return found


def _pack(run: Run, results: Sequence[Result]) -> str:
    shown = cache(lambda text: visible(cut(text, TEXT_LENGTH)))  # A task's samples share much.
    first = results[0]
    task = {
        "prompt": shown(first.prompt),
        "criteria": shown(first.criteria),
        "labels": [shown(f"{name}: {value}") for name, value in first.labels.items()],
        "broken": shown(run.broken.get(first.task_id, "")),
        "samples": [
            {name: getattr(result, name) for name in FACTS}
            | {name: shown(getattr(result, name)) for name in TEXTS}
            | {"reply": None if result.text == result.code != "" else shown(result.text)}
            | _code(result)
            for result in results
        ],
    }
    return base64.b64encode(zlib.compress(msgspec.json.encode(task), 3)).decode()


def _code(result: Result) -> dict[str, Any]:
    most = width = TEXT_LENGTH
    if len(result.code) > TEXT_LENGTH:
        most, width = EXCERPT_LINES, EXCERPT_WIDTH
    above, lines, below = excerpt(result.code, result.line, most, width)
    return {"code": visible("\n".join(lines)), "above": above, "below": below}
