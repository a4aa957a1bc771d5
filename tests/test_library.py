import asyncio
import json
import os
import select
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from processes import descendants, is_alive, named, wait_until

from pytest_codeexec import HarnessFault, InputError, grade, run_candidate, score_code_exec


def doubles(n):
    return run_candidate(f"x = {n} * 2", [f"x == {2 * n}"]).passed


def run_script(source, tmp_path, shell="true"):
    """A script with no main guard, in a process of its own."""
    prelude = "from pytest_codeexec import run_candidate\n"
    prelude += "def ok(n): return run_candidate(f'x = {n}', [f'x == {n}']).passed\n"
    (tmp_path / "script.py").write_text(prelude + source)
    line = f'{shell}; TMPDIR=$PWD PYTHONPATH={Path(__file__).parent} exec "$0" -W error script.py'
    run = subprocess.run(
        ["sh", "-c", line, sys.executable], cwd=tmp_path, capture_output=True, text=True
    )
    assert (run.returncode, run.stderr) == (0, "")
    assert [path.name for path in tmp_path.iterdir()] == ["script.py"]


def test_a_result_has_the_fields_of_a_report_row():
    result = run_candidate(
        "def clamp(x, lo, hi): return x", ["clamp(5, 0, 3) == 3", "clamp(1, 0, 3) == 1"]
    )
    assert (result.exit_code, result.score, result.reason) == ("assertion_fail", 0.5, "wrong_value")
    assert result.detail == "clamp(5, 0, 3) == 3: got 5"


def test_only_score_code_exec_extracts():
    reply = "Sure:\n```python\ndef f(): return 1\n```"
    assert score_code_exec(reply, ["f() == 1", "f() == 2"]) == 0.5
    assert run_candidate(reply, ["f() == 1"]).exit_code == "syntax_error"


def test_no_sample_raises_but_a_harness_fault_does():
    assert run_candidate("x = 1", []).exit_code == "error"
    assert score_code_exec("\ud800", ["True"]) == 0
    with pytest.raises(HarnessFault):
        run_candidate("x = 1", ["x"], python="/no/such/python")


@pytest.mark.parametrize(
    "options",
    [
        {"timeout_s": 0},
        {"timeout_s": float("nan")},
        {"isolation": "none"},
        {"workers": 0},
        {"tolerance": -1},
        {"budget_s": 0},
    ],
)
def test_bad_options_are_refused(options):
    with pytest.raises(InputError):
        run_candidate("x = 1", ["x"], **options)


@pytest.mark.parametrize("name", ["sokcet", "Shutil", "os.sytem", "http.clent", "socket shutil"])
def test_a_misspelt_entry_of_the_denylist_is_refused(name):
    with pytest.raises(InputError, match="did you mean"):
        run_candidate("x = 1", ["x"], allow_import=name)


def test_allowing_a_module_that_was_never_denied_is_harmless():
    names = "math,http.cookies,asyncio,socketserver,urllib.parse,os.system,only_on_the_workers,"
    assert run_candidate("x = 1", ["x"], allow_import=names).passed


@pytest.mark.parametrize("assertion", ["", "x =="])
def test_an_assertion_that_could_not_fail_or_run_is_refused(assertion):
    with pytest.raises(InputError):
        run_candidate("x = 1", [assertion])


def test_assertions_are_strings_in_any_sequence():
    numpy = pytest.importorskip("numpy")
    assert run_candidate("x = 1", numpy.array(["x == 1"])).passed
    for bad in ("x == 1", [1]):
        with pytest.raises(TypeError, match="list of strings"):
            run_candidate("x = 1", bad)


def test_the_batch_interface_takes_rows_or_files(tmp_path):
    tasks = [{"task_id": "t", "targets": ["x == 1"]}]
    samples = [{"task_id": "t", "completion": f"x = {n}"} for n in range(3)]
    for name, rows in (("t.jsonl", tasks), ("s.jsonl", samples)):
        (tmp_path / name).write_text("\n".join(map(json.dumps, rows)))
    for task_source in (tasks, tmp_path / "t.jsonl"):
        for sample_source in (samples, str(tmp_path / "s.jsonl")):
            assert [r.passed for r in grade(task_source, sample_source)] == [False, True, False]


