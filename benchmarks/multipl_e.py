"""Races us against MultiPL-E's commands, two samples at a time, on its shared chat replies.

    CODEEXEC_DATA=DIR python benchmarks/multipl_e.py [--every N] [LANGUAGE...]

We are timed from the raw replies to the results, with isolation on, and our sandbox's start and
the self-test count. The commands get the programs that we extracted, for free, and run with no
sandbox but an empty network. Samples that run out of time or have broken tests are left out,
and we are timed again.

The peer is timed in two ways. "Bare" waits for each command to end. "Polled" is what MultiPL-E's
harness does in most languages: its `safe_subprocess.run` looks every 0.1 s. That run is left out
where the harness does not poll, and where a sample takes over a second, so that it changes little.
The last column counts the verdicts that differ, and --differences names them.
"""

import argparse
import gzip
import json
import os
import re
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import pytest_codeexec

WORKERS = 2
POLL_S = 0.1
LIMIT_S = 600  # Only against a hang: these samples are known to end.


class Peer(NamedTuple):
    """How MultiPL-E runs a program of one language."""

    file: str
    commands: list[str]
    polls: bool = True
    failure: str = ""
    """Text on stderr that fails a sample, whatever its exit status."""
    every: int = 1
    """Which samples are taken by default, so that the whole race takes about seven minutes."""


JARS = "/usr/share/java/javatuples.jar"
# Debian has mcs in place of csc, and ldc2 -run in place of rdmd.
PEERS = {
    "java": Peer(
        "Problem.java",
        [f"javac -encoding UTF8 -cp {JARS} Problem.java", f"java -ea -cp .:{JARS} Problem"],
        every=2,
    ),
    "ts": Peer("main.ts", ["tsc --target esnext main.ts", "node main.js"], every=3),
    "go": Peer("main_test.go", ["go test main_test.go"], polls=False),
    "rs": Peer("main.rs", ["rustc main.rs", "./main"], polls=False),
    "cs": Peer(
        "main.cs",
        ["mcs -d:DEBUG -r:System.Numerics.dll main.cs", "mono main.exe"],
        polls=False,
        failure="Fail",
    ),
    "cpp": Peer("main.cpp", ["g++ -std=c++17 main.cpp", "./a.out"], every=3),
    "js": Peer("main.js", ["node main.js"], polls=False),
    "php": Peer("main.php", ["php main.php"]),
    "rb": Peer("main.rb", ["ruby main.rb"], polls=False),
    "sh": Peer("main.sh", ["bash main.sh"]),
    "lua": Peer("main.lua", ["lua main.lua"]),
    "pl": Peer("main.pl", ["perl main.pl"]),
    "r": Peer("main.r", ["Rscript main.r"], polls=False, every=2),
    "rkt": Peer("main.rkt", ["racket main.rkt"], failure="\n", every=4),
    "jl": Peer("main.jl", ["julia main.jl"], every=6),
    "d": Peer("program.d", ["ldc2 -unittest -run program.d"]),
    "scala": Peer("Problem.scala", ["scalac Problem.scala", "scala Problem"], every=12),
}
ENVIRONMENT = {**os.environ, "MONO_TRACE_LISTENER": "Console.Error"}


def run_plainly(peer: Peer, polled: bool, program: str) -> bool:
    """Return whether the program passes under MultiPL-E's commands."""
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as stderr:
        Path(folder, peer.file).write_text(program, encoding="utf-8")
        for command in peer.commands:
            process = subprocess.Popen(
                command.split(),
                cwd=folder,
                env=ENVIRONMENT,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=stderr,
            )
            # `wait` with a timeout would poll too.
            limit = threading.Timer(LIMIT_S, process.kill)
            limit.start()
            while polled and process.poll() is None:
                time.sleep(POLL_S)
            process.wait()
            limit.cancel()
            if process.returncode:
                return False
        stderr.seek(0)
        return not (peer.failure and peer.failure.encode() in stderr.read())


