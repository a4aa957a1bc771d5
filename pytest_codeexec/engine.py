"""Samples in, results out: the one path that the plugin, the library and the commands use."""

import copy
import os
import sys
from collections import defaultdict, deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, wait
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import msgspec
from msgspec import Struct
from msgspec.structs import asdict, replace

from pytest_codeexec import terms
from pytest_codeexec.backends import Backend
from pytest_codeexec.errors import HarnessFault, InputError
from pytest_codeexec.extensions import Extensions
from pytest_codeexec.extraction import Extracted
from pytest_codeexec.judging.verdicts import SHOWN_DETAIL, count_tests, shorten
from pytest_codeexec.languages.python.allowed import check_allowed
from pytest_codeexec.memo import MEGABYTE, Memo
from pytest_codeexec.model import Reason, Result, Sample, Settings, Task, Verdict, digest
from pytest_codeexec.store import MemoryStore, Store
from pytest_codeexec.workers import Workers

if TYPE_CHECKING:
    from pytest_codeexec.graders.judge import Judge

# The most is enough quick samples to keep a thread busy while an earlier one uses up its limit.
LEAST_AHEAD_PER_THREAD, MOST_AHEAD_PER_THREAD, MOST_AHEAD = 16, 2048, 32768
BURST, BURST_WAIT_S = 64, 0.25
KEPT_VERDICTS_BYTES = 16 * MEGABYTE


class Graded(Struct, array_like=True):
    """What is stored for a sample's text."""

    verdict: Verdict
    code: str
    extraction: str
    passed_as_given: bool | None
    syntax_score: int | None
    run_id: str


_decode_graded = msgspec.msgpack.Decoder(Graded).decode


class Pending(NamedTuple):
    """A sample that has been started."""

    result: Callable[[], Result]
    """Waits for the work."""
    work: Future[Any] | None = None

    def is_ready(self) -> bool:
        """Whether `result` would return at once."""
        return self.work is None or self.work.done()


