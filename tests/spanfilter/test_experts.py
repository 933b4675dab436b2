from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

from gencner.spanfilter.experts import Expert
from gencner.spanfilter.layers import SpanLayer, logits
from gencner.spanfilter.pieces import MAX_PIECES, PieceEncoder
from gencner.spanfilter.spans import Encoded, Spans, reach_of
from gencner.spanfilter.trunk import Trunk
from gencner.store.pretrained import Pretrained

HIDDEN = 4


@pytest.fixture
def trunk(tiny_models):
    return Trunk(Pretrained(str(tiny_models["encoder"]))).eval()


def random_expert():
    """Its gate passes the words whose first number is above 0."""
    torch.manual_seed(0)
    layer = SpanLayer(HIDDEN).requires_grad_(False)
    layer.lengths.weight.normal_()
    head, gate = 0.05 * torch.randn(2, 257), np.eye(1, HIDDEN + 1, dtype=np.float32)
    return layer, Expert(
        layer.parts.weight.numpy(), layer.lengths.weight.numpy(), head.numpy(), gate, -2, 3, False
    )


@given(st.lists(st.tuples(st.booleans(), st.sampled_from([-np.inf, -5, -1, 1])), min_size=1, max_size=20))
def test_an_expert_scores_the_spans_that_pass_as_it_did_in_training(words):
    layer, expert = random_expert()
    passes, links = map(np.array, zip(*words, strict=True))
    links = np.append(links[:-1], -np.inf).astype(np.float32)
    states = torch.randn(len(words), HIDDEN)
    states[:, 0] = torch.from_numpy(passes - 0.5)
    every = Spans.within(reach_of(links, -np.inf, len(words)))
    in_training = logits(
        layer(states, torch.from_numpy(links), every), torch.from_numpy(expert.head)
    ).sigmoid()
    expected = {
        (label, first, last): scores[label].item()
        for first, last, scores in zip(*every, in_training, strict=True)
        for label in range(2)
        if passes[first : last + 1].all() and (links[first:last] > (-2 if last - first < 3 else 0)).all()
    }
    labels, spans, scores = expert(Encoded(states.numpy(), links))
    assert dict(zip(zip(labels, *spans, strict=True), scores, strict=True)) == pytest.approx(
        expected, abs=1e-5
    )


def test_exclusive_labels_share_their_span_with_no_label():
    _, expert = random_expert()
    word = Encoded(np.ones((1, HIDDEN), np.float32), np.array([-np.inf], np.float32))
    odds = (apart := expert(word).scores) / (1 - apart)
    assert replace(expert, exclusive=True)(word).scores == pytest.approx(odds / (1 + odds.sum()))


def test_no_link_crosses_a_cell_or_the_end_of_a_passage(trunk):
    read = dict(trunk.run([["Ada", "Lund", "\tOslo", "\nCork"], ["Ada"]]))
    assert [np.isinf(read[at].links).tolist() for at in range(2)] == [[False, True, False, True], [True]]


def test_a_character_is_not_read_at_the_space_that_sentencepiece_puts_before_it():
    vocabulary = ["<unk>", "▁", "▁a", "▁李", "女", "人", ",", "Zo"]
    tokenizer = Tokenizer(models.Unigram([(piece, -1.0) for piece in vocabulary], unk_id=0))
    tokenizer.add_special_tokens(["<unk>"])
    tokenizer.pre_tokenizer, tokenizer.decoder = pre_tokenizers.Metaspace(), decoders.Metaspace()
    ids, _, _, firsts = PieceEncoder(tokenizer)([["李", "女", "人", ",", "Zo"]])
    assert [vocabulary[piece] for piece in ids[0]] == ["▁李", "女", "人", ",", "▁", "Zo"]
    assert firsts.tolist() == [[0, 1, 2, 3, 4]]


def test_every_word_is_read_however_many_pieces_it_has(trunk):
    pieces = trunk.encode([["ж" * 32] * 96])
    assert pieces.ids.shape[1] <= MAX_PIECES + 2
    assert len(set(pieces.firsts[0])) == 96
