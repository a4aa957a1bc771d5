"""Scores a whole program on what it prints for each input. The expected output stays here.

Each input goes through as many of these stages as it takes to be sure:

    SHARED  in a batch, in one process with other inputs. Only a right output counts.
    FORKED  in a batch, in a new process. A wrong output or an exception counts too.
    ALONE   in a job of its own, with the whole time limit. Whatever happens counts.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import islice
from typing import NamedTuple

from pytest_codeexec.judging import transcript, values
from pytest_codeexec.judging.answers import Accepts
from pytest_codeexec.judging.compare import text_difference
from pytest_codeexec.judging.language import Launch
from pytest_codeexec.judging.runs import EXPECTED_FACTOR
from pytest_codeexec.judging.transcript import Failed, Printed, Stop
from pytest_codeexec.judging.verdicts import Tally, shorten
from pytest_codeexec.model import Program, Streams, Verdict
from pytest_codeexec.sandbox import Outcome, Sandbox

SHARED, FORKED, ALONE = range(3)
BATCH_TIME_S = 0.4
"""A batch is for quick inputs. It has less time in all than any one of them may take."""
BATCH_INPUTS, BATCH_BYTES = 256, 2**20
SLOW_S = 0.02
"""Once a program has taken this long, or needs forks, its inputs are spread over idle slots."""


class InputResult(NamedTuple):
    """What one input came to."""

    failure: Failed | None = None
    outcome: Outcome | None = None
    """Of a job that did not end well."""
    stop: Stop | None = None


_SOME_FAILURE = InputResult(Failed("wrong_value", ""))


class StreamScorer:
    """Runs one program on its task's inputs."""

    def __init__(
        self, sandbox: Sandbox, program: Program, launch: Launch, key: str, accepts: Accepts | None
    ) -> None:
        assert isinstance(program.task.tests, Streams)
        self._sandbox, self._program, self._launch, self._key = sandbox, program, launch, key
        self._accepts = accepts
        self._inputs, self._outputs = program.task.tests.inputs, program.task.tests.outputs
        self._tally = Tally(program)
        self._results: dict[int, InputResult] = {}
        self._times_s: list[float] = []
        first_stage = SHARED if launch.batch and len(self._inputs) > 1 else ALONE
        self._stages = [first_stage] * len(self._inputs)

    def score(self) -> Verdict:
        """Settle each input in order, until the verdict is known."""
        tally = self._tally
        for index in range(len(self._inputs)):
            while index not in self._results:
                if self._time_left_s() <= 0:
                    return self._out_of_budget()
                self._run_from(index)
            if self._results[index] is _SOME_FAILURE and tally.failure is None:
                self._run_alone(index)  # The first failure is shown, so all of it is needed.
            failure, outcome, stop = self._results.pop(index)
            if outcome:
                tally.show_output(outcome)
            if stop:
                return tally.stopped(stop.reason, stop.what, stop.line)
            if failure:
                name = f"input {index + 1} ({shorten(repr(self._inputs[index][:80]), 60)})"
                tally.failed(failure.reason, f"{name}{failure.what}", failure.line)
            elif outcome:
                return self._cut_short(outcome)
            else:
                tally.held()
            if tally.decided:
                break
        return tally.verdict()

    def _cut_short(self, outcome: Outcome) -> Verdict:
        limit_s = self._program.timeout_s
        if outcome.ending == "time" and outcome.elapsed_s < limit_s:
            return self._out_of_budget()
        return self._tally.cut_short(outcome, limit_s, transcript.line_at_timeout(outcome))

    def _out_of_budget(self) -> Verdict:
        return self._tally.stopped("time_limit", f"used its budget of {self._program.budget_s:g} s")

    def _time_left_s(self) -> float:
        if self._program.budget_s is None:
            return self._program.timeout_s
        return min(self._program.timeout_s, self._program.budget_s - sum(self._times_s))

    def _run_from(self, first: int) -> None:
        """Take this input one stage on, along with others that are at the same stage."""
        if self._stages[first] == FORKED and self._tally.failure is None:
            self._stages[first] = ALONE  # It may be the first failure.
        stage = self._stages[first]
        slots = 1
        if stage == FORKED or sum(self._times_s) > SLOW_S:
            slots += self._sandbox.idle_slots()
        later = range(first, len(self._inputs))
        waiting = (i for i in later if self._stages[i] == stage and i not in self._results)
        work: list[Callable[[], None]]
        if stage == ALONE:
            work = [partial(self._run_alone, index) for index in islice(waiting, slots)]
        else:
            indexes = list(islice(waiting, slots * BATCH_INPUTS))
            shares = [indexes[start::slots] for start in range(min(slots, len(indexes)))]
            work = [partial(self._run_batch, share, stage) for share in shares]
        if len(work) == 1:
            work[0]()
            return
        with ThreadPoolExecutor(len(work)) as threads:
            for future in [threads.submit(each) for each in work]:
                future.result()

    def _run_batch(self, indexes: list[int], stage: int) -> None:
        assert self._launch.batch
        inputs: list[str] = []
        room = BATCH_BYTES
        for index in indexes:
            room -= len(self._inputs[index]) + len(self._outputs[index])
            if room < 0:
                break
            inputs.append(self._inputs[index])
        if len(inputs) < 2:
            self._stages[indexes[0]] = ALONE
            return
        job = self._launch.batch(inputs, stage == FORKED)
        output_bytes = self._program.task.rules.output_bytes
        job = job._replace(time_s=min(BATCH_TIME_S, self._time_left_s()), output_bytes=output_bytes)
        outcome = self._sandbox.run(job, self._launch.profile)
        self._times_s.append(outcome.elapsed_s)
        reports = [r for r in transcript.read(self._key, outcome.channel) if isinstance(r, Printed)]
        for index, report in zip(indexes[: len(inputs)], reports, strict=False):
            self._note_printed(index, report, is_fresh=report.is_fresh or stage == FORKED)
        self._tally.duration_s = max(self._tally.duration_s, outcome.elapsed_s / len(inputs))
        if outcome.ending == "time" or not reports:
            # Its inputs are slow, or end in ways that only a job of their own can tell apart.
            self._stages = [ALONE] * len(self._inputs)

    def _note_printed(self, index: int, report: Printed, is_fresh: bool) -> None:
        text = report.text
        if text is not None and len(text) > self._room(index):
            self._stages[index] = ALONE
        elif text is not None and not self._wrong(index, text):
            self._results[index] = InputResult()
        elif is_fresh:
            self._results[index] = _SOME_FAILURE
        else:
            self._stages[index] = max(self._stages[index], FORKED)

    def _run_alone(self, index: int) -> None:
        job = self._launch.job._replace(
            time_s=self._time_left_s(),
            stdin=self._inputs[index].encode(),
            output_bytes=self._room(index),
        )
        outcome = self._sandbox.run(job, self._launch.profile)
        if self._launch.explain:
            outcome = self._launch.explain(outcome)
        self._times_s.append(outcome.elapsed_s)
        self._tally.duration_s = max(self._tally.duration_s, outcome.elapsed_s)
        self._results[index] = self._find(index, outcome)

    def _find(self, index: int, outcome: Outcome) -> InputResult:
        if outcome.ending == "output":
            return InputResult(outcome=outcome)
        ended_well = outcome.ending == "exit" and outcome.status == 0
        printed = outcome.stdout.decode(errors="replace")
        # After a thread's exception the status is 0. Its silence must not be a right output.
        has_answered = ended_well and printed.strip()
        for record in transcript.read(self._key, outcome.channel):
            if isinstance(record, Stop):
                return InputResult(outcome=outcome, stop=record)
            if isinstance(record, Failed) and outcome.ending != "time" and not has_answered:
                return InputResult(Failed(record.reason, f": {record.what}", record.line), outcome)
        if not ended_well:
            return InputResult(outcome=outcome)
        difference = self._wrong(index, printed)
        return InputResult(Failed("wrong_value", f", {difference}") if difference else None)

    def _wrong(self, index: int, printed: str) -> str | None:
        """Say how the output differs from the expected one, unless the checker accepts it."""
        program, expected = self._program, self._outputs[index]
        difference = text_difference(printed, expected, program.task.rules, program.tolerance)
        if difference and self._accepts:
            texts = (self._inputs[index], printed, expected)
            if self._accepts(*map(values.encode, texts)):
                return None
        return difference

    def _room(self, index: int) -> int:
        return self._program.task.rules.output_bytes + EXPECTED_FACTOR * len(self._outputs[index])
