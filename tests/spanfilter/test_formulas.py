import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from gencner.evaluation.methods import fse
from gencner.evaluation.methods.grids import keep_probability
from gencner.spanfilter import bilinear
from gencner.spanfilter.spans import MIN_SCORE, Encoded


def plain_softmin(links):
    weakest = min(links)  # taken out of the sum only so that exp cannot overflow
    return weakest - 0.1 * math.log(sum(math.exp(-(link - weakest) / 0.1) for link in links))


def sigmoid(x):
    return 1 / (1 + math.exp(-x))


@given(st.lists(st.floats(-60, 60, width=32), min_size=1, max_size=12))
def test_softmin_pooling_equals_its_plain_formula(links):
    in_training = fse.fast_logits(torch.tensor([links]))[0]
    at_inference = bilinear.fast_logits(np.array(links, dtype=np.float32))
    for first in range(len(links)):
        for last in range(first + 1, len(links) + 1):
            expected = pytest.approx(plain_softmin(links[first:last]), abs=1e-4)
            assert in_training[first, last].item() == expected
            assert at_inference[first, last] == expected


def test_scores_are_harmonic_means_and_pruning_loses_none():
    torch.manual_seed(0)
    links, states, weight = 5 * torch.randn(1, 11), torch.randn(12, 2), torch.randn(200, 2)
    starts, ends = (states @ weight.T * 50**-0.25).view(1, 12, 2, 2, 50).permute(3, 0, 2, 1, 4)
    expert = bilinear.BilinearExpert(weight.numpy(), np.zeros(200), offsets=np.zeros(2))
    in_training = fse.fused_logits(fse.Vectors(links, starts, ends, None)).sigmoid()[0]
    labels, spans, scores = expert(Encoded(states.numpy(), np.append(links[0].numpy(), -np.inf)))
    for label in range(2):
        expected = {}
        for first in range(12):
            for last in range(first, 12):
                slow = sigmoid(starts[0, label, first] @ ends[0, label, last])
                fast = sigmoid(plain_softmin(links[0, first:last].tolist())) if last > first else slow
                score = 2 * fast * slow / (fast + slow)
                assert in_training[label, first, last].item() == pytest.approx(score, abs=1e-5)
                if score >= MIN_SCORE:
                    expected[first, last + 1] = score
        assert 12 < len(expected) < 78
        at_inference = {
            (a, b + 1): s for n, a, b, s in zip(labels, *spans, scores, strict=True) if n == label
        }
        assert at_inference == pytest.approx(expected, abs=1e-5)


def test_length_decay():
    kept = keep_probability(torch.tensor([1, 5, 11, 15, 20]))
    assert kept.tolist() == pytest.approx([0.9997, 0.992, 0.525, 0.087, 0.051], abs=5e-4)


def test_distillation_is_the_bernoulli_divergence():
    q, p = sigmoid(1.5), sigmoid(-0.5)
    expected = q * math.log(q / p) + (1 - q) * math.log((1 - q) / (1 - p))
    assert fse.bernoulli_kl(torch.tensor(1.5), torch.tensor(-0.5)).item() == pytest.approx(expected)
