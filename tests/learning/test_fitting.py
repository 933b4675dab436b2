import random

import pytest

from gencner.corpus.documents import Document, Mention
from gencner.extraction.cascade import PairScores, band_within
from gencner.extraction.excerpts import Excerpt
from gencner.generator.answers import Answer, Generated
from gencner.learning.band_fitting import calibrate, trial_bands
from gencner.learning.fitting import DevSet, f1_interval, filter_recall, fit_filter
from gencner.learning.presets import PRESETS
from gencner.text.windows import split_windows

(WINDOW,) = split_windows("Ada")


def dev_set(rows):
    """A row is whether the one word is a mention, the filter's score, and whether the generator names it."""
    documents = [Document("Ada", (Mention(0, 3, "x"),) * is_gold) for is_gold, _, _ in rows]
    answers = [Answer([Generated(((0, 1),), 0.99)] * named) for _, _, named in rows]
    excerpt = Excerpt((0, 1), (0, 1), rivals=((0, 1),))
    evidence = [
        [
            PairScores(
                WINDOW, "x", {(0, 1): row[1]}, answers={(0, 1): answer}, checks={excerpt: [0.99 * row[2]]}
            )
        ]
        for row, answer in zip(rows, answers, strict=True)
    ]
    return DevSet(documents, evidence)


def fit(dev, **options):
    return calibrate(dev, dev, trial_bands(fit_filter(dev).threshold, context=(6, 3)), **options)


def test_an_untried_generator_does_not_get_the_threshold_of_a_filter_that_is_too_sure():
    dev = dev_set([(True, 0.99, 0), (False, 0.8, 0)] * 200)
    calibration, _ = calibrate(dev, dev, trials=[])
    assert calibration.fast_threshold > 0.8 and calibration.generate_threshold == 0.2


def with_generator_accuracy(accuracy):
    draw = random.Random(0)
    rows = []
    for _ in range(1000):
        score = draw.betavariate(0.3, 0.3)
        is_gold = draw.random() < score
        rows.append((is_gold, score, is_gold == (draw.random() < accuracy)))
    return dev_set(rows)


def test_a_strong_generator_earns_a_wide_band_and_a_useless_one_none():
    strong, f1 = fit(with_generator_accuracy(1.0))
    useless, _ = fit(with_generator_accuracy(0.5))
    assert strong.band.share > 0.3
    assert f1["cascade"] > f1["fast"] + 5
    assert useless.band.share == 0


@pytest.mark.parametrize("seed", [0, 8, 17])
def test_a_generator_that_finds_nothing_earns_no_band_on_a_small_dev_set(seed):
    draw = random.Random(seed)
    unsure = [(draw.random() < 2 * (score := draw.uniform(0.02, 0.3)), score, False) for _ in range(40)]
    calibration, f1 = fit(dev_set(unsure + [(False, 0.001, False)] * 400))
    assert calibration.band.share == 0
    assert f1["cascade"] == f1["fast"]


def test_a_small_file_gets_the_usual_band_and_a_large_one_that_gains_nothing_does_not():
    # The generator agrees with the filter throughout, so the measured gain is 0.
    rows = [(True, 0.9, True)] * 6 + [(False, 0.001, False)] * 12 + [(True, 0.001, False)] * 2
    rows += [(True, 0.45, True), (False, 0.2, False)]
    (small, f1), (large, _) = (fit(dev_set(rows * copies)) for copies in (1, 200))
    assert (small.band.share, small.band.weight) == (pytest.approx(2 / 22, abs=1e-4), 0.8)
    assert f1["cascade"] == f1["fast"]
    assert small.band in small.bands
    assert large.band.low == 1
    assert fit(dev_set(rows), budget=0.05)[0].band.low == 1
    dev = dev_set(rows)
    assert calibrate(dev, dev, trial_bands(small.fast_threshold, context=None))[0].band.low == 1


def test_a_few_changes_that_all_do_harm_rule_out_the_usual_band():
    sure = [(True, 0.9, True)] * 12 + [(True, 0.001, False)] * 4 + [(False, 0.001, False)] * 400
    calibration, f1 = fit(dev_set(sure + [(True, 0.4, False)] * 4))
    assert calibration.band.low == 1 and f1["cascade"] == f1["fast"]


@pytest.mark.parametrize("budget", [0, 1])
def test_a_band_that_met_no_held_out_pair_is_not_taken_for_a_free_one(budget):
    rows = [(True, 0.95, True)] * 16 + [(False, 0.001, False)] * 40 + [(True, 0.001, False)] * 4
    assert fit(dev_set(rows), budget=budget)[0].band.low == 1


def test_a_generator_far_behind_the_filter_is_not_trusted_with_the_usual_band():
    rows = [(True, 0.9, True)] + [(True, 0.9, False)] * 9 + [(True, 0.001, False), (False, 0.001, False)] * 9
    calibration, f1 = fit(dev_set([*rows, (False, 0.2, False)]))
    assert 0 < f1["generate"] < f1["fast"] / 3 and calibration.band.low == 1


def test_much_evidence_moves_the_threshold_further_than_little():
    rows = [(True, 0.95, True), (False, 0.8, False)]
    little, much = (fit(dev_set(rows * copies))[0].fast_threshold for copies in (1, 500))
    assert little < 0.8 < much < 0.95


def test_a_perfect_score_on_four_mentions_says_little():
    (few, _), (many, _) = (f1_interval(dev_set([(True, 0.9, True)] * count), 0.5) for count in (4, 400))
    assert few < 70 and many > 99


def test_the_interval_holds_the_true_f1_about_19_times_in_20():
    draw = random.Random(0)

    def holds():
        rows = [
            (gold, 0.9 if draw.random() < (0.7 if gold else 0.3) else 0.1, False)
            for gold in [True, False] * 30
        ]
        low, high = f1_interval(dev_set(rows), 0.5)
        return low <= 70 <= high and high - low < 40

    assert sum(holds() for _ in range(100)) >= 90


def test_a_budget_picks_the_widest_band_within_it_and_zero_asks_nothing():
    calibration, _ = fit(with_generator_accuracy(0.9))
    assert 0.2 < band_within(calibration, 0.3).share <= 0.3
    clean, _ = fit(dev_set([(True, 0.999, True), (False, 0.001, False)] * 10))
    assert band_within(clean, 0).low == band_within(clean, 0).high


def test_a_budget_at_learning_caps_the_fitted_band():
    assert 0 < fit(with_generator_accuracy(1.0), budget=0.2)[0].band.share <= 0.2


def test_filter_recall_counts_what_reaches_the_band():
    dev = dev_set([(True, 0.9, True), (True, 0.3, True), (True, 0.01, True), (False, 0.9, True)])
    band = fit(dev)[0].band.model_copy(update={"low": 0.2, "threshold": 0.5})
    assert filter_recall(dev, band) == 66.67


@pytest.mark.parametrize("preset", PRESETS.values())
@pytest.mark.parametrize("sentences", [100, 10_000])
def test_schedules_suit_small_and_large_files(preset, sentences):
    for schedule in (preset.filter.schedule, preset.generator.schedule):
        passes = schedule.steps(sentences) * schedule.batch(sentences) / sentences
        assert schedule.steps(sentences) >= 60
        assert passes >= 5 if sentences == 100 else 1 <= passes < 5
