"""The process in which outputs are parsed. It needs only the standard library.

Each line of stdin is `[format, text]`. Each line of stdout is the parser's message, or null.
"""

import faulthandler
import json
import re
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

CPU_LIMIT_S = 3
MAX_MESSAGE = 500
FENCE = re.compile(r"^[ \t]*```|```\Z", re.MULTILINE)
LINE_BREAK = re.compile(r"[\r\n]")


def _parse_python(text: str) -> None:
    # Not ast.parse, which lets `return` outside a function and the like through.
    compile(text, "<output>", "exec", dont_inherit=True)


def _parse_json(text: str) -> None:
    # The values are not needed, and converting a long integer takes quadratic time.
    json.loads(text, parse_int=len, parse_constant=_refuse_constant)


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not JSON")


def _parse_regex(text: str) -> None:
    if FENCE.search(text):
        raise ValueError("a Markdown fence is not part of a regex")
    if re.compile(text).flags & re.VERBOSE or not LINE_BREAK.search(text):
        return
    try:
        # A comment inside a group such as (?x:...), and a bad escape anywhere else.
        re.compile(LINE_BREAK.sub(r"\n#\\q\n", text))
    except re.error:
        raise ValueError("a regex has one line, unless it is in verbose mode") from None


PARSERS = {"python": _parse_python, "json": _parse_json, "regex": _parse_regex}


def _complaint(format: str, text: str) -> str | None:
    try:
        PARSERS[format](text)
    except SyntaxError as error:
        return f"{error.msg} (line {error.lineno})" if error.lineno else error.msg
    except (RecursionError, MemoryError):  # Python's parser reports a full stack as MemoryError.
        return "nested too deeply to parse"
    except (ValueError, OverflowError, SystemError, re.error) as error:
        return str(error)
    return None


@contextmanager
def _time_limit() -> Iterator[None]:
    """End this process at the limit, even in the middle of C code."""
    if sys.platform == "win32":  # It has no timer of processor time. This one says `Timeout`.
        faulthandler.dump_traceback_later(CPU_LIMIT_S, exit=True, file=sys.stdout)
    else:
        signal.signal(signal.SIGPROF, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGPROF])
        signal.setitimer(signal.ITIMER_PROF, CPU_LIMIT_S)
    yield
    faulthandler.cancel_dump_traceback_later()


def serve() -> None:
    """Answer requests until stdin is closed."""
    for line in sys.stdin:
        with _time_limit():
            message = _complaint(*json.loads(line))
        if message is not None:
            message = message[:MAX_MESSAGE].encode(errors="replace").decode()
        sys.stdout.write(json.dumps(message) + "\n")
        sys.stdout.flush()


if __name__ == "__main__":
    serve()
