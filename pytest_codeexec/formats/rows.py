"""Reads one local file as rows that know where they stand: JSON, JSONL, CSV or Parquet."""

import csv
import json
import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from io import BufferedReader
from itertools import chain
from pathlib import Path
from typing import Any, cast

from msgspec import Struct

from pytest_codeexec.errors import InputError
from pytest_codeexec.formats import jsontext

MB = 2**20
MAX_BYTES = 512 * MB
"""The most that is decoded in one piece: a line, a JSON document or a task's packed tests."""
MAX_EXPANSION = 200
"""How many times its own size a compressed file may yield, once it has passed MAX_BYTES."""
CSV_NAME = re.compile(r"\.[ct]sv(\.(gz|bz2|xz|zst))?$", re.IGNORECASE)

_PARQUET_BATCH = 16
_NOT_SPACE = re.compile(r"\S")


class Place(Struct, frozen=True, gc=False):
    """Where a row stands. `line` and `item` count from 1, and are 0 where they do not apply."""

    source: str
    line: int = 0
    item: int = 0
    offset: int = 0
    size: int = 0
    """The bytes before the row and in it, if it is a line of JSON."""
    read_bytes: Callable[[int, int], bytes] | None = None
    """Reads so many bytes at an offset of its file, if that is local and not compressed."""

    def __str__(self) -> str:
        line = f":{self.line}" if self.line else ""
        item = f", item {self.item}" if self.item else ""
        return f"{self.source}{line}{item}"

    def error(self, cause: object) -> InputError:
        """Make the error that refuses this row."""
        return InputError(f"{self}: {cause}")


Rows = Iterable[tuple[Place, Any]]
_Lines = Iterator[tuple[Place, bytes]]


def over_limit(what: str) -> str:
    """Say that something is past MAX_BYTES."""
    return f"{what} is larger than {MAX_BYTES // MB} MB, which is the limit"


def import_parquet(source: object) -> Any:
    """Return pyarrow with its Parquet module, or say what to install."""
    try:
        import pyarrow.parquet
    except ImportError:
        raise InputError(
            f"{source}: Parquet needs pyarrow. Install the extra: pytest-codeexec[parquet]"
        ) from None
    return pyarrow


def memory_rows(source: str, values: Iterable[Any]) -> Rows:
    """Yield Python objects as rows of JSON's own types."""
    for item, value in enumerate(values, 1):
        place = Place(source, item=item)
        try:
            yield place, jsontext.plain(value)
        except InputError as error:
            raise place.error(error) from None


def file_rows(path: Path, source: str) -> Rows:
    """Yield the rows of a file. `source` is its path, or the address that it is a copy of."""
    try:
        with cast(BufferedReader, path.open("rb", buffering=MB)) as file:
            if file.peek().startswith(b"PAR1"):
                yield from _parquet_rows(file, source)
            elif CSV_NAME.search(source):
                yield from _csv_rows(_lines(file, path, source), source)
            else:
                yield from _json_rows(_lines(file, path, source))
    except OSError as error:
        raise InputError(f"{source}: cannot be read: {error.strerror or error}") from None


def _parquet_rows(file: BufferedReader, source: str) -> Rows:
    pyarrow = import_parquet(source)
    try:
        table = pyarrow.parquet.ParquetFile(file, buffer_size=MB, pre_buffer=False)
        batches = table.iter_batches(_PARQUET_BATCH, use_threads=False)
        yield from memory_rows(source, (row for batch in batches for row in batch.to_pylist()))
    except (OSError, pyarrow.ArrowException, UnicodeDecodeError, OverflowError) as error:
        raise InputError(f"{source}: not a whole Parquet file: {error}") from None


def _lines(file: BufferedReader, path: Path, source: str) -> _Lines:
    """Yield a file's lines, unpacked. Only a line feed ends one: JSON may hold a bare U+2028."""
    from xopen import xopen

    stamp = _stamp(path)
    room = max(MAX_BYTES, MAX_EXPANSION * stamp[0])
    number = offset = 0
    try:
        with xopen(file, "rb", threads=0) as unpacked:
            stays = unpacked is file and file.seekable() and source == str(path)
            read_bytes = partial(_read_bytes, path.absolute(), stamp) if stays else None
            for line in iter(partial(unpacked.readline, MAX_BYTES + 1), b""):
                number += 1
                size = len(line)
                room -= max(size, MAX_EXPANSION)  # A short line takes time all the same.
                if size > MAX_BYTES:
                    raise Place(source, number).error(over_limit("the line"))
                if room < 0:
                    raise InputError(
                        f"{source}: it unpacks to more than {MAX_EXPANSION} times its size, which "
                        "is the limit. If that is as it should be, unpack it first"
                    )
                yield Place(source, number, 0, offset, size, read_bytes), line
                offset += size
                del line  # It may be very large, and so may the next.
    except InputError:
        raise
    except EOFError:
        raise InputError(f"{source}: the compressed file is half-written: it ends early") from None
    except Exception as error:  # noqa: BLE001  Each of xopen's decompressors has its own error.
        raise InputError(f"{source}: cannot be unpacked: {error}") from None


