"""One question to a model and its answer, through the vendor's own SDK."""

from pytest_codeexec.chat.protocol import ChatReply, ChatRequest
from pytest_codeexec.chat.session import Chat

__all__ = ["Chat", "ChatReply", "ChatRequest"]
