"""The same samples and tasks, saved or passed in each of the ways that people have them."""

import csv
import gzip
import json
import os
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import fsspec.config
import pytest
from msgspec.structs import replace

from pytest_codeexec import formats
from pytest_codeexec.errors import InputError
from pytest_codeexec.formats.copying import check_copy, copy_rows
from pytest_codeexec.formats.tasks import locate

TASKS = [
    {"task_id": "T/2", "targets": ["f(2)", "f('a,\"b\"')"], "level": "easy", "year": 2020},
    {"task_id": "T/10", "input_output": {"inputs": ["1\n"], "outputs": ["é\n"]}, "level": "hard"},
]
SAMPLES = [
    {"task_id": "T/2", "solution": 'def f(x):\n    return "a;b,\u2028" != x\n'},
    {"task_id": "T/2", "solution": ""},
    {"task_id": "T/10", "solution": "[1, 2]"},
]


def graded_by(dataset):
    """All that a report is made from, but for lines in the file."""
    return [replace(sample, line=0) for sample in dataset.samples], dataset.task_ids


@pytest.fixture
def is_the_same(hooks):
    wanted = graded_by(formats.read(SAMPLES, TASKS, hooks))
    assert [sample.name for sample in wanted[0]] == ["T/2[0]", "T/2[1]", "T/10[0]"]
    return lambda samples, tasks: graded_by(formats.read(samples, tasks, hooks)) == wanted


def columns(rows):
    names = dict.fromkeys(name for row in rows for name in row)
    return {name: [row.get(name) for row in rows] for name in names}


def as_csv(rows, name, nested=json.dumps, delimiter=",", encoding="utf-8"):
    with open(name, "w", newline="", encoding=encoding) as file:
        writer = csv.DictWriter(file, columns(rows), delimiter=delimiter)
        writer.writeheader()
        for row in rows:
            writer.writerow({k: v if isinstance(v, str) else nested(v) for k, v in row.items()})
    return name


def as_parquet(rows, name):
    pytest.importorskip("pyarrow.parquet").write_table(as_arrow(rows), name)
    return name


def as_arrow(rows):
    return pytest.importorskip("pyarrow").table(columns(rows))


def as_pandas(rows):
    return pytest.importorskip("pandas").DataFrame(rows).convert_dtypes()


def as_pandas_json(rows, name, orient):
    as_pandas(rows).to_json(name, orient=orient)
    return name


WAYS = {
    "csv": lambda rows, name: as_csv(rows, f"{name}.csv"),
    "csv with reprs": lambda rows, name: as_csv(rows, f"{name}.csv", repr),
    "csv from Excel": lambda rows, n: as_csv(rows, f"{n}.CSV", json.dumps, ";", "utf-8-sig"),
    "tsv": lambda rows, name: as_csv(rows, f"{name}.tsv", delimiter="\t"),
    "parquet": lambda rows, name: as_parquet(rows, f"{name}.parquet"),
    "arrow": lambda rows, name: as_arrow(rows),
    "pandas": lambda rows, name: as_pandas(rows),
    "pandas with an index": lambda rows, name: as_pandas(rows).set_index("task_id"),
    "pandas with arrays": lambda rows, name: as_arrow(rows).to_pandas().convert_dtypes(),
    "pandas's own json": lambda rows, name: as_pandas_json(rows, name, "columns"),
    "pandas's json by index": lambda rows, name: as_pandas_json(rows, name, "index"),
    "columns": lambda rows, name: columns(rows),
}


@pytest.mark.parametrize("way", WAYS)
def test_every_table_gives_the_same_samples(is_the_same, way):
    assert is_the_same(WAYS[way](SAMPLES, "samples"), WAYS[way](TASKS, "tasks"))


def test_objects_keyed_by_id(is_the_same, save):
    tasks = {row["task_id"]: {**row, "task_id": None} for row in TASKS}
    texts = {"T/2": [row["solution"] for row in SAMPLES[:2]], "T/10": SAMPLES[2]["solution"]}
    assert is_the_same(texts, tasks)
    assert is_the_same(save("s.json", json.dumps(texts)), save("t.json", json.dumps(tasks)))


def test_evalplus_results(is_the_same, save):
    rows = [{**row, "base_status": "pass", "plus_fail_tests": []} for row in SAMPLES]
    results = {"date": "2025-01-01", "hash": "ab", "eval": {"T/2": rows[:2], "T/10": rows[2:]}}
    assert is_the_same(save("eval_results.json", json.dumps(results)), TASKS)


