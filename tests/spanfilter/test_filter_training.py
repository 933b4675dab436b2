import random
from collections import namedtuple
from dataclasses import replace
from statistics import fmean

import pytest
import torch
from gencner.spanfilter.augment import Renamer
from gencner.spanfilter.keeping import Keeping
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

from gencner.corpus.examples import Example, keep_labels, to_examples
from gencner.corpus.reading import read_labelled
from gencner.evaluation.methods.fse import FseNetwork, slow_logits
from gencner.spanfilter.pieces import MAX_PIECES, PieceEncoder
from gencner.spanfilter.training import learn_task
from gencner.store.pretrained import Pretrained
from gencner.text.windows import split_windows
from gencner.training import Run
from support import tiny, toy

Learned = namedtuple("Learned", "before after right")


@pytest.fixture
def network(tiny_models):
    return FseNetwork(Pretrained(str(tiny_models["encoder"])))


@pytest.fixture(scope="module")
def after_drugs(tiny_models, toy_file, tmp_path_factory):
    """A filter that knows people learns drugs. Gives it before and after, and how well it keeps people."""
    encoder, folder = Pretrained(str(tiny_models["encoder"])), tmp_path_factory.mktemp("people")
    documents = read_labelled(toy_file).documents
    people, drugs = (to_examples(keep_labels(documents, [label])) for label in ("person", "drug"))
    first = FseNetwork(encoder)
    learn_task(first, "people", ["person"], people, tiny.preset().filter, Run())
    first.save(folder)

    def learn(keeping, steps=150, only_drugs=False, rehearsal=()):
        before, after = (FseNetwork.load(encoder, folder, {"people": ["person"]}) for _ in range(2))
        examples = drugs
        if only_drugs:  # text of another domain, in which no person occurs
            examples = [drug for drug, person in zip(drugs, people, strict=True) if not person.spans]
        settings = replace(tiny.preset(steps).filter, keeping=keeping)
        learn_task(after, "drugs", ["drug"], examples, settings, Run(), rehearsal)
        scored = after.as_filter()([example.words for example in people])
        found = [{span for span, score in by_label["person"].items() if score >= 0.5} for by_label in scored]
        right = fmean(f == {span[:2] for span in e.spans} for f, e in zip(found, people, strict=True))
        return Learned(before.learned_weights(), after.learned_weights(), right)

    return learn


def test_distillation_keeps_the_earlier_label(after_drugs):
    assert after_drugs(Keeping(), steps=300).right > 0.95
    assert after_drugs(Keeping(distillation=0), steps=300).right < 0.85


def test_pseudo_labels_keep_it_too(after_drugs):
    assert after_drugs(Keeping(pseudo_labels=True)).right > 0.95


def test_rehearsal_keeps_a_label_that_the_new_text_lacks(after_drugs):
    sentences = [split_windows(record["text"])[0].forms for record in toy.records(100, seed=1)]
    keeping = tiny.preset().filter.keeping
    rehearsed, plain = (after_drugs(keeping, only_drugs=True, rehearsal=r).right for r in (sentences, ()))
    assert rehearsed > 0.95 > plain


def test_frozen_layers_stay_as_they_were_and_are_still_saved(tmp_path):
    network = FseNetwork(Pretrained(str(tiny.save_encoder(tmp_path, layers=2))))
    network.add_task("people", ["person"])
    before = {name: weight.clone() for name, weight in network.learned_weights().items()}
    settings = replace(tiny.preset(3).filter, keeping=Keeping(frozen_share=0.5))
    learn_task(network, "drugs", ["drug"], [Example(("took", "it"), ())], settings, Run())
    after = network.learned_weights()
    moved = {name for name in before if not torch.equal(before[name], after[name])}
    assert {name for name in before if ".layer.1." in name and name.endswith("weight")} <= moved
    assert not any(part in name for name in moved for part in (".layer.0.", "embeddings", "shapes"))


def test_fusion_takes_the_weights_that_matter_back_by_its_share(after_drugs):
    name = "encoder.encoder.layer.0.output.dense.weight"
    (before, free, _), (_, fused, _) = (after_drugs(Keeping(fusion=share), steps=5) for share in (0, 0.25))
    assert not torch.equal(before[name], free[name])
    torch.testing.assert_close(fused[name], free[name].lerp(before[name], 0.25))


def test_attention_distillation_holds_the_attention_weights(after_drugs):
    def drift(attention):
        before, after, _ = after_drugs(Keeping(distillation=0, attention=attention), steps=30)
        return sum((before[name] - after[name]).abs().sum() for name in before if "query.weight" in name)

    assert drift(1e6) < drift(1e-6)


def test_renaming_spares_the_first_word_and_the_lower_case():
    example = Example(("Then", "Ada", "met", "NATO", "."), ())
    assert Renamer(["lund"], 1)(example, random.Random(0)).words == ("Then", "Lund", "met", "NATO", ".")


def test_a_new_task_starts_from_the_prior_and_leaves_the_others_alone(network):
    network.add_task("people", ["person"])
    network.add_task("things", ["drug", "band"])
    inputs = network.inputs(network.encode([["Ada", "took", "aspirin"]]))
    before = slow_logits(network.eval()(*inputs))[0]
    network.start_from_prior("things", -7.0)
    after = slow_logits(network(*inputs))[0]
    assert torch.equal(after[0], before[0])
    assert after[1:].mean(dim=(1, 2)).tolist() == pytest.approx([-7, -7], abs=1.5)


def test_a_character_is_not_read_at_the_space_that_sentencepiece_puts_before_it():
    vocabulary = ["<unk>", "▁", "▁a", "▁李", "女", "人", ",", "Zo"]
    tokenizer = Tokenizer(models.Unigram([(piece, -1.0) for piece in vocabulary], unk_id=0))
    tokenizer.add_special_tokens(["<unk>"])
    tokenizer.pre_tokenizer, tokenizer.decoder = pre_tokenizers.Metaspace(), decoders.Metaspace()
    ids, _, firsts = PieceEncoder(tokenizer)([["李", "女", "人", ",", "Zo"]])
    assert [vocabulary[piece] for piece in ids[0]] == ["▁李", "女", "人", ",", "▁", "Zo"]
    assert firsts.tolist() == [[0, 1, 2, 3, 4]]


def test_every_word_is_read_however_many_pieces_it_has(network):
    pieces = network.encode([["ж" * 32] * 96])
    assert pieces.ids.shape[1] <= MAX_PIECES + 2
    assert len(set(pieces.firsts[0])) == 96
