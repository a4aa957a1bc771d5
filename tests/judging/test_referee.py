"""Time limits, references and base tests. Samples sleep, which a busy machine does not excuse."""

from grading import verdict

from pytest_codeexec.judging import referee
from pytest_codeexec.model import Calls, Rules, Script, Targets

SHORT = Rules(time_s=0.2)
TEST = Targets(("f() == 1",))


def sleeper(seconds, answer=1):
    return f"import time\ndef f(*_):\n time.sleep({seconds})\n return {answer}"


def test_a_slow_reference_stretches_the_limit_to_four_times_its_own():
    task = {"rules": SHORT, "reference": sleeper(0.3)}
    assert verdict(sleeper(0.5), TEST, **task).passed
    assert verdict(sleeper(50), TEST, **task).reason == "time_limit"


def test_a_limit_that_someone_chose_is_not_stretched():
    assert verdict(sleeper(5), TEST, timeout_s=0.2, reference=sleeper(2)).reason == "time_limit"


def test_a_broken_reference_stretches_nothing():
    result = verdict(sleeper(1.5), TEST, rules=SHORT, reference=sleeper(0.5, answer=2))
    assert result.reason == "time_limit"


def test_a_reference_past_the_longest_stretch_raises_the_limit_to_that(monkeypatch):
    monkeypatch.setattr(referee, "LONGEST_STRETCH_S", 1.0)
    assert verdict(sleeper(0.4), TEST, rules=SHORT, reference=sleeper(50)).passed


def test_a_limit_may_be_for_each_call_and_for_all_of_them():
    tests = Calls(("[]",) * 5, ("1",) * 5)
    each = Rules(time_s=1, time_scope="test")
    assert verdict(sleeper(0.3), tests, entry_point="f", rules=each).passed
    slow = verdict(sleeper(50), tests, entry_point="f", rules=each)
    assert slow.detail == "ran past 1 s, at line 3"
    capped = Rules(time_s=1, time_scope="test", total_s=1.2)
    assert verdict(sleeper(0.6), tests, entry_point="f", rules=capped).reason == "time_limit"
    budget = verdict(sleeper(0.6), tests, {"budget_s": 1.2}, entry_point="f", rules=each)
    assert budget.reason == "time_limit"


def test_base_tests_are_scored_beside_the_others():
    task = {"base_tests": Targets(("f(1) == 1",))}
    plus = Script("assert f(1) == 1\nassert f(-1) == 1")
    found = [verdict(f"f = {name}", plus, **task) for name in ("abs", "int", "str")]
    assert [(r.passed, r.passed_base) for r in found] == [
        (True, True),
        (False, True),
        (False, False),
    ]


def test_an_unknown_language_is_a_harness_fault():
    assert "'cobol'" in verdict("x", Targets(("1",)), language="cobol").detail
