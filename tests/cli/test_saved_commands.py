import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from made_up import judged, result, results, save

from pytest_codeexec.cli import main
from pytest_codeexec.model import Settings

GOOD, POOR = results("PP " * 8), results("Pf ff " * 4)


@pytest.fixture
def codeexec(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    save(Path("good.jsonl"), GOOD)
    save(Path("poor.jsonl"), POOR)

    def run(command):
        status = main(command.split())
        out, error = capsys.readouterr()
        return status, [" ".join(line.split()) for line in (out + error).splitlines()]

    return run


def test_render_writes_other_formats_with_other_ks(codeexec):
    assert codeexec("render poor.jsonl --k 2,1 -o a.json -o a.md -o a.html")[0] == 0
    assert json.loads(Path("a.json").read_bytes())["pass_at_k"] == {"1": 0.25, "2": 0.5}
    assert "| pass@2 | 0.500 |" in Path("a.md").read_text("utf-8")
    assert "<strong>0.500</strong>" in Path("a.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("gate", "status"),
    [
        ("--fail-under pass@1=0.25", 0),
        ("--fail-under pass@1=0.3", 1),
        ("--baseline poor.jsonl", 0),
        ("--baseline good.jsonl", 1),
    ],
)
def test_the_gate_sets_the_status(codeexec, gate, status):
    found, lines = codeexec(f"render poor.jsonl {gate}")
    assert found == status
    assert lines[-1].startswith("Gate FAILED" if status else "Gate passed")


def test_merge_needs_every_shard_to_pass_a_gate(codeexec):
    save(Path("a.jsonl"), POOR[:6], samples_total=16, tasks_total=8)
    save(Path("b.jsonl"), POOR[6:], samples_total=16, tasks_total=8)
    status, lines = codeexec("merge a.jsonl b.jsonl a.jsonl -o all.jsonl --fail-under pass@1=0.2")
    assert (status, lines[0]) == (0, "6 samples in more than one report, counted once.")
    assert Path("all.jsonl").read_bytes() == Path("poor.jsonl").read_bytes()
    status, lines = codeexec("merge a.jsonl --fail-under pass@1=0.2")
    assert (status, lines[-1]) == (1, "Gate FAILED: a shard is missing: these hold 6 of 16 samples")


def test_a_task_without_samples_fails_a_merge_though_no_shard_selected_it(codeexec):
    save(Path("a.jsonl"), POOR[:6], samples_total=16, tasks_total=9)
    save(Path("b.jsonl"), POOR[6:], samples_total=16, tasks_total=9)
    _, lines = codeexec("merge a.jsonl b.jsonl --fail-under pass@1=0.2")
    assert lines[-1].startswith("Gate FAILED: no sample for 1 task")
    assert codeexec("merge a.jsonl b.jsonl --fail-under pass@1=0.2 --partial")[0] == 0


def test_a_baseline_in_a_folder_whose_name_is_no_utf_8(codeexec):
    save(Path("caf\udce9/good.jsonl"), GOOD)
    assert codeexec("render good.jsonl --baseline caf\udce9/good.jsonl -o a.json")[0] == 0
    assert json.loads(Path("a.json").read_bytes())["gate"]["baseline"] == r"caf\udce9/good.jsonl"


@pytest.mark.parametrize(
    ("options", "verdict"),
    [
        ("", "FAILED: no sample for 1 task (later)"),
        ("--partial", "FAILED: pass@1 0.500 < 1"),
        ("--where date<2024-08-01", "passed on 1 sample, 1 task where date<2024-08-01"),
        ("--where date>=2024-08-01", "FAILED: no sample for 1 task (later)"),
        ("--where task_id=old,later --partial", "passed on 1 sample, 1 of 2 tasks where"),
    ],
)
def test_where_and_partial_on_a_saved_report(codeexec, options, verdict):
    rows = [
        result("P", "old", labels={"date": "2024-01-05"}),
        result("f", "new", labels={"date": "2024-09-05"}),
    ]
    save(Path("a.jsonl"), rows, tasks_total=3, unsampled={"later": {"date": "2025-01-05"}})
    _, lines = codeexec(f"render a.jsonl --fail-under pass@1=1 {options}")
    assert lines[-1].startswith(f"Gate {verdict}")


def test_where_does_not_hide_that_a_run_stopped_early(codeexec):
    save(Path("a.jsonl"), results("P P"), samples_total=3, samples_selected=3)
    assert codeexec("render a.jsonl --where task_id=t0 --fail-under pass@1=0")[0] == 1


def test_a_drop_is_explained_and_the_baseline_named_in_the_terminal_and_markdown(codeexec):
    _, lines = codeexec("render poor.jsonl --baseline good.jsonl -o a.md")
    assert {"wrong answers 0.000 0.750 +0.750", "Baseline: good.jsonl"} <= set(lines)
    text = Path("a.md").read_text("utf-8")
    assert "| wrong answers | 0.000 | 0.750 | +0.750 |" in text
    assert "Baseline: good.jsonl" in text


def test_compare_ranks_on_the_base_score(codeexec):
    save(Path("base.jsonl"), results("ff " * 8, passed_base=True))
    save(Path("plus.jsonl"), results("Pf " * 8, passed_base=False))
    _, lines = codeexec("compare plus.jsonl base.jsonl --metric base_pass@1")
    assert lines[2].startswith("1 base 16 1.000")
    assert float(lines[3].split()[-1]) < 0.05


def test_compare_ranks_on_the_tasks_in_common(codeexec):
    save(Path("tie.jsonl"), [*GOOD, result("f", "extra")], settings=Settings(timeout_s=9.0))
    status, lines = codeexec("compare poor.jsonl good.jsonl tie.jsonl")
    assert (status, lines[0]) == (0, "Ranked by pass@1 on 8 tasks in common")
    assert lines[2:4] == [f"1 {name} 16 1.000 0.628 to 1.000" for name in ("good", "tie")]
    assert lines[4].startswith("3 poor 16 0.250")
    assert float(lines[4].split()[-1]) < 0.01
    assert "tie has 1 other task: extra." in lines
    assert any("--codeexec-timeout 9" in line for line in lines)


def test_compare_ranks_judged_runs_on_the_final_score(codeexec):
    save(Path("old/report.jsonl"), judged([2, 4]))
    save(Path("new/report.jsonl"), judged([8, 10]))
    _, lines = codeexec("compare old/report.jsonl new/report.jsonl --markdown")
    assert lines[0] == "### Ranked by final_score on 2 tasks in common"
    assert lines[4].startswith("| 1 | `new/report.jsonl` | 2 | 9.50 |")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("render missing.jsonl", "No such file"),
        ("render .", "directory"),
        ("render poor.jsonl -o poor.jsonl", "would overwrite"),
        ("render poor.jsonl --baseline good.jsonl -o good.jsonl", "would overwrite"),
        ("render poor.jsonl --fail-under pass@1=40", "from 0 to 1"),
        ("render poor.jsonl --group-by colour", "no task has 'colour'"),
        ("render poor.jsonl --baseline good.json", "use the run's .jsonl report"),
        ("render poor.jsonl --where colour=red", "no task has the field 'colour'"),
        ("compare poor.jsonl", "two or more"),
        ("compare poor.jsonl good.jsonl --metric pass@3", "not available for poor"),
        ("compare poor.jsonl other.jsonl", "no task in common"),
        ("compare poor.jsonl faulty.jsonl", "harness fault"),
    ],
)
def test_bad_input_gets_one_line(codeexec, command, message):
    save(Path("other.jsonl"), [result("P", "other")])
    save(Path("faulty.jsonl"), results("P!"))
    status, [line] = codeexec(command)
    assert status == 2
    assert message in line


def test_the_installed_command_prints_to_any_terminal(tmp_path):
    report = save(tmp_path / "a.jsonl", [result("P", "\u4e2d")])
    done = subprocess.run(
        [Path(sys.executable).with_name("codeexec"), "render", report],
        env=os.environ | {"PYTHONIOENCODING": "ascii"},
        capture_output=True,
        check=True,
    )
    assert b"\\u4e2d" in done.stdout
