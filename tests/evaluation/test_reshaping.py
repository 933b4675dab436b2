"""The shapes of text that the general adapter's recipe adds to its corpora."""

import random

import pytest

from eval.foundation.reshaping import MOST_WORDS, Lists, excerpt, with_repeat
from gencner.corpus.examples import Example, LabelledSpan

EXAMPLE = Example(
    ("Then", "Mira", "Olsen", "left", "the", "Port", "of", "Oslo", "for", "good"),
    (LabelledSpan(1, 3, "person"), LabelledSpan(5, 8, "company"), LabelledSpan(7, 8, "city")),
)


def mentions(example):
    return [(" ".join(example.words[first:end]), label) for first, end, label in example.spans]


def reshaped(reshape):
    return [reshape(EXAMPLE, random.Random(seed)) for seed in range(200)]


@pytest.mark.parametrize("reshape", [Lists([EXAMPLE]), with_repeat, excerpt])
def test_every_mention_keeps_its_words_and_its_label(reshape):
    assert {mention for example in reshaped(reshape) for mention in mentions(example)} == {*mentions(EXAMPLE)}


def test_lists_grow_long_and_label_every_item():
    lists = reshaped(Lists([EXAMPLE]))
    people = [mentions(example).count(("Mira Olsen", "person")) for example in lists]
    assert people == [example.words.count("Mira") for example in lists]
    assert max(people) >= 25
    assert max(len(example.words) for example in lists) <= MOST_WORDS


def test_a_repeated_name_is_labelled_each_time():
    repeats = [example for example in reshaped(with_repeat) if example.words.count("Mira") == 2]
    assert {mentions(example).count(("Mira Olsen", "person")) for example in repeats} == {2}
