import pytest
from made_up import judged, result, results, run_of, summary_of
from msgspec.structs import replace

from pytest_codeexec.errors import InputError
from pytest_codeexec.metrics.gates import Threshold, judge_gates, parse_threshold
from pytest_codeexec.metrics.run import Saved
from pytest_codeexec.model import Settings


def gate(rows, *thresholds, problems=(), **run):
    parsed = [parse_threshold(text) for text in thresholds]
    return judge_gates(summary_of(rows, **run), rows, parsed, other_problems=problems).gate


def against(before, after, **baseline_run):
    earlier = Saved(run_of(before, **baseline_run), before)
    return judge_gates(summary_of(after), after, [], earlier).gate


def failure(found):
    assert not found.holds
    return "; ".join(check.says for check in found.checks if not check.holds)


def test_thresholds_are_read():
    assert parse_threshold(" Pass@10 = .5") == Threshold("pass@10", 0.5)
    assert parse_threshold("score=1") == Threshold("score", 1)
    assert parse_threshold("final_score=7.5") == Threshold("final_score", 7.5)


@pytest.mark.parametrize(
    "text",
    ["", "0.4", "pass@1", "pass@1=", "pass@0=0.1", "passes=0.1", "pass@1>=0.4", "final_score=11"]
    + [f"pass@1={value}" for value in ("nan", "-inf", "-1", "40", "40%", "0,4", "0.4,pass@2=0.9")],
)
def test_a_threshold_that_makes_no_sense_is_refused(text):
    with pytest.raises(InputError):
        parse_threshold(text)


def test_no_gate_unless_asked():
    assert gate(results("P!"), problems=["a test failed"]) is None


def test_a_figure_right_on_the_threshold_holds():
    assert gate(results("Pffffffff" + "f " + "PPPPPPPfff"), "pass@1=0.4").holds


def test_every_threshold_must_hold():
    assert failure(gate(results("Pf"), "pass@1=0.5", "score=0.8")) == "score 0.750 < 0.8"


def test_a_near_miss_shows_enough_digits():
    assert failure(gate(results("PPf"), "pass@1=0.6667")) == "pass@1 0.66667 < 0.6667"


def test_base_and_plus_scores_have_gates_of_their_own():
    rows = results("Pf", passed_base=True)
    assert failure(gate(rows, "base_pass@1=1", "pass@1=1")) == "pass@1 0.500 < 1"


def test_a_k_that_was_not_asked_for_is_worked_out():
    assert gate(results("Pf"), "pass@2=1").holds


@pytest.mark.parametrize(
    ("rows", "metric", "more", "why"),
    [
        (results("PP"), "pass@3", {}, "needs 3 samples"),
        (results("PP"), "base_pass@1", {}, "no task has base tests"),
        (results("PP"), "pass@1", {"unsampled": {"t9": {}}}, "no sample for 1 task (t9)"),
        (results("PP"), "syntax_score", {}, "no task has a format"),
        (judged([None]), "final_score", {}, "no sample has a model score"),
        (judged([10, None]), "model_score", {}, "only 1 of 2"),
        (results("PP!"), "pass@1", {}, "harness fault"),
        (results("PP"), "pass@1", {"samples_selected": 3}, "incomplete"),
        (results("PP"), "score", {"picked_by_outcome": "-k pass"}, "-k pass"),
        (results("PP"), "pass@1", {"problems": ["a worker crashed"]}, "a worker crashed"),
        ([], "pass@1", {}, "no sample"),
        (judged([float("nan")]), "final_score", {}, "nan"),
    ],
)
def test_even_a_threshold_of_zero_fails_on(rows, metric, more, why):
    assert why in failure(gate(rows, f"{metric}=0", **more))


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("P " * 12, "f " * 5 + "P " * 7),
        ("PPPPPPPPPP " * 12, "ffffffffff " * 3 + "PPPPPPPPPP " * 9),
        ("PPPPP " * 3, "fffff fffff Pffff"),
        ("PPPPPPPPPP", "Pfffffffff"),
        ("PPPPPPPPPf " * 20, "f " * 10 + "P " * 10),
    ],
)
def test_a_real_drop_fails_on_a_small_suite(before, after):
    assert "worse than the baseline" in failure(against(results(before), results(after)))


