"""Precompiles the includes that many samples open with.

A sample gets only includes that it opens with itself, so it sees the same names either way.
"""

import re
import threading
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from pytest_codeexec.languages.compilers import made
from pytest_codeexec.sandbox import Outcome

SIGHTINGS = 3
"""Building takes as long as a few samples do."""
MOST_KEPT = 8
"""Each takes up to 100 MB of disk."""
MOST_COUNTED = 4096
MOST_INCLUDES = 32
INSTANCES = Path(__file__).with_name("instances.hpp")

_OPENING = re.compile(
    r"\s+|//.*(?<!\\)$|/\*(?s:.*?)\*/|#[ \t]*include[ \t]*<(\w+(?:\.h)?|bits/stdc\+\+\.h)>", re.M
)
_EVERYTHING = "bits/stdc++.h"
_WORTH_A_LIBRARY = ({"vector", "string", "algorithm"}, {_EVERYTHING})
# libstdc++'s special functions cost every compile 40 ms, precompiled or not. They are left out
# for samples that name none of them. Their file also brings in <limits>.
_LEAVE_OUT = "#define _GLIBCXX_BITS_SPECFUN_H\n"
_MATHS = {"math.h", "cmath"}
_SPECIAL = re.compile(
    r"\b(?:beta[fl]?|expint[fl]?)\b|laguerre|legendre|ellint|bessel|neumann|hermite|riemann|hyperg"
    r"|math_spec|MATH_SPEC|SPECFUN|tr1|##|template\s*<\s*>"
)


class Precompiled(NamedTuple):
    """What to give the compiler before the source, and the linker after it."""

    options: list[str]
    libraries: list[str]


class Key(NamedTuple):
    """All that a precompiled header depends on."""

    includes: tuple[str, ...]
    options: tuple[str, ...]
    lean: bool
    """Whether common templates come from a library, and the special functions are left out."""


NOTHING = Precompiled([], [])


class Headers:
    """Counts the includes that samples open with, and precompiles the common ones."""

    def __init__(
        self, folder: str, run_compiler: Callable[[list[str], dict[str, bytes], str], Outcome]
    ) -> None:
        self.folder = folder
        self._run_compiler = run_compiler
        self._lock = threading.Lock()
        self._sightings: Counter[Key] = Counter()
        self._built: dict[Key, Precompiled] = {}

    def find(self, opening: str, whole: str, options: list[str]) -> Precompiled:
        """Return what to compile with, for a text `whole` that begins as `opening` does.

        While one thread builds a header, the others compile without it.
        """
        includes = _leading_includes(opening)[:MOST_INCLUDES]
        may_be_lean = "-O0" in options and not _SPECIAL.search(whole)
        longest_first = [
            Key(run, tuple(options), may_be_lean and any(w <= set(run) for w in _WORTH_A_LIBRARY))
            for run in (includes[:length] for length in range(len(includes), 0, -1))
        ]
        if not longest_first:
            return NOTHING
        key = longest_first[0]
        with self._lock:
            usable = [self._built[each] for each in longest_first if each in self._built]
            if len(self._sightings) > MOST_COUNTED:
                self._sightings.clear()
            self._sightings[key] += 1
            # More headers on top of those that are built save less.
            is_common = self._sightings[key] >= SIGHTINGS * (3 if usable else 1)
            if not is_common or key in self._built or len(self._built) >= MOST_KEPT:
                return usable[0] if usable else NOTHING
            self._built[key] = usable[0] if usable else NOTHING
            folder = Path(self.folder, str(len(self._built)))
        self._built[key] = self._build(key, folder)
        return self._built[key]

    def _build(self, key: Key, folder: Path) -> Precompiled:
        text = "".join(f"#include <{name}>\n" for name in key.includes)
        header, library = folder / "opening.h", folder / "instances.so"
        products = []
        if key.lean:
            limits = "#include <limits>\n" if _MATHS.intersection(key.includes) else ""
            both = _LEAVE_OUT + text + limits + INSTANCES.read_text(encoding="utf-8")
            text, source = (both.replace("codeexec_extern", word) for word in ("extern", ""))
            products.append((library, [*key.options, "-fPIC", "-shared", "-x", "c++"], source))
        products.append((folder / "opening.h.gch", [*key.options, "-x", "c++-header"], text))
        with suppress(OSError), ThreadPoolExecutor() as pool:  # A full disk only costs time.
            folder.mkdir(exist_ok=True)
            header.write_text(text, encoding="utf-8")  # GCC reads it if it cannot use the other.
            if all(pool.map(lambda product: self._make(*product), products)):
                return Precompiled(["-include", str(header)], [str(library)] if key.lean else [])
        return NOTHING

    def _make(self, path: Path, options: list[str], source: str) -> bool:
        outcome = self._run_compiler([*options, "source"], {"source": source.encode()}, path.name)
        if not made(outcome, [path.name]):
            return False
        path.write_bytes(outcome.files[path.name])
        return True


def _leading_includes(text: str) -> tuple[str, ...]:
    names, position = [], 0
    while _EVERYTHING not in names and (found := _OPENING.match(text, position)):
        names.append(found[1])
        position = found.end()
    return tuple(filter(None, dict.fromkeys(names)))
