from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from gencner.corpus.examples import Example, LabelledSpan
from gencner.learning.presets import PRESETS
from gencner.spanfilter.scarcity import (
    MOST_REPEATS,
    NAME_MENTIONS,
    held_to_names,
    with_even_odds,
    with_mentions_repeated,
    with_varied_repeats,
)
from gencner.spanfilter.training import untrained_expert

START = untrained_expert(hidden=4, labels=2, seed=0)


@pytest.mark.parametrize(("mentions", "kept"), [(0, 0), (NAME_MENTIONS, 0.5), (10**6, 1)])
def test_the_fewer_the_mentions_the_less_an_expert_strays_from_its_names(mentions, kept):
    learned = replace(START, parts=START.parts + 1, head=START.head + 1, longest=7)
    held = held_to_names(learned, START, mentions)
    assert held.parts == pytest.approx(START.parts + kept, abs=1e-4)
    assert held.head == pytest.approx(START.head + kept, abs=1e-4)
    assert held.longest == 7


def test_a_label_seen_once_gains_on_a_common_one_and_a_large_file_is_left_alone():
    def shifts(**counts):
        return (with_even_odds(START, ["rare", "common"], Counter(counts)).head - START.head)[:, -1]

    rare, common = shifts(rare=1, common=40)
    assert rare > 2 and -0.1 < common < 0
    assert np.abs(shifts(rare=1000, common=40_000)).max() < 0.01
    assert np.isfinite(shifts(common=3)).all()  # a fold may lack a label


@pytest.mark.parametrize(
    ("labelled", "empty", "repeated"),
    [(10, 0, 10), (10, 10, 10), (10, 40, 40), (1, 500, MOST_REPEATS), (0, 5, 0)],
)
def test_passages_with_a_rare_label_are_repeated_and_none_is_lost(labelled, empty, repeated):
    drawn = with_mentions_repeated([True] * labelled + [False] * empty, bool)
    assert (drawn.count(True), drawn.count(False)) == (repeated, empty)


def test_repeats_get_other_names_and_keep_their_context_and_labels():
    ships = [
        Example(("The", *name, "left", "Cork", "."), (LabelledSpan(1, 1 + len(name), "ship"),))
        for name in [("Vasa",), ("Mary", "Rose")]
    ]
    examples = [*ships, *[Example(("Snow", "fell", "on", "Oslo"), ())] * 20]
    drawn = with_varied_repeats(examples, seed=0)
    repeats = drawn[len(examples) :]
    assert drawn[: len(examples)] == examples and len(repeats) == 2 * (MOST_REPEATS - 1)
    assert all(e.spans == (LabelledSpan(1, len(e.words) - 3, "ship"),) for e in repeats)
    assert {(e.words[-3], e.words[-1]) for e in repeats} == {("left", ".")}
    assert {"Vasa", "Mary", "Oslo"} <= {e.words[1] for e in repeats}
    assert {"Cork", "Oslo"} <= {e.words[-2] for e in repeats}  # so a strange name is no sign of a mention
    assert drawn == with_varied_repeats(examples, seed=0)


def test_repeats_of_text_without_capitals_are_only_swapped():
    labelled = [Example(("eat", food), (LabelledSpan(1, 2, "food"),)) for food in ("rice", "soup")]
    drawn = with_varied_repeats([*labelled, *[Example(("sleep",), ())] * 10], seed=0)
    assert {example for example in drawn if example.spans} == {*labelled}


def test_from_scratch_few_mentions_get_larger_steps_unless_the_encoder_is_wide():
    usual = PRESETS["cpu"].filter
    few, many, wide = (usual.from_scratch(*each) for each in ((100, 384), (50_000, 384), (100, 1280)))
    assert (few.encoder_rate, few.head_rate, few.undone) == (3 * usual.encoder_rate, 3 * usual.head_rate, 0)
    assert many == replace(usual, undone=0, knows_names=False)
    assert (wide.encoder_rate, wide.head_rate) == (usual.encoder_rate, few.head_rate)
