"""Reward functions in TRL's and verl's calling conventions. A harness fault is never a reward."""

import logging
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, Literal

from pytest_codeexec import formats, library
from pytest_codeexec.engine import Engine
from pytest_codeexec.errors import HarnessFault, InputError
from pytest_codeexec.library import read_once, sample_of
from pytest_codeexec.model import EXIT_CODES, Result, Sample, Scoring

Row = Mapping[str, Any]
Text = str | Sequence[Row]
"""Plain, or as chat messages."""
Outcome = Result | InputError
"""A completion's result, or why its row gives no task."""

# What the trainers pass besides the dataset's columns and the user's own keywords.
_FROM_TRL = ("completion_ids", "environments")
_FROM_VERL = ("reward_router_address", "reward_model_tokenizer")

_log = logging.getLogger(__name__)


class CodeReward:
    """A reward function for TRL. The dataset's columns are the task, in any format."""

    def __init__(
        self,
        scoring: Scoring = "binary",
        *,
        on_fault: Literal["raise", "skip"] = "raise",
        **options: Any,
    ) -> None:
        """`options` are the keywords of `pytest_codeexec.grade`."""
        if on_fault not in ("raise", "skip"):
            raise InputError(f"on_fault is 'raise' or 'skip', not {on_fault!r}")
        self.__name__ = f"code_{scoring}"  # TRL logs the reward under it.
        self._on_fault = on_fault
        self._options = {"scoring": scoring, **options}
        library.settings(**self._options)

    def __call__(
        self,
        prompts: Sequence[Text] | None = None,
        completions: Sequence[Text] = (),
        log_metric: Callable[[str, float], None] | None = None,
        log_extra: Callable[[str, list[str]], None] | None = None,
        **given: Any,
    ) -> list[float | None]:
        """Return each completion's reward, or None where it has none."""
        engine = library.engine(**self._options)
        rows = _rows(given, prompts, len(completions))
        texts = [_last_message(completion, "assistant") for completion in completions]
        outcomes = _grade_rows(rows, texts, engine)
        kinds = [_kind(outcome) for outcome in outcomes]
        faults = [at for at, kind in enumerate(kinds) if kind == "fault"]
        if faults:
            self._report_faults(_error_of(outcomes[faults[0]], faults[0]), len(faults), engine)
        if log_metric and outcomes:
            # Every rank must log the same names, so none is left out.
            rest = {"no_tests": kinds.count("no_tests") / len(kinds), "faults": len(faults)}
            for name, value in (_shares(outcomes) | rest).items():
                log_metric(f"rewards/{self.__name__}/{name}", value)
        if log_extra:
            log_extra(f"{self.__name__}/exit_code", kinds)
        return [
            outcome.score if isinstance(outcome, Result) and kind in EXIT_CODES else None
            for outcome, kind in zip(outcomes, kinds, strict=True)
        ]

    def _report_faults(self, first: Exception, count: int, engine: Engine) -> None:
        if self._on_fault == "raise":
            raise first
        engine.describe()  # It raises if the backend cannot start, which no skipping would mend.
        _log.warning("%s skipped %d completions. The first: %s", self.__name__, count, first)


def compute_score(
    data_source: object,
    solution_str: str,
    ground_truth: object,
    extra_info: object = None,
    **options: Any,
) -> float | dict[str, float]:
    """Score a reply for verl. `ground_truth` holds the tests; `options` are `reward_kwargs`."""
    batch = ([data_source], [solution_str], [ground_truth], [extra_info])
    return compute_score_batch(*batch, **options)[0]


def compute_score_batch(
    data_sources: object,
    solution_strs: Sequence[str],
    ground_truths: Sequence[object],
    extra_infos: Sequence[object] | None = None,
    *,
    details: bool = False,
    on_fault: str = "raise",
    **options: Any,
) -> list[float | dict[str, float]]:
    """Score replies for verl's `batch` reward manager. `details` adds figures to log."""
    if on_fault != "raise":
        raise InputError("verl needs a number for each reply, so on_fault can only be 'raise'")
    _check_length("ground_truths", ground_truths, len(solution_strs))
    options = {name: value for name, value in options.items() if name not in _FROM_VERL}
    engine = library.engine(**{"scoring": "binary", **options})
    samples = []
    for at, (truth, text) in enumerate(zip(ground_truths, solution_strs, strict=True)):
        try:
            task = read_once(formats.task_from_ground_truth, truth, engine.hooks)
        except InputError as error:
            raise InputError(f"{_verl_row(extra_infos, at)}: {error}") from None
        samples.append(sample_of(task, at, text))
    scores: list[float | dict[str, float]] = []
    for at, result in enumerate(_grade(samples, engine)):
        if result.score is None:
            raise HarnessFault(f"{_verl_row(extra_infos, at)}: {result.detail}")
        if result.reason == "no_tests":
            raise InputError(f"{_verl_row(extra_infos, at)}: it has no tests")
        scores.append({"score": result.score, **_shares([result])} if details else result.score)
    return scores


