from unittest import mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gencner.extraction.cascade import PairScores, rescale
from gencner.extraction.excerpts import Excerpt
from gencner.extraction.options import Options
from gencner.generator.answers import Answer, Generated
from gencner.store.manifest import Band
from gencner.store.store import Store
from gencner.text.passages import split_passages
from gencner.text.windows import split_windows
from support.scripted import scripted_pipeline

TEXT = "a b c d e f g h i j k l"
(WINDOW,) = split_windows(TEXT)
spans = st.tuples(st.integers(0, 11), st.integers(1, 4)).map(lambda s: (s[0], min(12, sum(s))))


def band(low=0.2, high=0.8, context=None):
    return Band(low=low, high=high, weight=0.25, threshold=0.5, share=0, f1=0, context=context)


def naming(*named):
    return Answer([Generated((span,), 0.8) for span in named])


def cascade(filtered, answers, band):
    entities = PairScores(WINDOW, "x", filtered, answers=answers).by_cascade(TEXT, band)
    return {entity.text: (pytest.approx(entity.score), entity.source) for entity in entities}


def test_fusion_gives_zero_for_the_model_that_did_not_propose_a_span():
    answers = {(0, 12): naming((2, 3))}
    assert cascade({(0, 1): 0.6}, answers, band()) == {"a": (0.45, "generator"), "c": (0.2, "generator")}
    assert cascade({(0, 1): 0.9}, answers, band()) == {"a": (0.9, "filter")}


def test_an_excerpts_answer_counts_for_the_rivals_of_its_span_alone():
    filtered = {(4, 5): 0.9, (6, 8): 0.6, (7, 8): 0.1}
    answers = {(4, 9): naming((1, 2), (3, 4), (3, 5))}
    assert cascade(filtered, answers, band(context=(2, 1))) == {
        "e": (0.9, "filter"),
        "g h": (0.45, "generator"),
        "h": (0.275, "generator"),
        "h i": (0.2, "generator"),
    }


def test_a_repeated_string_in_an_excerpt_goes_to_the_occurrence_that_the_filter_prefers():
    answers = {(4, 8): Answer([Generated(((0, 1), (2, 3)), 0.8)])}
    assert cascade({(6, 7): 0.6}, answers, band(context=(2, 1))) == {"g": (0.65, "generator")}


def test_a_span_that_the_generator_did_not_see_whole_keeps_its_score():
    found = cascade({(6, 7): 0.6, (6, 10): 0.1}, {(4, 8): naming()}, band(context=(2, 1)))
    assert found == {"g": (0.45, "generator"), "g h i j": (0.1, "filter")}


def test_an_unreadable_answer_leaves_the_filters_scores():
    answers = {(4, 8): Answer(readable=False)}
    assert cascade({(6, 7): 0.6}, answers, band(context=(2, 1))) == {"g": (0.6, "filter")}


def test_a_check_multiplies_the_odds_of_the_best_rivals_and_leaves_the_others():
    filtered = {(4, 5): 0.9, (6, 8): 0.5, (7, 8): 0.2, (6, 7): 0.19, (6, 9): 0.18}
    checking = band(context=(2, 1)).model_copy(update={"neutral": 0.2, "weight": 0.5})
    pair = PairScores(WINDOW, "x", filtered)
    (excerpt,) = pair.unsure(checking)
    assert excerpt.rivals == ((6, 8), (7, 8), (6, 7))
    pair.checks[excerpt] = [1 / 17, 0.8, 0.2]  # a quarter, sixteen times, and just the neutral odds
    found = {entity.text: entity.score for entity in pair.by_cascade(TEXT, checking)}
    assert found == pytest.approx({"e": 0.9, "g h": 1 / 3, "h": 0.5, "g": 0.19, "g h i": 0.18})


@pytest.mark.parametrize(
    ("best", "other", "rivals"),
    [(0.9, 0.7, ((6, 8), (7, 8))), (0.95, 0.7, None), (0.7, 0.3, ((6, 8),)), (1.0, 0.7, None)],
)
def test_a_span_too_far_behind_to_overtake_is_not_checked(best, other, rivals):
    checking = band(context=(2, 1)).model_copy(update={"neutral": 0.5})
    excerpts = PairScores(WINDOW, "x", {(6, 8): best, (7, 8): other}).unsure(checking)
    assert [excerpt.rivals for excerpt in excerpts] == ([rivals] if rivals else [])


