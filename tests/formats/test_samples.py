import json

import pytest

from pytest_codeexec import formats
from pytest_codeexec.errors import InputError

TASKS = [{"task_id": number, "targets": [f"f() == {number}"]} for number in (11, 12)]


def names_and_texts(dataset):
    return [(sample.name, sample.text) for sample in dataset.samples]


@pytest.mark.parametrize(
    ("fields", "text", "continues"),
    [
        ({"completion": "c"}, "c", True),
        ({"generation": "g"}, "g", True),
        ({"solution": "s"}, "s", False),
        ({"completion": "c", "solution": "s"}, "s", False),
        ({"completion": "c", "solution": None}, "c", True),
        ({"completion": None}, "", True),
        ({"completions": ["c"]}, "c", True),
        ({"solutions": ["s"]}, "s", False),
        ({"completion": None, "solutions": ["a reference"]}, "", True),
        ({"output_list": ["raw"], "code_list": ["code"]}, "code", False),
    ],
)
def test_where_the_text_is_and_whether_it_continues_the_prompt(read, fields, text, continues):
    [sample] = read([{"task_id": 11, "unknown": {}, **fields}], TASKS).samples
    assert (sample.text, sample.continues) == (text, continues)


def test_samples_are_numbered_for_each_task_in_file_order(read):
    rows = [(12, "a"), (11, ["b", None]), (12.0, "c"), ("11.0", "d")]
    dataset = read([{"task_id": task, "completion": text} for task, text in rows], TASKS)
    assert [(sample.name, sample.text, sample.line) for sample in dataset.samples] == [
        ("12[0]", "a", 1),
        ("11[0]", "b", 2),
        ("11[1]", "", 2),
        ("12[1]", "c", 3),
        ("11[2]", "d", 4),
    ]


def test_finish_reason_and_model_score(read):
    rows = [
        {"completion": "a", "finish_reason": "max_tokens", "model_score": 0},
        {"completion": ["b", "c"], "finish_reason": ["stop", "length"], "model_score": [7.5, None]},
    ]
    samples = read([{"task_id": 11, **row} for row in rows], TASKS).samples
    assert [(sample.cut_off, sample.model_score) for sample in samples] == [
        (True, 0),
        (False, 7.5),
        (True, None),
    ]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"completion": "x"}, "`task_id` is missing. The row has 'completion'"),
        ({"task_id": True, "completion": "x"}, "`task_id` must be a name or an integer, not true"),
        ({"task_id": 11, "reply": "x"}, "text is missing: .*The row has 'task_id', 'reply'"),
        ({"task_id": 11, "solutions": '["a reference"]'}, "text is missing"),
        ({"task_id": 11, "completion": 5}, "`completion` must be text, not 5"),
        ({"task_id": 11, "completion": [{"body": "x"}]}, "must be text, not an object"),
        ({"task_id": 11, "completion": "x", "model_score": 11}, "`model_score`.* <= 10"),
        ({"task_id": 11, "completion": "x", "model_score": float("nan")}, "`model_score`"),
        ({"task_id": 11, "completion": "x", "model_score": "high"}, "`model_score`"),
        ({"task_id": 11, "completion": "x", "model_score": [1, 2]}, "2 items for 1 samples"),
        (["x"], "a sample must be a JSON object, not an array"),
    ],
)
def test_a_bad_row_is_refused_with_its_line(read, row, message):
    with pytest.raises(InputError, match=f"samples.jsonl:2: .*{message}"):
        read([{"task_id": 11, "completion": ""}, row], TASKS)


@pytest.mark.parametrize("content", ["", "\n\n", "[]", "[[], []]"])
def test_a_file_without_samples_is_refused(read, content):
    with pytest.raises(InputError, match="empty"):
        read(content, TASKS)


def test_lists_without_ids_are_paired_by_position(read):
    dataset = read([["a", "b"], ["c"]], TASKS, "generations.json")
    assert names_and_texts(dataset) == [("11[0]", "a"), ("11[1]", "b"), ("12[0]", "c")]
    assert not any(sample.continues for sample in dataset.samples)


def test_a_task_not_yet_reached_keeps_its_position(read):
    dataset = read([None, ["c"]], TASKS, "generations.json")
    assert (names_and_texts(dataset), dataset.task_ids) == ([("12[0]", "c")], ("11", "12"))


@pytest.mark.parametrize(
    ("lists", "tasks", "message"),
    [
        ([["a"]], TASKS, "lengths differ: 1 here, 2 in named.jsonl"),
        ([["a"]], None, "no ids.*--codeexec-tasks"),
        (
            [{"task_id": 11, "completion": ""}, None],
            TASKS,
            "item 2: a sample must be a JSON object",
        ),
    ],
)
def test_positions_that_cannot_be_trusted_are_refused(read, lists, tasks, message):
    with pytest.raises(InputError, match=message):
        read(lists, tasks, "generations.json")


