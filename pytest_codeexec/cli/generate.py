"""The commands `generate` and `draft-tasks`."""

from __future__ import annotations

import argparse
import math
import shlex
import sys
import time
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, get_args

from pytest_codeexec.errors import HarnessFault, InputError
from pytest_codeexec.model import Format

if TYPE_CHECKING:
    from pytest_codeexec.generation.samples import Progress

TIMEOUT_S = 600.0
SECONDS_BETWEEN_LOG_LINES = 10


def add_commands(subparsers: argparse._SubParsersAction[argparse.ArgumentParser]) -> None:
    """Add both commands and their options."""
    about = "ask a model for samples of each task; run it again to resume"
    parser = subparsers.add_parser("generate", help=about, description=about)
    parser.set_defaults(run=run_generate)
    add = parser.add_argument
    add("tasks", metavar="TASKS", help="a tasks file, or humaneval, humaneval+ or mbpp+")
    _add_model_options(parser, output="samples.jsonl")
    add("-n", type=_count, default=1, help="samples of each task (default: 1)")
    add("--template", type=Path, metavar="FILE", help="a Jinja template for the prompt")
    add("--temperature", type=_temperature, metavar="T", help="(default: the server's)")
    add("--no-prefill", action="store_true", help="do not open a code fence for the model")
    add("--concurrency", type=_count, default=8, metavar="N", help="requests at once (default: 8)")

    about = "have a model write format-graded tasks on a topic"
    parser = subparsers.add_parser("draft-tasks", help=about, description=about)
    parser.set_defaults(run=run_draft_tasks)
    add = parser.add_argument
    add("topic", metavar="TOPIC", help="what the tasks are about")
    _add_model_options(parser, output="tasks.jsonl")
    add("-n", type=_count, default=10, help="how many tasks (default: 10)")
    add(
        "--format",
        action="append",
        type=str.lower,
        choices=get_args(Format),
        help="a format to draft tasks in; repeatable (default: all)",
    )


def _add_model_options(parser: argparse.ArgumentParser, output: str) -> None:
    add = parser.add_argument
    add("--model", required=True, metavar="PROVIDER:MODEL", help="openai:MODEL or anthropic:MODEL")
    add(
        "-o",
        "--output",
        type=Path,
        default=output,
        metavar="FILE",
        help=f"the .jsonl file to write (default: {output})",
    )
    add(
        "--max-tokens",
        type=_count,
        default=4096,
        metavar="N",
        help="a reply's limit (default: 4096)",
    )


def run_generate(args: argparse.Namespace) -> int:
    """Write the samples that the output lacks, and say how it went."""
    from pytest_codeexec.chat import Chat
    from pytest_codeexec.extensions import Extensions
    from pytest_codeexec.formats import read_tasks
    from pytest_codeexec.generation.prompts import PromptTemplate
    from pytest_codeexec.generation.samples import Sampling, generate

    tasks = read_tasks(args.tasks, Extensions().hook)
    sampling = Sampling(
        template=PromptTemplate(args.template),
        n=args.n,
        max_tokens=args.max_tokens,
        temperature=args.temperature,
        prefill=not args.no_prefill,
        concurrency=args.concurrency,
    )
    with closing(Chat(args.model, TIMEOUT_S)) as chat, closing(_ProgressLine()) as line:
        progress = generate(chat, tasks, sampling, args.output, line.show)
    print(f"{args.output}: {progress.written} new samples, {progress.kept} already there")
    if progress.cut_off:
        print(f"{progress.cut_off} of the new samples were cut off at the token limit")
    if progress.refused:
        print(f"{progress.refused} of the new samples are refusals, which count as no code")
    if progress.faults:
        raise HarnessFault(
            f"no answer for {progress.faults.total()} of the samples; the same command asks again."
            f" The first cause: {next(iter(progress.faults))}"
        )
    grade = ["pytest", f"--codeexec={args.output}", f"--codeexec-tasks={args.tasks}"]
    print(f"Grade them with: {shlex.join(grade)}")
    return 0


def run_draft_tasks(args: argparse.Namespace) -> int:
    """Write a new file of drafted tasks."""
    from pytest_codeexec.chat import Chat
    from pytest_codeexec.generation.drafts import draft_tasks

    if not args.topic.strip():
        raise InputError("the topic is empty")
    formats = args.format or get_args(Format)
    with closing(Chat(args.model, TIMEOUT_S)) as chat:
        count = draft_tasks(chat, args.topic, args.n, formats, args.max_tokens, args.output)
    print(f"{args.output}: {count} of {args.n} tasks drafted. Read them before you rely on them.")
    return 0


class _ProgressLine:
    """Shows progress: in place on a terminal, and now and then in a log."""

    def __init__(self) -> None:
        self._in_place = sys.stderr.isatty()
        self._next_at = 0.0

    def show(self, progress: Progress) -> None:
        have, failed = progress.kept + progress.written, progress.faults.total()
        text = f"{have}/{progress.wanted} samples, {progress.cut_off} cut off, {failed} failed"
        if self._in_place:
            print(f"\r{text}", end="", file=sys.stderr, flush=True)
        elif have + failed == progress.wanted or time.monotonic() >= self._next_at:
            self._next_at = time.monotonic() + SECONDS_BETWEEN_LOG_LINES
            print(text, file=sys.stderr)

    def close(self) -> None:
        if self._in_place:
            print(file=sys.stderr)


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 1")
    return int(text)


def _temperature(text: str) -> float:
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not 0 <= value < math.inf:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number from 0")
    return value
