import csv
import json
from pathlib import Path

import pytest
from made_up import HOSTILE, results, save
from markdown_it import MarkdownIt
from msgspec.structs import replace

from pytest_codeexec.cli import main
from pytest_codeexec.model import Settings


@pytest.fixture
def table(tmp_path, monkeypatch, capsys):
    """Run the command on every report that was saved, and return its lines."""
    monkeypatch.chdir(tmp_path)

    def run(*options, status=0):
        paths = sorted(map(str, Path().glob("*/*.jsonl")))
        assert main(["table", *paths, *options]) == status
        return [" ".join(line.split()) for line in "".join(capsys.readouterr()).splitlines()]

    return run


def report(folder, benchmark, outcomes, run=None, **fields):
    """Every benchmark has the ids t0, t1 and so on, as HumanEval+ has HumanEval's."""
    rows = results(outcomes, **{"task_digest": benchmark} | fields)
    run = {"tasks_source": f"data/{benchmark}.jsonl.gz"} | (run or {})
    return save(Path(folder, f"{benchmark}.jsonl"), rows, **run)


def values(table, *options):
    table("-o", "table.json", *options)
    columns = json.loads(Path("table.json").read_bytes())["columns"]
    return {
        name: {model: cell["figure"]["value"] for model, cell in cells.items()}
        for name, cells in columns.items()
    }


def test_models_by_benchmarks_with_base_scores_and_a_mean(table):
    report("a", "he", "P P f f")
    report("a", "plus", "P f f f", passed_base=True)
    report("b", "he", "P P P P")
    report("b", "plus", "P P f f", passed_base=False)
    assert values(table) == {
        "he": {"a": 0.5, "b": 1},
        "plus": {"a": 0.25, "b": 0.5},
        "plus base": {"a": 1, "b": 0.5},
        "mean": {"a": 0.375, "b": 0.75},
    }
    lines = table()
    assert lines[1] == "model he plus plus base mean"
    assert lines[2].startswith("a 0.500 (0.150-0.850) 0.250 (")
    assert "!" not in "".join(lines)


def test_tasks_tell_benchmarks_apart_and_file_names_do_not(table):
    report("a", "he", "P f")
    report("b", "renamed", "P P", task_digest="he")
    report("c", "he", "f f", task_digest="another")
    found = values(table)
    assert found["he"] == {"a": 0.5, "b": 1}
    assert found["he (2)"] == {"c": 0}
    assert found["mean"] == {"a": None, "b": None, "c": None}


def test_a_benchmark_named_mean_keeps_its_column(table):
    report("a", "mean", "P P")
    report("a", "he", "f f")
    assert values(table) == {"he": {"a": 0}, "mean (2)": {"a": 1}, "mean": {"a": 0.5}}


def test_the_samples_model_comes_before_the_folder(table):
    rows = results("P f", model="m1") + results("P P", model="m2")
    save(Path("runs/all.jsonl"), rows)
    assert values(table) == {"tasks": {"m1": 0.5, "m2": 1}}


@pytest.mark.parametrize("later", ["P P", "P"])
def test_checkpoints_that_were_served_under_one_name_get_a_row_each(table, later):
    report("step1", "he", "P f", model="served")
    report("step2", "he", later, model="served")
    assert values(table) == {"he": {"served (step1)": 0.5, "served (step2)": 1}}


@pytest.mark.parametrize(
    ("outcomes", "run", "fields", "why"),
    [
        ("P P", {}, {}, "it lacks 1 task: t2"),
        ("P P P", {"settings": Settings(tolerance=0.0)}, {}, "--codeexec-tolerance 0 against"),
        ("P P P", {"settings": Settings(isolation="process")}, {}, "--codeexec-isolation"),
        ("P P P", {"version": "0.0.9"}, {}, "graded by version 0.0.9"),
        ("P P P", {"version": "0.1.0"}, {"task_digest": "old"}, "graded by version 0.1.0"),
    ],
)
def test_a_cell_that_is_not_comparable_says_so(table, outcomes, run, fields, why):
    report("a", "he", outcomes, run, **fields)
    for model in "bc":
        report(model, "he", "P f f")
    for model in "abc":
        report(model, "other", "P")
    _, _, a, b, c, *notes = table()
    assert a.startswith("a ! 1.000")
    assert a.endswith("! 1.000")
    assert "!" not in b + c
    [note] = [note for note in notes if note.startswith("! a on he is not comparable")]
    assert why in note


def test_a_flawed_run_has_no_figure(table):
    report("a", "he", "P !")
    assert table()[2:] == [
        "a n/a",
        "he: 2 tasks.",
        "a on he is not available: 1 sample had a harness fault.",
    ]


def test_metric_where_and_group_by(table):
    levels = ["easy", "hard", "hard"]
    rows = [
        replace(row, labels={"level": levels[int(row.task_id[1])]}) for row in results("PP Pf ff")
    ]
    save(Path("a/contest.jsonl"), rows, tasks_source="contest")
    report("a", "he", "Pf")
    assert values(table, "--metric", "pass@2", "--group-by", "level") == {
        "contest": {"a": 2 / 3},
        "contest level=easy": {"a": 1},
        "contest level=hard": {"a": 0.5},
        "he": {"a": 1},
        "mean": {"a": pytest.approx(5 / 6)},
    }
    narrowed = values(table, "--where", "level=hard")
    assert (narrowed["contest"], narrowed["he"]) == ({"a": 0.25}, {"a": 0.5})
    assert "contest: 2 tasks where level=hard." in table("--where", "level=hard")


def test_names_stay_text_in_every_file(table):
    name = "=1+1 [50%] a_b & --x;=2 " + HOSTILE
    report("a", "he", "P f", model=name)
    table("-o", "t.csv", "-o", "t.md", "-o", "t.tex")
    with open("t.csv", encoding="utf-8", newline="") as file:
        [row] = csv.DictReader(file)
    assert row["model"].startswith("'=1+1 [50%] a_b & --x;'=2")
    assert (row["he"], row["he comparable"]) == ("0.5", "true")
    assert float(row["he low"]) < 0.5 < float(row["he high"])
    page = MarkdownIt().enable("table").render(Path("t.md").read_text("utf-8"))
    assert (page.count("<td"), page.count("<img"), page.count("<a ")) == (2, 0, 0)
    row = Path("t.tex").read_text("utf-8").splitlines()[4]
    assert row.startswith(r"=1+1 {[}50\%] a\_b \& -{}-{}x")
    assert row.endswith(r"\# h & 0.500 (0.095-0.905) \\")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["-o", "t.html"], "must end in .csv"),
        (["--where", "colour=red"], "no task has the field 'colour'"),
        (["--where", "task_id=t9"], "a/he.jsonl: no task meets"),
        (["--group-by", "colour"], "no task has 'colour'"),
        (["--metric", "speed"], "no metric"),
    ],
)
def test_bad_options_are_refused(table, options, message):
    report("a", "he", "P f")
    assert message in table(*options, status=2)[0]


def test_two_reports_for_one_cell_are_refused(table):
    report("a", "he", "P f")
    report("a", "again", "P P", task_digest="he")
    assert "both score a on the same tasks" in table(status=2)[0]
