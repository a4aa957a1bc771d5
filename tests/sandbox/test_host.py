"""No state of the host changes an outcome. Each test sets up the real condition."""

import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

import pytest
from hosts import command, require_namespaces
from processes import descendants, named, wait_until

from pytest_codeexec import HarnessFault, run_candidate
from pytest_codeexec.sandbox import Job, Sandbox

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")

CGROUPS = Path("/sys/fs/cgroup")
PRELUDE = """
import os, resource, sys
from pytest_codeexec import HarnessFault
from pytest_codeexec.sandbox import Job, Sandbox
def shell(script, time_s=60): return Job(time_s, 256, ('sh', '-c', script))
def ending(sandbox, job):
    try:
        return sandbox.run(job).ending
    except HarnessFault as fault:
        return fault
"""


def caller(script, before="true", host="plain"):
    """The command for a Python script that starts once a shell has run `before`."""
    python = command(host, sys.executable, "-c", PRELUDE + script)
    return ["bash", "-ec", f'{before}; exec "$@"', "bash", *python]


def printed(argv):
    return subprocess.check_output(argv, text=True).strip()


@pytest.fixture
def cgroup():
    """Make a cgroup of the test's own, with one controller."""

    def cgroup(controller, **settings):
        folder = CGROUPS / controller / f"codeexec-test-{os.getpid()}"
        try:
            folder.mkdir()
        except OSError:
            pytest.skip(f"needs root, and version 1 of the {controller} cgroup")
        made.append(folder)
        for name, value in settings.items():
            (folder / f"{controller}.{name}").write_text(str(value))
        return folder

    made = []
    yield cgroup
    for folder in made:
        wait_until(lambda folder=folder: not (folder / "tasks").read_text())
        folder.rmdir()


def join(folder):
    return f"echo $$ >{folder}/cgroup.procs"


ON_96_CORES = "os.sched_getaffinity = lambda pid: range(96)\n"


def test_slots_follow_the_cgroups_processors_unless_the_user_chooses(cgroup):
    script = ON_96_CORES + "print(Sandbox().slots, Sandbox(workers=7).slots)"
    assert printed(caller(script, join(cgroup("cpu", cfs_quota_us=200_000)))) == "3 7"


@pytest.mark.parametrize(
    ("files", "slots"),
    [
        ({"cpu.max": "400000 100000", "memory.max": "max"}, "5"),
        ({"cpu.max": "50000 100000"}, "1"),
        ({"cpu.max": "max 100000", "memory.max": 2**31}, "4"),
        ({"cpu.max": "max 100000", "memory.limit_in_bytes": 2**30}, "2"),
    ],
)
def test_slots_follow_the_limits_as_a_container_shows_them(files, slots):
    """A kernel has each controller in one version only, so the test writes these files."""
    require_namespaces()
    mounts = Path("/proc/self/mountinfo").read_text().splitlines()
    (unified,) = [line.split()[4] for line in mounts if " - cgroup2 " in line]
    steps = [f"mount -t tmpfs tmpfs {unified}"]
    steps += [f"echo {content} >{unified}/{name}" for name, content in files.items()]
    argv = caller(ON_96_CORES + "print(Sandbox().slots)", "; ".join(steps))
    assert printed(["unshare", "-rm", *argv]) == slots


def test_no_more_jobs_than_cores_run_where_waiting_is_not_measured():
    require_namespaces()
    script = ON_96_CORES + "print(Sandbox().slots, Sandbox(workers=200).slots)"
    hide = "mount --bind /dev/null /proc/$$/schedstat"
    assert printed(["unshare", "-rm", *caller(script, hide)]) == "96 96"


@pytest.mark.slow
def test_many_workers_on_a_third_of_a_processor_give_no_timeout(cgroup):
    script = """
from concurrent.futures import ThreadPoolExecutor
sandbox = Sandbox(workers=24)
with ThreadPoolExecutor(24) as pool:
    print(*set(pool.map(lambda _: ending(sandbox, shell('true', 0.5)), range(300))))"""
    assert printed(caller(script, join(cgroup("cpu", cfs_quota_us=33_000)))) == "exit"


