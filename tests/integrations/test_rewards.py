import json
import pickle
import runpy
from concurrent.futures import ThreadPoolExecutor

import pytest

from pytest_codeexec import formats, library
from pytest_codeexec.errors import HarnessFault, InputError
from pytest_codeexec.integrations import rewards
from pytest_codeexec.integrations.rewards import CodeReward, compute_score, compute_score_batch

TARGETS = ["f(1) == 2", "f(2) == 4"]
RIGHT, HALF = "def f(x):\n    return 2 * x", "def f(x):\n    return x + 1"
REPLIES = [f"<think>Hm.</think>\n```python\n{RIGHT}\n```", HALF, "I cannot.", "\ud800"]


def as_trl_calls(reward, prompt, completions, **row):
    n = len(completions)
    return reward(
        prompts=[prompt] * n,
        completions=completions,
        completion_ids=[[at] for at in range(n)],
        trainer_state=object(),
        **{name: [value] * n for name, value in row.items()},
    )


@pytest.mark.parametrize(
    ("scoring", "expected"), [("binary", [1, 0, 0, 0]), ("fraction", [1, 0.5, 0, 0])]
)
def test_plain_and_conversational_completions(scoring, expected):
    reward = pickle.loads(pickle.dumps(CodeReward(scoring)))
    assert reward.__name__ == f"code_{scoring}"
    assert as_trl_calls(reward, "Double x.", REPLIES, targets=TARGETS) == expected
    chats = [[{"role": "assistant", "content": reply}] for reply in REPLIES]
    prompt = [{"role": "user", "content": [{"type": "text", "text": "Double x."}]}]
    assert as_trl_calls(reward, prompt, chats, targets=TARGETS) == expected


def test_only_the_last_answer_counts():
    def chat(first, last):
        return [
            {"role": "assistant", "content": first},
            {"role": "assistant", "content": last},
            {"role": "tool", "content": RIGHT},
        ]

    chats = [chat(HALF, RIGHT), chat(RIGHT, HALF), [{"role": "assistant", "content": None}]]
    assert as_trl_calls(CodeReward(), "Double x.", chats, targets=TARGETS) == [1, 0, 0]


def test_a_completion_continues_a_prompt_that_is_code():
    row = {"entry_point": "f", "test": "def check(candidate):\n    assert candidate(2) == 4"}
    bodies = ["    return 2 * x", "    return x"]
    assert as_trl_calls(CodeReward(), 'def f(x):\n    """Double."""\n', bodies, **row) == [1, 0]


def test_each_row_has_its_own_tests_whatever_its_id():
    def calls(value):
        return {"fn_name": "f", "inputs": [[value], [2]], "outputs": ["int", "int"]}

    code = "def f(x):\n    return type(x).__name__"
    columns = {"task_id": ["a"] * 3, "input_output": [calls(1), calls(True), None]}
    columns["targets"] = [None, None, ["f('') == 'str'"]]
    assert CodeReward()(prompts=[""] * 3, completions=[code] * 3, **columns) == [1, 0, 1]


@pytest.mark.parametrize(
    "truth",
    [
        TARGETS,
        {"targets": TARGETS},
        {"fn_name": "f", "inputs": [[1], [2]], "outputs": [2, 4]},
        {"fn_name": "f", "inputs": ["1", "2"], "outputs": ["2", "4"]},
    ],
)
@pytest.mark.parametrize("spell", [json.dumps, lambda truth: truth])
def test_verls_ground_truths(truth, spell):
    given = {"data_source": "code", "ground_truth": spell(truth), "extra_info": {"index": 0}}
    assert compute_score(solution_str=REPLIES[0], **given) == 1
    assert compute_score(solution_str=HALF, **given, reward_router_address=None) == 0
    assert compute_score(solution_str=HALF, **given, scoring="fraction") == 0.5


def test_verls_batches_loaded_by_path():
    numpy = pytest.importorskip("numpy")
    truth = {"inputs": numpy.array(["1\n", "2\n"]), "outputs": numpy.array(["2\n", "4\n"])}
    scores = runpy.run_path(rewards.__file__)["compute_score_batch"](
        data_sources=numpy.array(["taco"] * 2),
        solution_strs=["print(2 * int(input()))", "print(2)"],
        ground_truths=[truth, {name: column.copy() for name, column in truth.items()}],
        extra_infos=[None, None],
        scoring="fraction",
    )
    assert scores == [1, 0.5]


def test_a_harness_fault_is_no_reward():
    with pytest.raises(HarnessFault, match="cannot start"):
        as_trl_calls(CodeReward(python="/no/python"), "", [RIGHT], targets=TARGETS)
    with pytest.raises(HarnessFault, match="cobol"):
        compute_score("code", RIGHT, {"inputs": ["1"], "outputs": ["2"], "language": "cobol"})


@pytest.mark.parametrize("truth", [[], {"answer": 4}, '["42"]', "42", None])
def test_verl_names_a_row_without_tests(truth):
    with pytest.raises(InputError, match="the row with index 17: "):
        compute_score("code", RIGHT, truth, {"index": 17})


