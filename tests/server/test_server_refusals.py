"""The API key, the limits, and input that makes no sense."""

import json
import socket

import httpx
import pytest

from gencner.server.limits import MAX_TEXTS, Limits

JSON = {"Content-Type": "application/json"}

MALFORMED = [
    (b"", "body"),
    (b'{"texts": ["Ada"', "not valid JSON"),
    (b'{"texts": ["Ada', "character 11: Unterminated string. "),
    (b'{"texts": ["Ada\nleft"]}', "character 15: Invalid control character. "),
    (b'{"text": "Ada"}', "texts: Field required"),
    (b'{"texts": "Ada"}', "texts: Input should be a valid list"),
    (b'{"texts": ["Ada", 7]}', "texts.1"),
    (b'{"texts": [], "treshold": 1}', "treshold"),
    (b'{"texts": [], "threshold": NaN}', "threshold"),
    (b'{"texts": [], "threshold": 1e999}', "threshold"),
    (b'{"texts": [], "threshold": ' + b"9" * 400 + b"}", "threshold"),
    (b'{"texts": [], "threshold": ' + b"9" * 9000 + b"}", "digits"),
    (b'{"texts": [], "mode": "quick"}', "'cascade', 'generate' or 'fast'"),
    (b'{"texts": [], "mode": "\\ud800"}', "mode"),
    (b'{"texts": [], "\\ud800": 1}', "unicode"),
    (b'{"texts": [], "labels": []}', "labels"),
    (b'{"texts": [], "labels": ["drug"]}', "knows: person, location, organization"),
    (b'{"texts": [], "labels": ["\\ud800"]}', "knows: person"),
    (b'{"texts": [], "labels": ["' + b"x" * 100_000 + b'"]}', "knows: person"),
    (b'{"texts": ["caf\xe9"]}', "not UTF-8"),
    (b"[" * 900_000, "nested too deeply"),
    (b'{"texts": ' + b"[" * 500 + b"]" * 500 + b"}", "texts.0"),
    (b"[]" * 400_000, "not valid JSON"),
    (json.dumps({"texts": [0] * 300_000}).encode(), "limit of 1,000 items"),
    (json.dumps(dict.fromkeys(range(80_000), 0)).encode(), "80,000 fields"),
    (b'"' + b'\\"' * 400_000, "not valid JSON"),
    (json.dumps({"texts": [""] * (MAX_TEXTS + 1)}).encode(), "texts: over the limit of 1,000 items"),
]


def test_malformed_bodies_get_422_and_the_cause(server):
    for body, cause in MALFORMED:
        response = server.http.post("/v1/extract", content=body, headers=JSON)
        assert response.status_code == 422, body[:60]
        assert cause in response.json()["error"]
        assert len(response.content) < 3000


def test_the_most_texts_are_accepted(server):
    assert len(server.extract(*[""] * MAX_TEXTS, labels=["person"] * MAX_TEXTS)["results"]) == MAX_TEXTS


def test_a_byte_order_mark_is_skipped(server):
    response = server.http.post("/v1/extract", content='{"texts": ["Ada"]}'.encode("utf-8-sig"), headers=JSON)
    assert response.json()["results"][0]["entities"][0]["text"] == "Ada"


def test_a_large_body_gets_413_with_or_without_a_length(serve):
    server = serve(limits=Limits(max_body_bytes=100))
    fitting = b'{"texts": []}'.ljust(100)
    assert server.http.post("/v1/extract", content=fitting, headers=JSON).status_code == 200
    for content in (fitting + b" ", iter([fitting, b" "])):
        response = server.http.post("/v1/extract", content=content, headers=JSON)
        assert response.status_code == 413 and "100 bytes" in response.json()["error"]


@pytest.mark.parametrize(("length", "status"), [(10**10, b"413"), (10, b"408")])
def test_a_body_that_never_comes_is_not_waited_for(server, monkeypatch, length, status):
    monkeypatch.setattr("gencner.server.gate.UPLOAD_SECONDS", 0.05)
    with socket.create_connection(("127.0.0.1", server.http.base_url.port), timeout=30) as connection:
        connection.sendall(b"POST /v1/extract HTTP/1.1\r\nHost: x\r\nContent-Length: %d\r\n\r\n" % length)
        assert connection.recv(100).split()[1] == status


def test_wrong_types_routes_and_methods_are_explained(server):
    responses = [
        server.http.post("/v1/extract", data={"texts": "Ada"}),
        server.http.get("/v1/extract"),
        server.http.get("/docs"),
        server.http.get("/static/%00"),
        server.http.get("/static/%2e%2e/page.py"),
    ]
    assert [response.status_code for response in responses] == [415, 405, 404, 404, 404]
    assert all(response.json()["error"] for response in responses)


def test_the_key_guards_everything_but_the_health_checks(serve):
    server = serve(api_key="sesame")
    with httpx.Client(base_url=server.url, trust_env=False) as stranger:
        for path in ("/", "/static/page.js", "/openapi.json", "/metrics", "/v1/tasks"):
            assert stranger.get(path).status_code == 401
            assert server.http.get(path).status_code == 200
            assert stranger.get(path, auth=("anyone", "sesame")).status_code == 200
        for header in (b"Bearer sesam", b"Bearer", b"sesame", b"Basic !", b"Basic c2VzYW1l", b"Bearer \xff"):
            assert stranger.post("/v1/extract", headers={b"Authorization": header}).status_code == 401
        assert stranger.get("/health").status_code == stranger.get("/health/live").status_code == 200


def test_a_crash_is_logged_without_the_text_and_the_server_goes_on(server, engine, caplog):
    script, secret = engine.script, "Ada has gout."
    engine.script = lambda text, label: {}[text]
    assert server.post(secret).status_code == 500
    assert "KeyError" in caplog.text and "gout" not in caplog.text
    engine.script = script
    assert server.found(secret) == [("person", "Ada")]
