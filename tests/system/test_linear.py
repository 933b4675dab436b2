from unittest import mock

import pytest
import torch
from torch import nn

from gencner.system import linear

WAYS = [False, *([True] if torch.backends.mkldnn.is_available() else [])]


@pytest.mark.parametrize("onednn", WAYS)
@pytest.mark.parametrize("tokens", [(1, 1), (3, 70), (64,)])
def test_either_way_gives_the_same_scores_and_spares_tied_embeddings(onednn, tokens):
    torch.manual_seed(0)
    model = nn.Sequential(nn.Embedding(50, 24), nn.Linear(24, 24), nn.Linear(24, 50, bias=False))
    model[2].weight = model[0].weight
    ids = torch.randint(50, tokens)
    with torch.inference_mode():
        expected = model(ids)
    with mock.patch.object(linear, "prefers_onednn", return_value=onednn):
        linear.speed_up_linear_layers(model)
    assert model[1].weight.is_mkldnn == onednn
    assert model[0].weight.is_contiguous()
    with torch.inference_mode():
        torch.testing.assert_close(model(ids), expected)


def test_few_numbers_of_tokens_reach_onednn_and_little_is_wasted():
    padded = {tokens: tokens + linear.padding_for(tokens) for tokens in range(1, 1025)}
    assert len(set(padded.values())) == 64
    assert all(tokens <= rows < 1.125 * tokens for tokens, rows in padded.items())