def test_verl_gets_figures_to_log():
    assert compute_score("code", HALF, TARGETS, scoring="fraction", details=True) == {
        **dict.fromkeys(["pass", "syntax_error", "timeout", "error", "open"], 0),
        "score": 0.5,
        "assertion_fail": 1,
    }
    with pytest.raises(InputError, match="verl needs a number"):
        compute_score("code", RIGHT, TARGETS, on_fault="skip")


def on_rows(reward, rows, completions):
    """The rewards for rows of a mixed set, where each has every column, and what was logged."""
    logged = {}
    columns = {name: [row.get(name) for row in rows] for some in rows for name in some}
    log = {"log_metric": logged.__setitem__, "log_extra": logged.__setitem__}
    return reward(completions=completions, **log, **columns), logged


def test_a_mixed_set_gets_none_where_there_are_no_tests_and_logs_each_share():
    in_one_process = {"targets": TARGETS, "metadata": {"sealed": False}}
    rows = [{"targets": TARGETS}, {"answer": "42"}, in_one_process, {"targets": []}]
    given, logged = on_rows(CodeReward(), rows, [RIGHT, RIGHT, HALF, RIGHT])
    assert given == [1, None, 0, None]
    assert logged.pop("code_binary/exit_code") == ["pass", "no_tests", "assertion_fail", "no_tests"]
    assert {name.removeprefix("rewards/code_binary/"): n for name, n in logged.items()} == {
        **dict.fromkeys(["syntax_error", "timeout", "error", "faults"], 0),
        **dict.fromkeys(["pass", "assertion_fail", "open"], 0.25),
        "no_tests": 0.5,
    }


UNREADABLE = {"task_id": "uneven", "input_output": {"inputs": ["1", "2"], "outputs": ["2"]}}
UNRUNNABLE = {
    "task_id": "old",
    "language": "cobol",
    "input_output": {"inputs": ["1"], "outputs": ["2"]},
}
UNINSTALLED = {"task_id": "needy", "test": "import not_installed\nassert f(1) == 2"}


@pytest.mark.parametrize("bad", [UNREADABLE, UNRUNNABLE, UNINSTALLED])
def test_a_bad_row_is_named_or_skipped(bad, caplog):
    rows = [bad, {"targets": TARGETS}, bad]
    with pytest.raises((InputError, HarnessFault), match=f"task '{bad['task_id']}'"):
        on_rows(CodeReward(), rows, [RIGHT] * 3)
    given, logged = on_rows(CodeReward(on_fault="skip"), rows, [RIGHT] * 3)
    assert given == [None, 1, None]
    assert logged["rewards/code_binary/faults"] == 2
    assert "skipped 2 completions" in caplog.text
    assert bad["task_id"] in caplog.text


def test_a_backend_that_cannot_start_is_not_skipped():
    with pytest.raises(HarnessFault, match="/no/python"):
        as_trl_calls(CodeReward(python="/no/python", on_fault="skip"), "", [RIGHT], targets=TARGETS)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"timeout": 1}, "'timeout'"),
        ({"scoring": "partial"}, "partial"),
        ({"on_fault": "ignore"}, "ignore"),
        ({"budget_s": -1}, "budget_s"),
    ],
)
def test_a_bad_keyword_fails_when_the_reward_is_made(keywords, message):
    with pytest.raises((TypeError, InputError), match=message):
        CodeReward(**keywords)


def test_a_budget_ends_a_sample_that_is_slow_on_every_test():
    truth = {"inputs": [f"{n}\n" for n in range(100)], "outputs": ["0\n"] * 100}
    slow = "import time\ntime.sleep(0.2)\nprint(0)"
    assert compute_score("code", slow, truth, budget_s=0.5, details=True)["timeout"] == 1


@pytest.mark.parametrize("spell", [json.dumps, list])
def test_a_task_is_read_once_while_it_fits_in_memory(monkeypatch, spell):
    def counting(truth, hooks):
        reads.append(truth)
        return read(truth, hooks)

    def score(number):
        return compute_score("code", RIGHT, spell([f"f({number}) == {2 * number}" + " " * 10_000]))

    reads, read = [], formats.task_from_ground_truth
    monkeypatch.setattr(formats, "task_from_ground_truth", counting)
    monkeypatch.setattr(library, "KEPT_TASKS_BYTES", 50_000)
    monkeypatch.setattr(library, "_tasks", library._new_task_memo())
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(score, [1, 2] * 4)) == [1] * 8
    assert len(reads) == 2
    assert list(map(score, [3, 4, 1])) == [1] * 3
    assert len(reads) == 5


def test_a_column_may_be_an_array_or_a_series():
    pandas = pytest.importorskip("pandas")
    series = pandas.Series([TARGETS, TARGETS], index=[7, 8])
    for column in (series, series.to_numpy()):
        assert CodeReward()(completions=[RIGHT, HALF], targets=column) == [1, 0]


def test_columns_of_another_length_are_refused():
    with pytest.raises(InputError, match="`targets` has 2 items for 1"):
        CodeReward()(completions=[RIGHT], targets=[TARGETS, TARGETS])
    with pytest.raises(InputError, match="`ground_truths`"):
        compute_score_batch([], [RIGHT], [])
