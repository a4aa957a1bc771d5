"""Reports, all from one summary. A file's suffix says which kind it gets."""

import os
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from pkgutil import resolve_name

from pytest_codeexec.errors import InputError
from pytest_codeexec.metrics.summary import Summary
from pytest_codeexec.model import Result

# By name, so that a run imports only the kinds that it writes.
RENDERERS = {
    ".jsonl": "saved:as_rows",
    ".json": "saved:as_json",
    ".md": "markdown:as_markdown",
    ".html": "html:as_html",
}


def check_destinations(
    paths: Iterable[Path], inputs: Iterable[Path], suffixes: Collection[str] = RENDERERS
) -> None:
    """Refuse, before any work is done, what `write` could not or must not write."""
    sources = [source for source in inputs if os.path.exists(source)]
    for path in paths:
        if path.suffix.lower() not in suffixes:
            raise InputError(f"{path}: a report's name must end in {', '.join(suffixes)}")
        target = Path(os.path.realpath(path))
        if os.path.exists(target):
            if not target.is_file():
                raise InputError(f"{path}: a report cannot replace a folder or a device")
            for source in sources:
                if target.samefile(source):
                    raise InputError(f"{path}: the report would overwrite the input {source}")
        folder = next(parent for parent in target.parents if os.path.exists(parent))
        if not folder.is_dir() or not os.access(folder, os.W_OK | os.X_OK):
            raise InputError(f"{path}: cannot write a report in {folder}")


def write(path: Path, summary: Summary, results: Sequence[Result]) -> None:
    """Write the kind of report that the suffix names. Raises InputError."""
    render = resolve_name(f"{__name__}.{RENDERERS[path.suffix.lower()]}")
    write_whole(path, render(summary, results))


def write_whole(path: Path, chunks: Iterable[bytes]) -> None:
    """Write all of the file or leave what was there. Raises InputError."""
    target = Path(os.path.realpath(path))
    # Not from tempfile, whose files only their owner can read.
    draft = target.with_name(f".codeexec-{os.urandom(8).hex()}.tmp")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("xb", buffering=2**20) as file:
                file.writelines(chunks)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"{path}: cannot write the report: {error.strerror}") from None
