"""Says whether an output is valid Python, JSON or a regular expression.

The parsers run in one long-lived child process. In the caller's, their verdicts would depend on
its warning filters, digit limit and stack, and a few lines of text could stall or crash it.
"""

import atexit
import json
import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress

from pytest_codeexec.errors import HarnessFault, InputError
from pytest_codeexec.graders import parsers

_COMMAND = (sys.executable, "-I", "-S", "-Wignore", "-Xint_max_str_digits=0", parsers.__file__)
_TOO_SLOW = f"not parsed within {parsers.CPU_LIMIT_S} s of processor time"
_TOO_DEEP = "nested too deeply to parse"
# Any other death, such as a kill from outside, is not the output's doing.
if sys.platform == "win32":
    _DEATHS_BY_OUTPUT = {0xC00000FD: _TOO_DEEP}  # STATUS_STACK_OVERFLOW
else:
    _DEATHS_BY_OUTPUT = {-signal.SIGPROF: _TOO_SLOW, -signal.SIGSEGV: _TOO_DEEP}


def problem(text: str, format: str) -> str | None:
    """The parser's message for the text less its outer whitespace, or None if that is valid."""
    name = format.lower()
    if name not in parsers.PARSERS:
        raise InputError(f"unknown format {format!r}: use python, json or regex")
    text = (text or "").strip()  # A refusal may come as None.
    return _own_child().ask(name, text) if text else "the output is empty"


def grade_syntax(text: str, format: str) -> int:
    """10 if the text is valid `python`, `json` or `regex`, and otherwise 0."""
    return 10 if problem(text, format) is None else 0


def validate_python(text: str) -> int:
    """10 if the text compiles, and otherwise 0. It is never run."""
    return grade_syntax(text, "python")


def validate_json(text: str) -> int:
    """10 if the text is strict JSON, and otherwise 0."""
    return grade_syntax(text, "json")


def validate_regex(text: str) -> int:
    """10 if the text is a regular expression with no fence or second line, and otherwise 0."""
    return grade_syntax(text, "regex")


class _Child:
    """The parsers' process. It starts on first use, and again after it has died."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None

    def ask(self, format: str, text: str) -> str | None:
        """The parser's message, or None if the text is valid."""
        with self._lock:
            try:
                reply = self._exchange(json.dumps([format, text]).encode() + b"\n")
            except BaseException as error:
                self.stop()  # Or the next caller would read this one's reply.
                if isinstance(error, OSError):
                    raise HarnessFault(f"the syntax grader's process failed: {error}") from error
                raise
            if reply.startswith(b"Timeout"):
                self.stop()
                return _TOO_SLOW
            if reply:
                message: str | None = json.loads(reply)
                return message
            status = self.stop()
            if status not in _DEATHS_BY_OUTPUT:
                raise HarnessFault(f"the syntax grader's process ended with status {status}")
            return _DEATHS_BY_OUTPUT[status]

    def _exchange(self, request: bytes) -> bytes:
        if self._process is None or self._process.poll() is not None:
            self.stop()
            self._process = subprocess.Popen(
                _COMMAND,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                start_new_session=True,  # Ctrl-C is for the caller. A closed stdin ends the child.
            )
        requests, replies = self._process.stdin, self._process.stdout
        assert requests is not None
        assert replies is not None
        with suppress(BrokenPipeError):  # The exit status will say why.
            requests.write(request)
            requests.flush()
        return replies.readline()

    def stop(self) -> int:
        """End the process if it still runs, and return its exit status."""
        process, self._process = self._process, None
        if process is None:
            return 0
        process.kill()
        with suppress(BrokenPipeError), process:  # Closes the pipes.
            pass
        return process.wait()


# By process id, since a forked caller must not share its parent's pipes.
_children: dict[int, _Child] = {}


def _own_child() -> _Child:
    pid = os.getpid()
    return _children.get(pid) or _children.setdefault(pid, _Child())


atexit.register(lambda: _own_child().stop())
