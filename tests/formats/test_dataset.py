import json
from pathlib import Path

import msgspec
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from pytest_codeexec import formats
from pytest_codeexec.errors import InputError


def task_row(task_id, target="f()", **more):
    return {"task_id": task_id, "targets": [target], **more}


def sample_row(task_id, **more):
    return {"task_id": task_id, "completion": "", **more}


def targets(dataset):
    return [sample.task.tests.targets[0] for sample in dataset.samples]


def test_own_tests_come_first_and_then_the_file_beside(read, save):
    save("tasks.jsonl", [task_row(name, "beside()") for name in "abc"])
    dataset = read([sample_row("a", targets=["own()"]), sample_row("b")])
    assert targets(dataset) == ["own()", "beside()"]
    assert dataset.task_ids == ("a", "b", "c")
    assert dataset.tasks_source == "the samples' own rows and tasks.jsonl"
    assert dataset.files == (Path("samples.jsonl"), Path("tasks.jsonl"))


def test_the_file_beside_is_left_alone_when_nothing_needs_it(read, save):
    save("tasks.jsonl", "broken")
    assert read([sample_row("a", targets=["own()"])]).task_ids == ("a",)


def test_named_tasks_win_over_own_tests(read):
    dataset = read([sample_row("a", targets=["own()"])], [task_row("a", "named()")])
    assert (targets(dataset), dataset.tasks_source) == (["named()"], "named.jsonl")


@pytest.mark.parametrize("note", [{"format": "python"}, {"test_cases": ["assert example()"]}])
def test_a_note_in_the_samples_row_does_not_replace_its_tasks_tests(read, save, note):
    save("tasks.jsonl", [task_row("a", "beside()")])
    assert targets(read([sample_row("a", **note)])) == ["beside()"]


def test_a_training_row_with_a_reply_needs_no_other_file(read):
    assert targets(read([{"id": "a", "test_cases": ["own()"], "response": ""}])) == ["own()"]


def test_rows_of_one_task_share_it_and_keep_only_the_labels_they_agree_on(read):
    own = {"targets": ["f()"], "level": "easy"}
    rows = [sample_row("a"), sample_row("a", seed=1, **own), sample_row("a", seed=2, **own)]
    first, *others = (sample.task for sample in read(rows).samples)
    assert all(other is first for other in others)
    assert first.labels == {"level": "easy"}


def test_one_id_with_different_tests_is_refused(read):
    with pytest.raises(
        InputError, match=r"samples.jsonl:2: task 'a': an earlier row .* different tests"
    ):
        read([sample_row("a", targets=["f()"]), sample_row("a", targets=["g()"])])


@pytest.mark.parametrize(
    ("in_samples", "in_tasks"),
    [(2, "2"), ("Mbpp/2", 2), (2, "Mbpp/2"), ("mbpp/2", "Mbpp/2"), ("HumanEval_2", "HumanEval/2")],
)
def test_ids_join_across_spellings(read, in_samples, in_tasks):
    tasks = [{"task_id": name, "test_list": ["assert f()"]} for name in (in_tasks, 22)]
    assert read([sample_row(in_samples)], tasks).samples[0].task.id == str(in_tasks)


@pytest.mark.parametrize(
    ("samples", "tasks", "message"),
    [
        (["b"], None, "samples.jsonl:1: unknown task 'b'.*--codeexec-tasks"),
        (["b"], [task_row("a")], "samples.jsonl:1: unknown task 'b'.*look like 'a'"),
        (["a", "b"], [task_row("a")], "2: unknown task 'b'.*lacks 1 of the 2.*another version"),
        (["Mbpp/7"], [task_row("Mbpp/2")], "has ids of this kind.*another version"),
        (["x/2"], [task_row("y/2")], "unknown task"),
        (["HumanEval/2"], [{"task_id": 2, "test_list": []}], "unknown task"),
        (["x/2", "y/2"], [task_row(2)], "unknown task 'y/2'"),
        (["x/0"], [{"targets": []}], "unknown task 'x/0'.* numbered from 0"),
        ([2], [task_row("x/2"), task_row("y/2")], "could be 'x/2' or 'y/2'"),
        ([2], [task_row(2), task_row("2")], "named.jsonl:2: duplicate task '2'.*named.jsonl:1"),
        ([2], [task_row(2), {"targets": []}], "named.jsonl:2: `task_id` is missing"),
        ([2], [{"targets": []}, task_row(2)], "named.jsonl:1: `task_id` is missing"),
        ([2], [{"task_id": 2, "tests": []}], "named.jsonl:1: task '2': it has no tests.*'tests'"),
        ([2], [], "named.jsonl: it is empty"),
    ],
)
def test_a_join_that_is_not_certain_is_refused(read, samples, tasks, message):
    with pytest.raises(InputError, match=message):
        read([sample_row(task_id) for task_id in samples], tasks)


