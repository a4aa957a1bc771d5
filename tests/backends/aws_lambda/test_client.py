import json
import os
import random
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from msgspec.structs import replace
from processes import named, wait_until

from pytest_codeexec import formats
from pytest_codeexec.backends import aws_lambda, remote
from pytest_codeexec.backends.aws_lambda import messages
from pytest_codeexec.engine import Engine
from pytest_codeexec.errors import HarnessFault, InputError
from pytest_codeexec.model import Program, Sample, Settings, Targets, Task

TASK = Task("double", Targets(("f(1) == 2", "f(2) == 4")))
CODE = {
    "pass": "def f(x):\n    return 2 * x",
    "assertion_fail": "def f(x):\n    return x + 1",
    "error": "def f(x):\n    return 2 * x\nraise ValueError",
}
MIXED = list(CODE) * 25


def samples(kinds=MIXED, task=TASK):
    return [Sample(task, at, f"{CODE[kind]}\n# {at}\n") for at, kind in enumerate(kinds)]


def exit_codes(engine, samples):
    return [result.exit_code for result in engine.grade_all(samples)]


def programs_in(payload):
    programs = messages.unpack(json.loads(payload), messages.Request).programs()
    return [program for program in programs if program.task.tests]


def bulky_task(megabytes, seed):
    noise = random.Random(seed).randbytes(int(megabytes * 1e6)).hex()
    return replace(TASK, id=f"bulky{seed}", prompt=noise)


@pytest.fixture
def short_pauses(monkeypatch):
    client = pytest.importorskip("pytest_codeexec.backends.aws_lambda.client")
    monkeypatch.setattr(remote, "FIRST_PAUSE_S", 0.001)
    monkeypatch.setattr(client, "OUTAGE_S", 3600)
    return client


@pytest.fixture
def batches_of(monkeypatch):
    """No batch leaves before it is full, however slowly its samples come."""
    client = pytest.importorskip("pytest_codeexec.backends.aws_lambda.client")
    monkeypatch.setattr(client, "GATHER_S", 3600)
    return lambda size: monkeypatch.setattr(remote, "BATCH", size)


def batches_sent(service):
    sent = []

    def note(payload):
        if programs := programs_in(payload):
            sent.append([program.code for program in programs])

    service.interfere = note
    return sent


def test_a_task_is_sent_once():
    task = bulky_task(0.1, 0)
    programs = [Program(task, f"x = {at}", scoring="binary") for at in range(30)]
    envelope = messages.pack(messages.Request("kernel", None).carrying(programs))
    assert len(envelope["body"]) < len(task.prompt)
    assert messages.unpack(envelope, messages.Request).programs() == programs


def test_samples_go_in_batches(service, connect, batches_of):
    batches_of(6)
    sent = batches_sent(service)
    assert exit_codes(connect(service), samples(MIXED[:6])) == MIXED[:6]
    assert [len(batch) for batch in sent] == [6]


def test_throttling_loses_no_sample(service, connect, short_pauses):
    refusals = iter([(429, b"{}")] * 2)
    service.interfere = lambda payload: next(refusals, None) if programs_in(payload) else None
    assert exit_codes(connect(service, invocations=4), samples()) == MIXED
    assert service.statuses.count(429) >= 2


def test_a_function_that_is_not_ready_is_waited_for(service, connect, short_pauses, monkeypatch):
    monkeypatch.setattr(remote, "LONGEST_PAUSE_S", 0.001)
    model = short_pauses.boto3.client("lambda").meta.service_model.operation_model("Invoke")
    statuses = {e.name: e.metadata["error"]["httpStatusCode"] for e in model.error_shapes}
    known = short_pauses.NOT_READY & statuses.keys()
    assert {"ResourceConflictException", "ResourceNotReadyException"} <= known
    errors = [(statuses[name], json.dumps({"__type": name}).encode()) for name in known]
    refusals = iter(errors * remote.ATTEMPTS)
    service.interfere = lambda _: next(refusals, None)
    assert exit_codes(connect(service), samples(list(CODE))) == list(CODE)


def test_endless_throttling_is_a_fault(service, connect, short_pauses, monkeypatch):
    monkeypatch.setattr(short_pauses, "LONGEST_INVOCATION_S", 0.2)
    service.interfere = lambda payload: programs_in(payload) and (429, b"{}")
    assert exit_codes(connect(service), samples()) == [None] * len(MIXED)


