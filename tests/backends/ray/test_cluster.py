"""The Ray backend on a real cluster of one-core nodes, in a network namespace of its own."""

import json
import os
import runpy
import subprocess
import sys
import venv
from contextlib import closing
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

BENCHMARK = Path(__file__).parents[3] / "benchmarks/ray_nodes.py"
PRELUDE = """
import json, sys, time, ray
from pytest_codeexec import grade, library, run_candidate

def say(*values):
    print(json.dumps(values), flush=True)

def rows(count, pause_s=0):
    answers = ["return 2 * x", "return x + 1", "return ("]
    code = "import time\\ntime.sleep({})\\ndef f(x):\\n    {} # {}"
    return [
        {"task_id": at % 5, "targets": ["f(1) == 2", "f(2) == 4"],
         "prompt": "?" * (at % 5) * 60_000,
         "completion": code.format(pause_s, answers[at % 3], at)}
        for at in range(count)
    ]

def exit_codes(count, pause_s=0, **options):
    return (result.exit_code for result in grade(None, rows(count, pause_s), **options))

def actors():
    return sorted(one["name"] for one in ray.util.list_named_actors(all_namespaces=True))

def wait_until(condition):
    while not condition():
        time.sleep(0.1)
"""
MIXED = ["pass", "assertion_fail", "syntax_error"]


@pytest.fixture
def cluster(tool):
    pytest.importorskip("ray")
    tool("ip")
    if os.geteuid():
        pytest.skip("needs root, for a network namespace")
    with closing(runpy.run_path(BENCHMARK)["Cluster"]()) as cluster:
        yield cluster


def start(cluster, script):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    return cluster.on_head(sys.executable, "-c", PRELUDE + script, **pipes)


def heard(caller):
    """The next thing that the script says. Ray prints lines of its own."""
    return json.loads(next(line for line in caller.stdout if line.startswith("[")))


def finish(caller):
    caller.communicate()
    assert caller.returncode == 0


def test_a_node_that_dies_in_mid_run_changes_no_verdict(cluster):
    node = cluster.add_node()
    caller = start(
        cluster,
        """
backend = library.engine(backend="ray").backend
wait_until(lambda: len(backend._cluster._ready) == 2)
results = exit_codes(150, 0.05, backend="ray", timeout_s=60)
say(next(results))
say(list(results), backend._cluster.losses)
""",
    )
    first = heard(caller)
    node.kill()
    rest, losses = heard(caller)
    assert first + rest == MIXED * 50
    assert losses > 0
    finish(caller)


def test_nodes_with_different_packages_give_faults_and_no_mixed_verdicts(cluster, tmp_path):
    node = cluster.add_node()
    venv.create(tmp_path / "env", symlinks=True)
    (packages,) = tmp_path.glob("env/lib/*/site-packages")
    (tmp_path / "more").mkdir()
    (tmp_path / "more/extra.py").touch()
    on_that_node = ["nsenter", "--target", str(node.pid), "--mount"]
    subprocess.run([*on_that_node, "mount", "--bind", tmp_path / "more", packages], check=True)
    caller = start(
        cluster,
        f"""
options = dict(backend="ray", python="{tmp_path}/env/bin/python", extract="none", timeout_s=60)
backend = library.engine(**options).backend
wait_until(lambda: len(backend._cluster._ready) == 2)
samples = [dict(task_id="a", targets=["True"], solution=f"import extra # {{n}}") for n in range(60)]
results = list(grade(None, samples, on_fault="yield", **options))
faults = [r.detail for r in results if r.score is None]
say(list({{r.exit_code for r in results}} - {{None}}), faults)
""",
    )
    exit_codes, faults = heard(caller)
    assert exit_codes in (["pass"], ["error"])
    assert "differ in what is installed for python" in faults[0]
    finish(caller)


def test_callers_share_the_actors_and_outlive_their_maker(cluster):
    cluster.add_node()
    script = """
puts, put = [], ray.put
ray.put = lambda value: puts.append(value) or put(value)
say(list(exit_codes(90, backend="ray")), actors(), len(puts))
input()
say(list(exit_codes(9, 0.01, backend="ray")), actors())
"""
    maker = start(cluster, script)
    assert heard(maker) == [MIXED * 30, ["0", "1"], 3]
    guest = start(cluster, script)
    assert heard(guest) == [MIXED * 30, ["0", "1"], 3]
    for caller in maker, guest:
        print(file=caller.stdin, flush=True)
        assert heard(caller)[0] == MIXED * 3
        finish(caller)


def test_the_plugin_and_the_rewards_and_a_cluster_with_no_room(cluster, tmp_path):
    row = {"task_id": "a", "targets": ["f(1) == 2"], "completion": "def f(x): return 2 * x"}
    (tmp_path / "samples.jsonl").write_text(json.dumps(row))
    command = [sys.executable, "-m", "pytest", "--codeexec=samples.jsonl", "--codeexec-backend=ray"]
    run = cluster.on_head(*command, cwd=tmp_path, stdout=subprocess.PIPE)
    printed = run.communicate()[0]
    assert run.returncode == 0
    assert ") on Ray" in printed
    assert "1 passed" in printed

    caller = start(
        cluster,
        """
from pytest_codeexec.backends.ray import client
from pytest_codeexec.integrations.rewards import compute_score

ray.init()
wait_until(lambda: not actors())
room = ray.util.placement_group([{"CPU": 1}])
room.wait(600)
client.PATIENCE_S = 1
(result,) = grade(None, rows(1), backend="ray", on_fault="yield")
say(result.exit_code, result.detail)
client.PATIENCE_S = 600
ray.util.remove_placement_group(room)
wait_until(lambda: library.engine(backend="ray").backend._cluster._ready)
say(compute_score("code", "def f(x): return 2 * x", ["f(1) == 2"], backend="ray"))
ray.shutdown()
(result,) = grade(None, rows(1), backend="ray", on_fault="yield")
say(result.detail, ray.is_initialized())
ray.init()
say(list(exit_codes(3, backend="ray")))
""",
    )
    exit_code, detail = heard(caller)
    assert exit_code is None
    assert "no processor free" in detail
    assert heard(caller) == [1]
    assert heard(caller) == ["this process has left the Ray cluster", False]
    assert heard(caller) == [MIXED]
    finish(caller)