def time_peer(peer: Peer, polled: bool, programs: list[str]) -> tuple[float, list[bool]]:
    """Return the seconds that the programs take, and which of them pass."""
    start = time.perf_counter()
    with ThreadPoolExecutor(WORKERS) as pool:
        passes = list(pool.map(partial(run_plainly, peer, polled), programs))
    return time.perf_counter() - start, passes


def without_repeated_imports(program: str) -> str:
    """Drop the imports that a Go reply repeats from its prompt, which `go test` would refuse."""
    lines, seen = [], set()
    for line in program.split("\n"):
        imported = re.fullmatch(r'\s*(?:import )?("[\w/]+")\s*', line)
        if not (imported and imported[1] in seen):
            lines.append(line)
        if imported:
            seen.add(imported[1])
    return "\n".join(lines)


def grade(rows: list[dict[str, Any]], **options: Any) -> list[Any]:
    """Grade in a new process, so that nothing is warm. Returns the seconds and the results."""
    done = subprocess.run(
        [sys.executable, __file__, "--grade"],
        input=json.dumps([rows, options]),
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    )
    return list(json.loads(done.stdout))


def grade_here() -> None:
    """Be the process that `grade` starts."""
    rows, options = json.load(sys.stdin)
    grade_rows = pytest_codeexec.grade
    start = time.perf_counter()
    results = list(grade_rows(None, rows, workers=WORKERS, on_fault="yield", **options))
    seconds = time.perf_counter() - start
    json.dump([seconds, [(result.exit_code, result.code) for result in results]], sys.stdout)


def race(language: str, every: int, differences: bool) -> str:
    """Time both sides in one language, and return the table's row."""
    path = Path(os.environ["CODEEXEC_DATA"], f"samples/multipl-e/humaneval-{language}.jsonl.gz")
    with gzip.open(path) as lines:
        rows = [json.loads(line) for line in lines][::every]
    rows = [row | {"completion": row.pop("gpt_solution")} for row in rows]
    ours_s, results = grade(rows, timeout_s=3)
    pairs = zip(rows, results, strict=True)
    ending = [row for row, (code, _) in pairs if code not in ("timeout", None)]
    if len(ending) < len(rows):
        ours_s, results = grade(ending)

    programs = [f"{code}\n{row['tests']}" for row, (_, code) in zip(ending, results, strict=True)]
    if language == "go":
        programs = list(map(without_repeated_imports, programs))
    peer = PEERS[language]
    bare_s, passes = time_peer(peer, False, programs)
    polled = "|"
    if peer.polls and bare_s * WORKERS < len(programs):
        polled_s, _ = time_peer(peer, True, programs)
        polled = f"{polled_s:.1f} s | {polled_s / ours_s:.1f}"

    differing = [
        f"{row['name']}: {code}"
        for row, (code, _), passed in zip(ending, results, passes, strict=True)
        if passed != (code == "pass")
    ]
    if differences:
        print(*differing, sep="\n", file=sys.stderr)
    return (
        f"| {language} | {len(ending)} | {sum(passes)} | {ours_s:.1f} s "
        f"| {bare_s:.1f} s | {bare_s / ours_s:.1f} | {polled} | {len(differing)} |"
    )


def main() -> None:
    """Print the table, from inside an empty network namespace."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("languages", nargs="*", default=list(PEERS), help=", ".join(PEERS))
    parser.add_argument("--every", type=int, metavar="N", help="take every Nth sample")
    parser.add_argument("--differences", action="store_true", help="name them on stderr")
    parser.add_argument("--grade", action="store_true", help=argparse.SUPPRESS)
    parser.add_argument("--offline", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.grade:
        grade_here()
        return
    if not options.offline:
        unshare = ["unshare", "--net", *(["--map-current-user"] if os.geteuid() else [])]
        os.execvp(unshare[0], [*unshare, sys.executable, *sys.argv, "--offline"])
    print("| Language | Samples | Passes | Ours | Bare | Ratio | Polled | Ratio | Differ |")
    print("|---" * 9 + "|")
    for language in options.languages:
        every = options.every or PEERS[language].every
        print(race(language, every, options.differences), flush=True)


if __name__ == "__main__":
    main()
