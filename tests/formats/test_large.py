import base64
import gzip
import json
import pickle
import random
import tracemalloc
import zlib

import pytest

from pytest_codeexec import formats
from pytest_codeexec.errors import InputError
from pytest_codeexec.formats import large
from pytest_codeexec.model import Streams

TEXT = random.Random(0).randbytes(100_000).hex()


@pytest.fixture(autouse=True)
def no_room(monkeypatch):
    monkeypatch.setattr(large, "ROWS_IN_MEMORY", 0)


def livecodebench_row(name, text=TEXT):
    cases = json.dumps([{"input": text, "output": name}])
    return {
        "question_id": name,
        "public_test_cases": '[{"input": "1", "output": "2"}]',
        "private_test_cases": base64.b64encode(zlib.compress(pickle.dumps(cases))).decode(),
    }


def apps_row(name):
    tests = {"inputs": ["1", TEXT], "outputs": ["2", name]}
    return {"problem_id": name, "input_output": json.dumps(tests)}


def nested_row(name):
    return {"name": name, "public_tests": {"input": ["1", TEXT], "output": ["2", name]}}


@pytest.mark.parametrize("name", ["t.jsonl", "t.jsonl.gz"])
@pytest.mark.parametrize("row", [livecodebench_row, apps_row, nested_row])
def test_large_tests_stay_on_disk_until_they_are_needed(hooks, save, row, name):
    path = save("t.jsonl", [row(str(number)) for number in range(60)])
    if name.endswith(".gz"):
        path = save(name, gzip.compress(path.read_bytes(), 1))
    formats.read_tasks([row("warm")], hooks)
    tracemalloc.start()
    tasks = formats.read_tasks(path, hooks)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 20 * len(TEXT)
    assert tasks[7].tests == Streams((), ())
    assert tasks[7].unpacked().tests == Streams(("1", TEXT), ("2", "7"))


@pytest.mark.parametrize("row", [livecodebench_row, apps_row])
def test_a_large_tasks_digest_follows_its_tests_and_not_their_place(hooks, save, monkeypatch, row):
    rows = [row("a"), row("b")]
    digests = [task.digest for task in formats.read_tasks(save("t.jsonl", rows), hooks)]
    monkeypatch.undo()
    assert digests == [task.digest for task in formats.read_tasks(rows, hooks)]
    assert len(set(digests)) == 2


def test_packed_tests_are_unpacked_without_any_other_copy(hooks, save):
    cases = json.dumps([{"input": TEXT, "output": ""}] * 50)
    packed = base64.b64encode(zlib.compress(pickle.dumps(cases), 1)).decode()
    [task] = formats.read_tasks(save("t.jsonl", [{"private_test_cases": packed}]), hooks)
    tracemalloc.start()
    whole = task.unpacked()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert whole.tests.inputs == (TEXT,) * 50
    assert peak < 1.2 * len(cases)


def test_packed_tests_whose_slashes_are_escaped_as_pandas_writes_them(hooks, save):
    line = json.dumps(livecodebench_row("a")).replace("/", "\\/")
    [task] = formats.read_tasks(save("t.jsonl", line), hooks)
    assert task.unpacked().tests == Streams(("1", TEXT), ("2", "a"))


def test_packed_tests_are_not_opened_before_they_are_needed(hooks, save):
    row = {**livecodebench_row("a"), "private_test_cases": "damaged!" * 10_000}
    [task] = formats.read_tasks(save("t.jsonl", [row]), hooks)
    with pytest.raises(InputError, match=r"t\.jsonl:1: .*cannot be unpacked"):
        task.unpacked()


def test_a_file_that_changes_during_the_run_is_not_trusted(hooks, save):
    [task] = formats.read_tasks(save("t.jsonl", [livecodebench_row("a")]), hooks)
    save("t.jsonl", [livecodebench_row("a", TEXT + "more")])
    with pytest.raises(InputError, match="has changed since the run began"):
        task.unpacked()