def test_an_evalplus_folder_is_read_in_the_order_of_its_numbers(is_the_same):
    for name, row in zip(["T_2/2.py", "T_2/10.py", "T_10/0.py"], SAMPLES, strict=True):
        Path("run", name).parent.mkdir(parents=True, exist_ok=True)
        Path("run", name).write_text(row["solution"], encoding="utf-8")
    Path("run/eval_results.json").write_text("{}")
    assert is_the_same("run", TASKS)


def test_a_multipl_e_folder_is_read_without_its_verdicts(hooks, save):
    Path("run").mkdir()
    for name in ("HumanEval_10_make_pal", "HumanEval_9_top"):
        row = {"name": name, "language": "java", "prompt": "class P {\n  int makePal() {\n"}
        row |= {"tests": "  }\n}\n", "completions": ["a", "b"], "stop_tokens": ["\n  }"]}
        save(f"run/{name}.json.gz", gzip.compress(json.dumps(row, indent=2).encode()))
        save(f"run/{name}.results.json.gz", gzip.compress(b'{"results": []}'))
    dataset = formats.read("run", None, hooks)
    assert dataset.task_ids == ("HumanEval_9_top", "HumanEval_10_make_pal")
    assert [(sample.text, sample.continues) for sample in dataset.samples[2:]] == [
        ("a", True),
        ("b", True),
    ]
    task = dataset.samples[2].task
    assert (task.entry_point, task.starter, task.tests.source) == (
        "makePal",
        row["prompt"],
        row["tests"],
    )


def test_a_glob_joins_files(is_the_same, save):
    save("part2.jsonl", TASKS[:1])
    save("part10.jsonl", TASKS[1:])
    assert is_the_same(SAMPLES, "part*.jsonl")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('task_id,solution\nT/2,"a\nb"\nT/2,f(1,2)\n', "s.csv:4: the row has 3 cells"),
        ('task_id,solution\nT/2,"cut', "s.csv:2: not valid CSV"),
        ("task_id,solution,solution\nT/2,a,b\n", "two columns have the same name"),
        ("My run\ntask_id,solution\nT/2,a\n", "must name the columns, has 1: 'My run'"),
        ("My run,\ntask_id,solution\nT/2,a\n", "`task_id` is missing. The row has 'My run'"),
        ("task_id,completions\nT/2,['a' 'b']\n", "`completions` must be a list"),
    ],
)
def test_a_csv_file_that_could_be_misread_is_refused(hooks, save, text, message):
    with pytest.raises(InputError, match=message):
        formats.read(save("s.csv", text), TASKS, hooks)


def test_a_csv_cell_may_be_long_or_hold_a_list_or_a_number(hooks):
    rows = [{"task_id": "T/2", "completions": ["x" * 200_000, "y"], "model_score": [1, 2]}]
    samples = formats.read(as_csv(rows, "s.csv", repr), TASKS, hooks).samples
    assert [(len(sample.text), sample.model_score) for sample in samples] == [(200_000, 1), (1, 2)]


def test_parquet_says_what_to_install_and_when_it_is_cut(hooks, save, monkeypatch):
    pytest.importorskip("pyarrow")
    with pytest.raises(InputError, match="not a whole Parquet file"):
        formats.read(save("data", b"PAR1" + bytes(99)), TASKS, hooks)
    monkeypatch.setitem(sys.modules, "pyarrow.parquet", None)
    with pytest.raises(InputError, match=r"data: Parquet needs .*\[parquet\]"):
        formats.read("data", TASKS, hooks)


@pytest.mark.parametrize("name", ["k.jsonl", "k.jsonl.gz", "k.json", "k.csv", "k.parquet"])
def test_chosen_rows_are_written_back(hooks, save, name):
    if name.endswith("parquet"):
        pytest.importorskip("pyarrow")
    source = save("all.jsonl", [{"task_id": "math", "answer": "42"}, *TASKS])
    copy_rows(locate(source), {1, 2}, Path(name))
    assert formats.read_tasks(name, hooks) == formats.read_tasks(TASKS, hooks)