@pytest.mark.parametrize(
    "after", ["Pf " * 10, "PP " * 10, "ff " + "Pf " * 9, "ff ff ff PP PP " + "Pf " * 5]
)
def test_noise_and_gains_hold(after):
    assert against(results("Pf " * 10), results(after)).holds


@pytest.mark.parametrize("n", [1, 3, 5, 10, 50])
def test_one_task_among_many_is_no_trend(n):
    rest = f" {'P' * n}" * 29
    assert against(results("P" * n + rest), results("f" * n + rest)).holds


def test_tasks_that_changed_are_listed_largest_first():
    found = against(results("PP PP ff Pf Pf Pf"), results("Pf ff Pf Pf Pf Pf")).comparisons[0]
    assert [change.task_id for change in found.worse] == ["t1", "t0"]
    assert [(c.task_id, c.before, c.after) for c in found.better] == [("t2", 0, 0.5)]


@pytest.mark.parametrize(
    ("before", "run", "why"),
    [
        ([result("P", "other")], {}, "no task in common"),
        (results("P P P P"), {}, "4 tasks in common with the baseline: too few"),
        (results("f " * 9), {"picked_by_outcome": "--lf"}, "picked by outcome"),
        (results("f " * 9), {"samples_selected": 20}, "incomplete"),
        (results("! " * 9), {}, "harness fault"),
    ],
)
def test_a_baseline_that_proves_nothing_fails(before, run, why):
    assert why in failure(against(before, results("P " * 9), **run))


def test_a_baseline_with_other_tasks_or_limits_is_pointed_out():
    before = [*results("P " * 8, task_digest="old"), result("P", "gone")]
    found = against(before, results("P " * 9), settings=Settings(timeout_s=10.0))
    assert found.holds
    gone, new, changed, limits = found.notes
    assert "gone" in gone
    assert "t8" in new
    assert "in 8 tasks" in changed
    assert "--codeexec-timeout 10 against unset" in limits


def test_a_drop_is_split_by_cause_over_the_tasks_in_common():
    before = [*results("PP PP Pf ee", passed_base=True), result("s", "gone")]
    found = against(before, results("Pt tt Pf Pe ss", passed_base=False))
    assert [(shift.cause, shift.before, shift.after) for shift in found.shifts] == [
        ("time limit", 0, 3 / 8),
        ("wrong answers", 1 / 8, 1 / 8),
        ("errors while loading", 2 / 8, 1 / 8),
    ]
    assert found.notes[0] == "On the base tests alone: 1.000 -> 0.375."


def test_plain_mbpp_of_this_release_is_no_baseline_for_mbpp_plus():
    before, after = ([result("P", f"{way}{n}") for n in range(9)] for way in ("", "Mbpp/"))
    assert "no task in common" in failure(against(before, after))
    assert against(before, after, version="0.1.0").holds


def test_plain_mbpp_of_the_first_release_is_none_either():
    before = [result("P", str(n), tests_total=3) for n in range(9)]
    after = [result("P", f"Mbpp/{n}") for n in range(9)]
    assert "no task in common" in failure(against(before, after, version="0.1.0"))


def test_a_changed_task_is_named_across_releases_that_kept_their_digests():
    before = [result("P", task_digest="old"), *results("P " * 9)[1:]]
    assert "in 1 task: t0" in against(before, results("P " * 9), version="0.0.1").notes[-1]


def test_judged_runs_are_compared_on_the_final_score():
    before = judged([9, 8, 9, 7, 8, 9])
    assert "final_score 9.167 -> 7.500" in failure(against(before, judged([5, 6, 4, 5, 4, 6])))
    assert against(before, judged([8, 9, 9, 7, 7, 9])).holds
    assert "lacks" in failure(against(before, judged([9, 8, 9, 7, 8, None])))


def test_failed_tests_count_though_the_final_score_ignores_them():
    before = judged([9] * 8)
    after = [replace(row, passed=False, exit_code="assertion_fail") for row in before]
    assert "pass@1 1.000 -> 0.000" in failure(against(before, after))


def test_a_mixed_suite_fails_on_either_figure():
    before = judged([9] * 8) + results("P " * 8)
    assert "pass@1" in failure(against(before, judged([9] * 8) + results("f " * 8)))
    assert "final_score" in failure(against(before, judged([2] * 8) + results("P " * 8)))