@pytest.mark.parametrize(
    "mishap",
    [
        (0, b""),
        (408, b"{}"),
        (500, b"{}"),
        (200, b'{"errorType": "Function.ResponseSizeTooLarge", "errorMessage": "too large"}'),
        (200, b"Task timed out after 900.00 seconds"),
    ],
)
def test_a_lost_invocation_loses_no_sample(service, connect, mishap):
    mishaps = iter([mishap])
    service.interfere = lambda payload: programs_in(payload) and next(mishaps, None)
    assert exit_codes(connect(service), samples(list(CODE))) == list(CODE)
    assert next(mishaps, None) is None


def test_a_sample_that_always_kills_the_function_takes_no_other(
    service, connect, short_pauses, batches_of
):
    batches_of(3)

    def interfere(payload):
        if any(program.code.endswith("# 1") for program in programs_in(payload)):
            return 200, b'{"errorType": "Runtime.ExitError", "errorMessage": "signal: killed"}'
        return None

    service.interfere = interfere
    results = list(connect(service).grade_all(samples(list(CODE))))
    assert [result.exit_code for result in results] == ["pass", None, "error"]
    assert "signal: killed" in results[1].detail


def test_a_fault_counts_only_alone(service, connect, batches_of):
    def interfere(payload):
        programs = programs_in(payload)
        if any(program.code.endswith("# 1") for program in programs):
            reply = messages.Reply(answers=[remote.Answer("out of time")] * len(programs))
            return 200, json.dumps(messages.pack(reply)).encode()
        return None

    batches_of(3)
    service.interfere = interfere
    results = list(connect(service).grade_all(samples(list(CODE))))
    assert [result.exit_code for result in results] == ["pass", None, "error"]
    assert "out of time" in results[1].detail


@pytest.mark.slow
def test_a_function_that_is_killed_loses_no_sample(deploy, connect, batches_of):
    def sleeping():
        return set(named("sleep", under=function.process.pid))

    batches_of(4)
    function = deploy()
    engine = connect(function, timeout_s=200, allow_import=("*",))
    code = f"import subprocess\nsubprocess.run(['sleep', '100'])\n{CODE['pass']}"
    with ThreadPoolExecutor() as pool:
        graded = pool.submit(exit_codes, engine, [Sample(TASK, 9, code), *samples(list(CODE))])
        first = wait_until(sleeping)
        function.kill_handler()
        os.kill(wait_until(lambda: sleeping() - first).pop(), signal.SIGKILL)
        assert graded.result() == ["pass", *CODE]


@pytest.mark.slow
def test_large_tasks_are_spread_and_one_too_large_is_a_fault(service, connect, monkeypatch):
    monkeypatch.setattr("pytest_codeexec.backends.aws_lambda.client.GATHER_S", 1)
    tasks = [bulky_task(size, seed) for seed, size in enumerate([2, 2, 2, 5])]
    results = list(connect(service).grade_all([samples(["pass"], task)[0] for task in tasks]))
    assert [result.exit_code for result in results] == ["pass", "pass", "pass", None]
    assert "Lambda takes 6 MB" in results[3].detail
    assert 413 not in service.statuses


def test_a_batch_that_lambda_finds_too_large_is_split(service, connect, batches_of):
    batches_of(4)
    service.most_bytes = 5000
    tasks = [bulky_task(0.002, seed) for seed in range(4)]
    assert exit_codes(connect(service), [samples(["pass"], t)[0] for t in tasks]) == ["pass"] * 4
    assert 413 in service.statuses


@pytest.mark.parametrize(
    ("code", "reason"),
    [
        ("import os\nos.abort()", "crash"),
        ("raise OSError(28, 'No space left on device')", "disk_limit"),
        ("import os\nraise OSError(11, os.strerror(11))", "load_error"),
    ],
)
def test_what_neighbours_may_cause_counts_only_alone(service, connect, batches_of, code, reason):
    batches_of(2)
    sent = batches_sent(service)
    results = connect(service, extract="none").grade_all([Sample(TASK, 9, code), samples()[0]])
    assert [result.reason for result in results] == [reason, "ok"]
    assert sent[1:] == [[code]]


def test_a_language_that_the_function_lacks_costs_no_other_sample(function, connect):
    mixed = [*samples(["pass"], replace(TASK, language="cobol")), *samples(list(CODE))]
    assert exit_codes(connect(function), mixed) == [None, *CODE]