def test_rows_from_parquet_keep_their_types():
    pyarrow = pytest.importorskip("pyarrow")
    table = as_arrow(TASKS).append_column("small", pyarrow.array([1, 2], pyarrow.int8()))
    pytest.importorskip("pyarrow.parquet").write_table(table, "all.parquet")
    copy_rows(locate("all.parquet"), {1}, Path("kept.parquet"))
    assert (
        pyarrow.parquet.read_table("kept.parquet") == pyarrow.parquet.read_table("all.parquet")[1:]
    )


def test_the_source_is_never_overwritten(save):
    target = save("all.jsonl", TASKS)
    with pytest.raises(InputError, match="write to another file"):
        check_copy(locate("*.jsonl"), target)


def test_a_pipe_is_read_but_not_copied_from(is_the_same):
    reading, writing = os.pipe()
    with open(reading), open(writing, "wb") as pipe:
        pipe.write(gzip.compress(json.dumps(TASKS).encode()))
        pipe.close()
        with pytest.raises(InputError, match="a pipe cannot be read twice"):
            check_copy(locate(f"/dev/fd/{reading}"), Path("kept.jsonl"))
        assert is_the_same(SAMPLES, f"/dev/fd/{reading}")


@pytest.fixture
def served(folder):
    """The address of the test's own folder, on loopback."""
    pytest.importorskip("aiohttp")
    handler = partial(SimpleHTTPRequestHandler, directory=folder)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


def test_files_at_an_address(is_the_same, save, served):
    save("s.jsonl.gz", gzip.compress(save("s.jsonl", SAMPLES).read_bytes()))
    tasks = as_csv(TASKS, "t.csv")
    assert is_the_same(f"http://{served}/s.jsonl.gz", f"http://{served}/{tasks}?version=1")


def test_an_address_is_shown_without_its_password_or_signature(hooks, save, served):
    save("t.jsonl", TASKS)
    dataset = formats.read(SAMPLES, f"http://me:secret@{served}/t.jsonl?sign=secret", hooks)
    assert dataset.tasks_source == f"http://{served}/t.jsonl"
    with pytest.raises(InputError, match=r"gone\.jsonl: ") as refusal:
        formats.read(SAMPLES, f"http://me:secret@{served}/gone.jsonl?sign=se%2Fcret", hooks)
    assert "cret" not in str(refusal.value)


def test_an_address_of_an_unknown_kind_is_refused(hooks):
    with pytest.raises(InputError, match=r"nowhere://t: cannot be read: .*not known"):
        formats.read(SAMPLES, "nowhere://t", hooks)


@pytest.mark.slow
def test_parquet_shards_in_s3(is_the_same, monkeypatch):
    s3fs = pytest.importorskip("s3fs")
    server = pytest.importorskip("moto.server").ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    try:
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{server.get_host_and_port()[1]}")
        monkeypatch.setenv("AWS_ACCESS_KEY_ID", "dummy")
        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "dummy")
        monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        bucket = s3fs.S3FileSystem()
        bucket.mkdir("sets")
        for number, row in enumerate(TASKS):
            bucket.put_file(as_parquet([row], "shard"), f"sets/code/{number}.parquet")
        assert is_the_same(SAMPLES, "s3://sets/code/*.parquet")
    finally:
        server.stop()


@pytest.mark.slow
def test_hugging_face_tables(is_the_same):
    dataset = pytest.importorskip("datasets").Dataset
    tables = [dataset.from_dict(columns(rows)) for rows in (SAMPLES, TASKS)]
    assert is_the_same(*tables)


@pytest.mark.slow
def test_a_file_in_a_hugging_face_dataset(is_the_same, save, served, monkeypatch):
    pytest.importorskip("huggingface_hub")
    Path("datasets/lab/code/resolve/main").mkdir(parents=True)
    size = save("datasets/lab/code/resolve/main/t.jsonl", TASKS).stat().st_size
    Path("api/datasets/lab/code/tree").mkdir(parents=True)
    save("api/datasets/lab/code/index.html", '{"id": "lab/code"}')
    listing = [{"type": "file", "path": "t.jsonl", "size": size, "oid": "0"}]
    save("api/datasets/lab/code/tree/main", json.dumps(listing))
    monkeypatch.setitem(fsspec.config.conf, "hf", {"endpoint": f"http://{served}", "token": False})
    assert is_the_same(SAMPLES, "hf://datasets/lab/code/*.jsonl")
