"""Whole runs with a spec's switches, seeds, ablations and language models."""

import json
import re
from statistics import fmean, pstdev
from unittest import mock

import pytest

from gencner.errors import GencnerError
from gencner.store.store import Store
from support import chat_server, toy
from support.bench import Bench

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("key", ["same_domain", "quick", "plain", "filter_only"])
def test_a_spec_passes_its_switches_on_to_the_learning(tmp_path, tiny_models, key):
    bench = Bench(tmp_path, tiny_models, f"gencner = {{ {key} = true }}")
    with (
        mock.patch("gencner.evaluation.methods.product.starting_trunk", return_value=("the foundation", {})),
        mock.patch("gencner.evaluation.methods.product.trained_task", side_effect=LookupError) as train,
        pytest.raises(GencnerError, match="LookupError"),
    ):
        bench.run(generator_steps=1)
    data, trunk, *_, adapter, filter_only = train.call_args.args
    switches = {"same_domain": data.same_domain, "quick": data.quick, "plain": trunk != "the foundation"}
    assert [name for name, is_on in switches.items() if is_on] == [key] * (key != "filter_only")
    assert (adapter is None) == filter_only == (key in ("quick", "filter_only"))


@pytest.mark.starter
def test_an_llm_baseline_starts_from_the_general_adapter_only_on_its_base_model(tmp_path, tiny_models):
    shipped = Store.open()
    bench = Bench(tmp_path, tiny_models, "one-step = { from_general = true }")
    with pytest.raises(GencnerError, match="Leave out `from_general`"):
        bench.run()
    base_model = shipped.manifest.models.base_model.name
    bench.write_spec(f'one-step = {{ from_general = true, base_model = "{base_model}" }}')
    with (
        mock.patch("gencner.evaluation.methods.tuned.add_lora", side_effect=LookupError) as add_lora,
        pytest.raises(GencnerError, match="LookupError"),
    ):
        bench.run()
    assert add_lora.call_args.args[-1] == shipped.verified(shipped.manifest.general)


def test_tokens_that_an_endpoint_does_not_count_are_left_blank(tmp_path, tiny_models, endpoint):
    endpoint.answer = lambda request: chat_server.completion("[]", usage=None)
    bench = Bench(
        tmp_path, tiny_models, f'prompted = {{ model = "any", url = "{endpoint.url}", max_tokens = 9 }}'
    )
    bench.run()
    assert "| prompted | 80 |  |  | 0 | 0 |" in (bench.output / "report.md").read_text()
    assert {request["max_completion_tokens"] for request in endpoint.requests} == {9}


def test_progress_is_shown_for_the_test_set_and_not_for_the_sentences_timed_alone(
    tmp_path, tiny_models, endpoint
):
    bench = Bench(tmp_path, tiny_models, f'prompted = {{ model = "any", url = "{endpoint.url}" }}')
    bench.run()
    assert set(re.findall(r"Asking the model: \d+/(\d+)", bench.log)) == {"40"}


def test_orders_and_seeds_give_a_mean_and_a_spread(tmp_path, tiny_models):
    bench = Bench(tmp_path, tiny_models, "")
    bench.write_spec(
        "fine-tuning = { epochs = 3 }",
        lambda spec: "seeds = [0, 1]" + spec.replace("perm0 = [0, 1]", "forth = [0, 1], back = [1, 0]"),
    )
    row = bench.run()["fine-tuning"]
    finals = [fmean(run["matrix"][-1]) for run in row["runs"]]
    assert len(finals) == 4
    assert pstdev(finals) > 0
    assert row["figures"]["headline"][0] == pytest.approx(
        {"mean": fmean(finals), "sd": pstdev(finals)}, abs=0.01
    )


def test_every_ablation_runs_and_differs_from_fse(tmp_path, tiny_models):
    ablations = ["no-fast-expert", "unshared-fast-expert", "no-sampling", "length-limit"]
    methods = "\n".join(f'{name} = {{ kind = "fse", ablation = "{name}", epochs = 1 }}' for name in ablations)
    bench = Bench(tmp_path, tiny_models, f"fse = {{ epochs = 1 }}\n{methods}")
    long_ones = [toy.record("so " * 15 + "[Ada](person) saw [Lund](location).")] * 8
    toy.write_jsonl(tmp_path / "train.jsonl", [*toy.records(60), *long_ones])
    assert list(bench.run()) == ["fse", *ablations]
    losses = [
        json.loads(path.read_text())["steps"][1]["training"]["losses"] for path in bench.output.glob("runs/*")
    ]
    assert len(set(map(tuple, losses))) == 5


def test_the_llm_baselines_learn_and_count_their_tokens(tmp_path, tiny_models):
    bench = Bench(tmp_path, tiny_models, "")
    files = (
        'train = "train.jsonl"\ndev = "train.jsonl"\ntest = "train.jsonl"\nlabels = ["person", "location"]'
    )
    protocol = f'[protocol]\nkind = "sequence"\n[protocol.tasks.all]\n{files}\n'
    toy.write_jsonl(tmp_path / "train.jsonl", toy.records(4))  # few enough to learn by heart
    prompted = f'prompted = {{ model = "{tiny_models["base_model"]}", shots = 2, max_tokens = 4 }}'
    bench.write_spec(
        f"autoreg-aug = {{}}\nautoreg-struct = {{}}\none-step = {{}}\n{prompted}",
        lambda spec: 'title = "Toy"\nallow_seen_test = true\n' + protocol + spec[spec.index("[defaults]") :],
    )
    figures = {name: row["figures"] for name, row in bench.run(generator_steps=200).items()}
    assert figures.pop("prompted")["usage"]["unparsed"] == 4  # random weights write no JSON
    assert [own["usage"]["sequences"] for own in figures.values()] == [4, 4, 8]
    assert min(own["last_offset_f1"] for own in figures.values()) > 60
    assert "| macro F1, last step | runs |" in (bench.output / "report.md").read_text()  # nothing to forget
    assert "may be too high" in (bench.output / "report.md").read_text()
