import pytest

from gencner.corpus.documents import Mention
from gencner.corpus.metrics import Counts, paired_bootstrap, score


def test_only_exact_offsets_and_labels_count():
    gold = [[Mention(0, 3, "a"), Mention(5, 9, "a")], [Mention(0, 3, "b"), Mention(4, 5, "ignored")]]
    predicted = [[Mention(0, 3, "a"), Mention(5, 8, "a"), Mention(10, 12, "a")], [Mention(0, 3, "a")]]
    assert score(gold, predicted, ["a", "b"]).to_dict() == {
        "micro": {"precision": 25.0, "recall": 33.33, "f1": 28.57},
        "labels": {
            "a": {"precision": 25.0, "recall": 50.0, "f1": 33.33, "support": 2},
            "b": {"precision": 0.0, "recall": 0.0, "f1": 0.0, "support": 1},
        },
    }


def test_the_bootstrap_is_paired():
    right, wrong = Counts(1, 1, 1), Counts(0, 1, 1)
    system = [right, wrong] * 200
    assert paired_bootstrap(system, system, resamples=200) == (0, 0)
    better = [right] * 80 + system[80:]  # right on 10% more, whose binomial interval is 10 +- 2.9
    assert paired_bootstrap(better, system, resamples=2000) == pytest.approx((7.1, 12.9), abs=0.5)
