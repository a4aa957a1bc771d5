import json
import logging
import socket
import sys
import traceback
from contextlib import ExitStack, closing

import pytest
from model_server import KEY, Fails, Says, Sends

from pytest_codeexec.chat import Chat, ChatReply, ChatRequest
from pytest_codeexec.chat.outage import FAILURES_IN_A_ROW
from pytest_codeexec.chat.protocol import RETRIES
from pytest_codeexec.errors import HarnessFault, InputError

HELLO = ChatRequest("hello")
FENCED = ChatRequest("hello", fence="python")


@pytest.fixture
def connect(server):
    with ExitStack() as stack:
        yield lambda spec: stack.enter_context(closing(Chat(spec, timeout_s=30)))


@pytest.fixture
def chat(connect, spec):
    return connect(spec)


def test_settings_reach_the_server(chat, server):
    server.script("hi")
    assert chat.ask(ChatRequest("hello", "be brief", max_tokens=7, temperature=0)) == ChatReply(
        "hi"
    )
    [sent] = server.requests
    assert (sent["model"], sent["max_tokens"], sent["temperature"]) == ("small", 7, 0)
    assert sent["messages"][-1] == {"role": "user", "content": "hello"}
    assert sent.get("system", sent["messages"][0]["content"]) == "be brief"


def test_a_model_name_may_hold_colons(connect, server):
    server.script("hi")
    connect("openai:qwen:7b").ask(HELLO)
    assert server.requests[0]["model"] == "qwen:7b"


def test_429_and_500_are_retried(chat, server):
    server.script(Fails(429), Fails(500), "hi")
    assert chat.ask(HELLO).text == "hi"


@pytest.mark.parametrize("status", [429, 500])
def test_a_lasting_error_is_a_fault(chat, server, status):
    server.script(Fails(status, "busy"))
    with pytest.raises(HarnessFault, match=f"HTTP {status}.*busy"):
        chat.ask(HELLO)
    assert len(server.requests) == 1 + RETRIES


