"""Conditions that choose tasks by a field, such as `contest_date>=2024-08-01`."""

import operator
import re
from collections.abc import Callable, Iterable, Mapping
from decimal import Decimal
from typing import Any, NamedTuple

from pytest_codeexec.errors import InputError
from pytest_codeexec.formats import fields, jsontext

_CONDITION = re.compile(r"([^<>=!]+)(<=|>=|!=|==|=|<|>)([^<>=].*)", re.DOTALL)
_NUMBER = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]{1,4})?")
_DATE = re.compile(r"[0-9]{4}-[0-9]{2}(-[0-9]{2}([t ][0-9]{2}.*)?)?")
_ORDERS: dict[str, Callable[[Any, Any], bool]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


class Condition(NamedTuple):
    """A field, a sign such as `>=`, and the value to compare the field with."""

    field: str
    sign: str
    wanted: str

    def __str__(self) -> str:
        return "".join(self)

    def holds(self, value: Any) -> bool:
        """Whether a field's value meets the condition. Of a list, one item has to."""
        items = value if isinstance(value, list) else [value]
        texts = [item if isinstance(item, str) else jsontext.encode(item) for item in items]
        if self.sign in _ORDERS:
            return any(self._is_in_order(text) for text in texts)
        choices = [self.wanted, *self.wanted.split(",")]
        pairs = (_comparable(text, choice) for text in texts for choice in choices)
        is_equal = any(one == other for one, other in pairs)
        return is_equal != (self.sign == "!=")

    def _is_in_order(self, text: str) -> bool:
        one, other = _comparable(text, self.wanted)
        if isinstance(one, str) and not (_DATE.fullmatch(one) and _DATE.fullmatch(str(other))):
            raise InputError(
                f"{self} cannot be decided for the value {text!r:.40}: "
                "only numbers, and dates written as 2024-08-01, have an order"
            )
        return _ORDERS[self.sign](one, other)


def _comparable(value: str, wanted: str) -> tuple[str, str] | tuple[Decimal, Decimal]:
    """Return both as numbers, as dates cut to the wanted precision, or as text in one case."""
    value, wanted = value.strip().casefold(), wanted.strip().casefold()
    if _NUMBER.fullmatch(value) and _NUMBER.fullmatch(wanted):
        return Decimal(value), Decimal(wanted)
    if _DATE.fullmatch(value) and _DATE.fullmatch(wanted):
        return value.replace(" ", "t")[: len(wanted)], wanted.replace(" ", "t")
    return value, wanted


def parse(texts: Iterable[str]) -> tuple[Condition, ...]:
    """Read conditions as the user writes them."""
    conditions = []
    for text in texts:
        parts = _CONDITION.fullmatch(text.strip())
        if parts is None:
            raise InputError(
                f"{text!r} is no condition. Write a field, one of = != < <= > >=, and a value, "
                "as in 'contest_date>=2024-08-01'. A shell needs the quotes"
            )
        conditions.append(Condition(parts[1].strip(), parts[2], parts[3].strip()))
    return tuple(conditions)


class Filter:
    """Keeps the rows that meet every condition. A row without the field does not."""

    def __init__(self, texts: Iterable[str]) -> None:
        self.conditions = parse(texts)
        self._has_kept = False
        self._unseen_fields = {condition.field for condition in self.conditions}
        self._first_keys = ""

    def __str__(self) -> str:
        return " and ".join(map(str, self.conditions))

    def keeps(self, row: Mapping[str, Any]) -> bool:
        """Whether a row meets the conditions."""
        if not self.conditions:
            return True
        self._first_keys = self._first_keys or fields.some_keys(row)
        is_kept = True
        for condition in self.conditions:
            value = fields.at(row, condition.field)
            if value is None:
                value = fields.metadata(row).get(condition.field)
            if value is None or value == "":
                is_kept = False
                continue
            self._unseen_fields.discard(condition.field)
            is_kept = condition.holds(value) and is_kept
        self._has_kept |= is_kept
        return is_kept

    def check(self) -> None:
        """Refuse, after the last row, a field that no row has and a choice of nothing."""
        if self._unseen_fields:
            raise InputError(
                f"no task has the field {min(self._unseen_fields)!r}. "
                f"The first has {self._first_keys}"
            )
        if self.conditions and not self._has_kept:
            raise InputError(f"no task meets {self}")
