"""Live updates and faults, with real vLLM behind the HTTP service."""

import shutil
from dataclasses import replace

import httpx
import pytest

from gencner import Extractor
from gencner.generator.engines.interface import Request
from gencner.store.store import Store
from support import toy
from support.serving import adapter_names, eventually, replace_adapter, serving

pytestmark = pytest.mark.vllm

# Only a text that fills one of vLLM's cache blocks could meet an old adapter's cache.
# Each ends in a full stop, as the tiny model's training text does, or else it finds next to nothing.
TEXTS = [
    " and ".join(row["text"][:-1] for row in toy.records(clauses, seed)) + "."
    for clauses in (1, 5, 8, 22)
    for seed in range(4)
]
OPTIONS = {"mode": "generate", "threshold": 0, "nested": True}


@pytest.fixture(autouse=True)
def _quick_polling(monkeypatch):
    monkeypatch.setattr("gencner.server.watcher.POLL_SECONDS", 0.2)


def scores(results):
    found = {
        (number, entity["start"], entity["end"], entity["label"]): entity["score"]
        for number, result in enumerate(results)
        for entity in result["entities"]
    }
    assert found
    return found


def served(server):
    return scores(server.extract(*TEXTS, **OPTIONS)["results"])


def from_a_cold_start(store):
    results = Extractor.load(store, engine="local").pipe(TEXTS, **OPTIONS)
    return scores(result.to_dict() for result in results)


def replace_every_adapter(root, server):
    for task in ("people", "places"):
        store = replace_adapter(root, task, seed=1)
        server.wait_for(version=store.manifest.version)
    return store


def test_in_the_process_new_weights_go_live_and_old_ones_are_freed(store_copy):
    with serving(store_copy, engine="vllm") as server:
        before = served(server)
        store = replace_every_adapter(store_copy, server)
        assert before != pytest.approx(served(server), abs=0.01)
        assert served(server) == pytest.approx(from_a_cold_start(store_copy), abs=0.01)

        runtime = server.server.service.version.pipeline.models
        engine, held = runtime.generator.engine, runtime.generator.engine._llm.llm_engine.list_loras
        eventually(lambda: engine.loaded == adapter_names(store))

        def churn():
            for number in range(100):
                adapter = replace(next(iter(runtime.adapters.values())), name=f"passing-{number}")
                engine.load([adapter])
                with engine.session() as complete:
                    complete([Request(adapter, (40, 41), (7,), stop=9, max_tokens=1)])
                engine.unload([adapter])
            return len(held())

        on_model_thread = server.server.service._models._executor.submit
        assert on_model_thread(churn).result() == 2
        assert served(server) == pytest.approx(from_a_cold_start(store_copy), abs=0.01)
        on_model_thread(engine.close).result()


def test_prune_spares_the_adapters_that_vllm_still_reads(vllm_server, store_copy):
    extractor = Extractor.load(store_copy, engine=vllm_server.url)
    before = scores(result.to_dict() for result in extractor.pipe(TEXTS, **OPTIONS))
    old = Store.open(store_copy).manifest.task("people").adapter
    replace_adapter(store_copy, "people", seed=1).prune()
    assert (store_copy / old.path).is_dir()
    after = scores(result.to_dict() for result in extractor.pipe(TEXTS, **OPTIONS))
    assert after == pytest.approx(before, abs=0.001)
    extractor._pipeline.models.generator.engine.unload(extractor._pipeline.models.adapters.values())
    Store.open(store_copy).prune()
    assert not (store_copy / old.path).exists()


def test_replicas_switch_at_different_times_and_survive_a_crash(vllm_server, store_copy):
    def on_vllm():
        return {m["id"] for m in httpx.get(f"{vllm_server.url}/v1/models").json()["data"] if m["parent"]}

    lagging_store = shutil.copytree(store_copy, store_copy.with_name("lagging"))
    old_names, others = adapter_names(Store.open(store_copy)), on_vllm()
    with serving(store_copy, engine=vllm_server.url) as server:
        before = served(server)
        with serving(lagging_store, engine=vllm_server.url) as lagging:
            store = replace_every_adapter(store_copy, server)
            after = served(server)
            assert before != pytest.approx(after, abs=0.01)
            assert after == pytest.approx(from_a_cold_start(store_copy), abs=0.01)
            assert served(lagging) == pytest.approx(before, abs=0.001)
            shutil.copytree(store_copy, lagging_store, dirs_exist_ok=True)
            eventually(lambda: on_vllm() - (others - old_names) == adapter_names(store))

        vllm_server.stop()
        try:
            refused = server.post(*TEXTS, mode="generate")
            assert refused.status_code == 503 and refused.headers["Retry-After"]
            server.wait_for(status="unavailable")
            assert server.post(*TEXTS, mode="fast").status_code == 200
        finally:
            vllm_server.start()
        server.wait_for(status="ok")
        assert on_vllm() == adapter_names(store)
        assert served(server) == pytest.approx(after, abs=0.001)
