"""Finds out from the text of Python code, which is never compiled here, how it may be started.

A word in a comment or a string can make a program run the slower way. That changes no verdict.
"""

import re
import sys
from collections.abc import Iterable

from pytest_codeexec.languages.python.inside.protocol import SHAREABLE_MODULES

_NAME = r"[\w.]+(?:[ \t]+as[ \t]+\w+)?"
_IMPORT = re.compile(
    rf"import[ \t\\\n]+({_NAME}(?:[ \t]*,[ \t\\\n]*{_NAME})*)|from[ \t]+([\w.]+)[ \t]+import"
)
# In a batch, stdin and stdout are files. In a job of its own, they behave as pipes.
_TELLS_FILES_APART = re.compile(
    r"std(?:in|out)(?:\.buffer)?\.(?:seek|tell|trunc)|fsync|lseek|/dev/stdout"
)
_REACHES_LASTING_STATE = re.compile(
    r"\b(?:np|numpy|builtins|__import__|eval|exec|modules|argv|environ|putenv|chdir|fork|system"
    r"|popen|umask|settrace|setprofile|addaudithook|setswitchinterval)\b"
)


def imports(code: str) -> frozenset[str]:
    """Return the dotted name of every module that the code imports, and some that it does not."""
    if "import" not in code:
        return frozenset()
    names = set()
    for listed, source in _IMPORT.findall(code):
        for part in (source or listed).split(","):
            names.add(part.replace("\\", " ").split()[0])
    return frozenset(names)


def packages(modules: Iterable[str]) -> frozenset[str]:
    return frozenset(name.partition(".")[0] for name in modules)


def may_batch(code: str) -> bool:
    """Whether a stdin program can be given several inputs in one job."""
    return sys.platform == "linux" and not _TELLS_FILES_APART.search(code)


def may_share(code: str) -> bool:
    """Whether those inputs can also share one process."""
    return packages(imports(code)) <= SHAREABLE_MODULES and not _REACHES_LASTING_STATE.search(code)
