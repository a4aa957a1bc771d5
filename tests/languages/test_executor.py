"""The catalog, and the executor on a language that is declared here."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from msgspec.structs import replace

from pytest_codeexec import cli
from pytest_codeexec.errors import HarnessFault
from pytest_codeexec.languages import catalog
from pytest_codeexec.languages.declaration import Declaration, Recipe, SelfTest
from pytest_codeexec.languages.executor import Executor
from pytest_codeexec.languages.syntax import Syntax
from pytest_codeexec.model import Program, Script, Task
from pytest_codeexec.sandbox import Sandbox

SHELL = Declaration(
    name="shell",
    script=Recipe(
        files={"source": """# one line\n{{code}}\n{{tests}}\necho '{{key}}["done"]' >&3\n"""},
        compile="sh -c 'sh -n source && cp source built'",
        products=("built",),
        run="sh built",
    ),
    syntax_error=r"^source: (?:line )?(?P<line>\d+): (?P<what>.*)",
    install="install a shell",
    self_test=SelfTest("one() { echo 1; }", '[ "$(one)" = 1 ] || exit 1'),
)
TASK = Task("t", Script("true"), language="shell", header="true")
KEY = "1" * 32


@pytest.fixture(scope="module")
def sandbox():
    with closing(Sandbox()) as sandbox:
        yield sandbox


def with_recipe(**changes):
    return replace(SHELL, script=replace(SHELL.script, **changes))


@pytest.mark.parametrize(
    ("name", "found"),
    [("C++17", "cpp"), ("go_test.go", "go"), ("Python3.11", "python"), ("Cobol", "cobol")],
)
def test_a_language_is_found_by_any_spelling(name, found):
    assert catalog.canonical(name) == found


def test_no_two_languages_share_a_name():
    names = [name for each in catalog.declarations() for name in {each.name, *each.aliases}]
    assert len(names) == len(set(names))


@pytest.mark.parametrize(
    ("declaration", "said"),
    [
        (with_recipe(run="no-such-shell built"), "no-such-shell is not on PATH"),
        (with_recipe(run="true"), "its self-test fails"),
        (replace(SHELL, self_test=SelfTest("", "echo no library; exit 1")), "(no library)"),
        (replace(SHELL, self_test=SelfTest("fi", "")), "its self-test does not compile"),
        (replace(SHELL, version="false"), "does not work"),
    ],
)
def test_a_broken_toolchain_says_what_to_install(sandbox, declaration, said):
    executor = Executor(declaration, sandbox)
    assert said in executor.lacks(TASK)
    with pytest.raises(HarnessFault, match="install a shell"):
        executor.launch(Program(TASK, "true"), KEY)


def test_no_verdict_gets_out_while_a_self_test_is_failing(sandbox):
    executor = Executor(replace(SHELL, self_test=SelfTest("", "sleep 0.2; exit 1")), sandbox)

    def grade(code):
        launch = executor.launch(Program(TASK, code), KEY)
        return launch.explain(sandbox.run(launch.job, launch.profile))

    with ThreadPoolExecutor(3) as pool:
        runs = [pool.submit(grade, code) for code in ("true", "exit 1", "fi")]
    assert all("its self-test fails" in str(run.exception()) for run in runs)


def test_only_the_code_of_the_tests_is_rewritten(sandbox):
    rewriting = replace(with_recipe(rewrites={"say": "echo"}), syntax=Syntax(lexer="bash"))
    task = replace(TASK, tests=Script("say 'say'"))
    launch = Executor(rewriting, sandbox).launch(Program(task, "echo say"), KEY)
    assert sandbox.run(launch.job, launch.profile).stdout == b"say\nsay\n"


def test_a_refusal_has_the_samples_own_line(sandbox):
    refusal = Executor(SHELL, sandbox).launch(Program(TASK, "true\nfi"), KEY)
    assert (refusal.reason, refusal.line) == ("invalid_syntax", 2)


def test_a_compiler_that_dies_is_a_fault(sandbox):
    dying = with_recipe(compile="sh -c 'grep -q die source && kill -SEGV $$; cp source built'")
    with pytest.raises(HarnessFault, match="the compiler failed"):
        Executor(dying, sandbox).launch(Program(TASK, "die"), KEY)


def test_a_toolchain_that_breaks_during_a_run_is_a_fault(sandbox, tmp_path):
    (library := tmp_path / "library").write_text("")
    needing = with_recipe(compile=f"sh -c 'cat {library} source > built'")
    executor = Executor(replace(needing, readable=(str(tmp_path),)), sandbox)
    assert executor.lacks(TASK) is None
    library.unlink()
    with pytest.raises(HarnessFault, match="its self-test does not compile"):
        executor.launch(Program(TASK, "true"), KEY)


def test_placeholders_in_a_sample_stay_text(sandbox):
    launch = Executor(SHELL, sandbox).launch(Program(TASK, "echo {{key}}"), KEY)
    assert sandbox.run(launch.job, launch.profile).stdout == b"{{key}}\n"


def test_the_command_lists_versions_and_what_is_lacking(capsys, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert cli.main(["languages", "py", "js"]) == 1
    python, javascript = capsys.readouterr().out.splitlines()
    assert python.split()[:3] == ["python", "ok", "Python"]
    assert "lacks  node is not on PATH: install Node.js" in javascript
