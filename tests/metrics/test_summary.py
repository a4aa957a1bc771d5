import pytest
from made_up import judged, result, results, summary_of

from pytest_codeexec.model import Settings


def values(figures):
    return {name: figure.value for name, figure in figures.items()}


def test_every_task_weighs_the_same():
    summary = summary_of(results("PP ffffffts"), ks=(1, 2))
    assert values(summary.figures) == {"pass@1": 0.5, "pass@2": 0.5, "score": (1 + 3 / 8) / 2}
    assert summary.exit_codes == {
        "pass": 2,
        "assertion_fail": 6,
        "syntax_error": 1,
        "timeout": 1,
        "error": 0,
    }


def test_k_above_one_tasks_n_is_not_available():
    summary = summary_of(results("PPf Pf Pff"), ks=(1, 3))
    assert summary.figures["pass@3"].value is None
    assert "as few as 2 in 1 of 3 tasks" in summary.figures["pass@3"].why_not
    assert [task.pass_at_k[3] for task in summary.tasks] == [1, None, 1]


@pytest.mark.parametrize(
    ("outcomes", "run", "why"),
    [
        ("PP P!", {}, "1 sample had a harness fault"),
        ("!", {}, "harness fault"),
        ("PP", {"picked_by_outcome": "--lf"}, "picked by outcome (--lf)"),
        ("PP", {"samples_selected": 3}, "2 results for 3 samples"),
        ("PP", {"samples_selected": 1}, "2 results for 1 sample"),
        ("", {}, "no sample was graded"),
    ],
)
def test_no_figure_rests_on_a_skewed_set_of_samples(outcomes, run, why):
    summary = summary_of(results(outcomes, passed_base=True, passed_as_given=True), **run)
    for figure in (*summary.figures.values(), *summary.base.values(), *summary.as_given.values()):
        assert figure.value is None
        assert why in figure.why_not


def test_a_harness_fault_is_no_wrong_answer():
    summary = summary_of(results("P! Pf"))
    assert (summary.harness_faults, sum(summary.exit_codes.values())) == (1, 3)
    assert [(task.n, task.c, task.pass_at_k) for task in summary.tasks] == [
        (1, 1, {1: None}),
        (2, 1, {1: 0.5}),
    ]
    assert [(loss.cause, loss.samples) for loss in summary.losses] == [("wrong answers", 1)]


def test_as_given_and_base_scores():
    rows = [
        result("P", sample=0, code="x = 1", passed_as_given=False, passed_base=True),
        result("P", sample=1, passed_base=True),
        result("f", sample=2, passed_base=True, reused=True),
        result("s", sample=3),
    ]
    summary = summary_of(rows)
    assert (values(summary.as_given), values(summary.base)) == ({"pass@1": 0.25}, {"pass@1": 0.75})
    assert (summary.changed_by_extraction, summary.reused) == (1, 1)
    plain = summary_of(results("Pf"))
    assert plain.as_given == plain.base == {}


def test_finding_no_code_is_a_change_only_if_the_text_passes_as_given():
    comments = summary_of([result("s", passed_as_given=False)])
    assert (comments.changed_by_extraction, comments.as_given) == (0, {})
    lost = summary_of([result("s", passed_as_given=True)])
    assert (lost.changed_by_extraction, values(lost.as_given)) == (1, {"pass@1": 1})


def test_groups_by_a_label():
    rows = [
        result("P", "a", labels={"level": "easy"}),
        result("f", "b", labels={"level": "easy"}),
        result("f", "c", labels={"level": "hard"}),
        result("P", "d"),
    ]
    groups = summary_of(rows, group_by=("level",)).groups["level"]
    assert [(group.name, group.tasks, group.figures["pass@1"].value) for group in groups] == [
        ("(none)", 1, 1),
        ("easy", 2, 0.5),
        ("hard", 1, 0),
    ]


def test_format_means_leave_out_tasks_without_a_format():
    summary = summary_of(judged([8, 4]) + judged([0], "regex") + results("f"))
    means = [summary.figures[f"{name}_score"].value for name in ("syntax", "model", "final")]
    assert means == [10, 4, 7]
    assert {g.name: g.figures["final_score"].value for g in summary.formats} == {
        "json": 8,
        "regex": 5,
    }


def test_a_missing_model_score_is_never_assumed():
    figures = summary_of(judged([8, None])).figures
    assert (figures["syntax_score"].value, figures["final_score"].value) == (10, None)
    assert (
        figures["final_score"].why_not == "only 1 of 2 samples have a model score (9.00 on those)"
    )


def test_losses_add_up_to_what_pass_at_1_lacks():
    summary = summary_of(results("Pfft se Pt ee"), broken={"t3": "its reference fails"})
    assert {loss.cause: loss.points for loss in summary.losses} == {
        "broken tasks": 1 / 4,
        "time limit": 3 / 16,
        "errors while loading": 1 / 8,
        "invalid syntax": 1 / 8,
        "wrong answers": 1 / 8,
    }
    assert summary.figures["pass@1"].value == 3 / 16


def test_missing_modules_are_named():
    details = ["No module named 'scipy'"] + ["No module named 'pandas'"] * 2 + ["'a; b'"]
    rows = [result("e", sample=i, reason="missing_module", detail=d) for i, d in enumerate(details)]
    assert list(summary_of(rows).losses[0].modules.items()) == [("pandas", 2), ("scipy", 1)]


@pytest.mark.parametrize(
    ("fields", "option"),
    [
        ({"reason": "missing_module"}, "--codeexec-python"),
        ({"reason": "denied_import", "detail": "denied 'shutil'"}, "-allow-import shutil"),
        ({"reason": "time_limit"}, "--codeexec-timeout"),
        ({"reason": "memory"}, "--codeexec-memory"),
        ({"reason": "cut_off"}, "token limit"),
        ({"reason": "invalid_syntax", "text": "```json\n1\n```"}, "--codeexec-extract auto"),
    ],
)
def test_advice_names_an_option_only_where_it_matters(fields, option):
    suspect = [result("e", "suspect", **fields)]
    settings = Settings(extract="none")
    assert option in summary_of(suspect + results("fff"), settings=settings).advice
    assert summary_of(suspect + results("f" * 50), settings=settings).advice == ""


def test_no_advice_that_would_not_help():
    assert summary_of(results("tt", reason="never_ends")).advice == ""
    assert summary_of(results("ss", text="```\n(\n```")).advice == ""
