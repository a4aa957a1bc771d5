import gzip
import json
import os

import pytest
from made_up import hostile_summary, result, results, run_of, save, summary_of

from pytest_codeexec import reports
from pytest_codeexec.errors import InputError
from pytest_codeexec.reports.saved import load

ROWS = results("Pf t!")


@pytest.fixture
def report(tmp_path):
    return save(tmp_path / "report.jsonl", ROWS)


def test_a_report_opens_as_it_was_saved(tmp_path):
    summary, rows = hostile_summary()
    reports.write(tmp_path / "report.jsonl", summary, rows)
    saved = load(tmp_path / "report.jsonl")
    assert (saved.run, saved.results) == (summary.run, rows)


def test_one_line_a_sample_however_lines_are_split(tmp_path):
    rows = [result(text="a\u2028b\u2029c\x85d\n"), result("!", sample=1)]
    lines = save(tmp_path / "report.jsonl", rows).read_text("utf-8").splitlines()
    first, fault = map(json.loads, lines)
    assert first["text"] == rows[0].text
    assert (fault["exit_code"], fault["score"], fault["passed"]) == (None, None, False)


@pytest.mark.parametrize(
    ("name", "resave"),
    [
        ("a.jsonl", lambda data: b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n\r\n")),
        ("a.jsonl", lambda data: data.replace(b'{"task_id"', b'{"added_later":1,"task_id"')),
        ("a.jsonl.gz", gzip.compress),
    ],
)
def test_a_report_that_was_saved_again_opens(report, name, resave):
    report.with_name(name).write_bytes(resave(report.read_bytes()))
    saved = load(report.with_name(name))
    assert (saved.run, saved.results) == (run_of(ROWS), ROWS)


def test_a_report_whose_rows_were_sorted_opens(tmp_path):
    rows = results("Pf t!", prompt="asked")
    path = save(tmp_path / "a.jsonl", rows)
    path.write_bytes(b"".join(path.read_bytes().splitlines(True)[::-1]))
    assert load(path).results == rows[::-1]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: b"", "empty"),
        (lambda data: data[:-30], ":4: the row is half-written"),
        (lambda data: b"".join(data.splitlines(True)[:3]), "has 3 rows, but was written with 4"),
        (lambda data: data.split(b"\n", 1)[1], "first row is missing"),
        (lambda data: data * 2, "codeexec merge"),
        (lambda data: data.replace(b'version":2', b'version":3').replace(b"pass", b"x"), "upgrade"),
        (lambda data: b'{"task_id": "a", "completion": ""}', "not a .jsonl report"),
        (lambda data: b'{\n  "format_version": 1\n}', "not a .jsonl report"),
        (lambda data: data.replace(b'"ks":[1]', b'"ks":[0]'), "not a .jsonl report"),
        (lambda data: b'{"a":' + b"[" * 100_000, "not a .jsonl report"),
        (lambda data: b"\xff\xfe" + data, "utf-8"),
        (lambda data: gzip.compress(data)[:10] + b"\xff" * 50, "block"),
    ],
)
def test_a_damaged_report_is_refused(report, damage, message):
    report.write_bytes(damage(report.read_bytes()))
    with pytest.raises(InputError, match=message):
        load(report)


def test_the_json_summary(tmp_path):
    found = json.loads(save(tmp_path / "a.json", results("Pf PP"), ks=(1, 5)).read_bytes())
    assert (found["format_version"], found["pass_at_k"]) == (2, {"1": 0.75, "5": None})
    assert found["exit_codes"]["assertion_fail"] == 1
    assert found["tasks"][0]["pass_at_k"] == {"1": 0.5, "5": None}
    assert found["run"]["settings"]["memory_mb"] == 4096


@pytest.mark.parametrize("suffix", reports.RENDERERS)
@pytest.mark.parametrize("outcomes", ["", "!", "P", "PP! ff"])
def test_every_report_can_be_written_of_any_run(tmp_path, suffix, outcomes):
    path = save(tmp_path / "new" / f"report{suffix}", results(outcomes))
    assert os.listdir(path.parent) == [path.name]


def test_a_write_that_breaks_off_leaves_the_old_report(report):
    class Interrupted(list):
        def __iter__(self):
            yield ROWS[0]
            raise KeyboardInterrupt

    before = report.read_bytes()
    with pytest.raises(KeyboardInterrupt):
        reports.write(report, summary_of(ROWS), Interrupted())
    assert (report.read_bytes(), os.listdir(report.parent)) == (before, [report.name])


@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_an_input_is_not_overwritten_under_another_name(report, link):
    link(report, report.with_name("other.jsonl"))
    with pytest.raises(InputError, match="would overwrite"):
        reports.check_destinations([report.with_name("other.jsonl")], [report])


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("a.txt", "must end in"),
        ("folder.md", "folder"),
        ("report.jsonl/a.md", "cannot write"),
        ("missing/../report.jsonl", "would overwrite"),
    ],
)
def test_a_bad_destination_is_refused(report, name, message):
    report.with_name("folder.md").mkdir()
    with pytest.raises(InputError, match=message):
        reports.check_destinations([report.parent / name], [report])
