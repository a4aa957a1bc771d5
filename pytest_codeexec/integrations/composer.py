"""pass@k as a torchmetrics metric, with the interface of MosaicML Composer's."""

import math
import os
import re
import warnings
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

try:
    import torch
    from torchmetrics import Metric
    from torchmetrics.utilities.data import dim_zero_cat
except ModuleNotFoundError as error:
    error.msg += ": install pytest-codeexec's [torchmetrics] extra"
    raise

from pytest_codeexec import formats, library
from pytest_codeexec.backends import Backend
from pytest_codeexec.engine import Engine
from pytest_codeexec.errors import InputError
from pytest_codeexec.library import read_once, sample_of
from pytest_codeexec.metrics.estimator import pass_at_k
from pytest_codeexec.model import Settings, Task

Batch = Mapping[str, Any]

# A batch's keys, and their names in a task's row.
COLUMNS = {
    "prompts": "prompt",
    "test_inputs": "test_inputs",
    "test_outputs": "test_outputs",
    "entry_points": "entry_point",
    "languages": "language",
}
_UNINDENTED_LINE = re.compile(r"\n[A-Za-z0-9#`]")


class InContextLearningCodeEvalAccuracy(Metric):
    """pass@k over the prompts seen since the last `reset`, on all ranks."""

    is_differentiable = False
    higher_is_better = True
    full_state_update = False
    needs_batch = True  # Makes Composer 0.20 pass `batch` to `update`.

    correct: torch.Tensor
    """The sum of the prompts' pass@k. With `sample_id`, the number of right continuations."""
    total: torch.Tensor
    """The number of prompts. With `sample_id`, the number of continuations."""
    rows: list[torch.Tensor]
    """For each output with a `sample_id`: that id, 1 if it is right, `generations_per_sample`."""
    ks: list[torch.Tensor]
    """A state, so that a rank that got no batch computes the same as the others."""

    def __init__(
        self, dist_sync_on_step: bool = False, *, cut_at_dedent: bool = False, **keywords: Any
    ) -> None:
        """`keywords` are those of `pytest_codeexec.grade` and of `torchmetrics.Metric`."""
        options = {
            name: keywords.pop(name) for name in Settings.__struct_fields__ & keywords.keys()
        }
        super().__init__(dist_sync_on_step=dist_sync_on_step, **keywords)
        self._cut_at_dedent = cut_at_dedent
        # No engine is kept here, since trainers copy and pickle their metrics.
        self._options = {"scoring": "binary", **options}
        if cut_at_dedent:  # Composer runs what is left as it is.
            self._options.setdefault("extract", "none")
        if "backend" not in options:
            self._options["backend"] = _backend_from_environment()
        library.settings(**self._options)
        for name in ("correct", "total"):
            self.add_state(name, torch.tensor(0.0, dtype=torch.float32), dist_reduce_fx="sum")
        for name in ("rows", "ks"):
            self.add_state(name, [], dist_reduce_fx="cat")
        self.reset()

    def reset(self) -> None:
        """Forget all prompts."""
        super().reset()
        # torchmetrics would send floats for an empty list, and other ranks integers.
        self.rows, self.ks = [self._integers([])], [self._integers([])]

    def get_client(self) -> Backend:
        """Return the backend. The whole process shares it, so leave it open."""
        return self._engine().backend

    def estimator(self, n: int, c: int, k: int) -> float:
        """Estimate pass@k from n continuations of which c are right."""
        return pass_at_k(n, c, k)

    def update(self, batch: Batch, outputs: Sequence[str], labels: object = None) -> None:
        """Grade a batch. After an error or a harness fault, none of it is counted."""
        ks = batch.get("pass_at_k")
        ks = torch.as_tensor([] if ks is None else ks).flatten().tolist()
        if isinstance(labels, list | tuple) and "canonical_solutions" not in batch:
            batch = {**batch, "canonical_solutions": labels}
        if "sample_id" in batch:
            self._add_rows(batch, outputs, ks)
        else:
            self._add_prompts(batch, outputs, ks)

    def compute(self) -> torch.Tensor | dict[str, torch.Tensor]:
        """Return one figure or, for several k, one under each `pass@k`. NaN with no prompt."""
        rows = dim_zero_cat(self.rows).view(-1, 3).tolist()
        if not rows:
            return self.correct / self.total
        if len(rows) != self.total:
            raise InputError("batches with and without `sample_id` cannot share one metric")
        ks = sorted(set(dim_zero_cat(self.ks).tolist()))
        prompts = _complete_prompts(rows, max(ks, default=1))

        def mean(k: int | None) -> torch.Tensor:
            figures = [self.estimator(n, c, k or wanted or n) for n, c, wanted in prompts]
            value = math.fsum(figures) / len(figures) if figures else math.nan
            return self.correct.new_tensor(value)

        if len(ks) > 1:
            return {f"pass@{k}": mean(k) for k in ks}
        return mean(ks[0] if ks else None)

    def _add_prompts(self, batch: Batch, outputs: Sequence[str], ks: list[int]) -> None:
        """Count a batch in which each prompt's continuations stand in a row."""
        generation = batch.get("generation_kwargs") or {}
        n = generation.get("num_return_sequences") or len(outputs) // max(len(batch["prompts"]), 1)
        if len(ks) > 1:
            raise InputError("several values of `pass_at_k` need batches with `sample_id`")
        _check_ks(ks, n)
        passed = self._grade(batch, outputs, max(n, 1))
        counts = [sum(passed[start : start + n]) for start in range(0, len(passed), max(n, 1))]
        self.correct += math.fsum(self.estimator(n, c, ks[0] if ks else n) for c in counts)
        self.total += len(counts)

    def _add_rows(self, batch: Batch, outputs: Sequence[str], ks: list[int]) -> None:
        """Count one continuation a row. A prompt's others may come later, or on other ranks."""
        ids, wanted = list(map(int, batch["sample_id"])), batch.get("generations_per_sample") or 0
        if len(ids) != len(outputs):
            raise InputError(f"`sample_id` has {len(ids)} items for {len(outputs)} outputs")
        _check_ks(ks, wanted or math.inf)
        passed = self._grade(batch, outputs, 1)
        rows = [[id, right, wanted] for id, right in zip(ids, passed, strict=True)]
        self.rows.append(self._integers(rows).flatten())
        self.ks.append(self._integers(ks))
        self.correct += sum(passed)
        self.total += len(passed)

    def _grade(self, batch: Batch, outputs: Sequence[str], each: int) -> list[bool]:
        count = len(batch["prompts"])
        if len(outputs) != count * each:
            raise InputError(f"{len(outputs)} outputs are not {each} for each of {count} prompts")
        for key in COLUMNS:
            if len(batch.get(key, ())) != count:
                raise InputError(f"the batch's `{key}` must have one item for each prompt")
        engine = self._engine()
        rows = [{name: batch[key][at] for key, name in COLUMNS.items()} for at in range(count)]
        # Text is stored without quotes, and only a solution shows whether `22` means 22 or "22".
        solutions = batch.get("canonical_solutions", ())
        if len(solutions) == count and all(isinstance(code, str) for code in solutions):
            for row, code in zip(rows, solutions, strict=True):
                row["canonical_solution"] = code
        tasks = [_task_of(row, at, engine) for at, row in enumerate(rows)]
        samples = []
        for at, text in enumerate(outputs):
            if self._cut_at_dedent:
                text = _UNINDENTED_LINE.split(text, maxsplit=1)[0]
            samples.append(sample_of(tasks[at // each], at, text))
        return [result.passed for result in library.grade_samples(samples, engine)]

    def _engine(self) -> Engine:
        return library.engine(**self._options)

    def _integers(self, values: Sequence[object]) -> torch.Tensor:
        return torch.tensor(values, dtype=torch.int64, device=self.device)


# Up to 0.19, Composer passes `batch` only to instances of its own class.
with suppress(ImportError):
    from composer.metrics import InContextLearningMetric

    InContextLearningMetric.register(InContextLearningCodeEvalAccuracy)


def _task_of(row: Batch, at: int, engine: Engine) -> Task:
    try:
        return read_once(formats.task_from_row, row, engine.hooks)
    except InputError as error:
        raise InputError(f"item {at} of the batch: {error}") from None


def _backend_from_environment() -> str:
    device = os.environ.get("CODE_EVAL_DEVICE", "").upper() or "LOCAL"
    if device == "LOCAL":
        return "local"
    if device != "LAMBDA":
        raise InputError(f"CODE_EVAL_DEVICE must be LOCAL or LAMBDA, not {device!r}")
    function = os.environ.get("CODE_EVAL_FUNCTION")
    if not function:
        raise InputError("CODE_EVAL_DEVICE=LAMBDA needs the function's name in CODE_EVAL_FUNCTION")
    return f"lambda:{function}"


def _check_ks(ks: list[int], n: float) -> None:
    for k in ks:
        if not (type(k) is int and 1 <= k <= n):
            raise InputError(f"`pass_at_k` is {k}, not from 1 to the {n} continuations of a prompt")


def _complete_prompts(rows: list[list[int]], least: int) -> list[tuple[int, int, int]]:
    """Count for each prompt its continuations, the right ones, and how many were asked for."""
    seen = Counter(id for id, _, _ in rows)
    right = Counter(id for id, passed, _ in rows if passed)
    wanted = {id: count for id, _, count in rows}
    complete = [(n, right[id], wanted[id]) for id, n in seen.items() if n >= max(wanted[id], least)]
    if short := len(seen) - len(complete):
        message = f"pass@k leaves out {short} of {len(seen)} prompts, which lack continuations"
        warnings.warn(message, stacklevel=2)
    return complete
