"""What runs in the Lambda function: `handle` answers the backend `lambda:FUNCTION`."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Protocol

from msgspec.structs import replace

from pytest_codeexec.backends.aws_lambda.messages import Reply, Request, pack, unpack
from pytest_codeexec.backends.local import LocalBackend
from pytest_codeexec.backends.remote import Answer, answer_here
from pytest_codeexec.errors import HarnessFault
from pytest_codeexec.extensions import Extensions
from pytest_codeexec.model import Program, Targets, Task
from pytest_codeexec.sandbox import Confinement
from pytest_codeexec.sandbox.inside.wire import WAY_OUT
from pytest_codeexec.store import MemoryStore

WIND_UP_S = 2.0
"""Kept back from the function's time, to end what still runs and to reply."""
OWN_MEMORY_MB = 256
TRIAL_S = 30.0
OUT_OF_TIME = Answer("the sample needs more than the function's timeout")

# Lambda keeps the process from one invocation to the next, and so the warm interpreters.
_extensions = Extensions()
_code_digest = _extensions.fingerprint()
_store = MemoryStore()
_backends: dict[object, LocalBackend] = {}


class Context(Protocol):
    """The part of Lambda's context object that is used here."""

    memory_limit_in_mb: str

    def get_remaining_time_in_millis(self) -> int:
        """Return the time until Lambda ends the invocation."""


def handle(event: Mapping[str, str], context: Context) -> dict[str, str]:
    """Answer one invocation."""
    try:
        request = unpack(event, Request)
        return pack(Reply(answers=_run_all(_backend(request), request.programs(), context)))
    except HarnessFault as fault:
        return pack(Reply(refusal=str(fault)))


def _backend(request: Request) -> LocalBackend:
    """Find the best confinement to be had here. Only the user may waive the system call filter."""
    key = (request.isolation, request.python)
    choices: list[Confinement] = ["kernel", "seccomp"]
    if request.isolation == "process":
        choices.append("process")
    while key not in _backends:
        backend = LocalBackend(choices.pop(0), request.python, _extensions.hook, _store)
        try:
            _try_out(backend)
            _backends[key] = backend
        except HarnessFault:
            backend.close()
            if not choices:
                raise
    return _backends[key]


def _try_out(backend: LocalBackend) -> None:
    """Run a right program. A kernel may take the filter and refuse what the keeper does for it."""
    trial = Task("trial", Targets(("open('file').read() == 'text'",)))
    code = "with open('file', 'w') as file:\n    file.write('text')"
    verdict = backend.run(Program(trial, code, TRIAL_S))
    if verdict.exit_code != "pass":
        raise HarnessFault(f"a right program fails in its sandbox ({verdict.detail}). {WAY_OUT}")


def _run_all(backend: LocalBackend, programs: list[Program], context: Context) -> list[Answer]:
    memory_mb = max(int(context.memory_limit_in_mb) - OWN_MEMORY_MB, 1)
    with ThreadPoolExecutor(backend.concurrency) as pool:
        futures = [pool.submit(_run, backend, program, memory_mb) for program in programs]
        done, late = wait(futures, context.get_remaining_time_in_millis() / 1000 - WIND_UP_S)
        if late:  # Lambda freezes what is left running, and it would wake in the next invocation.
            pool.shutdown(wait=False, cancel_futures=True)
            while _backends:
                _backends.popitem()[1].close()
    return [future.result() if future in done else OUT_OF_TIME for future in futures]


def _run(backend: LocalBackend, program: Program, memory_mb: int) -> Answer:
    fitting = replace(program, memory_mb=min(program.memory_mb, memory_mb))
    answer = answer_here(backend, _code_digest, fitting)
    if answer.verdict and answer.verdict.reason == "memory" and memory_mb < program.memory_mb:
        return Answer(
            f"the sample needs more than the {memory_mb} MB that the function can spare, and its "
            f"limit is {program.memory_mb} MB. Give the function more, or lower --codeexec-memory"
        )
    return answer
