"""xdist workers, here and on other machines, which socket servers on loopback stand for."""

import shutil
import subprocess
import sys
import venv

import pytest

SERVER = """
import socket
from execnet.gateway_base import get_execmodel
from execnet.script import socketserver

socketserver.execmodel = get_execmodel("main_thread_only")
listener = socket.create_server(("127.0.0.1", 0))
print("port", listener.getsockname()[1], flush=True)
socketserver.startserver(listener, loop=True)
"""
MIXED = ["pass", "assertion_fail", "error", "pass # again"]
# A worker that had already finished its share could not take over the dead one's.
OTHERS_WAIT_FOR_THE_DEATH = """
import time
news = pathlib.Path({news!r})

def pytest_testnodedown():
    news.touch()

def pytest_runtest_call(item):
    while item.name != "a[0]" and not news.exists():
        time.sleep(0.01)
"""
# The controller then hands the first one's samples to a worker that is dead too.
ALL_DIE_AT_ONCE = """
nodes = []

def pytest_testnodeready(node):
    nodes.append(node)

def pytest_testnodedown():
    for node in nodes:
        node.gateway.join()
        node._down = False  # As in the moment before xdist notices.
"""


@pytest.fixture
def machines(project, tmp_path):
    """Starts two servers, each with its own copy of the project, and gives the options for them."""
    servers = []

    def start():
        options = ["--dist=load"]
        for name in ("one", "two"):
            shutil.copytree(project.path, tmp_path / name)
            command = [sys.executable, "-c", SERVER]
            servers.append(subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE))
            port = next(line for line in servers[-1].stdout if line.startswith(b"port")).split()[1]
            options.append(f"--tx=socket=127.0.0.1:{int(port)}//chdir={tmp_path / name}")
        return options

    yield start
    for server in servers:
        server.kill()
        server.communicate()


def test_a_crashed_worker_is_a_harness_fault(project):
    project.samples(a=[*MIXED, "pass # crash"], b=MIXED)
    project.add_hooks()
    result = project.run("-n2", "--codeexec-fail-under=pass@1=0.1")
    assert result.ret == 1
    codes = project.exit_codes()
    assert len(codes) == 9
    assert [name for name, code in codes.items() if code is None] == ["a[4]"]


@pytest.mark.slow
def test_samples_left_over_when_no_worker_restarts_get_rows(project):
    project.samples(a=["pass # crash"] + ["pass"] * 400)
    project.add_hooks()
    assert project.run("-n2", "--max-worker-restart=0").ret == 1
    assert len(project.rows()) == 401
    assert set(project.exit_codes().values()) <= {"pass", None}


def test_dist_each_counts_a_sample_once(project):
    project.samples(a=MIXED)
    result = project.run("-n2", "--dist=each", "--codeexec-fail-under=pass@1=0.5")
    result.assert_outcomes(passed=4, failed=2, errors=2)
    assert result.ret == 0
    assert len(project.rows()) == 4


@pytest.mark.slow
def test_workers_that_disagree_fail_the_gate(project):
    project.samples(a=["pass"])
    project.add_hooks(
        "from pytest_codeexec.extraction import Extracted\n"
        "def pytest_codeexec_extract():\n"
        "    if os.environ['PYTEST_XDIST_WORKER'] == 'gw1': return Extracted(None, 'mine')"
    )
    result = project.run(
        "-n2", "--dist=each", "-pno:cacheprovider", "--codeexec-fail-under=pass@1=0"
    )
    assert result.ret == 1
    result.stdout.fnmatch_lines(["*a?0? was graded twice*"])


def test_remote_workers_give_the_local_verdicts(project, machines):
    project.samples(a=MIXED * 3, b=MIXED)
    remote = machines()
    project.run()
    local = project.exit_codes(), project.summary()["pass_at_k"]
    with_spaces = ("--codeexec-tasks", "tasks.jsonl", "--codeexec-report", "rows.jsonl")
    result = project.run(*remote, *with_spaces, "-v")
    assert (project.exit_codes(), project.summary()["pass_at_k"]) == local
    result.stdout.fnmatch_lines_random(["?gw0?*PASSED*", "?gw1?*PASSED*"])


@pytest.mark.slow
def test_a_machine_that_dies_loses_no_sample(project, machines, tmp_path):
    project.samples(a=["pass # crash"], **{f"t{n}": MIXED * 5 for n in range(20)})
    project.add_hooks(OTHERS_WAIT_FOR_THE_DEATH.format(news=str(tmp_path / "died")))
    result = project.run(*machines(), "--codeexec-fail-under=pass@1=0.1")
    assert result.ret == 1
    expected = [None] + ["pass", "assertion_fail", "error", "pass"] * 100
    assert list(project.exit_codes().values()) == expected


@pytest.mark.slow
def test_when_every_machine_dies_every_sample_still_has_a_row(project, machines):
    project.samples(a=[f"pass # crash {n}" for n in range(20)])
    project.add_hooks(ALL_DIE_AT_ONCE)
    assert project.run(*machines()).ret == 1
    assert list(project.exit_codes().values()) == [None] * 20


@pytest.mark.slow
@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("samples.jsonl", "x + 1", "x + x", "samples or tasks differ"),
        ("tasks.jsonl", "== 4", "== 3", "samples or tasks differ"),
        ("conftest.py", "# fault", "# other", "hooks, differs"),
        ("samples.jsonl", "{", "", "samples.jsonl"),
    ],
)
def test_a_machine_with_other_files_is_refused(
    project, machines, tmp_path, file, old, new, message
):
    project.add_hooks()
    remote = machines()
    changed = tmp_path / "two" / file
    changed.write_text(changed.read_text().replace(old, new))
    result = project.run(*remote)
    assert result.ret == pytest.ExitCode.USAGE_ERROR
    result.stderr.fnmatch_lines([f"*worker gw1: *{message}*"])
    assert not (tmp_path / "one/ran.txt").exists()


@pytest.mark.slow
def test_machines_with_different_packages_fail_the_run(project, machines, tmp_path):
    project.samples(a=["pass"] * 4)
    venv.create(project.path / "env")
    remote = machines()
    next(tmp_path.glob("two/env/lib/*/site-packages")).joinpath("extra.py").touch()
    result = project.run(*remote, "--codeexec-python=env/bin/python")
    assert result.ret == 1
    result.stdout.fnmatch_lines(["*workers gw? and gw? differ in what is installed for python*"])
