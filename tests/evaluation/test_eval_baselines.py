"""The baselines' formulas and answer formats."""

import itertools
import math
import shutil
from collections import Counter
from unittest import mock

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from transformers import AutoModelForCausalLM, AutoTokenizer

from gencner.corpus.documents import Document, Mention
from gencner.corpus.examples import Example, LabelledSpan
from gencner.evaluation.methods import chat, create_method, spt
from gencner.evaluation.methods.answers import FORMATS, place
from gencner.evaluation.methods.baseline import WEIGHTS
from gencner.evaluation.methods.bio import IGNORED, gold_tags, viterbi
from gencner.evaluation.methods.interface import Bench
from gencner.evaluation.methods.tagger import COSINE_SCALE, CosineTagger
from gencner.evaluation.methods.tagging import extendner_loss
from gencner.evaluation.spec import PromptedLlm, SpanBaseline, TaggingBaseline
from gencner.evaluation.workspace import Workspace
from gencner.learning.task_data import TaskData
from gencner.store.pretrained import Pretrained
from gencner.system.progress import Progress

WORDS = ("Lund", "met", "Ada", "(", "of", "Port", "Lund", ")", "and", "Ada")
SPANS = (LabelledSpan(2, 3, "person"), LabelledSpan(5, 7, "place"), LabelledSpan(9, 10, "person"))
LABELS = ("person", "place", "drug")


def test_tags_keep_the_outer_of_nested_mentions_and_ignore_padding():
    nested = Example(("a", "b", "c"), (LabelledSpan(1, 2, "person"), LabelledSpan(1, 3, "place")))
    assert gold_tags([nested, Example(("a",), ())], LABELS).tolist() == [[0, 3, 4], [0, IGNORED, IGNORED]]


@pytest.mark.parametrize("seed", range(10))
def test_viterbi_finds_the_best_of_all_well_formed_paths(seed):
    logprobs = np.random.default_rng(seed).normal(size=(4, 5))
    paths = [
        path
        for path in itertools.product(range(5), repeat=4)
        if all(
            tag not in (2, 4) or before in (tag - 1, tag) for before, tag in itertools.pairwise((0, *path))
        )
    ]
    assert viterbi(logprobs) == list(max(paths, key=lambda path: logprobs[range(4), path].sum()))


def test_extendner_adds_cross_entropy_on_new_words_to_kl_on_the_others():
    student = torch.tensor([[[0.4, 0.2, 0.1, 0.2, 0.1]] * 3]).log()
    teacher = torch.tensor([[[0.5, 0.25, 0.25]] * 3]).log()
    divergence = 0.5 * math.log(0.5 / 0.4) + 0.25 * math.log(0.25 / 0.2) + 0.25 * math.log(0.25 / 0.1)
    loss = extendner_loss(student, teacher, torch.tensor([[3, 0, IGNORED]]), temperature=1)
    assert loss.item() == pytest.approx(-math.log(0.2) + divergence)


def test_a_cosine_tagger_starts_a_new_tag_at_its_words_and_leaves_the_old_tags_still(tiny_models):
    tagger = CosineTagger(Pretrained(str(tiny_models["encoder"])), seed=0).eval()
    tagger.add_labels(["place"])
    tagger.add_labels(["person"])
    tagger.imprint([[Example(WORDS, SPANS[:1])]])
    logits, _ = tagger([WORDS])
    assert logits[0, 2, 3:].tolist() == pytest.approx([COSINE_SCALE] * 2, abs=1e-3)  # the I copies its B
    logits.sum().backward()
    old, new = (head.weight.grad for head in tagger.heads)
    assert old is None and new.any()


@pytest.mark.parametrize("classifier", ["cosine", "linear"])
def test_an_offset_fitted_on_dev_stops_a_new_label_from_taking_every_word(tiny_models, tmp_path, classifier):
    encoder = str(tiny_models["encoder"])
    settings = TaggingBaseline(kind="extendner", encoder=encoder, classifier=classifier, fit_threshold=True)
    method = create_method(settings, Bench("fg-pg", False, Workspace(tmp_path), Progress(shown=False)))
    tagger, words = method.new_network(0).eval(), ("Lund", "met", "Ada")
    tagger.add_labels(["place"])
    tagger.add_labels(["person"])
    own = torch.tensor([[[0.0, 3, -9, 4, -9], [0, -9, -9, 1, -9], [0, -9, -9, 5, -9]]])
    before, _ = tagger([words])
    dev = [Document(" ".join(words), (Mention(9, 12, "person"),))]
    with mock.patch.object(tagger, "classify", return_value=own):
        fitted = method.conclude(tagger, None, TaskData("t", ("person",), (), dev), None, tmp_path)
    assert fitted == {"offset": -1, "f1_without_offset": 50, "f1_with_offset": 100}
    assert (tagger([words])[0] - before)[0, 0].tolist() == pytest.approx([0, 0, 0, -1, -1], abs=1e-4)


