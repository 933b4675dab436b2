import random

from hypothesis import given
from hypothesis import strategies as st

from gencner.corpus.examples import Example, LabelledSpan
from gencner.generator.decoys import NO_LABEL, spans_to_check

WORDS = ("Then", "Mira", "Olsen", ",", "Tavi", "and", "the", "Harbour", "Trust", "left", "Oslo")
EXAMPLE = Example(
    WORDS, (LabelledSpan(1, 3, "person"), LabelledSpan(4, 5, "person"), LabelledSpan(10, 11, "location"))
)


def checks(example, seed):
    spans = spans_to_check(example, {"person": "people"}, random.Random(seed))
    return {" ".join(example.words[first:end]): label for first, end, label in spans}


def test_mentions_get_their_labels_name_and_other_names_get_none():
    expected = {"Mira Olsen": "people", "Tavi": "people", "Oslo": NO_LABEL, "Harbour Trust": NO_LABEL}
    assert all(expected.items() <= checks(EXAMPLE, seed).items() for seed in range(20))


def test_decoys_include_wrong_bounds_merged_mentions_and_plain_words():
    decoys = {text for seed in range(100) for text, label in checks(EXAMPLE, seed).items() if not label}
    assert {"Mira", "Olsen", "Then Mira Olsen", "Tavi and", "Mira Olsen , Tavi", "left"} <= decoys


def test_a_script_without_capitals_has_decoys_too():
    example = Example(tuple("昨天李明到了"), (LabelledSpan(2, 4, "person"),))
    assert {"天 李 明", "李", "昨 天"} <= {text for seed in range(100) for text in checks(example, seed)}


def test_a_mentions_words_are_no_decoy_where_they_occur_again():
    example = Example(("Then", "Paris", "left", "for", "Paris"), (LabelledSpan(1, 2, "person"),))
    assert {checks(example, seed)["Paris"] for seed in range(20)} == {"people"}


@given(st.sets(st.tuples(st.integers(0, 10), st.integers(1, 4), st.sampled_from("ab"))), st.integers())
def test_a_decoy_lies_in_the_text_and_is_never_a_mention_even_where_mentions_nest(drawn, seed):
    spans = {LabelledSpan(first, min(first + length, len(WORDS)), label) for first, length, label in drawn}
    found = spans_to_check(Example(WORDS, tuple(sorted(spans))), {"a": "a"}, random.Random(seed))
    mentions = {span for span in spans if span.label == "a"}
    assert {span for span in found if span.label} == mentions
    assert all(0 <= first < end <= len(WORDS) for first, end, _ in found)
    assert not {span[:2] for span in found if not span.label} & {span[:2] for span in mentions}
