"""What every vendor's client is asked, and what it gives back."""

from typing import Any, Protocol

from msgspec import Struct

RETRIES = 3
CONNECT_TIMEOUT_S = 5.0
# The reasons of both vendors, and those of TGI and Mistral. Any other is no answer.
FINISHED = {"stop", "end_turn", "stop_sequence", "eos", "eos_token"}
CUT_OFF = {"length", "max_tokens", "model_length", "model_context_window_exceeded"}
REFUSED = {"content_filter", "refusal"}


class ChatRequest(Struct, frozen=True):
    """One question to a model."""

    prompt: str
    system: str = ""
    fence: str = ""
    """The language of a code block to open for the model, where it allows that."""
    max_tokens: int | None = None
    temperature: float | None = None


class ChatReply(Struct, frozen=True):
    """What a model said, and how its turn ended."""

    text: str
    """After a pre-filled fence, only what stands inside the block."""
    cut_off: bool = False
    prefilled: bool = False
    refusal: str = ""
    """What the model or its filter said in place of an answer. Then `text` is empty."""

    @classmethod
    def ended_by(cls, reason: str | None, text: str, prefilled: bool = False) -> "ChatReply":
        """The reply that ended for this reason. Raises Unfinished if it may be incomplete."""
        if reason in REFUSED:
            return cls("", refusal=text or reason)
        if reason not in FINISHED | CUT_OFF:
            raise Unfinished(f"no answer: the reply ended for the unknown reason {reason!r}")
        return cls(text, reason in CUT_OFF, prefilled)


class Content(Struct):
    """A part of a reply's content, in either protocol."""

    type: str
    text: str = ""
    refusal: str = ""


def text_of(content: str | list[Content] | None) -> str:
    """The words of a reply, without its reasoning or tool calls."""
    if isinstance(content, list):
        return "".join(part.text for part in content if part.type == "text")
    return content or ""


class Unfinished(Exception):
    """A reply ended for a reason that does not show it to be an answer."""


class Client(Protocol):
    """Speaks one vendor's protocol through its SDK. Safe to use from several threads."""

    sdk: Any
    credentials: list[str]

    def ask(self, request: ChatRequest) -> ChatReply:
        """Send a request. Raises the SDK's errors, or ValueError for a malformed response."""
