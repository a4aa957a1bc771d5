"""Checks the names that a user takes off the denylist."""

from difflib import get_close_matches
from functools import lru_cache
from importlib.util import find_spec

from pytest_codeexec.errors import InputError
from pytest_codeexec.languages.python.inside.denylist import DENIED

ENTRIES = {*DENIED.values(), "os.system"}


@lru_cache
def check_allowed(names: tuple[str, ...]) -> None:
    """Refuse a near miss. Any other name is harmless, and may be a module where the samples run."""
    for name in names:
        if any(f"{name}.".startswith(f"{entry}.") for entry in ENTRIES):
            continue
        for word in name.lower().split():
            near = get_close_matches(word, ENTRIES, 1, 0.75)
            if near and not _is_module(name):
                raise InputError(
                    f"cannot allow {name!r}, which is not on the denylist: did you mean "
                    f"{near[0]!r}? Commas separate names."
                )


def _is_module(name: str) -> bool:
    try:
        return find_spec(name) is not None
    except (ImportError, ValueError):
        return False