def test_the_clock_starts_when_the_job_does():
    others = set(descendants(os.getpid()))
    with closing(Sandbox(workers=1)) as sandbox, ThreadPoolExecutor() as pool:
        sandbox.greeting()
        wait_until(lambda: len(set(descendants(os.getpid())) - others) == 3)
        waiting = [pid for pid in descendants(os.getpid()) if pid not in others][-1]
        os.kill(waiting, signal.SIGSTOP)
        running = pool.submit(sandbox.run, Job(0.5, 256, ("true",)))
        time.sleep(1)
        os.kill(waiting, signal.SIGCONT)
        assert running.result()[:2] == ("exit", 0)


@pytest.mark.slow
@pytest.mark.parametrize("how", ["SIGSTOP", "SIGSTOP, spawned", "freezer"])
def test_a_frozen_run_gives_no_timeout(how, cgroup):
    """The job needs five naps in a row, so it cannot be done when it thaws."""

    def send(number):
        if group:
            state = "FROZEN" if number == signal.SIGSTOP else "THAWED"
            (group / "freezer.state").write_text(state)
        for pid in [] if group else [run.pid, *descendants(run.pid)]:
            with suppress(ProcessLookupError):
                os.kill(pid, number)

    group = cgroup("freezer") if how == "freezer" else None
    script = "del os.fork\n" if "spawned" in how else ""
    script += "print(ending(Sandbox('process'), shell('sleep 0.1;' * 5, 3)))"
    argv = caller(script, join(group) if group else "true")
    with subprocess.Popen(argv, stdout=subprocess.PIPE, text=True) as run:
        wait_until(lambda: named("sleep", under=run.pid) or run.poll() is not None)
        send(signal.SIGSTOP)
        try:
            time.sleep(3.2)
        finally:
            send(signal.SIGCONT)
        assert run.stdout.read() == "exit\n"


def test_lower_inherited_limits_are_kept_and_named():
    script = """
sandbox = Sandbox()
job = Job(60, 4096, ('sh', '-c', 'ulimit -d; ulimit -n'))
print(sandbox.limits(), *sandbox.run(job).stdout.split())"""
    limited = caller(script, "ulimit -d 900000 -n 100 -v 8000000 -s 8192")
    assert printed(limited) == "ulimit -v 8000000 -d 900000 -n 100 -s 8192 b'900000' b'100'"
    assert printed(caller("print(Sandbox().limits())", "ulimit -n 1024; ulimit -Ss 4096")) == ""


@pytest.mark.parametrize("confinement", ["kernel", "seccomp", "process"])
def test_a_job_that_is_killed_from_outside_runs_again(confinement):
    def end_next_sleeper(number):
        (sleeper,) = wait_until(lambda: set(named("sleep", under=os.getpid())) - seen)
        seen.add(sleeper)
        os.kill(sleeper, number)

    seen, job = set(descendants(os.getpid())), Job(200, 256, ("sleep", "100"))
    with closing(Sandbox(confinement)) as sandbox, ThreadPoolExecutor() as pool:
        running = pool.submit(sandbox.run, job)
        end_next_sleeper(signal.SIGKILL)
        end_next_sleeper(signal.SIGTERM)
        assert running.result()[:2] == ("signal", signal.SIGTERM)
        if confinement != "process":
            running = pool.submit(sandbox.run, job)
            for _ in range(3):
                end_next_sleeper(signal.SIGKILL)
            with pytest.raises(HarnessFault, match="killed from outside"):
                running.result()


