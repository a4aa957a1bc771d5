"""Builds programs in the sandbox, and tells a sample's faults from the compiler's.

`Compiler` runs a recipe's command. The modules here do the same work faster for one toolchain.
"""

import re
from collections.abc import Mapping, Sequence

from pytest_codeexec.errors import HarnessFault
from pytest_codeexec.judging.language import Refusal
from pytest_codeexec.languages.declaration import Recipe, header_of
from pytest_codeexec.languages.toolchain import Toolchain
from pytest_codeexec.model import DEFAULT_MEMORY_MB, Program
from pytest_codeexec.sandbox import Job, Outcome

COMPILE_TIME_S = 30.0
MESSAGE_BYTES = 16 * 2**20

Files = dict[str, bytes]


class Compiler:
    """Builds a program by running its recipe's `compile` in the sandbox."""

    def __init__(self, toolchain: Toolchain) -> None:
        self.toolchain = toolchain

    def build(self, recipe: Recipe, files: Files, program: Program) -> Files | Refusal:
        """Return the files that the run needs, or why there are none."""
        argv = self.toolchain.split(recipe.compile, memory_mb=str(DEFAULT_MEMORY_MB))
        outcome = self.run(argv, files, recipe.products)
        if made(outcome, recipe.products):
            return outcome.files or files
        return broken_limit(outcome) or self.refusal(printed(outcome), recipe, program)

    def job(self, argv: Sequence[str], files: Mapping[str, bytes]) -> Job:
        """Return a job with a compiler's limits."""
        job = self.toolchain.job(argv, files, COMPILE_TIME_S, DEFAULT_MEMORY_MB)
        return job._replace(output_bytes=MESSAGE_BYTES)

    def run(self, argv: Sequence[str], files: Files, products: tuple[str, ...]) -> Outcome:
        """Run a command on these files, and bring back the products."""
        job = self.job(argv, files)._replace(collect=products)
        return self.toolchain.sandbox.run(job, self.toolchain.profile)

    def refusal(self, said: str, recipe: Recipe, program: Program) -> Refusal:
        """Turn the messages of a failed build into a refusal."""
        declaration = self.toolchain.declaration
        if refusal := complaint(declaration.syntax_error, said, recipe, program):
            return refusal
        if declaration.out_of_memory and re.search(declaration.out_of_memory, said):
            return out_of_memory()
        if not said.strip():
            raise HarnessFault("the compiler failed and said nothing")
        return Refusal("invalid_syntax", said.strip().partition("\n")[0], None)


def made(outcome: Outcome, products: Sequence[str]) -> bool:
    """Return whether a build ended well and left all its products."""
    ended_well = outcome.ending == "exit" and outcome.status == 0
    return ended_well and all(name in outcome.files for name in products)


def printed(outcome: Outcome) -> str:
    """Return all that a job printed, stderr first."""
    return (outcome.stderr + outcome.stdout).decode(errors="replace")


def out_of_memory() -> Refusal:
    """Return the refusal of a sample that took all the compiler's memory."""
    return Refusal("memory", f"the compiler used more than {DEFAULT_MEMORY_MB} MB", None)


def broken_limit(outcome: Outcome) -> Refusal | None:
    """Refuse a sample that wore the compiler out. Raises HarnessFault if that was killed."""
    if outcome.ending == "time":
        return Refusal("time_limit", f"the compiler ran past {COMPILE_TIME_S:.3g} s", None)
    if outcome.ending == "memory":
        return out_of_memory()
    if outcome.ending == "disk":
        return Refusal("disk_limit", "the compiler filled its scratch folder", None)
    if outcome.ending in ("signal", "processes"):
        said = printed(outcome).strip()[:300]
        raise HarnessFault(f"the compiler failed ({outcome.ending} {outcome.status}): {said}")
    return None


def complaint(pattern: str, said: str, recipe: Recipe, program: Program) -> Refusal | None:
    """Return the first syntax error in what a compiler or an interpreter said, if there is one."""
    found = re.search(pattern, said, re.MULTILINE) if pattern else None
    if found is None:
        return None
    groups = found.groupdict()
    what = (groups.get("what") or found[0]).strip()
    line = int(groups.get("line") or 0) - _lines_before_the_sample(recipe, program)
    if 1 <= line <= program.code.rstrip().count("\n") + 1:
        return Refusal("invalid_syntax", f"line {line}: {what}", line)
    return Refusal("invalid_syntax", what, None)


def _lines_before_the_sample(recipe: Recipe, program: Program) -> int:
    for template in recipe.files.values():
        if isinstance(template, str) and "{{code}}" in template:
            before = template.partition("{{code}}")[0]
            return before.count("\n") + header_of(program).count("\n")
    return 0
