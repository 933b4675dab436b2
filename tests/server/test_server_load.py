"""Many requests at once. A held engine stands in for a slow one, so that no test depends on timing."""

import gc
import json
import socket
import sys
import threading
import time
from dataclasses import dataclass, field
from functools import lru_cache

import pytest

from gencner.errors import EngineError
from gencner.extraction.pipeline import Pipeline
from gencner.server import batching
from gencner.server.batching import Pace
from gencner.server.limits import QUEUED_BODIES, SMALL_REQUEST_CHARS, Limits
from gencner.store.store import Store
from gencner.text.words import split_words
from support.serving import eventually, serving

HUGE = "\n\n".join(f"Ticket {number} from Oslo." for number in range(200))
LARGE = HUGE.ljust(SMALL_REQUEST_CHARS + 1)


@pytest.fixture
def small_batches(monkeypatch):
    """Ten of HUGE's sentences at a time, however fast the models are."""
    monkeypatch.setattr("gencner.server.scheduler.Pace", lambda seconds: Pace(seconds, words=50))
    monkeypatch.setattr(Pace, "observe", lambda *_: None)


def wait_for_queue(server, requests):
    eventually(lambda: len(server.server.service._scheduler._jobs) == requests)


def send_and_stay(server, *texts):
    """The open connection. Closing it abandons the request."""
    body = json.dumps({"texts": texts}).encode()
    head = b"POST /v1/extract HTTP/1.1\r\nHost: x\r\nContent-Type: application/json\r\n"
    connection = socket.create_connection(("127.0.0.1", server.http.base_url.port))
    connection.sendall(head + b"Content-Length: %d\r\n\r\n" % len(body) + body)
    return connection


def test_concurrent_requests_share_a_batch_and_keep_their_own_labels(server, engine, background):
    selections = [["person"]] * 3 + [["location", "organization"]] * 3
    with engine.held():
        first = background(server.found, "Snow closed Cork.")
        assert engine.busy.wait(60)
        others = [background(server.found, "Ravi flew to Oslo.", labels=labels) for labels in selections]
        wait_for_queue(server, 7)
    assert first.result() == [("location", "Cork")]
    assert [other.result() for other in others] == [[("person", "Ravi")]] * 3 + [[("location", "Oslo")]] * 3
    for model, sentences in (("filter", 7), ("generator", 4)):
        assert server.metric("gencner_batch_sentences_sum", model=model) == sentences
        assert server.metric("gencner_batch_sentences_count", model=model) == 2


def test_a_huge_document_does_not_starve_a_small_one(small_batches, server, engine, background):
    with engine.held():
        huge = background(server.found, HUGE)
        assert engine.busy.wait(60)
        small = background(server.found, "Snow closed Cork.")
        wait_for_queue(server, 2)
    assert small.result() == [("location", "Cork")]
    assert huge.result() == [("location", "Oslo")] * 200
    (turn,) = (position for position, text in enumerate(engine.texts) if "Cork" in text)
    assert turn <= 22  # the warm-up, the batch under way, and its own


def test_a_small_request_waits_for_one_large_batch_and_shares_none(small_batches, server, engine, background):
    service = server.server.service
    service._large_texts = service._small_texts  # or the held engine would keep them from being split
    with engine.held():
        large = [background(server.found, LARGE)]
        assert engine.busy.wait(60)
        large += [background(server.found, LARGE) for _ in range(2)]
        small = background(server.found, "Snow closed Cork.")
        wait_for_queue(server, 4)
    assert small.result() == [("location", "Cork")]
    assert [request.result() for request in large] == [[("location", "Oslo")] * 200] * 3
    rounds = [set(map(engine.text_of, requests)) for requests in engine.rounds]
    turn = rounds.index({"Snow closed Cork ."})
    assert 0 < sum("Ticket" in text for text in set().union(*rounds[:turn])) <= 10


@pytest.mark.parametrize(("error", "status"), [(KeyError, 500), (EngineError, 503)])
def test_a_request_that_fails_spares_those_in_its_batch(server, engine, background, error, status):
    script = engine.script

    def fail_on_gout(text, label):
        if "gout" in text:
            raise error
        return script(text, label)

    engine.script = fail_on_gout
    with engine.held():
        background(server.found, "Snow closed Cork.")
        assert engine.busy.wait(60)
        failing = background(server.post, "Oslo has gout.")
        others = [background(server.found, "Ravi flew to Oslo.") for _ in range(2)]
        wait_for_queue(server, 4)
    assert failing.result().status_code == status
    assert [other.result() for other in others] == [[("person", "Ravi"), ("location", "Oslo")]] * 2


@dataclass
class Endless:
    """Work on the text LARGE that lasts until `free` is set, as on a text of any size."""

    free: threading.Event = field(default_factory=threading.Event)
    steps: int = 0
    under_way: int = 0

    def __call__(self):
        self.under_way += 1
        try:
            while not self.free.is_set():
                split_words("Ada left.")
                self.steps += 1
        finally:
            self.under_way -= 1


@pytest.fixture(params=["split", "conclude"])
def endless(request, server, monkeypatch):
    work, step = Endless(), getattr(Pipeline, request.param)

    def endless_if_large(pipeline, text, *arguments):
        if text == LARGE:
            work()
        return step(pipeline, text, *arguments)

    monkeypatch.setattr(Pipeline, request.param, endless_if_large)
    yield work
    work.free.set()


