"""Where the points went, and the option that may be the cause."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable

from msgspec import Struct

from pytest_codeexec.metrics.figures import Tasks
from pytest_codeexec.metrics.run import Run
from pytest_codeexec.metrics.words import counted
from pytest_codeexec.model import Reason, Result

CAUSES: dict[Reason, str] = {
    "wrong_value": "wrong answers",
    "exception": "exceptions in tests",
    "shortcut": "shortcuts past the tests",
    "skipped": "skipped tests",
    "no_code": "no code",
    "cut_off": "cut-off replies",
    "invalid_syntax": "invalid syntax",
    "time_limit": "time limit",
    "never_ends": "endless loops",
    "load_error": "errors while loading",
    "missing_module": "missing modules",
    "denied_import": "denylist hits",
    "early_exit": "early exits",
    "crash": "crashes",
    "memory": "memory limit",
    "output_overflow": "output limit",
    "process_limit": "process limit",
    "disk_limit": "disk limit",
    "no_tests": "tasks without tests",
}
# What to say when this share of the failed samples share a reason that a setting can cause.
SUSPECT_SHARE = 0.1
ADVICE: dict[Reason, str] = {
    "missing_module": "{samples} lacked a module: --codeexec-python picks the environment.",
    "denied_import": "{samples} hit the denylist: see --codeexec-allow-import {modules}",
    "time_limit": "{samples} ran out of time: --codeexec-timeout sets the limit.",
    "memory": "{samples} ran out of memory: --codeexec-memory sets the limit.",
    "cut_off": "{samples} stopped short: generate with a higher token limit.",
    "invalid_syntax": "{samples} kept a Markdown fence: see --codeexec-extract auto",
}
# A sample chooses the name, and the advice is there to be pasted into a shell.
_MODULE = re.compile(r"[^']*'([\w.]{1,60})'", re.ASCII)


class Loss(Struct, frozen=True):
    """The samples that failed for one cause."""

    cause: str
    samples: int
    points: float
    """How much of pass@1 these samples cost."""
    modules: dict[str, int]
    """How many samples each missing or denied module stopped, commonest first."""


class Shift(Struct, frozen=True):
    """How much of pass@1 a cause cost in the baseline, and how much it costs now."""

    cause: str
    before: float
    after: float


def cause_of(run: Run, result: Result) -> str:
    """Say why the sample lost its point. Empty if it passed or was not graded."""
    if result.passed or result.exit_code is None:
        return ""
    if result.task_id in run.broken:
        return "broken tasks"
    return CAUSES.get(result.reason, result.reason)


def find_losses(run: Run, tasks: Tasks) -> list[Loss]:
    """Split the lost pass@1 by cause, the costliest first. `tasks` holds no harness faults."""
    failed: dict[str, list[Result]] = defaultdict(list)
    points: dict[str, float] = defaultdict(float)
    for results in tasks:
        weight = 1 / len(results) / len(tasks)
        for result in results:
            if not result.passed:
                cause = cause_of(run, result)
                failed[cause].append(result)
                points[cause] += weight
    losses = [Loss(c, len(each), points[c], _modules(each)) for c, each in failed.items()]
    return sorted(losses, key=lambda loss: (-round(loss.points, 9), loss.cause))


def find_shifts(before: Iterable[Loss], after: Iterable[Loss]) -> list[Shift]:
    """Pair two runs' losses by cause. The cause that grew most comes first."""
    old = {loss.cause: loss.points for loss in before}
    new = {loss.cause: loss.points for loss in after}
    shifts = [Shift(cause, old.get(cause, 0.0), new.get(cause, 0.0)) for cause in old | new]
    return sorted(shifts, key=lambda shift: (round(shift.before - shift.after, 9), shift.cause))


def advise(run: Run, tasks: Tasks) -> str:
    """Name the setting that may explain many failures, or return nothing."""
    failed = [result for results in tasks for result in results if not result.passed]
    suspects: dict[Reason, list[Result]] = defaultdict(list)
    for result in failed:
        if result.reason in ADVICE and (result.reason != "invalid_syntax" or _fenced(run, result)):
            suspects[result.reason].append(result)
    hit = max(suspects.values(), key=len, default=[])
    if not hit or len(hit) < SUSPECT_SHARE * len(failed):
        return ""
    modules = ",".join(list(_modules(hit))[:3]) or "NAMES"
    return ADVICE[hit[0].reason].format(samples=counted(len(hit), "sample"), modules=modules)


def _fenced(run: Run, result: Result) -> bool:
    """Whether the text was graded as given, though it holds a fence."""
    automatic = run.settings.extract == "auto" or not (run.settings.extract or result.format)
    return not automatic and result.extraction == "none" and "```" in result.text


def _modules(results: Iterable[Result]) -> dict[str, int]:
    details = (r.detail for r in results if r.reason in ("missing_module", "denied_import"))
    return dict(Counter(match[1] for match in map(_MODULE.match, details) if match).most_common())
