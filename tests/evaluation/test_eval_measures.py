"""The measures, against the papers' own figures and against seqeval."""

from statistics import fmean

import pytest
from hypothesis import given
from hypothesis import strategies as st
from seqeval.metrics import f1_score

from gencner.corpus.documents import Document, Mention
from gencner.corpus.metrics import Counts, Scores
from gencner.entities import Entity
from gencner.evaluation.curriculum import Step
from gencner.evaluation.measures import StepCounts, backward_interference, headlines
from gencner.evaluation.methods.baseline import selection_score
from gencner.evaluation.methods.bio import read_spans
from gencner.evaluation.scoring import (
    Tokens,
    by_offsets,
    by_offsets_filtered,
    by_strings,
    by_unseen,
    is_tokenised,
)
from gencner.evaluation.spec import FgPgProtocol, SpanKlProtocol

FILES = {"train": "", "dev": "", "test": ""}
# The example log of SpanKL's repository: OntoNotes, Split-All, perm0.
SPANKL_LOG = [
    [87.90],
    [87.18, 93.33],
    [88.13, 93.41, 95.47],
    [87.40, 93.26, 95.16, 85.02],
    [87.13, 92.65, 95.05, 84.71, 81.37],
    [87.88, 93.02, 95.08, 85.93, 83.04, 93.01],
]
TAGS = ["O", "B-a", "I-a", "B-b", "I-b"]


def with_f1(scores):
    labels = {str(task): Counts(round(100 * f1), 10_000, 10_000) for task, f1 in enumerate(scores)}
    return StepCounts(labels, [[label] for label in labels])


def step(labels, documents):
    return Step("task", tuple(labels), [], [], range(documents))


def test_spankls_step_scores_and_forgetting_are_those_of_its_log():
    headline, _ = headlines(SpanKlProtocol(kind="spankl", tasks={"a": ["a"]}, orders={"o": [0]}, **FILES))
    scores = [headline.of_step(with_f1(row)) for row in SPANKL_LOG]
    assert scores == pytest.approx([87.90, 90.25, 92.34, 90.21, 88.18, 89.66], abs=0.006)
    assert headline.over_steps(scores) == pytest.approx(89.66, abs=0.005)
    interference = backward_interference(SPANKL_LOG)
    assert interference == pytest.approx([-0.25, -0.39, -0.39, 0, 0, 0])
    assert fmean(interference) == pytest.approx(-0.17, abs=0.005)


def test_cfners_headline_is_the_mean_over_all_steps():
    micro, _ = headlines(FgPgProtocol(kind="fg-pg", setting="FG-1-PG-1", **FILES))
    scores = [micro.of_step(with_f1([f1])) for f1 in (85.96, 80.63, 76.10, 80.95)]
    assert micro.over_steps(scores) == pytest.approx(80.91, abs=0.005)


def test_macro_over_tasks_pools_the_labels_of_a_task_and_dev_selection_does_not():
    labels = {"a": Counts(9, 9, 9), "b": Counts(0, 1, 1), "unseen": Counts(), "c": Counts(1, 2, 2)}
    assert StepCounts(labels, [["a", "b", "unseen"], ["c"]]).macro_over_tasks() == (90 + 50) / 2
    assert selection_score(Scores(labels), "spankl") == (100 + 0 + 50) / 3
    assert selection_score(Scores(labels), "fg-pg") == pytest.approx(100 * 10 / 12)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.UndefinedMetricWarning")
@given(st.lists(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 4)), min_size=1), max_size=4))
def test_offset_f1_on_any_tags_is_seqevals(sentences):
    sentences = [[(1, 1), (3, 0)], *sentences]
    gold, guessed = ([[pair[side] for pair in pairs] for pairs in sentences] for side in (0, 1))

    def mentions(tags):
        return [Mention(*span, label) for label, spans in read_spans(tags, "ab").items() for span in spans]

    documents = [Document("", tuple(mentions(tags))) for tags in gold]
    counts = StepCounts(by_offsets([step("ab", len(gold))], documents, [*map(mentions, guessed)]), [])
    named = [[[TAGS[tag] for tag in tags] for tags in side] for side in (gold, guessed)]
    assert counts.micro() == pytest.approx(100 * f1_score(*named))
    assert counts.macro_over_labels() == pytest.approx(100 * f1_score(*named, average="macro"))


def test_string_sets_forgive_a_wrong_place_and_a_missed_repeat():
    test = [Document("Lund met Lund in Lund", (Mention(0, 4, "a"), Mention(9, 13, "a")))]
    predicted = [[Mention(17, 21, "a")]]
    assert by_offsets([step("a", 1)], test, predicted) == {"a": Counts(0, 1, 2)}
    assert by_strings([step("a", 1)], test, predicted) == {"a": Counts(1, 1, 1)}


def test_a_mention_is_unseen_unless_its_task_trained_on_it_with_its_label():
    train = [Document("LUND Oslo", (Mention(0, 4, "a"), Mention(5, 9, "later")))]
    test = [Document("Lund Oslo Cork", tuple(Mention(at, at + 4, "a") for at in (0, 5, 10)))]
    steps = [Step("task", ("a",), train, [], range(1))]
    assert by_unseen(steps, test, [test[0].mentions[:2]]) == {"a": Counts(1, 1, 2)}


def test_the_filter_test_drops_sentences_without_a_label_learned_so_far():
    test = [Document("x", (Mention(0, 1, "a"),)), Document("x", (Mention(0, 1, "later"),))]
    predicted = [[Mention(0, 1, "a")]] * 2
    assert by_offsets([step("a", 2)], test, predicted) == {"a": Counts(1, 2, 1)}
    assert by_offsets_filtered([step("a", 2)], test, predicted) == {"a": Counts(1, 1, 1)}


def test_predictions_are_widened_to_the_corpus_tokens():
    tokens = Tokens(Document("the Oslo-Lund line", ()))
    (kept,) = tokens.widen([Entity(4, 8, "Oslo", "a", 0.6), Entity(9, 13, "Lund", "b", 0.9)])
    assert (kept.text, kept.label, tokens.positions(kept.start, kept.end)) == ("Oslo-Lund", "b", (1, 2))
    assert Tokens(Document("我在北京", ())).positions(2, 4) == (2, 4)
    assert is_tokenised([Document("in Oslo .", (Mention(3, 7, "a"),))])
    assert not is_tokenised([Document("in Oslo.", (Mention(3, 7, "a"),))])