@pytest.mark.parametrize("freeze", [True, False])
def test_a_span_model_can_leave_its_old_heads_still_while_the_encoder_moves(tiny_models, tmp_path, freeze):
    settings = SpanBaseline(
        kind="fse", encoder=str(tiny_models["encoder"]), epochs=2, freeze_old_heads=freeze
    )
    method = create_method(settings, Bench("fg-pg", False, Workspace(tmp_path), Progress(shown=False)))
    labelled = {"place": Mention(0, 4, "place"), "person": Mention(9, 12, "person")}
    tasks = [TaskData(n, (n,), *[[Document("Lund met Ada", (m,))]] * 2) for n, m in labelled.items()]
    first, second = tmp_path / "first", tmp_path / "second"
    for count, previous, folder in [(1, None, first), (2, first, second)]:
        folder.mkdir()
        method.learn(tasks[:count], previous, folder)
    before, after = (load_file(folder / WEIGHTS) for folder in (first, second))
    moved = {name.partition(".")[0] for name in before if not before[name].equal(after[name])}
    assert "encoder" in moved and ("slow_experts" in moved) != freeze


def test_pseudo_labels_go_to_the_surer_half_of_each_tag_and_the_rest_is_ignored():
    logits = torch.tensor([[0, sureness, 0] for sureness in (1.0, 2.0, 3.0)] + [[30.0, 0, 0]] * 2)
    thresholds = spt.median_thresholds(logits)
    assert thresholds[[0, 2]].tolist() == pytest.approx([0.001, 0.001])
    tags = spt.pseudo_labelled(torch.tensor([0, 0, 0, 0, 3]), logits, thresholds)
    assert tags.tolist() == [IGNORED, IGNORED, 1, 0, 3]
    assert spt.uncertainty(torch.zeros(3)).item() == pytest.approx(1 / 3)


def test_cpfd_weighs_a_sentence_by_its_sure_words_and_old_mentions_by_their_number():
    gold = torch.tensor([[0, 0, 0, 0, 3], [3, 4, IGNORED, IGNORED, IGNORED]])
    targets = torch.tensor([[1, 2, 0, IGNORED, 3], [3, 4, IGNORED, IGNORED, IGNORED]])
    mixed, all_new = spt.word_weights(gold, targets).tolist()
    old = 0.75 * (0.5 + 1 / (1 + math.exp(-2)))
    assert mixed == pytest.approx([old, old, 0.75, 0.75, 0.75])
    assert all_new[:2] == [1, 1]


def test_pooled_attention_lets_heads_trade_places_at_a_lower_cost():
    old = torch.stack([torch.eye(2), 1 - torch.eye(2)])[None]
    assert spt.pooled_attention_loss([old.flip(1)], [old]) == 0
    assert spt.pooled_attention_loss([torch.eye(2).expand(1, 2, 2, 2)] * 2, [old] * 2) == 0.25


@pytest.mark.parametrize(("gamma", "fused"), [(0, [1, 1, 1, 1]), (0.5, [0.75, 1, 1, 0.75]), (1, [0.75] * 4)])
def test_fusion_moves_the_most_informative_weights_and_spares_new_ones(gamma, fused):
    weights = {"a": torch.ones(2), "b": torch.ones(2), "new": torch.ones(1)}
    fisher = {"a": torch.tensor([9.0, 1.0]), "b": torch.tensor([2.0, 3.0])}
    spt.fuse(weights, dict.fromkeys("ab", torch.zeros(2)), fisher, alpha=0.25, gamma=gamma)
    assert torch.cat([*weights.values()]).tolist() == [*fused, 1]


def test_the_fusion_schedule_trusts_the_old_model_more_as_it_knows_more():
    assert spt.fusion_schedule(2, 1) == pytest.approx((0.5, 1 / (1 + math.exp(-0.5))))
    assert all(
        late > early for late, early in zip(spt.fusion_schedule(8, 1), spt.fusion_schedule(2, 1), strict=True)
    )


