"""Counts and lists as they stand in a sentence."""

from collections.abc import Collection
from itertools import islice


def counted(number: int, noun: str) -> str:
    """Return `1 task` or `1,000 tasks`."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def part_of(part: int, whole: int, noun: str) -> str:
    """Return `140 of 164 tasks`, or `164 tasks`."""
    return f"{part:,} of {counted(whole, noun)}" if part < whole else counted(part, noun)


def listed(names: Collection[str], limit: int = 5) -> str:
    """Return `a, b and 7 more`."""
    shown = ", ".join(islice(names, limit))
    return f"{shown} and {len(names) - limit:,} more" if len(names) > limit else shown