@pytest.mark.slow
def test_a_server_that_never_answers_is_a_fault(spec, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        variable = f"{spec.partition(':')[0].upper()}_BASE_URL"
        monkeypatch.setenv(variable, f"http://127.0.0.1:{silent.getsockname()[1]}")
        with closing(Chat(spec, 0.05)) as chat, pytest.raises(HarnessFault, match="timed out") as e:
            chat.ask(HELLO)
    assert "ReadTimeout(" not in str(e.value)


def test_a_cut_off_reply_says_so(chat, server):
    server.script(Says("def f(", "length"))
    assert chat.ask(HELLO) == ChatReply("def f(", cut_off=True)


@pytest.mark.parametrize(
    "answer",
    [
        Says("def f(", "abort"),
        Says("def f(", "out_of_budget"),
        Sends(b"<html>Sign in</html>"),
        Sends(b'{"choices": []}'),
        Sends(b"null"),
        Sends(b"\xff\xfe\x00"),
    ],
)
def test_a_response_without_an_answer_is_a_fault(chat, server, answer):
    server.script(answer)
    with pytest.raises(HarnessFault, match=r"no answer|not in the protocol"):
        chat.ask(HELLO)


def completion(**message):
    return Sends(json.dumps({"choices": [{"message": message, "finish_reason": "stop"}]}).encode())


def test_content_may_be_a_list_of_parts(connect, server):
    thought = {"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}]}
    texts = [{"type": "text", "text": text} for text in ("x = ", "1")]
    server.script(completion(content=[thought, *texts]))
    assert connect("openai:small").ask(HELLO) == ChatReply("x = 1")


@pytest.mark.parametrize(
    "answer",
    [
        Says("No.", "content_filter"),
        completion(refusal="No."),
        completion(content=[{"type": "refusal", "refusal": "No."}]),
    ],
)
def test_a_refusal_is_a_reply_with_no_text(connect, server, answer):
    server.script(answer)
    assert connect("openai:small").ask(HELLO) == ChatReply("", refusal="No.")


@pytest.mark.parametrize("opening", ["Here it is:\n\n", "Sure\n", "\n\nThis sets x.\n", "\n", ""])
def test_a_prefill_that_is_taken_and_not_continued_loses_nothing(connect, server, opening):
    whole = f"{opening}```python\nx = 1\n```\nDone."
    server.script(whole)
    assert connect("anthropic:proxy").ask(FENCED) == ChatReply(whole)


def test_half_a_surrogate_pair_is_replaced(chat, server):
    server.script("a\ud83db")
    assert chat.ask(HELLO).text == "a?b"


def test_a_prefilled_reply_is_the_inside_of_the_block(connect, server):
    server.script('\n    x = "```"\n```\nThis sets x.')
    assert connect("anthropic:old").ask(FENCED) == ChatReply('    x = "```"', prefilled=True)
    assert server.requests[0]["messages"][-1] == {"role": "assistant", "content": "```python"}


def test_a_refused_prefill_is_dropped_with_its_stop_sequence_for_good(connect, server):
    server.takes_prefill = False
    server.script("```python\nx = 1\n```")
    chat = connect("anthropic:new")
    assert [chat.ask(FENCED), chat.ask(FENCED)] == [ChatReply("```python\nx = 1\n```")] * 2
    assert ["stop_sequences" in sent for sent in server.requests] == [True, False, False]


def test_another_bad_request_leaves_the_prefill_on(connect, server):
    server.script(Fails(400, "too long"), Fails(400, "too long"), "\nx = 1")
    chat = connect("anthropic:old")
    with pytest.raises(HarnessFault, match="too long"):
        chat.ask(FENCED)
    assert chat.ask(FENCED).prefilled


def test_openai_gets_neither_prefill_nor_stop(connect, server):
    server.script("x = 1")
    connect("openai:small").ask(FENCED)
    assert server.requests == [
        {"model": "small", "messages": [{"role": "user", "content": "hello"}]}
    ]


def test_a_reasoning_model_gets_the_limit_under_its_new_name(connect, server):
    server.script(Fails(400, "Unsupported parameter. Use 'max_completion_tokens' instead."), "hi")
    chat = connect("openai:reasoner")
    for _ in range(2):
        chat.ask(ChatRequest("hello", max_tokens=9))
    assert [sent.get("max_completion_tokens") for sent in server.requests] == [None, 9, 9]


@pytest.mark.parametrize("echo", [KEY, f"Bearer {KEY}.", f"{KEY[:20]}...", "x" * 380 + KEY])
def test_an_echoed_key_reaches_no_fault_or_log(chat, server, caplog, echo):
    caplog.set_level(logging.DEBUG)
    server.script(Fails(401, f"bad key: {echo}"))
    with pytest.raises(HarnessFault, match="bad key") as caught:
        chat.ask(HELLO)
    assert KEY[:8] not in "".join(traceback.format_exception(caught.value)) + caplog.text


def test_an_echoed_key_reaches_no_reply(chat, server):
    server.script(f"key = {KEY!r}")
    assert chat.ask(HELLO).text == "key = '[hidden]'"


@pytest.mark.parametrize("key", ["x", "EMPTY", "anything", "12345678"])
def test_a_placeholder_key_does_not_change_code(connect, server, monkeypatch, key):
    monkeypatch.setenv("OPENAI_API_KEY", key)
    server.script(f"y = {key}")
    assert connect("openai:small").ask(HELLO).text == f"y = {key}"


def test_a_password_in_the_base_url_is_hidden(connect, server, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", f"http://me:hunter2@127.0.0.1:{server.server_port}/v1")
    server.script(Fails(401, "hunter2 is wrong"))
    with pytest.raises(HarnessFault, match="is wrong") as caught:
        connect("openai:small").ask(HELLO)
    assert "hunter2" not in str(caught.value)


def test_a_fault_is_one_printable_line(chat, server):
    server.script(Fails(400, "a\n::error::\x1b[2Jb"))
    with pytest.raises(HarnessFault) as caught:
        chat.ask(HELLO)
    assert str(caught.value).isprintable()


@pytest.mark.parametrize(("status", "asked"), [(401, FAILURES_IN_A_ROW), (400, 12)])
def test_only_an_outage_stops_the_requests(chat, server, status, asked):
    server.script(Fails(status))
    for _ in range(12):
        with pytest.raises(HarnessFault, match=f"HTTP {status}"):
            chat.ask(HELLO)
    assert len(server.requests) == asked


@pytest.mark.parametrize("bad", ["gpt", "openai:", "other:model", ""])
def test_a_bad_spec(bad):
    with pytest.raises(InputError, match="openai:MODEL or anthropic:MODEL"):
        Chat(bad, 1)


@pytest.mark.parametrize(
    ("name", "value", "complaint"),
    [
        ("API_KEY", "", "set .*_API_KEY"),
        ("API_KEY", f"{KEY}\r", "line break"),
        ("BASE_URL", "127.0.0.1:8000", "_BASE_URL must be"),
        ("BASE_URL", "http://127.0.0.1:PORT", "_BASE_URL must be"),
    ],
)
def test_a_bad_environment(spec, monkeypatch, tmp_path, name, value, complaint):
    monkeypatch.setenv("ANTHROPIC_CONFIG_DIR", str(tmp_path))
    monkeypatch.delenv("ANTHROPIC_AUTH_TOKEN", raising=False)
    monkeypatch.setenv(f"{spec.partition(':')[0].upper()}_{name}", value)
    with pytest.raises(InputError, match=complaint):
        Chat(spec, 1)


@pytest.mark.parametrize("provider", ["openai", "anthropic"])
def test_a_missing_extra(monkeypatch, provider):
    monkeypatch.delitem(sys.modules, f"pytest_codeexec.chat.{provider}_client", raising=False)
    monkeypatch.setitem(sys.modules, provider, None)
    with pytest.raises(InputError, match=rf"\[{provider}\] extra"):
        Chat(f"{provider}:small", 1)
