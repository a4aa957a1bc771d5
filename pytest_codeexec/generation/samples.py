"""Asks a model for the samples that a file still lacks."""

from collections import Counter
from collections.abc import Callable, Sequence
from multiprocessing.pool import ThreadPool
from pathlib import Path

from msgspec import Struct, field

from pytest_codeexec.chat import Chat, ChatReply, ChatRequest
from pytest_codeexec.errors import HarnessFault
from pytest_codeexec.generation.prompts import PromptTemplate
from pytest_codeexec.generation.samples_file import open_samples
from pytest_codeexec.model import Task, digest


class Sampling(Struct, frozen=True, kw_only=True):
    """How samples are asked for."""

    template: PromptTemplate
    n: int
    max_tokens: int
    temperature: float | None
    prefill: bool
    concurrency: int

    def request(self, task: Task) -> ChatRequest:
        """The request for one sample of a task."""
        return ChatRequest(
            self.template.render(task.unpacked()),
            fence=(task.format or task.language) if self.prefill else "",
            max_tokens=self.max_tokens,
            temperature=self.temperature,
        )


class Progress(Struct):
    """Counts of a run's samples so far."""

    wanted: int
    kept: int
    """Wanted samples that the file already held."""
    written: int = 0
    cut_off: int = 0
    refused: int = 0
    faults: Counter[str] = field(default_factory=Counter)
    """How many samples are missing, by cause."""


def generate(
    chat: Chat, tasks: Sequence[Task], how: Sampling, output: Path, show: Callable[[Progress], None]
) -> Progress:
    """Write each reply as it arrives. A request that fails leaves no row, so a rerun repeats it."""
    requests = {task.id: how.request(task) for task in tasks}
    digests = {task_id: digest(request) for task_id, request in requests.items()}

    def ask(task_id: str) -> tuple[str, ChatReply | HarnessFault]:
        try:
            return task_id, chat.ask(requests[task_id])
        except HarnessFault as fault:
            return task_id, fault

    # Unlike an executor's, this pool's threads do not hold up the exit after Ctrl-C.
    with open_samples(output) as file, ThreadPool(how.concurrency) as pool:
        counts = file.resume(chat.spec, digests)
        missing = [task_id for task_id in requests for _ in range(how.n - counts[task_id])]
        wanted = how.n * len(requests)
        progress = Progress(wanted, kept=wanted - len(missing))
        show(progress)
        for task_id, reply in pool.imap_unordered(ask, missing):
            if isinstance(reply, HarnessFault):
                progress.faults[str(reply)] += 1
            else:
                file.append(task_id, reply, chat.spec, digests[task_id])
                progress.written += 1
                progress.cut_off += reply.cut_off
                progress.refused += bool(reply.refusal)
            show(progress)
    return progress
