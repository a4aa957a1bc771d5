"""Reports as each release saved them. The files named version_* must never change."""

import json
import shutil
from pathlib import Path

import pytest

from pytest_codeexec.cli import main
from pytest_codeexec.reports.saved import FORMAT_VERSION, load

STORED = Path(__file__).with_name("stored")
REPORTS = sorted(STORED.glob("version_*.jsonl"))


def rows_of(path):
    return [json.loads(line) for line in path.read_text("utf-8").splitlines()]


def holds(whole, part):
    """Whether every value of `part` is in `whole`, at any depth."""
    if isinstance(part, dict):
        return all(holds(whole[key], value) for key, value in part.items())
    return whole == part


def test_every_format_version_has_a_stored_report():
    versions = {rows_of(path)[0]["format_version"] for path in REPORTS}
    assert versions == set(range(1, FORMAT_VERSION + 1))


@pytest.mark.parametrize("path", REPORTS, ids=lambda path: path.stem)
def test_a_stored_report_opens_whole(path, tmp_path):
    outputs = [f"-o{tmp_path / 'again'}{suffix}" for suffix in (".jsonl", ".json", ".md", ".html")]
    assert main(["render", str(path), *outputs]) == 0
    for stored, again in zip(rows_of(path), rows_of(tmp_path / "again.jsonl"), strict=True):
        assert holds(again, stored | {"format_version": FORMAT_VERSION})


def test_version_1_lacks_only_what_came_later():
    saved = load(STORED / "version_1.jsonl")
    assert {(row.sealed, row.prompt, row.test_results) for row in saved.results} == {(None, "", ())}
    assert [row.passed for row in saved.results] == [True, False, False, False]


def test_a_prompt_is_stored_once_and_read_for_each_sample():
    path = STORED / "version_2.jsonl"
    assert path.read_text("utf-8").count("adds 2.") == 1
    first, second = load(path).results[:2]
    assert "adds 2." in first.prompt
    assert second.prompt == first.prompt


@pytest.mark.parametrize(("options", "status"), [([], 1), (["--partial"], 0)])
def test_a_gate_on_version_1_sees_the_task_without_samples(options, status):
    path = STORED / "version_1_mbpp_plus.jsonl"
    assert main(["render", str(path), "--fail-under", "pass@1=0.5", *options]) == status


def test_an_mbpp_plus_report_of_version_1_pairs_with_a_run_of_today(pytester, capsys):
    shutil.copytree(STORED, pytester.path, dirs_exist_ok=True)
    old = shutil.move("version_1_mbpp_plus.jsonl", pytester.mkdir("old"))
    gate = [f"--codeexec-baseline={old}", "--codeexec-fail-under=base_pass@1=1"]
    run = pytester.runpytest(
        "--codeexec=samples.jsonl", "--codeexec-partial", "--codeexec-report=new.jsonl", *gate
    )
    assert run.ret == 0
    run.stdout.fnmatch_lines(["Gate passed*pass@1 0.500 -> 0.500, no drop from the baseline"])
    assert "lacks" not in run.stdout.str()
    assert "different tests" not in run.stdout.str()

    assert main(["compare", old, "new.jsonl"]) == 0
    assert "on 6 tasks in common" in capsys.readouterr().out
    assert main(["table", old, "new.jsonl", "-o", "table.json"]) == 0
    plus, base = json.loads(Path("table.json").read_bytes())["columns"].values()
    assert (plus.keys(), base.keys()) == ({"old", "small"}, {"small"})
