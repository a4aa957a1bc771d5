"""Joins the reports of CI shards into one run.

Shards cut from one samples file share its numbering, and a sample that two of them graded counts
once. Shards from separate files each number their samples from 0, and all of those count.
"""

from collections import Counter
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from pytest_codeexec.errors import InputError
from pytest_codeexec.metrics.run import LIMITS, Run, Saved, changed_settings
from pytest_codeexec.metrics.words import listed
from pytest_codeexec.model import Result


class _Source:
    """The shards that were cut from one samples file."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self.shards: list[Saved] = []
        self.results: dict[tuple[str, int], Result] = {}

    def fits(self, shard: Saved) -> bool:
        """Whether nothing sets the shard's file apart. Its folder varies between CI runners."""
        known = [(r, self.results[_key(r)]) for r in shard.results if _key(r) in self.results]
        return (
            (shard.run.name, shard.run.where) == (self.run.name, self.run.where)
            and shard.run.samples_total == self.run.samples_total
            and all((one.text, one.model) == (other.text, other.model) for one, other in known)
            and len(self.results) + len(shard.results) - len(known) <= self.run.samples_total
        )

    def add(self, shard: Saved) -> None:
        """Take the shard's results. A rerun mends a harness fault, and changes nothing else."""
        self.shards.append(shard)
        for result in shard.results:
            kept = self.results.get(_key(result))
            if kept is None or kept.exit_code is None:
                self.results[_key(result)] = result


def merge(shards: Sequence[Saved]) -> Saved:
    """Join the shards. Raises InputError if they were graded on different terms."""
    _check_alike(shards)
    sources: list[_Source] = []
    for shard in shards:
        if not any(source.fits(shard) for source in sources):
            sources.append(_Source(shard.run))
        next(source for source in sources if source.fits(shard)).add(shard)

    results: list[Result] = []
    taken: Counter[str] = Counter()
    for source in sources:
        for task_id, found in Saved(source.run, list(source.results.values())).tasks.items():
            results += [
                replace(r, sample=r.sample + taken[task_id]) for r in sorted(found, key=_key)
            ]
            taken[task_id] = results[-1].sample + 1

    runs = [shard.run for shard in shards]
    # How a shard was picked or stopped no longer matters once its whole file has results.
    doubtful = [s for f in sources if len(f.results) < f.run.samples_total for s in f.shards]
    lost = sum(shard.run.samples_selected - len(shard.results) for shard in doubtful)
    pickers = (shard.run.picked_by_outcome for shard in doubtful)
    samples_total = sum(source.run.samples_total for source in sources)
    unsampled = {t: of for run in runs for t, of in (run.unsampled or {}).items() if t not in taken}
    tasks_known = len(taken) + len(unsampled)
    tasks_total = max(tasks_known, *(run.tasks_total for run in runs))
    solved = {result.task_id for result in results if result.passed}
    run = replace(
        runs[0],
        ks=tuple(sorted({k for run in runs for k in run.ks})),
        samples_file=listed(_distinct(run.name for run in runs)),
        tasks_source=listed(_distinct(run.tasks_source for run in runs)),
        tasks_total=tasks_total,
        samples_total=samples_total,
        samples_selected=min(samples_total, len(results) + lost),
        picked_by_outcome=next(filter(None, pickers), None),
        isolation="; ".join(_distinct(run.isolation for run in runs)),
        broken={t: why for run in runs for t, why in run.broken.items() if t not in solved},
        group_by=_distinct(field for run in runs for field in run.group_by),
        duration_s=sum(run.duration_s for run in runs),
        where=_either_condition(runs),
        # A task that no shard selected is missing from the whole, and no shard names it.
        unsampled=unsampled if unsampled or tasks_known == tasks_total else None,
        samples_unknown=sum(source.run.samples_unknown for source in sources),
    )
    return Saved(run, results, listed([shard.name for shard in shards]))


def _check_alike(shards: Sequence[Saved]) -> None:
    first = shards[0]
    digests: dict[str, str] = {}
    conditions: dict[tuple[str, str], tuple[str, ...]] = {}
    for shard in shards:
        run, name = shard.run, shard.name
        if run.version != first.run.version:
            versions = f"version {run.version}, and {first.name} by {first.run.version}"
            raise InputError(f"{name} was graded by {versions}")
        if found := changed_settings(run, first.run, LIMITS):
            raise InputError(f"{name} was graded with other settings than {first.name}: {found}")
        for task_id, (result, *_) in shard.tasks.items():
            if digests.setdefault(task_id, result.task_digest) != result.task_digest:
                raise InputError(f"{name} used other tests or prompts than the rest for {task_id}")
            # Its samples would count twice, since the conditions set the sources apart.
            if conditions.setdefault((run.name, task_id), run.where) != run.where:
                raise InputError(f"{name} shares {task_id} with a shard of other conditions")


def _either_condition(runs: Sequence[Run]) -> tuple[str, ...]:
    conditions = _distinct(" and ".join(run.where) for run in runs)
    if len(conditions) == 1:
        return runs[0].where
    return (" or ".join(conditions),) if all(conditions) else ()


def _distinct(texts: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(texts))


def _key(result: Result) -> tuple[str, int]:
    return result.task_id, result.sample
