"""What the client and the handler say to each other: compressed, in the JSON that Lambda wants."""

import base64
import zlib
from collections.abc import Mapping, Sequence
from typing import TypeVar

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from pytest_codeexec.backends.remote import Answer, without_task
from pytest_codeexec.errors import HarnessFault
from pytest_codeexec.model import Isolation, Program, Task
from pytest_codeexec.version import __version__

T = TypeVar("T")

MOST_PAYLOAD_BYTES = 6_000_000
"""Lambda takes 6 MB in a synchronous request."""


class Request(Struct, frozen=True):
    """One invocation's programs, and where in the function they run."""

    isolation: Isolation
    python: str | None
    tasks: dict[str, Task] = {}
    bare_programs: list[Program] = []
    """Each holds only its task's key in `tasks`, so that a task is sent once."""

    def carrying(self, programs: Sequence[Program]) -> "Request":
        """Return the request with these programs in it."""
        return replace(
            self,
            tasks={program.task.digest: program.task for program in programs},
            bare_programs=[without_task(program) for program in programs],
        )

    def programs(self) -> list[Program]:
        """Return the programs, each with its task."""
        return [replace(bare, task=self.tasks[bare.task.id]) for bare in self.bare_programs]


class Reply(Struct, frozen=True):
    """An answer for each program, or else a refusal."""

    refusal: str = ""
    """Why the function can run nothing as it was asked to."""
    answers: list[Answer] = []


def pack(message: Request | Reply) -> dict[str, str]:
    """Put a message in an envelope that names our version."""
    body = zlib.compress(msgspec.msgpack.encode(message), 1)
    return {"codeexec": __version__, "body": base64.b64encode(body).decode()}


def unpack(envelope: Mapping[str, str], kind: type[T]) -> T:
    """Take a message out of its envelope. HarnessFault if another version packed it."""
    version = envelope.get("codeexec")
    if version != __version__:
        client, function = (version, __version__) if kind is Request else (__version__, version)
        raise HarnessFault(
            f"the function has pytest-codeexec {function} and its caller has {client}. "
            "Deploy the caller's version"
        )
    return msgspec.msgpack.decode(zlib.decompress(base64.b64decode(envelope["body"])), type=kind)
