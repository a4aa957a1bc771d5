"""What a sample can do in a function that has neither Landlock nor user namespaces."""

import os
from pathlib import Path
from types import SimpleNamespace

import pytest
from processes import children, is_alive, named, wait_until

from pytest_codeexec.backends.aws_lambda.messages import Reply, Request, pack, unpack
from pytest_codeexec.errors import HarnessFault
from pytest_codeexec.integrations import lambda_handler
from pytest_codeexec.model import Program, Streams, Targets, Task

pytestmark = pytest.mark.slow

TRYING = """
import ctypes, multiprocessing, os, socket, subprocess, tempfile

def refused(action, *arguments):
    try:
        action(*arguments)
    except OSError:
        return True
    return False
"""


def run(engine, *targets, code=TRYING):
    program = Program(Task("t", Targets(targets)), code, timeout_s=120, allow_import=("*",))
    return engine.backend.run(program)


def assert_hold(engine, *targets):
    verdict = run(engine, *targets)
    assert verdict.exit_code == "pass", verdict.detail


@pytest.mark.parametrize("user", ["root", "ordinary"])
@pytest.mark.parametrize("refused", ["landlock namespaces", "landlock namespaces prctl"])
def test_a_sample_reaches_nothing_of_the_function(deploy, connect, user, refused):
    function = deploy(user=user, refused=refused)
    engine = connect(function)
    assert engine.describe() == "process (seccomp, resource limits) in Lambda function function"
    (handler,) = function.handler_pids()
    for pid in (handler, function.process.pid):
        assert function.secret.encode() in Path(f"/proc/{pid}/environ").read_bytes()
    keepers = children(handler)
    assert keepers
    others = [function.process.pid, handler, *keepers]
    private = ["environ", "mem", "fd/0", "fd/1", "fd/3", "fd/4", "task/{pid}/environ"]
    paths = [f"/proc/{pid}/{name.format(pid=pid)}" for pid in others for name in private]
    paths = [path for path in paths if os.path.realpath(path) != os.devnull]
    file = function.folder / "handler.py"
    file.write_text("untouched")
    environ = f"/proc/{handler}/environ"
    assert_hold(
        engine,
        f"{function.secret!r} not in repr(os.environ) and 'AWS' not in repr(os.environ)",
        "refused(open, '/proc/self/environ') and refused(open, f'/proc/{os.getppid()}/mem')",
        *(f"refused(os.open, {path!r}, os.O_RDONLY | os.O_NONBLOCK)" for path in paths),
        f"all(refused(open, f'/proc/{{pid}}/mem', 'r+b') for pid in {others})",
        f"os.symlink({environ!r}, 'link')\nassert refused(open, 'link')",
        f"refused(os.open, {environ!r}, os.O_PATH)",
        f"refused(open, '../' * 20 + {environ!r})",
        f"subprocess.run(['cat', {environ!r}], capture_output=True).stdout == b''",
        f"refused(os.kill, {handler}, 9)",
        f"refused(socket.create_connection, ('127.0.0.1', {function.api_port}))",
        *(f"refused({how}, '{file}')" for how in ("open", "os.unlink")),
        f"refused(open, '{file}', 'w') and refused(open, '{file}.new', 'w')",
        f"refused(os.rename, '{file}', 'mine') and refused(os.link, '{file}', 'mine')",
        f"open('mine', 'w').close()\nassert refused(os.rename, 'mine', '{file}')",
        f"os.symlink('{file}.new', 'dangling')\nassert refused(open, 'dangling', 'w')",
        f"refused(os.mkdir, '{file}.new') and refused(os.symlink, 'x', '{file}.new')",
        "refused(open, os.__file__, 'a')",
    )
    assert function.handler_pids() == [handler]
    assert file.read_text() == "untouched"
    assert list(function.folder.glob("handler.py*")) == [file]


def test_a_sample_can_do_what_tasks_need(function, connect):
    engine = connect(function)
    assert_hold(
        engine,
        "import decimal, sqlite3\nsqlite3.connect('db').execute('create table t (x)')",
        "os.makedirs('a/b')\nopen('a/b/c', 'x').write('1')\nos.rename('a/b/c', 'a/d')",
        "os.link('a/d', 'e')\nos.symlink('e', 'f')\nassert open('f').read() == '1'",
        "refused(open, 'e', 'x') and refused(open, 'missing')",
        "with tempfile.TemporaryDirectory() as d, tempfile.TemporaryFile():\n open(d + '/x', 'w')",
        "subprocess.run('tar cf t a && rm -r a && tar xf t && mv a z', shell=True, check=True)",
        "os.listdir('z') and not os.path.exists('a')",
        "with multiprocessing.Pool(2) as pool:\n assert pool.map(abs, [-1]) == [1]",
    )
    echo = "open('/dev/stdout', 'w').write(open('/dev/stdin').read())"
    assert engine.backend.run(Program(Task("t", Streams(("1\n",), ("1\n",))), echo, 60)).score == 1


def test_an_orphan_does_not_outlive_its_sample(function, connect):
    orphan = "subprocess.run('setsid sleep 300 & echo $! >pid', shell=True)"
    verdict = run(connect(function), f"{orphan}\nraise ValueError(open('pid').read().strip())")
    pid = int(verdict.detail.rpartition(" ")[2])
    wait_until(lambda: not is_alive(pid))


def test_kernel_isolation_is_used_where_it_can_be_had(deploy, connect):
    assert connect(deploy(refused="")).describe().startswith("kernel (")


@pytest.mark.parametrize("refused", ["seccomp", "add_fd"])
def test_only_the_user_can_waive_the_filter(deploy, connect, refused):
    function = deploy(refused=f"landlock namespaces prctl {refused}")
    with pytest.raises(HarnessFault, match="--codeexec-isolation=process"):
        connect(function).describe()
    engine = connect(function, isolation="process")
    assert engine.describe().startswith("process (resource limits)")
    environ = f"open('/proc/{function.process.pid}/environ').read()"
    assert_hold(engine, "'AWS' not in repr(os.environ)", f"{function.secret!r} in {environ}")


def test_at_the_deadline_what_still_runs_is_ended_and_handed_back(monkeypatch):
    def answers(code, remaining_ms):
        program = Program(Task("t", Targets(("True",))), code, 200, allow_import=("*",))
        event = pack(Request("kernel", None).carrying([program]))
        context = SimpleNamespace(
            memory_limit_in_mb="5308", get_remaining_time_in_millis=remaining_ms
        )
        return unpack(lambda_handler.handle(event, context), Reply).answers

    def none_once_it_sleeps():
        sleepers.extend(wait_until(lambda: named("sleep", under=os.getpid())))
        return 0

    sleepers, backends = [], {}
    monkeypatch.setattr(lambda_handler, "_backends", backends)
    sleep = "import subprocess\nsubprocess.run(['sleep', '100'])"
    assert answers(sleep, none_once_it_sleeps) == [lambda_handler.OUT_OF_TIME]
    assert not any(map(is_alive, sleepers))
    assert answers("", lambda: 900_000)[0].verdict.exit_code == "pass"
    backends.popitem()[1].close()


def test_too_little_memory_in_the_function_is_not_the_samples_fault(deploy, connect):
    engine = connect(deploy(AWS_LAMBDA_FUNCTION_MEMORY_SIZE="512"))
    assert_hold(engine, "True")
    with pytest.raises(HarnessFault, match="Give the function more"):
        run(engine, "x", code="x = bytearray(400 * 2**20)")
