"""Sends each batch of programs to the Lambda function, as one invocation through boto3."""

import os
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import NoReturn

import boto3
import msgspec
from botocore import exceptions
from botocore.config import Config

from pytest_codeexec.backends import remote
from pytest_codeexec.backends.aws_lambda import messages
from pytest_codeexec.backends.aws_lambda.messages import Reply, Request
from pytest_codeexec.backends.remote import Answer, Lost, RemoteBackend
from pytest_codeexec.errors import HarnessFault, InputError
from pytest_codeexec.model import Program, Settings

CONCURRENCY_VARIABLE = "CODEEXEC_LAMBDA_CONCURRENCY"
DEFAULT_INVOCATIONS, MOST_INVOCATIONS = 16, 128
GATHER_S = 0.01
LONGEST_INVOCATION_S = 1800
OUTAGE_S = 30.0
MOUNT_OR_RESTORE_TIMED_OUT, TOO_LARGE, THROTTLED = 408, 413, 429
NOT_READY = {
    "CodeArtifactUserPendingException",
    "EC2ThrottledException",
    "ENINotReadyException",
    "ResourceConflictException",
    "ResourceNotReadyException",
    "SnapStartNotReadyException",
}
"""What a function answers while it is new, or wakes after weeks of rest."""


class LambdaBackend(RemoteBackend):
    """The backend `lambda:FUNCTION`."""

    def __init__(self, function: str, settings: Settings) -> None:
        count = _invocations_at_once()
        self._lane = FunctionLane(function, Request(settings.isolation, settings.python), count)
        place = f"in Lambda function {function}"
        super().__init__(place, [self._lane] * count, count * remote.BATCH, GATHER_S)

    def close(self) -> None:
        """Stop the lanes, and close their connections."""
        super().close()
        self._lane.close()


class FunctionLane:
    """Invokes the function, and waits while Lambda is busy. One object serves as every lane."""

    def __init__(self, function: str, request: Request, connections: int) -> None:
        self._function = function
        self._request = request
        self._closed = threading.Event()
        self._last_reply = 0.0
        self._outage = (0.0, "")
        config = Config(
            connect_timeout=10,
            read_timeout=LONGEST_INVOCATION_S + 30,
            retries={"total_max_attempts": 1},
            max_pool_connections=connections,
            tcp_keepalive=True,
        )
        arn = function.split(":")
        region = arn[3] if arn[0] == "arn" and len(arn) > 3 else None
        try:
            self._client = boto3.Session().client("lambda", region_name=region, config=config)
        except (exceptions.BotoCoreError, ValueError) as error:
            raise InputError(f"Lambda function {function}: {error}") from None

    def wait_until_ready(self) -> None:
        """Return at once, since Lambda starts the function when it is invoked."""

    def send(self, programs: list[Program]) -> Sequence[Answer]:
        """Answer as many of the first programs as fit in one invocation."""
        payload = msgspec.json.encode(messages.pack(self._request.carrying(programs)))
        if len(payload) <= messages.MOST_PAYLOAD_BYTES:
            return self._invoke(payload).answers
        if len(programs) > 1:
            return self.send(programs[: len(programs) // 2])
        too_large = (
            f"the sample and its tests take {len(payload) / 1e6:.1f} MB when compressed, "
            "and Lambda takes 6 MB. Grade this task with another backend"
        )
        return [Answer(too_large)]

    def close(self) -> None:
        """Stop waiting for Lambda."""
        self._closed.set()
        self._client.close()

    def _invoke(self, payload: bytes) -> Reply:
        """Invoke the function and return its reply. Raises Lost if it was reached but gave none."""
        began, throttles, failures = time.monotonic(), 0, 0
        while not self._closed.is_set():
            until, cause = self._outage
            if time.monotonic() < until:
                raise HarnessFault(cause)
            try:
                return self._invoke_once(payload)
            except Lost:
                raise
            except exceptions.ConnectionError as error:
                failures += 1
                if failures >= remote.ATTEMPTS:
                    self._give_up(error)
            except _Throttled as error:
                throttles += 1
                # Within that time, whatever holds the function's concurrency has to let go.
                if time.monotonic() - max(began, self._last_reply) > LONGEST_INVOCATION_S:
                    self._give_up(error)
            except (exceptions.BotoCoreError, exceptions.ClientError, HarnessFault) as error:
                self._give_up(error)
            self._closed.wait(remote.pause_s(throttles + failures))
        raise HarnessFault(remote.STOPPED)

    def _give_up(self, error: Exception) -> NoReturn:
        """Fail this call and those of the next while, which would wait to find out the same."""
        cause = f"Lambda function {self._function}: {error}"
        self._outage = (time.monotonic() + OUTAGE_S, cause)
        raise HarnessFault(cause) from None

    def _invoke_once(self, payload: bytes) -> Reply:
        try:
            response = self._client.invoke(FunctionName=self._function, Payload=payload)
            body = response["Payload"].read()
        except (exceptions.HTTPClientError, exceptions.IncompleteReadError) as error:
            raise Lost(str(error)) from None
        except exceptions.ClientError as error:
            status = error.response["ResponseMetadata"]["HTTPStatusCode"]
            if status == THROTTLED or error.response["Error"].get("Code") in NOT_READY:
                raise _Throttled(error) from None
            if status in (MOUNT_OR_RESTORE_TIMED_OUT, TOO_LARGE) or status >= 500:
                raise Lost(str(error)) from None
            raise
        self._last_reply = time.monotonic()
        # After a crash or a timeout the status is 200 too, and the body is Lambda's own.
        with suppress(msgspec.DecodeError):
            envelope = msgspec.json.decode(body, type=dict[str, str])
            if "codeexec" in envelope:
                reply = messages.unpack(envelope, Reply)
                if reply.refusal:
                    raise HarnessFault(reply.refusal)
                return reply
        raise Lost(f"the function failed: {body[:500].decode(errors='replace')}")


class _Throttled(Exception):
    """Lambda has no room for the invocation yet."""


def _invocations_at_once() -> int:
    text = os.environ.get(CONCURRENCY_VARIABLE) or str(DEFAULT_INVOCATIONS)
    if not (text.isdecimal() and 1 <= int(text) <= MOST_INVOCATIONS):
        raise InputError(f"{CONCURRENCY_VARIABLE} is {text!r}, not from 1 to {MOST_INVOCATIONS}")
    return int(text)
