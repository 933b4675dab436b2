"""A vLLM server that goes away. tests/vllm does the same to a real one."""

import gc
import weakref

import pytest

from gencner.extraction.models import LoadedModels
from gencner.store.store import Store
from support.serving import adapter_names, eventually, replace_adapter

REMOTE = "http://127.0.0.1:0"  # never called: the scripted engine answers in its place
FLIGHT = "Ravi flew to Oslo."
BOTH = [("person", "Ravi"), ("location", "Oslo")]


def test_requests_get_503_until_the_engine_is_back(serve, engine, store_copy, background):
    server = serve(engine=REMOTE)
    with engine.held():
        under_way = [background(server.post, FLIGHT) for _ in range(3)]
        assert engine.busy.wait(60)
        engine.down = True
    server.wait_for(status="unavailable")
    for response in [*(request.result() for request in under_way), server.post(FLIGHT)]:
        assert response.status_code == 503 and response.headers["Retry-After"]
        assert "results" not in response.json()
    assert server.http.get("/health").status_code == 503
    assert server.http.get("/health/live").status_code == 200
    assert server.found(FLIGHT, mode="fast") == BOTH
    engine.down = False
    server.wait_for(status="ok")
    assert engine.loaded == adapter_names(Store.open(store_copy))
    assert server.found(FLIGHT) == BOTH


def test_a_version_that_came_during_the_outage_is_served_after_it(serve, engine, store_copy, monkeypatch):
    monkeypatch.setattr("gencner.server.watcher.RETRY_STORE_SECONDS", 10**6)
    server = serve(engine=REMOTE)
    engine.down = True
    store = replace_adapter(store_copy, "places", seed=1)
    eventually(lambda: len(server.health()["problems"]) == 2)
    engine.down = False
    server.wait_for(status="ok", version=3)
    eventually(lambda: engine.loaded == adapter_names(store))


def test_the_server_waits_for_an_engine_that_starts_later(serve, engine):
    engine.down = True
    server = serve(engine=REMOTE, until="starting")
    eventually(lambda: "engine" in server.health()["problems"])
    assert server.post(FLIGHT).status_code == server.http.get("/v1/tasks").status_code == 503
    assert server.http.get("/health/live").status_code == 200
    engine.down = False
    server.wait_for(status="ok")
    assert server.found(FLIGHT) == BOTH


@pytest.fixture
def attempts(monkeypatch):
    """Weak references to what each load has read. As with torch's modules, a cycle keeps it alive."""
    references = []

    def runtime_with_cycle(*arguments):
        models = LoadedModels(*arguments)
        models.cycle = models
        references.append(weakref.ref(models))
        return models

    monkeypatch.setattr("gencner.server.versions.LoadedModels", runtime_with_cycle)
    gc.disable()
    yield references
    gc.enable()


def test_loads_that_fail_do_not_pile_up_in_memory(attempts, serve, engine):
    engine.down = True
    serve(engine=REMOTE, until="starting")
    eventually(lambda: len(attempts) >= 3)
    assert attempts[0]() is None
