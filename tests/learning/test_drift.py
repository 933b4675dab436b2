import random

import pytest

from gencner.extraction.cascade import PairScores, shifted
from gencner.learning.drift import recentred
from gencner.store.store import Store
from gencner.text.windows import split_windows

(WINDOW,) = split_windows("Ada")
TASK = Store.open().manifest.tasks[0].model_copy(update={"labels": ("x", "y")})


def evidence(label, spans, drift=0):
    draw = random.Random(0)
    return [PairScores(WINDOW, label, shifted({(0, 1): draw.random()}, drift)) for _ in range(spans)]


@pytest.mark.parametrize("drift", [-1.5, 0.8])
def test_each_label_gets_back_what_it_drifted(drift):
    before, after = evidence("x", 500) + evidence("y", 500), evidence("x", 500, drift) + evidence("y", 500)
    assert recentred(TASK, before, after).offsets == pytest.approx({"x": -drift, "y": 0}, abs=0.06)


def test_a_few_mentions_move_a_label_little_and_none_leave_it_as_it_was():
    task = TASK.model_copy(update={"offsets": {"x": 1, "y": -0.4}})
    offsets = recentred(task, evidence("x", 10), evidence("x", 10, -1.5)).offsets
    assert 1 < offsets["x"] < 1.5 and offsets["y"] == -0.4


def test_an_offset_multiplies_the_odds():
    scores = {(0, 1): 0.2, (1, 2): 1.0}
    assert shifted(scores, 1.3863) == pytest.approx({(0, 1): 0.5, (1, 2): 1.0}, abs=1e-4)
