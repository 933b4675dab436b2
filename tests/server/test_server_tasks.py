"""Labels by name, and tasks that have no LoRA or no model at all."""

import pytest

import gencner
from gencner.entities import MODES
from gencner.extraction.options import MAX_NAMES
from gencner.extraction.pipeline import Pipeline
from gencner.store.store import Store
from support.serving import eventually, serving

DOSE = "Ada took aspirin in Oslo."


def test_names_are_found_alone_or_beside_the_chosen_labels(with_foundation, server):
    assert server.found(DOSE, find=["drug"]) == [("drug", "aspirin")]
    assert server.found(DOSE, find=["drug: a medicine"], labels=["person"]) == [
        ("person", "Ada"),
        ("drug", "aspirin"),
    ]
    assert server.found(DOSE, find=[]) == [("person", "Ada"), ("location", "Oslo")]


def test_a_clients_names_stay_out_of_the_metrics(with_foundation, server):
    server.extract(DOSE, find=["drug", "person"])
    assert server.metric("gencner_entities_by_name_total") == 1
    assert server.metric("gencner_entities_total", label="person") == 1
    assert "drug" not in server.http.get("/metrics").text


def test_no_request_pays_for_anothers_names(with_foundation, server, engine, background, monkeypatch):
    screen, batches = Pipeline.screen, []

    def recorded(pipeline, windows):
        batches.append([options.find for _, options in windows])
        return screen(pipeline, windows)

    with engine.held():
        background(server.found, "Snow closed Cork.")
        assert engine.busy.wait(60)
        monkeypatch.setattr(Pipeline, "screen", recorded)
        requests = [background(server.found, DOSE, find=names) for names in (["drug"], [], ["drug"])]
        eventually(lambda: len(server.server.service._scheduler._jobs) == 4)
    assert [len(request.result()) for request in requests] == [1, 2, 1]
    assert sorted(batches) == [[()], [("drug",), ("drug",)]]


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        (["drug"], "cannot find a label by its name"),
        ([" "], "is empty"),
        (["side\neffect"], "one line"),
        ("drug", "list"),
        ([f"type {number}" for number in range(MAX_NAMES + 1)], f"limit of {MAX_NAMES}"),
    ],
)
def test_names_that_cannot_be_used_are_refused(server, names, cause):
    response = server.post(DOSE, find=names)
    assert response.status_code == 422 and cause in response.json()["error"]


@pytest.mark.parametrize("engine_name", ["local", "http://127.0.0.1:0"])
def test_a_store_with_no_lora_is_served_in_every_mode(store_copy, engine_name, monkeypatch):
    monkeypatch.setattr(
        "gencner.extraction.models.start_engine", lambda *_: pytest.fail("no engine is needed")
    )
    store = Store.open(store_copy)
    tasks = tuple(task.model_copy(update={"adapter": None}) for task in store.manifest.tasks)
    store.commit(store.manifest.model_copy(update={"tasks": tasks}))
    with serving(store_copy, mode="generate", engine=engine_name) as server:
        for mode in MODES:
            assert server.found("Ravi flew to Oslo.", mode=mode) == [("person", "Ravi"), ("location", "Oslo")]


def test_a_store_of_patterns_is_served_and_a_stalled_pattern_is_named(tmp_path, monkeypatch):
    gencner.learn("codes", adapters=tmp_path / "store", patterns=[r"ticket=INC-\d+", "run=(a|aa)+$"])
    with serving(tmp_path / "store") as server:
        for mode in MODES:
            assert server.found("See INC-42.", mode=mode) == [("ticket", "INC-42")]
        monkeypatch.setattr("gencner.extraction.rules.PATTERN_SECONDS", 0.2)
        refused = server.post("a" * 80 + "!")
        assert refused.status_code == 422 and "run=(a|aa)+$ was stopped" in refused.json()["error"]
        assert server.found("See INC-42.") == [("ticket", "INC-42")]