def test_a_beaten_span_is_not_checked_apart_from_the_one_that_beat_it():
    checking = band(context=(2, 1)).model_copy(update={"neutral": 0.5})
    assert PairScores(WINDOW, "x", {(6, 8): 0.95, (7, 9): 0.6, (8, 9): 0.03}).unsure(checking) == []


def test_an_excerpt_does_not_cut_a_likely_mention():
    pair = PairScores(WINDOW, "x", {(1, 5): 0.9, (6, 7): 0.6, (7, 11): 0.1})
    assert pair.unsure(band(context=(2, 1))) == [Excerpt((1, 8), (6, 7))]


@given(st.dictionaries(spans, st.floats(0.01, 1)))
def test_a_wider_band_only_adds_excerpts_and_every_unsure_span_meets_one(filtered):
    pair = PairScores(WINDOW, "x", filtered)
    narrow, wide = (pair.unsure(band(*edges, context=(2, 1))) for edges in [(0.4, 0.6), (0.1, 0.9)])
    assert set(narrow) <= set(wide)
    assert all(0 <= shown[0] <= focus[0] < focus[1] <= shown[1] <= 12 for shown, focus, _ in wide)
    in_focus = {word for _, focus, _ in wide for word in range(*focus)}
    assert all(in_focus.intersection(range(*span)) for span, s in filtered.items() if 0.1 <= s < 0.9)


@given(st.floats(0, 1), st.floats(0, 1), st.floats(0.05, 0.95))
def test_rescaling_keeps_the_order_and_centres_the_threshold(first, second, threshold):
    low, high = (rescale(score, threshold) for score in sorted([first, second]))
    assert 0 <= low <= high + 1e-12 <= 1 + 1e-12
    assert rescale(threshold, threshold) == 0.5


def test_the_generator_cannot_join_two_cells():
    (window,) = split_passages(text := "Name:\tBo Lind")
    pair = PairScores(window, "x", answers={(0, 4): naming((0, 4), (2, 4))})
    assert [entity.text for entity in pair.by_generator(text, 0.5)] == ["Bo Lind"]


def test_a_check_shows_the_generator_the_excerpt_and_the_span_within_it(tiny_store):
    pipeline = scripted_pipeline(tiny_store, None, lambda words, label: {(6, 8): 0.5})
    checking = band(context=(2, 1)).model_copy(update={"neutral": 0.2, "weight": 0.5})
    with mock.patch("gencner.extraction.pipeline.band_within", return_value=checking):
        (result,) = pipeline.run([TEXT], Options("cascade", ("person",), threshold=0.01))
    engine = pipeline.models.generator.engine
    (requests,) = engine.rounds
    assert {engine.tokenizer.decode(request.text) for request in requests} == {". e f g h i\n"}
    assert engine.tokenizer.decode(requests[-1].branch + requests[-1].allowed) == " g h = person"
    # This engine refuses every span, which takes the odds from 1 to about a fifth.
    assert [(e.text, e.score) for e in result.entities] == [("g h", pytest.approx(0.167, abs=1e-3))]


@pytest.mark.parametrize(("label", "answer"), [("location", " place\n"), ("organization", " place name")])
def test_a_check_scores_the_end_of_a_label_that_another_one_starts_with(store_copy, label, answer):
    store, wordings = Store.open(store_copy), {"location": "place", "organization": "place name"}
    worded = store.manifest.task("places").model_copy(update={"wordings": wordings})
    store.commit(store.manifest.model_copy(update={"tasks": (worded,)}), {})
    pipeline = scripted_pipeline(store_copy, None, lambda words, label: {(6, 8): 0.5})
    checking = band(context=(2, 1)).model_copy(update={"neutral": 0.2})
    with mock.patch("gencner.extraction.pipeline.band_within", return_value=checking):
        list(pipeline.run([TEXT], Options("cascade", (label,))))
    engine = pipeline.models.generator.engine
    (requests,) = engine.rounds
    assert engine.tokenizer.decode([request.allowed[0] for request in requests]) == answer
