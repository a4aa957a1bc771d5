import pytest
from made_up import results, run_of
from msgspec.structs import replace

from pytest_codeexec.errors import InputError
from pytest_codeexec.metrics.merge import merge
from pytest_codeexec.metrics.run import Saved
from pytest_codeexec.model import Settings

WHOLE = results("PPf fft Pse")


def cut(rows, **run):
    """A shard of the file that gave WHOLE."""
    return Saved(run_of(rows, samples_total=9, tasks_total=3, **run), rows)


def own_file(rows, **run):
    return Saved(run_of(rows, **run), rows)


@pytest.mark.parametrize(
    "shards",
    [
        [cut(WHOLE[:3]), cut(WHOLE[3:])],
        [cut(WHOLE[::2]), cut(WHOLE[1::2])],
        [cut(WHOLE[:6]), cut(WHOLE[4:], samples_file="/runner/2/samples.jsonl")],
        [cut(WHOLE[:3]), cut(WHOLE[3:]), cut(WHOLE[:3])],
        [cut(WHOLE), cut(WHOLE)],
        [cut(WHOLE), cut(WHOLE[2:6], picked_by_outcome="--lf")],
        [cut(WHOLE[:2], samples_selected=3), cut(WHOLE[:3]), cut(WHOLE[3:])],
        [cut(results("P!f")), cut(WHOLE[1:])],
        [own_file(WHOLE[:3]), own_file(WHOLE[3:6]), own_file(WHOLE[6:])],
    ],
    ids=[
        "task",
        "node-id",
        "overlap",
        "repeated",
        "twice",
        "last-failed",
        "retried",
        "mended",
        "separate-files",
    ],
)
def test_shards_add_up_to_the_whole_run(shards):
    merged = merge(shards)
    assert merged.results == WHOLE
    assert (merged.run.samples_total, merged.run.tasks_total, merged.flaws) == (9, 3, [])


@pytest.mark.parametrize(
    "second",
    [
        own_file([replace(WHOLE[0], text="another reply"), *WHOLE[1:]]),
        own_file(WHOLE, samples_file="seed2.jsonl"),
        own_file([replace(row, model="another") for row in WHOLE]),
    ],
)
def test_separate_files_are_numbered_on(second):
    merged = merge([own_file(WHOLE), second, second])
    assert [row.sample for row in merged.results if row.task_id == "t1"] == [0, 1, 2, 3, 4, 5]
    assert (len(merged.results), merged.run.samples_total, merged.flaws) == (18, 18, [])


def test_a_shard_that_stopped_early_leaves_the_run_incomplete():
    merged = merge([cut(WHOLE[:2], samples_selected=3), cut(WHOLE[3:])])
    assert "incomplete" in merged.flaws[0]


def test_a_shard_picked_by_outcome_taints_the_run():
    merged = merge([cut(WHOLE[:2], picked_by_outcome="-k pass"), cut(WHOLE[3:])])
    assert merged.run.picked_by_outcome == "-k pass"


def test_a_task_that_another_shard_solves_is_not_broken():
    merged = merge([cut(WHOLE[2:6], broken={"t0": "why", "t1": "why"}), cut(WHOLE[:2])])
    assert merged.run.broken == {"t1": "why"}


def test_shards_graded_on_other_terms_are_refused():
    with pytest.raises(InputError, match="--codeexec-timeout 9 against unset"):
        merge([cut(WHOLE[:3]), cut(WHOLE[3:], settings=Settings(timeout_s=9.0))])
    with pytest.raises(InputError, match=r"other tests .* for t0"):
        merge([cut(WHOLE[:1]), cut([replace(WHOLE[1], task_digest="new")])])


def test_a_task_is_unsampled_only_if_no_shard_has_it():
    first = own_file(WHOLE[:3], unsampled={"t1": {}, "t2": {}})
    second = own_file(WHOLE[3:6], unsampled={"t0": {}, "t2": {}})
    assert merge([first, second]).run.unsampled == {"t2": {}}


def test_shards_chosen_by_conditions_add_up_unless_they_overlap():
    easy = own_file(WHOLE[:6], where=("level=easy",))
    merged = merge([easy, own_file(WHOLE[6:], where=("level=hard",))])
    assert (merged.results, merged.run.tasks_total) == (WHOLE, 3)
    assert merged.run.where == ("level=easy or level=hard",)
    with pytest.raises(InputError, match="shares t1"):
        merge([easy, own_file(WHOLE[3:], where=("year>2020",))])
