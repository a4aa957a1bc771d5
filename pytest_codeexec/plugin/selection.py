"""Selects by exit code with -k and -m, which pytest applies before anything has run."""

import ast
import re
from collections.abc import Callable, Generator, Mapping
from functools import cache

import pytest

from pytest_codeexec.errors import InputError
from pytest_codeexec.model import EXIT_CODES, Sample
from pytest_codeexec.plugin import UNGRADED
from pytest_codeexec.plugin.items import SAMPLE_KEYWORD
from pytest_codeexec.plugin.workload import Workload

MARKER_CODES: dict[str, str] = {f"codeexec_{code}": code for code in EXIT_CODES}
KEYWORD_CODES = MARKER_CODES | {code: code for code in MARKER_CODES.values()}
WORD = re.compile(r"[^\s()]+")
OPERATORS = {"and", "or", "not"}


class Expression:
    """A -k expression. With each word as a string, it is a boolean expression in Python."""

    def __init__(self, text: str) -> None:
        source = WORD.sub(lambda word: word[0] if word[0] in OPERATORS else f"({word[0]!r})", text)
        try:
            self._tree = ast.parse(" ".join(source.split()), mode="eval").body
            self.holds(bool)
        except SyntaxError:
            raise InputError(f"Wrong expression passed to '-k': {text}") from None

    def holds(self, matches: Callable[[str], bool]) -> bool:
        """Evaluate it, given a test for a word in lower case."""

        def value(node: ast.expr) -> bool:
            match node:
                case ast.Constant(str(word)):
                    return matches(word.lower())
                case ast.UnaryOp(operand=operand):
                    return not value(operand)
                case ast.BoolOp(operator, operands):
                    values = list(map(value, operands))
                    return all(values) if isinstance(operator, ast.And) else any(values)
            raise SyntaxError

        return value(self._tree)


class Selection:
    """Applies a -k or -m that names an exit code. Registered only where `by_outcome` is set."""

    def __init__(self, config: pytest.Config, workload: Workload) -> None:
        self._workload = workload
        keywords, markers = config.option.keyword.strip(), config.option.markexpr.strip()
        self._keywords = Expression(keywords) if keywords else None
        self._deselected = tuple(config.option.deselect or ())
        self._words = set(WORD.findall(keywords.lower())) - OPERATORS
        self._by_marker = not MARKER_CODES.keys().isdisjoint(WORD.findall(markers))
        self.by_outcome: str | None = None
        """The expression that names an exit code, as the user gave it."""
        if not self._words.isdisjoint(KEYWORD_CODES):
            self.by_outcome = f"-k {keywords}"
        elif self._by_marker:
            self.by_outcome = f"-m {markers}"
        self.exit_codes: Mapping[str, str] = {}
        """By node id. Must be set before collection ends."""

    def candidates(self) -> dict[str, Sample]:
        """Return the samples that their names do not rule out, which must be graded first."""
        words = self._words - KEYWORD_CODES.keys()
        if not words:
            return self._workload.named
        found = {node_id: self._in_name(node_id, words) for node_id in self._workload.named}
        # A word that is in no name may be a marker that a conftest.py has yet to add.
        if words - frozenset().union(*found.values()):
            return self._workload.named
        may_match = cache(self._may_match)
        return {
            key: sample for key, sample in self._workload.named.items() if may_match(found[key])
        }

    def keeps_task(self, task_id: str) -> bool:
        """Whether the command line would select a sample of this task, by its name."""
        node_id = f"{self._workload.file_id}::{task_id}[0]"
        if self._workload.names or node_id.startswith(self._deselected):
            return False
        words = self._words - KEYWORD_CODES.keys()
        return self._may_match(self._in_name(node_id, words))

    def _in_name(self, node_id: str, words: set[str]) -> frozenset[str]:
        name = f"{self._workload.path.name} codeexec {self._workload.name(node_id)}".lower()
        return frozenset(word for word in words if word in name)

    def _may_match(self, found: frozenset[str], exit_code: str | None = None) -> bool:
        """Whether -k holds, given the words found in a name. An unknown exit code may be any."""
        if self._keywords is None:
            return True
        if exit_code is None:
            return any(self._may_match(found, code) for code in EXIT_CODES)
        return self._keywords.holds(
            lambda word: word in found or KEYWORD_CODES.get(word) == exit_code
        )

    @pytest.hookimpl(wrapper=True)
    def pytest_collection_modifyitems(
        self, config: pytest.Config, items: list[pytest.Item]
    ) -> Generator[None]:
        """Mark each sample with its exit code, let pytest apply -m, and apply -k to samples."""
        marks = {code: getattr(pytest.mark, name) for name, code in MARKER_CODES.items()}
        ungraded = getattr(pytest.mark, UNGRADED)
        for item in items:
            if item.nodeid in self._workload.samples:
                item.add_marker(marks.get(self.exit_codes.get(item.nodeid, ""), ungraded))
        option = config.option
        keyword, markexpr = option.keyword, option.markexpr
        # pytest's -k matches parts of words, so `error` would find `syntax_error` and file names.
        # It is left the ordinary tests, and lets every sample through.
        if self._keywords:
            only_samples = all(item.nodeid in self._workload.samples for item in items)
            option.keyword = "" if only_samples else f"{SAMPLE_KEYWORD} or ({keyword})"
        if self._by_marker:
            option.markexpr = f"({markexpr}) or {UNGRADED}"  # A harness fault must stay in sight.
        try:
            yield
        finally:
            option.keyword, option.markexpr = keyword, markexpr
        self._deselect_by_keyword(config, items)

    def _deselect_by_keyword(self, config: pytest.Config, items: list[pytest.Item]) -> None:
        if self._keywords is None:
            return
        words = self._words - KEYWORD_CODES.keys()
        may_match = cache(self._may_match)
        kept: list[pytest.Item] = []
        dropped: list[pytest.Item] = []
        for item in items:
            matches = True
            if item.nodeid in self._workload.samples:
                found = self._in_item(item, words) if words else frozenset()
                matches = may_match(found, self.exit_codes.get(item.nodeid))
            (kept if matches else dropped).append(item)
        config.hook.pytest_deselected(items=dropped)
        items[:] = kept

    def _in_item(self, item: pytest.Item, words: set[str]) -> frozenset[str]:
        added = [mark.name for mark in item.own_markers if not mark.name.startswith("codeexec_")]
        extra = " ".join([*added, *item.extra_keyword_matches]).lower()
        return self._in_name(item.nodeid, words) | {word for word in words if word in extra}