def test_livecodebench_pairs_by_sorted_id_but_joins_rows_that_have_ids(read):
    tasks = [
        {"question_id": name, "question_content": "", "public_test_cases": "[]"} for name in "ba"
    ]
    assert names_and_texts(read([["1"], ["2"]], tasks, "s.json")) == [("a[0]", "1"), ("b[0]", "2")]
    with_ids = [{"question_id": "b", "code_list": ["1", "2"]}]
    assert names_and_texts(read(with_ids, tasks, "s.json")) == [("b[0]", "1"), ("b[1]", "2")]


def test_apps_map_from_id_to_programs(read):
    dataset = read(json.dumps({"12": ["a", "b"], "11": "c"}), TASKS)
    assert names_and_texts(dataset) == [("12[0]", "a"), ("12[1]", "b"), ("11[0]", "c")]


def log_row(filtered, name="create_test"):
    doc = {"task_id": 11, "text": "Write f.", "test_list": ["assert f()"]}
    return {"doc_id": 0, "doc": doc, "resps": [["raw"]], "filtered_resps": filtered, "filter": name}


@pytest.mark.parametrize(("filtered", "texts"), [([["a", "b"]], ["a", "b"]), (["a"], ["a"])])
def test_an_lm_eval_log_needs_no_tasks_file(read, filtered, texts):
    samples = read([log_row(filtered)]).samples
    assert [sample.text for sample in samples] == texts
    assert (samples[0].task.tests.targets, samples[0].continues) == (("assert f()",), False)


def test_an_lm_eval_log_with_two_filters_is_not_counted_twice(read):
    with pytest.raises(InputError, match="Keep the rows of one `filter`"):
        read([log_row(["a"]), log_row(["a"], "other")])


@pytest.mark.parametrize("tasks", [None, [{"task": "Another task.", "format": "python"}]])
def test_saved_results_bring_their_task_and_their_score_is_not_the_models(read, tasks):
    case = {"task": "Write a policy.", "format": "JSON", "solution_criteria": "Is short."}
    [sample] = read([{"output": "{}", "test_case": case, "score": 9}], tasks, "r.json").samples
    assert (sample.name, sample.text, sample.model_score) == ("0[0]", "{}", None)
    assert (sample.task.prompt, sample.task.format, sample.task.criteria) == (
        "Write a policy.",
        "json",
        "Is short.",
    )


def chat(*turns):
    return [{"role": role, "content": content} for role, content in turns]


@pytest.mark.parametrize(
    ("key", "value", "texts"),
    [
        ("response", "a", ["a"]),
        ("response", None, [""]),
        ("predictions", ["a", "b"], ["a", "b"]),
        ("outputs", [{"text": "a", "finish_reason": "stop"}, {"text": "b"}], ["a", "b"]),
        ("messages", chat(("assistant", "old"), ("assistant", "a"), ("tool", "ok")), ["a"]),
        ("messages", json.dumps(chat(("user", "q"), ("assistant", "a"))), ["a"]),
        ("messages", chat(("assistant", "shot"), ("user", "q"), ("assistant", "")), [""]),
        ("responses", chat(("assistant", "a"), ("assistant", "b")), ["a", "b"]),
        ("messages", [{"role": "user"}, {"role": "model", "parts": [{"text": "a"}]}], ["a"]),
        ("messages", [{"type": "human", "content": "q"}, {"type": "ai", "content": "a"}], ["a"]),
        ("output", [{"type": "reasoning"}, {"type": "message", "content": [{"text": "a"}]}], ["a"]),
        ("output", [{"type": "thinking", "thinking": "hm"}, {"type": "text", "text": "a"}], ["a"]),
        ("response", {"choices": [{"message": {"role": "assistant", "content": "a"}}]}, ["a"]),
    ],
)
def test_the_one_usual_key_is_read_and_named(read, key, value, texts):
    dataset = read([{"task_id": 11, key: value}], TASKS)
    assert [sample.text for sample in dataset.samples] == texts
    assert dataset.notes == (f"text read from `{key}`",)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"text": "q", "response": "a"}, "`response` or `text`.*--codeexec-field text=response"),
        ({"messages": chat(("user", "q"))}, "no message of the assistant"),
    ],
)
def test_a_text_that_is_not_certain_is_refused(read, row, message):
    with pytest.raises(InputError, match=message):
        read([{"task_id": 11, **row}], TASKS)


def test_our_key_is_named_where_it_wins_over_a_usual_one(read):
    dataset = read([{"task_id": 11, "solution": "a reference", "response": "a"}], TASKS)
    assert dataset.notes == ("text read from `solution`",)