def _stamp(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns


def _read_bytes(path: Path, stamp: tuple[int, int], offset: int, size: int) -> bytes:
    try:
        with path.open("rb") as file:
            file.seek(offset)
            data = file.read(size)
        if _stamp(path) != stamp:
            raise InputError("the file has changed since the run began")
    except OSError as error:
        raise InputError(f"the file can no longer be read: {error.strerror}") from None
    return data


def _texts(lines: _Lines) -> Iterator[str]:
    for place, line in lines:
        try:
            yield line.decode("utf-8-sig")
        except UnicodeDecodeError as error:
            raise place.error(_cause(error)) from None


def _csv_rows(lines: _Lines, source: str) -> Rows:
    """Yield a table's rows. The first names the columns; a cell is text, or null if empty."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_BYTES))
    place, heading = next(((at, line) for at, line in lines if line.strip()), (Place(source), b""))
    delimiter = chr(max(b",;\t", key=heading.count))
    texts = _texts(chain([(place, heading)], lines))
    reader = csv.reader(texts, delimiter=delimiter, strict=True)
    first_line = place.line
    names: list[str] = []
    try:
        for cells in reader:
            if not names:
                names = [name.strip() for name in cells]
                if any(name and names.count(name) > 1 for name in names):
                    raise place.error("two columns have the same name")
            elif any(map(str.strip, cells)):
                if len(cells) != len(names):
                    raise place.error(
                        f"the row has {len(cells)} cells, but the first row, which must name "
                        f"the columns, has {len(names)}: {delimiter.join(names)[:80]!r}"
                    )
                yield place, {name: cell or None for name, cell in zip(names, cells, strict=True)}
            place = Place(source, first_line + reader.line_num)
    except csv.Error as error:
        raise place.error(f"not valid CSV: {error}") from None


def _json_rows(lines: _Lines) -> Rows:
    """Yield the lines of a JSONL file, the items of a JSON array, or a run of indented objects."""
    is_first = True
    for place, line in lines:
        if line.isspace():
            continue
        try:
            value = jsontext.decode(line)
            opens_document = is_first and isinstance(value, list)
        except ValueError as error:
            opens_document = is_first or line.strip() == b"{"
            if not opens_document:
                raise place.error(_cause(error, place.line)) from None
        if opens_document:
            yield from _document_rows(place, chain([(place, line)], lines))
            return
        is_first = False
        del line
        yield place, value


def _document_rows(start: Place, lines: _Lines) -> Rows:
    """Yield the rows of JSON that is not one row a line, each with the line that it begins on."""
    pieces, size = [], 0
    for piece in _texts(lines):
        pieces.append(piece)
        size += len(piece)
        if size > MAX_BYTES:
            raise start.error(f"{over_limit('the JSON document')}. Write one row a line")
    text = "".join(pieces)
    del pieces
    at = _after_space(text, 0)
    is_array = text.startswith("[", at)
    at = _after_space(text, at + is_array)
    closing = "]" if is_array else ""
    place, counted = start, 0
    try:
        while text[at : at + 1] != closing:
            if place.item:
                if not text.startswith(",", at):
                    raise json.JSONDecodeError("Expecting ',' or ']'", text, at)
                at = _after_space(text, at + 1)
            line = place.line + text.count("\n", counted, at)
            place, counted = Place(start.source, line, place.item + is_array), at
            value, end = jsontext.decode_at(text, at)
            yield place, value
            at = _after_space(text, end)
        at = _after_space(text, at + 1)
        if at < len(text):
            raise json.JSONDecodeError("More text after the array", text, at)
    except ValueError as error:
        raise place.error(_cause(error, start.line)) from None


def _after_space(text: str, start: int) -> int:
    found = _NOT_SPACE.search(text, start)
    return found.start() if found else len(text)


def _cause(error: ValueError, first_line: int = 0) -> str:
    """Say why a text that begins on this line could not be decoded."""
    if isinstance(error, UnicodeDecodeError):
        cause = f"not UTF-8 text (byte {error.object[error.start]:#x}). Save it as UTF-8"
        stops_short = error.end == len(error.object)
    elif isinstance(error, json.JSONDecodeError):
        rest = error.doc[error.pos :].strip()
        where = f"line {first_line + error.lineno - 1}, column {error.colno}"
        cause = f"not valid JSON: {error.msg.removesuffix(' at')} at {where}, near {rest[:30]!r}"
        stops_short = not (rest and error.doc.endswith(("\n", "}", "]")))
    else:
        return str(error)
    return f"{cause}. Is the file half-written?" if stops_short else cause