def test_work_on_a_large_text_stands_still_while_the_models_run(background, endless, server, engine):
    large = background(server.found, LARGE)
    eventually(lambda: endless.steps)

    def stands_still():
        steps = endless.steps
        time.sleep(0.5)
        return endless.steps == steps

    with engine.held():
        small = background(server.found, "Snow closed Cork.")
        assert engine.busy.wait(60)
        eventually(stands_still, seconds=10)
    assert small.result() == [("location", "Cork")]
    endless.free.set()
    assert len(large.result()) == 200


def test_large_texts_hold_up_no_other_request_and_stop_with_their_clients(endless, server):
    connections = [send_and_stay(server, LARGE) for _ in range(2)]
    eventually(lambda: endless.under_way == 2)
    assert server.found("Snow closed Cork.") == [("location", "Cork")]
    assert server.found("Snow closed Cork.".ljust(len(LARGE))) == [("location", "Cork")]
    for connection in connections:
        connection.close()
    eventually(lambda: endless.under_way == server.metric("gencner_queue_requests") == 0)


@pytest.mark.parametrize("sent", [b"", b"GET /hea", b"GET /metrics HTTP/1.1\r\nHost: x\r\n\r\n"])
def test_a_stalled_client_is_dropped_and_a_waiting_one_is_not(server, engine, background, monkeypatch, sent):
    monkeypatch.setattr("gencner.server.app.generate_latest", lambda _: bytes(20_000_000))
    connections = server.server.server_state.connections
    with engine.held(), socket.socket() as stalled:
        waiting = background(server.found, "Snow closed Cork.")
        assert engine.busy.wait(60)
        stalled.connect(("127.0.0.1", server.http.base_url.port))
        stalled.sendall(sent)
        eventually(lambda: len(connections) == 2)
        monkeypatch.setattr("gencner.server.process.STALLED_SECONDS", 0)
        eventually(lambda: len(connections) == 1)
    assert waiting.result() == [("location", "Cork")]


def test_a_full_queue_refuses_and_the_health_checks_still_answer(serve, engine, background):
    server = serve(limits=Limits(max_queue=3))
    with engine.held():
        accepted = [background(server.found, "Snow closed Cork.") for _ in range(3)]
        eventually(lambda: server.metric("gencner_queue_requests") == 3)
        assert engine.busy.wait(60)
        refused = server.post("Ada left.")
        assert refused.status_code == 429 and int(refused.headers["Retry-After"]) > 0
        assert [server.http.get(p).status_code for p in ("/health", "/health/live", "/metrics")] == [200] * 3
    assert all(request.result() == [("location", "Cork")] for request in accepted)
    assert server.post("Ada left.").status_code == 200


def test_large_requests_cannot_shut_small_ones_out():
    limits = Limits()
    full = QUEUED_BODIES * limits.max_body_bytes
    assert not limits.has_room(SMALL_REQUEST_CHARS + 1, QUEUED_BODIES, full)
    assert limits.has_room(SMALL_REQUEST_CHARS, QUEUED_BODIES, full)


def test_a_client_that_goes_away_stops_its_work(small_batches, server, engine):
    with engine.held():
        with send_and_stay(server, HUGE):
            assert engine.busy.wait(60)
        eventually(lambda: server.metric("gencner_request_seconds_count", route="/v1/extract", status="499"))
        eventually(lambda: server.metric("gencner_queue_requests") == 0)
    assert server.found("Snow closed Cork.") == [("location", "Cork")]
    assert sum("Ticket" in text for text in engine.texts) <= 11


@pytest.mark.parametrize("words_per_second", [1, 300, 20_000, 10**9])
def test_batches_grow_or_shrink_to_the_time_allowed(words_per_second):
    pace = Pace(seconds=2)
    for _ in range(20):
        pace.observe(pace.words, pace.words / words_per_second)
        pace.observe(5, 1.0)  # a lone short sentence, nearly all of it overhead
    fitting = min(max(2 * words_per_second, batching.MIN_BATCH_WORDS), batching.MAX_BATCH_WORDS)
    assert pace.words == pytest.approx(fitting, rel=0.01)


def test_a_slow_machine_does_not_end_up_with_one_sentence_a_batch():
    pace = Pace(seconds=2)
    for _ in range(20):
        pace.observe(pace.words, 3 + pace.words / 100)
    assert pace.words >= 500


def test_memory_is_flat_on_a_stream_of_new_words(tiny_store, engine, monkeypatch):
    monkeypatch.setattr("gencner.extraction.models.start_engine", lambda *_: engine)
    for module in ("generator.prompts", "spanfilter.pieces"):  # a bounded cache then fills sooner
        monkeypatch.setattr(
            f"gencner.{module}.lru_cache", lambda maxsize: lru_cache(maxsize and maxsize // 16)
        )
    engine = type(engine)(Store.open(tiny_store))
    engine.script = lambda text, label: []
    tickets = (" ".join(map(str, range(first, first + 40))) + " from Ada." for first in range(0, 10**6, 40))

    def blocks_after(requests):
        for _ in range(requests):
            server.extract(*[next(tickets) for _ in range(10)], labels=["location"])
        engine.rounds.clear()
        gc.collect()
        return sys.getallocatedblocks()

    with serving(tiny_store) as server:
        warm = blocks_after(8)  # enough to fill the caches of words
        assert blocks_after(20) - warm < 2000  # of 8,000 new words