def _grade_rows(rows: Sequence[Row], texts: Sequence[str], engine: Engine) -> list[Outcome]:
    outcomes: dict[int, Outcome] = {}
    samples = []
    for at, row in enumerate(rows):
        try:
            task = read_once(formats.task_from_row, row, engine.hooks)
        except InputError as error:
            outcomes[at] = error
        else:
            samples.append(sample_of(task, at, texts[at]))
    for result in _grade(samples, engine):
        outcomes[result.sample] = result
    return [outcomes[at] for at in range(len(rows))]


def _grade(samples: Sequence[Sample], engine: Engine) -> list[Result]:
    if len(samples) == 1:  # verl's usual call, which needs no thread of ours.
        return [engine.grade(samples[0])]
    return list(engine.grade_all(samples))


def _kind(outcome: Outcome) -> str:
    """Return the exit code, or else `no_tests` or `fault`."""
    if isinstance(outcome, InputError):
        return "no_tests" if isinstance(outcome, formats.NoTests) else "fault"
    if outcome.reason == "no_tests":
        return "no_tests"
    return outcome.exit_code or "fault"


def _error_of(fault: Outcome, at: int) -> Exception:
    if isinstance(fault, InputError):
        return InputError(f"item {at} of the batch: {fault}")
    return HarnessFault(f"item {at} of the batch: task {fault.task_id!r}: {fault.detail}")


def _shares(outcomes: Sequence[Outcome]) -> dict[str, float]:
    """Work out the share of each exit code, and that of open tasks."""
    kinds = [_kind(outcome) for outcome in outcomes]
    counts: dict[str, int] = {code: kinds.count(code) for code in EXIT_CODES}
    counts["open"] = sum(isinstance(one, Result) and one.sealed is False for one in outcomes)
    return {name: count / len(outcomes) for name, count in counts.items()}


def _rows(given: Row, prompts: Sequence[Text] | None, count: int) -> list[Row]:
    """Turn the columns among TRL's keywords into rows."""
    columns = {
        name: list(column)
        for name, column in given.items()
        if _is_column(column) and name not in _FROM_TRL
    }
    if prompts is not None:
        columns["prompt"] = [_last_message(prompt, "user") for prompt in prompts]
    for name, column in columns.items():
        _check_length(name, column, count)
    return [{name: column[at] for name, column in columns.items()} for at in range(count)]


def _is_column(value: object) -> bool:
    return isinstance(value, Collection) and not isinstance(value, str | bytes | Mapping)


def _check_length(name: str, column: Sequence[object], count: int) -> None:
    if len(column) != count:
        raise InputError(f"`{name}` has {len(column)} items for {count} completions")


def _last_message(text: Text, role: str) -> str:
    """Return what this role said last. Tool results and earlier turns are not the answer."""
    if isinstance(text, str):
        return text
    try:
        said = [message.get("content") for message in text if message.get("role", role) == role]
        content = next(filter(None, reversed(said)), "")
        if isinstance(content, str):
            return content
        return "".join(part.get("text") or "" for part in content)
    except (AttributeError, TypeError):
        raise InputError(f"expected text or chat messages, not {text!r:.60}") from None


def _verl_row(extra_infos: Sequence[object] | None, at: int) -> str:
    """Name a row. verl's own data sets number theirs in `extra_info`."""
    extra_info = None if extra_infos is None else extra_infos[at]
    if isinstance(extra_info, Mapping):
        for key in ("task_id", "id", "index"):
            if extra_info.get(key) is not None:
                return f"the row with {key} {extra_info[key]}"
    return f"item {at} of the batch"