@pytest.mark.parametrize("reason", ["abort", "error"])
def test_a_reply_that_the_server_broke_off_is_a_fault(read, reason):
    [sample] = read([{"task_id": 11, "completion": "def", "finish_reason": reason}], TASKS).samples
    assert sample.fault == f"the request failed ({reason})"


def test_a_row_that_is_taken_as_keyed_by_id_says_so(read):
    with pytest.raises(InputError, match=r"unknown task 'problem' .*keys were taken for ids"):
        read([{"problem": "11", "reply": "a"}], TASKS)


FIELDS = ["id=meta.task", "text=choices.0.message.content"]


def test_fields_say_where_the_id_and_the_text_are(hooks):
    choices = [{"message": {"content": text}, "finish_reason": "length"} for text in ("a", None)]
    rows = [{"meta": {"task": 12}, "task_id": 11, "choices": [c], "model": "m"} for c in choices]
    samples = formats.read(rows, TASKS, hooks, fields=FIELDS).samples
    assert [(s.name, s.text, s.cut_off, s.model) for s in samples] == [
        ("12[0]", "a", True, "m"),
        ("12[1]", "", True, "m"),
    ]


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        (["text=choices.1.text"], "item 1: the text is not at `choices.1.text`"),
        (["text=choices.0.txt"], "the text is not at"),
        ({"id": "meta.id"}, "the id is not at `meta.id`"),
        (["reply=text"], "must be id=PATH or text=PATH"),
    ],
)
def test_a_field_that_is_not_there_is_refused(hooks, fields, message):
    with pytest.raises(InputError, match=message):
        formats.read([{"task_id": 11, "choices": [{"text": "a"}]}], TASKS, hooks, fields=fields)


def openai(body, status=200):
    return {"id": "batch_req_1", "response": {"status_code": status, "body": body}, "error": None}


def anthropic(content, reason):
    message = {"type": "message", "role": "assistant", "model": "m", "content": content}
    return {"result": {"type": "succeeded", "message": {**message, "stop_reason": reason}}}


CHOICE = {"message": {"role": "assistant", "content": "a"}, "finish_reason": "length"}
OUTPUT = [
    {"type": "reasoning", "content": [{"type": "reasoning_text", "text": "hm"}]},
    {"type": "message", "content": [{"type": "output_text", "text": "a"}]},
]
INCOMPLETE = {"incomplete_details": {"reason": "max_output_tokens"}, "error": None}
BLOCKS = [{"type": "thinking", "thinking": "hm"}, {"type": "text", "text": "a"}]


@pytest.mark.parametrize(
    ("row", "text", "cut_off"),
    [
        (openai({"model": "m", "choices": [CHOICE]}), "a", True),
        (openai({"model": "m", "choices": [{"text": "a", "finish_reason": "stop"}]}), "a", False),
        (openai({"model": "m", "output": OUTPUT, "text": {}, **INCOMPLETE}), "a", True),
        (anthropic(BLOCKS, "end_turn"), "a", False),
        (anthropic(BLOCKS[:1], "max_tokens"), "", True),
        (anthropic([], "refusal"), "", False),
    ],
)
def test_batch_results(read, row, text, cut_off):
    [sample] = read([{"custom_id": "11", **row}], TASKS).samples
    assert (sample.text, sample.cut_off, sample.model, sample.fault) == (text, cut_off, "m", "")


@pytest.mark.parametrize(
    ("row", "fault"),
    [
        (openai({"error": {"message": "Slow down"}}, 429), "(status 429): Slow down"),
        (openai({"output": [], "error": {"message": "Broke"}}), "(error): Broke"),
        ({"response": None, "error": {"code": "batch_expired"}}, "(error): batch_expired"),
        ({"result": {"type": "errored", "error": {"error": {"message": "x"}}}}, "(errored): x"),
        ({"result": {"type": "expired"}}, "(expired)"),
    ],
)
def test_a_failed_request_is_a_fault_and_not_an_empty_reply(read, row, fault):
    [sample] = read([{"custom_id": "11", **row}], TASKS).samples
    assert sample.fault == f"the request failed {fault}"


@pytest.mark.parametrize(
    ("ids", "custom_id"),
    [
        *((["T/1", "T/2"], name) for name in ("T/1", "T_1", "T-1", "T/1-2", "T_1_s2", "T-1-2")),
        *(([1, 2], name) for name in ("Mbpp_1", "Mbpp_1_2", "1-2")),
        (["abc1_a", "2"], "abc1_a-sample-2"),
        (["a_1_2", "a_1"], "a_1_2"),
    ],
)
def test_a_custom_id_may_end_in_the_samples_number(read, ids, custom_id):
    tasks = [{"task_id": task_id, "targets": ["f()"]} for task_id in ids]
    [sample] = read([{"custom_id": custom_id, **anthropic(BLOCKS, "end_turn")}], tasks).samples
    assert sample.task.id == str(ids[0])
