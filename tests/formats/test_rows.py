import bz2
import gzip
import json
import lzma
import re
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from pytest_codeexec import formats
from pytest_codeexec.errors import InputError
from pytest_codeexec.formats import jsontext, rows

ROWS = [{"task_id": "a", "completion": "x = 'é\u2028'\n"}, {"task_id": 2, "completion": None}]
LINES = [json.dumps(row, ensure_ascii=False) for row in ROWS]
JSONL = ("\n".join(LINES) + "\n").encode()
BOM = "\ufeff"


@pytest.fixture
def values(save):
    return lambda content: [row for _, row in rows.file_rows(save("f.jsonl", content), "f.jsonl")]


SAVED_AS = {
    "plain": JSONL,
    "no last newline": JSONL.rstrip(),
    "byte-order mark": BOM.encode() + JSONL,
    "two marked files joined": "".join(f"{BOM}{line}\n" for line in LINES),
    "crlf": JSONL.replace(b"\n", b"\r\n"),
    "blank lines": b"\n \n" + JSONL.replace(b"\n", b"\n\t\r\n"),
    "array": json.dumps(ROWS),
    "indented array": BOM + json.dumps(ROWS, indent=2).replace("\n", "\r\n"),
    "indented objects": "\n".join(json.dumps(row, indent=2) for row in ROWS),
    "one row indented": f"{LINES[0]}\n{json.dumps(ROWS[1], indent=2)}",
    "gzip": gzip.compress(JSONL, mtime=0),
    "gzip, appended to": b"".join(gzip.compress(f"{line}\n".encode(), mtime=0) for line in LINES),
    "bzip2": bz2.compress(JSONL),
    "xz": lzma.compress(JSONL),
}


@pytest.mark.parametrize("way", SAVED_AS)
def test_every_way_of_saving_gives_the_same_rows(values, way):
    assert values(SAVED_AS[way]) == ROWS


def test_rows_know_their_line_and_item(save):
    def places(content):
        return [str(place) for place, _ in rows.file_rows(save("f", content), "f")]

    assert places(b"\n" + JSONL.replace(b"\n", b"\n\n")) == ["f:2", "f:4"]
    assert places("\n" + json.dumps(ROWS, indent=1)) == ["f:3, item 1", "f:7, item 2"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b'{"a": 1}\n{"a": 1,, }\n{"a": 1}\n', r"f.jsonl:2: not valid JSON: .* column 9"),
        (b'{"a": 1}\n{"a": "cut\n{"a": 1}\n', "f.jsonl:2: not valid JSON: Invalid control"),
        (b'{"a": 1}\n{"a": 1}{"a": 2}\n', "f.jsonl:2: not valid JSON: More text"),
        (b'{"a": 1}\n{"a": oops}', "f.jsonl:2: not valid JSON"),
        (b"{'a': 1}\n", "f.jsonl:1: not valid JSON: Expecting property name"),
        (b"task_id,completion\n", "f.jsonl:1: not valid JSON"),
        (b'[{"a": 1}\n {"a": 2}]', "Expecting ',' or ']' at line 2, column 2"),
        (b'[{"a": 1},\n', "f.jsonl:2, item 2: not valid JSON.*half-written"),
        (b'[{"a": 1}\n', "f.jsonl:1, item 1: not valid JSON.*half-written"),
        (b'[{"a": 1}]\n[{"a": 2}]', "More text after the array at line 2"),
        (b'{"a": 1}\n{"a": "\xe9"}\n', "f.jsonl:2: not UTF-8"),
        (JSONL.decode().encode("utf-16"), "f.jsonl:1: not UTF-8"),
        (gzip.compress(JSONL, mtime=0)[:-12], "compressed file is half-written"),
        (lzma.compress(JSONL)[:20] + b"damaged" * 9, "cannot be unpacked"),
    ],
)
def test_a_broken_file_is_refused_with_its_place_and_cause(values, content, message):
    with pytest.raises(InputError, match=message):
        values(content)


@pytest.mark.parametrize("before", [b"", b'{"a": 1}\n'])
def test_a_line_cut_at_any_byte_is_called_half_written(values, before):
    line = '{"id": -1.5e3, "ok": [true, null], "text": "é\\n\\u00e9"}'.encode()
    for end in range(1, len(line)):
        with pytest.raises(InputError, match="Is the file half-written"):
            values(before + line[:end])


@pytest.mark.parametrize(
    ("name", "cause"),
    [("missing.jsonl", "cannot be read"), (".", "this folder is not"), ("a*", "no file matches")],
)
def test_a_path_that_cannot_be_read_is_named(hooks, name, cause):
    with pytest.raises(InputError, match=re.escape(f"{name}: {cause}")):
        formats.read(Path(name), None, hooks)


def test_long_integers_survive_and_the_interpreter_limit_stays(values):
    limit = sys.get_int_max_str_digits()
    text = '{"n": [-1' + "0" * 5000 + ", NaN]}"
    [row] = values(text)
    assert row["n"][0] == -(10**5000)
    assert jsontext.encode(row) == text
    assert sys.get_int_max_str_digits() == limit


@pytest.mark.parametrize("layout", ["{}", "[{}]"])
def test_lone_surrogates_are_replaced_and_pairs_kept(values, layout):
    assert values(layout.format(r'{"\udc00": "\ud800 \ud83d\ude00"}')) == [{"\ufffd": "\ufffd 😀"}]


@pytest.mark.parametrize("depth", [jsontext.MAX_DEPTH, 100_000])
@pytest.mark.parametrize("before", ["", "{}\n"])
def test_nesting_past_the_limit_is_refused(values, before, depth):
    with pytest.raises(InputError, match="nested more than 200 levels"):
        values(before + '{"a": ' + "[" * depth + "]" * depth + "}")


def test_nesting_at_the_limit_is_read(values):
    assert len(values('{"a": ' + "[" * 199 + "]" * 199 + "}")) == 1


def test_a_number_past_the_limit_is_refused(values):
    with pytest.raises(InputError, match="more than 100,000 digits"):
        values('{"a": ' + "1" * 100_001 + "}")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (lambda: b'{}\n{"a": "' + b"x" * rows.MB, "f.jsonl:2: the line is larger than 1 MB"),
        (lambda: b"[\n" + (b'"' + b"x" * 999 + b'",\n') * 1100, "document is larger than 1 MB"),
        (lambda: gzip.compress(b"\n" * rows.MB), "unpacks to more than 200 times its size"),
    ],
)
def test_sizes_past_the_limit_are_refused(values, monkeypatch, content, message):
    monkeypatch.setattr(rows, "MAX_BYTES", rows.MB)
    with pytest.raises(InputError, match=message):
        values(content())


JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=5,
)


@settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
@given(
    written=st.lists(st.dictionaries(st.text(), JSON_VALUES, max_size=3), max_size=4),
    as_array=st.booleans(),
    indent=st.sampled_from([None, 2]),
    escape=st.booleans(),
    start=st.sampled_from(["", BOM, "\n"]),
    newline=st.sampled_from(["\n", "\r\n", "\n\n"]),
)
def test_what_is_written_is_read_back(values, written, as_array, indent, escape, start, newline):
    pieces = [written] if as_array else written
    text = "\n".join(json.dumps(piece, indent=indent, ensure_ascii=escape) for piece in pieces)
    assert values(start + text.replace("\n", newline)) == written
