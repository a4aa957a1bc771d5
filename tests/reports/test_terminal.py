from made_up import judged, result, results, summary_of

from pytest_codeexec.metrics.gates import judge_gates, parse_threshold
from pytest_codeexec.reports import junit
from pytest_codeexec.reports.terminal import summary_lines


def lines(summary, verbose=False):
    return [text for text, _ in summary_lines(summary, 80, verbose)]


def words(summary):
    return " ".join(" ".join(lines(summary)).split())


def gated(rows, threshold, **run):
    return judge_gates(summary_of(rows, **run), rows, [parse_threshold(threshold)])


def test_long_tables_are_shortened_unless_verbose():
    summary = summary_of(results("Pf " * 100))
    assert "... and 88 more tasks (-v shows all)" in words(summary)
    assert sum(line.startswith("  t99 ") for line in lines(summary, verbose=True)) == 1


def test_long_names_give_way_to_the_figures():
    rows = [result("f", "x" * 150 + "/17", passed_as_given=True, passed_base=True)]
    summary = summary_of(rows, ks=(1, 10, 100), broken={rows[0].task_id: "why " * 200})
    assert max(map(len, lines(summary))) <= 80
    assert "x/17 1 0 0.000 n/a n/a 0.500" in words(summary)


def test_it_says_what_the_score_covers_and_why_one_is_missing():
    text = words(summary_of(results("Pf PP", reused=True), ks=(1, 5), tasks_total=164))
    assert "3 of 1,640 samples" in words(summary_of(results("PP f"), samples_total=1640))
    assert "4 samples, 2 of 164 tasks, 4 verdicts reused" in text
    assert "pass@5 is not available: it needs 5 samples a task, and there are as few as 2" in text


def test_harness_faults_are_named_and_leave_no_figure():
    text = words(summary_of(results("P!!", detail="no compiler")))
    assert "no compiler: 2 samples" in text
    assert "1.000" not in text


def test_format_means_overall_and_by_format():
    text = words(summary_of(judged([8, 4]) + judged([0], "regex")))
    assert "json 2 10.00 6.00 8.00 regex 1 10.00 0.00 5.00" in text
    assert "final_score 7.00" in text


def test_it_says_when_a_score_pools_several_models():
    rows = [result("P", model="a"), result("f", sample=1, model="b")]
    assert "Scored as one: a, b." in words(summary_of(rows))
    assert "Scored as one" not in words(summary_of([rows[0], result("f", sample=1)]))


def test_the_verdict_is_the_last_line():
    assert lines(gated(results("Pf"), "pass@1=0.6"))[-1] == "Gate FAILED: pass@1 0.500 < 0.6"
    assert lines(gated(results("Pf"), "pass@1=0.5"))[-1] == "Gate passed: pass@1 0.500 >= 0.5"
    partial = gated(results("Pf"), "pass@1=0.5", tasks_total=9)
    assert lines(partial)[-1].startswith("Gate passed on 2 samples, 1 of 9 tasks:")


def test_junit_properties_leave_out_what_is_not_available():
    found = junit.properties(gated(results("Pf"), "pass@1=0.6", ks=(1, 5)))
    assert (found["pass@1"], found["exit_code.pass"], found["gate"]) == ("0.5", "1", "failed")
    assert "pass@5" not in found


def test_it_says_which_rules_were_in_force_and_counts_the_open_tasks():
    rows = [
        result("s", "a", rules="6 s a test"),
        result("P", "a", 1, rules="6 s a test", sealed=False),
        result("P", "b", rules="6 s a test", sealed=True),
        result("P", "c", rules="9 s a test", sealed=True),
    ]
    text = words(summary_of(rows, samples_unknown=2))
    assert "Rules of 2 tasks: 6 s a test Rules of 1 task: 9 s a test Open tasks: 1 of 3," in text
    assert "Left out: 2 samples of unknown tasks" in text
    assert "Open tasks" not in words(summary_of(results("P")))
