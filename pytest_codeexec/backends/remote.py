"""Batching and retries for the backends that run programs on other machines.

Callers of `run` wait in one queue. Each lane, such as a Ray actor or one Lambda invocation at a
time, has a thread that takes a batch from the queue, sends it and hands out the answers.
A program with no tests is a greeting: its answer only says what the machine is like.
"""

import math
import platform
import random
import threading
from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Protocol

from msgspec import Struct
from msgspec.structs import replace

from pytest_codeexec.backends.local import LocalBackend
from pytest_codeexec.errors import HarnessFault
from pytest_codeexec.memo import Memo
from pytest_codeexec.model import Program, Task, Verdict, digest

BATCH = 32
"""A verdict takes a few KB at most, so the reply to this many is far below Lambda's 6 MB."""
ATTEMPTS = 5
FIRST_PAUSE_S, LONGEST_PAUSE_S = 0.1, 10.0
STOPPED = "the run was stopped"
OUT_OF_TASKS = ("Resource temporarily unavailable", "can't start new thread")

_random = random.Random()  # Not the trainer's seeded one.


class Answer(Struct, frozen=True):
    """What a machine says of one program, and of itself."""

    fault: str = ""
    """The message of a harness fault. If it is set, the rest is not."""
    verdict: Verdict | None = None
    machine: str = ""
    protections: str = ""
    installed: str = ""
    """A digest of this package, and of the toolchain and packages of the program's language."""


class Lost(HarnessFault):
    """No reply came, perhaps through one of the programs that were sent."""


class Lane(Protocol):
    """Carries one request at a time."""

    def wait_until_ready(self) -> None:
        """Block until the lane can take work. HarnessFault if no lane can; it is asked again."""

    def send(self, programs: list[Program]) -> Sequence[Answer]:
        """Answer the first programs, or raise Lost. The rest go back to the queue."""


def without_task(program: Program) -> Program:
    """Put the task's digest in place of the task, which is sent apart."""
    return replace(program, task=Task(program.task.digest))


def answer_here(backend: LocalBackend, code_digest: str, program: Program) -> Answer:
    """Run a program on the machine that it was sent to."""
    try:
        return Answer(
            verdict=None if program.task.tests is None else backend.run(program),
            machine=platform.node(),
            protections=backend.describe(),
            installed=digest(code_digest, backend.installed(program.task.language)),
        )
    except HarnessFault as fault:
        return Answer(str(fault))


def pause_s(failures: int) -> float:
    """Return how long to wait before the next attempt."""
    longest = min(FIRST_PAUSE_S * 2 ** min(failures, 16), LONGEST_PAUSE_S)
    return _random.uniform(longest / 2, longest)


@dataclass(eq=False)
class Call:
    """A program that waits for its answer."""

    program: Program
    answer: Future[Answer] = field(default_factory=Future)
    failures: int = 0

    def settle(self, answer: Answer) -> None:
        """Give the answer, unless there is one: a reply may cross with `close`."""
        with suppress(InvalidStateError):
            self.answer.set_result(answer)


