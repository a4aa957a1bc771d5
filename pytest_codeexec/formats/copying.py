"""Writes chosen rows of a source of tasks to another file, unchanged."""

import csv
import tempfile
from collections.abc import Container, Iterable, Iterator
from itertools import chain, count
from pathlib import Path
from typing import Any

from pytest_codeexec.errors import InputError
from pytest_codeexec.formats import jsontext, rows, tasks
from pytest_codeexec.formats.containers import Source

_ROWS_IN_A_GROUP = 256


def check_copy(source: Source, target: Path) -> None:
    """Refuse a copy that is bound to fail or to lose rows, before any work is spent on it."""
    if not target.parent.is_dir():
        raise InputError(f"{target}: its folder does not exist")
    if target.exists() and any(map(target.samefile, source.files)):
        raise InputError(f"{target}: the tasks are read from it, so write to another file")
    if not all(path.is_file() for path in source.files):
        raise InputError(f"{source.name}: a pipe cannot be read twice, so save it to a file first")
    if target.suffix == ".parquet":
        rows.import_parquet(target)


def copy_rows(source: Source, positions: Container[int], target: Path) -> None:
    """Write the rows at these positions as the kind of file that the target's name ends in."""
    chosen = (row for at, (_, row) in enumerate(tasks.rows_in(source)) if at in positions)
    try:
        with tempfile.TemporaryDirectory(dir=target.parent) as folder:
            draft = Path(folder, target.name)
            if target.suffix == ".parquet":
                _write_parquet(source, positions, chosen, draft)
            else:
                _write_text(chosen, draft)
            draft.replace(target)
    except OSError as error:
        raise InputError(f"{target}: cannot be written: {error.strerror or error}") from None


def _write_parquet(
    source: Source, positions: Container[int], chosen: Iterable[Any], target: Path
) -> None:
    """Write one table. Rows that come from Parquet are not decoded, so they keep their types."""
    pyarrow = rows.import_parquet(target.name)
    try:
        if source.name.endswith(".parquet") or {p.suffix for p in source.files} == {".parquet"}:
            batches = _chosen_batches(pyarrow, source, positions)
        else:
            batches = iter([pyarrow.record_batch(_columns(list(chosen)))])
        first = next(batches)
        with pyarrow.parquet.ParquetWriter(target, first.schema) as writer:
            for batch in chain([first], batches):
                writer.write_batch(batch)
    except (pyarrow.ArrowException, OverflowError, ValueError) as error:
        raise InputError(f"the rows do not fit one Parquet table. Write JSONL: {error}") from None


def _chosen_batches(pyarrow: Any, source: Source, positions: Container[int]) -> Iterator[Any]:
    position = count()
    for _, path in source.named_files():
        with pyarrow.parquet.ParquetFile(path) as file:
            for batch in file.iter_batches(_ROWS_IN_A_GROUP):
                yield batch.filter([next(position) in positions for _ in range(len(batch))])


def _write_text(chosen: Iterable[Any], target: Path) -> None:
    from xopen import xopen

    with xopen(target, "wt", encoding="utf-8", newline="", threads=0) as file:
        if rows.CSV_NAME.search(target.name):
            columns = _columns(list(chosen))
            writer = csv.writer(file, delimiter="\t" if ".tsv" in target.name else ",")
            writer.writerow(columns)
            writer.writerows(map(_cell, row) for row in zip(*columns.values(), strict=True))
        elif target.suffix == ".json":
            file.write("[\n" + ",\n".join(map(jsontext.encode, chosen)) + "\n]\n")
        else:
            file.writelines(f"{jsontext.encode(row)}\n" for row in chosen)


def _columns(chosen: list[Any]) -> dict[str, list[Any]]:
    names = dict.fromkeys(name for row in chosen for name in row)
    return {name: [row.get(name) for row in chosen] for name in names}


def _cell(value: Any) -> str | None:
    return value if isinstance(value, str | None) else jsontext.encode(value)