def test_a_refusal_is_asked_for_once(service, connect, short_pauses):
    service.interfere = lambda _: (403, b'{"message": "not authorized to invoke"}')
    results = list(connect(service).grade_all(samples()))
    assert {result.exit_code for result in results} == {None}
    assert "not authorized to invoke" in results[-1].detail
    assert service.statuses == [403]


def test_a_service_that_cannot_be_reached_is_a_fault(nobody, connect, short_pauses):
    with pytest.raises(HarnessFault, match="Could not connect"):
        connect(nobody).describe()


def test_another_version_is_refused(function, connect, monkeypatch):
    monkeypatch.setattr(messages, "__version__", "0.0.1")
    with pytest.raises(HarnessFault, match=r"and its caller has 0\.0\.1"):
        connect(function).describe()


def test_closing_frees_those_who_wait(service, connect):
    arrived, released = threading.Event(), threading.Event()

    def hold(payload):
        arrived.set()
        released.wait()
        return 500, b"{}"

    service.interfere = hold
    backend = connect(service).backend
    with ThreadPoolExecutor() as pool:
        verdict = pool.submit(backend.run, Program(TASK, CODE["pass"]))
        arrived.wait()
        backend.close()
        assert isinstance(verdict.exception(), HarnessFault)
    released.set()


def test_bad_settings_are_named(nobody, connect):
    pytest.importorskip("boto3")
    with pytest.raises(InputError, match="lambda:FUNCTION"):
        Engine(Settings(backend="lambda"))
    with pytest.raises(InputError, match="CODEEXEC_LAMBDA_CONCURRENCY"):
        connect(nobody, invocations="many")


def test_boto3_is_needed_only_for_lambda():
    script = (
        "import sys; sys.modules['boto3'] = None\n"
        "from pytest_codeexec import run_candidate\n"
        "print(run_candidate('x = 1', ['x']).exit_code)\n"
        "run_candidate('x = 1', ['x'], backend='lambda:f')"
    )
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert run.stdout == "pass\n"
    assert "pip install boto3" in run.stderr


@pytest.mark.slow
def test_the_plugin_reports_the_functions_isolation(function, aim, pytester):
    aim(function)
    row = {"task_id": "a", "targets": ["f(1) == 2"], "completion": CODE["pass"]}
    path = pytester.makefile(".jsonl", samples=json.dumps(row))
    result = pytester.runpytest_subprocess(
        f"--codeexec={path}", "--codeexec-backend=lambda:function"
    )
    result.assert_outcomes(passed=1)
    result.stdout.fnmatch_lines(["*process (seccomp, resource limits) in Lambda function*"])


@pytest.mark.slow
def test_a_thousand_real_samples_get_the_local_verdicts(function, connect, cleanup, public_data):
    local = cleanup(Engine(Settings()))
    tasks = str(public_data / "tasks/HumanEval.jsonl.gz")
    real = formats.read(public_data / "samples/codegen16b.jsonl.gz", tasks, local.hooks).samples
    # Where torch is installed, importing it takes about as long as the time limit.
    real = random.Random(0).sample([one for one in real if "torch" not in one.text], 1000)
    # Which of these a runaway sample meets first depends on the machine's speed.
    limits = {"time_limit", "never_ends", "memory", "output_overflow"}
    here, there = (
        [r.reason in limits or (r.exit_code, r.score, r.reason) for r in engine.grade_all(real)]
        for engine in (local, connect(function))
    )
    assert there == here
    assert {"pass", "assertion_fail"} <= {found[0] for found in there if found is not True}


@pytest.mark.slow
def test_the_template_is_valid_and_its_role_can_do_nothing():
    cfnlint = pytest.importorskip("cfnlint.api")
    from cfnlint.decode import cfn_yaml

    text = Path(aws_lambda.__file__).with_name("template.yaml").read_text()
    assert cfnlint.lint(text, regions=["us-east-1"]) == []
    assert cfnlint.lint(text.replace("Timeout: 900", "Timeout: never"), regions=["us-east-1"])
    assert cfn_yaml.loads(text)["Parameters"]["MemoryMb"]["Default"] <= 3008  # A new account's cap.
    role = cfn_yaml.loads(text)["Resources"]["Role"]["Properties"]
    assert role.keys() == {"AssumeRolePolicyDocument", "Policies"}
    assert [policy["PolicyDocument"]["Statement"] for policy in role["Policies"]] == [
        [{"Effect": "Deny", "Action": "*", "Resource": "*"}]
    ]
