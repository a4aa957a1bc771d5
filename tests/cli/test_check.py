import json

import pytest

from pytest_codeexec.cli import check, main

DOUBLE = {
    "prompt": 'def f(x):\n    """Double x."""\n',
    "entry_point": "f",
    "canonical_solution": "    return 2 * x\n",
    "test": "def check(candidate):\n    assert candidate(2) == 4\n",
}
USABLE = {
    "sealed": DOUBLE,
    "open": {**DOUBLE, "metadata": {"sealed": False}},
    "stdin": {"input_output": {"inputs": ["1\n"], "outputs": ["2\n"]}},
}
UNUSABLE = {
    "math": ({"answer": "42"}, "cannot be read"),
    "uneven": ({"input_output": {"inputs": ["1", "2"], "outputs": ["2"]}}, "cannot be read"),
    "needy": ({**DOUBLE, "test": f"import not_installed\n{DOUBLE['test']}"}, "cannot be run"),
    "old": ({**USABLE["stdin"], "language": "cobol"}, "cannot be r"),
    "wrong": ({**DOUBLE, "canonical_solution": "    return x\n"}, "fails its reference"),
    "idle": ({**DOUBLE, "test": "def check(candidate):\n    candidate(2)\n"}, "passes an empty"),
    "mute": ({"input_output": {"inputs": ["1\n"], "outputs": [""]}}, "passes an empty"),
}


def with_ids(rows):
    return [{"task_id": name, **row} for name, row in rows.items()]


def write(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return str(path)


def read(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def test_each_unusable_task_is_named_and_left_out(tmp_path, capsys):
    bad = {name: row for name, (row, _) in UNUSABLE.items()}
    tasks = write(tmp_path / "tasks.jsonl", with_ids({**bad, **USABLE}))
    assert main(["check", tasks, "-o", str(tmp_path / "kept.jsonl")]) == 1
    lines = capsys.readouterr().out.splitlines()
    for at, (name, (_, flaw)) in enumerate(UNUSABLE.items()):
        assert f"tasks.jsonl:{at + 1}: task {name} {flaw}" in lines[at]
    assert lines[1].count("uneven") == 1
    assert "not_installed" in lines[2]
    assert lines[len(UNUSABLE)] == "10 tasks: 3 usable (2 sealed, 1 open), 7 unusable"
    assert read(tmp_path / "kept.jsonl") == with_ids(USABLE)


def test_open_tasks_are_usable_and_can_be_left_out(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(check, "PROGRESS_IN_LOG_S", 0)
    tasks = write(tmp_path / "tasks.jsonl", with_ids(USABLE))
    assert main(["check", tasks, "--sealed", "-o", str(tmp_path / "kept.jsonl")]) == 0
    assert [row["task_id"] for row in read(tmp_path / "kept.jsonl")] == ["sealed", "stdin"]
    assert "2 tasks: 2 usable (1 sealed, 1 open), 0 unusable so far" in capsys.readouterr().err


def test_ids_may_repeat_or_be_missing(tmp_path, capsys):
    rows = [{"id": "a", **USABLE["stdin"]}, {"id": "a", "targets": ["("]}, 5]
    assert main(["check", write(tmp_path / "t.jsonl", rows)]) == 1
    lines = capsys.readouterr().out.splitlines()
    assert "t.jsonl:2: task a cannot be read: its test" in lines[0]
    assert "t.jsonl:3: task 2 cannot be read: a task must be a JSON object" in lines[1]


def test_an_empty_file_is_not_found_usable(tmp_path, capsys):
    assert main(["check", write(tmp_path / "tasks.jsonl", [])]) == 2
    assert "no tasks in it" in capsys.readouterr().err


def test_a_parquet_set_keeps_its_schema(tmp_path):
    pyarrow = pytest.importorskip("pyarrow")
    parquet = pytest.importorskip("pyarrow.parquet")
    truths = ['["42"]', json.dumps(USABLE["stdin"]["input_output"])] * 2
    rows = [{"part": at // 2, "reward_model": {"ground_truth": t}} for at, t in enumerate(truths)]
    table = pyarrow.Table.from_pylist(rows)
    parquet.write_table(table, tmp_path / "set.parquet")
    kept = tmp_path / "kept.parquet"
    assert main(["check", str(tmp_path / "set.parquet"), "--where=part=1", "-o", str(kept)]) == 1
    assert parquet.read_table(kept).equals(table.slice(3))


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        (["--sealed"], 2, "needs -o"),
        (["-o", "/no/folder/kept.jsonl"], 2, "folder does not exist"),
        (["-o", "tasks.jsonl"], 2, "another file"),
        (["--timeout=-1"], 2, "positive"),
        (["--python=/no/python"], 3, "/no/python"),
    ],
)
def test_what_is_no_tasks_fault_stops_it(tmp_path, capsys, monkeypatch, options, status, message):
    monkeypatch.chdir(tmp_path)
    assert main(["check", write(tmp_path / "tasks.jsonl", with_ids(USABLE)), *options]) == status
    printed = capsys.readouterr()
    assert message in printed.err
    assert not printed.out
