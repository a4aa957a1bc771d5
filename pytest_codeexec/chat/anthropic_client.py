"""Anthropic's Messages protocol."""

import re
from typing import Any

import anthropic
import msgspec
from msgspec import Struct

from pytest_codeexec.chat.protocol import (
    CONNECT_TIMEOUT_S,
    RETRIES,
    ChatReply,
    ChatRequest,
    Content,
    text_of,
)
from pytest_codeexec.errors import InputError

DEFAULT_MAX_TOKENS = 4096  # The protocol demands a limit.
# With the line break, so that backticks inside a string do not end the code.
CLOSING_FENCE = "\n```"
END_OF_OPENING_LINE = re.compile(r"\A[ \t]*\r?\n")
ENDS_AS_AN_INTRODUCTION = re.compile(r"(?:\A|:|[a-z ][a-z][.!])\Z")


class Response(Struct):
    """The part of a response that we use. The SDK's own models are not validated."""

    content: str | list[Content]
    stop_reason: str


class AnthropicClient:
    """Asks through Anthropic's SDK, with a prefill for as long as the model takes one."""

    def __init__(self, model: str, timeout_s: float) -> None:
        self._model = model
        self._takes_prefill = True
        try:
            self.sdk = anthropic.Anthropic(
                max_retries=RETRIES, timeout=anthropic.Timeout(timeout_s, connect=CONNECT_TIMEOUT_S)
            )
        except anthropic.AnthropicError as error:
            raise InputError(f"set ANTHROPIC_API_KEY, or mend the profile: {error}") from None
        self.credentials = [key for key in (self.sdk.api_key, self.sdk.auth_token) if key]
        if not self.credentials and self.sdk.credentials is None:
            self.sdk.close()
            raise InputError("set ANTHROPIC_API_KEY")

    def ask(self, request: ChatRequest) -> ChatReply:
        """Send a request, and again without its prefill if the model refuses that."""
        if not (request.fence and self._takes_prefill):
            return self._send(request, prefill=False)
        try:
            return self._send(request, prefill=True)
        except anthropic.BadRequestError:
            # Only an answer to the same request without it shows that the prefill was at fault.
            reply = self._send(request, prefill=False)
            self._takes_prefill = False
            return reply

    def _send(self, request: ChatRequest, prefill: bool) -> ChatReply:
        fields: dict[str, Any] = {
            "model": self._model,
            "max_tokens": request.max_tokens or DEFAULT_MAX_TOKENS,
            "messages": [{"role": "user", "content": request.prompt}],
        }
        if request.system:
            fields["system"] = request.system
        if request.temperature is not None:  # The SDK has no argument for it.
            fields["extra_body"] = {"temperature": request.temperature}
        if prefill:  # It may not end in whitespace.
            fields["messages"].append({"role": "assistant", "content": f"```{request.fence}"})
            fields["stop_sequences"] = [CLOSING_FENCE]
        response = self.sdk.messages.with_raw_response.create(**fields)
        message = msgspec.convert(response.http_response.json(), Response)
        text = text_of(message.content)
        if prefill:
            text, fence, _ = text.partition(CLOSING_FENCE)
            if (fence or message.stop_reason == "stop_sequence") and not _is_a_whole_block(text):
                return self._send(request, prefill=False)
            text = END_OF_OPENING_LINE.sub("", text)
        return ChatReply.ended_by(message.stop_reason, text, prefill)


def _is_a_whole_block(text: str) -> bool:
    """Whether the fence that follows this text closes the pre-filled block.

    It may stand in a string instead. Or the server has ignored the prefill, and the model has
    begun a reply of its own, whose first block opens there.
    """
    in_string = text.count('"""') % 2 or text.count("'''") % 2
    introduces = ENDS_AS_AN_INTRODUCTION.search(text.strip()[-3:])
    return bool(END_OF_OPENING_LINE.match(text)) and not in_string and not introduces