def test_grade_takes_tables_and_the_options_for_reading():
    pandas = pytest.importorskip("pandas")
    tasks = pandas.DataFrame(
        {"task_id": ["a", "b"], "targets": [["x == 1"]] * 2, "level": ["easy", "hard"]}
    )
    samples = pandas.DataFrame({"task_id": ["a", "b", "unknown"], "answer": ["x = 1"] * 3})
    results = grade(tasks, samples, field="text=answer", where="level=hard", partial=True)
    assert [(result.task_id, result.passed) for result in results] == [("b", True)]


def test_grade_can_yield_a_fault_and_go_on():
    rows = [
        {"task_id": "a", "test": "import not_installed\nassert x", "solution": "x = 1"},
        {"task_id": "b", "test": "assert x", "solution": "x = 1"},
    ]
    assert [result.score for result in grade(None, rows, on_fault="yield")] == [None, 1]
    with pytest.raises(HarnessFault, match="not_installed"):
        list(grade(None, rows))


def test_calls_from_threads_and_from_an_event_loop():
    assert all(ThreadPoolExecutor(8).map(doubles, range(80)))

    async def both():
        return doubles(100) and await asyncio.to_thread(doubles, 101)

    assert asyncio.run(both())


def test_calls_before_and_after_a_fork_and_without_pytest(tmp_path):
    source = """
import multiprocessing, sys
assert ok(1)
with multiprocessing.get_context('fork').Pool(2) as pool:
    assert all(pool.map(ok, range(2, 8)))
assert ok(9) and 'pytest' not in sys.modules
"""
    run_script(source, tmp_path)


def test_calls_from_a_process_with_8_gb_mapped(tmp_path):
    source = "import mmap\nheld = mmap.mmap(-1, 8 << 30, mmap.MAP_PRIVATE, mmap.PROT_READ)\n"
    run_script(source + "assert ok(1)", tmp_path)


@pytest.mark.parametrize("calls", [300, pytest.param(20_000, marks=pytest.mark.slow)])
def test_many_calls_leave_everything_flat(calls, tmp_path):
    source = f"""
import os, processes
def state(): return processes.open_descriptors(), os.listdir(), processes.children(os.getpid())
assert all(map(ok, range(-30, 0)))  # By now it has its second keeper.
before = state()
assert all(map(ok, range({calls})))
assert state() == before
# Each keeper has its warm interpreter and the next sample's process.
processes.wait_until(lambda: len(processes.descendants(os.getpid())) == 3 * len(before[2]))
"""
    run_script(source, tmp_path, shell="ulimit -n 128")


@pytest.mark.parametrize("slow_part", ["sample", "judge"])
def test_ctrl_c_does_not_wait_for_work_under_way(slow_part):
    code = "import os; os.execvp('sleep', ['sleep', '600'])"
    row = {"task_id": "t", "solution": code}
    options = {"timeout_s": 600, "allow_import": "*"}
    if slow_part == "judge":
        pytest.importorskip("openai")
        row["format"], options["judge"] = "python", "openai:model"
    else:
        row["targets"] = ["True"]
    script = (
        "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        f"from pytest_codeexec import grade; list(grade(None, [{row}], **{options}))"
    )
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"http://127.0.0.1:{silent.getsockname()[1]}/v1"
        caller = subprocess.Popen(
            [sys.executable, "-c", script], env={**os.environ, "OPENAI_BASE_URL": address}
        )
        try:
            wait_until(
                lambda: named("sleep", under=caller.pid) or select.select([silent], [], [], 0)[0]
            )
            started = descendants(caller.pid)
            caller.send_signal(signal.SIGINT)
            assert caller.wait(timeout=60) == -signal.SIGINT
            wait_until(lambda: not any(map(is_alive, started)))
        finally:
            caller.kill()
            caller.wait()
