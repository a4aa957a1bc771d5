"""Follows the records of one run, and says what they come to."""

import json
import re
from collections.abc import Iterator
from typing import Annotated, Literal, Protocol

import msgspec
from msgspec import Meta, Struct

from pytest_codeexec.errors import HarnessFault
from pytest_codeexec.judging import records
from pytest_codeexec.judging.verdicts import Tally, shorten
from pytest_codeexec.model import Calls, Program, Script, Streams, Targets, Verdict
from pytest_codeexec.sandbox import Outcome

# The innermost frame comes first.
_SAMPLE_FRAME = re.compile(rb'File "%s", line (\d{1,9})' % records.SAMPLE_FILE.encode())
_STACK_BYTES = 65536

Line = Annotated[int, Meta(ge=1, lt=2**31)] | None


class Record(Struct, array_like=True, tag=str.lower):
    """One of those that `records` lists."""


class Started(Record): ...


class Total(Record):
    count: Annotated[int, Meta(ge=0, lt=2**31)]


class Held(Record): ...


class Failed(Record):
    reason: Literal["wrong_value", "exception", "shortcut", "skipped", "missing_module"]
    what: str
    line: Line = None


class Printed(Record):
    text: str | None
    is_fresh: bool


class Stop(Record):
    reason: Literal[
        "invalid_syntax",
        "never_ends",
        "load_error",
        "missing_module",
        "denied_import",
        "early_exit",
        "crash",
        "memory",
        "disk_limit",
        "no_tests",
    ]
    what: str
    line: Line = None


class Fault(Record):
    message: str


class Overhead(Record):
    seconds: float


class Done(Record): ...


_AnyRecord = Started | Total | Held | Failed | Printed | Stop | Fault | Overhead | Done
_decode = msgspec.json.Decoder(_AnyRecord).decode


def parse(body: bytes) -> Record | None:
    """Return None for what is no record, such as a line that the sample's death cut short."""
    try:
        record: Record = _decode(body)
    except (msgspec.DecodeError, ValueError, RecursionError):
        try:  # Unlike msgspec, `json` takes the lone surrogates that a message may hold.
            items = json.loads(body.decode(errors="replace"), strict=False)
            record = msgspec.convert(items, _AnyRecord)
        except (msgspec.ValidationError, ValueError, RecursionError):
            return None
    return record


def read(key: str, channel: bytes) -> Iterator[Record]:
    """Yield the records on a whole channel.

    A fault is raised only if it came before the sample could write one.
    """
    has_started = False
    for body in records.Reader(key).feed(channel):
        record = parse(body)
        if isinstance(record, Fault) and not has_started:
            raise HarnessFault(record.message)
        has_started |= isinstance(record, Started)
        if record:
            yield record


def line_at_timeout(outcome: Outcome) -> int | None:
    frame = _SAMPLE_FRAME.search(outcome.channel[-_STACK_BYTES:])
    return int(frame[1]) if frame else None


class Answers(Protocol):
    """Knows what each call should return."""

    count: int
    size: int
    """The bytes of the expected values."""

    def name(self, index: int) -> str: ...

    def holds(self, index: int, got: bytes) -> bool: ...

    def explain(self, index: int, got: bytes) -> str:
        """Say what is wrong with a value that does not hold."""


class Transcript:
    """Tallies one run. With `answers`, only values count, not the word that a test held."""

    def __init__(self, program: Program, key: str, answers: Answers | None) -> None:
        self.tally = Tally(program)
        self.overhead_s = 0.0
        self._tests = program.task.tests
        self._key = key
        self._answers = answers
        self._reader = records.Reader(key)
        self._calls_seen = 0
        self._stop: Stop | None = None
        self._has_started = self._is_done = False

    def feed(self, chunk: bytes) -> bool:
        """Take in part of the channel. Return whether there is a point in letting the job go on."""
        for body in self._reader.feed(chunk):
            if self._is_settled():
                break
            if self._answers and body.startswith(records.VALUE_START):
                self._note_value(self._answers, body[len(records.VALUE_START) : -1])
            else:
                self._note(parse(body))
        return not self._is_decided()

    def verdict(self, outcome: Outcome, limit_s: float) -> Verdict:
        """Return the verdict once the job has ended. Its partner, if any, ran the tests."""
        self.tally.show_output(outcome)
        if self._is_decided():
            return self.tally.verdict()
        tests = outcome.partner or outcome
        for ended in (outcome, tests):
            if ended.ending == "output":
                return self.tally.cut_short(ended, limit_s)
        if outcome.partner and not self._is_done:
            for record in read(self._key, outcome.channel):
                if isinstance(record, Stop):
                    self._stop = self._stop or record
        if self._stop:
            return self.tally.stopped(self._stop.reason, self._stop.what, self._stop.line)
        if tests.ending == "exit" and isinstance(self._tests, Script) and not self.tally.results:
            self._note_status(tests)
        if self._is_decided() or (tests.ending == "exit" and self._is_done):
            return self.tally.verdict()
        culprit = tests if outcome.ending == "stopped" else outcome
        return self.tally.cut_short(culprit, limit_s, line_at_timeout(outcome))

    def _is_decided(self) -> bool:
        is_one_test = isinstance(self._tests, Script)
        return self.tally.decided or (is_one_test and self.tally.failure is not None)

    def _is_settled(self) -> bool:
        return self._stop is not None or self._is_decided()

    def _note(self, record: Record | None) -> None:
        match record:
            case Started():
                self._has_started = True
            case Held() if not self._answers:
                self.tally.held()
            case Total(count) if not self._answers:
                self.tally.total = count
            case Failed(reason, what, line) if not self._has_all_answers():
                self.tally.failed(reason, ": ".join(filter(None, (self._name(), what))), line)
                self._calls_seen += 1
            case Stop():
                self._stop = record
            case Fault(message) if not (self._has_started and self._sample_has_the_key()):
                raise HarnessFault(message)
            case Overhead(seconds):
                self.overhead_s += seconds
            case Done():
                self._is_done = not self._answers or self._has_all_answers()

    def _sample_has_the_key(self) -> bool:
        """Whether the records are the sample's own, so that it could pass a failure off as ours."""
        return self._answers is not None or isinstance(self._tests, Calls | Streams)

    def _has_all_answers(self) -> bool:
        return self._answers is not None and self._calls_seen >= self._answers.count

    def _note_value(self, answers: Answers, got: bytes) -> None:
        index = self._calls_seen
        if index >= answers.count:
            return
        self._calls_seen += 1
        if answers.holds(index, got):
            if not isinstance(self._tests, Script):
                self.tally.held()
        elif self.tally.failure:
            self.tally.failed("wrong_value", "")  # Only the first failure is shown.
        else:
            self.tally.failed(
                "wrong_value", f"{answers.name(index)}: {answers.explain(index, got)}"
            )

    def _note_status(self, outcome: Outcome) -> None:
        """Decide a test program that said no more than that it ended, or not even that."""
        if outcome.status == 0 and self._is_done:
            self.tally.held()
        elif outcome.status != 0 and (self._is_done or not self._has_started):
            said = (outcome.stderr or outcome.stdout).decode(errors="replace").strip()
            self.tally.failed("wrong_value", shorten(said) or f"exit status {outcome.status}")

    def _name(self) -> str:
        if self._answers:
            return self._answers.name(self._calls_seen)
        index = len(self.tally.results)
        if isinstance(self._tests, Targets) and index < len(self._tests.targets):
            return shorten(self._tests.targets[index].strip())
        return ""
