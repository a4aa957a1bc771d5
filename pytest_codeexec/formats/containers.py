"""Whatever holds rows: a file, a pattern, a folder, an address, or a table in memory."""

import glob
import os
import re
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from pytest_codeexec.errors import InputError
from pytest_codeexec.formats import fields, rows
from pytest_codeexec.formats.rows import Place, Rows

Given = str | os.PathLike[str] | Iterable[Any]
"""Where rows are, or the rows themselves: objects, a table, or one object keyed by id."""

_ADDRESS = re.compile(r"[A-Za-z][\w+.-]+://")
_LOGIN_OR_QUERY = re.compile(r"(?<=//)[^/\s]*@|\?\S+")  # Either may hold a secret.
_NUMBER = re.compile(r"[0-9]+")
# EvalPlus's programs, MultiPL-E's completions, and the shards of a Parquet table.
_FOLDER_LAYOUTS = ("*/[0-9]*.py", "*.json.gz", "*.parquet")


def is_address(text: object) -> bool:
    """Whether this is for fsspec to open, such as `s3://bucket/tasks.parquet`."""
    return isinstance(text, str) and bool(_ADDRESS.match(text))


class Source:
    """Rows with a name for messages, and the local files that they come from."""

    def __init__(self, given: Given, name: str) -> None:
        """`name` is for rows in memory."""
        self.name = name
        self.files: list[Path] = []
        self._given = given
        if is_address(given):
            self.name = _LOGIN_OR_QUERY.sub("", str(given))
        elif isinstance(given, str | os.PathLike):
            self.name = os.fspath(given)
            self.files = _local_files(Path(given))

    def named_files(self) -> Iterable[tuple[str, Path]]:
        """Yield each file's name and path. A remote one's copy lasts until the next is taken."""
        if is_address(self._given):
            return _downloads(str(self._given), self.name)
        return [(str(path), path) for path in self.files]

    def rows(self) -> Rows:
        """Yield the rows of all its files, or of its table."""
        for place, value in self._stored_rows():
            if _is_columns(value):
                yield from rows.memory_rows(place.source, _transposed(place, value))
            else:
                yield place, value

    def _stored_rows(self) -> Rows:
        if not isinstance(self._given, str | os.PathLike):
            yield from rows.memory_rows(self.name, _table_rows(self._given))
        for name, path in self.named_files():
            if path.suffix == ".py" and path.parent.parent == Path(self.name):
                yield _program_row(path)
            else:
                yield from rows.file_rows(path, name)


def _local_files(path: Path) -> list[Path]:
    if path.is_dir():
        for pattern in _FOLDER_LAYOUTS:
            names = _in_order(map(str, path.glob(pattern)))
            if names:
                return list(map(Path, names))
        raise InputError(
            f"{path}: this folder is not laid out as EvalPlus's (HumanEval_0/0.py) or MultiPL-E's "
            f"(NAME.json.gz), and has no Parquet files. Name a file, or a pattern: '{path}/*.jsonl'"
        )
    if path.exists() or not glob.has_magic(str(path)):
        return [path]
    names = _in_order(filter(os.path.isfile, glob.glob(str(path), recursive=True)))
    if not names:
        raise InputError(f"{path}: no file matches this pattern")
    return list(map(Path, names))


def _in_order(names: Iterable[str]) -> list[str]:
    """Sort names with 2 before 10, less the verdicts that MultiPL-E saves beside its samples."""
    kept = (name for name in names if not name.endswith(".results.json.gz"))
    return sorted(kept, key=lambda name: _NUMBER.sub(lambda number: number[0].zfill(18), name))


def _program_row(path: Path) -> tuple[Place, Any]:
    place = Place(str(path))
    try:
        return place, {"task_id": path.parent.name, "solution": path.read_text("utf-8-sig")}
    except (OSError, UnicodeDecodeError) as error:
        raise place.error(f"cannot be read: {error}") from None


def _downloads(address: str, shown: str) -> Iterator[tuple[str, Path]]:
    from fsspec.core import url_to_fs

    try:
        system, pattern = url_to_fs(address)
        paths = _in_order(system.glob(pattern)) if "*" in shown else [pattern]
        if not paths:
            raise FileNotFoundError
        for path in paths:
            with tempfile.TemporaryDirectory(prefix="codeexec-") as folder:
                copy = Path(folder, "copy")
                system.get_file(path, str(copy))
                if not copy.is_file():
                    raise IsADirectoryError("it is a folder, so end it in a pattern: /*.parquet")
                yield _LOGIN_OR_QUERY.sub("", system.unstrip_protocol(path)), copy
    except FileNotFoundError:
        raise InputError(f"{shown}: there is no such file") from None
    except Exception as error:  # noqa: BLE001  Each file system has errors of its own.
        cause = _LOGIN_OR_QUERY.sub("", str(error) or type(error).__name__)
        raise InputError(f"{shown}: cannot be read: {cause}") from None


def _table_rows(table: Any) -> Any:
    """Return the rows of a pandas, Arrow or Polars table. A Hugging Face one yields them itself."""
    if isinstance(table, Mapping):
        return [table]
    if hasattr(table, "to_pylist"):
        return table.to_pylist()
    if hasattr(table, "to_dicts"):
        return table.to_dicts()
    if hasattr(table, "notna"):
        if any(table.index.names):
            table = table.reset_index(drop=set(table.index.names) <= set(table.columns))
        return table.astype(object).where(table.notna(), None).to_dict("records")
    return table


def _is_columns(value: object) -> bool:
    """Whether an object holds a whole table, as pandas saves one: its ids are a column."""
    if not isinstance(value, dict):
        return False
    ids = value.get(fields.first_key(value, fields.ID_KEYS))
    if not (ids and isinstance(ids, (list, dict))):
        return False
    return all(type(column) is type(ids) for column in value.values())


def _transposed(place: Place, table: dict[str, Any]) -> list[dict[str, Any]]:
    by_index: dict[object, dict[str, Any]] = {}
    for name, column in table.items():
        for index, cell in column.items() if isinstance(column, dict) else enumerate(column):
            by_index.setdefault(index, {})[name] = cell
    if any(len(row) != len(table) for row in by_index.values()):
        raise place.error("its columns differ in length")
    return list(by_index.values())
