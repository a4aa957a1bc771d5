import itertools
import sqlite3
import venv

import pytest
from msgspec.structs import replace

from pytest_codeexec.engine import Engine
from pytest_codeexec.errors import HarnessFault
from pytest_codeexec.extensions import Extensions
from pytest_codeexec.extraction import Extracted
from pytest_codeexec.model import Rules, Sample, Settings, Streams, Targets, Task
from pytest_codeexec.store import DiskStore, MemoryStore

TASK = Task("t", Targets(("f() == 1",)), entry_point="f", reference="def f(): return 1")
RIGHT = Sample(TASK, 0, "def f(): return 1")


@pytest.fixture
def make(tmp_path):
    """Engines that share a store on disk, each with a log of the programs that it ran."""
    store, made = DiskStore(tmp_path), []

    def make(plugins=(), **settings):
        engine = Engine(Settings(**settings), Extensions(plugins), store)
        engine.ran, run = [], engine.backend.run
        engine.backend.run = lambda program: engine.ran.append(program) or run(program)
        made.append(engine)
        return engine

    yield make
    for closing in (*made, store):
        closing.close()


def test_identical_programs_run_once_and_results_keep_their_order(make):
    texts = ["def f(): return 1\n", "def f(): return 2\n", "```\ndef f(): return 1\n```"] * 50
    engine = make()
    results = list(engine.grade_all(Sample(TASK, n, text) for n, text in enumerate(texts)))
    assert [(r.sample, r.passed) for r in results] == [(n, n % 3 != 1) for n in range(150)]
    assert len(engine.ran) == 2
    assert (results[2].passed_as_given, any(r.reused for r in results)) == (False, False)


def test_code_that_differs_only_in_its_last_empty_lines_runs_once(make):
    engine = make(extract="none")
    texts = ["def f(): return 2", "def f(): return 2\n\n", "def f(): return 2 \\\n\n"]
    results = [engine.grade(Sample(TASK, 0, text)) for text in texts]
    assert [(r.reason, r.code) for r in results] == [("wrong_value", text) for text in texts]
    assert len(engine.ran) == 2


def test_a_reply_with_no_code_fails_the_base_tests(make):
    task = replace(TASK, base_tests=TASK.tests)
    assert make().grade(Sample(task, 0, "")).passed_base is False
    assert make().grade(Sample(TASK, 0, "")).passed_base is None


def test_it_works_only_a_bounded_way_ahead(make):
    results = make().grade_all(itertools.repeat(RIGHT))
    assert next(results).passed
    results.close()


@pytest.mark.parametrize(
    "change",
    [
        {"timeout_s": 2},
        {"memory_mb": 999},
        {"allow_import": ("socket",)},
        {"scoring": "binary"},
        {"isolation": "process"},
        {"extract": "none"},
        {"denylist": True},
        {"tolerance": 0},
        {"budget_s": 20},
    ],
    ids=str,
)
def test_a_verdict_is_reused_only_on_the_same_terms(make, change):
    assert not make().grade(RIGHT).reused
    assert make().grade(RIGHT).reused
    assert not make(**change).grade(RIGHT).reused


def test_a_new_package_makes_stored_verdicts_stale(make, tmp_path):
    venv.create(tmp_path / "env", symlinks=True)
    python = str(tmp_path / "env/bin/python")
    sample = Sample(TASK, 0, "from newcomer import f", continues=False)
    assert make(python=python, extract="none").grade(sample).reason == "missing_module"
    next(tmp_path.glob("env/lib/*/site-packages")).joinpath("newcomer.py").write_text(RIGHT.text)
    assert make(python=python, extract="none").grade(sample).passed


def test_an_editable_project_is_out_of_reach(make, tmp_path):
    venv.create(tmp_path / "env", symlinks=True)
    (tmp_path / "answers.py").write_text(RIGHT.text)
    next(tmp_path.glob("env/lib/*/site-packages")).joinpath("p.pth").write_text(str(tmp_path))
    engine = make(python=str(tmp_path / "env/bin/python"), extract="none")
    for code in ("from answers import f", f"exec(open('{tmp_path}/answers.py').read())"):
        assert engine.grade(Sample(TASK, 0, code)).exit_code == "error"
    unwalled = make(python=str(tmp_path / "env/bin/python"), extract="none", isolation="process")
    assert unwalled.grade(Sample(TASK, 0, "from answers import f")).reason == "missing_module"


def test_a_harness_fault_has_no_score_and_is_not_stored(make):
    def refuse(program):
        raise HarnessFault("out of order")

    broken = make()
    broken.backend.run = refuse
    (fault,) = broken.grade_all([RIGHT])
    assert (fault.exit_code, fault.score, fault.passed) == (None, None, False)
    assert make().grade(RIGHT).passed


def test_a_tasks_limit_wins_up_to_thirty_seconds(make):
    engine = make(timeout_s=2)
    for limit in (None, 5, 500):
        engine.grade(Sample(Task("t", TASK.tests, timeout_s=limit), 0, RIGHT.text))
    assert [program.timeout_s for program in engine.ran] == [2, 5, 30]