@pytest.mark.slow
@pytest.mark.parametrize("host", ["plain", "no-namespaces"])
def test_a_job_cannot_fake_a_fault(host):
    script = """
sandbox = Sandbox(workers=1)
for job in (
    shell('kill -KILL $$'),
    shell('ulimit -t 1; while :; do :; done'),
    Job(60, 256, ('python', '-Sc', 'import signal; signal.raise_signal(9)')),
    shell('for fd in 3 4 5 6; do echo SandboxFault mine >&$fd; done'),
):
    print(ending(sandbox, job))"""
    assert printed(caller(script, host=host)).split() == ["signal", "signal", "signal", "exit"]


@pytest.mark.parametrize("confinement", ["kernel", "process"])
def test_a_failing_setrlimit_is_a_harness_fault(confinement):
    script = f"print(ending(Sandbox({confinement!r}), shell('true')))"
    assert "cannot set a sample's limits" in printed(caller(script, host="no-data-limit"))


FORKS = "for n in $(seq {}); do sleep 100 & done"


@pytest.mark.slow
@pytest.mark.parametrize("host", ["user", "user,no-namespaces"])
def test_a_fork_that_ulimit_refuses_is_a_harness_fault(host):
    script = f"""
resource.setrlimit(resource.RLIMIT_NPROC, (40, 40))
for count in (3, 60):
    print(ending(Sandbox(), shell({FORKS!r}.format(count))))"""
    # A user namespace counts its processes apart from those of other tests.
    argv = command("user", "unshare", "--map-current-user", *caller(script, host=host))
    few, many = printed(argv).splitlines()
    assert few == "exit"
    assert "limit on processes is used up" in many


@pytest.mark.parametrize("most", [1, 2, 3, 4])
def test_a_shortage_of_processes_is_not_taken_for_a_missing_wall(most, cgroup):
    """With each number, another step of the start is the one that fails."""
    group = cgroup("pids")
    script = f"""
import pytest_codeexec.sandbox.pool as pool
def limit(most): open('{group}/pids.max', 'w').write(str(most))
limit({most})
pool.time.sleep = lambda seconds: None
print(ending(Sandbox(), shell('sleep 0 & wait')))
pool.time.sleep = lambda seconds: limit('max')
print(*Sandbox().greeting().protections)"""
    lasting, passing = printed(caller(script, join(group))).splitlines()
    assert "tried 3 times" in lasting
    assert "seccomp" in passing


DEEP = """
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>
static int down(long left) {
    volatile char room[1 << 20];
    room[0] = 0;
    return left ? down(left - 1) + room[0] : 0;
}
static void *nap(void *unused) { sleep(100); return unused; }
static void touch(void) {
    volatile char room[4096];
    room[0] = 0;
    touch();
}
int main(int count, char **arguments) {
    pthread_t thread;
    if (count > 1) touch();
    for (int i = 0; i < 256; i++) if (pthread_create(&thread, 0, nap, 0)) return 1;
    usleep(50000);
    return down(511);
}
"""


def test_a_program_has_a_deep_stack_with_an_end_and_many_threads(tool, tmp_path):
    subprocess.run([tool("gcc"), "-xc", "-", "-pthread", "-o", tmp_path / "a"], input=DEEP.encode())
    job = Job(60, 4096, ("./a",), files=(("a", (tmp_path / "a").read_bytes()),))
    with closing(Sandbox()) as sandbox:
        assert sandbox.run(job)[:2] == ("exit", 0)
        assert sandbox.run(job._replace(argv=("./a", "endless")))[:2] == ("signal", signal.SIGSEGV)


def test_python_has_a_deep_stack_and_many_threads():
    sample = """
import sys, threading, time
gate = threading.Event()
for _ in range(256):
    threading.Thread(target=gate.wait).start()
time.sleep(0.05)
gate.set()
class Depth:
    def __getitem__(self, n):
        return n and 1 + sum(map(self.__getitem__, [n - 1]))
sys.setrecursionlimit(10**6)
depth = Depth()[DEPTH]
"""
    depth = 200 if sys.version_info[:2] in ((3, 12), (3, 13)) else 200_000  # They count C frames.
    assert run_candidate(sample.replace("DEPTH", str(depth)), ["depth"], timeout_s=60).passed