@pytest.mark.parametrize("name", FORMATS)
def test_a_written_answer_reads_back_as_its_mentions(name):
    form, usage = FORMATS[name], Counter()
    questions = [(label,) for label in LABELS] if form.per_label else [LABELS]
    answers = [form.read(form.write(Example(WORDS, SPANS), labels), labels) for labels in questions]
    placed = place(answers, WORDS, usage)
    assert sorted((*span, label) for label, spans in placed.items() for span in spans) == list(SPANS)
    assert not usage.total()


def test_brackets_show_which_occurrence_is_meant():
    answer = FORMATS["autoreg-aug"].read(" Lund met Ada ( of Port [ Lund | place] ) and Ada", LABELS)
    assert place([answer], WORDS, Counter()) == {"place": {(6, 7): 1.0}}


@pytest.mark.parametrize(
    ("name", "answer", "fault"),
    [
        ("autoreg-aug", "[ Ada | animal]", "unparsed"),
        ("autoreg-struct", "(( person): ( Ada), ( place", "unparsed"),
        ("one-step", '["Ada", 3]', "unparsed"),
        ("one-step", '["Noor", ""]', "invented"),
    ],
)
def test_a_faulty_answer_is_counted_and_gives_no_entity(name, answer, fault):
    usage = Counter()
    assert not place([FORMATS[name].read(answer, LABELS)], WORDS, usage)
    assert +usage == {fault: 1}


@pytest.mark.parametrize(
    "template", [None, "{% for m in messages %}{{ m.role }}: {{ m.content }}{% endfor %}"]
)
def test_a_local_model_replies_as_transformers_does_to_each_prompt_alone(
    tiny_models, tmp_path, monkeypatch, template
):
    monkeypatch.setattr(chat, "LOCAL_BATCH", 3)
    folder = shutil.copytree(tiny_models["base_model"], tmp_path / "model")
    tokenizer, model = AutoTokenizer.from_pretrained(folder), AutoModelForCausalLM.from_pretrained(folder)
    tokenizer.chat_template = template
    tokenizer.save_pretrained(folder)
    stop = tokenizer.eos_token_id if template else tokenizer.encode("\n")[-1]

    def alone(question):
        text = f"system: Find names.user: {question}" if template else f"Find names.\n{question}\n"
        tokens = tokenizer.encode(text, add_special_tokens=not template, return_tensors="pt")
        output = model.generate(tokens, do_sample=False, max_new_tokens=12, eos_token_id=stop)
        written = output[0, tokens.shape[1] :]
        return chat.Reply(tokenizer.decode(written, skip_special_tokens=True), tokens.shape[1], len(written))

    questions = ["Ada left", "Ada left Lund", "Snow fell", "Ada left"]
    replies = chat.LocalChat(Pretrained(str(folder)), max_tokens=12)(
        [{"role": "system", "content": "Find names."}], questions
    )
    expected = [alone(question) for question in questions]
    assert list(replies) == expected
    assert len(set(expected)) > 1


def test_an_answer_ends_with_the_token_that_closes_a_turn(tiny_models):
    tokenizer = AutoTokenizer.from_pretrained(tiny_models["base_model"])
    tokenizer.add_tokens(["<turn>", "</turn>"], special_tokens=True)
    tokenizer.chat_template = (
        "{% for m in messages %}<turn>{{ m.content }} </turn>{% endfor %}{{ eos_token }}"
    )
    assert tokenizer.decode(chat.end_of_answer(tokenizer)) == "</turn>"


def test_an_endpoint_gets_the_shots_and_the_text_as_they_were_written(endpoint, monkeypatch):
    monkeypatch.setenv("GENCNER_EVAL_API_KEY", "made-up")
    train = [Document("Snow fell.", ())] * 9 + [Document("Ada left.", (Mention(0, 3, "person"),))]
    settings = PromptedLlm(kind="prompted", model="any", url=endpoint.url, shots=1)
    method = create_method(
        settings, Bench("sequence", nested=False, workspace=None, progress=Progress(shown=True))
    )
    text = "Then Ines came. She can't (yet) pay $3.50."
    ((entity,),), usage = method.load([TaskData("people", ("person",), train, [])], None).modes[""]([text])
    assert (entity.start, entity.end, usage["tokens"]) == (5, 9, 7)
    assert endpoint.keys == {"Bearer made-up"}
    turns = [turn["content"] for turn in endpoint.requests[0]["messages"][1:]]
    assert turns == ["Ada left.", '[{"text": "Ada", "label": "person"}]', text]
