"""What each route answers."""

import json

import pytest
from huggingface_hub import InferenceClient
from prometheus_client.parser import text_string_to_metric_families

from gencner import Extractor
from gencner.entities import MODES
from gencner.store.store import Store
from support import toy
from support.serving import serving

FLIGHT = "Ravi flew to Oslo."


def test_http_gives_what_the_python_api_gives(tiny_store):
    texts = [row["text"] for row in toy.records(20, seed=3)] + ["", "  ", "Ada left. " * 40]
    extractor = Extractor.load(tiny_store)
    with serving(tiny_store) as server:
        for mode in MODES:
            served = server.extract(*texts, mode=mode, threshold=0.3, nested=True)["results"]
            direct = [r.to_dict() for r in extractor.pipe(texts, mode=mode, threshold=0.3, nested=True)]
            for record in direct:
                for entity in record["entities"]:
                    entity["score"] = pytest.approx(entity["score"], abs=1e-3)
            assert served == direct
            assert any(record["entities"] for record in served)


def test_a_response_names_its_version(server):
    response = server.post("Ada left.", "")
    ada = {"start": 0, "end": 3, "text": "Ada", "label": "person", "score": pytest.approx(1, abs=0.1)}
    assert response.json() == {"version": 2, "results": [{"entities": [ada]}, {"entities": []}]}
    assert response.headers["Gencner-Version"] == "2"


def test_no_texts_give_no_results(server):
    assert server.extract()["results"] == []


def test_labels_and_threshold_select(server):
    assert server.found(FLIGHT, labels=["location"]) == [("location", "Oslo")]
    assert server.found(FLIGHT, threshold=1) == []


def test_explain_names_the_model_that_settled_each_entity(server):
    def sources(mode):
        (result,) = server.extract(FLIGHT, mode=mode, explain=True)["results"]
        return [entity["source"] for entity in result["entities"]]

    assert sources("cascade") == ["filter", "generator"]
    assert sources("fast") == ["filter", "filter"]


def test_an_unreadable_answer_is_a_warning(server, engine):
    engine.script = lambda text, label: ("- two", [])
    (result,) = server.extract(FLIGHT, labels=["location"])["results"]
    assert "unreadable" in result["warnings"][0]
    assert server.http.post("/v1/token-classification", json={"inputs": FLIGHT}).headers["Gencner-Warnings"]


def test_a_fast_server_loads_no_generator_and_says_so(serve, engine):
    server = serve(mode="fast")
    assert server.found(FLIGHT) == [("person", "Ravi"), ("location", "Oslo")]
    refused = server.post(FLIGHT, mode="cascade")
    assert refused.status_code == 422 and "--mode fast" in refused.json()["error"]
    assert not engine.loaded


def test_with_no_budget_only_a_request_to_generate_loads_the_generator(serve, engine):
    server = serve(budget=0)
    assert server.found(FLIGHT) == [("person", "Ravi"), ("location", "Oslo")]
    assert not engine.loaded
    assert server.post(FLIGHT, mode="generate").status_code == 200
    assert engine.loaded and engine.rounds


def test_tasks_are_those_of_the_command(server, store_copy):
    printed = json.dumps(Store.open(store_copy).manifest.summary())
    assert server.http.get("/v1/tasks").json() == json.loads(printed)


def test_hugging_faces_client_works(serve):
    server = serve(api_key="sesame")
    client = InferenceClient(f"{server.url}/v1/token-classification", token="sesame")
    found = client.token_classification(FLIGHT, aggregation_strategy="simple", stride=16)
    assert [(e.entity_group, e.word, e.start, e.end) for e in found] == [
        ("person", "Ravi", 0, 4),
        ("location", "Oslo", 13, 17),
    ]
    assert [e.word for e in client.token_classification(FLIGHT, ignore_labels=["O", "person"])] == ["Oslo"]


def test_token_classification_takes_several_texts(server):
    groups = server.http.post("/v1/token-classification", json={"inputs": ["Ada left.", ""]}).json()
    assert [[group["word"] for group in found] for found in groups] == [["Ada"], []]


@pytest.mark.parametrize("odd", ["\ud800", "\udfff\ud800", "\0", "\U0001f469\u200d\U0001f52c", "\u202e", "İ"])
def test_odd_characters_keep_their_place(server, odd):
    text = f"{odd} Ada left."
    body = json.dumps({"texts": [text]})
    response = server.http.post("/v1/extract", content=body, headers={"Content-Type": "application/json"})
    (entity,) = response.json()["results"][0]["entities"]
    assert text[entity["start"] : entity["end"]] == "Ada"


def test_metrics_count_what_was_served(server):
    server.extract(FLIGHT, "Ada left.")
    server.http.get("/Ada")
    exposed = server.http.get("/metrics").text
    samples = {
        (sample.name, *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(exposed)
        for sample in family.samples
    }
    assert {
        ("gencner_request_seconds_count", "/v1/extract", "200"): 1,
        ("gencner_request_seconds_count", "none", "404"): 1,
        ("gencner_batch_sentences_sum", "filter"): 2,
        ("gencner_pairs_total", "cascade"): 6,
        ("gencner_asked_pairs_total", "cascade"): 4,
        ("gencner_entities_total", "person"): 2,
        ("gencner_entities_total", "location"): 1,
        ("gencner_queue_requests",): 0,
        ("gencner_store_version",): 2,
        ("gencner_problem", "store"): 0,
    }.items() <= samples.items()
    assert "Ada" not in exposed
