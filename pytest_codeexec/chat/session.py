"""A model named by PROVIDER:MODEL, with what is the same for every vendor."""

import os
import time
from urllib.parse import urlsplit

from msgspec.structs import replace

from pytest_codeexec.chat.outage import OutageWatch
from pytest_codeexec.chat.protocol import ChatReply, ChatRequest, Client, Unfinished
from pytest_codeexec.chat.secrets import Secrets
from pytest_codeexec.chat.text import valid_unicode
from pytest_codeexec.errors import HarnessFault, InputError

PROVIDERS = ("openai", "anthropic")
FAULTS_OF_ONE_REQUEST = (400, 413, 422)  # After any other, the next request would fail too.
MAX_MESSAGE = 400


class Chat:
    """Asks one model, from any thread. Neither its replies nor its faults hold a key."""

    def __init__(self, spec: str, timeout_s: float) -> None:
        self.spec = spec
        self._client = _connect(spec, timeout_s)
        if not all(_fits_a_header(key) for key in self._client.credentials):
            self.close()
            raise InputError(f"the key for {spec} holds a line break, stray space or odd character")
        sdk = self._client.sdk
        self._secrets = Secrets(self._client.credentials, sdk.default_headers, str(sdk.base_url))
        self._outage = OutageWatch()
        self.base_url = self._secrets.public_url

    def ask(self, request: ChatRequest) -> ChatReply:
        """Wait for a reply, through the SDK's retries. Raises HarnessFault if there is none."""
        cause = self._outage.cause()
        if cause:
            raise self.fault(f"not asked, since earlier requests failed: {cause}")
        started = time.monotonic()
        try:
            reply = self._client.ask(request)
        except Unfinished as error:
            cause = str(error)
        except Exception as error:  # noqa: BLE001 - whatever an SDK lets out may hold a key.
            cause = _described(error)
            if getattr(error, "status_code", None) not in FAULTS_OF_ONE_REQUEST:
                self._outage.failed(cause, time.monotonic() - started)
        else:
            self._outage.answered()
            return replace(reply, text=self._clean(reply.text), refusal=self._clean(reply.refusal))
        raise self.fault(cause)

    def ask_in_full(self, request: ChatRequest, if_cut_off: str) -> str:
        """The text of a whole answer. A refusal or a cut-off reply is a HarnessFault too."""
        reply = self.ask(request)
        if reply.refusal:
            raise self.fault(f"refused: {reply.refusal}")
        if reply.cut_off:
            raise self.fault(f"the reply was cut off: {if_cut_off}")
        return reply.text

    def fault(self, message: str) -> HarnessFault:
        """Make a fault of one printable line, which names the model and holds no key."""
        # Cut generously first, so that the last cut cannot leave the start of a key behind.
        printable = "".join(c if c.isprintable() else " " for c in message[: 10 * MAX_MESSAGE])
        line = " ".join(self._secrets.out_of_message(printable).split())
        return HarnessFault(f"{self.spec} at {self.base_url}: {line[:MAX_MESSAGE]}")

    def close(self) -> None:
        """Close the connections."""
        self._client.sdk.close()

    def _clean(self, text: str) -> str:
        return self._secrets.out_of_reply(valid_unicode(text))


def _described(error: Exception) -> str:
    if isinstance(error, ValueError | RecursionError):
        return f"the response is not in the protocol: {error}"
    status = getattr(error, "status_code", None)
    if status:
        message = str(error).removeprefix(f"Error code: {status}").removeprefix(" - ")
        return f"HTTP {status} {message}"
    cause = str(error.__cause__ or "")  # OpenAI's own message is "Connection error."
    return f"{str(error) or repr(error)} {'' if cause in str(error) else cause}"


def _connect(spec: str, timeout_s: float) -> Client:
    provider, _, model = spec.partition(":")
    if provider not in PROVIDERS or not model.strip():
        raise InputError(f"{spec!r} does not name a model: use openai:MODEL or anthropic:MODEL")
    _check_base_url(f"{provider.upper()}_BASE_URL")
    try:
        if provider == "openai":
            from pytest_codeexec.chat.openai_client import OpenAIClient

            return OpenAIClient(model, timeout_s)
        from pytest_codeexec.chat.anthropic_client import AnthropicClient

        return AnthropicClient(model, timeout_s)
    except ModuleNotFoundError as error:
        raise InputError(
            f"{spec} needs the module {error.name}: install pytest-codeexec's [{provider}] extra"
        ) from None


def _check_base_url(variable: str) -> None:
    if variable not in os.environ:
        return
    try:
        url = urlsplit(os.environ[variable])
        usable = url.scheme in ("http", "https") and bool(url.hostname) and url.port != 0
    except ValueError:
        usable = False
    if not usable or not os.environ[variable].isprintable():
        raise InputError(f"{variable} must be unset or a URL such as http://127.0.0.1:8000")


def _fits_a_header(key: str) -> bool:
    return key.isascii() and key.isprintable() and key == key.strip()
