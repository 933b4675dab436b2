import json
import shutil
from dataclasses import replace
from unittest import mock

import pytest
import torch
from peft import PeftModel
from safetensors.torch import load_file, save_file
from transformers import AutoConfig

from gencner import Extractor
from gencner.errors import InputError, StoreError
from gencner.extraction.models import LoadedModels
from gencner.generator.adapters import WEIGHTS, checked_adapter
from gencner.generator.answers import Check, Question
from gencner.generator.decoding import Generator
from gencner.generator.engines.interface import Adapter, Request
from gencner.generator.engines.local import LocalEngine
from gencner.generator.engines.tree_cache import TreeKVCache
from gencner.generator.engines.vllm import rank_limit
from gencner.generator.model import load_base_model, skeleton
from gencner.store.pretrained import Pretrained
from gencner.store.store import Store
from gencner.system import hardware
from gencner.text.passages import split_passages
from support import toy


@pytest.fixture(scope="module")
def base_model(tiny_models):
    return Pretrained(str(tiny_models["base_model"]))


@pytest.fixture(scope="module")
def models(tiny_store, base_model):
    return LoadedModels(Store.open(tiny_store), LocalEngine(base_model, precision="float32"))


def adapter_of(models, task):
    return models.adapters[models.store.manifest.task(task).adapter.path]


def request_for(models, task, label, **options):
    prompts = models.generator.prompts
    text = prompts.text(prompts.words(["Mira", "Olsen", "flew", "to", "Oslo", "."]))
    return Request(
        adapter_of(models, task), text, prompts.ask_mention(label, 1, 1), prompts.stop, 6, **options
    )


@torch.inference_mode()
def plain_peft(base_model, request):
    """Greedy decoding with no cache, no tree and no other adapter."""
    model = load_base_model(base_model, torch.float32)
    model = PeftModel.from_pretrained(model, request.adapter.path)
    tokens, logprobs = [], []
    while len(tokens) < request.max_tokens and request.stop not in tokens:
        prompt = torch.tensor([[*request.text, *request.branch, *tokens]], device=model.device)
        row = model(prompt).logits[0, -1].log_softmax(-1).tolist()
        tokens.append(max(request.allowed or range(len(row)), key=row.__getitem__))
        logprobs.append(row[tokens[-1]])
    return tuple(tokens), logprobs


def test_it_matches_peft_with_adapters_mixed_and_tokens_forced(models, base_model):
    requests = [
        request_for(models, "people", "person"),
        request_for(models, "places", "location"),
        request_for(models, "people", "person", allowed=(70, 71)),
    ]
    with models.generator.engine.session() as complete:
        completions = complete(requests)
    for request, completion in zip(requests, completions, strict=True):
        tokens, logprobs = plain_peft(base_model, request)
        assert completion.tokens == tokens
        assert completion.logprobs == pytest.approx(logprobs, abs=1e-4)


def test_drafts_and_batches_never_change_an_answer(models):
    passages = [split_passages(row["text"])[0] for row in toy.records(30, seed=1)]
    sentences = [passage.forms for passage in passages]
    plain = [Question(adapter_of(models, "people"), words, "person") for words in sentences]
    hints = [by_label.get("person", {}) for by_label in models.filter(passages, ["person"])]
    drafted = models.generator([replace(q, hints=h) for q, h in zip(plain, hints, strict=True)])
    misled = models.generator([replace(question, hints={(1, 3): 0.9}) for question in plain])
    alone = [models.generator([question])[0] for question in plain]
    assert sum(len(answer.mentions) for answer in alone) >= 10
    for expected, *others in zip(alone, drafted, misled, strict=True):
        for other in others:
            assert other.spans({}) == pytest.approx(expected.spans({}), abs=1e-4)


