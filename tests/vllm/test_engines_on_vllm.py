from dataclasses import replace

import pytest
import torch
from peft import LoraConfig, get_peft_model

from gencner import Extractor
from gencner.errors import EngineError
from gencner.extraction.models import LoadedModels
from gencner.extraction.options import Options
from gencner.extraction.pipeline import Pipeline
from gencner.generator.adapters import checked_adapter, save_adapter
from gencner.generator.answers import Check
from gencner.generator.engines.interface import Request
from gencner.generator.engines.local import LocalEngine
from gencner.generator.engines.remote import RemoteEngine
from gencner.generator.engines.vllm import VllmEngine
from gencner.generator.model import load_base_model, skeleton
from gencner.store.pretrained import Pretrained
from gencner.store.store import Store
from support import toy

pytestmark = pytest.mark.vllm
TEXTS = [row["text"] for row in toy.records(20, seed=5)] + ["森田 met Zoë ☀️ in Łódź."]


@pytest.fixture(scope="module")
def base_model(tiny_models):
    return Pretrained(str(tiny_models["base_model"]))


@pytest.fixture(scope="module")
def of_rank(base_model, tmp_path_factory):
    """Random adapters that change the model's answers."""
    adapters = {}
    for rank in (8, 32, 64):
        config = LoraConfig(
            task_type="CAUSAL_LM", r=rank, target_modules="all-linear", init_lora_weights=False
        )
        folder = tmp_path_factory.mktemp("adapter")
        save_adapter(get_peft_model(load_base_model(base_model, torch.float32), config), folder, "tiny")
        adapters[rank] = checked_adapter(folder, f"rank-{rank}", skeleton(base_model))
    return adapters


@pytest.fixture(scope="module", params=["in the process", "by URL"])
def engine(request, base_model, of_rank):
    if request.param == "by URL":
        engine = RemoteEngine(request.getfixturevalue("vllm_server").url, base_model)
    else:
        engine = VllmEngine(base_model, [of_rank[8], of_rank[32]])
    yield engine
    engine.unload(of_rank.values())
    engine.close()


def complete(engine, requests):
    engine.load({request.adapter for request in requests})
    with engine.session() as complete:
        return complete(requests)


@pytest.mark.parametrize("mode", ["generate", "cascade"])
def test_it_agrees_with_the_local_engine(engine, tiny_store, mode):
    options = Options(mode, threshold=0.05, nested=True)
    runtimes = [LoadedModels(Store.open(tiny_store), on) for on in (engine, "local")]
    theirs, ours = (list(Pipeline(runtime).run(TEXTS, options)) for runtime in runtimes)
    engine.unload(runtimes[0].adapters.values())
    assert sum(entity.source == "generator" for result in ours for entity in result.entities) >= 10
    for their, our in zip(theirs, ours, strict=True):
        assert their.warnings == our.warnings
        assert their.entities == [replace(e, score=pytest.approx(e.score, abs=0.01)) for e in our.entities]


def test_its_checks_agree_with_the_local_engines(engine, tiny_store):
    words, spans = ("Ines", "joined", "Calder", "Labs", "."), ((0, 1), (0, 2), (2, 4))
    runtimes = [LoadedModels(Store.open(tiny_store), on) for on in (engine, "local")]
    folder = runtimes[0].store.manifest.task("people").adapter
    (theirs,), (ours,) = (
        runtime.generator.check([Check(runtime.adapters[folder.path], words, "person", spans)])
        for runtime in runtimes
    )
    engine.unload(runtimes[0].adapters.values())
    assert max(ours[1:]) < 0.5 < ours[0]
    assert theirs == pytest.approx(ours, abs=0.01)


def test_mixed_ranks_work_and_a_late_higher_one_is_refused(engine, base_model, of_rank):
    free = [Request(of_rank[rank], tuple(range(40, 60)), (7,), stop=9, max_tokens=4) for rank in (8, 32)]
    requests = [*free, replace(free[0], allowed=(100, 101), max_tokens=1)]
    expected = complete(LocalEngine(base_model), requests)
    assert expected[0] != expected[1]
    engine.load([of_rank[8], of_rank[32]])
    with pytest.raises(EngineError, match=r"Restart gencner|--max-lora-rank of at least 64"):
        engine.load([of_rank[64]])
    for theirs, ours in zip(complete(engine, requests), expected, strict=True):
        assert theirs.tokens == ours.tokens
        assert theirs.logprobs == pytest.approx(ours.logprobs, abs=0.01)


def test_a_round_may_have_more_prompts_than_one_call_takes(engine, base_model, of_rank):
    requests = [
        Request(of_rank[8], (40 + n % 40, 40 + n // 40), (7,), stop=9, max_tokens=1) for n in range(1100)
    ]
    theirs, ours = (complete(each, requests) for each in (engine, LocalEngine(base_model)))
    assert [c.logprobs[0] for c in theirs] == pytest.approx([c.logprobs[0] for c in ours], abs=0.01)


@pytest.mark.parametrize("engine", ["in the process"], indirect=True)
def test_a_second_question_about_a_sentence_finds_it_in_the_cache(engine, of_rank):
    sentence = tuple(range(100, 140))
    complete(engine, [Request(of_rank[8], sentence, (7,), stop=9, max_tokens=1)])
    prompt = {"prompt_token_ids": [*sentence, 8]}
    (output,) = engine._llm.generate([prompt], lora_request=engine._loaded["rank-8"], use_tqdm=False)
    assert output.num_cached_tokens == 32


def test_unloading_takes_the_adapter_off_the_engine(engine, of_rank):
    engine.load([of_rank[8]])
    assert "rank-8" in engine.loaded
    engine.unload([of_rank[8]])
    assert "rank-8" not in engine.loaded


def test_a_server_with_another_base_model_is_refused(vllm_server, of_rank):
    with pytest.raises(EngineError, match="the store was learned on owner/other"):
        RemoteEngine(vllm_server.url, Pretrained("owner/other", "a" * 40)).load([of_rank[8]])


def test_the_public_api_reaches_a_server_by_url(vllm_server, tiny_store):
    def found_by(extractor):
        results = extractor.pipe(row["text"] for row in toy.records(8, seed=1))
        return [(entity.text, entity.source) for result in results for entity in result.entities]

    local, remote = (
        Extractor.load(tiny_store, mode="generate", engine=e) for e in ("local", vllm_server.url)
    )
    found = found_by(remote)
    remote._pipeline.models.generator.engine.unload(remote._pipeline.models.adapters.values())
    assert found == found_by(local)
    assert {source for _, source in found} == {"generator"}
