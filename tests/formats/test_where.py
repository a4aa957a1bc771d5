import datetime

import pytest

from pytest_codeexec import formats
from pytest_codeexec.errors import InputError
from pytest_codeexec.formats.where import Filter

ROW = {
    "date": "2024-08-01T21:00:00",
    "rating": 900,
    "level": "Hard",
    "tags": ["dp", "math"],
    "valid": True,
    "metadata": '{"site": "atcoder"}',
    "extra": {"split": "test"},
}


@pytest.mark.parametrize(
    ("condition", "holds"),
    [
        ("date>=2024-08-01", True),
        ("date<=2024-08-01", True),
        ("date>2024-08-01", False),
        ("date=2024-08", True),
        ("date<2024-08-01 21:30", True),
        ("rating<1000", True),
        ("rating == 9e2", True),
        ("level=hard", True),
        ("level=easy,hard", True),
        ("level!=easy,hard", False),
        ("tags=dp", True),
        ("tags!=dp", False),
        ("valid=true", True),
        ("site=atcoder", True),
        ("metadata.site=leetcode", False),
        ("extra.split=test", True),
        ("absent!=x", False),
    ],
)
def test_conditions(condition, holds):
    assert Filter([condition]).keeps(ROW) is holds


TASKS = [
    {"task_id": n, "targets": [f"f({n})"], "day": datetime.date(2024, n, 1), "level": "easy"}
    for n in (1, 2, 3)
]
SAMPLES = [{"task_id": n, "completion": str(n)} for n in (1, 2)]


def texts(dataset):
    return [(sample.name, sample.text) for sample in dataset.samples]


def test_a_window_of_dates_leaves_out_tasks_and_their_samples(hooks):
    dataset = formats.read(SAMPLES, TASKS, hooks, where=["day>=2024-02-01", "level=easy"])
    assert (texts(dataset), dataset.task_ids) == ([("2[0]", "2")], ("2", "3"))
    assert dataset.notes == ("day>=2024-02-01 and level=easy keeps 2 of 3 tasks",)
    assert dataset.unsampled == {"3": {"day": "2024-03-01", "level": "easy"}}


def test_conditions_apply_to_tasks_in_the_samples_own_rows(hooks):
    rows = [{**task, **sample} for task, sample in zip(TASKS, SAMPLES, strict=False)]
    dataset = formats.read(rows, None, hooks, where=["task_id>1"])
    assert (texts(dataset), dataset.task_ids) == ([("2[0]", "2")], ("2",))


def test_a_condition_on_a_field_of_the_samples_is_refused(hooks):
    rows = [{**TASKS[0], **SAMPLES[0], "temperature": heat} for heat in (0.2, 0.8)]
    with pytest.raises(InputError, match="item 2: task '1': only some of its rows meet"):
        formats.read(rows, None, hooks, where=["temperature=0.2"])


@pytest.mark.parametrize("level", ["easy", "hard"])
def test_a_condition_chooses_between_tasks_of_one_id(hooks, level):
    tasks = [{**TASKS[0], "level": name} for name in ("easy", "hard")]
    [sample] = formats.read(SAMPLES[:1], tasks, hooks, where=[f"level={level}"]).samples
    assert sample.task.labels["level"] == level


@pytest.mark.parametrize("lists", [[["a"], ["b"], ["c"]], [["b"], ["c"]]])
def test_samples_without_ids_are_for_all_tasks_or_for_the_chosen_ones(hooks, lists):
    dataset = formats.read(lists, TASKS, hooks, where=["task_id>=2"])
    assert texts(dataset) == [("2[0]", "b"), ("3[0]", "c")]


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        ("level", "'level' is no condition"),
        ("day=>2024", "is no condition"),
        ("levle=easy", "no task has the field 'levle'. The first has .*'level'"),
        ("level=hard", "no task meets level=hard"),
        ("task_id=3", "no sample's task meets task_id=3"),
        ("day>=2024-2-1", "only numbers, and dates written as 2024-08-01, have an order"),
        ("level>easy", "have an order"),
    ],
)
def test_a_condition_that_cannot_be_meant_is_refused(hooks, condition, message):
    with pytest.raises(InputError, match=message):
        formats.read(SAMPLES, TASKS, hooks, where=[condition])


def test_partial_counts_the_samples_of_unknown_tasks_and_leaves_them_out(hooks):
    samples = [*SAMPLES, {"task_id": 9, "completion": ["a", "b"]}]
    dataset = formats.read(samples, TASKS, hooks, partial=True)
    assert (len(dataset.samples), dataset.left_out) == (2, 2)
    assert dataset.notes == ("2 samples of unknown tasks left out, such as '9'",)
    with pytest.raises(InputError, match="none of the samples' tasks"):
        formats.read(samples[2:], TASKS, hooks, partial=True)