def test_only_tasks_with_samples_are_unpacked(read):
    tasks = [task_row("a"), {"question_id": "b", "private_test_cases": "damaged"}]
    assert read([sample_row("a")], tasks).task_ids == ("a", "b")


def test_tasks_without_ids_are_numbered_by_position(save, hooks):
    path = save("t.json", [{"task": "A", "format": "Regex"}, {"task": "B", "format": "json"}])
    tasks = formats.read_tasks(str(path), hooks)
    assert [(t.id, t.format, t.tests) for t in tasks] == [("0", "regex", None), ("1", "json", None)]


def test_a_join_on_position_numbers_is_noted(read):
    dataset = read([sample_row(0)], [{"Task Id": 1, "targets": ["f()"]}])
    assert dataset.notes == ("the tasks have no ids, so they are numbered from 0",)


def test_rows_in_memory(hooks):
    tasks = [{"task_id": 1, "targets": ("f()",)}]
    dataset = formats.read(iter([sample_row(1, completion="\ud800")]), iter(tasks), hooks)
    assert (targets(dataset), dataset.samples[0].text, dataset.files) == (["f()"], "\ufffd", ())
    with pytest.raises(InputError, match="samples, item 2: unknown task '2'"):
        formats.read([sample_row(1), sample_row(2)], tasks, hooks)


CASES = [{"input": "1", "output": "1"}]
PART = {"type": "text", "text": "x"}
CHOICE = {"message": {"content": "x"}, "finish_reason": "stop"}
SOUND_ROWS = [
    {"targets": ["f()"], "metadata": {"timeout_s": 1}, "format": "python", "language": "python"},
    {"prompt": "def f():\n", "entry_point": "f", "test": "def check(c):\n    assert c()"},
    {"text": "Write f.", "code": "f = int", "test_list": ["assert f()"], "test_imports": []},
    {"entry_point": "f", "canonical_solution": "f = int", "base_input": [[1]], "atol": 0},
    {"entry_point": "f", "test_inputs": ["(1,)"], "test_outputs": ["1"]},
    {"input_output": {"inputs": [[{"1": 1}]], "outputs": [[1]], "fn_name": "f"}, "solutions": []},
    {"input_output": {"inputs": [["1"]], "outputs": ["1"]}, "question": "Echo."},
    {"public_test_cases": [{"input": "1", "output": "1"}], "metadata": {"func_name": "f"}},
    {"doc": {"task_id": 1, "targets": []}, "filtered_resps": [["x"]], "filter": "none"},
    {"test_case": {"task": "A", "format": "json"}, "output": "{}", "model_score": 1},
    {"official_tests": CASES, "time_limit": 1, "generated_checker": "1", "input_mode": "stdio"},
    {"public_tests": {"input": ["1"], "output": ["1"]}, "time_limit": {"seconds": 1}},
    {"private_tests": CASES, "solutions": {"language": [3], "solution": ["1"]}},
    {"verification_info": {"language": "py", "test_cases": [{**CASES[0], "fn_name": "f"}]}},
    {"reward_model": {"ground_truth": {"assert_case": ["assert f()"], "inputs": [""]}}},
    {"tests": {"test_code": "assert f()", "import_prefix": "", "entry_point": "f"}, "header": ""},
    {"name": "mbpp_1_f", "language": "lua", "prompt": "f", "tests": "f()", "stop_tokens": []},
    {"test": "assert Solution()", "prompt": [{"content": "import re"}], "suffix": ""},
    {"language": "cpp", "entry_point": "f", "test_inputs": ["1"], "test_outputs": ["{1}"]},
    {"targets": ["f()"], "completion": {"choices": [CHOICE], "model": "m"}},
    {"targets": ["f()"], "completion": {"output": [{"type": "message", "content": [PART]}]}},
    {"targets": ["f()"], "completion": [{"role": "assistant", "content": [PART]}]},
]
ODD_VALUES = [
    None,
    True,
    -1,
    10**400,
    float("nan"),
    "",
    " ",
    "[",
    "\ud800\0",
    [],
    [[]],
    {},
    {"a": []},
]


def slots(value):
    """Every place in a row where a value stands."""
    if isinstance(value, dict | list):
        for key in list(value) if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from slots(value[key])


@settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=400,
    suppress_health_check=list(HealthCheck),
)
@given(data=st.data())
def test_a_damaged_row_is_read_or_refused_but_never_lost(read, data):
    row = json.loads(json.dumps(sample_row("a", **data.draw(st.sampled_from(SOUND_ROWS)))))
    holder, key = data.draw(st.sampled_from(list(slots(row))))
    holder[key] = data.draw(st.sampled_from(ODD_VALUES))
    try:
        outcome = read([row]).samples
    except InputError as error:
        outcome = str(error)
    if isinstance(outcome, str):
        assert outcome.startswith("samples.jsonl:")
    else:
        assert len(outcome) == 1
        assert msgspec.msgpack.encode(outcome)
