"""The comparisons. Each yields its lines as soon as they are measured."""

import json
import subprocess
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import peers
import programs
from bench import HERE, Bench

CODEGEN = "samples/codegen16b.jsonl.gz"
HUMANEVAL = "tasks/HumanEval.jsonl.gz"
LIVECODEBENCH = "LiveCodeBench's grader"
GENERATIONS = 4
REASONING_BYTES = 37_000


def compared(work: str, peer: str, ours: tuple[float, list[dict]], theirs: peers.Race) -> str:
    """The times and their ratio, then each sample on which the verdicts differ."""
    (our_s, rows), (their_s, passes) = ours, theirs
    lines = [f"{work:<44}{our_s:>7.2f} s{their_s:>8.2f} s{their_s / our_s:>6.1f} x  {peer}"]
    for number, (row, passed) in enumerate(zip(rows, passes, strict=True)):
        as_given = row.get("passed_as_given")  # The peers extract nothing.
        if (row["passed"] if as_given is None else as_given) != passed:
            name = row.get("task_id", f"sample {number}")
            who = "the peer passes" if passed else "we pass"
            lines.append(f"    only {who} {name} {row.get('detail', '')!r:.80}")
    if len(lines) > 6:
        lines[6:] = [f"    and {len(lines) - 6} more"]
    return "\n".join(lines)


