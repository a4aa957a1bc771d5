"""Benchmarks that go by a name: downloaded once, checked against a hash, and kept."""

import hashlib
import os
from pathlib import Path
from typing import NamedTuple

from pytest_codeexec.errors import InputError

HOST = "https://raw.githubusercontent.com"
MIRROR_VARIABLE = "CODEEXEC_MIRROR"
CACHE_VARIABLE = "CODEEXEC_DOWNLOADS"


class Benchmark(NamedTuple):
    """A published file: its path on the host, and the hash of its content."""

    path: str
    sha256: str


BENCHMARKS = {
    "humaneval": Benchmark(
        "openai/human-eval/6d43fb980f9fee3c892a914eda09951f772ad10d/data/HumanEval.jsonl.gz",
        "b796127e635a67f93fb35c04f4cb03cf06f38c8072ee7cee8833d7bee06979ef",
    ),
    "humaneval+": Benchmark(
        "evalplus/humanevalplus_release/200defce9e3429d28ca215b6dd061c0f7f31c18b/"
        "HumanEvalPlus.jsonl.gz",
        "272720b90ac375502c8ed23cd791c2a93dfb22a911641a494da74a426c09f101",
    ),
    "mbpp+": Benchmark(
        "evalplus/mbppplus_release/dadf43da556a00f7bacd71cb154f2932757d9144/"
        "MbppPlus-OriginFmt.jsonl.gz",
        "7a5aec547b134fa297ee6c45f829298aa3f58de02547b8d8a5c3d85d9cb10efc",
    ),
}


def fetch(name: str) -> Path:
    """Return a benchmark's file, downloaded unless a sound copy is kept."""
    from platformdirs import user_cache_path

    path, sha256 = BENCHMARKS[name]
    folder = Path(os.environ.get(CACHE_VARIABLE) or user_cache_path("pytest-codeexec"))
    kept = folder / Path(path).name
    url = f"{(os.environ.get(MIRROR_VARIABLE) or HOST).rstrip('/')}/{path}"
    try:
        # pooch makes the same check, but takes longer to import than the file takes to read.
        if not (kept.is_file() and hashlib.sha256(kept.read_bytes()).hexdigest() == sha256):
            _download(url, sha256, kept)
    except (OSError, ValueError) as error:
        raise InputError(
            f"cannot get the {name} tasks from {url}\n"
            "Download that file some other way and name it with --codeexec-tasks FILE.\n"
            f"The cause: {error}"
        ) from None
    return kept


def _download(url: str, sha256: str, target: Path) -> None:
    import pooch  # type: ignore[import-untyped]

    pooch.retrieve(
        url,
        known_hash=f"sha256:{sha256}",
        fname=target.name,
        path=target.parent,
        downloader=pooch.HTTPDownloader(timeout=30),
    )
