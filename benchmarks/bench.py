"""Starts and times whole processes, each in a throw-away folder."""

import gzip
import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).absolute().parent
# The plugins that an install of this package brings, and none that happen to be here.
PYTEST = [sys.executable, "-m", "pytest", "-p", "codeexec", "-p", "xdist", "-p", "timeout"]


def read_rows(path: Path) -> list[dict]:
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


@dataclass
class Bench:
    data: Path
    peers: Path
    folder: Path
    front: str
    """What grades stdin programs and pytest files: `pytest`, or a front of fronts.py."""
    limit: int | None
    """The most samples that a row takes."""

    def rows(self, name: str) -> list[dict]:
        return read_rows(self.data / name)

    def write(self, name: str, rows: list[dict]) -> Path:
        (self.folder / name).write_text("".join(json.dumps(row) + "\n" for row in rows))
        return self.folder / name

    def new_project(self) -> Path:
        """An empty folder, and so one with no stored verdicts."""
        project = Path(tempfile.mkdtemp(dir=self.folder))
        (project / "pytest.ini").touch()
        return project

    def time(self, argv: list, cwd: Path | None = None, **variables: object) -> tuple[float, str]:
        """Seconds on the wall clock, and what the process printed."""
        environment = {"PATH": os.environ["PATH"], "HOME": self.folder, **variables}
        environment["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = 1
        # Into a file, or this process would take processor time to read each dot of progress.
        with tempfile.TemporaryFile("w+") as stdout, tempfile.TemporaryFile("w+") as stderr:
            began = time.perf_counter()
            run = subprocess.run(
                list(map(str, argv)),
                cwd=cwd or self.new_project(),
                env={name: str(value) for name, value in environment.items()},
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
            )
            seconds = time.perf_counter() - began
            stdout.seek(0)
            stderr.seek(0)
            printed, complained = stdout.read(), stderr.read()
        failed_samples = run.returncode == 1 and argv[: len(PYTEST)] == PYTEST
        if run.returncode and not failed_samples:
            sys.exit(f"{argv} exited with {run.returncode}:\n{(printed + complained)[-2000:]}")
        return seconds, printed

    def pytest(self, project: Path, samples: Path, *options: str) -> float:
        return self.time([*PYTEST, f"--codeexec={samples}", *options], project)[0]

    def plugin(
        self, samples: Path, *options: str, project: Path | None = None
    ) -> tuple[float, list[dict]]:
        """Time the plugin. Then fetch its results from the store, off the clock."""
        project = project or self.new_project()
        seconds = self.pytest(project, samples, "--junitxml=junit.xml", *options)
        self.pytest(project, samples, "--codeexec-report=rows.jsonl", *options)
        return seconds, read_rows(project / "rows.jsonl")

    def library(self, front: str, samples: Path, scoring: str) -> tuple[float, dict]:
        """Time a program that grades through the library, and return what it found."""
        seconds, printed = self.time([sys.executable, HERE / "fronts.py", front, samples, scoring])
        return seconds, json.loads(printed)

    def ours(self, samples: Path, scoring: str) -> tuple[float, list[dict]]:
        """Time the chosen front on samples that hold their own tests."""
        if self.front == "pytest":
            return self.plugin(samples, f"--codeexec-scoring={scoring}")
        seconds, found = self.library(self.front, samples, scoring)
        return seconds, [{"passed": score == 1} for score in found["scores"]]
