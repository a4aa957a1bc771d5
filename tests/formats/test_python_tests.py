import pytest

from pytest_codeexec.errors import InputError
from pytest_codeexec.model import Script, Suite

CHECK = "def check(candidate):\n    assert candidate() == 1\n"
PLAIN = "def test_one():\n    assert f() == 1\n"
CASE = "class Cases(unittest.TestCase):\n    def test_one(self):\n        assert f() == 1\n"
GUARD = "if __name__ == '__main__':\n    "


@pytest.mark.parametrize(
    ("test", "added"),
    [
        (CHECK, "\ncheck(f)\n"),
        (f"{CHECK}# check(f)\n", "\ncheck(f)\n"),
        (f"{CHECK}def unused():\n    check(f)\n", "\ncheck(f)\n"),
        (f"{PLAIN}def check():\n    test_one()\n", "\ncheck()\n"),
        (f"{CHECK}def test_unused(): ...\n", "\ncheck(f)\n"),
        (f"{CHECK}check(f)", ""),
        (f"{CHECK}def test_check():\n    check(f)\ntest_check()", ""),
        (f"{CHECK}{GUARD}check(f)", ""),
        (f"{PLAIN}{GUARD}test_one()", ""),
        ("assert f() == 1", ""),
        ("import pytest\nassert f() == pytest.approx(1)", ""),
        ("from numpy.testing import assert_equal\nassert_equal(f(), 1)", ""),
    ],
)
def test_check_is_called_exactly_once(task, test, added):
    assert task(test=test, entry_point="f").tests == Script(test + added)


@pytest.mark.parametrize(
    ("test", "runner"),
    [
        (CASE, "unittest"),
        (f"{CASE}{GUARD}unittest.main()", "unittest"),
        (f"def test_data(): ...\n{CASE}        test_data()", "unittest"),
        (f"import pytest\n{CASE}", "pytest"),
        (CASE + PLAIN, "pytest"),
        (PLAIN, "pytest"),
        (f"{PLAIN}{GUARD}assert f()", "pytest"),
        (f"{CASE}sys.exit(unittest.main())", "unittest"),
        (f"{CHECK}def test_check():\n    check(f)", "pytest"),
        ("class TestF:\n    def test_one(self): ...", "pytest"),
    ],
)
def test_a_file_that_leaves_its_tests_to_a_runner_is_a_suite(task, test, runner):
    assert task(test=test).tests == Suite(test, runner)


@pytest.mark.parametrize(
    ("test", "message"),
    [
        (CHECK, "`entry_point` is missing"),
        ("# to do", "runs no assertion"),
        ("print(f() == 1)", "runs no assertion"),
        ("result = f()\nresult == 1", "runs no assertion"),
        ("random.seed(0)\ndef verify():\n    assert f() == 1", "runs no assertion"),
        ("async " + CHECK, "runs no assertion"),
        ("\nassert f(", r"not valid Python: .* \(line 2\)"),
    ],
)
def test_a_test_that_cannot_tell_right_from_wrong_is_refused(task, test, message):
    with pytest.raises(InputError, match=message):
        task(test=test)


def test_the_assertion_may_be_in_the_header(task):
    header = "def same(got, wanted):\n    assert got == wanted\n"
    assert task(test="same(f(), 1)", header=header).tests == Script("same(f(), 1)")


def test_a_test_beside_mbpps_asserts_is_run_as_any_other(task):
    assert task(test_list=["assert f()"], test=CHECK).tests == Script(f"{CHECK}check(f)\n")
    assert task(test_list=["assert f()"], test=PLAIN).tests == Suite(PLAIN.strip(), "pytest")