def race(
    bench: Bench,
    work: str,
    rows: list[dict],
    peer: Callable[[Bench, Path], peers.Race] = peers.livecodebench,
    scoring: str = "fraction",
    runs: int = 1,
) -> str:
    """Race on samples that hold their own tests. Of several runs, each side's middle one counts."""
    samples = bench.write("samples.jsonl", rows[: bench.limit])
    pairs = [(bench.ours(samples, scoring), peer(bench, samples)) for _ in range(runs)]
    ours, theirs = (
        sorted(side, key=lambda run: run[0])[runs // 2] for side in zip(*pairs, strict=True)
    )
    name = LIVECODEBENCH if peer is peers.livecodebench else "a bare process for each run"
    return compared(work, name, ours, theirs)


def with_their_tasks(bench: Bench, samples: list[dict], tasks_file: str) -> tuple[Path, Path]:
    """Write the samples and just their tasks, since the peers refuse a task without samples."""
    samples = samples[: bench.limit]
    sampled = {sample["task_id"] for sample in samples}
    tasks = [task for task in bench.rows(tasks_file) if task["task_id"] in sampled]
    return bench.write("samples.jsonl", samples), bench.write("tasks.jsonl", tasks)


def codegen(bench: Bench) -> Iterator[str]:
    samples, tasks = with_their_tasks(bench, bench.rows(CODEGEN), HUMANEVAL)
    theirs = peers.human_eval(bench, samples, tasks)
    yield compared("CodeGen's samples on HumanEval", "human-eval", bench.plugin(samples), theirs)


def plus(bench: Bench) -> Iterator[str]:
    seen: Counter[str] = Counter()
    chosen = []
    for sample in bench.rows(CODEGEN):
        seen[sample["task_id"]] += 1
        if seen[sample["task_id"]] <= 10:
            chosen.append(sample)
    samples, tasks = with_their_tasks(bench, chosen, "tasks/HumanEvalPlus.jsonl.gz")
    # After this both sides have the expected values, and no verdict.
    wrong = {row["task_id"]: {**row, "completion": "    return"} for row in chosen[: bench.limit]}
    warm_up = bench.write("warm.jsonl", list(wrong.values()))
    project, binary = bench.new_project(), "--codeexec-scoring=binary"
    peers.evalplus(bench, warm_up, tasks)
    bench.pytest(project, warm_up, binary)

    theirs = peers.evalplus(bench, samples, tasks)
    ours = bench.plugin(samples, binary, project=project)
    yield compared("HumanEval+, 10 samples a task, binary", "EvalPlus", ours, theirs)


def contest(bench: Bench, tests: int) -> Iterator[str]:
    rows = bench.rows(f"samples/contest-{tests}.jsonl.gz")
    yield race(bench, f"Contest programs, {tests} tests each", rows, runs=3 if tests < 100 else 1)


def apps(bench: Bench) -> Iterator[str]:
    tests = {
        str(row["problem_id"]): row["input_output"] for row in bench.rows("tasks/apps.jsonl.gz")
    }
    rows = []
    for sample in bench.rows("samples/apps-solutions.jsonl.gz"):
        cases = json.loads(tests[str(sample["task_id"])])
        if cases.get("fn_name"):  # The peer reads the arguments of calls in another way.
            continue
        for side in ("inputs", "outputs"):  # The peer takes no list of lines.
            cases[side] = [
                "\n".join(each) if isinstance(each, list) else each for each in cases[side]
            ]
        rows.append({**sample, "input_output": json.dumps(cases)})
    yield race(bench, "APPS stdin solutions", rows)


def wrong(bench: Bench) -> Iterator[str]:
    """The peer stops at the first failed test, as `binary` does."""
    mistakes = ["{}", "print('debug')\n{}", "{}\nprint(0)", "input()\n{}", "{}\nraise ValueError"]
    rows = bench.rows("samples/contest-100.jsonl.gz")
    for number, row in enumerate(rows):
        row["solution"] = mistakes[number % len(mistakes)].format(row["solution"])
    for scoring in ("binary", "fraction"):
        yield race(bench, f"4 in 5 wrong, 100 tests each, {scoring}", rows, scoring=scoring)


def big_inputs(bench: Bench) -> Iterator[str]:
    yield race(bench, "Inputs of 1 MB, 10 tests each", programs.megabyte_inputs(bench.limit or 24))


def long_outputs(bench: Bench) -> Iterator[str]:
    yield race(bench, "Outputs of 1 MB, 10 tests each", programs.long_outputs(bench.limit or 24))


def other_language(bench: Bench, language: str, name: str, count: int) -> Iterator[str]:
    rows = programs.running_totals(language, bench.limit or count, tests=50)
    yield race(bench, f"{name} stdin programs, 50 tests each", rows, peers.process_for_each)


def pytest_files(bench: Bench) -> Iterator[str]:
    rows = []
    for task in bench.rows(HUMANEVAL)[50:130]:
        name = task["entry_point"]
        test = f"from solution import *\n{task['test']}\n\ndef test_it():\n    check({name})\n"
        solution = task["prompt"] + task["canonical_solution"]
        rows.append({"task_id": task["task_id"], "test": test, "solution": solution})
    yield race(bench, "pytest files", rows, peers.process_for_each)


def caller(bench: Bench) -> Iterator[str]:
    """The calling process's share of all processor time, which bounds the cores that it feeds."""
    texts = (row["completion"] for row in bench.rows("samples/can-ai-code-reasoning.jsonl.gz"))
    thoughts = [text.partition("</think>")[0].replace("<think>", "") for text in texts]
    reasoning = "".join(thoughts)
    tasks = bench.rows("samples/contest-15.jsonl.gz")[: bench.limit]
    for length, size in (("short", 0), ("37 KB", REASONING_BYTES)):
        rows = []
        for number in range(len(tasks) * GENERATIONS):
            task = tasks[number // GENERATIONS]
            reply = f"Here it is:\n```python\n{task['solution']}\nattempt = {number}\n```\n"
            if size:
                reply = f"<think>{reasoning[number * 1000 :][:size]}</think>\n{reply}"
            rows.append({**task, "solution": reply})
        samples = bench.write("samples.jsonl", rows)
        for front in ("CodeReward", "compute_score"):
            _, found = bench.library(front, samples, "binary")
            share, each_ms = (
                found["caller_s"] / found["machine_s"],
                1000 * found["caller_s"] / len(rows),
            )
            passes = f"{sum(found['scores']):.0f} of {len(rows)} pass"
            work = f"The caller's share, {front}, {length}"
            yield f"{work:<44}{share:>9.1%}  {each_ms:.2f} ms a reply, {passes}"


def multipl_e(bench: Bench) -> Iterator[str]:
    """A tenth of the tasks in each language. multipl_e.py alone takes them all."""
    every = 160 // bench.limit if bench.limit else 10
    argv = [sys.executable, HERE / "multipl_e.py", f"--every={max(every, 1)}"]
    yield subprocess.run(argv, stdout=subprocess.PIPE, text=True, check=True).stdout.rstrip()


ALL: dict[str, Callable[[Bench], Iterator[str]]] = {
    "contest-15": partial(contest, tests=15),
    "contest-100": partial(contest, tests=100),
    "caller": caller,
    "apps": apps,
    "wrong": wrong,
    "big-inputs": big_inputs,
    "long-outputs": long_outputs,
    "pytest-files": pytest_files,
    "javascript": partial(other_language, language="javascript", name="JavaScript", count=12),
    "cpp": partial(other_language, language="cpp", name="C++", count=48),
    "plus": plus,
    "codegen": codegen,
    "multipl-e": multipl_e,
}
