"""`codeexec render`, `merge`, `compare` and `table`: the commands on saved reports."""

import argparse
import os
import shutil
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from pytest_codeexec import reports
from pytest_codeexec.errors import InputError
from pytest_codeexec.metrics.gates import judge_gates, parse_ks, parse_metric, parse_threshold
from pytest_codeexec.metrics.merge import merge
from pytest_codeexec.metrics.run import Saved
from pytest_codeexec.metrics.summary import check_group_by, summarize
from pytest_codeexec.metrics.table import tabulate
from pytest_codeexec.metrics.words import counted, part_of
from pytest_codeexec.reports import markdown, table, terminal
from pytest_codeexec.reports.ranking import rank
from pytest_codeexec.reports.saved import load

TABLE_WIDTH = 10_000
"""A wide table is better scrolled than cut to names that look alike."""


def add_commands(commands: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    """Add the four commands with their options."""

    def command(name: str, run: object, about: str) -> argparse.ArgumentParser:
        parser = commands.add_parser(name, help=about, description=about)
        parser.add_argument(
            "reports", metavar="REPORT", type=Path, nargs=1 if run is _render else "+"
        )
        _repeat(parser, "--where", metavar="CONDITION", help="keep tasks, as in difficulty=hard")
        parser.set_defaults(run=run)
        return parser

    render = command("render", _render, "show a .jsonl report, or write it in other formats")
    join = command("merge", _merge, "join the .jsonl reports of several shards")
    compare = command("compare", _compare, "rank two or more .jsonl reports")
    tabled = command("table", _table, "set the models of .jsonl reports against their benchmarks")
    for parser in render, join, tabled:
        kinds = ", ".join(table.RENDERERS if parser is tabled else reports.RENDERERS)
        _repeat(parser, "-o", "--output", metavar="FILE", type=Path, help=f"write one of {kinds}")
        _repeat(parser, "--group-by", metavar="FIELD", help="also score by a task field")
    for parser in render, join:
        add = parser.add_argument
        add("--k", metavar="1,10", help="the k of pass@k (default: as saved)")
        _repeat(parser, "--fail-under", metavar="METRIC=VALUE", help="a gate, such as pass@1=0.4")
        add("--baseline", metavar="FILE", type=Path, help="a gate against an earlier .jsonl report")
        add("--partial", action="store_true", help="let a gate hold though tasks have no sample")
        add("-v", "--verbose", action="store_true", help="do not shorten tables")
    compare.add_argument("--metric", help="what to rank on (default: pass@1, or final_score)")
    compare.add_argument("--markdown", action="store_true", help="print the table as Markdown")
    tabled.add_argument("--metric", default="pass@1", help="what the cells hold (default: pass@1)")


def _repeat(parser: argparse.ArgumentParser, *flags: str, help: str, **more: Any) -> None:
    parser.add_argument(*flags, action="append", default=[], help=f"{help}; repeatable", **more)


def _render(options: argparse.Namespace) -> int:
    return _report(options, load(options.reports[0]))


def _merge(options: argparse.Namespace) -> int:
    shards = [load(path) for path in options.reports]
    merged = merge(shards)
    held, total = len(merged.results), merged.run.samples_total
    if repeats := sum(len(shard.results) for shard in shards) - held:
        print(f"{counted(repeats, 'sample')} in more than one report, counted once.\n")
    if held == total:
        return _report(options, merged)
    missing = f"a shard is missing: these hold {part_of(held, total, 'sample')}"
    return _report(options, merged, missing)


def _report(options: argparse.Namespace, saved: Saved, *problems: str) -> int:
    saved = saved.narrow(options.where)
    thresholds = [parse_threshold(text) for text in options.fail_under]
    reports.check_destinations(options.output, filter(None, [*options.reports, options.baseline]))
    baseline = load(options.baseline) if options.baseline else None
    check_group_by(options.group_by, saved.labels.values(), "--group-by")
    ks = saved.run.ks if options.k is None else parse_ks(options.k)
    run = replace(saved.run, ks=ks, group_by=tuple(options.group_by or saved.run.group_by))
    summary = summarize(run, saved.results)
    summary = judge_gates(summary, saved.results, thresholds, baseline, problems, options.partial)
    for path in options.output:
        reports.write(path, summary, saved.results)
    _show(terminal.summary_lines(summary, shutil.get_terminal_size().columns, options.verbose))
    return 1 if summary.gate and not summary.gate.holds else 0


def _compare(options: argparse.Namespace) -> int:
    paths = {path.stem: path for path in options.reports}
    if len(paths) < len(set(options.reports)):
        paths = {str(path): path for path in options.reports}
    if len(paths) < 2:
        raise InputError("compare needs two or more reports")
    metric = options.metric and parse_metric(options.metric)
    ranking = rank({name: load(path).narrow(options.where) for name, path in paths.items()}, metric)
    if options.markdown:
        _show([(markdown.section_text(ranking), {})])
    else:
        _show(terminal.section_lines(ranking, shutil.get_terminal_size().columns))
    return 0


def _table(options: argparse.Namespace) -> int:
    metric = parse_metric(options.metric)
    reports.check_destinations(options.output, options.reports, table.RENDERERS)
    runs = [load(path) for path in dict.fromkeys(options.reports)]
    labels = (each for saved in runs for each in saved.labels.values())
    check_group_by(options.group_by, labels, "--group-by")
    for condition in options.where:
        runs = _narrow_those_with_the_field(runs, condition)
    made = tabulate(runs, metric, options.group_by)
    for path in options.output:
        reports.write_whole(path, [table.RENDERERS[path.suffix.lower()](made).encode()])
    _show(terminal.section_lines(table.as_section(made), TABLE_WIDTH))
    return 0


def _narrow_those_with_the_field(runs: list[Saved], condition: str) -> list[Saved]:
    """Narrow only the runs that have the field: a window of dates is meant for those with dates."""
    from pytest_codeexec.formats import where

    field = where.parse([condition])[0].field
    have = [any(field in each for each in saved.labels.values()) for saved in runs]
    pairs = zip(runs, have, strict=True)
    return [saved.narrow([condition]) if has or not any(have) else saved for saved, has in pairs]


def _show(lines: Iterable[terminal.Line]) -> None:
    text = "\n".join(text for text, _ in lines)
    try:
        encoding = sys.stdout.encoding
        print(text.encode(encoding, "backslashreplace").decode(encoding), flush=True)
    except BrokenPipeError:  # As after `| head`. The exit status is still the gate's.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
