"""Code that runs beside a sample and reports on it, and the recipes that put it there."""

from __future__ import annotations

import json
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from pytest_codeexec.judging import records
from pytest_codeexec.model import Calls

if TYPE_CHECKING:
    from pytest_codeexec.sandbox import Job, Outcome

FOLDER = Path(__file__).parent


def record(key: str, *fields: object) -> bytes:
    """Return a record as a program would have written it to the channel."""
    return records.line(key, json.dumps(fields).encode())


def with_record(outcome: Outcome, key: str, *fields: object) -> Outcome:
    """Return the outcome with one more record on its channel."""
    return outcome._replace(channel=outcome.channel + record(key, *fields))


def batch(job: Job, inputs: Sequence[str], needs_new_processes: bool) -> Job:
    """Return the job of a stdin program, made to report `printed` for each of many inputs.

    The file `batch` has a line with 1 if each input needs a new process, or else 0. Then it has
    each input, as its length in decimal, a newline and the bytes.
    """
    fields = [b"%d\n%s" % (len(given), given) for given in map(str.encode, inputs)]
    content = b"%d\n%s" % (needs_new_processes, b"".join(fields))
    return job._replace(files=(*job.files, ("batch", content)))


def arguments(calls: Calls) -> list[str]:
    """Return what stands between the parentheses of each call."""
    if calls.notation == "json":
        return [text.strip()[1:-1] for text in calls.inputs]
    return [text.strip() for text in calls.inputs]