def test_the_task_s_choice_comes_before_the_user_s_and_the_format_s(make):
    rules = Rules(name="Contest", time_s=6, time_scope="test", denylist=False)
    task = Task("t", Streams(("",), ("1.0",)), rules=rules)
    chooses = replace(task, timeout_s=2, tolerance=0.5)
    user = {"timeout_s": 9, "tolerance": 0, "denylist": True}
    results = [
        make(**settings).grade(Sample(each, 0, "import socket\nprint(1.0000001)"))
        for each, settings in [(task, {}), (task, user), (chooses, {**user, "denylist": False})]
    ]
    assert [(result.reason, result.rules) for result in results] == [
        ("ok", "Contest: 6 s a test, no denylist, output by lines, tolerance 1e-06"),
        ("denied_import", "Contest: 9 s a test, denylist, output by lines, tolerance 0"),
        ("ok", "Contest: 2 s a test, no denylist, output by lines, tolerance 0.5"),
    ]
    assert not make(tolerance=0).grade(Sample(task, 0, "print(1.0000001)")).passed


@pytest.mark.parametrize("runs_as_given", [True, False])
def test_a_text_that_passes_untouched_passes(make, runs_as_given):
    class DropsTheLastLine:
        def pytest_codeexec_extract(self, sample):
            return Extracted(sample.text.rpartition("\n")[0], "auto", as_given=sample.text)

    engine = make([DropsTheLastLine()]).adjusted(Settings(), runs_as_given)
    text = "def f(): return f.n\nsetattr(f, 'n', 1)"
    result = engine.grade(Sample(TASK, 0, text))
    assert (result.passed, result.code, result.passed_as_given) == (True, text, None)


def test_references_run_as_they_are(make):
    broken = Task("broken", TASK.tests, reference="import socket\ndef f(): return 2")
    results = make().grade_references([TASK, broken])
    assert [result.detail for result in results] == ["", "f() == 1: got 2"]


def test_a_failed_request_is_a_harness_fault_though_its_text_has_a_stored_verdict(make):
    sample = Sample(replace(TASK, prompt="Return 1."), 0, "", model="small")
    assert make().grade(sample).reason == "no_code"
    (result,) = make().grade_all([replace(sample, fault="the request expired")])
    assert (result.exit_code, result.detail) == (None, "the request expired")
    assert (result.model, result.prompt) == ("small", "Return 1.")


def test_a_format_and_tests_must_both_hold_and_no_model_score_is_assumed(make):
    task = Task("t", TASK.tests, format="python")
    texts = [RIGHT.text, "def f(): return 2", f"```\n{RIGHT.text}\n```"]
    results = [make().grade(Sample(task, 0, text, model_score=4)) for text in texts]
    assert [(r.exit_code, r.syntax_score, r.final_score) for r in results] == [
        ("pass", 10, 7),
        ("assertion_fail", 10, 7),
        ("syntax_error", 0, 2),
    ]
    assert make().grade(Sample(task, 0, RIGHT.text)).final_score is None


def test_the_memory_store_forgets_the_oldest():
    store = MemoryStore(size=10_000)
    for key in "abc":
        store.put(key, bytes(4000))
    assert [key for key in "abc" if store.get(key)] == ["b", "c"]


def test_a_damaged_store_costs_only_a_second_run(make, tmp_path, monkeypatch):
    monkeypatch.setattr("pytest_codeexec.store.SAVE_INTERVAL_S", 0)
    assert make().grade(RIGHT).passed
    other = sqlite3.connect(tmp_path / "store.sqlite", isolation_level=None)
    for damage in ("UPDATE kept SET value = x'c1'", "DROP TABLE kept"):
        other.execute(damage)
        result = make().grade(RIGHT)
        assert (result.passed, result.reused) == (True, False)
    other.close()


def test_values_that_come_close_together_are_saved_together(tmp_path, monkeypatch):
    monkeypatch.setattr("pytest_codeexec.store.SAVE_INTERVAL_S", 1e6)
    store, other = DiskStore(tmp_path), DiskStore(tmp_path)
    for key in "ab":
        store.put(key, b"value")
    assert (store.get("b"), other.get("a"), other.get("b")) == (b"value", b"value", None)
    store.close()
    assert other.get("b") == b"value"
    other.close()


def test_a_new_store_waits_for_whoever_else_is_opening_it(tmp_path, monkeypatch):
    other = sqlite3.connect(tmp_path / "store.sqlite", check_same_thread=False)
    other.execute("BEGIN IMMEDIATE")
    with monkeypatch.context() as patch:
        patch.setattr("time.sleep", lambda _: other.close())
        store = DiskStore(tmp_path)
    store.put("key", b"value")
    assert store.get("key") == b"value"
    store.close()


@pytest.mark.parametrize("intact_bytes", [0, 4096], ids=["from its start", "past its first page"])
def test_a_damaged_store_is_replaced(tmp_path, intact_bytes):
    store, file = DiskStore(tmp_path), tmp_path / "store.sqlite"
    store.put("key", b"old")
    store.close()
    file.write_bytes(file.read_bytes()[:intact_bytes].ljust(file.stat().st_size, b"?"))
    for expected in (None, b"new"):
        store = DiskStore(tmp_path)
        assert store.get("key") == expected
        store.put("key", b"new")
        store.close()
