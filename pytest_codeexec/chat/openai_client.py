"""OpenAI's Chat Completions protocol, which most local servers speak too."""

import os
import re
from typing import Annotated, Any

import msgspec
import openai
from msgspec import Meta, Struct

from pytest_codeexec.chat.protocol import (
    CONNECT_TIMEOUT_S,
    RETRIES,
    ChatReply,
    ChatRequest,
    Content,
    text_of,
)
from pytest_codeexec.errors import InputError

USE_NEW_NAME = re.compile(r"use .?max_completion_tokens", re.IGNORECASE)


class Message(Struct):
    """What the model said in one choice."""

    content: str | list[Content] | None = None
    refusal: str | None = None


class Choice(Struct):
    """One reply in a response."""

    message: Message
    finish_reason: str | None = None


class Completion(Struct):
    """The part of a response that we use. The SDK's own models are not validated."""

    choices: Annotated[list[Choice], Meta(min_length=1)]


class OpenAIClient:
    """Asks through OpenAI's SDK."""

    def __init__(self, model: str, timeout_s: float) -> None:
        if not os.environ.get("OPENAI_API_KEY"):
            raise InputError("set OPENAI_API_KEY; any value will do for a server that checks none")
        self._model = model
        self._limit_name = "max_tokens"
        self.sdk = openai.OpenAI(
            max_retries=RETRIES, timeout=openai.Timeout(timeout_s, connect=CONNECT_TIMEOUT_S)
        )
        self.credentials = [self.sdk.api_key]

    def ask(self, request: ChatRequest) -> ChatReply:
        """Send a request, and read the first choice."""
        choice = self._complete(request).choices[0]
        content = choice.message.content
        parts = content if isinstance(content, list) else []
        refusal = choice.message.refusal or "".join(part.refusal for part in parts)
        if refusal:
            return ChatReply("", refusal=refusal)
        return ChatReply.ended_by(choice.finish_reason, text_of(content))

    def _complete(self, request: ChatRequest) -> Completion:
        # There is no prefill, so no stop sequence either: it would end a reply at its first fence.
        turns = {"system": request.system, "user": request.prompt}
        limit_name = self._limit_name
        fields: dict[str, Any] = {
            "model": self._model,
            "messages": [{"role": role, "content": text} for role, text in turns.items() if text],
            "temperature": request.temperature,
            limit_name: request.max_tokens,
        }
        try:
            response = self.sdk.chat.completions.with_raw_response.create(
                **{name: value for name, value in fields.items() if value is not None}
            )
        except openai.BadRequestError as error:
            # Reasoning models refuse the old name, and some servers ignore the new one.
            if limit_name != "max_tokens" or not USE_NEW_NAME.search(str(error)):
                raise
            self._limit_name = "max_completion_tokens"
            return self._complete(request)
        return msgspec.convert(response.http_response.json(), Completion)