class Engine:
    """Grades samples. A harness fault comes back as a result with no exit code."""

    def __init__(
        self,
        settings: Settings,
        extensions: Extensions | None = None,
        store: Store | None = None,
        run_id: str | None = None,
    ) -> None:
        """Engines that serve one run share a `run_id`, so that only older verdicts are `reused`."""
        extensions = extensions or Extensions()
        self._begin(settings, run_id or new_run_id(), runs_as_given=True)
        self.hooks = extensions.hook
        self._store = store or MemoryStore()
        self._code_digest = digest(sys.version, extensions.fingerprint())
        self._verdicts: Memo[Verdict] = Memo(KEPT_VERDICTS_BYTES, _weigh_verdict)
        backend: Backend | None = self.hooks.pytest_codeexec_backend(
            settings=settings, hooks=self.hooks, store=self._store
        )
        if backend is None:
            raise InputError(
                f"there is no backend {settings.backend!r}: try local, ray or lambda:NAME"
            )
        self.backend = backend
        self._judge: Judge | None = None
        if settings.judge:
            from pytest_codeexec.graders import judge

            self._judge = judge.Judge(settings.judge, self._store)

    def adjusted(self, settings: Settings, runs_as_given: bool = True) -> "Engine":
        """Begin a new run on the same backend, with other limits or rules.

        Without `runs_as_given`, a reply is not run again only to fill `passed_as_given`.
        """
        twin = copy.copy(self)
        twin._begin(settings, new_run_id(), runs_as_given)
        return twin

    def _begin(self, settings: Settings, run_id: str, runs_as_given: bool) -> None:
        if settings.allow_import:
            check_allowed(settings.allow_import)
        self.settings = settings
        self._run_id = run_id
        self._runs_as_given = runs_as_given
        # The backend's fingerprint speaks for where samples run, and a judge's scores are apart.
        deciding = replace(settings, python=None, backend="", workers=None, judge=None)
        self._terms_digest = digest(deciding, runs_as_given)

    def describe(self) -> str:
        """Name the protections in force. Raises HarnessFault if samples cannot be run as asked."""
        return self.backend.describe()

    def grade(self, sample: Sample) -> Result:
        """Grade one sample in the calling thread."""
        try:
            key = self._key(sample)
            graded = self._recall(key) or self._run(key, sample, self._extract(sample))
            return self._result(sample, graded)
        except Exception as error:  # noqa: BLE001 - whatever broke, it was not the sample.
            return self.harness_fault(sample, _explain(error))

    def grade_all(self, samples: Iterable[Sample]) -> Generator[Result, None, None]:
        """Yield results in order, working a bounded way ahead on every core."""
        threads = max(self.backend.concurrency, self._judge.concurrency if self._judge else 0)
        least = threads * LEAST_AHEAD_PER_THREAD
        most = min(threads * MOST_AHEAD_PER_THREAD, MOST_AHEAD)
        pool = Workers(threads)
        running: dict[str, Future[Graded]] = {}
        window: deque[Pending] = deque()
        try:
            for sample in samples:
                window.append(self._start(sample, pool, running))
                if len(window) >= most or (len(window) >= least and window[0].is_ready()):
                    yield _take_first(window)
            while window:
                yield _take_first(window)
        finally:
            pool.stop()

    def stored(self, sample: Sample) -> Verdict | None:
        """Return the verdict of an earlier run, if there is one. No sample is run."""
        try:
            graded = self._recall(self._key(sample))
        except HarnessFault:
            return None
        return graded.verdict if graded else None

    def grade_references(self, tasks: Iterable[Task]) -> Generator[Result, None, None]:
        """Yield the result of each task's reference solution, run as it is."""
        trusting = replace(
            self.settings, extract="none", allow_import=("*",), judge=None, scoring="binary"
        )
        references = (Sample(task, 0, task.reference or "", continues=False) for task in tasks)
        return self.adjusted(trusting).grade_all(references)

    def lacking(self, tasks: Iterable[Task]) -> dict[str, list[str]]:
        """Name what has to be installed, each with the ids of the tasks that need it."""
        if not hasattr(self.backend, "lacks"):  # A user's backend need not know.
            return {}
        found = defaultdict(list)
        for task in tasks:
            if task.tests and (missing := self.backend.lacks(task)):
                found[missing].append(task.id)
        return found

    def harness_fault(self, sample: Sample, detail: str) -> Result:
        """Make the result of a sample that could not be graded."""
        return Result(
            **self._about(sample),
            exit_code=None,
            passed=False,
            score=None,
            reason="harness_fault",
            detail=shorten(detail, SHOWN_DETAIL),
        )

    def close(self) -> None:
        """End what is running, in this engine and in those adjusted from it."""
        self.backend.close()
        if self._judge:
            self._judge.close()

    def _start(self, sample: Sample, pool: Workers, running: dict[str, Future[Graded]]) -> Pending:
        """Hand the sample to the pool, unless its verdict is stored or already on its way."""
        if self._needs_judge(sample):
            judged = pool.submit(partial(self.grade, sample))
            return Pending(judged.result, judged)
        try:
            key = self._key(sample)
            if key not in running:
                if graded := self._recall(key):
                    return Pending(partial(self._result, sample, graded))
                running[key] = pool.submit(partial(self._run, key, sample, self._extract(sample)))
        except Exception as error:  # noqa: BLE001 - whatever broke, it was not the sample.
            return Pending(partial(self.harness_fault, sample, _explain(error)))
        future = running[key]

        def finish() -> Result:
            error = future.exception()
            running.pop(key, None)
            if error:
                return self.harness_fault(sample, _explain(error))
            return self._result(sample, future.result())

        return Pending(finish, future)

    def _key(self, sample: Sample) -> str:
        """Name all that decides a verdict. By the text, so a stored one needs no extraction."""
        if sample.fault:
            raise HarnessFault(sample.fault)
        task = sample.task
        return digest(
            self._code_digest,
            self._terms_digest,
            self.backend.fingerprint(task.language) if task.tests else None,
            (task.digest, sample.text, sample.continues, sample.cut_off),
        )

    def _recall(self, key: str) -> Graded | None:
        kept = self._store.get(key)
        try:
            return _decode_graded(kept) if kept else None
        except (ValueError, msgspec.DecodeError):  # It is damaged: the sample runs again.
            return None

    def _extract(self, sample: Sample) -> Extracted:
        task = sample.task
        rule = self.settings.extract or task.extract or ("none" if task.format else "auto")
        found: Extracted = self.hooks.pytest_codeexec_extract(sample=sample, rule=rule)
        return found

    def _run(self, key: str, sample: Sample, extracted: Extracted) -> Graded:
        """Grade the extracted code and, where that is of use, the untouched text. Store it all."""
        task, code = sample.task, extracted.code
        verdict, syntax_score = self._verdict(task, code)
        if verdict.exit_code == "syntax_error" and (sample.cut_off or extracted.cut_off):
            verdict = replace(verdict, reason="cut_off", detail=f"cut off: {verdict.detail}")

        passed_as_given = None
        may_be_spoilt = extracted.rule == "auto" and code and verdict.exit_code != "pass"
        if extracted.as_given == "":  # The text plainly is no program.
            passed_as_given = False
        elif extracted.as_given and (self._runs_as_given or may_be_spoilt):
            untouched, untouched_score = self._verdict(task, extracted.as_given)
            if untouched.exit_code == "pass" and may_be_spoilt:  # `auto` never spoils a pass.
                code, verdict, syntax_score = extracted.as_given, untouched, untouched_score
            else:
                passed_as_given = untouched.exit_code == "pass"

        graded = Graded(
            verdict, code or "", extracted.rule, passed_as_given, syntax_score, self._run_id
        )
        self._store.put(key, msgspec.msgpack.encode(graded))
        return graded

    def _verdict(self, task: Task, code: str | None) -> tuple[Verdict, int | None]:
        """Return the verdict, and the syntax score if the task has a format."""
        invalid, valid = (0, 10) if task.format else (None, None)
        if code is None:
            return self._refusal(task, "no_code", "no code found"), invalid
        if task.format:
            from pytest_codeexec.graders import syntax

            if problem := syntax.problem(code, task.format):
                return self._refusal(task, "invalid_syntax", problem), invalid
        if task.tests is None:
            return Verdict("pass", "ok", score=1.0, tests_passed=1, tests_total=1), valid
        return self._execute(task, code, self.settings), valid

    def _refusal(self, task: Task, reason: Reason, detail: str) -> Verdict:
        """Judge a text with nothing to run. Empty code shows what the task is like."""
        refusal = Verdict("syntax_error", reason, detail, tests_total=1)
        if task.tests is None:
            return refusal
        empty = self._execute(task, "", replace(self.settings, scoring="binary"))
        if empty.reason == "no_tests":
            return empty
        base = None if empty.passed_base is None else False
        return replace(
            refusal, tests_total=empty.tests_total, sealed=empty.sealed, passed_base=base
        )

    def _execute(self, task: Task, code: str, settings: Settings) -> Verdict:
        """Run the code, unless it has run on these terms already."""
        code = _trimmed(task, code)

        def run() -> Verdict:
            whole = task.unpacked()
            if not count_tests(whole):
                return Verdict("error", "no_tests", "there is no test to run")
            return self.backend.run(terms.program_of(whole, code, settings))

        return self._verdicts.get(digest(task.digest, settings, code), run)

    def _needs_judge(self, sample: Sample) -> bool:
        return bool(self.settings.judge and sample.task.format) and sample.model_score is None

    def _result(self, sample: Sample, graded: Graded) -> Result:
        model_score, final_score, reasoning = sample.model_score, None, ""
        if self._judge and self._needs_judge(sample):
            judgement = self._judge.judge(sample.task, graded.code or sample.text)
            model_score, reasoning = judgement.score, judgement.reasoning
        if model_score is not None and graded.syntax_score is not None:
            final_score = (model_score + graded.syntax_score) / 2
        return Result(
            **self._about(sample),
            **asdict(graded.verdict),
            passed=graded.verdict.exit_code == "pass",
            code=graded.code,
            extraction=graded.extraction,
            passed_as_given=graded.passed_as_given,
            syntax_score=graded.syntax_score,
            model_score=model_score if sample.task.format else None,
            final_score=final_score,
            reasoning=reasoning,
            reused=graded.run_id != self._run_id,
        )

    def _about(self, sample: Sample) -> dict[str, Any]:
        """Return the fields of a result that are known before anything runs."""
        task = sample.task
        return {
            "task_id": task.id,
            "sample": sample.index,
            "text": sample.text,
            "model": sample.model,
            "format": task.format,
            "labels": task.labels,
            "task_digest": task.digest,
            "rules": sys.intern(terms.in_words(task, self.settings)),
            "prompt": task.prompt or task.starter,
            "criteria": task.criteria,
        }


def new_run_id() -> str:
    """Make a name that tells this run's verdicts from stored ones."""
    return os.urandom(16).hex()


def _explain(error: BaseException) -> str:
    return str(error) if isinstance(error, HarnessFault | InputError) else repr(error)


def _trimmed(task: Task, code: str) -> str:
    """Drop the empty lines that end Python code, so that samples which differ there run once."""
    if task.language != "python" or code == task.reference:  # Judging knows it by its text.
        return code
    trimmed = code.rstrip("\r\n")
    return code if trimmed.endswith("\\") else trimmed


def _take_first(window: deque[Pending]) -> Result:
    """Wait for the first result, and briefly for a burst of those behind it.

    A caller that wakes for each one finds the processor's caches cold, and takes twice as long.
    """
    if not window[0].is_ready():
        later = window[min(BURST, len(window) // 2)]
        if later.work:
            wait([later.work], timeout=BURST_WAIT_S)
    return window.popleft().result()


def _weigh_verdict(verdict: Verdict) -> int:
    return len(verdict.detail) + len(verdict.output) + 8 * len(verdict.test_results)
