"""Finds the replies in a value: text, chat messages, or a response of a model's API."""

from typing import Any

from msgspec import Struct

from pytest_codeexec.errors import InputError
from pytest_codeexec.formats import fields
from pytest_codeexec.formats.fields import Row

REASON_KEYS = ("finish_reason", "stop_reason")

_TOKEN_LIMITS = ("length", "max_tokens", "max_output_tokens", "model_context_window_exceeded")
_SERVER_FAILURES = ("abort", "error")
_MODEL_ROLES = ("assistant", "model", "ai")
_OTHER_ROLES = ("user", "human", "system", "developer", "tool")
_INNER_KEYS = ("choices", "output", "message", "content", "text", "generated_text")


class Reply(Struct, gc=False):
    """A model's text, with what its file says of it. The fields are those of `Sample`."""

    text: str
    cut_off: bool = False
    model_score: float | None = None
    model: str = ""
    fault: str = ""


def replies_in(value: Any, name: str) -> list[Reply]:
    """Return the replies in a value. A null has no code; a conversation gives its last answer."""
    if value is None or isinstance(value, str):
        return [Reply(value or "")]
    if isinstance(value, dict):
        return _in_object(value, name)
    if not isinstance(value, list):
        raise InputError(f"`{name}` must be text, not {fields.describe(value)}")
    if value and all(isinstance(item, dict) for item in value):
        if any(_role(item) in _OTHER_ROLES for item in value):
            answers = [item for item in value if _role(item) in _MODEL_ROLES]
            if not answers:
                raise InputError(f"`{name}` has no message of the assistant, so it holds no reply")
            return _in_object(answers[-1], name)
        if "type" in value[0] and "model" not in value[0]:  # Parts, and not whole responses.
            return [Reply(content_text(value))]
    return [reply for item in value for reply in replies_in(item, name)]


def content_text(content: Any) -> str:
    """Return the text of a message's content. Of a list of parts, reasoning is left out."""
    if isinstance(content, str | None):
        return content or ""
    texts = []
    for part in fields.checked(content, list[dict[str, Any]], "content"):
        if part.get("type") == "message":  # OpenAI's Responses API
            texts.append(content_text(part.get("content")))
        elif part.get("type") in (None, "text", "output_text") and not part.get("thought"):
            texts.append(fields.text(part, "text"))
    return "".join(texts)


def annotate(found: list[Reply], holder: Row) -> None:
    """Note on replies what an object around them says: their model, and why each one ended."""
    key = fields.first_key(holder, REASON_KEYS) or "incomplete_details.reason"
    reasons = one_each(fields.at(holder, key), key, len(found))
    for reply, reason in zip(found, reasons, strict=True):
        if isinstance(holder.get("model"), str):
            reply.model = holder["model"] or reply.model
        if str(reason).lower() in _TOKEN_LIMITS:
            reply.cut_off = True
        elif reason in _SERVER_FAILURES:
            reply.fault = reply.fault or _failed(reason, None).fault


def one_each(value: Any, name: str, count: int) -> list[Any]:
    """Return a value for each of so many replies, from a list of them or from one for all."""
    values = fields.decoded(value)
    if not isinstance(values, list):
        return [values] * count
    if len(values) != count:
        raise InputError(f"`{name}` has {len(values)} items for {count} samples")
    return values


def batch_replies(row: Row) -> list[Reply] | None:
    """Return the replies in a row of a vendor's batch results, or None if it is no such row."""
    result, response = fields.decoded(row.get("result")), fields.decoded(row.get("response"))
    if isinstance(result, dict) and "type" in result:
        if result["type"] == "succeeded":
            return replies_in(fields.required(result, "message", dict), "result.message")
        return [_failed(result["type"], result.get("error"))]
    if isinstance(response, dict) and "status_code" in response:
        if response["status_code"] == 200 and not row.get("error"):
            return replies_in(fields.required(response, "body", dict), "response.body")
        error = row.get("error") or fields.at(response, "body.error")
        return [_failed(f"status {response['status_code']}", error)]
    if response is None and row.get("error"):
        return [_failed("error", fields.decoded(row["error"]))]
    return None


def _role(message: Row) -> object:
    """Return who speaks in a message. LangChain calls that its `type`."""
    return message.get("role") or message.get("type")


def _in_object(value: Row, name: str) -> list[Reply]:
    if value.get("error"):
        return [_failed("error", value["error"])]
    if value.get("choices") == []:
        return [_failed("no choices", None)]
    if _role(value) in _MODEL_ROLES:
        found = [Reply(content_text(value.get("content") or value.get("parts")))]
    elif value.keys().isdisjoint(_INNER_KEYS):
        raise InputError(
            f"`{name}` must be text, not an object with {fields.some_keys(value)}. "
            f"Name the text in it with --codeexec-field text={name}.KEY"
        )
    else:
        key = fields.first_key(value, _INNER_KEYS)
        found = replies_in(key and value[key], name) or [Reply("")]
    annotate(found, value)
    return found


def _failed(how: object, error: Any) -> Reply:
    while isinstance(error, dict):
        error = error.get("error") or error.get("message") or error.get("code")
    cause = f": {error}" if error else ""
    return Reply("", fault=f"the request failed ({how}){cause}")