def work_for(models, hints):
    """The passes of the model, and the calls of its output layer, that find one name."""
    question = Question(adapter_of(models, "people"), ("Mira", "Olsen", "flew", "to", "Oslo", "."), "person")
    model, calls = models.generator.engine._model, []
    with (
        model.base_model.register_forward_hook(lambda *_: calls.append("pass")),
        model.get_output_embeddings().register_forward_hook(lambda *_: calls.append("output")),
    ):
        (answer,) = models.generator([replace(question, hints=hints, runner_up=False)])
    assert list(answer.spans({})) == [(0, 2)]
    return calls.count("pass"), calls.count("output")


def test_a_right_draft_is_verified_in_one_pass_and_read_off_at_once(models):
    assert work_for(models, {(0, 2): 0.99}) == (1, 1)


def test_a_draft_of_none_saves_a_pass_if_it_is_doubtful(models):
    assert work_for(models, {(0, 2): 0.1})[0] < work_for(models, {})[0]


def test_unloading_frees_an_adapter_and_leaves_the_others_whole(models, base_model):
    engine = LocalEngine(base_model, precision="float32")
    people, places = models.adapters.values()
    question = Question(places, ("Snow", "closed", "Oslo", "."), "location")
    ask = Generator(engine, models.generator.prompts)
    engine.load([people, places])
    (before,) = ask([question])
    engine.unload([people])
    assert (engine.loaded, ask([question])) == ({places.name}, [before])
    engine.unload([places])
    assert engine.loaded == set()
    engine.load([places])
    assert ask([question]) == [before]


def test_an_adapter_whose_weights_would_not_apply_is_refused(models, base_model, tmp_path):
    folder = shutil.copytree(adapter_of(models, "people").path, tmp_path / "adapter")
    save_file({f"extra.{k}": v for k, v in load_file(folder / WEIGHTS).items()}, folder / WEIGHTS)
    with pytest.raises(StoreError, match=r"expected base_model\.model\..*found extra\.base_model.*--replace"):
        checked_adapter(folder, "people", skeleton(base_model))


@pytest.mark.parametrize(("ranks", "limit"), [((8,), 16), ((8, 32), 32), ((8, 48), 64)])
def test_vllms_rank_limit_is_derived_from_the_adapters(ranks, limit, tmp_path):
    assert rank_limit([Adapter("name", tmp_path, rank) for rank in ranks]) == limit


@pytest.mark.parametrize("model_type", ["gpt2", "bert", "gemma2", "cohere"])
def test_a_model_of_another_kind_is_refused(model_type, tmp_path):
    AutoConfig.for_model(model_type).save_pretrained(tmp_path)
    with pytest.raises(InputError, match="LLaMA kind"):
        skeleton(Pretrained(str(tmp_path)))


def test_checks_take_one_pass_and_a_learned_lora_tells_a_mention_from_a_decoy(models):
    words, spans = ("Ines", "joined", "Calder", "Labs", "."), ((0, 1), (0, 2), (2, 4))
    spy = {"autospec": True, "side_effect": TreeKVCache.compute_new_nodes}
    with mock.patch.object(TreeKVCache, "compute_new_nodes", **spy) as passes:
        ((right, too_long, other_type),) = models.generator.check(
            [Check(adapter_of(models, "people"), words, "person", spans)]
        )
    assert other_type < 0.5 < right
    assert too_long < (right if hardware.has_gpu() else 0.5)  # trained on a GPU, the tiny LoRA is less sure
    assert passes.call_count == 1


@pytest.mark.slow
def test_learning_and_extracting_in_4_bits(learn_tiny, tmp_path):
    report = learn_tiny("places", tmp_path / "store", labels=["location"], load_in_4bit=True)
    assert json.loads((tmp_path / "store/manifest.json").read_text())["models"]["load_in_4bit"]
    assert report.f1["generate"] > 50
    extractor = Extractor.load(tmp_path / "store", mode="generate", engine="local")
    modules = extractor._pipeline.models.generator.engine._model.modules()
    assert any(type(module).__name__ == "Linear4bit" for module in modules)
    found = [
        [e.text for e in r.entities]
        for r in extractor.pipe(f"Snow closed {n}." for n in toy.NAMES["location"])
    ]
    assert sum(names == [name] for names, name in zip(found, toy.NAMES["location"], strict=True)) >= 3
