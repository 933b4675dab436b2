import socket
import time

import pytest

from gencner.errors import EngineError, InputError
from gencner.llm.cache import ReplyCache
from gencner.llm.endpoint import Endpoint
from support.chat_server import completion

OPENING = [{"role": "system", "content": "person"}]


def ask(url, *questions, model="big", **options):
    return list(Endpoint(url, model, **options)(OPENING, questions or ["Ines came."]))


@pytest.fixture
def waits(monkeypatch):
    seconds = []
    monkeypatch.setattr(time, "sleep", seconds.append)
    return seconds


def test_replies_come_in_the_questions_order_with_their_tokens(server):
    server.answer = lambda request: completion(request["messages"][-1]["content"])
    questions = [str(number) for number in range(20)]
    replies = ask(f" {server.url}/chat/completions/", *questions)
    assert [reply[:3] for reply in replies] == [(question, 50, 7) for question in questions]
    assert all(reply.seconds > 0 for reply in replies)
    assert server.requests[0].keys() == {"model", "messages", "temperature"}


def test_only_gencners_own_key_is_sent_and_no_message_shows_it(server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "for-another-server")
    ask(server.url)
    monkeypatch.setenv("GENCNER_LLM_API_KEY", "made-up\r\n")
    server.replies.append((401, {"error": "made-up is not a key"}))
    with pytest.raises(EngineError, match=r"answered 401.*\[key\] is not a key.*GENCNER_LLM_API_KEY"):
        ask(server.url)
    assert server.keys == {"Bearer none", "Bearer made-up"}
    monkeypatch.setenv("GENCNER_LLM_API_KEY", "“made-up”")
    with pytest.raises(InputError, match="Copy the key again"):
        ask(server.url)


@pytest.mark.parametrize("name", ["Authorization", "authorization"])
def test_headers_that_are_set_up_for_openai_are_not_sent(server, monkeypatch, name):
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", f"X-Gateway-Key: private\n{name}: Bearer private\n")
    for variable in ("OPENAI_ORG_ID", "OPENAI_PROJECT_ID", "OPENAI_ADMIN_KEY"):
        monkeypatch.setenv(variable, "private")
    monkeypatch.setenv("GENCNER_LLM_API_KEY", "made-up")
    ask(server.url)
    assert server.keys == {"Bearer made-up"}
    assert not [value for value in server.header_values if "private" in value]


@pytest.mark.parametrize(
    ("refused", "kept"),
    [
        (["max_tokens", "temperature"], {"max_completion_tokens": 9}),
        (["max_completion_tokens"], {"temperature": 0, "max_tokens": 9}),
    ],
)
def test_an_option_that_the_model_refuses_is_left_out_from_then_on(server, refused, kept):
    def answer(request):
        names = [name for name in refused if name in request]
        return (400, {"error": {"message": f"Unsupported: {names[0]}"}}) if names else completion("[]")

    server.answer = answer
    assert [reply.text for reply in ask(server.url, "a", "b", max_tokens=9, parallel=1)] == ["[]", "[]"]
    assert len(server.requests) == 3
    assert {k: v for k, v in server.requests[-1].items() if k not in ("model", "messages")} == kept


def test_a_busy_server_is_asked_again_when_it_says(server, waits):
    server.replies += [(429, {}, {"Retry-After": "17"}), (503, {})]
    assert "Ines" in ask(server.url)[0].text
    assert (len(waits), waits[0]) == (2, pytest.approx(17, abs=1))


def test_a_server_that_stays_busy_for_a_minute_is_given_up_for_all_texts(server, waits):
    server.answer = lambda request: (429, {})
    with pytest.raises(EngineError, match=r"answered 429.*quota"):
        ask(server.url, "a", "b", "c", parallel=1)
    assert sum(waits) > 55
    assert set(server.questions) == {"a"}


def test_an_address_where_nothing_listens_fails_without_a_wait(waits):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(EngineError, match="that the server is running"):
            ask(f"http://127.0.0.1:{closed.getsockname()[1]}/v1")
    assert not waits


def test_a_url_without_its_path_names_the_remedy(server):
    with pytest.raises(EngineError, match=r"answered 404.*usually ends in /v1"):
        ask(server.root)


@pytest.mark.parametrize(
    "form",
    [
        *("127.0.0.1:{}", "http://127.0.0.1:{}x", "", "http://127.0.0.1:{}/v1?key=pw"),
        *(f"{start}pw@127.0.0.1:{{}}/v1" for start in ("http://me:", "http://:", "http:/me:", "me:")),
    ],
)
def test_what_is_no_plain_url_is_refused(server, form):
    with pytest.raises(InputError, match="URL") as refusal:
        Endpoint(form.format(server.server_port), "big")
    assert "pw" not in str(refusal.value)


@pytest.mark.parametrize(
    ("reply", "fault"),
    [
        (completion("[]", "length"), "cut off"),
        (completion(None, "content_filter"), "content filter"),
        ((200, {"choices": [{"message": {"refusal": "No."}}]}), "declined"),
        ((400, {"error": {"message": "This model's maximum context length is 8 tokens"}}), "context length"),
    ],
)
def test_an_unfinished_answer_is_a_fault_of_its_text_alone(server, reply, fault):
    server.replies.append(reply)
    first, second = ask(server.url, "a", "b", parallel=1)
    assert fault in first.fault
    assert second.fault is None


@pytest.mark.parametrize("usage", [None, {"completion_tokens": None}])
def test_an_answer_in_parts_is_read_and_uncounted_tokens_are_not_zero(server, usage):
    parts = [{"type": "thinking"}, {"type": "text", "text": "["}, {"text": "]"}]
    server.replies.append(completion(parts, usage=usage))
    assert ask(server.url)[0][:3] == ("[]", None, None)


@pytest.mark.parametrize(("total", "output"), [(457, 407), (57, 7), (0, 7)])
def test_reasoning_that_only_the_total_counts_is_output(server, total, output):
    usage = {"prompt_tokens": 50, "completion_tokens": 7, "total_tokens": total}
    server.replies.append(completion("[]", usage=usage))
    assert ask(server.url)[0][:3] == ("[]", 50, output)


@pytest.mark.parametrize("body", ["<html>", {"choices": []}, {"choices": [{"message": {"content": 3}}]}])
def test_an_answer_of_another_shape_is_named(server, body):
    server.replies.append((200, body))
    with pytest.raises(EngineError, match="not a chat completion"):
        ask(server.url)


def test_the_cache_serves_the_same_request_alone(server):
    cache = ReplyCache(reuse=lambda reply: True)
    first = ask(server.url, "Ines", "Ines", "Ada", cache=cache)
    assert ask(server.url, "Ada", cache=cache) == [first[2]._replace(cached=True)]
    assert len(server.requests) == 2
    ask(server.url, "Ada", cache=cache, model="bigger")
    ask(server.url, "Ada", cache=cache, max_tokens=5)
    assert len(server.requests) == 4


def test_a_damaged_cache_names_the_remedy(server, tmp_path):
    (tmp_path / "cache/llm").mkdir(parents=True)
    (tmp_path / "cache/llm/replies.sqlite").write_text("not a database " * 20)
    with pytest.raises(InputError, match="delete that folder"):
        ReplyCache(reuse=lambda reply: True)