class RemoteBackend:
    """Shares programs out among lanes. All verdicts of a language come from like machines."""

    def __init__(
        self, place: str, lanes: Sequence[Lane], concurrency: int, gather_s: float = 0.0
    ) -> None:
        """A lane waits `gather_s` for a full batch. With 0 it takes its share of those waiting."""
        self.concurrency = concurrency
        self._place = place
        self._lanes = len(lanes)
        self._gather_s = gather_s
        self._greetings: Memo[Answer] = Memo(64)
        self._closed = threading.Event()
        self._gathering = threading.Lock()
        self._changed = threading.Condition()
        self._waiting: deque[Call] = deque()
        self._waiting_alone: deque[Call] = deque()
        self._unanswered: set[Call] = set()
        for lane in lanes:
            # A request cannot be called off, and must not keep the process from leaving.
            threading.Thread(target=self._serve, args=[lane], name="codeexec", daemon=True).start()

    def describe(self) -> str:
        """Name the protections of the first machine that answers."""
        return f"{self._greeting('python').protections} {self._place}"

    def fingerprint(self, language: str) -> str:
        """Digest what the first machine that answers has for the language."""
        greeting = self._greeting(language)
        return digest(greeting.protections, greeting.installed)

    def lacks(self, task: Task) -> None:
        """Name nothing in advance: a machine says what it lacks when it is sent the task."""

    def run(self, program: Program) -> Verdict:
        """Block until there is a verdict, or raise HarnessFault."""
        language = program.task.language
        first, answer = self._greeting(language), self._call(program)
        if answer.installed != first.installed:
            raise HarnessFault(
                f"the machines {first.machine} and {answer.machine} differ in what is installed "
                f"for {language}, or it changed during the run. A verdict would depend on where "
                "it ran: give all of them the same packages and toolchains"
            )
        assert answer.verdict
        return answer.verdict

    def close(self) -> None:
        """Stop the lanes, and give every call that waits a harness fault."""
        with self._changed:
            self._closed.set()
            self._changed.notify()
            for call in self._unanswered:
                call.settle(Answer(STOPPED))

    def _greeting(self, language: str) -> Answer:
        def greet() -> Answer:
            return self._call(Program(Task("", language=language), ""))

        return self._greetings.get(language, greet)

    def _call(self, program: Program) -> Answer:
        call = Call(program)
        with self._changed:
            if self._closed.is_set():
                raise HarnessFault(STOPPED)
            self._unanswered.add(call)
            self._queue_for(call).append(call)
            self._changed.notify()
        try:
            answer = call.answer.result()
        finally:
            with self._changed:
                self._unanswered.remove(call)
        if answer.fault:
            raise HarnessFault(answer.fault)
        return answer

    def _queue_for(self, call: Call) -> deque[Call]:
        """Send a greeting alone, and a program that failed once, so that it harms no other."""
        if call.program.task.tests is None or call.failures:
            return self._waiting_alone
        return self._waiting

    def _serve(self, lane: Lane) -> None:
        while not self._closed.is_set():
            try:
                lane.wait_until_ready()
            except HarnessFault as fault:
                self._fail_waiting(str(fault))
                continue
            batch = self._next_batch()
            try:
                self._send(lane, batch)
            except Lost as loss:
                self._retry_lost(batch, loss)
            except Exception as error:  # noqa: BLE001 - no caller may be left waiting.
                for call in batch:
                    call.settle(Answer(str(error) or repr(error)))

    def _next_batch(self) -> list[Call]:
        """Wait for calls and take some. One thread does so at a time. Empty after `close`."""
        with self._gathering, self._changed:
            self._changed.wait_for(
                lambda: self._closed.is_set() or self._waiting_alone or self._waiting
            )
            if self._closed.is_set():
                return []
            if self._waiting_alone:
                return [self._waiting_alone.popleft()]
            if self._gather_s:
                self._changed.wait_for(lambda: len(self._waiting) >= BATCH, self._gather_s)
                size = len(self._waiting)
            else:
                size = math.ceil(len(self._waiting) / self._lanes)
            return [self._waiting.popleft() for _ in range(min(size, BATCH))]

    def _send(self, lane: Lane, batch: list[Call]) -> None:
        if not batch:
            return
        answers = lane.send([call.program for call in batch])
        returned = batch[len(answers) :]
        for call, answer in zip(batch, answers, strict=False):
            if _is_in_doubt(answer) and not call.failures:
                call.failures += 1
                returned.append(call)
            else:
                call.settle(answer)
        self._put_back(returned)

    def _retry_lost(self, batch: list[Call], loss: Lost) -> None:
        for call in batch:
            call.failures += 1
            if call.failures > ATTEMPTS:
                call.settle(Answer(str(loss)))
        self._put_back([call for call in batch if not call.answer.done()])
        self._closed.wait(pause_s(batch[0].failures))

    def _put_back(self, calls: list[Call]) -> None:
        with self._changed:
            for call in reversed(calls):
                self._queue_for(call).appendleft(call)
            self._changed.notify()

    def _fail_waiting(self, cause: str) -> None:
        with self._changed:
            for queue in self._waiting, self._waiting_alone:
                while queue:
                    queue.pop().settle(Answer(cause))


def _is_in_doubt(answer: Answer) -> bool:
    """Whether the program's neighbours, or a machine that is going down, can have caused this."""
    verdict = answer.verdict
    if verdict is None:
        return bool(answer.fault)
    out_of_tasks = any(words in verdict.detail for words in OUT_OF_TASKS)
    return out_of_tasks or verdict.reason in ("crash", "disk_limit")
